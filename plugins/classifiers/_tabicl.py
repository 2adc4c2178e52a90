"""The only use of TabICL's private API: its loader, which otherwise runs in every fit."""

from pathlib import Path
from typing import Any

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from tabicl import TabICLClassifier

import bench

MAX_LOADED_CHECKPOINTS = 2
_MODEL_ATTRIBUTES = ("model_", "model_config_", "model_path_")

_loaded_models: dict[tuple[Any, ...], dict[str, Any]] = {}


class SharedWeightsClassifier(TabICLClassifier):
    """A `TabICLClassifier` whose instances in one process share a network. No fit modifies it."""

    def _load_model(self) -> None:
        key = (*self._identify_checkpoint(), str(self.device_))
        if key not in _loaded_models:
            try:
                super()._load_model()
            except (HfHubHTTPError, LocalEntryNotFoundError) as error:
                raise bench.TaskError(
                    f"TabICL could not download {self.checkpoint_version} from Hugging Face. "
                    "Download it elsewhere and set the parameter `model_path` to that file"
                ) from error
            if len(_loaded_models) >= MAX_LOADED_CHECKPOINTS:
                del _loaded_models[next(iter(_loaded_models))]
            _loaded_models[key] = {name: getattr(self, name) for name in _MODEL_ATTRIBUTES}
        for name, value in _loaded_models[key].items():
            setattr(self, name, value)

    def _identify_checkpoint(self) -> tuple[Any, ...]:
        if self.model_path is None:
            return (self.checkpoint_version,)
        status = Path(self.model_path).stat()
        return (
            Path(self.model_path).resolve(),
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
        )

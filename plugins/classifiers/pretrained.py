"""Pretrained tabular models, which predict from the training rows without gradient updates."""

from pathlib import Path
from typing import override

from pydantic import Field

import bench


class TabIcl(bench.LibraryClassifier):
    """TabICL, a pretrained transformer. It downloads its weights on first use."""

    name = "tabicl"
    short_name = "TabICL"
    title = "TabICL, a pretrained model for in-context learning"
    citation = (
        "Qu J, Holzmüller D, Varoquaux G, Le Morvan M (2025). TabICL: a tabular foundation model "
        "for in-context learning on large data. International Conference on Machine Learning.\n"
        "Qu J, Holzmüller D, Varoquaux G, Le Morvan M (2026). TabICLv2: a better, faster, "
        "scalable, and open tabular foundation model. International Conference on Machine Learning."
    )
    requires = ("tabicl", "torch", "sklearn")
    install_command = "python -m pip install 'tabicl>=2.2.1,<3'"
    typical_seconds = 5.0
    predicts_most_probable = True
    prefers_categories = True
    takes_missing = True
    estimator = "bench_plugins.classifiers._tabicl.SharedWeightsClassifier"
    # The device changes results, so it must be in the cache key and is never detected.
    defaults = {
        "checkpoint_version": "tabicl-classifier-v2-20260212.ckpt",
        "device": "cpu",
        "n_jobs": 1,
    }

    model_path: Path | None = Field(
        None, description="A local checkpoint, in place of the download of `checkpoint_version`."
    )

    @override
    def check(self) -> None:
        # The library would download the published weights to a path that does not exist.
        if self.model_path and not self.model_path.is_file():
            raise bench.InputError(f"there is no file {str(self.model_path)!r}.", ("model_path",))
        super().check()

    @override
    def get_explicit_setting_names(self) -> set[str]:
        return self.model_fields_set

    @override
    def describe(self, shape: bench.TableShape) -> str:
        if self.model_path:
            return f"{self.title} (local checkpoint {self.model_path.name})"
        return f"{self.title} (checkpoint {self.get_settings()['checkpoint_version']})"

"""Public datasets from openml.org."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from http.client import HTTPException
from pathlib import Path
from typing import Any, override

import pandas as pd
from pydantic import Field

import bench


class OpenML(bench.Dataset):
    """A public table from openml.org, by its number. It is downloaded once and kept."""

    name = "openml"
    title = "a table from OpenML"
    citation = (
        "Vanschoren J, van Rijn JN, Bischl B, Torgo L (2014). OpenML: networked science in "
        "machine learning. SIGKDD Explorations 15, 49-60."
    )
    requires = ("sklearn",)

    # An ID identifies one version of one dataset; a name does not.
    id: int = Field(ge=1, strict=True, description="The number in openml.org/d/1464.")

    @property
    @override
    def options(self) -> Mapping[str, Any]:  # type: ignore[override]
        download = _fetch_dataset(self.id)
        target = download.details.get("default_target_attribute")
        # OpenML may list several targets or none; the suite must then set `target`.
        return {"target": target} if target in download.frame.columns else {}

    @override
    def load(self) -> pd.DataFrame:
        return _fetch_dataset(self.id).frame.copy()

    @override
    def needs_download(self) -> bool:
        return not _get_marker_path(self.id).exists()

    @override
    def get_default_label(self) -> str:
        return f"openml_{self.id}"

    @override
    def definition(self) -> tuple[str, str]:
        details = _fetch_dataset(self.id).details
        return (
            f"It is OpenML's dataset {self.id}: {details['name']}, version {details['version']}.",
            "",
        )


def _get_marker_path(dataset_id: int) -> Path:
    """Return the file that marks a complete download; the layout of the downloads is private."""
    # `get_data_home` would create the directory, which a dry run must not do.
    data_home = Path(os.environ.get("SCIKIT_LEARN_DATA", "~/scikit_learn_data")).expanduser()
    return data_home / "openml" / f"{dataset_id}.complete"


@lru_cache(maxsize=1)
def _fetch_dataset(dataset_id: int) -> Any:
    from sklearn.datasets import fetch_openml

    try:
        # With target_column=None, unlabeled rows are returned too, and are counted as excluded.
        # The default parser fails on levels such as 0 and 1 under pandas 3.1.
        download = fetch_openml(
            data_id=dataset_id, target_column=None, as_frame=True, parser="liac-arff"
        )
    except (OSError, HTTPException) as error:
        raise bench.InputError(
            f"OpenML's dataset {dataset_id} could not be fetched ({error}). Check the number "
            "and the connection, or save the table as a file and name it under `path`.",
            key=("params", "id"),
        ) from error
    except Exception as error:  # A malformed reply raises whatever its parser does.
        raise bench.InputError(
            f"OpenML's dataset {dataset_id} cannot be used: {type(error).__name__}: {error}",
            key=("params", "id"),
        ) from error
    with suppress(OSError):  # The downloads may be read-only.
        _get_marker_path(dataset_id).touch()
    return download

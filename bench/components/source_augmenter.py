"""The base class of augmenters that add the real rows of a related cohort."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from bench.components.augmenter import Augmenter
from bench.data.options import SourceOptions
from bench.errors import TaskError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


class LabeledRows(NamedTuple):
    """Features and labels, with a code that is equal for the rows of one subject."""

    X: pd.DataFrame
    y: pd.Series
    groups: np.ndarray


class SourceAugmenter(Augmenter, SourceOptions):
    """An augmenter that decides which rows of a source cohort join the training rows.

    bench reads and validates the source, and appends the selected rows with an indicator column
    that is 0 in every row that is predicted.
    """

    outside_rows = True

    subsample: bool = Field(
        False,
        description="Add each source row with its weight as the probability, and pass on no "
        "weights: for classifiers that accept none, and for later steps of a chain.",
    )

    @abstractmethod
    def compute_weights(self, local: LabeledRows, source: LabeledRows, seed: int) -> np.ndarray:
        """Return a weight for each source row: 0 omits it, and a local row has weight 1.

        Args:
            local: The real training rows.
            source: Rows with the same columns, imputed as test rows are. They may have levels and
                classes that `local` lacks.
            seed: The random seed.
        """

    @property
    def source_key(self) -> str:
        """A text that is equal for augmenters that read the same source in the same way."""
        return self.model_dump_json(include=set(SourceOptions.model_fields), exclude_unset=True)


def compute_source_weights(
    augmenter: SourceAugmenter, local: LabeledRows, source: LabeledRows, seed: int
) -> np.ndarray:
    """Call `augmenter` on copies of the rows, and return its validated weights.

    Raises:
        TaskError: The weights are invalid.
    """
    import numpy as np

    local, source = (LabeledRows(*(part.copy() for part in rows)) for rows in (local, source))
    expected_shape = source.y.shape
    weights = np.asarray(augmenter.compute_weights(local, source, seed), dtype=float)
    if weights.shape != expected_shape or not np.isfinite(weights).all() or (weights < 0).any():
        raise TaskError(
            "compute_weights() must return one finite, non-negative weight for each source row"
        )
    return weights

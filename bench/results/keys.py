"""The key that identifies a combination in the result tables."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import pandas as pd


class CombinationKey(NamedTuple):
    """One method and classifier, on one dataset at one training size."""

    dataset: str
    train_rows: int | None
    """None means all training rows."""
    augmenter: str
    amount: str
    classifier: str = ""
    """Empty in a table that has one row per method."""

    @classmethod
    def from_cells(cls, cells: Iterable[Any]) -> Self:
        """Build a key from a row's `COMBINATION_COLUMNS` or `METHOD_COLUMNS`."""
        dataset, train_rows, *labels = cells
        return cls(dataset, to_training_size(train_rows), *labels)

    def to_curve_fields(self) -> dict[str, Any]:
        """Return the fields that identify a curve among those of its dataset."""
        return {name: value for name, value in self._asdict().items() if name != "dataset"}


def to_training_size(train_rows: float | None) -> int | None:
    """Convert a `train_rows` cell to an integer, or to None for all training rows."""
    return None if train_rows is None or pd.isna(train_rows) else int(train_rows)

"""The loaded dataset that all later stages consume."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.data.options import TableOptions, Validation
from bench.data.schema import Schema


class TableOrigin(NamedTuple):
    """The arguments with which a dataset was read."""

    source: Path | pd.DataFrame
    options: TableOptions
    derive: Callable[[pd.DataFrame], pd.DataFrame] | None


@dataclass(frozen=True, eq=False)
class TabularData:
    """The features, target and row structure of one classification problem."""

    X: pd.DataFrame
    """Features under their original names: float64, or string categories. NaN is missing."""
    y: np.ndarray
    """Each row's index in `classes`."""
    classes: tuple[str, ...]
    """Binary: the positive class is second. Multiclass: by `order`, or by descending frequency."""
    target: str
    source_row_indices: np.ndarray
    """Each row's zero-based index among the data rows of its source file."""
    positive: str | None = None
    """Set exactly when there are two classes."""
    ordered: bool = False
    class_positions: tuple[int, ...] = ()
    """With `order`: each class's index in it. A listed class without rows leaves a gap."""
    groups: np.ndarray | None = None
    """Integer codes; rows with the same code stay in the same partition of every split."""
    grouping_description: str = ""
    """A description of the groups, such as "by patient"."""
    groups_are_subjects: bool = True
    """False if the groups are clusters of many subjects, such as sites."""
    validation: Validation | None = None
    """The suite's `test`."""
    test_mask: np.ndarray | None = None
    """With `test.path` or `test.from`: a mask of the test rows. External rows come last."""
    sites: pd.Categorical | None = None
    """With `test.by` alone: each row's site."""
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)
    """A row mask for each subgroup, by names such as "sex=F" and "age>=65"."""
    private_columns: tuple[str, ...] = ()
    """Columns of `X` whose levels may identify a subject. Shareable files must omit the levels."""
    schema: Schema | None = None
    """The schema that the file was parsed with."""
    origin: TableOrigin | None = None
    """For reading the identifiers again, which are too large to retain."""
    date_columns: tuple[str, ...] = ()
    """Columns of `X` that hold days since 1970-01-01."""
    exclusions: tuple[str, ...] = ()
    """Descriptions of the excluded rows, such as "3 rows without a label"."""
    excluded_counts: tuple[dict[str, int], ...] = ()
    """For the primary file, then any external one: the number of excluded rows by reason."""
    column_labels: dict[str, str] = field(default_factory=dict)
    """The names of columns in tables and figures, where the suite or the file sets them."""
    level_orders: dict[str, list[str]] = field(default_factory=dict)
    """All levels of each categorical feature, in display order."""
    anticipated_auc: float | None = None
    is_checked: bool = True
    """False if the suite sets `checks: false`."""
    values_made_missing: dict[str, dict[str, int]] = field(default_factory=dict)
    """The number of feature values that each suite key made missing, by key and then by column."""
    unused_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that are not features, by reason, such as "identifiers"."""
    notes: tuple[str, ...] = ()
    """Assumptions and exclusions. They appear in the report, so they contain no cell values."""
    warnings: tuple[str, ...] = ()
    """Problems to review before the results are used. They contain no cell values either."""

    def list_public_levels(self) -> dict[str, list[str]]:
        """Return the levels of each categorical feature that may be named, in display order."""
        columns = self.schema.columns_by_name if self.schema else {}
        public_levels = {}
        for name, column in self.X.select_dtypes("category").items():
            levels = pd.Index(self.level_orders.get(name, column.cat.categories))
            is_private = levels.isin(columns[name].private_levels if name in columns else ())
            public_levels[name] = [] if name in self.private_columns else [*levels[~is_private]]
        return public_levels

    def select_features(self, names: Sequence[str]) -> TabularData:
        """Return the same rows with only the features `names`."""
        assert self.schema
        removed_names = self.X.columns.difference(names)
        return replace(
            self,
            X=self.X[list(names)],
            schema=self.schema.replace_fields(
                {name: {"role": "dropped"} for name in removed_names}
            ),
            private_columns=tuple(name for name in self.private_columns if name in names),
            date_columns=tuple(name for name in self.date_columns if name in names),
        )

    @property
    def class_counts(self) -> dict[str, int]:
        """The number of rows in each class."""
        row_counts = np.bincount(self.y, minlength=len(self.classes))
        return dict(zip(self.classes, row_counts.tolist(), strict=True))

    @property
    def missing_fraction(self) -> float:
        """The fraction of feature values that are missing."""
        return float(self.X.isna().to_numpy().mean()) if self.X.size else 0.0

    @property
    def positive_class_index(self) -> int | None:
        """The index of the positive class in `classes`, or None for a multiclass target."""
        return None if self.positive is None else self.classes.index(self.positive)

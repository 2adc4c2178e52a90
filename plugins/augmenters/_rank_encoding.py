"""Integer rank encoding, which trees split exactly and which is cheap to copy."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


class RankEncoding:
    """Each value as its rank among the unique values of its column.

    Numbers are ranked by value and levels by frequency, so ranks are independent of level names.
    """

    def __init__(self, X: pd.DataFrame) -> None:
        self.dtypes = dict(X.dtypes)
        self.is_categorical = np.array(
            [isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes]
        )
        self.ranks = np.empty(X.shape, dtype=np.int32, order="F")
        self.values: list[np.ndarray] = []
        """For each column, the number or the level's code at each rank."""
        for column_index, (_, column) in enumerate(X.items()):
            if self.is_categorical[column_index]:
                factor_indices, codes = pd.factorize(column.cat.codes.to_numpy())
                order = np.argsort(-np.bincount(factor_indices), kind="stable")
                values = codes[order]
                ranks = np.argsort(order)[factor_indices]
            else:
                values, ranks = np.unique(column.to_numpy(dtype=float), return_inverse=True)
            self.ranks[:, column_index] = ranks
            self.values.append(values)

    def to_frame(self, columns: Iterable[np.ndarray]) -> pd.DataFrame:
        """Build a DataFrame with the original names and dtypes from numbers and level codes."""
        column_specs = zip(self.dtypes.items(), self.is_categorical, columns, strict=True)
        return pd.DataFrame(
            {
                name: pd.Categorical.from_codes(values, dtype=dtype) if is_categorical else values
                for (name, dtype), is_categorical, values in column_specs
            }
        )


class RowGroups:
    """Row indices sorted by group, such as a tree leaf, for sampling within groups."""

    def __init__(self, group_indices: np.ndarray, group_count: int) -> None:
        self.row_indices = np.argsort(group_indices, kind="stable").astype(np.int32)
        self.sizes = np.bincount(group_indices, minlength=group_count).astype(np.int32)
        self.offsets = np.cumsum(self.sizes, dtype=np.int32) - self.sizes

    def sample_rows(self, group_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the index of one random row from each of `group_indices`."""
        return self.row_indices[
            self.offsets[group_indices] + rng.integers(self.sizes[group_indices])
        ]

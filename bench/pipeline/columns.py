"""Bulk access to a frame's columns, since iterating over those of a wide frame is slow."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd


def get_numeric_names(X: pd.DataFrame) -> list[str]:
    """Return the names of the non-categorical columns."""
    return list(compress(X.columns.tolist(), ~_get_categorical_mask(X)))


def get_categorical_names(X: pd.DataFrame) -> list[str]:
    """Return the names of the categorical columns."""
    return list(compress(X.columns.tolist(), _get_categorical_mask(X)))


def _get_categorical_mask(X: pd.DataFrame) -> np.ndarray:
    return np.array([type(dtype) is pd.CategoricalDtype for dtype in X.dtypes.tolist()], bool)


def extract_numeric_values(X: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Return a new float array of the columns `names`, transposed to shape (columns, rows)."""
    return np.array(_select_columns(X, names).to_numpy(dtype=float).T, order="C")


def _select_columns(X: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return `X[names]`. pandas's own lookup of a list of strings takes over a millisecond."""
    if (all_names := X.columns.tolist()) == list(names):
        return X
    index_by_name = {name: index for index, name in enumerate(all_names)}
    return X.take([index_by_name[name] for name in names], axis=1)


def build_frame(
    numeric_values: np.ndarray,
    numeric_names: Sequence[str],
    other_columns: Mapping[str, Any],
    column_order: Sequence[str],
) -> pd.DataFrame:
    """Build a frame from the output of `extract_numeric_values` and other columns.

    Args:
        numeric_values: Shape (numeric columns, rows).
        numeric_names: The column name for each row of `numeric_values`.
        other_columns: The remaining columns, by name.
        column_order: All column names, in output order.
    """
    if not len(numeric_names):
        return pd.DataFrame({name: other_columns[name] for name in column_order})
    frame = pd.DataFrame(numeric_values.T, columns=numeric_names, copy=False)
    if not other_columns:
        return frame
    return _select_columns(pd.concat([frame, pd.DataFrame(other_columns)], axis=1), column_order)


def compute_level_codes(column: pd.Series | pd.Categorical, levels: pd.Index) -> np.ndarray:
    """Return each value's index in `levels`, or -1 if it is missing or not in `levels`."""
    categorical = column.array if isinstance(column, pd.Series) else column
    if categorical.categories is levels:
        return categorical.codes.astype(np.intp)
    return np.append(levels.get_indexer(categorical.categories), -1)[categorical.codes]

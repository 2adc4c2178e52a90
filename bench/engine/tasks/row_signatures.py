"""Signatures that identify synthetic rows across folds, for leakage detection."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.pipeline.columns import (
    compute_level_codes,
    extract_numeric_values,
    get_categorical_names,
    get_numeric_names,
)

MAX_HASHES = 500
MAX_LOG_DOMAIN_SIZE = 100
# A column with a larger fraction of distinct values is treated as continuous.
MAX_DISCRETE_DISTINCT_FRACTION = 1 / 4
MAX_UNCLIPPED_VALUE_COUNT = 10
MAX_HASH_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class RowSignature:
    """The distinct rows of a training set that equal no real training row."""

    hashes: np.ndarray
    """The smallest of their hashes, so that any two folds sample the same rows."""
    row_count: int
    test_match_count: int
    """The number of these rows that equal a test row."""
    test_row_count: int
    domain_size: float
    """The estimated number of possible rows, which sets the probability of a chance match."""


def compute_row_signature(
    augmented_X: pd.DataFrame, train_X: pd.DataFrame, test_X: pd.DataFrame, full_X: pd.DataFrame
) -> RowSignature | None:
    """Return the signature of the rows of `augmented_X` absent from `train_X`, or None.

    `full_X` provides the columns and category levels that all folds share.
    """
    if augmented_X.empty:
        return None
    matrix = _to_column_matrix(augmented_X, full_X)
    train_matrix = _to_column_matrix(train_X, full_X)
    hashes = np.setdiff1d(_hash_rows(matrix), _hash_rows(train_matrix))
    if not len(hashes):
        return None
    test_match_count = int(np.isin(hashes, _hash_rows(_to_column_matrix(test_X, full_X))).sum())
    sample = np.sort(np.hstack([train_matrix[:, :MAX_HASHES], matrix[:, -MAX_HASHES:]]), axis=1)
    distinct_counts = 1.0 + np.count_nonzero(np.diff(sample, axis=1) > 0, axis=1)
    # The observed values of a continuous column are a small sample of its domain.
    is_continuous = distinct_counts > MAX_DISCRETE_DISTINCT_FRACTION * sample.shape[1]
    distinct_counts = np.where(is_continuous, distinct_counts**2, distinct_counts)
    domain_size = math.exp(min(np.log(distinct_counts).sum(), MAX_LOG_DOMAIN_SIZE))
    return RowSignature(
        hashes[:MAX_HASHES].copy(), len(hashes), test_match_count, len(test_X), domain_size
    )


def scramble_rows(X: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Replace each value with another value of its column, and permute each column."""
    rng = np.random.default_rng(seed)
    columns = {}
    for name, column in X.items():
        codes, values = pd.factorize(column, sort=True)
        # Exclude the extremes, so that rows generated from a column's range also change.
        replacement_codes = (
            np.arange(len(values)).clip(1, len(values) - 2)
            if len(values) > MAX_UNCLIPPED_VALUE_COUNT
            else np.arange(len(values))
        )
        scrambled_codes = np.append(np.roll(replacement_codes, len(values) // 2), -1)[
            rng.permutation(codes)
        ]
        columns[name] = pd.array(values, dtype=column.dtype).take(scrambled_codes, allow_fill=True)
    return pd.DataFrame(columns).astype(X.dtypes)


def _to_column_matrix(X: pd.DataFrame, full_X: pd.DataFrame) -> np.ndarray:
    """Return a float32 array of shape (column_count, row_count)."""
    codes = [
        compute_level_codes(X[name], full_X[name].dtype.categories)
        for name in get_categorical_names(full_X)
    ]
    # Single precision makes rows equal after a round trip through a text file or a scaler.
    with np.errstate(over="ignore"):
        return (
            np.vstack(
                [extract_numeric_values(X, get_numeric_names(full_X)), *codes], dtype=np.float32
            )
            + 0.0
        )


def _hash_rows(matrix: np.ndarray) -> np.ndarray:
    salts = np.random.default_rng(0).integers(2**63, size=len(matrix), dtype=np.uint64)
    hashes = np.zeros(matrix.shape[1], np.uint64)
    for column_indices in np.array_split(
        np.arange(len(matrix)), 1 + matrix.size // MAX_HASH_BATCH_CELLS
    ):
        salted = matrix[column_indices].view(np.uint32) + salts[column_indices, None]
        hashes += pd.util.hash_array(salted.ravel()).reshape(salted.shape).sum(axis=0)
    return hashes

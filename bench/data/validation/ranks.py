"""Rank transformation of columns of any type, for comparing rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

MIN_HIGH_CARDINALITY_VALUES = 10
_MAX_SPAN_TO_DISTANCE_RATIO = 4
# A column with a smaller standardized residual is derived from other columns.
_MIN_RESIDUAL_SD = 0.4
_MAX_LOG_DENSITY = 50


@dataclass(frozen=True)
class RankedColumns:
    """Empirical CDF values with shape (column_count, row_count); NaN for missing values."""

    lower_ranks: np.ndarray
    """The fraction of the column's values that are less than each value."""
    upper_ranks: np.ndarray
    """The fraction of the column's values that are less than or equal to each value."""
    is_ordered: np.ndarray
    """For each column, whether it contains numbers or dates."""
    distinct_counts: np.ndarray

    @classmethod
    def from_frame(cls, X: pd.DataFrame) -> RankedColumns:
        """Rank each column of `X`."""
        lower_ranks, upper_ranks = np.full((2, *X.shape[::-1]), np.nan, dtype=np.float32)
        is_ordered = np.zeros(X.shape[1], dtype=bool)
        distinct_counts = np.zeros(X.shape[1], dtype=int)
        for index, (_, column) in enumerate(X.items()):
            values = as_numbers(column)
            is_observed = ~np.isnan(values)
            _, codes, counts = np.unique(
                values[is_observed], return_inverse=True, return_counts=True
            )
            edges = np.concatenate([[0], np.cumsum(counts)]) / max(is_observed.sum(), 1)
            lower_ranks[index, is_observed] = edges[codes]
            upper_ranks[index, is_observed] = edges[codes + 1]
            is_ordered[index] = column.dtype == float
            distinct_counts[index] = len(counts)
        return cls(lower_ranks, upper_ranks, is_ordered, distinct_counts)

    @property
    def is_high_cardinality(self) -> np.ndarray:
        """For each column, whether it has at least `MIN_HIGH_CARDINALITY_VALUES` values."""
        return self.distinct_counts >= MIN_HIGH_CARDINALITY_VALUES

    @cached_property
    def midranks(self) -> np.ndarray:
        """The mean of the lower and upper ranks."""
        return np.asarray((self.lower_ranks + self.upper_ranks) / 2)

    def compute_conditional_densities(self) -> tuple[np.ndarray, np.ndarray]:
        """Measure how much of each column the columns with fewer values explain.

        If height and weight match, a matching body mass index is no additional evidence, and an
        extreme value is none if a correlated column has one too. The model is a Gaussian copula.

        Returns:
            The indices of the columns that are not derived from others. For these, the factor of at
            least 1 by which the preceding columns raise the probability of each value, with shape
            (column_count, row_count).
        """
        from scipy.special import ndtri

        row_count = self.lower_ranks.shape[1]
        column_indices: list[int] = []
        basis, densities = np.zeros((2, *self.lower_ranks.shape), dtype=np.float32)
        for index in np.argsort(self.distinct_counts, kind="stable"):
            if self.distinct_counts[index] < 2:
                continue
            scores = np.nan_to_num(ndtri(self.midranks[index]), posinf=0)
            scores = (scores - scores.mean()) / scores.std()
            rank = len(column_indices)
            residuals = scores - (basis[:rank] @ scores) @ basis[:rank]
            # The degrees of freedom correct for the variance that the basis explains by chance.
            residual_sd = np.linalg.norm(residuals) / np.sqrt(max(row_count - rank - 1, 1))
            if residual_sd > _MIN_RESIDUAL_SD:
                log_densities = (scores**2 - (residuals / residual_sd) ** 2) / 2
                densities[rank] = np.exp(np.minimum(log_densities, _MAX_LOG_DENSITY)) / residual_sd
                basis[rank] = residuals / np.linalg.norm(residuals)
                column_indices.append(index)
        return np.array(column_indices, int), np.maximum(densities[: len(column_indices)], 1)

    def compare_pairs(
        self, pairs: np.ndarray, max_distance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compare the rows in `pairs`, an index array with shape (2, pair_count).

        Two values are similar if they are equal, or are numbers whose ranks are at most
        `max_distance` apart.

        Returns:
            The fraction of rows that the two values span, and whether they are similar, both with
            shape (column_count, pair_count).
        """
        first_lower = self.lower_ranks[:, pairs[0]]
        second_lower = self.lower_ranks[:, pairs[1]]
        first_upper = self.upper_ranks[:, pairs[0]]
        second_upper = self.upper_ranks[:, pairs[1]]
        span = np.maximum(first_upper, second_upper) - np.minimum(first_lower, second_lower)
        distance = np.maximum(first_lower, second_lower) - np.minimum(first_upper, second_upper)
        is_close = (
            (distance <= max_distance)
            & (span <= _MAX_SPAN_TO_DISTANCE_RATIO * max_distance)
            & (self.is_ordered & self.is_high_cardinality)[:, None]
        )
        return span, (first_lower == second_lower) | is_close


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return a column's numbers or category codes, with NaN for missing values."""
    if isinstance(values := column.array, pd.Categorical):
        return np.where(values.codes < 0, np.nan, values.codes)
    return np.asarray(values)


def sample_columns(X: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """Select the first columns, which usually describe the subject, and evenly spaced others."""
    if X.shape[1] <= max_count:
        return X
    spaced_indices = np.linspace(max_count // 2, X.shape[1] - 1, max_count - max_count // 2).astype(
        int
    )
    return X.iloc[:, [*range(max_count // 2), *spaced_indices]]

"""Codecs that convert one column to a network input: a categorical choice or a numeric value."""

import numpy as np
import pandas as pd

from bench_plugins.augmenters._rounding import RoundingGrid

MAX_LEVELS = 100
MAX_TOTAL_LEVELS = 2_000
MAX_KNOTS = 1_000


def compute_level_limit(level_counts: list[int]) -> int:
    """Return the largest per-column level limit that keeps the total within `MAX_TOTAL_LEVELS`."""
    limits = range(MAX_LEVELS, 2, -1)
    return next(
        (limit for limit in limits if np.minimum(level_counts, limit).sum() <= MAX_TOTAL_LEVELS), 2
    )


class CategoricalCodec:
    """A categorical column. Beyond `limit` levels, the rarest are pooled into the last option."""

    def __init__(self, column: pd.Series, classes: np.ndarray, limit: int) -> None:
        self.dtype = column.dtype
        codes = column.cat.codes.to_numpy()
        counts = np.bincount(codes, minlength=len(self.dtype.categories))
        codes_by_frequency = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.option_count = min(len(codes_by_frequency), limit)
        self.is_pooled = len(codes_by_frequency) > limit
        self._codes = codes_by_frequency[: self.option_count]
        self._option_by_code = np.full(len(counts), self.option_count - 1, dtype=np.int32)
        self._option_by_code[self._codes] = np.arange(self.option_count)
        self._rare_levels_by_class: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        if self.is_pooled:
            is_rare = self._option_by_code[codes] == self.option_count - 1
            for label in np.unique(classes):
                is_rare_in_class = is_rare & (classes == label)
                self._rare_levels_by_class[label] = np.unique(
                    codes[is_rare_in_class if is_rare_in_class.any() else is_rare],
                    return_counts=True,
                )

    def encode(self, column: pd.Series) -> np.ndarray:
        """Return the option index of each value of `column`."""
        return self._option_by_code[column.cat.codes.to_numpy()]

    def decode(self, choice: np.ndarray, label: int, rng: np.random.Generator) -> pd.Categorical:
        """Return the level of each option; pooled levels are sampled within class `label`."""
        codes = self._codes[choice]
        if self.is_pooled:
            levels, counts = self._rare_levels_by_class[label]
            is_rare = choice == self.option_count - 1
            codes[is_rare] = rng.choice(levels, is_rare.sum(), p=counts / counts.sum())
        return pd.Categorical.from_codes(codes, dtype=self.dtype)


class QuantileCodec:
    """Normal scores. Ties are broken at random, so a point mass becomes an interval."""

    option_count = 0

    def __init__(self, values: np.ndarray, rng: np.random.Generator) -> None:
        from scipy.special import ndtri

        self._grid = RoundingGrid(values)
        knot_count = min(len(values), MAX_KNOTS)
        # Knots evenly spaced in score, not rank, preserve tail resolution in a large sample.
        scores = ndtri((np.arange(len(values)) + 0.5) / len(values))
        knot_indices = np.arange(knot_count)
        if knot_count < len(values):
            knot_indices = np.unique(
                scores.searchsorted(np.linspace(scores[0], scores[-1], knot_count))
            )
        self._scores = scores[knot_indices]
        self._values = np.sort(values)[knot_indices]

    def encode(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, None]:
        """Return the normal scores of `values`, and None because this codec has no modes."""
        from scipy.special import ndtri
        from scipy.stats import rankdata

        permutation = rng.permutation(len(values))
        ranks = np.empty(len(values))
        ranks[permutation] = rankdata(values[permutation], method="ordinal")
        return ndtri((ranks - 0.5) / len(values)), None

    def decode(self, value: np.ndarray, mode: None) -> np.ndarray:
        """Invert `encode`, and round to the precision and range of the real column."""
        return self._grid.round_values(np.interp(value, self._scores, self._values))

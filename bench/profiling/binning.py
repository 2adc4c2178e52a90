"""Shareable aggregates: each represents at least `MIN_CELL_COUNT` subjects."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

MIN_CELL_COUNT = 5
DENSITY_BIN_COUNT = 40
_VALUES_PER_TRIMMED_VALUE = 200
_RANGE_MARGIN_FRACTION = 0.1


def round_significant(values: Any, digits: int = 4) -> Any:
    """Round to `digits` significant digits, as nested lists of floats; None where not finite."""
    if np.ndim(values):
        return [round_significant(value, digits) for value in values]
    return float(f"{values:.{digits}g}") if math.isfinite(values) else None


def count_subjects(
    codes: np.ndarray, code_count: int, subject_ids: np.ndarray | None = None
) -> np.ndarray:
    """Count the subjects with each code. Negative codes are missing values.

    Rows with the same entry in `subject_ids` count once. If it is None, every row is a subject.
    """
    is_observed = codes >= 0
    observed_codes = codes[is_observed].astype(np.int64)
    if subject_ids is not None:
        observed_codes = (
            np.unique(subject_ids[is_observed].astype(np.int64) * code_count + observed_codes)
            % code_count
        )
    return np.bincount(observed_codes, minlength=code_count)


def select_frequent_levels(
    subject_counts: np.ndarray, max_level_count: int, min_count: int = MIN_CELL_COUNT
) -> np.ndarray:
    """Return the sorted indices of the most frequent levels. Rare ones may identify subjects."""
    most_frequent = np.argsort(-subject_counts, kind="stable")[:max_level_count]
    is_frequent = subject_counts[most_frequent] >= max(min_count, 1)
    return np.sort(most_frequent[is_frequent])


def compute_trimmed_range(
    values: np.ndarray, required_values: Sequence[float] = ()
) -> tuple[float, float] | None:
    """Return rounded limits that include `required_values` and disclose no extreme value.

    The result is None if there are too few values, or the range is empty or infinite.
    """
    trimmed_count = max(MIN_CELL_COUNT - 1, len(values) // _VALUES_PER_TRIMMED_VALUE)
    if len(values) <= 2 * trimmed_count + 1:
        return None
    low, high = np.partition(values, [trimmed_count, -trimmed_count - 1])[
        [trimmed_count, -trimmed_count - 1]
    ]
    low = min([low, *required_values])
    high = max([high, *required_values])
    if not 0 < high - low < math.inf:
        return None
    margin = _RANGE_MARGIN_FRACTION * (high - low)
    step = 10.0 ** math.floor(math.log10(margin))
    start = math.floor((low - margin) / step) * step
    return (max(start, 0.0) if low >= 0 else start), math.ceil((high + margin) / step) * step


def build_smoothing_matrix(
    positions: np.ndarray, bin_count: int, dimension_count: int = 1
) -> np.ndarray:
    """Return a Gaussian smoothing matrix, by Scott's rule, for `positions` in units of bins."""
    bandwidth = max(1.0, float(positions.std()) * len(positions) ** (-1 / (dimension_count + 4)))
    bin_indices = np.arange(bin_count)
    kernel = np.exp(-0.5 * ((bin_indices[:, None] - bin_indices) / bandwidth) ** 2)
    return kernel / kernel.sum(axis=0)


def estimate_density(values: np.ndarray, limits: tuple[float, float]) -> list[float]:
    """Return the smoothed fraction of `values` in each equal-width bin between `limits`."""
    low, high = limits
    positions = (values[(values >= low) & (values <= high)] - low) * (
        DENSITY_BIN_COUNT / (high - low)
    )
    if len(positions) < MIN_CELL_COUNT:
        return [0.0] * DENSITY_BIN_COUNT
    counts = np.bincount(
        np.minimum(positions.astype(int), DENSITY_BIN_COUNT - 1), minlength=DENSITY_BIN_COUNT
    )
    return np.round(
        build_smoothing_matrix(positions, DENSITY_BIN_COUNT) @ counts / len(values), 4
    ).tolist()

"""Hypothesis tests and intervals on arrays. NaN marks a missing value and does not propagate."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

SCORE_TOLERANCE = 1e-7
"""Scores closer than this are equal: it is the precision of float32 probabilities."""
INTERVAL_QUANTILE = 0.975
"""The upper quantile of the reported intervals, which are two-sided at 95%."""
MAX_EXACT_RANK_COUNT = 50
"""Above this many nonzero differences, the Wilcoxon test uses the normal approximation."""


class TTestResult(NamedTuple):
    """The result of a t-test. The field names are result table columns."""

    n: np.ndarray
    diff: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    t: np.ndarray
    df: np.ndarray
    p: np.ndarray


def compute_nanmean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Compute `np.nanmean`, without its warning for an all-NaN slice."""
    observed_count = np.count_nonzero(~np.isnan(values), axis=axis)
    return np.nansum(values, axis=axis) / np.where(observed_count > 0, observed_count, np.nan)


def compute_split_moments(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the count, mean and variance along the last axis, treating rounding error as 0."""
    observed_count = np.count_nonzero(~np.isnan(scores), axis=-1)
    is_all_zero = ~(np.abs(scores) >= SCORE_TOLERANCE).any(-1)
    mean = np.where(is_all_zero & (observed_count > 0), 0.0, compute_nanmean(scores))
    variance = np.nansum((scores - mean[..., None]) ** 2, axis=-1) / np.where(
        observed_count > 1, observed_count - 1, np.nan
    )
    return observed_count, mean, variance * ~(is_all_zero | (variance < SCORE_TOLERANCE**2))


def run_t_test(
    n: np.ndarray, diff: np.ndarray, variance: np.ndarray, df: np.ndarray
) -> TTestResult:
    """Run a two-sided t-test of `diff`, whose variance is `variance`, with a 95% interval.

    `n` is copied to the result unchanged.
    """
    standard_error = np.sqrt(variance)
    df = np.where(df > 0, df, np.nan)
    # With zero variance, the p-value is defined only for a zero difference, where it is 1.
    t = np.where(
        (diff == 0) & (standard_error == 0),
        0.0,
        diff / np.where(standard_error > 0, standard_error, np.nan),
    )
    half_width = np.where(
        np.isnan(t), np.nan, special.stdtrit(df, INTERVAL_QUANTILE) * standard_error
    )
    p_values = 2 * special.stdtr(df, -np.abs(t))
    df = np.where(np.isnan(t), np.nan, df)
    return TTestResult(n, diff, diff - half_width, diff + half_width, t, df, p_values)


def run_paired_t_test(differences: np.ndarray, test_to_train: np.ndarray | float) -> TTestResult:
    """Run Nadeau and Bengio's corrected t-test along the last axis of `differences`.

    With `test_to_train` equal to 0, it is the uncorrected paired t-test.
    """
    n, diff, variance = compute_split_moments(differences)
    return run_t_test(n, diff, variance * (1 / np.maximum(n, 1) + test_to_train), n - 1)


def compute_holm_p_values(
    p_values: np.ndarray, is_excluded: np.ndarray | bool = False
) -> np.ndarray:
    """Apply Holm's adjustment to all of `p_values` as one family.

    NaN and the entries in the mask `is_excluded` are not members, and are returned unchanged.
    """
    is_member = ~(np.isnan(p_values) | is_excluded)
    member_p_values = p_values[is_member]
    order = np.argsort(member_p_values)
    member_p_values[order] = np.maximum.accumulate(
        member_p_values[order] * np.arange(len(order), 0, -1)
    )
    adjusted_p_values = p_values.copy()
    adjusted_p_values[is_member] = np.minimum(member_p_values, 1)
    return adjusted_p_values


def compute_welch_p_values(means: np.ndarray, variances: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Run Welch's test that the independent `means` along the last axis are equal.

    `variances` are those of the means, each with `df` degrees of freedom. A mean without a positive
    variance is excluded, and the p-value is NaN if fewer than two remain.
    """
    is_included = (variances > 0) & (df > 0) & ~np.isnan(means)
    mean_count = is_included.sum(-1)
    mean_count = np.where(mean_count > 1, mean_count, np.nan)
    weights = 1 / np.where(is_included, variances, np.nan)
    weight_fractions = weights / np.nansum(weights, -1, keepdims=True)
    deviations = means - np.nansum(weight_fractions * means, -1, keepdims=True)
    df_term = np.nansum((1 - weight_fractions) ** 2 / df, -1) / (mean_count**2 - 1)
    statistic = np.nansum(weights * deviations**2, -1) / (
        (mean_count - 1) * (1 + 2 * (mean_count - 2) * df_term)
    )
    return special.fdtrc(mean_count - 1, 1 / (3 * df_term), statistic)


def compute_wilson_interval(
    proportion: np.ndarray, trial_count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of the 95% Wilson interval of `proportion` in `trial_count` trials."""
    trial_count = np.where(trial_count > 0, trial_count, np.nan)
    shrinkage = special.ndtri(INTERVAL_QUANTILE) ** 2 / trial_count
    center = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4) / (
        1 + shrinkage
    )
    return (center - half_width).clip(0, proportion), (center + half_width).clip(proportion, 1)


def compute_midranks(values: np.ndarray) -> np.ndarray:
    """Rank each row of a matrix from 1. Values equal within tolerance get their mean rank."""
    return pd.DataFrame(np.round(values / SCORE_TOLERANCE)).rank(axis=1).to_numpy()


def compute_friedman_p_value(ranks: np.ndarray) -> float:
    """Return the tie-corrected Friedman p-value for `ranks` of shape (dataset, method)."""
    dataset_count, method_count = ranks.shape
    if dataset_count < 2 or method_count < 3:
        return np.nan
    if not np.ptp(ranks, axis=1).any():
        return 1.0  # SciPy's tie correction divides by zero when every dataset is a full tie.
    from scipy.stats import friedmanchisquare

    return float(friedmanchisquare(*ranks.T).pvalue)


@lru_cache(maxsize=64)
def compute_critical_difference(method_count: int, dataset_count: int, alpha: float) -> float:
    """Return the smallest difference in mean rank that is significant in Nemenyi's test."""
    if method_count < 2 or dataset_count < 2:
        return np.nan
    from scipy.stats import studentized_range

    quantile = studentized_range.ppf(1 - alpha, method_count, np.inf)
    return float(quantile * np.sqrt(method_count * (method_count + 1) / (12 * dataset_count)))


def compute_wilcoxon_p_values(differences: np.ndarray) -> np.ndarray:
    """Return the two-sided signed-rank p-value of each row of `differences`, dropping zeros."""
    magnitudes = np.abs(differences)
    ranks = compute_midranks(np.where(magnitudes >= SCORE_TOLERANCE, magnitudes, np.nan))
    p_values = [
        _compute_signed_rank_p_value(
            row_ranks[row_ranks > 0], row_ranks[(row_ranks > 0) & is_positive].sum()
        )
        for row_ranks, is_positive in zip(ranks, differences > 0, strict=True)
    ]
    return np.where(np.count_nonzero(~np.isnan(differences), axis=1) > 1, p_values, np.nan)


def compute_min_wilcoxon_p_values(pair_counts: np.ndarray) -> np.ndarray:
    """Return the exact two-sided p-value when all of `pair_counts` differences have one sign."""
    return np.where(pair_counts > 1, 2.0 ** (1 - pair_counts), np.nan)


def _compute_signed_rank_p_value(ranks: np.ndarray, positive_rank_sum: float) -> float:
    statistic = min(positive_rank_sum, ranks.sum() - positive_rank_sum)
    if len(ranks) > MAX_EXACT_RANK_COUNT:
        return 2 * special.ndtr((2 * statistic - ranks.sum()) / np.sqrt((ranks**2).sum()))
    # Doubling makes midranks integers, so the test stays exact with ties.
    doubled_ranks = tuple(np.sort(2 * ranks).astype(int).tolist())
    return min(1.0, 2 * _compute_rank_sum_cdf(doubled_ranks)[int(2 * statistic)])


@lru_cache(maxsize=256)
def _compute_rank_sum_cdf(ranks: tuple[int, ...]) -> np.ndarray:
    """Return the CDF of the sum of `ranks` when each is included with probability 0.5."""
    probabilities = np.zeros(sum(ranks) + 1)
    probabilities[0] = 1
    for rank in ranks:
        probabilities = (probabilities + np.roll(probabilities, rank)) / 2
    return probabilities.cumsum()

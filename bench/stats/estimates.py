"""95% confidence intervals for a combination's score, bounded by the metric's range."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bench.metrics.label_counts import divide_or_nan
from bench.stats.paired_sample import PairedSample
from bench.stats.significance import SCORE_TOLERANCE, compute_wilson_interval
from bench.stats.variance import VarianceEstimate, VarianceEstimator

_MAX_LOG_HALF_WIDTH = 50


class ScoreEstimate(NamedTuple):
    """Scores with their 95% intervals. The field names are result table columns."""

    value: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray


def estimate_score(sample: PairedSample, variance_estimator: VarianceEstimator) -> ScoreEstimate:
    """Return the mean of each series in `sample`, with its interval."""
    ci_low, ci_high = compute_confidence_interval(
        sample, variance_estimator.estimate_for_score(sample)
    )
    if sample.cell_effects:
        ci_low = np.minimum(ci_low, sample.mean - sample.cell_effects.max_decrease)
        ci_high = np.maximum(ci_high, sample.mean + sample.cell_effects.max_increase)
    return ScoreEstimate(*np.clip([sample.mean, ci_low, ci_high], *sample.limits))


def compute_confidence_interval(
    sample: PairedSample, variance: VarianceEstimate
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper 95% bounds of each mean in `sample`, given its `variance`."""
    value = sample.mean
    lower_limit, upper_limit = sample.limits
    df = np.where(variance.df > 0, variance.df, np.nan)
    half_width = special.stdtrit(df, 0.975) * np.sqrt(variance.total)
    if np.isinf(lower_limit):
        return value - half_width, value + half_width
    if np.isinf(upper_limit):
        factor = np.exp(np.minimum(divide_or_nan(half_width, value), _MAX_LOG_HALF_WIDTH))
        return value / factor, value * factor
    # Wilson's interval, at the sample size that gives a proportion this variance.
    range_width = upper_limit - lower_limit
    proportion = ((value - lower_limit) / range_width).clip(0, 1)
    effective_size = divide_or_nan(
        proportion * (1 - proportion), (half_width / range_width / special.ndtri(0.975)) ** 2
    )
    is_at_limit = np.minimum(proportion, 1 - proportion) < SCORE_TOLERANCE
    # A score at its limit has no variance. `estimate_score` widens that of a label metric.
    limit_size = np.inf if sample.cell_effects else sample.effective_sample_size
    effective_size = np.where(is_at_limit, limit_size, effective_size)
    ci_low, ci_high = (
        lower_limit + range_width * bound
        for bound in compute_wilson_interval(proportion, effective_size)
    )
    is_constant = (half_width == 0) & ~is_at_limit
    return np.where(is_constant, value, ci_low), np.where(is_constant, value, ci_high)

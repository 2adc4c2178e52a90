"""Random-effects meta-analysis. Arrays have shape (series, site), and NaN marks a missing site."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bench.stats.significance import INTERVAL_QUANTILE, SCORE_TOLERANCE

MIN_PREDICTION_SAMPLE_SIZE = 3
"""Fewer sites or datasets than this get no estimate of heterogeneity and no prediction interval."""
MIN_TAU_SQUARED_STANDARD_ERRORS = 1.5
"""The least tau^2 of a prediction interval, in its standard errors under homogeneity.

Under moderate heterogeneity the estimate is often near 0, which would lower the coverage to 85%.
"""
_BISECTION_STEPS = 60
_CONTINUITY_CORRECTION = 0.5
_NORMAL_QUANTILE = special.ndtri(INTERVAL_QUANTILE)


class MetaAnalysis(NamedTuple):
    """The summary of each series. The field names are result table columns."""

    n: np.ndarray
    value: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    tau: np.ndarray
    i_squared: np.ndarray
    prediction_low: np.ndarray
    prediction_high: np.ndarray


def run_meta_analysis(estimates: np.ndarray, variances: np.ndarray) -> MetaAnalysis:
    """Fit the normal random-effects model by REML.

    The confidence interval is Hartung and Knapp's, with a standard error of at least the model's.
    The prediction interval has n - 2 degrees of freedom, and a lower bound on tau. A series with
    fewer than `MIN_PREDICTION_SAMPLE_SIZE` sites gets only
    the inverse-variance mean and its normal interval.
    """
    is_included = (variances > 0) & np.isfinite(estimates)
    site_count = is_included.sum(1)
    estimates = np.where(is_included, estimates, 0)
    variances = np.where(is_included, variances, np.inf)
    df = np.where(site_count >= MIN_PREDICTION_SAMPLE_SIZE, site_count - 1, np.nan)
    # A series without any site has a total weight of 0, which gives NaN throughout.
    with np.errstate(invalid="ignore", divide="ignore"):
        tau_squared = np.where(np.isnan(df), np.nan, _estimate_tau_squared(estimates, variances))
        weights, mean, residuals = _fit_mean(estimates, variances, np.nan_to_num(tau_squared))
        mean_variance = np.fmax((weights * residuals**2).sum(1) / df, 1) / weights.sum(1)
        precisions = 1 / variances
        typical_variance = df / (precisions.sum(1) - (precisions**2).sum(1) / precisions.sum(1))
    quantile = np.where(np.isnan(df), _NORMAL_QUANTILE, special.stdtrit(df, INTERVAL_QUANTILE))
    half_width = quantile * np.sqrt(mean_variance)
    min_tau_squared = MIN_TAU_SQUARED_STANDARD_ERRORS * typical_variance * np.sqrt(2 / df)
    prediction_half_width = special.stdtrit(df - 1, INTERVAL_QUANTILE) * np.sqrt(
        mean_variance + np.maximum(tau_squared, min_tau_squared)
    )
    return MetaAnalysis(
        n=site_count,
        value=mean,
        ci_low=mean - half_width,
        ci_high=mean + half_width,
        tau=np.sqrt(tau_squared),
        i_squared=tau_squared / (tau_squared + typical_variance),
        prediction_low=mean - prediction_half_width,
        prediction_high=mean + prediction_half_width,
    )


def _fit_mean(
    estimates: np.ndarray, variances: np.ndarray, tau_squared: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weights, the weighted mean and the residuals."""
    weights = 1 / (variances + tau_squared[:, None])
    mean = (weights * estimates).sum(1) / weights.sum(1)
    return weights, mean, estimates - mean[:, None]


def _estimate_tau_squared(estimates: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Find the root of the restricted likelihood's derivative by bisection, or 0."""
    lower = np.zeros(len(estimates))
    upper = np.ptp(estimates, axis=1) ** 2
    for _ in range(_BISECTION_STEPS):
        middle = (lower + upper) / 2
        weights, _, residuals = _fit_mean(estimates, variances, middle)
        trace = weights.sum(1) - (weights**2).sum(1) / weights.sum(1)
        is_increasing = ((weights * residuals) ** 2).sum(1) > trace
        lower = np.where(is_increasing, middle, lower)
        upper = np.where(is_increasing, upper, middle)
    return lower


def summarize_site_scores(
    scores: np.ndarray, ci_low: np.ndarray, ci_high: np.ndarray, limits: tuple[float, float]
) -> MetaAnalysis:
    """Run the meta-analysis of one metric, from each site's score and 95% confidence interval.

    A metric with two finite `limits` is analyzed on the logit scale, and one with only a lower
    limit on the log scale. `tau` remains on that scale.
    """
    lower_limit, upper_limit = limits
    if np.isinf(lower_limit):
        return run_meta_analysis(scores, _to_variance(ci_low, ci_high))
    shifted = np.array([scores, ci_low, ci_high]) - lower_limit
    if np.isinf(upper_limit):
        log_scores, log_low, log_high = np.log(np.where(shifted > 0, shifted, np.nan))
        summary = run_meta_analysis(log_scores, _to_variance(log_low, log_high))
        inverse_link = np.exp
        scale = 1.0
    else:
        scale = upper_limit - lower_limit
        summary = run_meta_analysis(*_to_logit_scale(*shifted / scale))
        inverse_link = special.expit
    location_fields = ("value", "ci_low", "ci_high", "prediction_low", "prediction_high")
    return summary._replace(
        **{
            name: lower_limit + scale * inverse_link(getattr(summary, name))
            for name in location_fields
        }
    )


def _to_variance(ci_low: np.ndarray, ci_high: np.ndarray) -> np.ndarray:
    return ((ci_high - ci_low) / (2 * _NORMAL_QUANTILE)) ** 2


def _to_logit_scale(
    proportions: np.ndarray, ci_low: np.ndarray, ci_high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the logit and its variance. A proportion of 0 or 1 gets a continuity correction."""
    is_at_limit = np.minimum(proportions, 1 - proportions) < SCORE_TOLERANCE
    logits = special.logit(np.where(is_at_limit, np.nan, [proportions, ci_low, ci_high]))
    # At a limit, the Wilson interval of n trials has the width z^2 / (n + z^2).
    widths = np.where(is_at_limit & (ci_high > ci_low), ci_high - ci_low, np.nan)
    corrected_count = _NORMAL_QUANTILE**2 * (1 / widths - 1) + _CONTINUITY_CORRECTION
    limit_logits = np.sign(2 * proportions - 1) * np.log(corrected_count / _CONTINUITY_CORRECTION)
    limit_variances = 1 / corrected_count + 1 / _CONTINUITY_CORRECTION
    return (
        np.where(is_at_limit, limit_logits, logits[0]),
        np.where(is_at_limit, limit_variances, _to_variance(logits[1], logits[2])),
    )


def compute_prediction_interval(t_test: Any, limits: tuple[float, float]) -> dict[str, Any]:
    """Return the 95% interval for one more difference, given the t-test of their mean.

    Args:
        t_test: The columns `n`, `diff`, `ci_low` and `ci_high`.
        limits: The range of the metric.
    """
    count, diff, ci_low, ci_high = (
        np.asarray(t_test[name], float) for name in ("n", "diff", "ci_low", "ci_high")
    )
    factor = np.where(count >= MIN_PREDICTION_SAMPLE_SIZE, np.sqrt(count + 1), np.nan)
    half_width = factor * np.maximum(diff - ci_low, ci_high - diff)
    return {
        "prediction_low": np.maximum(diff - half_width, -np.ptp(limits)),
        "prediction_high": np.minimum(diff + half_width, np.ptp(limits)),
    }

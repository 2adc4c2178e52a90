"""Variance estimators for a mean over splits, one for each test that a design can select.

The formulas are in docs/reference/statistics.md, and the evidence for their constants is in
docs/benchmarks/statistics.md.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bench.designs.uncertainty import FIXED_ROW_TESTS, TestName
from bench.metrics.label_counts import divide_or_nan
from bench.stats.held_out import GroupedSum, HeldOutIndex
from bench.stats.paired_sample import PairedSample
from bench.stats.significance import SCORE_TOLERANCE, compute_split_moments

_SINGLE_EVENT_EFFECT = {"labels": 0.5, "scores": 0.25, "probabilities": 0.0}
"""By metric input: the effect of one row of the rarest class, times the size of that class."""
_UNIT_COVARIANCE_WEIGHT = 3
_MAX_MODEL_VARIANCE_WEIGHT = 0.1
_MAX_EFFECT_VARIANCE_WEIGHT = 0.4
_TRAINING_PREVALENCE_WEIGHT = 0.3
_TRAINING_EFFECT_WEIGHT = 1.5
_MIN_CENTERED_GROUP_COUNT = 2
_SEED_VARIANCE_CONFIDENCE = 0.8
"""Satterthwaite's formula takes the seed variance at this upper confidence limit. At the estimate
itself, the size of a 5% test reaches 8% with three seeds and 13% with two."""


class VarianceEstimate(NamedTuple):
    """The estimated variance of each mean, with its degrees of freedom and its components."""

    total: np.ndarray
    """NaN where it cannot be measured."""
    df: np.ndarray
    is_constant: np.ndarray
    """Whether all measured values were identical."""
    seed_variance: np.ndarray | float = 0.0
    """The component that more seeds would average out."""
    fit_variance: np.ndarray | float = np.nan
    """The component that more test rows would not reduce. NaN where rows are not the limit."""


def _compute_single_event_variance(
    sample: PairedSample, unit_count: np.ndarray | int
) -> np.ndarray:
    """Compute the squared effect of one more unit, which the sample variance cannot show."""
    effect = _SINGLE_EVENT_EFFECT[sample.metric.needs] / np.maximum(unit_count, 1)
    if sample.cell_variance is None:
        return effect**2
    return np.maximum(effect**2, sample.cell_variance)


def _compute_centering_correction(held_out: HeldOutIndex) -> float:
    """Return the factor that undoes the shrinkage of centering a split's few groups by class."""
    if not held_out.is_grouped:
        return 1.0
    group_count = held_out.effective_unit_support[:, held_out.rarest_class].mean()
    return float(1 - 1 / max(group_count, _MIN_CENTERED_GROUP_COUNT)) ** -2


def _compute_group_means(sample: PairedSample, group_codes: np.ndarray) -> np.ndarray:
    """Average the included splits by `group_codes`, giving shape (series, group)."""
    sum_by_group = GroupedSum(group_codes, group_codes.max() + 1)
    return divide_or_nan(
        sum_by_group(np.nan_to_num(sample.values)), sum_by_group(sample.split_mask)
    )


def _combine_degrees_of_freedom(
    row_variance: np.ndarray, row_df: np.ndarray, seed_variance: np.ndarray, seed_df: np.ndarray
) -> np.ndarray:
    """Return Satterthwaite's degrees of freedom for the sum of the two variances."""
    seed_df = np.maximum(seed_df, 1)
    seed_limit = seed_variance * seed_df / special.chdtri(seed_df, _SEED_VARIANCE_CONFIDENCE)
    df = divide_or_nan(
        (row_variance + seed_limit) ** 2,
        divide_or_nan(row_variance**2, row_df) + seed_limit**2 / seed_df,
    )
    return np.where(seed_variance > 0, np.minimum(df, row_df), row_df)


def estimate_row_influence_variance(sample: PairedSample) -> VarianceEstimate:
    """Estimate the variance of a mean difference for the row-influence t-test."""
    rarest_unit_count = sample.held_out.rarest_unit_count
    split_variance = sample.split_variance
    training_fraction = sample.training_fraction
    seed_variance = split_variance / sample.split_count_or_nan
    unit_covariance = np.maximum(sample.compute_unit_covariance(), 0)
    if sample.cell_variance is not None:
        unit_covariance *= _compute_centering_correction(sample.held_out)
    total = (
        seed_variance
        + _UNIT_COVARIANCE_WEIGHT * unit_covariance
        + sample.compute_prevalence_variance()
        + np.minimum(training_fraction / 2, _MAX_MODEL_VARIANCE_WEIGHT) * sample.model_variance
        + np.minimum(
            sample.mean**2 / rarest_unit_count,
            _MAX_EFFECT_VARIANCE_WEIGHT * training_fraction * split_variance,
        )
        + _compute_single_event_variance(sample, rarest_unit_count)
    )
    total = np.where(total < SCORE_TOLERANCE**2, 0, total)
    return VarianceEstimate(
        total,
        sample.split_count - 1,
        split_variance == 0,
        seed_variance,
        sample.model_variance / sample.split_count_or_nan,
    )


def estimate_nadeau_bengio_variance(sample: PairedSample, test_to_train: float) -> VarianceEstimate:
    """Estimate the variance of a mean difference with Nadeau and Bengio's correction."""
    seed_variance = sample.split_variance / sample.split_count_or_nan
    overlap_variance = sample.split_variance * test_to_train
    fit_variance = sample.model_variance * (1 / sample.split_count_or_nan + test_to_train)
    return VarianceEstimate(
        seed_variance + overlap_variance,
        sample.split_count - 1,
        sample.split_variance == 0,
        seed_variance,
        fit_variance,
    )


def estimate_fixed_test_variance(
    sample: PairedSample, is_difference: bool = True
) -> VarianceEstimate:
    """Estimate the variance of a mean over seeds that share their test rows."""
    seed_indices = np.unique(sample.held_out.seeds, return_inverse=True)[1]
    seed_count, _, between_seeds = compute_split_moments(_compute_group_means(sample, seed_indices))
    seed_variance = divide_or_nan(np.nan_to_num(between_seeds), seed_count)
    row_variance = sample.jackknife_variance
    is_constant = row_variance + seed_variance == 0
    # The sample variance is too small when a few rows all change label in the same direction.
    if is_difference and sample.metric.needs == "labels":
        row_variance = row_variance + _compute_single_event_variance(
            sample, sample.effective_sample_size
        )
    df = _combine_degrees_of_freedom(
        row_variance, sample.effective_sample_size - 1, seed_variance, seed_count - 1
    )
    total = np.where(df > 0, row_variance + seed_variance, np.nan)
    return VarianceEstimate(total, df, is_constant, seed_variance, seed_variance)


def estimate_between_site_variance(
    sample: PairedSample, is_difference: bool = True
) -> VarianceEstimate:
    """Estimate the variance of a mean over sites, with the jackknife variance as a lower bound."""
    held_out = sample.held_out
    site_means = _compute_group_means(sample, held_out.folds)
    site_count, _, site_variance = compute_split_moments(site_means)
    total = np.maximum(divide_or_nan(site_variance, site_count), sample.jackknife_variance)
    is_constant = total == 0
    if sample.metric.needs == "labels":
        # The sites' models share most training rows, so their decision boundaries err together.
        total = total + sample.jackknife_variance
        if not is_difference:
            relative_variance = max(
                held_out.relative_prevalence_variance, _compute_site_prevalence_variance(held_out)
            )
            total = total + _compute_squared_prevalence_effect(sample) * relative_variance
    return VarianceEstimate(total, site_count - 1, is_constant)


def _compute_site_prevalence_variance(held_out: HeldOutIndex) -> float:
    """Compute the relative variance of the rarest class's fraction, with sites as the units."""
    counts = held_out.support[held_out.splits_by_seed[0]]
    rare_counts = counts[:, held_out.rarest_class]
    residuals = rare_counts / rare_counts.sum() - counts.sum(1) / counts.sum()
    return float(len(counts) * residuals.var(ddof=1))


def estimate_resampled_score_variance(sample: PairedSample) -> VarianceEstimate:
    """Estimate the variance of a single score, where pairing cancels no sampling error."""
    fit_variance = np.nan_to_num(sample.model_variance)
    fit_variance *= 1 / sample.split_count_or_nan + np.minimum(
        sample.training_fraction / 2, _MAX_MODEL_VARIANCE_WEIGHT
    )
    training_variance = sample.compute_training_row_variance() + fit_variance
    if sample.metric.needs == "labels":
        training_variance *= _compute_centering_correction(sample.held_out)
    total = (
        sample.jackknife_variance
        + training_variance
        + _compute_squared_prevalence_effect(sample) * sample.held_out.relative_prevalence_variance
    )
    df = sample.effective_sample_size - 1
    return VarianceEstimate(np.where(df > 0, total, np.nan), df, total == 0)


def _compute_squared_prevalence_effect(sample: PairedSample) -> np.ndarray | float:
    """Compute the squared change in a score per relative change in the rare training rows.

    Probabilities and labels shift with those rows. The splits share most of them, so the variance
    between splits does not include this component.
    """
    metric = sample.metric
    effect = metric.compute_training_effect(sample.mean, sample.held_out.class_fractions)
    squared_effect = _TRAINING_EFFECT_WEIGHT * effect**2
    if metric.needs == "scores" or np.isinf(sample.limits[0]):
        return squared_effect
    distance_to_limit = np.minimum(sample.mean - sample.limits[0], sample.limits[1] - sample.mean)
    # A diagnostic such as `mean_risk` varies one for one with the prevalence.
    weight = _TRAINING_PREVALENCE_WEIGHT if metric.is_tested else 1
    return squared_effect + weight * distance_to_limit**2


class VarianceEstimator(NamedTuple):
    """The variance functions of one test: for a paired difference and for a single score."""

    test_name: TestName
    estimate_for_difference: Callable[[PairedSample], VarianceEstimate]
    estimate_for_score: Callable[[PairedSample], VarianceEstimate]
    is_resampled: bool = False
    """Whether the test rows are training rows in other splits of the same kind."""


def build_variance_estimator(test_name: TestName, test_to_train: float) -> VarianceEstimator:
    """Return the estimator for `test_name`, given the ratio of test rows to training rows."""
    if test_name == "sites":
        estimate_for_score = partial(estimate_between_site_variance, is_difference=False)
        return VarianceEstimator(test_name, estimate_between_site_variance, estimate_for_score)
    if test_name in FIXED_ROW_TESTS:
        estimate_for_score = partial(estimate_fixed_test_variance, is_difference=False)
        return VarianceEstimator(test_name, estimate_fixed_test_variance, estimate_for_score)
    resampling_estimators: dict[TestName, Callable[[PairedSample], VarianceEstimate]] = {
        "row_influence": estimate_row_influence_variance,
        "nadeau_bengio": partial(estimate_nadeau_bengio_variance, test_to_train=test_to_train),
        "paired_t": partial(estimate_nadeau_bengio_variance, test_to_train=0),
    }
    return VarianceEstimator(
        test_name,
        resampling_estimators[test_name],
        estimate_resampled_score_variance,
        is_resampled=True,
    )

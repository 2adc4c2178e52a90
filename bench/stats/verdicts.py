"""P-values, verdicts and required sample sizes, from paired differences and their variances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from bench.components.metric import Metric
from bench.metrics.label_counts import divide_or_nan
from bench.stats.metric_scores import PairedDifferences
from bench.stats.significance import INTERVAL_QUANTILE, compute_holm_p_values, run_t_test
from bench.stats.variance import VarianceEstimate

TARGET_POWER = 0.8
MAX_SEED_COUNT = 20
MAX_ROW_COUNT = 1e12


def stack_differences(parts: Sequence[PairedDifferences]) -> PairedDifferences:
    """Stack the arrays of `parts` along a new first axis."""
    variances = (part.variance for part in parts)
    variance = VarianceEstimate(*map(np.stack, zip(*variances, strict=True)))
    arrays = {
        name: np.stack([getattr(part, name) for part in parts])
        for name in PairedDifferences._fields
        if name != "variance"
    }
    return PairedDifferences(variance=variance, **arrays)


def find_unchanged(differences: PairedDifferences) -> np.ndarray:
    """Return a mask of the contrasts that are 0 throughout, as for a decision rule on ROC AUC."""
    return (differences.diff == 0) & differences.variance.is_constant


def compute_verdicts(
    differences: PairedDifferences, metric: Metric, class_count: int, margin: float, alpha: float
) -> dict[str, Any]:
    """Test one Holm family of differences for superiority and for equivalence.

    Args:
        differences: The mean difference and variance of each contrast in the family.
        metric: The metric. A diagnostic is not tested.
        class_count: The number of classes, which can determine the range of the metric.
        margin: The largest absolute difference that counts as equivalent.
        alpha: The significance level.

    Returns:
        Result table columns, with one entry for each contrast.
    """
    if not metric.is_tested:
        return {"n": differences.n, "diff": differences.diff, "verdict": ""}
    variance = differences.variance
    absolute_difference = np.abs(differences.diff)
    test_result = run_t_test(differences.n, differences.diff, variance.total, variance.df)
    p_holm = compute_holm_p_values(test_result.p, find_unchanged(differences))
    standard_error = np.sqrt(variance.total)
    # The reported interval must lie within the margin too, not only that of two one-sided tests.
    critical_t = special.stdtrit(np.maximum(variance.df, 1), max(1 - alpha, INTERVAL_QUANTILE))
    is_equivalent = absolute_difference + critical_t * standard_error < margin
    # Identical splits have no variance to test with. Use the rule of three instead: a fraction of
    # about 3 / n of discordant rows can go unobserved in n test rows.
    undetected_fraction = 1 - alpha ** (1 / np.maximum(differences.effective_sample_size, 1))
    is_equivalent &= ~variance.is_constant | (absolute_difference + undetected_fraction < margin)
    is_improvement = (differences.diff > 0) == metric.higher_is_better
    verdicts = np.select(
        [(p_holm < alpha) & is_improvement, p_holm < alpha, is_equivalent],
        ["helps", "harms", "equivalent"],
        "inconclusive",
    )
    max_difference = np.ptp(metric.get_limits(class_count))
    return test_result._asdict() | {
        "ci_low": np.maximum(test_result.ci_low, -max_difference),
        "ci_high": np.minimum(test_result.ci_high, max_difference),
        "p_holm": p_holm,
        "verdict": verdicts.astype(object),
        "error": standard_error,
    }


def estimate_required_sample_sizes(
    differences: PairedDifferences,
    verdicts: Any,
    alpha: float,
    row_count: int,
    seed_count: int,
    has_fixed_training_size: bool,
) -> dict[str, np.ndarray]:
    """Estimate the rows, or else the seeds, that would detect each inconclusive difference.

    Both estimates assume that the observed difference is the true one. With
    `has_fixed_training_size`, additional rows are test rows.

    Returns:
        The `rows_needed` and `seeds_needed` columns, NaN where no count is sufficient.
    """
    variance = differences.variance
    family_size = np.count_nonzero((variance.total > 0) & ~find_unchanged(differences))
    adjusted_alpha = alpha / max(1, int(family_size))
    required_t = special.stdtrit(
        np.maximum(variance.df, 1), 1 - adjusted_alpha / 2
    ) + special.ndtri(TARGET_POWER)
    is_unresolved = (verdicts == "inconclusive") & (variance.total > 0) & (differences.diff != 0)
    target_variance = np.where(is_unresolved, (differences.diff / required_t) ** 2, np.nan)

    def compute_reduction_factor(reducible_variance: Any) -> np.ndarray:
        """Return the factor by which `reducible_variance` must fall, or NaN if none suffices."""
        factor = divide_or_nan(
            reducible_variance, target_variance - (variance.total - reducible_variance)
        )
        return np.where(factor > 1, factor, np.nan)

    required_seed_counts = np.ceil(seed_count * compute_reduction_factor(variance.seed_variance))
    required_row_counts = row_count * compute_reduction_factor(
        variance.total - variance.fit_variance * has_fixed_training_size
    )
    return {
        "rows_needed": np.ceil(np.minimum(required_row_counts, MAX_ROW_COUNT)),
        "seeds_needed": np.where(
            required_seed_counts <= MAX_SEED_COUNT, required_seed_counts, np.nan
        ),
    }

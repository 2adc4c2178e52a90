"""The best augmented combination against the best unaugmented one, corrected for selection bias.

This is the bootstrap of Tsamardinos et al. (2018): select on a resample of the test rows, and score
the selection on the out-of-bag rows. Each metric is treated as linear in its rows.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from bench.evaluation.context import EvaluationContext
from bench.stats.estimates import compute_confidence_interval
from bench.stats.held_out import GroupedSum
from bench.stats.metric_scores import CombinationIndex, Contrast, MetricScores
from bench.stats.paired_sample import PairedSample
from bench.stats.significance import SCORE_TOLERANCE

BOOTSTRAP_RESAMPLE_COUNT = 1000
MAX_BLOCK_COUNT = 500
"""More units than this are resampled in blocks."""
TRAINING_VARIANCE_FRACTION = 0.25
"""Extra variance under resampling, where a row's sampling error also affects training."""


def correct_selection_bias(
    context: EvaluationContext, metric_scores: MetricScores
) -> dict[str, Any]:
    """Return a row of best.csv, or an empty dict if no classifier has an unaugmented score."""
    unaugmented, augmented, split_mask = _find_eligible_combinations(context, metric_scores)
    if not unaugmented:
        return {}
    row: dict[str, Any] = context.dataset_columns | {"metric": metric_scores.name}
    row |= {"n_without": len(unaugmented), "n_with": len(augmented)}
    selected = {}
    for column, combinations in (("without", unaugmented), ("with", augmented)):
        if combinations:
            selected[column], row[f"apparent_{column}"], row[column] = _select_best_combination(
                metric_scores, combinations, split_mask
            )
            row[f"{column}_ci_low"], row[f"{column}_ci_high"] = _compute_corrected_interval(
                metric_scores, selected[column], split_mask, row[column] - row[f"apparent_{column}"]
            )
            row[f"{column}_classifier"] = context.classifiers[selected[column][1]]
    if not augmented:
        return row
    treatment = selected["with"]
    baseline = selected["without"]
    row["with_augmenter"], row["with_amount"] = context.methods[treatment[0]]
    differences = np.where(
        split_mask, metric_scores.values[treatment] - metric_scores.values[baseline], np.nan
    )
    apparent = metric_scores.compute_differences(
        differences[None], [Contrast([treatment], [baseline])]
    )
    correction = row["with"] - row["without"] - apparent.diff
    correction *= np.abs(correction) >= SCORE_TOLERANCE
    # The correction's standard error is set to its magnitude, so it alone cannot give a verdict.
    variance = apparent.variance._replace(total=apparent.variance.total + correction**2)
    corrected = apparent._replace(diff=apparent.diff + correction, variance=variance)
    is_withheld = context.find_unreplicated_methods(metric_scores)[[treatment[0]]]
    return row | context.compute_test_columns(metric_scores, corrected, is_withheld)


def _compute_corrected_interval(
    metric_scores: MetricScores,
    combination: CombinationIndex,
    split_mask: np.ndarray,
    correction: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the 95% interval of the score of `combination`, shifted by `correction`."""
    sample = PairedSample(
        np.where(split_mask, metric_scores.values[combination] + correction, np.nan)[None],
        metric_scores.read_influence(combination).astype(float)[None],
        metric_scores.held_out,
        metric_scores.metric,
    )
    variance = metric_scores.variance_estimator.estimate_for_score(sample)
    return compute_confidence_interval(
        sample, variance._replace(total=variance.total + correction**2)
    )


def _find_eligible_combinations(
    context: EvaluationContext, metric_scores: MetricScores
) -> tuple[list[CombinationIndex], list[CombinationIndex], np.ndarray]:
    """Return the unaugmented combinations, the augmented ones, and a mask of the compared splits.

    A combination that is missing one of those splits is ineligible: it may be the hardest split.
    """
    has_score = ~np.isnan(metric_scores.values) & ~context.leakage_mask[:, None, None]
    has_score[:, np.isin(context.classifiers, context.manifest.comparators)] = False
    if metric_scores.metric.needs != "labels":
        # A decision rule changes only labels; its scores equal the unaugmented ones.
        has_score[[method.kind == "rule" for method in context.manifest.arms]] = False
    split_mask = has_score[0, has_score[0].sum(1).argmax()]
    augmented_masks = has_score[1:].reshape(-1, len(split_mask)) & split_mask
    if augmented_masks.size and 2 * augmented_masks.sum(1).max() >= split_mask.sum():
        split_mask = augmented_masks[augmented_masks.sum(1).argmax()]
    is_complete = (has_score | ~split_mask).all(2) & split_mask.any()
    combinations = [
        (method, classifier) for method, classifier in np.argwhere(is_complete).tolist()
    ]
    return (
        [combination for combination in combinations if not combination[0]],
        [combination for combination in combinations if combination[0]],
        split_mask,
    )


def _select_best_combination(
    metric_scores: MetricScores, combinations: list[CombinationIndex], split_mask: np.ndarray
) -> tuple[CombinationIndex, float, float]:
    """Return the best combination, its apparent score and its bias-corrected score."""
    values = np.array(
        [metric_scores.values[combination][split_mask] for combination in combinations]
    )
    sign = 1 if metric_scores.metric.higher_is_better else -1
    means = values.mean(1)
    best_index = int((sign * means).argmax())
    if len(combinations) == 1:
        return combinations[0], means[0], means[0]
    contributions = _compute_mean_contributions(metric_scores, combinations, split_mask, values)
    in_bag_weights, out_of_bag_weights = _draw_bootstrap_weights(len(contributions))
    selected_indices = (sign * (means + in_bag_weights @ contributions)).argmax(1)
    corrected_score = (
        means[selected_indices]
        + np.einsum("rp,pr->r", out_of_bag_weights, contributions[:, selected_indices])
    ).mean()
    corrected_score = sign * min(sign * corrected_score, sign * means[best_index])
    return (
        combinations[best_index],
        means[best_index],
        float(
            np.clip(
                corrected_score,
                *metric_scores.metric.get_limits(metric_scores.held_out.class_count),
            )
        ),
    )


@lru_cache(maxsize=2)
def _draw_bootstrap_weights(term_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the in-bag and out-of-bag weights minus 1, each with shape (resample, term)."""
    draw_counts = np.random.default_rng(0).poisson(1.0, (BOOTSTRAP_RESAMPLE_COUNT, term_count))
    return draw_counts - draw_counts.mean(0), (draw_counts == 0) / (draw_counts == 0).mean(0) - 1


def _compute_mean_contributions(
    metric_scores: MetricScores,
    combinations: list[CombinationIndex],
    split_mask: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Return each block's and each split's contribution to the mean, shape (term, combination)."""
    held_out = metric_scores.held_out
    unit_count = held_out.unit_ids.max() + 1
    row_mask = split_mask[held_out.split_indices]
    block_count = min(unit_count, MAX_BLOCK_COUNT)
    sum_by_block = GroupedSum(
        (np.random.default_rng(0).permutation(unit_count) % block_count)[held_out.unit_ids],
        block_count,
    )
    block_terms = np.empty((len(combinations), block_count))
    sum_of_squares = 0.0
    visit_totals: np.ndarray | float = 0.0
    for index, combination in enumerate(combinations):
        influence = metric_scores.read_influence(combination).astype(float) * row_mask
        block_terms[index] = sum_by_block(influence)
        visit_influence = held_out.sum_by_visit(influence)
        visit_totals = visit_totals + visit_influence
        sum_of_squares = sum_of_squares + visit_influence @ visit_influence
    block_terms -= block_terms.mean(1, keepdims=True)
    split_terms = values - values.mean(1, keepdims=True)
    if metric_scores.variance_estimator.is_resampled:
        block_terms *= np.sqrt(1 + TRAINING_VARIANCE_FRACTION)
        # Part of the between-split variance is due to the test rows, which are already counted.
        explained_squares = sum_of_squares - np.sum(visit_totals**2) / len(combinations)
        total_squares = np.sum((split_terms - split_terms.mean(0)) ** 2)
        split_terms *= (
            np.sqrt(max(1 - explained_squares / total_squares, 0)) if total_squares else 0
        )
    return np.hstack([block_terms, split_terms]).T / split_mask.sum()

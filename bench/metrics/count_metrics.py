"""Label metrics that are functions of sums over the classes.

Each class contributes terms computed from its `true_positives`, `predicted_count` and `support`.
Changing one row's label changes the terms of only two classes, so a threshold search need not
recount every class.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

ClassTerms = Sequence[np.ndarray]


class CountMetric(NamedTuple):
    """A label metric, defined by per-class terms and a function of their sums."""

    compute_terms: Callable[[np.ndarray, np.ndarray, np.ndarray], ClassTerms]
    """An element-wise function of `true_positives, predicted_count, support`."""
    combine_sums: Callable[[ClassTerms, np.ndarray], np.ndarray]
    """A function of each term's sum over the classes, and of `support`, shape (..., class)."""

    def __call__(
        self, true_positives: np.ndarray, predicted_count: np.ndarray, support: np.ndarray
    ) -> np.ndarray:
        """Compute the metric from (..., class) counts. Means exclude classes without rows."""
        return self.combine_sums(
            [term.sum(-1) for term in self.compute_terms(true_positives, predicted_count, support)],
            support,
        )


def _average_over_classes(sums: ClassTerms, support: np.ndarray) -> np.ndarray:
    return sums[0] / np.count_nonzero(support, axis=-1)


def _compute_log_recall_terms(
    true_positives: np.ndarray, predicted_count: np.ndarray, support: np.ndarray
) -> ClassTerms:
    # A recall of 0 has no logarithm, so such classes are counted in a separate term.
    has_zero_recall = (true_positives == 0) & (support > 0)
    return np.log(np.maximum(true_positives, 1) / np.maximum(support, 1)), has_zero_recall.astype(
        float
    )


def _compute_f1_terms(
    true_positives: np.ndarray, predicted_count: np.ndarray, support: np.ndarray
) -> ClassTerms:
    return (2 * true_positives / np.maximum(predicted_count + support, 1),)


def _compute_kappa(sums: ClassTerms, support: np.ndarray) -> np.ndarray:
    (true_positives, chance_agreement) = sums
    row_count = support.sum(-1)
    return (row_count * true_positives - chance_agreement) / np.where(
        row_count**2 > chance_agreement, row_count**2 - chance_agreement, np.nan
    )


def _compute_mcc(sums: ClassTerms, support: np.ndarray) -> np.ndarray:
    (true_positives, chance_agreement, predicted_squares) = sums
    row_count = support.sum(-1)
    # Constant predictions have zero variance, and score 0 as in scikit-learn.
    variance_product = (row_count**2 - predicted_squares) * (row_count**2 - (support**2).sum(-1))
    return (row_count * true_positives - chance_agreement) / np.sqrt(
        np.maximum(variance_product, 1)
    )


COUNT_METRICS = {
    "accuracy": CountMetric(
        lambda true_positives, predicted_count, support: (true_positives,),
        lambda sums, support: sums[0] / support.sum(-1),
    ),
    "balanced_accuracy": CountMetric(
        lambda true_positives, predicted_count, support: (true_positives / np.maximum(support, 1),),
        _average_over_classes,
    ),
    "g_mean": CountMetric(
        _compute_log_recall_terms,
        lambda sums, support: np.where(sums[1], 0.0, np.exp(_average_over_classes(sums, support))),
    ),
    "f1_macro": CountMetric(_compute_f1_terms, _average_over_classes),
    "kappa": CountMetric(
        lambda true_positives, predicted_count, support: (
            true_positives,
            predicted_count * support,
        ),
        _compute_kappa,
    ),
    "mcc": CountMetric(
        lambda true_positives, predicted_count, support: (
            true_positives,
            predicted_count * support,
            predicted_count**2,
        ),
        _compute_mcc,
    ),
}
"""By name, the metrics that a `DecisionRule` can compute from confusion counts."""

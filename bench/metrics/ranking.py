"""ROC AUC and average precision of one class against the rest, from one sort."""

from functools import cached_property

import numpy as np

from bench.metrics.label_counts import divide_or_nan


def compute_roc_auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """Compute the ROC AUC of one vector of `scores`, or return NaN if a class has no rows."""
    return float(Ranking(is_positive[None], scores[None]).roc_auc[0])


class Ranking:
    """One-vs-rest ranking metrics for `is_positive` and `scores`, both with shape (fold, row).

    A metric is NaN for a fold that has no positives, no negatives or a missing score.
    """

    def __init__(self, is_positive: np.ndarray, scores: np.ndarray) -> None:
        fold_count, row_count = scores.shape
        ranks = np.arange(row_count)
        self._offsets = row_count * np.arange(fold_count)[:, None]
        self._order = np.argsort(-scores, axis=1) + self._offsets
        self._is_positive = is_positive.take(self._order)
        scores = scores.take(self._order)
        # Tied rows share one threshold: find the first and last rank of each run of ties.
        is_boundary = np.ones((fold_count, row_count + 1), bool)
        is_boundary[:, 1:-1] = scores[:, 1:] != scores[:, :-1]
        self._tie_starts = np.maximum.accumulate(np.where(is_boundary[:, :-1], ranks, 0), axis=1)
        reversed_ends = np.where(is_boundary[:, 1:], ranks, row_count)[:, ::-1]
        self._tie_ends = np.minimum.accumulate(reversed_ends, axis=1)[:, ::-1]
        self._cumulative_positives = self._is_positive.cumsum(1)
        self._positive_counts = self._cumulative_positives[:, -1]
        self._pair_counts = np.where(
            np.isnan(scores[:, -1]), 0, self._positive_counts * (row_count - self._positive_counts)
        )
        self._true_positives = self._cumulative_positives.take(self._tie_ends + self._offsets)
        """The number of positives that score at least as high as each row."""

    @cached_property
    def roc_auc(self) -> np.ndarray:
        """The ROC AUC of each fold."""
        rank_sums = (self._is_positive * (self._tie_starts + self._tie_ends)).sum(1) / 2
        inversions = rank_sums - self._positive_counts * (self._positive_counts - 1) / 2
        return divide_or_nan(self._pair_counts - inversions, self._pair_counts)

    @cached_property
    def average_precision(self) -> np.ndarray:
        """The average precision of each fold."""
        return divide_or_nan(
            self._precisions.sum(1), self._positive_counts * (self._pair_counts > 0)
        )

    @cached_property
    def _precisions(self) -> np.ndarray:
        return self._is_positive * self._true_positives / (self._tie_ends + 1)

    def _restore_row_order(self, sorted_values: np.ndarray) -> np.ndarray:
        values = np.empty(sorted_values.shape)
        values.put(self._order, sorted_values)
        return values

    def compute_auc_influence(self) -> np.ndarray:
        """Compute, for each row, the ROC AUC minus its value without that row."""
        positive_counts = self._positive_counts[:, None]
        negative_counts = self._is_positive.shape[1] - positive_counts
        # Ties count half on either side.
        positives_above = (
            self._true_positives
            + (self._cumulative_positives - self._is_positive).take(
                self._tie_starts + self._offsets
            )
        ) / 2
        negatives_above = (self._tie_starts + self._tie_ends + 1) / 2 - positives_above
        auc = self.roc_auc[:, None]
        positive_influence = (
            1 - auc - negatives_above / np.maximum(negative_counts, 1)
        ) / np.maximum(positive_counts - 1, 1)
        negative_influence = (positives_above / np.maximum(positive_counts, 1) - auc) / np.maximum(
            negative_counts - 1, 1
        )
        return self._restore_row_order(
            np.where(self._is_positive, positive_influence, negative_influence)
        )

    def compute_average_precision_influence(self) -> np.ndarray:
        """Compute, for each row, the average precision minus its value without that row."""
        positive_counts = self._positive_counts[:, None]
        reduced_counts = np.maximum(self._tie_ends, 1)

        def sum_precisions(precision: np.ndarray) -> np.ndarray:
            """Sum the precisions after a row's removal, which affects positives at or below it."""
            change = (self._is_positive * precision - self._precisions)[:, ::-1].cumsum(1)[:, ::-1]
            return self._precisions.sum(1)[:, None] + change.take(self._tie_starts + self._offsets)

        reduced_precision = (self._true_positives - 1) / reduced_counts
        without_positive = (sum_precisions(reduced_precision) - reduced_precision) / np.maximum(
            positive_counts - 1, 1
        )
        without_negative = sum_precisions(self._true_positives / reduced_counts) / np.maximum(
            positive_counts, 1
        )
        reduced_values = np.where(self._is_positive, without_positive, without_negative)
        return self._restore_row_order(self.average_precision[:, None] - reduced_values)

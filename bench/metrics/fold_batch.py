"""The predictions of many folds, with the intermediate results that metrics share.

A row's influence is its jackknife value: the metric minus the metric without that row.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from bench.components.metric import Metric
from bench.metrics.calibration_fit import LogisticFit
from bench.metrics.label_counts import LabelCounts, compute_confusion_matrices
from bench.metrics.ranking import Ranking

type CalibrationFitter = Callable[[np.ndarray, np.ndarray], LogisticFit]


def compute_metric_value(
    metric: Metric,
    y_true: np.ndarray,
    y_pred: np.ndarray,
    scores: np.ndarray,
    *,
    has_probabilities: bool,
    positive_class: int | None,
) -> float:
    """Compute one metric on one fold, or return NaN if it is undefined.

    Args:
        metric: A built-in or plugin metric.
        y_true: The true class code of each row.
        y_pred: The predicted class code of each row.
        scores: Scores with shape (row, class).
        has_probabilities: Whether `scores` are probabilities.
        positive_class: The code of the positive class. None means 1.
    """
    if not metric.has_batch_scoring:
        return metric.compute_value(y_true, y_pred, scores, has_probabilities)
    folds = FoldBatch(
        np.asarray(y_true, np.intp)[None],
        np.asarray(y_pred, np.intp)[None],
        np.asarray(scores, float)[None],
        np.array([has_probabilities]),
        1 if positive_class is None else positive_class,
    )
    if not folds.y.size or not metric.is_applicable(folds.class_count, is_ordered=True):
        return np.nan
    return float(metric.score_batch(folds)[0])


class FoldBatch:
    """A batch of equally sized folds, so that thousands of small folds take one vectorized pass.

    `y` and `labels` are class codes with shape (fold, row), and `scores` has shape (fold, row,
    class). `has_probabilities` marks the folds whose scores are probabilities.
    """

    def __init__(
        self,
        y: np.ndarray,
        labels: np.ndarray,
        scores: np.ndarray,
        has_probabilities: np.ndarray,
        positive_class: int,
    ) -> None:
        self.y = y
        self.labels = labels
        self.scores = scores
        self.has_probabilities = has_probabilities
        self.positive_class = positive_class
        self.class_count = scores.shape[-1]
        self._calibration_fits: dict[CalibrationFitter, LogisticFit] = {}

    @classmethod
    def from_score_arguments(cls, y: np.ndarray, predicted: np.ndarray, needs: str) -> Self:
        """Build a batch of one fold from the arguments of `Metric.score`."""
        if needs == "labels":
            labels = predicted
            scores = np.full((len(y), max(2, y.max() + 1, labels.max() + 1)), np.nan)
        else:
            scores = (
                np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
            )
            labels = scores.argmax(1)
        return cls(y[None], labels[None], scores[None], np.array([needs == "probabilities"]), 1)

    def recode_labels(self, new_codes: tuple[int, ...]) -> Self:
        """Return the labels under the increasing `new_codes`, without scores, if any differ."""
        if new_codes == tuple(range(len(new_codes))):
            return self
        codes = np.array(new_codes)
        scores = np.broadcast_to(np.nan, (*self.y.shape, codes[-1] + 1))
        return type(self)(
            codes[self.y],
            codes[self.labels],
            scores,
            self.has_probabilities,
            new_codes[self.positive_class],
        )

    @cached_property
    def is_positive(self) -> np.ndarray:
        """A (fold, row) mask of the positive class."""
        return self.y == self.positive_class

    @cached_property
    def probabilities(self) -> np.ndarray:
        """`scores`, with NaN in the folds whose scores are not probabilities."""
        if self.has_probabilities.all():
            return self.scores
        return np.where(self.has_probabilities[:, None, None], self.scores, np.nan)

    @property
    def positive_probabilities(self) -> np.ndarray:
        """The probabilities of the positive class, with shape (fold, row)."""
        return self.probabilities[..., self.positive_class]

    def compute_count_influence(
        self, score_counts: Callable[[LabelCounts], np.ndarray]
    ) -> np.ndarray:
        """Compute the (fold, row) influence on a function of the confusion counts."""
        flat_indices, occupied_cells = self._confusion_cells
        values = score_counts(self.label_counts)[occupied_cells // self.class_count**2]
        cell_influence = np.zeros(self.confusion_matrices.size)
        cell_influence[occupied_cells] = values - score_counts(self._leave_one_out_counts)
        return cell_influence.take(flat_indices)

    def average_rankings(self, get_values: Callable[[Ranking], np.ndarray]) -> np.ndarray:
        """Return a ranking's values: the positive class's, or the macro mean of more classes."""
        if self.class_count == 2:
            return get_values(self._rankings[0])
        class_values = np.stack([get_values(ranking) for ranking in self._rankings], axis=-1)
        return self.label_counts.compute_macro_average(class_values)

    def average_ranking_influence(
        self, compute_influence: Callable[[Ranking], np.ndarray]
    ) -> np.ndarray:
        """Return the (fold, row) influence on the result of `average_rankings`."""
        if self.class_count == 2:
            return compute_influence(self._rankings[0])
        is_present = self.label_counts.is_present
        total = np.zeros(self.y.shape)
        for code, ranking in enumerate(self._rankings):
            total += np.where(is_present[:, [code]], compute_influence(ranking), 0)
        return total / is_present.sum(1, keepdims=True)

    def fit_calibration(self, fitter: CalibrationFitter) -> LogisticFit:
        """Return the memoized `fitter(is_positive, positive_probabilities)`."""
        if fitter not in self._calibration_fits:
            self._calibration_fits[fitter] = fitter(self.is_positive, self.positive_probabilities)
        return self._calibration_fits[fitter]

    def mask_undefined_influence(self, influence: np.ndarray) -> np.ndarray:
        """Zero the influence of a class's only row, and any influence that is not finite."""
        is_defined = np.isfinite(influence)
        if (is_singleton_class := self.label_counts.support == 1).any():
            is_defined &= ~np.take_along_axis(is_singleton_class, self.y, axis=1)
        return influence if is_defined.all() else np.where(is_defined, influence, 0)

    @cached_property
    def confusion_matrices(self) -> np.ndarray:
        """The confusion matrices, with shape (fold, true class, predicted class)."""
        return compute_confusion_matrices(self.y, self.labels, self.class_count)

    @cached_property
    def label_counts(self) -> LabelCounts:
        """The per-class confusion counts of each fold."""
        return LabelCounts.from_confusion(self.confusion_matrices, self.positive_class)

    @cached_property
    def _confusion_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index in the flattened confusion matrices, and the nonzero indices."""
        class_count = self.class_count
        flat_indices = (
            np.arange(len(self.y))[:, None] * class_count + self.y
        ) * class_count + self.labels
        return flat_indices, np.flatnonzero(self.confusion_matrices)

    @cached_property
    def _leave_one_out_counts(self) -> LabelCounts:
        return self.label_counts.remove_one_row(
            *np.unravel_index(self._confusion_cells[1], self.confusion_matrices.shape)
        )

    @cached_property
    def _rankings(self) -> list[Ranking]:
        """The ranking of the positive class or, for a multiclass target, of each class."""
        codes = [self.positive_class] if self.class_count == 2 else range(self.class_count)
        return [Ranking(self.y == code, self.scores[..., code]) for code in codes]

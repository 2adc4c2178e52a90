"""Per-class confusion counts and the rates that they define. Undefined values are NaN."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bench.metrics.count_metrics import COUNT_METRICS, CountMetric

PER_CLASS_RATES = ("precision", "recall", "specificity", "f1")


def compute_confusion_matrices(
    y_true: np.ndarray, y_pred: np.ndarray, class_count: int
) -> np.ndarray:
    """Count (fold, row) class codes into an array of shape (fold, true class, predicted class)."""
    fold_count = len(y_pred)
    flat_indices = (np.arange(fold_count)[:, None] * class_count + y_true) * class_count + y_pred
    counts = np.bincount(flat_indices.ravel(), minlength=fold_count * class_count**2)
    return counts.reshape(fold_count, class_count, class_count)


@dataclass(frozen=True)
class LabelCounts:
    """Confusion counts, each with shape (fold, class), and the rates that they define."""

    true_positives: np.ndarray
    predicted_count: np.ndarray
    support: np.ndarray
    positive_class: int
    squared_error: np.ndarray
    """The summed squared distance between true and predicted class."""

    @classmethod
    def from_confusion(cls, matrix: np.ndarray, positive_class: int) -> Self:
        """Build the counts from `matrix`, with shape (fold, true class, predicted class)."""
        matrix = matrix.astype(float)
        squared_error = (matrix * _compute_squared_distances(matrix.shape[-1])).sum((1, 2))
        true_positives = matrix.diagonal(axis1=1, axis2=2)
        return cls(true_positives, matrix.sum(1), matrix.sum(2), positive_class, squared_error)

    def remove_one_row(
        self, fold_indices: np.ndarray, y_true: np.ndarray, y_pred: np.ndarray
    ) -> Self:
        """Return, for each entry, its fold's counts minus one row with those two class codes."""
        one_hot = np.eye(self.true_positives.shape[-1])
        return type(self)(
            self.true_positives[fold_indices] - one_hot[y_true] * (y_true == y_pred)[:, None],
            self.predicted_count[fold_indices] - one_hot[y_pred],
            self.support[fold_indices] - one_hot[y_true],
            self.positive_class,
            self.squared_error[fold_indices] - (y_true - y_pred) ** 2,
        )

    def apply_formula(self, formula: CountMetric, min_class_count: int = 2) -> np.ndarray:
        """Compute `formula` for each fold, or NaN if it has under `min_class_count` classes."""
        with np.errstate(invalid="ignore"):
            values = formula(self.true_positives, self.predicted_count, self.support)
        return np.where(self._present_class_counts >= min_class_count, values, np.nan)

    def compute_macro_average(self, rates: np.ndarray) -> np.ndarray:
        """Average (fold, class) `rates` over the classes present, or return NaN for under two.

        The classes depend only on the true labels, so they are the same for every method.
        """
        has_two_classes = self._present_class_counts[:, None] > 1
        return compute_weighted_mean(rates, self.is_present & has_two_classes)

    def compute_weighted_average(self, rates: np.ndarray) -> np.ndarray:
        """Average (fold, class) `rates`, weighted by support."""
        return compute_weighted_mean(rates, self.support)

    @cached_property
    def accuracy(self) -> np.ndarray:
        """The fraction of correct labels in each fold."""
        return self.apply_formula(COUNT_METRICS["accuracy"], min_class_count=1)

    @property
    def relative_squared_error(self) -> np.ndarray:
        """`squared_error` divided by its expectation for independent predictions."""
        costs = _compute_squared_distances(self.support.shape[1])
        chance_error = (self.support @ costs * self.predicted_count).sum(1)
        return divide_or_nan(
            self.squared_error * self._row_counts, chance_error * (self._present_class_counts > 1)
        )

    @cached_property
    def precision(self) -> np.ndarray:
        """The precision of each class: 0 if never predicted, and NaN if absent from the fold."""
        return np.where(
            self.is_present, self.true_positives / np.maximum(self.predicted_count, 1), np.nan
        )

    @cached_property
    def recall(self) -> np.ndarray:
        """The recall of each class."""
        return divide_or_nan(self.true_positives, self.support)

    @cached_property
    def specificity(self) -> np.ndarray:
        """The specificity of each class against the rest."""
        negative_counts = self._row_counts[..., None] - self.support
        return divide_or_nan(
            negative_counts - (self.predicted_count - self.true_positives), negative_counts
        )

    @cached_property
    def f1(self) -> np.ndarray:
        """The F1 score of each class."""
        return np.where(
            self.is_present,
            divide_or_nan(2 * self.true_positives, self.support + self.predicted_count),
            np.nan,
        )

    @cached_property
    def is_present(self) -> np.ndarray:
        """A (fold, class) mask of the classes that have rows."""
        return self.support > 0

    @cached_property
    def _row_counts(self) -> np.ndarray:
        return self.support.sum(-1, dtype=float)

    @cached_property
    def _present_class_counts(self) -> np.ndarray:
        return self.is_present.sum(-1)


def _compute_squared_distances(class_count: int) -> np.ndarray:
    codes = np.arange(class_count, dtype=float)
    return (codes[:, None] - codes) ** 2


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide element-wise, returning NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def compute_weighted_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute the weighted mean along the last axis, ignoring values with zero weight."""
    return divide_or_nan((np.where(weights > 0, values, 0) * weights).sum(-1), weights.sum(-1))

"""Metrics of the overall agreement between true and predicted labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, override

from bench.metrics.builtin.base import LabelMetric

if TYPE_CHECKING:
    import numpy as np

    from bench.metrics.fold_batch import FoldBatch
    from bench.metrics.label_counts import LabelCounts


class ThresholdObjective(LabelMetric):
    """A metric that shares its formula with the threshold search, through `COUNT_METRICS`."""

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        from bench.metrics.count_metrics import COUNT_METRICS

        return counts.apply_formula(COUNT_METRICS[self.canonical_name])


class Accuracy(LabelMetric):
    """The fraction of correct labels."""

    name = "accuracy"
    short_name = "Accuracy"
    sample_size_basis = "all"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.accuracy

    @override
    def compute_training_effect(
        self, values: np.ndarray, class_fractions: np.ndarray
    ) -> np.ndarray:
        return (class_fractions.max() - values).clip(0)


class BalancedAccuracy(ThresholdObjective):
    """The arithmetic mean of the classes' recalls."""

    name = "balanced_accuracy"
    short_name = "Balanced accuracy"


class MatthewsCorrelation(ThresholdObjective):
    """The Matthews correlation coefficient."""

    name = "mcc"
    short_name = "MCC"
    limits = (-1, 1)


class CohensKappa(ThresholdObjective):
    """Agreement corrected for chance."""

    name = "kappa"
    short_name = "Cohen's kappa"
    limits = (-1, 1)


class QuadraticKappa(LabelMetric):
    """Cohen's kappa, with errors weighted by the squared distance between the classes."""

    name = "quadratic_kappa"
    short_name = "Quadratic kappa"
    classes = "ordered"
    limits = (-1, 1)
    _class_positions: tuple[int, ...] = ()

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return 1 - counts.relative_squared_error

    @override
    def with_class_positions(self, positions: Sequence[int]) -> Self:
        metric = self.model_copy()
        metric._class_positions = tuple(positions)
        return metric

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        return super().score_batch(folds.recode_labels(self._class_positions))

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        return super().compute_influence(folds.recode_labels(self._class_positions))


class GeometricMean(ThresholdObjective):
    """The geometric mean of the classes' recalls."""

    name = "g_mean"
    short_name = "G-mean"

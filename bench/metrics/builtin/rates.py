"""Precision, recall, specificity and F1: of the positive class, and averaged over the classes."""

from typing import TYPE_CHECKING, override

from bench.metrics.builtin.agreement import Accuracy, ThresholdObjective
from bench.metrics.builtin.base import LabelMetric

if TYPE_CHECKING:
    import numpy as np

    from bench.metrics.label_counts import LabelCounts


class Precision(LabelMetric):
    """The fraction of positive predictions that are correct."""

    name = "precision"
    short_name = "Precision"
    classes = "two"
    sample_size_basis = "positive"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.precision[:, counts.positive_class]

    @override
    def get_denominator_class(self, positive_class: int) -> int:
        return positive_class


class MacroPrecision(LabelMetric):
    """The unweighted mean precision of the classes."""

    name = "precision_macro"
    short_name = "Precision (macro)"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_macro_average(counts.precision)


class MicroPrecision(Accuracy):
    """The precision of the counts summed over the classes, which equals accuracy."""

    name = "precision_micro"
    short_name = "Precision (micro)"


class WeightedPrecision(LabelMetric):
    """The mean precision of the classes, weighted by their support."""

    name = "precision_weighted"
    short_name = "Precision (weighted)"
    sample_size_basis = "all"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_weighted_average(counts.precision)


class Recall(LabelMetric):
    """The fraction of positive rows that are predicted positive."""

    name = "recall"
    short_name = "Recall"
    classes = "two"
    sample_size_basis = "positive"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.recall[:, counts.positive_class]

    @override
    def compute_training_effect(
        self, values: np.ndarray, class_fractions: np.ndarray
    ) -> np.ndarray:
        is_majority_rate = class_fractions[1] > class_fractions[0]
        return (0.5 - abs(values - 0.5)) * is_majority_rate


class MacroRecall(LabelMetric):
    """The unweighted mean recall of the classes."""

    name = "recall_macro"
    short_name = "Recall (macro)"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_macro_average(counts.recall)


class MicroRecall(Accuracy):
    """The recall of the counts summed over the classes, which equals accuracy."""

    name = "recall_micro"
    short_name = "Recall (micro)"


class WeightedRecall(LabelMetric):
    """The mean recall of the classes, weighted by their support."""

    name = "recall_weighted"
    short_name = "Recall (weighted)"
    sample_size_basis = "all"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_weighted_average(counts.recall)


class Specificity(LabelMetric):
    """The fraction of negative rows that are predicted negative."""

    name = "specificity"
    short_name = "Specificity"
    classes = "two"
    sample_size_basis = "negative"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.specificity[:, counts.positive_class]

    @override
    def compute_training_effect(
        self, values: np.ndarray, class_fractions: np.ndarray
    ) -> np.ndarray:
        is_majority_rate = class_fractions[0] > class_fractions[1]
        return (0.5 - abs(values - 0.5)) * is_majority_rate


class MacroSpecificity(LabelMetric):
    """The unweighted mean specificity of the classes."""

    name = "specificity_macro"
    short_name = "Specificity (macro)"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_macro_average(counts.specificity)


class MicroSpecificity(LabelMetric):
    """The specificity of the counts summed over the classes."""

    name = "specificity_micro"
    short_name = "Specificity (micro)"
    sample_size_basis = "all"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        # Each error is one false positive, and each row a negative for all classes but its own.
        return 1 - (1 - counts.accuracy) / (counts.support.shape[1] - 1)


class WeightedSpecificity(LabelMetric):
    """The mean specificity of the classes, weighted by their support."""

    name = "specificity_weighted"
    short_name = "Specificity (weighted)"
    sample_size_basis = "all"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_weighted_average(counts.specificity)


class F1(LabelMetric):
    """The harmonic mean of the positive class's precision and recall."""

    name = "f1"
    short_name = "F1"
    classes = "two"
    sample_size_basis = "positive"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.f1[:, counts.positive_class]


class MacroF1(ThresholdObjective):
    """The unweighted mean F1 score of the classes."""

    name = "f1_macro"
    short_name = "F1 (macro)"


class MicroF1(Accuracy):
    """The F1 score of the counts summed over the classes, which equals accuracy."""

    name = "f1_micro"
    short_name = "F1 (micro)"


class WeightedF1(LabelMetric):
    """The mean F1 score of the classes, weighted by their support."""

    name = "f1_weighted"
    short_name = "F1 (weighted)"
    sample_size_basis = "all"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.compute_weighted_average(counts.f1)


class NegativePredictiveValue(LabelMetric):
    """The fraction of negative predictions that are correct."""

    name = "npv"
    short_name = "NPV"
    classes = "two"
    sample_size_basis = "negative"

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        return counts.precision[:, 1 - counts.positive_class]

    @override
    def get_denominator_class(self, positive_class: int) -> int:
        return 1 - positive_class

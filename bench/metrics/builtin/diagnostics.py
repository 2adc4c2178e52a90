"""Calibration and overfitting diagnostics, which are shown but never tested or tuned on."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, override

from bench.metrics.builtin.agreement import Accuracy
from bench.metrics.builtin.base import BatchMetric, RowMeanMetric

if TYPE_CHECKING:
    import numpy as np

    from bench.metrics.calibration_fit import LogisticFit
    from bench.metrics.fold_batch import FoldBatch


class CalibrationCoefficient(BatchMetric):
    """A coefficient of the logistic regression of the outcome on the predicted log odds."""

    higher_is_better = None
    needs = "probabilities"
    classes = "two"
    limits = (-math.inf, math.inf)
    is_pooled = True
    is_always_estimated = True

    @abstractmethod
    def fit_coefficient(self, folds: FoldBatch) -> LogisticFit:
        """Return the coefficient of each fold, with each row's influence on it."""

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        return self.fit_coefficient(folds).value

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        return self.fit_coefficient(folds).influence


class CalibrationIntercept(CalibrationCoefficient):
    """The intercept, with the slope fixed at 1."""

    name = "calibration_intercept"
    short_name = "Calibration intercept"

    @override
    def fit_coefficient(self, folds: FoldBatch) -> LogisticFit:
        from bench.metrics.calibration_fit import fit_calibration_intercepts

        return folds.fit_calibration(fit_calibration_intercepts)


class CalibrationSlope(CalibrationCoefficient):
    """The slope, with a free intercept. Undefined if any probability is exactly 0 or 1."""

    name = "calibration_slope"
    short_name = "Calibration slope"

    @override
    def fit_coefficient(self, folds: FoldBatch) -> LogisticFit:
        from bench.metrics.calibration_fit import find_certain_sets, fit_calibration_slopes

        fit = folds.fit_calibration(fit_calibration_slopes)
        return fit.mask_sets(find_certain_sets(folds.y, folds.probabilities))


class MeanRisk(RowMeanMetric):
    """The mean probability of the positive class."""

    name = "mean_risk"
    short_name = "Mean predicted risk"
    higher_is_better = None
    is_pooled = True
    is_always_estimated = True

    @override
    def compute_row_terms(self, folds: FoldBatch) -> np.ndarray:
        return folds.positive_probabilities


class ObservedToExpected(BatchMetric):
    """The number of positive rows over the sum of their probabilities; 1 if calibrated."""

    name = "observed_expected"
    short_name = "O/E ratio"
    higher_is_better = None
    needs = "probabilities"
    classes = "two"
    limits = (0, math.inf)
    is_pooled = True
    is_always_estimated = True

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        from bench.metrics.label_counts import divide_or_nan

        return divide_or_nan(folds.is_positive.sum(1), folds.positive_probabilities.sum(1))

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        from bench.metrics.label_counts import divide_or_nan

        probabilities = folds.positive_probabilities
        residuals = folds.is_positive - self.score_batch(folds)[:, None] * probabilities
        return divide_or_nan(residuals, probabilities.sum(1, keepdims=True) - probabilities)


class IntegratedCalibrationIndex(BatchMetric):
    """The mean distance between the probabilities and the loess calibration curve."""

    name = "ici"
    short_name = "Integrated calibration index"
    higher_is_better = None
    needs = "probabilities"
    classes = "two"
    is_pooled = True

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        import numpy as np

        from bench.metrics.calibration_curve import compute_calibration_index

        rows = zip(folds.is_positive, folds.positive_probabilities, strict=True)
        return np.array([compute_calibration_index(*fold) for fold in rows])


class TrainingAccuracy(Accuracy):
    """The accuracy on the training rows."""

    name = "train_accuracy"
    short_name = "Training accuracy"
    higher_is_better = None
    recorded_field = "train_accuracy"

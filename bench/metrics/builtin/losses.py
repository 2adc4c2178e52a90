"""Proper scoring rules of predicted probabilities."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, override

from bench.metrics.builtin.base import RowMeanMetric

if TYPE_CHECKING:
    import numpy as np

    from bench.metrics.fold_batch import FoldBatch


class Loss(RowMeanMetric):
    """A loss whose `margin` assumes balanced classes.

    The margin is scaled by the loss of a model that predicts only the prevalence, which bounds the
    possible improvement.
    """

    higher_is_better = False

    @abstractmethod
    def compute_null_loss(self, class_fractions: Sequence[float]) -> float:
        """Return the loss of predicting `class_fractions` for every row."""

    @override
    def compute_default_margin(self, class_fractions: Sequence[float]) -> float:
        balanced_loss = self.compute_null_loss([1 / len(class_fractions)] * len(class_fractions))
        return float(f"{self.margin * self.compute_null_loss(class_fractions) / balanced_loss:.2g}")

    @override
    def compute_training_effect(
        self, values: np.ndarray, class_fractions: np.ndarray
    ) -> np.ndarray:
        return (values - self.compute_null_loss(class_fractions.tolist())).clip(0)


class BrierScore(Loss):
    """The mean squared error of the probabilities, summed over the classes if more than two."""

    name = "brier"
    short_name = "Brier score"
    is_always_estimated = True

    @override
    def get_limits(self, class_count: int) -> tuple[float, float]:
        return (0, 2) if class_count > 2 else self.limits

    @override
    def compute_row_terms(self, folds: FoldBatch) -> np.ndarray:
        import numpy as np

        if folds.class_count == 2:
            return (folds.positive_probabilities - folds.is_positive) ** 2
        one_hot = folds.y[..., None] == np.arange(folds.class_count)
        return ((folds.probabilities - one_hot) ** 2).sum(2)

    @override
    def compute_null_loss(self, class_fractions: Sequence[float]) -> float:
        summed_loss = 1 - sum(fraction**2 for fraction in class_fractions)
        return summed_loss / 2 if len(class_fractions) == 2 else summed_loss


class LogLoss(Loss):
    """The mean negative log probability of the true class."""

    name = "log_loss"
    short_name = "Log loss"
    limits = (0, math.inf)
    # For the same error in a probability, log loss changes at least twice as much as Brier score.
    margin = 0.02

    @override
    def compute_row_terms(self, folds: FoldBatch) -> np.ndarray:
        import numpy as np

        epsilon = np.finfo(float).eps
        true_probabilities = np.take_along_axis(folds.probabilities, folds.y[..., None], axis=2)
        return -np.log(true_probabilities[..., 0].clip(epsilon, 1 - epsilon))

    @override
    def compute_null_loss(self, class_fractions: Sequence[float]) -> float:
        return -sum(fraction * math.log(fraction) for fraction in class_fractions if fraction)

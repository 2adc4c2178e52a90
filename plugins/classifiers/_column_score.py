"""The estimator of `column_score`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import bench


class ColumnScoreClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier whose decision value is its first input column, times `sign`."""

    def __init__(self, sign: int = 1, cutoff: float | None = None) -> None:
        self.sign = sign
        self.cutoff = cutoff

    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Select the cutoff whose positive count is closest to that of `y`, unless it is set."""
        self.classes_ = np.unique(y)
        if self.cutoff is not None:
            self.signed_cutoff_ = self.sign * self.cutoff
            return self
        scores, counts = np.unique(self.decision_function(X), return_counts=True)
        positive_counts = counts[::-1].cumsum()[::-1]
        self.signed_cutoff_ = float(scores[np.abs(positive_counts - np.sum(y)).argmin()])
        bench.record(cutoff=self.sign * self.signed_cutoff_)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the score, signed so that higher values indicate the positive class."""
        return self.sign * np.asarray(X, float)[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        """Return 1 where the score is at or beyond the cutoff, and 0 elsewhere."""
        return (self.decision_function(X) >= self.signed_cutoff_).astype(int)

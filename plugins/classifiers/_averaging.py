"""The estimator of `ensemble`: five fixed models whose probabilities are averaged.

Nothing is tuned or calibrated on held-out rows, because after augmentation near-duplicates of a
subject would fall on both sides of any inner split.
"""

from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import ThreadpoolController

from bench_plugins.classifiers._logistic import build_logistic_regression
from bench_plugins.classifiers._sklearn_compat import ExtraTreesClassifier, RandomForestClassifier

# The prior variance of the log-odds under the ridge penalty, independent of the column count.
SIGNAL_VARIANCE = 5.0
# A binary column is not standardized: that would give a rare value the leverage of an outlier.
BINARY_SCALE = 1.5
MAX_Z_SCORE = 3.0
# On a small dataset, threading overhead exceeds the speedup of boosting.
_SINGLE_THREADED = ThreadpoolController().wrap(limits=1)


class AveragingClassifier(ClassifierMixin, BaseEstimator):
    """The mean probabilities of two forests, two ridge regressions and gradient boosting."""

    def __init__(self, trees: int = 60, random_state: int | None = None) -> None:
        self.trees = trees
        self.random_state = random_state

    @_SINGLE_THREADED
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit each of the five models on all rows."""
        X = np.asarray(X, dtype=float)
        self.classes_, codes = np.unique(y, return_inverse=True)
        tree_count = self.trees
        seed = self.random_state
        self.models_: list[Any] = [
            RandomForestClassifier(
                tree_count, criterion="entropy", min_samples_leaf=3, random_state=seed
            ),
            ExtraTreesClassifier(tree_count, random_state=seed),
            _RidgeLogistic(by_rank=False),
            _RidgeLogistic(by_rank=True),
            HistGradientBoostingClassifier(
                max_iter=tree_count,
                max_leaf_nodes=4,
                min_samples_leaf=5,
                max_features=0.4,
                l2_regularization=3.0,
                early_stopping=False,
                random_state=seed,
            ),
        ]
        for model in self.models_:
            model.fit(X, codes, sample_weight)
        return self

    @_SINGLE_THREADED
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the mean class probabilities, of shape (rows, classes)."""
        X = np.asarray(X, dtype=float)
        # Averaging log-odds would rank equally well, but underestimate rare-class probabilities.
        return np.asarray(np.mean([model.predict_proba(X) for model in self.models_], axis=0))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


class _RidgeLogistic:
    """Ridge logistic regression on normal scores, or on clipped z-scores."""

    def __init__(self, by_rank: bool) -> None:
        self.by_rank = by_rank

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> None:
        self.scales = [self._fit_scale(column) for column in X.T]
        scores = self._transform_features(X)
        penalty = max(scores.var(axis=0).sum(), 1.0) / SIGNAL_VARIANCE
        self.model = build_logistic_regression(1 / penalty, max_iter=1000).fit(scores, y, weights)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.model.predict_proba(self._transform_features(X)))

    def _fit_scale(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return interpolation knots: values of `column` and their scores."""
        values, counts = np.unique(column, return_counts=True)
        if len(values) <= 2:
            return values, BINARY_SCALE * np.arange(len(values))
        if self.by_rank:
            return values, ndtri((np.cumsum(counts) - counts / 2) / len(column))
        limits = np.array([-MAX_Z_SCORE, MAX_Z_SCORE])
        return column.mean() + limits * column.std(), limits

    def _transform_features(self, X: np.ndarray) -> np.ndarray:
        pairs = zip(X.T, self.scales, strict=True)
        return np.column_stack([np.interp(column, *scale) for column, scale in pairs])

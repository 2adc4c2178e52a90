"""CatBoost with automatic `cat_features`, and `thread_count` applied outside training too."""

from typing import Any, Self

import catboost
import numpy as np

from bench_plugins.classifiers._frames import get_categorical_columns


class CatBoostClassifier(catboost.CatBoostClassifier):
    """Passes `thread_count` to data loading and prediction, which default to all cores."""

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit on a `Pool` built from `X`, `y` and `sample_weight`."""
        return super().fit(self._build_pool(X, label=y, weight=sample_weight))

    def predict(self, X: Any, **options: Any) -> np.ndarray:
        """Return the predicted classes as a one-dimensional array."""
        return (
            super()
            .predict(self._build_pool(X), thread_count=self._get_thread_count(), **options)
            .ravel()
        )

    def predict_proba(self, X: Any, **options: Any) -> np.ndarray:
        """Return class probabilities of shape (rows, classes)."""
        return super().predict_proba(
            self._build_pool(X), thread_count=self._get_thread_count(), **options
        )

    def _build_pool(self, X: Any, **pool_arguments: Any) -> catboost.Pool:
        if categorical_columns := get_categorical_columns(X):
            X = X.copy()
            for name in categorical_columns:
                # CatBoost rejects missing categorical values, so they become a separate level.
                X[name] = X[name].astype(object).where(X[name].notna(), "").astype(str)
        return catboost.Pool(
            X,
            cat_features=categorical_columns or None,
            thread_count=self._get_thread_count(),
            **pool_arguments,
        )

    def _get_thread_count(self) -> int:
        return self.get_params().get("thread_count", -1)

"""XGBoost with support for any column name and for categorical columns."""

from typing import Any, Self

import xgboost

from bench_plugins.classifiers._frames import get_categorical_columns, sanitize_column_names

FORBIDDEN_CHARACTERS = "[]<"


class XGBClassifier(xgboost.XGBClassifier):
    """Sanitizes column names, and predicts from the first `round_limit` rounds, if that is set."""

    round_limit: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, with `enable_categorical` set if `X` has categorical columns."""
        if get_categorical_columns(X):
            self.enable_categorical = True
        super().fit(sanitize_column_names(X, FORBIDDEN_CHARACTERS), y, sample_weight=sample_weight)
        return self

    def predict(self, X: Any, **options: Any) -> Any:
        """Return the predicted class of each row."""
        options.setdefault("iteration_range", self._get_iteration_limits())
        return super().predict(sanitize_column_names(X, FORBIDDEN_CHARACTERS), **options)

    def predict_proba(self, X: Any, **options: Any) -> Any:  # type: ignore[override]
        """Return class probabilities of shape (rows, classes)."""
        options.setdefault("iteration_range", self._get_iteration_limits())
        return super().predict_proba(sanitize_column_names(X, FORBIDDEN_CHARACTERS), **options)

    def _get_iteration_limits(self) -> tuple[int, int] | None:
        return (0, self.round_limit) if self.round_limit else None

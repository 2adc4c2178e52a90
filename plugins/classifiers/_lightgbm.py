"""LightGBM with support for any column name and for prediction from the first rounds only."""

from functools import cache
from typing import Any, Self

import lightgbm

from bench_plugins.classifiers._frames import sanitize_column_names

# LightGBM replaces a space with "_", which could produce duplicate column names.
FORBIDDEN_CHARACTERS = '[]{}":, \t\r\n'


class LGBMClassifier(lightgbm.LGBMClassifier):
    """Predicts from the first `round_limit` boosting rounds, if that is set."""

    round_limit: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Fit with sanitized column names, and record the tree count after each round."""
        # A round that finds no split adds no tree, so rounds and trees are counted separately.
        self.trees_by_round_: list[int] = []

        def record_tree_count(state: Any) -> None:
            self.trees_by_round_.append(state.model.current_iteration())

        super().fit(
            sanitize_column_names(X, FORBIDDEN_CHARACTERS),
            y,
            sample_weight=sample_weight,
            callbacks=[record_tree_count],
        )
        return self

    def predict_proba(self, X: Any, **options: Any) -> Any:  # type: ignore[override]
        """Return class probabilities of shape (rows, classes)."""
        if self.round_limit and not options.get("num_iteration"):
            options["num_iteration"] = self.trees_by_round_[self.round_limit - 1]
        return super().predict_proba(sanitize_column_names(X, FORBIDDEN_CHARACTERS), **options)


@cache
def load_aliases() -> dict[str, str]:
    """Return the canonical name of each LightGBM parameter, preferring the constructor's names.

    Raises:
        RuntimeError: The private API that lists the aliases has changed.
    """
    message = f"Cannot read the parameter aliases of LightGBM {lightgbm.__version__}."
    try:
        alias_groups = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    except AttributeError as error:
        raise RuntimeError(message) from error
    constructor_parameters = lightgbm.LGBMClassifier().get_params()
    canonical_names = {
        alias: next((name for name in aliases if name in constructor_parameters), library_name)
        for library_name, aliases in alias_groups.items()
        for alias in aliases
    }
    if canonical_names.get("num_iterations") != "n_estimators":
        raise RuntimeError(message)
    return canonical_names

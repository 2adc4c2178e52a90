"""Translation of monotone constraints from dataset features to an estimator's input columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench.errors import TaskError, format_suggestion

MONOTONE_PARAMETERS = ("monotonic_cst", "monotone_constraints")


def constraints_in_place(
    estimator: Any, features: Sequence[str], seen: Mapping[str, int], categories: Sequence[str]
) -> None:
    """Expand the monotone constraints of `estimator` to one per encoded column, in place.

    Args:
        estimator: An estimator whose constraints are given per feature, by name or in order.
        features: All feature names of the dataset, in order.
        seen: The features that the estimator receives, in order, with their encoded widths.
        categories: The names of the categorical features.

    Raises:
        TaskError: The constraints have the wrong length, or name an unknown or categorical
            feature.
    """
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    for parameter in MONOTONE_PARAMETERS:
        directions = params.get(parameter)
        if isinstance(directions, list | tuple):
            if len(directions) != len(features):
                raise TaskError(
                    f"{parameter} has {len(directions)} entries for {len(features)} features. "
                    f"Give it by name, as in {{{features[0]}: 1}}."
                )
            directions = dict(zip(features, directions, strict=True))
        if not isinstance(directions, Mapping):
            continue
        for name, direction in directions.items():
            if name not in features:
                hint = format_suggestion(name, features)
                raise TaskError(f"{parameter} names {name!r}, which is not a feature.{hint}")
            if direction and name in categories:
                raise TaskError(f"{parameter} names {name!r}, a category, which has no order.")
        column_directions = [
            directions.get(name, 0) for name, width in seen.items() for _ in range(width)
        ]
        # XGBoost takes only a tuple, and CatBoost only a list.
        is_xgboost = hasattr(estimator, "get_xgb_params")
        estimator.set_params(
            **{parameter: tuple(column_directions) if is_xgboost else column_directions}
        )

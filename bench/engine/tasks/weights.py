"""Resolution of a method's sample weights against an estimator's own class weighting.

Weights that are constant within each class replace the estimator's class weights, so that no class
is weighted twice. Under any other weights, "balanced" is computed from the weighted class totals.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.components.base import NotApplicableError
from bench.components.context import record
from bench.components.imports import get_signature_parameters

_SAMPLING_PARAMETER = "sampling_strategy"
_BALANCING_STRATEGIES = ("auto", "all", "not minority")


def prepare_weighted_fit(estimator: Any, y: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    """Adjust the class weighting of `estimator` in place, and return the keywords for its `fit`.

    Args:
        estimator: An unfitted estimator.
        y: Class codes from 0, of shape (rows,).
        weights: The method's sample weights, of shape (rows,).

    Raises:
        NotApplicableError: The estimator, or a part of it that learns from the labels, does not
            accept the weights.
    """
    weight_by_class = np.zeros(y.max() + 1)
    weight_by_class[y] = weights
    is_constant_in_class = np.array_equal(weight_by_class[y], weights)
    # Other weights may be soft labels: without them, a step sees one row under several labels.
    keywords = _find_weight_keywords(estimator, requires_all_steps=not is_constant_in_class)
    params = estimator.get_params() if hasattr(estimator, "set_params") else {}
    if is_constant_in_class and np.ptp(weights):
        _disable_class_weights(estimator, params, len(weight_by_class))
    else:
        _rebalance_class_weights(estimator, params, np.bincount(y, weights))
    if _has_balanced_sampling(params):
        # Each class is drawn equally often, so a class's total is proportional to its mean weight.
        row_counts = np.bincount(y)
        mean_weights = np.bincount(y, weights) / row_counts
        factors = row_counts / row_counts.mean() if is_constant_in_class else 1 / mean_weights
        weights = weights * factors[y]
        record(sample_weight="rescaled for the classifier's balanced sampling")
    return {keyword: weights.copy() for keyword in keywords}


def _disable_class_weights(estimator: Any, params: dict[str, Any], class_count: int) -> None:
    neutral_values: dict[str, Any] = {
        "class_weight": None,
        "class_weights": [1] * class_count,
        "auto_class_weights": "None",  # CatBoost rejects the value None.
        "scale_pos_weight": 1,
        "is_unbalance": False,
    }
    for path, value in params.items():
        name = path.rpartition("__")[2]
        if name not in neutral_values or value is None:
            continue
        if not np.array_equal(value, neutral_values[name]):
            estimator.set_params(**{path: neutral_values[name]})
            record(**{path: "replaced by the method's class weights"})


def _rebalance_class_weights(estimator: Any, params: dict[str, Any], totals: np.ndarray) -> None:
    """Replace automatic class weights, which most libraries compute from unweighted row counts.

    CatBoost's `auto_class_weights` uses the weighted `totals` already.
    """
    class_weights = (totals.mean() / np.where(totals > 0, totals, totals.mean())).tolist()
    for path, value in params.items():
        name = path.rpartition("__")[2]
        if name == "class_weight" and value in ("balanced", "balanced_subsample"):
            estimator.set_params(**{path: dict(enumerate(class_weights))})
        elif name == "is_unbalance" and value and len(totals) == 2:
            ratio_path = f"{path.removesuffix(name)}scale_pos_weight"
            estimator.set_params(**{path: False, ratio_path: class_weights[1] / class_weights[0]})
        else:
            continue
        record(**{path: "computed from the weighted class totals"})


def _has_balanced_sampling(params: dict[str, Any]) -> bool:
    """Return whether the estimator draws each class equally often, as a balanced forest does.

    Raises:
        NotApplicableError: It draws other proportions, or only some members of an ensemble do.
    """
    strategies = [
        params[path] for path in params if path.rpartition("__")[2] == _SAMPLING_PARAMETER
    ]
    is_ensemble_member = any(path.rpartition("__")[2] == "estimators" for path in params)
    if any(is_ensemble_member or value not in _BALANCING_STRATEGIES for value in strategies):
        raise NotApplicableError("the classifier resamples the classes regardless of row weights")
    return bool(strategies)


def _find_weight_keywords(estimator: Any, requires_all_steps: bool) -> list[str]:
    """Return the keywords that pass weights to the final step, or to all supervised steps."""
    if steps := getattr(estimator, "steps", None):
        if any(hasattr(step, "fit_resample") for _, step in steps):
            raise NotApplicableError("the classifier takes no row weights")
        supervised_steps = [
            (name, step)
            for name, step in steps[:-1]
            if requires_all_steps and any(map(_is_supervised, _iter_estimators(step)))
        ]
        for _, step in supervised_steps:
            if not (hasattr(step, "steps") or _accepts_weights(step)):
                raise NotApplicableError(f"its step {type(step).__name__} takes no row weights")
        return [
            f"{name}__{keyword}"
            for name, step in [*supervised_steps, steps[-1]]
            for keyword in _find_weight_keywords(step, requires_all_steps)
        ]
    if not _accepts_weights(estimator):
        raise NotApplicableError("the classifier takes no row weights")
    for part in _iter_estimators(estimator) if requires_all_steps else ():
        if _is_supervised(part) and not _accepts_weights(part):
            raise NotApplicableError(f"its step {type(part).__name__} takes no row weights")
    return ["sample_weight"]


def _accepts_weights(estimator: Any) -> bool:
    if estimators := getattr(estimator, "estimators", None):
        # Voting and stacking ensembles forward only this keyword to their estimators.
        return all(_accepts_weights(member) for _, member in estimators if hasattr(member, "fit"))
    # Other wrappers, such as OneVsRestClassifier, reject keywords unless routing is enabled.
    return "sample_weight" in get_signature_parameters(estimator.fit)


def _iter_estimators(estimator: Any) -> Iterator[Any]:
    """Yield `estimator` and the estimators in its parameters, at any depth."""
    nested_values = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    for value in (estimator, *nested_values):
        if hasattr(value, "fit") and not isinstance(value, type):
            yield value


def _is_supervised(estimator: Any) -> bool:
    """Return whether `fit` uses the labels, as far as its signature and tags show."""
    labels = get_signature_parameters(estimator.fit).get("y")
    if labels is not None and labels.default is labels.empty:
        return True
    if hasattr(estimator, "score_func"):  # SelectKBest's tags allow for an unsupervised function.
        return True
    get_tags = getattr(estimator, "__sklearn_tags__", None)
    return bool(get_tags and get_tags().target_tags.required)

"""scikit-learn's tree ensembles, with identical trees and one input validation.

On a few hundred rows, validating the same input for every tree dominates the fit time. Here
scikit-learn fits the first tree, and its compiled builder fits the others without validation.

No other plugin module uses scikit-learn's private API. Each fast path is first compared with the
public API, and falls back to it on a mismatch or an error.
"""

import copy
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

MAX_INT32 = np.iinfo(np.int32).max
# With fewer trees, the comparison with scikit-learn costs more than the fast path saves.
MIN_TREE_COUNT = 3
PRIVATE_API_ERRORS = (ImportError, AttributeError, TypeError, KeyError, ValueError)

_UNSUPPORTED_PARAMETERS = (
    "warm_start",
    "oob_score",
    "ccp_alpha",
    "max_leaf_nodes",
    "min_weight_fraction_leaf",
)
_UNSUPPORTED_OBJECT_PARAMETERS = ("monotonic_cst", "init", "categorical_features")
_INTEGER_PARAMETERS = ("n_estimators", "random_state", "min_samples_leaf", "min_samples_split")


def supports_fast_builder(estimator: Any, X: Any) -> bool:
    """Return whether `build_tree` supports the parameters of `estimator` and the input `X`."""
    return (
        not any(getattr(estimator, name, None) for name in _UNSUPPORTED_PARAMETERS)
        and all(isinstance(getattr(estimator, name, 1), int) for name in _INTEGER_PARAMETERS)
        and all(getattr(estimator, name, None) is None for name in _UNSUPPORTED_OBJECT_PARAMETERS)
        and getattr(estimator, "class_weight", None) != "balanced_subsample"
        and estimator.n_estimators >= MIN_TREE_COUNT
        and not issparse(X)
        and not np.isnan(np.asarray(X, dtype=float)).any()
    )


def build_tree(
    template: Any,
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    rng: np.random.RandomState,
) -> Any:
    """Fit a tree with the parameters of `template`. `X` is float32; `y` is values or codes."""
    from sklearn.tree import _classes

    if hasattr(template, "classes_"):
        criterion = _classes.CRITERIA_CLF[template.criterion](1, template.tree_.n_classes)
    else:
        criterion = _classes.CRITERIA_REG[template.criterion](1, len(X))
    min_samples_leaf = template.min_samples_leaf
    splitter = _classes.DENSE_SPLITTERS[template.splitter](
        criterion, template.max_features_, min_samples_leaf, 0.0, rng, None
    )
    limits = (
        max(template.min_samples_split, 2 * min_samples_leaf),
        min_samples_leaf,
        0.0,
        template.max_depth or MAX_INT32,
    )
    builder = _classes.DepthFirstTreeBuilder(splitter, *limits, template.min_impurity_decrease)
    tree = copy.copy(template)
    # The constructor's signature depends on the version; the pickle protocol supplies it.
    tree_class, tree_arguments, _ = template.tree_.__reduce__()
    tree.tree_ = tree_class(*tree_arguments)
    builder.build(tree.tree_, X, np.ascontiguousarray(y, dtype=float)[:, None], weights, None)
    return tree


class _FastForestMixin:
    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        reference_fit = super().fit  # type: ignore[misc]
        if not supports_fast_builder(self, X):
            return reference_fit(X, y, sample_weight)
        tree_count = self.n_estimators
        self.n_estimators = 1
        try:
            reference_fit(X, y, sample_weight)
        finally:
            self.n_estimators = tree_count
        with suppress(*PRIVATE_API_ERRORS):
            trees = _iter_trees(self, np.asarray(X, dtype=np.float32), y)
            if _is_same_tree(next(trees), self.estimators_[0]):
                self.estimators_ += list(trees)
                return self
        return reference_fit(X, y, sample_weight)

    def predict_proba(self: Any, X: Any) -> np.ndarray:
        if getattr(self, "n_outputs_", 0) == 1 and _is_forest_prediction_exact():
            return _predict_forest(self, X)
        return super().predict_proba(X)  # type: ignore[misc]


class RandomForestClassifier(_FastForestMixin, ensemble.RandomForestClassifier):
    """A random forest that skips input validation after the first tree."""


class ExtraTreesClassifier(_FastForestMixin, ensemble.ExtraTreesClassifier):
    """Extremely randomized trees that skip input validation after the first tree."""


def _iter_trees(forest: Any, X: np.ndarray, y: Any) -> Iterator[Any]:
    """Yield every tree of `forest`, whose first tree is fitted, with scikit-learn's seeds."""
    from sklearn.ensemble._forest import _generate_sample_indices

    first_tree = forest.estimators_[0]
    weights = forest._sample_weight
    row_count = len(X)
    codes = np.searchsorted(forest.classes_, np.asarray(y)).astype(float)
    # Reseeding one generator is much faster than constructing a new one.
    seed_rng = np.random.RandomState(forest.random_state)
    rng = np.random.RandomState(0)
    for _ in range(forest.n_estimators):
        seed = seed_rng.randint(MAX_INT32)
        tree_weights = weights
        if forest.bootstrap:
            rng.seed(seed)
            bootstrap_indices = _generate_sample_indices(
                rng, row_count, forest._n_samples_bootstrap, weights
            )
            tree_weights = np.bincount(bootstrap_indices, minlength=row_count).astype(float)
        rng.seed(seed)
        tree = build_tree(first_tree, X, codes, tree_weights, rng)
        tree.random_state = seed
        yield tree


def _predict_forest(forest: Any, X: Any) -> np.ndarray:
    """Return the mean class probabilities of the trees, validating `X` once."""
    rows = forest._validate_X_predict(X)
    probability_sums = np.zeros((rows.shape[0], forest.n_classes_))
    for tree in forest.estimators_:
        probability_sums += tree.tree_.predict(rows)
    return probability_sums / len(forest.estimators_)


def _is_same_tree(tree: Any, other_tree: Any) -> bool:
    attributes = ("feature", "threshold", "value", "weighted_n_node_samples")
    matches = (
        np.array_equal(getattr(tree.tree_, attribute), getattr(other_tree.tree_, attribute))
        for attribute in attributes
    )
    return tree.random_state == other_tree.random_state and all(matches)


class _FastBoostingMixin:
    _uses_fast_builder = False

    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        # Only a tree's input validation rejects all-zero weights, so zeros disable the fast path.
        has_nonzero_weights = sample_weight is None or np.all(sample_weight)
        self._uses_fast_builder = (
            has_nonzero_weights
            and supports_fast_builder(self, X)
            and _is_boosting_exact(self.__class__)
        )
        return super().fit(X, y, sample_weight)  # type: ignore[misc]


class GradientBoostingClassifier(_FastBoostingMixin, ensemble.GradientBoostingClassifier):
    """Gradient boosting that skips input validation after the first stage."""

    def _fit_stage(self, stage: int, *arguments: Any, **options: Any) -> np.ndarray:
        if stage and self._uses_fast_builder:
            return self._fit_stage_unvalidated(stage, *arguments)
        return super()._fit_stage(stage, *arguments, **options)

    def _fit_stage_unvalidated(
        self,
        stage: int,
        X: np.ndarray,
        y: np.ndarray,
        raw_predictions: np.ndarray,
        weights: np.ndarray,
        sample_mask: np.ndarray,
        rng: np.random.RandomState,
    ) -> np.ndarray:
        from sklearn.ensemble._gb import _update_terminal_regions

        loss = self._loss
        weights = weights * sample_mask
        residuals = -loss.gradient(y, raw_predictions).reshape(len(y), -1)
        for class_index, residual in enumerate(residuals.T):
            tree = build_tree(self.estimators_[0, class_index], X, residual, weights, rng)
            y_true = (y == class_index).astype(float) if loss.is_multiclass else y
            stage_arrays = X, y_true, residual, raw_predictions, weights, sample_mask
            _update_terminal_regions(
                loss, tree.tree_, *stage_arrays, self.learning_rate, class_index
            )
            self.estimators_[stage, class_index] = tree
        return raw_predictions


class AdaBoostClassifier(_FastBoostingMixin, ensemble.AdaBoostClassifier):
    """AdaBoost that skips input validation after the first stump."""

    def _make_estimator(self, append: bool = True, random_state: Any = None) -> Any:
        if not (self.estimators_ and self._uses_fast_builder and self.estimator is None):
            return super()._make_estimator(append, random_state)
        self.estimators_.append(
            _UnvalidatedStump(self.estimators_[0], random_state.randint(MAX_INT32))
        )
        return self.estimators_[-1]


class _UnvalidatedStump(DecisionTreeClassifier):
    """A stump that accepts only input that AdaBoost has already validated."""

    def __init__(self, template: DecisionTreeClassifier, seed: int) -> None:
        self.template = template
        self.seed = seed

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray) -> None:
        codes = np.searchsorted(self.template.classes_, y)
        rng = np.random.RandomState(self.seed)
        tree = build_tree(self.template, np.asarray(X, dtype=np.float32), codes, sample_weight, rng)
        self.__dict__.update(vars(tree), random_state=self.seed)

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        return self.classes_[self.tree_.predict(np.asarray(X, dtype=np.float32)).argmax(axis=1)]


def _generate_probe_dataset() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return `X`, `y`, sample weights and `X_test` for a comparison with scikit-learn."""
    rng = np.random.default_rng(0)
    # Duplicate columns produce tied splits, so the comparison also covers the seeds.
    X = np.tile(rng.normal(size=(60, 3)), 2)
    X_test = rng.normal(size=(60, 6))
    return X, rng.integers(3, size=60), rng.uniform(1, 2, 60), X_test


@cache
def _is_forest_prediction_exact() -> bool:
    X, y, weights, X_test = _generate_probe_dataset()
    forest = ensemble.ExtraTreesClassifier(2, max_depth=2, random_state=0).fit(X, y, weights)
    with suppress(*PRIVATE_API_ERRORS):
        return np.array_equal(_predict_forest(forest, X_test), forest.predict_proba(X_test))
    return False


@cache
def _is_boosting_exact(fast_class: type[Any]) -> bool:
    X, y, weights, X_test = _generate_probe_dataset()
    reference_class = getattr(ensemble, fast_class.__name__)
    reference_model, fast_model = (
        estimator_class(n_estimators=4, random_state=0)
        for estimator_class in (reference_class, fast_class)
    )
    fast_model._uses_fast_builder = True
    with suppress(*PRIVATE_API_ERRORS):
        fitted_models = (
            reference_class.fit(model, X, y, weights) for model in (reference_model, fast_model)
        )
        return np.array_equal(*(model.predict_proba(X_test) for model in fitted_models))
    return False

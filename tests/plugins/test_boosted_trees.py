"""The built-in AdaBoost and gradient boosting are bit-identical to scikit-learn's."""

import pickle

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier, _classes

from bench_plugins.classifiers import _sklearn_compat

X, Y = make_classification(150, 8, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)
X = np.column_stack([X, X[:, :3]]).round(1)
X_TEST = np.random.default_rng(1).normal(size=X.shape)
WEIGHTS = np.random.default_rng(0).exponential(size=150)
GRADIENT_BOOSTING = "GradientBoostingClassifier"
ADABOOST = "AdaBoostClassifier"
FAST_PATH_CASES = [
    (GRADIENT_BOOSTING, {}),
    (GRADIENT_BOOSTING, {"subsample": 0.5, "max_features": "sqrt", "learning_rate": 0.7}),
    (GRADIENT_BOOSTING, {"max_depth": None, "min_samples_leaf": 4, "min_impurity_decrease": 0.01}),
    (ADABOOST, {}),
    (ADABOOST, {"learning_rate": 0.3}),
]
FALLBACK_CASES = [
    (GRADIENT_BOOSTING, {"max_leaf_nodes": 3}),
    (GRADIENT_BOOSTING, {"ccp_alpha": 0.01}),
    (GRADIENT_BOOSTING, {"min_samples_leaf": 0.1}),
    (GRADIENT_BOOSTING, {"min_weight_fraction_leaf": 0.2}),
    (ADABOOST, {"estimator": DecisionTreeClassifier(max_depth=2, class_weight={0: 4})}),
]


def assert_matches_sklearn(class_name, params, y=Y, weights=None):
    actual, expected = (
        getattr(module, class_name)(n_estimators=12, random_state=3, **params).fit(X, y, weights)
        for module in (_sklearn_compat, ensemble)
    )
    actual = pickle.loads(pickle.dumps(actual))
    assert np.array_equal(actual.predict_proba(X_TEST), expected.predict_proba(X_TEST))
    assert np.array_equal(actual.feature_importances_, expected.feature_importances_)


@pytest.mark.parametrize(("class_name", "params"), FAST_PATH_CASES + FALLBACK_CASES)
@pytest.mark.parametrize("weights", [None, WEIGHTS, WEIGHTS * (WEIGHTS > 0.3)])
@pytest.mark.filterwarnings("ignore:divide by zero")  # AdaBoost takes the log of each weight.
def test_boosted_trees_match_sklearn(class_name, params, weights):
    for y in (Y, Y % 2):
        assert_matches_sklearn(class_name, params, y, weights)


def test_gradient_boosting_exponential_loss_matches_sklearn():
    assert_matches_sklearn(GRADIENT_BOOSTING, {"loss": "exponential"}, Y % 2)


@pytest.mark.parametrize(("class_name", "params"), FAST_PATH_CASES)
def test_boosted_trees_fast_path_validates_input_once(class_name, params, monkeypatch):
    estimator = getattr(_sklearn_compat, class_name)(n_estimators=12, random_state=3, **params)
    estimator.fit(X, Y % 2)
    validated_fits = []
    original_fit = _classes.BaseDecisionTree._fit
    monkeypatch.setattr(
        _classes.BaseDecisionTree,
        "_fit",
        lambda *args, **kwargs: validated_fits.append(1) or original_fit(*args, **kwargs),
    )
    assert len(estimator.fit(X, Y % 2).estimators_) == 12 and len(validated_fits) == 1


@pytest.mark.parametrize("class_name", [GRADIENT_BOOSTING, ADABOOST])
def test_boosted_trees_mismatching_fast_path_falls_back_to_sklearn(
    class_name, monkeypatch, request
):
    original_builder = _sklearn_compat.build_tree
    clear_cache = _sklearn_compat._is_boosting_exact.cache_clear
    monkeypatch.setattr(
        _sklearn_compat,
        "build_tree",
        lambda template_tree, X, *args: original_builder(template_tree, X[::-1], *args),
    )
    clear_cache()
    request.addfinalizer(clear_cache)
    assert_matches_sklearn(class_name, {})

"""The built-in forests are bit-identical to scikit-learn's."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import make_classification
from sklearn.tree import _classes

from bench_plugins.classifiers import _sklearn_compat

X, Y = make_classification(150, 8, n_informative=4, n_classes=3, flip_y=0.2, random_state=0)
WEIGHTS = np.random.default_rng(0).exponential(size=150) * (np.arange(150) % 9 > 0)
FAST_PATH_PARAMS = [
    {},
    {"max_depth": 3, "criterion": "entropy", "max_features": None},
    {"min_samples_leaf": 4, "min_samples_split": 11, "min_impurity_decrease": 0.01},
    {"bootstrap": True, "max_samples": 0.7, "class_weight": "balanced"},
    {"bootstrap": False, "class_weight": {0: 1, 1: 5, 2: 2}},
]
FALLBACK_PARAMS = [{"max_leaf_nodes": 5}, {"ccp_alpha": 0.02}, {"min_samples_leaf": 0.1}]


def assert_matches_sklearn(class_name, params, features=X, weights=None):
    actual, expected = (
        getattr(module, class_name)(12, random_state=3, **params).fit(features, Y, weights)
        for module in (_sklearn_compat, ensemble)
    )
    assert np.array_equal(
        actual.predict_proba(features + 0.1), expected.predict_proba(features + 0.1)
    )
    assert np.array_equal(actual.feature_importances_, expected.feature_importances_)
    assert actual.get_params() == expected.get_params()


@pytest.mark.parametrize("class_name", ["RandomForestClassifier", "ExtraTreesClassifier"])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_forests_match_sklearn_and_validate_input_once(class_name, weights, monkeypatch):
    assert _sklearn_compat._is_forest_prediction_exact()  # Cached, so its fits are not counted.
    validated_fits = []
    original_fit = _classes.BaseDecisionTree._fit
    monkeypatch.setattr(
        _classes.BaseDecisionTree,
        "_fit",
        lambda *args, **kwargs: validated_fits.append(1) or original_fit(*args, **kwargs),
    )
    for params in FAST_PATH_PARAMS:
        assert_matches_sklearn(class_name, params, weights=weights)
    assert len(validated_fits) == len(FAST_PATH_PARAMS) * (1 + 12)
    for params in FALLBACK_PARAMS:
        assert_matches_sklearn(class_name, params, weights=weights)
    assert_matches_sklearn(class_name, {}, np.where(X > 1.5, np.nan, X), weights)


def test_forest_mismatching_fast_path_falls_back_to_sklearn(monkeypatch):
    original_builder = _sklearn_compat._iter_trees
    monkeypatch.setattr(
        _sklearn_compat, "_iter_trees", lambda forest, X, y: original_builder(forest, X[::-1], y)
    )
    assert_matches_sklearn("RandomForestClassifier", {})


def test_forest_prediction_fast_path_is_enabled(monkeypatch):
    forest = _sklearn_compat.RandomForestClassifier(3, random_state=0).fit(X, Y)
    expected = ensemble.RandomForestClassifier.predict_proba(forest, X)
    forest.predict_proba(X)  # The first call runs the comparison with scikit-learn.
    monkeypatch.setattr(_classes.DecisionTreeClassifier, "predict_proba", None)
    assert np.array_equal(forest.predict_proba(X), expected)


def test_forest_mismatching_prediction_falls_back_to_sklearn(monkeypatch, request):
    original_predict = _sklearn_compat._predict_forest
    clear_cache = _sklearn_compat._is_forest_prediction_exact.cache_clear
    monkeypatch.setattr(
        _sklearn_compat, "_predict_forest", lambda forest, X: 2 * original_predict(forest, X)
    )
    clear_cache()
    request.addfinalizer(clear_cache)
    assert_matches_sklearn("RandomForestClassifier", {})


@pytest.mark.skipif(
    "categorical_features" not in ensemble.ExtraTreesClassifier().get_params(),
    reason="needs scikit-learn 1.10",
)
def test_forest_categorical_features_match_sklearn():
    features = np.column_stack([np.digitize(X[:, 0], [-1, 0, 1]) * 10, X])
    assert_matches_sklearn("ExtraTreesClassifier", {"categorical_features": [0]}, features)

"""The fast paths of feature selection match scikit-learn, or return None to fall back to it."""

import numpy as np
import pytest

from bench.components.registry import Registry


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("logistic", {}),
        ("logistic", {"C": 0.05}),
        ("logistic", {"alpha": 20}),
        ("knn", {}),
        ("knn", {"metric": "manhattan"}),
    ],
)
def test_quick_risks_match_fitted_estimator(name, params):
    classifier = Registry().get_class("classifier", name)(**params)
    fast_path_count = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        column_count = rng.integers(1, 20)
        y = rng.permutation(150) < rng.integers(15, 75)
        X = rng.normal(y[:, None] * rng.random(column_count)) * rng.choice(
            [1, 1, 30], column_count
        ) ** (seed % 2)
        X = X.round(rng.choice([0, 1, 6]))
        y = y.astype(int)
        # Duplicate the positive rows, as oversampling does.
        train_indices = np.append(np.arange(100), np.flatnonzero(y[:100]))
        probabilities = classifier.quick_risks(X[train_indices], y[train_indices], X[100:])
        if probabilities is not None:
            estimator = classifier.build(0).fit(X[train_indices], y[train_indices])
            np.testing.assert_allclose(probabilities, estimator.predict_proba(X[100:]), atol=1e-8)
            fast_path_count += 1
    assert fast_path_count >= 25


@pytest.mark.parametrize(
    ("name", "params"), [("logistic", {"class_weight": "balanced"}), ("knn", {"p": 1})]
)
def test_quick_risks_unsupported_parameters_returns_none(name, params):
    X = np.random.default_rng(0).normal(size=(20, 2))
    classifier = Registry().get_class("classifier", name)(**params)
    assert classifier.quick_risks(X, np.arange(20) % 2, X) is None

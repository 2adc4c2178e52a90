"""Missingness indicators and iterative imputation, compared with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import bench
from bench.pipeline.imputation import Imputer


def test_indicators_preserve_informative_missingness(project):
    rng = np.random.default_rng(0)
    y = rng.permutation(300) < 100
    is_measured = rng.random(300) < np.where(y, 0.8, 0.15)
    X = pd.DataFrame({"troponin": np.where(is_measured, rng.normal(5, 1, 300).round(2), np.nan)})
    X["age"] = rng.integers(30, 90, 300)
    project.write_dataset(X.assign(outcome=np.where(y, "ill", "well")))
    stump = {"use": "decision_tree", "params": {"max_depth": 1}}

    def compute_probabilities(indicators):
        suite_keys = {"classifiers": ["logistic", stump], "preprocess": {"indicators": indicators}}
        predictions = project.run_suite(**suite_keys).predictions["clinic"].sort_values("row")
        return {
            name: rows["p_ill"] for name, rows in predictions.groupby("classifier", observed=True)
        }

    without_indicators = compute_probabilities(False)
    with_indicators = compute_probabilities(True)
    assert (
        roc_auc_score(y, without_indicators["logistic"])
        < 0.6
        < 0.75
        < roc_auc_score(y, with_indicators["logistic"])
    )
    model = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True), DecisionTreeClassifier(max_depth=1)
    )
    splitter = StratifiedKFold(3, shuffle=True, random_state=0)
    expected = cross_val_predict(model, X, y, cv=splitter, method="predict_proba")[:, 1]
    np.testing.assert_allclose(with_indicators["decision_tree"], expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_iterative_imputer_matches_sklearn_on_standardized_rows():
    rng = np.random.default_rng(0)
    complete_frame = pd.DataFrame(rng.normal(size=(200, 1)) + rng.normal(0, 0.3, (200, 3))) * [
        1,
        50,
        0.01,
    ]
    X = complete_frame.mask(rng.random(complete_frame.shape) < 0.15).add_prefix("x")
    train = X[:150]
    test = X[150:]
    imputer = Imputer("iterative")
    imputer.fit_transform(train)
    median_filled = train.fillna(train.median())
    mean = median_filled.mean()
    std = median_filled.std(ddof=0)
    reference_imputer = IterativeImputer(initial_strategy="median").fit((train - mean) / std)
    expected = reference_imputer.transform((test - mean) / std) * std.to_numpy() + mean.to_numpy()
    expected = np.where(test.isna(), expected.clip(train.min().array, train.max().array), test)
    np.testing.assert_allclose(imputer.transform(test), expected, rtol=1e-9)


def test_impute_none_without_supporting_classifier_raises(project):
    with pytest.raises(bench.InputError, match="no classifier here takes them"):
        project.run_suite(classifiers=["logistic", "knn"], preprocess={"impute": "none"})

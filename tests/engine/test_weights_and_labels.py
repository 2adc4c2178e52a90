"""Sample weights are applied exactly once, and label spelling does not affect results."""

import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from bench.components.base import NotApplicableError
from bench.engine.tasks.weights import prepare_weighted_fit
from bench_plugins.classifiers.boosting import CatBoost, LightGBM
from support.projects import make_clinic_frame

LOGISTIC_ENTRY = {"use": "sklearn.linear_model.LogisticRegression"}


def get_probabilities(results, augmenter, classifier):
    rows = results.predictions["clinic"].query(
        "augmenter == @augmenter and classifier == @classifier"
    )
    return rows.sort_values("row")["p_ill"].to_numpy()


def test_scores_do_not_depend_on_label_spelling(project):
    suite_keys = {
        "augmenters": ["smote", "random_under", "class_weight", "tuned_threshold"],
        "classifiers": [
            {
                "use": "sklearn.ensemble.HistGradientBoostingClassifier",
                "params": {"monotonic_cst": [1, 1], "max_iter": 8, "min_samples_leaf": 5},
            },
            {
                "use": "sklearn.model_selection.FixedThresholdClassifier",
                "params": {"estimator": LOGISTIC_ENTRY, "threshold": 0.2},
            },
        ],
    }
    scores = []
    for positive_label, negative_label in [("a", "b"), ("b", "a"), ("0", "1")]:
        frame = make_clinic_frame().drop(columns="smoker")
        project.write_dataset(
            frame.assign(
                outcome=np.where(frame["outcome"] == "ill", positive_label, negative_label)
            )
        )
        dataset = {"path": "clinic.csv", "target": "outcome", "positive": positive_label}
        results = project.run_suite(datasets=[dataset], **suite_keys)
        assert results.failures.empty
        scores.append(results.scores)
    assert scores[0].equals(scores[1]) and scores[0].equals(scores[2])
    baseline_means = (
        scores[0].query("augmenter == 'none'").groupby(["metric", "classifier"])["value"].mean()
    )
    assert (
        baseline_means["roc_auc"].min() > 0.7
        and baseline_means["recall"]["FixedThresholdClassifier"] > 0.8
    )


def test_class_weights_apply_once_and_reach_meta_estimators(project):
    frame = make_clinic_frame().drop(columns="smoker").fillna(120)
    frame["pressure"] = (frame["pressure"] - 120).round() / 10
    project.write_dataset(frame)
    balanced_entry = LOGISTIC_ENTRY | {"params": {"class_weight": "balanced"}}
    voter_entries = [LOGISTIC_ENTRY, {"use": "sklearn.naive_bayes.GaussianNB"}]
    scaler_entry = {"use": "sklearn.preprocessing.MinMaxScaler"}
    results = project.run_suite(
        augmenters=["class_weight"],
        classifiers=[
            balanced_entry | {"label": "balanced"},
            {
                "use": "sklearn.pipeline.Pipeline",
                "params": {"steps": [scaler_entry, balanced_entry]},
            },
            {
                "use": "sklearn.ensemble.VotingClassifier",
                "params": {"estimators": voter_entries, "voting": "soft"},
            },
            "knn",
        ],
        preprocess={"scale": "none"},
    )
    X = frame[["marker", "pressure"]].to_numpy()
    y = (frame["outcome"] == "ill").to_numpy(int)
    voting_classifier = VotingClassifier(
        [("a", LogisticRegression()), ("b", GaussianNB())], voting="soft"
    )
    reference_estimators = {
        "balanced": (LogisticRegression(), "sample_weight"),
        "Pipeline": (
            make_pipeline(MinMaxScaler(), LogisticRegression()),
            "logisticregression__sample_weight",
        ),
        "VotingClassifier": (voting_classifier, "sample_weight"),
    }
    for label, (model, keyword) in reference_estimators.items():
        expected = np.zeros(90)
        for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            model.fit(X[train], y[train], **{keyword: compute_sample_weight("balanced", y[train])})
            expected[test] = model.predict_proba(X[test])[:, 1]
        assert get_probabilities(results, "class_weight", label) == pytest.approx(
            expected, abs=1e-6
        )
    expected_probabilities = get_probabilities(results, "none", "balanced")
    assert get_probabilities(results, "class_weight", "balanced") == pytest.approx(
        expected_probabilities, abs=1e-6
    )
    assert [(skipped.augmenter, skipped.classifier) for skipped in results.manifest.left_out] == [
        ("class_weight", "knn")
    ]


def test_synthetic_rows_do_not_depend_on_positive_class(project):
    suite_keys = {
        "augmenters": ["smote", {"use": "marginals", "rows": [40]}],
        "classifiers": ["knn"],
    }
    probabilities = []
    for positive in ("ill", "well"):
        dataset = {"path": "clinic.csv", "target": "outcome", "positive": positive}
        probabilities.append(
            project.run_suite(datasets=[dataset], **suite_keys).predictions["clinic"]["p_ill"]
        )
    np.testing.assert_allclose(*probabilities)


def make_soft_labeled_rows():
    """Return each row once per class, weighted by a probability whose mean is about 0.2."""
    marker = np.random.default_rng(0).normal(size=300)
    probabilities = expit(1.5 * marker - 2)
    X = np.tile(marker, 2)[:, None]
    return X, np.repeat([0, 1], 300), np.concatenate([1 - probabilities, probabilities])


def fit_weighted(estimator, X, y, weights):
    return estimator.fit(X, y, **prepare_weighted_fit(estimator, y, weights))


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(class_weight="balanced", max_depth=2),
        RandomForestClassifier(20, class_weight="balanced_subsample", max_depth=2, random_state=0),
        BalancedRandomForestClassifier(20, max_depth=2, random_state=0),
        LightGBM(class_weight="balanced", n_estimators=30).build(0),
        LightGBM(is_unbalance=True, n_estimators=30).build(0),
        CatBoost(auto_class_weights="Balanced", iterations=20, learning_rate=0.3).build(0),
    ],
    ids=["tree", "subsample", "sampling", "lightgbm", "is_unbalance", "catboost"],
)
def test_balanced_classifier_with_soft_labels_predicts_equal_class_totals(estimator):
    X, y, weights = make_soft_labeled_rows()
    probabilities = fit_weighted(estimator, X, y, weights).predict_proba(X)[:, 1]
    class_means = np.bincount(y, weights * probabilities) / np.bincount(y, weights)
    assert class_means.mean() == pytest.approx(0.5, abs=0.04)  # About 0.28 without balancing.


@pytest.mark.parametrize(
    "params",
    [{"auto_class_weights": "Balanced"}, {"class_weights": [1, 9]}, {"scale_pos_weight": 9}],
)
def test_catboost_class_weights_are_replaced_by_method_weights(params):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = (X[:, 0] > 0.8).astype(int)
    weights = compute_sample_weight("balanced", y)
    actual = fit_weighted(CatBoost(iterations=3, **params).build(0), X, y, weights)
    expected = CatBoost(iterations=3).build(0).fit(X, y, weights)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_balanced_forest_with_balanced_weights_equals_unweighted_fit():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = (X.sum(axis=1) > 1.2).astype(int)
    forest = BalancedRandomForestClassifier(5, max_depth=1, random_state=0)
    expected = forest.fit(X, y).predict_proba(X)
    actual = fit_weighted(forest, X, y, compute_sample_weight("balanced", y)).predict_proba(X)
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(SelectKBest(k=1), LogisticRegression()),
        make_pipeline(LinearDiscriminantAnalysis(), LogisticRegression()),
        make_pipeline(make_union(MinMaxScaler(), SelectKBest(k=1)), LogisticRegression()),
        CalibratedClassifierCV(KNeighborsClassifier()),
    ],
    ids=["selector", "projection", "union", "wrapper"],
)
def test_soft_labels_with_unweighted_supervised_step_are_not_applicable(estimator):
    _, y, weights = make_soft_labeled_rows()
    with pytest.raises(NotApplicableError, match=r"its step \w+ takes no row weights"):
        prepare_weighted_fit(estimator, y, weights)
    assert prepare_weighted_fit(estimator, y, 1.0 + y)


def test_soft_labels_with_unsupervised_step_reach_only_final_step():
    _, y, weights = make_soft_labeled_rows()
    keywords = prepare_weighted_fit(make_pipeline(MinMaxScaler(), LogisticRegression()), y, weights)
    assert list(keywords) == ["logisticregression__sample_weight"]


def test_lightgbm_small_dataset_splits_on_native_category():
    levels = np.resize(list("ABCDEFG"), 175)
    X = pd.DataFrame({"diagnosis": pd.Categorical(levels)})
    y = np.isin(levels, list("BEG")).astype(int)
    assert np.array_equal(LightGBM(n_estimators=20).build(0).fit(X, y).predict(X), y)

"""Estimators declared in YAML, compared with directly constructed ones on the same folds."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

import bench
from support.projects import GAUSSIAN_NB, make_clinic_frame

HIST_BOOSTING_CLASS_PATH = "sklearn.ensemble.HistGradientBoostingClassifier"
NO_ENCODING = {"preprocess": {"encode": "none"}}


def make_entry(use, label=None, **params):
    return {"use": use, "params": params, **({"label": label} if label else {})}


def make_complete_frame(positive="ill", negative="well"):
    frame = make_clinic_frame(150).dropna().reset_index(drop=True)
    frame["outcome"] = np.where(frame["outcome"] == "ill", positive, negative)
    return frame


def assert_matches_reference(results, frame, X, estimators, augmenter="none", positive="ill"):
    """Assert that fold 1 of each classifier matches the reference estimator with its label.

    Under `class_weight`, each value of `estimators` is (estimator, sample weight keyword).
    """
    assert results.failures.empty, results.failures["message"].tolist()
    predictions = results.predictions["clinic"]
    y = (frame["outcome"] == positive).astype(int)
    predictions = predictions.assign(row=predictions["row"] - predictions["row"].min())
    for label, estimator in estimators.items():
        rows = predictions.query("classifier == @label and augmenter == @augmenter and fold == 1")
        assert len(rows), f"no predictions for classifier {label!r}"
        train_indices = frame.index.difference(rows["row"])
        weights = {}
        if augmenter == "class_weight":
            estimator, keyword = estimator
            weights = {keyword: compute_sample_weight("balanced", y[train_indices])}
        estimator.fit(X.loc[train_indices], y[train_indices], **weights)
        X_test = X.loc[rows["row"]]
        expected_probabilities = estimator.predict_proba(X_test)[:, 1]
        np.testing.assert_allclose(
            rows[f"p_{positive}"], expected_probabilities, atol=1e-5, err_msg=label
        )
        assert np.array_equal(rows["y_pred"] == positive, estimator.predict(X_test) == 1), label


def test_nested_estimators_match_library_and_accept_weights(project, cli):
    project.write_dataset(frame := make_complete_frame().drop(columns="smoker"))
    svc = make_entry("sklearn.svm.SVC", C=2)
    logistic = make_entry("logistic", C=0.5)
    classifiers = [
        make_entry("sklearn.ensemble.BaggingClassifier", "bag", estimator=svc, random_state=3),
        make_entry(
            "sklearn.pipeline.Pipeline",
            "pipe",
            steps=[make_entry("sklearn.decomposition.PCA", n_components=1), logistic],
        ),
        make_entry(
            "sklearn.ensemble.VotingClassifier",
            "vote",
            estimators=[["a", logistic], ["b", {"use": GAUSSIAN_NB}]],
            voting="soft",
        ),
        make_entry("logistic", "weights_itself", class_weight="balanced"),
    ]
    suite = project.write_suite(
        classifiers=classifiers, augmenters=["class_weight"], preprocess={"scale": "none"}
    )
    status, stdout, stderr = cli("run", suite, "--jobs", 0)
    assert status == 0, stdout + stderr

    ridge = LogisticRegression(C=0.5, max_iter=5000)
    reference_estimators = {
        "bag": (BaggingClassifier(SVC(C=2), random_state=3), "sample_weight"),
        "pipe": (make_pipeline(PCA(1), ridge), "logisticregression__sample_weight"),
        "vote": (
            VotingClassifier([("a", ridge), ("b", GaussianNB())], voting="soft"),
            "sample_weight",
        ),
    }
    results = bench.load(project.output_directory)
    X = frame.drop(columns="outcome")
    assert_matches_reference(
        results, frame, X, {label: pair[0] for label, pair in reference_estimators.items()}
    )
    weighted_once = {"weights_itself": (LogisticRegression(max_iter=5000), "sample_weight")}
    assert_matches_reference(
        results, frame, X, reference_estimators | weighted_once, "class_weight"
    )


def test_encode_none_passes_native_categories_to_boosters(project, cli):
    frame = make_complete_frame()
    rng = np.random.default_rng(0)
    wards = np.where(frame["outcome"] == "ill", rng.choice([*"ACEBD"], len(frame)), "")
    frame.insert(0, "ward", np.where(wards == "", rng.choice([*"BDFA"], len(frame)), wards))
    project.write_dataset(frame)
    lightgbm_params = {
        "n_estimators": 10,
        "min_data_per_group": 3,
        "min_child_samples": 5,
        "cat_smooth": 1,
    }
    one_hot = ["levels", {"use": "sklearn.preprocessing.OneHotEncoder"}, ["ward", "smoker"]]
    column_transformer_entry = make_entry(
        "sklearn.compose.ColumnTransformer", transformers=[one_hot]
    )
    classifiers = [
        make_entry("lightgbm", **lightgbm_params),
        make_entry("catboost", iterations=10, random_state=1),
        make_entry(HIST_BOOSTING_CLASS_PATH, "hist", max_iter=10, min_samples_leaf=5),
        make_entry(
            "sklearn.pipeline.Pipeline",
            "by_name",
            steps=[column_transformer_entry, {"use": "logistic"}],
        ),
    ]
    suite = project.write_suite(
        classifiers=[classifier_entry | NO_ENCODING for classifier_entry in classifiers]
    )
    status, stdout, stderr = cli("run", suite, "--jobs", 0)
    assert status == 0, stdout + stderr

    categorical_columns = ["ward", "smoker"]
    catboost_params = {"thread_count": 1, "allow_writing_files": False, "silent": True}
    reference_estimators = {
        "lightgbm": LGBMClassifier(**lightgbm_params, n_jobs=1, verbosity=-1),
        "catboost": CatBoostClassifier(
            10, random_state=1, cat_features=categorical_columns, **catboost_params
        ),
        "hist": HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5),
        "by_name": make_pipeline(
            make_column_transformer((OneHotEncoder(), categorical_columns)), LogisticRegression()
        ),
    }
    X = frame.drop(columns="outcome").astype(dict.fromkeys(categorical_columns, "category"))
    assert_matches_reference(bench.load(project.output_directory), frame, X, reference_estimators)
    assert reference_estimators["hist"].is_categorical_.tolist() == [True, False, False, True]


def test_boosters_accept_special_column_names_and_missing_levels(project):
    project.write_dataset(
        make_clinic_frame().rename(columns={"marker": "a[1]<2: b", "smoker": '{"x", y}'})
    )
    classifiers = [make_entry(name, n_estimators=3) for name in ("lightgbm", "xgboost", "catboost")]
    preprocess = {"encode": "none", "impute": "none"}
    results = project.run_suite(classifiers=classifiers, preprocess=preprocess)
    assert results.failures.empty and results.scores["classifier"].nunique() == 3


@pytest.mark.parametrize(("positive", "negative"), [("a", "b"), ("b", "a")])
def test_parameters_apply_to_positive_class_for_any_labels(project, positive, negative):
    project.write_dataset(frame := make_complete_frame(positive, negative).drop(columns="smoker"))
    lightgbm_params = {"n_estimators": 10, "min_child_samples": 5, "monotone_constraints": [1, 1]}
    threshold_class_path = "sklearn.model_selection.FixedThresholdClassifier"
    results = project.run_suite(
        datasets=[{"path": "clinic.csv", "target": "outcome", "positive": positive}],
        classifiers=[
            make_entry("lightgbm", **lightgbm_params, scale_pos_weight=2),
            make_entry(HIST_BOOSTING_CLASS_PATH, "hist", max_iter=10, monotonic_cst=[1, 1]),
            make_entry(threshold_class_path, "cut", estimator={"use": GAUSSIAN_NB}, threshold=0.2),
            make_entry(
                threshold_class_path,
                "named",
                estimator={"use": GAUSSIAN_NB},
                threshold=0.2,
                pos_label=positive,
            ),
            make_entry("logistic", class_weight={positive: 3}),
        ],
        preprocess={"scale": "none"},
    )
    reference_estimators = {
        "lightgbm": LGBMClassifier(**lightgbm_params, scale_pos_weight=2, n_jobs=1, verbosity=-1),
        "hist": HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[1, 1]),
        **dict.fromkeys(("cut", "named"), FixedThresholdClassifier(GaussianNB(), threshold=0.2)),
        "logistic": LogisticRegression(class_weight={1: 3}, max_iter=5000),
    }
    assert_matches_reference(
        results, frame, frame.drop(columns="outcome"), reference_estimators, positive=positive
    )


def test_monotonic_constraint_follows_feature_after_one_hot_encoding(project):
    frame = make_complete_frame()[["smoker", "marker", "outcome"]]
    project.write_dataset(frame)
    fast_params = {"n_estimators": 10}
    classifiers = [
        make_entry("xgboost", monotone_constraints=[0, 1], **fast_params),
        make_entry(
            "lightgbm", monotone_constraints={"marker": 1}, min_child_samples=2, **fast_params
        ),
        make_entry("catboost", monotone_constraints={"marker": 1}, **fast_params),
        make_entry("random_forest", monotonic_cst={"marker": 1}, **fast_params),
        make_entry(
            HIST_BOOSTING_CLASS_PATH, "hist", monotonic_cst=[0, 1], max_iter=10, min_samples_leaf=2
        )
        | NO_ENCODING,
        make_entry("random_forest", "free", **fast_params),
        make_entry("random_forest", "category", monotonic_cst={"smoker": 1}),
        make_entry("xgboost", "short", monotone_constraints=[1]),
    ]
    results = project.run_suite(classifiers=classifiers)
    failure_messages = results.failures.groupby("classifier")["message"].first()
    assert list(failure_messages.index) == ["category", "short"]
    assert (
        "has no order" in failure_messages["category"]
        and "1 entries for 2 features" in failure_messages["short"]
    )

    rows = results.predictions["clinic"]
    rows = rows.join(frame, on=rows["row"] - rows["row"].min()).sort_values("marker")
    probability_diffs = rows.groupby(["classifier", "fold", "smoker"], observed=True)[
        "p_ill"
    ].diff()
    by_classifier = probability_diffs.groupby(rows["classifier"], observed=True)
    assert (by_classifier.max() > 0).all()
    assert [label for label, min_diff in by_classifier.min().items() if min_diff < 0] == ["free"]


@pytest.mark.parametrize(
    ("classifier", "expected_message"),
    [
        (make_entry(HIST_BOOSTING_CLASS_PATH, categorical_features=[2]), "encode: none"),
        (make_entry("lightgbm", interaction_constraints=[[0, 2]]), "encode: none"),
        ({"use": "logistic", **NO_ENCODING}, "requires a numeric matrix"),
        (
            make_entry(
                "sklearn.ensemble.BaggingClassifier", estimator=make_entry("sklearn.svm.SVC", c=2)
            ),
            "SVC has no parameter 'c'",
        ),
        (make_entry("sklearn.pipeline.Pipeline", steps=[make_entry("sklearn.svm.Svc")]), "'SVC'"),
    ],
)
def test_invalid_estimator_entry_exits_2(project, cli, classifier, expected_message):
    status, _, stderr = cli("run", project.write_suite(classifiers=[classifier]))
    assert status == 2 and expected_message in stderr

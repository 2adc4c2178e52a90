"""The engine's predictions, compared with a reference scikit-learn pipeline."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from bench.engine.tasks.fitting import TrainingSpec
from bench.seeds import derive_seed
from support.projects import GAUSSIAN_NB, make_clinic_frame
from support.sklearn_script import build_reference_pipeline

LOGISTIC_CLASS_PATH = "sklearn.linear_model.LogisticRegression"


def make_features_and_labels():
    frame = make_clinic_frame()
    return frame.drop(columns="outcome"), frame["outcome"].to_numpy(dtype=object)


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [("standard", StandardScaler()), ("minmax", MinMaxScaler()), ("none", "passthrough")],
)
def test_probabilities_and_scores_match_reference_pipeline(project, scale, scaler):
    results = project.run_suite(
        classifiers=[
            {"use": LOGISTIC_CLASS_PATH, "params": {"solver": "newton-cholesky", "tol": 1e-12}}
        ],
        preprocess={"scale": scale},
        cv={"folds": 3, "seeds": [7]},
    )
    X, y = make_features_and_labels()
    model = build_reference_pipeline(
        LogisticRegression(solver="newton-cholesky", tol=1e-12), scaler
    )
    splitter = StratifiedKFold(3, shuffle=True, random_state=7)
    actual = results.predictions["clinic"].sort_values("row")
    expected = cross_val_predict(model, X, y, cv=splitter, method="predict_proba")
    np.testing.assert_allclose(actual[["p_ill", "p_well"]], expected, atol=1e-7)
    assert list(actual["y_true"]) == list(y)

    metric_names = ["roc_auc", "f1_macro", "accuracy"]
    expected_scores = cross_validate(
        model, X, y, cv=splitter, scoring=metric_names, return_train_score=True
    )
    actual_scores = results.scores.groupby("metric")["value"].agg(list)
    for name in metric_names:
        np.testing.assert_allclose(actual_scores[name], expected_scores[f"test_{name}"])
    np.testing.assert_allclose(actual_scores["train_accuracy"], expected_scores["train_accuracy"])


@pytest.mark.parametrize(("metric", "scoring"), [("roc_auc",) * 2, ("brier", "neg_brier_score")])
def test_tuning_matches_grid_search(project, metric, scoring):
    grid = [1, 3, 9, 25]
    results = project.run_suite(
        classifiers=[{"use": "knn", "tune": {"n_neighbors": grid}}], metrics=[metric]
    )
    X, y = make_features_and_labels()
    y = (y == "ill").astype(int)
    expected = []
    for fold, (train, _) in enumerate(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)):
        inner_splitter = StratifiedKFold(
            3, shuffle=True, random_state=derive_seed(0, fold, None, "inner")
        )
        search = GridSearchCV(
            build_reference_pipeline(KNeighborsClassifier(), StandardScaler()),
            {"kneighborsclassifier__n_neighbors": grid},
            scoring=scoring,
            cv=inner_splitter,
        ).fit(X.iloc[train], y[train])
        expected.append(str(grid[search.best_index_]))
    assert list(results.choices.query("step == 'tune'")["choice"]) == expected


def test_tuning_shared_fits_match_separate_fits(project):
    grid = {"max_depth": [1, 4], "n_estimators": [3, 20, 8]}
    forest = {"use": "random_forest", "params": {"random_state": 1}, "tune": grid}
    results = project.run_suite(
        classifiers=[forest], metrics=["brier"], preprocess={"scale": "none"}
    )
    X, y = make_features_and_labels()
    y, expected = (y == "ill").astype(int), np.zeros(len(y))
    for fold, (train, test) in enumerate(
        StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)
    ):
        search = GridSearchCV(
            build_reference_pipeline(RandomForestClassifier(random_state=1), "passthrough"),
            {f"randomforestclassifier__{name}": values for name, values in grid.items()},
            scoring="neg_brier_score",
            cv=StratifiedKFold(3, shuffle=True, random_state=derive_seed(0, fold, None, "inner")),
        )
        expected[test] = search.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])[:, 1]
    np.testing.assert_allclose(results.predictions["clinic"].sort_values("row")["p_ill"], expected)
    # In each outer fold: two depths on three inner folds, and the chosen forest.
    assert results.costs.query("step == 'classify'")["n"].sum() == 3 * (2 * 3 + 1)


def test_feature_selection_interrupted_run_resumes(project, monkeypatch):
    calls = []
    original_method = TrainingSpec.predict_feature_subsets

    def count_and_interrupt(*arguments):
        calls.append(1)
        if len(calls) == interrupt_call_number:
            raise KeyboardInterrupt
        return original_method(*arguments)

    monkeypatch.setattr(TrainingSpec, original_method.__name__, count_and_interrupt)
    project.write_suite(preprocess={"select": "forward"}, cv={"holdout": 0.3, "seeds": [0]})
    interrupt_call_number = 7  # The first inner fold of the last of three rounds.
    with pytest.raises(KeyboardInterrupt):
        project.run_suite()
    resumed = project.run_suite()
    assert len(calls) == 7 + 3
    assert resumed.selection.equals(project.run_suite(cache="empty_cache").selection)


@pytest.mark.parametrize(
    ("direction", "name", "model"),
    [
        ("forward", GAUSSIAN_NB, GaussianNB()),
        ("backward", "logistic", LogisticRegression()),
        ("forward", "knn", KNeighborsClassifier()),
    ],
)
def test_feature_selection_matches_sequential_feature_selector(project, direction, name, model):

    X, y = make_classification(120, 6, n_informative=3, flip_y=0.15, random_state=1)
    project.write_dataset(pd.DataFrame(X, columns=list("abcdef")).assign(outcome=y))
    results = project.run_suite(
        datasets=[{"path": "clinic.csv", "target": "outcome", "group": "none"}],
        preprocess={"scale": "none", "select": {"direction": direction, "features": 3}},
        classifiers=[name],
        metrics=["brier"],
    )
    selected_features = (
        results.choices.query("step == 'select'").groupby("fold")["choice"].agg(list)
    )
    for fold, (train, _) in enumerate(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)):
        inner_splitter = StratifiedKFold(
            3, shuffle=True, random_state=derive_seed(0, fold, None, "inner")
        )
        selector = SequentialFeatureSelector(
            model,
            n_features_to_select=3,
            direction=direction,
            scoring="neg_brier_score",
            cv=inner_splitter,
        ).fit(X[train], y[train])
        assert selected_features[fold] == list(np.array(list("abcdef"))[selector.get_support()])


def test_svm_gives_probabilities_only_with_recalibration(project):
    uncalibrated = project.run_suite(classifiers=["svm"])
    assert not uncalibrated.predictions["clinic"]["is_probability"].any()
    assert uncalibrated.scores.query("metric == 'roc_auc'")["value"].mean() > 0.6
    assert "brier" not in set(uncalibrated.scores["metric"])
    recalibrated = project.run_suite(classifiers=["svm"], recalibrate=True)
    assert recalibrated.scores.query("metric == 'brier'")["value"].between(0, 0.3).sum() == 3


def test_auto_reuses_outer_predictions_of_selected_method(project):
    results = project.run_suite(
        augmenters=["random_under", "smote", "class_weight", "auto"],
        classifiers=["knn", GAUSSIAN_NB],
        metrics=["recall"],
    )
    predictions = results.predictions["clinic"]
    method_names = (
        predictions["augmenter"].astype(str) + " " + predictions["amount"].astype(str)
    ).str.strip()
    choices = results.choices.query("step == 'auto'")
    assert len(choices) == 6 and set(choices["choice"]) != {"none"}
    for choice in choices.itertuples():
        is_same_split = (predictions["classifier"] == choice.classifier) & (
            predictions["fold"] == choice.fold
        )
        expected, actual = (
            predictions[is_same_split & (method_names == method_name)]["p_ill"]
            for method_name in (choice.choice, "auto")
        )
        assert list(expected) == list(actual) != []
    assert [(skipped.augmenter, skipped.classifier) for skipped in results.manifest.left_out] == [
        ("class_weight", "knn")
    ]
    assert results.failures.empty


def test_learning_curve_subsamples_training_rows_and_keeps_test_rows(project):
    full_results = project.run_suite(augmenters=["random_over"])
    curve_results = project.run_suite(
        augmenters=["random_over"], cv={"folds": 3, "seeds": [0], "train_rows": [15, 45]}
    )
    real_counts = curve_results.augmentation.query("augmenter == 'none'").groupby(
        ["train_rows", "class"]
    )["real"]
    assert real_counts.agg(set).to_dict() == {
        (15, "ill"): {5},
        (15, "well"): {10},
        (45, "ill"): {15},
        (45, "well"): {30},
    }
    test_row_sets = [
        set(
            zip(
                results.predictions["clinic"]["fold"],
                results.predictions["clinic"]["row"],
                strict=True,
            )
        )
        for results in (full_results, curve_results)
    ]
    assert test_row_sets[0] == test_row_sets[1]
    assert curve_results.manifest.datasets[0].test_to_train == pytest.approx(1 / 2)


def test_amounts_produce_exact_row_counts(project):
    results = project.run_suite(
        augmenters=[
            {"use": "random_over", "rows": [10], "ratio": [0.5], "balance": [0.75]},
            {"use": "random_under", "balance": [0.8]},
            {"use": "imblearn.over_sampling.SMOTE", "balance": [0.9]},
        ]
    )
    counts = results.augmentation.query("augmenter != 'none'")
    assert counts["requested"].equals(counts["produced"])
    produced = (
        counts.query("fold == 0")
        .sort_values("class")
        .groupby(["augmenter", "amount"])["produced"]
        .agg(list)
    )
    assert produced.to_dict() == {
        ("random_over", "rows=10"): [3, 7],
        ("random_over", "ratio=0.5"): [10, 20],
        ("random_over", "balance=0.75"): [10, 0],
        ("random_under", "balance=0.8"): [0, -15],
        ("SMOTE", "balance=0.9"): [16, 0],
    }


def test_class_removed_by_resampler_keeps_probability_column(project):
    frame = make_clinic_frame()
    frame.loc[:14, "outcome"] = "a rare one"
    project.write_dataset(frame)
    project.write_file(
        "drop_class.py",
        """
        import bench

        class DropClass(bench.Resampler):
            name = "drop_class"

            def resample(self, X, y, seed):
                return X[y != "a rare one"], y[y != "a rare one"]
        """,
    )
    results = project.run_suite(
        datasets=[{"path": "clinic.csv", "target": "outcome"}],
        plugins=["drop_class.py"],
        augmenters=["drop_class"],
        classifiers=["xgboost"],
    )
    predictions = results.predictions["clinic"].query("augmenter == 'drop_class'")
    assert (predictions["p_a rare one"] == 0).all() and set(predictions["y_pred"]) == {
        "ill",
        "well",
    }
    assert (predictions["p_ill"] > 0.5).equals(predictions["y_pred"] == "ill")
    assert "class 'a rare one' was removed" in results.warnings["message"].item()

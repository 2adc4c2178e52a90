import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import bench
from support.clinical_cohort import DATASET, make_cohort
from support.projects import Project

SCORE = {"use": "column_score", "label": "Score", "params": {"column": "score", "cutoff": 10}}
AGE_AND_SEX = {"use": "logistic", "label": "Age and sex", "features": ["age", "sex"]}
SUITE = {
    "datasets": [DATASET | {"drop": ["score"], "test": {"by": "ward", "from": 3}}],
    "augmenters": ["smote"],
    "thresholds": [0.3],
    "cv": {"seeds": [0, 1]},
}
COHORT = make_cohort()
TEST_ROWS = COHORT[COHORT["ward"] == 3]


@pytest.fixture(scope="module")
def cohort_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("comparators"))
    project.write_dataset(COHORT)
    return project


@pytest.fixture(scope="module")
def results(cohort_project):
    recalibrated = SCORE | {"label": "Recalibrated", "recalibrate": True}
    classifiers = [SCORE, AGE_AND_SEX, "logistic", recalibrated]
    output_directory = cohort_project.directory / "comparators"
    return cohort_project.run_suite(out=output_directory, classifiers=classifiers, **SUITE)


def get_predictions(results, classifier):
    predictions = results.predictions["clinic"]
    return predictions.query("classifier == @classifier and augmenter == 'none' and seed == 0")


def test_column_score_uses_dropped_column_unchanged(results):
    predictions = get_predictions(results, "Score")
    assert predictions["p_1"].tolist() == TEST_ROWS["score"].tolist()
    assert (predictions["y_pred"] == "1").tolist() == (TEST_ROWS["score"] >= 10).tolist()
    assert not predictions["is_probability"].any()
    assert "score" not in results.manifest.datasets[0].features


def test_column_score_with_recalibration_keeps_ranking_and_gives_probabilities(results):
    predictions = get_predictions(results, "Recalibrated")
    assert predictions["is_probability"].all()
    expected = roc_auc_score(TEST_ROWS["died"], TEST_ROWS["score"])
    assert roc_auc_score(TEST_ROWS["died"], predictions["p_1"]) == pytest.approx(expected)


def test_comparator_runs_only_without_augmentation(results):
    assert results.failures.empty
    classifiers = results.scores.groupby("augmenter")["classifier"].unique()
    assert set(classifiers["smote"]) == {"logistic"}
    assert len(classifiers["none"]) == 4


def test_comparator_with_features_matches_dataset_with_those_features(cohort_project, results):
    dataset = SUITE["datasets"][0] | {"features": ["age", "sex"]}
    for suite in (
        SUITE | {"datasets": [dataset], "classifiers": [AGE_AND_SEX | {"features": None}]},
        SUITE | {"classifiers": [AGE_AND_SEX]},
    ):
        reference = cohort_project.run_suite(**suite)
        assert "smote" in set(reference.scores["augmenter"])
        expected = get_predictions(reference, "Age and sex")["p_1"]
        np.testing.assert_allclose(get_predictions(results, "Age and sex")["p_1"], expected)


def test_fit_of_comparator_needs_only_its_columns(cohort_project):
    suite = cohort_project.write_suite(classifiers=["logistic", AGE_AND_SEX], **SUITE)
    model = bench.fit(suite, classifier="Age and sex", cache=cohort_project.cache_directory, jobs=0)
    assert model.predict_proba(pd.DataFrame({"age": [50], "sex": ["F"]})).shape == (1, 2)


def test_column_score_without_cutoff_predicts_training_prevalence(cohort_project):
    classifier = {"use": "column_score", "params": {"column": "crp", "higher_is_positive": False}}
    results = cohort_project.run_suite(**SUITE | {"classifiers": [classifier]})
    training_rows = COHORT[COHORT["ward"] < 3]
    cutoff = float(results.choices.query("setting == 'cutoff'")["choice"].iloc[0])
    assert (training_rows["crp"] <= cutoff).sum() == training_rows["died"].sum()


@pytest.mark.parametrize(
    ("classifier", "expected"),
    [
        (AGE_AND_SEX | {"features": ["agee"]}, "named 'agee'. Did you mean 'age'"),
        (AGE_AND_SEX | {"features": ["died"]}, "named 'died'"),
        (SCORE | {"params": {"column": "pain"}}, "Score needs a numeric column, but 'pain'"),
        (SCORE | {"features": ["age"]}, "takes no `features`"),
    ],
)
def test_comparator_with_invalid_column_raises_input_error(cohort_project, classifier, expected):
    with pytest.raises(bench.InputError, match=expected):
        cohort_project.run_suite(classifiers=["logistic", classifier], **SUITE)


def test_comparators_leave_other_results_unchanged(cohort_project, results):
    expected = cohort_project.run_suite(classifiers=["logistic"], **SUITE)
    for name in ("verdicts", "best", "augmentation", "coefficients"):
        assert len(getattr(expected, name))
        pd.testing.assert_frame_equal(getattr(results, name), getattr(expected, name))
    actual_means, expected_means = (
        run.means.query("classifier == '' and metric != 'train_accuracy'").reset_index(drop=True)
        for run in (results, expected)
    )
    pd.testing.assert_frame_equal(actual_means, expected_means)


def test_comparators_table_matches_delong_and_net_benefit(results):
    table = results.comparators.set_index(["comparator", "metric"])
    y = TEST_ROWS["died"].to_numpy() == 1
    scores = np.array([get_predictions(results, name)["p_1"] for name in ("logistic", "Score")])
    wins = (1 + np.sign(scores[:, y, None] - scores[:, None, ~y])) / 2
    placements = [np.subtract(*wins.mean(axis)) for axis in (1, 2)]
    error = np.sqrt(sum(values.var(ddof=1) / len(values) for values in placements))
    auc = table.loc["Score", "roc_auc"]
    assert auc["diff"] == pytest.approx(placements[0].mean())
    assert (auc["ci_high"] - auc["ci_low"]) / 2 == pytest.approx(1.96 * error, rel=0.05)

    net_benefits = [
        (get_predictions(results, name)["p_1"].to_numpy() >= 0.3) * np.where(y, 1, -0.3 / 0.7)
        for name in ("logistic", "Age and sex")
    ]
    differences = np.subtract(*net_benefits)
    net_benefit = table.loc["Age and sex", "net_benefit"]
    assert net_benefit["diff"] == pytest.approx(differences.mean())
    expected_width = 2 * 1.96 * differences.std(ddof=1) / np.sqrt(len(y))
    assert net_benefit["ci_high"] - net_benefit["ci_low"] == pytest.approx(expected_width, rel=0.1)
    assert ("Score", "net_benefit") not in table.index

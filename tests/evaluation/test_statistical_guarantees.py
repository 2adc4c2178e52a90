"""End-to-end tests of statistical guarantees."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, f1_score, roc_auc_score

import bench

SIMULATION_PATH = Path(__file__).parents[2] / "benchmarks" / "null_simulation.py"
simulation = SimpleNamespace(**runpy.run_path(str(SIMULATION_PATH)))


def run_suite(directory, X, is_positive, **suite_keys):
    data = pd.DataFrame(X).add_prefix("x").assign(ill=np.where(is_positive, "yes", "no"))
    suite = {"datasets": [{"data": data, "target": "ill"}], "cv": {"seeds": [0]}} | suite_keys
    suite["report"] = {"bootstrap": 0}
    results = bench.run(
        suite, out=directory / "out", cache=directory / "cache", jobs=0, report=False
    )
    assert results.failures.empty
    return results


def list_diagnosed_augmenters(results, kind):
    return list(results.diagnostics.loc[results.diagnostics["kind"] == kind, "augmenter"])


def compute_mean_scores(results, metric):
    return results.scores[results.scores["metric"] == metric].groupby("augmenter")["value"].mean()


@pytest.fixture(scope="module")
def cohort():
    """Features and labels drawn from a logistic model with 10% prevalence."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    return X, rng.random(4000) < expit(0.5 * X.sum(1) - 2.57)


@pytest.fixture(scope="module")
def smote_results(cohort, tmp_path_factory):
    return run_suite(
        tmp_path_factory.mktemp("run"), *cohort, augmenters="smote", classifiers="logistic"
    )


def test_smote_forest_pure_noise_scores_at_chance(tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 20))
    forest = {"use": "random_forest", "params": {"n_estimators": 40}}
    results = run_suite(tmp_path, X, np.arange(400) < 48, augmenters="smote", classifiers=forest)
    assert compute_mean_scores(results, "roc_auc")["smote"] == pytest.approx(0.5, abs=0.12)


def test_smote_shifts_calibration_intercept_to_prevalence_log_odds(smote_results):
    intercept = compute_mean_scores(smote_results, "calibration_intercept")
    assert intercept["none"] == pytest.approx(0, abs=0.05)
    assert intercept["smote"] == pytest.approx(logit(0.1), abs=0.15)
    assert list_diagnosed_augmenters(smote_results, "miscalibration") == ["smote"]


def test_recalibration_restores_calibration_and_preserves_auc(smote_results, cohort, tmp_path):
    suite_keys = {"augmenters": "smote", "classifiers": "logistic", "recalibrate": True}
    results = run_suite(tmp_path, *cohort, **suite_keys)
    assert compute_mean_scores(results, "calibration_intercept")["smote"] == pytest.approx(
        0, abs=0.05
    )
    assert compute_mean_scores(results, "calibration_slope")["smote"] == pytest.approx(1, abs=0.1)
    assert list(compute_mean_scores(results, "roc_auc")) == pytest.approx(
        list(compute_mean_scores(smote_results, "roc_auc"))
    )
    assert list_diagnosed_augmenters(results, "miscalibration") == []


def test_stored_scores_match_sklearn_on_stored_predictions(smote_results):
    (predictions,) = bench.load(smote_results.folder).predictions.values()
    scores = smote_results.scores.set_index(["augmenter", "fold", "metric"])["value"].to_dict()
    folds = predictions.groupby(["augmenter", "fold"], observed=True)
    assert folds.size().to_dict() == {
        (augmenter, fold): 800 for augmenter in ("none", "smote") for fold in range(5)
    }
    for (augmenter, fold), fold_predictions in folds:
        is_positive = fold_predictions["y_true"] == "yes"
        expected = {
            "roc_auc": roc_auc_score(is_positive, fold_predictions["p_yes"]),
            "brier": brier_score_loss(is_positive, fold_predictions["p_yes"]),
            "f1": f1_score(is_positive, fold_predictions["y_pred"] == "yes"),
        }
        assert {name: scores[augmenter, fold, name] for name in expected} == pytest.approx(expected)


def test_rare_outcome_reports_miscalibration_but_not_ceiling(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 3))
    suite_keys = {
        "augmenters": {"use": "random_over", "balance": [0.05]},
        "classifiers": "logistic",
    }
    results = run_suite(
        tmp_path, X, rng.random(8000) < expit(0.5 * X[:, 0] - 5), **suite_keys, metrics=["brier"]
    )
    assert list_diagnosed_augmenters(results, "miscalibration") == ["random_over"]
    assert list_diagnosed_augmenters(results, "near_ceiling") == []
    assert list_diagnosed_augmenters(results, "no_positive_predictions") == ["none"]
    assert list(results.verdicts["verdict"]) == ["harms"]


def test_compare_test_nadeau_bengio_sets_primary_p_value(tmp_path, cohort):
    suite_keys = {"augmenters": "random_under", "classifiers": "logistic"}
    results = run_suite(
        tmp_path,
        *(array[:300] for array in cohort),
        **suite_keys,
        compare={"test": "nadeau_bengio"},
    )
    assert bench.load(results.folder).manifest.datasets[0].test == "nadeau_bengio"
    assert not results.verdicts.empty
    assert list(results.verdicts["p"]) == pytest.approx(list(results.verdicts["p_nadeau_bengio"]))


def test_simulation_controls_false_positives_and_detects_planted_gain():
    null_outcomes = simulation.run_noise_study(4)
    assert len(null_outcomes["any false headline on AUC"]) == len(null_outcomes["best helps"]) == 4
    assert (
        null_outcomes["any false headline on AUC"].sum() <= 1
        and not null_outcomes["best helps"].any()
    )
    assert (
        null_outcomes["corrected best with"].mean() < null_outcomes["apparent best"].mean() - 0.02
    )
    assert simulation.run_planted_effect_study(2, 0.25, 1500, 50)["helps"].tolist() == [True, True]


def test_auto_on_noise_stays_at_chance_while_apparent_best_is_biased():
    outcomes = simulation.run_selection_study(8, auto_dataset_count=8)
    assert outcomes["auto"].mean() == pytest.approx(0.5, abs=0.06)
    assert outcomes["apparent best"].mean() > max(0.5, outcomes["auto"].mean()) + 0.04

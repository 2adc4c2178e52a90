"""Validation designs and subgroups, compared with a reference scikit-learn pipeline."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

from support.projects import make_clinic_frame
from support.sklearn_script import LOGISTIC_ENTRY, build_reference_logistic

FRAME = make_clinic_frame(360)
IS_ILL = (FRAME["outcome"] == "ill").to_numpy()
ROW_INDICES = np.arange(360)
SITES = np.resize(["east", "north", "south"], 360)
VISIT_DATES = pd.Timestamp("2019-01-01") + pd.to_timedelta(
    np.random.default_rng(1).permutation(360), "D"
)


def run_design(project, frame=FRAME, cv=None, **dataset_options):
    project.write_dataset(frame)
    results = project.run_suite(
        datasets=[{"path": "clinic.csv", "target": "outcome", "positive": "ill"} | dataset_options],
        classifiers=[LOGISTIC_ENTRY],
        augmenters=["class_weight"],
        metrics=["roc_auc", "brier"],
        cv={"seeds": [0]} | (cv or {}),
    )
    assert results.failures.empty
    return results


def compute_reference_probabilities(splits):
    probabilities = np.full(360, np.nan)
    for train, test in splits:
        model = build_reference_logistic().fit(FRAME.iloc[train], IS_ILL[train])
        probabilities[test] = model.predict_proba(FRAME.iloc[test])[:, 1]
    return probabilities


def get_baseline_predictions(results):
    return results.predictions["clinic"].query("augmenter == 'none'").sort_values("row")


def assert_estimates(results, subgroup, row_selector, probabilities):
    estimates = results.estimates.query("augmenter == 'none' and subgroup == @subgroup")
    estimates = estimates.set_index("metric")
    for name, metric in {"roc_auc": roc_auc_score, "brier": brier_score_loss}.items():
        estimate = estimates.loc[name]
        assert estimate["value"] == pytest.approx(
            metric(IS_ILL[row_selector], probabilities[row_selector]), abs=1e-6
        )
        assert estimate["ci_low"] < estimate["value"] < estimate["ci_high"]
        assert (estimate["rows"], estimate["events"]) == (
            len(IS_ILL[row_selector]),
            IS_ILL[row_selector].sum(),
        )


def assert_matches_reference_split(results, train, test):
    probabilities = compute_reference_probabilities([(train, test)])
    np.testing.assert_allclose(
        get_baseline_predictions(results)["p_ill"], probabilities[test], atol=1e-7
    )
    assert_estimates(results, "", test, probabilities)
    assert results.verdicts["ci_low"].notna().all() and (results.verdicts["verdict"] != "").all()


def test_holdout_matches_sklearn(project):
    results = run_design(project, cv={"holdout": 0.25})
    test = get_baseline_predictions(results)["row"].to_numpy()
    assert (len(test), IS_ILL[test].sum()) == (90, 30)
    assert_matches_reference_split(results, np.setdiff1d(ROW_INDICES, test), test)


def test_external_validation_matches_sklearn(project):
    FRAME[240:].iloc[:, ::-1].to_csv("other.csv", index=False)
    results = run_design(project, FRAME[:240], test={"path": "other.csv"})
    assert list(get_baseline_predictions(results)["row"]) == list(range(120))
    assert_matches_reference_split(results, ROW_INDICES[:240], ROW_INDICES[240:])


def test_temporal_validation_matches_sklearn(project):
    results = run_design(
        project, FRAME.assign(seen=VISIT_DATES), test={"by": "seen", "from": "2019-09-01"}
    )
    is_later = VISIT_DATES >= "2019-09-01"
    assert_matches_reference_split(results, ROW_INDICES[~is_later], ROW_INDICES[is_later])


def test_leave_one_site_out_matches_sklearn(project):
    results = run_design(project, FRAME.assign(site=SITES), test={"by": "site"})
    probabilities = compute_reference_probabilities(LeaveOneGroupOut().split(FRAME, groups=SITES))
    np.testing.assert_allclose(get_baseline_predictions(results)["p_ill"], probabilities, atol=1e-7)
    for site in ("east", "north", "south"):
        assert_estimates(results, f"site={site}", site == SITES, probabilities)


def test_subgroup_estimates_under_cross_validation_match_sklearn(project):
    results = run_design(project, subgroups=["smoker", {"pressure": [120]}])
    probabilities = compute_reference_probabilities(
        StratifiedKFold(5, shuffle=True, random_state=0).split(FRAME, IS_ILL)
    )
    np.testing.assert_allclose(get_baseline_predictions(results)["p_ill"], probabilities, atol=1e-7)
    subgroup_masks = {
        "smoker=yes": FRAME["smoker"] == "yes",
        "smoker=no": FRAME["smoker"] == "no",
        "pressure<120": FRAME["pressure"] < 120,
        "pressure>=120": FRAME["pressure"] >= 120,
    }
    for name, row_mask in subgroup_masks.items():
        assert_estimates(results, name, row_mask.to_numpy(), probabilities)
    assert set(subgroup_masks) <= set(results.subgroup_effects["subgroup"])


def test_infeasible_training_size_is_skipped_and_reported(project):
    FRAME.to_csv("large.csv", index=False)
    target_options = {"target": "outcome", "positive": "ill"}
    results = project.run_suite(
        datasets=[{"path": name} | target_options for name in ("clinic.csv", "large.csv")],
        augmenters=["random_over"],
        cv={"folds": 3, "seeds": [0], "train_rows": [30, 200, "all"]},
        report=True,
    )
    sizes = results.scores.fillna({"train_rows": 0}).groupby("dataset")["train_rows"].agg(set)
    assert sizes.to_dict() == {"clinic": {30, 0}, "large": {30, 200, 0}}
    assert [dataset.skipped_rows for dataset in results.manifest.datasets] == [[200], []]
    assert (
        "200" in (project.output_directory / "summary.md").read_text().partition("## Warnings")[2]
    )

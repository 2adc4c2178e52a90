"""Pooled metrics and their intervals, and verdicts about random methods on a fixed test set."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import bench
from bench.designs.external import ExternalValidation
from bench.designs.leave_one_site_out import LeaveOneSiteOut
from bench.stats.held_out import Split
from support.synthetic_runs import SimulatedStudy, evaluate_studies

SKLEARN_METRICS = {
    "ppv": lambda rows: sk.precision_score(rows.y_true, rows.y_pred, pos_label="1"),
    "f1_macro": lambda rows: sk.f1_score(rows.y_true, rows.y_pred, average="macro"),
    "auprc": lambda rows: sk.average_precision_score(rows.y_true, rows.p_1, pos_label="1"),
}


@pytest.fixture(scope="module")
def rare_event_runs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rare_events")
    y = (np.arange(300) < 15).astype(int)
    values = np.random.default_rng(1).normal(size=(300, 3)) + y[:, None]
    suite = {
        "datasets": [{"data": pd.DataFrame(values, columns=[*"abc"]).assign(y=y), "target": "y"}],
        "augmenters": ["class_weight", "random_under"],
        "classifiers": ["logistic"],
        "report": {"bootstrap": 0},
        "metrics": list(SKLEARN_METRICS),
        "thresholds": [0.5],
    }
    return {
        name: bench.run(
            suite | {"cv": {"seeds": [0, 1]} | cv},
            directory / name,
            directory / "cache",
            jobs=0,
            report=False,
        )
        for name, cv in {"pooled": {}, "folds": {"aggregate": "folds"}}.items()
    }


def get_values(table, metric, column="value"):
    return table[table["metric"] == metric].groupby("augmenter")[column].first().to_dict()


@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
@pytest.mark.parametrize("metric", SKLEARN_METRICS)
@pytest.mark.parametrize(("aggregate", "keys"), [("pooled", ["seed"]), ("folds", ["seed", "fold"])])
def test_aggregate_reported_tables_match_sklearn(rare_event_runs, aggregate, keys, metric):
    results = rare_event_runs[aggregate]
    (predictions,) = results.predictions.values()
    predictions = predictions.astype({"y_true": str, "y_pred": str, "augmenter": str})
    groups = predictions.groupby(["augmenter", *keys])[["y_true", "y_pred", "p_1"]]
    scores = groups.apply(SKLEARN_METRICS[metric])
    expected = scores.groupby("augmenter").mean().to_dict()
    assert get_values(results.estimates, metric) == pytest.approx(expected)
    assert get_values(results.means, metric) == pytest.approx(expected)
    for table in (results.verdicts, results.means):
        actual = get_values(table, metric, "diff")["class_weight"]
        assert actual == pytest.approx(expected["class_weight"] - expected["none"])


@pytest.mark.parametrize("aggregate", ["pooled", "folds"])
def test_ppv_has_one_value_in_every_table(rare_event_runs, aggregate):
    results = rare_event_runs[aggregate]
    thresholds = results.thresholds.set_index("augmenter")
    for column, suffix in (("value", ""), ("ci_low", "_ci_low"), ("ci_high", "_ci_high")):
        expected = get_values(results.estimates, "ppv", column)
        assert thresholds[f"ppv{suffix}"].to_dict() == pytest.approx(expected)
    actual = get_values(results.class_means.query("`class` == '1'"), "precision")
    assert actual == pytest.approx(get_values(results.estimates, "ppv"))


def test_aggregate_leaves_scores_table_unchanged(rare_event_runs):
    pooled, folds = rare_event_runs.values()
    pd.testing.assert_frame_equal(pooled.scores, folds.scores)
    assert get_values(pooled.means, "ppv")["none"] > get_values(folds.means, "ppv")["none"] + 0.1


def test_pooled_precision_curve_has_area_of_reported_auprc(rare_event_runs):
    results = rare_event_runs["pooled"]
    (curves,) = results.curves.values()
    actual = {curve["augmenter"]: np.mean(curve["precision"][1:]) for curve in curves}
    assert actual == pytest.approx(get_values(results.estimates, "auprc"), abs=0.01)


def test_manifest_marks_random_methods(rare_event_runs):
    assert [method.is_random for method in rare_event_runs["pooled"].manifest.arms] == [0, 0, 1]


def test_pooled_accuracy_with_equal_folds_matches_fold_average():
    study = SimulatedStudy().add_combination("none").add_combination("a", failed_splits=[2])
    pooled, folds = (
        evaluate_studies(study, metrics=["accuracy"], aggregate=aggregate)["verdicts"]
        for aggregate in ("pooled", "folds")
    )
    pd.testing.assert_frame_equal(pooled, folds, atol=1e-6)


def test_estimates_without_positive_predictions_allow_for_unobserved_ones():
    study = SimulatedStudy((180, 20))
    study.add_combination("none", [np.tile([0.9, 0.1], (40, 1))] * 10)
    metrics = ["sensitivity", "g_mean", "f1", "ppv"]
    tables = evaluate_studies(study, metrics=metrics, aggregate="pooled", thresholds=[0.5])
    upper_bounds = tables["estimates"].set_index("metric")["ci_high"]
    wilson_bound = stats.binomtest(0, 20).proportion_ci(method="wilson").high
    expected = wilson_bound, np.sqrt(wilson_bound), 2 * wilson_bound / (1 + wilson_bound), np.nan
    assert tuple(upper_bounds[metrics]) == pytest.approx(expected, nan_ok=True)
    assert np.isnan(get_values(tables["estimates"], "ppv")["none"])
    (row,) = tables["thresholds"].itertuples()
    assert row.net_benefit_ci_low < row.net_benefit == 0 < row.net_benefit_ci_high


def build_fixed_test_study(seeds, counts=(300, 300)):
    """Return a study in which every seed tests all rows."""
    study = SimulatedStudy(counts, seeds=seeds)
    study.design = ExternalValidation(seeds=seeds, train=1, tested=sum(counts), file="other.csv")
    study.record = study.record.model_copy(update={"design": study.design, "test": "test_rows"})
    study.splits = [Split(seed, 0, np.arange(1), np.arange(sum(counts))) for seed in seeds]
    return study


def test_net_benefit_interval_on_fixed_test_set_matches_standard_error_of_mean():
    study = build_fixed_test_study([0]).add_combination("none")
    (row,) = evaluate_studies(study, thresholds=[0.3], aggregate="pooled")[
        "thresholds"
    ].itertuples()
    ((y, scores),) = study.list_seed_predictions("none")
    benefits = (scores[:, 1] >= 0.3) * np.where(y, 1, -0.3 / 0.7)
    expected = stats.t.interval(0.95, 299, benefits.mean(), stats.sem(benefits))
    assert (row.net_benefit_ci_low, row.net_benefit_ci_high) == pytest.approx(expected)


def test_fixed_test_set_dominant_seed_variance_has_seed_degrees_of_freedom():
    study = build_fixed_test_study([0, 1, 2])
    for method, signals in (("none", [1, 1, 1]), ("a", [1.2, 2, 3])):
        scores = [study.simulate_probabilities(signal, 0, 0.1)[0] for signal in signals]
        study.add_combination(method, scores)
    (row,) = evaluate_studies(study, metrics=["brier"])["verdicts"].itertuples()
    assert row.df == pytest.approx(2, abs=0.01)
    assert row.verdict == "inconclusive"


@pytest.mark.parametrize(("seeds", "expected"), [([0], ""), ([0, 1, 2], "helps")])
def test_fixed_test_set_random_method_needs_several_seeds(seeds, expected):
    study = build_fixed_test_study(seeds).add_combination("none")
    study.add_combination("random", study.simulate_probabilities(3))
    study.add_combination("deterministic", study.simulate_probabilities(2))
    tables = evaluate_studies(study, random_methods=["random"])
    for name in ("verdicts", "comparisons", "augmenter_effects"):
        assert list(tables[name]["verdict"]) == [expected, "helps"]
        assert (tables[name]["ci_low"] > 0).all()
    assert list(tables["best"]["verdict"]) == [expected]


def test_two_sites_give_site_means_with_interval_of_their_rows():
    study = SimulatedStudy((1000, 1000), seeds=[0], folds=2)
    study.design = LeaveOneSiteOut(seeds=[0], column="site", sites=["a", "b"])
    test_name = study.design.select_test("row_influence")
    study.record = study.record.model_copy(update={"design": study.design, "test": test_name})
    first_scores, second_scores = study.simulate_probabilities()
    shifted_scores = second_scores @ [[0.5, 0.5], [0, 1]]
    study.add_combination("none", [first_scores, shifted_scores])
    estimates = evaluate_studies(study, metrics=["f1"], aggregate="pooled")["estimates"]
    values = estimates.pivot(index="metric", columns="subgroup", values="value")
    assert len(values) > 4
    assert values[""].to_numpy() == pytest.approx(values[["site=a", "site=b"]].mean(axis=1))
    aucs = estimates.query("metric == 'roc_auc'")
    overall_width, *site_widths = aucs["ci_high"] - aucs["ci_low"]
    assert overall_width == pytest.approx(np.hypot(*site_widths) / 2, rel=0.01)


def test_pooled_label_interval_few_groups_exceeds_fold_average_interval():
    study = SimulatedStudy(group_size=8).add_combination("none").add_combination("a")
    pooled_row, folds_row = (
        evaluate_studies(study, metrics=["accuracy"], aggregate=aggregate)["verdicts"].iloc[0]
        for aggregate in ("pooled", "folds")
    )
    pooled_width, folds_width = (row["ci_high"] - row["ci_low"] for row in (pooled_row, folds_row))
    assert pooled_width > 1.1 * folds_width

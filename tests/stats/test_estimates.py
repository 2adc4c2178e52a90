"""Tests of per-combination intervals, fixed test sets, subgroups and selection bias correction."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

from support.synthetic_runs import SimulatedStudy, evaluate_studies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ONE_SPLIT = {"holdout": 0.5, "seeds": [0]}


def get_test_predictions(study, *methods):
    y = study.y[study.splits[0].test_indices]
    return y, *(study.scores[method, "c"][0][:, 1] for method in methods)


def get_estimates(tables, method="none", subgroup=""):
    rows = tables["estimates"].query("augmenter == @method and subgroup == @subgroup")
    return rows.set_index("metric")


def compute_delong_error(y, *probability_arrays):
    """Return DeLong's standard error of one AUC, or of the difference between two."""
    pair_kernels = [
        np.sign(probabilities[y == 1, None] - probabilities[y == 0]) / 2
        for probabilities in probability_arrays
    ]
    pair_kernels = pair_kernels[0] - sum(pair_kernels[1:])
    return np.hypot(stats.sem(pair_kernels.mean(0)), stats.sem(pair_kernels.mean(1)))


def test_single_holdout_matches_delong_and_paired_t_test():
    study = SimulatedStudy((400, 200), **ONE_SPLIT)
    tables = evaluate_studies(
        study.add_combination("none").add_combination("a", study.simulate_probabilities(2)),
        metrics=["roc_auc", "brier"],
    )
    y, baseline_probabilities, treatment_probabilities = get_test_predictions(study, "none", "a")
    auc, brier = tables["verdicts"].itertuples()
    assert (auc.n, auc.verdict, brier.verdict) == (1, "helps", "helps")
    assert auc.diff / auc.t == pytest.approx(
        compute_delong_error(y, treatment_probabilities, baseline_probabilities), rel=0.005
    )
    t_test = stats.ttest_rel((treatment_probabilities - y) ** 2, (baseline_probabilities - y) ** 2)
    assert (brier.t, brier.p) == pytest.approx((t_test.statistic, t_test.pvalue), rel=1e-4)
    assert np.isnan([auc.p_plain, auc.p_nadeau_bengio]).all()


def test_fixed_test_set_groups_match_cluster_robust_interval():
    study = (
        SimulatedStudy((400, 200), group_size=4, **ONE_SPLIT)
        .add_combination("none")
        .add_combination("a")
    )
    y, baseline_probabilities, treatment_probabilities = get_test_predictions(study, "none", "a")
    covariance_options = {"groups": study.groups[study.splits[0].test_indices]}
    fit = OLS(
        (treatment_probabilities - y) ** 2 - (baseline_probabilities - y) ** 2, np.ones(len(y))
    ).fit("pinv", "cluster", covariance_options, True)
    (row,) = evaluate_studies(study, metrics=["brier"])["verdicts"].itertuples()
    assert (row.ci_low, row.ci_high) == pytest.approx(fit.conf_int()[0], rel=1e-4)


def test_fixed_test_set_intervals_match_delong_wilson_and_sandwich():
    study = SimulatedStudy((800, 400), **ONE_SPLIT).add_combination("none")
    estimates = get_estimates(evaluate_studies(study, metrics=["sensitivity"]))
    bounds = {name: (row.ci_low, row.ci_high) for name, row in estimates.iterrows()}
    y, probabilities = get_test_predictions(study, "none")
    assert (set(estimates["rows"]), set(estimates["events"])) == ({600}, {200})
    assert np.diff(bounds["roc_auc"]) == pytest.approx(
        3.92 * compute_delong_error(y, probabilities), rel=0.01
    )
    wilson = proportion_confint(np.sum(probabilities[y == 1] > 0.5), 200, method="wilson")
    assert bounds["sensitivity"] == pytest.approx(wilson, abs=0.001)
    ones = np.ones(len(y))
    for name, model in {
        "calibration_intercept": GLM(y, ones, Binomial(), offset=logit(probabilities)),
        "calibration_slope": GLM(y, np.column_stack([ones, logit(probabilities)]), Binomial()),
    }.items():
        assert bounds[name] == pytest.approx(model.fit(cov_type="HC0").conf_int()[-1], abs=0.002)


def test_intervals_defined_for_perfect_auc_and_missing_for_undefined_ppv():
    study = SimulatedStudy((160, 40), **ONE_SPLIT)
    below_threshold_scores = [
        np.column_stack([1 - scores[:, 1] / 3, scores[:, 1] / 3])
        for scores in study.simulate_probabilities(30)
    ]
    estimates = get_estimates(
        evaluate_studies(
            study.add_combination("none", below_threshold_scores), metrics=["sensitivity", "ppv"]
        )
    )
    low, high = proportion_confint(20, 20, method="wilson")
    assert tuple(estimates.loc["roc_auc", ["value", "ci_low", "ci_high"]]) == pytest.approx(
        (1, low, high)
    )
    assert estimates.loc["sensitivity", "ci_high"] == pytest.approx(1 - low)
    assert np.isnan(estimates.loc["ppv", "ci_high"])


@pytest.mark.parametrize("design", [{}, {"seeds": [0]}, ONE_SPLIT, {"holdout": 0.3}])
def test_intervals_overall_and_subgroup_have_nominal_coverage(design):
    studies = []
    for seed in range(100):
        positive_count = np.random.default_rng(seed).binomial(200, 0.3)
        study_options = {"subgroups": {"g": np.arange(200) < 120}, "folds": 3} | design
        studies.append(
            SimulatedStudy(
                (200 - positive_count, positive_count), str(seed), seed=seed, **study_options
            )
            .add_combination("none")
            .add_combination("a")
        )
    tables = evaluate_studies(*studies)
    estimates = tables["estimates"].query("metric != 'mean_risk'")
    true_values = estimates.groupby(["subgroup", "metric"])["value"].transform("mean")
    is_covered = true_values.between(estimates["ci_low"], estimates["ci_high"])
    assert is_covered.groupby(estimates["metric"]).mean().min() >= 0.9
    for name in ("verdicts", "subgroup_effects", "best"):
        assert tables[name]["verdict"].isin(["helps", "harms"]).mean() <= 0.1


def test_subgroup_metrics_pool_predictions_within_seed():
    is_old = np.arange(600) % 3 == 0
    study = SimulatedStudy((400, 200), subgroups={"old": is_old, "young": ~is_old}).add_combination(
        "none"
    )
    split_scores = zip(
        study.splits, study.simulate_probabilities(5), study.scores["none", "c"], strict=True
    )
    study.add_combination(
        "a",
        [
            np.where(is_old[split.test_indices, None], treatment_scores, baseline_scores)
            for split, treatment_scores, baseline_scores in split_scores
        ],
    )
    tables = evaluate_studies(study)
    means = {}
    for method in ("none", "a"):
        probabilities = np.zeros((2, 600))
        for split_index, split in enumerate(study.splits):
            probabilities[split_index // 5, split.test_indices] = study.scores[method, "c"][
                split_index
            ][:, 1]
        means[method] = np.mean(
            [
                roc_auc_score(study.y[is_old], seed_probabilities[is_old])
                for seed_probabilities in probabilities
            ]
        )
        row = get_estimates(tables, method, "old").loc["roc_auc"]
        assert (row.value, row.rows, row.events) == pytest.approx(
            (means[method], 200, study.y[is_old].sum())
        )
    effects = tables["subgroup_effects"].query("classifier == ''").set_index("subgroup")
    assert effects["diff"].to_dict() == pytest.approx(
        {"old": means["a"] - means["none"], "young": 0}
    )
    assert list(effects["verdict"]) == ["helps", "inconclusive"]


def test_small_subgroup_is_suppressed_and_count_not_inferable():
    study = SimulatedStudy((200, 60))
    positive_indices = np.flatnonzero(study.y)
    negative_indices = np.flatnonzero(study.y == 0)
    ward = np.full(260, "large", object)
    ward[[*positive_indices[:3], *negative_indices[:40]]] = "three cases"
    ward[[*positive_indices[3:13], *negative_indices[40:70]]] = "medium"
    ward[negative_indices[70:100]] = "no cases"
    ward[negative_indices[100:110]] = "ten rows"
    study.subgroups = {name: ward == name for name in sorted(set(ward))} | {"nobody": ward == ""}
    tables = evaluate_studies(study.add_combination("none").add_combination("a"))
    estimates = (
        tables["estimates"].query("augmenter == 'a' and metric == 'brier'").set_index("subgroup")
    )
    assert set(estimates.dropna(subset="value").index) == {"", "large", "medium", "no cases"}
    assert estimates["events"].dropna().to_dict() == {"": 60, "large": 47}
    assert set(estimates.index) == {"", *study.subgroups}
    assert set(tables["subgroup_effects"]["subgroup"]) == {"large", "medium", "no cases"}
    assert np.isnan(get_estimates(tables, "a", "no cases").loc["roc_auc", "value"])


def compute_reference_bias_correction(y, probability_arrays, resample_count=600):
    """Select on in-bag rows and score on out-of-bag rows, as in Tsamardinos et al."""
    rng = np.random.default_rng(0)
    scores = []

    def compute_aucs(row_indices):
        ranks = stats.rankdata(probability_arrays[:, row_indices], axis=1)
        positive_count = y[row_indices].sum()
        return (ranks @ y[row_indices] - positive_count * (positive_count + 1) / 2) / (
            positive_count * (len(row_indices) - positive_count)
        )

    for _ in range(resample_count):
        in_bag_indices = rng.integers(len(y), size=len(y))
        scores.append(
            compute_aucs(np.setdiff1d(np.arange(len(y)), in_bag_indices))[
                compute_aucs(in_bag_indices).argmax()
            ]
        )
    return np.mean(scores)


def test_selection_bias_correction_matches_reference_bootstrap():
    study = SimulatedStudy((300, 200), **ONE_SPLIT).add_combination("none")
    methods = [f"method_{index}" for index in range(12)]
    for method in methods:
        study.add_combination(method, study.simulate_probabilities(0.5))
    y, *probability_arrays = get_test_predictions(study, *methods)
    (row,) = evaluate_studies(study)["best"].to_dict("records")
    apparent_aucs = [roc_auc_score(y, probabilities) for probabilities in probability_arrays]
    assert (row["with_augmenter"], row["n_with"]) == (methods[np.argmax(apparent_aucs)], 12)
    assert row["apparent_with"] == pytest.approx(max(apparent_aucs))
    assert row["with"] == pytest.approx(
        compute_reference_bias_correction(y, np.array(probability_arrays)), abs=0.006
    )
    assert row["with"] < row["apparent_with"] - 0.02
    assert row["without"] == row["apparent_without"]
    assert row["diff"] == pytest.approx(row["with"] - row["without"])


@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
def test_best_comparison_improved_weak_classifier_does_not_beat_strong(metric):
    study = SimulatedStudy((200, 100))
    strong_scores = study.simulate_probabilities(2)
    study.add_combination("none", study.simulate_probabilities(0), "tree").add_combination(
        "a", study.simulate_probabilities(1), "tree"
    )
    study.add_combination("none", strong_scores, "forest").add_combination(
        "a", strong_scores, "forest"
    )
    tables = evaluate_studies(study, metrics=[metric])
    (row,) = tables["best"].itertuples()
    assert list(tables["verdicts"]["verdict"]) == ["helps"]
    assert (row.without_classifier, row.with_classifier) == ("forest", "forest")
    assert row.diff == pytest.approx(0, abs=0.002) and row.verdict not in ("helps", "harms")
    (row,) = evaluate_studies(
        study.add_combination("b", study.simulate_probabilities(5), "tree"), metrics=[metric]
    )["best"].itertuples()
    assert (row.with_augmenter, row.with_classifier, row.verdict) == ("b", "tree", "helps")


def test_best_selection_excludes_incomplete_and_threshold_only_methods():
    study = SimulatedStudy()
    probability_arrays = study.simulate_probabilities(2)
    study.add_combination("none", probability_arrays).add_combination(
        "rule", probability_arrays
    ).add_combination("flaky", study.simulate_probabilities(9), failed_splits=[2])
    best = evaluate_studies(
        study.add_combination("a", study.simulate_probabilities(0)), metrics=["roc_auc", "accuracy"]
    )["best"]
    assert best[["with_augmenter", "n_with"]].to_numpy().tolist() == [["a", 1], ["rule", 2]]


def test_selection_bias_correction_applies_without_augmenters():
    study = SimulatedStudy()
    for name in "wxyz":
        study.add_combination("none", study.simulate_probabilities(0), name)
    (row,) = evaluate_studies(study)["best"].itertuples()
    assert row.without < row.apparent_without and (row.with_classifier, row.verdict) == ("", "")

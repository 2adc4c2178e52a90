import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC
from statsmodels.stats.multitest import multipletests

from bench.metrics.registry import compute_equivalence_margin
from bench.stats.significance import run_paired_t_test
from support.synthetic_runs import SimulatedStudy, build_manifest, evaluate_studies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def evaluate_single_row(study, table_name="comparisons", **options):
    (row,) = evaluate_studies(study, **options)[table_name].itertuples()
    return row


def compute_fold_aucs(study, method, classifier="c"):
    pairs = zip(study.splits, study.scores[method, classifier], strict=True)
    return np.array(
        [
            np.nan if scores is None else roc_auc_score(study.y[split.test_indices], scores[:, 1])
            for split, scores in pairs
        ]
    )


def add_score_noise(study, split_scores, noise_scale):
    perturbed = [
        np.clip(scores[:, 1] + noise_scale * study.rng.normal(size=len(scores)), 0, 1)
        for scores in split_scores
    ]
    return [np.column_stack([1 - probabilities, probabilities]) for probabilities in perturbed]


def test_paired_test_reproduces_sklearn_model_comparison_example():
    X, y = make_moons(100, noise=0.352, random_state=1)
    cv = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    linear, rbf = (
        cross_val_score(SVC(kernel=kernel), X, y, cv=cv, scoring="roc_auc")
        for kernel in ("linear", "rbf")
    )
    corrected = run_paired_t_test(rbf - linear, 1 / 9)
    uncorrected = run_paired_t_test(rbf - linear, 0)
    actual = (
        corrected.diff,
        corrected.t,
        corrected.p,
        corrected.ci_low,
        corrected.ci_high,
        uncorrected.t,
        uncorrected.p,
    )
    expected = 0.01, 0.75031, 0.45485, -0.016445, 0.036445, 2.61116, 0.010426
    assert actual == pytest.approx(expected, rel=5e-5)


def test_paired_test_reproduces_correctr_vignette():
    differences = 0.17745579073676 + stats.zscore(np.arange(30), ddof=1) * 0.01917854808854**0.5
    actual = run_paired_t_test(differences, 20 / 80)
    assert (actual.t, actual.p) == pytest.approx((2.407318, 0.02265982), rel=1e-6)


@pytest.mark.parametrize("test_name", ["row_influence", "nadeau_bengio"])
def test_alternative_p_values_use_matched_folds(test_name):
    study = (
        SimulatedStudy(test=test_name)
        .add_combination("none", failed_splits=[0])
        .add_combination("a", failed_splits=[6, 7])
    )
    uncorrected = stats.ttest_rel(
        compute_fold_aucs(study, "a"), compute_fold_aucs(study, "none"), nan_policy="omit"
    )
    corrected_p = 2 * stats.t.sf(abs(uncorrected.statistic) / np.sqrt(1 + 7 * 0.25), 6)
    row = evaluate_single_row(study)
    assert (row.n, row.t_plain, row.p_plain) == pytest.approx(
        (7, uncorrected.statistic, uncorrected.pvalue)
    )
    assert row.p_nadeau_bengio == pytest.approx(corrected_p)
    assert (row.p == pytest.approx(corrected_p)) == (test_name == "nadeau_bengio")


@pytest.mark.parametrize(("signal", "verdict"), [(3, "helps"), (-1, "harms"), (1, "inconclusive")])
def test_verdict_respects_metric_direction(signal, verdict):
    study = SimulatedStudy((150, 100))
    study.add_combination("none").add_combination("a", study.simulate_probabilities(signal))
    tables = evaluate_studies(study, metrics=["roc_auc", "brier", "log_loss", "npv", "sensitivity"])
    assert (
        list(tables["verdicts"]["verdict"])
        == list(tables["comparisons"]["verdict"])
        == [verdict] * 5
    )


@pytest.mark.parametrize(("factor", "verdict"), [(1.01, "equivalent"), (0.99, "inconclusive")])
@pytest.mark.parametrize(("alpha", "quantile"), [(0.1, 0.975), (0.01, 0.99)])
def test_equivalence_verdict_needs_reported_interval_and_one_sided_tests_within_margin(
    alpha, quantile, factor, verdict
):
    study = SimulatedStudy().add_combination("none").add_combination("a")
    row = evaluate_single_row(study)
    critical_margin = abs(row.diff) + stats.t.ppf(quantile, row.df) * row.diff / row.t
    actual = evaluate_single_row(
        study, alpha=alpha, margin={"c_statistic": critical_margin * factor}
    )
    assert actual.verdict == verdict


def test_loss_margins_scale_with_prevalence():
    for class_counts, expected in (((50, 50), (0.01, 0.02)), ((990, 10), (0.0004, 0.0016))):
        study = SimulatedStudy(class_counts).add_combination("none")
        manifest = build_manifest(study)
        assert (
            tuple(
                compute_equivalence_margin(metric, study.record, manifest)
                for metric in ("brier", "log_loss")
            )
            == expected
        )
        assert compute_equivalence_margin("roc_auc", study.record, manifest) == 0.01


def test_holm_family_is_one_dataset_training_size_and_metric():
    studies = [
        SimulatedStudy(label=label, train_rows=row_count, seed=row_count + ord(label))
        for label in "de"
        for row_count in (40, 20)
    ]
    for study in studies:
        for method_index, classifier_index in np.ndindex(4, 2):
            study.add_combination(
                ["none", *"abc"][method_index],
                study.simulate_probabilities(1 + method_index / 3),
                "xy"[classifier_index],
            )
    tables = evaluate_studies(*studies, metrics=["roc_auc", "brier"])
    for name, family_size in (("comparisons", 6), ("verdicts", 3)):
        families = tables[name].groupby(["dataset", "train_rows", "metric"])
        assert list(families.size()) == [family_size] * 8
        for _, family in families:
            expected = multipletests(family["p"], method="holm")[1]
            assert list(family["p_holm"]) == pytest.approx(expected)


@pytest.mark.parametrize("test_name", ["row_influence", "nadeau_bengio"])
@pytest.mark.parametrize(
    ("noise_scale", "failed_splits", "expected_pair_count", "expected_p"),
    [
        pytest.param(0, (), 10, 1, id="all zero"),
        pytest.param(1e-9, (), 10, 1, id="single precision"),
        pytest.param(0.1, range(9), 1, np.nan, id="one pair"),
        pytest.param(0, range(9), 1, np.nan, id="one equal pair"),
        pytest.param(0, range(10), 0, np.nan, id="failed"),
    ],
)
def test_degenerate_comparison_is_inconclusive_and_leaves_others_valid(
    noise_scale, failed_splits, expected_pair_count, expected_p, test_name
):
    study = SimulatedStudy(test=test_name)
    baseline_scores = study.simulate_probabilities()
    study.add_combination("none", baseline_scores).add_combination(
        "a", add_score_noise(study, baseline_scores, noise_scale), failed_splits=failed_splits
    )
    tables = evaluate_studies(
        study.add_combination("b", study.simulate_probabilities(4)), metrics=["brier"]
    )
    for name in ("comparisons", "verdicts"):
        degenerate_row, valid_row = tables[name].itertuples()
        assert (degenerate_row.n, degenerate_row.verdict, valid_row.verdict) == (
            expected_pair_count,
            "inconclusive",
            "helps",
        )
        assert [degenerate_row.p, degenerate_row.p_holm, degenerate_row.p_plain] == pytest.approx(
            [expected_p] * 3, nan_ok=True
        )


@pytest.mark.parametrize(
    ("metric", "class_counts", "failed_splits", "verdict"),
    [
        ("accuracy", (180, 120), (), "equivalent"),
        ("accuracy", (170, 120), (), "inconclusive"),
        ("recall", (1000, 200), (), "inconclusive"),
        ("specificity", (1000, 200), (), "equivalent"),
        ("roc_auc", (200, 1000), (), "inconclusive"),
        ("roc_auc", (300, 1000), (), "equivalent"),
        ("roc_auc", (300, 1000), (0, 5), "inconclusive"),
    ],
)
def test_identical_scores_equivalent_only_with_enough_test_rows(
    metric, class_counts, failed_splits, verdict
):
    study = SimulatedStudy(class_counts)
    split_scores = study.simulate_probabilities()
    study.add_combination("none", split_scores).add_combination(
        "a", split_scores, failed_splits=failed_splits
    )
    assert evaluate_single_row(study, metrics=[metric]).verdict == verdict


def test_comparisons_accept_any_method_as_baseline():
    study = SimulatedStudy().add_combination("none").add_combination("a").add_combination("b")
    table = evaluate_studies(study, baseline_augmenter="b")["comparisons"]
    expected = {
        name: (compute_fold_aucs(study, name) - compute_fold_aucs(study, "b")).mean()
        for name in ("none", "a")
    }
    assert table.set_index("augmenter")["diff"].to_dict() == pytest.approx(expected)
    assert set(table["baseline_augmenter"] + "/" + table["baseline_classifier"]) == {"b/c"}


def test_comparisons_omit_inapplicable_and_list_failed_combinations():
    binary_study = SimulatedStudy().add_combination("none", classifier="knn")
    multiclass_study = SimulatedStudy((30, 30, 30), "stages")
    for method in ("none", "a"):
        binary_study.add_combination(method).add_combination(
            method, classifier="svm", output_kind="scores"
        )
    options = {"classifiers": ["c", "knn", "svm", "broken"], "skipped": [("a", "knn")]}
    table = evaluate_studies(
        binary_study, multiclass_study, metrics=["recall", "brier"], **options
    )["comparisons"]
    table = table.set_index(["dataset", "metric", "classifier"]).sort_index()
    assert table.loc["d", "n"].to_dict() == {
        ("recall", "c"): 10,
        ("recall", "svm"): 10,
        ("recall", "broken"): 0,
        ("brier", "c"): 10,
        ("brier", "broken"): 0,
    }
    assert set(table.loc["stages"].index.get_level_values("metric")) == {"brier"}


@pytest.mark.parametrize(
    ("failed_splits", "included_classifiers"), [([], "xy"), ([4, 8], "xy"), (range(6), "x")]
)
def test_primary_comparison_averages_same_classifiers_in_every_fold(
    failed_splits, included_classifiers
):
    study = (
        SimulatedStudy()
        .add_combination("none", None, "x")
        .add_combination("a", None, "x")
        .add_combination("none", None, "y")
    )
    study.add_combination("a", study.simulate_probabilities(3), "y", failed_splits)
    fold_differences = np.mean(
        [
            compute_fold_aucs(study, "a", classifier) - compute_fold_aucs(study, "none", classifier)
            for classifier in included_classifiers
        ],
        axis=0,
    )
    row = evaluate_single_row(study, "verdicts")
    assert (row.classifier, row.n) == ("", np.isfinite(fold_differences).sum())
    assert row.diff == pytest.approx(np.nanmean(fold_differences))


@pytest.mark.parametrize("metric", ["calibration_slope", "train_accuracy"])
def test_diagnostic_metric_has_difference_but_no_verdict(metric):
    tables = evaluate_studies(
        SimulatedStudy().add_combination("none").add_combination("a"), metrics=[metric]
    )
    (row,) = tables["verdicts"].itertuples()
    means = tables["scores"].query("metric == @metric").groupby("augmenter")["value"].mean()
    assert (row.diff, row.verdict) == (pytest.approx(means["a"] - means["none"]), "")
    assert np.isnan([row.p, row.p_holm, row.p_plain]).all() and tables["best"].empty


def test_classifier_comparisons_with_baseline_classifier_run_per_method():
    study = SimulatedStudy()
    for method, x_signal, y_signal in (("none", 4, 0), ("a", 0, 4)):
        study.add_combination(method, study.simulate_probabilities(x_signal), "x").add_combination(
            method, study.simulate_probabilities(y_signal), "y"
        )
    table = evaluate_studies(study, baseline_classifier="y")["classifier_comparisons"]
    columns = ["augmenter", "baseline_augmenter", "classifier", "baseline_classifier", "verdict"]
    assert table[columns].to_numpy().tolist() == [
        ["none", "none", "x", "y", "helps"],
        ["a", "a", "x", "y", "harms"],
    ]
    assert evaluate_studies(study)["classifier_comparisons"].empty


def test_leaking_method_is_untested_and_excluded_from_holm_family():
    study = SimulatedStudy((200, 100), subgroups={"all": np.ones(300, bool)})
    study.add_combination("none").add_combination(
        "leak", study.simulate_probabilities(9)
    ).add_combination("a", study.simulate_probabilities(3))
    tables = evaluate_studies(study, withheld=["leak"])
    for name in ("verdicts", "comparisons", "subgroup_effects"):
        leaking_row, valid_row = (
            tables[name].query("augmenter == @m").iloc[0] for m in ("leak", "a")
        )
        assert leaking_row["verdict"] == "" and leaking_row.filter(regex="^(p|ci_)").isna().all()
        assert valid_row["p_holm"] == valid_row["p"] and valid_row["verdict"] == "helps"
    assert list(tables["best"]["with_augmenter"]) == ["a"]


def simulate_small_gain(row_count, seed_count, seed, row_noise):
    """Return the verdict row of a method with a small true gain.

    With nonzero `row_noise` the methods' errors differ by row; otherwise only by seed.
    """
    study = SimulatedStudy((row_count // 2, row_count // 2), seeds=range(seed_count), seed=seed)
    study.add_combination("none", study.simulate_probabilities(1, 1, row_noise)).add_combination(
        "a", study.simulate_probabilities(1.15, 1, row_noise)
    )
    return evaluate_single_row(study, "verdicts")


@pytest.mark.parametrize(
    ("recommendation_column", "row_noise"), [("rows_needed", 1), ("seeds_needed", 0)]
)
def test_recommended_rows_or_seeds_reach_target_standard_error(recommendation_column, row_noise):
    rows = (simulate_small_gain(300, 3, seed, row_noise) for seed in range(50))
    pilot_row = next(
        row
        for row in rows
        if 0.1 < row.p < 0.3 and getattr(row, recommendation_column) is not pd.NA
    )
    recommended_size = (
        (pilot_row.rows_needed, 3)
        if recommendation_column == "rows_needed"
        else (300, pilot_row.seeds_needed)
    )
    standard_errors = [
        row.diff / row.t
        for row in (simulate_small_gain(*recommended_size, seed, row_noise) for seed in range(6))
    ]
    target_error = abs(pilot_row.diff) / (stats.t.ppf(0.975, 14) + stats.norm.ppf(0.8))
    assert np.mean(standard_errors) == pytest.approx(target_error, rel=0.3)
    assert pilot_row.diff / pilot_row.t > 1.6 * target_error

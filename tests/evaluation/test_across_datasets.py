import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from bench.evaluation.across_datasets import compare_across_datasets
from bench.results.table_builder import ResultTableBuilder
from bench.stats.significance import compute_critical_difference, compute_wilcoxon_p_values
from support.synthetic_runs import SimulatedStudy, build_manifest, evaluate_studies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def compute_cross_dataset_tables(means, metric="roc_auc", error=0.0):
    """Return the cross-dataset tables for `means` of shape (datasets, methods), `none` first."""
    method_names = ["none", *"abc"][: len(means[0])]
    studies = [
        SimulatedStudy(label=str(dataset_index), folds=2, seeds=[0])
        for dataset_index in range(len(means))
    ]
    manifest = build_manifest(*studies, methods=method_names, classifiers=["c"], metrics=[metric])
    rows = [
        {
            "dataset": str(dataset_index),
            "augmenter": method_names[method_index],
            "diff": mean - means[dataset_index][0],
        }
        for (dataset_index, method_index), mean in np.ndenumerate(means)
        if method_index
    ]
    verdicts = pd.DataFrame(rows).assign(
        train_rows=np.nan, amount="", metric=metric, verdict="inconclusive", error=error
    )
    table_builder = ResultTableBuilder()
    for name, columns in compare_across_datasets(
        verdicts, verdicts.assign(classifier="c", n=2), manifest
    ):
        table_builder.add_rows(name, columns)
    return {name: table_builder.build_table(name) for name in ("pooled", "ranks", "rank_tests")}


@pytest.mark.parametrize(("metric", "sign"), [("roc_auc", -1), ("brier", 1)])
def test_ranks_and_tests_match_scipy(metric, sign):
    means = (np.random.default_rng(1).integers(5, size=(8, 4)) + np.arange(4)) / 16
    tables = compute_cross_dataset_tables(means, metric)
    ranks = tables["ranks"]
    rank_tests = tables["rank_tests"]
    assert list(ranks["mean_rank"]) == pytest.approx(stats.rankdata(sign * means, axis=1).mean(0))
    assert ranks["p_friedman"][0] == pytest.approx(stats.friedmanchisquare(*means.T).pvalue)
    means_by_method = dict(zip(["none", *"abc"], means.T, strict=True))
    assert len(rank_tests) == 6
    for row in rank_tests.itertuples():
        differences = means_by_method[row.augmenter] - means_by_method[row.baseline_augmenter]
        assert (row.n, row.diff, row.p) == pytest.approx(
            (8, differences.mean(), stats.wilcoxon(differences)[1])
        )
    assert list(rank_tests["p_holm"]) == pytest.approx(
        multipletests(rank_tests["p"], method="holm")[1]
    )
    assert len(tables["pooled"]) == 3
    for row in tables["pooled"].itertuples():
        t_test = stats.ttest_rel(means_by_method[row.augmenter], means_by_method["none"])
        assert (row.p, row.ci_low, row.ci_high) == pytest.approx(
            (t_test.pvalue, *t_test.confidence_interval())
        )
        assert row.gained == np.sum(
            sign * (means_by_method[row.augmenter] - means_by_method["none"]) < 0
        )
    assert tables["pooled"]["verdict"].iloc[-1] == ("helps" if sign < 0 else "harms")


def test_pooled_interval_homogeneous_datasets_keeps_within_dataset_error():
    means = [[0.5, 0.52], [0.6, 0.6201], [0.7, 0.72]]
    (row,) = compute_cross_dataset_tables(means, error=0.03)["pooled"].itertuples()
    assert row.ci_high - row.diff == pytest.approx(stats.t.ppf(0.975, 2) * 0.03 / np.sqrt(3))


def test_pooled_wins_ties_losses_count_dataset_verdicts():
    studies = [SimulatedStudy((200, 100), str(index), seed=index) for index in range(4)]
    for study, signal in zip(studies, (5, 5, 1, -2), strict=True):
        study.add_combination("none").add_combination("a", study.simulate_probabilities(signal))
    (row,) = evaluate_studies(*studies)["pooled"].itertuples()
    assert (row.n, row.wins, row.ties, row.losses) == (4, 2, 1, 1)


@pytest.mark.parametrize(("method_count", "critical_value"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_critical_difference_matches_nemenyi_table(method_count, critical_value):
    expected = critical_value * np.sqrt(method_count * (method_count + 1) / (6 * 14))
    assert compute_critical_difference(method_count, 14, 0.05) == pytest.approx(expected, rel=3e-4)


@pytest.mark.parametrize("sample_size", [2, 6, 30, 50, 51, 200])
def test_wilcoxon_matches_scipy(sample_size):
    differences = np.random.default_rng(sample_size).normal(0.2, 1, (4, sample_size))
    assert compute_wilcoxon_p_values(differences) == pytest.approx(
        stats.wilcoxon(differences, axis=1).pvalue
    )


def test_ranks_missing_scores_use_common_datasets():
    nan = np.nan
    tables = compute_cross_dataset_tables(
        [[0.5, 0.6, 0.7, nan], [0.5, 0.6, 0.7, nan], [0.9, 0.1, nan, nan]]
    )
    assert list(tables["ranks"]["n"]) == [2, 2, 2, 0]
    assert list(tables["ranks"]["mean_rank"]) == pytest.approx([3, 2, 1, nan], nan_ok=True)
    assert list(tables["rank_tests"]["n"]) == [3, 2, 0, 2, 0, 0]
    assert list(tables["pooled"]["n"]) == [3, 2, 0]


def test_ranks_identical_methods_tie():
    tables = compute_cross_dataset_tables(np.full((3, 3), 0.7))
    assert set(tables["ranks"]["mean_rank"]) == {2}
    assert set(tables["ranks"]["p_friedman"]) == set(tables["rank_tests"]["p"]) == {1}


def test_ranks_single_dataset_or_baseline_only_is_empty():
    baseline_only_tables = evaluate_studies(
        SimulatedStudy().add_combination("none"), SimulatedStudy(label="e").add_combination("none")
    )
    for tables in (compute_cross_dataset_tables([[0.5, 0.6]]), baseline_only_tables):
        assert all(tables[name].empty for name in ("pooled", "ranks", "rank_tests"))


def test_ranks_equal_methods_with_unequal_classifiers_tie():
    studies = [SimulatedStudy(label=str(index), folds=2, seed=index) for index in range(3)]
    for study in studies:
        study.add_combination("none", None, "x").add_combination("none", None, "y")
        study.add_combination("a", study.simulate_probabilities(3), "x")
        study.add_combination("a", study.simulate_probabilities(-3), "y")
        study.add_combination("b", study.scores["a", "x"], "x")
    tables = evaluate_studies(*studies, skipped=[("b", "y")], proposed=("b", ""))
    assert list(tables["ranks"]["mean_rank"]) == [3, 1.5, 1.5]
    assert list(tables["ranks_by_classifier"]["classifier"]) == [*"xxxyyy"]
    assert list(tables["ranks_by_classifier"]["mean_rank"]) == pytest.approx(
        [3, 1.5, 1.5, 1, 2, np.nan], nan_ok=True
    )
    _, against_baseline, tied_pair = tables["rank_tests"].itertuples()
    assert (tied_pair.diff, tied_pair.p) == (0, 1)
    assert (against_baseline.p_holm, against_baseline.p_holm_proposed) == (0.5, 0.25)


def test_rank_tests_consistent_order_reach_smallest_p_values():
    means = np.random.default_rng(0).random((7, 4)).cumsum(1) / 4
    rank_tests = compute_cross_dataset_tables(means)["rank_tests"]
    assert set(rank_tests["p_min"]) == set(rank_tests["p"]) == {2 / 2**7}
    assert set(rank_tests["p_holm_min"]) == set(rank_tests["p_holm"]) == {6 * 2 / 2**7}


def test_pooled_prediction_interval_matches_intercept_only_regression():
    means = np.random.default_rng(0).normal([0.7, 0.72], 0.02, (6, 2))
    differences = means[:, 1] - means[:, 0]
    expected = OLS(differences, np.ones(6)).fit().get_prediction([1]).conf_int(obs=True)[0]
    (row,) = compute_cross_dataset_tables(means)["pooled"].itertuples()
    assert (row.prediction_low, row.prediction_high) == pytest.approx(expected)
    assert (row.gained, row.lost) == (np.sum(differences > 0), np.sum(differences < 0))
    assert compute_cross_dataset_tables(means[:2])["pooled"]["prediction_low"].isna().all()

"""The families of comparisons on one dataset, other than each method against the baseline."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from bench.stats.significance import compute_welch_p_values
from support.synthetic_runs import SimulatedStudy, evaluate_studies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def compute_holm(p_values):
    return multipletests(p_values, method="holm")[1]


def get_fold_aucs(tables):
    """Return the AUCs with one row per split and (augmenter, amount, classifier) columns."""
    return (
        tables["scores"]
        .query("metric == 'roc_auc'")
        .pivot(
            index=["seed", "fold"], columns=["augmenter", "amount", "classifier"], values="value"
        )
        .sort_index(axis=1)
    )


def simulate_methods(signals, classifiers="xy", **options):
    study = SimulatedStudy(**options)
    for method, signal in signals.items():
        for classifier in classifiers:
            study.add_combination(method, study.simulate_probabilities(signal), classifier)
    return study


def test_paired_t_test_option_matches_scipy_and_stores_corrected_statistic():
    tables = evaluate_studies(simulate_methods({"none": 1, "a": 1.3}, "x", test="paired_t"))
    aucs = get_fold_aucs(tables)
    expected = stats.ttest_rel(aucs["a", "", "x"], aucs["none", "", "x"])
    (row,) = tables["verdicts"].itertuples()
    assert (row.t, row.df, row.p, row.ci_low, row.ci_high) == pytest.approx(
        (expected.statistic, expected.df, expected.pvalue, *expected.confidence_interval())
    )
    assert (row.t_plain, row.df_plain) == pytest.approx((row.t, 9))
    assert row.t_nadeau_bengio == pytest.approx(row.t / np.sqrt(1 + 10 / 4))


def test_augmenter_effects_test_mean_over_amounts_once():
    signals = {"none": 1, "a rows=1": 1.2, "b": 1, "a rows=2": 1.5, "a rows=3": 1.3}
    tables = evaluate_studies(simulate_methods(signals, test="paired_t"))
    aucs = get_fold_aucs(tables)
    effects = tables["augmenter_effects"]
    expected = [
        stats.ttest_rel(aucs[name].mean(axis=1), aucs["none"].mean(axis=1)).pvalue for name in "ab"
    ]
    assert effects[["augmenter", "amount", "classifier"]].to_numpy().tolist() == [
        ["a", "", ""],
        ["b", "", ""],
    ]
    assert list(effects["p"]) == pytest.approx(expected)
    assert list(effects["p_holm"]) == pytest.approx(compute_holm(expected))


def test_augmenter_effects_equal_amounts_keep_standard_error_of_one_amount():
    study = simulate_methods({"none": 1, "a rows=1": 1.5}, "x")
    study.add_combination("a rows=2", study.scores["a rows=1", "x"], "x")
    tables = evaluate_studies(study)
    (effect,) = tables["augmenter_effects"].itertuples()
    verdict = tables["verdicts"].iloc[0]
    assert (effect.t, 2 * effect.p_holm) == pytest.approx((verdict["t"], verdict["p_holm"]))


def test_proposed_comparisons_match_runs_with_each_other_method_as_baseline():
    study = simulate_methods({"none": 1, "a": 1.5, "b": 2, "c": 1.2})
    table = evaluate_studies(study, proposed=("a", ""))["proposed_comparisons"]
    primary_rows = table.query("classifier == ''")
    assert list(primary_rows["baseline_augmenter"]) == ["none", "b", "c"]
    assert set(table["augmenter"]) == {"a"} and len(table) == 9
    assert list(primary_rows["p_holm"]) == pytest.approx(compute_holm(primary_rows["p"]))
    for row in primary_rows.itertuples():
        tables = evaluate_studies(study, baseline_augmenter=row.baseline_augmenter)
        (expected,) = tables["verdicts"].query("augmenter == 'a'").itertuples()
        assert (row.diff, row.p) == pytest.approx((expected.diff, expected.p))
        assert tables["proposed_comparisons"].empty


def test_holm_family_excludes_method_that_leaves_metric_unchanged():
    study = simulate_methods({"none": 1, "a": 1.5}, "x")
    tables = evaluate_studies(study.add_combination("rule", study.scores["none", "x"], "x"))
    for name in ("verdicts", "comparisons", "augmenter_effects"):
        changed_row, unchanged_row = tables[name].itertuples()
        assert changed_row.p_holm == changed_row.p < 1 == unchanged_row.p_holm


def test_difference_interval_stays_within_metric_range():
    study = SimulatedStudy((40, 6), folds=2, seeds=[0])
    study.add_combination("none", study.simulate_probabilities(-1))
    study.add_combination("a", study.simulate_probabilities(2))
    (row,) = evaluate_studies(study, metrics=["recall"])["verdicts"].itertuples()
    assert stats.t.ppf(0.975, row.df) * row.diff / row.t > 2
    assert (row.ci_low, row.ci_high) == (-1, 1)


def test_compute_welch_p_values_matches_scipy_and_skips_missing_means():
    rng = np.random.default_rng(0)
    samples = [rng.normal(index / 3, 1 + index, size) for index, size in enumerate((8, 20, 13))]
    means, variances, df = np.transpose(
        [(sample.mean(), stats.sem(sample) ** 2, len(sample) - 1) for sample in samples]
    )
    padded_means = np.where([[1, 1, 1], [1, 0, 1], [0, 0, 1], [0, 0, 0]], means, np.nan)
    expected = [
        stats.f_oneway(*samples, equal_var=False).pvalue,
        stats.ttest_ind(samples[0], samples[2], equal_var=False).pvalue,
        np.nan,
        np.nan,
    ]
    actual = compute_welch_p_values(padded_means, variances, df)
    assert actual == pytest.approx(expected, nan_ok=True)


def test_subgroup_effects_share_holm_family_and_detect_interaction_by_column():
    is_female = np.arange(1200) % 2 == 0
    is_old = np.arange(1200) < 600
    masks = {"sex=F": is_female, "sex=M": ~is_female, "age<65": ~is_old, "age>=65": is_old}
    study = simulate_methods({"none": 1, "b": 1}, "x", counts=(600, 600), subgroups=masks)
    improved_scores = [
        np.where(is_female[split.test_indices, None], strong_scores, scores)
        for split, strong_scores, scores in zip(
            study.splits,
            study.simulate_probabilities(3),
            study.simulate_probabilities(),
            strict=True,
        )
    ]
    tables = evaluate_studies(study.add_combination("a", improved_scores, "x"))
    effects = tables["subgroup_effects"].query("classifier == ''")
    assert list(effects["p_holm"]) == pytest.approx(compute_holm(effects["p"]))
    interactions = effects.query("subgroup in ['sex=F', 'age<65']")
    assert list(interactions["p_interaction_holm"]) == pytest.approx(
        compute_holm(interactions["p_interaction"])
    )
    significant_rows = effects.query("p_interaction_holm < 0.05")
    assert significant_rows[["augmenter", "subgroup"]].to_numpy().tolist() == [
        ["a", "sex=F"],
        ["a", "sex=M"],
    ]


def test_best_score_interval_correction_depends_on_candidate_count():
    tables = evaluate_studies(simulate_methods(dict.fromkeys(["none", *"abcd"], 1), "x"))
    (best,) = tables["best"].itertuples()
    estimates = tables["estimates"].query("metric == 'roc_auc'").set_index("augmenter")
    assert (best.without_ci_low, best.without_ci_high) == pytest.approx(
        tuple(estimates.loc["none", ["ci_low", "ci_high"]])
    )
    apparent = estimates.loc[best.with_augmenter]
    assert best.with_ci_low < tables["best"]["with"][0] < best.with_ci_high
    assert best.with_ci_low < apparent["ci_low"]
    assert best.with_ci_high - best.with_ci_low > apparent["ci_high"] - apparent["ci_low"]

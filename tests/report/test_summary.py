"""Tests of the summary: its tables, conclusions and recommendations."""

import dataclasses
import re
import shlex

import pytest

import bench
from bench.report.narrative.rendering import render_paragraphs
from bench.report.view import RunView
from bench.report.writers.terminal import SCREEN_HEIGHT, format_summary
from bench.results.manifest import LeakageRecord
from support.report_cases import (
    REPORT_CASES,
    format_summary_line,
    get_summary,
    load_committed_results,
    replace_results,
    to_records,
)


def get_lead(results):
    return get_summary(results).conclusions[0].lead


def get_summary_text(results):
    summary = get_summary(results)
    paragraphs = [text for item in summary.conclusions for text in [*item.lead, *item.details]]
    return " ".join(
        [*paragraphs, *summary.diagnostic_texts, *summary.recommendations, *summary.next_steps]
    )


@pytest.mark.parametrize("case_name", REPORT_CASES)
def test_terminal_summary_fits_one_screen_of_plain_text(get_results, case_name):
    text = format_summary(get_results(case_name))
    words = {word.strip(".,;()") for word in text.split()}
    assert not {"nan", "None", "<NA>", "inf"} & words
    assert all(line.isprintable() for line in text.splitlines())
    assert case_name == "hostile" or text.isascii()
    assert len(text.splitlines()) <= SCREEN_HEIGHT


def test_terminal_summary_truncated_label_retains_amount():
    text = format_summary(load_committed_results("ckd-resampling"))
    labels = re.findall(r"^  Random .*\.\.\..*?(\(1:[\d.]+\)) ", text, re.MULTILINE)
    assert sorted(labels) == ["(1:1.176)", "(1:1.429)"]


def test_summary_tables_match_stored_means_and_tests(get_results):
    results = get_results("gain")
    results_table, test_table = get_summary(results).build_tables()
    assert format_summary_line(results).startswith(results_table.title)
    mean = results.means.query("augmenter == 'none' and classifier == '' and metric == 'recall'")
    expected_cell = f"{mean['value'].item():.3f} ± {mean['sd'].item():.3f}"
    assert to_records(results_table)[0]["Recall"] == expected_cell
    top = results.verdicts.query("metric == 'recall'").nlargest(1, "diff").iloc[0]
    actual = to_records(test_table)[0]
    expected = [f"{top['diff']:+.3f}", f"{top.t:.2f}", f"{top.df:g}", f"{top.p_holm:.3f}"]
    assert [actual[name] for name in ("Difference", "t", "df", "Holm p")] == expected


def test_summary_leads_with_largest_significant_gain(get_results):
    results = get_results("gain")
    top = results.verdicts.query("metric == 'recall'").nlargest(1, "diff").iloc[0]
    name = {"class_weight": "class weights", "random_under": "random undersampling"}[top.augmenter]
    text = get_lead(results)[0]
    assert text.startswith(f"On clinic, {name} significantly improved the recall")
    assert f"difference {top['diff']:+.3f}; 95% CI {top.ci_low:.3f} to {top.ci_high:.3f}" in text


def test_summary_inconclusive_verdicts_claim_no_gain(get_results):
    results = get_results("gain")
    results = replace_results(results, verdicts=results.verdicts.assign(verdict="inconclusive"))
    assert get_lead(results)[0].startswith("On clinic, no method significantly improved the recall")


def test_summary_single_classifier_gain_names_classifier(get_results):
    results = get_results("gain")
    comparisons = results.comparisons.copy()
    comparisons.loc[comparisons["classifier"] != "knn", "verdict"] = "inconclusive"
    verdicts = results.verdicts.query("augmenter != 'class_weight'")
    lead = get_lead(replace_results(results, comparisons=comparisons, verdicts=verdicts))
    assert "significant for 1 of the 2 classifiers (k-nearest neighbours)" in lead[0]


def test_summary_increased_loss_reports_harm(get_results):
    text = get_summary_text(replace_results(get_results("gain"), design={"metrics": ["brier"]}))
    assert text.startswith("On clinic, no method significantly improved the Brier score")
    assert "The Brier score was significantly worse with" in text


@pytest.mark.parametrize(("ci_high", "is_stated"), [(0.009, True), (0.011, False)])
def test_summary_equivalence_stated_only_if_interval_within_margin(get_results, ci_high, is_stated):
    results = get_results("gain")
    verdicts = results.verdicts.assign(verdict="equivalent", ci_low=-0.001, ci_high=ci_high)
    text = get_summary_text(replace_results(results, verdicts=verdicts))
    assert ("within the equivalence margin of ±0.01" in text) == is_stated


@pytest.mark.parametrize(
    ("verdict", "expected_prefix", "side"),
    [
        ("helps", "The best augmented model significantly outperformed", "with"),
        ("inconclusive", "Augmentation did not significantly outperform", "without"),
        ("harms", "The best augmented model performed significantly worse", "without"),
    ],
)
def test_summary_recommendation_follows_bias_corrected_verdict(
    get_results, verdict, expected_prefix, side
):
    results = get_results("gain")
    best = results.best.query("metric == 'recall'").iloc[0]
    results = replace_results(results, best=results.best.assign(verdict=verdict))
    recommendation, command = get_summary(results).recommendations
    assert get_lead(results)[1].startswith(expected_prefix)
    assert f"{best[side]:.3f} (95% CI {best[f'{side}_ci_low']:.3f} to" in recommendation
    augmenter = best.with_augmenter if side == "with" else "none"
    assert f"--augmenter {augmenter} --classifier {best[f'{side}_classifier']}" in command
    view = RunView(results).main_views[0]
    assert f"is {view.format_combination(*view.reported_model)}." in recommendation


def test_curves_stored_for_recommended_model_of_later_classifier(get_results):
    results = get_results("gain")
    best = results.best.query("metric == 'recall'").iloc[0]
    assert (best.verdict, best.with_classifier) == ("helps", "knn")
    (curves,) = (
        entry
        for entry in results.curves["clinic"]
        if (entry["augmenter"], entry["classifier"]) == (best.with_augmenter, "knn")
    )
    assert {"roc", "smooth", "net_benefit"} <= set(curves)


def test_summary_suggested_command_names_suite_and_runs(project):
    suite_path = project.write_suite(
        augmenters=["smote"], classifiers=[{"use": "logistic", "label": "my $x"}]
    )
    suite_path = suite_path.rename(suite_path.with_name("my study.yaml"))
    results = bench.run(suite_path, out=project.output_directory, jobs=0, report=False)
    arguments = shlex.split(re.search("bench (predict .*)", format_summary(results))[1])
    assert arguments[1:3] == ["my study.yaml", "NEW_DATA.csv"]
    arguments[2] = "clinic.csv"
    completed_process = project.run_command(*arguments, "--jobs", 0)
    assert completed_process.returncode == 0, completed_process.stderr
    assert (project.directory / "predictions.csv").exists()


def test_summary_new_site_advice_uses_prediction_interval(get_results):
    results = get_results("sites")
    row = results.heterogeneity.query(
        "augmenter == 'none' and classifier == 'logistic' and metric == 'roc_auc'"
    ).iloc[0]
    expected = f"{row.prediction_low:.3f} to {row.prediction_high:.3f} (95% prediction interval)"
    assert expected in get_summary(results).recommendations[0]


@pytest.mark.parametrize(
    ("required_sizes", "expected_advice"),
    [
        ({"rows_needed": 1234, "seeds_needed": None}, "about 1,200 samples instead of 400"),
        ({"rows_needed": 1234, "seeds_needed": 7}, "about 7 seeds instead of 2"),
        ({"rows_needed": 10**6, "seeds_needed": None}, "an impractically large dataset"),
    ],
)
def test_summary_inconclusive_verdict_recommends_rows_or_seeds(
    get_results, required_sizes, expected_advice
):
    results = get_results("gain")
    verdicts = results.verdicts.assign(verdict="inconclusive", **required_sizes)
    next_steps = get_summary(replace_results(results, verdicts=verdicts)).next_steps
    assert expected_advice in " ".join(next_steps)


def test_summary_baseline_without_positive_predictions_qualifies_gain_once(get_results):
    results = get_results("rare")
    assert (results.predictions["rare"].query("augmenter == 'none'")["y_pred"] == "no").all()
    caveat = "logistic regression made no positive predictions"
    assert "significantly improved" in get_lead(results)[0] and caveat in get_lead(results)[0]
    assert get_summary_text(results).count(caveat) == 1


def test_summary_leaking_method_gets_no_verdict(get_results):
    leakage_records = [LeakageRecord(dataset="rare", augmenter="class_weight", share=0.9)]
    results = replace_results(get_results("rare"), withheld=leakage_records)
    assert "class weights" not in get_lead(results)[0]
    assert "Do not report the scores of class weights" in format_summary_line(results)
    assert "Class weights" not in format_summary_line(results)


def test_summary_many_datasets_leads_with_pooled_result_only(get_results):
    results = get_results("many")
    top = results.pooled.query("metric == 'recall'").nlargest(1, "diff").iloc[0]
    text = get_summary_text(results).replace("−", "-")
    assert text.startswith("Across 4 datasets")
    assert f"{top['diff']:+.3f}; 95% CI {top.ci_low:.3f} to {top.ci_high:.3f}" in text
    assert f"{top.prediction_low:.3f} to {top.prediction_high:.3f} (95% prediction" in text
    assert not re.search(r"On t\d, [^.]*significantly", text)
    assert text.count("were miscalibrated") == 1
    assert "3 similar warnings, for t2, t3 and t4" in text


def test_summary_counts_auto_selections(get_results):
    results = get_results("stages")
    counts = results.choices.query("step == 'auto'")["choice"].value_counts()
    assert f"({counts.max()} of {counts.sum()} fits)" in get_summary_text(results)


def test_summary_identical_failures_reported_once_with_dependents(get_results):
    text = format_summary_line(get_results("gain"))
    assert text.count("ValueError: diverged") == 1
    assert "clinic / flaky (2 tasks, error," in text


@pytest.mark.parametrize(
    ("case_name", "expected_sentence"),
    [
        ("gain", "No result was obtained for dead"),
        ("stages", "No conclusion is drawn about random oversampling"),
        ("alone", "no method was compared with the baseline"),
        ("alone", "The Brier score is undefined"),
        ("failed", "every fit failed"),
        ("several", "compared with random undersampling"),
        ("several", "stages: The recall is undefined for 4 classes"),
        ("several", "with 40 training samples"),
        ("sites", "Across subgroups, the ROC AUC of logistic regression without augmentation"),
    ],
)
def test_summary_contains_case_specific_sentence(get_results, case_name, expected_sentence):
    assert expected_sentence in get_summary_text(get_results(case_name))


@pytest.mark.parametrize("auc", [0.7, 0.8])
def test_summary_gain_without_auc_change_attributed_to_threshold(get_results, auc):
    results = get_results("gain")
    scores = results.scores.copy()
    is_auc = scores["metric"] == "roc_auc"
    scores.loc[is_auc, "value"] = (scores["augmenter"] == "none").map({True: 0.7, False: auc})
    text = get_summary_text(replace_results(results, scores=scores))
    assert ("shift of the decision threshold" in text) == (auc == 0.7)


def test_summary_tuned_threshold_marks_auc_as_unchangeable(project):
    results = project.run_suite(augmenters=["tuned_threshold"])
    assert to_records(get_summary(results).build_tables()[1])[0]["Verdict"] == "cannot change"
    assert "does not depend on the decision threshold" in get_summary_text(results)


@pytest.mark.parametrize("label", ["a\n\n## b", "$ rm", "\x02a\x01\x03b", "{{ 1 + 1 }}"])
def test_render_paragraphs_label_with_template_syntax_stays_text(label):
    (paragraph,) = render_paragraphs("warnings", "data_warning", None, label)
    assert type(paragraph) is str
    assert re.findall(r"[!-~]+", paragraph) == re.findall(r"[!-~]+", label)


def test_summary_leakage_in_last_dataset_is_first_warning(get_results):
    record = LeakageRecord(dataset="t4", augmenter="class_weight", share=0.9)
    texts = get_summary(replace_results(get_results("many"), withheld=[record])).diagnostic_texts
    assert texts[0].startswith("t4: Do not report the scores") and texts[1:]


def test_format_summary_many_datasets_without_ranks_shows_first_three(get_results):
    results = get_results("many")
    text = format_summary(dataclasses.replace(results, ranks=results.ranks[:0]))
    assert text.count("bench predict") == 3
    assert "summary.md has the results of 1 more dataset." in text

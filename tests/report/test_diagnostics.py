"""Each result diagnostic is reported if and only if its condition holds."""

import re
from importlib.resources import files

import pytest

from bench.results.diagnostics import DiagnosticKind
from bench.results.schema import TABLE_SCHEMAS
from support.report_cases import get_summary, replace_results

NAN = float("nan")


def find_diagnostics(results, substring=""):
    return [text for text in get_summary(results).diagnostic_texts if substring in text]


def replace_metric_scores(results, metric, values):
    """Replace the scores of `metric` with `values`: a scalar, or a function of its score rows."""
    scores = results.scores.copy()
    is_metric = scores["metric"] == metric
    scores.loc[is_metric, "value"] = values(scores[is_metric]) if callable(values) else values
    return replace_results(results, scores=scores, design={"metrics": [metric]})


@pytest.mark.parametrize(
    ("case_name", "metric", "value", "is_near_ceiling"),
    [
        ("gain", "roc_auc", 0.995, True),
        ("gain", "roc_auc", 0.9, False),
        ("gain", "brier", 0.005, True),
        ("gain", "brier", 0.99, False),
        ("rare", "brier", 0.005, False),
    ],
)
def test_ceiling_diagnostic_accounts_for_prevalence(
    get_results, case_name, metric, value, is_near_ceiling
):
    messages = find_diagnostics(
        replace_metric_scores(get_results(case_name), metric, value), "room for improvement"
    )
    assert [text[-10:] for text in messages] == [f"was {value}."] * is_near_ceiling


def test_ceiling_diagnostic_names_training_sizes(get_results):
    results = replace_metric_scores(
        get_results("several"), "accuracy", lambda scores: scores["train_rows"] / 55.5
    )
    assert find_diagnostics(results, "room for improvement")[0].startswith(
        "small and stages: The baseline left little room for improvement with 55 training samples:"
    )


def test_miscalibration_diagnostic_inflated_probabilities_with_similar_brier_reported(
    get_results,
):
    results = get_results("rare")
    brier = results.scores.query("metric == 'brier'").groupby("augmenter")["value"].mean()
    mean_probabilities = (
        results.predictions["rare"].groupby("augmenter", observed=True)["p_yes"].mean()
    )
    assert brier["random_over"] - brier["none"] < 0.01
    assert mean_probabilities["random_over"] > 3 * mean_probabilities["none"]
    (text,) = find_diagnostics(results, "were miscalibrated")
    assert "with random oversampling, class weights and stingy." in text
    assert f"(mean prediction {mean_probabilities.max():.1%}; observed 2.0%)" in text


def test_miscalibration_diagnostic_single_site_reported(get_results):
    (text,) = find_diagnostics(get_results("sites"), "overestimated by logistic regression")
    assert re.search("overestimated by [^.]* for hospital = hill", text)


def test_sampling_shortfall_diagnostic_reports_class_counts(get_results):
    results = get_results("rare")
    (text,) = find_diagnostics(results, "Fewer rows than requested")
    class_counts = results.augmentation.query("augmenter == 'stingy' and `class` == 'yes'")
    final_row_count = (class_counts["real"] + class_counts["produced"]).mean()
    assert text.endswith(f"were 1,633/{final_row_count:.0f} instead of 1,633/1,633.")
    assert "by stingy." in text


def test_sampling_shortfall_diagnostic_proportional_cleaning_not_reported(get_results):
    results = get_results("rare")
    class_counts = results.augmentation
    cleaned_counts = class_counts.assign(
        produced=(class_counts["real"] + class_counts["requested"]) // 2 - class_counts["real"]
    )
    assert not find_diagnostics(
        replace_results(results, augmentation=cleaned_counts), "Fewer rows than requested"
    )


@pytest.mark.parametrize(
    ("case_name", "phrase", "unaffected_case"),
    [
        ("gain", "unchanged by idle in 10 of 10 splits, because none", "rare"),
        ("stages", "100) in 1 of 1 split, because the class sizes", "gain"),
        ("sites", "more than half of the values of rare_test", "gain"),
        ("sites", "too few patients to estimate performance for sex = X", "gain"),
        ("stages", "intervals are approximate", "gain"),
        ("hostile", "A second seed would narrow them", "gain"),
        ("stages", "made no predictions of the class “fatal”", "sites"),
        ("half lost", "exclude moody, for which too few paired splits", "gain"),
    ],
)
def test_diagnostic_reported_only_for_affected_case(
    get_results, case_name, phrase, unaffected_case
):
    assert find_diagnostics(get_results(case_name), phrase)
    assert not find_diagnostics(get_results(unaffected_case), phrase)


def test_missingness_diagnostic_high_missing_fraction_reported(get_results):
    results = get_results("gain")
    dataset_records = [results.manifest.datasets[0].model_copy(update={"missing_share": 0.89})]
    assert not find_diagnostics(results, "missing")
    assert find_diagnostics(
        replace_results(results, datasets=dataset_records),
        "89% of the predictor values were missing",
    )


def find_quality_diagnostics(results, augmenter="idle", sizes=(None,), **measures):
    rows = [
        {"dataset": "clinic", "augmenter": augmenter, "train_rows": size, "seed": 0, "fold": fold}
        | {"metric": metric, "value": value, "ceiling": ceiling}
        for metric, (value, ceiling) in measures.items()
        for size in sizes
        for fold in range(5)
    ]
    method_records = [
        method.model_copy(update={"copies_rows": method.name == "dead"})
        for method in results.manifest.arms
    ]
    messages = find_diagnostics(
        replace_results(
            results, quality=TABLE_SCHEMAS["quality"].build_table(rows), arms=method_records
        )
    )
    return [text for text in messages if re.search("little information|copies|membership", text)]


@pytest.mark.parametrize(
    ("quality_options", "pattern"),
    [
        (
            {"tstr_auc": (0.55, 0.99), "sizes": (20, 40, 80)},
            "idle carried .* with 20, 40 and 80 training samples: .* 0.55 .* 0.99 ",
        ),
        ({"copy_share": (0.6, 0.0), "dcr_ratio": (0.0, 1.0)}, "idle contained copies .*: 60.0%"),
        ({"copy_share": (0.03, 0.0), "dcr_ratio": (1.0, 1.0)}, "idle contained copies .*: 3.0%"),
        ({"copy_share": (0.0, 0.0), "dcr_ratio": (0.05, 1.0)}, "idle contained near-copies"),
        ({"membership_auc": (0.85, 0.5)}, "idle revealed .* attack had a ROC AUC of 0.85"),
    ],
)
def test_quality_diagnostic_reported_once(get_results, quality_options, pattern):
    (text,) = find_quality_diagnostics(get_results("gain"), **quality_options)
    assert re.search(pattern, text)


@pytest.mark.parametrize(
    "quality_options",
    [
        {"tstr_auc": (0.9, 0.99), "copy_share": (0.0, 0.0), "dcr_ratio": (0.9, 1.0)},
        {"tstr_auc": (0.48, 0.53)},
        {"membership_auc": (0.58, 0.5)},
        {"tstr_auc": (NAN, 0.9), "copy_share": (NAN, 0.0)},
        {"copy_share": (0.97, 0.96), "dcr_ratio": (NAN, NAN)},
        {"copy_share": (0.52, 0.47), "dcr_ratio": (0.0, 1.0)},
        {"augmenter": "dead", "copy_share": (1.0, 0.0), "dcr_ratio": (0.0, 1.0)},
    ],
    ids=[
        "a good generator",
        "real labels carry no signal either",
        "a weak membership attack",
        "undefined",
        "real rows coincide as often",
        "within sampling noise of real rows",
        "copying is the method",
    ],
)
def test_quality_diagnostic_acceptable_rows_not_reported(get_results, quality_options):
    assert find_quality_diagnostics(get_results("gain"), **quality_options) == []


@pytest.mark.parametrize("kind", DiagnosticKind)
def test_warnings_template_has_macro_for_diagnostic_kind(kind):
    template = files("bench.report").joinpath("templates", "warnings.jinja").read_text("utf-8")
    assert f"{{% macro {kind}(view, records) %}}" in template


@pytest.mark.parametrize(
    ("is_clinical", "auc", "is_reported"),
    [(True, 0.8, True), (True, 1.0, False), (False, 0.8, False)],
)
def test_sample_size_warning_requires_clinical_data_and_overlapping_classes(
    get_results, is_clinical, auc, is_reported
):
    results = get_results("stages")
    estimate = results.estimates.assign(metric="roc_auc", value=auc)
    suite = results.manifest.suite | {"report": {"clinical": is_clinical}}
    results = replace_results(results, suite=suite, estimates=estimate)
    assert bool(find_diagnostics(results, "fewer predictors")) == is_reported

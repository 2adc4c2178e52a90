"""Each value in a report table matches pandas or scikit-learn applied to the result files."""

import dataclasses
import re

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import confusion_matrix, f1_score, roc_auc_score

from bench.report.build import override_detail
from bench.report.formatting import format_interval, format_p_value
from support.report_cases import (
    get_contents,
    get_table,
    parse_leading_number,
    to_records,
)

ROUNDING_TOLERANCE = 0.00051
KNN_NAME = "K-nearest neighbours"
SVM_NAME = "SVM"


def select_reported_predictions(results):
    (view,) = get_contents(results).run.main_views
    method_index, classifier_index = view.reported_model
    rows = results.predictions[view.dataset.label]
    return rows[
        (rows["augmenter"] == view.method_keys[method_index][0])
        & (rows["classifier"] == view.classifier_labels[classifier_index])
    ]


@pytest.mark.parametrize(
    ("case_name", "expected_tables", "expected_figures"),
    [
        (
            "gain",
            "results recall performance verdicts verdicts_secondary best per_class baseline "
            "failures runtime",
            "forest roc precision_recall calibration_smooth calibration decision_curve confusion "
            "importance",
        ),
        (
            "many",
            "datasets_by_methods results pooled pooled_secondary verdicts ranks per_class datasets "
            "runtime",
            "pooled_forest critical_difference",
        ),
    ],
)
def test_standard_detail_has_a_small_subset_of_the_full_report(
    get_results, case_name, expected_tables, expected_figures
):
    results = get_results(case_name)
    standard = get_contents(override_detail(results, "standard"))
    full = get_contents(results)
    table_names = {table.name.split("-")[-1] for table in standard.tables}
    assert set(expected_tables.split()) <= table_names
    assert len(standard.tables) <= 12 < len(full.tables)
    assert [figure.name.split("-")[-1] for figure in standard.figures] == expected_figures.split()
    for blocks in (full.tables, full.figures):
        names = [block.name for block in blocks]
        assert len(set(names)) == len(names)
        assert not [name for name in names if re.search(r"[a-eg-z]\d+$", name)]


def test_results_table_has_macro_and_micro_averages_as_mean_and_sd(get_results):
    results = get_results("gain")
    row = to_records(get_table(results, "clinic-results"))[0]
    predictions = results.predictions["clinic"].query("augmenter == 'none'")
    for average in ("macro", "micro"):
        scores = predictions.groupby(["classifier", "seed"], observed=True)[
            ["y_true", "y_pred"]
        ].apply(lambda rows, average=average: f1_score(*rows.T.to_numpy(), average=average))
        fold_scores = results.scores.query(f"augmenter == 'none' and metric == 'f1_{average}'")
        sd = fold_scores.groupby(["seed", "fold"])["value"].mean().std()
        assert row[f"F1 ({average})"] == f"{scores.mean():.3f} ± {sd:.3f}"
    assert len(row) == 8


def test_verdict_table_shows_corrected_test_beside_scipy_paired_t_test(get_results):
    results = get_results("gain")
    rows = to_records(get_table(results, "clinic-verdicts_secondary"))
    (row,) = (row for row in rows if (row["Metric"], row["Method"]) == ("Brier score", "flaky"))
    scores = results.scores.query("metric == 'brier'")
    scores = scores.pivot_table("value", ["seed", "fold"], "augmenter")[["flaky", "none"]].dropna()
    plain_test = ttest_rel(scores["flaky"], scores["none"])
    stored = results.verdicts.query("metric == 'brier' and augmenter == 'flaky'").iloc[0]
    expected = {
        "Diff.": (scores["flaky"] - scores["none"]).mean(),
        "Uncorrected: t": round(plain_test.statistic, 2),
        "Uncorrected: df": 7,
        "Uncorrected: p": plain_test.pvalue,
        "Corrected test: t": round(stored["t"], 2),
        "Corrected test: p": stored["p"],
        "Corrected test: Adj. p": stored["p_holm"],
        "Nadeau-Bengio: p": stored["p_nadeau_bengio"],
    }
    actual = {heading: parse_leading_number(row[heading].rstrip("†")) for heading in expected}
    assert actual == pytest.approx(expected, abs=ROUNDING_TOLERANCE)


def test_runtime_table_is_mean_seconds_per_split_in_descending_order(get_results):
    results = get_results("gain")
    seconds = results.costs["step"].map({"augment": 2.0, "classify": 3.0}).fillna(100.0)
    costs = results.costs.assign(seconds=seconds * results.costs["n"].astype(float))
    rows = to_records(get_table(dataclasses.replace(results, costs=costs), "runtime"))
    (baseline_row,) = (row for row in rows if row["Method"] == "No augmentation")
    assert list(baseline_row.values())[1:] == ["2.000", "3.000", "5.000"]
    totals = [parse_leading_number(row["Total"]) for row in rows]
    assert totals == sorted(totals, reverse=True)


def test_confusion_table_sums_folds_of_one_training_size(get_results):
    results = get_results("several")
    for dataset, class_order, first_count_column in (
        ("small", ["yes", "no"], 2),
        ("stages", list(results.manifest.datasets[1].classes), 3),
    ):
        table = get_table(results, f"{dataset}-confusion_55")
        rows = [list(row.values()) for row in to_records(table)]
        actual = [
            int(count)
            for row in rows
            if row[:2] == ["Class weights", SVM_NAME]
            for count in row[first_count_column:]
        ]
        predictions = results.predictions[dataset].query(
            "augmenter == 'class_weight' and classifier == 'svm' and train_rows == 55"
        )
        assert (
            actual
            == confusion_matrix(predictions["y_true"], predictions["y_pred"], labels=class_order)
            .ravel()
            .tolist()
        )


def test_selected_features_table_shows_fraction_of_fits(get_results):
    results = get_results("stages")
    selections = results.choices.query("step == 'select'")
    fit_count = len(selections.drop_duplicates(["augmenter", "amount"]))
    actual = {
        row["Feature"]: row[KNN_NAME]
        for row in to_records(get_table(results, "stages-selected_features"))
    }
    for feature in ("marker", "age", "ward"):
        assert actual[feature] == f"{np.sum(selections['choice'] == feature) / fit_count:.1%}"


def test_p_value_and_interval_rounding_never_crosses_threshold():
    assert (format_p_value(0.04996), format_p_value(0.0504), format_p_value(0.0004)) == (
        "0.04996",
        "0.050",
        "<0.001",
    )
    assert format_interval(-0.0001, 0.02) == "−0.000 to 0.020"


def test_thresholds_table_rates_are_site_means_at_inclusive_threshold(get_results):
    results = get_results("sites")
    method_index = get_contents(results).run.main_views[0].reported_model[0]
    row = to_records(get_table(results, "sites-thresholds"))[method_index]
    predictions = select_reported_predictions(results)
    site_rates = []
    for _, rows in predictions.groupby("fold"):
        (tn, fp), (fn, tp) = confusion_matrix(rows["y_true"] == "yes", rows["p_yes"] >= 0.2)
        site_rates.append([tp / (tp + fn), tn / (tn + fp), tp / (tp + fp)])
    expected = np.mean(site_rates, axis=0).tolist()
    actual = [parse_leading_number(row[name]) for name in ("Sensitivity", "Specificity", "PPV")]
    assert actual == pytest.approx(expected, abs=ROUNDING_TOLERANCE)


def test_sites_table_shows_rows_events_and_auc_per_site(get_results):
    results = get_results("sites")
    *rows, overall_row = to_records(get_table(results, "sites-sites"))
    predictions = select_reported_predictions(results)
    for row, (_, site_predictions) in zip(rows, predictions.groupby("fold"), strict=True):
        is_positive = site_predictions["y_true"] == "yes"
        assert (row["n"], row["Events"]) == (str(len(site_predictions)), str(is_positive.sum()))
        auc = roc_auc_score(is_positive, site_predictions["p_yes"])
        assert parse_leading_number(row["ROC AUC"]) == pytest.approx(auc, abs=ROUNDING_TOLERANCE)
    assert overall_row["n"] == "293"


def test_subgroups_table_suppresses_small_subgroup(get_results):
    rows = {
        row["Subgroup"]: row
        for row in to_records(get_table(get_results("sites"), "sites-subgroups"))
    }
    assert list(rows["sex = X"].values())[1:4] == ["–", "–", "–"]
    assert parse_leading_number(rows["age ≥ 60"]["ROC AUC"]) > 0.5


def test_heterogeneity_table_few_sites_caps_event_ratio_interval(get_results):
    results = get_results("sites")
    heterogeneity = results.heterogeneity.assign(prediction_low=6e-6, prediction_high=166276.97)
    table = get_table(
        dataclasses.replace(results, heterogeneity=heterogeneity), "sites-heterogeneity"
    )
    intervals = {row["Metric"]: row["95% PI"] for row in to_records(table)}
    assert intervals["O/E ratio"] == "<0.01 to >100"

"""The report formats stored means and diagnostics, which match independent computations."""

import dataclasses
import shutil
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.report.contents import ReportContents
from bench.report.narrative.summary import ReportSummary
from bench.results.schema import COMBINATION_COLUMNS
from support.report_cases import get_contents

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize("case_name", ["gain", "half lost"])
def test_means_table_combinations_match_pandas(get_results, case_name):
    results = get_results(case_name)
    key_columns = [*COMBINATION_COLUMNS, "metric"]
    pairing_columns = ["dataset", "train_rows", "classifier", "metric", "seed", "fold"]
    # Pooled metrics are not means of the folds' scores: see test_aggregation.py.
    fold_metric_query = "metric in ['roc_auc', 'brier', 'log_loss']"
    scores = results.scores.query(fold_metric_query).dropna(subset="value")
    baseline = scores.query("augmenter == 'none'").rename(columns={"value": "baseline"})
    pairs = scores.merge(baseline[[*pairing_columns, "baseline"]], "left", pairing_columns)
    pairs["diff"] = pairs["value"] - pairs["baseline"]
    expected = pairs.groupby(key_columns, dropna=False, as_index=False).agg(
        n=("value", "size"),
        value=("value", "mean"),
        sd=("value", "std"),
        baseline=("baseline", "mean"),
        diff=("diff", "mean"),
    )
    actual = results.means.query(f"classifier != '' and n > 0 and {fold_metric_query}")[
        list(expected)
    ]
    assert len(expected)
    pd.testing.assert_frame_equal(
        actual.sort_values(key_columns, ignore_index=True), expected, check_dtype=False, atol=1e-6
    )


def test_means_table_methods_match_verdicts_with_failed_splits(get_results):
    results = get_results("half lost")
    rows = results.verdicts.merge(
        results.means, "left", [*COMBINATION_COLUMNS, "metric"], suffixes=("", "_means")
    )
    assert set(rows["n_classifiers"]) == {1, 2}
    assert list(rows["diff_means"]) == pytest.approx(list(rows["diff"]), abs=1e-7, nan_ok=True)


def test_no_positive_predictions_values_match_predictions(get_results):
    results = get_results("rare")
    predictions = results.predictions["rare"].query("augmenter == 'none'")
    (row,) = results.diagnostics.query("kind == 'no_positive_predictions'").itertuples()
    assert (row.value, row.reference) == ((predictions["y_pred"] == "yes").mean(), 0.02)


@pytest.mark.parametrize("case_name", ["rare", "sites", "half lost"])
def test_report_loaded_without_scores_has_same_text(get_results, case_name):
    results = get_results(case_name)
    loaded = bench.load(results.folder)
    expected = get_contents(results)
    actual = ReportContents(dataclasses.replace(loaded, scores=loaded.scores[:0]))
    expected_texts = ReportSummary(expected.run).diagnostic_texts
    assert expected_texts
    assert ReportSummary(actual.run).diagnostic_texts == expected_texts
    assert [table.rows for table in actual.tables] == [table.rows for table in expected.tables]


def test_format_1_without_predictions_detects_no_positive_predictions(tmp_path):
    directory = shutil.copytree(
        FIXTURES / "results-1", tmp_path / "shared", ignore=shutil.ignore_patterns("predictions")
    )
    per_class = pd.read_csv(directory / "per_class.csv", dtype=str)
    is_positive = (per_class["dataset"] == "haberman") & (per_class["class"] == "positive")
    per_class.loc[is_positive, ["recall", "specificity"]] = "0", "1"
    per_class.to_csv(directory / "per_class.csv", index=False)
    results = bench.load(directory)
    rows = results.diagnostics.query("kind == 'no_positive_predictions'")
    assert set(zip(rows["dataset"], rows["value"], strict=True)) == {("haberman", 0)}
    assert results.confusion.empty

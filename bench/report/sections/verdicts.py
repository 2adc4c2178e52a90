"""Tables and forest plots of hypothesis tests."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.report.display_names import DisplayNames, format_subgroup
from bench.report.document import (
    CANNOT_CHANGE,
    NO_VERDICT,
    Block,
    FigureSpec,
    GroupedHeading,
    ReportTable,
    TableCell,
)
from bench.report.formatting import (
    MISSING_TEXT,
    build_estimate_cell,
    choose_decimals,
    format_interval,
    format_number,
    format_p_value,
    format_signed,
    format_truncation_note,
    join_sentences,
)
from bench.report.rows import Row
from bench.report.scope import Scope
from bench.report.view import DatasetView
from bench.text import format_list

MAX_FOREST_ROWS = 40
MAX_FRACTIONAL_DF = 100
EQUIVALENCE_MARKER = "†"
_UNTESTED_NOTES = {
    CANNOT_CHANGE: "A decision rule cannot change a threshold-independent metric.",
    NO_VERDICT: "A method with suspected data leakage is not tested.",
}
# By spanning heading: the stored columns of t, df and p.
_OTHER_TESTS = {
    "Nadeau-Bengio": ("t_nadeau_bengio", "df_plain", "p_nadeau_bengio"),
    "Uncorrected": ("t_plain", "df_plain", "p_plain"),
}


def build_test_table(
    views: Sequence[DatasetView],
    name: str,
    title: str,
    tests: Sequence[Row],
    family: str = "methods",
    test_title: str = "",
) -> ReportTable | None:
    """Build a table from rows of any stored table of tests, or return None if there are none.

    Args:
        views: The views that `tests` belong to.
        name: The file stem.
        title: The caption.
        tests: The stored rows. A key column is shown if it varies, and a statistic if it is stored.
        family: What Holm's correction is applied across.
        test_title: The name of the test, if it is not that of `views`.
    """
    view = views[-1]
    if not tests:
        return None
    other_tests = {
        heading: columns
        for heading, columns in _OTHER_TESTS.items()
        if not test_title and view.test.reports_plain_p
        if heading == "Uncorrected"
        or (view.run.settings.detail == "full" and view.test.reports_nadeau_bengio_p)
    }
    group = "Corrected test" if other_tests else ""
    columns = {
        GroupedHeading(group, heading): column
        for heading, column in (("t", "t"), ("df", "df"), ("p", "p"), ("Adj. p", "p_holm"))
    }
    for group, test_columns in other_tests.items():
        headings = (GroupedHeading(group, heading) for heading in ("t", "df", "p"))
        columns |= zip(headings, test_columns, strict=True)
    columns[GroupedHeading("", "Interaction adj. p")] = "p_interaction_holm"
    stored = {column for test in tests for column, value in test.items() if not pd.isna(value)}
    decimals = choose_decimals(
        *(test[key] for test in tests for key in ("diff", "ci_low", "ci_high"))
    )
    verdicts = {test.verdict for test in tests}
    labels = [_format_labels(view.names, test) for test in tests]
    stubs = [
        name for name in labels[0] if name == "Method" or len({row[name] for row in labels}) > 1
    ]
    records = [
        {heading: row_labels[heading] for heading in stubs}
        | _build_difference_cells(test, decimals)
        | {
            heading: _format_statistic(column, test[column], view.protocol.alpha)
            for heading, column in columns.items()
            if column in stored
        }
        for test, row_labels in zip(tests, labels, strict=True)
    ]
    test_title = test_title or format_list(view.test.title for view in views)
    note = join_sentences(
        f"Two-sided {test_title}." if "p" in stored else "",
        f"Adj. p: Holm-adjusted across {family}. * Adj. p < {view.protocol.alpha:g}."
        if "p_holm" in stored
        else "",
        "Uncorrected: the paired t-test over splits."
        if "p_plain" in stored and other_tests
        else "",
        "PI: prediction interval for a new dataset." if "wins" in tests[0] else "",
        f"{MISSING_TEXT} Not tested." if any(math.isnan(test.p) for test in tests) else "",
        "Interaction: whether the difference varies between the levels of a variable."
        if "p_interaction_holm" in stored
        else "",
        f"{EQUIVALENCE_MARKER} Equivalent within the margin." if "equivalent" in verdicts else "",
        *(note for verdict, note in _UNTESTED_NOTES.items() if verdict in verdicts),
    )
    return ReportTable.from_records(name, title, note, records, stub_count=len(stubs))


def _format_labels(names: DisplayNames, test: Row) -> dict[str, str]:
    """Format the key columns of `test`, by heading."""
    return {
        "Dataset": test.get("dataset", ""),
        "Metric": names.format_metric(test.metric).title,
        "Training size": f"{test.train_rows:,} rows" if test.train_rows else "All rows",
        "Subgroup": format_subgroup(test.get("subgroup", "")),
        "Classifier": names.get_classifier(test.get("classifier", "")).title or "Average",
        "Method": names.format_method(*test.method_key).title,
    }


def _build_difference_cells(test: Row, decimals: int) -> dict[str, str | TableCell]:
    is_significant = test.verdict in ("helps", "harms")
    cells: dict[str, str | TableCell] = {
        "Diff.": TableCell(
            format_signed(test.diff, decimals)
            + EQUIVALENCE_MARKER * (test.verdict == "equivalent"),
            has_asterisk=is_significant,
            css_class=test.verdict if is_significant else "",
        ),
        "95% CI": format_interval(test.ci_low, test.ci_high, decimals),
    }
    if "wins" in test:
        cells["95% PI"] = format_interval(test.prediction_low, test.prediction_high, decimals)
    return cells


def _format_statistic(column: str, value: Any, alpha: float) -> str:
    if pd.isna(value):
        return MISSING_TEXT
    if column.startswith("p"):
        return format_p_value(value, alpha)
    if column.startswith("df"):
        return format_number(value, int(value < MAX_FRACTIONAL_DF and value != round(value)))
    return format_number(value, 2)


def _format_scope(views: Sequence[DatasetView], metrics: Sequence[str]) -> str:
    """Format the metric and the dataset of a test table, for its caption."""
    view = views[-1]
    subject = "secondary metrics" if metrics[1:] else view.names.format_metric(metrics[0]).inline
    labels = {view.dataset.label for view in views}
    scope = "each dataset" if len(labels) > 1 else labels.pop() if views[1:] else view.display_name
    return f"{subject} on {scope}"


def _format_stem(views: Sequence[DatasetView], name: str) -> str:
    return f"{views[0].dataset.file}-{name}" if views[0].dataset is views[-1].dataset else name


def build_verdict_table(
    views: Sequence[DatasetView], metrics: Sequence[str], name: str = "verdicts"
) -> ReportTable | None:
    """Build the table of each method against the baseline, averaged over classifiers."""
    if not metrics:
        return None
    return build_test_table(
        views,
        _format_stem(views, name),
        f"Paired tests against {views[0].baseline_name}: {_format_scope(views, metrics)}"
        + ", averaged over classifiers" * views[0].has_several_models,
        [test for metric in metrics for view in views for test in view.get_effects(metric)],
    )


def build_method_test_tables(views: Sequence[DatasetView], metric: str) -> Iterator[Block | None]:
    """Yield the tests of the proposed method, and of each augmenter across its amounts."""
    view = views[-1]
    scope = _format_scope(views, [metric])
    if proposed := view.protocol.proposed:
        yield build_test_table(
            views,
            _format_stem(views, "proposed"),
            f"Paired tests of {view.names.format_method(*proposed).inline} minus each other "
            f"method: {scope}" + ", averaged over classifiers" * view.has_several_models,
            [
                Row(test, augmenter=test.baseline_augmenter, amount=test.baseline_amount)
                for item in views
                for test in item.select_rows("proposed_comparisons", metric=metric, classifier="")
            ],
        )
    if max(view.names.amount_counts.values()) > 1:
        yield build_test_table(
            views,
            _format_stem(views, "augmenter_effects"),
            f"Paired tests against {view.baseline_name}, averaged over amounts: {scope}",
            [t for item in views for t in item.select_tests("augmenter_effects", metric=metric)],
            "augmenters",
        )


def build_combination_test_table(view: DatasetView, name: str) -> ReportTable | None:
    """Build the table of the stored tests `name`: "comparisons" or "classifier_comparisons"."""
    metric = view.primary_metric
    select = view.select_tests
    baseline = view.baseline_name
    if name == "classifier_comparisons":
        select = view.select_rows
        baseline = view.names.get_classifier(view.protocol.baseline_classifier or "").inline
    return build_test_table(
        [view],
        view.get_file_stem(name),
        f"Paired tests of each combination against {baseline}: {_format_scope([view], [metric])}",
        select(name, classifier=view.classifier_labels, metric=metric),
        "this table",
    )


def build_best_combination_table(view: DatasetView) -> ReportTable | None:
    """Build the table of the best combinations with and without augmentation, if any."""
    sizes = [size_view.train_size or 0 for size_view in view.size_views]
    records = []
    for row in view.run.rows.select(
        "best", metric=view.tested_metrics, train_rows=sizes, dataset=view.dataset.label
    ):
        if not (row.with_classifier and row.without_classifier):
            continue
        heading = view.names.format_metric(row["metric"]).title
        if view.size_views[1:] and row["train_rows"]:
            heading += f" (n = {row['train_rows']:,})"
        decimals = view.get_decimals(row["metric"])
        for side in ("without", "with"):
            method_index, classifier_index = view.get_selected_combination(row, side)
            name = view.classifier_names[classifier_index].title
            difference = _build_difference_cells(row, decimals)
            records.append(
                {
                    "Metric": heading,
                    "Model": name
                    + f", {view.method_names[method_index].inline}" * (side == "with"),
                    "Apparent": format_number(row[f"apparent_{side}"], decimals),
                    "Corrected (95% CI)": build_estimate_cell(
                        row[side], row[f"{side}_ci_low"], row[f"{side}_ci_high"], decimals
                    ),
                    **(difference if side == "with" else dict.fromkeys(difference, "")),
                }
            )
    return ReportTable.from_records(
        f"{view.dataset.file}-best",
        f"The best models without and with augmentation on {view.dataset.label}",
        "Corrected: after bootstrap bias correction for model selection. * Significant difference. "
        f"{EQUIVALENCE_MARKER} Equivalent within the margin.",
        records,
        stub_count=2,
    )


def build_forest_figure(
    scope: Scope, name: str, title: str, tests: Sequence[Row], margin: float | None = None
) -> FigureSpec | None:
    """Build a forest plot of `tests` of the primary metric, each labeled with its `title`."""
    if all(math.isnan(test.diff) for test in tests):
        return None
    note = join_sentences(
        f"Differences from {scope.baseline_name}"
        + ", averaged over classifiers" * scope.has_several_models
        + ", with unadjusted 95% confidence intervals. Verdicts use Holm-adjusted p-values.",
        f"The shaded band is the equivalence margin (±{margin:g})." if margin else "",
        format_truncation_note(MAX_FOREST_ROWS, len(tests), "rows"),
    )
    tests = tests[:MAX_FOREST_ROWS]
    data = {
        "labels": [test.title + " (no result)" * math.isnan(test.diff) for test in tests],
        "values": np.array([(test.diff, test.ci_low, test.ci_high) for test in tests], float),
        "verdicts": [test.verdict for test in tests],
        "xlabel": f"Change in {scope.metric_name.inline}",
        "better_side": "right" if scope.score_sign > 0 else "left",
        "margin": margin,
    }
    return FigureSpec(scope.get_file_stem(name), title, note, "forest", data)


def build_method_forest(view: DatasetView) -> FigureSpec | None:
    """Build the forest plot of each method's change in the primary metric."""
    tests = view.get_effects(view.primary_metric)
    if tests[MAX_FOREST_ROWS:]:
        tests.sort(key=lambda test: np.nan_to_num(-view.score_sign * test.diff, nan=np.inf))
    title = f"Change in {view.metric_name.inline} on {view.display_name}"
    return build_forest_figure(view, "forest", title, tests, view.get_margin(view.primary_metric))

"""Performance of the reported model, and method effects, by site and by subgroup."""

from collections.abc import Iterator

import numpy as np

from bench.report.display_names import format_subgroup
from bench.report.document import Block, ChartSeries, FigureSpec, ReportTable, TableCell
from bench.report.formatting import (
    MISSING_TEXT,
    build_estimate_cell,
    format_interval,
    format_number,
    format_percent,
    format_ratio,
    format_truncation_note,
    join_sentences,
)
from bench.report.rows import Row
from bench.report.sections.scores import list_reported_metrics
from bench.report.sections.verdicts import (
    MAX_FOREST_ROWS,
    build_forest_figure,
    build_test_table,
)
from bench.report.view import DatasetView

# With few sites, an interval of the O/E ratio can span orders of magnitude.
MAX_EVENT_RATIO = 100


def _get_keys_by_grouping(view: DatasetView) -> dict[str, list[str]]:
    """Return the non-empty lists of keys, under "site" and "subgroup"."""
    groupings = {"site": view.dataset.sites, "subgroup": view.dataset.subgroups}
    return {noun: keys for noun, keys in groupings.items() if keys and view.top_method_pair}


def _format_group_label(view: DatasetView, key: str) -> str:
    """Format a site or subgroup key; a site omits the column name, which the heading implies."""
    return key.partition("=")[2] if key in view.dataset.sites else format_subgroup(key) or "All"


def build_performance_blocks(view: DatasetView) -> Iterator[Block | None]:
    """Yield the reported model's performance by site and by subgroup, and its heterogeneity."""
    for noun, keys in _get_keys_by_grouping(view).items():
        yield _build_performance_table(view, noun, keys)
        yield _build_performance_figure(view, noun, keys)
    yield _build_heterogeneity_table(view)


def _build_performance_table(view: DatasetView, noun: str, keys: list[str]) -> ReportTable | None:
    estimates = view.select_model_rows("estimates", metric=view.primary_metric)
    counts = {row.subgroup: (row.rows, row.events) for row in estimates}
    records: list[dict[str, str | TableCell]] = [
        {noun.capitalize(): _format_group_label(view, key)}
        | {
            heading: f"{count:,}" if isinstance(count, int) else MISSING_TEXT
            for heading, count in zip(("n", "Events"), counts.get(key, (None, None)), strict=True)
        }
        | {
            view.names.format_metric(metric).title: build_estimate_cell(
                *view.get_estimate(metric, *view.reported_model, key), view.get_decimals(metric)
            )
            for metric in list_reported_metrics(view)
        }
        for key in [*keys, ""]
    ]
    has_missing = any(str(cell) == MISSING_TEXT for row in records for cell in row.values())
    return ReportTable.from_records(
        view.get_file_stem(f"{noun}s"),
        f"Performance of {view.format_combination(*view.reported_model)} by {noun} "
        f"on {view.display_name}",
        join_sentences(
            f"Estimate (95% CI). Events are {view.noun}s of class {view.dataset.event_class}.",
            "All: mean across sites." if view.dataset.sites else "",
            f"{MISSING_TEXT} Undefined, or suppressed for a small count." if has_missing else "",
        ),
        records,
        footer_count=1,
    )


def _format_summary_interval(metric: str, low: float, high: float, decimals: int) -> str:
    if metric != "observed_expected" or np.isnan(low):
        return format_interval(low, high, decimals)
    return " to ".join(format_ratio(bound, decimals, MAX_EVENT_RATIO) for bound in (low, high))


def _build_heterogeneity_table(view: DatasetView) -> ReportTable | None:
    records = (
        {
            "Metric": view.names.format_metric(row.metric).title,
            "Sites": str(row.n),
            "Summary": format_number(row.value, decimals),
            "95% CI": _format_summary_interval(row.metric, row.ci_low, row.ci_high, decimals),
            "95% PI": _format_summary_interval(
                row.metric, row.prediction_low, row.prediction_high, decimals
            ),
            "τ": format_number(row.tau, 2),
            "I²": format_percent(row.i_squared),
        }
        for row in view.select_model_rows("heterogeneity", metric=list_reported_metrics(view))
        for decimals in [view.get_decimals(row.metric)]
    )
    return ReportTable.from_records(
        view.get_file_stem("heterogeneity"),
        f"Random-effects meta-analysis of {view.format_combination(*view.reported_model)} "
        f"across the sites of {view.display_name}",
        "PI: prediction interval for a new site. τ: between-site standard deviation, on the logit "
        "scale for bounded metrics and the log scale for the O/E ratio.",
        records,
    )


def _build_performance_figure(view: DatasetView, noun: str, keys: list[str]) -> FigureSpec:
    plotted_keys = [*keys[:MAX_FOREST_ROWS], ""]
    classifier = view.classifier_names[view.main_classifier].inline
    series = []
    for index in view.top_method_pair:
        x, low, high = np.transpose(
            [
                view.get_estimate(view.primary_metric, index, view.main_classifier, key)
                for key in plotted_keys
            ]
        )
        label = view.method_names[index].title
        series.append(ChartSeries(label, x, None, view.get_style_index(index), low, high))
    return FigureSpec(
        view.get_file_stem(f"{noun}s"),
        f"{view.metric_name.title} of {classifier} by {noun}",
        join_sentences(
            f"Bars are 95% confidence intervals. The dotted line is the overall score with "
            f"{view.method_names[view.top_method_pair[0]].inline}.",
            format_truncation_note(MAX_FOREST_ROWS, len(keys), f"{noun}s"),
        ),
        "dots",
        {
            "labels": [
                _format_group_label(view, key) + (" (no estimate)" if np.isnan(value) else "")
                for key, value in zip(plotted_keys, series[0].x, strict=True)
            ],
            "series": series,
            "xlabel": view.metric_name.title,
            "reference_value": series[0].x[-1],
        },
    )


def build_effect_blocks(view: DatasetView) -> Iterator[Block | None]:
    """Yield the tests of each method by site and by subgroup, and the top method's forest plot."""
    metric = view.metric_name.inline
    for noun, keys in _get_keys_by_grouping(view).items():
        cells = {"subgroup": keys, "metric": view.primary_metric, "classifier": ""}
        tests = [t for t in view.select_tests("subgroup_effects", **cells) if not np.isnan(t.diff)]
        for index in view.ranked_methods[1:2]:
            rows = [
                Row(test, title=_format_group_label(view, test.subgroup))
                for test in tests
                if test.method_key == view.method_keys[index]
            ]
            title = f"Change in {metric} with {view.method_names[index].inline}, by {noun}"
            yield build_forest_figure(view, f"{noun}_effects", title, rows)
        title = (
            f"Paired tests against {view.baseline_name} by {noun}: {metric} on {view.display_name}"
        )
        name = view.get_file_stem(f"{noun}_effects")
        yield build_test_table([view], name, title, tests, "this table", f"test within each {noun}")

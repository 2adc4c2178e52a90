"""The output of `bench inspect`: how a table is parsed, and the errors that block a run."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from bench.data.connected_groups import encode_group_keys
from bench.data.loading import LoadResult
from bench.data.options import DEFAULT_FOLD_COUNT, GroupPattern, TableOptions
from bench.data.parsing.table import ParsedTable
from bench.data.schema import ColumnSchema
from bench.data.strata import compute_test_mask
from bench.designs.splits import validate_fold_count
from bench.errors import InputError
from bench.evaluation.sample_size import compute_required_rows, count_parameters
from bench.text import format_count

MAX_REPORTED_LEVELS = 20
MAX_PRINTED_LEVELS = 4
MAX_PRINTED_LEVEL_LENGTH = 24
_LINE_WIDTH = 100


def inspect_table(path: Path | pd.DataFrame, options: TableOptions) -> dict[str, Any]:
    """Load a table and return its summary, in the structure that `--json` prints."""
    load_result = LoadResult(path, options)
    labels = load_result.labels
    groups = load_result.grouping.groups
    parsed_table = load_result.cohort.primary_table
    events_per_parameter, sample_size_warnings = _assess_sample_size(load_result, options)
    return {
        "rows": len(load_result.X),
        "target": load_result.schema.layout.target,
        "classes": {} if labels is None else _count_levels(labels),
        "positive": load_result.positive,
        "groups": None if groups is None else len(np.unique(groups)),
        "unlabelled_rows": parsed_table.row_filter.excluded_counts.get("without a label", 0),
        "duplicate_rows": load_result.grouping.duplicate_count,
        "exclusions": load_result.cohort.exclusions,
        "events_per_parameter": events_per_parameter,
        "columns": {
            name: _describe_column(parsed_table, column)
            for name, column in parsed_table.columns.items()
        },
        "notes": load_result.notes,
        "warnings": [
            *load_result.warnings,
            *sample_size_warnings,
        ],
        "stops": [
            *(data_error.message for data_error in load_result.diagnostics.errors),
            *_check_class_sizes(load_result),
        ],
    }


def _check_class_sizes(load_result: LoadResult) -> list[str]:
    if (labels := load_result.labels) is not None and not load_result.options.test:
        y = labels.codes.astype(np.int64)
        groups = load_result.grouping.groups
        try:
            validate_fold_count(y, list(labels.categories), groups, DEFAULT_FOLD_COUNT)
        except InputError as error:
            return [str(error)]
    return []


def _describe_column(parsed_table: ParsedTable, column: ColumnSchema) -> dict[str, Any]:
    name = column.name
    role = column.role
    if column.kind is None:
        codes = encode_group_keys(
            [parsed_table.get_raw_column(name)], GroupPattern(column=name, pattern=None)
        )
        kind = "identifier" if role == "group" else role
        distinct_count = int(codes.max(initial=-1)) + 1
        return {
            "kind": kind,
            "role": role,
            "missing": int((codes < 0).sum()),
            "distinct": distinct_count,
        }
    values = parsed_table.get_parsed_column(name).row_values
    missing_count = int(pd.isna(values).sum())
    return {
        "kind": column.kind,
        "role": role,
        "missing": missing_count,
        **_summarize_values(column, values),
    }


def _summarize_values(column: ColumnSchema, values: np.ndarray | pd.Categorical) -> dict[str, Any]:
    if isinstance(values, pd.Categorical):
        counts = _count_levels(values)
        most_frequent_levels = set(
            sorted(counts, key=counts.__getitem__, reverse=True)[:MAX_REPORTED_LEVELS]
        )
        return {
            "distinct": len(counts),
            "levels": {level: counts[level] for level in counts if level in most_frequent_levels},
        }
    observed_values = values[~np.isnan(values)]
    if not len(observed_values):
        return {"distinct": 0}
    statistics = {
        "min": observed_values.min(),
        "median": np.median(observed_values),
        "mean": observed_values.mean(),
        "max": observed_values.max(),
    }
    convert = _format_date if column.kind == "date" else _round_number
    return {"distinct": len(pd.unique(observed_values))} | {
        key: convert(value) for key, value in statistics.items()
    }


def _format_date(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))


def _round_number(value: float) -> float:
    return float(f"{value:.12g}")


def _assess_sample_size(
    load_result: LoadResult, options: TableOptions
) -> tuple[float | None, list[str]]:
    """Return the smallest class's training rows per parameter, and any sample size warning."""
    if load_result.labels is None:
        return None, []
    test_mask = compute_test_mask(load_result.cohort, options.test)
    row_mask = np.ones(len(load_result.X), bool) if test_mask is None else ~test_mask
    parameter_count = max(count_parameters(load_result.X[row_mask]), 1)
    _, class_counts = np.unique(load_result.labels.codes[row_mask], return_counts=True)
    if len(class_counts) < 2:
        return None, []
    row_count = class_counts.sum()
    prevalence = class_counts.min() / row_count
    required_count = compute_required_rows(parameter_count, prevalence, options.anticipated_auc)
    warning = (
        f"A regression model with {format_count(parameter_count, 'parameter')} needs "
        f"{required_count:,} training rows by Riley's criteria; there are {row_count:,}. "
        "`features` can name fewer predictors."
    )
    ratio = round(float(class_counts.min()) / parameter_count, 1)
    return ratio, [warning] if row_count < required_count else []


def _count_levels(levels: pd.Categorical) -> dict[str, int]:
    return {level: int(count) for level, count in levels.value_counts().items() if count}


def format_inspection(report: dict[str, Any]) -> str:
    """Format the result of `inspect_table` as text."""
    columns = report["columns"]
    feature_count = sum(column["role"] == "feature" for column in columns.values())
    lines = [f"{format_count(report['rows'], 'row')}, {format_count(feature_count, 'feature')}"]
    if report["classes"]:
        lines.append(f"Classes of {report['target']}:")
        lines += [
            f"  {label}: {count:,} ({count / report['rows']:.1%})"
            + (", positive" if label == report["positive"] else "")
            for label, count in report["classes"].items()
        ]
        lines.append(f"Events for each parameter: {report['events_per_parameter']:g}")
    lines += [f"Left out {exclusion}." for exclusion in report["exclusions"]]
    rows = [
        [
            name,
            item["kind"],
            "" if item["role"] == "feature" else item["role"],
            item["missing"],
            _format_value_summary(item),
        ]
        for name, item in columns.items()
    ]
    headers = ["column", "kind", "role", "missing", "values"]
    alignment = ("left", "left", "left", "right", "left")
    lines += ["", tabulate(rows, headers, disable_numparse=True, colalign=alignment)]
    for key, title in (("notes", "Notes"), ("warnings", "Warnings"), ("stops", "Before a run")):
        if report[key]:
            lines += ["", f"{title}:"]
            lines += [
                textwrap.fill(
                    message,
                    _LINE_WIDTH,
                    initial_indent="- ",
                    subsequent_indent="  ",
                    break_on_hyphens=False,
                )
                for message in report[key]
            ]
    # Replace control characters, so that a cell cannot inject terminal escape sequences.
    return "".join(item if item.isprintable() or item == "\n" else "?" for item in "\n".join(lines))


def _format_value_summary(column: dict[str, Any]) -> str:
    if "levels" in column:
        levels = sorted(column["levels"].items(), key=lambda level: -level[1])[:MAX_PRINTED_LEVELS]
        omitted_count = column["distinct"] - len(levels)
        level_text = ", ".join(
            f"{level[:MAX_PRINTED_LEVEL_LENGTH]} ({count:,})" for level, count in levels
        )
        return f"{level_text} and {omitted_count:,} more" if omitted_count else level_text
    if "min" not in column:
        return f"{column['distinct']:,} distinct"
    format_spec = "" if column["kind"] == "date" else "g"
    return (
        f"{column['min']:{format_spec}} to {column['max']:{format_spec}}, "
        f"median {column['median']:{format_spec}}"
    )

"""The participants: their baseline characteristics, and their flow into the analysis."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.report.display_names import format_class_heading
from bench.report.document import ReportTable
from bench.report.formatting import (
    MISSING_TEXT,
    format_number,
    format_percent,
    format_truncation_note,
    join_sentences,
)
from bench.report.view import DatasetView
from bench.text import format_list

MAX_GROUP_COUNT = 12
MAX_EXPANDED_ROWS = 60
# Larger values are written in scientific notation.
MAX_FIXED_POINT_MAGNITUDE = 1e12
_FLOW_STAGES = {"read": "Rows in the file", "excluded": "Excluded: rows", "analyzed": "Analysed"}


def build_flow_table(view: DatasetView) -> ReportTable | None:
    """Build the table of the rows that were read, excluded and analyzed, by file."""
    dataset = view.dataset
    flow = view.select_rows("participant_flow")
    has_external_file = len({row.file for row in flow}) > 1
    records = [
        (
            {"Cohort": "Development" if row.file == "primary" else "Validation"}
            if has_external_file
            else {}
        )
        | {"Stage": f"{_FLOW_STAGES[row.stage]} {row.description}".strip(), "n": f"{row.rows:,}"}
        for row in flow
    ]
    cohorts = view.results.profiles.get(dataset.label, {}).get("cohorts")
    if records and cohorts and not has_external_file:
        records += [
            {"Stage": f"Analysed: {name}", "n": f"{size:,}"}
            for name, size in zip(cohorts["names"], cohorts["sizes"][1:], strict=True)
        ]
    return ReportTable.from_records(
        f"{dataset.file}-flow",
        f"Flow of {view.noun}s in {dataset.label}",
        "A row is counted under the first criterion that excludes it."
        if dataset.exclusions
        else "",
        records,
        stub_count=1 + has_external_file,
    )


def build_baseline_table(view: DatasetView) -> ReportTable | None:
    """Build the baseline characteristics by site or cohort if there are any, else by class."""
    dataset = view.dataset
    profile = view.results.profiles.get(dataset.label)
    if not profile or not profile["columns"]:
        return None
    groups = profile.get("cohorts") or profile
    sizes = groups["sizes"]
    headings = groups.get("names") or [
        format_class_heading(dataset.target, label) for label in profile["classes"]
    ]
    rows = [
        [
            f"{view.noun.capitalize()}s",
            "n (%)",
            *(_format_count_and_percent(size, sizes[0]) for size in sizes),
        ]
    ]
    for column in groups["columns"]:
        lines = [] if column["kind"] == "categorical" else list(_format_numeric_summary(column))
        lines += [
            [
                _format_level_label(line),
                *map(_format_count_and_percent, line["counts"], sizes, strict=True),
            ]
            for line in column["lines"]
        ]
        rows += [[view.format_column(column["name"]), *line] for line in lines]
    min_count = view.protocol.min_cell_count
    omitted_classes = [label for label in dataset.classes if label not in profile["classes"]]
    variable = view.format_column(dataset.target)
    if groups is not profile:
        variable = "site" if dataset.sites else "cohort"
    return ReportTable(
        f"{dataset.file}-baseline",
        f"Baseline characteristics of {dataset.label} by {variable}",
        join_sentences(
            "Before imputation. Counts are n (% of the column).",
            f"To suppress counts below {min_count}, rare levels and missing values may be merged "
            f"with a frequent level, and {MISSING_TEXT} marks a suppressed or undefined cell."
            if min_count > 1
            else "",
            f"Classes of fewer than {min_count} are omitted: {format_list(omitted_classes)}."
            if omitted_classes
            else "",
            format_truncation_note(len(profile["columns"]), profile["width"], "variables"),
            format_truncation_note(MAX_GROUP_COUNT, len(headings), "groups"),
        ),
        ["Variable", "", "All", *headings[:MAX_GROUP_COUNT]],
        [row[: 3 + MAX_GROUP_COUNT] for row in rows],
        stub_count=2,
        is_collapsed=len(rows) > MAX_EXPANDED_ROWS,
    )


def _format_count_and_percent(count: int | None, total: int) -> str:
    return (
        MISSING_TEXT
        if count is None
        else f"{count:,} ({format_percent(count / total).rstrip('%')})"
    )


def _format_level_label(line: dict[str, Any]) -> str:
    names = [] if line["level"] is None else [line["level"]]
    names += ["other"] if line["other"] else []
    names += ["missing"] if line["missing"] else []
    return "levels not named" if names == ["other"] else " or ".join(names)


def _format_numeric_summary(column: dict[str, Any]) -> Iterator[list[str]]:
    """Yield the "mean ± SD" and "median [IQR]" rows of a numeric or date column."""
    class_statistics = [
        statistics if statistics and statistics["sd"] is not None else None
        for statistics in column["by_class"]
    ]
    quartiles = [statistics and statistics["median_iqr"] for statistics in class_statistics]
    # The interquartile range sets the decimals if it is nonzero: the SD is sensitive to outliers.
    dispersions = [
        *(q[2] - q[1] for q in quartiles if q),
        *(statistics["sd"] for statistics in class_statistics if statistics),
    ]
    decimals = min(8, max(0, 2 - math.floor(math.log10(next(filter(None, dispersions), 1)))))

    def format_value(value: float) -> str:
        if column["kind"] == "date":
            return str(np.datetime64(round(value), "D").astype("datetime64[M]"))
        return (
            format_number(value, decimals)
            if abs(value) < MAX_FIXED_POINT_MAGNITUDE
            else f"{value:.3g}"
        )

    if column["kind"] != "date":
        yield [
            "mean ± SD",
            *(
                f"{format_value(stats['mean'])} ± {format_value(stats['sd'])}"
                if stats
                else MISSING_TEXT
                for stats in class_statistics
            ),
        ]
    quartile_texts = (
        [_strip_trailing_zeros(format_value(value)) for value in q or ()] for q in quartiles
    )
    yield [
        "median [IQR]",
        *("{} [{}, {}]".format(*q) if q else MISSING_TEXT for q in quartile_texts),
    ]


def _strip_trailing_zeros(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text

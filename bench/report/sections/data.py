"""The description of a dataset, from its stored profile."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.report.document import Block, FigureSpec
from bench.report.formatting import (
    format_number,
    format_truncation_note,
    join_sentences,
)
from bench.results.manifest import DatasetRecord

MAX_CLASS_COUNT = 12
MAX_BAR_COUNT = 25
MAX_ANNOTATED_COLUMNS = 8


def build_dataset_blocks(dataset: DatasetRecord, profile: dict[str, Any] | None) -> Iterator[Block]:
    """Yield the reading notes, distributions and missing values."""
    yield join_sentences(*dataset.notes)
    if not profile:
        return
    if profile["violins"]:
        violins = [
            violin | {"densities": violin["densities"][:MAX_CLASS_COUNT]}
            for violin in profile["violins"]
        ]
        yield FigureSpec(
            f"{dataset.file}-violins",
            "Distributions by class",
            join_sentences(
                "The numeric columns whose means differ most between classes. Violins are smoothed "
                "and of equal width, and extreme values are not drawn.",
                format_truncation_note(MAX_CLASS_COUNT, len(profile["classes"]), "classes"),
            ),
            "violins",
            {"classes": profile["classes"][:MAX_CLASS_COUNT], "columns": violins},
        )
    yield from _build_correlation_figure(dataset, profile)
    yield _build_missing_value_block(dataset, profile)


def _build_missing_value_block(dataset: DatasetRecord, profile: dict[str, Any]) -> Block:
    if not profile["missing"]:
        return "No value is missing."
    counts = [(name, count) for name, count in profile["missing"].items() if count]
    counts.sort(key=lambda item: -item[1])
    suppressed_count = len(profile["missing"]) - len(counts)
    note = join_sentences(
        f"Columns with missing values: {len(profile['missing'])} of {profile['width']:,}.",
        f"For {suppressed_count} of those, the count is small and so suppressed."
        if suppressed_count
        else "",
        format_truncation_note(MAX_BAR_COUNT, len(counts), "columns"),
    )
    if not counts:
        return note
    labels, missing_counts = zip(*counts[:MAX_BAR_COUNT], strict=True)
    chart_data = {"labels": labels, "values": np.divide(missing_counts, profile["sizes"][0]) * 100}
    return FigureSpec(
        f"{dataset.file}-missing",
        "Missing values",
        note,
        "bars",
        chart_data | {"xlabel": "Missing (%)"},
    )


def _build_correlation_figure(
    dataset: DatasetRecord, profile: dict[str, Any]
) -> Iterator[FigureSpec]:
    correlations = profile["correlations"]
    names = correlations["columns"]
    matrix = np.array(correlations["matrix"], dtype=float)
    if len(names) < 2:
        return
    numeric_count = sum(column["kind"] == "numeric" for column in profile["columns"])
    texts = [["" if np.isnan(r) else format_number(r, 2) for r in row] for row in matrix]
    yield FigureSpec(
        f"{dataset.file}-correlations",
        "Correlations between numeric columns",
        join_sentences(
            "Each pair is taken on the rows that have both values.",
            f"From a sample of {correlations['rows']:,} rows."
            if correlations["rows"] < profile["sizes"][0]
            else "",
            f"Only the {len(names)} that differ most between classes are drawn."
            if len(names) < numeric_count
            else "",
        ),
        "heat",
        {
            "rows": names,
            "columns": names,
            "values": matrix,
            "limits": (-1, 1),
            "colormap": "PuOr_r",
            "colorbar_label": "Spearman's correlation",
            "texts": [] if names[MAX_ANNOTATED_COLUMNS:] else texts,
        },
    )

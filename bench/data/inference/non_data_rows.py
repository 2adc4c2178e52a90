"""Detection of non-data rows: summary statistics, units and descriptions."""

import re
from collections.abc import Callable

import numpy as np

from bench.data.diagnostics import DataDiagnostics
from bench.data.parsing.column import find_unparsable_values
from bench.data.raw_table import RawTable

MAX_FOOTER_ROWS = 12
_MAX_SAMPLE_COLUMNS = 40
# A label with at most this many rows may not be a class.
_MAX_RARE_LABEL_ROWS = 3
_MAX_EMPTY_CHECK_COLUMNS = 50
_MIN_TOTAL_TO_MAXIMUM_RATIO = 3
_MIN_SUMMED_ROWS = 5
_MAX_UNITS_ROWS = 3
_MAX_CANDIDATE_ROWS = 50
_MIN_NUMERIC_FRACTION = 0.7
_MAX_SAMPLE_CELLS = 2_000_000
_STATISTICS_BY_KEYWORD: dict[str, list[Callable[[np.ndarray], float]]] = {
    "totals?|totale|sum|summe|gesamt|somme|suma|count|n": [np.sum, len],
    "mean|average|avg|mittelwert|moyenne|promedio": [np.mean],
    "median": [np.median],
    r"sd|std|st\.? ?dev|standard deviation": [np.std, lambda values: np.std(values, ddof=1)],
    "min|minimum": [np.min],
    "max|maximum": [np.max],
}


def find_non_data_lines(
    raw_table: RawTable, target: str | None, diagnostics: DataDiagnostics
) -> tuple[dict[str, list[str]], list[int]]:
    """Detect summary rows, and record an error for each other suspected non-data row.

    Returns:
        The keywords that mark summary rows, by column; and the line numbers that were reported.
    """
    numeric_columns, text_masks = _sample_numeric_columns(raw_table)
    non_empty_indices = np.flatnonzero(
        np.any(
            [
                column.codes >= 0
                for column in list(raw_table.columns.values())[:_MAX_EMPTY_CHECK_COLUMNS]
            ],
            0,
        )
    )
    footer_indices = non_empty_indices[-MAX_FOOTER_ROWS:].tolist()
    headings = {
        row_index: heading
        for row_index in footer_indices
        if (heading := _find_summary_keyword(raw_table, row_index))
    }
    summary_words: dict[str, list[str]] = {}
    content_by_row = {}
    if headings:
        preceding_values = [column[: min(headings)] for column in numeric_columns]
        preceding_values = [column[~np.isnan(column)] for column in preceding_values]
    for row_index, (name, keyword, statistics) in headings.items():
        pairs = [
            (column[row_index], column_values)
            for column, column_values in zip(numeric_columns, preceding_values, strict=True)
            if column[row_index] > -np.inf
        ]
        pairs = [(value, others) for value, others in pairs if len(others) > 1]
        statistic_matches = [
            any(_is_rounded_value(statistic(others), value) for statistic in statistics)
            for value, others in pairs
        ]
        if sum(statistic_matches) > len(pairs) / 2:
            summary_words.setdefault(name, []).append(keyword)
        elif any(
            value > _MIN_TOTAL_TO_MAXIMUM_RATIO * np.abs(others).max() for value, others in pairs
        ):
            content_by_row[row_index] = "totals"
    if (
        len(footer_indices) > _MIN_SUMMED_ROWS
        and not headings
        and _is_total_row(numeric_columns, footer_indices[-1])
    ):
        content_by_row[footer_indices[-1]] = "totals"
    labels = raw_table.columns.get(target or "")
    if labels is None:
        candidate_indices = np.union1d(non_empty_indices[:_MAX_UNITS_ROWS], footer_indices)
    else:
        candidate_indices = np.flatnonzero(
            labels.expand_to_rows(labels.value_counts <= _MAX_RARE_LABEL_ROWS, False)
        )[:_MAX_CANDIDATE_ROWS]
        content_by_row = {
            row_index: content
            for row_index, content in content_by_row.items()
            if labels.codes[row_index] >= 0
        }
    for row_index in candidate_indices:
        # One text value among numbers is an invalid cell of a data row, unless the label is unique
        # too.
        has_repeated_label = labels is None or labels.value_counts[labels.codes[row_index]] > 1
        is_mostly_text = sum(column[row_index] for column in text_masks) > max(
            len(text_masks) / 2, has_repeated_label
        )
        is_header = labels is not None and labels.text[labels.codes[row_index]].as_py() == target
        if (
            is_mostly_text
            and all(np.isnan(column[row_index]) for column in numeric_columns)
            and not is_header
        ):
            content_by_row[row_index] = "units or descriptions"
    for row_index, content in sorted(content_by_row.items()):
        line_number = int(raw_table.line_numbers[row_index])
        diagnostics.add_error(
            f"{raw_table.format_location(row_index)}: this line seems "
            f"to hold {content}, and no patient. Leave it out "
            f"with `skip_lines: [{line_number}]`.",
            "skip_lines",
            f"Line {line_number} holds {content}.",
            skip_lines=[line_number],
        )
    return summary_words, [int(raw_table.line_numbers[row_index]) for row_index in content_by_row]


def _sample_numeric_columns(raw_table: RawTable) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the row values and the masks of unparsable text of the mostly numeric columns."""
    numeric_columns = []
    text_masks = []
    for raw_column in raw_table.columns.values():
        numbers = raw_column.numbers.to_floats(unit=raw_column.numbers.common_unit)
        if (
            raw_column.declared_type != "date"
            and raw_column.value_counts @ ~np.isnan(numbers)
            > _MIN_NUMERIC_FRACTION * raw_column.value_counts.sum()
        ):
            numeric_columns.append(raw_column.expand_to_rows(numbers, np.nan))
            text_masks.append(
                raw_column.expand_to_rows(
                    find_unparsable_values(raw_column, ~np.isnan(numbers)), False
                )
            )
        if (
            len(numeric_columns) * len(raw_table) > _MAX_SAMPLE_CELLS
            or len(numeric_columns) == _MAX_SAMPLE_COLUMNS
        ):
            break
    return numeric_columns, text_masks


def _find_summary_keyword(
    raw_table: RawTable, row_index: int
) -> tuple[str, str, list[Callable[..., float]]] | None:
    """Return the column, keyword and statistics if a row starts with a unique word like Total."""
    name, raw_column = next(
        (name, raw_column)
        for name, raw_column in raw_table.columns.items()
        if raw_column.codes[row_index] >= 0
    )
    if raw_column.is_text and raw_column.value_counts[raw_column.codes[row_index]] == 1:
        keyword = raw_column.values[raw_column.codes[row_index]].as_py().lower()
        for keyword_pattern, statistics in _STATISTICS_BY_KEYWORD.items():
            if re.fullmatch(
                rf"(?:(?:grand|overall|column) )?(?:{keyword_pattern}) ?(?:[(:=±].*|\.)?", keyword
            ):
                return name, keyword, statistics
    return None


def _is_rounded_value(exact_value: float, displayed_value: float) -> bool:
    return any(
        np.isclose(round(float(exact_value), digit_count), displayed_value, rtol=1e-6)
        for digit_count in range(7)
    )


def _is_total_row(numeric_columns: list[np.ndarray], row_index: int) -> bool:
    positive_columns = [column for column in numeric_columns if column[row_index] > 0]
    return len(positive_columns) > 1 and all(
        np.isclose(np.nansum(column[:row_index]), column[row_index], rtol=1e-3)
        for column in positive_columns
    )

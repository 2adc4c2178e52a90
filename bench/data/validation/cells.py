"""Checks for unparsable values, uninformative columns and options that match no value."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.compound_values import format_extraction_option, suggest_extraction
from bench.data.options import TableOptions
from bench.data.parsing.column import (
    FLAGGED_RESULT_PATTERN,
    ParsedColumn,
    find_unparsable_values,
    match_codes,
    preprocess_column,
)
from bench.data.parsing.names import lookup_name
from bench.data.parsing.table import ParsedTable
from bench.data.parsing.text import match_pattern
from bench.data.schema import ColumnSchema
from bench.text import format_count

MAX_LEVELS_WITHOUT_NOTE = 100
_MAX_SUGGESTED_MISSING_CODES = 10
_MIN_INCREASING_ROWS = 20
# Text, or as many digits as a date or a record number has.
_PRIVATE_VALUE_PATTERN = r"\pL|(\d\D*){6}"
# These words are informative: treating them as missing would remove only low or high values.
_QUALITATIVE_RESULT_PATTERN = (
    r"^(neg|pos|n\.?d\.?$|bdl|lod|loq|trace|high|low|none|nil|un?det|not det|norm|abs)"
)


def check_cell_values(
    parsed_table: ParsedTable, column_names: Iterable[str], diagnostics: DataDiagnostics
) -> None:
    """Record errors for values that cannot be parsed or that no `extract` pattern matches."""
    source_names: dict[str, None] = {}
    for name in dict.fromkeys(column_names):
        column = parsed_table.columns[name]
        if (parsed_column := parsed_table.get_parsed_column(name)).is_unparsable.any():
            _report_unparsable_values(parsed_table, column, parsed_column, diagnostics)
        if column.extract:
            source_names[column.source_name] = None
    for source_name in source_names:
        _check_extraction(parsed_table, source_name, diagnostics)


def check_columns(
    parsed_table: ParsedTable, options: TableOptions, diagnostics: DataDiagnostics
) -> None:
    """Record diagnostics for constant, increasing or many-level features and unused codes."""
    features = parsed_table.schema.get_columns_by_role("feature")
    if not features:
        diagnostics.add_error("the table has no feature column.", "path")
    for column in features:
        parsed_column = parsed_table.get_parsed_column(column.name)
        is_categorical = isinstance(parsed_column.row_values, pd.Categorical)
        if (
            (len(column.known_levels) < 2)
            if is_categorical
            else _is_constant(parsed_column.numeric_values)
        ):
            diagnostics.add_note("Every value is the same in {}.", column.name)
        elif column.kind == "numeric" and _is_strictly_increasing(
            np.asarray(parsed_column.row_values)
        ):
            diagnostics.add_warning(
                "{} is strictly increasing. If it is a row counter, list it under `drop`.",
                column.name,
            )
        elif len(column.known_levels) > MAX_LEVELS_WITHOUT_NOTE:
            diagnostics.add_note(
                "Only the most frequent levels of {} are encoded separately.", column.name
            )
    for requested_name, codes in (
        options.missing.items() if isinstance(options.missing, dict) else ()
    ):
        if (name := lookup_name(requested_name, parsed_table.raw_table.columns)) is not None:
            column = parsed_table.columns[name]
            raw_column = preprocess_column(
                parsed_table.raw_table.columns[name], column.model_copy(update={"missing": []})
            )
            if not all(match_codes(raw_column, [code], column).any() for code in codes if code):
                diagnostics.add_warning("A code under `missing` matches no cell of {}.", name)


def _is_strictly_increasing(row_values: np.ndarray) -> bool:
    return len(row_values) > _MIN_INCREASING_ROWS and all(
        (np.diff(values) > 0).all() for values in (row_values[:_MIN_INCREASING_ROWS], row_values)
    )


def _is_constant(numeric_values: np.ndarray | None) -> bool:
    return numeric_values is not None and not np.fmin.reduce(
        numeric_values, initial=np.inf
    ) < np.fmax.reduce(numeric_values, initial=-np.inf)


def _report_unparsable_values(
    parsed_table: ParsedTable,
    column: ColumnSchema,
    parsed_column: ParsedColumn,
    diagnostics: DataDiagnostics,
) -> None:
    name = column.name
    raw_column = parsed_column.raw_column
    is_unparsable = parsed_column.is_unparsable
    unparsable_values = raw_column.text.filter(is_unparsable)
    first_value_index = raw_column.codes[np.argmax(raw_column.expand_to_rows(is_unparsable, False))]
    valid_value_counts = np.where(
        find_unparsable_values(raw_column, raw_column.value_counts < 0) & ~is_unparsable,
        raw_column.value_counts,
        0,
    )
    remaining_count = int(raw_column.value_counts @ is_unparsable) - 1
    message = (
        f"{parsed_table.format_location(raw_column, is_unparsable)}: "
        f"{name} is {raw_column.text[first_value_index].as_py()!r} here"
    )
    if valid_value_counts.any():
        message += (
            f", and like {raw_column.text[int(valid_value_counts.argmax())].as_py()!r} elsewhere"
        )
    else:
        message += f", which is not a {'date in the expected form' if column.formats else 'number'}"
    if remaining_count:
        message += f" ({format_count(remaining_count, 'more cell')} cannot be parsed)"
    if match_pattern(unparsable_values, FLAGGED_RESULT_PATTERN).any() and (
        extraction := suggest_extraction(name, raw_column)
    ):
        diagnostics.add_error(
            f"{message}. Keep the numbers without their flags with "
            f"{format_extraction_option(name, extraction)}.",
            "extract",
            f"The numbers of {name} are taken without their flags.",
            extract=extraction,
        )
        return
    message += ". Correct the cell, or list it under `missing` or `recode`."
    # A suite is shared with its results, so it must not quote a value that may identify a subject.
    private_pattern = r"\pL" if column.kind == "date" else _PRIVATE_VALUE_PATTERN
    is_private = match_pattern(unparsable_values, private_pattern).any()
    if (
        len(unparsable_values) > _MAX_SUGGESTED_MISSING_CODES
        or (is_private and column.words_are_missing)
        or match_pattern(
            unparsable_values, f"{_QUALITATIVE_RESULT_PATTERN}|{FLAGGED_RESULT_PATTERN}"
        ).any()
    ):
        diagnostics.add_question(
            message,
            f"{name} has unparsable values that may be results. `recode` can give them numbers.",
            {"drop": [name]},
            {"categorical": [name]},
        )
        return
    fix_comment = f"Unparsable values of {name} are read as missing. `recode` can replace them."
    if is_private:
        diagnostics.add_error(message, "missing", fix_comment, numeric=[name])
    else:
        diagnostics.add_error(
            message, "missing", fix_comment, missing={name: unparsable_values.to_pylist()}
        )


def find_unextracted_rows(parsed_table: ParsedTable, source_name: str) -> np.ndarray:
    """Return a mask of the rows whose value of `source_name` matches no `extract` pattern."""
    raw_column = parsed_table.get_raw_column(source_name)
    is_unmatched = raw_column.expand_to_rows(
        find_unparsable_values(raw_column, raw_column.value_counts < 0), False
    )
    for column in parsed_table.columns.values():
        if column.extract and column.source_name == source_name:
            extraction_only = ColumnSchema(name=column.name, extract=column.extract)
            is_unmatched &= preprocess_column(raw_column, extraction_only).codes < 0
    return is_unmatched


def _check_extraction(
    parsed_table: ParsedTable, source_name: str, diagnostics: DataDiagnostics
) -> None:
    """Record an error for a value of `source_name` that none of its `extract` patterns matches."""
    raw_column = parsed_table.get_raw_column(source_name)
    is_unmatched = find_unextracted_rows(parsed_table, source_name)
    if is_unmatched.any():
        row_index = int(np.argmax(is_unmatched))
        location = parsed_table.raw_table.format_location(
            parsed_table.source_row_indices[row_index]
        )
        diagnostics.add_error(
            f"{location}: {source_name} is "
            f"{raw_column.text[raw_column.codes[row_index]].as_py()!r} here, "
            f"which its pattern under `extract` "
            "does not match. Change the pattern, or list the value under `missing` or `recode`.",
            "extract",
        )

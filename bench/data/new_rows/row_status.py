"""The status and message of each row that is to be predicted."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.dates import DateFormatCandidates
from bench.data.inference.non_data_rows import find_non_data_lines
from bench.data.new_rows.reading import load_new_table, parse_new_table, validate_required_columns
from bench.data.options import NewFileOptions
from bench.data.parsing.column import preprocess_column
from bench.data.parsing.names import format_quoted_list, normalize_column_name, resolve_name
from bench.data.parsing.table import (
    DeriveFunction,
    ParsedTable,
    RowFilter,
    find_summary_rows,
    find_text_only_rows,
)
from bench.data.raw_table import RawColumn, RawTable
from bench.data.schema import ColumnSchema, Schema
from bench.data.validation.cells import find_unextracted_rows
from bench.data.validation.distribution_shift import describe_recoded_levels, describe_unit_change
from bench.data.validation.new_values import classify_values, format_number, format_range
from bench.errors import InputError

_MAX_LISTED_LEVELS = 6
# The words that pandas reads as missing by default, and that may be levels here.
_PANDAS_MISSING_WORDS = {"None", "NA", "N/A", "n/a", "NULL", "null", "#NA"}
# A smaller batch, or a rarer unknown level, is no evidence against the rows that are valid.
_MIN_ROWS_FOR_COLUMN_CHECK = 20
_MIN_RECODED_FRACTION = 0.1


class RowStatus(IntEnum):
    """The result of validating a row, in ascending order of severity."""

    OK = 0
    IMPUTED = 1
    EXTRAPOLATED = 2
    REJECTED = 3


class _Finding(NamedTuple):
    status: RowStatus
    row_mask: np.ndarray
    reason: str


@dataclass(frozen=True)
class NewRows:
    """Parsed and validated rows, one for each row of the input."""

    features: pd.DataFrame
    """All features of the schema. A column that the input lacks is missing."""
    statuses: np.ndarray
    messages: np.ndarray
    raw_table: RawTable
    row_indices: np.ndarray
    """Each row's index in `raw_table`."""

    def get_identifiers(self, requested_name: str) -> pd.Series:
        """Return the text of a column of the input, or raise `InputError` if it is absent."""
        name = resolve_name(requested_name, self.raw_table.columns, ())
        return pd.Series(_format_cells(self.raw_table.columns[name])[self.row_indices], name=name)


def load_prediction_table(source: Path | pd.DataFrame, schema: Schema) -> RawTable:
    """Read the rows to predict without parsing them, or raise `InputError`."""
    raw_table = load_new_table(source, schema, NewFileOptions.model_validate({}))
    if isinstance(source, pd.DataFrame):
        _validate_frame_levels(source, schema)
    return raw_table


def validate_new_rows(
    raw_table: RawTable,
    schema: Schema,
    derive: DeriveFunction | None = None,
    used_features: list[str] | None = None,
    extrapolate: bool = False,
) -> NewRows:
    """Parse the result of `load_prediction_table`, and assign each row a status by its own values.

    Args:
        raw_table: The unparsed rows.
        schema: The schema of the training data.
        derive: The dataset's function that adds or replaces columns.
        used_features: The features that are required and validated; None for all.
        extrapolate: Whether to accept values far outside the training range.

    Raises:
        InputError: If a required column is absent, or a whole column is in another unit.
    """
    names = schema.feature_names if used_features is None else used_features
    validate_required_columns(raw_table, schema, names)
    # `numeric` blanks the words of a training file, but a patient's result is never discarded.
    columns = [column.model_copy(update={"words_are_missing": False}) for column in schema.columns]
    schema = schema.model_copy(update={"columns": columns})
    row_filter = RowFilter(np.ones(len(raw_table), dtype=bool))
    if raw_table.name and schema.layout.skip_lines:  # The primary file's line of units
        is_listed = np.isin(raw_table.line_numbers, schema.layout.skip_lines)
        row_filter.exclude_rows(is_listed & find_text_only_rows(schema, raw_table), "of units")
    has_derived_features = any(column.role == "feature" for column in schema.derived)
    table = parse_new_table(
        raw_table,
        schema,
        derive if has_derived_features else None,
        NewFileOptions.model_validate({}),
        row_filter,
    )
    row_count = len(table.source_row_indices)
    if not row_count:
        raise InputError("there is no row to predict.")
    statuses = np.zeros(row_count, dtype=np.int8)
    messages = np.full(row_count, "", dtype=object)
    findings = [
        (name, finding)
        for name, finding in _iter_findings(table, names, extrapolate)
        if finding.row_mask.any()
    ]
    for name, (status, row_mask, reason) in sorted(findings, key=lambda entry: -entry[1].status):
        cells = _format_cells(_get_source_column(table, name).select_rows(row_mask))
        statuses[row_mask] = np.maximum(statuses[row_mask], status)
        messages[row_mask] += [
            f"; {name} {reason}" if cell is None else f"; {name} {cell!r} {reason}"
            for cell in cells
        ]
    features = _build_features(table, set(names))
    is_missing = features[names].isna().to_numpy()
    is_empty = np.column_stack([_get_source_column(table, name).codes < 0 for name in names])
    has_no_value = (is_missing | is_empty).all(axis=1) & is_missing.any(axis=1)
    messages[has_no_value & is_empty.all(axis=1)] = ""
    messages[has_no_value & (statuses < RowStatus.REJECTED)] += "; every feature is missing"
    statuses[has_no_value] = RowStatus.REJECTED
    is_summary = _find_footer_rows(raw_table, schema)[table.source_row_indices]
    messages[is_summary & (statuses < RowStatus.REJECTED)] = "the row summarizes the rows above it"
    statuses[is_summary] = RowStatus.REJECTED
    _check_columns(table, names, statuses < RowStatus.REJECTED, extrapolate)
    messages = np.array([message.removeprefix("; ") for message in messages], dtype=object)
    return NewRows(features, statuses, messages, raw_table, table.source_row_indices)


def _find_footer_rows(raw_table: RawTable, schema: Schema) -> np.ndarray:
    """Return a mask of the rows of totals or averages, whose values can look like a patient's."""
    summary_words, _ = find_non_data_lines(raw_table, None, DataDiagnostics())
    # In a feature or the target, a keyword such as N is a level.
    for name in [*schema.feature_names, schema.layout.target or ""]:
        summary_words.pop(name, None)
    return find_summary_rows(summary_words, raw_table)


def _iter_findings(
    table: ParsedTable, names: list[str], extrapolate: bool
) -> Iterator[tuple[str, _Finding]]:
    """Yield the findings of the features `names`, and of the columns that `derive` reads."""
    for name in names:
        for finding in _iter_value_findings(table, table.columns[name], extrapolate):
            yield name, finding
    derived_names = [column.name for column in table.schema.derived if column.name in names]
    if not derived_names:
        return
    # `derive` receives an unparsable input as missing, which must not end in an imputed feature.
    is_incomplete = np.any(
        [pd.isna(table.get_parsed_column(name).row_values) for name in derived_names], axis=0
    )
    for column in table.schema.columns:
        is_validated = column.name in names and column.name not in derived_names
        if column.kind and not is_validated and column.name in table.raw_table.columns:
            raw_column = preprocess_column(_get_source_column(table, column.name), column)
            is_unparsable = table.parse(raw_column, column).is_unparsable
            row_mask = raw_column.expand_to_rows(is_unparsable, False) & is_incomplete
            yield column.name, _Finding(RowStatus.REJECTED, row_mask, _describe_type(column))


def _iter_value_findings(
    table: ParsedTable, column: ColumnSchema, extrapolate: bool
) -> Iterator[_Finding]:
    parsed_column = table.get_parsed_column(column.name)
    raw_column = parsed_column.raw_column
    is_unparsable = raw_column.expand_to_rows(parsed_column.is_unparsable, False)
    yield _Finding(RowStatus.REJECTED, is_unparsable, _describe_type(column))
    is_missing = pd.isna(parsed_column.row_values) & ~is_unparsable
    if column.extract:
        is_unextracted = find_unextracted_rows(table, column.extract.column)
        yield _Finding(
            RowStatus.REJECTED, is_unextracted, "does not match the pattern under `extract`"
        )
        is_missing &= ~is_unextracted
    if column.plausible:
        unbounded_column = table.parse(raw_column, column.model_copy(update={"plausible": None}))
        is_implausible = is_missing & ~pd.isna(unbounded_column.row_values)
        yield _Finding(
            RowStatus.REJECTED, is_implausible, f"is not `plausible`: {column.plausible}"
        )
        is_missing &= ~is_implausible
    yield _Finding(RowStatus.IMPUTED, is_missing, "is missing")

    masks = classify_values(parsed_column.row_values, column)
    if column.kind == "categorical":
        yield _Finding(RowStatus.REJECTED, masks.is_unknown, _describe_type(column))
    elif column.ranges:
        range_text = f"the training range, {format_range(column)}"
        yield _Finding(
            RowStatus.EXTRAPOLATED, masks.is_outside & ~masks.is_far, f"is outside {range_text}"
        )
        far_status = RowStatus.EXTRAPOLATED if extrapolate else RowStatus.REJECTED
        yield _Finding(far_status, masks.is_far, f"is far outside {range_text}")
        is_censored = raw_column.expand_to_rows(raw_column.numbers.is_censored, False)
        yield _Finding(RowStatus.OK, is_censored & ~is_unparsable, "was read as the limit itself")


def _describe_type(column: ColumnSchema) -> str:
    """Return the reason why a value is not of the column's type."""
    if column.kind == "categorical":
        levels = format_quoted_list(column.known_levels, _MAX_LISTED_LEVELS)
        return f"is not one of the training levels {levels}"
    if column.kind == "date":
        order = f" with {column.date_order.replace('_', ' ')}" if column.date_order else ""
        return f"is not an unambiguous date{order}"
    return (
        f"is not an unambiguous number{f' in {column.unit}' if column.unit else ' without a unit'}"
    )


def _get_source_column(table: ParsedTable, name: str) -> RawColumn:
    """Return the included rows of the input's column that the feature `name` is read from."""
    raw_column = table.raw_table.columns.get(table.columns[name].source_name)
    return (raw_column or table.raw_columns[name]).select_rows(table.row_filter.included_mask)


def _format_cells(raw_column: RawColumn) -> np.ndarray:
    """Return the text of each row, or None if it is missing."""
    values = raw_column.values.to_pylist()
    if raw_column.declared_type == "date":
        text = [format_number(value, is_date=True) for value in values]
    elif raw_column.is_text:
        text = values
    else:
        text = [str(value).removesuffix(".0") for value in values]
    return np.array([*text, None], dtype=object)[raw_column.codes]


def _build_features(table: ParsedTable, used_names: set[str]) -> pd.DataFrame:
    """Return every feature of the schema. An unused one is missing where absent or invalid."""
    row_count = len(table.source_row_indices)
    columns = {}
    for column in table.schema.get_columns_by_role("feature"):
        if column.name in table.columns:
            values = table.get_parsed_column(column.name).row_values
            if column.name not in used_names and column.ranges:  # An imputer may still read it.
                values = np.where(column.is_tolerated(values), values, np.nan)
            columns[column.name] = values
        elif column.kind == "categorical":
            columns[column.name] = pd.Categorical([None] * row_count, column.known_levels)
        else:
            columns[column.name] = np.full(row_count, np.nan)
    return pd.DataFrame(columns, copy=False)


def _check_columns(
    table: ParsedTable, names: list[str], is_accepted: np.ndarray, extrapolate: bool
) -> None:
    """Raise `InputError` if a whole column shows that accepted rows are misread."""
    file_name = table.raw_table.name or "the table"
    warnings = list(table.raw_table.warnings)
    for name in names:
        column = table.columns[name]
        values = table.get_parsed_column(name).row_values
        if column.kind == "date":
            _validate_date_order(table, column, is_accepted)
            continue
        is_misread = is_accepted & ~pd.isna(values)
        if isinstance(values, pd.Categorical):
            description = describe_recoded_levels(values, column)
            unknown_fraction = classify_values(values, column).is_unknown.mean()
            is_misread &= unknown_fraction >= _MIN_RECODED_FRACTION
        else:
            description = describe_unit_change(values, column)
        if description is None or len(values) < _MIN_ROWS_FOR_COLUMN_CHECK:
            continue
        if is_misread.any() and not extrapolate:
            raise InputError(
                f"{file_name}: {description}. Convert it. If the values are right, list the "
                "column under `allow`, or use `--extrapolate`."
            )
        warnings.append(f"{file_name}: {description}.")
    for warning in warnings:
        logging.getLogger("bench").warning(warning)


def _validate_date_order(table: ParsedTable, column: ColumnSchema, is_accepted: np.ndarray) -> None:
    """Raise `InputError` if accepted dates are ambiguous in a column with the opposite order."""
    parsed_column = table.get_parsed_column(column.name)
    order = column.date_order or table.schema.date_order
    if order is None or not parsed_column.is_unparsable.any():
        return
    raw_column = parsed_column.raw_column
    candidates = DateFormatCandidates(raw_column)
    is_misread = raw_column.expand_to_rows(candidates.is_ambiguous, False) & is_accepted
    if is_misread.any() and (file_order := next(iter(candidates.required_orders), order)) != order:
        raise InputError(
            f"{table.raw_table.name or 'the table'}: the dates of {column.name} are {file_order}, "
            f"and {order} in the training data. Write them as 2024-01-31."
        )


def _validate_frame_levels(frame: pd.DataFrame, schema: Schema) -> None:
    """Raise `InputError` if pandas may have merged a level with another, or with missing values."""
    columns = {
        normalize_column_name(column.name): column
        for column in schema.get_columns_by_role("feature")
    }
    for name, values in frame.items():
        if (column := columns.get(normalize_column_name(str(name)))) is None:
            continue
        words = _PANDAS_MISSING_WORDS & {*column.known_levels, *column.recode}
        if words and values.isna().any() and not values.isin(words).any():
            raise InputError(
                f"column {column.name!r} has NaN, which may be the level {min(words)!r} as pandas "
                "reads it. Pass the file's path, read it with `keep_default_na=False`, or write a "
                "missing value as an empty string."
            )
        if column.known_levels and pd.api.types.is_numeric_dtype(values):
            codes = pd.to_numeric(pd.Series(column.known_levels), errors="coerce").dropna()
            if values.isin(codes[codes.duplicated()]).any():
                raise InputError(
                    f"column {column.name!r} has numbers, which cannot tell codes such as 250.1 "
                    "and 250.10 apart. Pass the file's path, or read it with `dtype=str`."
                )

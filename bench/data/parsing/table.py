"""Schema application: the only stage that transforms values and excludes rows."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bench.data.options import Range
from bench.data.parsing.column import (
    ParsedColumn,
    match_range,
    parse_column,
    parse_option_value,
    preprocess_column,
    to_numeric_values,
)
from bench.data.parsing.levels import match_levels
from bench.data.parsing.text import match_words
from bench.data.raw_table import RawColumn, RawTable, from_series
from bench.data.schema import ColumnSchema, Schema
from bench.errors import InputError
from bench.text import format_count, format_list

DeriveFunction = Callable[[pd.DataFrame], pd.DataFrame]
ParseFunction = Callable[[RawColumn, ColumnSchema], ParsedColumn]


@dataclass
class RowFilter:
    """A mask of the included rows, and the number of excluded rows by reason."""

    included_mask: np.ndarray
    excluded_counts: dict[str, int] = field(default_factory=dict)

    def exclude_rows(self, excluded_mask: np.ndarray, reason: str) -> None:
        """Exclude the rows in `excluded_mask`, and count the newly excluded ones under `reason`."""
        if excluded_count := int((excluded_mask & self.included_mask).sum()):
            self.excluded_counts[reason] = self.excluded_counts.get(reason, 0) + excluded_count
            self.included_mask = self.included_mask & ~excluded_mask

    @property
    def exclusions(self) -> list[str]:
        """A description of the excluded rows for each reason."""
        return [
            f"{format_count(excluded_count, 'row')} {reason}"
            for reason, excluded_count in self.excluded_counts.items()
        ]


@dataclass
class ParsedTable:
    """A raw table with a schema applied. Columns are parsed on first access."""

    schema: Schema
    raw_table: RawTable
    row_filter: RowFilter
    raw_columns: dict[str, RawColumn]
    """The columns after `preprocess_column`, including the excluded rows."""
    parse: ParseFunction = parse_column
    _parsed_columns: dict[str, ParsedColumn] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, ColumnSchema]:
        """The schemas of the columns that the table has, by name."""
        return {
            name: column
            for name, column in self.schema.columns_by_name.items()
            if name in self.raw_columns
        }

    @property
    def source_row_indices(self) -> np.ndarray:
        """The indices of the included rows in the raw table."""
        return np.flatnonzero(self.row_filter.included_mask)

    @property
    def features(self) -> pd.DataFrame:
        """The parsed feature columns of the included rows."""
        columns = {
            column.name: self.get_parsed_column(column.name).row_values
            for column in self.schema.get_columns_by_role("feature")
        }
        return pd.DataFrame(
            columns, index=pd.RangeIndex(self.row_filter.included_mask.sum()), copy=False
        )

    def get_raw_column(self, name: str) -> RawColumn:
        """Return the included rows of the preprocessed column `name`."""
        return (
            self._parsed_columns[name].raw_column
            if name in self._parsed_columns
            else self.raw_columns[name].select_rows(self.row_filter.included_mask)
        )

    def get_parsed_column(self, name: str) -> ParsedColumn:
        """Return the included rows of the typed column `name`, parsed once and cached."""
        if name not in self._parsed_columns:
            self._parsed_columns[name] = self.parse(self.get_raw_column(name), self.columns[name])
        return self._parsed_columns[name]

    def format_location(self, raw_column: RawColumn, value_mask: np.ndarray) -> str:
        """Return the file and line of the first included row with a value in `value_mask`."""
        return self.raw_table.format_location(
            self.source_row_indices[np.argmax(raw_column.expand_to_rows(value_mask, False))]
        )

    def exclude_rows(self, excluded_mask: np.ndarray, reason: str) -> None:
        """Exclude the rows in `excluded_mask`, which has one entry per included row."""
        if excluded_mask.any():
            source_row_mask = np.zeros(len(self.raw_table), dtype=bool)
            source_row_mask[self.source_row_indices[excluded_mask]] = True
            self.row_filter.exclude_rows(source_row_mask, reason)
            self._parsed_columns.clear()


def apply_schema(
    schema: Schema,
    raw_table: RawTable,
    derive: DeriveFunction | None = None,
    row_filter: RowFilter | None = None,
    parse: ParseFunction = parse_column,
) -> ParsedTable:
    """Parse a raw table according to a schema.

    Each value depends only on its cell and the schema, except in a group column with `fill_down`.

    Args:
        schema: The parsing rules.
        raw_table: The unparsed table.
        derive: The dataset's function that adds or replaces columns.
        row_filter: The rows to predict, or None to apply the schema's row filters.
        parse: The function that parses each column.
    """
    raw_columns = preprocess_columns(schema, raw_table)
    is_labeled = row_filter is None
    row_filter = row_filter or filter_non_data_rows(schema, raw_table)
    if derive is not None:
        columns = schema.columns_by_name
        derived_columns = compute_derived_columns(
            schema, raw_columns, row_filter.included_mask, derive, parse, is_labeled
        )
        raw_columns |= {
            name: preprocess_column(derived_columns[name], columns[name])
            for name in derived_columns
            if name in columns
        }
    parsed_table = ParsedTable(schema, raw_table, row_filter, raw_columns, parse)
    if is_labeled:
        _filter_rows(parsed_table, schema)
    return parsed_table


def _filter_rows(parsed_table: ParsedTable, schema: Schema) -> None:
    """Exclude rows by label, `keep` conditions, `test` column and `max_missing`."""

    def exclude_missing_rows(name: str, reason: str) -> np.ndarray | pd.Categorical:
        """Exclude the rows in which column `name` is missing, and return the remaining values."""
        # A row with an unparsable value stays, so that validation reports it.
        parsed_column = parsed_table.get_parsed_column(name)
        parsed_table.exclude_rows(
            pd.isna(parsed_column.row_values)
            & ~parsed_column.raw_column.expand_to_rows(parsed_column.is_unparsable, False),
            reason,
        )
        return parsed_table.get_parsed_column(name).row_values

    if target := schema.target:
        labels = pd.Categorical(exclude_missing_rows(target.name, "without a label"))
        excluded_classes = _find_excluded_classes(list(labels.categories), schema, target)
        # The reason is published, and an excluded label may be free text.
        included_classes = [label for label in labels.categories if label not in excluded_classes]
        reason = f"with a label other than {format_list(map(repr, included_classes))}"
        parsed_table.exclude_rows(
            labels.isin(excluded_classes), reason if included_classes else "of excluded classes"
        )
    for name, condition in schema.keep.items():
        values = exclude_missing_rows(name, f"without a value of {name}")
        condition_text = condition if isinstance(condition, Range) else " or ".join(condition)
        violation_mask = ~_evaluate_condition(
            values, condition, parsed_table.columns[name]
        ) & ~pd.isna(values)
        parsed_table.exclude_rows(violation_mask, f"in which {name} is not {condition_text}")
    for column in schema.get_columns_by_role("test"):
        exclude_missing_rows(column.name, f"without a value of {column.name}")
    if schema.max_missing is not None and schema.get_columns_by_role("feature"):
        missing_fractions = parsed_table.features.isna().to_numpy().mean(axis=1)
        reason = f"with more than {schema.max_missing:.0%} of the features missing"
        parsed_table.exclude_rows(missing_fractions > schema.max_missing + 1e-12, reason)


def preprocess_columns(schema: Schema, raw_table: RawTable) -> dict[str, RawColumn]:
    """Preprocess each schema column that the raw table has."""
    raw_columns: dict[str, RawColumn] = {}
    for column in schema.columns:
        if column.source_name in raw_table.columns:
            raw_column = raw_columns.get(column.source_name, raw_table.columns[column.source_name])
            raw_columns[column.name] = preprocess_column(raw_column, column)
    return raw_columns


def filter_non_data_rows(schema: Schema, raw_table: RawTable) -> RowFilter:
    """Return a filter that excludes skipped lines, empty rows, repeated headers and totals."""
    row_filter = RowFilter(np.ones(len(raw_table), dtype=bool))
    is_empty = row_filter.included_mask.copy()
    for raw_column in raw_table.columns.values():
        is_empty &= raw_column.codes < 0
        if not is_empty.any():
            break
    if skipped_lines := schema.layout.skip_lines:
        # In an external file the same line may be a data row, in which case it contains numbers.
        is_skipped = np.isin(raw_table.line_numbers, skipped_lines) & (
            is_empty | find_text_only_rows(schema, raw_table)
        )
        row_filter.exclude_rows(is_skipped, "listed under skip_lines")
    row_filter.exclude_rows(
        is_empty, "with nothing in it" if is_empty.sum() == 1 else "with nothing in them"
    )
    row_filter.exclude_rows(_find_repeated_headers(raw_table), "repeating the header")
    row_filter.exclude_rows(
        find_summary_rows(schema.summary_words, raw_table),
        "of totals or averages beneath the table",
    )
    return row_filter


def find_summary_rows(summary_words: dict[str, list[str]], raw_table: RawTable) -> np.ndarray:
    """Return a mask of the rows in which a column contains one of its `summary_words`."""
    is_summary = np.zeros(len(raw_table), dtype=bool)
    for name, keywords in summary_words.items():
        if column := raw_table.columns.get(name):
            is_summary |= column.expand_to_rows(match_words(column.text, keywords), False)
    return is_summary


def find_text_only_rows(schema: Schema, raw_table: RawTable) -> np.ndarray:
    """Return a mask of the rows whose numeric columns contain text but no number."""
    has_value, has_number = np.zeros((2, len(raw_table)), dtype=bool)
    for column in schema.columns:
        if column.kind == "numeric" and (raw_column := raw_table.columns.get(column.name)):
            has_value |= raw_column.codes >= 0
            has_number |= raw_column.expand_to_rows(
                ~np.isnan(raw_column.numbers.point_values), False
            )
    return has_value & ~has_number


def _find_repeated_headers(raw_table: RawTable) -> np.ndarray:
    """Return a mask of the rows in which every cell equals its column name."""
    is_header = np.ones(len(raw_table), dtype=bool)
    column_names = [name for name in raw_table.columns if name not in raw_table.unnamed_columns]
    for name in sorted(column_names, key=lambda name: len(raw_table.columns[name].values)):
        raw_column = raw_table.columns[name]
        spellings = [name, re.sub(r" \(\d+\)$", "", name)]
        is_header &= raw_column.expand_to_rows(
            match_words(raw_column.text, map(str.lower, spellings)), False
        )
        if not is_header.any():
            break
    return is_header & bool(column_names)


def compute_derived_columns(
    schema: Schema,
    raw_columns: Mapping[str, RawColumn],
    included_mask: np.ndarray,
    derive: DeriveFunction,
    parse: ParseFunction = parse_column,
    omits_unparsable: bool = True,
) -> dict[str, RawColumn]:
    """Return the columns that `derive` adds or changes; a removed column is returned empty.

    With `omits_unparsable`, `derive` does not receive a column that has an unparsable value.
    """
    parsed_columns = {
        column.name: parse(raw_columns[column.name].select_rows(included_mask), column)
        for column in schema.columns
        if column.kind and column.name in raw_columns
    }
    input_frame = pd.DataFrame(
        {
            name: parsed_column.row_values
            for name, parsed_column in parsed_columns.items()
            if not (omits_unparsable and parsed_column.is_unparsable.any())
        },
        copy=False,
    )
    output_frame = derive(input_frame.copy())
    if not isinstance(output_frame, pd.DataFrame) or not output_frame.index.equals(
        input_frame.index
    ):
        raise InputError("the dataset's derive() must return a DataFrame with the input's index.")
    changed_columns = {}
    for name in dict.fromkeys([*output_frame.columns, *input_frame.columns]):
        column = output_frame.get(name, pd.Series(np.nan, input_frame.index))
        if name not in input_frame or not column.equals(input_frame[name]):
            derived_column = from_series(column)
            codes = np.full(len(included_mask), -1, dtype=np.int32)
            codes[included_mask] = derived_column.codes
            changed_columns[name] = derived_column.replace_codes(codes)
    return changed_columns


def _find_excluded_classes(classes: list[str], schema: Schema, target: ColumnSchema) -> list[str]:
    included_classes = (
        classes if schema.classes is None else match_levels(schema.classes, classes, target)
    )
    dropped_classes = match_levels(schema.drop_classes, classes, target)
    return [label for label in classes if label not in included_classes or label in dropped_classes]


def _evaluate_condition(
    values: np.ndarray | pd.Categorical, condition: Range | list[str], column: ColumnSchema
) -> np.ndarray:
    """Return a mask of the values that satisfy a `keep` condition."""
    if isinstance(condition, Range):
        return match_range(
            to_numeric_values(values, column.name, "keep"), condition, column, "keep"
        )
    if isinstance(values, pd.Categorical):
        matched_levels = match_levels(condition, list(values.categories), column)
        return np.asarray(values.isin([level for level in matched_levels if level is not None]))
    return np.isin(values, [parse_option_value(text, column, "keep") for text in condition])

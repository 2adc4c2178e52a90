"""Preprocessing and parsing of one raw column as numbers, dates or categorical levels."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.options import Range
from bench.data.parsing.dates import (
    CLOCK_TIME_UNIT,
    EXCEL_DAYS_TO_1970,
    EXCEL_FORMAT,
    MAX_EPOCH_DAYS,
    MIN_EPOCH_DAYS,
    parse_clock_times,
    parse_iso_dates,
)
from bench.data.parsing.levels import GENOTYPE_PATTERN, normalize_spellings, parse_categorical
from bench.data.parsing.text import match_pattern, match_words, to_mask
from bench.data.parsing.vocabulary import MISSING_MEASUREMENT_WORDS
from bench.data.raw_table import RawColumn, format_value, from_arrow
from bench.data.schema import ColumnSchema
from bench.errors import InputError

FLAGGED_RESULT_PATTERN = (
    r"^[<>]?\s*[-+]?[\d.,]*\d\s*(\(?(h|l|hh|ll|hi|lo|high|low|a)\)?|\([-+]+\)|[*!↑↓]+)$"
)
"""A laboratory result followed by a flag, such as 1.49 H."""


@dataclass(frozen=True)
class ParsedColumn:
    """The typed values of a column, with the raw column that they were parsed from."""

    row_values: np.ndarray | pd.Categorical
    raw_column: RawColumn
    is_unparsable: np.ndarray
    """A mask of `raw_column.values` that are neither of the column's type nor missing markers."""
    numeric_values: np.ndarray | None = None
    """`raw_column.values` as numbers or days."""


def preprocess_column(raw_column: RawColumn, column: ColumnSchema) -> RawColumn:
    """Apply the column's `extract`, `recode`, `missing` and `fill_down` rules, in that order."""
    if column.extract:
        matches = map(
            re.compile(column.extract.pattern).search,
            normalize_spellings(raw_column, True).to_pylist(),
        )
        raw_column = _replace_values(
            raw_column, [match and match[min(match.re.groups, 1)] for match in matches]
        )
    if column.recode:
        raw_column = _apply_recode_mapping(raw_column, column)
    if column.missing:
        raw_column = raw_column.exclude_values(match_codes(raw_column, column.missing, column))
    if column.fill_down:
        fill_row_indices = np.maximum.accumulate(
            np.where(raw_column.codes >= 0, np.arange(len(raw_column.codes)), 0)
        )
        raw_column = raw_column.replace_codes(raw_column.codes[fill_row_indices])
    return raw_column


def match_codes(raw_column: RawColumn, codes: list[str], column: ColumnSchema) -> np.ndarray:
    """Return a mask of the distinct values that equal one of `codes` as text, number or date."""
    numeric_codes = (
        pd.to_numeric(pd.Series(codes, dtype=object), errors="coerce").dropna().to_numpy(float)
    )
    is_match = np.zeros(len(raw_column.values), dtype=bool)
    if raw_column.is_text:
        case_sensitive_codes = {
            code for code in codes if column.case_sensitive or GENOTYPE_PATTERN.fullmatch(code)
        }
        is_match = match_words(
            raw_column.text,
            [code.strip().lower() for code in codes if code not in case_sensitive_codes],
        )
        is_match |= to_mask(
            pc.is_in(raw_column.text, pa.array(list(case_sensitive_codes), pa.string()))
        )
    if raw_column.declared_type == "date":
        is_match |= np.isin(np.floor(raw_column.numbers.point_values), parse_iso_dates(codes))
    elif len(numeric_codes) and not column.exact_codes:
        numbers = raw_column.numbers.to_floats(column.decimal, raw_column.numbers.common_unit)
        is_match |= _match_numeric_codes(numbers, numeric_codes) & ~raw_column.numbers.is_censored
    return (
        is_match
        if raw_column.stored_numbers is None
        else is_match | _match_numeric_codes(raw_column.stored_numbers, numeric_codes)
    )


def _match_numeric_codes(values: np.ndarray, numeric_codes: np.ndarray) -> np.ndarray:
    # A code such as 99.9 may have been stored in single precision.
    with np.errstate(over="ignore"):
        is_float32_match = np.isin(
            values.astype(np.float32), numeric_codes[numeric_codes % 1 > 0].astype(np.float32)
        )
    return np.asarray(np.isin(values, numeric_codes) | is_float32_match)


def _apply_recode_mapping(raw_column: RawColumn, column: ColumnSchema) -> RawColumn:
    uses_spellings = raw_column.is_text or raw_column.declared_type == "date"
    text = normalize_spellings(raw_column, True) if uses_spellings else raw_column.values
    new_values = np.array(
        [*(format_value(value) for value in text.to_pylist()), None], dtype=object
    )
    for old_value, new_value in column.recode.items():
        is_match = np.append(match_codes(raw_column, [old_value], column), old_value == "")
        # The exponent stops a decimal-comma column from parsing the point as a thousands separator.
        new_values[is_match] = (
            f"{new_value}e0"
            if new_value and re.fullmatch(r"[1-9]\d*\.\d{3}", new_value)
            else new_value
        )
    column_with_blank_code = replace(
        raw_column, codes=np.where(raw_column.codes < 0, len(text), raw_column.codes)
    )
    return _replace_values(column_with_blank_code, list(new_values))


def _replace_values(raw_column: RawColumn, new_values: list[str | None]) -> RawColumn:
    """Replace each distinct value with the corresponding entry of `new_values`."""
    replacement_column = from_arrow(pa.array(new_values, pa.string()))
    return replacement_column.replace_codes(
        raw_column.expand_to_rows(replacement_column.codes, -1).astype(np.int32)
    )


def parse_column(raw_column: RawColumn, column: ColumnSchema) -> ParsedColumn:
    """Parse a preprocessed raw column as the type that `column` specifies."""
    if column.kind == "categorical" and not column.coded:
        levels = parse_categorical(
            raw_column, normalize_spellings(raw_column, column.exact_codes), column
        )
        return ParsedColumn(levels, raw_column, np.zeros(len(raw_column.values), dtype=bool))
    numeric_values = (
        _parse_date_values(raw_column, column)
        if column.kind == "date"
        else _parse_numeric_values(raw_column, column)
    )
    is_unparsable = find_unparsable_values(raw_column, ~np.isnan(numeric_values))
    if column.words_are_missing and is_unparsable.any():
        # Treating flagged results as missing would remove only the abnormal values.
        resembles_value = (
            match_pattern(raw_column.text, r"^\PL+$")
            if column.formats
            else ~np.isnan(raw_column.numbers.to_floats())
        )
        is_unparsable &= match_pattern(raw_column.text, FLAGGED_RESULT_PATTERN) | resembles_value
    if column.plausible:
        numeric_values = np.where(
            match_range(numeric_values, column.plausible, column, "plausible"),
            numeric_values,
            np.nan,
        )
    if not column.coded:
        return ParsedColumn(
            raw_column.expand_to_rows(numeric_values, np.nan),
            raw_column,
            is_unparsable,
            numeric_values,
        )
    spellings = pa.array(numeric_values[~np.isnan(numeric_values)] + 0.0).cast(pa.string())
    return ParsedColumn(
        parse_categorical(raw_column.exclude_values(np.isnan(numeric_values)), spellings, column),
        raw_column,
        is_unparsable,
    )


def find_unparsable_values(raw_column: RawColumn, is_parsed: np.ndarray) -> np.ndarray:
    """Return a mask of the distinct values that are neither parsed nor missing markers."""
    is_unparsable = ~is_parsed
    if is_unparsable.any():
        is_unparsable[is_unparsable] = ~match_words(
            raw_column.text.filter(is_unparsable), MISSING_MEASUREMENT_WORDS
        )
    return is_unparsable


def _parse_numeric_values(raw_column: RawColumn, column: ColumnSchema) -> np.ndarray:
    if raw_column.declared_type == "date":
        return np.full(len(raw_column.values), np.nan)
    if raw_column.is_text and raw_column.stored_numbers is not None:
        return raw_column.stored_numbers
    if raw_column.is_text and column.unit == CLOCK_TIME_UNIT:
        return parse_clock_times(raw_column.text)
    return raw_column.numbers.to_floats(column.decimal, column.unit, column.thousands)


def _parse_date_values(raw_column: RawColumn, column: ColumnSchema) -> np.ndarray:
    if raw_column.declared_type == "date":
        days = raw_column.numbers.point_values
        return np.where((days >= MIN_EPOCH_DAYS) & (days <= MAX_EPOCH_DAYS), days, np.nan)
    # ISO 8601 dates are unambiguous, so they are accepted in every file.
    formats = dict.fromkeys(
        [
            *(date_format for date_format in column.formats if date_format != EXCEL_FORMAT),
            "%Y-%m-%d",
        ]
    )
    days = raw_column.date_parser.parse_days(list(formats), column.latest_year)
    if EXCEL_FORMAT in column.formats:
        excel_days = raw_column.numbers.to_floats(column.decimal) - EXCEL_DAYS_TO_1970
        days = np.where(np.isnan(days) & (excel_days <= MAX_EPOCH_DAYS), excel_days, days)
    return days


def to_numeric_values(
    row_values: np.ndarray | pd.Categorical, column_name: str, option_key: str
) -> np.ndarray:
    """Convert row values to numbers for an ordered comparison; text levels raise `InputError`."""
    if not isinstance(row_values, pd.Categorical):
        return row_values
    numeric_values = pd.to_numeric(row_values.categories, errors="coerce").to_numpy(float)
    if np.isnan(numeric_values).any():
        raise InputError(
            f"{column_name!r} is not numeric. List its levels instead of bounds.", (option_key,)
        )
    return np.append(numeric_values, np.nan)[row_values.codes]


def parse_option_value(text: str, column: ColumnSchema, option_key: str) -> float:
    """Parse a number or date from the suite's `option_key` to the column's numeric scale."""
    is_date = column.kind == "date"
    numeric_value = parse_iso_dates([text])[0] if is_date else pd.to_numeric(text, errors="coerce")
    if np.isnan(numeric_value):
        expected_format = "a date such as 2020-01-31" if is_date else "a number"
        raise InputError(
            f"{column.name!r} must be compared with {expected_format}, not {text!r}.", (option_key,)
        )
    return float(numeric_value)


def match_range(
    numeric_values: np.ndarray, bounds: Range, column: ColumnSchema, option_key: str
) -> np.ndarray:
    """Return a mask of the values that are within the inclusive `bounds`."""
    lower_bound = (
        -np.inf if bounds.min is None else parse_option_value(bounds.min, column, option_key)
    )
    upper_bound = (
        np.inf if bounds.max is None else parse_option_value(bounds.max, column, option_key)
    )
    # An upper bound without a time includes the entire day.
    compared_values = (
        np.floor(numeric_values)
        if column.kind == "date" and upper_bound % 1 == 0
        else numeric_values
    )
    return np.asarray((numeric_values >= lower_bound) & (compared_values <= upper_bound))

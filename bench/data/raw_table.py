"""Unparsed tables, stored as dictionary-encoded columns.

Parsing processes each distinct value once instead of each row, which keeps it fast.
"""

import datetime
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.parsing.dates import SECONDS_PER_DAY, DateParser
from bench.data.parsing.numbers import ParsedNumbers, parse_numbers
from bench.data.parsing.text import match_pattern, to_mask
from bench.data.parsing.vocabulary import ALWAYS_MISSING
from bench.data.schema import ColumnType

MAX_SAMPLE_VALUES = 2_000
_MISSING_VALUES = pa.array([*ALWAYS_MISSING, None])
_HOMOGENEOUS_DTYPES = (
    "string",
    "floating",
    "integer",
    "mixed-integer-float",
    "boolean",
    "decimal",
    "empty",
)
_PADDING_CHARACTERS = " \t\r\n\x0b\x0c\x1a\xa0\u2007\u2009\u202f\u3000\u200b\ufeff"
_MIN_UNENCODED_ROWS = 50_000
_CARDINALITY_SAMPLE_ROWS = 2000
_MAX_ENCODED_UNROUNDED_VALUES = 1500


@dataclass(frozen=True, eq=False)
class RawColumn:
    """An unparsed column: its distinct values and one code per row."""

    codes: np.ndarray
    """Each row's index in `values`, or -1 if the row is missing."""
    values: pa.Array
    """Strings, or numbers if the file stores numbers. Each occurs in at least one row."""
    declared_type: ColumnType | None = None
    """The type that the file declares. Declared dates are days since 1970-01-01."""
    stored_numbers: np.ndarray | None = None
    """The number that an SPSS, Stata or SAS file stores for each value label or date."""
    parent: tuple[RawColumn, np.ndarray] | None = None
    """The column that `values` is a subset of, and the mask, so that numbers are parsed once."""

    @property
    def is_text(self) -> bool:
        """Whether the values are strings."""
        return bool(pa.types.is_string(self.values.type))

    @cached_property
    def text(self) -> pa.Array:
        """The distinct values as strings."""
        return self.values.cast(pa.string())

    @cached_property
    def text_sample(self) -> pa.Array:
        """An evenly spaced sample of `text`, for pattern detection."""
        step = -(-len(self.values) // MAX_SAMPLE_VALUES)
        return self.text if step <= 1 else self.values[::step].cast(pa.string())

    @cached_property
    def value_counts(self) -> np.ndarray:
        """The number of rows with each distinct value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def numbers(self) -> ParsedNumbers:
        """The distinct values parsed as numbers."""
        if self.parent:
            return self.parent[0].numbers[self.parent[1]]
        return parse_numbers(self.values)

    @cached_property
    def date_parser(self) -> DateParser:
        """A date parser for the distinct values."""
        return DateParser(self.text)

    def expand_to_rows(self, value_array: np.ndarray, fill_value: float) -> np.ndarray:
        """Map one entry per distinct value to one per row, with `fill_value` for missing rows."""
        return np.concatenate([value_array, [fill_value]])[self.codes]

    def exclude_values(self, excluded_mask: np.ndarray) -> RawColumn:
        """Return the column with the distinct values in `excluded_mask` set to missing."""
        if not excluded_mask.any():
            return self
        new_codes = np.where(excluded_mask, -1, np.cumsum(~excluded_mask) - 1)
        return RawColumn(
            self.expand_to_rows(new_codes, -1).astype(np.int32),
            self.values.filter(~excluded_mask),
            self.declared_type,
            None if self.stored_numbers is None else self.stored_numbers[~excluded_mask],
            (self, ~excluded_mask),
        )

    def replace_codes(self, codes: np.ndarray) -> RawColumn:
        """Return the column with new row `codes`, dropping the values that no longer occur."""
        recoded_column = replace(
            self, codes=codes, parent=(self, np.ones(len(self.values), dtype=bool))
        )
        return recoded_column.exclude_values(recoded_column.value_counts == 0)

    def select_rows(self, row_selector: np.ndarray) -> RawColumn:
        """Return the rows that `row_selector`, a mask or ascending indices, selects."""
        selects_all = (
            row_selector.all()
            if row_selector.dtype == bool
            else len(row_selector) == len(self.codes)
        )
        return self if selects_all else self.replace_codes(self.codes[row_selector])


@dataclass
class RawTable:
    """The unparsed columns of a file or DataFrame, with format metadata."""

    columns: dict[str, RawColumn]
    compute_line_numbers: Callable[[], np.ndarray]
    name: str = ""
    """The file name, for messages."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    separator: str | None = None
    unnamed_columns: set[str] = field(default_factory=set)
    """Columns with an empty header cell, such as the row index that pandas and R export."""
    percent_columns: set[str] = field(default_factory=set)
    """Columns that a workbook displays as percentages."""
    replaced_names: dict[str, str] = field(default_factory=dict)
    """The name that the suite's `header` gives to each column of the file's own header."""
    ordered_levels: dict[str, list[str]] = field(default_factory=dict)
    """The levels of each column that the file declares as ordered."""
    column_labels: dict[str, str] = field(default_factory=dict)
    """The variable labels of an SPSS, Stata or SAS file."""
    declared_target: str | None = None
    """The column that the file declares as its output."""
    conventional_target: str | None = None
    """The column that the file's format treats as the output if none is declared."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).codes)

    @cached_property
    def line_numbers(self) -> np.ndarray:
        """The file line or sheet row on which each row starts."""
        return self.compute_line_numbers()

    def clear_lines(self, line_numbers: list[int]) -> RawTable:
        """Return the table with the rows on `line_numbers` emptied, which preserves row indices."""
        is_skipped = np.isin(self.line_numbers, line_numbers)
        columns = {
            name: raw_column.replace_codes(np.where(is_skipped, -1, raw_column.codes))
            for name, raw_column in self.columns.items()
        }
        return replace(self, columns=columns, compute_line_numbers=lambda: self.line_numbers)

    def format_location(self, row_index: int) -> str:
        """Return a row's location as "file:line", or as "row N" for a DataFrame."""
        return f"{self.name}:{self.line_numbers[row_index]}" if self.name else f"row {row_index}"


def from_arrow(
    array: pa.Array | pa.ChunkedArray, declared_type: ColumnType | None = None
) -> RawColumn:
    """Convert an Arrow array to a raw column, trimming strings and detecting missing values."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    arrow_type = array.type
    if pa.types.is_dictionary(arrow_type):
        # Strings are often dictionary-encoded only to save space, and may be numbers or dates.
        has_numeric_levels = pa.types.is_integer(arrow_type.value_type) or pa.types.is_floating(
            arrow_type.value_type
        )
        return from_arrow(
            array.dictionary_decode(), "categorical" if has_numeric_levels else declared_type
        )
    if (
        pa.types.is_date(arrow_type)
        or pa.types.is_timestamp(arrow_type)
        or pa.types.is_duration(arrow_type)
    ):
        array = _to_days(array)
        declared_type = "numeric" if pa.types.is_duration(arrow_type) else "date"
    elif pa.types.is_float32(arrow_type) or pa.types.is_decimal(arrow_type):
        # Cast via string; a direct cast would turn 5.1 into 5.099999904632568.
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_floating(arrow_type):
        array = array.cast(pa.float64())
    elif not pa.types.is_integer(arrow_type):
        array = array.cast(pa.string())
    if _is_high_cardinality(array):
        codes = np.arange(len(array), dtype=np.int32)
        values = array
    else:
        encoded = array.dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()
        values = encoded.dictionary
    if pa.types.is_string(values.type):
        values = pc.utf8_trim(values, _PADDING_CHARACTERS)
        if pc.any(pc.starts_with(values, '="')).as_py():
            # Exports write ="value" to stop a spreadsheet from converting the value.
            values = pc.replace_substring_regex(values, '^="(.*)"$', r"\1")
        is_present = ~to_mask(pc.is_in(values, _MISSING_VALUES))
    else:
        is_present = to_mask(pc.is_finite(values))
    return replace(RawColumn(codes, values, declared_type).exclude_values(~is_present), parent=None)


def _is_high_cardinality(array: pa.Array) -> bool:
    """Return whether a long column has unrounded measurements, which encoding does not shrink."""
    if len(array) < _MIN_UNENCODED_ROWS:
        return False
    sample = pc.unique(array[:_CARDINALITY_SAMPLE_ROWS]).cast(pa.string())
    return bool(match_pattern(sample, r"^-?\d+[.,]\d{5}").sum() > _MAX_ENCODED_UNROUNDED_VALUES)


def from_series(column: pd.Series) -> RawColumn:
    """Convert a pandas Series to a raw column."""
    declared_type: ColumnType | None = None
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
        declared_type = "categorical"
    if column.dtype != object or pd.api.types.infer_dtype(column) in _HOMOGENEOUS_DTYPES:
        with suppress(pa.ArrowException, OverflowError):
            return from_arrow(pa.array(column, from_pandas=True), declared_type)
    # Spreadsheets allow numbers, strings and dates in one column.
    cells_with_missing = zip(column, column.isna(), strict=True)
    text = [None if is_missing else format_value(cell) for cell, is_missing in cells_with_missing]
    return from_arrow(pa.array(text, pa.string()), declared_type)


def format_value(value: object) -> str:
    """Format a value as a string that parses to the same value with either decimal mark."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime.time):
        value = datetime.timedelta(hours=value.hour, minutes=value.minute, seconds=value.second)
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds() / SECONDS_PER_DAY
    if not isinstance(value, float):
        return str(value)
    if value.is_integer():
        return str(int(value))
    text = str(value)
    return f"{text}e0" if abs(value) >= 1 and text[-4:-3] == "." else text


def _to_days(array: pa.Array) -> pa.Array:
    """Convert dates or timestamps to days since 1970-01-01, and durations to days."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    ticks_per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
    seconds = pc.divide(
        array.cast(pa.int64()).cast(pa.float64(), safe=False), float(ticks_per_second)
    )
    return pc.divide(seconds, float(SECONDS_PER_DAY))

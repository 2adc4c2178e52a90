"""Parsing of values that a new file spells differently from the primary file."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.data.inference.column_types import TableConventions
from bench.data.inference.dates import is_excel_serial_number, list_date_formats
from bench.data.options import DateOrder
from bench.data.parsing.column import ParsedColumn, match_range, parse_column
from bench.data.parsing.dates import CLOCK_TIME_UNIT, EXCEL_DAYS_TO_1970, parse_clock_times
from bench.data.parsing.levels import compute_level_keys, normalize_spellings
from bench.data.parsing.text import match_pattern, match_words
from bench.data.parsing.vocabulary import MISSING_MARKERS, SYNONYM_TABLES, YES_NO_SYNONYMS
from bench.data.raw_table import RawColumn, RawTable, format_value
from bench.data.schema import ColumnSchema, Schema

# A column with a larger value holds no fractions, so 80% can only mean 80.
_MAX_FRACTION_VALUE = 5
# A two-digit year is at most this many years after the last date of the primary file.
_MAX_YEARS_AHEAD = 20
_MIN_YYYYMMDD_NUMBER = 10**7
# For levels that are digits, F may be female, and T or X a stage.
_AMBIGUOUS_LETTERS = ("f", "t", "x")


@dataclass(frozen=True)
class FileConventions:
    """The properties of a new file that resolve ambiguous numbers and dates."""

    is_comma_separated: bool
    decimal_mark: str | None
    """The decimal mark that the file's numbers require, if there is exactly one."""
    date_order: DateOrder | None
    overrides_date_order: bool

    @classmethod
    def from_table(
        cls, raw_table: RawTable, schema: Schema, date_order: DateOrder | None
    ) -> FileConventions:
        """Collect the conventions of `raw_table`; `date_order` overrides the schema's."""
        numeric_columns = {
            column.name: raw_table.columns[column.name]
            for column in schema.columns
            if column.kind == "numeric" and column.name in raw_table.columns
        }
        marks = TableConventions.from_columns(numeric_columns, raw_table.separator).decimal_marks
        return cls(
            is_comma_separated=raw_table.separator == ",",
            decimal_mark=marks.pop() if len(marks) == 1 else None,
            date_order=date_order or schema.date_order,
            overrides_date_order=date_order is not None,
        )


def parse_new_column(
    raw_column: RawColumn, column: ColumnSchema, conventions: FileConventions
) -> ParsedColumn:
    """Parse a column as `parse_column` does, accepting every unambiguous spelling of a value."""
    if column.kind not in ("numeric", "date"):
        return parse_column(_respell_levels(raw_column, column), column)
    if column.kind == "date" and conventions.overrides_date_order:
        column = column.model_copy(update={"formats": []})
    parsed_column = parse_column(raw_column, column.model_copy(update={"plausible": None}))
    assert parsed_column.numeric_values is not None
    is_unparsable = parsed_column.is_unparsable
    values = parsed_column.numeric_values
    if column.kind == "date":
        values = _parse_other_dates(raw_column, column, values, conventions.date_order)
    elif raw_column.declared_type != "date":
        values = _resolve_decimal_marks(raw_column, column, values, conventions)
        values = _resolve_percentages(raw_column, column, values)
        values = _parse_other_times(raw_column, column, values)
        is_unparsable = is_unparsable | ~np.isnan(parsed_column.numeric_values)
        if not column.is_tolerated(np.zeros(1))[0]:  # Otherwise "None" may mean zero.
            is_unparsable &= ~match_words(raw_column.text, ["none"])
    is_unparsable = is_unparsable & np.isnan(values)
    if column.plausible:
        values = np.where(
            match_range(values, column.plausible, column, "plausible"), values, np.nan
        )
    return ParsedColumn(
        raw_column.expand_to_rows(values, np.nan), raw_column, is_unparsable, values
    )


def _select_tolerated(
    column: ColumnSchema, first: np.ndarray, second: np.ndarray, default: np.ndarray | float
) -> np.ndarray:
    """Return the only interpretation that is near the training range, or else `default`."""
    is_first_tolerated = column.is_tolerated(first)
    is_decided = is_first_tolerated != column.is_tolerated(second)
    return np.where(is_decided, np.where(is_first_tolerated, first, second), default)


def _resolve_decimal_marks(
    raw_column: RawColumn, column: ColumnSchema, values: np.ndarray, conventions: FileConventions
) -> np.ndarray:
    """Return `values`, with numbers such as 1,234 read by the training range or the file."""
    numbers = raw_column.numbers
    if not (is_ambiguous := numbers.is_ambiguous).any():
        return values
    point_values = numbers.to_floats(".", column.unit)
    if conventions.decimal_mark:
        default = numbers.to_floats(conventions.decimal_mark, column.unit)
    else:
        default = values
    resolved = _select_tolerated(column, point_values, numbers.to_floats(",", column.unit), default)
    if conventions.is_comma_separated and column.decimal == ".":
        resolved = np.where(match_pattern(raw_column.text, ","), resolved, point_values)
    return np.where(is_ambiguous, resolved, values)


def _resolve_percentages(
    raw_column: RawColumn, column: ColumnSchema, values: np.ndarray
) -> np.ndarray:
    """Return `values` on the scale of the primary file, with NaN where that is ambiguous."""
    numbers = raw_column.numbers
    has_percent_sign = numbers.units == "%"
    if column.unit == "%":
        # A spreadsheet stores 80% as 0.8, and pandas reads it without the format.
        may_be_fraction = (values > 0) & (values <= 1) & column.is_tolerated(100 * values)
        return np.where(may_be_fraction & np.logical_not(has_percent_sign), np.nan, values)
    if column.unit or not np.any(has_percent_sign):
        return values
    percentages = numbers.to_floats(column.decimal, "%")
    if column.is_percent_formatted:
        converted = percentages / 100
    elif column.ranges and column.ranges.observed[1] > _MAX_FRACTION_VALUE:
        converted = percentages
    else:
        default = np.where(percentages == 0, 0, np.nan)
        converted = _select_tolerated(column, percentages, percentages / 100, default)
    return np.where(has_percent_sign, converted, values)


def _parse_other_times(
    raw_column: RawColumn, column: ColumnSchema, values: np.ndarray
) -> np.ndarray:
    """Return `values`, accepting both 14:30 and the fraction of a day that a workbook stores."""
    if column.unit == CLOCK_TIME_UNIT:
        return np.where(np.isnan(values), raw_column.numbers.to_floats(), values)
    if (
        not column.unit
        and column.ranges
        and all(0 <= bound < 1 for bound in column.ranges.observed)
    ):
        return np.where(np.isnan(values), parse_clock_times(raw_column.text), values)
    return values


def _parse_other_dates(
    raw_column: RawColumn, column: ColumnSchema, days: np.ndarray, date_order: DateOrder | None
) -> np.ndarray:
    """Return `days`, with the dates that are in none of the column's formats parsed as well."""
    if not np.isnan(days).any() or raw_column.declared_type == "date":
        return days
    latest_year = column.latest_year
    if latest_year is None and column.ranges:
        latest_year = pd.Timestamp(column.ranges.observed[1], unit="D").year + _MAX_YEARS_AHEAD
    # A date in the opposite order is an error, since it casts doubt on the file's other dates.
    orders = [order] if (order := column.date_order or date_order) else ["day_first", "month_first"]
    candidates = np.array(
        [
            raw_column.date_parser.parse_days(list_date_formats(order), latest_year)
            for order in orders
        ]
    )
    other_days = np.fmin.reduce(candidates)
    other_days[other_days != np.fmax.reduce(candidates)] = np.nan
    numbers = raw_column.numbers.to_floats(column.decimal)
    other_days[numbers < _MIN_YYYYMMDD_NUMBER] = np.nan
    other_days = np.where(is_excel_serial_number(numbers), numbers - EXCEL_DAYS_TO_1970, other_days)
    return np.where(np.isnan(days), other_days, days)


def _respell_levels(raw_column: RawColumn, column: ColumnSchema) -> RawColumn:
    """Replace other spellings of known levels by those levels, and remove missing markers."""
    distinct_column = replace(raw_column, codes=np.arange(len(raw_column.values), dtype=np.int32))
    levels = pd.Categorical(parse_column(distinct_column, column).row_values)
    is_known = levels.isin([level for level in column.known_levels if level != column.blank])
    if is_known.all():
        return raw_column
    aliases = _build_level_aliases(column)
    spellings = normalize_spellings(raw_column, column.exact_codes)
    text = np.where(is_known, np.asarray(levels, object), spellings.to_pylist())
    keys = compute_level_keys(spellings).to_pylist()
    codes = raw_column.stored_numbers
    is_missing = np.zeros(len(text), dtype=bool)
    for index in np.flatnonzero(~is_known):
        level = aliases.get(keys[index])
        if level is None and codes is not None:
            level = aliases.get(format_value(float(codes[index])))
        text[index] = level or text[index]
        is_missing[index] = level == column.blank if level else keys[index] in MISSING_MARKERS
    return RawColumn(raw_column.codes, pa.array(text, pa.string())).exclude_values(is_missing)


def _build_level_aliases(column: ColumnSchema) -> dict[str, str]:
    """Map the lowercase alternative spellings of the column's known levels to those levels."""
    levels = [level for level in column.known_levels if level != column.blank]
    levels_by_key = {level.casefold(): level for level in levels}
    has_digit_levels = any(map(str.isdigit, levels))
    aliases: dict[str, str] = {}
    for synonyms in SYNONYM_TABLES if not has_digit_levels or set(levels) <= {"0", "1"} else ():
        answers = [
            (synonyms[key], level) for key, level in levels_by_key.items() if key in synonyms
        ]
        levels_by_answer = dict(answers)
        if column.blank and synonyms is YES_NO_SYNONYMS and list(levels_by_answer) == ["yes"]:
            levels_by_answer["no"] = column.blank
        # Beside other levels, a single match may be a coincidence, as M is in S, M, L.
        if len(answers) <= len(levels_by_answer) >= min(2, len(levels)):
            aliases |= {
                key: levels_by_answer[answer]
                for key, answer in synonyms.items()
                if answer in levels_by_answer
                and not (has_digit_levels and key in _AMBIGUOUS_LETTERS)
                and not (key == "x" and not column.blank)
                and not (key == "-" and "+" not in levels)
                and not (key.isdigit() and (len(levels) > 2 or column.levels_by_code))
            }
    # A spreadsheet or pandas drops the zeros of codes such as 007.10.
    numbers = pd.to_numeric(pd.Series(levels, levels, dtype=object), errors="coerce").dropna()
    for level, number in numbers.drop_duplicates(keep=False).items():
        aliases[str(number).removesuffix(".0")] = level
    return aliases | column.levels_by_code

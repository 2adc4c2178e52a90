"""Inference of a column's type (numeric, date or categorical) and value format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.compound_values import (
    COMPOUND_VALUE_PATTERN,
    MAX_COMPOUND_FRACTION,
    format_extraction_option,
    suggest_extraction,
)
from bench.data.inference.dates import (
    DateFormatCandidates,
    find_placeholder_dates,
    is_clock_time_column,
    is_date_column,
    is_excel_date_column,
)
from bench.data.inference.levels import (
    has_diagnosis_code_format,
    has_significant_trailing_zeros,
    infer_blank_level,
    infer_categorical_rules,
)
from bench.data.inference.settings import ColumnOptions
from bench.data.parsing.column import find_unparsable_values
from bench.data.parsing.dates import CLOCK_TIME_UNIT, EXCEL_FORMAT
from bench.data.parsing.names import split_words
from bench.data.parsing.text import match_pattern, match_words
from bench.data.parsing.vocabulary import MISSING_MARKERS
from bench.data.raw_table import RawColumn
from bench.data.schema import ColumnSchema

MAX_LOW_CARDINALITY_VALUES = 10
MAX_CODED_LEVELS = 6
_CODE_NAME_PATTERN = re.compile(r"code|icd|zip|zipcode|postcode|drg|cpt")
_MAX_ROWS_PER_PARSED_DATE = 20
_MAX_MULTIPLE_CHOICE_VALUES = 30
_MAX_COMPOUND_CATEGORY_LEVELS = 12
_MIN_CODE_VALUE = -1
_MAX_CODE_VALUE = 9
_MIN_ROWS_PER_CODED_LEVEL = 5
_MIN_MAGNITUDE_FOR_THOUSANDS = 50
_MIN_THOUSANDS_FRACTION = 0.9


@dataclass
class TableConventions:
    """Table-wide formatting evidence that resolves ambiguous columns."""

    separator: str | None
    decimal_marks: set[str] = field(default_factory=set)
    missing_markers: set[str] = field(default_factory=set)
    date_formats: dict[str, DateFormatCandidates] = field(default_factory=dict)

    @classmethod
    def from_columns(
        cls, raw_columns: Mapping[str, RawColumn], separator: str | None
    ) -> TableConventions:
        """Collect the decimal marks, missing markers and date formats of `raw_columns`."""
        conventions = cls(separator)
        for name, raw_column in raw_columns.items():
            if (
                is_date_column(raw_column)
                and (date_formats := DateFormatCandidates(raw_column)).is_parsed.any()
            ):
                if (
                    raw_column.value_counts @ date_formats.is_parsed
                    >= raw_column.value_counts.sum() / _MAX_ROWS_PER_PARSED_DATE
                ):
                    conventions.date_formats[name] = date_formats
            elif (
                raw_column.is_text
                and (is_non_numeric := np.isnan(raw_column.numbers.point_values)).sum()
                < len(is_non_numeric) / 2
            ):
                conventions.decimal_marks |= raw_column.numbers.decimal_marks
                if is_non_numeric.any():
                    non_numeric_values = pc.utf8_lower(
                        raw_column.text.filter(is_non_numeric)
                    ).to_pylist()
                    conventions.missing_markers |= set(MISSING_MARKERS).intersection(
                        non_numeric_values
                    )
        return conventions


def infer_column_type(
    column: ColumnSchema,
    raw_column: RawColumn,
    column_options: ColumnOptions,
    conventions: TableConventions,
    diagnostics: DataDiagnostics,
) -> None:
    """Set the type and the parsing rules of `column` from its values and options."""
    name = column.name
    is_listed_numeric = (
        name in column_options.columns_by_option["numeric"] and column.role != "target"
    )
    if name in column_options.columns_by_option["categorical"] or column.role == "target":
        is_categorical = True
    elif raw_column.declared_type == "date" or (
        name in conventions.date_formats and not (is_listed_numeric and not raw_column.is_text)
    ):
        column.words_are_missing = is_listed_numeric
        _infer_date_rules(column, raw_column, column_options, conventions, diagnostics)
        return
    elif is_clock_time_column(raw_column):
        column.kind = "numeric"
        column.unit = CLOCK_TIME_UNIT
        column.words_are_missing = is_listed_numeric
        diagnostics.add_note("Read as clock times, in fractions of a day: {}.", name)
        return
    elif is_listed_numeric or raw_column.declared_type:
        is_categorical = not is_listed_numeric and raw_column.declared_type == "categorical"
    elif is_excel_date_column(name, raw_column):
        column.kind = "date"
        column.formats = [EXCEL_FORMAT]
        diagnostics.add_note("Read as spreadsheet serial dates: {}.", name)
        return
    elif _is_numeric_column(raw_column):
        is_categorical = _detect_nominal_codes(name, raw_column, conventions, diagnostics)
    else:
        is_categorical = True
        _check_compound_values(name, raw_column, diagnostics)
    if is_categorical:
        infer_categorical_rules(
            column, raw_column, column_options, conventions.missing_markers, diagnostics
        )
    else:
        column.words_are_missing = is_listed_numeric
        _infer_numeric_rules(column, raw_column, column_options, conventions, diagnostics)


def _is_numeric_column(raw_column: RawColumn) -> bool:
    numbers = raw_column.numbers
    numeric_values = numbers.to_floats(unit=numbers.common_unit)
    is_number = ~np.isnan(numeric_values)
    is_uncensored = is_number & ~numbers.is_censored
    if is_uncensored.all():
        return True
    is_unparsable = find_unparsable_values(raw_column, is_number)
    values = numeric_values[is_uncensored]
    if len(values) > MAX_LOW_CARDINALITY_VALUES or (len(values) > 2 and (values % 1).any()):
        # Diagnosis codes mix 250.1 with V45 and E849.
        has_diagnosis_codes = (
            is_unparsable.sum() > 2
            and match_pattern(raw_column.text.filter(is_unparsable), r"^[a-z]\d[\d.]+$").all()
        )
        is_mostly_numeric = (
            is_number.sum() >= is_unparsable.sum()
            or raw_column.value_counts @ is_number > raw_column.value_counts @ is_unparsable
        )
        return bool(is_mostly_numeric and not has_diagnosis_codes)
    # With few distinct numbers, text values are further levels: 1, 2, 3A, 3B; or None, 1, 2.
    is_mostly_censored = (
        raw_column.value_counts @ numbers.is_censored > raw_column.value_counts @ is_uncensored
    )
    return bool(
        is_uncensored.any()
        and not is_mostly_censored
        and match_words(raw_column.text.filter(~is_number), MISSING_MARKERS).all()
    )


def _detect_nominal_codes(
    name: str, raw_column: RawColumn, conventions: TableConventions, diagnostics: DataDiagnostics
) -> bool:
    """Return whether the numbers are nominal codes, and record the corresponding diagnostic."""
    numbers = raw_column.numbers
    last_word = (split_words(name) or [""])[-1]
    is_id = last_word == "id" and not (numbers.point_values % 1 > 0).any()
    is_coded = is_id or _CODE_NAME_PATTERN.fullmatch(last_word) is not None
    ambiguity = ""
    if raw_column.is_text and not is_coded:
        text = raw_column.text_sample
        if not numbers.decimal_marks:
            # Leading zeros in a short number are only padding, as in month 07.
            is_coded = bool(match_pattern(text, r"^0\d{3,}$").any())
        elif (
            numbers.decimal_marks == {","}
            and len(conventions.decimal_marks) > 1
            and conventions.separator != ";"
        ):
            # The values may be multiple-choice answers, such as 1,3.
            if len(text) <= _MAX_MULTIPLE_CHOICE_VALUES:
                ambiguity = "has commas in its numbers, where other columns have points"
        elif (
            np.fmin.reduce(numbers.point_values) >= 2
            and has_diagnosis_code_format(text)
            and has_significant_trailing_zeros(text)
        ):
            is_coded = bool(match_pattern(text, r"^0\d\d").any())
            if not is_coded and len(np.unique(numbers.point_values)) < len(numbers.point_values):
                ambiguity = (
                    "spells one number in two ways, as diagnosis codes do (250.1 and 250.10)"
                )
    if ambiguity:
        diagnostics.add_error(
            (
                f"{name!r} {ambiguity}. List it under `categorical` "
                f"if its values are codes, or else `numeric`."
            ),
            "categorical",
            (
                f"{name} {ambiguity}, so it is read as codes. "
                f"If it is a measurement, list it under `numeric`."
            ),
            categorical=[name],
        )
    elif is_coded:
        diagnostics.add_note(
            "Read as categorical, since the values are codes: {}. `numeric` overrides this.", name
        )
    return bool(is_coded or ambiguity)


def _check_compound_values(name: str, raw_column: RawColumn, diagnostics: DataDiagnostics) -> None:
    """Record an error if many values are compound measurements, such as 120/80."""
    is_compound = (
        match_pattern(raw_column.text_sample, COMPOUND_VALUE_PATTERN)
        if len(raw_column.values) > _MAX_COMPOUND_CATEGORY_LEVELS
        else np.zeros(1, bool)
    )
    if is_compound.mean() <= MAX_COMPOUND_FRACTION:
        return
    extraction = suggest_extraction(name, raw_column)
    message = (
        f"{name!r} has values such as {raw_column.text_sample.filter(is_compound)[0].as_py()!r}, "
        f"which contain more than one number or unit. Extract the numbers with "
        f"{format_extraction_option(name, extraction)}, or list the column under `categorical` or "
        "`drop`."
    )
    comment = f"The values of {name} contain more than one number or unit; `extract` splits them."
    if extraction:
        diagnostics.add_error(message, "extract", comment, extract=extraction)
    else:
        diagnostics.add_question(message, comment, {"drop": [name]}, {"categorical": [name]})


def _infer_numeric_rules(
    column: ColumnSchema,
    raw_column: RawColumn,
    column_options: ColumnOptions,
    conventions: TableConventions,
    diagnostics: DataDiagnostics,
) -> None:
    name = column.name
    numbers = raw_column.numbers
    column.kind = "numeric"
    column.unit = numbers.common_unit
    _infer_decimal_mark(column, raw_column, column_options, conventions, diagnostics)
    numeric_values = numbers.to_floats(column.decimal, column.unit)
    if (is_non_numeric := np.isnan(numeric_values)).any() and raw_column.stored_numbers is None:
        # "None" is a missing value in Python exports, but may mean zero in manually entered data.
        could_be_zero = not (numeric_values == 0).any() and not (numeric_values % 1 > 0).any()
        if match_words(raw_column.text, ["none"]).any() and not could_be_zero:
            column.missing = [*column.missing, "none"]
        if column.words_are_missing and find_unparsable_values(raw_column, ~is_non_numeric).any():
            diagnostics.add_warning("Cells that are not numbers were read as missing in {}.", name)
        else:
            diagnostics.add_note("Markers such as NA were read as missing in {}.", name)
    if column.unit:
        diagnostics.add_note("A unit suffix that all values share was removed in {}.", name)
    if numbers.is_censored.any():
        diagnostics.add_warning(
            "Detection limits such as <0.01 or >500 were read as the limit itself in {}.", name
        )
    elif len(numeric_values) <= 10 * MAX_CODED_LEVELS and not (
        column.words_are_missing or raw_column.declared_type
    ):
        distinct_numbers = np.unique(numeric_values[~is_non_numeric])
        if _is_small_integer_coding(distinct_numbers, raw_column.value_counts.sum()):
            column.kind = "categorical"
            column.coded = True
            infer_blank_level(
                column,
                raw_column.exclude_values(is_non_numeric),
                len(distinct_numbers),
                diagnostics,
            )
        if column.coded and not column.blank:
            diagnostics.add_note(
                "Read as categorical, since the values are a few small integers: {}. `numeric` "
                "overrides this.",
                name,
            )


def _is_small_integer_coding(distinct_numbers: np.ndarray, row_count: int) -> bool:
    are_small_integers = (
        len(distinct_numbers)
        and distinct_numbers[0] >= _MIN_CODE_VALUE
        and distinct_numbers[-1] <= _MAX_CODE_VALUE
        and not (distinct_numbers % 1).any()
    )
    return bool(
        are_small_integers
        and len(distinct_numbers)
        <= max(2, min(MAX_CODED_LEVELS, row_count // _MIN_ROWS_PER_CODED_LEVEL))
    )


def _infer_decimal_mark(
    column: ColumnSchema,
    raw_column: RawColumn,
    column_options: ColumnOptions,
    conventions: TableConventions,
    diagnostics: DataDiagnostics,
) -> None:
    name = column.name
    numbers = raw_column.numbers
    is_ambiguous = numbers.is_ambiguous
    decimal_marks = numbers.decimal_marks or conventions.decimal_marks
    if column_options.options.decimal:
        column.thousands = True
        return
    column.decimal = "," if decimal_marks == {","} else "."
    if not is_ambiguous.any():
        return
    has_ambiguous_commas = match_pattern(raw_column.text.filter(is_ambiguous), ",").any()
    # Spreadsheets use a semicolon separator in locales with a decimal comma.
    implies_decimal_point = not has_ambiguous_commas and (
        conventions.separator == "," or (not decimal_marks and conventions.separator != ";")
    )
    if len(decimal_marks) != 1 and not implies_decimal_point:
        column.thousands = True
        diagnostics.add_question(
            f"{name!r} has numbers such as {raw_column.text.filter(is_ambiguous)[0].as_py()!r}, "
            "whose mark may be a decimal mark or a thousands separator. Set `decimal: '.'` or "
            "`decimal: ','`.",
            f"The decimal mark of {name} is ambiguous, as in 1,234.",
            {"decimal": "."},
            {"decimal": ","},
        )
        return
    magnitudes = np.abs(numbers.to_floats(column.decimal))
    has_thousands_separator = magnitudes > np.minimum(
        np.abs(numbers.point_values), np.abs(numbers.comma_values)
    )
    if has_thousands_separator.any():
        # 1,125 among values such as 1.12 is a typing error.
        max_other_magnitude = np.fmax.reduce(magnitudes[~has_thousands_separator], initial=0)
        column.thousands = (
            max_other_magnitude >= _MIN_MAGNITUDE_FOR_THOUSANDS
            or raw_column.value_counts @ has_thousands_separator
            > _MIN_THOUSANDS_FRACTION * raw_column.value_counts.sum()
        )
        diagnostics.add_note(
            "Numbers such as 1,234 were read with a thousands separator in {}.", name
        )


def _infer_date_rules(
    column: ColumnSchema,
    raw_column: RawColumn,
    column_options: ColumnOptions,
    conventions: TableConventions,
    diagnostics: DataDiagnostics,
) -> None:
    name = column.name
    column.kind = "date"
    diagnostics.add_note("Read as dates, in days since 1970: {}.", name)
    if (date_formats := conventions.date_formats.get(name)) is None:
        _add_missing_date_codes(
            column, find_placeholder_dates(raw_column, raw_column.numbers.point_values), diagnostics
        )
        return
    if (
        column.words_are_missing
        and find_unparsable_values(raw_column, date_formats.is_parsed).any()
    ):
        diagnostics.add_warning("Cells that are not dates were read as missing in {}.", name)
    table_orders = {
        order
        for other_formats in conventions.date_formats.values()
        for order in other_formats.required_orders
    }
    candidate_orders = [column_options.options.date_order or "", *date_formats.required_orders]
    order = next(
        filter(None, candidate_orders), table_orders.pop() if len(table_orders) == 1 else ""
    )
    if not order and date_formats.is_ambiguous.any():
        diagnostics.add_question(
            f"{name!r} has ambiguous dates such as "
            f"{raw_column.text.filter(date_formats.is_ambiguous)[0].as_py()!r}. "
            "Set `date_order` to day_first or month_first.",
            f"The order of day and month in {name} is ambiguous, as in 01/02/2024.",
            {"date_order": "day_first"},
            {"date_order": "month_first"},
        )
    column.formats = date_formats.get_formats(order or "day_first")
    column.latest_year = date_formats.latest_year
    if column.latest_year:
        diagnostics.add_note(
            "Two-digit years were put in the centuries that keep them closest together in {}.", name
        )
    _add_missing_date_codes(
        column, find_placeholder_dates(raw_column, date_formats.get_days(order)), diagnostics
    )


def _add_missing_date_codes(
    column: ColumnSchema, codes: list[str], diagnostics: DataDiagnostics
) -> None:
    if codes and not column.allowed:
        column.missing = [*column.missing, *codes]
        diagnostics.add_warning(
            "A placeholder date such as 1900-01-01 was read as missing in {}.",
            column.name,
        )

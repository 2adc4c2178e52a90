"""Inference of the formats of a date column."""

import re
from collections.abc import Iterable
from datetime import datetime

import numpy as np

from bench.data.parsing.dates import parse_clock_times, parse_iso_dates
from bench.data.parsing.names import split_words
from bench.data.parsing.text import match_pattern
from bench.data.raw_table import RawColumn

_DATE_PATTERN = (
    r"^(\pL+,? )?(\d{1,4}[-/.] ?\d\d?[-/.] ?\d{2,4}|\d{4}[-/.] ?\d\d?[-/.] ?\d"
    r"|(19|2[0-2])\d\d[-/]\d\d$|(19|2[0-2])\d\d[01]\d[0-3]\d($|[ t])"
    r"|(\d+\pL*\W*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\W*\d\d?)"
)
_DATE_WORDS = {"date", "dt", "dob", "datum", "fecha", "admitted", "discharged", "born"}
_MAX_TWO_DIGIT_YEAR = 2040
PLACEHOLDER_DATES = (
    "1899-12-30",
    "1899-12-31",
    "1900-01-01",
    "1901-01-01",
    "1970-01-01",
    "2099-12-31",
)
_MIN_PLACEHOLDER_DISTANCE_DAYS = 3653
# In a template, 1 and 2 are placeholders for the day and the month, in either order.
_FORMAT_TEMPLATES = (
    *(f"%Y{mark}%m{mark}%d" for mark in ("-", "/", ".", "")),
    *("%Y-%m", "%Y/%m", "%b %Y", "%b-%Y", "%Y-%b-%d", "%Y/%b/%d", "%Y %b %d"),
    *(
        form + year
        for year in ("%Y", "%y")
        for form in ("1/2/", "1-2-", "%d.%m.", "%d-%b-", "%d/%b/", "%d %b ", "%d%b", "%b %d ")
    ),
    *(form + year for year in ("%Y", "%y") for form in ("%b-%d-", "%b/%d/")),
)
DIRECTIVES_BY_ORDER = {"day_first": {"1": "%d", "2": "%m"}, "month_first": {"1": "%m", "2": "%d"}}
_MIN_YYYYMMDD_NUMBER = 19e6
_MAX_YYYYMMDD_NUMBER = 23e6
_MIN_EXCEL_SERIAL_DAYS = 10_000
_MAX_EXCEL_SERIAL_DAYS = 120_000
_MIN_EXCEL_DATE_FRACTION = 0.8
_MAX_SAMPLE_DATES = 2000
_MAX_DATE_SHAPES = 40
_MAX_EXAMPLES_PER_SHAPE = 3
_MIN_PLAUSIBLE_YEAR = 1000
# Fewer distinct values are categories, such as the titers 1:10, 1:20 and 1:40.
_MIN_CLOCK_TIME_VALUES = 13
_MIN_CLOCK_TIME_FRACTION = 0.8


def is_date_column(raw_column: RawColumn) -> bool:
    """Return whether at least half of the sampled values with digits match a date pattern."""
    numbers = raw_column.numbers.to_floats()
    if raw_column.declared_type or not len(numbers):
        return False
    if (
        not np.isnan(numbers).all()
        and np.mean((numbers < _MIN_YYYYMMDD_NUMBER) | (numbers > _MAX_YYYYMMDD_NUMBER)) >= 0.5
    ):
        return False
    is_date_like = match_pattern(raw_column.text_sample, _DATE_PATTERN)
    return bool(
        is_date_like.any()
        and is_date_like.sum() >= match_pattern(raw_column.text_sample, r"\d").sum() / 2
    )


def is_clock_time_column(raw_column: RawColumn) -> bool:
    """Return whether most sampled values are times such as 14:05, 14:05:30 or 2:05 PM."""
    if not raw_column.is_text or raw_column.declared_type:
        return False
    text = raw_column.text_sample
    return bool(
        match_pattern(text, r"^\d+:").sum() >= _MIN_CLOCK_TIME_VALUES
        and np.isfinite(parse_clock_times(text)).mean() >= _MIN_CLOCK_TIME_FRACTION
    )


def is_excel_date_column(name: str, raw_column: RawColumn) -> bool:
    """Return whether a column has a date name and serial numbers mostly from 1927 to 2228."""
    if raw_column.declared_type or not _DATE_WORDS.intersection(split_words(name)):
        return False
    is_serial_number = is_excel_serial_number(raw_column.numbers.to_floats())
    return bool(is_serial_number.mean() > _MIN_EXCEL_DATE_FRACTION)


def is_excel_serial_number(numbers: np.ndarray) -> np.ndarray:
    """Return a mask of the numbers that may be dates in a spreadsheet's count of days."""
    return (numbers > _MIN_EXCEL_SERIAL_DAYS) & (numbers < _MAX_EXCEL_SERIAL_DAYS)


def list_date_formats(order: str) -> list[str]:
    """Return every supported `strptime` format for `order`, "day_first" or "month_first"."""
    return [_build_format(template, order) for template in _FORMAT_TEMPLATES]


def find_placeholder_dates(raw_column: RawColumn, days: np.ndarray) -> list[str]:
    """Return the missing-value dates, such as 1900-01-01, that are far from all other dates."""
    placeholder_days = parse_iso_dates(PLACEHOLDER_DATES)
    is_placeholder = np.isin(days, placeholder_days)
    if not is_placeholder.any() or not len(other_days := days[~is_placeholder & ~np.isnan(days)]):
        return []
    is_distant = (days < other_days.min() - _MIN_PLACEHOLDER_DISTANCE_DAYS) | (
        days > other_days.max() + _MIN_PLACEHOLDER_DISTANCE_DAYS
    )
    if raw_column.is_text:
        return list(raw_column.text.filter(is_placeholder & is_distant).to_pylist())
    return [
        iso_date
        for iso_date, day in zip(PLACEHOLDER_DATES, placeholder_days, strict=True)
        if day in days[is_distant]
    ]


class DateFormatCandidates:
    """The format templates that match a column, and the evidence for the day and month order."""

    def __init__(self, raw_column: RawColumn) -> None:
        self._raw_column = raw_column
        dates_by_shape: dict[str, list[str]] = {}
        for date_string in raw_column.date_parser.date_strings[:_MAX_SAMPLE_DATES].to_pylist():
            dates_by_shape.setdefault(
                re.sub(r"[a-z]+", "a", re.sub(r"\d", "0", date_string)), []
            ).append(date_string)
        examples = [
            date_string
            for date_strings in list(dates_by_shape.values())[:_MAX_DATE_SHAPES]
            for date_string in date_strings[:_MAX_EXAMPLES_PER_SHAPE]
        ]
        matched_templates = {_find_matching_template(date_string) for date_string in examples}
        self._templates = [
            template for template in _FORMAT_TEMPLATES if template in matched_templates
        ]
        self.latest_year = self._infer_latest_year()
        self._days_by_order = {
            order: raw_column.date_parser.parse_days(self.get_formats(order))
            for order in self._get_candidate_orders()
        }

    def get_formats(self, order: str) -> list[str]:
        """Return the `strptime` formats for `order`, "day_first" or "month_first"."""
        return [_build_format(template, order) for template in self._templates]

    def get_days(self, order: str) -> np.ndarray:
        """Return each distinct value as days since 1970-01-01; the default order is day first."""
        return self._days_by_order.get(order, self._days_by_order["day_first"])

    @property
    def is_parsed(self) -> np.ndarray:
        """A mask of the distinct values that parse under at least one order."""
        return np.asarray(
            np.any([~np.isnan(days) for days in self._days_by_order.values()], axis=0)
        )

    @property
    def is_ambiguous(self) -> np.ndarray:
        """A mask of the distinct values that parse to a different date under each order."""
        first_order_days, *other_order_days = self._days_by_order.values()
        return (
            np.abs(
                first_order_days - (other_order_days[0] if other_order_days else first_order_days)
            )
            > 0
        )

    @property
    def required_orders(self) -> list[str]:
        """The orders that at least one value requires, by descending row count."""
        row_counts = {
            order: self._raw_column.value_counts
            @ (self.is_parsed & np.isnan(self._days_by_order[opposite_order]))
            for order, opposite_order in zip(
                self._days_by_order, reversed(self._days_by_order), strict=True
            )
        }
        return sorted(filter(row_counts.get, row_counts), key=lambda order: -row_counts[order])

    def _get_candidate_orders(self) -> Iterable[str]:
        return (
            DIRECTIVES_BY_ORDER
            if any("1" in template for template in self._templates)
            else ["day_first"]
        )

    def _infer_latest_year(self) -> int | None:
        """Return the end of the 100-year window that minimizes the range of two-digit years."""
        if not any("%y" in template for template in self._templates):
            return None
        date_strings = self._raw_column.date_parser.date_strings
        two_digit_dates = date_strings.filter(
            match_pattern(date_strings, r"\D\d\d$") & ~match_pattern(date_strings, r"^\d{4}")
        )
        years = sorted({int(date_string[-2:]) for date_string in two_digit_dates.to_pylist()})
        last_year = years[int(np.argmax(np.diff([*years, years[0] + 100])))]
        # Leave a margin for later dates in an external file, as far as the earliest year allows.
        first_year = years[(years.index(last_year) + 1) % len(years)]
        last_full_year = _MAX_TWO_DIGIT_YEAR - (_MAX_TWO_DIGIT_YEAR - last_year) % 100
        return last_full_year + (first_year - last_year - 1) % 100 // 2


def _build_format(template: str, order: str) -> str:
    return template.translate(str.maketrans(DIRECTIVES_BY_ORDER[order]))


def _find_matching_template(date_string: str) -> str | None:
    for template in _FORMAT_TEMPLATES:
        for order in DIRECTIVES_BY_ORDER if "1" in template else ["day_first"]:
            try:
                if (
                    datetime.strptime(date_string, _build_format(template, order)).year
                    > _MIN_PLAUSIBLE_YEAR
                ):
                    return template
            except ValueError:
                continue
    return None

"""Date parsing with explicit formats, to days since 1970-01-01."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

SECONDS_PER_DAY = 86_400
EXCEL_FORMAT = "excel"
"""The format name for dates that are stored as spreadsheet serial numbers."""
EXCEL_DAYS_TO_1970 = 25_569
# A date outside the years 1700 to 2900 is a missing-value code, such as 9999-12-31. Anonymization
# shifts dates by up to centuries.
MIN_EPOCH_DAYS = -98_615
MAX_EPOCH_DAYS = 339_676
CLOCK_TIME_UNIT = "h:mm"
"""The unit of a numeric column that is written as clock times or durations."""
_CLOCK_TIME_PATTERN = (
    r"^(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?:(?P<period>[ap])\.?m\.?)?$"
)
_DATE_TIME_PATTERN = (
    r"^(?P<day>.{5,30}?)(?:(?:t|:|,? +)(?P<time>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?"
    r"(?P<zone> ?[ap]m| ?z| utc| ?[+-]\d\d(?::?\d\d)?)?)?$"
)
# Normalize what one format cannot express: weekdays, ordinal suffixes, long month names, and
# optional commas and spaces.
_DATE_NORMALIZATIONS = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |,|\.$", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?", r"\1"),
    (r"\.? +([a-z])", r" \1"),
    (r"([-/.]) +", r"\1"),
)


class DateParser:
    """A parser that handles date and time parts separately, since each has few distinct values."""

    def __init__(self, text: pa.Array) -> None:
        captures = pc.extract_regex(pc.utf8_lower(text), _DATE_TIME_PATTERN)
        date_part, time_part, zone = (
            pc.struct_field(captures, index).fill_null("") for index in range(3)
        )
        encoded = date_part.dictionary_encode()
        self._date_codes = encoded.indices.to_numpy()
        self.date_strings = encoded.dictionary
        for pattern, replacement in _DATE_NORMALIZATIONS:
            self.date_strings = pc.replace_substring_regex(self.date_strings, pattern, replacement)
        self._times = pc.binary_join_element_wise(time_part, zone, "").dictionary_encode()

    def parse_days(self, formats: Sequence[str], latest_year: int | None = None) -> np.ndarray:
        """Return days since 1970-01-01 by the first matching format, or NaN if none matches.

        A two-digit year is assigned to the 100 years that end with `latest_year`.
        """
        text = self.date_strings.to_pylist()
        days = np.full(len(self.date_strings), np.nan)
        for date_format in formats:
            timestamps = pd.to_datetime(text, format=date_format, errors="coerce").as_unit("s")
            if latest_year and "%y" in date_format:
                for year_shift in (-100, 100):
                    years = timestamps.year + year_shift
                    is_in_window = (years <= latest_year) & (years > latest_year - 100)
                    timestamps = timestamps.where(
                        ~is_in_window, timestamps + pd.DateOffset(years=year_shift)
                    )
            days = np.where(np.isnan(days), _to_epoch_days(timestamps), days)
        days[(days < MIN_EPOCH_DAYS) | (days > MAX_EPOCH_DAYS)] = np.nan
        return np.asarray(days[self._date_codes] + self._compute_day_fractions())

    def _compute_day_fractions(self) -> np.ndarray:
        times = self._times.dictionary.to_pylist()
        timestamp_strings = [f"1970-01-01 {time.upper() or '00:00'}" for time in times]
        timestamps = pd.to_datetime(timestamp_strings, format="mixed", utc=True, errors="coerce")
        return _to_epoch_days(timestamps.tz_localize(None))[self._times.indices.to_numpy()]


def parse_clock_times(text: pa.Array) -> np.ndarray:
    """Parse times such as 14:05 to days, as spreadsheets store them, with NaN for other text."""
    captures = pc.extract_regex(pc.utf8_lower(text), _CLOCK_TIME_PATTERN)
    *time_fields, period = (pc.struct_field(captures, index) for index in range(4))
    hours, minutes, seconds = (
        np.asarray(pc.utf8_lpad(time_field, 1, "0").cast(pa.float64()))
        for time_field in time_fields
    )
    periods = period.fill_null("").to_numpy(zero_copy_only=False)
    hours = np.where(periods == "", hours, hours % 12 + 12 * (periods == "p"))
    return np.asarray((3600 * hours + 60 * minutes + seconds) / SECONDS_PER_DAY)


def parse_iso_dates(texts: Sequence[str]) -> np.ndarray:
    """Parse dates such as 2020-01-31 to days since 1970-01-01, with NaN for invalid ones."""
    return DateParser(pa.array(texts, pa.string())).parse_days(["%Y-%m-%d"])


def _to_epoch_days(dates: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(
        (dates.as_unit("s").to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    )

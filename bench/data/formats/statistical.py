"""Reading of SPSS, Stata and SAS files, preserving the numbers behind labels and dates."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.data.formats.columns import build_raw_table
from bench.data.limits import validate_shape
from bench.data.options import FileLayout
from bench.data.parsing.dates import SECONDS_PER_DAY
from bench.data.parsing.names import format_quoted_list
from bench.data.raw_table import ColumnType, RawColumn, RawTable, format_value, from_series
from bench.errors import InputError

# By display format: the column type, the stored units per day, and the days from epoch to 1970.
# pyreadstat's own conversion wraps a duration at 24 hours, and fails on a date of 99999999.
_TimeFormats = dict[str, tuple[ColumnType, int, int]]
_SPSS_TIME_FORMATS: _TimeFormats = {
    r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR": ("date", SECONDS_PER_DAY, 141_428),
    r"[DM]?TIME": ("numeric", SECONDS_PER_DAY, 0),
}
_STATA_TIME_FORMATS: _TimeFormats = {
    r"%-?t?d": ("date", 1, 3653),
    r"%-?t[cC]": ("date", 1000 * SECONDS_PER_DAY, 3653),
}
# Users define SAS formats of any name, such as TIMEPT, so only a width may follow a built-in one.
_SAS_WIDTH = r"\d*\.?\d*$"
_SAS_TIME_FORMATS: _TimeFormats = {
    rf"(?:DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(?:[EB]|IS)8601D[NTXZ]){_SAS_WIDTH}": (
        ("date", SECONDS_PER_DAY, 3653)
    ),
    r"(?:DATE|(?:WEEK|WORD)DAT[EX]|(?:YYMMDD|MMDDYY|DDMMYY)[BCDNPS]?|MONYY|NLDATE"
    rf"|(?:[EB]|IS)8601DA){_SAS_WIDTH}": ("date", 1, 3653),
    rf"(?:TIME|TIMEAMPM|HHMM|TOD|(?:[EB]|IS)8601TM){_SAS_WIDTH}": ("numeric", SECONDS_PER_DAY, 0),
}
READERS_BY_SUFFIX = {
    ".sav": ("read_sav", _SPSS_TIME_FORMATS),
    ".zsav": ("read_sav", _SPSS_TIME_FORMATS),
    ".por": ("read_por", _SPSS_TIME_FORMATS),
    ".dta": ("read_dta", _STATA_TIME_FORMATS),
    ".sas7bdat": ("read_sas7bdat", _SAS_TIME_FORMATS),
    ".xpt": ("read_xport", _SAS_TIME_FORMATS),
}


def read_statistical_file(data: bytes, suffix: str, layout: FileLayout) -> RawTable:
    """Read an SPSS, Stata or SAS file as a raw table, with the reader for `suffix`."""
    import pyreadstat

    reader_name, time_formats = READERS_BY_SUFFIX[suffix]
    read_file = getattr(pyreadstat, reader_name)
    # An SPSS portable file declares its character set.
    reader_options = {"encoding": layout.encoding} if layout.encoding and suffix != ".por" else {}
    try:
        _, metadata = read_file(io.BytesIO(data), metadataonly=True, **reader_options)
        validate_shape(metadata.number_rows or 0, metadata.number_columns)
        frame, metadata = read_file(
            io.BytesIO(data), disable_datetime_conversion=True, **reader_options
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"the file cannot be read: {error}", key=("path",)) from None
    columns = [_build_raw_column(column, metadata, time_formats) for _, column in frame.items()]
    raw_table = build_raw_table(
        list(frame.columns), columns, lambda: np.arange(len(frame)) + 2, layout
    )
    raw_table.column_labels = {
        name: label for name, label in metadata.column_names_to_labels.items() if label
    }
    if partly_labeled_columns := [
        name
        for name, raw_column in zip(frame.columns, columns, strict=True)
        if not raw_column.declared_type
        and frame[name].isin(metadata.variable_value_labels.get(name, ())).any()
    ]:
        raw_table.warnings.append(
            f"Only some values of {format_quoted_list(partly_labeled_columns)} "
            f"carry a label, so all were read as "
            "stored. If the labelled ones mean missing, list them under `missing`."
        )
    return raw_table


def _build_raw_column(column: pd.Series, metadata: Any, time_formats: _TimeFormats) -> RawColumn:
    """Convert a column, applying its value labels or its date or time format."""
    if metadata.readstat_variable_types.get(column.name) == "float":
        column = column.astype("float32")
    raw_column = from_series(column)
    stored_numbers = None if raw_column.is_text else raw_column.numbers.point_values
    labels = metadata.variable_value_labels.get(column.name, {})
    values = raw_column.values.to_pylist()
    if values and all(value in labels for value in values):
        text = pa.array([labels[value].strip() or format_value(value) for value in values])
        return replace(
            raw_column, values=text, declared_type="categorical", stored_numbers=stored_numbers
        )
    display_format = metadata.original_variable_types.get(column.name) or ""
    for pattern, (column_type, units_per_day, epoch_offset_days) in time_formats.items():
        if stored_numbers is not None and re.match(pattern, display_format):
            days = pa.array(stored_numbers / units_per_day - epoch_offset_days)
            return replace(
                raw_column, values=days, declared_type=column_type, stored_numbers=stored_numbers
            )
    return raw_column

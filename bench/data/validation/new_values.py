"""Comparison of single values with the training data, for test sets and predictions alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.inference.dates import PLACEHOLDER_DATES
from bench.data.parsing.dates import parse_iso_dates
from bench.data.raw_table import format_value
from bench.data.schema import ColumnSchema
from bench.data.validation.outliers import MISSING_CODE_PATTERN

# A value such as 99 just beyond the training range is more often real than a missing-value code.
_MIN_LARGE_CODE = 900
_MIN_CODE_TO_MAXIMUM_RATIO = 1.25
_MIN_PLACEHOLDER_DISTANCE_DAYS = 3653


@dataclass(frozen=True)
class ValueMasks:
    """Row masks of the values that the training data does not cover."""

    is_unknown: np.ndarray
    """A level that no training row has."""
    is_outside: np.ndarray
    """A number or date outside the training range."""
    is_far: np.ndarray
    """A value outside the tolerated range, or a missing-value code outside the training range."""
    is_code: np.ndarray
    """A far value that is a conventional missing-value code."""
    is_impossible: np.ndarray
    """A value outside the possible range."""


def classify_values(values: np.ndarray | pd.Categorical, column: ColumnSchema) -> ValueMasks:
    """Compare each parsed value with the levels or ranges of `column`, independently of others."""
    no_rows = np.zeros(len(values), dtype=bool)
    if isinstance(values, pd.Categorical):
        is_unknown = (values.codes >= 0) & ~values.isin(column.known_levels)
        return ValueMasks(is_unknown, no_rows, no_rows, no_rows, no_rows)
    if column.ranges is None:
        return ValueMasks(no_rows, no_rows, no_rows, no_rows, no_rows)
    is_outside, is_far, is_impossible = (
        (values < low) | (values > high) for low, high in column.ranges
    )
    minimum, maximum = column.ranges.observed
    candidates = np.unique(values[is_outside])
    if not len(candidates):
        codes = candidates
    elif column.kind == "date":
        distances = np.maximum(minimum - candidates, candidates - maximum)
        codes = np.intersect1d(
            candidates[distances > _MIN_PLACEHOLDER_DISTANCE_DAYS],
            parse_iso_dates(PLACEHOLDER_DATES),
        )
    else:
        is_large = candidates > max(_MIN_LARGE_CODE, _MIN_CODE_TO_MAXIMUM_RATIO * maximum)
        codes = np.array(
            [
                value
                for value in candidates[is_large | ~column.is_tolerated(candidates)].tolist()
                if MISSING_CODE_PATTERN.fullmatch(format_value(value))
            ]
        )
    is_code = np.isin(values, codes)
    return ValueMasks(no_rows, is_outside, is_far | is_code, is_code, is_impossible)


def format_number(value: float, is_date: bool) -> str:
    """Format a parsed number, or a count of days since 1970-01-01 as a date."""
    return str(np.datetime64(int(np.floor(value)), "D")) if is_date else f"{value:.10g}"


def format_range(column: ColumnSchema) -> str:
    """Format the range of the column's training values, as in "39 to 114.8"."""
    assert column.ranges
    bounds = (format_number(bound, column.kind == "date") for bound in column.ranges.observed)
    return " to ".join(bounds)

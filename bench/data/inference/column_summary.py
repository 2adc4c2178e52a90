"""Summaries of the training values of each column, against which new values are validated."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.data.parsing.column import ParsedColumn
from bench.data.parsing.table import ParsedTable
from bench.data.raw_table import format_value
from bench.data.schema import ColumnSchema, ValueRanges

_MAX_SAMPLE_ROWS = 20_000
# With fewer values, a percentile would disclose one subject's value.
_MIN_VALUES_FOR_PERCENTILES = 20
# The extremes of fewer values understate the range, so their margin is widened.
_MIN_VALUES_FOR_DEFAULT_MARGIN = 100
# The smallest margin of a narrow column, such as sodium or a calendar year.
_MIN_MARGIN_RATIO = 1.25
_MIN_DATE_MARGIN_DAYS = 3653
# Zero is tolerated in a positive column whose minimum is below this fraction of its median.
_MAX_NEAR_ZERO_FRACTION = 0.1
_TOLERATED_MARGIN_COUNT = 1
_POSSIBLE_MARGIN_COUNT = 3


def add_column_summaries(parsed_table: ParsedTable) -> ParsedTable:
    """Return a copy whose schema has each column's levels or ranges, and marks empty features."""
    summaries: dict[str, dict[str, Any]] = {}
    for name, column in parsed_table.columns.items():
        if column.kind is None:
            continue
        parsed_column = parsed_table.get_parsed_column(name)
        if (
            column.role == "feature"
            and not len(parsed_column.raw_column.values)
            and not parsed_column.is_unparsable.any()
        ):
            summaries[name] = {"role": "empty"}
        elif column.role == "feature" or column.kind == "categorical":
            summaries[name] = summarize_values(parsed_column.row_values, column) | {
                "levels_by_code": _map_codes_to_levels(parsed_column),
                "is_percent_formatted": name in parsed_table.raw_table.percent_columns,
            }
    return replace(parsed_table, schema=parsed_table.schema.replace_fields(summaries))


def summarize_values(values: np.ndarray | pd.Categorical, column: ColumnSchema) -> dict[str, Any]:
    """Return the fields of `column` that describe its parsed training `values`.

    Levels are private until it is known that enough subjects share them.
    """
    if isinstance(values, pd.Categorical):
        counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)[1:]
        fractions = counts[counts > 0] / counts.sum()
        levels = list(values.categories[counts > 0])
        return {
            "levels": [],
            "private_levels": levels,
            "level_fractions": dict(zip(levels, fractions.tolist(), strict=True)),
        }
    values = values[~np.isnan(values)]
    if not len(values):
        return {"usual": None, "ranges": None}
    sample = np.sort(values[:: len(values) // _MAX_SAMPLE_ROWS + 1])
    percentiles = None
    if column.kind == "numeric" and len(sample) >= _MIN_VALUES_FOR_PERCENTILES:
        percentiles = tuple(float(f"{percentile:.2g}") for percentile in get_percentiles(sample))
    observed = float(values.min()), float(values.max())
    sample[[0, -1]] = observed
    compute_limits = _compute_date_limits if column.kind == "date" else _compute_numeric_limits
    ranges = ValueRanges(
        observed,
        compute_limits(sample, _TOLERATED_MARGIN_COUNT),
        compute_limits(sample, _POSSIBLE_MARGIN_COUNT),
    )
    return {"usual": percentiles, "ranges": ranges}


def get_percentiles(sorted_values: np.ndarray) -> tuple[float, float, float]:
    """Return the 5th, 50th and 95th percentiles of values in ascending order."""
    tail_count = len(sorted_values) // 20
    return (
        sorted_values[tail_count],
        sorted_values[len(sorted_values) // 2],
        sorted_values[-1 - tail_count],
    )


def _map_codes_to_levels(parsed_column: ParsedColumn) -> dict[str, str]:
    """Return the level of each number that an SPSS, Stata or SAS file stores behind a label."""
    raw_column = parsed_column.raw_column
    if raw_column.stored_numbers is None or not isinstance(
        parsed_column.row_values, pd.Categorical
    ):
        return {}
    value_indices, row_indices = np.unique(raw_column.codes, return_index=True)
    return {
        format_value(float(raw_column.stored_numbers[value_index])): level
        for value_index, level in zip(
            value_indices, parsed_column.row_values[row_indices], strict=True
        )
        if value_index >= 0 and isinstance(level, str)
    }


def _compute_date_limits(sorted_days: np.ndarray, margin_count: int) -> tuple[float, float]:
    margin = margin_count * max((sorted_days[-1] - sorted_days[0]) / 2, _MIN_DATE_MARGIN_DAYS)
    return float(sorted_days[0] - margin), float(sorted_days[-1] + margin)


def _compute_numeric_limits(sorted_values: np.ndarray, margin_count: int) -> tuple[float, float]:
    """Extend the range by `margin_count` times the distance from the median to each extreme.

    The distance is a ratio, since measurements have long tails and units differ by a factor.
    """
    minimum = float(sorted_values[0])
    maximum = float(sorted_values[-1])
    if minimum == maximum:  # No model depends on a constant.
        return -np.inf, np.inf
    linear_margin = margin_count * (maximum - minimum) / 2
    positive_values = sorted_values[sorted_values > 0]
    upper_limit = maximum + linear_margin
    if maximum > 0:
        upper_limit = max(upper_limit, _extend_extreme(positive_values, margin_count))
    if minimum < 0:
        magnitudes = -sorted_values[sorted_values < 0][::-1]
        return min(minimum - linear_margin, -_extend_extreme(magnitudes, margin_count)), upper_limit
    steps = np.diff(sorted_values)
    median = positive_values[len(positive_values) // 2]
    if minimum <= max(_MAX_NEAR_ZERO_FRACTION * median, steps[steps > 0].min() * _MIN_MARGIN_RATIO):
        return (0.0 if margin_count == _TOLERATED_MARGIN_COUNT else -linear_margin), upper_limit
    return 1 / _extend_extreme(1 / positive_values[::-1], margin_count), upper_limit


def _extend_extreme(magnitudes: np.ndarray, margin_count: int) -> float:
    """Return the last of the ascending positive `magnitudes`, times a power of its median ratio."""
    ratio = max(magnitudes[-1] / magnitudes[len(magnitudes) // 2], _MIN_MARGIN_RATIO)
    exponent = margin_count * max(1, (_MIN_VALUES_FOR_DEFAULT_MARGIN / len(magnitudes)) ** 0.5)
    with np.errstate(over="ignore"):
        return float(magnitudes[-1] * np.float64(ratio) ** exponent)

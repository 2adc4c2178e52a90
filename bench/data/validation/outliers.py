"""Detection of missing-value codes, mixed units and extreme outliers in numeric columns."""

import re

import numpy as np

from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.column_summary import get_percentiles
from bench.data.parsing.column import ParsedColumn
from bench.data.parsing.table import ParsedTable
from bench.data.raw_table import format_value
from bench.data.schema import ColumnSchema
from bench.text import format_list

MISSING_CODE_PATTERN = re.compile(r"-[1789]|-?(9{2,}[678]?|8{2,}|7{2,}|6{3,})(\.9+)?")
"""Codes that registries use for "unknown", "refused" and "not done"."""
_MIN_ROW_COUNT = 20
_MAX_UNSAMPLED_VALUES = 20_000
_SAMPLE_VALUE_COUNT = 2000
_MIN_LARGE_CODE = 900
_MIN_FREQUENT_CODE_ROWS = 3
# The gap between a code and the other values, in multiples of their range.
_MIN_FREQUENT_CODE_GAP_RANGES = 0.25
_MIN_LIKELY_CODE_GAP_RANGES = 1
_MIN_SINGLE_CODE_GAP_RANGES = 3

# A single code of up to three digits may be the end of a long tail.
_MAX_COINCIDENTAL_CODE = 999
_MAX_CODE_AMONG_NEGATIVES = -99
_MIN_NEGATIVE_CODE_GAP_STEPS = 1.5
_MIN_VALUES_FOR_ZERO_CHECK = 10
_MIN_ZERO_GAP_STEPS = 5

# Gaps are ratios between consecutive magnitudes.
_MIN_VALUES_BELOW_GAP = 5
_MIN_UNIT_GAP = 1.9
_MIN_OUTLIER_GAP = 5
_MAX_PLAUSIBLE_GAP = 1_000
_MIN_CONCLUSIVE_GAP = 100_000
_TAIL_EXPONENT = 4
# In a large table, other typing errors must not lengthen the tail.
_ROWS_PER_TRIMMED_VALUE = 500
# A column is skewed if its upper tail is this many times as long as its lower tail.
_MIN_SKEWED_TAIL_RATIO = 1.2
_MAX_OUTLIER_ROWS = 3
_MIN_ROWS_PER_OUTLIER = 20
# Two units give clusters whose medians are this many 5th-to-95th percentile ranges apart.
_MIN_UNIT_SEPARATION = 2
_MIN_VALUES_PER_UNIT = 10
# Fewer values suffice if much of the distance between the medians is empty.
_MIN_VALUES_PER_DISTANT_UNIT = 4
_MIN_EMPTY_SEPARATION_FRACTION = 1 / 3
_MIN_UNIT_ROW_FRACTION = 0.02


def check_outliers(parsed_table: ParsedTable, diagnostics: DataDiagnostics) -> None:
    """Record diagnostics for missing-value codes, mixed units and outliers in numeric features."""
    for column in parsed_table.schema.get_columns_by_role("feature"):
        parsed_column = parsed_table.get_parsed_column(column.name)
        if (
            column.allowed
            or column.kind != "numeric"
            or len(parsed_column.row_values) < _MIN_ROW_COUNT
        ):
            continue
        assert parsed_column.numeric_values is not None
        sorted_values = _sample_distinct_values(parsed_column.numeric_values)
        if len(sorted_values) > 2 and not _check_missing_codes(
            parsed_table, column, parsed_column, sorted_values, diagnostics
        ):
            _check_magnitude_gaps(parsed_table, column, parsed_column, sorted_values, diagnostics)


def _sample_distinct_values(numeric_values: np.ndarray) -> np.ndarray:
    """Return the distinct values in ascending order; if many, both tails and a sample."""
    numeric_values = numeric_values[~np.isnan(numeric_values)]
    if len(numeric_values) > _MAX_UNSAMPLED_VALUES:
        sample = np.sort(numeric_values[:: len(numeric_values) // _SAMPLE_VALUE_COUNT])
        numeric_values = np.concatenate(
            [sample, numeric_values[(numeric_values < sample[1]) | (numeric_values > sample[-2])]]
        )
    return np.unique(numeric_values)


def _check_missing_codes(
    parsed_table: ParsedTable,
    column: ColumnSchema,
    parsed_column: ParsedColumn,
    sorted_values: np.ndarray,
    diagnostics: DataDiagnostics,
) -> bool:
    """Record an error for extreme values that resemble codes, and return whether there are any."""
    assert parsed_column.numeric_values is not None
    start_index = 0
    end_index = len(sorted_values)
    while (
        end_index > 2
        and sorted_values[end_index - 1] > 0
        and MISSING_CODE_PATTERN.fullmatch(format_value(float(sorted_values[end_index - 1])))
    ):
        end_index -= 1
    while (
        start_index < end_index - 2
        and sorted_values[start_index] < 0
        and MISSING_CODE_PATTERN.fullmatch(format_value(float(sorted_values[start_index])))
    ):
        start_index += 1
    other_values = sorted_values[start_index:end_index]
    codes = []
    for code in map(float, (*sorted_values[:start_index], *sorted_values[end_index:])):
        if _is_isolated_code(
            code,
            int(parsed_column.raw_column.value_counts @ (parsed_column.numeric_values == code)),
            other_values,
        ):
            codes.append(code)
    if codes:
        location = parsed_table.format_location(
            parsed_column.raw_column, np.isin(parsed_column.numeric_values, codes)
        )
        _report_missing_codes(
            location, column.name, [format_value(code) for code in codes], diagnostics
        )
    elif (
        len(other_values) > _MIN_VALUES_FOR_ZERO_CHECK
        and other_values[0] == 0
        and other_values[1] > max(1, _MIN_ZERO_GAP_STEPS * np.median(np.diff(other_values[1:11])))
    ):
        diagnostics.add_warning(
            "The value 0 is far below the other values of {}. If it is a missing-value code, list "
            "it under `missing`.",
            column.name,
        )
    return bool(codes)


def _is_isolated_code(code: float, row_count: int, other_values: np.ndarray) -> bool:
    value_range = other_values[-1] - other_values[0]
    if code < 0:
        median_step = np.median(np.diff(other_values[:10]))
        if other_values[0] < 0:
            return bool(code <= _MAX_CODE_AMONG_NEGATIVES and other_values[0] - code > value_range)
        return bool(other_values[0] - code > _MIN_NEGATIVE_CODE_GAP_STEPS * median_step)
    # A long tail may end at 99 by chance, but not in several rows.
    is_large = code > _MIN_LARGE_CODE
    if is_large and row_count >= _MIN_FREQUENT_CODE_ROWS:
        min_range_multiple = _MIN_FREQUENT_CODE_GAP_RANGES
    elif is_large or row_count >= 2:
        min_range_multiple = _MIN_LIKELY_CODE_GAP_RANGES
    else:
        min_range_multiple = _MIN_SINGLE_CODE_GAP_RANGES
    if (
        row_count == 1
        and code <= _MAX_COINCIDENTAL_CODE
        and (median := np.median(other_values)) > 0
    ):
        min_range_multiple = max(min_range_multiple, (other_values[-1] / median) ** 2)
    return bool(code - other_values[-1] > min_range_multiple * value_range)


def _report_missing_codes(
    location: str, name: str, codes: list[str], diagnostics: DataDiagnostics
) -> None:
    diagnostics.add_error(
        f"{location}: {name} has the value {format_list(codes)}, far outside the range of its "
        f"other values. If it is a missing-value code, set `missing: {{{name!r}: "
        f"[{', '.join(codes)}]}}`. If it is a measurement, list the column under `allow`.",
        "missing",
        f"These values are far outside the range of {name}, and are read as missing-value codes.",
        missing={name: codes},
    )


def _check_magnitude_gaps(
    parsed_table: ParsedTable,
    column: ColumnSchema,
    parsed_column: ParsedColumn,
    sorted_values: np.ndarray,
    diagnostics: DataDiagnostics,
) -> None:
    """Record a diagnostic if a gap between magnitudes indicates two units or extreme values."""
    assert parsed_column.numeric_values is not None
    name = column.name
    is_signed = sorted_values[0] < 0
    magnitudes = np.unique(np.abs(sorted_values[sorted_values != 0]))[_MIN_VALUES_BELOW_GAP - 1 :]
    gaps = magnitudes[1:] / magnitudes[:-1]
    if not (gaps >= _MIN_UNIT_GAP).any():
        return
    row_magnitudes = np.abs(np.asarray(parsed_column.row_values))
    row_magnitudes = np.sort(row_magnitudes[row_magnitudes > 0])
    has_extreme_values = False
    for gap_index in np.flatnonzero(gaps >= _MIN_UNIT_GAP):
        is_value_above = np.abs(parsed_column.numeric_values) > magnitudes[gap_index]
        if parsed_column.raw_column.numbers.is_censored[is_value_above].all():
            break
        lower_values = row_magnitudes[row_magnitudes <= magnitudes[gap_index]]
        upper_values = row_magnitudes[len(lower_values) :]
        is_example = np.abs(parsed_column.numeric_values) == upper_values[0]
        example_value = parsed_column.raw_column.text[int(is_example.argmax())].as_py()
        location = parsed_table.format_location(parsed_column.raw_column, is_example)
        evidence = (
            f"{location}: {name} is {example_value!r} here, and the next smaller value is "
            f"{lower_values[-1]:g}"
        )
        if not is_signed and _has_two_units(lower_values, upper_values):
            diagnostics.add_question(
                f"{evidence}. The values form two separate clusters, and may have two units. "
                "Convert one, or list the column under `allow` or `drop`.",
                f"{name} may have two units. If so, convert one in the file, or drop the column.",
                {"drop": [name]},
                {"allow": [name]},
            )
            return
        max_outlier_count = max(_MAX_OUTLIER_ROWS, len(lower_values) / _MIN_ROWS_PER_OUTLIER)
        if gaps[gap_index] >= _MIN_OUTLIER_GAP and len(upper_values) <= max_outlier_count:
            if upper_values[0] >= _compute_max_plausible_value(lower_values):
                _report_outliers(
                    evidence, name, magnitudes[gap_index], gaps[gap_index], is_signed, diagnostics
                )
                return
            has_extreme_values = True
    if has_extreme_values:
        diagnostics.add_note("Extreme values were kept in the skewed columns: {}.", name)


def _has_two_units(lower_values: np.ndarray, upper_values: np.ndarray) -> bool:
    """Return whether two ascending arrays are narrow clusters that are far apart on a log scale."""
    clusters = (lower_values, upper_values)
    lower_percentiles, upper_percentiles = np.log([get_percentiles(values) for values in clusters])
    cluster_width = max(np.ptp(lower_percentiles), np.ptp(upper_percentiles))
    separation = upper_percentiles[1] - lower_percentiles[1]
    is_distant = np.log(upper_values[0] / lower_values[-1]) >= max(
        np.log(_MIN_OUTLIER_GAP), _MIN_EMPTY_SEPARATION_FRACTION * separation
    )
    return bool(
        separation >= _MIN_UNIT_SEPARATION * cluster_width
        and min(len(np.unique(values)) for values in clusters)
        >= (_MIN_VALUES_PER_DISTANT_UNIT if is_distant else _MIN_VALUES_PER_UNIT)
        and min(map(len, clusters)) >= _MIN_UNIT_ROW_FRACTION * sum(map(len, clusters))
    )


def _compute_max_plausible_value(sorted_values: np.ndarray) -> float:
    """Return the largest real measurement that the upper tail of `sorted_values` allows."""
    low, median, high = get_percentiles(sorted_values)
    tail_end = sorted_values[-1 - len(sorted_values) // _ROWS_PER_TRIMMED_VALUE]
    if high - median < _MIN_SKEWED_TAIL_RATIO * (median - low):
        return float(tail_end * _MIN_OUTLIER_GAP)
    return float(tail_end * min((tail_end / median) ** _TAIL_EXPONENT, _MAX_PLAUSIBLE_GAP))


def _report_outliers(
    evidence: str,
    name: str,
    max_inlier: float,
    gap: float,
    is_signed: bool,
    diagnostics: DataDiagnostics,
) -> None:
    limit = float(f"{max_inlier * np.sqrt(gap):.1g}")
    bounds = {name: {"max": limit} | ({"min": -limit} if is_signed else {})}
    message = (
        f"{evidence}. Correct the cell, or read such values as missing with `plausible: "
        f"{{{name!r}: {{max: {format_value(limit)}}}}}`. If it is a measurement, list the column "
        "under `allow`."
    )
    comment = f"{name} has a value that is far outside the range of its other values."
    if gap >= _MIN_CONCLUSIVE_GAP:
        diagnostics.add_error(
            message, "plausible", f"{comment} It is read as missing.", plausible=bounds
        )
    else:
        diagnostics.add_question(message, comment, {"plausible": bounds}, {"allow": [name]})

"""Checks of the whole columns of a test set or of new rows against the training data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.diagnostics import DataDiagnostics
from bench.data.options import NewFileOptions
from bench.data.parsing.names import format_quoted_list
from bench.data.schema import ColumnSchema
from bench.data.validation.new_values import classify_values, format_number, format_range

_MIN_ROWS_FOR_EMPTY_WARNING = 20
_MAX_LISTED_LEVELS = 6
_MAX_LOW_CARDINALITY_LEVELS = 10
_MIN_ROWS_FOR_LEVEL_CHECK = 10
# A training level that is expected in this many rows is rarely absent by chance.
_MIN_EXPECTED_LEVEL_ROWS = 8
_MAX_GRADE_STEP = 2
_MIN_ROWS_FOR_UNIT_CHECK = 10
_MIN_DISTINCT_VALUES_FOR_UNIT_CHECK = 3
_MIN_OUTSIDE_FRACTION = 2 / 3
_MAX_MEDIAN_RATIO = 1.9
_MAX_FAR_FRACTION = 1 / 2


@dataclass(frozen=True)
class HeldOutRows:
    """The rows of one test set."""

    name: str
    """A publishable name, such as that of the file."""
    get_values: Callable[[str], np.ndarray | pd.Categorical]
    """Return the parsed values of a column."""
    format_location: Callable[[int], str]
    """Return the file and line of a row."""
    is_separate_file: bool
    options: type[NewFileOptions] = NewFileOptions
    """The class of the options that describe the rows, which names them in messages."""


def check_test_set(
    rows: HeldOutRows, columns: Iterable[ColumnSchema], diagnostics: DataDiagnostics
) -> None:
    """Record diagnostics for unknown levels, other units, invalid values and empty columns.

    A real extreme value or a rare new level is only counted: excluding it would bias the scores.

    Args:
        rows: The test set.
        columns: The columns to check, with the summaries of the corresponding training rows.
        diagnostics: The collector that receives errors and warnings.
    """
    for column in columns:
        values = rows.get_values(column.name)
        if len(values) >= _MIN_ROWS_FOR_EMPTY_WARNING and pd.isna(values).all():
            diagnostics.add_warning(f"Every value of {{}} is missing in {rows.name}.", column.name)
        elif isinstance(values, pd.Categorical):
            _check_levels(rows, column, values, diagnostics)
        elif not column.allowed:
            _check_numbers(rows, column, values, diagnostics)


def describe_recoded_levels(values: pd.Categorical, column: ColumnSchema) -> str | None:
    """Describe the evidence that `values` use other codes than the training rows, if any."""
    is_unknown = classify_values(values, column).is_unknown
    observed_count = int((values.codes >= 0).sum())
    if column.allowed or not is_unknown.any() or observed_count < _MIN_ROWS_FOR_LEVEL_CHECK:
        return None
    # Shifted codes, such as 0 to 2 for 1 to 3, add one level and remove another.
    observed_levels = set(values.remove_unused_categories().categories)
    has_replaced_level = len(column.known_levels) <= _MAX_LOW_CARDINALITY_LEVELS and any(
        fraction * observed_count >= _MIN_EXPECTED_LEVEL_ROWS and level not in observed_levels
        for level, fraction in column.level_fractions.items()
    )
    if not has_replaced_level and is_unknown.sum() <= observed_count / 2:
        return None
    return (
        f"{column.name} has the levels "
        f"{format_quoted_list(sorted(observed_levels), _MAX_LISTED_LEVELS)}, against "
        f"{format_quoted_list(column.known_levels, _MAX_LISTED_LEVELS)} in the training rows"
    )


def describe_unit_change(values: np.ndarray, column: ColumnSchema) -> str | None:
    """Describe the evidence that `values` are in another unit than the training rows, if any."""
    values = values[~np.isnan(values)]
    if column.allowed or column.usual is None or len(values) < _MIN_ROWS_FOR_UNIT_CHECK:
        return None
    low, training_median, high = column.usual
    median = float(np.median(values))
    is_rescaled = (
        training_median > 0
        and np.mean((values < low) | (values > high)) >= _MIN_OUTSIDE_FRACTION
        and not training_median / _MAX_MEDIAN_RATIO < median < training_median * _MAX_MEDIAN_RATIO
    )
    is_mostly_far = np.mean(~column.is_tolerated(values)) > _MAX_FAR_FRACTION
    # A constant is an attribute of the site, unless it is zero for a test that was not done.
    is_measurement = len(np.unique(values)) >= _MIN_DISTINCT_VALUES_FOR_UNIT_CHECK
    if (is_rescaled and is_measurement) or (is_mostly_far and (is_measurement or median == 0)):
        return (
            f"{column.name} is about {median:.3g} here, and about {training_median:g} in the "
            "training rows, as if " + ("0 meant missing" if median == 0 else "in another unit")
        )
    return None


def _check_levels(
    rows: HeldOutRows, column: ColumnSchema, values: pd.Categorical, diagnostics: DataDiagnostics
) -> None:
    is_unknown = classify_values(values, column).is_unknown
    if not is_unknown.any() or not column.known_levels:
        return
    row_index = int(np.argmax(is_unknown))
    description = describe_recoded_levels(values, column)
    if rows.is_separate_file:
        is_error = (
            bool(description)
            or column.role == "target"
            or _has_invalid_third_level(values[is_unknown], column)
        )
    else:
        # Each site may have its own region, or its own surgeons.
        is_error = (
            bool(description)
            and len(column.known_levels) <= _MAX_LOW_CARDINALITY_LEVELS
            and len(values.remove_unused_categories().categories) > 1
        )
    if not is_error:
        diagnostics.add_warning(
            f"Some {rows.options.row_noun} rows have levels of {{}} that no training row has. "
            "Models cannot use them.",
            column.name,
        )
        return
    description = description or (
        "that level is unknown; the training rows have only "
        + format_quoted_list(column.known_levels, _MAX_LISTED_LEVELS)
    )
    diagnostics.add_error(
        f"{rows.format_location(row_index)}: {column.name} is {values[row_index]!r} here. In "
        f"{rows.name}, {description}. Convert the codes"
        f"{f' with `{rows.options.suite_key}.recode`' if rows.is_separate_file else ''}"
        f"{'' if column.role == 'target' else ', or list the column under `allow`'}.",
        "test",
    )


def _has_invalid_third_level(unknown_values: pd.Categorical, column: ColumnSchema) -> bool:
    """Return whether a binary column has a misspelling or a code, unlike a rare higher grade."""
    if len(column.known_levels) != 2 or column.allowed:
        return False
    if not column.coded:
        return True
    numbers = np.asarray(unknown_values, float)
    codes = [float(level) for level in column.known_levels if level != column.blank]
    return bool(((numbers < min(*codes, 0)) | (numbers > max(codes) + _MAX_GRADE_STEP)).any())


def _check_numbers(
    rows: HeldOutRows, column: ColumnSchema, values: np.ndarray, diagnostics: DataDiagnostics
) -> None:
    advice = "If the values are right, list the column under `allow`."
    if description := describe_unit_change(values, column):
        diagnostics.add_error(f"{rows.name}: {description}. Convert it. {advice}", "test")
        return
    masks = classify_values(values, column)
    # Among other far values, a value such as -1 is a measurement.
    is_invalid = masks.is_code & (masks.is_code == masks.is_far).all()
    if rows.is_separate_file:  # `check_outliers` has compared the primary file's rows.
        is_invalid |= masks.is_impossible
    if is_invalid.any():
        row_index = int(np.argmax(is_invalid))
        diagnostics.add_error(
            f"{rows.format_location(row_index)}: {column.name} is "
            f"{format_number(values[row_index], column.kind == 'date')} here, and "
            f"{format_range(column)} in the training rows. Correct the cell, or list it under "
            f"`missing`. {advice}",
            "test",
        )
    elif masks.is_far.any():
        diagnostics.add_warning(
            f"Some {rows.options.row_noun} rows have values of {{}} far outside the training "
            "range. They are not excluded.",
            column.name,
        )

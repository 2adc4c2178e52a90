"""Detection of columns that identify a row or a subject."""

import re

import numpy as np

from bench.data.inference.compound_values import COMPOUND_VALUE_PATTERN, MAX_COMPOUND_FRACTION
from bench.data.inference.dates import is_date_column, is_excel_date_column
from bench.data.parsing.names import split_words
from bench.data.parsing.text import match_pattern
from bench.data.raw_table import RawColumn

_SUBJECT_WORDS = (
    "patient|patients|patienten|paciente|pat|pt|subject|subj|participant|person|individual|"
    "respondent|member|donor|case|record|medicalrecord|chart|study|user|client|animal|mouse|rat|"
    "nhs|unique"
)
_ENTITY_WORDS = (
    "child|mother|family|household|sample|specimen|file|encounter|admission|visit|hospital"
)
_IDENTIFIER_SUFFIXES = "id|ids|identifier|no|nr|nbr|num|number|code|key|name"
# Matched against the letters of a name only, so that case and spacing are ignored.
_SUBJECT_ID_NAME_PATTERN = re.compile(
    rf"(?:{_SUBJECT_WORDS})+(?:{_IDENTIFIER_SUFFIXES})+|(?:id|identifier)(?:{_SUBJECT_WORDS}|{_IDENTIFIER_SUFFIXES})*|(?:first|last|full|sur)?name"
    "|patient|subject|subj|participant|person|case|record|chart|mrn|urn|ssn|seqn"
    "|[pseu]id|[ug]uid|usubjid|pseudonym"
)
_ENTITY_ID_NAME_PATTERN = re.compile(rf"(?:{_ENTITY_WORDS})(?:{_IDENTIFIER_SUFFIXES})+")
_ROW_COUNTER_NAME_PATTERN = re.compile(
    r"(?:s|sl|sr|serial|row|obs|seq)?(?:no|nr|num|number|names?)?|i(?:nde|d)x|unnamed"
)
_MIN_UNIQUE_FRACTION = 0.9
# Below this fraction, empty cells are missing identifiers, not continuation rows.
_MIN_FILL_DOWN_MISSING_FRACTION = 0.05
_MIN_DISTINCT_VALUES = 3
_MAX_SUBJECT_CATEGORY_LEVELS = 5
_MIN_IDENTIFIER_VALUES = 10
_MAX_ROWS_PER_ENTITY = 20
_MAX_ENTITY_CATEGORY_LEVELS = 50
_MIN_ZERO_PADDED_FRACTION = 0.5
_MIN_FILL_DOWN_BLOCKS = 4
_MIN_COUNTER_RESTARTS = 10
_MIN_EXPECTED_TIES = 8
_MIN_EXPECTED_TIES_PER_OBSERVED_TIE = 4


def is_identifier(name: str, raw_column: RawColumn) -> bool:
    """Return whether the values, alone or with the name, indicate an identifier column.

    The result does not depend on the row order.
    """
    row_count = int(raw_column.value_counts.sum())
    distinct_count = len(raw_column.values)
    if distinct_count < _MIN_DISTINCT_VALUES or raw_column.declared_type == "date":
        return False
    words = split_words(name)
    numbers = raw_column.numbers.to_floats()
    letters = "".join(words)
    valid_numbers = numbers[~np.isnan(numbers)]
    is_numeric = len(valid_numbers) >= distinct_count / 2
    if is_numeric and ((valid_numbers[:100] % 1).any() or (valid_numbers % 1).any()):
        # ID2 is a gene, but a column named ID may contain values such as 1.1 and 1.2.
        return letters.endswith("id") and is_subject_id_name(name) and not re.search(r"\d", name)
    if is_subject_id_name(name):
        # Names such as `case` and `subject` are also used for categories with few levels.
        return (
            distinct_count > _MAX_SUBJECT_CATEGORY_LEVELS
            or distinct_count == row_count
            or letters.endswith("id")
        )
    if "id" in words or _ENTITY_ID_NAME_PATTERN.fullmatch(letters):
        # `ward_id` with a dozen values is a category, and `visit_no` counts each patient's visits.
        has_many_values = (
            distinct_count >= max(_MIN_IDENTIFIER_VALUES, row_count / _MAX_ROWS_PER_ENTITY)
            or distinct_count > _MAX_ENTITY_CATEGORY_LEVELS
        )
        # A category code, unlike an identifier, has most rows in a few frequent values.
        counts = raw_column.value_counts
        is_concentrated = counts[counts > row_count / _MIN_IDENTIFIER_VALUES].sum() > row_count / 2
        return (
            has_many_values
            and not is_concentrated
            and not (is_numeric and _is_within_subject_counter(numbers, counts))
        )
    if distinct_count < max(_MIN_IDENTIFIER_VALUES, _MIN_UNIQUE_FRACTION * row_count):
        return False
    if is_date_column(raw_column) or is_excel_date_column(name, raw_column):
        return False
    if is_numeric:
        is_zero_padded = (
            raw_column.is_text
            and match_pattern(raw_column.text_sample, r"^0\d{4}").mean() > _MIN_ZERO_PADDED_FRACTION
        )
        return (
            is_row_counter_name(name)
            or is_zero_padded
            or _has_too_few_ties(valid_numbers, row_count)
        )
    return bool(
        match_pattern(raw_column.text_sample, COMPOUND_VALUE_PATTERN).mean()
        <= MAX_COMPOUND_FRACTION
    )


def is_subject_id_name(name: str) -> bool:
    """Return whether a column name denotes a subject identifier, such as "patient_id"."""
    return _SUBJECT_ID_NAME_PATTERN.fullmatch("".join(split_words(name))) is not None


def is_row_counter_name(name: str) -> bool:
    """Return whether a column name denotes a row counter, such as "serial_no"."""
    letters = "".join(split_words(name))
    return bool(letters and _ROW_COUNTER_NAME_PATTERN.fullmatch(letters))


def needs_fill_down(raw_column: RawColumn) -> bool:
    """Return whether each value occurs once, above empty cells that may be the same subject."""
    row_count = len(raw_column.codes)
    if (
        not 0 < len(raw_column.values) <= (1 - _MIN_FILL_DOWN_MISSING_FRACTION) * row_count
        or raw_column.value_counts.max() > 1
    ):
        return False
    filled_indices = np.flatnonzero(raw_column.codes >= 0)
    # The first row under the header may contain units.
    return bool(
        filled_indices[0] <= 1
        and np.diff(filled_indices, append=row_count).max() <= row_count / _MIN_FILL_DOWN_BLOCKS
    )


def _is_within_subject_counter(numbers: np.ndarray, value_counts: np.ndarray) -> bool:
    """Return whether the numbers count from 0 or 1 within each subject, as visit numbers do."""
    first_value_count = value_counts[numbers == np.nanmin(numbers)].sum()
    is_dense = np.nanmin(numbers) <= 1 and np.nanmax(numbers) <= 2 * len(numbers)
    return bool(is_dense and first_value_count >= max(_MIN_COUNTER_RESTARTS, value_counts.max()))


def _has_too_few_ties(values: np.ndarray, row_count: int) -> bool:
    """Return whether the values have fewer ties than measurements in the same range would."""
    value_range = np.ptp(values) + 1
    return bool(
        value_range == row_count == len(values)
        or row_count**2 / (2 * value_range)
        > _MIN_EXPECTED_TIES + _MIN_EXPECTED_TIES_PER_OBSERVED_TIE * (row_count - len(values))
    )

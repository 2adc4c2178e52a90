"""Detection of subject identifiers, by column name or by the similarity of their rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bench.data.cohort import Cohort
from bench.data.connected_groups import (
    find_cross_partition_rows,
    merge_group_codes,
    split_groups_by_partition,
)
from bench.data.inference.identifiers import (
    is_identifier,
    is_row_counter_name,
    is_subject_id_name,
    needs_fill_down,
)
from bench.data.options import GroupPattern
from bench.data.parsing.text import match_pattern
from bench.data.raw_table import RawColumn
from bench.data.schema import ColumnSchema
from bench.data.validation.duplicates import encode_equal_rows, find_duplicates
from bench.data.validation.ranks import sample_columns
from bench.data.validation.row_similarity import (
    MIN_SUBJECT_COUNT,
    RowSimilarityTest,
    mark_first_occurrences,
)

_MAX_SEARCHED_COLUMNS = 60
_MAX_ROWS_PER_SUBJECT = 50
_MAX_INTEGER_CHECK_VALUES = 200
_MIN_PATTERN_MATCH_FRACTION = 0.9
_MIN_FREE_TEXT_FRACTION = 0.5
_MIN_STEM_COUNT = 3
_MAX_VALUES_PER_SPARSE_STEM = 20
_MIN_DENSE_STEM_COUNT = 10
_MAX_STEM_TO_VALUE_RATIO = 0.9
_MIN_OPAQUE_NUMBER = 1000
_MIN_OPAQUE_NUMBER_SPACING = 20
_MAX_ROUND_NUMBER_FRACTION = 0.5
_MIN_SERIAL_DENSITY = 0.5
_MAX_SERIAL_ROUND_FRACTION = 0.35
_STEM_PATTERNS = (
    r"^([A-Za-z]*\d+)[-_./ ].+$",  # S01_left_2
    r"^(.+)[-_ ][^-_ ]+\.[A-Za-z]{2,4}$",  # scan_S01_2.png
    r"^(.+)[-_./ ][^-_./ ]+$",  # phon_R01_S01_2
    r"^(.*\d)[A-Za-z]+\d*$",  # S01v2
)
_SPACED_NUMBER_PATTERN = r"^((\d+ )+|(\d+-)+)\d{4,}$"  # 943 476 5919 is one number.
_OPAQUE_ID_PATTERN = r"^([0-9a-f]{8}[0-9a-f-]*|\pL*[-_ ]?\d{4,}|\pL{2,}[-_ ]?\d{3})$"


@dataclass(frozen=True)
class SubjectIdCandidate:
    """A group key that may identify subjects, with its row codes and the evidence."""

    key: GroupPattern
    codes: np.ndarray
    reason: str
    is_conclusive: bool
    """False if the column may be a measurement."""


def find_subject_id_candidates(
    cohort: Cohort,
    X: pd.DataFrame,
    y: np.ndarray | None,
    equal_row_codes: np.ndarray,
    groups: np.ndarray | None,
    disjoint_partition_codes: np.ndarray | None,
) -> tuple[list[SubjectIdCandidate], list[str]]:
    """Find undeclared subject identifiers.

    Args:
        cohort: The parsed tables.
        X: The features, with shape (row_count, feature_count).
        y: The class codes, or None if there is no target.
        equal_row_codes: The result of `encode_equal_rows`.
        groups: The group codes that the suite declares, if any.
        disjoint_partition_codes: Partitions between which equal keys are different subjects.

    Returns:
        The keys that link rows not linked by `groups`, and the names of the columns whose levels
        may identify a subject.
    """
    candidates = []
    private_columns = []
    known_group_codes = np.arange(len(X)) if groups is None else groups
    columns = [
        column
        for column in cohort.primary_table.columns.values()
        if column.role not in ("target", "test", "empty")
    ]
    group_columns = {key.column for key in cohort.schema.groups if key.pattern is None}
    identifier_columns, repeating_columns = _select_candidate_columns(
        cohort, [column for column in columns if column.name not in group_columns]
    )

    def add_candidate(
        key: GroupPattern, reason: str, fill_down: bool = False, is_conclusive: bool = True
    ) -> bool:
        """Add `key` as a candidate if it links separate groups, and return whether it does."""
        nonlocal known_group_codes
        codes = split_groups_by_partition(
            cohort.compute_group_codes(key, fill_down), disjoint_partition_codes
        )
        if links_new_rows := bool(find_cross_partition_rows(codes, known_group_codes).any()):
            candidates.append(SubjectIdCandidate(key, codes, reason, is_conclusive))
            known_group_codes = merge_group_codes([known_group_codes, codes])
        return links_new_rows

    for column, raw_column in identifier_columns:
        private_columns.append(column.name)
        is_fill_down = needs_fill_down(cohort.primary_table.raw_columns[column.name])
        for key, reason in _iter_group_keys(
            column.name, raw_column, is_fill_down, len(cohort.parsed_tables) > 1
        ):
            if column.allowed or add_candidate(
                key, f"the identifier {column.name!r} {reason}", is_fill_down
            ):
                break
    compared_features = sample_columns(X, _MAX_SEARCHED_COLUMNS)
    is_first_occurrence = mark_first_occurrences(equal_row_codes)
    for column, raw_column in repeating_columns:
        codes = cohort.pad_codes(_rank_column_values(cohort, column, raw_column))
        is_opaque = _has_opaque_values(raw_column)
        is_text = column.kind != "date" and bool(
            np.isnan(raw_column.numbers.point_values).mean() > 0.5
        )
        may_be_measurement = column.kind in ("numeric", None) and not (
            is_opaque or is_text or _is_serial(raw_column)
        )
        similarity_test = RowSimilarityTest(
            compared_features.drop(columns=column.name, errors="ignore"),
            y,
            is_opaque,
            is_text,
            may_be_measurement,
        )
        is_subject_id = similarity_test.is_subject_id(
            np.where(is_first_occurrence, codes, -1), known_group_codes
        )
        if is_subject_id and not is_text:
            # Among duplicate records, every high-cardinality measurement repeats like an
            # identifier.
            other_features = X.drop(columns=column.name, errors="ignore")
            if (
                duplicate_codes := find_duplicates(
                    other_features, y, encode_equal_rows(other_features, y), known_group_codes
                )
            ) is not None:
                is_subject_id = similarity_test.is_subject_id(
                    np.where(mark_first_occurrences(duplicate_codes), codes, -1), known_group_codes
                )
        if is_subject_id:
            private_columns.append(column.name)
            if not column.allowed:
                add_candidate(
                    GroupPattern(column=column.name, pattern=None),
                    f"{column.name!r} repeats in rows that are similar in other columns",
                    is_conclusive=not may_be_measurement,
                )
        elif column.kind == "categorical":
            # An identifier that links no groups does not bias scores, but must not be published.
            is_nested_subject_id = known_group_codes.max() + 1 < len(
                X
            ) and similarity_test.is_subject_id(codes, np.arange(len(X)))
            private_columns += [column.name] if is_opaque or is_nested_subject_id else []
    return candidates, private_columns


def is_possible_subject_id(name: str, raw_column: RawColumn) -> bool:
    """Return whether the name or the values of a column suggest a subject identifier."""
    return (
        is_subject_id_name(name)
        or is_identifier(name, raw_column)
        or _has_opaque_values(raw_column)
    )


def _select_candidate_columns(
    cohort: Cohort, columns: list[ColumnSchema]
) -> tuple[list[tuple[ColumnSchema, RawColumn]], list[tuple[ColumnSchema, RawColumn]]]:
    """Return the identifier columns and the other columns whose values repeat like identifiers.

    The first list starts with subject identifiers, and the second with opaque and high-cardinality
    columns.
    """
    identifier_columns = []
    repeating_columns = []
    for column in columns:
        raw_column = cohort.primary_table.get_raw_column(column.name)
        distinct_count = len(raw_column.values)
        row_count = len(raw_column.codes)
        may_be_identifier = column.role != "feature" or column.kind == "categorical"
        if column.role == "identifier" or (
            may_be_identifier and is_identifier(column.name, raw_column)
        ):
            identifier_columns.append((column, raw_column))
        elif (
            max(MIN_SUBJECT_COUNT, row_count / _MAX_ROWS_PER_SUBJECT)
            <= distinct_count
            <= row_count - MIN_SUBJECT_COUNT
        ):
            numeric_values = raw_column.numbers.point_values
            if (
                column.kind == "date"
                or not (numeric_values[:_MAX_INTEGER_CHECK_VALUES] % 1 > 0).any()
            ):
                repeating_columns.append((column, raw_column))
    identifier_columns.sort(key=lambda candidate: not is_subject_id_name(candidate[0].name))
    repeating_columns.sort(
        key=lambda candidate: (not _has_opaque_values(candidate[1]), -len(candidate[1].values))
    )
    return identifier_columns, repeating_columns[:_MAX_SEARCHED_COLUMNS]


def _iter_group_keys(
    name: str, raw_column: RawColumn, is_fill_down: bool, has_external_file: bool
) -> Iterator[tuple[GroupPattern, str]]:
    """Yield each group key by which an identifier column may link rows, with the reason."""
    # Only codes have stems: two subjects may share a first name.
    if (
        raw_column.is_text
        and len(raw_column.values)
        and match_pattern(raw_column.text_sample, r"\d").mean() > _MIN_PATTERN_MATCH_FRACTION
    ):
        for pattern in (
            ()
            if match_pattern(raw_column.text_sample, _SPACED_NUMBER_PATTERN).all()
            else _STEM_PATTERNS
        ):
            if _has_repeating_stem(raw_column, pattern):
                full_pattern = (
                    pattern if match_pattern(raw_column.text, pattern).all() else f"{pattern}|^.+$"
                )
                yield GroupPattern(column=name, pattern=full_pattern), "repeats in its stem"
    is_free_text = (
        raw_column.is_text
        and len(raw_column.values)
        and match_pattern(raw_column.text_sample, " .+ ").mean() > _MIN_FREE_TEXT_FRACTION
    )
    if is_subject_id_name(name) or not (is_free_text or is_row_counter_name(name)):
        if is_fill_down:
            yield GroupPattern(column=name, pattern=None), "is written once, above blanks"
        elif has_external_file or raw_column.value_counts.max(initial=0) > 1:
            yield GroupPattern(column=name, pattern=None), "repeats"


def _has_repeating_stem(raw_column: RawColumn, pattern: str) -> bool:
    if match_pattern(raw_column.text_sample, pattern).mean() < _MIN_PATTERN_MATCH_FRACTION:
        return False
    stem_count = len(
        pc.unique(pc.utf8_lower(pc.replace_substring_regex(raw_column.text, pattern, r"\1")))
    )
    # A few stems with hundreds of rows each are sites or years, not subjects.
    has_subject_sized_stems = (
        stem_count >= _MIN_STEM_COUNT
        and len(raw_column.values)
        <= (
            _MAX_VALUES_PER_SPARSE_STEM
            if stem_count < _MIN_DENSE_STEM_COUNT
            else _MAX_ROWS_PER_SUBJECT
        )
        * stem_count
    )
    return has_subject_sized_stems and stem_count <= _MAX_STEM_TO_VALUE_RATIO * len(
        raw_column.values
    )


def _has_opaque_values(raw_column: RawColumn) -> bool:
    """Return whether the values are hashes, codes such as P001, or long unrounded numbers."""
    numeric_values = raw_column.numbers.point_values
    if raw_column.declared_type == "date":
        return False
    if np.isnan(numeric_values).mean() > 0.5:
        prefixes = pc.unique(pc.replace_substring_regex(raw_column.text_sample, r"\d{3,}$", ""))
        return len(prefixes) == 1 or bool(
            match_pattern(raw_column.text_sample, _OPAQUE_ID_PATTERN).mean()
            > _MIN_PATTERN_MATCH_FRACTION
        )
    minimum = np.fmin.reduce(numeric_values)
    maximum = np.fmax.reduce(numeric_values)
    return bool(
        minimum >= _MIN_OPAQUE_NUMBER
        and maximum - minimum > _MIN_OPAQUE_NUMBER_SPACING * len(numeric_values)
        and np.mean(numeric_values % 10 == 0) < _MAX_ROUND_NUMBER_FRACTION
    )


def _is_serial(raw_column: RawColumn) -> bool:
    """Return whether the numbers count up from 1, 101 or 1001, with no preferred last digit."""
    numbers = raw_column.numbers.point_values
    minimum = np.fmin.reduce(numbers)
    return bool(
        minimum % 100 <= 1
        and len(numbers) >= _MIN_SERIAL_DENSITY * (np.fmax.reduce(numbers) - minimum)
        and np.average(numbers % 5 == 0, weights=raw_column.value_counts)
        <= _MAX_SERIAL_ROUND_FRACTION
    )


def _rank_column_values(cohort: Cohort, column: ColumnSchema, raw_column: RawColumn) -> np.ndarray:
    """Return the rank of each row's value among the distinct values, or -1 if it is missing."""
    numeric_values = (
        cohort.primary_table.get_parsed_column(column.name).numeric_values if column.kind else None
    )
    numeric_values = raw_column.numbers.point_values if numeric_values is None else numeric_values
    is_text = np.isnan(numeric_values).mean() > 0.5
    ranks = (
        np.asarray(pc.rank(raw_column.text), int)
        if is_text
        else np.argsort(np.argsort(numeric_values))
    )
    return raw_column.expand_to_rows(ranks, -1)

"""Row groups that splits must keep together: the suite's `group` keys and duplicate records."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bench.data.cohort import Cohort
from bench.data.connected_groups import (
    find_cross_partition_rows,
    merge_group_codes,
    split_groups_by_partition,
)
from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.identifiers import is_subject_id_name
from bench.data.options import TableOptions, Validation
from bench.data.parsing.names import split_words
from bench.data.schema import Schema
from bench.data.strata import compute_sites, compute_test_mask, find_public_levels
from bench.data.validation.duplicates import encode_equal_rows, find_duplicates
from bench.data.validation.subjects import (
    SubjectIdCandidate,
    find_subject_id_candidates,
    is_possible_subject_id,
)
from bench.text import format_count, format_list

_SITE_WORDS = {
    "site",
    "centre",
    "center",
    "hospital",
    "clinic",
    "ward",
    "practice",
    "country",
    "batch",
}
_MIN_ROWS_PER_NAMED_SITE = 10
_MAX_INFERRED_SITES = 20
_MIN_ROWS_PER_INFERRED_SITE = 30


@dataclass
class Grouping:
    """The row groups of a cohort, and the columns that may identify a subject."""

    groups: np.ndarray | None = None
    description: str = ""
    groups_are_subjects: bool = True
    duplicate_count: int = 0
    """The number of rows equal to an earlier row in every feature and the label."""
    subject_id_columns: list[str] = field(default_factory=list)
    """Columns that behave like subject identifiers."""
    private_columns: list[str] = field(default_factory=list)
    """Columns whose levels may identify a subject."""

    @property
    def subject_codes(self) -> np.ndarray | None:
        """Each row's subject code, or None unless the groups are subjects."""
        return self.groups if self.groups_are_subjects else None

    def suppress_private_levels(self, schema: Schema, X: pd.DataFrame) -> Schema:
        """Return a copy of `schema` that serializes only classes and levels of several subjects."""
        fields_by_column = {}
        for column in schema.columns_by_name.values():
            levels = column.private_levels
            public_levels = set()
            if column.role == "target":
                public_levels = set(levels)
            elif levels and column.role == "feature" and column.name not in self.private_columns:
                public_levels = find_public_levels(X[column.name].array, self.subject_codes)
            private_levels = [level for level in levels if level not in public_levels]
            fields_by_column[column.name] = {
                "levels": [level for level in levels if level in public_levels],
                "private_levels": private_levels,
                "withheld_levels": len(private_levels),
            }
        return schema.replace_fields(fields_by_column)


def build_grouping(cohort: Cohort, options: TableOptions, diagnostics: DataDiagnostics) -> Grouping:
    """Build the row groups, and record an error for subjects that may cross a split."""
    test = options.test
    schema = cohort.schema
    grouping = Grouping()
    X = cohort.features
    partition_codes = _compute_partition_codes(cohort, test)
    if not X.size:
        return grouping
    y = pd.factorize(cohort.get_values(schema.target.name))[0] if schema.target else None
    disjoint_partition_codes = (
        partition_codes if test and test.in_both == "different_people" else None
    )
    codes_by_column = {
        group_key.column: split_groups_by_partition(
            cohort.compute_group_codes(group_key), disjoint_partition_codes
        )
        for group_key in schema.groups
    }
    subject_codes_by_column = {
        name: group_key
        for name, group_key in codes_by_column.items()
        if not _is_site_column(name, group_key)
    }
    equal_row_codes = encode_equal_rows(X, y)
    grouping.duplicate_count = len(equal_row_codes) - 1 - int(equal_row_codes.max())
    declared_group_codes = (
        merge_group_codes(list(codes_by_column.values())) if codes_by_column else None
    )
    candidates, grouping.private_columns = find_subject_id_candidates(
        cohort, X, y, equal_row_codes, declared_group_codes, disjoint_partition_codes
    )
    duplicate_codes = None
    if options.checks and not options.has_independent_rows:
        subject_codes = merge_group_codes(
            [
                np.arange(len(X)),
                *subject_codes_by_column.values(),
                *(candidate.codes for candidate in candidates),
            ]
        )
        duplicate_codes = find_duplicates(X, y, equal_row_codes, subject_codes)
        duplicate_codes = (
            None
            if duplicate_codes is None
            else split_groups_by_partition(duplicate_codes, disjoint_partition_codes)
        )
    grouping.subject_id_columns = [
        candidate.key.column for candidate in candidates if not options.has_independent_rows
    ]
    grouping.private_columns += subject_codes_by_column
    if partition_codes is not None and test and test.by and test.start is None:
        # Leave-one-subject-out is a valid design, so `test.by` may be a subject identifier.
        name = schema.get_columns_by_role("test")[0].name
        if not _is_site_column(name, partition_codes) and is_possible_subject_id(
            name, cohort.primary_table.get_raw_column(name)
        ):
            grouping.private_columns.append(name)

    if partition_codes is not None and disjoint_partition_codes is None and test:
        # A few large groups may still be subjects, so only a site name such as `hospital` exempts a
        # column.
        codes_to_check = {
            name: group_key for name, group_key in codes_by_column.items() if not is_site_name(name)
        }
        codes_to_check |= {
            candidate.key.column: candidate.codes
            for candidate in candidates
            if not options.has_independent_rows
        }
        codes_to_check |= {} if duplicate_codes is None else {"": duplicate_codes}
        if _resolve_train_test_overlap(cohort, test, partition_codes, codes_to_check, diagnostics):
            return build_grouping(cohort, options, diagnostics)
    for candidate in candidates:
        # A fixed test set also needs groups, for inner folds and confidence intervals.
        if find_cross_partition_rows(
            split_groups_by_partition(candidate.codes, partition_codes),
            _get_groups_or_singletons(declared_group_codes, len(X)),
        ).any():
            _report_ungrouped_subjects(candidate, options, diagnostics)

    grouping.groups_are_subjects = len(subject_codes_by_column) == len(codes_by_column)
    grouping.groups = declared_group_codes
    grouping.description = f"by {format_list(codes_by_column)}" if codes_by_column else ""
    for name, group_key in codes_by_column.items():
        if missing_count := int((group_key < 0).sum()):
            diagnostics.add_warning(
                f"{{}} is missing in {format_count(missing_count, 'row')}; each is its own group.",
                name,
            )
    if (
        duplicate_codes is not None
        and not candidates
        and find_cross_partition_rows(
            duplicate_codes, _get_groups_or_singletons(declared_group_codes, len(X))
        ).any()
    ):
        _group_duplicates(cohort, grouping, duplicate_codes, diagnostics)
    elif grouping.duplicate_count:
        diagnostics.add_warning(
            f"The table has "
            f"{format_count(grouping.duplicate_count, 'exact duplicate row')}, equal to an "
            "earlier one in every feature and the label. All are kept. If they are one record "
            "entered twice, remove them."
        )
    if grouping.groups is not None:
        group_count_text = format_count(grouping.groups.max() + 1, "group")
        diagnostics.add_note(f"Rows are split in {group_count_text} {grouping.description}.")
    return grouping


def _compute_partition_codes(cohort: Cohort, test: Validation | None) -> np.ndarray | None:
    """Return each row's site code or test-set indicator, or None under cross-validation."""
    sites = compute_sites(cohort, test)
    test_mask = compute_test_mask(cohort, test)
    return (
        sites.codes if sites is not None else None if test_mask is None else test_mask.astype(int)
    )


def _get_groups_or_singletons(groups: np.ndarray | None, row_count: int) -> np.ndarray:
    return np.arange(row_count) if groups is None else groups


def is_site_name(name: str) -> bool:
    """Return whether a column name, such as `hospital_id`, denotes sites."""
    words = set(split_words(name)) - {"id", "code", "name"}
    return bool(words) and words <= _SITE_WORDS


def _is_site_column(name: str, group_codes: np.ndarray) -> bool:
    """Return whether each group contains many subjects, as a hospital does."""
    group_count = len(pd.unique(group_codes))
    if is_subject_id_name(name):
        return False
    if is_site_name(name):
        return len(group_codes) >= _MIN_ROWS_PER_NAMED_SITE * group_count
    return (
        group_count <= _MAX_INFERRED_SITES
        and len(group_codes) >= _MIN_ROWS_PER_INFERRED_SITE * group_count
    )


def _resolve_train_test_overlap(
    cohort: Cohort,
    test: Validation,
    partition_codes: np.ndarray,
    codes_by_column: dict[str, np.ndarray],
    diagnostics: DataDiagnostics,
) -> bool:
    """Exclude or report subjects that are in both the training and the test rows.

    In `codes_by_column`, the codes of duplicate records have the key "".

    Returns:
        Whether rows were excluded.
    """
    for name, group_codes in codes_by_column.items():
        if not (overlap_mask := find_cross_partition_rows(group_codes, partition_codes)).any():
            continue
        if test.in_both == "leave_out":
            cohort.exclude_rows(
                overlap_mask & (partition_codes > 0),
                "of patients who are also among the training rows",
            )
            return True
        first_row_index = int(np.argmax(overlap_mask))
        second_row_index = int(
            np.argmax(
                (group_codes == group_codes[first_row_index])
                & (partition_codes != partition_codes[first_row_index])
            )
        )
        evidence = f"have the same {name!r}" if name else "are copies of one record"
        advice = "`in_both: different_people` if they are not the same people"
        if test.path or test.start or test.levels:
            advice = f"`in_both: leave_out` to leave out their test rows, or {advice}"
        diagnostics.add_error(
            f"{cohort.format_location(first_row_index)} and "
            f"{cohort.format_location(second_row_index)} {evidence}. In all, "
            f"{format_count(len(np.unique(group_codes[overlap_mask])), 'patient')} "
            f"would be both trained and tested on. "
            f"Under `test`, set {advice}.",
            "test",
        )
        break
    return False


def _report_ungrouped_subjects(
    candidate: SubjectIdCandidate, options: TableOptions, diagnostics: DataDiagnostics
) -> None:
    """Record an error for an undeclared subject identifier, or a warning under `group: none`."""
    name = candidate.key.column
    group_key = candidate.key
    if options.has_independent_rows:
        diagnostics.add_warning(
            "{} repeats as a subject identifier does, but `group: none` declares the rows "
            "independent. If they are not, scores are too high.",
            name,
        )
        return
    group_yaml = (
        f"{{column: {name!r}, pattern: '{group_key.pattern}'}}" if group_key.pattern else repr(name)
    )
    if options.group_keys:
        advice = f"Add {group_yaml} to `group`, which takes a list"
    else:
        advice = f"Set `group: {group_yaml}` to keep them together"
    alternative = f"list {name!r} under `allow` if it is not a subject identifier"
    if not options.group_keys:
        alternative = f"`group: none` if the rows are independent, or {alternative}"
    message = (
        f"{candidate.reason}, so one subject could be in both the training and the test rows. "
        f"{advice}, or {alternative}."
    )
    fix = {"group": [group_key.model_dump() if group_key.pattern else name]}
    if candidate.is_conclusive:
        comment = (
            f"Since {candidate.reason}, rows with the same value are one subject and stay in one "
            "fold. If the rows are independent, write `group: none`."
        )
        diagnostics.add_error(message, "group", comment, **fix)
    else:
        comment = f"{candidate.reason}. It may be a subject identifier or a measurement."
        diagnostics.add_question(message, comment, fix, {"allow": [name]})


def _group_duplicates(
    cohort: Cohort, grouping: Grouping, duplicate_codes: np.ndarray, diagnostics: DataDiagnostics
) -> None:
    """Merge duplicates into `grouping`, or record an error if they are in different sites."""
    _, original_indices, record_codes = np.unique(
        duplicate_codes, return_index=True, return_inverse=True
    )
    original_indices = original_indices[record_codes]
    duplicate_indices = np.flatnonzero(original_indices != np.arange(len(duplicate_codes)))
    if grouping.groups is not None and not grouping.groups_are_subjects:
        # Merging two sites because of one transferred subject would leave too few groups.
        is_in_other_site = grouping.groups != grouping.groups[original_indices]
        duplicate_indices = np.flatnonzero(is_in_other_site)
        line_numbers = [
            int(cohort.primary_table.raw_table.line_numbers[row_index])
            for row_index in cohort.source_row_indices[duplicate_indices]
        ]
        first_index = int(duplicate_indices[0])
        diagnostics.add_error(
            f"{cohort.format_location(first_index)} is a copy of "
            f"{cohort.format_location(int(original_indices[first_index]))}, in another "
            f"group. Leave out such copies with `skip_lines: {line_numbers}`.",
            "skip_lines",
            "These lines are copies of records in another group.",
            skip_lines=line_numbers,
        )
        return
    grouping.groups = merge_group_codes(
        [duplicate_codes] if grouping.groups is None else [grouping.groups, duplicate_codes]
    )
    grouping.description = f"{grouping.description} that keep copies of a record together".strip()
    diagnostics.add_warning(
        f"The table has {format_count(len(duplicate_indices), 'row')} "
        "that duplicate an earlier row, exactly or nearly. Duplicates are kept, and stay in one "
        "fold. `group: none` overrides this."
    )

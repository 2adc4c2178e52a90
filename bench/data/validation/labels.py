"""Checks for labels that may mean missing, and for records that span several rows."""

import re

import numpy as np

from bench.data.diagnostics import DataDiagnostics
from bench.data.limits import MAX_CLASSES
from bench.data.options import Range, TableOptions
from bench.data.parsing.classes import find_binary_label_pair, resolve_class_name
from bench.data.parsing.levels import match_levels, normalize_spellings
from bench.data.parsing.names import format_quoted_list, normalize_name, resolve_name
from bench.data.parsing.table import ParsedTable
from bench.data.parsing.vocabulary import MISSING_OUTCOME_WORDS
from bench.errors import InputError

_MISSING_LABEL_PATTERN = re.compile(r"-[1-9]|-?(9{2,}|8{2,}|7{2,})")
_MAX_LABEL_BELOW_CODE_NINE = 5
_MAX_LABEL_DISTANCE = 5
_MIN_UNLABELED_VALUES = 5
_MAX_LABELED_ROWS_PER_UNLABELED_VALUE = 4
_MIN_SHARED_ID_FRACTION = 0.5


def check_labels(
    parsed_table: ParsedTable, options: TableOptions, diagnostics: DataDiagnostics
) -> None:
    """Validate the class and `keep` options, and record an error for missing-outcome labels."""
    _validate_keep_levels(parsed_table)
    if (target := parsed_table.schema.target) is None:
        return
    if options.classes or options.drop_classes:
        raw_labels = normalize_spellings(
            parsed_table.raw_columns[target.name], target.exact_codes
        ).to_pylist()
        for key in ("classes", "drop_classes"):
            for index, name in enumerate(getattr(options, key) or ()):
                resolve_class_name(name, list(dict.fromkeys(raw_labels)), target, key, index)
    if not parsed_table.row_filter.included_mask.any():
        exclusions_text = "; ".join(parsed_table.row_filter.exclusions)
        raise InputError(f"no row remains. Excluded were: {exclusions_text}.", ("target",))
    classes = list(parsed_table.get_parsed_column(target.name).row_values.categories)  # type: ignore[union-attr]
    if (
        options.classes
        or options.order
        or not options.checks
        or not 2 < len(classes) <= MAX_CLASSES
    ):
        return
    binary_pair = find_binary_label_pair(classes, target)
    integer_labels = sorted(int(name) for name in classes if re.fullmatch(r"-?\d+", name))
    suspicious_labels = [
        name
        for name in classes
        if normalize_name(name) in MISSING_OUTCOME_WORDS
        or (
            _MISSING_LABEL_PATTERN.fullmatch(name)
            and len(integer_labels) > 2
            and _is_isolated_label(int(name), integer_labels)
        )
        or (
            name == "9"
            and len(integer_labels) > 2
            and integer_labels[-2] <= _MAX_LABEL_BELOW_CODE_NINE
        )
        or (
            binary_pair
            and name not in binary_pair
            and not re.match(r"[-<>]?\d", name)
            and len(integer_labels) <= 2
        )
    ]
    if suspicious_labels and len(classes) - len(suspicious_labels) >= 2:
        # The suspicious labels may be free text, so the fix lists the other labels.
        diagnostics.add_error(
            f"{target.name!r} has the label {format_quoted_list(suspicious_labels)}, which may "
            "mean that the outcome is missing. Exclude those rows with `drop_classes`, or list "
            "the classes to keep under `classes`.",
            "classes",
            "Rows with another label are excluded, because it appears to mean that the outcome is "
            "missing. If it is a class, add it here.",
            classes=[name for name in classes if name not in suspicious_labels],
        )


def _validate_keep_levels(parsed_table: ParsedTable) -> None:
    for name, levels in parsed_table.schema.keep.items():
        column = parsed_table.columns[name]
        if column.kind == "categorical" and not isinstance(levels, Range):
            observed_levels = normalize_spellings(
                parsed_table.raw_columns[name], column.exact_codes
            ).to_pylist()
            observed_levels += [column.blank] if column.blank else []
            for level, matched_level in zip(
                levels, match_levels(levels, observed_levels, column), strict=True
            ):
                if matched_level is None:
                    resolve_name(
                        level, dict.fromkeys(observed_levels), ("keep", name), f"{name} of"
                    )


def _is_isolated_label(code: int, integer_labels: list[int]) -> bool:
    # With the labels 0 and 1, -1 is more often "unknown" than a third class.
    return (
        code < 0 <= integer_labels[1]
        or min(abs(code - label) for label in integer_labels if label != code) > _MAX_LABEL_DISTANCE
    )


def check_split_records(parsed_table: ParsedTable, diagnostics: DataDiagnostics) -> None:
    """Record an error if features and outcome are on separate rows, as in REDCap event exports."""
    schema = parsed_table.schema
    included_mask = parsed_table.row_filter.included_mask
    if schema.target is None or included_mask.all():
        return
    is_unlabeled = parsed_table.raw_columns[schema.target.name].codes < 0
    unlabeled_only_columns = [
        column.name
        for column in schema.get_columns_by_role("empty")
        if (parsed_table.raw_columns[column.name].codes[is_unlabeled] >= 0).sum()
        >= max(_MIN_UNLABELED_VALUES, included_mask.sum() / _MAX_LABELED_ROWS_PER_UNLABELED_VALUE)
    ]
    for column in (
        (*schema.get_columns_by_role("group"), *schema.get_columns_by_role("identifier"))
        if unlabeled_only_columns
        else ()
    ):
        codes = parsed_table.raw_columns[column.name].codes
        if (
            np.isin(codes[included_mask], codes[is_unlabeled & (codes >= 0)]).mean()
            > _MIN_SHARED_ID_FRACTION
        ):
            diagnostics.add_error(
                f"{format_quoted_list(unlabeled_only_columns)} are filled only "
                f"in rows without an outcome, and other rows with "
                f"the same {column.name!r} hold it. A record's rows must be joined into one before "
                "the table is read. If these columns are not needed, list them under `drop`.",
                "drop",
            )
            return

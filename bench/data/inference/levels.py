"""Inference of the equivalent spellings and missing markers of a categorical column."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.settings import ColumnOptions
from bench.data.parsing.levels import GENOTYPE_PATTERN, compute_level_keys, normalize_spellings
from bench.data.parsing.text import match_pattern, match_words
from bench.data.parsing.vocabulary import (
    ALPHABETIC_MISSING_MARKERS,
    MISSING_MARKERS,
    SYNONYM_TABLES,
    UNKNOWN_VALUE_WORDS,
    YES_NO_SYNONYMS,
)
from bench.data.raw_table import RawColumn
from bench.data.schema import ColumnSchema

BLANK_LEVEL = "(blank)"
_MAX_LEVELS_FOR_SYNONYMS = 30
_DECIMAL_PATTERN = r"^[-+]?\d+[.,]\d+$"
_DIAGNOSIS_CODE_PATTERN = r"^(\d{3}|[a-z]\d{2,3})(\.\d\d?)?$"
_MIN_DIAGNOSIS_CODE_FRACTION = 0.9
_MAX_SUGGESTED_CLASSES = 100


def infer_categorical_rules(
    column: ColumnSchema,
    raw_column: RawColumn,
    column_options: ColumnOptions,
    table_markers: Collection[str],
    diagnostics: DataDiagnostics,
) -> None:
    """Mark `column` as categorical and set its missing markers, case rule and synonyms.

    `table_markers` are the missing markers that the table's numeric columns use.
    """
    column.kind = "categorical"
    if raw_column.is_text:
        if match_words(raw_column.text, MISSING_MARKERS).any():
            raw_column = _infer_missing_markers(
                column, raw_column, column_options, table_markers, diagnostics
            )
        column.exact_codes = has_significant_trailing_zeros(raw_column.text)
    spellings = pc.unique(normalize_spellings(raw_column, column.exact_codes))
    keys = pc.unique(compute_level_keys(spellings, column))
    if len(keys) < len(spellings):
        _infer_case_sensitivity(column, keys.to_pylist(), diagnostics)
        keys = pc.unique(compute_level_keys(spellings, column))
    if len(keys) <= _MAX_LEVELS_FOR_SYNONYMS and not column.case_sensitive:
        column.synonyms = _infer_synonyms(set(keys.to_pylist()))
    if column.synonyms:
        diagnostics.add_note("Synonyms, such as yes and Y, were merged in {}.", column.name)
    infer_blank_level(
        column, raw_column, len(pc.unique(compute_level_keys(keys, column))), diagnostics
    )


def infer_blank_level(
    column: ColumnSchema, raw_column: RawColumn, level_count: int, diagnostics: DataDiagnostics
) -> None:
    """Make empty cells a level of a checkbox column, which imputation would make constant."""
    if level_count == 1 and column.role != "target" and (raw_column.codes < 0).any():
        column.kind = "categorical"
        column.blank = BLANK_LEVEL
        diagnostics.add_note(
            "Read as checkboxes, filled or blank, since they have one value: {}.", column.name
        )


def has_significant_trailing_zeros(text: pa.Array) -> bool:
    """Return whether the values mix forms such as 250.1 and 250.10, as no number format does."""
    decimals = text.filter(match_pattern(text, _DECIMAL_PATTERN))
    if not len(decimals):
        return False
    decimal_digit_counts = pc.utf8_length(pc.replace_substring_regex(decimals, r"^.*[.,]", ""))
    has_trailing_zeros = match_pattern(
        decimals, r"[.,]\d*[1-9]0+$"
    ).any() or has_diagnosis_code_format(text)
    return bool(
        has_trailing_zeros
        and (len(pc.unique(decimal_digit_counts)) > 1 or len(decimals) < len(text))
    )


def has_diagnosis_code_format(text: pa.Array) -> bool:
    """Return whether nearly all values have the format of an ICD code."""
    return bool(match_pattern(text, _DIAGNOSIS_CODE_PATTERN).mean() >= _MIN_DIAGNOSIS_CODE_FRACTION)


def _infer_missing_markers(
    column: ColumnSchema,
    raw_column: RawColumn,
    column_options: ColumnOptions,
    table_markers: Collection[str],
    diagnostics: DataDiagnostics,
) -> RawColumn:
    """Treat markers such as NA as missing if the other values or columns support it.

    Returns:
        The raw column with those markers set to missing.
    """
    name = column.name
    options = column_options.options
    is_marker = match_words(raw_column.text, MISSING_MARKERS)
    markers = set(pc.utf8_lower(raw_column.text.filter(is_marker)).to_pylist())
    other_values = raw_column.text.filter(~is_marker)
    declared_classes = [options.positive or "", *(options.classes or ()), *(options.order or ())]
    if column.role == "target":
        markers -= {label.lower() for label in (*declared_classes, *options.drop_classes)}
    if (
        len(pc.unique(pc.utf8_lower(other_values))) == 1
        or match_pattern(other_values, r"^\+|\+$").any()
    ):
        markers &= set(ALPHABETIC_MISSING_MARKERS)  # Here a dash means no, or negative.
    is_binary_answer = match_words(other_values, [*YES_NO_SYNONYMS, "positive", "negative"])
    if is_binary_answer.all():
        missing_markers = markers
    elif column.role == "target":
        missing_markers = markers & set(ALPHABETIC_MISSING_MARKERS)
        # A label of one row cannot be cross-validated, and may be free text.
        repeated_labels = raw_column.text.filter(~is_marker & (raw_column.value_counts > 1))
        for marker in sorted(markers - missing_markers):
            diagnostics.add_error(
                f"the label {marker!r} in {name!r} may be a class, or may mean missing. List it "
                "under `classes` with the other classes, or under `missing`.",
                "classes",
                f"The label {marker} is read as a class. If it means missing, remove it here.",
                classes=[
                    marker,
                    *sorted(repeated_labels.to_pylist())[:_MAX_SUGGESTED_CLASSES],
                ],
            )
    elif (is_binary_answer | match_pattern(other_values, r"^[-\d.,]+$")).all():
        missing_markers = markers
    else:
        missing_markers = (
            set()
            if name in column_options.columns_by_option["categorical"]
            else markers & set(table_markers)
        )
    if missing_markers:
        diagnostics.add_note("Markers such as NA were read as missing in {}.", name)
    elif column.role != "target":
        diagnostics.add_note(
            "A marker such as NA or a dash is kept as a level in {}. If it means missing, list it "
            "under `missing`.",
            name,
        )
    column.missing = [*column.missing, *sorted(missing_markers)]
    return raw_column.exclude_values(match_words(raw_column.text, missing_markers))


def _infer_case_sensitivity(
    column: ColumnSchema, keys: list[str], diagnostics: DataDiagnostics
) -> None:
    """Decide whether levels that differ only in letter case are distinct."""
    name = column.name
    words = [key for key in keys if key not in (*MISSING_MARKERS, *UNKNOWN_VALUE_WORDS)]
    if all(GENOTYPE_PATTERN.fullmatch(word) for word in words):
        column.case_sensitive = True
        diagnostics.add_note(
            "Levels are case-sensitive, as the genotypes AA and Aa are, in {}.", name
        )
    elif all(len(word) == 1 for word in words) and not any(
        {*words} <= {*synonym_table} for synonym_table in SYNONYM_TABLES
    ):
        column.case_sensitive = True
        diagnostics.add_error(
            f"{name!r} has single letters in both cases, which may be one level or two. List "
            "the column under `case_sensitive`, or merge them with `recode`, as in {a: A}.",
            "case_sensitive",
            f"Levels are case-sensitive in {name}. `recode` can merge them.",
            case_sensitive=[name],
        )
    else:
        diagnostics.add_note(
            "Levels that differ only in letter case were merged in {}. `case_sensitive` keeps "
            "them apart.",
            name,
        )


def _infer_synonyms(keys: set[str]) -> dict[str, str]:
    """Map each key to its canonical answer if one answer has several spellings: yes, Y and 1."""
    observed_keys = keys.difference(MISSING_MARKERS, UNKNOWN_VALUE_WORDS) | keys & {"-"}
    for synonym_table in SYNONYM_TABLES:
        # If there are other levels, a digit, a sign or T may be a separate level.
        candidate_keys = (
            observed_keys
            if observed_keys <= set(synonym_table)
            else set(filter(_is_unambiguous_answer, observed_keys))
        )
        synonyms = {
            key: synonym_table[key] for key in sorted(candidate_keys) if key in synonym_table
        }
        non_numeric_meanings = {
            canonical_key for key, canonical_key in synonyms.items() if not key.isdigit()
        }
        # With 0 and 1, N may mean "not done". With yes and no, the meaning of X is unknown.
        if len(synonyms) > len(set(synonyms.values())) == len(non_numeric_meanings) and not {
            "x",
            "no",
        } <= set(synonyms):
            return synonyms
    return {}


def _is_unambiguous_answer(key: str) -> bool:
    return re.fullmatch(r"[a-z]{2,}|[ynmf]", key) is not None

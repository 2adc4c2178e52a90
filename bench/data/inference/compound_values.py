"""Detection of compound measurements, and `extract` options that split them into numbers."""

from typing import Any

from bench.data.parsing.column import FLAGGED_RESULT_PATTERN, find_unparsable_values
from bench.data.parsing.text import match_pattern
from bench.data.raw_table import RawColumn

_NUMBER_PATTERN = r"[-+]?\d+(?:[.,]\d+)?"
COMPOUND_VALUE_PATTERN = (
    r"^[<>]?[-+]?\d+([.,]\d+\s*\pL|\s\pL\S*$|\s?/\s?\d{1,3}\b|\+\d$|:\d\d)"
    rf"|^{_NUMBER_PATTERN}\s*[(±%']|{FLAGGED_RESULT_PATTERN}"
)
"""120/80, 37+2, 12:30, 0.10 (-), or numbers in several units."""
MAX_COMPOUND_FRACTION = 0.3
"""Above this fraction of matching values, a column consists of compound measurements."""

# For each pattern that all values must match: the extraction patterns, by new column suffix.
_EXTRACTIONS_BY_PATTERN = {
    r"^\d+\s?/\s?\d+$": {"1": r"(\d+)\s?/", "2": r"/\s?(\d+)"},
    r"^\d+(\+\d)?$": {"1": r"^(\d+)", "2": r"\+(\d)|$"},
    rf"^[<>]?\s*{_NUMBER_PATTERN}$|{FLAGGED_RESULT_PATTERN}": {"value": rf"({_NUMBER_PATTERN})"},
}


def suggest_extraction(name: str, raw_column: RawColumn) -> dict[str, dict[str, Any]]:
    """Return an `extract` option that preserves every number of the column, or an empty dict."""
    text = raw_column.text.filter(find_unparsable_values(raw_column, raw_column.value_counts < 0))
    for value_pattern, patterns_by_suffix in _EXTRACTIONS_BY_PATTERN.items():
        if match_pattern(text, value_pattern).all():
            return {
                f"{name}_{suffix}": {"column": name, "pattern": patterns_by_suffix[suffix]}
                for suffix in patterns_by_suffix
            }
    return {}


def format_extraction_option(name: str, extraction: dict[str, dict[str, Any]]) -> str:
    """Format `extraction`, or a generic example if it is empty, as inline YAML for a message."""
    example = extraction or {f"{name}_value": {"column": name, "pattern": r"([\d.]+)"}}
    entries = (
        f"{new_name!r}: {{column: {name!r}, pattern: '{rule['pattern']}'}}"
        for new_name, rule in example.items()
    )
    return f"`extract: {{{', '.join(entries)}}}`"

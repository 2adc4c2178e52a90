"""Lookup of column and class names, ignoring letter case and whitespace."""

import re
import unicodedata
from collections.abc import Collection

from bench.errors import ErrorPath, InputError, format_suggestion


def normalize_whitespace(text: str) -> str:
    """Return `text` in NFC form, without byte order marks and with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def normalize_name(text: str) -> str:
    """Return the case-folded, whitespace-normalized form of `text`, for comparisons."""
    return normalize_whitespace(text).casefold()


def normalize_column_name(text: str) -> str:
    """Return `normalize_name(text)`, with spaces for the underscores and dots of R and SQL."""
    return normalize_name(re.sub(r'[_."]', " ", text))


def format_default_column_name(index: int) -> str:
    """Return the name of the unnamed column at the zero-based `index`, such as "column_1"."""
    return f"column_{index + 1}"


def resolve_name(
    requested_name: str, choices: Collection[str], error_path: ErrorPath, noun: str = "column"
) -> str:
    """Return the choice that `requested_name` refers to, or raise `InputError` at `error_path`."""
    matched_name = lookup_name(requested_name, choices)
    if matched_name is None:
        hint = (
            format_suggestion(requested_name, choices)
            or f" There are: {format_quoted_list(choices, 30)}."
        )
        raise InputError(f"the table has no {noun} {requested_name!r}.{hint}", key=error_path)
    return matched_name


def lookup_name(requested_name: str, choices: Collection[str]) -> str | None:
    """Return the choice that a name or a one-based column number refers to, or None."""
    if requested_name in choices:
        return requested_name
    choices_by_key = {normalize_name(choice): choice for choice in choices}
    spellings = [normalize_name(requested_name)]
    if requested_name.isdecimal():
        spellings.append(format_default_column_name(int(requested_name) - 1))
    return next(
        (choices_by_key[spelling] for spelling in spellings if spelling in choices_by_key), None
    )


def expand_wildcard(requested_name: str, names: Collection[str]) -> list[str]:
    """Return the names that match `requested_name`, in which * is a wildcard.

    A literal match takes precedence over the wildcard.
    """
    if (matched_name := lookup_name(requested_name, names)) is not None:
        return [matched_name]
    if "*" not in requested_name:
        return []
    pattern = re.compile(".*".join(map(re.escape, normalize_name(requested_name).split("*"))))
    return [name for name in names if pattern.fullmatch(normalize_name(name))]


def format_quoted_list(names: Collection[str], max_count: int = 10) -> str:
    """Return the quoted, comma-separated names, truncated after `max_count`."""
    quoted_names = ", ".join(repr(name) for name in list(names)[:max_count])
    return (
        quoted_names
        if len(names) <= max_count
        else f"{quoted_names} and {len(names) - max_count:,} more"
    )


def split_words(name: str) -> list[str]:
    """Split a column name into lowercase words: "PatientID" gives ["patient", "id"]."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())

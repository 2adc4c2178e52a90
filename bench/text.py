"""Formatting of counts, lists and method names for messages and reports."""

import re
from collections.abc import Iterable

MAX_LISTED_NAMES = 6

# Terminals interpret control characters and XML forbids them; bidi overrides reorder a line.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+"
)


def sanitize_line(text: str) -> str:
    """Replace each run of control characters, line breaks included, with one space."""
    return _UNPRINTABLE.sub(" ", text)


def sanitize_text(text: str) -> str:
    """Replace each run of control characters with one space, preserving newlines."""
    return "\n".join(map(sanitize_line, text.split("\n")))


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Iterable[object], max_count: int | None = MAX_LISTED_NAMES) -> str:
    """Join the distinct `names` as "a, b and c".

    Args:
        names: The items, which are converted with `str`.
        max_count: Two or more items beyond this count become "n others". None lists all.
    """
    unique_names = list(dict.fromkeys(map(str, names)))
    if max_count and len(unique_names) > max_count + 1:
        unique_names[max_count:] = [f"{len(unique_names) - max_count} others"]
    return " and ".join(filter(None, [", ".join(unique_names[:-1]), *unique_names[-1:]]))


def format_method_name(augmenter: str, amount: str) -> str:
    """Return "augmenter (amount)", or `augmenter` alone if `amount` is empty."""
    return f"{augmenter} ({amount})" if amount else augmenter

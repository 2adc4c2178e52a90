"""Sanitization of user-supplied text for file names and spreadsheet cells."""

import re
import unicodedata
from collections.abc import Iterable

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_FORMULA_PREFIXES = tuple("=+-@\t\r'")
# A signed number, or only signs, as in the dipstick grade "++".
_SAFE_CELL_PATTERN = re.compile(r"[+-]\d+(\.\d+)?(e[+-]?\d+)?|[+-]+")
_MAX_STEM_LENGTH = 60


def to_file_stem(label: str) -> str:
    """Convert `label` to a file name stem that is valid on every platform."""
    stem = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", label))
    stem = stem[:_MAX_STEM_LENGTH].strip("._-")
    return f"_{stem}" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem or "unnamed"


def make_unique_stems(labels: Iterable[str]) -> list[str]:
    """Return case-insensitively unique stems, in ASCII without dots, as LaTeX requires."""
    stems: dict[str, str] = {}
    for label in labels:
        ascii_label = unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
        stem = base_stem = to_file_stem(ascii_label.replace(".", "_"))
        suffix = 1
        while stem.casefold() in stems:
            suffix += 1
            stem = f"{base_stem}-{suffix}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def escape_cell(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    return (
        f"'{text}"
        if text.startswith(_FORMULA_PREFIXES) and not _SAFE_CELL_PATTERN.fullmatch(text)
        else text
    )


def unescape_cell(cell: str) -> str:
    """Remove the apostrophe that `escape_cell` added."""
    return cell.removeprefix("'")

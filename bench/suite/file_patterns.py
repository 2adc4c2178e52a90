"""Expansion of a glob pattern in a dataset's `path`."""

import glob
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path, PurePosixPath

from bench.errors import InputError

MAX_MATCH_COUNT = 1000
_WILDCARD_PATTERN = re.compile(r"[*?]|\[.+\]")
# Office keeps such a lock file beside each open workbook.
_LOCK_FILE_PREFIX = "~$"
# The first naming that tells all matches apart is used.
_NAMINGS: tuple[Callable[[PurePosixPath], str], ...] = (
    lambda path: path.name.partition(".")[0],
    lambda path: str(path.with_suffix("")),
    str,
)


def expand_file_pattern(path: Path) -> dict[str, Path] | None:
    """Return the files that the absolute `path` matches, by name and sorted; None for a plain path.

    An existing file or directory is never a pattern, whatever characters its name has.

    Raises:
        InputError: The pattern matches no file, or more than `MAX_MATCH_COUNT`.
    """
    root = next((parent for parent in (path, *path.parents) if parent.exists()), path)
    pattern = path.relative_to(root).as_posix()
    if not _WILDCARD_PATTERN.search(pattern):
        return None
    matches = (
        PurePosixPath(Path(match).as_posix())
        for match in glob.iglob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        if (root / match).is_file() and not Path(match).name.startswith(_LOCK_FILE_PREFIX)
    )
    relative_paths = sorted(islice(matches, MAX_MATCH_COUNT + 1))
    if not relative_paths:
        raise InputError(f"no file in {root} matches {pattern!r}.", ("path",))
    if len(relative_paths) > MAX_MATCH_COUNT:
        raise InputError(f"{pattern!r} matches more than {MAX_MATCH_COUNT:,} files.", ("path",))
    for get_name in _NAMINGS:
        files = {get_name(match): root / match for match in relative_paths}
        if len(files) == len(relative_paths):
            break
    return files

"""Lookup of the installed distributions."""

import functools
import os
import re
import sys
from collections import defaultdict
from importlib.metadata import Distribution, distributions
from pathlib import Path

from bench.tracking import is_library_path

_RECORD_MODULE_PATTERN = re.compile(r"^(\w+)(?:/[^,\n]*)?\.py,", re.MULTILINE)


def map_modules_to_distributions() -> dict[str, list[Distribution]]:
    """Return the installed distributions of each top-level module.

    `packages_distributions` is several times slower, since it builds a path for every file.
    """
    directories = map(Path.absolute, filter(Path.exists, map(Path, sys.path)))
    return _scan_distributions(tuple((path, path.stat().st_mtime_ns) for path in directories))


@functools.lru_cache(maxsize=1)
def _scan_distributions(_search_path_state: object) -> dict[str, list[Distribution]]:
    """Scan again only if a directory of `sys.path` has changed, as `importlib.metadata` does."""
    distributions_by_name = defaultdict(list)
    for distribution in distributions():
        declared = (distribution.read_text("top_level.txt") or "").split()
        for name in set(
            declared or _RECORD_MODULE_PATTERN.findall(distribution.read_text("RECORD") or "")
        ):
            distributions_by_name[name].append(distribution)
    return distributions_by_name


def format_installed_distributions() -> str:
    """Return the name and version of every installed distribution."""
    directories = [
        Path(directory) for directory in sys.path if is_library_path(f"{directory}{os.sep}")
    ]
    return " ".join(
        sorted(path.name for directory in directories for path in directory.glob("*.dist-info"))
    )

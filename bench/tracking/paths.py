"""Classification of file paths as library, system, built-in or third-party."""

import functools
import importlib.util
import os
import sys
import sysconfig

BUILTIN_PACKAGES = ("bench", "bench_plugins")

_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/", "/System/")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
# An entry of `sys.path`, which `importlib.metadata` tries to open whether or not it exists.
_ARCHIVE_NAME = f"python{sys.version_info.major}{sys.version_info.minor}.zip"


def is_library_path(path: str) -> bool:
    """Return whether `path` is inside an installed library."""
    return f"{os.sep}site-packages{os.sep}" in path or f"{os.sep}dist-packages{os.sep}" in path


def is_third_party_path(path: str) -> bool:
    """Return whether `path` is outside the system, the installed libraries and augbench."""
    return not (is_library_path(path) or path.startswith(get_untracked_prefixes()))


@functools.cache
def get_untracked_prefixes() -> tuple[str, ...]:
    """Return the path prefixes of the system, the standard library and augbench."""
    specs = filter(None, map(importlib.util.find_spec, BUILTIN_PACKAGES))
    builtin_prefixes = [
        directory + os.sep for spec in specs for directory in spec.submodule_search_locations or ()
    ]
    archives = [path for path in sys.path if path.endswith(_ARCHIVE_NAME)]
    return (*_SYSTEM_DIRECTORIES, _STANDARD_LIBRARY, *archives, *builtin_prefixes)

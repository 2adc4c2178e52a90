"""Lookup of module source files, and detection of edits made after import."""

import hashlib
import os
import sys
import time
import uuid
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from bench.tracking import local_modules
from bench.tracking.local_modules import LocalModule


def find_source(name: str) -> LocalModule | None:
    """Return the source of the module `name` without importing it, or None."""
    top_package, *submodule_parts = name.split(".")
    if local_modules.get_installed_module(top_package):
        return local_modules.get_installed_module(name)
    if top_package == "__main__" or (
        top_package in sys.modules and not getattr(sys.modules[top_package], "__spec__", 0)
    ):
        return None
    spec = find_spec(top_package)
    if spec is None:
        return None
    paths: Iterable[Path] = [Path(spec.origin or "")]
    if submodule_parts:
        stems = [
            Path(directory, *submodule_parts) for directory in spec.submodule_search_locations or ()
        ]
        paths = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    for path in paths:
        if path.suffix == ".py" and path.is_file():
            return LocalModule(name, str(path), path.read_bytes(), is_snapshot=False)
    return None


def compute_source_digest(name: str) -> str:
    """Return a short digest of a module's source that ignores whitespace and line endings."""
    module = find_source(name)
    return hashlib.sha256(b"".join(module.source.split())).hexdigest()[:8] if module else "missing"


def compute_package_digest(name: str) -> str:
    """Return a digest of all files of the package `name`, and of this process if one is newer."""
    digest = hashlib.sha256()
    start_time = get_process_start_time()
    for directory, subdirectories, file_names in Path(sys.modules[name].__path__[0]).walk():
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for path in map(directory.joinpath, sorted(file_names)):
            digest.update(path.read_bytes())
            if path.stat().st_mtime >= start_time:  # The imported code may be older than the file.
                digest.update(get_process_identity().encode())
    return digest.hexdigest()


def get_loaded_revision(module: LocalModule) -> str:
    """Return a unique token if the file of `module` changed after process start, else "".

    The imported code may then be older than the file, as in a notebook, so its results must not be
    cached under the file's fingerprint.
    """
    spec = getattr(sys.modules.get(module.name), "__spec__", None)
    if spec is None or module.is_snapshot:
        return ""
    if Path(module.path).stat().st_mtime < get_process_start_time():
        return ""
    # A reload creates a new spec.
    return vars(spec).setdefault("bench_revision", uuid.uuid4().hex)


def get_process_start_time() -> float:
    """Return the start time of this process in seconds since the epoch."""
    import psutil  # Deferred: every command imports this package.

    start_time = psutil.Process().create_time()
    if sys.platform != "linux":
        return start_time
    # On Linux, psutil measures from a boot time that is truncated to integer seconds.
    truncation_seconds = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return start_time + truncation_seconds if 0 <= truncation_seconds < 1 else start_time


def get_process_identity() -> str:
    """Return a token that identifies this process even after its process ID is reused."""
    import psutil

    return f"{os.getpid()} {psutil.Process().create_time()}"

"""Collection and validation of the dependencies of a task that its cache key does not cover."""

import functools
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path

from bench.errors import TaskWarning
from bench.tracking import local_modules, tracker
from bench.tracking.sources import get_process_identity, get_process_start_time
from bench.tracking.tracker import Dependency

IN_PROCESS_DEPENDENCY = Dependency("in process", "it was last fitted without workers")


@contextmanager
def track_imports() -> Iterator[None]:
    """Track what the plugin code imported in the block loads, since any later task can use it."""
    with local_modules.record_external_imports(), tracker.track_dependencies():
        tracker.record_third_party_code()
        yield


@contextmanager
def track_task(cache_directory: Path) -> Iterator[set[Dependency]]:
    """Track what the task in the block loads.

    Args:
        cache_directory: The directory whose files are not dependencies.

    Yields:
        A set that holds the task's dependencies once the block exits without an error. It stays
        empty if only built-in and library code ran, which the cache key covers.
    """
    dependencies: set[Dependency] = set()
    with tracker.track_dependencies(cache_directory) as task_tracker:
        yield dependencies
    if task_tracker.ran_third_party_code:
        dependencies.update(_collect_plugin_dependencies())


def _collect_plugin_dependencies() -> set[Dependency]:
    """Return the dependencies of a task that has just run third-party code."""
    dependencies = set(tracker.get_loaded_dependencies())
    if dependencies:
        # Recorded paths are absolute, but in a copy of the project the plugin reads other files.
        dependencies.add(Dependency("location", "", str(Path.cwd())))
        dependencies |= {
            Dependency("location", name, path)
            for name, path in local_modules.get_module_paths().items()
        }
    if sys.flags.hash_randomization:
        dependencies.add(IN_PROCESS_DEPENDENCY)
    # A repeated import reads no file, so every external module in the process counts.
    for name, module in local_modules.find_external_modules().items():
        dependencies.update(_collect_module_dependencies(name, module.__spec__))
    return dependencies


def _collect_module_dependencies(name: str, spec: ModuleSpec) -> list[Dependency]:
    """Return the dependencies on the module `name` as imported; warn if its file has changed."""
    path = str(spec.origin)
    modification_time = _get_modification_time(path)
    # The state is stored on the spec, since a reload creates a new spec.
    if "bench_import_state" not in vars(spec):
        vars(spec)["bench_import_state"] = (
            modification_time,
            _build_import_dependencies(name, path),
        )
    initial_modification_time, dependencies = vars(spec)["bench_import_state"]
    if modification_time != initial_modification_time and (
        dependencies[0].state != tracker.compute_state("file", path)
    ):
        warnings.warn(
            f"{Path(path).name} was edited after it was imported, so its old code may have "
            "run. Restart Python, or run with workers",
            TaskWarning,
            stacklevel=1,
        )
    return dependencies


def _build_import_dependencies(name: str, path: str) -> list[Dependency]:
    """Return the dependency on the file `path`, then on this process if the import may be older."""
    if tracked_dependency := tracker.find_loaded_file(path):
        return [tracked_dependency]
    dependencies = [Dependency("file", path, tracker.compute_state("file", path))]
    if _get_modification_time(path) >= get_process_start_time():
        dependencies.append(Dependency("process", f"{name} may be new", get_process_identity()))
    return dependencies


class ChangeDetector:
    """A comparison of recorded dependencies with their current state, reading each file once."""

    def __init__(self, in_process: bool) -> None:
        self._in_process = in_process
        self._compute_state = functools.cache(tracker.compute_state)

    def find_change(self, dependencies: Iterable[Dependency]) -> str:
        """Return the reason that a result with `dependencies` is stale, or "" if it is valid."""
        return next(filter(None, map(self._describe_change, dependencies)), "")

    def _describe_change(self, dependency: Dependency) -> str:
        kind, name, state = dependency
        match kind:
            case "file" | "directory" | "variable":
                return "" if self._compute_state(kind, name) == state else f"{name} has changed"
            case "location":
                current_path = (
                    local_modules.get_module_paths().get(name, state) if name else str(Path.cwd())
                )
                return "" if state == current_path else "the project has moved"
            case "process":
                return "" if state == get_process_identity() else name
            case "in process":
                return "" if self._in_process else name
        return name


def _get_modification_time(path: str) -> float:
    try:
        return Path(path).stat().st_mtime
    except OSError:
        return 0.0

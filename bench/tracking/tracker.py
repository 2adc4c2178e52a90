"""Tracking of the resources that a plugin loads at run time.

Python's audit hook reports files, directories and subprocesses. Resources loaded earlier in the
process also count, since the plugin may have retained them. Native code bypasses the hook, so a
file also counts if the plugin's source or parameters name it, or if a library receives its path.
"""

import functools
import glob
import hashlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any, Literal, NamedTuple

from bench.tracking.arguments import ArgumentMonitor
from bench.tracking.imports import get_top_level_name
from bench.tracking.paths import BUILTIN_PACKAGES, get_untracked_prefixes, is_third_party_path

MAX_TRACKED_DIRECTORY_ENTRIES = 1000
_LISTING_EVENTS = ("os.listdir", "os.scandir")
_SUBPROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork")
_TRACKED_EVENTS = frozenset(
    {"open", "sqlite3.connect", "socket.connect", *_LISTING_EVENTS, *_SUBPROCESS_EVENTS}
)


type DependencyKind = Literal[
    "file", "directory", "variable", "location", "process", "in process", "unknown"
]


class Dependency(NamedTuple):
    """A resource that a result depends on, and its state when it was loaded."""

    kind: DependencyKind
    name: str
    state: str = ""


@dataclass
class DependencyTracker:
    """The dependencies recorded during one `track_dependencies` block."""

    ignored_prefix: str = ""
    """The path prefix of the cache directory, whose files are not dependencies."""
    ran_third_party_code: bool = False
    """Whether any code ran other than built-in components and library classes."""
    dependencies: dict[tuple[str, str], Dependency] = field(default_factory=dict)
    candidate_paths: set[Path] = field(default_factory=set)
    """Paths built from strings in a plugin's source or parameters, which may name files."""
    argument_monitor: ArgumentMonitor = field(
        default_factory=lambda: ArgumentMonitor(_is_plugin_frame)
    )
    is_paused: bool = False


_active_tracker: DependencyTracker | None = None
_process_dependencies: dict[tuple[str, str], Dependency] = {}
_written_paths: set[str] = set()
_named_only_paths: set[str] = set()
_plugin_packages: set[str] = set()


@contextmanager
def track_dependencies(ignored_directory: Path | None = None) -> Iterator[DependencyTracker]:
    """Record the resources that the block loads, except files in `ignored_directory`."""
    global _active_tracker
    _install_audit_hook()
    outer_tracker = _active_tracker
    tracker = DependencyTracker(f"{ignored_directory}{os.sep}" if ignored_directory else "")
    _active_tracker = tracker
    environment_class = type(os.environ)
    os.environ.__class__ = _TrackedEnvironment
    try:
        yield tracker
    finally:
        tracker.argument_monitor.stop_monitoring()
        _active_tracker = outer_tracker
        os.environ.__class__ = environment_class
        if tracker.ran_third_party_code:
            for text in tracker.argument_monitor.texts:
                _add_argument_paths(tracker, text)
            _record_named_files(tracker)
            _process_dependencies.update(tracker.dependencies)
            for path in _named_only_paths & _written_paths:  # A plugin output, such as a log.
                _process_dependencies.pop(("file", path), None)


def record_candidate_paths(texts: Iterable[str], directory: Path = Path()) -> None:
    """Record strings that may name a file in `directory` or in the working directory."""
    if _active_tracker:
        _active_tracker.candidate_paths.update(
            base / text for text in texts for base in {directory, Path()}
        )


def _add_argument_paths(tracker: DependencyTracker, text: str) -> None:
    """Add the files that `text` names as a file path, a directory path or a glob pattern."""
    tracker.candidate_paths.add(Path(text))
    directory = Path(*itertools.takewhile(lambda part: "*" not in part, Path(text).parts))
    if "*" in text and (matches := glob.glob(text)) and Path(text).suffix:  # noqa: PTH207
        tracker.candidate_paths.update(map(Path, matches))
        _record_dependency(tracker, "directory", str(directory.resolve()))
    # A separator such as "." or "/" is a common argument, and names a parent of the project.
    if not directory.is_dir() or Path.cwd().is_relative_to(directory := directory.resolve()):
        return
    if not _is_tracked_path(tracker, f"{directory}{os.sep}"):
        return
    paths = list(itertools.islice(directory.rglob("*"), MAX_TRACKED_DIRECTORY_ENTRIES))
    if len(paths) == MAX_TRACKED_DIRECTORY_ENTRIES:
        _record_unknown_dependency(tracker, "passed a large directory to a library")
        return
    tracker.candidate_paths.update(paths)
    for path in filter(Path.is_dir, [directory, *paths]):
        _record_dependency(tracker, "directory", str(path))


def _is_tracked_path(tracker: DependencyTracker, path: str) -> bool:
    is_ignored = tracker.ignored_prefix and path.startswith(tracker.ignored_prefix)
    return is_third_party_path(path) and not is_ignored


def _record_named_files(tracker: DependencyTracker) -> None:
    for path in map(os.path.abspath, tracker.candidate_paths):
        is_known = (
            ("file", path) in _process_dependencies
            or ("file", path) in tracker.dependencies
            or path in _written_paths
        )
        if not is_known and os.path.isfile(path) and _is_tracked_path(tracker, path):  # noqa: PTH113
            _named_only_paths.add(path)
            _record_dependency(tracker, "file", path)


def record_third_party_code() -> None:
    """Record that third-party code ran in the active tracking block."""
    if _active_tracker:
        _active_tracker.ran_third_party_code = True
        _active_tracker.argument_monitor.start_monitoring()


def record_subprocess() -> None:
    """Record that a plugin started a subprocess, whose dependencies are unknown."""
    if _active_tracker:
        _record_unknown_dependency(_active_tracker, "started another program")


def _record_unknown_dependency(tracker: DependencyTracker, action: str) -> None:
    reason = f"a plugin {action}, so what it read is unknown"
    tracker.dependencies["unknown", ""] = Dependency("unknown", reason)


def find_loaded_file(path: str) -> Dependency | None:
    """Return the dependency on the file at `path` if a plugin has loaded it in this process."""
    return _process_dependencies.get(("file", path))


def get_loaded_dependencies() -> list[Dependency]:
    """Return every dependency that plugins have loaded in this process."""
    return list(_process_dependencies.values())


def clear_dependencies() -> None:
    """Discard all dependencies recorded in this process."""
    _process_dependencies.clear()
    _written_paths.clear()
    _named_only_paths.clear()


def compute_state(kind: DependencyKind, name: str) -> str:
    """Return a digest of an environment variable, directory listing or file, or "absent"."""
    if kind == "variable":
        return hashlib.sha256(repr(os.environ.get(name)).encode()).hexdigest()
    try:
        if kind == "directory":
            return hashlib.sha256(repr(sorted(os.listdir(name))).encode()).hexdigest()  # noqa: PTH208
        if not Path(name).is_file():  # Reading a pipe would consume its data.
            return "absent"
        with Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "absent"


@functools.cache
def _install_audit_hook() -> None:
    get_untracked_prefixes()  # Fill its cache first, since the lookup raises audit events.
    sys.addaudithook(_on_audit_event)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _TRACKED_EVENTS and (tracker := _active_tracker) and not tracker.is_paused:
        tracker.is_paused = True
        try:
            _record_event(tracker, event, arguments, sys._getframe(1))
        finally:
            tracker.is_paused = False


def _record_event(
    tracker: DependencyTracker, event: str, arguments: tuple[Any, ...], frame: FrameType
) -> None:
    if event == "socket.connect":
        _record_unknown_dependency(tracker, "used the network")
    elif event in _SUBPROCESS_EVENTS:
        # Ignore subprocesses that libraries start, for example to count cores.
        if _is_called_by_plugin(frame):
            record_subprocess()
    elif isinstance(name := arguments[0] or ".", str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
        if path.endswith(".pyc"):
            with suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        if not _is_tracked_path(tracker, path):
            return
        if event in _LISTING_EVENTS:
            if _is_called_by_plugin(frame):
                _record_dependency(tracker, "directory", path)
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            if not str(name).endswith(".pyc"):
                _written_paths.add(path)
        elif path not in _written_paths and not Path(path).is_dir():
            _named_only_paths.discard(path)
            _record_dependency(tracker, "file", path)


def _record_dependency(tracker: DependencyTracker, kind: DependencyKind, name: str) -> None:
    if (kind, name) not in tracker.dependencies:
        tracker.dependencies[kind, name] = Dependency(kind, name, compute_state(kind, name))


def _is_called_by_plugin(frame: FrameType | None) -> bool:
    """Return whether the nearest caller outside the standard library is plugin code."""
    while frame:
        package = get_top_level_name(str(frame.f_globals.get("__name__")))
        if package == "importlib" or package.startswith("_frozen_importlib"):
            return False
        if package not in sys.stdlib_module_names:
            return _is_plugin_frame(frame)
        frame = frame.f_back
    return False


def _is_plugin_frame(frame: FrameType) -> bool:
    package = get_top_level_name(str(frame.f_globals.get("__name__")))
    if package in _plugin_packages:
        return True
    path = frame.f_code.co_filename
    # The generated methods of named tuples and dataclasses have the file name "<string>".
    is_generated = path == "<string>"
    return not is_generated and package not in sys.stdlib_module_names and is_third_party_path(path)


def record_plugin(module_name: str, parameters: Iterable[Any]) -> None:
    """Record that a component of `module_name` is about to run with `parameters`."""
    if (package := get_top_level_name(module_name)) not in BUILTIN_PACKAGES:
        _plugin_packages.add(package)
        record_candidate_paths(value for value in parameters if isinstance(value, str))
        record_third_party_code()


class _TrackedEnvironment(os._Environ):
    """A replacement class for `os.environ` that records the variables that plugins read."""

    def __getitem__(self, name: str) -> str:
        if (
            (tracker := _active_tracker)
            and not tracker.is_paused
            and _is_called_by_plugin(sys._getframe(1))
        ):
            tracker.is_paused = True
            _record_dependency(tracker, "variable", name)
            tracker.is_paused = False
        return super().__getitem__(name)

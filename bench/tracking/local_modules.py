"""Source snapshots of the plugin files in a suite's directory.

Every process imports them from the same snapshot, so the code that was hashed is the code that
runs, even on a machine without the files or when they are edited during a run.
"""

import ast
import functools
import importlib.abc
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from traceback import walk_stack
from types import ModuleType
from typing import Any

from bench.tracking import tracker
from bench.tracking.imports import find_imported_modules, get_top_level_name
from bench.tracking.paths import is_library_path, is_third_party_path

_FILE_NAME_PATTERN = re.compile(r".{1,250}\.(?!py$|log$)\w{1,12}")


@dataclass(frozen=True)
class LocalModule:
    """The source of a module at the time it was read."""

    name: str
    path: str
    source: bytes
    is_snapshot: bool = True
    """Whether the module is imported from `source` rather than from its file."""

    @property
    def is_library(self) -> bool:
        """Whether the module belongs to an installed library."""
        return is_library_path(self.path)

    @property
    def package(self) -> str:
        """The package against which the module's relative imports are resolved."""
        return self.name if self.path.endswith("__init__.py") else self.name.rpartition(".")[0]


class _SnapshotImporter(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """An import hook that loads modules from their snapshots."""

    def __init__(self) -> None:
        self.modules: dict[str, LocalModule] = {}
        self.directory: Path | None = None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self.modules else None

    def get_filename(self, name: str) -> str:
        return self.modules[name].path

    def get_data(self, path: str) -> bytes:
        source = next(module.source for module in self.modules.values() if module.path == path)
        tracker.record_candidate_paths(_find_file_name_literals(source), Path(path).parent)
        return source


@functools.lru_cache(maxsize=256)
def _find_file_name_literals(source: bytes) -> list[str]:
    values = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return [
        value for value in values if isinstance(value, str) and _FILE_NAME_PATTERN.fullmatch(value)
    ]


class _SiblingFinder(importlib.abc.MetaPathFinder):
    """A fallback finder for modules that local code imports dynamically from its directory."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        caller_names = (
            frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe(1))
        )
        caller_name = next(
            (module_name for module_name in caller_names if "importlib" not in str(module_name)),
            None,
        )
        if path is not None or (calling_module := _importer.modules.get(str(caller_name))) is None:
            return None
        return PathFinder.find_spec(name, [str(Path(calling_module.path).parent)])


_importer = _SnapshotImporter()
_sibling_finder = _SiblingFinder()

_plugin_dependency_names: set[str] = set()
"""External modules that plugins imported."""
_non_external_names = {"__main__"}
"""Modules known not to be external. Cached: every plugin task checks thousands of them."""


def install_modules(modules: Iterable[LocalModule]) -> None:
    """Make `modules` importable from their snapshots."""
    for module in modules:
        if _importer.modules.get(module.name) != module:
            sys.modules.pop(module.name, None)
            _importer.modules[module.name] = module
    if _importer not in sys.meta_path:
        sys.meta_path[:] = [_importer, *sys.meta_path, _sibling_finder]


def reset_if_stale(suite_directory: Path) -> None:
    """Unload the previous suite's code, unless it is from `suite_directory` and is unchanged."""
    is_current = all(
        Path(module.path).is_file() and Path(module.path).read_bytes() == module.source
        for module in _importer.modules.values()
    ) and all(
        state == tracker.compute_state(kind, name) and kind != "unknown"
        for kind, name, state in tracker.get_loaded_dependencies()
    )
    if not is_current or _importer.directory != suite_directory.resolve():
        for name in [*_importer.modules, *_plugin_dependency_names]:
            sys.modules.pop(name, None)
        _importer.modules = {}
        _importer.directory = suite_directory.resolve()
        _plugin_dependency_names.clear()
        tracker.clear_dependencies()


def get_module_paths() -> dict[str, str]:
    """Return the file path of each installed local module, by module name."""
    return {name: module.path for name, module in _importer.modules.items()}


@contextmanager
def isolate_modules() -> Iterator[None]:
    """Give the block its own import of the local modules, so that tasks share no state."""
    saved_modules = {
        name: sys.modules.pop(name) for name in _importer.modules if name in sys.modules
    }
    try:
        yield
    finally:
        for name in _importer.modules:
            sys.modules.pop(name, None)
        sys.modules.update(saved_modules)


@contextmanager
def record_external_imports() -> Iterator[None]:
    """Record the external modules imported in the block, so that a later run reimports them."""
    initial_names = set(sys.modules)
    try:
        yield
    finally:
        _plugin_dependency_names.update(_find_unloadable_names(initial_names))


@contextmanager
def restore_imports() -> Iterator[None]:
    """Unload the external modules imported in the block, and restore `sys.path`, on exit."""
    initial_names = set(sys.modules)
    search_path = list(sys.path)
    try:
        yield
    finally:
        sys.path[:] = search_path
        for name in _find_unloadable_names(initial_names):
            del sys.modules[name]


def _find_unloadable_names(initial_names: set[str]) -> set[str]:
    """Return the external modules outside `initial_names` that can be imported again."""
    new_modules = {
        name: module
        for name, module in find_external_modules().items()
        if name not in initial_names
    }
    # Compiled code cannot be imported twice.
    compiled_packages = {
        get_top_level_name(name)
        for name, module in new_modules.items()
        if not module.__spec__.origin.endswith(".py")
    }
    return {name for name in new_modules if get_top_level_name(name) not in compiled_packages}


def find_external_modules() -> dict[str, Any]:
    """Return the imported modules that belong to no library, nor to augbench, nor to a snapshot."""
    modules = sys.modules.copy()
    names = modules.keys() - _non_external_names - _importer.modules.keys()
    external_modules = {name: modules[name] for name in names if _is_external_module(modules[name])}
    _non_external_names.update(names - external_modules.keys())
    return external_modules


def _is_external_module(module: object) -> bool:
    if not isinstance(module, ModuleType):
        return False
    # Normal attribute access would load a lazy module.
    spec = object.__getattribute__(module, "__dict__").get("__spec__")
    return bool(spec and spec.has_location and is_third_party_path(str(spec.origin)))


def get_installed_module(name: str) -> LocalModule | None:
    """Return the installed snapshot of the module `name`, or None."""
    return _importer.modules.get(name)


def read_plugin_file(path: Path) -> list[LocalModule]:
    """Return snapshots of the file and then of the sibling modules that it imports."""
    # The prefix keeps a plugin file called `random.py` from shadowing the real one.
    name = "bench_local_" + re.sub(r"\W", "_", path.stem)
    return _add_imported_siblings([LocalModule(name, str(path), path.read_bytes())], path.parent)


def read_local_module(directory: Path, name: str) -> list[LocalModule]:
    """Return snapshots of the module or package `name` in `directory`, and of its local imports."""
    return _add_imported_siblings(list(_read_sibling(directory, name)), directory)


def _add_imported_siblings(modules: list[LocalModule], directory: Path) -> list[LocalModule]:
    visited_names = {get_top_level_name(module.name) for module in modules}
    for module in modules:
        imports = find_imported_modules(ast.parse(module.source, module.path), module.package)
        for name in sorted({get_top_level_name(name) for name in imports} - visited_names):
            visited_names.add(name)
            modules.extend(_read_sibling(directory, name))
    return modules


def _read_sibling(directory: Path, name: str) -> Iterator[LocalModule]:
    """Yield the source files of `name` in `directory`, unless `sys.path` has another `name`."""
    local_spec = PathFinder.find_spec(name, [str(directory)])
    installed_spec = PathFinder.find_spec(name)
    if name == "bench" or local_spec is None or not (local_spec.origin or "").endswith(".py"):
        return
    origin = Path(str(local_spec.origin))
    if (
        installed_spec
        and installed_spec.origin
        and Path(installed_spec.origin).resolve() != origin.resolve()
    ):
        return
    for path in sorted(origin.parent.rglob("*.py")) if origin.stem == "__init__" else [origin]:
        parts = path.relative_to(directory).with_suffix("").parts
        yield LocalModule(".".join(parts).removesuffix(".__init__"), str(path), path.read_bytes())

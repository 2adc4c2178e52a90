"""Fingerprints of code, components and tables, for use in cache keys."""

import ast
import functools
import hashlib
import inspect
import io
import os
import platform
import re
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from bench.components.adapters.estimator import EstimatorAdapter
from bench.components.base import Component
from bench.components.library_classifier import LibraryClassifier
from bench.data.tabular_data import TabularData
from bench.engine.caching.devices import JAX_DEVICE_KEY, detect_jax_device
from bench.engine.caching.distributions import (
    format_installed_distributions,
    map_modules_to_distributions,
)
from bench.pipeline.columns import extract_numeric_values, get_categorical_names, get_numeric_names
from bench.tracking import (
    BUILTIN_PACKAGES,
    LocalModule,
    compute_source_digest,
    compute_state,
    find_imported_modules,
    find_source,
    get_loaded_revision,
    get_top_level_name,
)

_PLUGIN_API_MODULES = (
    "bench.metrics.count_metrics",
    "bench.components.amounts",
    "bench.components.library_classifier",
    "bench.components.conditional_sampling",
    "bench.pipeline.encoding",
)
# Libraries that `bench` imports but that compute no part of a result.
_PROCESS_LIBRARIES = frozenset({"psutil"})
_IMPORT_PATTERN = re.compile(
    rb"^ *(from [\w.]+ import (?:\([^)]*\)|\w.*)|import [\w.]+(?= as |\s*$|  #))", re.M
)
_DYNAMIC_IMPORT_FUNCTIONS = (
    "import_module",
    "__import__",
    "spec_from_file_location",
    "run_path",
    "exec",
)
MAX_BATCH_CELLS = 2_000_000
TABLE_METADATA = (
    "classes",
    "target",
    "positive",
    "ordered",
    "date_columns",
    "private_columns",
    "groups_are_subjects",
)


def compute_digest(*parts: str | bytes | np.ndarray) -> str:
    """Return the hexadecimal SHA-256 digest of the digests of `parts`."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode() if isinstance(part, str) else part
        hasher.update(hashlib.sha256(data).digest())
    return hasher.hexdigest()


def compute_table_digest(table: TabularData) -> str:
    """Return a digest of the features, labels, groups and metadata of `table`."""
    parts: list[str | np.ndarray] = [
        repr([getattr(table, name) for name in TABLE_METADATA]),
        table.y.astype(np.int64),
        "" if table.groups is None else table.groups.astype(np.int64),
    ]
    parts.append(repr(table.X.columns.tolist()))
    for name in get_categorical_names(table.X):
        categorical = table.X[name].array
        parts += [repr((name, categorical.categories.tolist())), categorical.codes.astype(np.int64)]
    names = get_numeric_names(table.X)
    batch_size = max(1, MAX_BATCH_CELLS // len(table.y))
    for start in range(0, len(names), batch_size):
        parts.append(
            compute_digest(extract_numeric_values(table.X, names[start : start + batch_size]))
        )
    return compute_digest(*parts)


class Fingerprinter:
    """A calculator of code fingerprints.

    Project modules are hashed with their transitive imports; libraries contribute their versions.
    """

    def __init__(self) -> None:
        self.versions = {"python": platform.python_version(), "augbench": version("augbench")}
        """The version of every library encountered so far, and the device if one is JAX."""
        self.source_digests: dict[str, str] = {}
        """The digest of each traversed installed module, which cluster workers must match."""
        self._distributions = map_modules_to_distributions()
        self._library_fingerprints: dict[str, str] = {}
        self._find_source = functools.cache(find_source)
        self._class_fingerprints: dict[type, str] = {}
        self._parsed_modules: dict[tuple[str, frozenset[str]], tuple[str, set[str]]] = {}

    def hash_component(self, component: Component) -> str:
        """Return the fingerprint of a component's class, parameters and required modules."""
        module_names = [*_PLUGIN_API_MODULES, *component.requires]
        if isinstance(component, LibraryClassifier):
            module_names.append(component.estimator.rpartition(".")[0])
        # Sort the parameters, since their order cannot affect the result.
        parameters = self._hash_value(dict(sorted(_get_parameters(component).items())))
        return compute_digest(
            self.hash_class(type(component)), parameters, *map(self._hash_module, module_names)
        )

    def hash_class(self, cls: type) -> str:
        """Return the memoized fingerprint of `cls` and the code that it imports."""
        if cls not in self._class_fingerprints:
            self._class_fingerprints[cls] = self._compute_class_hash(cls)
        return self._class_fingerprints[cls]

    def _compute_class_hash(self, cls: type) -> str:
        module = self._find_source(cls.__module__)
        name = f"{cls.__module__}.{cls.__qualname__}"
        needs_source_hash = (
            issubclass(cls, Component) or get_top_level_name(cls.__module__) == "bench"
        )
        if "<locals>" in name or cls.__module__ == "__main__":
            return self._hash_pickle(cls)
        if module is None or (module.is_library and not needs_source_hash):
            return compute_digest(
                name,
                self._resolve_library_versions(get_top_level_name(name)),
                module.source if module else "",
            )
        return compute_digest(
            name, *self._hash_import_closure(module, _find_unrelated_components(cls))
        )

    def _hash_module(self, name: str) -> str:
        module = self._find_source(name)
        if module is None or module.is_library:
            return self._resolve_library_versions(get_top_level_name(name))
        return compute_digest(*self._hash_import_closure(module, frozenset()))

    def _hash_import_closure(
        self, start_module: LocalModule, ignored_classes: frozenset[str]
    ) -> list[str]:
        """Return the name and fingerprint of `start_module` and each transitive import."""
        fingerprints = {start_module.name: ""}
        pending = [(start_module, ignored_classes)]
        while pending:
            module, skipped_classes = pending.pop()
            fingerprints[module.name], imports = self._parse_module(module, skipped_classes)
            for name in imports - fingerprints.keys():
                top_package = get_top_level_name(name)
                if top_package == "bench" != get_top_level_name(start_module.name):
                    continue  # Covered by the task's fingerprint and `_PLUGIN_API_MODULES`.
                # A namespace package has no source file.
                root = self._find_source(top_package) or self._find_source(name)
                if top_package != get_top_level_name(start_module.name) and (
                    root is None or root.is_library
                ):
                    fingerprints[top_package] = self._resolve_library_versions(top_package)
                elif source := self._find_source(name):
                    fingerprints[name] = ""
                    pending.append((source, frozenset()))
        return [f"{name} {value}" for name, value in sorted(fingerprints.items())]

    def _parse_module(
        self, module: LocalModule, ignored_classes: frozenset[str]
    ) -> tuple[str, set[str]]:
        """Return the digest of a module's code and the names of the modules that it imports."""
        if (module.name, ignored_classes) not in self._parsed_modules:
            is_builtin = get_top_level_name(module.name) in BUILTIN_PACKAGES
            code, tree = (
                _parse_builtin_module(module)
                if is_builtin
                else _parse_plugin_module(module, ignored_classes)
            )
            imports = find_imported_modules(tree, module.package)
            summary = (
                compute_digest(code, get_loaded_revision(module)),
                imports - _PROCESS_LIBRARIES if is_builtin else imports,
            )
            if not module.is_snapshot:
                self.source_digests[module.name] = compute_source_digest(module.name)
            self._parsed_modules[module.name, ignored_classes] = summary
        return self._parsed_modules[module.name, ignored_classes]

    def _resolve_library_versions(self, top_package: str) -> str:
        if top_package not in self._library_fingerprints:
            # Reversed, so that the first of duplicate distributions, which Python imports, wins.
            metadata_records = [
                distribution.metadata
                for distribution in reversed(self._distributions.get(top_package, ()))
            ]
            versions = {metadata["Name"]: metadata["Version"] for metadata in metadata_records}
            if top_package == "jax":
                versions[JAX_DEVICE_KEY] = detect_jax_device()
            self.versions.update(versions)
            self._library_fingerprints[top_package] = " ".join(
                map("==".join, sorted(versions.items()))
            )
        return self._library_fingerprints[top_package]

    def _hash_value(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if isinstance(value, Mapping):
            # Preserve the insertion order, which a plugin can observe.
            return repr(
                [(self._hash_value(key), self._hash_value(item)) for key, item in value.items()]
            )
        if isinstance(value, list | tuple):
            return repr([self._hash_value(item) for item in value])
        if isinstance(value, set | frozenset):
            return repr(sorted(map(self._hash_value, value)))
        if isinstance(value, Path):
            return _hash_path(value)
        if isinstance(value, Component):
            return self.hash_component(value)
        if isinstance(value, type):
            return self.hash_class(value)
        return self._hash_pickle(value)

    def _hash_pickle(self, value: Any) -> str:
        """Return a digest of an object's state and of the modules that its pickle references."""
        pickler = _ReferenceCollector(buffer := io.BytesIO())
        pickler.dump(value)
        return compute_digest(buffer.getvalue(), *map(self._hash_module, sorted(pickler.modules)))


def _get_parameters(component: Component) -> dict[str, Any]:
    parameters = dict(component)
    if isinstance(component, EstimatorAdapter):
        parameters["params"] = dict(sorted(component.params.items()))
    return parameters


def _hash_path(path: Path) -> str:
    """Return a fingerprint of a file's content, or of a directory's names and contents."""
    if not path.is_dir():
        return f"{path.name} {compute_state('file', str(path))}" if path.exists() else str(path)
    parts = []
    visited = set()
    for directory, subdirectories, file_names in os.walk(path, followlinks=True):
        if "CACHEDIR.TAG" in file_names or (resolved_path := Path(directory).resolve()) in visited:
            subdirectories.clear()
            continue
        visited.add(resolved_path)
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__", ".git"})
        parts.append(Path(directory).relative_to(path).as_posix())
        parts += [_hash_path(Path(directory, name)) for name in sorted(file_names)]
    return compute_digest(*parts)


class _ReferenceCollector(cloudpickle.Pickler):
    """A pickler that records the modules of the classes and functions that it serializes."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value):
            name = value.__name__ if inspect.ismodule(value) else value.__module__
            if name and get_top_level_name(name) not in sys.stdlib_module_names:
                self.modules.add(name)
        return super().reducer_override(value)


def _parse_builtin_module(module: LocalModule) -> tuple[bytes, ast.Module]:
    """Return the source and a tree of its imports only; a full parse would slow every startup."""
    return module.source, ast.parse(b"\n".join(_IMPORT_PATTERN.findall(module.source)))


def _parse_plugin_module(
    module: LocalModule, ignored_classes: frozenset[str]
) -> tuple[str, ast.Module]:
    """Return a dump and the syntax tree of `module`, without `ignored_classes` or comments."""
    tree = _remove_unreferenced_classes(ast.parse(module.source), ignored_classes)
    return ast.dump(tree) + (
        format_installed_distributions() if _has_dynamic_imports(tree) else ""
    ), tree


def _has_dynamic_imports(tree: ast.AST) -> bool:
    """Return whether `tree` may import any library; its local files are tracked on load."""
    for node in ast.walk(tree):
        name = getattr(node, "attr", None) or getattr(node, "id", None)
        if name in _DYNAMIC_IMPORT_FUNCTIONS or (
            name == "path" and ast.unparse(node) == "sys.path"
        ):
            return True
    return False


def _find_unrelated_components(cls: type) -> frozenset[str]:
    return frozenset(
        name
        for name, value in vars(sys.modules[cls.__module__]).items()
        if inspect.isclass(value) and issubclass(value, Component) and value not in cls.__mro__
    )


def _remove_unreferenced_classes(tree: ast.Module, names: frozenset[str]) -> ast.Module:
    """Remove the classes in `names` that the remaining code does not reference.

    Editing one plugin then does not invalidate the results of others in the same file.
    """
    while names:
        statements = [
            node
            for node in tree.body
            if not (isinstance(node, ast.ClassDef) and node.name in names)
        ]
        pruned = ast.Module(statements, [])
        referenced_names = {
            node.id for node in ast.walk(pruned) if isinstance(node, ast.Name)
        } & names
        if not referenced_names:
            return pruned
        names -= referenced_names
    return tree

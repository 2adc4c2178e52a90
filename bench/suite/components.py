"""Construction of validated components from an entry's `use` and `params`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from bench.components.adapters.estimator import (
    ClassifierAdapter,
    NestedObjectAdapter,
    get_source_class,
    get_source_name,
)
from bench.components.adapters.function_metric import build_function_metric
from bench.components.adapters.sampler import SamplerAdapter
from bench.components.augmenter import Augmenter
from bench.components.base import Component
from bench.components.classifier import Classifier
from bench.components.imports import import_dotted_name
from bench.components.install_hints import get_install_hint
from bench.components.metric import Metric
from bench.components.registry import ALL_KINDS, Registry
from bench.errors import InputError, format_suggestion
from bench.metrics.registry import METRICS
from bench.suite.errors import ErrorCollector, add_error_path, validate_model
from bench.tracking import (
    LocalModule,
    get_top_level_name,
    install_modules,
    read_local_module,
    read_plugin_file,
    reset_if_stale,
    track_imports,
)

_ADAPTERS_BY_KIND = {
    "augmenter": SamplerAdapter,
    "classifier": ClassifierAdapter,
    "part": NestedObjectAdapter,
}
_NESTED_KEYS = ("use", "params", "label")


class ComponentLoader:
    """A loader of components from the registry and from one suite's local modules."""

    def __init__(self, directory: Path, plugins: Iterable[Path], uses: Iterable[Any] = ()) -> None:
        self.directory = directory
        self.local_modules: list[LocalModule] = []
        """Extended whenever a dotted name resolves to a module in the suite's directory."""
        reset_if_stale(directory)
        collector = ErrorCollector()
        plugin_files = []
        for index, path in enumerate(plugins):
            with collector.collect_errors("plugins", index):
                plugin_files.append((index, path, self._add_snapshot(path)))
        collector.raise_errors()
        install_modules(self.local_modules)
        self.registry = Registry()
        for index, path, module_name in plugin_files:
            with collector.collect_errors("plugins", index), track_imports():
                self.registry.register_file(module_name, str(path))
                self._validate_metric_names(str(path))
        collector.raise_errors()

    def resolve_source(self, kind: str, use: Any) -> Any:
        """Return the component class, third-party class or instance that `use` refers to."""
        if use is None or isinstance(use, int | float | list):
            raise InputError(f"expected the {kind}'s name, not {use!r}.")
        if isinstance(use, str):
            is_registered = any(entry.cls.name == use for entry in self.registry.entries)
            if kind == "dataset" and not is_registered and (self.directory / use).is_file():
                raise InputError(f"{use!r} is a file. Write `- path: {use}`, with its `target`.")
            if is_registered or "." not in use:
                use = self.registry.get_class(kind, use)
            else:
                use = self._import_member(use, "class")
        needs_adapter = kind in _ADAPTERS_BY_KIND and not issubclass(
            get_source_class(use), Component
        )
        if not needs_adapter and not issubclass(get_source_class(use), ALL_KINDS[kind]):
            raise InputError(f"{get_source_class(use).__name__} cannot be listed under `{kind}s`.")
        return use

    def build_component(
        self, kind: str, source: Any, params: dict[str, Any], balance: float | None = None
    ) -> Any:
        """Build and validate a component.

        Args:
            kind: A key of `ALL_KINDS`, or "part" for an object nested in another's parameters.
            source: The result of `resolve_source`.
            params: The parameters, which may contain nested entries.
            balance: The value for a resampler's `balance` field, if any.
        """
        amount_params = {} if balance is None else {"balance": balance}
        cls = get_source_class(source)
        params = dict(self._build_nested_params(cls, params))
        if not issubclass(cls, Component):
            component = _ADAPTERS_BY_KIND[kind](source=source, params=params, **amount_params)
        else:
            instance_params = {} if source is cls else dict(source)
            component = validate_model(
                cls, {**instance_params, **params, **amount_params}, get_source_name(source)
            )
            resolved_paths = {
                key: self._resolve_nested_paths(value)
                for key, value in component
                if _contains_path(value)
            }
            component = component.model_copy(update=resolved_paths).resolve_paths(self.directory)
        try:
            component.check()
        except Exception as error:
            if hint := get_install_hint(error):
                raise InputError(f"{get_source_name(source)} cannot run: {hint}") from None
            raise
        return component

    def load_metric(self, name: str) -> Metric:
        """Return a plugin metric by its name, or a metric class or function by its dotted name."""
        registered_names = [entry.cls.name for entry in self.registry.list_entries("metric")]
        if name in registered_names:
            return self.build_component("metric", self.registry.get_class("metric", name), {})
        if "." not in name:
            hint = (
                format_suggestion(name, [*METRICS, *registered_names])
                or " `bench list metrics` shows all."
            )
            raise InputError(f"unknown metric {name!r}.{hint}")
        imported = self._import_member(name, "function")
        if isinstance(imported, type):
            return self.build_component("metric", self.resolve_source("metric", imported), {})
        return build_function_metric(imported, name)

    def resolve_path(self, path: Path) -> Path:
        """Resolve `path` against the suite's directory."""
        # A suite written on Windows must also run elsewhere.
        return self.directory / Path(str(path).replace("\\", "/")).expanduser()

    def _validate_metric_names(self, origin: str) -> None:
        for entry in self.registry.list_entries("metric"):
            if entry.origin == origin and entry.cls.name in METRICS:
                raise InputError(f"{entry.cls.name!r} is a built-in metric. Rename {origin}'s.")

    def _resolve_nested_paths(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolve_nested_paths(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._resolve_nested_paths, value))
        return self.resolve_path(value) if isinstance(value, Path) else value

    def _build_nested_params(self, cls: type, params: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yield the items of `params` with nested entries built.

        A plugin's field accepts entries if its type is a component. A library's parameter accepts
        any mapping with `use`.
        """
        fields = cls.model_fields if issubclass(cls, Component) else {}
        for name, value in params.items():
            with add_error_path(name):
                if name not in fields:
                    value = self._build_nested_objects(value)
                elif kind := _get_component_kind(fields[name].annotation):
                    value = self._build_entries(kind, value)
            yield name, value

    def _build_entries(self, kind: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(self._convert_items(enumerate(value), self._build_entries, kind).values())
        return None if value is None else self._build_nested_entry(kind, value)

    def _build_nested_objects(self, value: Any) -> Any:
        if type(value) is dict and "use" in value:
            return self._build_nested_entry("part", value)
        if type(value) is dict:
            return self._convert_items(value.items(), self._build_nested_objects)
        if type(value) in (list, tuple):
            return type(value)(
                self._convert_items(enumerate(value), self._build_nested_objects).values()
            )
        return value

    def _convert_items(
        self, items: Iterable[tuple[Any, Any]], convert: Any, *leading_args: str
    ) -> dict[Any, Any]:
        """Apply `convert` to each item, adding the item's key to the path of any error."""
        converted = {}
        for key, item in items:
            with add_error_path(key):
                converted[key] = convert(*leading_args, item)
        return converted

    def _build_nested_entry(self, kind: str, entry: Any) -> Component:
        entry = entry if isinstance(entry, dict) else {"use": entry}
        for key in entry:
            if key not in _NESTED_KEYS:
                raise InputError(f"a nested entry takes `use` and `params`, not `{key}`.", (key,))
        params = entry.get("params") or {}
        if not isinstance(params, dict):
            raise InputError("`params` should be `key: value` lines.", ("params",))
        source = self.resolve_source("classifier" if kind == "part" else kind, entry.get("use"))
        with add_error_path("params"):
            return self.build_component(kind, source, params)

    def _import_member(self, dotted_name: str, expected_kind: str) -> Any:
        module_name, _, name = dotted_name.rpartition(".")
        if get_top_level_name(dotted_name).isidentifier():
            self._add_snapshot(get_top_level_name(dotted_name))
            install_modules(self.local_modules)
        try:
            with track_imports():
                module = import_dotted_name(module_name)
        except (Exception, SystemExit) as error:
            reason = get_install_hint(error) or f"{type(error).__name__}: {error}"
            raise InputError(f"cannot import {dotted_name!r}: {reason}") from None

        def is_expected_kind(member_name: str) -> bool:
            value = getattr(module, member_name, None)
            return isinstance(value, type) if expected_kind == "class" else callable(value)

        if not is_expected_kind(name):
            candidate_names = [
                member_name
                for member_name in dir(module)
                if member_name[:1].isupper() or expected_kind != "class"
            ]
            hint = format_suggestion(name, candidate_names)
            raise InputError(f"{module_name} has no {expected_kind} {name!r}.{hint}")
        return getattr(module, name)

    def _add_snapshot(self, source: Path | str) -> str:
        """Snapshot a plugin file or local module with its imports, and return its module name."""
        modules_by_name = {module.name: module for module in self.local_modules}
        if source in modules_by_name:
            return str(source)
        try:
            if isinstance(source, Path):
                modules = read_plugin_file(self.resolve_path(source))
            else:
                modules = read_local_module(self.directory, source)
        except OSError as error:
            raise InputError(f"cannot read the plugin file {source}: {error.strerror}.") from None
        except SyntaxError as error:
            raise InputError(f"{error.filename}:{error.lineno}: {error.msg}.") from None
        for module in modules:
            if module.name not in modules_by_name:
                self.local_modules.append(module)
            elif modules_by_name[module.name].source != module.source:
                raise InputError(
                    f"{module.path} and {modules_by_name[module.name].path} "
                    f"have the same module name. "
                    "Rename one."
                )
        return modules[0].name if modules else ""


def _contains_path(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return any(map(_contains_path, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Path)


def _get_component_kind(annotation: Any) -> str:
    """Return the component kind that a field with this annotation holds, or ""."""
    if annotation in (Classifier, Augmenter):
        return "classifier" if annotation is Classifier else "augmenter"
    return next(filter(None, map(_get_component_kind, get_args(annotation))), "")

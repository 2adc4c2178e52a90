"""The registry of the components that a suite can name."""

import importlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from types import ModuleType

import pluggy

from bench.components import hooks
from bench.components.augmenter import Augmenter
from bench.components.base import Component, Dataset
from bench.components.classifier import Classifier
from bench.components.install_hints import INSTALL_COMMANDS
from bench.components.metric import Metric
from bench.errors import InputError, format_suggestion

ENTRY_KINDS: dict[str, type[Component]] = {
    "dataset": Dataset,
    "augmenter": Augmenter,
    "classifier": Classifier,
}
"""The kinds that a suite lists as entries, with `use` and `params`."""
ALL_KINDS: dict[str, type[Component]] = {**ENTRY_KINDS, "metric": Metric}


@dataclass(frozen=True)
class RegistryEntry:
    """A component class, with its kind and the package or file that defines it."""

    cls: type[Component]
    kind: str
    origin: str

    @property
    def unavailable_reason(self) -> str:
        """The reason why the component cannot be used, or "" if it can."""
        if self.cls.withdrawal_reason:
            return self.cls.withdrawal_reason
        if missing_modules := [name for name in self.cls.requires if find_spec(name) is None]:
            # A module's name may differ from its package's, so never derive a command from it.
            command = self.cls.install_command or INSTALL_COMMANDS.get(missing_modules[0])
            remedy = f": {command}" if command else "."
            return f"needs {missing_modules[0]}, which is not installed{remedy}"
        if inspect.isabstract(self.cls):
            return f"does not define {', '.join(sorted(self.cls.__abstractmethods__))}()"
        return ""


class Registry:
    """The components of the installed plugin packages and of added plugin files."""

    def __init__(self) -> None:
        self.entries: list[RegistryEntry] = []
        self.load_errors: dict[str, str] = {}
        """The error of each package that failed to load. Other packages remain usable."""
        for entry_point in entry_points(group="bench.plugins"):
            origin = (
                f"{entry_point.dist.name} {entry_point.dist.version}"
                if entry_point.dist
                else entry_point.name
            )
            if load_error := self._register_module(entry_point.load, origin):
                self.load_errors[origin] = load_error

    def list_entries(self, kind: str) -> list[RegistryEntry]:
        """Return the entries of `kind` that are not withdrawn, sorted by name."""
        entries = (
            entry
            for entry in self.entries
            if entry.kind == kind and not entry.cls.withdrawal_reason
        )
        return sorted(entries, key=lambda entry: entry.cls.name)

    def register_file(self, module_name: str, origin: str) -> None:
        """Import a plugin file's module and register its components, or raise `InputError`."""
        if load_error := self._register_module(
            lambda: importlib.import_module(module_name), origin
        ):
            raise InputError(f"the plugin file {origin} cannot be loaded: {load_error}")

    def get_class(self, kind: str, name: str) -> type[Component]:
        """Return the component class with this `kind` and `name`.

        Raises:
            InputError: The name is unknown or ambiguous, or the component is unavailable.
        """
        matches = [entry for entry in self.entries if entry.kind == kind and entry.cls.name == name]
        if not matches:
            raise InputError(self._format_unknown_name(kind, name))
        if len(matches) > 1:
            definitions = " and ".join(
                f"{entry.cls.__qualname__} in {entry.origin}" for entry in matches
            )
            raise InputError(
                f"two {kind}s are named {name!r}: {definitions}. Rename or remove one."
            )
        if reason := matches[0].unavailable_reason:
            raise InputError(f"{kind} {name!r} {reason}")
        return matches[0].cls

    def _register_module(self, load_module: Callable[[], ModuleType], origin: str) -> str:
        """Register a module's components. Return the error message if that fails, else ""."""
        try:
            new_entries = [
                RegistryEntry(cls, _get_kind(cls), origin)
                for cls in _collect_components(load_module())
            ]
        except (Exception, SystemExit) as error:
            return f"{type(error).__name__}: {error}"
        registered_classes = {entry.cls for entry in self.entries}
        self.entries += [entry for entry in new_entries if entry.cls not in registered_classes]
        return ""

    def _format_unknown_name(self, kind: str, name: str) -> str:
        hint = format_suggestion(name, (entry.cls.name for entry in self.list_entries(kind)))
        for entry in self.entries:
            if entry.cls.name == name:
                hint = f" It belongs under `{entry.kind}s`."
        load_errors = "".join(
            f" {origin} failed to load: {reason}." for origin, reason in self.load_errors.items()
        )
        return f"unknown {kind} {name!r}.{hint} `bench list {kind}s` shows all.{load_errors}"


def _collect_components(module: ModuleType) -> Iterable[type[Component]]:
    # One manager per package, so that an exception in one hook does not affect other packages.
    manager = pluggy.PluginManager("bench")
    manager.add_hookspecs(hooks)
    manager.register(module)
    hook_results = manager.hook.bench_components()
    return dict.fromkeys(hook_results[0] if hook_results else hooks.find_components(module))


def _get_kind(cls: type[Component]) -> str:
    for kind, base in ALL_KINDS.items():
        if inspect.isclass(cls) and issubclass(cls, base) and getattr(cls, "name", None):
            return kind
    raise TypeError(f"{cls!r} must subclass one of bench's base classes and set `name`")

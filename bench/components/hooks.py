"""The one hook through which a package lists its components."""

import inspect
from types import ModuleType

import pluggy

from bench.components.base import Component

hookspec = pluggy.HookspecMarker("bench")
hookimpl = pluggy.HookimplMarker("bench")
"""The decorator of a module's `bench_components()`, which returns the classes to register."""


@hookspec
def bench_components() -> list[type[Component]]:
    """Return the component classes to register. The default is `find_components`."""
    raise NotImplementedError


def find_components(module: ModuleType) -> list[type[Component]]:
    """Return the named component classes that `module`, or a module of its package, defines."""
    package = module.__name__.partition(".")[0] if hasattr(module, "__path__") else None
    return [
        cls
        for cls in dict.fromkeys(value for value in vars(module).values() if inspect.isclass(value))
        if issubclass(cls, Component)
        and "name" in vars(cls)
        and (cls.__module__ == module.__name__ or cls.__module__.split(".")[0] == package)
    ]

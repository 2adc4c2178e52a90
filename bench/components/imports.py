"""Utilities to import dotted names and inspect signatures."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def import_dotted_name(name: str) -> Any:
    """Import a module or a module attribute. Unlike `pkgutil`, preserve the original error."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        parent_name, _, attribute_name = name.rpartition(".")
        is_module_missing = parent_name and f"{name}.".startswith(f"{error.name}.")
        if not is_module_missing or not hasattr(
            parent := import_dotted_name(parent_name), attribute_name
        ):
            raise
        return getattr(parent, attribute_name)


def get_signature_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of `function` without evaluating its annotations.

    Annotations may refer to names that are imported only under `TYPE_CHECKING`.
    """
    return inspect.signature(function, annotation_format=Format.STRING).parameters

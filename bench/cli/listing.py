"""The text of `bench list`."""

import inspect
from collections import Counter
from collections.abc import Mapping

from bench.components.base import Component
from bench.components.library_classifier import LibraryClassifier
from bench.components.registry import ALL_KINDS, Registry, RegistryEntry
from bench.errors import InputError, format_suggestion


def format_listing(
    registry: Registry, query: str | None, builtin_metric_titles: Mapping[str, str] = {}
) -> str:
    """Return the text of `bench list`.

    Args:
        registry: The registered components.
        query: A component kind, a component name, or None to list everything.
        builtin_metric_titles: The title of each built-in metric, by name.
    """
    if matches := [entry for entry in registry.entries if entry.cls.name == query]:
        return "\n\n".join(map(_format_details, matches))
    if query and query in builtin_metric_titles:
        return f"{query}: built-in metric\n\n{builtin_metric_titles[query]}"
    kinds = [kind for kind in ALL_KINDS if query in (None, kind, f"{kind}s")]
    if not kinds:
        names = [*(f"{kind}s" for kind in ALL_KINDS), *builtin_metric_titles]
        names += [entry.cls.name for kind in ALL_KINDS for entry in registry.list_entries(kind)]
        message = f"nothing is named {query!r}.{format_suggestion(query, names)}"
        raise InputError("\n".join([message, *_format_load_errors(registry)]))
    sections = [
        _format_overview(kind, registry, builtin_metric_titles if kind == "metric" else {})
        for kind in kinds
    ]
    footer = "`bench list NAME` shows a plugin's parameters."
    return "\n\n".join([*sections, *_format_load_errors(registry), footer])


def _format_overview(kind: str, registry: Registry, builtin_titles: Mapping[str, str]) -> str:
    entries = registry.list_entries(kind)
    name_counts = Counter([*builtin_titles, *(entry.cls.name for entry in entries)])
    width = max(map(len, name_counts), default=0)
    lines = [f"{kind}s", *(f"  {name:<{width}}  {title}" for name, title in builtin_titles.items())]
    for entry in entries:
        summary = _get_description(entry).partition("\n")[0]
        lines.append(f"  {entry.cls.name:<{width}}  {summary} [{entry.origin}]")
        name_conflict = "another plugin has this name" if name_counts[entry.cls.name] > 1 else ""
        if unavailable_reason := entry.unavailable_reason or name_conflict:
            lines.append(f"  {'':<{width}}  unavailable: {unavailable_reason}")
    return "\n".join(lines)


def _format_details(entry: RegistryEntry) -> str:
    cls = entry.cls
    lines = [f"{cls.name}: {entry.kind} from {entry.origin}", "", _get_description(entry), ""]
    if entry.unavailable_reason:
        lines.append(f"Unavailable: {entry.unavailable_reason}")
    for name, field in cls.model_fields.items():
        default = field.get_default(call_default_factory=True)
        default_text = (
            "(required)"
            if field.is_required()
            else f"= {default.name if isinstance(default, Component) else repr(default)}"
        )
        lines.append(f"  {name} {default_text}  {field.description or ''}".rstrip())
    if issubclass(cls, LibraryClassifier):
        lines += [f"  {name} = {default!r}" for name, default in cls.defaults.items()]
        lines.append(f"  and every parameter of {cls.estimator}")
    elif not cls.model_fields:
        lines.append("  No parameters.")
    return "\n".join([*lines, "", cls.citation]).rstrip()


def _get_description(entry: RegistryEntry) -> str:
    return inspect.cleandoc(entry.cls.__doc__ or entry.cls.title)


def _format_load_errors(registry: Registry) -> list[str]:
    return [f"{origin} failed to load: {reason}" for origin, reason in registry.load_errors.items()]

"""Application of `--set` and `--only` to a suite document."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.errors import ErrorPath, InputError, format_suggestion
from bench.suite.document import SuiteDocument
from bench.suite.extends import MergedDocument, resolve_extends
from bench.suite.fields import SuiteSection, as_list
from bench.suite.models import Subset, Suite

_ENTRY_LIST_KEYS = ("datasets", "augmenters", "classifiers", "chain")


@dataclass(frozen=True)
class OverriddenDocument(MergedDocument):
    """A suite document with settings from the command line."""

    options: dict[ErrorPath, str] = field(default_factory=dict)
    """The command-line option that set each path."""

    def _format_location(self, error_path: ErrorPath) -> str:
        for path, option in reversed(self.options.items()):
            # The error may concern the whole section, as when `folds` conflicts with `holdout`.
            if error_path[: len(path)] == path or (error_path and error_path == path[:-1]):
                return option
        return super()._format_location(error_path)


def parse_subset(conditions: Sequence[str]) -> dict[str, list[str]]:
    """Convert `KIND=LABEL` arguments to the settings of the suite key `only`."""
    settings: dict[str, list[str]] = {}
    for condition in dict.fromkeys(conditions):
        kind, _, label = condition.partition("=")
        if kind not in Subset.model_fields or not label:
            raise InputError(
                f"--only expects KIND=LABEL, not {condition!r}. "
                f"The kinds are: {', '.join(Subset.model_fields)}."
            )
        settings.setdefault(f"only.{kind}", []).append(label)
    return settings


def apply_overrides(document: SuiteDocument, settings: Mapping[str, Any]) -> SuiteDocument:
    """Return `document`, merged with the suites that it extends, with `settings` applied.

    Args:
        document: A suite as it was read.
        settings: The new value of each dotted key. In a list, a segment is an index from 0, or an
            entry's `label` or `use`.

    Raises:
        InputError: A key passes through a missing entry or a scalar value.
    """
    if settings and document.path and document.is_shipped:
        # Paths on the command line must refer to the working directory, not to the package.
        stem = document.path.stem
        document = SuiteDocument({"name": document.content.get("name", stem), "extends": stem})
    if settings and isinstance(document.content, Suite):
        document = SuiteDocument(_get_explicit_fields(document.content))
    merged = resolve_extends(document)
    if not settings or not isinstance(merged.content, dict):
        return merged
    content = merged.content
    origins = merged.origins if isinstance(merged, MergedDocument) else {}
    options = {}
    for key, value in settings.items():
        segments = key.split(".")
        option = "--only" if segments[0] == "only" else f"--set {key}"
        if segments[0] == "extends":
            raise InputError(f"{option}: `extends` can be set only in a suite file.")
        try:
            content, path = _replace_value(content, segments, value)
        except InputError as error:
            raise InputError(f"{option}: {error}") from None
        options[path] = option
        # An inherited entry's paths are relative to its origin, which must not be the package.
        origins = {
            name: origin
            for name, origin in origins.items()
            if name[: len(path)] != path and not (name == path[:2] and origin.document.is_shipped)
        }
    changes = {path[0]: content[path[0]] for path in options}
    # `extends` concatenates lists, so only the merged content can express a changed list.
    has_changed_list = any(isinstance(merged.content.get(key), list) for key in changes)
    original_content = content if has_changed_list else document.content | changes
    return OverriddenDocument(
        content, merged.path, merged.root, origins, original_content, options=options
    )


def _get_explicit_fields(value: Any) -> Any:
    """Convert suite models to the dicts that they were built from."""
    if isinstance(value, SuiteSection):
        return {key: _get_explicit_fields(getattr(value, key)) for key in value.model_fields_set}
    return list(map(_get_explicit_fields, value)) if isinstance(value, list) else value


def _replace_value(
    container: Any, segments: list[str], value: Any, is_entry_list: bool = False
) -> tuple[Any, ErrorPath]:
    """Return a copy of `container` with `value` at `segments`, and the path of that value."""
    if not segments:
        return value, ()
    segment, *remaining = segments
    if is_entry_list or isinstance(container, list):
        items = [] if container is None else as_list(container)
        index = _find_item_index(items, segment)
        item = items[index]
        if is_entry_list and not isinstance(item, dict):
            item = {"use": item}
        items[index], path = _replace_value(item, remaining, value)
        return items, (index, *path)
    if not isinstance(container, dict | None):
        raise InputError(f"{container!r} has no key {segment!r}. Set the whole value instead.")
    mapping = dict(container or {})
    mapping[segment], path = _replace_value(
        mapping.get(segment), remaining, value, segment in _ENTRY_LIST_KEYS
    )
    return mapping, (segment, *path)


def _find_item_index(items: list[Any], segment: str) -> int:
    if segment.isdecimal() and int(segment) < len(items):
        return int(segment)
    names = [
        str(item.get("label") or item.get("use") or item.get("name") or index)
        if isinstance(item, dict)
        else str(item)
        for index, item in enumerate(items)
    ]
    if names.count(segment) > 1:
        raise InputError(f"several entries are named {segment!r}. Use an index from 0.")
    if segment not in names:
        hint = format_suggestion(segment, names) or f" There are: {', '.join(names) or 'none'}."
        raise InputError(f"the list has no entry {segment!r}.{hint}")
    return names.index(segment)

"""Suite inheritance through `extends`: lists are concatenated and other keys are replaced."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from bench.errors import ErrorPath, InputError
from bench.suite.document import SuiteDocument, read_document
from bench.suite.fields import as_list
from bench.suite.models import Suite

MAX_INHERITANCE_DEPTH = 20
_LIST_KEYS = ("plugins", "datasets", "augmenters", "classifiers", "metrics", "thresholds")


class SettingOrigin(NamedTuple):
    """The document that defines a setting, and the setting's path in it."""

    document: SuiteDocument
    key: ErrorPath


@dataclass(frozen=True)
class MergedDocument(SuiteDocument):
    """A suite document merged with the documents that it extends."""

    origins: dict[ErrorPath, SettingOrigin] = field(default_factory=dict)
    """The origin of each key and of each list item."""
    original_content: Any = None
    """The content before anything was inherited."""

    def _format_location(self, error_path: ErrorPath) -> str:
        for length in (2, 1):
            if origin := self.origins.get(error_path[:length]):
                return origin.document._format_location((*origin.key, *error_path[length:]))
        return super()._format_location(error_path)


def resolve_extends(
    document: SuiteDocument, descendant_paths: tuple[Path, ...] = ()
) -> SuiteDocument:
    """Return `document` merged with the suites that it extends, except for their `name`."""
    content = document.content
    if isinstance(content, Suite) and content.extends:
        content = {key: getattr(content, key) for key in content.model_fields_set}
    if not isinstance(content, dict) or content.get("extends") is None:
        return document
    inheritance_chain = (*descendant_paths, *([document.path.resolve()] if document.path else []))
    parent = resolve_extends(
        _read_parent(document, content["extends"], inheritance_chain), inheritance_chain
    )
    merged = MergedDocument({}, document.path, document.root, original_content=content)
    inherited = {
        key: _resolve_setting_paths(key, value, parent.directory)
        for key, value in parent.content.items()
        if key not in ("name", "folder")
    }
    for source, settings in ((parent, inherited), (document, content)):
        for key, value in settings.items():
            if key != "extends" and value is not None:
                _merge_setting(merged, key, value, source)
    return merged


def get_entry_directory(document: SuiteDocument, key: str, index: int) -> Path:
    """Return the directory of the suite that defines item `index` of the list `key`."""
    if isinstance(document, MergedDocument) and (origin := document.origins.get((key, index))):
        return get_entry_directory(origin.document, *origin.key)  # type: ignore[arg-type]
    return document.directory


def get_portable_content(document: SuiteDocument) -> Any:
    """Return the merged content, or the original if an ancestor is in another directory.

    Shipped suites are exempt, since they are available everywhere.
    """
    if not isinstance(document, MergedDocument):
        return document.content
    has_single_directory = all(
        ancestor.is_shipped or ancestor.directory.resolve() == document.directory.resolve()
        for ancestor in iter_ancestors(document)
    )
    return document.content if has_single_directory else document.original_content


def iter_ancestors(document: SuiteDocument) -> Iterator[SuiteDocument]:
    """Yield the documents that were merged into `document`."""
    if isinstance(document, MergedDocument):
        for source in {
            id(origin.document): origin.document for origin in document.origins.values()
        }.values():
            yield from (source, *iter_ancestors(source))


def _read_parent(
    document: SuiteDocument, name: Any, inheritance_chain: tuple[Path, ...]
) -> SuiteDocument:
    with document.locate_errors():
        if not isinstance(name, str | Path):
            raise InputError("`extends` takes one suite's name or path.", ("extends",))
        parent_path = Path(str(name).replace("\\", "/")).expanduser()
        local_path = _to_display_path(document.directory) / parent_path
        try:
            parent = read_document(
                local_path if local_path.is_file() else _find_shipped_suite(parent_path, local_path)
            )
        except InputError as error:
            raise InputError(str(error), ("extends",)) from None
        assert parent.path
        if parent.path.resolve() in inheritance_chain:
            cycle = " extends ".join(path.name for path in (*inheritance_chain, parent.path))
            raise InputError(f"the suites extend each other in a cycle: {cycle}.", ("extends",))
        if len(inheritance_chain) > MAX_INHERITANCE_DEPTH:
            raise InputError(
                f"suites may extend others {MAX_INHERITANCE_DEPTH} deep at most.", ("extends",)
            )
        if not isinstance(parent.content, dict):
            raise InputError(f"{parent.path} is not a suite: expected a mapping.", ("extends",))
    return parent


def _to_display_path(directory: Path) -> Path:
    """Return `directory` relative to the working directory if possible, for error messages."""
    return directory.relative_to(Path.cwd()) if directory.is_relative_to(Path.cwd()) else directory


def _find_shipped_suite(path: Path, default: Path) -> Path:
    """Return the shipped suite that `path` names, or `default`.

    The working directory is not searched, so that a suite does not depend on where it is run.
    """
    shipped_path = Path(str(files("bench_suites"))) / f"{path.stem}.yaml"
    matches_name = path in (Path(shipped_path.stem), Path("suites", shipped_path.name))
    return shipped_path if matches_name and shipped_path.is_file() else default


def _merge_setting(merged: MergedDocument, key: str, value: Any, source: SuiteDocument) -> None:
    merged.origins[key,] = SettingOrigin(source, (key,))
    if key not in _LIST_KEYS:
        merged.content[key] = value
        return
    items = merged.content.setdefault(key, [])
    inherited = [item for item in items if _is_plain_data(item)]
    for index, item in enumerate(as_list(value)):
        if not (_is_plain_data(item) and item in inherited):
            merged.origins[key, len(items)] = SettingOrigin(source, (key, index))
            items.append(item)


def _resolve_setting_paths(key: str, value: Any, directory: Path) -> Any:
    """Make the file paths in a setting absolute, so that the extending suite can use them."""

    def resolve_path(path: Any) -> Any:
        return (
            directory / Path(path.replace("\\", "/")).expanduser()
            if isinstance(path, str)
            else path
        )

    def resolve_entry_paths(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        resolvers = {"path": resolve_path, "test": resolve_entry_paths}
        return {
            entry_key: resolvers[entry_key](entry_value) if entry_key in resolvers else entry_value
            for entry_key, entry_value in entry.items()
        }

    if key == "reference" and isinstance(value, str) and Path(resolve_path(value)).is_dir():
        return resolve_path(value)  # Any other value names a shipped reference.
    if key in ("plugins", "datasets") and value is not None:
        return list(map(resolve_path if key == "plugins" else resolve_entry_paths, as_list(value)))
    return resolve_entry_paths(value) if key == "dataset_defaults" else value


def _is_plain_data(item: Any) -> bool:
    """Return whether `item` is comparable. From Python, it may hold a DataFrame or an estimator."""
    if isinstance(item, dict | list):
        return all(map(_is_plain_data, item.values() if isinstance(item, dict) else item))
    return item is None or isinstance(item, str | int | float)

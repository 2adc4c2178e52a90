"""Expansion of a suite's `datasets` entries, and loading of each dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.components.adapters.estimator import get_source_name
from bench.components.base import Dataset
from bench.data.options import TableOptions
from bench.errors import InputError
from bench.suite.classifier_features import read_classifier_tables
from bench.suite.components import ComponentLoader
from bench.suite.errors import ErrorCollector, add_error_path, validate_model
from bench.suite.experiment import ClassifierSpec, LoadedDataset
from bench.suite.file_patterns import expand_file_pattern
from bench.suite.inline_data import join_features_and_target
from bench.suite.models import DatasetDefaults, DatasetEntry


@dataclass(frozen=True)
class DatasetSource:
    """A dataset before it is loaded: a registered dataset, a file or a DataFrame."""

    label: str
    entry_index: int
    options: dict[str, Any]
    """The loading options that the entry or `dataset_defaults` sets."""
    default_keys: frozenset[str]
    """The keys of `options` that come from `dataset_defaults`."""
    component: Dataset | None = None
    table: Any = None
    """Without a component: the path or the DataFrame."""
    is_pattern_match: bool = False

    def needs_download(self) -> bool:
        """Return whether loading would download the data."""
        return self.component is not None and self.component.needs_download()


def list_dataset_sources(
    entry: DatasetEntry, index: int, defaults: DatasetDefaults | None, loader: ComponentLoader
) -> list[DatasetSource]:
    """Return the datasets of the entry at `index`: one, or one for each match of its `path`."""
    options = _get_explicit_options(defaults) | _get_explicit_options(entry)
    if (test := options.get("test")) and test.path:
        options["test"] = test.model_copy(update={"path": loader.resolve_path(test.path)})
    build_source = partial(
        DatasetSource,
        entry_index=index,
        options=options,
        default_keys=frozenset(options.keys() - entry.model_fields_set),
    )
    if entry.use is not None:
        source = loader.resolve_source("dataset", entry.use)
        with add_error_path("params"):
            component = loader.build_component("dataset", source, entry.params)
        label = entry.label or component.get_default_label()
        if component.simulated and "simulated" not in label.casefold():
            label += " (simulated)"
        return [build_source(label, component=component)]
    if entry.path is None:
        frame, target = join_features_and_target(entry.data, options.get("target"))
        return [
            build_source(entry.label or "data", table=frame, options=options | {"target": target})
        ]
    path = loader.resolve_path(entry.path)
    if (matches := expand_file_pattern(path)) is None:
        return [build_source(entry.label or path.name.partition(".")[0] or "data", table=path)]
    return [
        build_source(f"{entry.label or ''} {name}".strip(), table=file, is_pattern_match=True)
        for name, file in matches.items()
    ]


def _get_explicit_options(section: TableOptions | None) -> dict[str, Any]:
    keys = section.model_fields_set if section else ()
    return {key: getattr(section, key) for key in keys if key in TableOptions.model_fields}


def load_dataset(source: DatasetSource, classifiers: Sequence[ClassifierSpec]) -> LoadedDataset:
    """Load a dataset, with any features that `classifiers` read on their own.

    Raises:
        ExceptionGroup: One `InputError` for each data error, with its path in the suite.
    """
    from bench.data.diagnostics import DataValidationError

    collector = ErrorCollector()
    with collector.collect_errors():
        try:
            return _read_dataset(source, classifiers)
        except DataValidationError as error:
            collector.errors += [InputError(item.message, item.key) for item in error.errors]
    errors = [_locate_error(error, source) for error in collector.errors]
    raise ExceptionGroup("the dataset has unresolved errors", errors)


def _locate_error(error: InputError, source: DatasetSource) -> InputError:
    is_default = bool(error.key) and error.key[0] in source.default_keys
    section = ("dataset_defaults",) if is_default else ("datasets", source.entry_index)
    # A line that applies to several datasets does not identify the one at fault.
    prefix = f"{source.label}: " if is_default or source.is_pattern_match else ""
    return InputError(f"{prefix}{error}", (*section, *error.key))


def _read_dataset(source: DatasetSource, classifiers: Sequence[ClassifierSpec]) -> LoadedDataset:
    from bench.data.loading import read_table

    if (dataset := source.component) is None:
        table = source.table
        data, comparator_data = read_classifier_tables(
            partial(read_table, table), validate_model(TableOptions, source.options), classifiers
        )
    else:
        name = get_source_name(dataset)
        default_options = validate_model(TableOptions, dict(dataset.options), name)
        try:
            table = dataset.load()
            table = Path(table) if isinstance(table, str) else table
            data, comparator_data = read_classifier_tables(
                partial(read_table, table, derive=dataset.derive),
                _merge_options(default_options, dict(source.options)),
                classifiers,
            )
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{name} cannot be loaded: {type(error).__name__}: {error}") from error
    path = table if isinstance(table, Path) else None
    return LoadedDataset(source.label, data, dataset, path, comparator_data, source.entry_index)


def _merge_options(default_options: TableOptions, overrides: dict[str, Any]) -> TableOptions:
    """Apply `overrides`. Exclusion lists extend the dataset's own; an empty one replaces it."""
    for key in ("drop", "drop_classes", "allow", "missing"):
        default_value = getattr(default_options, key)
        override_value = overrides.get(key)
        if not default_value or not override_value:
            continue
        if isinstance(default_value, dict) and isinstance(override_value, dict):
            overrides[key] = {
                name: [*default_value.get(name, []), *override_value.get(name, [])]
                for name in default_value | override_value
            }
        elif isinstance(default_value, list) and isinstance(override_value, list):
            overrides[key] = list(dict.fromkeys([*default_value, *override_value]))
        else:
            raise InputError(
                f"`{key}` adds to the dataset's own, {default_value}; use that form.", (key,)
            )
    return default_options.model_copy(update=overrides)

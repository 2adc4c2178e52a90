"""The features that each classifier reads: a comparator's own, and those with non-linear terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bench.data.options import TableOptions
from bench.data.parsing.names import expand_wildcard, resolve_name
from bench.data.tabular_data import TabularData
from bench.errors import ErrorPath, InputError
from bench.pipeline.columns import get_categorical_names
from bench.suite.experiment import ClassifierSpec, LoadedDataset

type TableReader = Callable[[TableOptions], TabularData]


def mark_comparators(classifiers: list[ClassifierSpec]) -> list[ClassifierSpec]:
    """Mark the classifiers that have their own features as comparators.

    If all have, the first one that is fitted remains the model under study.
    """
    model = None
    if all(spec.features for spec in classifiers):
        model = next((spec for spec in classifiers if not spec.is_fixed), None)
    return [
        replace(spec, is_comparator=bool(spec.features) and spec is not model)
        for spec in classifiers
    ]


def read_classifier_tables(
    read_table: TableReader, options: TableOptions, classifiers: Sequence[ClassifierSpec]
) -> tuple[TabularData, dict[str, TabularData]]:
    """Return the dataset, and the same rows with each comparator's features, by its label.

    A classifier may read a column that the dataset's `drop` or `features` excludes.
    """
    data = read_table(options)
    if not any(spec.features for spec in classifiers):
        return data, {}
    assert data.schema
    dataset_features = data.X.columns.tolist()
    dropped_columns = [column.name for column in data.schema.get_columns_by_role("dropped")]
    features_by_label = {
        spec.label: _resolve_features(spec, dataset_features, dropped_columns)
        for spec in classifiers
        if spec.features
    }
    required_columns = list(dict.fromkeys(sum(features_by_label.values(), dataset_features)))
    if len(required_columns) > len(dataset_features):
        extended_options = options.model_copy(update={"features": required_columns, "drop": []})
        data = replace(read_table(extended_options), unused_columns=data.unused_columns)
    tables = {label: data.select_features(names) for label, names in features_by_label.items()}
    for spec in classifiers:
        if spec.features and not spec.is_comparator:
            return tables.pop(spec.label), tables
    return data.select_features(dataset_features), tables


def _resolve_features(
    spec: ClassifierSpec, dataset_features: list[str], dropped_columns: list[str]
) -> list[str]:
    noun = f"feature, which {spec.label} reads, named"
    names = [
        name
        for pattern in spec.features
        # A wildcard must not match a dropped column, which may be an identifier or an outcome.
        for name in expand_wildcard(pattern, dataset_features)
        or [resolve_name(pattern, [*dataset_features, *dropped_columns], (), noun)]
    ]
    return list(dict.fromkeys(names))


def validate_numeric_features(dataset: LoadedDataset, spec: ClassifierSpec, index: int) -> None:
    """Validate the columns that the classifier at `index` transforms or uses as a score.

    Raises:
        InputError: A column is unknown or categorical, or has no logarithm.
    """
    table = dataset.select_classifier(spec).data
    all_features = [
        name for data in (dataset.data, *dataset.comparator_data.values()) for name in data.X
    ]
    error_path: ErrorPath = ("classifiers", index)
    keys_by_name = dict.fromkeys(table.X.columns if spec.is_fixed else (), spec.label)
    for transform in spec.transforms:
        key = "`log`" if transform.is_log else "`spline`"
        noun = f"feature, which {key} lists, named"
        name = resolve_name(transform.name, list(dict.fromkeys(all_features)), error_path, noun)
        keys_by_name[name] = key
    for name in get_categorical_names(table.X):
        if name in keys_by_name:
            raise InputError(
                f"{keys_by_name[name]} needs a numeric column, but {name!r} of {dataset.label} is "
                "categorical. If its levels are numbers, list it under the dataset's `numeric`.",
                error_path,
            )
    for transform in spec.resolve_transforms(table):
        if transform.is_log and np.any(table.X[transform.name] < 0):
            raise InputError(
                f"`log` needs values of at least 0, but {transform.name!r} of {dataset.label} has "
                "negative values. Use `spline`, or list them under the dataset's `missing`.",
                error_path,
            )

"""Validation of the compatibility of a suite's datasets, classifiers and metrics."""

from contextlib import suppress
from itertools import product
from typing import Any

from bench.components.adapters.estimator import ClassifierAdapter
from bench.components.classifier import Classifier
from bench.components.library_classifier import LibraryClassifier
from bench.components.metric import Metric
from bench.errors import InputError, format_suggestion
from bench.metrics.registry import METRICS, get_canonical_name
from bench.pipeline.columns import get_categorical_names
from bench.suite.classifier_features import validate_numeric_features
from bench.suite.experiment import ClassifierSpec, LoadedDataset
from bench.suite.models import Suite

MAX_ITERATIVE_COLUMNS = 300


def validate_metrics_and_comparison(
    suite: Suite, classifiers: list[ClassifierSpec], plugin_metrics: dict[str, Metric]
) -> None:
    """Validate `metrics` and `compare.classifier` against the classifiers, without loading data."""
    labels = [spec.label for spec in classifiers]
    if (baseline_label := suite.compare.classifier) is not None and baseline_label not in labels:
        hint = format_suggestion(baseline_label, labels)
        message = f"the suite has no classifier {baseline_label!r}.{hint}"
        raise InputError(message, ("compare", "classifier"))
    primary_metric = suite.metrics[0]
    if primary_metric not in plugin_metrics and not METRICS[primary_metric].is_tested:
        message = f"{primary_metric} gets no verdict, so it cannot be the first, primary, metric."
        raise InputError(message, ("metrics", 0))
    for index, name in enumerate(suite.metrics):
        if aliases := [
            other_name
            for other_name in suite.metrics[:index]
            if get_canonical_name(other_name) == get_canonical_name(name)
        ]:
            raise InputError(f"{name} is another name for {aliases[0]}.", ("metrics", index))
    if (plugin_metrics.get(primary_metric) or METRICS[primary_metric]).needs == "probabilities":
        _require_probabilities(primary_metric, classifiers)


def _require_probabilities(primary_metric: str, classifiers: list[ClassifierSpec]) -> None:
    without_probabilities = [
        spec for spec in classifiers if _is_non_probabilistic(spec.candidates[0].classifier)
    ]
    # Tuning and feature selection precede recalibration, so they cannot use its probabilities.
    if with_search := [
        spec for spec in without_probabilities if spec.tuning_grid or spec.feature_selection
    ]:
        raise InputError(
            f"{with_search[0].label} gives no probabilities, so it cannot be tuned or "
            f"select features by {primary_metric}. Put another metric first.",
            ("metrics", 0),
        )
    if len(without_probabilities) == len(classifiers) and not any(
        spec.recalibrate for spec in classifiers
    ):
        raise InputError(
            f"{primary_metric} needs probabilities, and {without_probabilities[0].label} "
            "gives none. Set `recalibrate: true`, or put another metric first.",
            ("metrics", 0),
        )


def _is_non_probabilistic(classifier: Classifier) -> bool:
    estimator = _try_build_estimator(classifier)
    return estimator is not None and not hasattr(estimator, "predict_proba")


def _requires_complete_data(classifier: Classifier) -> bool:
    estimator = _try_build_estimator(classifier)
    return estimator is not None and not classifier.accepts_missing(estimator)


def _try_build_estimator(classifier: Classifier) -> Any:
    # A plugin's own `build` may hang or fail, so it runs only as a task.
    if isinstance(classifier, LibraryClassifier | ClassifierAdapter):
        with suppress(Exception):
            return classifier.build(0)
    return None


def validate_datasets(
    suite: Suite,
    datasets: list[LoadedDataset],
    classifiers: list[ClassifierSpec],
    plugin_metrics: dict[str, Metric],
) -> None:
    """Validate the metrics, imputation and classifiers against the loaded datasets."""
    for index, name in enumerate(suite.metrics):
        incompatible_labels = [
            dataset.label
            for dataset in datasets
            if not is_metric_applicable(name, dataset, plugin_metrics)
        ]
        if len(incompatible_labels) == len(datasets) or (incompatible_labels and index == 0):
            macro_name = f"{get_canonical_name(name)}_macro"
            hint = f" Use {macro_name}." if macro_name in METRICS else ""
            message = f"{name} does not apply to the classes of {incompatible_labels[0]}.{hint}"
            raise InputError(message, ("metrics", index))
    _validate_imputation(suite, datasets, classifiers)
    _validate_column_parameters(datasets, classifiers)
    for dataset, (index, spec) in product(datasets, enumerate(classifiers)):
        validate_numeric_features(dataset, spec, index)
    if all(spec.classifier.needs_order for spec in classifiers):
        for dataset in datasets:
            if len(dataset.data.classes) > 2 and not dataset.data.ordered:
                raise InputError(
                    f"{classifiers[0].label} needs the classes of {dataset.label} in order. "
                    "Set `order`, from lowest to highest.",
                    ("datasets", dataset.entry_index),
                )


def _validate_column_parameters(
    datasets: list[LoadedDataset], classifiers: list[ClassifierSpec]
) -> None:
    categorical_dataset_labels = [
        dataset.label for dataset in datasets if get_categorical_names(dataset.data.X)
    ]
    for index, spec in enumerate(classifiers):
        if any(transform.knot_count for transform in spec.transforms) and (
            parameter := spec.candidates[0].classifier.find_column_parameter()
        ):
            raise InputError(
                f"`{parameter}` refers to input columns, and `spline` moves them. "
                f"Remove either from {spec.label}.",
                ("classifiers", index),
            )
        shifts_columns = categorical_dataset_labels and spec.encoding != "none"
        if shifts_columns and (parameter := spec.candidates[0].classifier.find_column_parameter()):
            raise InputError(
                f"`{parameter}` refers to columns of {categorical_dataset_labels[0]}, "
                f"and one-hot encoding "
                f"moves them. Give {spec.label} `preprocess: {{encode: none}}`.",
                ("classifiers", index),
            )


def _validate_imputation(
    suite: Suite, datasets: list[LoadedDataset], classifiers: list[ClassifierSpec]
) -> None:
    method = suite.preprocess.impute
    error_path = ("preprocess", "impute")
    for dataset in datasets:
        if method not in ("none", "iterative") or not dataset.data.missing_fraction:
            continue
        if method == "none" and all(
            _requires_complete_data(spec.classifier) for spec in classifiers
        ):
            raise InputError(
                f"{dataset.label} has missing values, and no classifier here takes them. Impute "
                "them, or add one that does, such as lightgbm.",
                error_path,
            )
        if (
            method == "iterative"
            and (feature_count := dataset.data.X.shape[1]) > MAX_ITERATIVE_COLUMNS
        ):
            raise InputError(
                f"{dataset.label} has {feature_count:,} features, and iterative imputation "
                f"takes at most {MAX_ITERATIVE_COLUMNS}. Use `median`.",
                error_path,
            )


def is_metric_applicable(
    name: str, dataset: LoadedDataset, plugin_metrics: dict[str, Metric]
) -> bool:
    """Return whether the metric `name` is defined for the classes of `dataset`."""
    metric = plugin_metrics.get(name) or METRICS[name]
    return metric.is_applicable(len(dataset.data.classes), dataset.data.ordered)

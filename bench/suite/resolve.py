"""Validation of a suite and its conversion to an `Experiment`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from bench.components.adapters.estimator import get_source_name
from bench.components.metric import Metric
from bench.components.registry import ENTRY_KINDS
from bench.errors import InputError
from bench.metrics.registry import METRICS
from bench.pipeline.transforms import ColumnTransform
from bench.suite.classifier_features import mark_comparators
from bench.suite.compatibility import validate_datasets, validate_metrics_and_comparison
from bench.suite.components import ComponentLoader
from bench.suite.datasets import DatasetSource, list_dataset_sources, load_dataset
from bench.suite.document import SuiteDocument
from bench.suite.errors import ErrorCollector, add_error_path, validate_model
from bench.suite.experiment import (
    ClassifierCandidate,
    ClassifierSpec,
    Experiment,
    LoadedDataset,
    MethodSpec,
    find_classifier,
)
from bench.suite.extends import get_entry_directory
from bench.suite.grid import expand_grid
from bench.suite.methods import add_tuned_suffix, build_methods, find_method, has_label_conflict
from bench.suite.models import AugmenterEntry, ClassifierEntry, Preprocess, Suite
from bench.suite.report import validate_tables
from bench.suite.sources import attach_sources
from bench.suite.subset import apply_subset, select_items

DirectorySwitcher = Callable[[str, int], AbstractContextManager[None]]


def resolve_experiment(document: SuiteDocument, allow_downloads: bool = True) -> Experiment:
    """Validate `document`, build its components and load its datasets.

    Components are validated first, since loading the datasets can be slow. Unless
    `allow_downloads` is set, a dataset that needs a download is skipped.

    Raises:
        InputError: The suite is invalid. Several errors are raised as an `ExceptionGroup`.
    """
    if not document.content:
        raise InputError("the suite is empty. It needs `datasets`, `augmenters` and `classifiers`.")
    suite = validate_model(Suite, document.content)
    loader = ComponentLoader(document.directory, suite.plugins)

    @contextmanager
    def use_entry_directory(key: str, index: int) -> Iterator[None]:
        """Resolve an entry's files and modules against the suite that defines the entry."""
        loader.directory = get_entry_directory(document, key, index)
        yield

    _validate_component_names(suite, loader)
    collector = ErrorCollector()
    sources: list[DatasetSource] = []
    for index, entry in enumerate(suite.datasets):
        with collector.collect_errors("datasets", index), use_entry_directory("datasets", index):
            for source in list_dataset_sources(entry, index, suite.dataset_defaults, loader):
                _validate_unique_label(source.label, [other.label for other in sources])
                sources.append(source)
    methods = _build_all_methods(suite, loader, collector, use_entry_directory)
    classifiers = _build_classifier_specs(suite, loader, collector, use_entry_directory)
    plugin_metrics = _load_plugin_metrics(suite, loader, collector, use_entry_directory)
    collector.raise_errors()

    with collector.collect_errors("compare", "baseline"):
        baseline = find_method(methods, suite.compare.baseline)
    with collector.collect_errors("compare", "proposed"):
        proposed = find_method(methods, suite.compare.proposed) if suite.compare.proposed else None
    ordered_classifiers = sorted(classifiers, key=lambda spec: spec.is_comparator)
    with collector.collect_errors("report", "model"):
        reported_model = _find_reported_model(suite, methods, ordered_classifiers)
    with collector.collect_errors():
        validate_metrics_and_comparison(suite, classifiers, plugin_metrics)
    collector.raise_errors()

    sources = select_items(suite.only, ["dataset"], sources, [[item.label] for item in sources])
    skipped_downloads = [
        source.label for source in sources if not allow_downloads and source.needs_download()
    ]
    datasets: list[LoadedDataset] = []
    for source in sources:
        if source.label not in skipped_downloads:
            with collector.collect_errors():
                datasets.append(load_dataset(source, classifiers))
    collector.raise_errors()
    name = suite.name or (document.path.stem if document.path else "suite")
    experiment = Experiment(
        name,
        suite,
        datasets,
        methods,
        ordered_classifiers,
        baseline,
        proposed,
        reported_model,
        plugin_metrics,
        document.directory,
        loader.local_modules,
        suite_file=document.command_argument,
        skipped_downloads=tuple(skipped_downloads),
    )
    experiment = attach_sources(apply_subset(experiment))
    if not skipped_downloads:
        validate_datasets(experiment.suite, datasets, classifiers, plugin_metrics)
        validate_tables(experiment)
    return experiment


def _find_reported_model(
    suite: Suite, methods: list[MethodSpec], classifiers: list[ClassifierSpec]
) -> tuple[MethodSpec, ClassifierSpec] | None:
    if (choice := suite.report.model) is None:
        return None
    method = find_method(methods, choice.augmenter)
    classifier = find_classifier(classifiers, choice.classifier or classifiers[0].label)
    if classifier.is_comparator and method is not methods[0]:
        raise InputError(f"{classifier.label} is a comparator, so `augmenter` must be none.")
    return method, classifier


def _validate_component_names(suite: Suite, loader: ComponentLoader) -> None:
    """Validate names before parameters, whose validation imports libraries and takes seconds."""
    collector = ErrorCollector()
    for kind in ENTRY_KINDS:
        for index, entry in enumerate(getattr(suite, f"{kind}s")):
            if isinstance(entry.use, str) and "." not in entry.use:
                with collector.collect_errors(f"{kind}s", index):
                    loader.resolve_source(kind, entry.use)
    collector.raise_errors()


def _load_plugin_metrics(
    suite: Suite,
    loader: ComponentLoader,
    collector: ErrorCollector,
    use_entry_directory: DirectorySwitcher,
) -> dict[str, Metric]:
    metrics = {}
    for index, name in enumerate(suite.metrics):
        if name not in METRICS:
            with collector.collect_errors("metrics", index), use_entry_directory("metrics", index):
                metrics[name] = loader.load_metric(name)
    for name in suite.compare.margin:
        if name not in METRICS and name not in suite.metrics:
            with collector.collect_errors("compare", "margin", name):
                loader.load_metric(name)
    return metrics


def _build_all_methods(
    suite: Suite,
    loader: ComponentLoader,
    collector: ErrorCollector,
    use_entry_directory: DirectorySwitcher,
) -> list[MethodSpec]:
    """Return the methods of all `augmenters` entries, with `none` first."""
    methods = build_methods(AugmenterEntry(use="none"), loader)
    indexed_methods = []
    for index, entry in enumerate(suite.augmenters):
        with (
            collector.collect_errors("augmenters", index),
            use_entry_directory("augmenters", index),
        ):
            if entry.use == "none":
                methods = build_methods(entry, loader)
            else:
                indexed_methods += [(index, method) for method in build_methods(entry, loader)]
    untuned_labels = {method.label for _, method in indexed_methods if not method.tuning_grid}
    methods_by_label = defaultdict(list, {methods[0].label: [methods[0]]})
    for index, original_method in indexed_methods:
        with collector.collect_errors("augmenters", index):
            method = replace(add_tuned_suffix(original_method, untuned_labels), entry_index=index)
            _validate_unique_label(
                method.label,
                [
                    other.label
                    for other in methods_by_label[method.label]
                    if has_label_conflict(other, method)
                ],
            )
            methods_by_label[method.label].append(method)
            methods.append(method)
    return methods


def _build_classifier_specs(
    suite: Suite,
    loader: ComponentLoader,
    collector: ErrorCollector,
    use_entry_directory: DirectorySwitcher,
) -> list[ClassifierSpec]:
    classifiers: list[ClassifierSpec] = []
    for index, entry in enumerate(suite.classifiers):
        with (
            collector.collect_errors("classifiers", index),
            use_entry_directory("classifiers", index),
        ):
            spec = _build_classifier_spec(entry, suite, loader)
            _validate_unique_label(spec.label, [other.label for other in classifiers])
            classifiers.append(spec)
    return mark_comparators(classifiers)


def _build_classifier_spec(
    entry: ClassifierEntry, suite: Suite, loader: ComponentLoader
) -> ClassifierSpec:
    source = loader.resolve_source("classifier", entry.use)
    with add_error_path("params"):
        classifier = loader.build_component("classifier", source, entry.params)
    candidates = [ClassifierCandidate(classifier, {})]
    if entry.tune:
        with add_error_path("tune"):
            candidates = [
                ClassifierCandidate(
                    loader.build_component("classifier", source, entry.params | tuned_params),
                    tuned_params,
                )
                for tuned_params in expand_grid(entry.tune)
            ]
    preprocess = suite.preprocess
    if fixed_features := classifier.get_fixed_features():
        for key in ("features", "preprocess"):
            if getattr(entry, key):
                message = f"{get_source_name(source)} is used as it is, so it takes no `{key}`."
                raise InputError(message, (key,))
        preprocess = Preprocess(scale="none")
    if overrides := entry.preprocess:
        preprocess = preprocess.model_copy(
            update={key: getattr(overrides, key) for key in overrides.model_fields_set}
        )
    selection = preprocess.select
    scaling = preprocess.scale
    if classifier.prefers_categories and "encode" not in preprocess.model_fields_set:
        preprocess = preprocess.model_copy(update={"encode": "none"})
    if preprocess.encode == "none":
        if not classifier.takes_categories:
            message = f"{get_source_name(source)} requires a numeric matrix. Set `encode: one_hot`."
            raise InputError(message, ("preprocess", "encode"))
        # `encode: none` implies the original units, unless `scale` is set explicitly.
        scaling = scaling if "scale" in preprocess.model_fields_set else "none"
    return ClassifierSpec(
        label=entry.label or get_source_name(source),
        classifier=classifier,
        tuning_grid=entry.tune,
        candidates=candidates,
        scaling=scaling,
        encoding=preprocess.encode,
        feature_selection=selection if selection and selection.direction != "none" else None,
        recalibrate=suite.recalibrate if entry.recalibrate is None else entry.recalibrate,
        transforms=tuple(
            ColumnTransform(
                name, name in preprocess.log, preprocess.spline_knots * (name in preprocess.spline)
            )
            for name in dict.fromkeys([*preprocess.log, *preprocess.spline])
        ),
        features=fixed_features or entry.features or [],
    )


def _validate_unique_label(label: str, used_labels: list[str]) -> None:
    if label in used_labels:
        raise InputError(f"{label!r} is listed twice. Give one of them its own `label`.")

"""Restriction of an experiment to the labels under `only`."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bench.components.augmenter import Chooser
from bench.errors import InputError, format_suggestion
from bench.suite.compatibility import is_metric_applicable
from bench.suite.experiment import Experiment, MethodSpec
from bench.suite.methods import list_method_names
from bench.suite.models import Subset
from bench.suite.report import select_table_levels
from bench.text import format_list

_log = logging.getLogger("bench")


def select_items[Item](
    subset: Subset | None,
    kinds: Sequence[str],
    items: Sequence[Item],
    item_names: Sequence[Collection[str]],
) -> list[Item]:
    """Return the `items` that `subset` names under one of `kinds`, or all if it names none.

    Args:
        subset: The suite's `only`.
        kinds: The fields of `subset` that apply to the items.
        items: The datasets, methods or classifiers.
        item_names: For each item, the names that select it, beginning with its label.

    Raises:
        InputError: A requested name matches no item.
    """
    kinds_by_name: Mapping[str, str] = {
        name: kind for kind in kinds if subset for name in getattr(subset, kind)
    }
    known_names = [name for names in item_names for name in names]
    for name, kind in kinds_by_name.items():
        if name not in known_names:
            labels = format_list(next(iter(names)) for names in item_names)
            hint = format_suggestion(name, known_names) or f" There are: {labels}."
            raise InputError(f"the suite has no {kind} {name!r}.{hint}", ("only", kind))
    return [
        item
        for item, names in zip(items, item_names, strict=True)
        if not kinds_by_name or not kinds_by_name.keys().isdisjoint(names)
    ]


def apply_subset(experiment: Experiment) -> Experiment:
    """Return `experiment` with the methods and classifiers of `only`, whose datasets it has.

    Settings that refer to a removed dataset, method or classifier are dropped and logged.
    """
    if (subset := experiment.suite.only) is None:
        return experiment
    classifiers = select_items(
        subset,
        ["classifier"],
        experiment.classifiers,
        [[classifier.label] for classifier in experiment.classifiers],
    )
    experiment = replace(
        experiment, methods=_select_methods(experiment, subset), classifiers=classifiers
    )
    dropped_keys: list[str] = []
    experiment = _drop_comparisons(experiment, dropped_keys)
    if not experiment.skipped_downloads:
        experiment = _drop_metrics(experiment, dropped_keys)
        experiment = _drop_tables(experiment, dropped_keys)
    if dropped_keys:
        _log.info("Not applicable to this subset: %s.", format_list(dropped_keys, max_count=None))
    return experiment


def _select_methods(experiment: Experiment, subset: Subset) -> list[MethodSpec]:
    methods = experiment.methods
    names = [
        [
            method.label,
            method.label.removesuffix(" ".join(["", *method.swept_settings])),
            *list_method_names(method),
        ]
        for method in methods
    ]
    selected = select_items(subset, ["method", "augmenter"], methods, names)
    required = [methods[0], *selected]
    if any(isinstance(method.augmenter, Chooser) for method in selected):
        required += experiment.fixed_methods  # With fewer candidates, it is a different method.
    return [method for method in methods if _contains(required, method)]


def _drop_comparisons(experiment: Experiment, dropped_keys: list[str]) -> Experiment:
    methods = experiment.methods
    compare = experiment.suite.compare
    updates: dict[str, Any] = {}
    if not _contains(methods, experiment.baseline):
        updates["baseline"] = "none"
        experiment = replace(experiment, baseline=methods[0])
    if experiment.proposed and not _contains(methods, experiment.proposed):
        updates["proposed"] = None
        experiment = replace(experiment, proposed=None)
    if compare.classifier not in (None, *(spec.label for spec in experiment.classifiers)):
        updates["classifier"] = None
    dropped_keys += [f"compare.{key}" for key in updates]
    report = experiment.suite.report
    if (model := experiment.reported_model) and not (
        _contains(methods, model[0]) and _contains(experiment.classifiers, model[1])
    ):
        dropped_keys.append("report.model")
        # `model` also declares that rows are patients, which remains true.
        report = report.model_copy(update={"model": None, "clinical": report.clinical is not False})
        experiment = replace(experiment, reported_model=None)
    return _update_suite(experiment, compare=compare.model_copy(update=updates), report=report)


def _drop_metrics(experiment: Experiment, dropped_keys: list[str]) -> Experiment:
    names = experiment.suite.metrics
    dropped_names = [
        name
        for name in names[1:]
        if not any(
            is_metric_applicable(name, dataset, experiment.plugin_metrics)
            for dataset in experiment.datasets
        )
    ]
    dropped_keys += [f"the metric {name}" for name in dropped_names]
    plugin_metrics = {
        name: metric
        for name, metric in experiment.plugin_metrics.items()
        if name not in dropped_names
    }
    return _update_suite(
        replace(experiment, plugin_metrics=plugin_metrics),
        metrics=[name for name in names if name not in dropped_names],
    )


def _drop_tables(experiment: Experiment, dropped_keys: list[str]) -> Experiment:
    report = experiment.suite.report
    tables = []
    for spec in report.tables:
        try:
            select_table_levels(spec, experiment)
            tables.append(spec)
        except InputError:
            dropped_keys.append(f"the table {spec.name}")
    return _update_suite(experiment, report=report.model_copy(update={"tables": tables}))


def _update_suite(experiment: Experiment, **settings: Any) -> Experiment:
    return replace(experiment, suite=experiment.suite.model_copy(update=settings))


def _contains(items: Sequence[object], item: object) -> bool:
    # Equality would compare parameters, which may be arrays.
    return any(other is item for other in items)

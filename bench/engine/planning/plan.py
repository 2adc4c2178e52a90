"""Construction of the task graph of an experiment."""

from dataclasses import dataclass, field, replace

import numpy as np

from bench.designs.registry import build_design
from bench.engine.caching.fingerprint import compute_digest
from bench.engine.planning.fold_plan import FoldPlan
from bench.engine.planning.graph import ResultKey, TaskGraph, validate_task_count
from bench.engine.planning.nested_splits import DatasetSplits, split_datasets
from bench.engine.tasks.assess import ProfileTask
from bench.engine.tasks.base import CacheKey, SkipTask
from bench.suite.experiment import ClassifierSpec, Experiment, LoadedDataset
from bench.suite.report import list_overlay_labels

COMPARATOR_SKIP_REASON = "a comparator is not augmented"


@dataclass
class Plan:
    """An experiment with its splits and task graph."""

    experiment: Experiment
    splits: dict[str, DatasetSplits]
    graph: TaskGraph = field(default_factory=TaskGraph)
    folds: list[FoldPlan] = field(default_factory=list)
    fold_result_keys: dict[ResultKey, CacheKey] = field(default_factory=dict)
    """The key of the task that predicts each combination in each fold."""
    table_keys: dict[str, CacheKey] = field(default_factory=dict)


def build_plan(experiment: Experiment) -> Plan:
    """Split the datasets of `experiment` and build its task graph.

    Raises:
        InputError: A dataset cannot be split, or the task count exceeds the limit.
    """
    cv = experiment.suite.cv
    # Check before splitting: each split needs at least one task for each combination.
    split_count = sum(build_design(dataset.data, cv).split_count for dataset in experiment.datasets)
    validate_task_count(split_count * len(experiment.methods) * len(experiment.classifiers))
    plan = Plan(experiment, split_datasets(experiment))
    for dataset in experiment.datasets:
        table_key = plan.table_keys[dataset.label] = plan.graph.add_table(dataset.data)
        _add_profile(plan, dataset, table_key)
        _add_folds(plan, dataset, table_key)
        for classifier in experiment.classifiers:
            if classifier.is_comparator:
                _add_comparator(plan, dataset.select_classifier(classifier), classifier)
    return plan


def _add_profile(plan: Plan, dataset: LoadedDataset, table_key: CacheKey) -> None:
    data = dataset.data
    layout = {name: getattr(data, name) for name in ("sites", "test_mask", "level_orders")}
    digest = compute_digest(
        repr(data.level_orders),
        "" if data.test_mask is None else np.packbits(data.test_mask),
        *(() if data.sites is None else (repr([*data.sites.categories]), data.sites.codes)),
    )
    min_cell_count = plan.experiment.suite.report.min_cell_count
    task = ProfileTask(table_key, plan.graph.add_input(digest, layout), min_cell_count)
    plan.graph.add_task(task, ResultKey(dataset.label))


def _add_comparator(plan: Plan, dataset: LoadedDataset, comparator: ClassifierSpec) -> None:
    """Add the unaugmented fits of `comparator`, on a `dataset` that has only its features."""
    no_augmentation, *other_methods = plan.experiment.methods
    experiment = plan.experiment.select_combination(no_augmentation, comparator)
    table_key = plan.graph.add_table(dataset.data)
    for nested_split in plan.splits[dataset.label].nested_splits:
        fold_plan = FoldPlan(experiment, plan.graph, dataset, table_key, nested_split)
        fold_plan.add_single_combination()
        plan.fold_result_keys |= fold_plan.fold_result_keys
        for method in other_methods:
            result_key = fold_plan.get_result_key(method, comparator)
            skip_task = SkipTask(COMPARATOR_SKIP_REASON)
            plan.fold_result_keys[result_key] = plan.graph.add_task(skip_task, result_key)


def _add_folds(plan: Plan, dataset: LoadedDataset, table_key: CacheKey) -> None:
    models = [spec for spec in plan.experiment.classifiers if not spec.is_comparator]
    experiment = replace(plan.experiment, classifiers=models)
    dataset_splits = plan.splits[dataset.label]
    tasks = plan.graph.tasks
    overlay_labels = list_overlay_labels(experiment)
    reported_seed_and_size = (
        experiment.suite.cv.seeds[0],
        max(dataset_splits.train_sizes, key=lambda size: size or np.inf),
    )
    for split_index, nested_split in enumerate(dataset_splits.nested_splits):
        fold_plan = FoldPlan(experiment, plan.graph, dataset, table_key, nested_split)
        with_importance = (nested_split.seed, nested_split.train_size) == reported_seed_and_size
        initial_task_count = len(tasks)
        remaining_split_count = len(dataset_splits.nested_splits) - split_index - 1
        for method in experiment.fixed_methods:
            if experiment.suite.quality:
                with_overlay = with_importance and nested_split.fold_index == 0
                fold_plan.add_quality_tasks(method, with_overlay and method.label in overlay_labels)
            fold_plan.add_method(method, with_importance=with_importance)
            # Later folds need as many tasks, minus the importance and overlay tasks.
            tasks_per_split = (
                len(tasks)
                - initial_task_count
                - (2 * len(fold_plan.training_set_keys) + len(models)) * with_importance
            )
            validate_task_count(len(tasks) + remaining_split_count * tasks_per_split)
        fold_plan.add_choosers(with_importance=with_importance)
        plan.folds.append(fold_plan)
        plan.fold_result_keys |= fold_plan.fold_result_keys

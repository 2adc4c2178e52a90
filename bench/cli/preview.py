"""The text of `bench run --dry-run`."""

from collections import Counter
from pathlib import Path

from bench.engine.caching.cache import Cache
from bench.engine.execution.runner import find_missing_tasks
from bench.engine.planning.nested_splits import DatasetSplits
from bench.engine.reference import plan_run
from bench.suite.experiment import Experiment
from bench.text import format_list


def format_plan(experiment: Experiment, cache_directory: Path) -> str:
    """Plan `experiment`, and describe its datasets, methods, classifiers and task counts."""
    if labels := experiment.skipped_downloads:
        return (
            f"Suite {experiment.name}\n  not downloaded yet: {format_list(labels)}\n\n"
            "A dry run downloads nothing, so it checked only the suite and the other datasets."
        )
    plan, _ = plan_run(experiment)
    experiment = plan.experiment
    cache = Cache(cache_directory.expanduser())
    tasks = plan.graph.tasks
    cv = experiment.suite.cv
    lines = [f"Suite {experiment.name}"]
    for dataset in experiment.datasets:
        table = dataset.data
        classes = ", ".join(f"{label} {count:,}" for label, count in table.class_counts.items())
        positive = f"; positive: {table.positive}" if table.positive else ""
        shape = f"{len(table.y):,} rows, {table.X.shape[1]} features"
        lines.append(f"  dataset {dataset.label}: {shape} ({classes}{positive})")
        lines.append(f"    {_format_splits(plan.splits[dataset.label])}")
    inner_fold_text = f"; {cv.inner_folds} inner folds" if experiment.uses_inner_folds else ""
    lines += [
        f"  methods: {', '.join(map(str, experiment.methods))}",
        f"  classifiers: {', '.join(classifier.label for classifier in experiment.classifiers)}",
        f"  seeds: {', '.join(map(str, cv.seeds))}{inner_fold_text}",
        "",
    ]
    planned_counts = Counter(task.step for task in tasks.values())
    missing_counts = Counter(tasks[key].step for key in find_missing_tasks(plan.graph, cache))
    lines.append(f"  {'step':<10}{'tasks':>9}{'to run':>9}")
    lines += [
        f"  {step:<10}{count:>9,}{missing_counts[step]:>9,}"
        for step, count in planned_counts.items()
    ]
    cached_count = len(tasks) - missing_counts.total()
    lines += [
        "",
        f"{len(tasks):,} tasks: {missing_counts.total():,} to run, {cached_count:,} cached.",
    ]
    return "\n".join(lines)


def _format_splits(dataset_splits: DatasetSplits) -> str:
    parts = [f"tested on {dataset_splits.design.splits_phrase}"]
    if any(dataset_splits.train_sizes):
        parts.append(
            f"trained on {format_list(size or 'all' for size in dataset_splits.train_sizes)} rows"
        )
    if dataset_splits.skipped_sizes:
        parts.append(f"too small to train on {format_list(dataset_splits.skipped_sizes)} rows")
    return "; ".join(parts)

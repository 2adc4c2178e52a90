"""The manifest of a run."""

from datetime import UTC, datetime

import numpy as np

from bench.components.metric import Metric
from bench.data.tabular_data import TabularData
from bench.engine.caching.fingerprint import compute_digest
from bench.engine.collection.component_records import (
    build_classifier_record,
    build_method_record,
    to_shareable_json,
)
from bench.engine.execution.runner import RunLog
from bench.engine.planning.nested_splits import DatasetSplits
from bench.engine.planning.plan import Plan
from bench.evaluation.sample_size import count_parameters
from bench.results import manifest
from bench.results.sanitization import make_unique_stems
from bench.suite.experiment import Experiment, LoadedDataset


def build_manifest(
    plan: Plan,
    log: RunLog,
    skipped_combinations: list[manifest.SkippedCombinationRecord],
    withheld_methods: list[manifest.LeakageRecord],
    task_seconds: float,
) -> manifest.Manifest:
    """Build the manifest, without the wall-clock duration and file list, which are known last."""
    experiment = plan.experiment
    failed_count = len(log.failed) + len(log.blocked)
    stems = make_unique_stems(dataset.label for dataset in experiment.datasets)
    return manifest.Manifest(
        name=experiment.name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        suite=to_shareable_json(experiment.suite) | {"name": experiment.name},
        suite_file=experiment.suite_file,
        design=_build_protocol(experiment),
        datasets=[
            _build_dataset_record(dataset, stem, plan.splits[dataset.label], plan)
            for dataset, stem in zip(experiment.datasets, stems, strict=True)
        ],
        arms=[
            build_method_record(method, experiment, plan.graph.fingerprinter)
            for method in experiment.methods
        ],
        classifiers=[
            build_classifier_record(classifier, experiment) for classifier in experiment.classifiers
        ],
        metrics={
            name: _build_metric_record(metric) for name, metric in experiment.plugin_metrics.items()
        },
        versions=dict(sorted(plan.graph.fingerprinter.versions.items())),
        left_out=skipped_combinations,
        withheld=withheld_methods,
        timings={"task_seconds": round(task_seconds, 2)},
        tasks=manifest.TaskCounts(
            run=log.executed_count, cached=log.cached_count, failed=failed_count
        ),
    )


def _build_protocol(experiment: Experiment) -> manifest.ProtocolRecord:
    suite = experiment.suite
    proposed = experiment.proposed
    model = experiment.reported_model
    return manifest.ProtocolRecord(
        seeds=suite.cv.seeds,
        aggregate=suite.cv.aggregate,
        inner_folds=suite.cv.inner_folds if experiment.uses_inner_folds else None,
        train_rows=[size for size in suite.cv.train_rows if isinstance(size, int)],
        impute=suite.preprocess.impute,
        indicators=suite.preprocess.indicators,
        recalibrate=suite.recalibrate,
        metrics=suite.metrics,
        thresholds=suite.thresholds,
        baseline_augmenter=experiment.baseline.label,
        baseline_amount=experiment.baseline.amount_text,
        baseline_classifier=suite.compare.classifier,
        proposed=(proposed.label, proposed.amount_text) if proposed else None,
        reported_model=model and (model[0].label, model[0].amount_text, model[1].label),
        min_cell_count=suite.report.min_cell_count,
        alpha=suite.compare.alpha,
        margin=suite.compare.margin,
    )


def _build_dataset_record(
    dataset: LoadedDataset, stem: str, dataset_splits: DatasetSplits, plan: Plan
) -> manifest.DatasetRecord:
    table = dataset.data
    suite = plan.experiment.suite
    definition, definition_citation = (
        dataset.component.definition() if dataset.component else ("", "")
    )
    is_development_row = (
        np.ones(len(table.y), bool) if table.test_mask is None else ~table.test_mask
    )
    parameter_count = count_parameters(table.X[is_development_row], suite.preprocess.indicators)
    event_code = table.positive_class_index or np.argmin(list(table.class_counts.values()))
    event_count = int(np.sum(table.y[is_development_row] == event_code))
    return manifest.DatasetRecord(
        label=dataset.label,
        file=stem,
        hash=str(plan.table_keys[dataset.label]),
        target=table.target,
        features=list(table.X.columns),
        classes=table.class_counts,
        positive=table.positive,
        ordered=table.ordered,
        class_positions=list(table.class_positions),
        groups=None if table.groups is None else len(np.unique(table.groups)),
        grouping=table.grouping_description,
        groups_are_persons=table.groups_are_subjects,
        design=dataset_splits.design,
        test=dataset_splits.design.select_test(suite.compare.test),
        test_to_train=dataset_splits.mean_test_row_count / dataset_splits.mean_train_row_count,
        trained_on=dataset_splits.mean_train_row_count,
        train_rows=dataset_splits.train_sizes,
        skipped_rows=dataset_splits.skipped_sizes,
        split_hashes=[_hash_splits(dataset_splits, size) for size in dataset_splits.train_sizes],
        subgroups=list(table.subgroups),
        parameters=parameter_count + _count_spline_parameters(plan.experiment, table),
        training_events=None if table.test_mask is None else event_count,
        anticipated_auc=table.anticipated_auc,
        missing_share=table.missing_fraction,
        simulated=bool(dataset.component and dataset.component.simulated),
        citation=dataset.component.citation if dataset.component else "",
        column_labels={
            name: label
            for name, label in table.column_labels.items()
            if name in table.X or name == table.target
        },
        definition=definition,
        definition_citation=definition_citation,
        exclusions=list(table.exclusions),
        checks=table.is_checked,
        values_made_missing=table.values_made_missing,
        unused={reason: list(columns) for reason, columns in table.unused_columns.items()},
        private=list(table.private_columns),
        notes=list(table.notes),
        warnings=list(table.warnings),
        schema=None if table.schema is None else table.schema.model_dump(mode="json"),
    )


def _hash_splits(dataset_splits: DatasetSplits, train_size: int | None) -> str:
    splits = (split for split in dataset_splits.nested_splits if split.train_size == train_size)
    return compute_digest(*(indices for split in splits for indices in split.outer))


def _count_spline_parameters(experiment: Experiment, table: TabularData) -> int:
    """Count the non-linear terms of `report.model`, or of the classifier that has the most."""
    classifiers = [spec for spec in experiment.classifiers if not spec.is_comparator]
    term_counts = (
        sum(max(transform.knot_count - 2, 0) for transform in spec.resolve_transforms(table))
        for spec in (experiment.reported_model[1:] if experiment.reported_model else classifiers)
    )
    return max(term_counts, default=0)


def _build_metric_record(metric: Metric) -> manifest.MetricRecord:
    return manifest.MetricRecord(
        title=metric.get_display_name(),
        description=" ".join((type(metric).__doc__ or "").split("\n\n")[0].split()),
        higher_is_better=metric.higher_is_better,
        needs=metric.needs,
        classes=metric.classes,
        margin=metric.margin,
    )

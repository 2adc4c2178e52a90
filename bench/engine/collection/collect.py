"""Conversion of finished tasks to a results directory."""

import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from bench.data.tabular_data import TabularData
from bench.engine.caching.cache import Cache, TaskRecord
from bench.engine.collection.coefficients import GraphRunner, fit_reported_model
from bench.engine.collection.manifest import build_manifest
from bench.engine.collection.predictions import CachedPredictions
from bench.engine.collection.task_rows import TaskRows
from bench.engine.execution.execute import TaskFailure
from bench.engine.execution.fail_fast import raise_failure
from bench.engine.execution.runner import RunLog
from bench.engine.planning.graph import ResultKey, TaskUsage
from bench.engine.planning.plan import Plan
from bench.engine.reference import Reference
from bench.evaluation import curves
from bench.evaluation.comparators import compare_with_comparators
from bench.evaluation.context import EvaluationContext
from bench.evaluation.derived_tables import add_derived_tables
from bench.evaluation.evaluator import DatasetEvaluator
from bench.evaluation.run_tables import build_statistics_tables
from bench.evaluation.score_tensor import REPORTED_VALUE_COLUMN
from bench.profiling.linked_counts import find_disclosive_subgroups
from bench.profiling.participant_flow import iter_flow_rows
from bench.results.keys import CombinationKey
from bench.results.manifest import LeakageRecord, Manifest, SkippedCombinationRecord
from bench.results.model import Results
from bench.results.predictions import PredictionWriter, StoredPredictions
from bench.results.reported_model import select_reported_model
from bench.results.serialization import write_results
from bench.results.table_builder import ResultTableBuilder
from bench.stats.array_store import SpooledArrayStore
from bench.text import sanitize_line


def collect_results(
    plan: Plan,
    log: RunLog,
    cache: Cache,
    run_graph: GraphRunner,
    leakage_fractions: Mapping[tuple[str, str], float],
    directory: Path,
    start_time: float,
    fail_fast: bool = False,
    reference: Reference | None = None,
) -> Results:
    """Evaluate the finished tasks, and write all results except the report and the manifest.

    Args:
        plan: The plan that was executed.
        log: The status of its tasks.
        cache: The cache that contains the task results.
        run_graph: A function that runs further tasks, which fit the reported model.
        leakage_fractions: The result of `detect_leakage`.
        directory: An empty output directory.
        start_time: The value of `time.perf_counter()` at the start of the run.
        fail_fast: Whether to raise the failure of a metric or of the reported model's fit.
        reference: The stored results to rank the methods against.
    """
    collector = _ResultCollector(plan, log, cache, run_graph, fail_fast)
    task_seconds = collector.read_tasks()
    manifest = build_manifest(
        plan,
        log,
        collector.list_skipped_combinations(),
        collector.list_withheld_methods(leakage_fractions),
        task_seconds,
    )
    for loaded_dataset, dataset in zip(plan.experiment.datasets, manifest.datasets, strict=True):
        with PredictionWriter(directory, dataset) as writer:
            for size in dataset.train_rows:
                context = EvaluationContext(manifest, dataset, size)
                collector.evaluate_predictions(context, loaded_dataset.data, writer)
    results = collector.build_results(manifest, directory)
    if reference:
        results = reference.add_leaderboard(results)
    write_results(results, collector.tracebacks)
    timings = {"wall_seconds": round(time.perf_counter() - start_time, 2)} | manifest.timings
    return replace(results, manifest=results.manifest.model_copy(update={"timings": timings}))


class _ResultCollector:
    """An accumulator of task records and statistics for one run."""

    def __init__(
        self, plan: Plan, log: RunLog, cache: Cache, run_graph: GraphRunner, fail_fast: bool
    ) -> None:
        self.plan = plan
        self.log = log
        self.cache = cache
        self._run_graph = run_graph
        self._fail_fast = fail_fast
        self.tracebacks: dict[str, str] = {}
        """By the relative path that is recorded in `failures.csv` or `warnings.csv`."""
        self._traceback_paths: dict[str, str] = {}
        self._skip_reasons: dict[str, str] = {}
        """By cache key."""
        self._task_rows = TaskRows(plan, cache)
        self._statistics = ResultTableBuilder()

    def read_tasks(self) -> float:
        """Record every task usage, and return the total task duration in seconds."""
        seconds_by_key = {}
        tasks = self.plan.graph.tasks
        for usage in self.plan.graph.usages:
            if self.log.is_finished(usage.key):
                record = self.cache.read_record(usage.key)
                seconds_by_key[usage.key] = record.seconds
                if record.skip_reason:
                    self._skip_reasons[usage.key] = record.skip_reason
                else:
                    self._add_finished_task(usage, record)
                continue
            failed_key = self.log.blocked.get(usage.key, usage.key)
            step = ("inner " if usage.is_inner else "") + tasks[usage.key].step
            blocked_by = "" if failed_key == usage.key else tasks[failed_key].step
            self._add_failure(usage.result_key, self.log.failed[failed_key], step, blocked_by)
        return sum(seconds_by_key.values())

    def _add_finished_task(self, usage: TaskUsage, record: TaskRecord) -> None:
        step = self.plan.graph.tasks[usage.key].step
        self._task_rows.add_row("costs", usage.result_key, step=step, seconds=record.seconds)
        for message in record.warnings:
            source = record.warning_sources.get(message, "")
            path = self._store_traceback(message, "") if source else ""
            self._task_rows.add_row(
                "warnings", usage.result_key, message=message, source=source, traceback=path
            )
        if not usage.is_inner:
            self._task_rows.add_task(usage, record)

    def _add_failure(
        self, result_key: ResultKey, failure: TaskFailure, step: str, blocked_by: str = ""
    ) -> None:
        if self._fail_fast:
            raise_failure(failure, step, result_key)
        is_private = failure.traceback or failure.source
        self._task_rows.add_row(
            "failures",
            result_key,
            **{"status": failure.status, "message": failure.message, "source": failure.source},
            **{"step": step, "blocked_by": blocked_by},
            traceback=self._store_traceback(failure.message, failure.traceback)
            if is_private
            else "",
        )

    def _store_traceback(self, message: str, details: str) -> str:
        """Store `message` and `details` for a file in tracebacks/, and return its path."""
        text = f"{message}\n\n{details}"
        path = self._traceback_paths.setdefault(
            text, f"tracebacks/{len(self._traceback_paths) + 1}.txt"
        )
        self.tracebacks[path] = text
        return path

    def list_withheld_methods(
        self, fractions: Mapping[tuple[str, str], float]
    ) -> list[LeakageRecord]:
        """Return the leaking methods, then the choosers, such as `auto`, that selected one."""
        labels = {str(method): method.label for method in self.plan.experiment.fixed_methods}
        chooser_fractions = {
            (row["dataset"], row["augmenter"]): fraction
            for row in self._task_rows.rows_by_table["choices"]
            if row["step"] == "auto"
            and (fraction := fractions.get((row["dataset"], labels[row["choice"]])))
        }
        return [
            LeakageRecord(dataset=dataset, augmenter=augmenter, share=fraction)
            for (dataset, augmenter), fraction in (*fractions.items(), *chooser_fractions.items())
        ]

    def list_skipped_combinations(self) -> list[SkippedCombinationRecord]:
        """Return the inapplicable combinations, in the order of the suite."""
        reasons = {
            (key.dataset, key.augmenter, key.amount, key.classifier): self._skip_reasons[cache_key]
            for key, cache_key in self.plan.fold_result_keys.items()
            if cache_key in self._skip_reasons
        }
        experiment = self.plan.experiment
        return [
            SkippedCombinationRecord(
                dataset=dataset.label,
                augmenter=method.label,
                amount=method.amount_text,
                classifier=classifier.label,
                reason=reason,
            )
            for dataset, method, classifier in product(
                experiment.datasets, experiment.methods, experiment.classifiers
            )
            if (
                reason := reasons.get(
                    (dataset.label, method.label, method.amount_text, classifier.label)
                )
            )
        ]

    def evaluate_predictions(
        self, context: EvaluationContext, table: TabularData, writer: PredictionWriter
    ) -> None:
        """Score, test and store the predictions of one dataset at one training size."""
        source = CachedPredictions(self.plan, self.log, self.cache, context, table)
        with closing(SpooledArrayStore(self.cache.scratch_directory)) as array_store:
            evaluator = DatasetEvaluator(
                *(context, source.held_out, table.subgroups, self.plan.experiment.plugin_metrics),
                *(array_store, self._statistics),
                find_disclosive_subgroups(
                    table, source.held_out.row_indices, context.manifest.design.min_cell_count
                ),
            )
            for batch in source.iter_batches():
                writer.write_chunk(source.to_frame(batch))
                for metric, batch_index, split_index, error in evaluator.add_predictions(batch):
                    result_key = source.get_result_key(batch.combinations[batch_index], split_index)
                    self._add_failure(result_key, _build_metric_failure(metric, error), "metric")
            evaluator.add_comparisons(source.skipped_combinations)

    def _add_reported_model(
        self, context: EvaluationContext, model: CombinationKey, source: CachedPredictions
    ) -> None:
        """Add the coefficients of `model`, and its comparisons with the comparators."""
        rows_by_table = self._task_rows.rows_by_table
        rows_by_table["comparators"] += compare_with_comparators(
            context, model, source.held_out, source.read_batch
        )
        if not source.has_result(model):
            return
        model_rows = fit_reported_model(self.plan, model, self.cache, self._run_graph)
        for table_name, rows in model_rows.rows_by_table.items():
            rows_by_table[table_name] += rows
        if model_rows.failure:
            self._add_failure(ResultKey(*model), model_rows.failure, "final fit")

    def _compute_curves(
        self, context: EvaluationContext, model: CombinationKey, source: CachedPredictions
    ) -> Iterator[dict[str, Any]]:
        """Yield the curves of one dataset."""
        manifest = context.manifest
        dataset = context.dataset
        for (method_index, method), (classifier_index, classifier) in product(
            enumerate(context.methods), enumerate(context.classifiers)
        ):
            key = CombinationKey(dataset.label, model.train_rows, *method, classifier)
            if not curves.needs_curves(manifest, key, model):
                continue
            batch = source.read_batch([(method_index, classifier_index)])
            if batch.has_result.any():
                frame = source.to_frame(batch).assign(unit=source.get_subject_ids(batch, 0))
                yield key.to_curve_fields() | curves.compute_curves(frame, dataset, manifest, model)

    def build_results(self, manifest: Manifest, directory: Path) -> Results:
        """Build the `Results` from the accumulated rows."""
        tables = build_statistics_tables(self._statistics, manifest)
        curves_by_dataset = {}
        for record, dataset in zip(manifest.datasets, self.plan.experiment.datasets, strict=True):
            # The reported model depends on the comparisons, so its results come last.
            model = select_reported_model(
                manifest, tables["best"], record.label, record.largest_size
            )
            context = EvaluationContext(manifest, record, model.train_rows)
            source = CachedPredictions(self.plan, self.log, self.cache, context, dataset.data)
            curves_by_dataset[record.label] = [*self._compute_curves(context, model, source)]
            self._add_reported_model(context, model, source)
            for row in iter_flow_rows(dataset.data):
                self._task_rows.add_row("participant_flow", ResultKey(record.label), **row)
        tables |= self._task_rows.build_tables()
        results = Results(
            folder=directory,
            manifest=manifest,
            **tables,
            predictions=StoredPredictions(directory, manifest),
            profiles=self._task_rows.profiles,
            overlays=self._task_rows.overlays,
            curves=curves_by_dataset,
        )
        reported_values = self._statistics.build_column("scores", REPORTED_VALUE_COLUMN)
        return add_derived_tables(results, reported_values)


def _build_metric_failure(metric: str, error: Exception) -> TaskFailure:
    error_type = type(error).__name__
    details = "".join(traceback.format_exception(error))
    return TaskFailure(
        "error",
        sanitize_line(f"{error_type} in {metric}: {error}"),
        details,
        f"{error_type} in {metric}",
        error,
    )

"""Evaluation of one dataset at one training size, from predictions to result table rows.

Predictions arrive in batches of combinations and are not retained.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.components.metric import Metric
from bench.evaluation.comparison import SubgroupScores, run_comparisons
from bench.evaluation.context import EvaluationContext
from bench.evaluation.score_tensor import REPORTED_VALUE_COLUMN
from bench.evaluation.scoring import BatchScores, Scorer
from bench.evaluation.subgroups import Subgroup, build_subgroups
from bench.evaluation.thresholds import compute_threshold_columns
from bench.metrics.registry import (
    compute_equivalence_margin,
    get_metrics,
    is_pooled_metric,
)
from bench.results.table_builder import ResultTableBuilder
from bench.stats.array_store import SpooledArrayStore
from bench.stats.estimates import estimate_score
from bench.stats.held_out import HeldOutIndex, PredictionBatch
from bench.stats.metric_scores import CombinationIndex, MetricScores
from bench.stats.variance import VarianceEstimator, build_variance_estimator

_OutputAvailability = dict[str, np.ndarray]
"""By `Metric.needs`: a (combination, split) mask of where that model output exists."""


@dataclass
class _EvaluationScope:
    """The scoring state for all test rows, or for one subgroup."""

    columns: dict[str, Any]
    """The `subgroup`, `rows` (distinct test rows) and `events` columns."""
    scorer: Scorer
    variance_estimator: VarianceEstimator
    metric_scores: dict[str, MetricScores]


class DatasetEvaluator:
    """An accumulator of one dataset's predictions at one training size into result tables."""

    def __init__(
        self,
        context: EvaluationContext,
        held_out: HeldOutIndex,
        subgroup_masks: Mapping[str, np.ndarray],
        plugin_metrics: Mapping[str, Metric],
        influence_store: SpooledArrayStore,
        table_builder: ResultTableBuilder,
        disclosive_subgroups: Collection[str] = (),
    ) -> None:
        """Initialize the evaluator.

        Args:
            context: The manifest, dataset and training size.
            held_out: The test rows of all splits.
            subgroup_masks: By subgroup name, a mask over the dataset's rows.
            plugin_metrics: The plugin metrics by name.
            influence_store: Storage for the influence vectors.
            table_builder: The destination of the result rows.
            disclosive_subgroups: The sites and subgroups whose counts must be withheld.
        """
        self.context = context
        self.held_out = held_out
        self.table_builder = table_builder
        self._influence_store = influence_store
        dataset = context.dataset
        self._classes = np.array(list(dataset.classes), object)
        self._positive_class = list(dataset.classes).index(dataset.event_class)
        self._metrics = {
            name: metric.with_class_positions(dataset.class_positions)
            for name, metric in (get_metrics(context.manifest) | dict(plugin_metrics)).items()
            if metric.is_applicable(len(dataset.classes), dataset.ordered)
        }
        self._requested_metrics = [
            name for name in context.manifest.design.metrics if name in self._metrics
        ]
        self._scored_metrics = [
            name
            for name, metric in self._metrics.items()
            if not metric.alias_of or name in self._requested_metrics
        ]
        default_estimates = [
            name for name, metric in self._metrics.items() if metric.is_always_estimated
        ]
        self._estimated_metrics = list(
            dict.fromkeys([*self._requested_metrics, *default_estimates])
        )

        self._overall_scope = self._build_scope(None)
        self._subgroups = [
            (subgroup, self._build_scope(subgroup) if subgroup.can_report_scores else None)
            for subgroup in build_subgroups(
                dataset,
                held_out,
                self._positive_class,
                subgroup_masks,
                disclosive_subgroups,
                context.manifest.design.min_cell_count,
            )
        ]
        self._classifier_outputs: dict[str, np.ndarray] = defaultdict(
            lambda: np.zeros(len(context.classifiers), bool)
        )
        """By `Metric.needs`: a mask of the classifiers that ever gave that output."""

    def _build_scope(self, subgroup: Subgroup | None) -> _EvaluationScope:
        context = self.context
        dataset = self.context.dataset
        held_out = self.held_out.select_rows(subgroup.row_mask) if subgroup else self.held_out
        pooled_metrics = [
            name
            for name, metric in self._metrics.items()
            if is_pooled_metric(metric, dataset, context.manifest, is_subgroup=bool(subgroup))
        ]
        aggregate = context.manifest.design.aggregate
        scorer = Scorer(held_out, self._positive_class, self._metrics, pooled_metrics, aggregate)
        variance_estimator = build_variance_estimator(
            subgroup.test_name if subgroup else dataset.test, dataset.test_to_train
        )
        shape = len(context.methods), len(context.classifiers), held_out.split_count
        metric_scores = {
            name: MetricScores(
                name,
                self._metrics[name],
                compute_equivalence_margin(name, dataset, context.manifest),
                scorer.get_unit_index(name),
                variance_estimator,
                self._influence_store,
                values=np.full(shape, np.nan),
            )
            for name in self._requested_metrics
            if not subgroup or self._metrics[name].is_tested
        }
        columns: dict[str, Any] = {"subgroup": subgroup.name if subgroup else ""}
        if subgroup is None or subgroup.can_report_counts:
            columns["rows"] = np.count_nonzero(held_out.row_test_counts)
            columns["events"] = np.count_nonzero(
                np.bincount(held_out.row_indices[held_out.y == self._positive_class])
            )
        return _EvaluationScope(columns, scorer, variance_estimator, metric_scores)

    def add_predictions(self, batch: PredictionBatch) -> list[tuple[str, int, int, Exception]]:
        """Score `batch` and add its rows to the result tables.

        Returns:
            For each plugin exception: the metric name, batch index, split index and exception.
        """
        scorer = self._overall_scope.scorer
        test_metrics = [
            name for name in self._scored_metrics if not self._metrics[name].recorded_field
        ]
        batch_scores = scorer.score(batch, test_metrics, self._estimated_metrics)
        for name in self._scored_metrics:
            if recorded_field := self._metrics[name].recorded_field:
                batch_scores.values[name] = getattr(batch, recorded_field)
                batch_scores.split_values[name] = batch_scores.values[name]
                batch_scores.influence[name] = np.zeros(batch.labels.shape)

        availability = self._record_output_availability(batch)
        self._add_scores(batch, batch_scores, availability)
        self._add_confusion(batch, batch_scores.confusion_matrices.sum(1))
        self._add_thresholds(batch._replace(has_result=availability["probabilities"]))
        self._add_estimates(self._overall_scope, batch, batch_scores, availability)
        for subgroup, scope in self._subgroups:
            self._add_subgroup_estimates(subgroup, scope, batch, availability)
        return batch_scores.errors

    def _add_subgroup_estimates(
        self,
        subgroup: Subgroup,
        scope: _EvaluationScope | None,
        batch: PredictionBatch,
        availability: _OutputAvailability,
    ) -> None:
        metric_names = [
            name for name in self._estimated_metrics if not self._metrics[name].recorded_field
        ]
        if scope is None:
            for name in metric_names:
                combination_indices = np.flatnonzero(availability[self._metrics[name].needs].any(1))
                columns = {"subgroup": subgroup.name, "metric": name}
                self.table_builder.add_rows(
                    "estimates", self._build_key_columns(batch, combination_indices) | columns
                )
            return
        batch = batch.select_rows(subgroup.row_mask)
        scorer = scope.scorer
        pooled_names = [name for name in metric_names if name in scorer.pooled_metrics]
        if stratified_names := [name for name in metric_names if name not in pooled_names]:
            stratified_scores = scorer.score_stratified(batch, stratified_names)
            self._add_estimates(scope, batch, stratified_scores, availability)
        pooled_scores = scorer.score_pooled(batch, pooled_names, pooled_names)
        self._add_estimates(scope, batch, pooled_scores, availability)

    def get_metric_scores(self, subgroup_name: str = "") -> dict[str, MetricScores]:
        """Return the scores of the listed metrics in a subgroup, or none if it is suppressed."""
        scopes = {subgroup.name: scope for subgroup, scope in self._subgroups}
        scope = scopes[subgroup_name] if subgroup_name else self._overall_scope
        return scope.metric_scores if scope else {}

    def add_comparisons(self, skipped_combinations: Iterable[CombinationIndex]) -> None:
        """Compare the scored combinations, except the inapplicable `skipped_combinations`."""
        context = self.context
        table_builder = self.table_builder
        is_planned = np.ones((len(context.methods), len(context.classifiers)), bool)
        for combination in skipped_combinations:
            is_planned[combination] = False
        for name, metric_scores in self._overall_scope.metric_scores.items():
            # A classifier that ran but never gave this output does not support it: no failure.
            is_expected = is_planned & (
                self._classifier_outputs[metric_scores.metric.needs]
                | ~self._classifier_outputs["labels"]
            )
            subgroups = [
                SubgroupScores(subgroup.column_index, scope.columns, scope.metric_scores[name])
                for subgroup, scope in self._subgroups
                if scope and name in scope.metric_scores
            ]
            for table_name, columns in run_comparisons(
                context, metric_scores, subgroups, is_expected
            ):
                table_builder.add_rows(table_name, columns)

    def _build_key_columns(
        self, batch: PredictionBatch, combination_indices: np.ndarray | int
    ) -> dict[str, Any]:
        return self.context.build_key_columns(*np.array(batch.combinations)[combination_indices].T)

    def _record_output_availability(self, batch: PredictionBatch) -> _OutputAvailability:
        has_scores = ~np.isnan(batch.scores[:, self.held_out.split_offsets]).all(2)
        availability = {
            "labels": batch.has_result,
            "scores": has_scores,
            "probabilities": has_scores & batch.has_probabilities,
        }
        classifier_indices = np.array(batch.combinations)[:, 1]
        for output_type, split_mask in availability.items():
            self._classifier_outputs[output_type][classifier_indices[split_mask.any(1)]] = True
        return availability

    def _add_scores(
        self, batch: PredictionBatch, batch_scores: BatchScores, availability: _OutputAvailability
    ) -> None:
        held_out = self.held_out
        metric_names = [name for name in self._scored_metrics if name in batch_scores.split_values]
        is_available = np.stack(
            [availability[self._metrics[name].needs] for name in metric_names], axis=-1
        )
        combination_indices, split_indices, metric_indices = np.nonzero(is_available)
        columns = {"metric": np.array(metric_names, object)[metric_indices]}
        for column, values in (
            ("value", batch_scores.split_values),
            (REPORTED_VALUE_COLUMN.name, batch_scores.values),
        ):
            columns[column] = np.stack([values[name] for name in metric_names], -1)[is_available]
        self.table_builder.add_rows(
            "scores",
            self._build_split_key_columns(batch, combination_indices, split_indices) | columns,
        )

        first_splits = [splits[0] for splits in held_out.splits_by_seed]
        for name, seed_values in batch_scores.seed_values.items():
            if name in metric_names:
                continue
            combination_indices, seed_indices = np.nonzero(
                np.logical_or.reduceat(
                    availability[self._metrics[name].needs], first_splits, axis=1
                )
            )
            key_columns = self._build_key_columns(batch, combination_indices) | {
                "seed": held_out.seeds[first_splits][seed_indices]
            }
            value_columns = dict.fromkeys(
                ("value", REPORTED_VALUE_COLUMN.name),
                seed_values[combination_indices, seed_indices],
            )
            self.table_builder.add_rows("scores", key_columns | {"metric": name} | value_columns)

        combination_indices, split_indices, class_codes = np.nonzero(
            batch.has_result[..., None].repeat(len(self._classes), axis=2)
        )
        columns = {
            rate: values[combination_indices, split_indices, class_codes]
            for rate, values in batch_scores.rates.items()
        }
        columns |= {
            "class": self._classes[class_codes],
            "support": held_out.support[split_indices, class_codes],
        }
        self.table_builder.add_rows(
            "per_class",
            self._build_split_key_columns(batch, combination_indices, split_indices) | columns,
        )

    def _build_split_key_columns(
        self, batch: PredictionBatch, combination_indices: np.ndarray, split_indices: np.ndarray
    ) -> dict:
        split_columns = {
            "seed": self.held_out.seeds[split_indices],
            "fold": self.held_out.folds[split_indices],
        }
        return self._build_key_columns(batch, combination_indices) | split_columns

    def _add_confusion(self, batch: PredictionBatch, counts: np.ndarray) -> None:
        combination_indices, true_codes, predicted_codes = np.nonzero(counts)
        columns = {"true": self._classes[true_codes], "predicted": self._classes[predicted_codes]}
        columns["n"] = counts[combination_indices, true_codes, predicted_codes]
        self.table_builder.add_rows(
            "confusion", self._build_key_columns(batch, combination_indices) | columns
        )

    def _add_thresholds(self, batch: PredictionBatch) -> None:
        combination_indices = np.flatnonzero(batch.has_result.any(1))
        if not (combination_indices.size and self.context.manifest.design.thresholds):
            return
        estimator = self._overall_scope.variance_estimator
        columns = compute_threshold_columns(self.context, self.held_out, estimator, batch)
        row_combinations = combination_indices.repeat(columns["threshold"].shape[1])
        self.table_builder.add_rows(
            "thresholds",
            self._build_key_columns(batch, row_combinations)
            | {name: values[combination_indices].ravel() for name, values in columns.items()},
        )

    def _add_estimates(
        self,
        scope: _EvaluationScope,
        batch: PredictionBatch,
        batch_scores: BatchScores,
        availability: _OutputAvailability,
    ) -> None:
        for name in filter(batch_scores.influence.__contains__, self._estimated_metrics):
            metric = self._metrics[name]
            sample = scope.scorer.build_sample(batch_scores, name)
            if name in scope.metric_scores:
                scope.metric_scores[name].store_scores(
                    batch.combinations,
                    sample,
                    with_cell_variance=scope.scorer.aggregate == "pooled",
                )
            columns = {"value": sample.mean}
            if not metric.recorded_field:
                columns = estimate_score(sample, scope.variance_estimator)._asdict()
            combination_indices = np.flatnonzero(availability[metric.needs].any(1))
            self.table_builder.add_rows(
                "estimates",
                self._build_key_columns(batch, combination_indices)
                | scope.columns
                | {"metric": name}
                | {key: column[combination_indices] for key, column in columns.items()},
            )

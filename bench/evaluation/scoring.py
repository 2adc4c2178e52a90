"""Metric values for each split, and each test row's influence, computed from predictions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bench.components.metric import Metric
from bench.metrics.builtin.base import LabelMetric
from bench.metrics.fold_batch import FoldBatch
from bench.metrics.jackknife import (
    JACKKNIFE_BLOCK_COUNT,
    FoldScores,
    needs_block_jackknife,
    score_folds,
)
from bench.metrics.label_counts import (
    PER_CLASS_RATES,
    compute_confusion_matrices,
    compute_weighted_mean,
)
from bench.stats.held_out import HeldOutIndex, PredictionBatch, group_equal_rows
from bench.stats.metric_scores import iter_batch_slices
from bench.stats.paired_sample import PairedSample
from bench.stats.sparse_cells import compute_sparse_cell_effects


@dataclass
class BatchScores:
    """The scores of a batch of combinations, by metric name. NaN marks a missing value."""

    values: dict[str, np.ndarray]
    """(combination, split). Pseudo-values for a pooled metric: see `Scorer.score_pooled`."""
    influence: dict[str, np.ndarray]
    """(combination, test row)."""
    confusion_matrices: np.ndarray
    """(combination, seed, true class, predicted class)."""
    seed_values: dict[str, np.ndarray] = field(default_factory=dict)
    """(combination, seed), of the pooled metrics."""
    split_values: dict[str, np.ndarray] = field(default_factory=dict)
    """(combination, split): each split's own score, before any pooling."""
    rates: dict[str, np.ndarray] = field(default_factory=dict)
    """Each of `PER_CLASS_RATES`, with shape (combination, split, class)."""
    errors: list[tuple[str, int, int, Exception]] = field(default_factory=list)
    """For each plugin exception: the metric name, batch index, split index and exception."""


class Scorer:
    """A calculator of metrics on a fixed set of test rows."""

    def __init__(
        self,
        held_out: HeldOutIndex,
        positive_class: int,
        metrics: Mapping[str, Metric],
        pooled_metrics: Collection[str],
        aggregate: str,
    ) -> None:
        """Initialize the scorer.

        Args:
            held_out: The test rows of all splits.
            positive_class: The code of the positive class.
            metrics: The metrics by name.
            pooled_metrics: The names of those that are scored on each seed's rows together.
            aggregate: `cv.aggregate`. Under "folds", a PPV or NPV without a denominator is 0.
        """
        self.held_out = held_out
        self.positive_class = positive_class
        self.metrics = metrics
        self.pooled_metrics = pooled_metrics
        self.aggregate = aggregate

    def score(
        self,
        batch: PredictionBatch,
        metric_names: Sequence[str],
        influence_metrics: Collection[str],
    ) -> BatchScores:
        """Score each metric as it is reported, computing influence for `influence_metrics`."""
        pooled_names = [name for name in metric_names if name in self.pooled_metrics]
        # A metric that is pooled by definition has no per-split score.
        split_names = [
            name
            for name in metric_names
            if not (name in pooled_names and self.metrics[name].is_pooled)
        ]
        scores = self.score_splits(batch, split_names, set(influence_metrics) - set(pooled_names))
        scores.split_values = dict(scores.values)
        if self.aggregate == "pooled":
            for name in split_names:
                if (trial_counts := self._count_trials(batch, name)) is not None:
                    scores.values[name] = np.where(trial_counts > 0, scores.values[name], np.nan)
        pooled_scores = self.score_pooled(batch, pooled_names, influence_metrics)
        scores.values |= pooled_scores.values
        scores.influence |= pooled_scores.influence
        scores.seed_values = pooled_scores.seed_values
        failed_scores = {error[:2] for error in scores.errors}
        scores.errors += [error for error in pooled_scores.errors if error[:2] not in failed_scores]
        return scores

    def build_sample(self, scores: BatchScores, name: str) -> PairedSample:
        """Return the values of the metric `name` in `scores`, with their influence."""
        metric = self.metrics[name]
        cell_effects = None
        if isinstance(metric, LabelMetric) and not metric.recorded_field:
            cell_effects = compute_sparse_cell_effects(
                metric, scores.confusion_matrices, self.held_out, self.positive_class
            )
        return PairedSample(
            scores.values[name],
            scores.influence[name],
            self.get_unit_index(name),
            metric,
            cell_effects,
        )

    def _count_confusion(self, batch: PredictionBatch) -> np.ndarray:
        held_out = self.held_out
        class_count = held_out.class_count
        # Rows of splits without a result go to an extra class, which is then dropped.
        labels = np.where(batch.has_result[:, held_out.split_indices], batch.labels, class_count)
        seed_starts = [held_out.split_offsets[splits[0]] for splits in held_out.splits_by_seed[1:]]
        seed_rows = zip(
            np.split(held_out.y, seed_starts), np.split(labels, seed_starts, axis=1), strict=True
        )
        matrices = [compute_confusion_matrices(*rows, class_count + 1) for rows in seed_rows]
        return np.stack(matrices, axis=1)[..., :-1, :-1]

    def _count_trials(self, batch: PredictionBatch, name: str) -> np.ndarray | None:
        """For PPV or NPV, count the rows of its denominator, with shape (combination, split)."""
        class_code = self.metrics[name].get_denominator_class(self.positive_class)
        if class_code is None:
            return None
        return self.held_out.sum_by_split(batch.labels == class_code) * batch.has_result

    def get_unit_index(self, name: str) -> HeldOutIndex:
        """Return the held-out index whose units match the jackknife of the metric `name`."""
        held_out = self.held_out
        is_pooled = name in self.pooled_metrics
        row_count = self._max_seed_size if is_pooled else held_out.split_sizes.max()
        return (
            self._block_index if needs_block_jackknife(self.metrics[name], row_count) else held_out
        )

    @cached_property
    def _max_seed_size(self) -> int:
        held_out = self.held_out
        return max(held_out.split_sizes[indices].sum() for indices in held_out.splits_by_seed)

    @cached_property
    def _block_index(self) -> HeldOutIndex:
        return self.held_out.merge_units(JACKKNIFE_BLOCK_COUNT)

    def score_splits(
        self,
        batch: PredictionBatch,
        metric_names: Sequence[str],
        influence_metrics: Collection[str],
    ) -> BatchScores:
        """Score each split separately, computing influence only for `influence_metrics`."""
        held_out = self.held_out
        batch_scores = self._allocate_scores(batch, metric_names, influence_metrics)
        shape = (*batch.has_result.shape, held_out.class_count)
        batch_scores.rates = {rate: np.full(shape, np.nan) for rate in PER_CLASS_RATES}
        for combination_indices, split_indices, row_indices in self._iter_split_batches(batch):
            flat_indices = row_indices + len(held_out.row_indices) * combination_indices[:, None]
            fold_batch = self._build_fold_batch(
                batch,
                row_indices,
                flat_indices,
                batch.has_probabilities[combination_indices, split_indices],
            )
            for rate in PER_CLASS_RATES:
                batch_scores.rates[rate][combination_indices, split_indices] = getattr(
                    fold_batch.label_counts, rate
                )
            for name in metric_names:
                value, influence, errors = self._compute_metric(
                    name, fold_batch, row_indices, batch_scores
                )
                batch_scores.values[name][combination_indices, split_indices] = value
                if influence is not None:
                    batch_scores.influence[name].put(flat_indices, influence)
                batch_scores.errors += [
                    (name, combination_indices[index], split_indices[index], error)
                    for index, error in errors.items()
                ]
        return batch_scores

    def score_pooled(
        self,
        batch: PredictionBatch,
        metric_names: Sequence[str],
        influence_metrics: Collection[str],
    ) -> BatchScores:
        """Score all test rows of each seed together.

        For `influence_metrics`, a split's value is a pseudo-value: the seed's value plus the scaled
        influence of that split's rows. Pseudo-values average to the seed's value. For a mean over
        rows and equal folds, they and the influence are exactly those of `score_splits`.
        """
        held_out = self.held_out
        batch_scores = self._allocate_scores(batch, metric_names, influence_metrics)
        batch_scores.seed_values = {
            name: np.full((len(batch.has_result), len(held_out.splits_by_seed)), np.nan)
            for name in metric_names
        }
        # The influence of a row on a mean of m rows is its deviation divided by m - 1.
        deviation_weights = np.zeros(batch.has_result.shape)
        pools = self._iter_pooled_batches(batch) if metric_names else ()
        for combination_indices, seed_indices, split_indices, row_indices in pools:
            flat_indices = row_indices + len(held_out.row_indices) * combination_indices[:, None]
            score_index = (combination_indices[:, None], split_indices)
            fold_batch = self._build_fold_batch(
                batch, row_indices, flat_indices, batch.has_probabilities[score_index].all(1)
            )
            row_count = row_indices.shape[1]
            mean_split_size = row_count / split_indices.shape[1]
            split_divisor = max(mean_split_size - 1, 1)
            deviation_weights[score_index] = split_divisor / mean_split_size
            for name in metric_names:
                value, influence, errors = self._compute_metric(
                    name, fold_batch, row_indices, batch_scores
                )
                class_code = self.metrics[name].get_denominator_class(self.positive_class)
                if class_code is not None:
                    trial_counts = fold_batch.label_counts.predicted_count[:, class_code]
                    value = np.where(trial_counts > 0, value, np.nan)
                batch_scores.seed_values[name][combination_indices, seed_indices] = value
                batch_scores.values[name][score_index] = value[:, None]
                batch_scores.errors += [
                    (name, combination_indices[index], split_indices[index, 0], error)
                    for index, error in errors.items()
                ]
                if influence is not None:
                    deviations = (influence - influence.mean(1, keepdims=True)) * (row_count - 1)
                    batch_scores.influence[name].put(flat_indices, deviations / split_divisor)
        for name, influence in batch_scores.influence.items():
            batch_scores.values[name] += deviation_weights * held_out.sum_by_split(influence)
        return batch_scores

    def score_stratified(self, batch: PredictionBatch, metric_names: Sequence[str]) -> BatchScores:
        """Score ranking metrics, comparing rows only within the same split.

        Each split is weighted by its number of positive-negative pairs. The values are
        pseudo-values.
        """
        held_out = self.held_out
        batch_scores = self.score_splits(batch, metric_names, metric_names)
        event_counts = held_out.support[:, self.positive_class]
        for name in metric_names:
            values = batch_scores.values[name]
            pair_counts = np.where(
                np.isnan(values),
                0,
                np.maximum(event_counts * (held_out.split_sizes - event_counts), 1),
            )
            mean = compute_weighted_mean(values, pair_counts)[:, None]
            split_weights = np.nan_to_num(
                pair_counts / compute_weighted_mean(pair_counts, pair_counts > 0)[:, None]
            )
            batch_scores.values[name] = mean + split_weights * (values - mean)
            batch_scores.influence[name] *= split_weights[:, held_out.split_indices]
        return batch_scores

    def _iter_split_batches(self, batch: PredictionBatch) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield batches of equally sized splits, as combination, split and test row indices."""
        held_out = self.held_out
        for row_count in np.unique(held_out.split_sizes[held_out.split_sizes > 0]):
            combination_indices, split_indices = np.nonzero(
                batch.has_result & (held_out.split_sizes == row_count)
            )
            for batch_slice in iter_batch_slices(
                len(combination_indices), row_count * held_out.class_count
            ):
                yield (
                    combination_indices[batch_slice],
                    split_indices[batch_slice],
                    held_out.split_offsets[split_indices[batch_slice], None] + np.arange(row_count),
                )

    def _iter_pooled_batches(self, batch: PredictionBatch) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield batches of equally shaped seeds, as combination, seed, split and row indices."""
        held_out = self.held_out
        pools_by_shape: dict[tuple[int, int], list[tuple]] = defaultdict(list)
        for seed_index, seed_splits in enumerate(held_out.splits_by_seed):
            for split_mask, combination_indices in group_equal_rows(
                batch.has_result[:, seed_splits] & (held_out.split_sizes[seed_splits] > 0)
            ):
                if (scored_splits := seed_splits[split_mask]).size:
                    ranges = [
                        held_out.split_offsets[split_index]
                        + np.arange(held_out.split_sizes[split_index])
                        for split_index in scored_splits
                    ]
                    row_indices = np.concatenate(ranges)
                    pools_by_shape[len(scored_splits), len(row_indices)] += [
                        (combination_index, seed_index, scored_splits, row_indices)
                        for combination_index in combination_indices
                    ]
        for (_, row_count), pools in pools_by_shape.items():
            for batch_slice in iter_batch_slices(len(pools), row_count * held_out.class_count):
                yield tuple(np.array(column) for column in zip(*pools[batch_slice], strict=True))

    def _allocate_scores(
        self,
        batch: PredictionBatch,
        metric_names: Sequence[str],
        influence_metrics: Collection[str],
    ) -> BatchScores:
        return BatchScores(
            {name: np.full(batch.has_result.shape, np.nan) for name in metric_names},
            {
                name: np.zeros(batch.labels.shape)
                for name in metric_names
                if name in influence_metrics
            },
            self._count_confusion(batch),
        )

    def _build_fold_batch(
        self,
        batch: PredictionBatch,
        row_indices: np.ndarray,
        flat_indices: np.ndarray,
        has_probabilities: np.ndarray,
    ) -> FoldBatch:
        scores = batch.scores.reshape(-1, self.held_out.class_count).take(flat_indices, axis=0)
        y = self.held_out.y.take(row_indices)
        labels = batch.labels.take(flat_indices)
        return FoldBatch(y, labels, scores, has_probabilities, self.positive_class)

    def _compute_metric(
        self,
        name: str,
        fold_batch: FoldBatch,
        row_indices: np.ndarray,
        batch_scores: BatchScores,
    ) -> FoldScores:
        unit_index = self.get_unit_index(name)
        return score_folds(
            self.metrics[name],
            fold_batch,
            with_influence=name in batch_scores.influence,
            block_ids=None if unit_index is self.held_out else unit_index.unit_ids[row_indices],
        )

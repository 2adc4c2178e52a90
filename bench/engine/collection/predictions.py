"""Batched reading of one dataset's predictions from the cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.data.tabular_data import TabularData
from bench.engine.caching.cache import Cache
from bench.engine.execution.runner import RunLog
from bench.engine.planning.graph import ResultKey
from bench.engine.planning.plan import Plan
from bench.evaluation.context import EvaluationContext
from bench.results.keys import CombinationKey
from bench.stats.held_out import HeldOutIndex, PredictionBatch, Split
from bench.stats.metric_scores import CombinationIndex, iter_batch_slices


class CachedPredictions:
    """The cached predictions of one dataset at one training size."""

    def __init__(
        self, plan: Plan, log: RunLog, cache: Cache, context: EvaluationContext, table: TabularData
    ) -> None:
        self._plan = plan
        self._log = log
        self._cache = cache
        self._context = context
        self._table = table
        splits = [
            Split(nested_split.seed, nested_split.fold_index, *nested_split.outer)
            for nested_split in plan.splits[context.dataset.label].nested_splits
            if nested_split.train_size == context.train_rows
        ]
        self.held_out = HeldOutIndex.from_splits(table.y, len(table.classes), table.groups, splits)
        self.skipped_combinations: set[CombinationIndex] = set()
        """The inapplicable combinations that have been read."""

    def iter_batches(self) -> Iterator[PredictionBatch]:
        """Yield the predictions of all combinations in batches of bounded size."""
        combinations = list(np.ndindex(len(self._context.methods), len(self._context.classifiers)))
        for batch_slice in iter_batch_slices(
            len(combinations), len(self.held_out.row_indices) * self.held_out.class_count
        ):
            yield self.read_batch(combinations[batch_slice])

    def get_result_key(self, combination: CombinationIndex, split_index: int) -> ResultKey:
        """Return the result key of `combination` in the split at `split_index`."""
        context = self._context
        (method_index, classifier_index) = combination
        names = *context.methods[method_index], context.classifiers[classifier_index]
        seed = int(self.held_out.seeds[split_index])
        fold = int(self.held_out.folds[split_index])
        return ResultKey(context.dataset.label, context.train_rows, *names, seed, fold)

    def has_result(self, key: CombinationKey) -> bool:
        """Return whether the combination `key` was applicable and finished in any split."""
        method_index = self._context.methods.index((key.augmenter, key.amount))
        classifier_index = self._context.classifiers.index(key.classifier)
        return bool(self.read_batch([(method_index, classifier_index)]).has_result.any())

    def read_batch(self, combinations: list[Any]) -> PredictionBatch:
        """Read the predictions of `combinations`, omitting failed and skipped splits."""
        held_out = self.held_out
        row_shape, split_shape = (
            (len(combinations), count)
            for count in (len(held_out.row_indices), held_out.split_count)
        )
        batch = PredictionBatch(
            combinations,
            labels=np.zeros(row_shape, np.int32),
            scores=np.full((*row_shape, held_out.class_count), np.nan),
            has_result=np.zeros(split_shape, bool),
            has_probabilities=np.zeros(split_shape, bool),
            train_accuracy=np.full(split_shape, np.nan),
        )
        for batch_index, split_index in np.ndindex(split_shape):
            key = self._plan.fold_result_keys.get(
                self.get_result_key(combinations[batch_index], split_index)
            )
            if key is None or not self._log.is_finished(key):
                continue
            record, fold_result = self._cache.read_entry(key)
            if record.skip_reason:
                self.skipped_combinations.add(combinations[batch_index])
                continue
            test = fold_result.test
            train = fold_result.train
            start = held_out.split_offsets[split_index]
            row_slice = slice(start, start + held_out.split_sizes[split_index])
            batch.labels[batch_index, row_slice] = test.y_pred
            batch.scores[batch_index, row_slice] = test.scores
            batch.has_result[batch_index, split_index] = True
            batch.has_probabilities[batch_index, split_index] = test.is_probability
            correct_count = np.count_nonzero(train.y_pred == train.y_true)
            batch.train_accuracy[batch_index, split_index] = correct_count / len(train.y_true)
        return batch

    def to_frame(self, batch: PredictionBatch) -> pd.DataFrame:
        """Return the predictions in the column layout of the files in `predictions/`."""
        context = self._context
        held_out = self.held_out
        classes = list(self._table.classes)
        has_prediction = batch.has_result[:, held_out.split_indices]
        batch_indices, held_out_indices = np.nonzero(has_prediction)
        method_indices, classifier_indices = np.array(batch.combinations, int).reshape(-1, 2).T
        augmenters, amounts = zip(*context.methods, strict=True)

        def to_categorical(names: Any, indices: np.ndarray) -> pd.Categorical:
            codes, categories = pd.factorize(np.array(names, object))
            return pd.Categorical.from_codes(codes[indices][batch_indices], list(categories))

        split_indices = held_out.split_indices[held_out_indices]
        scores = batch.scores[has_prediction]
        columns = {
            "dataset": to_categorical([context.dataset.label], np.zeros_like(method_indices)),
            "train_rows": pd.array([context.train_rows], "Int64").repeat(len(batch_indices)),
            "augmenter": to_categorical(augmenters, method_indices),
            "amount": to_categorical(amounts, method_indices),
            "classifier": to_categorical(context.classifiers, classifier_indices),
            "seed": held_out.seeds[split_indices],
            "fold": held_out.folds[split_indices],
            "row": self._table.source_row_indices[held_out.row_indices[held_out_indices]].astype(
                np.int64
            ),
            "y_true": pd.Categorical.from_codes(held_out.y[held_out_indices], classes),
            "y_pred": pd.Categorical.from_codes(batch.labels[has_prediction], classes),
            "is_probability": batch.has_probabilities[batch_indices, split_indices],
        }
        columns |= {f"p_{label}": scores[:, code] for code, label in enumerate(classes)}
        return pd.DataFrame(columns, copy=False)

    def get_subject_ids(self, batch: PredictionBatch, batch_index: int) -> np.ndarray:
        """Return the subject ID of each row in the frame of one combination."""
        held_out = self.held_out
        subject_ids = held_out.unit_ids if self._table.groups_are_subjects else held_out.row_indices
        return subject_ids[batch.has_result[batch_index, held_out.split_indices]]

"""A run's scores as one array, so that pairing two combinations is a subtraction."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.registry import get_metrics
from bench.results.keys import CombinationKey
from bench.results.manifest import Manifest
from bench.results.schema import Column, ColumnType
from bench.stats.significance import compute_nanmean

REPORTED_VALUE_COLUMN = Column("reported_value", ColumnType.FLOAT)
"""An unstored column of the scores table: per-split values whose mean is the reported score."""


class ScoreTensor:
    """The scores of a run, indexed by dataset, training size, metric, method, classifier and split.

    `values` has those six axes and is NaN where a score is missing. A split is one fold of one
    seed; a pooled metric is stored in its seed's first fold. `is_expected` omits the split axis and
    marks the combinations that should have scores, whether or not they failed.

    `split_values` holds each split's own score. `values` differs from it by `reported_values`, if
    given: for each row of `scores`, the value of `REPORTED_VALUE_COLUMN`.
    """

    def __init__(
        self, scores: pd.DataFrame, manifest: Manifest, reported_values: pd.Series | None = None
    ) -> None:
        design = manifest.design
        self.manifest = manifest
        self.datasets = [dataset.label for dataset in manifest.datasets]
        self.training_sizes = manifest.training_sizes
        self._metrics = get_metrics(manifest)
        self.metrics = list(self._metrics)
        self._fold_count = max(dataset.design.splits_per_seed for dataset in manifest.datasets)
        self.methods = [(method.augmenter, method.amount) for method in manifest.arms]
        self.baseline_index = self.methods.index(
            (design.baseline_augmenter, design.baseline_amount)
        )
        self.classifiers = [record.classifier for record in manifest.classifiers]
        axes: list[Sized] = [
            self.datasets,
            self.training_sizes,
            self.metrics,
            self.methods,
            self.classifiers,
        ]
        self.shape = tuple(map(len, axes))

        dataset = _get_indices(scores["dataset"], self.datasets)
        classifier_indices = _get_indices(scores["classifier"], self.classifiers)
        has_scores = np.zeros((len(self.datasets), len(self.classifiers)), bool)
        has_scores[dataset, classifier_indices] = True
        is_requested = scores["metric"].isin(self.metrics).to_numpy()
        scores = scores[is_requested]
        dataset = dataset[is_requested]
        classifier_indices = classifier_indices[is_requested]
        size_indices = _get_indices(
            scores["train_rows"].fillna(0), [row_count or 0 for row_count in self.training_sizes]
        )
        metric_indices = _get_indices(scores["metric"], self.metrics)
        method = _get_indices(
            pd.MultiIndex.from_frame(scores[["augmenter", "amount"]]), self.methods
        )
        self.values = np.full((*self.shape, len(design.seeds) * self._fold_count), np.nan)
        indices = (
            dataset,
            size_indices,
            metric_indices,
            method,
            classifier_indices,
            self._get_split_indices(scores),
        )
        self.values[indices] = scores["value"].to_numpy(float)
        self.split_values = self.values.copy()
        if reported_values is not None:
            self.values[indices] = reported_values.to_numpy()[is_requested]

        # A classifier with scores but none for a metric does not support it: that is no failure.
        is_supported = np.repeat(~has_scores[:, None], len(self.metrics), axis=1)
        is_supported[dataset, metric_indices, classifier_indices] = True
        self.is_expected = self._build_planned_mask() & is_supported[:, None, :, None, :]

    def _get_split_indices(self, table: pd.DataFrame) -> np.ndarray:
        fold_indices = _get_indices(table["fold"].fillna(0), range(self._fold_count))
        return (
            _get_indices(table["seed"], self.manifest.design.seeds) * self._fold_count
            + fold_indices
        )

    def _build_planned_mask(self) -> np.ndarray:
        is_planned = np.ones(self.shape, bool)
        for dataset_index, dataset in enumerate(self.manifest.datasets):
            for metric_index, name in enumerate(self.metrics):
                is_applicable = self._metrics[name].is_applicable(
                    len(dataset.classes), dataset.ordered
                )
                size_mask = [
                    is_applicable and size in dataset.train_rows for size in self.training_sizes
                ]
                is_planned[dataset_index, :, metric_index] = np.reshape(size_mask, (-1, 1, 1))
        for skipped in self.manifest.left_out:
            dataset_index = self.datasets.index(skipped.dataset)
            method_index = self.methods.index((skipped.augmenter, skipped.amount))
            is_planned[
                dataset_index, :, :, method_index, self.classifiers.index(skipped.classifier)
            ] = False
        return is_planned

    def get_scores(self, metric: str) -> np.ndarray:
        """Return `metric`'s scores, shape (dataset, training size, method, classifier, split)."""
        return self.values[:, :, self.metrics.index(metric)]

    def get_key(
        self, dataset_index: int, size_index: int, method_index: int, classifier_index: int
    ) -> CombinationKey:
        """Return the key of the combination at an index of `get_scores`."""
        return CombinationKey(
            self.datasets[dataset_index],
            self.training_sizes[size_index],
            *self.methods[method_index],
            self.classifiers[classifier_index],
        )


def has_enough_pairs(pair_counts: Any, max_pair_count: Any) -> Any:
    """Return whether a classifier has enough paired splits to enter the primary comparison.

    One that lost over half its splits is excluded, or it would remove them for all classifiers.
    """
    return (pair_counts > 0) & (2 * pair_counts >= max_pair_count)


def average_over_classifiers(differences: np.ndarray) -> np.ndarray:
    """Average a (..., classifier, split) array over the same classifiers in every split.

    A split is NaN if any included classifier is missing: averaging the available ones would
    confound differences between classifiers with differences between folds.
    """
    is_included = select_primary_classifiers(differences)[..., None]
    is_complete = (~np.isnan(differences) | ~is_included).all(-2, keepdims=True)
    return compute_nanmean(np.where(is_included & is_complete, differences, np.nan), axis=-2)


def select_primary_classifiers(differences: np.ndarray) -> np.ndarray:
    """Return a mask of the classifiers in the primary comparison, from (..., classifier, split)."""
    pair_counts = np.count_nonzero(~np.isnan(differences), axis=-1)
    return has_enough_pairs(pair_counts, pair_counts.max(-1, keepdims=True))


def _get_indices(values: Any, axis_labels: Sequence[Any]) -> np.ndarray:
    indices = pd.Index(axis_labels).get_indexer(values)
    if (indices < 0).any():
        unknown_value = list(values)[indices.argmin()]
        raise ValueError(f"scores contains {unknown_value!r}, which the manifest does not list.")
    return indices

"""The values of any metric on a batch of folds, and each row's influence on them."""

import math
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bench.components.metric import Metric
from bench.metrics.fold_batch import FoldBatch, compute_metric_value

JACKKNIFE_BLOCK_COUNT = 100
MAX_LEAVE_ONE_OUT_ROWS = 200
"""Larger folds use a block jackknife."""


class FoldScores(NamedTuple):
    """One metric's results on a batch of folds."""

    values: np.ndarray
    influence: np.ndarray | None
    """(fold, row), or None if not requested."""
    errors: dict[int, Exception]
    """The exceptions of `Metric.score`, by fold index."""


def needs_block_jackknife(metric: Metric, row_count: int) -> bool:
    """Return whether removing single rows from a fold of `row_count` rows is too slow."""
    # Rows in one cell of the confusion matrix have the same influence on a label metric.
    is_cheap = metric.has_closed_form_influence or metric.needs == "labels"
    return not is_cheap and row_count > MAX_LEAVE_ONE_OUT_ROWS


def score_folds(
    metric: Metric,
    fold_batch: FoldBatch,
    *,
    with_influence: bool,
    block_ids: np.ndarray | None = None,
) -> FoldScores:
    """Score every fold, using the metric's batch scoring and closed-form influence if it has them.

    Args:
        metric: A built-in or plugin metric.
        fold_batch: The labels and scores of the folds.
        with_influence: Whether to compute each row's influence.
        block_ids: Each row's jackknife block, with shape (fold, row). None removes single rows.
    """
    errors: dict[int, Exception] = {}
    if metric.has_batch_scoring:
        values = metric.score_batch(fold_batch)
    else:
        values, errors = _score_each_fold(metric, fold_batch)
    if not with_influence:
        return FoldScores(values, None, errors)
    if metric.has_closed_form_influence:
        influence = metric.compute_influence(fold_batch)
    else:
        influence = _compute_jackknife_influence(metric, fold_batch, values, block_ids)
    return FoldScores(values, fold_batch.mask_undefined_influence(influence), errors)


def _score_each_fold(
    metric: Metric, fold_batch: FoldBatch
) -> tuple[np.ndarray, dict[int, Exception]]:
    values = np.full(len(fold_batch.y), np.nan)
    errors = {}
    with warnings.catch_warnings(action="ignore"):
        for fold_index in range(len(values)):
            try:
                values[fold_index] = _compute_fold_value(
                    metric, fold_batch, fold_index, slice(None)
                )
            except Exception as error:
                errors[fold_index] = error
    return values, errors


def _compute_jackknife_influence(
    metric: Metric, fold_batch: FoldBatch, values: np.ndarray, block_ids: np.ndarray | None
) -> np.ndarray:
    influence = np.zeros(fold_batch.y.shape)
    with warnings.catch_warnings(action="ignore"):
        for fold_index in np.flatnonzero(~np.isnan(values)).tolist():
            for removed_mask, affected_mask in _iter_jackknife_masks(
                metric, fold_batch, fold_index, block_ids
            ):
                try:
                    reduced_value = _compute_fold_value(
                        metric, fold_batch, fold_index, ~removed_mask
                    )
                except Exception:  # The metric is undefined without these rows.
                    reduced_value = np.nan
                influence[fold_index, affected_mask] = (
                    values[fold_index] - reduced_value
                ) / removed_mask.sum()
    return influence


def _compute_fold_value(
    metric: Metric, fold_batch: FoldBatch, fold_index: int, row_selector: slice | np.ndarray
) -> float:
    y, labels, scores = (
        array[fold_index][row_selector]
        for array in (fold_batch.y, fold_batch.labels, fold_batch.scores)
    )
    value = compute_metric_value(
        metric,
        y,
        labels,
        scores,
        has_probabilities=bool(fold_batch.has_probabilities[fold_index]),
        positive_class=fold_batch.positive_class,
    )
    return value if math.isfinite(value) else np.nan


def _iter_jackknife_masks(
    metric: Metric, fold_batch: FoldBatch, fold_index: int, block_ids: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield a mask of the rows to remove, and a mask of the rows whose influence that measures."""
    row_indices = np.arange(fold_batch.y.shape[1])
    if metric.needs == "labels":
        confusion_codes = (
            fold_batch.y[fold_index] * fold_batch.class_count + fold_batch.labels[fold_index]
        )
        for confusion_code, first_index in zip(
            *np.unique(confusion_codes, return_index=True), strict=True
        ):
            yield row_indices == first_index, confusion_codes == confusion_code
        return
    removal_codes = row_indices if block_ids is None else block_ids[fold_index]
    for code in np.unique(removal_codes):
        yield removal_codes == code, removal_codes == code

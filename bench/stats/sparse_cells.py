"""The uncertainty of a label metric that is due to nearly empty cells of its confusion matrix.

The jackknife sees only the rows that occur. Without a true positive, it gives F1 no variance.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bench.metrics.builtin.base import LabelMetric
from bench.metrics.label_counts import LabelCounts
from bench.stats.held_out import HeldOutIndex
from bench.stats.significance import INTERVAL_QUANTILE, compute_nanmean

_UNOBSERVED_UNIT_COUNT = special.ndtri(INTERVAL_QUANTILE) ** 2
"""Adding this many failures to a perfect proportion gives its lower Wilson bound."""


class SparseCellEffects(NamedTuple):
    """The effects of further units on a metric, with one entry for each combination."""

    max_decrease: np.ndarray
    """The largest decrease, as a positive number, from `_UNOBSERVED_UNIT_COUNT` units in a cell."""
    max_increase: np.ndarray
    variance: np.ndarray
    """The largest squared effect of one unit in a cell, divided by the cell's units plus 1."""


def compute_sparse_cell_effects(
    metric: LabelMetric, matrices: np.ndarray, held_out: HeldOutIndex, positive_class: int
) -> SparseCellEffects:
    """Add units to each of the four cells between the rarest and the most frequent class.

    Args:
        metric: A function of the confusion counts.
        matrices: Confusion matrices, with shape (combination, seed, true class, predicted class).
        held_out: The test rows that `matrices` count.
        positive_class: The code of the positive class.
    """

    def score_matrices(counts: np.ndarray) -> np.ndarray:
        flat_counts = LabelCounts.from_confusion(
            counts.reshape(-1, *counts.shape[2:]), positive_class
        )
        values = metric.score_counts(flat_counts)
        if (class_code := metric.get_denominator_class(positive_class)) is not None:
            values = np.where(flat_counts.predicted_count[:, class_code] > 0, values, np.nan)
        return values.reshape(counts.shape[:2])

    def compute_change(cell: tuple[int, int], row_count: float) -> np.ndarray:
        counts = matrices.astype(float)
        counts[:, :, *cell] += row_count
        return np.where(matrices.any((2, 3)), score_matrices(counts) - values, np.nan)

    values = score_matrices(matrices)
    class_rows = held_out.support.sum(0)
    rows_per_unit = class_rows / np.maximum(held_out.effective_unit_support.sum(0), 1)
    extreme_classes = np.argsort(class_rows)[[0, -1]].tolist()
    changes = []
    variances = []
    for true_class in filter(class_rows.__getitem__, extreme_classes):
        unit_size = rows_per_unit[true_class]
        for predicted_class in extreme_classes:
            cell = true_class, predicted_class
            changes.append(compute_change(cell, _UNOBSERVED_UNIT_COUNT * unit_size))
            cell_units = matrices[:, :, *cell] / unit_size
            variances.append(compute_change(cell, unit_size) ** 2 / (cell_units + 1))
    mean_changes = compute_nanmean(np.array(changes))
    return SparseCellEffects(
        (-mean_changes).max(0, initial=0),
        mean_changes.max(0, initial=0),
        np.nan_to_num(compute_nanmean(np.array(variances))).max(0),
    )

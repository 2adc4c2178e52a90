"""Scores or paired differences with their influence, and the components of their variance."""

from functools import cached_property

import numpy as np

from bench.components.metric import Metric
from bench.metrics.label_counts import divide_or_nan
from bench.stats.held_out import HeldOutIndex
from bench.stats.significance import SCORE_TOLERANCE, compute_split_moments
from bench.stats.sparse_cells import SparseCellEffects

_SINGLE_VISIT_DIVISOR = 6
_MAX_LEVERAGE = 0.5


class PairedSample:
    """Several scores or paired differences of one metric, with their influence values.

    `values` has shape (series, split) and `influence` has shape (series, test row). A split whose
    value is NaN is excluded. `cell_effects` belongs to scores of a built-in label metric, and
    `cell_variance` to their differences under `aggregate: pooled`.
    """

    def __init__(
        self,
        values: np.ndarray,
        influence: np.ndarray,
        held_out: HeldOutIndex,
        metric: Metric,
        cell_effects: SparseCellEffects | None = None,
        cell_variance: np.ndarray | None = None,
    ) -> None:
        self.values = values
        self.cell_effects = cell_effects
        self.cell_variance = cell_variance
        self.held_out = held_out
        self.metric = metric
        self.limits = metric.get_limits(held_out.class_count)
        self.split_mask = ~np.isnan(values)
        self.influence = (
            influence
            if self.split_mask.all()
            else influence * self.split_mask[:, held_out.split_indices]
        )
        self.split_count, self.mean, self.split_variance = compute_split_moments(values)
        self.split_count_or_nan = np.where(self.split_count > 0, self.split_count, np.nan)

    @cached_property
    def training_fraction(self) -> np.ndarray:
        """The mean fraction of the dataset's units that an included split trains on."""
        return self.split_mask @ self.held_out.training_fractions / self.split_count_or_nan

    @cached_property
    def _class_means(self) -> np.ndarray:
        """The mean influence in each stratum, with shape (series, split * class)."""
        held_out = self.held_out
        return held_out.sum_by_stratum(self.influence) / np.maximum(held_out.support.ravel(), 1)

    @cached_property
    def _centered_influence(self) -> np.ndarray:
        return self.influence - self._class_means.take(self.held_out.stratum_codes, axis=1)

    @cached_property
    def _sums_of_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """The sums of squares of the centered influence, aggregated by unit and by visit."""
        sum_by_unit = self.held_out.sum_by_unit
        sum_by_visit = self.held_out.sum_by_visit
        return _sum_squares(sum_by_unit(self._centered_influence)), _sum_squares(
            sum_by_visit(self._centered_influence)
        )

    @cached_property
    def test_row_variance(self) -> np.ndarray:
        """Q: the between-split variance that the sampling of test rows explains."""
        held_out = self.held_out
        shrinkage = np.sqrt(1 - 1 / np.maximum(held_out.unit_support.ravel(), 1)).take(
            held_out.stratum_codes
        )
        return (
            _sum_squares(held_out.sum_by_visit(self._centered_influence * shrinkage))
            / self.split_count_or_nan
        )

    @cached_property
    def model_variance(self) -> np.ndarray:
        """The between-split variance that the sampling of test rows does not explain."""
        return np.maximum(self.split_variance - self.test_row_variance, 0)

    def compute_unit_covariance(self) -> np.ndarray:
        """Compute C: the covariance of a unit's influence between seeds."""
        unit_sum_of_squares, visit_sum_of_squares = self._sums_of_squares
        has_repeated_visits = self.held_out.count_visits(self.split_mask)[1] > 0
        default_covariance = self.test_row_variance / (
            _SINGLE_VISIT_DIVISOR * self.split_count_or_nan
        )
        return np.where(
            has_repeated_visits,
            (unit_sum_of_squares - visit_sum_of_squares) / self.split_count_or_nan**2,
            default_covariance,
        )

    def compute_prevalence_variance(self) -> np.ndarray:
        """Compute G: the variance of the mean that is due to the dataset's class proportions."""
        held_out = self.held_out
        class_fractions = self.held_out.class_fractions
        stratum_means = self._class_means.reshape(len(self.split_count), *held_out.support.shape)
        class_effects = (
            np.einsum("njk,j->nk", stratum_means, held_out.split_sizes - 1)
            / self.split_count_or_nan[:, None]
        )
        return (
            (class_effects - (class_effects @ class_fractions)[:, None]) ** 2
            @ class_fractions
            / held_out.unit_count
        )

    def compute_training_row_variance(self) -> np.ndarray:
        """Compute the variance that the units contribute as training rows.

        It is their contribution as test rows, times the fraction of a unit's influence that is due
        to the model. That fraction is estimated from the agreement between seeds.
        """
        unit_sum_of_squares, visit_sum_of_squares = self._sums_of_squares
        visit_count, visit_pair_count, _ = self.held_out.count_visits(self.split_mask)
        agreement = divide_or_nan(
            unit_sum_of_squares - visit_sum_of_squares, visit_pair_count
        ) * divide_or_nan(visit_count, visit_sum_of_squares)
        model_fraction = np.nan_to_num(
            divide_or_nan(1 - agreement, 1 - self.training_fraction), nan=1
        ).clip(0, 1)
        return model_fraction * unit_sum_of_squares / self.split_count_or_nan**2

    @cached_property
    def unit_count(self) -> np.ndarray:
        """The number of distinct test units in the included splits."""
        return self.held_out.count_visits(self.split_mask)[2]

    @cached_property
    def jackknife_variance(self) -> np.ndarray:
        """The jackknife variance over test units, conditional on the fitted models."""
        held_out = self.held_out
        mean_test_size = self.split_mask @ held_out.split_sizes / self.split_count_or_nan
        unit_sums = held_out.sum_by_unit(self.influence)
        if held_out.is_grouped:
            # Removing a large group changes a score by more than the sum of its rows' influence.
            unit_sums = unit_sums / (1 - np.minimum(held_out.unit_leverages, _MAX_LEVERAGE))
        sum_of_squares = _sum_squares(unit_sums) - divide_or_nan(
            unit_sums.sum(1) ** 2, self.unit_count
        )
        variance = (
            sum_of_squares
            * divide_or_nan(self.unit_count, self.unit_count - 1)
            * ((1 - 1 / mean_test_size) / self.split_count_or_nan) ** 2
        )
        return np.where(variance < SCORE_TOLERANCE**2, 0, variance)

    @cached_property
    def effective_sample_size(self) -> np.ndarray:
        """The effective count of test units that determine the metric, in one seed."""
        held_out = self.held_out
        if self.metric.sample_size_basis == "all":
            visit_indices, visit_splits, _ = held_out.visits
            squared_sizes = np.bincount(
                visit_splits, np.bincount(visit_indices) ** 2, held_out.split_count
            )
            unit_counts = held_out.split_sizes**2 / np.maximum(squared_sizes, 1)
        else:
            class_code = {"positive": 1, "negative": 0, "rarest": held_out.rarest_class}[
                self.metric.sample_size_basis
            ]
            unit_counts = held_out.effective_unit_support[:, class_code]
        return np.max(
            [
                self.split_mask[:, split_indices] @ unit_counts[split_indices]
                for split_indices in held_out.splits_by_seed
            ],
            axis=0,
        )


def _sum_squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", values, values)

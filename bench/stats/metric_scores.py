"""The scores of every combination on one set of test rows, stored for paired comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bench.components.metric import Metric
from bench.stats.array_store import SpooledArrayStore
from bench.stats.held_out import HeldOutIndex
from bench.stats.paired_sample import PairedSample
from bench.stats.variance import VarianceEstimate, VarianceEstimator

MAX_BATCH_ELEMENTS = 150_000
"""Arrays of this size amortize the overhead of a NumPy call and still fit in the CPU cache."""

CombinationIndex = tuple[int, int]
"""Indices into the manifest's methods and classifiers."""


class Contrast(NamedTuple):
    """The mean of the treatment combinations minus the mean of their paired baselines."""

    treatment: list[CombinationIndex]
    baseline: list[CombinationIndex]


class PairedDifferences(NamedTuple):
    """Mean paired differences and their variances, with one entry for each contrast."""

    n: np.ndarray
    diff: np.ndarray
    variance: VarianceEstimate
    effective_sample_size: np.ndarray


@dataclass(frozen=True, eq=False)
class MetricScores:
    """The scores and influence values of one metric, on all test rows or on a subgroup."""

    name: str
    metric: Metric
    margin: float
    held_out: HeldOutIndex
    variance_estimator: VarianceEstimator
    influence_store: SpooledArrayStore
    values: np.ndarray
    """(method, classifier, split), NaN until stored."""
    cell_variances: dict[CombinationIndex, float] = field(default_factory=dict)
    """`SparseCellEffects.variance`, where the test uses it."""

    def store_scores(
        self, combinations: list[CombinationIndex], sample: PairedSample, with_cell_variance: bool
    ) -> None:
        """Store `sample`, which has one series for each of `combinations`."""
        self.values[tuple(zip(*combinations, strict=True))] = sample.values
        self.influence_store.write_vectors(self, combinations, sample.influence)
        if with_cell_variance and sample.cell_effects:
            self.cell_variances.update(zip(combinations, sample.cell_effects.variance, strict=True))

    def _compute_cell_variance(self, contrast: Contrast) -> float:
        """Return the mean, over the pairs of `contrast`, of the larger cell variance."""
        pair_variances = [
            max(self.cell_variances.get(combination, 0) for combination in pair)
            for pair in zip(*contrast, strict=True)
        ]
        return sum(pair_variances) / max(len(pair_variances), 1)

    def read_influence(self, combination: CombinationIndex) -> np.ndarray:
        """Return the stored influence of each test row on the score of `combination`."""
        return self.influence_store.read_vector(self, combination, len(self.held_out.row_indices))

    def compute_differences(
        self, values: np.ndarray, contrasts: Sequence[Contrast]
    ) -> PairedDifferences:
        """Compute the mean and variance of each contrast.

        Args:
            values: Differences with shape (contrast, split), NaN where a split is unpaired.
            contrasts: The combinations that each row of `values` compares.
        """
        batch_results = []
        for batch in iter_batch_slices(len(contrasts), len(self.held_out.row_indices)):
            influence = np.zeros((len(values[batch]), len(self.held_out.row_indices)))
            has_pairs = ~np.isnan(values[batch]).all(1)
            for contrast_influence, contrast, has_pair in zip(
                influence, contrasts[batch], has_pairs, strict=True
            ):
                if has_pair:
                    for treatment, baseline in zip(*contrast, strict=True):
                        contrast_influence += self.read_influence(treatment) - self.read_influence(
                            baseline
                        )
                    contrast_influence /= len(contrast.treatment)
            cell_variance = None
            if self.cell_variances:
                cell_variance = np.array(list(map(self._compute_cell_variance, contrasts[batch])))
            sample = PairedSample(
                values[batch], influence, self.held_out, self.metric, cell_variance=cell_variance
            )
            variance = self.variance_estimator.estimate_for_difference(sample)
            batch_results.append(
                np.broadcast_arrays(
                    sample.split_count, sample.mean, sample.effective_sample_size, *variance
                )
            )
        n, diff, effective_sample_size, *variance_fields = map(
            np.concatenate, zip(*batch_results, strict=True)
        )
        return PairedDifferences(n, diff, VarianceEstimate(*variance_fields), effective_sample_size)


def iter_batch_slices(item_count: int, elements_per_item: int) -> Iterator[slice]:
    """Return slices over `item_count` items, each of up to `MAX_BATCH_ELEMENTS` elements."""
    batch_size = max(1, MAX_BATCH_ELEMENTS // elements_per_item)
    return (slice(start, start + batch_size) for start in range(0, item_count, batch_size))

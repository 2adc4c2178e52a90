"""The concatenated test rows of all splits, and the predictions for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse


class Split(NamedTuple):
    """The training and test row indices of one fold of one seed."""

    seed: int
    fold: int
    train_indices: np.ndarray
    """Dataset indices of the real training rows, after any subsampling."""
    test_indices: np.ndarray


class PredictionBatch(NamedTuple):
    """The predictions of several combinations. Scores are NaN in a split that has no result."""

    combinations: list[tuple[int, int]]
    """Indices into the manifest's methods and classifiers."""
    labels: np.ndarray
    """(combination, test row)."""
    scores: np.ndarray
    """(combination, test row, class)."""
    has_result: np.ndarray
    """(combination, split), as are the two below."""
    has_probabilities: np.ndarray
    train_accuracy: np.ndarray

    def select_rows(self, row_mask: np.ndarray) -> PredictionBatch:
        """Return the predictions for the test rows that `row_mask` selects."""
        return self._replace(labels=self.labels[:, row_mask], scores=self.scores[:, row_mask])


class GroupedSum:
    """A callable that sums the last axis of a (series, entry) array by each entry's group code."""

    def __init__(self, group_codes: np.ndarray, group_count: int) -> None:
        entry_count = len(group_codes)
        csc_arrays = np.ones(entry_count), group_codes, np.arange(entry_count + 1)
        self._matrix = sparse.csc_array(csc_arrays, shape=(group_count, entry_count))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Sum each series of `values` by group."""
        return (self._matrix @ values.T).T


@dataclass(frozen=True, eq=False)
class HeldOutIndex:
    """An index of the test rows of all splits, for one dataset at one training size.

    A unit is a row or, if the dataset has groups, a group. A visit is one unit in one split.
    """

    row_indices: np.ndarray
    """Each test row's index in the dataset. The next three also have one entry per test row."""
    y: np.ndarray
    split_indices: np.ndarray
    unit_ids: np.ndarray
    seeds: np.ndarray
    """Each split's seed. The next two also have one entry per split."""
    folds: np.ndarray
    training_fractions: np.ndarray
    """The fraction of the dataset's units that each split trains on."""
    class_fractions: np.ndarray
    """Each class's fraction of the dataset's rows."""
    unit_count: int
    rarest_unit_count: int
    """The number of units that contain the rarest class."""

    @classmethod
    def from_splits(
        cls, y: np.ndarray, class_count: int, groups: np.ndarray | None, splits: Sequence[Split]
    ) -> Self:
        """Build the index from the splits of a dataset.

        Args:
            y: The class code of every row of the dataset.
            class_count: The number of classes.
            groups: The group of every row of the dataset, or None.
            splits: All splits. Those of one seed must be consecutive.
        """
        unit_ids = (
            np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        row_indices = np.concatenate([split.test_indices for split in splits])
        y = y.astype(np.intp)
        training_unit_counts = [
            np.count_nonzero(np.bincount(unit_ids[split.train_indices])) for split in splits
        ]
        return cls(
            row_indices=row_indices,
            y=y[row_indices],
            split_indices=np.repeat(
                np.arange(len(splits)), [len(split.test_indices) for split in splits]
            ),
            unit_ids=unit_ids[row_indices],
            seeds=np.array([split.seed for split in splits]),
            folds=np.array([split.fold for split in splits]),
            training_fractions=np.array(training_unit_counts) / (unit_ids.max() + 1),
            **_summarize_classes(y, unit_ids, class_count),
        )

    def select_rows(self, row_mask: np.ndarray) -> Self:
        """Return the index of the test rows in `row_mask`, as if the dataset had no other rows.

        A split may become empty.
        """
        row_indices = self.row_indices[row_mask]
        y = self.y[row_mask]
        unit_ids = np.unique(self.unit_ids[row_mask], return_inverse=True)[1]
        first_indices = np.unique(row_indices, return_index=True)[1]
        class_summary = _summarize_classes(
            y[first_indices], unit_ids[first_indices], self.class_count
        )
        return replace(
            self,
            row_indices=row_indices,
            y=y,
            split_indices=self.split_indices[row_mask],
            unit_ids=unit_ids,
            **class_summary,
        )

    def to_one_vs_rest(self, class_code: int) -> Self:
        """Return the index of the binary target that is 1 for `class_code`."""
        if self.class_count == 2 and class_code == 1:
            return self
        y = (self.y == class_code).astype(np.intp)
        fraction = self.class_fractions[class_code]
        return replace(self, y=y, class_fractions=np.array([1 - fraction, fraction]))

    def merge_units(self, block_count: int) -> Self:
        """Return a copy whose units are about `block_count` single-class blocks, for all seeds."""
        distinct_units, first_indices = np.unique(self.unit_ids, return_index=True)
        order = np.random.default_rng(0).permutation(len(distinct_units))
        blocks_per_class = max(2, block_count // self.class_count)
        block_ids = np.zeros(distinct_units[-1] + 1, int)
        shuffled_units = distinct_units[order]
        shuffled_labels = self.y[first_indices][order]
        for class_code in range(self.class_count):
            class_units = shuffled_units[shuffled_labels == class_code]
            block_ids[class_units] = (
                class_code * blocks_per_class + np.arange(len(class_units)) % blocks_per_class
            )
        return replace(self, unit_ids=block_ids[self.unit_ids])

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return len(self.class_fractions)

    @property
    def split_count(self) -> int:
        """The number of splits, over all seeds."""
        return len(self.seeds)

    @cached_property
    def split_sizes(self) -> np.ndarray:
        """The number of test rows in each split."""
        return np.bincount(self.split_indices, minlength=self.split_count)

    @cached_property
    def split_offsets(self) -> np.ndarray:
        """The index of each split's first test row."""
        return self.split_sizes.cumsum() - self.split_sizes

    @cached_property
    def splits_by_seed(self) -> list[np.ndarray]:
        """The split indices of each seed."""
        return np.split(np.arange(self.split_count), np.flatnonzero(np.diff(self.seeds)) + 1)

    @cached_property
    def stratum_codes(self) -> np.ndarray:
        """Each test row's split and class, combined into one code."""
        return self.split_indices * self.class_count + self.y

    @cached_property
    def support(self) -> np.ndarray:
        """The number of test rows, with shape (split, class)."""
        return self._count_by_stratum(self.stratum_codes)

    @cached_property
    def unit_support(self) -> np.ndarray:
        """The number of test units that contain each class, with shape (split, class)."""
        unit_count = self.unit_ids.max() + 1
        if not self.is_grouped:
            return self.support
        return self._count_by_stratum(
            np.unique(self.stratum_codes * unit_count + self.unit_ids) // unit_count
        )

    @cached_property
    def effective_unit_support(self) -> np.ndarray:
        """Kish's effective number of units in `unit_support`: smaller if their sizes differ."""
        if not self.is_grouped:
            return self.support
        unit_count = self.unit_ids.max() + 1
        codes, sizes = np.unique(
            self.stratum_codes * unit_count + self.unit_ids, return_counts=True
        )
        squared_sizes = np.bincount(codes // unit_count, sizes**2, self.support.size)
        return self.support**2 / np.maximum(squared_sizes.reshape(self.support.shape), 1)

    @cached_property
    def rarest_class(self) -> int:
        """The code of the tested class that the fewest test units contain."""
        unit_counts = self.unit_support.sum(0)
        return int(np.where(unit_counts > 0, unit_counts, np.inf).argmin())

    @cached_property
    def relative_prevalence_variance(self) -> float:
        """The squared coefficient of variation of the rarest class's fraction, over datasets."""
        design_effect = (
            self.unit_support[:, self.rarest_class].sum()
            / self.effective_unit_support[:, self.rarest_class].sum()
        )
        return float(design_effect * (1 / self.rarest_unit_count - 1 / self.unit_count))

    @cached_property
    def unit_leverages(self) -> np.ndarray:
        """Each unit's largest fraction of a class's test rows, beyond that of an average unit."""
        cell_count = (self.unit_ids.max() + 1) * self.class_count
        first_indices = np.unique(self.row_indices, return_index=True)[1]
        codes = (self.unit_ids * self.class_count + self.y)[first_indices]
        counts = np.bincount(codes, minlength=cell_count).reshape(-1, self.class_count)
        sizes = counts.sum(1)
        excess_fractions = (1 - sizes[sizes > 0].mean() / np.maximum(sizes, 1)).clip(0)
        return excess_fractions * (counts / np.maximum(counts.sum(0), 1)).max(1)

    def _count_by_stratum(self, strata: np.ndarray) -> np.ndarray:
        counts = np.bincount(strata, minlength=self.split_count * self.class_count)
        return counts.reshape(self.split_count, self.class_count)

    @cached_property
    def is_grouped(self) -> bool:
        """Whether any unit has more than one distinct test row."""
        return bool(
            np.count_nonzero(np.bincount(self.unit_ids)) < np.count_nonzero(self.row_test_counts)
        )

    @cached_property
    def row_test_counts(self) -> np.ndarray:
        """The number of splits that test each row, by dataset index."""
        return np.bincount(self.row_indices)

    @cached_property
    def visits(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The visit index of each test row, and the split index and unit ID of each visit."""
        if not self.is_grouped:
            return np.arange(len(self.row_indices)), self.split_indices, self.unit_ids
        unit_count = self.unit_ids.max() + 1
        visit_codes, visit_indices = np.unique(
            self.split_indices * unit_count + self.unit_ids, return_inverse=True
        )
        return visit_indices, visit_codes // unit_count, visit_codes % unit_count

    @cached_property
    def sum_by_split(self) -> GroupedSum:
        """A callable that sums a (series, test row) array by split."""
        return GroupedSum(self.split_indices, self.split_count)

    @cached_property
    def sum_by_stratum(self) -> GroupedSum:
        """A callable that sums a (series, test row) array by stratum."""
        return GroupedSum(self.stratum_codes, self.support.size)

    @cached_property
    def sum_by_unit(self) -> GroupedSum:
        """A callable that sums a (series, test row) array by unit."""
        return GroupedSum(self.unit_ids, self.unit_ids.max() + 1)

    def sum_by_visit(self, values: np.ndarray) -> np.ndarray:
        """Sum the (series, test row) array `values` by visit."""
        return self._visit_sum(values) if self.is_grouped else values

    @cached_property
    def _visit_sum(self) -> GroupedSum:
        return GroupedSum(self.visits[0], len(self.visits[1]))

    def count_visits(self, split_mask: np.ndarray) -> np.ndarray:
        """Count the visits in the splits that the (series, split) array `split_mask` selects.

        Returns:
            A (3, series) array: visits, ordered pairs of visits by one unit, and distinct units.
        """
        counts = np.empty((len(split_mask), 3))
        for pattern, series_indices in group_equal_rows(split_mask):
            key = pattern.tobytes()
            if key not in self._visit_count_cache:
                visit_counts = np.bincount(self.visits[2][pattern[self.visits[1]]])
                self._visit_count_cache[key] = (
                    visit_counts.sum(),
                    visit_counts @ (visit_counts - 1),
                    np.count_nonzero(visit_counts),
                )
            counts[series_indices] = self._visit_count_cache[key]
        return counts.T

    @cached_property
    def _visit_count_cache(self) -> dict[bytes, tuple]:
        return {}


def group_equal_rows(matrix: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each distinct row of `matrix`, with the indices at which it occurs."""
    if (matrix == matrix[0]).all():
        return [(matrix[0], np.arange(len(matrix)))]
    patterns, pattern_indices = np.unique(matrix, axis=0, return_inverse=True)
    return [
        (pattern, np.flatnonzero(pattern_indices.ravel() == index))
        for index, pattern in enumerate(patterns)
    ]


def _summarize_classes(y: np.ndarray, unit_ids: np.ndarray, class_count: int) -> dict:
    """Return the `HeldOutIndex` fields that describe the classes and units of a dataset."""
    class_unit_counts = np.array(
        [np.count_nonzero(np.bincount(unit_ids[y == code])) for code in range(class_count)]
    )
    return {
        "class_fractions": np.bincount(y, minlength=class_count) / len(y),
        "unit_count": int(unit_ids.max()) + 1,
        "rarest_unit_count": int(class_unit_counts[class_unit_counts > 0].min()),
    }

"""Stratified splits, as sorted row indices. A group is never divided between partitions."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from bench.components.amounts import allocate_proportionally
from bench.errors import ErrorPath, InputError
from bench.text import format_count

TrainTestIndices = tuple[np.ndarray, np.ndarray]

# Only this many of the largest groups are assigned greedily; smaller ones are assigned in bulk.
_MAX_GREEDY_GROUPS = 2_000
_MAX_ATTEMPTS = 20
_FOLDS_SUITE_KEY = ("cv", "folds")


def make_k_fold_splits(
    y: np.ndarray, classes: Sequence[str], groups: np.ndarray | None, fold_count: int, seed: int
) -> list[TrainTestIndices]:
    """Return `fold_count` stratified splits, each of which tests every class in `y`.

    Raises:
        InputError: If a class has too few rows or groups for `fold_count` folds.
    """
    validate_fold_count(y, classes, groups, fold_count)
    if groups is None:
        partition_ids = _assign_stratified_folds(y, fold_count, seed)
    else:
        partition_ids = _partition_grouped_rows(
            y, classes, groups, np.full(fold_count, 1 / fold_count), seed, _FOLDS_SUITE_KEY
        )
    return [
        (np.flatnonzero(partition_ids != fold), np.flatnonzero(partition_ids == fold))
        for fold in range(fold_count)
    ]


def make_holdout_split(
    y: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray | None,
    test_fraction: float,
    seed: int,
) -> TrainTestIndices:
    """Return a stratified split that tests `test_fraction` of the rows.

    Raises:
        InputError: If a class cannot be in both the training set and the test set.
    """
    key = ("cv", "holdout")
    _validate_class_sizes(y, classes, groups, 2, "a training and a test part", key)
    if groups is None:
        class_counts = np.bincount(y)
        min_counts = np.minimum(class_counts, 1)
        quotas = allocate_proportionally(
            class_counts,
            int(np.ceil(test_fraction * len(y) - 1e-9)),
            min_counts,
            class_counts - min_counts,
        )
        test_indices = _sample_by_class(y, quotas, seed)
    else:
        partition_fractions = np.array([1 - test_fraction, test_fraction])
        test_indices = np.flatnonzero(
            _partition_grouped_rows(y, classes, groups, partition_fractions, seed, key)
        )
    return np.setdiff1d(np.arange(len(y)), test_indices, assume_unique=True), test_indices


def sample_stratified_subset(
    y: np.ndarray, classes: Sequence[str], row_count: int, seed: int
) -> np.ndarray:
    """Return the indices of exactly `row_count` rows, with at least two per class if available.

    Raises:
        InputError: If `row_count` exceeds the rows of `y`, or is too small for every class.
    """
    class_counts = np.bincount(y)
    key = ("cv", "train_rows")
    min_counts = np.minimum(class_counts, 2)
    if row_count > len(y):
        raise InputError(
            f"{row_count:,} training rows are requested, but a fold has {len(y):,}.", key=key
        )
    if row_count < min_counts.sum():
        rarest_class = int(np.argmin(np.where(class_counts > 0, class_counts, len(y) + 1)))
        raise InputError(
            f"{row_count} training rows cannot hold two of every "
            f"class (class {classes[rarest_class]!r} has "
            f"{format_count(int(class_counts[rarest_class]), 'row')}); "
            f"ask for at least {min_counts.sum()}.",
            key=key,
        )
    return _sample_by_class(
        y, allocate_proportionally(class_counts, row_count, min_counts, class_counts), seed
    )


def count_class_units(y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Count the rows of each class or, with `groups`, the groups that contain it."""
    if groups is None:
        return np.bincount(y)
    return np.count_nonzero(_count_group_classes(y, groups)[1], axis=0)


def validate_fold_count(
    y: np.ndarray, classes: Sequence[str], groups: np.ndarray | None, fold_count: int
) -> None:
    """Raise `InputError` if a class has fewer than `fold_count` rows or groups."""
    _validate_class_sizes(y, classes, groups, fold_count, f"{fold_count} folds", _FOLDS_SUITE_KEY)


def _validate_class_sizes(
    y: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray | None,
    min_count: int,
    purpose: str,
    key: ErrorPath,
) -> None:
    row_counts = np.bincount(y)
    unit_counts = count_class_units(y, groups)
    if (small_classes := np.flatnonzero((unit_counts > 0) & (unit_counts < min_count))).size:
        class_code = int(small_classes[np.argmin(unit_counts[small_classes])])
        groups_clause = (
            "" if groups is None else f" in {format_count(unit_counts[class_code], 'group')}"
        )
        remedy = (
            f"Use at most {unit_counts[class_code]} folds, or leave"
            if unit_counts[class_code] > 1
            else "Leave"
        )
        raise InputError(
            f"class {classes[class_code]!r} has "
            f"{format_count(int(row_counts[class_code]), 'row')}{groups_clause}, too few for "
            f"{purpose}. {remedy} the class out with `drop_classes`.",
            key=key,
        )


def _assign_stratified_folds(y: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Return each row's fold under scikit-learn's shuffled `StratifiedKFold`.

    Importing scikit-learn only for this would be a third of the main process's startup time.
    """
    rng = np.random.RandomState(seed)
    fold_ids = np.empty(len(y), dtype=int)
    assigned_count = 0
    for first_index in np.sort(np.unique(y, return_index=True)[1]):
        row_indices = np.flatnonzero(y == y[first_index])
        # One round robin continues through the classes, so fold sizes differ by at most one.
        class_fold_ids = (assigned_count + np.arange(len(row_indices))) % fold_count
        fold_ids[row_indices] = rng.permutation(np.sort(class_fold_ids))
        assigned_count += len(row_indices)
    return fold_ids


def _sample_by_class(y: np.ndarray, quotas: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    class_indices = [
        rng.permutation(np.flatnonzero(y == class_code))[:quota]
        for class_code, quota in enumerate(quotas)
    ]
    return np.sort(np.concatenate(class_indices))


def _count_group_classes(y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's group index, and the row counts with shape (group, class)."""
    distinct_groups, group_indices = np.unique(groups, return_inverse=True)
    class_count = int(y.max()) + 1
    counts = np.bincount(
        group_indices * class_count + y, minlength=len(distinct_groups) * class_count
    )
    return group_indices, counts.reshape(-1, class_count)


def _partition_grouped_rows(
    y: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray,
    partition_fractions: np.ndarray,
    seed: int,
    key: ErrorPath,
) -> np.ndarray:
    """Return each row's partition, retrying until every partition contains every class.

    scikit-learn's StratifiedGroupKFold is slow, and may ignore its seed.
    """
    group_indices, counts = _count_group_classes(y, groups)
    present_classes = np.flatnonzero(counts.any(axis=0))
    weights = counts[:, present_classes] / counts[:, present_classes].sum(axis=0)
    rng = np.random.default_rng(seed)
    for _ in range(_MAX_ATTEMPTS):
        partition_ids = _assign_groups(weights, partition_fractions, rng)[group_indices]
        partition_counts = np.array(
            [len(np.unique(partition_ids[y == class_code])) for class_code in present_classes]
        )
        if (partition_counts == len(partition_fractions)).all():
            return np.asarray(partition_ids)
    class_code = int(present_classes[np.argmin(partition_counts)])
    raise InputError(
        f"class {classes[class_code]!r} lies in "
        f"{format_count(counts[:, class_code].astype(bool).sum(), 'group')}, "
        f"which could not be spread over {len(partition_fractions)} "
        f"parts together with the other classes. "
        "Use fewer folds, or leave the class out with `drop_classes`.",
        key=key,
    )


def _assign_groups(
    weights: np.ndarray, partition_fractions: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each group's partition. `weights` holds each group's fraction of each class."""
    # Assign large groups first, so that small ones can correct the imbalance. Without the noise,
    # groups of different sizes would get the same partitions under every seed.
    order = np.argsort(-weights.max(axis=1) * rng.lognormal(0, 1, len(weights)))
    partition_ids = np.empty(len(weights), dtype=int)
    partition_weights = np.zeros((len(partition_fractions), weights.shape[1]))

    # Sort the remaining groups by class composition, so that the bulk assignment is stratified.
    bulk_groups = rng.permutation(order[_MAX_GREEDY_GROUPS:])
    bulk_groups = bulk_groups[np.lexsort(weights[bulk_groups].T)]
    low_discrepancy_points = (rng.random() + np.arange(len(bulk_groups)) * (5**0.5 - 1) / 2) % 1
    partition_ids[bulk_groups] = np.searchsorted(
        np.cumsum(partition_fractions)[:-1], low_discrepancy_points
    )
    np.add.at(partition_weights, partition_ids[bulk_groups], weights[bulk_groups])

    # Lists, since NumPy's overhead on a few values per call would take most of the time.
    loads, fractions = partition_weights.tolist(), partition_fractions.tolist()
    greedy_groups = order[:_MAX_GREEDY_GROUPS]
    tie_breakers = rng.random((len(greedy_groups), len(fractions))).tolist()
    for group, group_tie_breakers in zip(greedy_groups.tolist(), tie_breakers, strict=True):
        class_weights = [item for item in enumerate(weights[group].tolist()) if item[1]][::-1]
        costs = map(_compute_assignment_cost, loads, fractions, itertools.repeat(class_weights))
        *_, partition_id = min(zip(costs, group_tie_breakers, itertools.count()))
        partition_ids[group] = partition_id
        for class_index, weight in class_weights:
            loads[partition_id][class_index] += weight
    return partition_ids


def _compute_assignment_cost(
    class_loads: list[float], fraction: float, class_weights: list[tuple[int, float]]
) -> tuple[float, float]:
    """Return a sort key that prefers a partition lacking the group's classes, then a light one.

    Rounding decides between equally loaded partitions, so BLAS, whose rounding varies, is avoided.
    """
    new_class_weight = load = 0.0
    for class_index, weight in class_weights:
        if not class_loads[class_index]:
            new_class_weight += weight
        load = math.fma(class_loads[class_index], weight, load)
    return -new_class_weight, load / fraction

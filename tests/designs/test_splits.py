import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from bench.designs.splits import make_holdout_split, make_k_fold_splits, sample_stratified_subset
from bench.errors import InputError

CLASSES = ("a", "b", "c")


def make_grouped_labels(group_count, seed):
    """Return `(y, groups)` with uneven group sizes; most rows have their group's class."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(rng.permutation(group_count), rng.geometric(0.3, group_count))
    y = rng.permutation(np.resize([0, 0, 0, 0, 1, 1, 2], group_count))[groups]
    return np.where(rng.random(len(y)) < 0.05, 0, y), groups


def test_cross_validation_ungrouped_random_targets_match_sklearn():
    rng = np.random.default_rng(0)
    for seed in [*range(30), 2**32 - 1]:
        fold_count = int(rng.integers(2, 11))
        class_sizes = rng.integers(fold_count, 40, size=rng.integers(2, 6))
        y = rng.permutation(np.repeat(rng.permutation(6)[: len(class_sizes)], class_sizes))
        actual_splits = make_k_fold_splits(y, list("abcdef"), None, fold_count, seed)
        expected_splits = StratifiedKFold(fold_count, shuffle=True, random_state=seed).split(y, y)
        for actual, expected in zip(actual_splits, expected_splits, strict=True):
            assert [*map(list, actual)] == [*map(list, expected)]


@pytest.mark.parametrize(("group_count", "seed"), [*((50, seed) for seed in range(8)), (6000, 0)])
def test_cross_validation_grouped_keeps_groups_intact_and_covers_rows_and_classes(
    group_count, seed
):
    y, groups = make_grouped_labels(group_count, seed)
    splits = make_k_fold_splits(y, CLASSES, groups, 5, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    for train, test in splits:
        assert len(train) + len(test) == len(y)
        assert not set(groups[train]) & set(groups[test])
        assert set(y[test]) == set(y[train]) == {0, 1, 2}
        if group_count > 1000:
            np.testing.assert_allclose(np.bincount(y[test]) / np.bincount(y), 0.2, atol=0.005)


def test_cross_validation_grouped_depends_only_on_seed():
    groups = np.repeat(np.arange(20), np.arange(1, 21))

    def compute_partition(seed):
        splits = make_k_fold_splits(groups % 2, CLASSES, groups, 5, seed)
        return frozenset(frozenset(groups[test]) for _, test in splits)

    assert compute_partition(0) == compute_partition(0)
    assert len({compute_partition(seed) for seed in range(10)}) == 10


@pytest.mark.parametrize("is_grouped", [False, True])
def test_holdout_tests_requested_fraction_of_each_class(is_grouped):
    y, groups = make_grouped_labels(400, 1)
    train, test = make_holdout_split(y, CLASSES, groups if is_grouped else None, 0.3, 0)
    assert sorted([*train, *test]) == list(range(len(y)))
    np.testing.assert_allclose(np.bincount(y[test]) / np.bincount(y), 0.3, atol=0.02)
    assert bool(set(groups[train]) & set(groups[test])) != is_grouped
    assert list(test) != list(
        make_holdout_split(y, CLASSES, groups if is_grouped else None, 0.3, 1)[1]
    )


def test_holdout_rare_class_appears_in_train_and_test():
    y = np.repeat([0, 1], [398, 2])
    train, test = make_holdout_split(y, CLASSES, None, 0.1, 0)
    assert (len(test), y[train].sum(), y[test].sum()) == (40, 1, 1)


def test_split_small_class_raises_with_name_and_count():
    y = np.repeat([0, 1, 2], [30, 30, 4])
    with pytest.raises(InputError, match="class 'c' has 4 rows, too few for 5 folds"):
        make_k_fold_splits(y, CLASSES, None, 5, 0)
    with pytest.raises(InputError, match="class 'c' has 4 rows in 2 groups"):
        make_k_fold_splits(y, CLASSES, np.arange(64) // 2, 3, 0)
    with pytest.raises(InputError, match="class 'c' has 1 row,"):
        make_holdout_split(y[:61], CLASSES, None, 0.3, 0)


@pytest.mark.parametrize("groups", [None, np.arange(24) // 2])
def test_cross_validation_accepts_class_without_rows(groups):
    y = np.repeat([0, 2], 12)
    splits = make_k_fold_splits(y, CLASSES, groups, 3, 0)
    assert splits
    assert all(set(y[test]) == {0, 2} for _, test in splits)


@pytest.mark.parametrize(
    ("size", "expected_counts"), [(6, [2, 2, 2]), (50, [43, 5, 2]), (1000, [893, 100, 7])]
)
def test_subset_has_exact_size_and_two_rows_per_class(size, expected_counts):
    y = np.repeat([0, 1, 2], [893, 100, 7])
    row_indices = sample_stratified_subset(y, CLASSES, size, 0)
    assert list(np.bincount(y[row_indices])) == expected_counts
    assert list(row_indices) == sorted(set(row_indices))


@pytest.mark.parametrize("size", [5, 31])
def test_subset_infeasible_size_raises(size):
    with pytest.raises(InputError, match=f"^{size} training rows"):
        sample_stratified_subset(np.repeat([0, 1, 2], 10), CLASSES, size, 0)

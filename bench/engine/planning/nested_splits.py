"""The outer and inner splits of each dataset, which are independent of the methods."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from bench.designs import splits
from bench.designs.registry import AnyDesign, build_design
from bench.designs.splits import TrainTestIndices
from bench.errors import ErrorPath, InputError
from bench.seeds import SeedPurpose, derive_seed
from bench.suite.experiment import Experiment, LoadedDataset
from bench.suite.models import CrossValidation

_TRAIN_ROWS_ERROR_PATH = ("cv", "train_rows")


@dataclass(frozen=True)
class NestedSplit:
    """An outer split at one training size, with its inner splits."""

    seed: int
    fold_index: int
    train_size: int | None
    outer: TrainTestIndices
    inner: list[TrainTestIndices]


@dataclass(frozen=True)
class DatasetSplits:
    """The nested splits of one dataset, by seed, fold and training size."""

    design: AnyDesign
    train_sizes: list[int | None]
    """None means all training rows of a fold."""
    skipped_sizes: list[int]
    """The requested sizes that exceed the training row count of some fold."""
    nested_splits: list[NestedSplit]
    mean_train_row_count: float
    """The mean training row count of a split, before subsampling."""
    mean_test_row_count: float


def split_datasets(experiment: Experiment) -> dict[str, DatasetSplits]:
    """Return the splits of each dataset, by label.

    A training size is skipped for a dataset that is too small for it.

    Raises:
        InputError: A training size exceeds every dataset, or a dataset cannot be split.
    """
    cv = experiment.suite.cv
    splits_by_label = {
        dataset.label: _split_dataset(
            dataset, cv, experiment.uses_inner_folds, ("datasets", dataset.entry_index, "test")
        )
        for dataset in experiment.datasets
    }
    label, largest_splits = min(
        splits_by_label.items(), key=lambda item: len(item[1].skipped_sizes)
    )
    if largest_splits.skipped_sizes:
        raise _build_train_size_error(
            label, min(largest_splits.skipped_sizes), largest_splits.mean_train_row_count
        )
    return splits_by_label


def _split_dataset(
    dataset: LoadedDataset, cv: CrossValidation, with_inner: bool, error_path: ErrorPath
) -> DatasetSplits:
    design = build_design(dataset.data, cv)
    with _locate_errors(design.suite_key or error_path, dataset.label):
        outer_splits = {
            (seed, fold_index): _to_int32_split(*split)
            for seed in design.seeds
            for fold_index, split in enumerate(design.make_splits(dataset.data, seed))
        }
    train_counts, test_counts = np.array(
        [[len(indices) for indices in split] for split in outer_splits.values()]
    ).T
    requested_sizes = [size if isinstance(size, int) else None for size in cv.train_rows] or [None]
    skipped_sizes = [size for size in requested_sizes if size and size > train_counts.min()]
    sizes = [size for size in requested_sizes if size not in skipped_sizes]
    if not sizes:
        raise _build_train_size_error(dataset.label, min(skipped_sizes), int(train_counts.min()))
    nested_splits = []
    for (seed, fold_index), (full_train_indices, test_indices) in outer_splits.items():
        for size in sizes:
            train_indices = _subsample_rows(
                dataset,
                full_train_indices,
                size,
                derive_seed(seed, fold_index, size, SeedPurpose.TRAINING_SUBSET),
            )
            inner_seed = derive_seed(seed, fold_index, size, SeedPurpose.INNER_SPLITS)
            inner = (
                build_inner_splits(dataset, train_indices, cv.inner_folds, inner_seed)
                if with_inner
                else []
            )
            nested_splits.append(
                NestedSplit(seed, fold_index, size, (train_indices, test_indices), inner)
            )
    return DatasetSplits(
        design,
        sizes,
        skipped_sizes,
        nested_splits,
        float(train_counts.mean()),
        float(test_counts.mean()),
    )


def _build_train_size_error(label: str, size: int, available_row_count: float) -> InputError:
    return InputError(
        f"`train_rows` does not suit {label}: "
        f"a training fold has {int(available_row_count):,} rows, so "
        f"{size:,} is too many.",
        _TRAIN_ROWS_ERROR_PATH,
    )


def _subsample_rows(
    dataset: LoadedDataset, train_indices: np.ndarray, size: int | None, seed: int
) -> np.ndarray:
    if size is None:
        return train_indices
    with _locate_errors(_TRAIN_ROWS_ERROR_PATH, dataset.label):
        return train_indices[
            splits.sample_stratified_subset(
                dataset.data.y[train_indices], dataset.data.classes, size, seed
            )
        ]


def build_nested_split(
    experiment: Experiment, dataset: LoadedDataset, row_indices: np.ndarray, seed: int | None = None
) -> NestedSplit:
    """Return a split that trains on `row_indices` and has no test rows.

    The default `seed` is that of the first split, so the fit is the one that a fixed test set
    validated.
    """
    cv = experiment.suite.cv
    seed = cv.seeds[0] if seed is None else seed
    inner = []
    if experiment.uses_inner_folds:
        inner_seed = derive_seed(seed, 0, None, SeedPurpose.INNER_SPLITS)
        inner = build_inner_splits(dataset, row_indices, cv.inner_folds, inner_seed)
    return NestedSplit(seed, 0, None, (row_indices, row_indices[:0]), inner)


def build_inner_splits(
    dataset: LoadedDataset, train_indices: np.ndarray, fold_count: int, seed: int
) -> list[TrainTestIndices]:
    """Split `train_indices` into `fold_count` folds of dataset row indices."""
    table = dataset.data
    groups = None if table.groups is None else table.groups[train_indices]
    context = f"{dataset.label}, in a training set of {len(train_indices):,} rows"
    with _locate_errors(("cv", "inner_folds"), context):
        inner = splits.make_k_fold_splits(
            table.y[train_indices], table.classes, groups, fold_count, seed
        )
    return [
        _to_int32_split(train_indices[fit_indices], train_indices[held_out_indices])
        for fit_indices, held_out_indices in inner
    ]


def _to_int32_split(train_indices: np.ndarray, test_indices: np.ndarray) -> TrainTestIndices:
    return train_indices.astype(np.int32), test_indices.astype(np.int32)


@contextmanager
def _locate_errors(error_path: ErrorPath, context: str) -> Iterator[None]:
    """Re-raise an `InputError` with `error_path` and `context`."""
    try:
        yield
    except InputError as error:
        raise InputError(
            f"`{error_path[-1]}` does not suit {context}: {error}", error_path
        ) from None

"""The real rows of one fold, outer or inner."""

import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bench.components.contract import count_classes
from bench.data.tabular_data import TabularData
from bench.engine.tasks.base import CacheKey, TaskInputs
from bench.engine.tasks.row_signatures import scramble_rows
from bench.pipeline.imputation import Imputation, Imputer
from bench.seeds import SeedPurpose, derive_seed


@dataclass(frozen=True)
class FoldData:
    """The imputed, unaugmented training and test rows of a fold."""

    train_X: pd.DataFrame
    train_y: pd.Series
    test_X: pd.DataFrame
    test_y: pd.Series
    classes: tuple[str, ...]
    imputer: Imputer

    @property
    def class_counts(self) -> dict[str, int]:
        """The training row count of each class."""
        return count_classes(self.train_y, self.classes)

    @cached_property
    def nbytes(self) -> int:
        """The approximate memory size of the features."""
        return 8 * (self.train_X.size + self.test_X.size)


@dataclass(frozen=True, slots=True)
class FoldSpec:
    """The specification from which the data of an outer or inner fold is built."""

    table_key: CacheKey
    split_key: CacheKey
    """Cache key of the training and test row indices."""
    impute: Imputation
    """Never `none` for a table without missing values."""
    indicators: bool
    seed: int
    is_inner: bool = False
    scramble: bool = False
    """Whether to scramble the training rows; used only by leakage detection."""

    def seed_generators(self, purpose: SeedPurpose, *names: str) -> int:
        """Seed the global generators for `purpose` and `names`, and return the seed.

        Some components draw from the global generators of NumPy and Python.
        """
        seed = derive_seed(self.seed, purpose, *names)
        np.random.seed(seed)
        random.seed(seed)
        return seed

    def load_data(self, inputs: TaskInputs) -> FoldData:
        """Return the imputed rows of this fold, memoized per worker."""
        return inputs.get_or_build("fold", self, lambda: self._build_data(inputs))

    def _build_data(self, inputs: TaskInputs) -> FoldData:
        table = load_table(self.table_key, inputs)
        train_indices, test_indices = inputs.load_value(self.split_key)
        imputer = Imputer(self.impute, self.indicators, derive_seed(self.seed, SeedPurpose.IMPUTE))
        train_X = imputer.fit_transform(table.X.iloc[train_indices])
        if self.scramble:
            train_X = scramble_rows(train_X, self.seed)
        test_X = imputer.transform(table.X.iloc[test_indices]) if len(test_indices) else train_X[:0]
        train_y, test_y = (get_labels(table, indices) for indices in (train_indices, test_indices))
        return FoldData(train_X, train_y, test_X, test_y, table.classes, imputer)


def get_labels(table: TabularData, row_indices: np.ndarray | slice) -> pd.Series:
    """Return the class labels of the rows at `row_indices`."""
    class_labels = np.array(table.classes, dtype=object)
    return pd.Series(class_labels[table.y[row_indices]], dtype=object, name=table.target)


def load_table(key: CacheKey, inputs: TaskInputs) -> TabularData:
    """Return the dataset cached under `key`, memoized per worker."""
    return inputs.get_or_build("table", key, lambda: inputs.load_value(key), max_entries=2)

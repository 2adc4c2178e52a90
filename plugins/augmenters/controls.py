"""Inexpensive control methods against which generators are compared."""

from collections import Counter
from collections.abc import Mapping
from typing import override

import numpy as np
import pandas as pd
from pydantic import Field

import bench


class NoAugmentation(bench.Resampler):
    """The real training rows, unchanged: the baseline."""

    name = "none"
    short_name = "No augmentation"
    title = "no augmentation"
    typical_seconds = 0.0
    takes_missing = True
    uses_randomness = False

    @override
    def resample(self, X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        return X, y


class ClassWeight(bench.Resampler):
    """Weight the real rows so that every class counts the same."""

    name = "class_weight"
    short_name = "Class weights"
    title = "balanced class weights"
    typical_seconds = 0.001
    takes_missing = True
    uses_randomness = False

    @override
    def resample(
        self, X: pd.DataFrame, y: pd.Series, seed: int
    ) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
        codes, _ = pd.factorize(y)
        class_sizes = np.bincount(codes)
        # The weights average 1, so a classifier's penalty keeps its strength.
        return X, y, (len(y) / (len(class_sizes) * class_sizes))[codes]


class RandomOver(bench.Generator):
    """Repeat real rows, drawn at random with replacement."""

    name = "random_over"
    short_name = "Random oversampling"
    title = "random oversampling"
    typical_seconds = 0.001
    takes_missing = True
    copies_rows = True

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        def sample(label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
            return X.iloc[rng.choice(np.flatnonzero(y == label), n)]

        return sample


class RandomUnder(bench.Resampler):
    """Drop random rows of the larger classes."""

    name = "random_under"
    short_name = "Random undersampling"
    title = "random undersampling"
    typical_seconds = 0.001
    takes_missing = True
    uses_randomness = True

    balance: float = Field(1.0, gt=0, le=1)

    @override
    def resample(self, X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        rng = np.random.default_rng(seed)
        retained_counts = bench.count_rows_to_keep(Counter(y), self.balance)
        indices_by_class = [
            rng.permutation(np.flatnonzero(y == label))[:n] for label, n in retained_counts.items()
        ]
        row_indices = np.sort(np.concatenate(indices_by_class))
        return X.iloc[row_indices], y.iloc[row_indices]

    @override
    def compute_requested_changes(self, class_counts: Mapping[str, int]) -> dict[str, int]:
        retained_counts = bench.count_rows_to_keep(class_counts, self.balance)
        return {label: retained_counts[label] - count for label, count in class_counts.items()}

"""Sampling of real training rows and of the generator's conditional vectors."""

import numpy as np
import pandas as pd

from bench_plugins.augmenters._gan.encoding import GanEncoding

MAX_STORED_CONDITIONS = 5_000
MIN_CLASS_CONDITION_FRACTION = 0.05


class ConditionalRowSampler:
    """Samples a level and then a row with that level, which oversamples rare levels.

    If `condition_column_count` is None, a level of any discrete column is sampled, weighted by the
    logarithm of its count. Otherwise a class is sampled, weighted by the square root of its count.
    """

    def __init__(
        self,
        encoding: GanEncoding,
        X: pd.DataFrame,
        y: pd.Series,
        condition_column_count: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.encoding = encoding
        self.row_count = len(X)
        self._condition_column_count = condition_column_count
        self._encoded = encoding.encode_repeatedly(X, y, rng)
        self._repeat_count = len(self._encoded.slots) // len(X)
        self._discrete_slots = self._encoded.slots[: len(X), : encoding.discrete_count]
        self.classes = self._discrete_slots[:, 0]

        candidate_slots = (
            self._discrete_slots if condition_column_count is None else self._discrete_slots[:, :1]
        )
        self._rows_by_level = np.concatenate(
            [column.argsort(kind="stable").astype(np.int32) for column in candidate_slots.T]
        )
        self._level_counts = np.bincount(candidate_slots.ravel())
        self._level_offsets = self._level_counts.cumsum() - self._level_counts
        weights = (
            np.log1p(self._level_counts)
            if condition_column_count is None
            else np.sqrt(self._level_counts)
        )
        column_indices = self._level_offsets // len(X)
        self._level_probabilities = (
            weights
            / np.bincount(column_indices, weights)[column_indices]
            / candidate_slots.shape[1]
        )

    def sample_batch(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return `n` encoded real rows and the slots of their conditions."""
        levels = rng.choice(len(self._level_probabilities), n, p=self._level_probabilities)
        row_indices = self._rows_by_level[
            self._level_offsets[levels] + rng.integers(self._level_counts[levels])
        ]
        slots = levels[:, None]
        if self._condition_column_count is not None:
            slots = sample_condition_slots(
                self._discrete_slots[row_indices], self._condition_column_count, rng
            )
        repeat_indices = rng.integers(self._repeat_count, size=n)
        real_rows = self.encoding.to_dense(
            self._encoded, row_indices + repeat_indices * self.row_count
        )
        return real_rows, slots.astype(np.int32)

    def build_condition_pools(self, rng: np.random.Generator) -> dict[int, np.ndarray]:
        """Return, for each class code, the rows of slots from which conditions are sampled."""
        labels = self.encoding.class_codes.values()
        if self._condition_column_count == 1 or self.encoding.discrete_count == 1:
            return {label: np.array([[label]]) for label in labels}
        if self._condition_column_count is None:
            # Condition on every column, as in training, but at the real level frequencies. Only
            # class conditions would inflate rare levels; none would reduce class separation.
            levels = rng.choice(self._discrete_slots[:, 1:].ravel(), MAX_STORED_CONDITIONS)
            class_fraction = max(1 / self.encoding.discrete_count, MIN_CLASS_CONDITION_FRACTION)
            is_class_condition = np.arange(len(levels)) < class_fraction * len(levels)
            return {label: np.where(is_class_condition, label, levels)[:, None] for label in labels}
        indices_by_class = {
            label: rng.permutation(np.flatnonzero(self.classes == label)) for label in labels
        }
        return {
            label: self._discrete_slots[row_indices[:MAX_STORED_CONDITIONS]]
            for label, row_indices in indices_by_class.items()
        }


def sample_condition_slots(
    slots: np.ndarray, condition_column_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each row's class slot and `condition_column_count - 1` random other slots."""
    if condition_column_count == 1 or condition_column_count >= slots.shape[1]:
        return slots[:, :condition_column_count]
    shuffled_slots = rng.permuted(slots[:, 1:], axis=1)
    return np.column_stack([slots[:, 0], shuffled_slots[:, : condition_column_count - 1]])

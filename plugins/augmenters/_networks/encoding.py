"""Rows as vectors of slots: the class, categorical levels, modes, numeric values, padding."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bench
from bench_plugins.augmenters._networks.columns import (
    CategoricalCodec,
    QuantileCodec,
    compute_level_limit,
)

MAX_COLUMNS = 1_000
TARGET_ENCODED_ROW_COUNT = 10_000


class SparseRows(NamedTuple):
    """A sparse form of encoded rows, whose size is independent of the number of levels."""

    slots: np.ndarray
    """The slot that each choice takes. The class comes first, then the categorical columns."""
    values: np.ndarray


class SlotEncoding:
    """The mapping between rows and slot vectors.

    `codec` encodes each numeric column. The width is padded to a multiple of `width_multiple`, so
    that folds and datasets of similar width share compiled code.
    """

    def __init__(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        rng: np.random.Generator,
        codec: Any = QuantileCodec,
        width_multiple: int = 16,
    ) -> None:
        if X.shape[1] > MAX_COLUMNS:
            raise bench.TaskError(
                f"the GANs and diffusion take at most {MAX_COLUMNS:,} columns and this table has "
                f"{X.shape[1]:,}; drop some, or use smote or marginals"
            )
        self.column_names = list(X.columns)
        # Classes of equal size are ordered by first appearance, independent of their labels.
        target = pd.Series(pd.factorize(y)[0], dtype="category")
        self._target_codec = CategoricalCodec(target, np.empty(0), limit=len(y))
        classes = self._target_codec.encode(target)
        self.class_codes = dict(zip(y, classes.tolist(), strict=True))
        """Each label's slot."""
        categorical = X.select_dtypes("category")
        limit = compute_level_limit([len(dtype.categories) for dtype in categorical.dtypes])
        self.categorical_codecs = {
            name: CategoricalCodec(X[name], classes, limit) for name in categorical
        }
        if pooled_columns := [
            name for name, level_codec in self.categorical_codecs.items() if level_codec.is_pooled
        ]:
            bench.record(rare_levels_pooled_in=", ".join(map(str, pooled_columns)))
        self._numeric_codecs = {
            name: codec(X[name].to_numpy(dtype=float), rng)
            for name in X.columns
            if name not in self.categorical_codecs
        }
        codecs = [
            self._target_codec,
            *self.categorical_codecs.values(),
            *self._numeric_codecs.values(),
        ]
        self._option_counts = np.array([column_codec.option_count for column_codec in codecs])
        self._slot_offsets = np.concatenate([[0], self._option_counts.cumsum()])
        self.discrete_count = 1 + len(self.categorical_codecs)
        self.value_slots = slice(
            self._slot_offsets[-1], self._slot_offsets[-1] + len(self._numeric_codecs)
        )
        self.width = round_up(self.value_slots.stop, width_multiple)

    def build_choice_mask(self) -> np.ndarray:
        """Return a (slots, choices) mask: 1 where the slot is an option of the choice."""
        choice_indices = np.repeat(np.arange(len(self._option_counts)), self._option_counts)
        mask = np.zeros((self.width, choice_indices[-1] + 1), np.float32)
        mask[np.arange(len(choice_indices)), choice_indices] = 1
        return mask

    def build_value_mask(self) -> np.ndarray:
        """Return a mask that is 1 for each numeric slot."""
        mask = np.zeros(self.width, np.float32)
        mask[self.value_slots] = 1
        return mask

    def encode(self, X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> SparseRows:
        """Return the sparse encoding of `X` and `y`."""
        choices = [y.map(self.class_codes).to_numpy(dtype=np.int32)]
        choices += [codec.encode(X[name]) for name, codec in self.categorical_codecs.items()]
        values = np.empty((len(X), len(self._numeric_codecs)), np.float32)
        for column_index, (name, codec) in enumerate(self._numeric_codecs.items()):
            values[:, column_index], mode = codec.encode(X[name].to_numpy(dtype=float), rng)
            if mode is not None:
                choices.append(mode.astype(np.int32))
        slots = np.column_stack(choices)
        slots += self._slot_offsets[: len(choices)]
        return SparseRows(slots, values)

    def encode_repeatedly(
        self, X: pd.DataFrame, y: pd.Series, rng: np.random.Generator
    ) -> SparseRows:
        """Encode consecutive copies of a small dataset.

        Numeric encoding is stochastic, and the network must not memorize a single realization.
        """
        row_indices = np.tile(np.arange(len(X)), max(1, TARGET_ENCODED_ROW_COUNT // len(X)))
        return self.encode(X.iloc[row_indices], y.iloc[row_indices], rng)

    def to_dense(self, encoded: SparseRows, row_indices: np.ndarray) -> np.ndarray:
        """Return the rows of `encoded` at `row_indices` as a dense matrix."""
        matrix = encode_one_hot(encoded.slots[row_indices], self.width)
        matrix[:, self.value_slots] = encoded.values[row_indices]
        return matrix

    def select_options(self, matrix: np.ndarray, choice_index: int) -> np.ndarray:
        """Return the highest-scoring option in each row. `choice_index` 0 is the class."""
        return matrix[
            :, self._slot_offsets[choice_index] : self._slot_offsets[choice_index + 1]
        ].argmax(axis=1)

    def decode(self, matrix: np.ndarray, label: int, rng: np.random.Generator) -> pd.DataFrame:
        """Convert `matrix`, whose rows have class code `label`, to the original columns."""
        columns: dict[str, object] = {}
        for column_index, (name, categorical_codec) in enumerate(
            self.categorical_codecs.items(), start=1
        ):
            columns[name] = categorical_codec.decode(
                self.select_options(matrix, column_index), label, rng
            )
        values = matrix[:, self.value_slots].astype(float)
        for column_index, (name, numeric_codec) in enumerate(self._numeric_codecs.items()):
            mode = (
                self.select_options(matrix, self.discrete_count + column_index)
                if numeric_codec.option_count
                else None
            )
            columns[name] = numeric_codec.decode(values[:, column_index], mode)
        return pd.DataFrame({name: columns[name] for name in self.column_names})


def encode_one_hot(slots: np.ndarray, width: int) -> np.ndarray:
    """Return a matrix of `width` columns that is 1 at each row's `slots`."""
    matrix = np.zeros((len(slots), width), np.float32)
    matrix.ravel()[slots + width * np.arange(len(slots))[:, None]] = 1
    return matrix


def round_up(count: int, multiple: int) -> int:
    """Round `count` up to a multiple of `multiple`."""
    return int(-(-count // multiple) * multiple)

"""Array encodings for the quality measures, using the scales and levels of the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# Less frequent levels are pooled, which bounds the cost of a high-cardinality column.
MAX_COUNTED_LEVELS = 100
MAX_ONE_HOT_LEVELS = 20
_HASH_STEPS_PER_SD = 1e6


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Numeric values and level codes, each with shape (row, column), and class codes."""

    numbers: np.ndarray
    levels: np.ndarray
    """Frequency ranks in the training rows. An unseen level has the last rank."""
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, selector: np.ndarray | slice) -> EncodedRows:
        return EncodedRows(self.numbers[selector], self.levels[selector], self.labels[selector])

    def permute_columns(self, rng: np.random.Generator) -> EncodedRows:
        """Permute each column separately, making it independent of the others and of the label."""
        numbers, levels = (rng.permuted(array, axis=0) for array in (self.numbers, self.levels))
        return EncodedRows(numbers, levels, self.labels)


class FrequencyRanks:
    """An encoder of a column's values by descending frequency, independent of their names."""

    def __init__(self, column: pd.Series) -> None:
        codes, values = pd.factorize(column)
        counts = np.bincount(codes)
        order = np.argsort(-counts, kind="stable")
        self.counts = counts[order]
        self._rank_by_value = {
            value: rank for rank, value in enumerate(np.asarray(values)[order].tolist())
        }

    def __len__(self) -> int:
        return len(self.counts)

    def encode_column(self, column: pd.Series) -> np.ndarray:
        """Return the frequency rank of each value in `column`. Unseen values rank last."""
        values = column.array if column.dtype == "category" else pd.Categorical(column)
        ranks = [self._rank_by_value.get(value, len(self)) for value in values.categories.tolist()]
        return np.array(ranks, dtype=np.int64)[values.codes]


class QualityEncoder:
    """The scale of each numeric column and the level ranks of each categorical training column."""

    def __init__(self, X: pd.DataFrame, y: pd.Series) -> None:
        self.class_ranks = FrequencyRanks(y)
        self._ranks: dict[str, FrequencyRanks] = {}
        scales = {}
        for name, column in X.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                self._ranks[name] = FrequencyRanks(column)
            else:
                values = column.to_numpy(dtype=float)
                scales[name] = values.mean(), values.std() if np.ptp(values) else 1.0
        self._numeric_columns = list(scales)
        self._means, self._standard_deviations = np.array([*scales.values()]).reshape(-1, 2).T
        level_counts = np.array([len(ranks) for ranks in self._ranks.values()], dtype=int)
        self._one_hot_widths = np.minimum(level_counts, MAX_ONE_HOT_LEVELS)
        self.column_count = len(scales) + int(self._one_hot_widths.sum())

    def encode_rows(self, X: pd.DataFrame, y: pd.Series) -> EncodedRows:
        """Convert `X` and `y` to numeric values, level ranks and class ranks."""
        numbers = np.empty((len(X), len(self._numeric_columns)), order="F")
        for index, name in enumerate(self._numeric_columns):
            numbers[:, index] = X[name].to_numpy(dtype=float)
        levels = np.empty((len(X), len(self._ranks)), dtype=np.int32, order="F")
        for index, (name, ranks) in enumerate(self._ranks.items()):
            levels[:, index] = ranks.encode_column(X[name])
        return EncodedRows(numbers, levels, self.class_ranks.encode_column(y))

    def build_matrix(self, rows: EncodedRows, include_label: bool = False) -> np.ndarray:
        """Standardize and one-hot encode `rows`. Two levels are one standard deviation apart."""
        matrix = np.zeros((len(rows), self.column_count), dtype=np.float32)
        matrix[:, : len(self._numeric_columns)] = (
            rows.numbers - self._means
        ) / self._standard_deviations
        column_offsets = (
            len(self._numeric_columns) + np.cumsum(self._one_hot_widths) - self._one_hot_widths
        )
        row_indices, column_indices = np.nonzero(rows.levels < self._one_hot_widths)
        matrix[
            row_indices, column_offsets[column_indices] + rows.levels[row_indices, column_indices]
        ] = np.sqrt(0.5)
        if include_label:
            class_codes = np.arange(min(len(self.class_ranks), MAX_ONE_HOT_LEVELS))
            return np.hstack([matrix, rows.labels[:, None] == class_codes])
        return matrix

    def hash_rows(self, rows: EncodedRows) -> np.ndarray:
        """Hash each row's features, rounded to a millionth of a standard deviation."""
        row_hashes = np.zeros(len(rows), dtype=np.uint64)
        # Rounding keeps a duplicate equal after it is scaled and inverse-scaled.
        for values, mean, standard_deviation in zip(
            rows.numbers.T, self._means, self._standard_deviations, strict=True
        ):
            # Adding 0.0 converts -0.0, which has a different bit pattern.
            quantized = np.rint((values - mean) * (_HASH_STEPS_PER_SD / standard_deviation)) + 0.0
            row_hashes = pd.util.hash_array(row_hashes ^ quantized.view(np.uint64))
        for codes in rows.levels.T:
            row_hashes = pd.util.hash_array(row_hashes + codes.astype(np.uint64) + np.uint64(1))
        return row_hashes

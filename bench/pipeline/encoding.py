"""Encoding of a frame as classifier input, and decoding back to a frame."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from bench.pipeline.columns import (
    build_frame,
    compute_level_codes,
    extract_numeric_values,
    get_categorical_names,
    get_numeric_names,
)

Scaling = Literal["standard", "minmax", "none"]
Encoding = Literal["one_hot", "none"]
EncodedFeatures = np.ndarray | pd.DataFrame

MAX_LEVELS = 100


class Encoder:
    """A scaler of numeric columns and one-hot encoder of categorical ones, fitted on `X`.

    A column with more than `max_levels` levels keeps the most frequent and pools the others into
    one. An unseen or missing level is all zeros. A missing number stays NaN. `scale` is
    "standard", "minmax" or "none".
    """

    def __init__(
        self, X: pd.DataFrame, scale: Scaling = "standard", max_levels: int = MAX_LEVELS
    ) -> None:
        self.scaler = Scaler(X, scale)
        self.levels = {
            name: LevelEncoding(X[name], max_levels) for name in get_categorical_names(X)
        }
        self._names = X.columns.tolist()
        is_numeric = np.ones(X.shape[1], bool)
        block_widths = np.ones(X.shape[1], int)
        for name, levels in self.levels.items():
            column_index = X.columns.get_loc(name)
            block_widths[column_index] = len(levels.retained_codes)
            is_numeric[column_index] = False
        self._block_offsets = np.append(0, block_widths.cumsum())
        self.width = int(self._block_offsets[-1])
        """The number of matrix columns."""
        self._numeric_indices = self._block_offsets[:-1][is_numeric]

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """The slice of matrix columns for each frame column."""
        offsets = self._block_offsets.tolist()
        return dict(
            zip(self._names, map(slice, offsets[:-1], offsets[1:], strict=True), strict=True)
        )

    @cached_property
    def widths(self) -> dict[str, int]:
        """The number of matrix columns for each frame column."""
        return dict(zip(self._names, np.diff(self._block_offsets).tolist(), strict=True))

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return `X` as a float matrix of shape (rows, `width`)."""
        matrix = np.zeros((len(X), self.width), order="F")
        matrix.T[self._numeric_indices] = self.scaler.scale_columns(X)
        for name, levels in self.levels.items():
            offsets = levels.column_offsets[compute_level_codes(X[name], levels.dtype.categories)]
            encoded_row_indices = np.flatnonzero(offsets >= 0)
            matrix[encoded_row_indices, self.blocks[name].start + offsets[encoded_row_indices]] = (
                1.0
            )
        return matrix

    def decode(self, matrix: np.ndarray) -> pd.DataFrame:
        """Convert `matrix` to a frame in the original units, with valid levels.

        Pooled levels decode to the most frequent of them.
        """
        numeric_values = matrix.T[self._numeric_indices] * self.scaler.scales + self.scaler.centers
        columns = {}
        for name, levels in self.levels.items():
            codes = levels.retained_codes[matrix[:, self.blocks[name]].argmax(axis=1)]
            columns[name] = pd.Categorical.from_codes(codes, dtype=levels.dtype)
        return build_frame(numeric_values, self.scaler.names, columns, self._names)

    def positions(self, names: Iterable[str]) -> np.ndarray:
        """Return the indices of the matrix columns that encode the frame columns `names`."""
        blocks = [self.blocks[name] for name in names]
        return np.array(
            [index for block in blocks for index in range(block.start, block.stop)], int
        )

    def copy_features(self, matrix: np.ndarray, names: Sequence[str] | None) -> np.ndarray:
        """Return a copy of the encoded features `names` (None for all) that is safe to modify."""
        return np.array(matrix if names is None else matrix[:, self.positions(names)], order="C")

    def concatenate_rows(self, batches: list[np.ndarray]) -> np.ndarray:
        """Concatenate encoded matrices by row."""
        return np.concatenate(batches)


class FrameEncoder:
    """The encoder for `encode: none`. A level that is unseen in training becomes missing."""

    def __init__(self, X: pd.DataFrame, scale: Scaling) -> None:
        self.scaler = Scaler(X, scale)
        self.levels = {name: X[name].dtype for name in get_categorical_names(X)}
        self.names = list(X.columns)
        self.width = len(self.names)
        self.widths = dict.fromkeys(self.names, 1)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return `X` with scaled numeric columns and the training levels."""
        columns = {}
        for name, dtype in self.levels.items():
            codes = compute_level_codes(X[name], dtype.categories)
            columns[name] = pd.Categorical.from_codes(codes, dtype=dtype)
        return build_frame(self.scaler.scale_columns(X), self.scaler.names, columns, self.names)

    def copy_features(self, frame: pd.DataFrame, names: Sequence[str] | None) -> pd.DataFrame:
        """Return a copy of the columns `names` (None for all) that is safe to modify."""
        return (frame if names is None else frame[list(names)]).copy()

    def concatenate_rows(self, batches: list[pd.DataFrame]) -> pd.DataFrame:
        """Concatenate encoded frames by row."""
        return pd.concat(batches, ignore_index=True)


class Scaler:
    """The center and scale of each numeric column, as arrays of shape (columns, 1)."""

    def __init__(self, X: pd.DataFrame, scale: Scaling) -> None:
        self.names = get_numeric_names(X)
        self.centers = np.zeros((len(self.names), 1))
        self.scales = np.ones((len(self.names), 1))
        if scale == "none":
            return
        values = extract_numeric_values(X, self.names)
        min_values = np.nanmin(values, axis=1)
        max_values = np.nanmax(values, axis=1)
        if scale == "minmax":
            centers = min_values
            scales = max_values - min_values
        elif np.isnan(values).any():
            centers = np.nanmean(values, axis=1)
            scales = np.nanstd(values, axis=1)
        else:
            centers = values.mean(axis=1)
            scales = values.std(axis=1)
        self.centers[:, 0] = np.where(min_values == max_values, min_values, centers)
        self.scales[:, 0] = np.where(min_values == max_values, 1.0, scales)

    def scale_columns(self, X: pd.DataFrame) -> np.ndarray:
        """Return the scaled numeric columns of `X`, of shape (columns, rows)."""
        values = extract_numeric_values(X, self.names)
        values -= self.centers
        values /= self.scales
        return values


class LevelEncoding:
    """The mapping from a categorical column's levels to its one-hot columns."""

    def __init__(self, column: pd.Series, max_levels: int) -> None:
        self.dtype = column.dtype
        codes = column.array.codes
        counts = np.bincount(codes[codes >= 0], minlength=len(self.dtype.categories))
        codes_by_frequency = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        retained_codes = codes_by_frequency[:max_levels]
        self.retained_codes = np.sort(retained_codes)
        self.column_offsets = np.full(len(counts) + 1, -1)
        """Each level's column within its block, or -1. The last entry is for missing values."""
        self.column_offsets[self.retained_codes] = np.arange(len(retained_codes))
        self.column_offsets[codes_by_frequency[max_levels:]] = self.column_offsets[
            retained_codes[-1]
        ]

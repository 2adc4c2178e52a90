"""Imputation of missing values, fitted on the training rows only."""

import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from bench.pipeline.columns import (
    build_frame,
    compute_level_codes,
    extract_numeric_values,
    get_categorical_names,
    get_numeric_names,
)
from bench.pipeline.encoding import Encoder

Imputation = Literal["median", "random", "hybrid", "iterative", "none"]

# Above this missing fraction, mode imputation would visibly distort a categorical column.
MAX_MODE_MISSING_FRACTION = 0.1
EMPTY_COLUMN_LEVEL = "(missing)"
INDICATOR_DTYPE = pd.CategoricalDtype(["no", "yes"])
MAX_PREDICTOR_LEVELS = 10


class Imputer:
    """An imputer for frames. Call `fit_transform` once on the training rows, then `transform`.

    Both reset the index. Training rows keep only the levels that occur in them. A column that is
    empty in training becomes a constant. With `indicators`, each column that has missing values in
    training gets a categorical missingness indicator, appended after the original columns.
    """

    def __init__(self, method: Imputation = "median", indicators: bool = False, seed: int = 0):
        self.method = method
        self.seed = seed
        self._adds_indicators = indicators
        self.fill_values: dict[str, Any] = {}
        """The median or mode of each column that is not empty."""
        self.indicators: dict[str, str] = {}
        """The name of each indicator column, by the name of its source column."""
        self._donor_pools: dict[str, tuple[int, np.ndarray]] = {}
        self._iterative_imputer: _IterativeFrameImputer | None = None

    def fit_transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Fit on the training rows `X` and return them imputed."""
        self.columns = X.columns.tolist()
        self._numeric_names = get_numeric_names(X)
        self._categorical_dtypes = {name: X[name].dtype for name in get_categorical_names(X)}
        values = extract_numeric_values(X, self._numeric_names)
        is_missing = np.isnan(values)
        self._is_empty_column = is_missing.all(axis=1, keepdims=True)
        self.fill_values = dict(
            zip(self._numeric_names, _compute_medians(values).tolist(), strict=True)
        )
        uses_sampling = self.method in ("random", "hybrid")
        column_indices = np.flatnonzero(is_missing.any(axis=1) | uses_sampling)
        observed_values = {
            self._numeric_names[column_index]: values[column_index, ~is_missing[column_index]]
            for column_index in column_indices
        }
        for name, dtype in self._categorical_dtypes.items():
            codes = X[name].array.codes
            observed_values[name] = codes[codes >= 0]
            self.fill_values[name] = (
                dtype.categories[np.bincount(observed_values[name]).argmax()]
                if len(observed_values[name])
                else None
            )
        used_names = set(self.columns)
        for column_position, name in enumerate(self.columns):
            if name not in observed_values:
                continue
            if (missing_count := len(X) - len(observed_values[name])) == len(X):
                del self.fill_values[name]
                continue
            if self._adds_indicators and missing_count:
                self.indicators[name] = allocate_unique_name(f"{name} missing", used_names)
            uses_mode = name in self._categorical_dtypes and len(observed_values[name]) >= (
                1 - MAX_MODE_MISSING_FRACTION
            ) * len(X)
            if self.method == "random" or (uses_sampling and not uses_mode):
                self._donor_pools[name] = column_position, observed_values[name]
        imputed = self._impute_frame(X, is_training=True)
        if self.method == "iterative" and self._numeric_names:
            self._iterative_imputer = _IterativeFrameImputer(imputed[self.columns], self.seed)
            return self._iterative_imputer.impute_numeric(
                imputed, is_missing & ~self._is_empty_column, True
            )
        return imputed

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return `X` imputed with the values learned from the training rows."""
        imputed = self._impute_frame(X, is_training=False)
        if self._iterative_imputer:
            is_missing = (
                np.isnan(extract_numeric_values(X, self._numeric_names)) & ~self._is_empty_column
            )
            return self._iterative_imputer.impute_numeric(imputed, is_missing, False)
        return imputed

    def include_indicators(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return `names` and their indicators, which are selected and permuted together."""
        feature_names = tuple(names)
        return feature_names + tuple(
            self.indicators[name] for name in feature_names if name in self.indicators
        )

    @property
    def training_levels(self) -> set[str]:
        """The levels of all categorical training columns."""
        return {level for dtype in self._categorical_dtypes.values() for level in dtype.categories}

    def get_fixed_fill_value(self, name: str) -> Any:
        """Return the value imputed in column `name`, or None if it varies between rows."""
        is_regressed = self._iterative_imputer is not None and name not in self._categorical_dtypes
        return None if is_regressed or name in self._donor_pools else self.fill_values.get(name)

    def _impute_frame(self, X: pd.DataFrame, is_training: bool) -> pd.DataFrame:
        values = extract_numeric_values(X, self._numeric_names)
        is_missing = np.isnan(values)
        row_hashes = None if is_training or not self._donor_pools else _hash_rows(X[self.columns])
        missing_masks = {}
        categorical_columns = {}
        for column_index in np.flatnonzero(is_missing.any(axis=1) & ~self._is_empty_column[:, 0]):
            name = self._numeric_names[column_index]
            missing_masks[name] = missing_mask = is_missing[column_index]
            if self.method != "none":
                values[column_index, missing_mask] = self._draw_fill_values(
                    name, missing_mask, row_hashes, self.fill_values[name]
                )
        values[self._is_empty_column[:, 0]] = 0.0
        for name in self._categorical_dtypes:
            categorical = X[name].array
            missing_masks[name] = categorical.codes < 0
            categorical = self._impute_categorical(name, categorical, row_hashes)
            # pandas is slow to find that there is nothing to remove.
            if is_training and _has_unused_levels(categorical):
                categorical = categorical.remove_unused_categories()
            categorical_columns[name] = categorical
        for name, indicator in self.indicators.items():
            codes = missing_masks.get(name, np.zeros(len(X))).astype(np.int8)
            categorical_columns[indicator] = pd.Categorical.from_codes(codes, dtype=INDICATOR_DTYPE)
        return build_frame(
            values,
            self._numeric_names,
            categorical_columns,
            [*self.columns, *self.indicators.values()],
        )

    def _impute_categorical(
        self, name: str, categorical: pd.Categorical, row_hashes: np.ndarray | None
    ) -> pd.Categorical:
        if name not in self.fill_values:
            return pd.Categorical.from_codes(
                np.zeros(len(categorical), np.int8), [EMPTY_COLUMN_LEVEL]
            )
        dtype = self._categorical_dtypes[name]
        codes = categorical.codes.copy()
        if not categorical.categories.equals(dtype.categories):
            dtype = pd.CategoricalDtype(dtype.categories.union(categorical.categories, sort=False))
            codes = compute_level_codes(categorical, dtype.categories)
        if self.method != "none" and (missing_mask := codes < 0).any():
            mode_code = dtype.categories.get_loc(self.fill_values[name])
            codes[missing_mask] = self._draw_fill_values(name, missing_mask, row_hashes, mode_code)
        return pd.Categorical.from_codes(codes, dtype=dtype)

    def _draw_fill_values(
        self, name: str, missing_mask: np.ndarray, row_hashes: np.ndarray | None, default: Any
    ) -> Any:
        """Sample from the column's observed values, or return `default` if it has no donor pool.

        `row_hashes` is None for training rows. For other rows it determines the draw, so that a
        prediction does not depend on the row's position or batch.
        """
        if name not in self._donor_pools:
            return default
        column_position, observed_values = self._donor_pools[name]
        rng = np.random.default_rng([self.seed, column_position])
        if row_hashes is None:
            return rng.choice(observed_values, missing_mask.sum())
        draws = pd.util.hash_array(row_hashes[missing_mask] ^ rng.integers(2**64, dtype=np.uint64))
        return observed_values[draws % len(observed_values)]


def _has_unused_levels(categorical: pd.Categorical) -> bool:
    codes = categorical.codes
    return not np.bincount(codes[codes >= 0], minlength=len(categorical.categories)).all()


def _hash_rows(X: pd.DataFrame) -> np.ndarray:
    """Return a hash of each row's values, in the single precision that any file format keeps."""
    values = extract_numeric_values(X, get_numeric_names(X)).astype(np.float32)
    # NaN and zero have several bit patterns.
    bits = np.nan_to_num(values + 0, nan=np.inf).view(np.uint32)
    keys = bits + (np.arange(len(bits), dtype=np.uint64) << 32)[:, None]
    hashes = pd.util.hash_array(keys.ravel()).reshape(keys.shape).sum(axis=0)
    levels = X[get_categorical_names(X)]
    return (
        hashes ^ pd.util.hash_pandas_object(levels, index=False).to_numpy()
        if levels.size
        else hashes
    )


class _IterativeFrameImputer:
    """scikit-learn's iterative imputer, on standardized numbers and one-hot categories."""

    def __init__(self, imputed: pd.DataFrame, seed: int) -> None:
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer

        self.encoder = Encoder(imputed, max_levels=MAX_PREDICTOR_LEVELS)
        self.imputer = IterativeImputer(
            initial_strategy="median", skip_complete=True, random_state=seed
        )
        values = extract_numeric_values(imputed, self.encoder.scaler.names)
        self.min_values = values.min(axis=1)[:, None]
        self.max_values = values.max(axis=1)[:, None]

    def impute_numeric(
        self, imputed: pd.DataFrame, is_missing: np.ndarray, is_training: bool
    ) -> pd.DataFrame:
        """Overwrite `imputed` where `is_missing` with predictions clipped to the training range."""
        from sklearn.exceptions import ConvergenceWarning

        if not is_training and not is_missing.any():
            return imputed
        scaler = self.encoder.scaler
        matrix = self.encoder.transform(imputed)
        column_indices = self.encoder.positions(scaler.names)
        matrix.T[column_indices] = np.where(is_missing, np.nan, matrix.T[column_indices])
        # The method is defined as ten iterations, the convention for chained equations.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            matrix = (self.imputer.fit_transform if is_training else self.imputer.transform)(matrix)
        predictions = np.clip(
            matrix.T[column_indices] * scaler.scales + scaler.centers,
            self.min_values,
            self.max_values,
        )
        imputed[scaler.names] = np.where(
            is_missing, predictions, extract_numeric_values(imputed, scaler.names)
        ).T
        return imputed


def _compute_medians(values: np.ndarray) -> np.ndarray:
    sorted_values = np.sort(values, axis=1)
    observed_counts = np.count_nonzero(~np.isnan(values), axis=1)
    row_indices = np.arange(len(values))
    return (
        sorted_values[row_indices, (observed_counts - 1) // 2]
        + sorted_values[row_indices, observed_counts // 2]
    ) / 2


def allocate_unique_name(name: str, used_names: set[str]) -> str:
    """Add `name`, extended until it is new, to `used_names` and return it."""
    while name in used_names:
        name += "?"
    used_names.add(name)
    return name

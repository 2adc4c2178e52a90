"""Encoding of training rows for third-party samplers, and decoding of their output."""

from typing import Any

import numpy as np
import pandas as pd

from bench.errors import TaskError
from bench.pipeline.encoding import Encoder


class SamplerMatrix:
    """Training rows as a matrix: standardized numbers, and one-hot or level-coded categories."""

    def __init__(self, X: pd.DataFrame, one_hot: bool) -> None:
        self._X = X
        self._level_coded_names = [] if one_hot else list(X.select_dtypes("category"))
        self._encoder = Encoder(X.drop(columns=self._level_coded_names))
        self.categorical_indices = [
            self._encoder.width + offset for offset in range(len(self._level_coded_names))
        ]
        """The columns of `real_rows` that contain level codes."""
        codes = [X[name].cat.codes for name in self._level_coded_names]
        self.real_rows = np.column_stack([self._encoder.transform(X), *codes]).astype(float)
        self._real_hashes = _hash_rows(self.real_rows)

    def decode_rows(self, rows: np.ndarray) -> pd.DataFrame:
        """Convert a sampler's output to a frame with the original columns and units."""
        # Real rows are copied from `X`: decoding would round them and lose pooled levels.
        unique_hashes = self._real_hashes.drop_duplicates()
        match_indices = pd.Index(unique_hashes).get_indexer(_hash_rows(rows))
        is_synthetic = match_indices < 0
        source_indices = np.where(
            is_synthetic,
            len(self._X) + is_synthetic.cumsum() - 1,
            unique_hashes.index[match_indices],
        )
        decoded_columns = dict(
            self._encoder.decode(rows[is_synthetic, : self._encoder.width]).items()
        )
        for name, column_index in zip(
            self._level_coded_names, self.categorical_indices, strict=True
        ):
            codes = rows[is_synthetic, column_index].astype(int)
            decoded_columns[name] = pd.Categorical.from_codes(codes, dtype=self._X[name].dtype)
        combined_rows = pd.concat([self._X, pd.DataFrame(decoded_columns)[self._X.columns]])
        return combined_rows.iloc[source_indices].reset_index(drop=True)

    def find_synthetic_rows(
        self, rows: np.ndarray, binary_codes: np.ndarray, real_class_mask: np.ndarray
    ) -> np.ndarray:
        """Return a mask of the synthetic `rows`, including duplicates added to the sampled class.

        Args:
            rows: The sampler's output.
            binary_codes: For each of `rows`, 1 in the oversampled class and 0 otherwise.
            real_class_mask: For each real row, whether it is in the oversampled class.
        """
        hashes = _hash_rows(rows)
        is_in_class = binary_codes == 1
        real_occurrence_counts = (
            hashes.map(self._real_hashes[real_class_mask].value_counts()).fillna(0).to_numpy()
        )
        previous_occurrence_counts = hashes.groupby([hashes, is_in_class]).cumcount().to_numpy()
        return np.where(
            is_in_class,
            previous_occurrence_counts >= real_occurrence_counts,
            ~hashes.isin(self._real_hashes),
        )

    def find_retained_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return a mask of the real rows that occur in `rows`."""
        return self._real_hashes.isin(_hash_rows(rows)).to_numpy()


def _hash_rows(rows: np.ndarray) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(rows), index=False)


def validate_categorical_features(categorical_features: Any, X: pd.DataFrame) -> None:
    """Raise `ValueError` if `categorical_features` includes a column that is not categorical."""
    if isinstance(categorical_features, str) and categorical_features == "auto":
        return
    entries = (
        [categorical_features]
        if isinstance(categorical_features, str)
        else list(np.ravel(np.array(categorical_features, dtype=object)))
    )
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        entries = list(np.flatnonzero(entries))
    categorical_names = list(X.select_dtypes("category"))
    for entry in entries:
        is_index = isinstance(entry, int | np.integer) and -X.shape[1] <= entry < X.shape[1]
        if (name := X.columns[entry] if is_index else entry) not in categorical_names:
            description = (
                f"the numeric feature {name!r}" if name in X.columns else f"no feature: {name!r}"
            )
            raise TaskError(
                f"categorical_features names {description}. Leave the parameter out, and the "
                "table's own categories are used. The dataset's `categorical` key adds to them."
            )

"""Compare synthetic-to-real nearest-neighbor distances with real-to-real distances."""

import numpy as np
import pandas as pd

from bench_plugins.augmenters._networks.encoding import SlotEncoding

MAX_REFERENCE_ROWS = 2_000


class MemorizationDetector:
    """Nearest-neighbor distances in standard deviations; a level mismatch counts as one."""

    def __init__(self, encoding: SlotEncoding, X: pd.DataFrame, rng: np.random.Generator) -> None:
        self._encoding = encoding
        numeric_values = X.drop(columns=list(encoding.categorical_codecs)).to_numpy(dtype=float)
        self._means = numeric_values.mean(axis=0)
        self._standard_deviations = np.where(
            np.ptp(numeric_values, axis=0), numeric_values.std(axis=0), 1
        )
        reference_indices = rng.permutation(len(X))[:MAX_REFERENCE_ROWS]
        self._real_points = self._embed_rows(X.iloc[reference_indices])
        squared_distances = self._compute_squared_distances(self._real_points)
        np.fill_diagonal(squared_distances, np.inf)
        self._reference_distance = _average_nearest_distance(squared_distances)

    def is_too_close(self, min_distance_ratio: float, rows: pd.DataFrame) -> bool:
        """Return whether `rows` are nearer than `min_distance_ratio` of the reference distance."""
        return (
            _average_nearest_distance(self._compute_squared_distances(self._embed_rows(rows)))
            < min_distance_ratio * self._reference_distance
        )

    def _embed_rows(self, rows: pd.DataFrame) -> np.ndarray:
        numeric_values = rows.drop(columns=list(self._encoding.categorical_codecs)).to_numpy(
            dtype=float
        )
        one_hot_blocks = [
            np.eye(column.option_count)[column.encode(rows[name])] * np.sqrt(0.5)
            for name, column in self._encoding.categorical_codecs.items()
        ]
        return np.hstack(
            [(numeric_values - self._means) / self._standard_deviations, *one_hot_blocks]
        )

    def _compute_squared_distances(self, points: np.ndarray) -> np.ndarray:
        squared_norms, real_squared_norms = (
            (matrix**2).sum(axis=1) for matrix in (points, self._real_points)
        )
        return squared_norms[:, None] - 2 * points @ self._real_points.T + real_squared_norms


def _average_nearest_distance(squared_distances: np.ndarray) -> float:
    """Return the power mean, with exponent 1/2, of the nearest-neighbor distances.

    The median is discontinuous in the number of mismatched levels, and the arithmetic mean is more
    sensitive to outliers than to near-duplicates.
    """
    nearest_distances = np.sqrt(squared_distances.min(axis=1).clip(0))
    return float(np.sqrt(nearest_distances).mean() ** 2)

"""Nearest-neighbor search over numeric, categorical or mixed features."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import bench

RowEmbedding = Callable[[pd.DataFrame], np.ndarray]


def build_embedding(X: pd.DataFrame, y: pd.Series, label: str | None = None) -> RowEmbedding:
    """Return a function that maps rows to points for Euclidean neighbor search.

    Numeric columns are standardized. In mixed data a level mismatch contributes their median
    standard deviation, within class `label` if that is not None (SMOTE-NC).
    """
    numeric_columns = X.select_dtypes("number").columns
    if numeric_columns.empty:
        return _build_value_difference_embedding(X, y)
    encoder = bench.Encoder(X)
    scale = np.ones(encoder.width)
    if len(numeric_columns) < X.shape[1]:
        class_rows = X if label is None else X[(y == label).to_numpy()]
        varying_columns = numeric_columns[
            class_rows[numeric_columns].max() > class_rows[numeric_columns].min()
        ]
        deviation_ratios = class_rows[varying_columns].std(ddof=0) / X[varying_columns].std(ddof=0)
        # A level mismatch changes two one-hot columns.
        scale[:] = (deviation_ratios.median() if len(varying_columns) else 1.0) / np.sqrt(2)
        scale[encoder.positions(numeric_columns)] = 1.0
    return lambda rows: encoder.transform(rows) * scale


def _build_value_difference_embedding(X: pd.DataFrame, y: pd.Series) -> RowEmbedding:
    """Embed each level as its class distribution (the value difference metric of SMOTE-N)."""
    class_codes, labels = pd.factorize(y)
    fractions_by_column = {}
    for name in X.columns:
        counts = np.zeros((len(X[name].cat.categories), len(labels)))
        np.add.at(counts, (X[name].cat.codes, class_codes), 1)
        fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        fractions_by_column[name] = fractions[:, :1] if len(labels) == 2 else fractions
    return lambda rows: np.hstack(
        [fractions[rows[name].cat.codes] for name, fractions in fractions_by_column.items()]
    )


def find_nearest_neighbors(
    points: np.ndarray, query_indices: np.ndarray, k: int, seed: int
) -> np.ndarray:
    """Return the indices of the `k` nearest neighbors of `points[query_indices]`, nearest first.

    Duplicate points are searched once and returned in random order. Row order would favor the class
    that is listed first, and categorical data can have a million rows with few unique points.
    """
    from sklearn.neighbors import NearestNeighbors

    points = np.ascontiguousarray(points)
    as_bytes = points.view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, first_indices, group_indices, group_sizes = np.unique(
        as_bytes, return_index=True, return_inverse=True, return_counts=True
    )
    query_groups, inverse_indices = np.unique(group_indices[query_indices], return_inverse=True)
    search = NearestNeighbors(n_neighbors=min(k + 1, len(first_indices))).fit(points[first_indices])
    neighbor_groups = search.kneighbors(points[first_indices[query_groups]], return_distance=False)
    # Rounding can put a very close point ahead of the point itself.
    neighbor_groups = np.take_along_axis(
        neighbor_groups,
        np.argsort(neighbor_groups != query_groups[:, None], axis=1, kind="stable"),
        1,
    )
    neighbor_groups[:, 0] = query_groups
    neighbor_groups = neighbor_groups[inverse_indices]

    sorted_indices = np.lexsort((np.random.default_rng(seed).random(len(points)), group_indices))
    group_offsets = np.cumsum(group_sizes) - group_sizes
    sorted_positions = np.argsort(sorted_indices)[query_indices]
    cumulative_sizes = np.cumsum(group_sizes[neighbor_groups], axis=1)
    neighbor_indices = np.empty((len(query_indices), k), dtype=np.intp)
    for rank in range(1, k + 1):
        selected_groups = neighbor_groups[
            np.arange(len(query_indices)), (cumulative_sizes <= rank).sum(axis=1)
        ]
        # Cycling from the query's position visits each duplicate once, and never the query.
        offsets = sorted_positions - group_offsets[group_indices[query_indices]] + rank
        neighbor_indices[:, rank - 1] = sorted_indices[
            group_offsets[selected_groups] + offsets % group_sizes[selected_groups]
        ]
    return neighbor_indices

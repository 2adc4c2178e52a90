"""The bounded nearest-neighbor search of the quality measures."""

import numpy as np

MAX_QUERY_ROWS = 320
MAX_SEARCHED_CELLS = 4_000_000
MIN_SEARCHED_ROWS = 2000
MAX_SEARCHED_ROWS = 50_000
_QUERY_BLOCK_ROWS = 64


def compute_max_searched_rows(column_count: int) -> int:
    """Return the number of rows that are searched in a matrix of `column_count` columns."""
    return int(np.clip(MAX_SEARCHED_CELLS // column_count, MIN_SEARCHED_ROWS, MAX_SEARCHED_ROWS))


def find_nearest_neighbors(
    queries: np.ndarray, rows: np.ndarray, exclude_self: bool = False, rank: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each query's `rank`-th nearest row, and the Euclidean distance to it."""
    half_norms = np.einsum("ij,ij->i", rows, rows) / 2
    nearest_indices = np.empty(len(queries), dtype=int)
    for query_indices in np.array_split(
        np.arange(len(queries)), 1 + len(queries) // _QUERY_BLOCK_ROWS
    ):
        distance_scores = half_norms - queries[query_indices] @ rows.T
        if exclude_self:
            distance_scores[np.arange(len(query_indices)), query_indices] = np.inf
        nearest_indices[query_indices] = (
            distance_scores.argmin(axis=1)
            if rank == 1
            else distance_scores.argpartition(rank - 1, axis=1)[:, rank - 1]
        )
    offsets: np.ndarray = queries - rows[nearest_indices]
    return nearest_indices, np.linalg.norm(offsets, axis=1)

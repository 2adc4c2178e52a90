"""Column shapes and pair trends, as SDMetrics defines them. The label counts as a column."""

import numpy as np

from bench.quality.encoded_rows import MAX_COUNTED_LEVELS, EncodedRows

PAIR_BIN_COUNT = 10
MAX_PAIR_COUNT = 1000


def score_column_shapes(real: EncodedRows, synthetic: EncodedRows) -> float:
    """Return 1 minus the mean distance: Kolmogorov-Smirnov if numeric, else total variation."""
    distances = [
        _compute_ks_distance(real_column, synthetic_column)
        for real_column, synthetic_column in zip(real.numbers.T, synthetic.numbers.T, strict=True)
    ]
    distances += [
        _compute_total_variation(real_column, synthetic_column)
        for real_column, synthetic_column in zip(
            _get_categorical_columns(real), _get_categorical_columns(synthetic), strict=True
        )
    ]
    return 1 - float(np.mean(distances))


def score_pair_trends(real: EncodedRows, synthetic: EncodedRows, rng: np.random.Generator) -> float:
    """Return 1 minus the mean distance: in correlation if numeric, else in contingency tables."""
    edges = [
        np.linspace(values.min(), values.max(), PAIR_BIN_COUNT + 1)[1:-1]
        for values in real.numbers.T
    ]
    real_codes, synthetic_codes = (
        [*map(np.digitize, rows.numbers.T, edges, strict=True), *_get_categorical_columns(rows)]
        for rows in (real, synthetic)
    )
    real_vectors = _normalize_columns(real)
    synthetic_vectors = _normalize_columns(synthetic)
    stride = 1 + max(int(codes.max()) for codes in (*real_codes, *synthetic_codes))
    distances = []
    for first, second in _sample_column_pairs(len(real_codes), rng):
        if second < len(edges):
            correlation_difference = (
                real_vectors[first] @ real_vectors[second]
                - synthetic_vectors[first] @ synthetic_vectors[second]
            )
            distances.append(abs(correlation_difference) / 2)
        else:
            joint_codes = (
                codes[first] * stride + codes[second] for codes in (real_codes, synthetic_codes)
            )
            distances.append(_compute_total_variation(*joint_codes))
    return 1 - float(np.mean(distances))


def _sample_column_pairs(column_count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Return up to `MAX_PAIR_COUNT` random column index pairs, the lower index first."""
    pair_count = column_count * (column_count - 1) // 2
    pair_indices = rng.choice(pair_count, min(pair_count, MAX_PAIR_COUNT), replace=False)
    # Pairs are numbered (0, 1), (0, 2), (1, 2), (0, 3), ... to avoid enumerating them.
    second_indices = ((1 + np.sqrt(1 + 8 * pair_indices)) // 2).astype(int)
    first_indices = pair_indices - second_indices * (second_indices - 1) // 2
    return list(zip(first_indices.tolist(), second_indices.tolist(), strict=True))


def _get_categorical_columns(rows: EncodedRows) -> list[np.ndarray]:
    return [*np.minimum(rows.levels, MAX_COUNTED_LEVELS).T, rows.labels]


def _normalize_columns(rows: EncodedRows) -> np.ndarray:
    """Return unit vectors whose dot products are correlations. A constant column gives zeros."""
    centered = np.ascontiguousarray((rows.numbers - rows.numbers.mean(axis=0)).T)
    is_varying = np.ptp(rows.numbers, axis=0) > 0
    return centered / np.where(is_varying, np.linalg.norm(centered, axis=1), np.inf)[:, None]


def _compute_ks_distance(first: np.ndarray, second: np.ndarray) -> float:
    first = np.sort(first)
    second = np.sort(second)
    pooled = np.concatenate([first, second])
    first_cdf, second_cdf = (
        sample.searchsorted(pooled, side="right") / len(sample) for sample in (first, second)
    )
    return np.abs(first_cdf - second_cdf).max()


def _compute_total_variation(first: np.ndarray, second: np.ndarray) -> float:
    first_fractions = np.bincount(first) / len(first)
    second_fractions = np.bincount(second, minlength=len(first_fractions))[
        : len(first_fractions)
    ] / len(second)
    return 1 - np.minimum(first_fractions, second_fractions).sum()

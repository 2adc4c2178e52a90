"""Real and synthetic rows as smoothed densities, in which no point represents one subject."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bench.pipeline.encoding import Encoder
from bench.profiling.binning import (
    MIN_CELL_COUNT,
    build_smoothing_matrix,
    compute_trimmed_range,
    count_subjects,
    estimate_density,
    round_significant,
    select_frequent_levels,
)

DENSITY_GRID_SIZE = 32
MAX_ROWS = 2000
MAX_TSNE_ROWS = 200
MAX_COLUMNS = 200
MAX_PLOTTED_COLUMNS = 6
MAX_LEVELS = 5
MIN_ROWS = 4 * MIN_CELL_COUNT
MAX_ENCODED_LEVELS = 10
MAX_ABSOLUTE_Z_SCORE = 5
MAX_PERPLEXITY = 20
GRID_SPAN_RATIO = 1.55
"""The extent of the grid, relative to the range from the 1st to the 99th percentile."""
BANDWIDTH_SCALE = 0.8
MIN_DENSITY_ROWS = 1.5
"""Densities below this multiple of the peak of a single row are set to 0."""


def build_overlay(
    real_X: pd.DataFrame,
    real_y: Any,
    synthetic_X: pd.DataFrame,
    synthetic_y: Any,
    seed: int,
    disclosable_levels: Mapping[str, list[str]] | None = None,
) -> dict[str, Any]:
    """Return PCA and t-SNE densities, and the distributions of the columns that differ most.

    `disclosable_levels` holds the levels that may be named, from `list_disclosable_levels`.
    """
    rng = np.random.default_rng(seed)
    real, synthetic = _sample_matched_rows(
        real_X, np.asarray(real_y), synthetic_X, np.asarray(synthetic_y), rng
    )
    if len(real) < MIN_ROWS:
        return {"rows": len(real), "pca": None, "tsne": None, "columns": []}
    comparisons = (
        _compare_column(real[name], synthetic[name], (disclosable_levels or {}).get(name, []))
        for name in real
    )
    columns = [column for column in comparisons if column]
    columns.sort(key=lambda column: -column["distance"])
    encoder = Encoder(real, max_levels=MAX_ENCODED_LEVELS)
    # Without clipping, one outlier would determine a whole principal component.
    samples = [
        np.clip(encoder.transform(sample), -MAX_ABSOLUTE_Z_SCORE, MAX_ABSOLUTE_Z_SCORE)
        for sample in (real, synthetic)
    ]
    return {
        "rows": len(real),
        **_compute_projections(samples, seed),
        "columns": columns[:MAX_PLOTTED_COLUMNS],
    }


def _sample_matched_rows(
    real_X: pd.DataFrame,
    real_y: np.ndarray,
    synthetic_X: pd.DataFrame,
    synthetic_y: np.ndarray,
    rng: np.random.Generator,
) -> list[pd.DataFrame]:
    """Return shuffled samples with the same class counts, so that only the generator differs."""
    sample_fraction = min(1.0, MAX_ROWS / len(real_y))
    sample_indices: list[list[int]] = [[], []]
    for label in pd.unique(real_y):
        class_indices = [np.flatnonzero(y == label) for y in (real_y, synthetic_y)]
        sample_size = min(round(sample_fraction * len(class_indices[0])), len(class_indices[1]))
        for indices, candidates in zip(sample_indices, class_indices, strict=True):
            indices.extend(rng.choice(candidates, sample_size, replace=False))
    order = rng.permutation(len(sample_indices[0]))
    return [
        X.iloc[np.array(indices, dtype=int)[order]][real_X.columns[:MAX_COLUMNS]]
        for X, indices in zip((real_X, synthetic_X), sample_indices, strict=True)
    ]


def _compute_projections(samples: list[np.ndarray], seed: int) -> dict[str, Any]:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    row_count, column_count = samples[0].shape
    if column_count < 2 or not np.ptp(samples[0], axis=0).any():
        return {"pca": None, "tsne": None}
    random_state = seed % 2**32
    pca = PCA(2, random_state=random_state).fit(samples[0])
    tsne_rows = np.vstack([sample[:MAX_TSNE_ROWS] for sample in samples])
    perplexity = min(MAX_PERPLEXITY, row_count / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=random_state)
    explained_variance = round_significant(pca.explained_variance_ratio_, 3)
    return {
        "pca": {
            **_compute_density_grids(pca.transform(np.vstack(samples))),
            "explained": explained_variance,
        },
        "tsne": _compute_density_grids(tsne.fit_transform(tsne_rows))
        if np.ptp(tsne_rows, axis=0).any()
        else None,
    }


def _compute_density_grids(points: np.ndarray) -> dict[str, Any]:
    """Return real and synthetic grids, as percentages of each peak. Real `points` come first."""
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    span = np.where(high - low > 1e-9, high - low, 1.0)
    positions = ((points - (low + high) / 2) / (GRID_SPAN_RATIO * span) + 0.5) * DENSITY_GRID_SIZE
    # Both samples share one bandwidth, or the narrower would appear sharper than it is.
    x_kernel, y_kernel = (
        build_smoothing_matrix(
            positions[:, axis] * BANDWIDTH_SCALE, DENSITY_GRID_SIZE, dimension_count=2
        )
        for axis in (0, 1)
    )
    grids: dict[str, Any] = {"rows": len(points) // 2}
    for name, sample_positions in zip(("real", "synthetic"), np.split(positions, 2), strict=True):
        counts = np.histogram2d(
            sample_positions[:, 1],
            sample_positions[:, 0],
            DENSITY_GRID_SIZE,
            [(0, DENSITY_GRID_SIZE), (0, DENSITY_GRID_SIZE)],
        )[0]
        smoothed = y_kernel @ counts @ x_kernel.T
        single_row_peak = (
            y_kernel[DENSITY_GRID_SIZE // 2].max() * x_kernel[DENSITY_GRID_SIZE // 2].max()
        )
        smoothed[smoothed < MIN_DENSITY_ROWS * single_row_peak] = 0
        grids[name] = np.rint(100 * smoothed / (smoothed.max() or 1)).astype(int).tolist()
    return grids


def _compare_column(
    real: pd.Series, synthetic: pd.Series, disclosable_levels: list[str]
) -> dict[str, Any] | None:
    """Return both distributions and their total variation distance, or None if not disclosable."""
    if isinstance(real.dtype, pd.CategoricalDtype):
        levels = real.cat.categories
        subject_counts = count_subjects(real.cat.codes.to_numpy(), len(levels)) * levels.isin(
            disclosable_levels
        )
        plotted_levels = levels[select_frequent_levels(subject_counts, MAX_LEVELS)]
        if plotted_levels.empty:
            return None
        axis_fields: dict[str, Any] = {"levels": [str(level) for level in plotted_levels]}
        fractions = [
            [float((sample == level).mean()) for level in plotted_levels]
            for sample in (real, synthetic.astype(object))
        ]
    elif limits := compute_trimmed_range(real.to_numpy(dtype=float)):
        axis_fields = {"limits": list(limits)}
        fractions = [
            estimate_density(sample.to_numpy(dtype=float), limits) for sample in (real, synthetic)
        ]
    else:
        return None
    differences = np.subtract(fractions[0], fractions[1])
    distance = round_significant((np.abs(differences).sum() + abs(differences.sum())) / 2, 3)
    real_fractions, synthetic_fractions = round_significant(fractions, 3)
    return axis_fields | {
        "name": real.name,
        "real": real_fractions,
        "synthetic": synthetic_fractions,
        "distance": distance,
    }

"""The loess calibration curve: a local linear regression of the outcome on the probability."""

import numpy as np

LOESS_SPAN = 0.75
"""The fraction of the rows that each point of the curve is fitted to."""
MIN_BANDWIDTH_RATIO = 1.5
"""The minimum bandwidth, relative to the distance to the second nearest probability."""
_GRID_QUANTILES = np.linspace(0, 1, 17)


def group_probabilities(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct rounded probabilities, each row's index in them, and their counts.

    Three significant digits keep the smoothing time from growing with the rows.
    """
    scale = 10.0 ** (2 - np.floor(np.log10(probabilities.clip(1e-4))))
    rounded = np.round(probabilities * scale) / scale
    return np.unique(rounded, return_inverse=True, return_counts=True)


def compute_loess_weights(grid: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the weight of a row with each distinct value in the fit at each `grid` point."""
    offsets = values - grid[:, None]
    distances = np.abs(offsets)
    order = np.argsort(distances, axis=1, kind="stable")
    sorted_distances = np.take_along_axis(distances, order, axis=1)
    span_indices = (counts[order].cumsum(1) < LOESS_SPAN * counts.sum()).sum(1, keepdims=True)
    # A line needs two distinct probabilities, and a tree may give most rows the same one.
    bandwidths = np.maximum(
        np.take_along_axis(sorted_distances, span_indices, axis=1),
        MIN_BANDWIDTH_RATIO * sorted_distances[:, [1]],
    )
    ratios = (distances / bandwidths).clip(max=1)
    kernel = 1 - ratios * ratios * ratios
    kernel *= kernel * kernel
    mass = kernel * counts
    total_mass = mass.sum(1, keepdims=True)
    centers = (mass * offsets).sum(1, keepdims=True) / total_mass
    deviations = offsets - centers
    weighted_squares = (mass * deviations**2).sum(1, keepdims=True)
    return kernel * (1 / total_mass - centers * deviations / weighted_squares)


def compute_calibration_index(is_positive: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean absolute difference between the probabilities and the loess curve."""
    if np.isnan(probabilities).any() or is_positive.all() or not is_positive.any():
        return np.nan
    values, value_indices, counts = group_probabilities(probabilities)
    if len(values) == 1:
        return float(abs(is_positive.mean() - probabilities.mean()))
    # The curve is interpolated between points that cover both the dense and the sparse regions.
    quantile_indices = np.searchsorted(counts.cumsum(), _GRID_QUANTILES * len(probabilities))
    grid = np.union1d(values[quantile_indices], values[0] + np.ptp(values) * _GRID_QUANTILES)
    curve = compute_loess_weights(grid, values, counts) @ np.bincount(value_indices, is_positive)
    return float(np.abs(np.interp(values, grid, curve).clip(0, 1) - values) @ counts / counts.sum())

"""Density plots, as small multiples."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bench.report.plots.canvas import COLORS, RED, WIDTH, add_legend, fit_label

REAL_COLOR = "#c3c9d0"
CONTOUR_FRACTIONS = (0.9, 0.5)


def _create_panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    """Create a figure with a panel for each title, in two columns; `height` is that of a row."""
    row_count = math.ceil(len(titles) / 2)
    figure = Figure((WIDTH, row_count * height), layout="constrained")
    panels = [
        figure.add_subplot(row_count, 2, number, title=fit_label(title, 1.0), yticks=[])
        for number, title in enumerate(titles, 1)
    ]
    for axes in panels:
        axes.locator_params("x", nbins=3)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
    return figure, panels


def _compute_bin_centers(bin_count: int, low: float = 0, high: float = 1) -> np.ndarray:
    return low + (high - low) * (np.arange(bin_count) + 0.5) / bin_count


def _add_overlay_legend(figure: Figure) -> Figure:
    handles = [Patch(color=REAL_COLOR), Line2D([], [], color=RED)]
    legend_height = add_legend(figure, handles, ["Real", "Synthetic"])
    figure.set_figheight(figure.get_figheight() + legend_height)
    return figure


def plot_violins(classes: Sequence[str], columns: Sequence[dict[str, Any]]) -> Figure:
    """Plot a panel for each of a profile's `violins`, with a row for each class."""
    row_height = 0.24 if len(classes) < 4 else 0.15
    titles = [column["name"] for column in columns]
    figure, panels = _create_panels(titles, row_height * len(classes) + 0.45)
    for axes in panels[::2]:
        axes.set_yticks(range(len(classes)), [fit_label(label, 0.8) for label in classes])
    for axes, column in zip(panels, columns, strict=True):
        axes.set_ylim(len(classes) - 0.5, -0.5)
        for row, densities in enumerate(column["densities"]):
            if densities and max(densities):
                x = _compute_bin_centers(len(densities), *column["limits"])
                widths = 0.46 * np.divide(densities, max(densities))
                axes.fill_between(
                    x, row - widths, row + widths, color=COLORS[row % len(COLORS)], lw=0
                )
    return figure


def plot_column_distributions(columns: Sequence[dict[str, Any]]) -> Figure:
    """Plot real and synthetic distributions in a panel for each of an overlay's `columns`."""
    figure, panels = _create_panels([column["name"] for column in columns], 1.0)
    for axes, column in zip(panels, columns, strict=True):
        if levels := column.get("levels"):
            rows = range(len(levels))
            axes.barh(rows, column["real"], color=REAL_COLOR)
            axes.barh(rows, column["synthetic"], fill=False, edgecolor=RED)
            axes.set_yticks(rows, [fit_label(level, 0.6) for level in levels])
            axes.set(xticks=[], ylim=(len(levels) - 0.5, -0.5), frame_on=False)
        else:
            x = _compute_bin_centers(len(column["real"]), *column["limits"])
            axes.fill_between(x, column["real"], color=REAL_COLOR, linewidth=0)
            axes.plot(x, column["synthetic"], color=RED)
            axes.set_ylim(bottom=0)
    return _add_overlay_legend(figure)


def plot_embeddings(maps: dict[str, dict[str, Any]]) -> Figure:
    """Plot density contours of an overlay's `pca` and `tsne` in adjacent panels."""
    figure = Figure((WIDTH, 1.9), layout="constrained")
    for number, (title, grids) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(1, len(maps), number, title=title, xticks=[], yticks=[], aspect=1)
        axes.spines[:].set_visible(True)
        if (real := np.array(grids["real"])).any():
            levels = [*_compute_contour_levels(real), 101]
            axes.contourf(real, levels, colors=[REAL_COLOR, "#8a939d"][: len(levels) - 1])
        if (synthetic := np.array(grids["synthetic"])).any():
            axes.contour(
                synthetic, _compute_contour_levels(synthetic), colors=RED, linewidths=[0.7, 1.3]
            )
    return _add_overlay_legend(figure)


def _compute_contour_levels(grid: np.ndarray) -> list[float]:
    """Return the density levels whose contours enclose each of `CONTOUR_FRACTIONS`."""
    descending = np.sort(grid, axis=None)[::-1]
    indices = np.searchsorted(np.cumsum(descending) / descending.sum(), CONTOUR_FRACTIONS)
    return sorted({float(height) - 0.5 for height in descending[indices]})

"""Heat maps of score differences, confusion matrices and correlations."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bench.report.plots.canvas import (
    FONT_SIZE,
    GRAY,
    LINE_HEIGHT,
    WIDTH,
    create_axes,
    fit_label,
    lay_out_figure,
    measure_text_width,
)

COLORBAR_HEIGHT = 0.07


def plot_heat_map(
    rows: Sequence[str],
    columns: Sequence[str],
    values: np.ndarray,
    limits: tuple[float, float],
    colormap: str,
    colorbar_label: str,
    texts: Sequence[Sequence[str]] = (),
    titles: tuple[str, str] = ("", ""),
) -> Figure:
    """Plot a heat map with a cross for each missing value; `titles` name the rows and columns."""
    rows = [fit_label(label, 1.5 if len(columns) < 9 else 1.1, max_lines=2) for label in rows]
    columns = [fit_label(label, 1.3) for label in columns]
    cell_width = (WIDTH - 0.3 - max(map(measure_text_width, rows))) / len(columns)
    cell_height = min(max(cell_width, 0.11), 0.6 if titles[0] and len(rows) < 4 else 0.24)
    if any("\n" in label for label in rows):
        cell_height = max(cell_height, 1.8 * LINE_HEIGHT)
    is_rotated = max(map(measure_text_width, columns)) > cell_width - 0.04
    height = cell_height * len(rows)
    axes = create_axes(height, ylabel=titles[0], xlabel=titles[1], frame_on=False)
    edges = [np.arange(len(labels) + 1) - 0.5 for labels in (columns, rows)]
    mesh = axes.pcolormesh(*edges, values, cmap=colormap, clim=limits, edgecolor="white", lw=0.4)
    axes.plot(*np.nonzero(np.isnan(values))[::-1], "x", color=GRAY, markeredgewidth=0.5)
    axes.set_xticks(range(len(columns)), columns, rotation=90 * is_rotated)
    axes.set_yticks(range(len(rows)), rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)

    max_text_length = max((len(text) for row in texts for text in row), default=1) or 1
    font_size = min(FONT_SIZE, 72 * cell_width / (0.68 * max_text_length))
    is_dark = mesh.to_rgba(np.nan_to_num(values))[..., :3] @ [0.3, 0.59, 0.11] < 0.5
    for y, row in enumerate(texts):
        for x, text in enumerate(row):
            color = "white" if is_dark[y, x] else "black"
            axes.text(x, y, text, ha="center", va="center", color=color, size=font_size)
    label = fit_label(colorbar_label, 1.7, max_lines=2)
    bar_height = COLORBAR_HEIGHT / height
    axes.figure.colorbar(
        mesh,
        axes.inset_axes((0.1, 1 + bar_height, 0.8, bar_height)),
        location="top",
        boundaries=np.linspace(*limits, 22).tolist(),
        ticks=np.linspace(*limits, 3),
        format="%.3g",
        label=label,
    )
    top_margin = 2 * COLORBAR_HEIGHT + LINE_HEIGHT * (2.2 + label.count("\n"))
    return lay_out_figure(axes, top_margin=top_margin)

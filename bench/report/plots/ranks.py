"""The critical-difference diagram."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bench.report.plots.canvas import (
    BLUE,
    GRAY,
    LINE_HEIGHT,
    create_axes,
    fit_label,
    lay_out_figure,
)

BAR_SPACING = 0.4
"""The distance between two bars, relative to that between two labels."""


def plot_critical_difference(
    labels: Sequence[str], ranks: Sequence[float], groups: Sequence[tuple[int, int]]
) -> Figure:
    """Plot methods in order of mean rank, with a bar from each group's first index to its last."""
    rows = BAR_SPACING * len(groups) + 1 + np.arange(len(labels))
    axes = create_axes(1.2 * LINE_HEIGHT * rows[-1], xlabel="Mean rank")
    axes.set(xlim=(1, len(labels)), ylim=(rows[-1] + 0.5, 0))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    texts = (
        f"{fit_label(label, 1.5)} ({rank:.2f})" for label, rank in zip(labels, ranks, strict=True)
    )
    axes.set_yticks(rows, list(texts))
    axes.tick_params(left=False)
    for rank, row in zip(ranks, rows, strict=True):
        axes.plot([rank, rank, 1], [0, row, row], color=GRAY, linewidth=0.6, clip_on=False)
    for number, (first, last) in enumerate(groups, 1):
        y = [BAR_SPACING * number] * 2
        axes.plot([ranks[first], ranks[last]], y, color=BLUE, linewidth=2.2, clip_on=False)
    return lay_out_figure(axes)

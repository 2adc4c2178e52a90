"""Line charts, forest plots, calibration plots, dot plots and bar charts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bench.report.document import CANNOT_CHANGE, NO_VERDICT, REFERENCE_STYLE, ChartSeries
from bench.report.plots.canvas import (
    BLUE,
    GRAY,
    GREEN,
    LINE_HEIGHT,
    RED,
    create_axes,
    fit_label,
    get_line_style,
    lay_out_figure,
)

VERDICT_STYLES: dict[str, dict[str, Any]] = {
    "helps": {"color": BLUE, "marker": "o"},
    "harms": {"color": RED, "marker": "s"},
    "equivalent": {"color": GREEN, "marker": "D", "markerfacecolor": "white"},
    "inconclusive": {"color": "#555555", "marker": "o", "markerfacecolor": "white"},
    CANNOT_CHANGE: {"color": GRAY, "marker": "x"},
    NO_VERDICT: {"color": GRAY, "marker": "+"},
    "": {"color": "#555555", "marker": "o"},
}
# The minimum range of a score axis, so that a negligible difference does not fill the figure.
MIN_AXIS_SPAN = 0.02
MAX_TICK_COUNT = 8
ROW_HEIGHT = 0.17


def plot_lines(
    series: Sequence[ChartSeries],
    xlabel: str,
    ylabel: str,
    markers: bool = True,
    ticks: Sequence[tuple[float, str]] = (),
    height: float = 2.2,
    **limits: Any,
) -> Figure:
    """Plot a line for each series; `limits` are matplotlib's `xlim`, `ylim` and `xscale`."""
    axes = create_axes(height)
    axes.locator_params(nbins=6)
    handles = []
    for line in _offset_series(series, limits.get("xscale") == "log"):
        style: dict[str, Any] = get_line_style(line.style_index) | (
            {} if markers else {"marker": ""}
        )
        (artist,) = axes.plot(line.x, line.y, **style)
        if line.low is not None:
            axes.vlines(line.x, line.low, line.high, color=style["color"], alpha=0.6, linewidth=0.7)
        if line.label:
            handles.append(artist)
    axes.set(xlabel=fit_label(xlabel, 2.8), ylabel=fit_label(ylabel, 2.1), **limits)
    low, high = axes.get_ylim()
    if (padding := MIN_AXIS_SPAN - (high - low)) > 0 and "ylim" not in limits:
        axes.set_ylim(low - padding / 2, high + padding / 2)
    if ticks := ticks[:: 1 + len(ticks) // (MAX_TICK_COUNT + 1)]:
        labels = [fit_label(label, 2.6 / len(ticks)) for _, label in ticks]
        axes.set_xticks([position for position, _ in ticks], labels)
        axes.minorticks_off()
    return lay_out_figure(axes, handles, [line.label for line in series if line.label])


def _offset_series(series: Sequence[ChartSeries], is_log_scale: bool) -> Iterator[ChartSeries]:
    """Offset series that have intervals horizontally, so that the intervals do not overlap."""
    transform, inverse = (np.log, np.exp) if is_log_scale else (np.positive, np.positive)
    positions = [transform(line.x) for line in series if line.low is not None]
    step = 0.012 * np.ptp(np.concatenate(positions)) if positions else 0
    offsets = iter(step * (np.arange(len(positions)) - (len(positions) - 1) / 2))
    for line in series:
        yield (
            line
            if line.low is None
            else line._replace(x=inverse(transform(line.x) + next(offsets)))
        )


def plot_calibration(series: Sequence[ChartSeries], smooth: Any = None) -> Figure:
    """Plot binned observations, as lines or else as points around a smoothed curve.

    The rows of `smooth` are the predicted probability, the observed fraction and its two bounds.
    """
    arrays = [*(np.r_[line.x, line.y] for line in series), smooth or []]
    limit = min(1.0, 1.08 * max(np.max(array, initial=0.01) for array in arrays))
    limits = (-0.02 * limit, 1.02 * limit)
    figure = plot_lines(
        [ChartSeries("", [0, 1], [0, 1], REFERENCE_STYLE), *([] if smooth else series)],
        "Predicted probability",
        "Observed proportion",
        height=2.9,
        xlim=limits,
        ylim=limits,
    )
    if smooth:
        (axes,) = figure.axes
        predicted, observed, low, high = smooth
        axes.fill_between(predicted, low, high, color=BLUE, alpha=0.18, linewidth=0)
        axes.plot(predicted, observed, color=BLUE)
        axes.plot(series[0].x, series[0].y, "o", color="black")
    return figure


def plot_forest(
    labels: Sequence[str],
    values: np.ndarray,
    verdicts: Sequence[str],
    xlabel: str,
    better_side: str,
    margin: float | None = None,
) -> Figure:
    """Plot `values`, whose columns are estimate and bounds; `better_side` is "left" or "right"."""
    axes = _create_row_axes(labels, xlabel)
    styles = [VERDICT_STYLES.get(verdict, VERDICT_STYLES[""]) for verdict in verdicts]
    colors = [style["color"] for style in styles]
    axes.hlines(range(len(labels)), values[:, 1], values[:, 2], colors=colors, linewidth=1.2)
    for row, style in enumerate(styles):
        axes.plot(values[row, 0], row, markersize=4, **style)
    axes.axvline(0, color="black", linewidth=0.6, zorder=1)
    if margin:
        axes.axvspan(-margin, margin, color="#e9ecef", linewidth=0, zorder=0)
    axes.use_sticky_edges = False
    start, stop = axes.get_xlim()
    # Each side of zero needs space for its direction label.
    span = max(0.5 * max(-start, stop), 0.6 * MIN_AXIS_SPAN)
    axes.set_xlim(min(start, -span), max(stop, span))
    left, right = ("better", "worse") if better_side == "left" else ("worse", "better")
    text_options: dict[str, Any] = {
        "transform": axes.get_xaxis_transform(),
        "va": "bottom",
        "color": GRAY,
    }
    axes.text(-0.12 * span, 1.01, f"← {left}", ha="right", **text_options)
    axes.text(0.12 * span, 1.01, f"{right} →", ha="left", **text_options)
    legend = [verdict for verdict in VERDICT_STYLES if verdict and verdict in verdicts]
    handles = [Line2D([], [], markersize=4, **VERDICT_STYLES[verdict]) for verdict in legend]
    return lay_out_figure(axes, handles, legend, top_margin=LINE_HEIGHT)


def plot_dots(
    labels: Sequence[str],
    series: Sequence[ChartSeries],
    xlabel: str,
    reference_value: float | None = None,
) -> Figure:
    """Plot several series as a forest plot; each one's `x`, `low` and `high` follow `labels`."""
    axes = _create_row_axes(labels, xlabel, ROW_HEIGHT + 0.05 * (len(series) - 1))
    handles = []
    for index, line in enumerate(series):
        y_positions = np.arange(len(labels)) + 0.3 * (index - (len(series) - 1) / 2)
        style: dict[str, Any] = get_line_style(line.style_index) | {"linestyle": ""}
        if line.low is not None:
            axes.hlines(y_positions, line.low, line.high, color=style["color"], linewidth=1)
        handles += axes.plot(line.x, y_positions, markersize=3.5, **style)
    if reference_value is not None:
        axes.axvline(reference_value, **get_line_style(REFERENCE_STYLE))
    return lay_out_figure(axes, handles, [line.label for line in series if series[1:]])


def plot_bars(labels: Sequence[str], values: Sequence[float], xlabel: str) -> Figure:
    """Plot a horizontal bar for each label."""
    axes = _create_row_axes(labels, xlabel)
    axes.barh(range(len(labels)), values, 0.6, color=BLUE)
    return lay_out_figure(axes)


def _create_row_axes(labels: Sequence[str], xlabel: str, row_height: float = ROW_HEIGHT) -> Axes:
    """Create axes with one labeled row for each of `labels`, from the top."""
    labels = [fit_label(label, 1.5, max_lines=2) for label in labels]
    if any("\n" in label for label in labels):
        row_height = max(row_height, 2 * LINE_HEIGHT)
    height = max(len(labels) * row_height, min(1.1, len(labels) * 0.35))
    axes = create_axes(height, xlabel=fit_label(xlabel, 1.7, max_lines=2))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    return axes

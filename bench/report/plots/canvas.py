"""Figures of one journal column's width, their line styles and labels."""

import functools
import math
import textwrap
from collections.abc import Sequence
from typing import Any, cast

from anyascii import anyascii
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.textpath import text_to_path

from bench.report.document import BASELINE_STYLE, REFERENCE_STYLE
from bench.report.plots.fonts import load_fonts
from bench.text import sanitize_line

WIDTH = 3.5
FONT_SIZE = 7
LINE_HEIGHT = 0.135
MARGIN = 0.04
TICK_SPACE = 0.06
MIN_RIGHT_MARGIN = 0.15
LEGEND_HANDLE_WIDTH = 0.4
MAX_LABEL_LENGTH = 200

# The Okabe-Ito palette, distinguishable under any color vision deficiency.
BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
GRAY = "#777777"
COLORS = [BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9"]
DASHES = ["-", (0, (4, 1.2)), (0, (1, 1)), (0, (4, 1, 1, 1))]
MARKERS = "os^vDPX"


def get_line_style(style_index: int) -> dict[str, Any]:
    """Return the matplotlib line properties for `style_index`."""
    if style_index == REFERENCE_STYLE:
        return {"color": GRAY, "linestyle": ":", "linewidth": 0.8, "marker": ""}
    if style_index == BASELINE_STYLE:
        return {"color": "black", "linestyle": "-", "marker": "o", "zorder": 3}
    cycle, color_index = divmod(style_index, len(COLORS))
    return {
        "color": COLORS[color_index],
        "linestyle": DASHES[cycle % len(DASHES)],
        "marker": MARKERS[style_index % len(MARKERS)],
    }


def _transliterate_missing_glyphs(text: str) -> str:
    """Transliterate characters that no font has, which would render as identical boxes."""
    if (text := sanitize_line(text)).isascii():
        return text
    faces = [get_font(findfont(FontProperties(family=[name]))) for name in load_fonts()]
    return "".join(
        character
        if any(face.get_char_index(ord(character)) for face in faces)
        else anyascii(character)
        for character in text
    )


@functools.lru_cache(maxsize=4096)
def measure_text_width(text: str) -> float:
    """Return the rendered width of the longest line of `text` in inches."""
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, FontProperties(), False)[0] for line in text.split("\n")) / 72


def fit_label(text: str, max_width: float, max_lines: int = 1) -> str:
    """Wrap `text` to `max_width` inches. The middle is elided, as the ends distinguish labels."""
    text = _transliterate_missing_glyphs(text)
    label = text[:MAX_LABEL_LENGTH]
    line_length = len(label)
    while (width := measure_text_width(label)) > max_width and line_length > 2:
        line_length = min(line_length - 1, int(line_length * max_width / width) + 1)
        lines = textwrap.wrap(text, max(line_length, 1), break_long_words=False)
        if len(lines) > max_lines or max(map(len, lines)) > line_length:
            kept_length = max(line_length // 2, 1)
            lines = [f"{text[:kept_length]}…{text[-kept_length:]}"]
        label = "\n".join(lines)
    return label


def create_axes(height: float, **options: Any) -> Axes:
    """Create the only axes of a figure, `height` inches high once `lay_out_figure` has run."""
    return Figure((WIDTH, height)).add_axes((0, 0, 1, 1), **options)


def lay_out_figure(
    axes: Axes, handles: Sequence[Any] = (), labels: Sequence[str] = (), top_margin: float = 0
) -> Figure:
    """Add a legend, and margins for the text around `axes`, and return the figure.

    matplotlib's layout engines take longer than drawing, so the margins are computed here.
    """
    figure = cast("Figure", axes.figure)
    height = figure.get_figheight()
    x_ticks = axes.get_xticklabels()
    x_widths = [measure_text_width(text.get_text()) for text in x_ticks]
    y_widths = [measure_text_width(text.get_text()) for text in axes.get_yticklabels()]
    is_rotated = any(text.get_rotation() for text in x_ticks)
    x_offset = TICK_SPACE + (max(x_widths) + MARGIN if is_rotated else LINE_HEIGHT)
    y_offset = TICK_SPACE + max(y_widths) + MARGIN
    x_space = x_offset + LINE_HEIGHT * len(axes.get_xlabel().splitlines())
    is_on_top = axes.xaxis.get_label_position() == "top"
    left = y_offset + LINE_HEIGHT * bool(axes.get_ylabel())
    width = WIDTH - left - max(MIN_RIGHT_MARGIN, 0 if is_rotated else x_widths[-1] / 2)
    bottom = MARGIN + add_legend(figure, handles, labels) + x_space * (not is_on_top)
    total_height = bottom + height + 2 * MARGIN + top_margin + x_space * is_on_top
    figure.set_figheight(total_height)
    axes.set_position((left / WIDTH, bottom / total_height, width / WIDTH, height / total_height))
    axes.xaxis.set_label_coords(0.5, 1 + x_offset / height if is_on_top else -x_offset / height)
    axes.yaxis.set_label_coords(-y_offset / width, 0.5)
    return figure


def add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> float:
    """Add a legend at the bottom of `figure`, and return its height in inches."""
    if not labels:
        return 0
    labels = [fit_label(label, WIDTH - 2 * LEGEND_HANDLE_WIDTH) for label in labels]
    column_count = int(WIDTH / (max(map(measure_text_width, labels)) + LEGEND_HANDLE_WIDTH))
    row_count = math.ceil(len(labels) / column_count)
    figure.legend(
        handles, labels, loc="outside lower center", ncols=math.ceil(len(labels) / row_count)
    )
    return row_count * LINE_HEIGHT + MARGIN

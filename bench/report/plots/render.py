"""Rendering of one figure as PDF, SVG for the HTML report and optionally PNG for Word."""

import functools
import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from bench.report.document import RenderedFigure
from bench.report.plots import densities, lines, matrices, ranks
from bench.report.plots.canvas import FONT_SIZE
from bench.report.plots.fonts import load_fonts
from bench.report.plots.recording import record_figure

# Word scales figures by 1.2, which leaves the 300 dpi that journals require.
PNG_DPI = 360

CHARTS: dict[str, Callable[..., Figure]] = {
    "lines": lines.plot_lines,
    "forest": lines.plot_forest,
    "bars": lines.plot_bars,
    "dots": lines.plot_dots,
    "calibration": lines.plot_calibration,
    "critical_difference": ranks.plot_critical_difference,
    "heat": matrices.plot_heat_map,
    "violins": densities.plot_violins,
    "overlays": densities.plot_embeddings,
    "columns": densities.plot_column_distributions,
}

RC_PARAMS = {
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
    "axes.titley": 1.0,
    "axes.titlesize": FONT_SIZE,
    "axes.titlepad": 3,
    "axes.labelpad": 3,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    **{f"{axis}tick.major.{key}": 2 for axis in "xy" for key in ("size", "pad")},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    "legend.frameon": False,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.5,
    "legend.borderaxespad": 0.2,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Journals reject the default, Type 3.
    "svg.hashsalt": "augbench",
}


def draw_figure(chart: str, data: dict[str, Any]) -> Figure:
    """Create the chart `CHARTS[chart]` with `data` as its keyword arguments."""
    with matplotlib.rc_context(build_rc_params()):
        return CHARTS[chart](**data)


def render_figure(chart: str, data: dict[str, Any], include_png: bool = False) -> RenderedFigure:
    """Draw a chart once and return it in each output format."""
    pdf = io.BytesIO()
    svg = io.StringIO()
    png = io.BytesIO()
    with matplotlib.rc_context(build_rc_params()):
        figure = record_figure(CHARTS[chart](**data))
        FigureCanvasPdf(figure).print_pdf(pdf, metadata={"CreationDate": None})
        FigureCanvasSVG(figure).print_svg(
            svg, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
        if include_png:
            figure.set_dpi(PNG_DPI)
            FigureCanvasAgg(figure).print_png(png, pil_kwargs={"compress_level": 2})
    return RenderedFigure(pdf.getvalue(), svg.getvalue(), png.getvalue())


@functools.cache
def build_rc_params() -> Any:
    """Return `RC_PARAMS` over matplotlib's defaults, overriding user settings such as `usetex`."""
    defaults = matplotlib.rcParamsDefault
    default_params = {key: defaults[key] for key in defaults if key != "backend"}
    return default_params | RC_PARAMS | {"font.family": load_fonts()}

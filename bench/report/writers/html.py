"""Writer of `report.html`: a self-contained file without scripts or network requests."""

import base64
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from bench.report.contents import ReportContents
from bench.report.document import (
    Block,
    FigureSpec,
    Heading,
    ReportTable,
    ShellCommand,
    split_heading,
)
from bench.report.manuscript import Manuscript
from bench.report.templating import create_environment
from bench.report.writers.layout import iter_column_groups
from bench.text import format_count, sanitize_line

_TEMPLATES = create_environment(
    __file__,
    autoescape=True,
    lstrip_blocks=True,
    finalize=lambda value: (
        sanitize_line(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
    ),
)
_TEMPLATES.tests["command"] = lambda text: isinstance(text, ShellCommand)
_TEMPLATES.tests["heading"] = lambda text: isinstance(text, Heading)


def render_html(
    contents: ReportContents, manuscript: Manuscript, svg_images: Mapping[str, str]
) -> str:
    """Render the HTML report; `svg_images` maps figure names to SVG source."""
    return _TEMPLATES.get_template("report.html").render(
        contents=contents,
        manuscript=manuscript,
        summary=manuscript.summary,
        run=contents.run,
        manifest=contents.run.manifest,
        images={name: _encode_svg_uri(svg) for name, svg in svg_images.items()},
        group_blocks=_group_blocks,
        format_count=format_count,
        iter_column_groups=iter_column_groups,
        split_heading=split_heading,
    )


def _group_blocks(blocks: Iterable[Block]) -> list[tuple[str, list[Any]]]:
    """Group consecutive blocks by type, so that figures can be laid out in a row."""
    kinds = {FigureSpec: "figures", ReportTable: "tables"}
    return [
        (kinds.get(kind, "text"), list(group)) for kind, group in itertools.groupby(blocks, type)
    ]


def _encode_svg_uri(svg: str) -> str:
    """Minify `svg` into a data URI; as an image, it cannot run scripts or cause ID collisions."""
    svg = svg[svg.index("<svg") :]
    svg = re.sub(r"font-family: [^;\"]*", "font-family: DejaVu Sans,Verdana,sans-serif", svg)
    svg = re.sub(r' d="[^"<]*"', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg)
    svg = re.sub(r"\s*\n\s*", " ", svg)
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()

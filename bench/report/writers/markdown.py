"""Markdown writer. Labels are escaped, so they cannot produce links, tags, math or emphasis."""

import re

from tabulate import tabulate

from bench.report.document import ReportTable, TableCell
from bench.text import sanitize_line

# An underscore inside a word is not emphasis, and most labels have one.
_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_START = re.compile(r"^(\d*)([-+.)])(?= )")


def escape_markdown(text: str) -> str:
    """Escape Markdown and HTML syntax in `text`, and join it into one line."""
    text = _MARKUP.sub(r"\\\g<0>", sanitize_line(text))
    text = _LIST_START.sub(r"\1\\\2", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def render_table(table: ReportTable) -> str:
    """Render `table` as a caption and a pipe table."""
    grid = tabulate(
        [[_render_cell(cell) for cell in row] for row in table.iter_rows()],
        [escape_markdown(heading) for heading in table.header],
        tablefmt="pipe",
        disable_numparse=True,
        colalign=[
            "left" if table.is_text_column(column) else "right"
            for column in range(len(table.header))
        ],
    )
    return f"**{escape_markdown(table.title)}.** {escape_markdown(table.note)}\n\n{grid}\n"


def _render_cell(cell: TableCell) -> str:
    text = escape_markdown(cell.text)
    text = (f"**{text}**" if cell.is_bold else text) + ("\\*" if cell.has_asterisk else "")
    return f"{text} {escape_markdown(cell.subtext)}" if cell.subtext else text

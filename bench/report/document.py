"""The document model of the report.

Every string is plain text; each writer escapes it for its own format.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class ShellCommand(str):
    """A shell command, which writers must not wrap or restyle."""


class Heading(str):
    """The title of a subsection, in a list of paragraphs."""


class GroupedHeading(str):
    """A column heading under a heading that spans columns. As a string, it contains both."""

    __slots__ = ("group", "leaf")
    group: str
    leaf: str

    def __new__(cls, group: str, leaf: str) -> Self:
        """Join `group`, which may be empty, and `leaf`."""
        heading = super().__new__(cls, f"{group}: {leaf}" if group else leaf)
        heading.group = group
        heading.leaf = leaf
        return heading


def split_heading(heading: str) -> tuple[str, str]:
    """Return the spanning heading of a column, or "", and the column's own heading."""
    return (heading.group, heading.leaf) if isinstance(heading, GroupedHeading) else ("", heading)


class TableCell(NamedTuple):
    """A table cell with formatting."""

    text: str
    is_bold: bool = False
    has_asterisk: bool = False
    css_class: str = ""
    """The CSS class of a verdict, which sets the cell's color in the HTML report."""
    subtext: str = ""
    """An addition to the text, such as a confidence interval, which may go on a second line."""

    def __str__(self) -> str:
        return f"{self.text} {self.subtext}" if self.subtext else self.text


@dataclass(frozen=True)
class ReportTable:
    """A table with a title and a note, independent of the output format."""

    name: str
    """The stem of the table's file names."""
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | TableCell]]
    stub_count: int = 1
    """The number of leading row-label columns. A label equal to the one above is left empty."""
    has_prose: bool = False
    """Whether the last column contains sentences."""
    is_collapsed: bool = False
    """Whether the HTML report initially shows only the title."""
    footer_count: int = 0
    """The number of final rows that summarize the others."""
    column_titles: Sequence[str] = ()
    """What the column headings are, such as "Method". Only a table with these may be transposed."""

    @classmethod
    def from_records(
        cls,
        name: str,
        title: str,
        note: str,
        records: Iterable[Mapping[str, str | TableCell]],
        **options: Any,
    ) -> Self | None:
        """Build a table from rows of cells keyed by heading, or return None if there are none."""
        records = list(records)
        rows = [list(record.values()) for record in records]
        return cls(name, title, note, list(records[0]), rows, **options) if records else None

    def transpose(self) -> ReportTable:
        """Return the table with its rows as columns."""
        labels = ([*map(str, row[: self.stub_count])] for row in self.rows)
        stub_count = len(self.column_titles)
        return ReportTable(
            self.name,
            self.title,
            self.note,
            [
                *self.column_titles,
                *(GroupedHeading(", ".join(row[:-1]), row[-1]) for row in labels),
            ],
            [
                [*split_heading(heading)[-stub_count:], *cells]
                for heading, *cells in zip(self.header, *self.rows, strict=True)
            ][self.stub_count :],
            stub_count,
            column_titles=self.header[: self.stub_count],
        )

    def iter_rows(self, start: int = 0, stop: int | None = None) -> Iterator[list[TableCell]]:
        """Yield rows `start` to `stop` as cells, with repeated row labels left empty."""
        previous_row: Sequence[str | TableCell] = ()
        for row in self.rows[start:stop]:
            repeat_count = 0
            while (
                repeat_count < min(self.stub_count - 1, len(previous_row))
                and row[repeat_count] == previous_row[repeat_count]
            ):
                repeat_count += 1
            cells = [*[""] * repeat_count, *row[repeat_count:]]
            yield [cell if isinstance(cell, TableCell) else TableCell(cell) for cell in cells]
            previous_row = row

    def is_text_column(self, column_index: int) -> bool:
        """Return whether the column contains text rather than numbers."""
        return column_index < self.stub_count or (
            self.has_prose and column_index == len(self.header) - 1
        )


@dataclass(frozen=True)
class FigureSpec:
    """The caption, chart type and data of a figure, before rendering."""

    name: str
    title: str
    note: str
    chart: str
    """A key of `bench.report.plots.render.CHARTS`."""
    data: dict[str, Any]
    """The chart function's keyword arguments: small aggregates, never per-subject values."""
    subject: str = ""
    """The model that the figure leads with, if the manuscript names it."""


class RenderedFigure(NamedTuple):
    """A figure in each output format; `png` is empty unless the Word report needs it."""

    pdf: bytes
    svg: str
    png: bytes = b""


class ChartSeries(NamedTuple):
    """One data series of a chart, with optional interval bounds."""

    label: str
    x: Any
    y: Any
    style_index: int
    """Selects color, dashes and marker. `BASELINE_STYLE` is black, `REFERENCE_STYLE` gray."""
    low: Any = None
    high: Any = None


BASELINE_STYLE = -1
REFERENCE_STYLE = -2
CANNOT_CHANGE = "cannot change"
"""The verdict displayed for a decision rule on a threshold-independent metric."""
NO_VERDICT = "no verdict"
"""The verdict displayed for a method with suspected data leakage."""

Block = str | ReportTable | FigureSpec


@dataclass(frozen=True)
class Section:
    """A titled sequence of paragraphs, tables and figures."""

    title: str
    blocks: list[Block] = field(default_factory=list)

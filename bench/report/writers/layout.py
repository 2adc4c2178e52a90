"""Pagination of tables for printed pages, shared by the LaTeX and Word writers.

Widths are in digit widths of the table's font, and heights are in lines.
"""

import itertools
import math
from collections.abc import Collection, Iterator

from bench.report.document import ReportTable, TableCell, split_heading
from bench.report.writers.latex_text import estimate_width, split_word, wrap_text

PAGE_LINES = 50
PANEL_LINES = 3
PADDING = 1.5
BOLD_SCALE = 1.16
MAX_HEADING_WORD_WIDTH = 16
MIN_PROSE_WIDTH = 25
# In order of preference: the line count of a heading, the width of a column of row labels, and
# whether the first such column becomes a heading above each group of rows.
_LIMITS = (
    *((line_count, 36, False) for line_count in (1, 2)),
    *((2, 36, True), (3, 24, False), (3, 24, True), (3, 13.5, False), (3, 13.5, True)),
)


class PageLayout:
    """The division of a table into panels of columns and pages of rows.

    Each of `panels` maps column indices to widths and repeats the row-label columns. Each of
    `pages` is a range of rows and a list of panels.
    """

    def __init__(
        self,
        table: ReportTable,
        page_width: float,
        unbroken: Collection[str] = (),
        heading_scale: float = 1,
    ) -> None:
        """Lay out `table`, without wrapping any heading that starts with one of `unbroken`.

        `heading_scale` is the width of the headings' font relative to that of the cells.
        """
        self._heading_scale = heading_scale
        self.table = table
        self._page_width = page_width
        self._unbroken = tuple(unbroken)
        self._rows = list(table.iter_rows())
        self.is_grouped = table.stub_count > 1 and not all(row[0].text for row in self._rows)
        self.cell_widths = [
            max((_measure_cell(row[column]) for row in self._rows), default=1)
            for column in range(len(table.header))
        ]
        candidates = []
        for limits in _LIMITS:
            candidates.append(panels := self._split_columns(*limits))
            self.fits_one_panel = len(panels) == 1 and not self._overflows(panels)
            if self.fits_one_panel:
                break
        self.panels = min(candidates, key=lambda panels: (self._overflows(panels), len(panels)))
        for panel in self.panels:
            self._widen_row_labels(panel)
        self.has_group_headings = 0 not in self.panels[0]
        """Whether each group's label is on a separate line instead of in a column."""

    @property
    def wrapped_line_count(self) -> int:
        """The number of lines that wrapping adds to the row labels."""
        return sum(
            len(wrap_text(row[column].text, width)) - 1
            for row in self._rows
            for column, width in self.panels[0].items()
            if column < self.table.stub_count
        )

    def format_group_heading(self, label: str) -> str:
        """Return the line above a group of rows. A bare number gets its column's heading."""
        return label if any(map(str.isalpha, label)) else f"{self.table.header[0]} {label}"

    @property
    def pages(self) -> list[tuple[range, list[dict[int, float]]]]:
        """The rows and the panels of each page."""
        table = self.table
        heights = [self._compute_row_height(row) for row in self._rows]
        heading_lines = PANEL_LINES + max(
            len(self.wrap_heading(*item)) for panel in self.panels for item in panel.items()
        )
        # The caption has a larger font than the table and its note.
        text_width = 2 * estimate_width(table.title) + estimate_width(table.note)
        capacity = max(PAGE_LINES - text_width // self._page_width, PAGE_LINES // 2)
        if panels_per_page := int(capacity // (sum(heights) + heading_lines)):
            batches = itertools.batched(self.panels, panels_per_page, strict=False)
            return [(range(len(heights)), list(batch)) for batch in batches]
        return [
            (row_range, [panel])
            for panel in self.panels
            for row_range in self._split_rows(heights, capacity - heading_lines)
        ]

    def wrap_heading(self, column: int, width: float) -> list[str]:
        """Return the lines of a column's own heading."""
        heading = split_heading(self.table.header[column])[1]
        return [heading] if heading.startswith(self._unbroken) else wrap_text(heading, width)

    def _split_columns(
        self, heading_lines: int, max_stub_width: float, hides_group_column: bool
    ) -> list[dict[int, float]]:
        table = self.table
        widths = [
            self._compute_column_width(column, heading_lines, max_stub_width)
            for column in range(len(table.header))
        ]
        for group, columns in iter_column_groups(table, range(len(widths))):
            shortfall = estimate_width(group) - sum(widths[i] + PADDING for i in columns) + PADDING
            for column in columns:
                widths[column] += max(0, shortfall) / len(columns)
        stubs = range(self.is_grouped and hides_group_column, table.stub_count)
        capacity = self._page_width + PADDING - sum(widths[column] + PADDING for column in stubs)
        sizes = [width + PADDING for width in widths[table.stub_count :]]
        if table.has_prose:
            available_width = max(capacity - sum(sizes[:-1]) - 2 * PADDING, MIN_PROSE_WIDTH)
            widths[-1] = min(widths[-1], available_width)
            sizes[-1] = widths[-1] + PADDING
        value_columns = range(table.stub_count, len(widths))
        group_starts = [
            index - table.stub_count
            for group, columns in iter_column_groups(table, value_columns)
            for index in (columns[:1] if group else columns)
        ]
        return [
            {column: widths[column] for column in [*stubs, *(value_columns[i] for i in indices)]}
            for indices in _partition_groups(sizes, group_starts, capacity)
        ]

    def _measure_free_width(self, panel: dict[int, float]) -> float:
        return round(self._page_width - sum(panel.values()) - PADDING * (len(panel) - 1), 6)

    def _overflows(self, panels: list[dict[int, float]]) -> bool:
        return min(map(self._measure_free_width, panels)) < 0

    def _widen_row_labels(self, panel: dict[int, float]) -> None:
        """Give the free width of `panel` to the columns of row labels that would wrap."""
        for column in filter(panel.__contains__, range(self.table.stub_count)):
            available_width = panel[column] + self._measure_free_width(panel)
            panel[column] = max(panel[column], min(self.cell_widths[column], available_width))

    def _compute_column_width(self, column: int, heading_lines: int, max_width: float) -> float:
        width = self.cell_widths[column]
        if column < self.table.stub_count:
            width = min(width, max_width)
        heading = split_heading(self.table.header[column])[1]
        parts = (
            part for word in heading.split() for part in split_word(word, MAX_HEADING_WORD_WIDTH)
        )
        width = max(width, 1, *(self._heading_scale * estimate_width(part) for part in parts))
        while len(self.wrap_heading(column, width)) > heading_lines and width < max_width:
            width += 0.5
        return max([width, *map(estimate_width, self.wrap_heading(column, width))])

    def _compute_row_height(self, row: list[TableCell]) -> float:
        line_count = max(
            len(wrap_text(row[column].text, width)) if self.table.is_text_column(column) else 1
            for panel in self.panels
            for column, width in panel.items()
        )
        starts_group = self.is_grouped and bool(row[0].text)
        return line_count + starts_group * (0.3 + self.has_group_headings)

    def _split_rows(self, heights: list[float], capacity: float) -> list[range]:
        """Split rows into pages, keeping each group (such as a confusion matrix) together."""
        group_column_count = self.table.stub_count - 1
        starts = [
            index
            for index, row in enumerate(self._rows)
            if any(cell.text for cell in row[:group_column_count])
        ]
        return _partition_groups(heights, starts, capacity)


def iter_column_groups(
    table: ReportTable, columns: Collection[int]
) -> Iterator[tuple[str, list[int]]]:
    """Yield each spanning heading, or "", with the consecutive `columns` under it."""
    for group, members in itertools.groupby(columns, lambda i: split_heading(table.header[i])[0]):
        yield group, list(members)


def _measure_cell(cell: TableCell) -> float:
    width = estimate_width(cell.text) * (BOLD_SCALE if cell.is_bold else 1) + cell.has_asterisk
    return width + (estimate_width(f" {cell.subtext}") if cell.subtext else 0)


def _partition_groups(sizes: list[float], starts: list[int], capacity: float) -> list[range]:
    """Partition `sizes` within `capacity`, cutting only at `starts` if every group fits."""
    edges = sorted({0, *starts, len(sizes)})
    group_sizes = [sum(sizes[start:stop]) for start, stop in itertools.pairwise(edges)]
    if max(group_sizes, default=math.inf) > capacity:
        return _partition_evenly(sizes, capacity)
    return [
        range(edges[groups.start], edges[groups.stop])
        for groups in _partition_evenly(group_sizes, capacity)
    ]


def _partition_evenly(sizes: list[float], capacity: float) -> list[range]:
    """Partition `sizes` evenly into the minimum number of consecutive ranges within `capacity`."""

    def partition_greedily(limit: float) -> list[range]:
        starts = [0]
        total_size = 0.0
        for index, size in enumerate(sizes):
            if total_size and total_size + size > limit:
                starts.append(index)
                total_size = 0
            total_size += size
        return list(itertools.starmap(range, itertools.pairwise([*starts, len(sizes)])))

    greedy_ranges = partition_greedily(capacity)
    limits = range(int(sum(sizes) / len(greedy_ranges)), int(capacity))
    candidates = map(partition_greedily, limits)
    return next(
        (ranges for ranges in candidates if len(ranges) == len(greedy_ranges)), greedy_ranges
    )

"""LaTeX writer. Tables are plain booktabs, one row per line, so that authors can edit them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from bench.report.document import Heading, ReportTable, TableCell
from bench.report.formatting import truncate_text
from bench.report.view import RunView
from bench.report.writers.latex_text import escape_latex, escape_with_breaks, estimate_width
from bench.report.writers.layout import PageLayout, iter_column_groups

MAX_WORD_WIDTH = 30
# LaTeX first typesets a caption on one line, and fails if that exceeds about 6 meters.
MAX_CAPTION_LENGTH = 1500
MAX_PADDED_LENGTH = 40
FLOATS_PER_FLUSH = 8
# By column count: each float environment with its width in points, the narrowest among article,
# llncs and elsarticle, or among IEEEtran and elsarticle's two-column formats.
FLOAT_WIDTHS = {1: {"table": 345}, 2: {"table": 250, "table*": 514}}
# By font size in points: the width of a digit in Computer Modern, with a margin of 0.6%.
DIGIT_WIDTHS = {8: 4.28, 7: 4.01}
_NUMBER_PATTERN = re.compile(r"([−+<]?\d[\d,]*(?:\.\d+)?(?: ± [\d,.]+)?)(†?)")
# The spaces after a footnote mark and around "<", where a line must not break.
_NOTE_SPACE_PATTERN = re.compile(r"(?:(?<=\{\*\})|(?<=\\dag\{\})|(?<=\$<\$)) | (?=\$<\$)")
_MATH_SYMBOLS = str.maketrans({"−": "-", "±": r"\pm", ",": "{,}", "<": "{<}", "†": r"\dagger"})


@dataclass(frozen=True)
class LatexPage:
    """The column count of the target page, and the LaTeX source of the labels that have one."""

    column_count: int = 1
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_run(cls, run: RunView) -> Self:
        """Read the suite's `report.latex` settings."""
        settings = run.settings.latex
        return cls(settings.columns, run.names.resolve_labels(settings.labels))


DEFAULT_PAGE = LatexPage()


def render_table(table: ReportTable, page: LatexPage = DEFAULT_PAGE) -> str:
    """Render `table` as one float, or as several if it exceeds a page."""
    writer = _TableWriter(table, page)
    floats = (
        "\n".join(writer.iter_float_lines(*contents, is_first=not index))
        for index, contents in enumerate(writer.layout.pages)
    )
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(floats) + "\n"


class _TableWriter:
    """The arrangement that fits the page and wraps the fewest labels, or else panels."""

    def __init__(self, table: ReportTable, page: LatexPage) -> None:
        self._labels = page.labels
        widths = FLOAT_WIDTHS[page.column_count]
        widest = list(widths)[-1]
        arrangements = [(table, environment, 8) for environment in widths] + [(table, widest, 7)]
        if table.column_titles:
            arrangements += [(table.transpose(), widest, size) for size in DIGIT_WIDTHS]
        layouts = []
        for candidate, environment, size in arrangements:
            layout = PageLayout(candidate, widths[environment] / DIGIT_WIDTHS[size], page.labels)
            is_default = candidate is table and environment == widest and size == 8
            cost = layout.wrapped_line_count if layout.fits_one_panel else math.inf
            layouts.append(((cost, cost == math.inf and not is_default), layout, environment, size))
            if not cost:
                break
        _, self.layout, self._environment, self._font_size = min(layouts, key=lambda item: item[0])
        self._table = self.layout.table

    def iter_float_lines(
        self, row_range: range, panels: list[dict[int, float]], is_first: bool
    ) -> Iterator[str]:
        """Yield the lines of one float, with a tabular for each of `panels`."""
        table = self._table
        title, note = (
            escape_with_breaks(truncate_text(text, MAX_CAPTION_LENGTH), MAX_WORD_WIDTH)
            for text in (table.title, table.note)
        )
        yield f"\\begin{{{self._environment}}}[tp]"
        yield r"\centering"
        if is_first:
            yield f"\\caption{{{title}.}}\\label{{tab:{table.name}}}"
        else:
            yield f"\\addtocounter{{table}}{{-1}}\\caption{{{title} (continued).}}"
        size = self._font_size
        yield f"\\fontsize{{{size}}}{{{size + 1.5}}}\\selectfont\\setlength{{\\tabcolsep}}{{3pt}}"
        for widths in panels:
            yield r"\par\smallskip"
            yield from self._iter_tabular_lines(row_range, widths)
        if is_first and note:
            note = _NOTE_SPACE_PATTERN.sub("~", note).replace("{*}", "$^{*}$")
            yield rf"\par\smallskip\fontsize{{7}}{{8.5}}\selectfont\raggedright {note}\par"
        yield f"\\end{{{self._environment}}}"

    def _iter_tabular_lines(self, row_range: range, widths: dict[int, float]) -> Iterator[str]:
        table = self._table
        layout = self.layout
        rows = list(table.iter_rows(row_range.start, row_range.stop))
        # Scores have equally many digits, so left alignment lines them up whatever follows them.
        has_suffixes = any(
            cell.has_asterisk or "±" in cell.text or cell.subtext for row in rows for cell in row
        )
        number_type = "l" if has_suffixes and table.column_titles else "r"
        types = [
            f"p{{{int(width * DIGIT_WIDTHS[self._font_size])}pt}}"
            if table.is_text_column(column) and layout.cell_widths[column] > width
            else ("l" if table.is_text_column(column) else number_type)
            for column, width in widths.items()
        ]
        headings = [layout.wrap_heading(*item) for item in widths.items()]
        line_count = max(map(len, headings))
        header = zip(*([""] * (line_count - len(lines)) + lines for lines in headings), strict=True)
        grid = [list(map(self._escape_label, line)) for line in header]
        grid += [
            [self._render_cell(row[column], column, width) for column, width in widths.items()]
            for row in rows
        ]
        lengths = [
            min(max(map(len, texts)), MAX_PADDED_LENGTH) for texts in zip(*grid, strict=True)
        ]
        # In a final paragraph column, \raggedright redefines the usual row terminator.
        terminator = r" \tabularnewline" if types[-1].startswith("p") else r" \\"
        lines = [
            " & ".join(map(str.ljust, texts, lengths, strict=True)) + terminator for texts in grid
        ]

        yield f"\\begin{{tabular}}{{@{{}}{''.join(types)}@{{}}}}\n\\toprule"
        yield from self._iter_group_header(widths)
        yield from [*lines[:line_count], r"\midrule"]
        for index, row, line in zip(row_range, rows, lines[line_count:], strict=True):
            if index == len(table.rows) - table.footer_count:
                yield r"\midrule"
            if layout.is_grouped and row[0].text and index > row_range.start:
                yield r"\addlinespace[2pt]"
            if layout.has_group_headings and row[0].text:
                width = sum(widths.values()) * DIGIT_WIDTHS[self._font_size]
                heading = layout.format_group_heading(row[0].text)
                is_long = estimate_width(heading) > 0.9 * sum(widths.values())
                label = self._escape_label(heading, MAX_WORD_WIDTH)
                column_type = f"p{{{width:.0f}pt}}" if is_long else "l"
                span = f"\\multicolumn{{{len(widths)}}}{{@{{}}{column_type}}}"
                yield f"{span}{{\\itshape {label}}} \\\\"
            yield line
        yield "\\bottomrule\n\\end{tabular}"

    def _iter_group_header(self, widths: dict[int, float]) -> Iterator[str]:
        spans = []
        rules = []
        start = 1
        for group, columns in iter_column_groups(self._table, widths):
            if group:
                spans.append(f"\\multicolumn{{{len(columns)}}}{{c}}{{{self._escape_label(group)}}}")
                rules.append(f"\\cmidrule(l){{{start}-{start + len(columns) - 1}}}")
            else:
                spans += [""] * len(columns)
            start += len(columns)
        if rules:
            yield " & ".join(spans) + r" \\"
            yield " ".join(rules)

    def _escape_label(self, text: str, width: float | None = None) -> str:
        """Escape `text`, unless it is a label with LaTeX source, optionally with an amount."""
        for label, source in self._labels.items():
            if text == label or text.startswith(f"{label} ("):
                return source + escape_latex(text.removeprefix(label))
        return escape_latex(text) if width is None else escape_with_breaks(text, width)

    def _render_cell(self, cell: TableCell, column: int, width: float) -> str:
        asterisk = "*" * cell.has_asterisk
        if not self._table.is_text_column(column) and (
            match := _NUMBER_PATTERN.fullmatch(cell.text)
        ):
            number, marker = (part.translate(_MATH_SYMBOLS) for part in match.groups())
            number = f"\\mathbf{{{number}}}" if cell.is_bold else number
            text = f"${number}^{{{asterisk}{marker}}}$".replace("^{}", "")
        else:
            text = self._escape_label(cell.text, width)
            text = (f"\\textbf{{{text}}}" if cell.is_bold else text) + (asterisk and "$^{*}$")
        if self._table.is_text_column(column) and estimate_width(cell.text) > width:
            text = r"\raggedright " + text
        return f"{text} {escape_latex(cell.subtext)}".rstrip()


def render_paragraphs(texts: Iterable[str]) -> str:
    """Render `texts` as escaped LaTeX paragraphs."""
    paragraphs = (
        ("\\subsection*{%s}" if isinstance(text, Heading) else "%s")
        % escape_with_breaks(text, MAX_WORD_WIDTH)
        for text in texts
    )
    return "\n\n".join(paragraphs) + "\n"


def render_main_document(
    title: str, main_names: list[str], supplementary_names: list[str], page: LatexPage
) -> str:
    """Render a document that inputs the methods section and the named tables."""
    # LaTeX limits the number of pending floats, so they are flushed periodically.
    inputs = [
        f"\\input{{{name}.tex}}" + ("\n\\clearpage" if number % FLOATS_PER_FLUSH == 0 else "")
        for number, name in enumerate([*main_names, *supplementary_names], 1)
    ]
    inputs.insert(
        len(main_names), r"\setcounter{table}{0}\renewcommand{\thetable}{S\arabic{table}}"
    )
    return "\n".join(
        [
            f"\\documentclass[a4paper{',twocolumn' * (page.column_count == 2)}]{{article}}",
            r"\usepackage[T1]{fontenc}",
            r"\usepackage{lmodern,booktabs}",
            f"\\usepackage[margin={'14mm' if page.column_count == 2 else '3cm'}]{{geometry}}",
            r"\extrafloats{200}",
            r"\sloppy",
            r"\begin{document}",
            f"\\section*{{{escape_with_breaks(title, MAX_WORD_WIDTH)}}}",
            r"\input{methods.tex}",
            r"\clearpage",
            *inputs,
            "\\end{document}\n",
        ]
    )

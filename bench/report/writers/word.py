"""Writer of `report.docx`: the manuscript, with editable tables."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Cm, Inches, Pt, RGBColor

from bench.report.document import FigureSpec, Heading, ReportTable, TableCell, split_heading
from bench.report.manuscript import Manuscript
from bench.report.writers.layout import BOLD_SCALE, PADDING, PageLayout, iter_column_groups
from bench.text import sanitize_line

FONT = "Times New Roman"
FIGURE_WIDTH = Inches(4.2)
# The width of A4 minus the margins, in twips (twentieths of a point).
TEXT_WIDTH = 9638
# The same in digit widths of DejaVu Serif, which replaces Times where that is missing and is wider.
PAGE_WIDTH = 92
# Columns are widened by up to this factor if the page allows.
MAX_WIDTH_SCALE = 1.15
# A table of more rows than this may break across pages.
MAX_UNBROKEN_ROWS = 36
_STYLE_NAMES = ("Caption", "Note", "Heading 1", "Heading 2")
_BORDER_XML = '<w:{} w:val="single" w:sz="{}" w:space="0" w:color="000000"/>'
_HEADER_BORDER_XML = f"<w:tcBorders>{_BORDER_XML.format('bottom', 4)}</w:tcBorders>"
_FOOTER_BORDER_XML = f"<w:tcBorders>{_BORDER_XML.format('top', 4)}</w:tcBorders>"


def render_docx(manuscript: Manuscript, get_png: Callable[[str], bytes]) -> bytes:
    """Render the manuscript as a Word document; `get_png` takes the name of a figure."""
    document = _create_document(manuscript)
    style_ids = {name: document.styles[name].style_id for name in _STYLE_NAMES}

    def add_paragraph(text: str, style: str = "") -> Any:
        paragraph = document.add_paragraph(sanitize_line(text))
        # A style lookup by name takes longer than creating the paragraph.
        paragraph.paragraph_format.element.style = style_ids.get(style)
        return paragraph

    document.add_heading(sanitize_line(manuscript.title), 0)
    for heading, paragraphs in {
        "Methods": manuscript.methods,
        "Results": manuscript.results,
        "Notes to the authors (delete before submission)": manuscript.summary.diagnostic_texts,
        "References": manuscript.references,
    }.items():
        if paragraphs:
            add_paragraph(heading, "Heading 1")
        for text in paragraphs:
            body_style = "Note" if heading == "References" else ""
            add_paragraph(text, "Heading 2" if isinstance(text, Heading) else body_style)
    appendices: list[tuple[str, str, Sequence[ReportTable | FigureSpec]]] = [
        ("Tables", "Table ", manuscript.tables),
        ("Figures", "Figure ", manuscript.figures),
        ("Supplementary material", "Table S", manuscript.supplement),
    ]
    for heading, prefix, blocks in appendices:
        if blocks:
            add_paragraph(heading, "Heading 1").paragraph_format.page_break_before = True
        for number, block in enumerate(blocks, 1):
            if isinstance(block, FigureSpec):
                container = add_paragraph("")
                container.paragraph_format.keep_with_next = True
                container.paragraph_format.space_before = Pt(14)
                run = container.add_run()
                run.add_picture(io.BytesIO(get_png(block.name)), FIGURE_WIDTH)
                (picture_properties,) = run.element.xpath(".//wp:docPr")
                picture_properties.set("descr", sanitize_line(block.title))
                caption = add_paragraph(f"{prefix}{number}. {block.title}.", "Caption")
                caption.paragraph_format.keep_with_next = bool(block.note)
                add_paragraph(block.note, "Note")
            else:
                add_paragraph(f"{prefix}{number}. {block.title}.", "Caption")
                note = add_paragraph(block.note, "Note")
                for element in _render_panels(block):
                    note.paragraph_format.element.addprevious(parse_xml(element))
    document.save(file := io.BytesIO())
    return file.getvalue()


def _create_document(manuscript: Manuscript) -> Any:
    """Create an empty document with the page setup, styles and metadata."""
    document = docx.Document()
    page = document.sections[0]
    page.page_width = Cm(21)
    page.page_height = Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2)
    for name in ("Note", "Cell"):
        custom_style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        custom_style.base_style = document.styles["Normal"]
    for name, font_size, space_before, space_after in (
        ("Normal", 11, 0, 8),
        ("Title", 18, 0, 10),
        ("Heading 1", 13, 14, 4),
        ("Heading 2", 11, 10, 3),
        ("Caption", 10, 10, 3),
        ("Note", 9, 3, 6),
        ("Cell", 8, 1, 1),
    ):
        style = document.styles[name]
        # The template's theme fonts would override a named font.
        for theme_fonts in style.element.xpath("w:rPr/w:rFonts"):
            theme_fonts.getparent().remove(theme_fonts)
        style.font.name = FONT
        style.font.size = Pt(font_size)
        style.font.color.rgb = RGBColor(0, 0, 0)
        spacing = style.paragraph_format
        spacing.space_before = Pt(space_before)
        spacing.space_after = Pt(space_after)
        spacing.line_spacing = 1.15 if name == "Normal" else 1
    document.styles["Caption"].paragraph_format.keep_with_next = True
    document.styles["Note"].paragraph_format.keep_together = True
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer.paragraph_format.element.append(
        parse_xml(f'<w:fldSimple {nsdecls("w")} w:instr="PAGE"/>')
    )
    properties = document.core_properties
    properties.title = sanitize_line(manuscript.title)[:255]
    properties.author = ""
    properties.comments = ""
    properties.created = properties.modified = datetime.fromisoformat(manuscript.created)
    return document


def _render_panels(table: ReportTable) -> Iterator[str]:
    """Yield the table's panels as XML, since python-docx's time per cell grows with table size."""
    longest_lines = [list(map(_get_longest_line, row)) for row in table.rows]
    layout = PageLayout(replace(table, rows=longest_lines), PAGE_WIDTH, heading_scale=BOLD_SCALE)
    rows = list(table.iter_rows())
    is_unbroken = len(rows) <= MAX_UNBROKEN_ROWS
    for index, widths in enumerate(layout.panels):
        total_width = sum(widths.values()) + PADDING * len(widths)
        scale = TEXT_WIDTH * min(1 / total_width, MAX_WIDTH_SCALE / PAGE_WIDTH)
        column_twips = {
            column: round((width + PADDING) * scale) for column, width in widths.items()
        }
        header = [TableCell(split_heading(heading)[1], is_bold=True) for heading in table.header]
        xml_rows = [
            _render_spanning_row(table, column_twips),
            _render_row(table, header, column_twips, True, _HEADER_BORDER_XML),
        ]
        for row_index, row in enumerate(rows):
            if layout.has_group_headings and row[0].text:
                span = f'<w:gridSpan w:val="{len(column_twips)}"/>'
                label = TableCell(layout.format_group_heading(row[0].text), is_bold=True)
                cell = _render_cell(label, span, "left", True)
                xml_rows.append(f"<w:tr>{cell}</w:tr>")
            border = _FOOTER_BORDER_XML if row_index == len(rows) - table.footer_count else ""
            xml_rows.append(_render_row(table, row, column_twips, is_unbroken, border))
        if index:
            yield f'<w:p {nsdecls("w")}><w:pPr><w:pStyle w:val="Cell"/></w:pPr></w:p>'
        margins = "".join(f'<w:{side} w:w="60" w:type="dxa"/>' for side in ("left", "right"))
        grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in column_twips.values())
        table_twips = sum(column_twips.values())
        yield (
            f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{table_twips}" w:type="dxa"/>'
            f"<w:tblBorders>{_BORDER_XML.format('top', 8)}"
            f"{_BORDER_XML.format('bottom', 8)}</w:tblBorders>"
            f'<w:tblLayout w:type="autofit"/><w:tblCellMar>{margins}</w:tblCellMar></w:tblPr>'
            f"<w:tblGrid>{grid}</w:tblGrid>{''.join(xml_rows)}</w:tbl>"
        )


def _get_longest_line(cell: str | TableCell) -> str | TableCell:
    """Return what determines the width of `cell`, whose subtext is on a second line in Word."""
    return (
        max(cell.text, cell.subtext, key=len)
        if isinstance(cell, TableCell) and cell.subtext
        else cell
    )


def _render_spanning_row(table: ReportTable, column_twips: dict[int, int]) -> str:
    """Render the row of headings that span columns, or return "" if there are none."""
    groups = list(iter_column_groups(table, column_twips))
    cells = "".join(
        _render_cell(
            TableCell(group, is_bold=True),
            f'<w:gridSpan w:val="{len(columns)}"/>{_HEADER_BORDER_XML if group else ""}',
            "center",
            True,
        )
        for group, columns in groups
    )
    row = f"<w:tr><w:trPr><w:tblHeader/></w:trPr>{cells}</w:tr>"
    return row if any(group for group, _ in groups) else ""


def _render_row(
    table: ReportTable,
    row: list[TableCell],
    column_twips: dict[int, int],
    keep_with_next: bool,
    border: str,
) -> str:
    cells = (
        _render_cell(
            row[column],
            f'<w:tcW w:w="{width}" w:type="dxa"/>{border}',
            "left" if table.is_text_column(column) else "right",
            keep_with_next,
        )
        for column, width in column_twips.items()
    )
    header_tag = "<w:tblHeader/>" if border == _HEADER_BORDER_XML else ""
    return f"<w:tr><w:trPr><w:cantSplit/>{header_tag}</w:trPr>{''.join(cells)}</w:tr>"


def _render_cell(cell: TableCell, properties: str, alignment: str, keep_with_next: bool) -> str:
    runs = _render_text_run(
        cell.text + ("*" if cell.has_asterisk else ""), "<w:b/>" if cell.is_bold else ""
    )
    if cell.subtext:
        runs += "<w:r><w:br/></w:r>" + _render_text_run(cell.subtext, '<w:sz w:val="14"/>')
    return (
        f'<w:tc><w:tcPr>{properties}</w:tcPr><w:p><w:pPr><w:pStyle w:val="Cell"/>'
        f'{"<w:keepNext/>" if keep_with_next else ""}<w:jc w:val="{alignment}"/>'
        f"</w:pPr>{runs}</w:p></w:tc>"
    )


def _render_text_run(text: str, properties: str) -> str:
    escaped = escape(sanitize_line(text))
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escaped}</w:t></w:r>'

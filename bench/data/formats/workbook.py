"""Reading of spreadsheets, with sheet selection and header detection."""

import io
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from bench.data.formats.columns import build_raw_table
from bench.data.formats.header import MAX_HEADER_SEARCH_ROWS, find_header
from bench.data.formats.xlsx import XlsxMetadata
from bench.data.limits import validate_shape
from bench.data.options import FileLayout, NewFileLayout
from bench.data.parsing.names import (
    format_quoted_list,
    lookup_name,
    normalize_name,
    normalize_whitespace,
    resolve_name,
)
from bench.data.raw_table import RawTable, format_value, from_series
from bench.errors import InputError
from bench.text import format_count

_MAX_TARGET_SEARCH_ROWS = 20


def read_workbook(data: bytes, layout: FileLayout) -> RawTable:
    """Read one sheet of an Excel or OpenDocument workbook as a raw table."""
    xlsx_metadata = XlsxMetadata(data)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheet = _select_sheet(workbook, xlsx_metadata, layout)
    validate_shape(sheet.height, sheet.width)
    rows = sheet.to_python()
    top_row, left_column = sheet.start or (0, 0)
    first_line = top_row + 1
    for line_number in layout.skip_lines:
        if first_line <= line_number < first_line + len(rows):
            rows[line_number - first_line] = [""] * sheet.width
    search_row_count = MAX_HEADER_SEARCH_ROWS + (layout.header if type(layout.header) is int else 0)
    leading_rows = [[format_value(cell) for cell in row] for row in rows[:search_row_count]]
    header = find_header(
        leading_rows, list(range(first_line, first_line + len(leading_rows))), layout
    )
    if header.body_index == len(rows):
        raise InputError("the table has no rows below its header.", key=("path",))
    percent_columns = set()
    for line_number, column_number in xlsx_metadata.find_percent_cells(sheet.name):
        row = rows[line_number - first_line]
        column_index = column_number - 1 - left_column
        if isinstance(value := row[column_index], int | float) and not isinstance(value, bool):
            percent_columns.add(normalize_whitespace(header.names[column_index]))
            if isinstance(layout, NewFileLayout):  # Its scale may differ from the primary file's.
                row[column_index] = f"{format_value(float(f'{100 * value:.15g}'))}%"
    # A vertically merged cell, such as a subject identifier that spans several visits, applies to
    # each of its rows.
    for (top_edge, left_edge), (bottom_edge, _) in sheet.merged_cell_ranges or ():
        row_index = top_edge - top_row
        column_index = left_edge - left_column
        if header.body_index <= row_index < len(rows) and 0 <= column_index < len(rows[row_index]):
            for row in rows[row_index + 1 : bottom_edge - top_row + 1]:
                row[column_index] = rows[row_index][column_index]
    columns = [
        from_series(pd.Series([None if cell == "" else cell for cell in column], dtype=object))
        for column in zip(*rows[header.body_index :], strict=True)
    ]
    line_numbers = first_line + np.arange(header.body_index, len(rows))
    raw_table = build_raw_table(header.names, columns, lambda: line_numbers, layout)
    if len(workbook.sheet_names) > 1:
        raw_table.notes.append(f"Read sheet {sheet.name!r}.")
    header.annotate_table(raw_table)
    raw_table.percent_columns = percent_columns
    if hidden_count := int(np.isin(line_numbers, xlsx_metadata.find_hidden_rows(sheet.name)).sum()):
        raw_table.warnings.append(
            f"The sheet hides {format_count(hidden_count, 'row')}, "
            f"by a filter or by hand. Hidden rows are "
            "read like the others. To leave them out, use `keep` or `skip_lines`."
        )
    return raw_table


def _select_sheet(
    workbook: CalamineWorkbook, xlsx_metadata: XlsxMetadata, layout: FileLayout
) -> CalamineSheet:
    sheet_names = workbook.sheet_names
    requested_name = layout.sheet
    if requested_name is not None:
        names_by_number = {str(number): name for number, name in enumerate(sheet_names, start=1)}
        name = lookup_name(requested_name, sheet_names) or names_by_number.get(requested_name)
        return _open_sheet(
            workbook,
            xlsx_metadata,
            name or resolve_name(requested_name, sheet_names, ("sheet",), "sheet"),
        )

    visible_names = [
        sheet_metadata.name
        for sheet_metadata in workbook.sheets_metadata
        if sheet_metadata.visible == SheetVisibleEnum.Visible
    ]
    sheets = [_open_sheet(workbook, xlsx_metadata, name) for name in visible_names or sheet_names]
    candidate_sheets = [
        sheet for sheet in sheets if sheet.height > 2 and sheet.width > 1
    ] or sheets[:1]
    if isinstance(layout, NewFileLayout):
        match_counts = [
            max(map(layout.count_known_names, _read_first_rows(sheet)), default=0)
            for sheet in sheets
        ]
        if max_count := max(match_counts):
            candidate_sheets = [
                sheet
                for sheet, count in zip(sheets, match_counts, strict=True)
                if count == max_count
            ]
    elif layout.target is not None and len(candidate_sheets) > 1:
        candidate_sheets = [
            sheet for sheet in candidate_sheets if _contains_column_name(sheet, layout.target)
        ] or candidate_sheets
    if len(candidate_sheets) > 1:
        raise InputError(
            f"the workbook has several sheets that may be the table: "
            f"{format_quoted_list([sheet.name for sheet in candidate_sheets])}. "
            f"Name one with `sheet`.",
            key=("sheet",),
        )
    return candidate_sheets[0]


def _open_sheet(
    workbook: CalamineWorkbook, xlsx_metadata: XlsxMetadata, name: str
) -> CalamineSheet:
    xlsx_metadata.validate_sheet_extent(name)
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _read_first_rows(sheet: CalamineSheet) -> list[list[Any]]:
    return sheet.to_python(nrows=_MAX_TARGET_SEARCH_ROWS) if sheet.height else []


def _contains_column_name(sheet: CalamineSheet, name: str) -> bool:
    return any(
        normalize_name(str(cell)) == normalize_name(name)
        for row in _read_first_rows(sheet)
        for cell in row
    )

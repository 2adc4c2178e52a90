"""Sheet metadata of an .xlsx file that calamine omits or is slow to provide."""

import io
import re
import zipfile
from pathlib import PurePosixPath
from xml.etree import ElementTree

from bench.data.limits import validate_byte_count
from bench.errors import InputError

# Calamine allocates the entire bounding box of a sheet's cells, including the empty ones.
_MAX_EMPTY_CELLS = 5_000_000
_MAX_DIMENSION_SEARCH_BYTES = 4096
_MAX_CELLS_PER_FILLED_CELL = 50
_FILLED_CELL_PATTERN = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_DIMENSION_PATTERN = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_BUILTIN_PERCENT_FORMATS = ("9", "10")
# In a number format, a quoted or escaped percent sign does not scale the value.
_FORMAT_LITERAL_PATTERN = re.compile(r'"[^"]*"|[\\_*].')
_HIDDEN_ROW_PATTERN = re.compile(rb'<(?:\w+:)?row r="(\d+)"[^>]* hidden="(?:1|true)"')


class XlsxMetadata:
    """A reader of .xlsx sheet XML. For other workbook formats it reports nothing."""

    def __init__(self, data: bytes) -> None:
        self._paths_by_sheet: dict[str, str] = {}
        if not data.startswith(b"PK"):
            return
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        validate_byte_count(sum(zip_entry.file_size for zip_entry in self._archive.infolist()))
        try:
            workbook_xml = ElementTree.fromstring(self._archive.read("xl/workbook.xml"))
            relationships = ElementTree.fromstring(self._archive.read("xl/_rels/workbook.xml.rels"))
        except KeyError, ElementTree.ParseError:
            return
        paths = {
            relationship.get("Id"): PurePosixPath("/xl", relationship.get("Target", ""))
            for relationship in relationships
        }
        for sheet_element in workbook_xml.iterfind(".//{*}sheet"):
            relationship = next(
                (value for key, value in sheet_element.items() if key.endswith("}id")), None
            )
            self._paths_by_sheet[sheet_element.get("name", "")] = str(
                paths.get(relationship, "")
            ).lstrip("/")

    def find_hidden_rows(self, sheet_name: str) -> list[int]:
        """Return the one-based numbers of the sheet's hidden rows."""
        xml = self._read_sheet_xml(sheet_name)
        return [int(row) for row in _HIDDEN_ROW_PATTERN.findall(xml)] if b' hidden="' in xml else []

    def find_percent_cells(self, sheet_name: str) -> list[tuple[int, int]]:
        """Return the one-based row and column of each filled cell with a percentage format."""
        if not self._paths_by_sheet:
            return []
        try:
            styles = ElementTree.fromstring(self._archive.read("xl/styles.xml"))
        except KeyError, ElementTree.ParseError:
            return []
        percent_formats = [
            number_format.get("numFmtId")
            for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
            if "%" in _FORMAT_LITERAL_PATTERN.sub("", number_format.get("formatCode", ""))
        ]
        style_indices = b"|".join(
            b"%d" % index
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if style.get("numFmtId") in (*_BUILTIN_PERCENT_FORMATS, *percent_formats)
        )
        if not style_indices:
            return []
        pattern = (
            rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"(?![^>]* t="[^n])[^>]* s="(?:%b)"[^>]*(?<!/)>'
            rb"(?:(?!</(?:\w+:)?c>).)*?<(?:\w+:)?v>[^<]" % style_indices
        )
        cells = re.findall(pattern, self._read_sheet_xml(sheet_name), re.DOTALL)
        return [(int(row), _parse_column_letters(letters)) for letters, row in cells]

    def validate_sheet_extent(self, sheet_name: str) -> None:
        """Raise `InputError` if an outlying cell makes the sheet's bounding box too large."""
        dimension_match = _DIMENSION_PATTERN.search(
            self._read_sheet_xml(sheet_name, _MAX_DIMENSION_SEARCH_BYTES)
        )
        if (
            dimension_match
            and _parse_column_letters(dimension_match[1]) * int(dimension_match[2])
            <= _MAX_EMPTY_CELLS
        ):
            return
        filled_count = 0
        lowest = (0, "")
        rightmost = (0, "")
        for cell in _FILLED_CELL_PATTERN.finditer(self._read_sheet_xml(sheet_name)):
            cell_reference = (cell[1] + cell[2]).decode()
            filled_count = filled_count + 1
            lowest = max(lowest, (int(cell[2]), cell_reference))
            rightmost = max(rightmost, (_parse_column_letters(cell[1]), cell_reference))
        if lowest[0] * rightmost[0] > max(
            _MAX_EMPTY_CELLS, _MAX_CELLS_PER_FILLED_CELL * filled_count
        ):
            outermost_cells = " and ".join(dict.fromkeys([lowest[1], rightmost[1]]))
            raise InputError(
                f"sheet {sheet_name!r} is nearly empty, "
                f"yet reaches as far as {outermost_cells}. Delete the stray "
                "cell, or copy the table to a new sheet.",
                key=("path",),
            )

    def _read_sheet_xml(self, sheet_name: str, max_bytes: int = -1) -> bytes:
        if (
            sheet_name not in self._paths_by_sheet
            or self._paths_by_sheet[sheet_name] not in self._archive.namelist()
        ):
            return b""
        with self._archive.open(self._paths_by_sheet[sheet_name]) as stream:
            return stream.read(max_bytes)


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(letters)))

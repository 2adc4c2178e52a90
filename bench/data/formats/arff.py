"""Reading of ARFF in the Weka, UCI and KEEL dialects. ARFF libraries reject the last two."""

import re

import numpy as np
import pyarrow as pa

from bench.data.formats.columns import build_raw_table
from bench.data.limits import validate_shape
from bench.data.options import FileLayout
from bench.data.parsing.names import lookup_name
from bench.data.raw_table import ColumnType, RawTable, from_arrow
from bench.errors import InputError
from bench.text import format_count

_SIGNATURE_PATTERN = re.compile(rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.IGNORECASE)
_QUOTED_PATTERN = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE_PATTERN = re.compile(rf"@attribute\s+({_QUOTED_PATTERN}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_OUTPUT_PATTERN = re.compile(r"@outputs?\s+(.*)", re.IGNORECASE)
# ARFF has no empty value, so doubled or trailing commas and tabs are one separator.
_CELL_PATTERN = re.compile(rf"{_QUOTED_PATTERN}|%.*|[^,\s](?:[^,\t%]|\b%(?=\S|$))*")


def is_arff(data: bytes) -> bool:
    """Return whether `data` starts with an ARFF declaration."""
    return _SIGNATURE_PATTERN.match(data) is not None


def read_arff(data: bytes, layout: FileLayout) -> RawTable:
    """Read dense ARFF in UTF-8 as a raw table."""
    lines = enumerate((line.decode().strip() for line in data.splitlines()), start=1)
    names: list[str] = []
    column_types: list[ColumnType | None] = []
    output_names = []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE_PATTERN.match(line):
            names.append(_strip_quotes(attribute[1]))
            column_types.append(_parse_attribute_type(attribute[2]))
        elif outputs := _OUTPUT_PATTERN.match(line):
            output_names += _split_cells(outputs[1])
    validate_shape(0, len(names))

    rows = []
    line_numbers = []
    for line_number, line in lines:
        if line_number in layout.skip_lines:
            line = "?," * len(names)
        if line.startswith("{"):
            raise InputError(
                f"line {line_number} is sparse ARFF; save the table as dense ARFF or CSV.",
                key=("path",),
            )
        row = _split_cells(line)
        if row and len(row) != len(names):
            raise InputError(
                f"line {line_number} has {format_count(len(row), 'cell')} "
                f"where the table has {len(names)}.",
                key=("path",),
            )
        if row:
            rows.append(["?" if cell == "<null>" else cell for cell in row])
            line_numbers.append(line_number)
    if not rows:
        raise InputError("the table has no rows after @data.", key=("path",))
    columns = zip(zip(*rows, strict=True), column_types, strict=True)
    raw_columns = [from_arrow(pa.array(column), column_type) for column, column_type in columns]
    raw_table = build_raw_table(names, raw_columns, lambda: np.array(line_numbers), layout)
    if len(output_names) == 1:
        raw_table.declared_target = lookup_name(output_names[0], raw_table.columns)
    elif not output_names and column_types[-1] == "categorical":
        raw_table.conventional_target = next(reversed(raw_table.columns))
    return raw_table


def _split_cells(line: str) -> list[str]:
    return [_strip_quotes(cell) for cell in _CELL_PATTERN.findall(line) if cell[0] != "%"]


def _parse_attribute_type(declaration: str) -> ColumnType | None:
    if declaration.startswith("{"):
        return "categorical"
    return "numeric" if declaration.lower().startswith(("numeric", "real", "integer")) else None


def _strip_quotes(cell: str) -> str:
    if len(cell) > 1 and cell[0] in "'\"" and cell[-1] == cell[0]:
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    return cell.strip()

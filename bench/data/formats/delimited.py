"""Reading of delimited text, with separator detection and row width validation."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.data.formats.columns import build_raw_table
from bench.data.formats.header import MAX_HEADER_SEARCH_ROWS, find_header
from bench.data.limits import validate_shape
from bench.data.options import FileLayout, NewFileLayout
from bench.data.parsing.text import match_pattern
from bench.data.raw_table import RawTable, from_arrow
from bench.errors import InputError
from bench.text import format_count

_SEPARATORS = "\t;|, "
_EMBEDDED_SEPARATOR_PATTERN = re.compile(r"[\t;|]|(?<!\d),|,(?!\d)|,\d+,")
_EXCEL_HINT_PATTERN = re.compile(rb'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_MAX_SEPARATOR_SAMPLE_ROWS = 60
_MAX_SEPARATOR_SAMPLE_COLUMNS = 50


def read_delimited(data: bytes, layout: FileLayout) -> RawTable:
    """Read UTF-8 delimited text as a raw table.

    As in pandas, a line that contains only separators is a row, and an empty line is not.
    """
    separator = layout.separator
    if hint := _EXCEL_HINT_PATTERN.match(data):
        data = data[hint.end() :]
        separator = separator or hint[1].decode()
    data = _replace_lines(data, layout.skip_lines, b"")
    separator = separator or max(
        _SEPARATORS,
        key=lambda candidate: (
            _count_known_names(data, candidate, layout),
            _score_separator(data, candidate),
        ),
    )
    if separator == " ":
        data = _collapse_spaces(data)
    search_row_count = MAX_HEADER_SEARCH_ROWS + (layout.header if type(layout.header) is int else 0)
    leading_records = list(islice(_iter_records(data, separator), search_row_count))
    validate_shape(0, max((len(row) for _, row in leading_records), default=0))
    header = find_header(
        [row for _, row in leading_records], [line for line, _ in leading_records], layout
    )
    rows = [row for _, row in leading_records[header.body_index :] if row]
    body_rows = [row for row in rows if not _is_blank(row)]
    if not rows:
        raise InputError("the table has no rows below its header.", key=("path",))
    names = header.names
    first_body_line = leading_records[header.body_index][0]
    column_count = _infer_column_count(names, body_rows or [names])
    empty_row = (separator * (column_count - 1)).encode()
    data = _replace_lines(
        data, [line for line in layout.skip_lines if line >= first_body_line], empty_row
    )
    offset = sum(len(line.encode()) for line in islice(_iter_lines(data), first_body_line - 1))
    try:
        table, has_ragged_blank_lines = _parse_csv(data, separator, offset, column_count)
        if has_ragged_blank_lines:
            blank_line_pattern = rb"(?<=[\r\n])[ \t]*%b[ \t%b]*(?![^\r\n])" % (
                (re.escape(empty_row[:1]),) * 2
            )
            data = (
                data[:offset]
                + re.sub(blank_line_pattern, lambda _: empty_row, b"\n" + data[offset:])[1:]
            )
            table, _ = _parse_csv(data, separator, offset, column_count)
    except pa.ArrowInvalid as error:
        _validate_row_widths(data, separator, first_body_line, column_count, len(names))
        raise InputError(f"the table cannot be read: {error}", key=("path",)) from None
    validate_shape(*table.shape)
    row_count = table.num_rows
    columns = [from_arrow(column) for column in table.columns]
    # An unclosed quotation mark consumes the following lines, and may leave all rows with the
    # expected width.
    if any(len(raw_column.values) for raw_column in columns[len(names) :]) or (
        data.find(b'"', offset) >= 0
        and any(match_pattern(raw_column.values, "[\r\n]").any() for raw_column in columns)
    ):
        _validate_row_widths(data, separator, first_body_line, column_count, len(names))

    def compute_line_numbers() -> np.ndarray:
        if data.count(b"\n", offset, len(data) - 1) == row_count - 1:
            return np.arange(first_body_line, first_body_line + row_count)
        records = _iter_records(data, separator)
        return np.array(
            [line for line, row in records if line >= first_body_line and len(row) == column_count]
        )

    named_column_count = min(column_count, len(names))
    raw_table = build_raw_table(
        names[:named_column_count], columns[:named_column_count], compute_line_numbers, layout
    )
    header.annotate_table(raw_table)
    raw_table.separator = separator
    return raw_table


def _replace_lines(data: bytes, line_numbers: list[int], content: bytes) -> bytes:
    """Replace the lines with the one-based `line_numbers` by `content`."""
    if not line_numbers:
        return data
    lines = data.splitlines()
    replaced_numbers = set(line_numbers)
    return b"".join(
        (content if line_number in replaced_numbers else line) + b"\n"
        for line_number, line in enumerate(lines, 1)
    )


def _iter_lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _iter_records(
    data: bytes, separator: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield the starting line number and the cells of each row."""
    reader = csv.reader(_iter_lines(data), delimiter=separator, strict=strict)
    line_number = 1
    try:
        for row in reader:
            yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error:
        if strict:
            raise InputError(
                (
                    f"line {line_number} opens a quotation mark that "
                    f"is not closed at the end of its cell."
                ),
                key=("path",),
            ) from None


def _is_blank(row: list[str]) -> bool:
    return not "".join(row).strip(" \t\xa0\x1a")


def _collapse_spaces(data: bytes) -> bytes:
    return b"\n".join(b" ".join(line.split()) for line in data.splitlines())


def _count_known_names(data: bytes, separator: str, layout: FileLayout) -> int:
    """Return the most known column names that `separator` yields in a row of a second file."""
    if not isinstance(layout, NewFileLayout):
        return 0
    records = islice(_iter_records(data, separator), _MAX_SEPARATOR_SAMPLE_ROWS)
    return max((layout.count_known_names(row) for _, row in records), default=0)


def _score_separator(data: bytes, separator: str) -> float:
    """Score how consistently `separator` splits the first rows into cells without separators."""
    if separator == " ":
        data = _collapse_spaces("".join(islice(_iter_lines(data), MAX_HEADER_SEARCH_ROWS)).encode())
    rows = [
        row
        for _, row in islice(_iter_records(data, separator), _MAX_SEPARATOR_SAMPLE_ROWS)
        if not _is_blank(row)
    ]
    column_count, matching_row_count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    if column_count < 2:
        return 0
    cells = [
        cell.strip()
        for row in rows
        if len(row) == column_count
        for cell in row[:_MAX_SEPARATOR_SAMPLE_COLUMNS]
    ]
    has_embedded_separator = [
        bool(_EMBEDDED_SEPARATOR_PATTERN.search(cell)) for cell in cells if cell
    ]
    return (
        matching_row_count
        / len(rows)
        * (1.01 - sum(has_embedded_separator) / max(len(has_embedded_separator), 1))
    )


def _infer_column_count(names: list[str], rows: list[list[str]]) -> int:
    """Return the header's width, unless the header or every row has trailing separators."""
    most_frequent_width = Counter(map(len, rows)).most_common(1)[0][0]
    return most_frequent_width if _is_blank(names[most_frequent_width:]) else len(names)


def _parse_csv(
    data: bytes, separator: str, offset: int, column_count: int
) -> tuple[pa.Table, bool]:
    """Return the parsed rows, and whether a blank line of a different width was skipped."""
    names = [str(index) for index in range(column_count)]
    ragged_row_numbers = []

    def handle_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_row_numbers.append(row.number)
        return "skip" if _is_blank(row.text.split(separator)) else "error"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)[offset:]),
        # No threads: this process starts the workers, and type inference dominates the runtime.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=handle_ragged_row
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table, bool(ragged_row_numbers)


def _validate_row_widths(
    data: bytes, separator: str, first_body_line: int, column_count: int, named_column_count: int
) -> None:
    """Raise `InputError` for the first row whose cell count differs from the table's."""
    for line_number, row in _iter_records(data, separator, strict=True):
        if (
            line_number >= first_body_line
            and not _is_blank(row)
            and (len(row) != column_count or any(row[named_column_count:]))
        ):
            cause = (
                (
                    f"The file may be cut off there. Complete the line, "
                    f"or set `skip_lines: [{line_number}]`."
                )
                if len(row) < column_count
                else f"A cell that holds {separator!r} must be in quotation marks."
            )
            expected_count = column_count if len(row) != column_count else named_column_count
            raise InputError(
                (
                    f"line {line_number} has {format_count(len(row), 'cell')} "
                    f"where the table has {expected_count}. "
                )
                + cause,
                key=("path",),
            )

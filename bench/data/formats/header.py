"""Detection of the header row, which may follow title lines or be absent."""

import re
from dataclasses import dataclass, field

from bench.data.options import FileLayout, NewFileLayout
from bench.data.parsing.names import (
    format_default_column_name,
    normalize_name,
    normalize_whitespace,
)
from bench.data.parsing.vocabulary import ALWAYS_MISSING, MISSING_MEASUREMENT_WORDS
from bench.data.raw_table import RawTable
from bench.errors import InputError
from bench.text import format_count

MAX_HEADER_SEARCH_ROWS = 200
_NUMBER_OR_DATE_PATTERN = re.compile(r"[<>]?[-+]?[\d.,]*\d([eE][-+]?\d+)?|\d+[-/.]\d+[-/.]\d+.*")
_MISSING_VALUES = {*MISSING_MEASUREMENT_WORDS, *map(normalize_name, ALWAYS_MISSING)}
_MAX_HEADER_CANDIDATES = 6
_MIN_KNOWN_NAMES = 2
_MAX_CATEGORICAL_SHAPES = 3


@dataclass
class Header:
    """The column names of a table and the start of its data rows."""

    names: list[str]
    body_index: int
    """The index of the first data row."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    replaced_names: dict[str, str] = field(default_factory=dict)

    def annotate_table(self, raw_table: RawTable) -> None:
        """Add the header's notes, warnings and replaced names to `raw_table`."""
        raw_table.notes += self.notes
        raw_table.warnings += self.warnings
        raw_table.replaced_names = self.replaced_names


def find_header(rows: list[list[str]], line_numbers: list[int], layout: FileLayout) -> Header:
    """Detect the header in the first `rows` of a file, which start on `line_numbers`."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled_counts = [sum(map(bool, row)) for row in rows]
    if not any(filled_counts):
        raise InputError("the table is empty.", key=("path",))
    header_option = layout.header
    if type(header_option) is int:
        if (
            header_option not in line_numbers
            or not filled_counts[line_numbers.index(header_option)]
        ):
            raise InputError(f"line {header_option} holds no column names.", key=("header",))
        return Header(
            rows[line_numbers.index(header_option)], line_numbers.index(header_option) + 1
        )

    start_index = _find_first_full_row(rows, filled_counts, layout.target)
    is_data = header_option is False or (
        header_option is not True and _is_data_row(rows[start_index], rows[start_index + 1 :])
    )
    if isinstance(layout, NewFileLayout) and header_option is None:
        match_counts = list(map(layout.count_known_names, rows))
        best_index = match_counts.index(max(match_counts))
        if match_counts[best_index] >= max(1, min(_MIN_KNOWN_NAMES, filled_counts[best_index])):
            start_index = best_index
            is_data = False
            header_option = True
        elif layout.positional_names and (
            is_data or any(map(_NUMBER_OR_DATE_PATTERN.fullmatch, rows[start_index]))
        ):
            is_data = True
            header_option = min(
                layout.positional_names, key=lambda names: len(names) != len(rows[start_index])
            )
    first_row = rows[start_index]
    if is_data:
        # Without a header, a preceding sparse row is a data row, not a title.
        sparse_row_indices = (
            row
            for row in range(start_index)
            if filled_counts[row] and _is_data_row(rows[row], rows[start_index:])
        )
        start_index = next(sparse_row_indices, start_index)
    header = Header(first_row, start_index + (not is_data))
    if title_count := sum(map(bool, filled_counts[:start_index])):
        header.notes.append(
            f"Skipped {format_count(title_count, 'line')} of title above the table."
        )

    if isinstance(header_option, list):
        if len(header_option) != len(first_row):
            raise InputError(
                f"`header` gives {len(header_option)} names, "
                f"but line {line_numbers[start_index]} has "
                f"{len(first_row)} cells.",
                key=("header",),
            )
        header.names = list(header_option)
        if not is_data:
            header.replaced_names = {
                normalize_whitespace(old_name): normalize_whitespace(new_name)
                for old_name, new_name in zip(first_row, header_option, strict=True)
            }
    elif is_data:
        header.names = [format_default_column_name(index) for index in range(len(first_row))]
        if header_option is None:
            header.notes.append(
                "The first row holds values, not names, so the columns are called column_1, "
                "column_2 and so on. `header` can name them."
            )
    elif (
        header_option is None
        and sum(bool(_NUMBER_OR_DATE_PATTERN.fullmatch(cell)) for cell in first_row)
        > len(first_row) / 2
    ):
        # If it is a data row, its values would appear in the report as column names.
        if len(set(first_row)) < len(first_row):
            raise InputError(
                f"line {line_numbers[start_index]} may hold names or values. Set `header: true` or "
                "`header: false`.",
                key=("header",),
            )
        header.warnings.append(
            f"Line {line_numbers[start_index]} is taken for the column names, "
            f"though it is mostly numbers. "
            "If it is a row of the table, set `header: false`."
        )
    return header


def _find_first_full_row(
    rows: list[list[str]], filled_counts: list[int], target: str | None
) -> int:
    """Return the index of the header or first data row, skipping title rows."""
    # The median is robust to a single overlong row.
    sorted_counts = sorted(filled_count for filled_count in filled_counts if filled_count)
    median_count = sorted_counts[len(sorted_counts) // 2]
    full_row_indices = [
        row_index
        for row_index, filled_count in enumerate(filled_counts)
        if filled_count > median_count / 2
    ]
    start_index = full_row_indices[0]
    # A multi-cell title or a row of column group names is followed by a fuller header row.
    for row_index in full_row_indices[1:_MAX_HEADER_CANDIDATES]:
        if _is_data_row(rows[row_index], rows[row_index + 1 :]) or any(
            map(_NUMBER_OR_DATE_PATTERN.fullmatch, rows[row_index])
        ):
            break
        contains_target = target is not None and normalize_name(target) in map(
            normalize_name, rows[row_index]
        )
        if filled_counts[row_index] > filled_counts[start_index] + (not rows[start_index][0]) or (
            contains_target
            and normalize_name(target or "") not in map(normalize_name, rows[start_index])
        ):
            start_index = row_index
    return start_index


def _is_data_row(row: list[str], following_rows: list[list[str]]) -> bool:
    """Return whether `row` has numbers, dates or text patterns that recur in `following_rows`."""
    if _is_integer_sequence(row):
        return False
    evidence = 0
    for index, cell in enumerate(map(normalize_name, row)):
        if cell in _MISSING_VALUES:
            continue
        if _NUMBER_OR_DATE_PATTERN.fullmatch(cell):
            evidence += 1
            continue
        column = [normalize_name(other[index]) for other in following_rows if index < len(other)]
        shapes = [re.sub(r"\d+", "0", other) for other in column if other not in _MISSING_VALUES]
        if shapes and shapes.count(re.sub(r"\d+", "0", cell)) >= min(2, len(shapes)):
            evidence += 1
        elif len(set(shapes)) > max(_MAX_CATEGORICAL_SHAPES, len(shapes) / 2):
            evidence -= 1  # In names or free text, an unseen value is weak evidence of a header.
        else:
            return False
    return evidence > 0


def _is_integer_sequence(row: list[str]) -> bool:
    """Return whether `row` counts up from 0 or 1, as default column names do."""
    cells = [cell for cell in row if cell]
    sequences = ([str(start + step) for step in range(len(cells))] for start in (0, 1))
    return len(cells) > 2 and cells in sequences

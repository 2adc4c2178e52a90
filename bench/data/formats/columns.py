"""Construction of a raw table with unique column names."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from bench.data.options import FileLayout, NewFileLayout
from bench.data.parsing.names import (
    format_default_column_name,
    format_quoted_list,
    normalize_name,
    normalize_whitespace,
)
from bench.data.raw_table import RawColumn, RawTable
from bench.errors import InputError


def build_raw_table(
    names: Sequence[str],
    raw_columns: Sequence[RawColumn],
    compute_line_numbers: Callable[[], np.ndarray],
    layout: FileLayout,
) -> RawTable:
    """Build a raw table, numbering repeated names and dropping empty unnamed columns."""
    columns_by_name: dict[str, RawColumn] = {}
    name_counts: dict[str, int] = {}
    renamed_columns = []
    unnamed_columns = set()
    for index, (header_cell, raw_column) in enumerate(zip(names, raw_columns, strict=True)):
        name = re.sub(r'^"(.+)"$', r"\1", normalize_whitespace(header_cell))
        if name in ("", format_default_column_name(index)) and not len(raw_column.values):
            continue

        name = name or format_default_column_name(index)
        while name in name_counts:
            if normalize_name(name) == normalize_name(layout.target or ""):
                raise InputError(f"two columns are called {name!r}.", key=("target",))
            name_counts[name] += 1
            name = f"{name} ({name_counts[name]})"
            renamed_columns.append(name)
        name_counts[name] = 1
        columns_by_name[name] = raw_column
        if not header_cell.strip():
            unnamed_columns.add(name)
    # A new row without any value is still a row, which gets a status.
    if not any(
        len(raw_column.codes if isinstance(layout, NewFileLayout) else raw_column.values)
        for raw_column in columns_by_name.values()
    ):
        raise InputError("the table has no rows.", key=("path",))
    notes = (
        [f"Columns that repeat a name are called {format_quoted_list(renamed_columns)}."]
        if renamed_columns
        else []
    )
    return RawTable(
        columns_by_name, compute_line_numbers, notes=notes, unnamed_columns=unnamed_columns
    )

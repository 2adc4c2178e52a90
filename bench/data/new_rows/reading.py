"""Reading of a second file or DataFrame under the column names and rules of a schema."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bench.data.formats import load_raw_table
from bench.data.new_rows.spellings import FileConventions, parse_new_column
from bench.data.options import FileOptions, NewFileLayout, NewFileOptions
from bench.data.parsing.names import (
    format_default_column_name,
    format_quoted_list,
    normalize_column_name,
    resolve_name,
)
from bench.data.parsing.table import DeriveFunction, ParsedTable, RowFilter, apply_schema
from bench.data.raw_table import RawTable
from bench.data.schema import Schema
from bench.errors import InputError


def load_new_table(
    source: Path | pd.DataFrame, schema: Schema, options: NewFileOptions
) -> RawTable:
    """Read `source` as a raw table whose columns have their names in `schema`.

    Raises:
        InputError: If `source` cannot be read, or two of its columns match one name.
    """
    best_table = None
    best_match_count = -1
    for layout in _iter_layouts(schema, options):
        try:
            raw_table = _rename_columns(load_raw_table(source, layout), schema, options)
        except InputError as error:
            last_error = error
            continue
        match_count = len(raw_table.columns.keys() & schema.columns_by_name)
        if match_count > best_match_count:
            best_table = raw_table
            best_match_count = match_count
        if not list_absent_columns(raw_table, schema, schema.feature_names):
            break
    if best_table is None:
        raise last_error
    return best_table


def parse_new_table(
    raw_table: RawTable,
    schema: Schema,
    derive: DeriveFunction | None,
    options: NewFileOptions,
    row_filter: RowFilter | None = None,
) -> ParsedTable:
    """Apply `schema` and `options.recode` to the result of `load_new_table`.

    With a `row_filter`, the schema's own filters exclude no row.
    """
    columns = {column.name: column for column in schema.columns}
    for requested_name, mapping in options.recode.items():
        name = options.rename.get(requested_name, requested_name)
        error_path = (options.suite_key, "recode", requested_name)
        column = columns[resolve_name(name, columns, error_path)]
        # The file's codes become those of the primary file, which the dataset may recode again.
        chained_mapping = {
            old_value: column.recode.get(new_value or "", new_value)
            for old_value, new_value in mapping.items()
        }
        columns[column.name] = column.model_copy(update={"recode": column.recode | chained_mapping})
    schema = schema.model_copy(update={"columns": list(columns.values())})
    conventions = FileConventions.from_table(raw_table, schema, options.date_order)
    parse = partial(parse_new_column, conventions=conventions)
    return apply_schema(schema, raw_table, derive, row_filter, parse)


def validate_required_columns(
    raw_table: RawTable,
    schema: Schema,
    names: list[str],
    options: type[NewFileOptions] = NewFileOptions,
) -> None:
    """Raise `InputError` if `raw_table` lacks the source column of one of `names`."""
    if absent_names := list_absent_columns(raw_table, schema, names):
        other_names = [name for name in raw_table.columns if name not in schema.columns_by_name]
        hint = f" Its unmatched columns are {format_quoted_list(other_names)}." * bool(other_names)
        raise InputError(
            f"{raw_table.name or 'the table'} lacks {format_quoted_list(absent_names)}, which the "
            f"training data has.{hint} Add or rename each column (in a {options.row_noun} file "
            f"with `{options.suite_key}.rename`), or list it under `drop`."
        )


def list_absent_columns(raw_table: RawTable, schema: Schema, names: list[str]) -> list[str]:
    """Return the source columns of `names` that `raw_table` lacks."""
    source_names = {column.name: column.source_name for column in schema.columns}
    required_names = dict.fromkeys(source_names[name] for name in names if name in source_names)
    return [name for name in required_names if name not in raw_table.columns]


def _iter_layouts(schema: Schema, options: NewFileOptions) -> Iterator[NewFileLayout]:
    """Yield the layouts to try: with the primary file's sheet and encoding, then with neither."""
    names = [column.name for column in schema.columns if not column.extract]
    is_positional = (
        schema.layout.header is False
        or isinstance(schema.layout.header, list)
        or names[-1] == format_default_column_name(len(names) - 1)
    )
    unlabeled_names = [name for name in names if name != schema.layout.target]
    explicit_options = options.model_dump(include=set(FileOptions.model_fields), exclude_unset=True)
    primary_options = schema.layout.model_dump(
        include={"sheet", "separator", "encoding"}, exclude_none=True
    )
    inherited_options: list[dict[str, Any]] = [primary_options, {}] if primary_options else [{}]
    if "encoding" in primary_options:
        # A legacy encoding decodes UTF-8 without an error, but not the reverse.
        inherited_options.insert(0, primary_options | {"encoding": "utf-8"})
    for layout_options in inherited_options:
        yield NewFileLayout(
            known_names=[*names, *schema.replaced_names, *options.rename],
            positional_names=[names, unlabeled_names] if is_positional else [],
            **layout_options | explicit_options,
        )


def _rename_columns(raw_table: RawTable, schema: Schema, options: NewFileOptions) -> RawTable:
    """Give the columns their schema names, ignoring letter case and word separators."""
    schema_names = dict.fromkeys(column.name for column in schema.columns if not column.extract)
    new_names = {name: name for name in raw_table.columns if name in schema_names}
    if raw_table.columns.keys() & schema.replaced_names.keys() - schema_names.keys():
        new_names |= schema.replaced_names
    for old_name, new_name in options.rename.items():
        error_path = (options.suite_key, "rename", old_name)
        old_name = resolve_name(old_name, raw_table.columns, error_path)
        new_names[old_name] = resolve_name(new_name, schema_names, error_path)
    names_by_key: dict[str, list[str]] = {}
    for name in schema_names:
        names_by_key.setdefault(normalize_column_name(name), []).append(name)
    columns = {}
    for name, raw_column in raw_table.columns.items():
        matches = names_by_key.get(normalize_column_name(name), [])
        new_name = new_names.get(name, matches[0] if len(matches) == 1 else name)
        is_repeated = f"{name} (2)" in raw_table.columns and f"{name} (2)" not in schema_names
        if new_name in columns or (is_repeated and new_name in schema.feature_names):
            raise InputError(f"{raw_table.name or 'the table'} has two columns named {new_name!r}.")
        columns[new_name] = raw_column
    return replace(raw_table, columns=columns)

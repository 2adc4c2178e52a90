"""Schema inference from a raw table and the suite's options. It modifies no values.

A rule is inferred only if the values are unambiguous; otherwise a data error is recorded.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bench.data.diagnostics import DataDiagnostics
from bench.data.inference.column_types import TableConventions, infer_column_type
from bench.data.inference.identifiers import is_identifier, needs_fill_down
from bench.data.inference.non_data_rows import find_non_data_lines
from bench.data.inference.settings import ColumnOptions
from bench.data.options import FileLayout, GroupPattern, TableOptions
from bench.data.parsing.column import preprocess_column
from bench.data.parsing.table import (
    DeriveFunction,
    compute_derived_columns,
    filter_non_data_rows,
    preprocess_columns,
)
from bench.data.raw_table import RawColumn, RawTable
from bench.data.schema import ColumnRole, ColumnSchema, Schema


def infer_schema(
    raw_table: RawTable,
    options: TableOptions,
    derive: DeriveFunction | None,
    diagnostics: DataDiagnostics,
) -> tuple[Schema, RawTable]:
    """Infer the schema of a raw table.

    Returns:
        The schema, and the raw table with suspected non-data rows cleared so that loading can
        continue.
    """
    column_names = list(dict.fromkeys([*raw_table.columns, *options.extract]))
    column_options = ColumnOptions(options, column_names)
    schema = Schema(
        layout=FileLayout(**{key: getattr(options, key) for key in FileLayout.model_fields}),
        columns=[
            column_options.build_column_schema(name)
            for name in column_options.list_column_names(raw_table)
        ],
        classes=options.classes,
        drop_classes=options.drop_classes,
        max_missing=options.max_missing,
        date_order=options.date_order,
        replaced_names=raw_table.replaced_names,
    )
    if derive is None:
        column_options.validate_column_names()
    schema.summary_words, non_data_lines = find_non_data_lines(
        raw_table, column_options.target, diagnostics
    )
    if non_data_lines:
        raw_table = raw_table.clear_lines(non_data_lines)
        schema.layout.skip_lines = [*options.skip_lines, *non_data_lines]
    for column in schema.columns:
        if column.name in column_options.group_columns and column.name in raw_table.columns:
            column.fill_down = needs_fill_down(raw_table.columns[column.name])
    raw_columns = preprocess_columns(schema, raw_table)
    data_row_mask = filter_non_data_rows(schema, raw_table).included_mask
    infer_all_types = derive is not None
    _infer_columns(
        schema.columns,
        raw_columns,
        data_row_mask,
        raw_table,
        column_options,
        infer_all_types,
        diagnostics,
    )
    if derive is not None:
        derived_columns = compute_derived_columns(schema, raw_columns, data_row_mask, derive)
        column_options = ColumnOptions(
            options, list(dict.fromkeys([*column_names, *derived_columns]))
        )
        column_options.validate_column_names()
        # The suite's rules were applied to the input of `derive`, so they are not applied again to
        # its output.
        schema.derived = [
            ColumnSchema(name=name)
            if name in raw_columns
            else column_options.build_column_schema(name)
            for name in derived_columns
        ]
        derived_columns = {
            column.name: preprocess_column(derived_columns[column.name], column)
            for column in schema.derived
        }
        _infer_columns(
            schema.derived,
            derived_columns,
            data_row_mask,
            raw_table,
            column_options,
            False,
            diagnostics,
        )
    schema.layout.target = column_options.target
    schema.groups = [
        GroupPattern(column=column_options.resolve_column_name(key.column), pattern=key.pattern)
        for key in options.group_keys
    ]
    schema.keep = {
        column_options.resolve_column_name(name): condition
        for name, condition in options.keep.items()
    }
    return schema, raw_table


def _infer_columns(
    columns: list[ColumnSchema],
    raw_columns: Mapping[str, RawColumn],
    data_row_mask: np.ndarray,
    raw_table: RawTable,
    column_options: ColumnOptions,
    infer_all_types: bool,
    diagnostics: DataDiagnostics,
) -> None:
    """Set the role of each column, and the type of each column whose values are needed."""
    if column_options.target and column_options.target in raw_columns:
        # Unlabeled rows, such as footnotes, must not affect a column's type.
        data_row_mask = data_row_mask & (raw_columns[column_options.target].codes >= 0)
    raw_columns = {
        name: unfiltered_column.select_rows(data_row_mask)
        for name, unfiltered_column in raw_columns.items()
    }
    conventions = TableConventions.from_columns(raw_columns, raw_table.separator)
    for column in columns:
        raw_column = raw_columns[column.name]
        column.role = _infer_role(column.name, raw_column, raw_table, column_options)
        is_used = (
            column.role in ("feature", "target") or column.name in column_options.selector_columns
        )
        if is_used or infer_all_types:
            if column.role == "target":
                raw_column = replace(
                    raw_column, declared_type=raw_column.declared_type or "categorical"
                )
            infer_column_type(
                column,
                raw_column,
                column_options,
                conventions,
                diagnostics if is_used else DataDiagnostics(),
            )


def _infer_role(
    name: str, raw_column: RawColumn, raw_table: RawTable, column_options: ColumnOptions
) -> ColumnRole:
    is_explicit_feature = name in column_options.explicit_features
    is_dropped = column_options.is_dropped(name)
    if name == column_options.target:
        return "target"
    if name == column_options.test_column:
        return "test"
    if name in column_options.group_columns and (is_dropped or not is_explicit_feature):
        return "group"
    if is_dropped:
        return "dropped"
    if name in column_options.extraction_sources and not is_explicit_feature:
        return "extracted"
    if not len(raw_column.values):
        return "empty"
    if is_explicit_feature or not column_options.options.checks:
        return "feature"
    checked_name = "unnamed" if name in raw_table.unnamed_columns else name
    return "identifier" if is_identifier(checked_name, raw_column) else "feature"

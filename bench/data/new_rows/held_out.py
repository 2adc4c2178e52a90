"""Loading and validation of test sets: an external file, held-out sites or a later period."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.cohort import Cohort
from bench.data.connected_groups import merge_group_codes
from bench.data.diagnostics import DataDiagnostics, DataError
from bench.data.inference.column_summary import summarize_values
from bench.data.inference.identifiers import is_identifier, needs_fill_down
from bench.data.inference.non_data_rows import find_non_data_lines
from bench.data.new_rows.reading import load_new_table, parse_new_table, validate_required_columns
from bench.data.options import GroupPattern, NewFileOptions, Validation
from bench.data.parsing.names import resolve_name
from bench.data.parsing.table import DeriveFunction, ParsedTable
from bench.data.raw_table import RawTable
from bench.data.schema import ColumnSchema, Schema
from bench.data.validation.cells import check_cell_values
from bench.data.validation.distribution_shift import HeldOutRows, check_test_set
from bench.data.validation.duplicates import encode_equal_rows
from bench.data.validation.subjects import find_subject_id_candidates
from bench.errors import InputError


def read_external_file(
    test: Validation,
    schema: Schema,
    derive: DeriveFunction | None,
    subgroup_columns: Sequence[str],
    diagnostics: DataDiagnostics,
) -> ParsedTable:
    """Parse and validate the file `test.path` with the schema of the primary file.

    Raises:
        InputError: If the file cannot be read, lacks a column or has no usable row.
    """
    assert test.path
    names = _list_required_names(schema, subgroup_columns)
    raw_table = load_external_table(test, test.path, schema, names)
    return parse_external_table(raw_table, test, schema, derive, subgroup_columns, diagnostics)


def load_external_table(
    options: NewFileOptions, path: Path, schema: Schema, required_names: list[str]
) -> RawTable:
    """Read `path` under the names of `schema`, or raise `InputError` at the key of `options`."""
    try:
        raw_table = load_new_table(path, schema, options)
        validate_required_columns(raw_table, schema, required_names, type(options))
    except InputError as error:
        is_located = options.suite_key in error.key
        error_path = error.key if is_located else (options.suite_key, "path")
        raise InputError(str(error), error_path) from None
    return raw_table


def parse_external_table(
    raw_table: RawTable,
    options: NewFileOptions,
    schema: Schema,
    derive: DeriveFunction | None,
    subgroup_columns: Sequence[str],
    diagnostics: DataDiagnostics,
) -> ParsedTable:
    """Parse and validate the result of `load_external_table`.

    The schema of the result also has the file's additional columns and the keys of its `group`.

    Raises:
        InputError: If the file has no usable row.
    """
    error_path = (options.suite_key, "path")
    file_diagnostics = DataDiagnostics()
    summary_words, non_data_lines = find_non_data_lines(
        raw_table, schema.layout.target, file_diagnostics
    )
    # The suite already skips a units row on the same line of the primary file.
    skipped_lines = [*schema.layout.skip_lines, *options.skip_lines]
    if set(non_data_lines) <= set(skipped_lines):
        file_diagnostics.errors.clear()
    layout = schema.layout.model_copy(update={"skip_lines": [*skipped_lines, *non_data_lines]})
    file_schema = _add_file_columns(schema, raw_table, options).model_copy(
        update={"layout": layout, "summary_words": summary_words}
    )
    table = parse_new_table(raw_table.clear_lines(non_data_lines), file_schema, derive, options)
    if not table.row_filter.included_mask.any():
        raise InputError(f"{raw_table.name} has no rows that can be used.", error_path)
    required_names = _list_required_names(schema, subgroup_columns)
    check_cell_values(
        table, [name for name in required_names if name in table.columns], file_diagnostics
    )
    rows = HeldOutRows(
        raw_table.name,
        lambda name: table.get_parsed_column(name).row_values,
        lambda row_index: raw_table.format_location(table.source_row_indices[row_index]),
        is_separate_file=True,
        options=type(options),
    )
    check_test_set(rows, _list_model_columns(schema), file_diagnostics)
    for key in schema.groups:
        if key.column not in table.columns and options.group is None:
            file_diagnostics.add_warning(
                f"The {options.row_noun} file lacks {{}}, so each of its rows is taken for "
                "another subject.",
                key.column,
            )
    if options.group is None and not file_diagnostics.errors:
        _check_file_subjects(table, schema, options, file_diagnostics)
    # The fixes of `bench init` would change the primary file too.
    file_diagnostics.errors = [
        DataError(data_error.message, error_path) for data_error in file_diagnostics.errors
    ]
    diagnostics.merge_diagnostics(file_diagnostics)
    return table


def _list_model_columns(schema: Schema) -> list[ColumnSchema]:
    columns = schema.columns_by_name.values()
    return [column for column in columns if column.role in ("feature", "target")]


def _list_required_names(schema: Schema, subgroup_columns: Sequence[str]) -> list[str]:
    model_names = [column.name for column in _list_model_columns(schema)]
    return [*model_names, *schema.keep, *subgroup_columns]


def check_held_out_rows(
    cohort: Cohort, test_masks: dict[str, np.ndarray], diagnostics: DataDiagnostics
) -> None:
    """Validate each test set of the primary file, by name, against the rows outside it."""
    for column in cohort.schema.get_columns_by_role("feature"):
        error_count = len(diagnostics.errors)
        for rows, training_column in _iter_test_sets(cohort, column, test_masks):
            check_test_set(rows, [training_column], diagnostics)
            # One deviating site makes the other sites deviate from their training rows too.
            if len(diagnostics.errors) > error_count:
                break


def _iter_test_sets(
    cohort: Cohort, column: ColumnSchema, test_masks: dict[str, np.ndarray]
) -> Iterator[tuple[HeldOutRows, ColumnSchema]]:
    """Yield each test set, smallest first, and `column` with the summary of its training rows."""
    values = cohort.get_values(column.name)

    def select_rows(name: str, row_indices: np.ndarray) -> HeldOutRows:
        return HeldOutRows(
            name,
            lambda _: values[row_indices],
            lambda index: cohort.format_location(row_indices[index]),
            is_separate_file=False,
        )

    for name, test_mask in sorted(test_masks.items(), key=lambda entry: entry[1].sum()):
        rows = select_rows(name, np.flatnonzero(test_mask))
        yield rows, column.model_copy(update=summarize_values(values[~test_mask], column))


def _add_file_columns(schema: Schema, raw_table: RawTable, options: NewFileOptions) -> Schema:
    """Return `schema` with the columns that only `raw_table` has, and the keys of its `group`."""
    error_path = (options.suite_key, "group")
    keys = [
        GroupPattern(
            column=resolve_name(
                options.rename.get(key.column, key.column), raw_table.columns, error_path
            ),
            pattern=key.pattern,
        )
        for key in options.group_keys
    ]
    group_names = {key.column for key in keys}
    known_names = schema.columns_by_name
    columns = [
        ColumnSchema(
            name=name,
            role="identifier" if is_identifier(name, raw_column) else "dropped",
            fill_down=name in group_names and needs_fill_down(raw_column),
        )
        for name, raw_column in raw_table.columns.items()
        if name not in known_names
    ]
    groups = [*schema.groups, *(key for key in keys if key not in schema.groups)]
    return schema.model_copy(update={"columns": [*schema.columns, *columns], "groups": groups})


def _check_file_subjects(
    table: ParsedTable, schema: Schema, options: NewFileOptions, diagnostics: DataDiagnostics
) -> None:
    """Record an error if a column that only the external file has identifies repeated subjects."""
    if table.columns.keys() <= schema.columns_by_name.keys() or schema.target is None:
        return
    cohort = Cohort([table])
    X = cohort.features
    y = pd.factorize(cohort.get_values(schema.target.name))[0]
    keys = [key for key in schema.groups if key.column in table.columns]
    groups = merge_group_codes([np.arange(len(X)), *map(cohort.compute_group_codes, keys)])
    candidates, _ = find_subject_id_candidates(cohort, X, y, encode_equal_rows(X, y), groups, None)
    for candidate in candidates:
        if (key := candidate.key).column not in schema.columns_by_name:
            group = key.model_dump() if key.pattern else key.column
            diagnostics.add_error(
                f"{table.raw_table.name}: {candidate.reason}, so the rows are not independent and "
                f"intervals would be too narrow. Under `{options.suite_key}`, set "
                f"`group: {group!r}`, or `group: none` if the rows are independent.".replace(
                    "\\\\", "\\"
                ),
                "test",
            )

"""Loading of a source cohort: real rows that are added to a dataset's training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.data.cohort import Cohort
from bench.data.connected_groups import merge_group_codes
from bench.data.diagnostics import DataDiagnostics, DataError, format_messages
from bench.data.grouping import is_site_name
from bench.data.inference.identifiers import is_subject_id_name
from bench.data.loading import LoadResult
from bench.data.new_rows.held_out import (
    load_external_table,
    parse_external_table,
)
from bench.data.new_rows.reading import list_absent_columns
from bench.data.options import GroupPattern, SourceOptions
from bench.data.parsing.names import format_quoted_list, resolve_name
from bench.data.parsing.table import ParsedTable, apply_schema
from bench.data.raw_table import RawTable
from bench.data.schema import Schema
from bench.data.tabular_data import TabularData
from bench.data.validation.cells import check_cell_values
from bench.data.validation.censored_values import check_censored_values
from bench.data.validation.duplicates import encode_equal_rows, find_duplicates
from bench.data.validation.outliers import check_outliers
from bench.data.validation.subjects import find_subject_id_candidates
from bench.errors import InputError
from bench.text import format_count

_KEY = SourceOptions.suite_key


def read_source(dataset: TabularData, options: SourceOptions) -> TabularData:
    """Read the source that `options` names, with the features and classes of `dataset`.

    A feature that the source lacks is missing in every row. No row of the result belongs to a
    subject of `dataset`, whether among its training rows or its test rows.

    Raises:
        InputError: The source cannot be read, has data errors or has no usable row.
    """
    assert dataset.origin and dataset.schema
    cohort = LoadResult(*dataset.origin).cohort
    # The column that selects the test rows has no meaning in a source.
    schema = _drop_columns(
        cohort.schema, [column.name for column in cohort.schema.get_columns_by_role("test")]
    )
    diagnostics = DataDiagnostics()
    read_rows = _read_file if options.path else _read_other_sites
    table = read_rows(dataset, cohort, schema, options, diagnostics)
    censoring_options = dataset.origin.options.model_copy(update={"subgroups": []})
    check_censored_values(table, censoring_options, diagnostics)
    check_outliers(table, diagnostics)
    _raise_errors(diagnostics)
    labels = table.get_parsed_column(dataset.target).row_values
    table.exclude_rows(~pd.Index(labels).isin(dataset.classes), "of other classes")
    groups = _exclude_shared_subjects(cohort, table, options)
    if not len(groups):
        raise InputError("the source has no row of a subject outside the dataset.", (_KEY,))
    features = table.features
    absent_names = [name for name in dataset.X if name not in features]
    if absent_names and options.path:
        diagnostics.add_warning(
            "The source lacks {}, which is treated as missing. If it has another name there, set "
            "`rename`.",
            *absent_names,
        )
    absent_columns = dataset.X[absent_names].iloc[:0].reindex(features.index)
    labels = table.get_parsed_column(dataset.target).row_values
    return TabularData(
        X=pd.concat([features, absent_columns], axis=1)[dataset.X.columns],
        y=pd.Index(dataset.classes).get_indexer(np.asarray(labels)),
        classes=dataset.classes,
        target=dataset.target,
        source_row_indices=table.source_row_indices,
        groups=groups,
        exclusions=tuple(table.row_filter.exclusions),
        warnings=(*table.raw_table.warnings, *format_messages(diagnostics.warnings)),
    )


def _read_file(
    dataset: TabularData,
    cohort: Cohort,
    schema: Schema,
    options: SourceOptions,
    diagnostics: DataDiagnostics,
) -> ParsedTable:
    assert dataset.origin and options.path
    raw_table = load_external_table(options, options.path, schema, [dataset.target, *schema.keep])
    _validate_distinct_file(raw_table, cohort)
    absent_names = list_absent_columns(raw_table, schema, schema.feature_names)
    schema = _drop_columns(
        schema,
        [
            column.name
            for column in schema.columns
            if column.role == "feature" and column.source_name in absent_names
        ],
    )
    if not dataset.X.columns.isin(schema.feature_names).any():
        raise InputError(
            f"{raw_table.name} has none of the features {format_quoted_list(dataset.X.columns)}. "
            "Match its columns with `rename`.",
            (_KEY, "path"),
        )
    return parse_external_table(raw_table, options, schema, dataset.origin.derive, (), diagnostics)


def _validate_distinct_file(raw_table: RawTable, cohort: Cohort) -> None:
    """Reject a table of the dataset itself, whose frequent rows no duplicate search would flag."""
    for other_table in (table.raw_table for table in cohort.parsed_tables):
        if raw_table.columns.keys() == other_table.columns.keys() and all(
            np.array_equal(column.codes, other_table.columns[name].codes)
            and column.text.equals(other_table.columns[name].text)
            for name, column in raw_table.columns.items()
        ):
            raise InputError(
                f"{raw_table.name} has the same rows as the dataset's {other_table.name}. To use "
                "the file's other sites, set `by` in place of `path`.",
                (_KEY, "path"),
            )


def _read_other_sites(
    dataset: TabularData,
    cohort: Cohort,
    schema: Schema,
    options: SourceOptions,
    diagnostics: DataDiagnostics,
) -> ParsedTable:
    """Return the rows of the primary file that fail only the `keep` condition on `options.by`."""
    assert dataset.origin and options.by
    name = resolve_name(options.by, schema.columns_by_name, (_KEY, "by"))
    if name not in schema.keep:
        raise InputError(
            f"`by: {name}` takes the rows that the dataset's `keep` excludes, but `keep` has no "
            f"condition on {name!r}. Add one, as in `keep: {{{name}: [north]}}`.",
            (_KEY, "by"),
        )
    raw_table = cohort.primary_table.raw_table
    derive = dataset.origin.derive
    local_table = apply_schema(schema, raw_table, derive)
    conditions = {key: condition for key, condition in schema.keep.items() if key != name}
    schema = _drop_columns(schema, [name]).model_copy(update={"keep": conditions})
    table = apply_schema(schema, raw_table, derive)
    table.row_filter.included_mask &= ~local_table.row_filter.included_mask
    table = ParsedTable(schema, raw_table, table.row_filter, table.raw_columns)
    if not table.row_filter.included_mask.any():
        raise InputError(f"the dataset's `keep` excludes no row by {name!r}.", (_KEY, "by"))
    # The dataset reports the other exclusions, which cover its whole file.
    table.row_filter.excluded_counts.clear()
    # Within one file, other levels and ranges are attributes of a site, not other codes or units.
    check_cell_values(table, [*schema.feature_names, *conditions], diagnostics)
    return table


def _exclude_shared_subjects(
    dataset_cohort: Cohort, table: ParsedTable, options: SourceOptions
) -> np.ndarray:
    """Exclude or reject the rows of the dataset's subjects, and return the others' group codes."""
    primary_table, *test_tables = dataset_cohort.parsed_tables
    cohort = Cohort([replace(primary_table, schema=table.schema), *test_tables, table])
    is_source = np.arange(sum(cohort.row_counts)) >= sum(dataset_cohort.row_counts)
    identifier_codes, duplicate_codes = _link_rows(cohort)
    links = {"are copies of one record": duplicate_codes}
    if options.in_both != "different_people":
        links = {f"have the same {name!r}": codes for name, codes in identifier_codes} | links
    is_shared = np.zeros(len(is_source), bool)
    for evidence, codes in links.items():
        is_linked = is_source & (codes >= 0) & np.isin(codes, codes[~is_source])
        if is_linked.any() and options.in_both == "stop":
            source_index = int(np.argmax(is_linked))
            dataset_index = int(np.argmax(codes == codes[source_index]))
            raise InputError(
                f"{cohort.format_location(dataset_index)} and "
                f"{cohort.format_location(source_index)} {evidence}. In all, the source shares "
                f"{format_count(len(np.unique(codes[is_linked])), 'subject')} with the dataset, "
                "who would be both trained and tested on. Under `params`, set `in_both: leave_out` "
                "to exclude their source rows, or `in_both: different_people` if equal identifiers "
                "are not the same people.",
                (_KEY,),
            )
        is_shared |= is_linked
    all_codes = [duplicate_codes, *(codes for _, codes in identifier_codes)]
    groups = merge_group_codes([codes[is_source] for codes in all_codes])
    # A shared record also identifies the other source rows of its subject.
    is_excluded = np.isin(groups, groups[is_shared[is_source]])
    table.exclude_rows(is_excluded, "of subjects who are also in the dataset")
    return groups[~is_excluded]


def _link_rows(cohort: Cohort) -> tuple[list[tuple[str, np.ndarray]], np.ndarray]:
    """Return the row codes of each subject identifier, declared or not, and those of duplicates."""
    assert cohort.schema.target
    X = cohort.features
    y = pd.factorize(cohort.get_values(cohort.schema.target.name))[0]
    row_indices = np.arange(len(X))
    equal_row_codes = encode_equal_rows(X, y)
    identifier_codes = [
        (key.column, cohort.compute_group_codes(key))
        for key in cohort.schema.groups
        if not is_site_name(key.column)
    ]
    # The search below omits the other files' own columns, and all under `checks: false`.
    group_names = {key.column for key in cohort.schema.groups}
    identifier_codes += [
        (name, cohort.compute_group_codes(GroupPattern(column=name, pattern=None)))
        for name, column in cohort.schema.columns_by_name.items()
        if column.role in ("identifier", "dropped")
        and name not in group_names
        and is_subject_id_name(name)
        and any(name in table.raw_columns for table in cohort.parsed_tables)
    ]

    def merge_identifiers() -> np.ndarray:
        return merge_group_codes([row_indices, *(codes for _, codes in identifier_codes)])

    candidates, _ = find_subject_id_candidates(
        cohort, X, y, equal_row_codes, merge_identifiers(), None
    )
    identifier_codes += [(candidate.key.column, candidate.codes) for candidate in candidates]
    duplicate_codes = find_duplicates(X, y, equal_row_codes, merge_identifiers())
    return identifier_codes, row_indices if duplicate_codes is None else duplicate_codes


def _drop_columns(schema: Schema, names: Sequence[str]) -> Schema:
    return schema.replace_fields({name: {"role": "dropped"} for name in names})


def _raise_errors(diagnostics: DataDiagnostics) -> None:
    """Raise the errors at the source's parameters, since the dataset's own keys are valid."""
    diagnostics.errors = [DataError(error.message, (_KEY,)) for error in diagnostics.errors]
    diagnostics.raise_errors()

"""The loader for built-in and user tables: infer a schema, apply it and validate the result."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.cohort import Cohort
from bench.data.column_display import resolve_column_labels, resolve_level_orders
from bench.data.diagnostics import DataDiagnostics, format_messages
from bench.data.formats import load_raw_table
from bench.data.grouping import build_grouping
from bench.data.inference import infer_schema
from bench.data.inference.column_summary import add_column_summaries
from bench.data.missing_counts import count_values_made_missing
from bench.data.new_rows.held_out import check_held_out_rows, read_external_file
from bench.data.options import TableOptions
from bench.data.parsing.classes import find_class_positions, resolve_classes
from bench.data.parsing.names import format_quoted_list, lookup_name, resolve_name
from bench.data.parsing.table import DeriveFunction, apply_schema
from bench.data.raw_table import RawTable
from bench.data.schema import ColumnRole
from bench.data.strata import (
    build_subgroup_masks,
    compute_sites,
    compute_test_mask,
    mask_private_sites,
)
from bench.data.tabular_data import TableOrigin, TabularData
from bench.data.validation.cells import check_cell_values, check_columns
from bench.data.validation.censored_values import check_censored_values
from bench.data.validation.labels import check_labels, check_split_records
from bench.data.validation.leakage import check_target_leakage
from bench.data.validation.outliers import check_outliers
from bench.errors import InputError

UNUSED_REASON_BY_ROLE: dict[ColumnRole, str] = {
    "identifier": "identifiers",
    "empty": "empty",
    "dropped": "left out by the suite",
    "extracted": "replaced by the parts taken from them",
    "group": "used to keep rows together",
    "test": "used to choose the test rows",
}


def read_table(
    source: Path | pd.DataFrame, options: TableOptions, derive: DeriveFunction | None = None
) -> TabularData:
    """Load and validate a dataset.

    Args:
        source: The file path or DataFrame.
        options: The suite's options for the dataset.
        derive: The dataset's function that adds or replaces columns.

    Raises:
        InputError: If the source cannot be read or has unresolved data errors.
    """
    return LoadResult(source, options, derive).to_tabular_data()


def _find_default_target(
    raw_table: RawTable, options: TableOptions, diagnostics: DataDiagnostics
) -> str | None:
    if options.checks or not (name := raw_table.conventional_target):
        return raw_table.declared_target
    diagnostics.add_note(f"The last attribute, {name!r}, is the target. `target` overrides this.")
    return name


class LoadResult:
    """A loaded table whose data errors are collected in `diagnostics.errors` instead of raised."""

    def __init__(
        self,
        source: Path | pd.DataFrame,
        options: TableOptions,
        derive: DeriveFunction | None = None,
    ) -> None:
        self.origin = TableOrigin(source, options, derive)
        self.diagnostics = diagnostics = DataDiagnostics()
        raw_table = load_raw_table(source, options)
        if options.target is None:
            target_name = _find_default_target(raw_table, options, diagnostics)
            options = options.model_copy(update={"target": target_name})
        schema, raw_table = infer_schema(raw_table, options, derive, diagnostics)
        if options.order is None and (
            class_order := raw_table.ordered_levels.get(schema.layout.target or "")
        ):
            options = options.model_copy(update={"order": class_order})
        self.options = options
        parsed_table = apply_schema(schema, raw_table, derive)
        check_labels(parsed_table, options, diagnostics)
        parsed_table = add_column_summaries(parsed_table)
        schema = parsed_table.schema
        check_split_records(parsed_table, diagnostics)
        check_columns(parsed_table, options, diagnostics)
        subgroup_columns = [
            lookup_name(name, parsed_table.columns) or name for name, _ in options.subgroup_cuts
        ]
        used_columns = [
            name
            for name, column in parsed_table.columns.items()
            if column.role in ("feature", "test")
        ]
        check_cell_values(
            parsed_table, [*used_columns, *schema.keep, *subgroup_columns], diagnostics
        )
        check_censored_values(parsed_table, options, diagnostics)
        check_outliers(parsed_table, diagnostics)
        self.cohort = Cohort([parsed_table])
        if options.test and options.test.path:
            external_table = read_external_file(
                options.test, schema, derive, subgroup_columns, diagnostics
            )
            schema = schema.model_copy(update={"groups": external_table.schema.groups})
            parsed_table.schema = schema
            check_censored_values(external_table, options, diagnostics)
            check_outliers(external_table, diagnostics)
            self.cohort.parsed_tables.append(external_table)

        self.grouping = build_grouping(self.cohort, options, diagnostics)
        self.sites = self._compute_public_sites()
        if options.test and options.test.by:
            check_held_out_rows(self.cohort, self._build_test_masks(), diagnostics)
        self.X = self.cohort.features
        self.labels: pd.Categorical | None = None
        self.positive: str | None = None
        if target := schema.target:
            labels = pd.Categorical(self.cohort.get_values(target.name))
            classes, self.positive = resolve_classes(labels, target, options, diagnostics)
            self.labels = labels.set_categories(classes)
            check_target_leakage(
                self.X,
                self.labels.codes,
                schema,
                self.grouping.subject_id_columns,
                diagnostics,
                self.grouping.subject_codes,
            )
        self.schema = self.grouping.suppress_private_levels(schema, self.X)

    def _compute_public_sites(self) -> pd.Categorical | None:
        if (sites := compute_sites(self.cohort, self.options.test)) is None:
            return None
        return mask_private_sites(sites, self._are_sites_subjects, self.grouping.subject_codes)

    @property
    def _are_sites_subjects(self) -> bool:
        (column,) = self.cohort.schema.get_columns_by_role("test")
        return column.name in self.grouping.private_columns

    def _build_test_masks(self) -> dict[str, np.ndarray]:
        """Return the rows of each test set of `test.by`, by a publishable name."""
        if (test_mask := compute_test_mask(self.cohort, self.options.test)) is not None:
            return {"the test rows": test_mask}
        if self.sites is None or self._are_sites_subjects:  # One subject's rows are no sample.
            return {}
        return {f"site {site}": self.sites == site for site in self.sites.categories}

    @property
    def unused_columns(self) -> dict[str, tuple[str, ...]]:
        """The names of the columns that are not features, by reason."""
        columns_by_reason = {
            reason: self.schema.get_columns_by_role(role)
            for role, reason in UNUSED_REASON_BY_ROLE.items()
        }
        return {
            reason: tuple(column.name for column in columns)
            for reason, columns in columns_by_reason.items()
            if columns
        }

    @property
    def notes(self) -> list[str]:
        """The notes from reading, inference and validation."""
        table_notes = [
            note
            for parsed_table in self.cohort.parsed_tables
            for note in parsed_table.raw_table.notes
        ]
        if identifiers := self.unused_columns.get("identifiers"):
            table_notes.append(
                f"Not used as features, since they identify rows: "
                f"{format_quoted_list(identifiers)}. `allow` "
                "overrides this."
            )
        return [*dict.fromkeys(table_notes), *format_messages(self.diagnostics.notes)]

    @property
    def warnings(self) -> list[str]:
        """The warnings from reading, inference and validation."""
        table_warnings = [
            warning
            for parsed_table in self.cohort.parsed_tables
            for warning in parsed_table.raw_table.warnings
        ]
        return [*dict.fromkeys(table_warnings), *format_messages(self.diagnostics.warnings)]

    def to_tabular_data(self) -> TabularData:
        """Build the dataset, or raise `InputError` if it has no target or has data errors."""
        if self.labels is None or (target := self.schema.target) is None:
            raise InputError("name the column to predict with `target`.", key=("target",))
        self.diagnostics.raise_errors()
        test = self.options.test
        grouping = self.grouping
        if test and test.by:
            test = test.model_copy(
                update={"by": resolve_name(test.by, self.schema.columns_by_name, ("test",))}
            )
        return TabularData(
            X=self.X,
            y=self.labels.codes.astype(np.int64),
            classes=tuple(self.labels.categories),
            target=target.name,
            source_row_indices=self.cohort.source_row_indices,
            positive=self.positive,
            ordered=self.options.order is not None,
            class_positions=find_class_positions(
                list(self.labels.categories), target, self.options.order
            ),
            groups=grouping.groups,
            grouping_description=grouping.description,
            groups_are_subjects=grouping.groups_are_subjects,
            validation=test,
            test_mask=compute_test_mask(self.cohort, test),
            sites=self.sites,
            subgroups=build_subgroup_masks(
                self.cohort, self.options, grouping.private_columns, grouping.subject_codes
            ),
            private_columns=tuple(name for name in grouping.private_columns if name in self.X),
            schema=self.schema,
            origin=self.origin,
            date_columns=tuple(
                column.name
                for column in self.schema.get_columns_by_role("feature")
                if column.kind == "date"
            ),
            exclusions=tuple(self.cohort.exclusions),
            is_checked=self.options.checks,
            values_made_missing=count_values_made_missing(self.cohort, self.options),
            excluded_counts=tuple(
                table.row_filter.excluded_counts for table in self.cohort.parsed_tables
            ),
            column_labels=resolve_column_labels(self.cohort.primary_table, self.options),
            level_orders=resolve_level_orders(self.cohort.primary_table, self.X, self.options),
            anticipated_auc=self.options.anticipated_auc,
            unused_columns=self.unused_columns,
            notes=tuple(self.notes),
            warnings=tuple(self.warnings),
        )

"""Checks for bounds that misclassify censored values such as <5, which is parsed as 5."""

import numpy as np

from bench.data.diagnostics import DataDiagnostics
from bench.data.options import Range, TableOptions
from bench.data.parsing.column import parse_option_value
from bench.data.parsing.names import lookup_name
from bench.data.parsing.table import ParsedTable
from bench.data.parsing.text import match_pattern


def check_censored_values(
    parsed_table: ParsedTable, options: TableOptions, diagnostics: DataDiagnostics
) -> None:
    """Record an error if a `keep` or `subgroups` bound may misclassify a censored value."""
    ranges = [("keep", name, condition) for name, condition in parsed_table.schema.keep.items()]
    for name, cuts in options.subgroup_cuts:
        column_name = lookup_name(name, parsed_table.columns) or name
        ranges += [("subgroups", column_name, Range(min=cut, max=None)) for cut in cuts]
    for option_key, name, bounds in ranges:
        column = parsed_table.columns[name]
        raw_column = parsed_table.raw_columns[name]
        if column.kind != "numeric" or not isinstance(bounds, Range):
            continue
        if not raw_column.numbers.is_censored.any():
            continue
        numeric_values = raw_column.numbers.to_floats(column.decimal, column.unit)
        is_misclassified = np.zeros(len(numeric_values), dtype=bool)
        if (
            bounds.min is not None
            and (lower_bound := parse_option_value(bounds.min, column, option_key)) > 0
        ):
            is_misclassified |= match_pattern(raw_column.text, "^[<≤]") & (
                numeric_values >= lower_bound
            )
        if bounds.max is not None:
            is_misclassified |= match_pattern(raw_column.text, r"^[>≥]|\+$") & (
                numeric_values == parse_option_value(bounds.max, column, option_key)
            )
        if (is_misclassified := is_misclassified & raw_column.numbers.is_censored).any():
            row_index = int(np.argmax(raw_column.expand_to_rows(is_misclassified, False)))
            diagnostics.add_error(
                f"{parsed_table.raw_table.format_location(row_index)}: "
                f"{name} is {raw_column.text[raw_column.codes[row_index]].as_py()!r} "
                f"here, which may not be {bounds}, "
                f"as `{option_key}` would take it to be. Give such "
                "results a value with `recode`, or move the bound.",
                option_key,
            )

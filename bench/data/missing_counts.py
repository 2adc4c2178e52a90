"""Counts of the feature values that the suite's keys made missing, for the methods text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.data.cohort import Cohort
from bench.data.inference.settings import ColumnOptions
from bench.data.options import TableOptions
from bench.data.parsing.column import parse_column, preprocess_column
from bench.data.raw_table import RawColumn
from bench.data.schema import ColumnSchema

# Each suite key and its schema field, in the order in which parsing applies them.
_FIELD_BY_KEY = {
    "recode": "recode",
    "missing": "missing",
    "numeric": "words_are_missing",
    "plausible": "plausible",
}


def count_values_made_missing(cohort: Cohort, options: TableOptions) -> dict[str, dict[str, int]]:
    """Return, by suite key and then by feature, the number of values that the key made missing.

    Only included rows count. A value counts once, for the first key that removes it.
    """
    column_options = ColumnOptions(options, list(cohort.schema.columns_by_name))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for parsed_table in cohort.parsed_tables:
        # A column that a dataset derives is not in the raw table.
        sources = {**parsed_table.raw_columns, **parsed_table.raw_table.columns}
        for name, column in parsed_table.columns.items():
            if column.role not in ("feature", "empty", "extracted"):
                continue
            source = (
                parsed_table.raw_columns[column.extract.column] if column.extract else sources[name]
            )
            declared_codes = column_options.build_column_schema(name).missing
            for key, removed_mask in _iter_removed_masks(source, column, declared_codes):
                if count := int(removed_mask[parsed_table.row_filter.included_mask].sum()):
                    counts[key][name] += count
    return {key: dict(counts[key]) for key in _FIELD_BY_KEY if key in counts}


def _iter_removed_masks(
    source: RawColumn, column: ColumnSchema, declared_codes: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Enable the column's rules one by one, and yield each key with the rows that it blanks."""
    disabled_fields: dict[str, Any] = {
        "recode": {},
        "missing": [code for code in column.missing if code not in declared_codes],
        "words_are_missing": False,
        "plausible": None,
    }
    keys = [
        key
        for key, field in _FIELD_BY_KEY.items()
        if getattr(column, field) != disabled_fields[field]
    ]

    def compute_present_mask() -> np.ndarray:
        partial_column = column.model_copy(
            update=disabled_fields | {"blank": None, "kind": column.kind or "categorical"}
        )
        parsed_column = parse_column(preprocess_column(source, partial_column), partial_column)
        is_unparsable = parsed_column.raw_column.expand_to_rows(parsed_column.is_unparsable, False)
        return np.asarray(~pd.isna(parsed_column.row_values) | is_unparsable)

    if not keys:
        return
    was_present = compute_present_mask()
    for key in keys:
        del disabled_fields[_FIELD_BY_KEY[key]]
        is_present = compute_present_mask()
        yield key, was_present & ~is_present
        was_present = is_present

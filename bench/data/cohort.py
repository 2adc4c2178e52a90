"""The included rows of the primary table, followed by those of the external test file."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bench.data.connected_groups import encode_group_keys
from bench.data.options import GroupPattern
from bench.data.parsing.column import preprocess_column
from bench.data.parsing.table import ParsedTable
from bench.data.schema import ColumnSchema, Schema


@dataclass
class Cohort:
    """A row-wise concatenation of the primary table and any tables that use its schema."""

    parsed_tables: list[ParsedTable]

    @property
    def primary_table(self) -> ParsedTable:
        """The table that the schema was inferred from."""
        return self.parsed_tables[0]

    @property
    def schema(self) -> Schema:
        """The schema of the primary table."""
        return self.primary_table.schema

    @property
    def row_counts(self) -> list[int]:
        """The number of included rows in each table."""
        return [
            int(parsed_table.row_filter.included_mask.sum()) for parsed_table in self.parsed_tables
        ]

    @property
    def source_row_indices(self) -> np.ndarray:
        """Each row's index among the data rows of its source file."""
        return np.concatenate(
            [parsed_table.source_row_indices for parsed_table in self.parsed_tables]
        )

    @property
    def features(self) -> pd.DataFrame:
        """The feature columns of all included rows."""
        columns = {
            column.name: self.get_values(column.name)
            for column in self.schema.get_columns_by_role("feature")
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(sum(self.row_counts)), copy=False)

    @property
    def exclusions(self) -> list[str]:
        """Descriptions of the excluded rows of all tables."""
        external_exclusions = [
            f"{exclusion} (in {parsed_table.raw_table.name})"
            for parsed_table in self.parsed_tables[1:]
            for exclusion in parsed_table.row_filter.exclusions
        ]
        return self.primary_table.row_filter.exclusions + external_exclusions

    def get_values(self, name: str) -> np.ndarray | pd.Categorical:
        """Return the parsed values of column `name`, one per included row."""
        values_by_table = [
            parsed_table.get_parsed_column(name).row_values for parsed_table in self.parsed_tables
        ]
        if len(values_by_table) == 1:
            return values_by_table[0]
        is_categorical = isinstance(values_by_table[0], pd.Categorical)
        return (
            union_categoricals(values_by_table)
            if is_categorical
            else np.concatenate(values_by_table)
        )

    def compute_group_codes(self, group: GroupPattern, fill_down: bool = False) -> np.ndarray:
        """Return each row's group code, or -1 if its key is missing.

        In a table without the column, each row is a group of its own.
        """
        column = ColumnSchema(name=group.column, fill_down=fill_down)
        has_column = [group.column in table.raw_columns for table in self.parsed_tables]
        raw_columns = [
            preprocess_column(table.raw_columns[group.column], column).select_rows(
                table.row_filter.included_mask
            )
            for table in compress(self.parsed_tables, has_column)
        ]
        key_codes = encode_group_keys(raw_columns, group)
        has_key = np.repeat(has_column, self.row_counts)
        codes = key_codes.max(initial=-1) + np.cumsum(~has_key)
        codes[has_key] = key_codes
        return codes

    def pad_codes(self, codes: np.ndarray) -> np.ndarray:
        """Append -1 to `codes` until there is one code per included row."""
        return np.pad(codes, (0, sum(self.row_counts) - len(codes)), constant_values=-1)

    def format_location(self, row_index: int) -> str:
        """Return the file and line of an included row, for messages."""
        table_index = np.searchsorted(np.cumsum(self.row_counts), row_index, side="right")
        parsed_table = self.parsed_tables[table_index]
        return parsed_table.raw_table.format_location(self.source_row_indices[row_index])

    def exclude_rows(self, excluded_mask: np.ndarray, reason: str) -> None:
        """Exclude the rows in `excluded_mask`, which has one entry per included row."""
        for parsed_table, table_mask in zip(
            self.parsed_tables, np.split(excluded_mask, self.row_counts[:1]), strict=False
        ):
            parsed_table.exclude_rows(table_mask, reason)

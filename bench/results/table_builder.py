"""Incremental construction of result tables, without a DataFrame for each chunk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bench.results.schema import TABLE_SCHEMAS, Column, ColumnType


class ResultTableBuilder:
    """An accumulator of row chunks for each result table."""

    def __init__(self) -> None:
        self._chunks: dict[str, list[tuple[int, Mapping[str, Any]]]] = {
            name: [] for name in TABLE_SCHEMAS
        }

    def add_rows(self, table_name: str, columns: Mapping[str, Any]) -> None:
        """Append rows. Each column is an array or a scalar for all rows; omitted ones are empty."""
        if columns:
            row_count = next((len(values) for values in columns.values() if np.ndim(values)), 1)
            self._chunks[table_name].append((row_count, columns))

    def build_table(self, table_name: str, *extra_float_columns: str) -> pd.DataFrame:
        """Build the result table `table_name`, with `extra_float_columns` appended."""
        extra_columns = [Column(name, ColumnType.FLOAT) for name in extra_float_columns]
        columns = TABLE_SCHEMAS[table_name].columns + extra_columns
        return pd.DataFrame(
            {column.name: self.build_column(table_name, column) for column in columns}, copy=False
        )

    def build_column(self, table_name: str, column: Column) -> pd.Series:
        """Build one column of the rows of `table_name`. Its schema need not list `column`."""
        chunks = self._chunks[table_name]
        is_text = column.type is ColumnType.TEXT
        values = np.empty(sum(row_count for row_count, _ in chunks), object if is_text else float)
        start = 0
        for row_count, chunk in chunks:
            values[start : start + row_count] = chunk.get(column.name, "" if is_text else np.nan)
            start += row_count
        if column.type is not ColumnType.INTEGER:
            return pd.Series(values, dtype=values.dtype, copy=False)
        is_missing = np.isnan(values)
        integers = np.where(is_missing, 0, values).astype(np.int64)
        return pd.Series(pd.arrays.IntegerArray(integers, is_missing))

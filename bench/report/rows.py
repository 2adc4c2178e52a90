"""Selection of rows from the result tables, which is far cheaper than indexing with pandas."""

from typing import Any

import numpy as np

from bench.results.model import Results


class Row(dict[str, Any]):
    """A row of a result table, whose cells are also attributes. `train_rows` is 0 for all rows."""

    def __getattr__(self, column: str) -> Any:
        if column not in self:
            raise AttributeError(f"the row has no column {column!r}")
        return self[column]

    @property
    def method_key(self) -> tuple[str, str]:
        """The augmenter and the amount."""
        return self["augmenter"], self["amount"]


class ResultRows:
    """The rows of each table of one run."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._arrays: dict[str, tuple[list[str], np.ndarray]] = {}

    def select(self, table_name: str, **cells: Any) -> list[Row]:
        """Return the rows that have `cells`, ignoring the columns that the table lacks.

        A list selects any of its values, and orders the rows; earlier keywords take precedence.
        """
        columns, array = self._get_array(table_name)
        indices = np.arange(len(array))
        for column, value in reversed(cells.items()):
            if column in columns:
                values = array[indices, columns.index(column)]
                levels = dict.fromkeys(value) if isinstance(value, list) else [value]
                indices = np.concatenate([indices[:0], *(indices[values == x] for x in levels)])
        return [Row(zip(columns, row, strict=True)) for row in array[indices].tolist()]

    def _get_array(self, table_name: str) -> tuple[list[str], np.ndarray]:
        if table_name not in self._arrays:
            table = getattr(self._results, table_name)
            columns = list(table)
            array = table.to_numpy(object, copy=True)
            if "train_rows" in columns:
                array[:, columns.index("train_rows")] = table.train_rows.to_numpy(int, na_value=0)
            self._arrays[table_name] = columns, array
        return self._arrays[table_name]

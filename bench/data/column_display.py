"""The labels of columns and the order of their levels in tables. Neither changes a fit."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.data.options import TableOptions
from bench.data.parsing.names import lookup_name, normalize_whitespace, resolve_name
from bench.data.parsing.table import ParsedTable

_NUMBERED_LEVEL = re.compile(
    r"(?P<prefix>\D*?)\s*"
    r"(?:(?P<below><=?|≤|under|below|less than|up to)|(?P<above>>=?|≥|over|above|more than))?\s*"
    r"(?P<number>(?:(?<!\w)-)?\d+(?:\.\d+)?)",
    re.IGNORECASE,
)


def resolve_column_labels(table: ParsedTable, options: TableOptions) -> dict[str, str]:
    """Return the label of each labeled column: from `column_labels`, or else from the file."""
    labels = table.raw_table.column_labels | {
        resolve_name(name, table.columns, ("column_labels", name)): label
        for name, label in options.column_labels.items()
    }
    labels = {name: normalize_whitespace(label) for name, label in labels.items()}
    label_counts = pd.Series(labels, dtype=object).value_counts()
    return {
        name: label if label_counts[label] == 1 else f"{label} ({name})"
        for name, label in labels.items()
        if label and name in table.columns
    }


def resolve_level_orders(
    table: ParsedTable, X: pd.DataFrame, options: TableOptions
) -> dict[str, list[str]]:
    """Return all levels of each categorical column of `X`, in display order.

    The order is that of `level_order`, then the one that the file declares, then that of the
    numbers in the levels.

    Raises:
        InputError: `level_order` names an unknown column or level.
    """
    requested_orders = {
        resolve_name(name, table.columns, ("level_order", name)): levels
        for name, levels in options.level_order.items()
    }
    orders = {}
    for name, column in X.select_dtypes("category").items():
        levels = column.cat.categories.tolist()
        requested_levels = [
            resolve_name(level, levels, ("level_order", name), f"level of {name!r} named")
            for level in requested_orders.get(name, ())
        ]
        declared_levels = [lookup_name(text, levels) for text in _get_declared_order(table, name)]
        ordered_levels = [*requested_levels, *filter(None, declared_levels), *sort_levels(levels)]
        orders[name] = list(dict.fromkeys(ordered_levels))
    return orders


def _get_declared_order(table: ParsedTable, name: str) -> list[str]:
    """Return an ordered category's levels, or value labels in the order of their codes."""
    raw_column = table.raw_table.columns.get(name)
    if raw_column is not None and raw_column.is_text and raw_column.stored_numbers is not None:
        return raw_column.values.take(np.argsort(raw_column.stored_numbers)).to_pylist()
    return table.raw_table.ordered_levels.get(name, [])


def sort_levels(levels: Sequence[str]) -> list[str]:
    """Sort levels such as "<10", "10-19" and "100+" by their first number; others come last."""
    matches = {level: _NUMBERED_LEVEL.match(level) for level in levels}
    if sum(match is not None for match in matches.values()) < 2:
        return list(levels)

    def get_sort_key(level: str) -> tuple[bool, str, float, int]:
        if (match := matches[level]) is None:
            return True, "", math.inf, 0
        side = bool(match["above"]) - bool(match["below"])
        return False, match["prefix"].casefold(), float(match["number"]), side

    return sorted(levels, key=get_sort_key)

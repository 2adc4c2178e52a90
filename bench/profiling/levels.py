"""The columns and the levels that a shareable file may describe."""

import numpy as np
import pandas as pd

from bench.data.tabular_data import TabularData
from bench.profiling.binning import MIN_CELL_COUNT, count_subjects, select_frequent_levels

MAX_COLUMNS = 200
MAX_LEVELS = 12
MAX_DISCRETE_VALUES = 3


def list_disclosable_levels(
    data: TabularData, min_count: int = MIN_CELL_COUNT
) -> dict[str, list[str]]:
    """Return, for each categorical column, the levels that a shareable file may name."""
    names = data.X.columns[:MAX_COLUMNS]
    return {
        name: [
            str(level)
            for level in data.X[name].cat.categories[
                select_disclosable_levels(data, data.X[name], min_count)
            ]
        ]
        for name in names
        if isinstance(data.X[name].dtype, pd.CategoricalDtype)
    }


def get_subject_ids(data: TabularData) -> np.ndarray | None:
    """Return the groups if each is one subject, else None: a site contains many subjects."""
    return data.groups if data.groups_are_subjects else None


def select_disclosable_levels(data: TabularData, column: pd.Series, min_count: int) -> np.ndarray:
    """Return the codes of the levels that may be named, in display order."""
    subject_counts = count_subjects(
        column.cat.codes.to_numpy(), len(column.cat.categories), get_subject_ids(data)
    )
    max_level_count = 0 if column.name in data.private_columns else MAX_LEVELS
    codes = select_frequent_levels(subject_counts, max_level_count, min_count)
    levels = column.cat.categories
    ordered_codes = levels.get_indexer(data.level_orders.get(str(column.name), levels))
    return ordered_codes[np.isin(ordered_codes, codes)]

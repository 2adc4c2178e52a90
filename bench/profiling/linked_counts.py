"""Disclosure control across tables: the baseline table, the sites and the subgroups.

Each table suppresses its own small counts. Two tables are linked if they partition the rows so that
their totals determine every cell of the cross-tabulation: by the same column, by nested columns, or
by two sets of cuts. A small cell then follows by subtraction.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bench.data.tabular_data import TabularData
from bench.profiling.binning import MIN_CELL_COUNT, count_subjects
from bench.profiling.disclosure import is_small_count
from bench.profiling.levels import (
    MAX_COLUMNS,
    MAX_DISCRETE_VALUES,
    get_subject_ids,
    list_disclosable_levels,
)

# Empty cells are structural, and so known to a reader, if independent columns would put at least
# this many rows in them.
MIN_EXPECTED_ROWS_IN_EMPTY_CELLS = 5


def find_disclosive_subgroups(
    data: TabularData, test_indices: np.ndarray, min_count: int = MIN_CELL_COUNT
) -> set[str]:
    """Return the sites and subgroups whose counts would reveal a small count with another table.

    Args:
        data: The dataset.
        test_indices: The indices of the rows that a subgroup's counts cover.
        min_count: The smallest count that may be revealed.
    """
    partitions = group_masks_by_column(data.subgroups)
    if data.sites is not None:
        partitions.insert(0, {name: data.sites == name for name in data.sites.categories})
    if not partitions:
        return set()
    is_tested = np.isin(np.arange(len(data.y)), test_indices)
    stratum_codes = 2 * data.y + is_tested
    published_codes = [codes for _, codes in _iter_baseline_partitions(data, min_count)]
    disclosive_names: set[str] = set()
    for masks in partitions:
        codes = np.select(list(masks.values()), list(range(1, len(masks) + 1)))
        if any(
            _are_linked(codes, other_codes)
            and _has_small_cell(data, [codes, other_codes, stratum_codes], min_count)
            for other_codes in published_codes
        ):
            disclosive_names.update(masks)
        else:
            published_codes.append(codes)
    return disclosive_names


def suppress_cohort_linked_counts(
    profile: dict[str, Any], data: TabularData, min_count: int
) -> None:
    """Suppress the counts in `profile` that reveal a small count together with a cohort's counts.

    A feature that is nested in the sites, or in development and validation, is linked to them. The
    size and the class counts of a cohort also follow from other result tables, so the feature's
    own counts are suppressed.
    """
    if not (cohorts := profile["cohorts"]):
        return
    cohort_codes = pd.factorize(
        np.asarray(data.sites if data.test_mask is None else data.test_mask)
    )[0]
    for index, (name, codes) in enumerate(_iter_baseline_partitions(data, min_count)):
        if not _are_linked(cohort_codes, codes):
            continue
        if not _has_small_cell(data, [cohort_codes, codes, data.y], min_count):
            continue
        # The outcome follows the features. The table of sites withholds the same counts.
        del cohorts["columns"][len(profile["columns"]) :]
        class_lines = profile["columns"][index]["lines"]
        for line in class_lines:
            line["counts"][1:] = [None] * len(profile["classes"])
        if _has_small_cell(data, [cohort_codes, codes], min_count):
            for line in [*class_lines, *cohorts["columns"][index]["lines"]]:
                line["counts"] = [None] * len(line["counts"])
            if name in profile["missing"]:
                profile["missing"][name] = None


def _has_small_cell(data: TabularData, partitions: list[np.ndarray], min_count: int) -> bool:
    """Return whether a cell of the cross-tabulation of `partitions` has a small subject count."""
    cell_codes, cells = pd.MultiIndex.from_arrays(partitions).factorize()
    subject_counts = count_subjects(cell_codes, len(cells), get_subject_ids(data))
    return bool(is_small_count(subject_counts, min_count).any())


def group_masks_by_column(subgroup_masks: Mapping[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """Group the masks by column: levels are consecutive and disjoint, so an overlap starts one."""
    columns: list[dict[str, np.ndarray]] = []
    for name, row_mask in subgroup_masks.items():
        if not columns or any(
            (row_mask & earlier_mask).any() for earlier_mask in columns[-1].values()
        ):
            columns.append({})
        columns[-1][name] = row_mask
    return columns


def _iter_baseline_partitions(
    data: TabularData, min_count: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each feature's name, and the code of each row's line in the baseline table."""
    disclosable_levels = list_disclosable_levels(data, min_count)
    for name in data.X.columns[:MAX_COLUMNS]:
        column = data.X[name]
        if name in disclosable_levels:
            level_codes = pd.Index(disclosable_levels[name]).get_indexer(column.astype(object))
            # Code 1 pools the unnamed levels.
            yield name, np.where(column.isna(), 0, level_codes + 2)
        elif column.nunique() <= MAX_DISCRETE_VALUES:
            yield name, pd.factorize(column)[0] + 1
        else:
            yield name, column.notna().to_numpy(int)


def _are_linked(codes: np.ndarray, other_codes: np.ndarray) -> bool:
    """Return whether the marginal totals determine the cross-tabulation of two partitions."""
    shape = (codes.max() + 1, other_codes.max() + 1)
    counts = np.bincount(codes * shape[1] + other_codes, minlength=shape[0] * shape[1]).reshape(
        shape
    )
    expected_counts = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(codes)
    if expected_counts[counts == 0].sum() < MIN_EXPECTED_ROWS_IN_EMPTY_CELLS:
        return False
    # A total determines the last unknown cell of its line or column.
    is_unknown = counts > 0
    while True:
        is_last = (is_unknown.sum(axis=1, keepdims=True) == 1) | (is_unknown.sum(axis=0) == 1)
        if not (is_unknown & is_last).any():
            return not is_unknown.any()
        is_unknown &= ~is_last

"""Descriptive statistics of a dataset. They are aggregates only, so that they can be shared."""

import math
from typing import Any

import numpy as np
import pandas as pd

from bench.data.tabular_data import TabularData
from bench.profiling.binning import (
    MIN_CELL_COUNT,
    compute_trimmed_range,
    count_subjects,
    estimate_density,
    round_significant,
)
from bench.profiling.disclosure import is_small_count, merge_small_lines, suppress_small_counts
from bench.profiling.levels import (
    MAX_COLUMNS,
    MAX_DISCRETE_VALUES,
    get_subject_ids,
    select_disclosable_levels,
)
from bench.profiling.linked_counts import suppress_cohort_linked_counts

MAX_VIOLINS = 6
MAX_CORRELATED_COLUMNS = 24
MAX_SAMPLED_ROWS = 20_000
FIXED_TEST_COHORTS = ("Development", "Validation")
_PRECHECK_ROWS = 100


def build_profile(data: TabularData, min_count: int = MIN_CELL_COUNT) -> dict[str, Any]:
    """Build the profile of `data`. Per-class lists hold the total first, then each of `classes`.

    A class with fewer than `min_count` subjects is excluded from the totals too, which would
    otherwise disclose it by subtraction. A count of None is suppressed.
    """
    subject_counts = count_subjects(data.y, len(data.classes), get_subject_ids(data))
    is_reportable = subject_counts >= max(min_count, 1)
    class_indices = [np.flatnonzero(data.y == code) for code in np.flatnonzero(is_reportable)]
    index_sets = [np.flatnonzero(is_reportable[data.y]), *class_indices]
    names = list(data.X.columns[:MAX_COLUMNS]) if class_indices else []
    columns = [_describe_column(data, data.X[name], index_sets, min_count) for name in names]
    ranked_columns = sorted(columns, key=lambda column: -column.get("separation", 0))
    discriminative_names = [
        column["name"] for column in ranked_columns if column["kind"] == "numeric"
    ]
    violins = (
        _build_violin(data, name, class_indices, max(min_count, MIN_CELL_COUNT))
        for name in discriminative_names[: 2 * MAX_VIOLINS]
    )
    profile = {
        "rows": len(data.y),
        "width": data.X.shape[1],
        "classes": [
            label
            for label, is_reported in zip(data.classes, is_reportable, strict=True)
            if is_reported
        ],
        "sizes": [len(indices) for indices in index_sets],
        "missing": _count_missing_values(data, index_sets[0], min_count),
        "columns": columns,
        "cohorts": _describe_cohorts(data, names, index_sets[0], min_count),
        "violins": [violin for violin in violins if violin][:MAX_VIOLINS],
        "correlations": _compute_correlations(
            data.X, set(discriminative_names[:MAX_CORRELATED_COLUMNS]), index_sets[0]
        ),
    }
    suppress_cohort_linked_counts(profile, data, min_count)
    return profile


def _describe_cohorts(
    data: TabularData, names: list[str], row_indices: np.ndarray, min_count: int
) -> dict[str, Any] | None:
    """Describe the outcome and the columns `names` in each site, or in development and validation.

    Per-cohort lists hold the total first. The result is None if the design has no cohorts.
    """
    cohorts = data.sites
    if data.test_mask is not None:
        cohorts = pd.Categorical.from_codes(data.test_mask.astype(int), FIXED_TEST_COHORTS)
    if cohorts is None or not names:
        return None
    subject_ids = get_subject_ids(data)
    indices_by_name = {
        name: indices
        for code, name in enumerate(cohorts.categories)
        if len(indices := row_indices[cohorts.codes[row_indices] == code])
    }
    # Omitting a small cohort would disclose it by subtraction, so it joins the next smallest.
    while len(indices_by_name) > 1:
        sizes = {name: _count_distinct(rows, subject_ids) for name, rows in indices_by_name.items()}
        merged_names = sorted(sizes, key=sizes.__getitem__)[:2]
        if sizes[merged_names[0]] >= min_count:
            break
        merged_indices = np.concatenate([indices_by_name.pop(name) for name in merged_names])
        indices_by_name[" and ".join(merged_names)] = merged_indices
    if len(indices_by_name) < 2:
        return None
    index_sets = [row_indices, *indices_by_name.values()]
    columns = [_describe_column(data, data.X[name], index_sets, min_count) for name in names]
    labels = pd.Series(pd.Categorical.from_codes(data.y, data.classes), name=data.target)
    outcome = _describe_column(data, labels, index_sets, min_count)
    # The table of sites suppresses other cells, and two suppression patterns disclose a count.
    if all(None not in line["counts"] for line in outcome["lines"]):
        columns.append(outcome)
    sizes_with_total = [len(indices) for indices in index_sets]
    return {"names": list(indices_by_name), "sizes": sizes_with_total, "columns": columns}


def _count_missing_values(
    data: TabularData, row_indices: np.ndarray, min_count: int
) -> dict[str, int | None]:
    """Return the missing count of each incomplete column, or None where it is suppressed."""
    subject_ids = get_subject_ids(data)
    is_missing = data.X.isna().to_numpy()[row_indices]
    missing_counts = {}
    for column_index in np.flatnonzero(is_missing.any(axis=0)):
        column_mask = is_missing[:, column_index]
        subject_counts = count_subjects(
            column_mask.astype(int), 2, None if subject_ids is None else subject_ids[row_indices]
        )
        missing_counts[data.X.columns[column_index]] = (
            None if is_small_count(subject_counts, min_count).any() else int(column_mask.sum())
        )
    return missing_counts


def _describe_column(
    data: TabularData, column: pd.Series, index_sets: list[np.ndarray], min_count: int
) -> dict[str, Any]:
    name = column.name
    subject_ids = get_subject_ids(data)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        values = column.to_numpy(dtype=float)
        # With this few distinct values, the mean and SD would disclose the count of each.
        if name in data.date_columns or not _has_few_values(column, index_sets[0]):
            counts = _count_by_line_and_class(
                np.isnan(values).astype(int), 2, index_sets[1:], subject_ids
            )
            kind = "date" if name in data.date_columns else "numeric"
            summary = _summarize_numeric_column(values, index_sets, subject_ids, min_count)
            return {
                "name": name,
                "kind": kind,
                "lines": build_table_lines(None, *counts, min_count),
                **summary,
            }
        column = column.astype("category")
    level_indices = select_disclosable_levels(data, column, min_count)
    line_by_code = np.full(len(column.cat.categories) + 1, len(level_indices))
    line_by_code[level_indices] = np.arange(len(level_indices))
    line_by_code[-1] = len(level_indices) + 1
    counts = _count_by_line_and_class(
        line_by_code[column.cat.codes.to_numpy()],
        len(level_indices) + 2,
        index_sets[1:],
        subject_ids,
    )
    levels = [
        level if isinstance(level, str) else f"{level:.12g}"
        for level in column.cat.categories[level_indices]
    ]
    return {
        "name": name,
        "kind": "categorical",
        "levels": levels,
        "lines": build_table_lines(levels, *counts, min_count),
    }


def _has_few_values(column: pd.Series, row_indices: np.ndarray) -> bool:
    """Return whether `column` is discrete. A check of the first rows rejects most columns."""
    if column.iloc[row_indices[:_PRECHECK_ROWS]].nunique() > MAX_DISCRETE_VALUES:
        return False
    return 0 < column.iloc[row_indices].nunique() <= MAX_DISCRETE_VALUES


def _count_by_line_and_class(
    line_indices: np.ndarray,
    line_count: int,
    class_indices: list[np.ndarray],
    subject_ids: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row counts and the subject counts, each with shape (line, class)."""
    row_counts = [
        np.bincount(line_indices[indices], minlength=line_count) for indices in class_indices
    ]
    subject_counts = (
        row_counts
        if subject_ids is None
        else [
            count_subjects(line_indices[indices], line_count, subject_ids[indices])
            for indices in class_indices
        ]
    )
    return np.transpose(row_counts), np.transpose(subject_counts)


def build_table_lines(
    levels: list[str] | None,
    row_counts: np.ndarray,
    subject_counts: np.ndarray,
    min_count: int = MIN_CELL_COUNT,
) -> list[dict[str, Any]]:
    """Build the lines of a baseline table, each for a `level`, `other`, `missing` or several.

    `row_counts` and `subject_counts` have a line for each level, one for all other values, and one
    for missing values.
    """
    if levels is None:
        line = {"level": None, "other": False, "missing": True}
        return (
            [line | {"counts": suppress_small_counts(row_counts, subject_counts, min_count)[-1]}]
            if row_counts[-1].any()
            else []
        )
    line_groups = merge_small_lines(subject_counts, len(levels), min_count)
    merged_row_counts, merged_subject_counts = (
        np.array([count_table[line_indices].sum(axis=0) for line_indices in line_groups])
        for count_table in (row_counts, subject_counts)
    )
    return [
        {
            "level": levels[line_indices[0]] if line_indices[0] < len(levels) else None,
            "other": len(levels) in line_indices,
            "missing": len(levels) + 1 in line_indices,
            "counts": counts,
        }
        for line_indices, counts in zip(
            line_groups,
            suppress_small_counts(merged_row_counts, merged_subject_counts, min_count),
            strict=True,
        )
    ]


def _count_distinct(row_indices: np.ndarray, subject_ids: np.ndarray | None) -> int:
    return len(row_indices if subject_ids is None else pd.unique(subject_ids[row_indices]))


def _summarize_numeric_column(
    values: np.ndarray, index_sets: list[np.ndarray], subject_ids: np.ndarray | None, min_count: int
) -> dict[str, Any]:
    min_value_count = max(min_count, 2)  # An SD needs two values.
    observed_indices = [subset[~np.isnan(values[subset])] for subset in index_sets]
    reportable_flags = [
        _count_distinct(row_indices, subject_ids) >= min_value_count
        for row_indices in observed_indices
    ]
    suppressed_sets = [
        row_indices
        for row_indices, is_reportable in zip(
            observed_indices[1:], reportable_flags[1:], strict=True
        )
        if not is_reportable
    ]
    if suppressed_sets and len(suppressed_indices := np.concatenate(suppressed_sets)):
        reportable_flags[0] &= _count_distinct(suppressed_indices, subject_ids) >= min_count
    reported_values = [
        values[row_indices] if is_reportable else None
        for row_indices, is_reportable in zip(observed_indices, reportable_flags, strict=True)
    ]
    class_values = [subset for subset in reported_values[1:] if subset is not None]
    within_class_sd = (
        np.mean([subset.std(ddof=1) for subset in class_values]) if class_values else 0
    )
    between_class_sd = np.std([subset.mean() for subset in class_values]) if class_values else 0
    decimals = _choose_decimal_count(class_values)
    return {
        "by_class": [
            None if subset is None else _compute_summary_statistics(subset, decimals, min_count)
            for subset in reported_values
        ],
        "separation": (round_significant(between_class_sd / within_class_sd, 2) or 0)
        if within_class_sd
        else 0,
    }


def _choose_decimal_count(class_values: list[np.ndarray]) -> int:
    """Return the decimals for three digits of the IQR, or else of the less robust SD."""
    values = np.concatenate([[], *class_values])
    values = values[:: 1 + len(values) // MAX_SAMPLED_ROWS]
    dispersions = [np.ptp(np.quantile(values, [0.25, 0.75])), values.std()] if class_values else []
    dispersion = next((dispersion for dispersion in dispersions if 0 < dispersion < math.inf), 1)
    return max(0, 2 - math.floor(math.log10(dispersion)))


def _compute_summary_statistics(
    values: np.ndarray, decimals: int, min_count: int
) -> dict[str, Any]:
    """Return statistics at the printed precision: exact means would disclose the counts."""

    def round_for_display(statistics: Any) -> Any:
        return round_significant(np.round(statistics, decimals), 15)

    mean, sd = round_for_display([values.mean(), values.std(ddof=1)])
    # For very few values, the quartiles, mean and SD would disclose each of them.
    has_enough_values = len(values) >= 2 * min_count
    quartiles = (
        round_for_display(np.quantile(values, [0.5, 0.25, 0.75])) if has_enough_values else None
    )
    return {"mean": mean, "sd": sd, "median_iqr": quartiles}


def _build_violin(
    data: TabularData, name: str, class_indices: list[np.ndarray], min_count: int
) -> dict[str, Any] | None:
    values = data.X[name].to_numpy(dtype=float)
    observed_indices = [
        row_indices[np.isfinite(values[row_indices])] for row_indices in class_indices
    ]
    class_values = [
        values[row_indices]
        if _count_distinct(row_indices, get_subject_ids(data)) >= min_count
        else None
        for row_indices in observed_indices
    ]
    reported_values = [subset for subset in class_values if subset is not None]
    # Include each class's quartiles: a rare class may lie entirely in the tail.
    quartiles = [
        quartile for subset in reported_values for quartile in np.quantile(subset, [0.25, 0.75])
    ]
    if (
        not reported_values
        or (limits := compute_trimmed_range(np.concatenate(reported_values), quartiles)) is None
    ):
        return None
    densities = [
        None if subset is None else estimate_density(subset, limits) for subset in class_values
    ]
    return {"name": name, "limits": list(limits), "densities": densities}


def _compute_correlations(
    X: pd.DataFrame, column_names: set[str], row_indices: np.ndarray
) -> dict[str, Any]:
    if len(row_indices) > MAX_SAMPLED_ROWS:
        row_indices = np.random.default_rng(0).choice(row_indices, MAX_SAMPLED_ROWS, replace=False)
    sample = pd.DataFrame(
        {name: X[name].to_numpy()[row_indices] for name in X.columns if name in column_names}
    )
    matrix = sample.corr("spearman", min_periods=2 * MIN_CELL_COUNT).round(2)
    return {
        "columns": list(matrix.columns),
        "rows": len(row_indices),
        "matrix": round_significant(matrix.values),
    }

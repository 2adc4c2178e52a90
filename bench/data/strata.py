"""Assignment of rows to the test set, to sites and to subgroups."""

from itertools import pairwise

import numpy as np
import pandas as pd

from bench.data.cohort import Cohort
from bench.data.options import TableOptions, Validation
from bench.data.parsing.column import parse_option_value, to_numeric_values
from bench.data.parsing.levels import match_levels
from bench.data.parsing.names import resolve_name
from bench.data.raw_table import format_value
from bench.errors import InputError

MAX_SITES = 100
MAX_SUBGROUP_LEVELS = 20
MIN_SUBJECTS_PER_PUBLIC_LEVEL = 5
OTHER_LEVELS = "(other levels)"


def compute_test_mask(cohort: Cohort, test: Validation | None) -> np.ndarray | None:
    """Return a mask of the rows of a fixed test set, or None for other designs."""
    if len(cohort.parsed_tables) > 1:
        return np.repeat([False, True], cohort.row_counts)
    if test is None or (test.start is None and test.levels is None):
        return None
    (column,) = cohort.schema.get_columns_by_role("test")
    values = cohort.get_values(column.name)
    if test.start is not None:
        key = "from"
        condition = f">= {test.start}"
        start = parse_option_value(test.start, column, "test")
        test_mask = to_numeric_values(values, column.name, "test") >= start
    else:
        key = "levels"
        condition = f"in {test.levels}"
        sites = _to_categorical(values)
        test_mask = sites.isin(
            [
                match_levels([level], list(sites.categories), column)[0]
                or resolve_name(level, list(sites.categories), ("test", key), "site")
                for level in test.levels or ()
            ]
        )
    if test_mask.all() or not test_mask.any():
        raise InputError(
            f"{'every' if test_mask.all() else 'no'} row has {column.name!r} {condition}, "
            f"which leaves none to {'train' if test_mask.all() else 'test'} on. Change `{key}`.",
            ("test", key),
        )
    return np.asarray(test_mask)


def compute_sites(cohort: Cohort, test: Validation | None) -> pd.Categorical | None:
    """Return each row's site under leave-one-site-out validation, or None for other designs."""
    if test is None or test.by is None or test.start is not None or test.levels:
        return None
    (column,) = cohort.schema.get_columns_by_role("test")
    sites = _to_categorical(cohort.get_values(column.name))
    if column.kind == "date" or not 2 <= len(sites.categories) <= MAX_SITES:
        raise InputError(
            f"leave-one-site-out needs 2 to {MAX_SITES} sites, but {column.name!r} "
            f"has {len(sites.categories):,} distinct values. For temporal validation, add `from`.",
            ("test", "by"),
        )
    return sites


def find_public_levels(levels: pd.Categorical, subject_codes: np.ndarray | None) -> set[str]:
    """Return the levels that enough subjects share to be published.

    If `subject_codes` is None, each row is a separate subject.
    """
    codes = levels.codes.astype(np.int64) + 1
    code_count = len(levels.categories) + 1
    subject_level_codes = (
        codes
        if subject_codes is None
        else pd.unique(subject_codes * code_count + codes) % code_count
    )
    subject_counts = np.bincount(subject_level_codes, minlength=code_count)[1:]
    return set(levels.categories[subject_counts >= MIN_SUBJECTS_PER_PUBLIC_LEVEL])


def mask_private_sites(
    sites: pd.Categorical, is_private: bool, subject_codes: np.ndarray | None
) -> pd.Categorical:
    """Replace each site name that may identify a subject with a numbered placeholder."""
    public_sites = set() if is_private else find_public_levels(sites, subject_codes)
    private_sites = [site for site in sites.categories if site not in public_sites]
    return sites.rename_categories(
        {site: f"(unnamed {number})" for number, site in enumerate(private_sites, 1)}
    )


def build_subgroup_masks(
    cohort: Cohort,
    options: TableOptions,
    private_columns: list[str],
    subject_codes: np.ndarray | None,
) -> dict[str, np.ndarray]:
    """Return a row mask for each subgroup, by subgroup name.

    A row with a missing value is in none of that column's subgroups. Levels that are too rare to be
    published are pooled into one subgroup.
    """
    columns = cohort.primary_table.columns
    masks = {}
    for requested_name, cuts in options.subgroup_cuts:
        column = columns[name := resolve_name(requested_name, columns, ("subgroups",))]
        values = cohort.get_values(name)
        if cuts:
            numeric_values = to_numeric_values(values, name, "subgroups")
            edges = sorted(
                {parse_option_value(cut, column, "subgroups"): cut for cut in cuts}.items()
            )
            masks[f"{name}<{edges[0][1]}"] = numeric_values < edges[0][0]
            for (lower_bound, lower_label), (upper_bound, upper_label) in pairwise(edges):
                masks[f"{lower_label}<={name}<{upper_label}"] = (numeric_values >= lower_bound) & (
                    numeric_values < upper_bound
                )
            masks[f"{name}>={edges[-1][1]}"] = numeric_values >= edges[-1][0]
            continue
        levels = _to_categorical(values)
        if (
            len(levels.categories) > MAX_SUBGROUP_LEVELS
            or column.kind == "date"
            or name in private_columns
        ):
            raise InputError(
                f"{name!r} has {len(levels.categories):,} different values, which cannot each be a "
                f"subgroup. For a measurement or a date, give cuts, as in `{{{name}: [65]}}`.",
                ("subgroups",),
            )
        public_levels = find_public_levels(levels, subject_codes)
        for level in levels.categories:
            if level in public_levels:
                masks[f"{name}={level}"] = np.asarray(levels == level)
        if rare_levels := [level for level in levels.categories if level not in public_levels]:
            masks[f"{name}={OTHER_LEVELS}"] = np.asarray(levels.isin(rare_levels))
    return masks


def _to_categorical(values: np.ndarray | pd.Categorical) -> pd.Categorical:
    if isinstance(values, pd.Categorical):
        return values.remove_unused_categories()
    levels = pd.Categorical(values)
    return levels.rename_categories([format_value(float(number)) for number in levels.categories])

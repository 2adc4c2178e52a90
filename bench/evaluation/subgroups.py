"""The subsets of test rows that are reported separately: sites and subgroups."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bench.designs.uncertainty import TestName
from bench.profiling.disclosure import is_small_count
from bench.profiling.linked_counts import group_masks_by_column
from bench.results.manifest import DatasetRecord
from bench.stats.held_out import HeldOutIndex

MIN_SUBGROUP_SIZE = 20


class Subgroup(NamedTuple):
    """One site or subgroup, with what disclosure control allows to be reported about it."""

    name: str
    column_index: int
    """Equal for the levels of one column."""
    row_mask: np.ndarray
    """A mask over the test rows."""
    test_name: TestName
    can_report_scores: bool
    can_report_counts: bool
    """Whether its row count and event count may be reported."""


def build_subgroups(
    dataset: DatasetRecord,
    held_out: HeldOutIndex,
    positive_class: int,
    subgroup_masks: Mapping[str, np.ndarray],
    disclosive_names: Collection[str],
    min_count: int,
) -> list[Subgroup]:
    """Return the sites, then the subgroups.

    `subgroup_masks` are masks over the dataset's rows. `disclosive_names` get no counts.
    No count below `min_count` is reported or can be derived.
    """
    subject_ids = held_out.unit_ids if dataset.groups_are_persons else held_out.row_indices
    is_positive = held_out.y == positive_class

    def count_subjects(row_mask: np.ndarray) -> np.ndarray:
        """Count the subjects in `row_mask` with the outcome and without it."""
        class_subjects = (subject_ids[row_mask & subset] for subset in (is_positive, ~is_positive))
        return np.array([np.count_nonzero(np.bincount(subset)) for subset in class_subjects])

    def iter_column_subgroups(
        column_index: int, level_masks: dict[str, np.ndarray], test_name: TestName
    ) -> Iterator[Subgroup]:
        """Yield a subgroup per level, suppressing counts that are or would reveal small counts."""
        subject_counts = {name: count_subjects(row_mask) for name, row_mask in level_masks.items()}
        # A count of 0 with or without the outcome is allowed; a small one could identify subjects.
        scored_levels = [
            name
            for name, counts in subject_counts.items()
            if counts.sum() >= MIN_SUBGROUP_SIZE and not is_small_count(counts, min_count).any()
        ]
        # Complementary suppression: subtraction from the total must not reveal a small count.
        counted_levels = sorted(scored_levels, key=lambda name: -subject_counts[name].sum())
        remainder_mask = np.ones_like(is_positive)
        for name in counted_levels:
            remainder_mask &= ~level_masks[name]
        while counted_levels and is_small_count(count_subjects(remainder_mask), min_count).any():
            remainder_mask |= level_masks[counted_levels.pop()]
        for name, row_mask in level_masks.items():
            yield Subgroup(
                name,
                column_index,
                row_mask,
                test_name,
                name in scored_levels,
                name in counted_levels and name not in disclosive_names,
            )

    site_masks = {
        name: held_out.folds[held_out.split_indices] == site_index
        for site_index, name in enumerate(dataset.sites)
    }
    subgroups = list(iter_column_subgroups(0, site_masks, "test_rows"))
    for column_index, level_masks in enumerate(group_masks_by_column(subgroup_masks), 1):
        test_masks = {
            name: row_mask[held_out.row_indices] for name, row_mask in level_masks.items()
        }
        subgroups += iter_column_subgroups(column_index, test_masks, dataset.test)
    return subgroups

"""Cell suppression, so that no positive count below `min_count` is shown or can be derived.

A contingency table has a line for each level and a column for each class. The class sizes and the
line totals are assumed to be public.
"""

import numpy as np

from bench.profiling.binning import MIN_CELL_COUNT

LineCounts = list[int | None]
"""A line's total, then its count in each class. None is a suppressed count."""


def is_small_count(subject_counts: np.ndarray, min_count: int = MIN_CELL_COUNT) -> np.ndarray:
    """Return a mask of the counts that are positive but below `min_count`."""
    return (subject_counts > 0) & (subject_counts < min_count)


def merge_small_lines(
    subject_counts: np.ndarray, level_count: int, min_count: int = MIN_CELL_COUNT
) -> list[list[int]]:
    """Group the line indices so that no total is small. The first `level_count` are levels.

    A small line is merged into the most frequent level, whose fraction it changes least.
    """
    totals = subject_counts.sum(axis=1)
    small_lines = np.flatnonzero(is_small_count(totals, min_count)).tolist()
    largest_line = int(totals[: level_count or None].argmax())
    retained_lines = [
        line
        for line in np.flatnonzero(totals).tolist()
        if line == largest_line or line not in small_lines
    ]
    return [
        sorted({line, *small_lines}) if line == largest_line else [line] for line in retained_lines
    ]


def suppress_small_counts(
    row_counts: np.ndarray, subject_counts: np.ndarray, min_count: int = MIN_CELL_COUNT
) -> list[LineCounts]:
    """Return each line of `row_counts`, suppressing a block that contains every small count.

    The block's marginal totals follow by subtraction, so it grows until each is at least
    `min_count`. Any count in it can then take at least `min_count` + 1 values.
    """
    if is_small_count(subject_counts.sum(axis=1), min_count).any():
        return [[None] * (row_counts.shape[1] + 1) for _ in row_counts]
    small_mask = is_small_count(subject_counts, min_count)
    line_mask = small_mask.sum(axis=1) > 0
    class_mask = small_mask.sum(axis=0) > 0
    if min(row_counts.shape) > 1:
        while _extend_suppression(
            subject_counts, line_mask, class_mask, min_count
        ) or _extend_suppression(subject_counts.T, class_mask, line_mask, min_count):
            pass
    suppressed_mask = np.outer(line_mask, class_mask)
    return [
        [
            int(line.sum()),
            *(
                None if is_suppressed else int(count)
                for count, is_suppressed in zip(line, line_suppressed, strict=True)
            ),
        ]
        for line, line_suppressed in zip(row_counts, suppressed_mask, strict=True)
    ]


def _extend_suppression(
    subject_counts: np.ndarray, line_mask: np.ndarray, class_mask: np.ndarray, min_count: int
) -> bool:
    """Add the smallest sufficient line to `line_mask` if needed; return whether one was added."""
    deficits = np.where(class_mask, min_count - subject_counts[line_mask].sum(axis=0), 0).clip(0)
    if not line_mask.any() or line_mask.all() or (line_mask.sum() > 1 and not deficits.any()):
        return False
    candidate_lines = np.flatnonzero(~line_mask)
    remaining_deficits = (deficits - subject_counts[candidate_lines]).clip(0).sum(axis=1)
    line_mask[
        candidate_lines[
            np.lexsort([subject_counts[candidate_lines].sum(axis=1), remaining_deficits])[0]
        ]
    ] = True
    return True

"""A membership inference attack: do synthetic rows reveal which real rows were trained on?"""

from collections.abc import Mapping

import numpy as np

from bench.metrics.ranking import compute_roc_auc
from bench.quality.encoded_rows import EncodedRows, QualityEncoder
from bench.quality.neighbors import MAX_QUERY_ROWS, MIN_SEARCHED_ROWS, find_nearest_neighbors

# The distance to this neighbor measures the local density of the synthetic rows.
REFERENCE_NEIGHBOR_RANK = 10
MIN_REFERENCE_DISTANCE = 1e-9
# Smaller classes give too noisy an AUC to stand for a table whose other classes are omitted.
MIN_PARTIAL_ATTACK_ROWS = 50


def compute_attack_counts(class_counts: Mapping[str, int], max_row_count: int) -> dict[str, int]:
    """Return the counts of the smallest classes that total at most `max_row_count` rows.

    With fewer synthetic rows than training rows, most members have no synthetic neighbor, and even
    a generator that copies would score near 0.5. So a class is attacked at full size or not at all.
    """
    counts: dict[str, int] = {}
    total = 0
    for label, count in sorted(class_counts.items(), key=lambda item: item[1]):
        # A large class is sampled only if the smaller ones have too few rows to query.
        row_limit = max_row_count if total < MAX_QUERY_ROWS else MIN_SEARCHED_ROWS
        if total + count > row_limit:
            return counts if total >= MIN_PARTIAL_ATTACK_ROWS else {}
        counts[label] = count
        total += count
    return counts


def compute_membership_auc(
    encoder: QualityEncoder,
    members: EncodedRows,
    non_members: EncodedRows,
    synthetic: EncodedRows,
    rng: np.random.Generator,
) -> float:
    """Return the AUC of telling `members` from `non_members` by their nearest synthetic rows.

    Each class that all three have is attacked separately, so that the class proportions carry no
    signal. The result is the mean over those classes, weighted by size, or NaN if there are none.
    """
    codes = np.intersect1d(np.intersect1d(members.labels, non_members.labels), synthetic.labels)
    if not len(codes):
        return np.nan
    class_sizes = np.bincount(members.labels)[codes]
    query_counts = np.ceil(MAX_QUERY_ROWS * class_sizes / class_sizes.sum()).astype(int)
    auc_values = []
    for code, query_count in zip(codes, query_counts, strict=True):
        member_queries, non_member_queries = (
            encoder.build_matrix(
                rows[rng.permutation(np.flatnonzero(rows.labels == code))[:query_count]]
            )
            for rows in (members, non_members)
        )
        scores = _score_queries(
            np.vstack([member_queries, non_member_queries]),
            encoder.build_matrix(synthetic[synthetic.labels == code]),
        )
        auc_values.append(compute_roc_auc(np.arange(len(scores)) < len(member_queries), scores))
    return float(np.average(auc_values, weights=class_sizes))


def _score_queries(queries: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
    """Return a score that is high if a synthetic row is unusually close for the query's region."""
    _, distances = find_nearest_neighbors(queries, synthetic)
    if len(synthetic) == 1:
        return -distances
    _, reference_distances = find_nearest_neighbors(
        queries, synthetic, rank=min(REFERENCE_NEIGHBOR_RANK, len(synthetic))
    )
    return -distances / reference_distances.clip(min=MIN_REFERENCE_DISTANCE)

"""A test of whether rows with equal keys are similar enough to belong to one subject."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.validation.ranks import RankedColumns
from bench.data.validation.significance import MIN_SURPRISAL, compute_surprisal

_MAX_SAMPLE_KEYS = 300
_MAX_PAIRS_PER_KEY = 4
MIN_SUBJECT_COUNT = 10
_MAX_RANK_DISTANCE = 0.05
# With fewer keys, equal labels may only mean that the key is a subdivision of the classes.
_MIN_KEYS_FOR_LABEL_EVIDENCE = 20
_RANDOM_PAIR_COUNT = 1000
_MIN_BASELINE_DISSIMILARITY = 0.01
_MAX_KEY_RANK_CORRELATION = 0.5
_MIN_OPAQUE_EXCESS_SIMILARITY = 0.25
_MIN_EXCESS_SIMILARITY = 0.85


@dataclass
class RowSimilarityTest:
    """A test of whether rows with equal keys are more similar than rows with adjacent keys.

    This holds for a subject identifier. For a measurement, rows with adjacent values are as similar
    as rows with equal values.
    """

    X: pd.DataFrame
    y: np.ndarray | None
    is_opaque: bool
    is_text: bool
    may_be_measurement: bool

    def is_subject_id(self, codes: np.ndarray, groups: np.ndarray) -> bool:
        """Return whether rows with equal `codes` in different `groups` resemble one subject."""
        row_indices, same_key_pairs, adjacent_key_pairs = _sample_row_pairs(codes, groups)
        if same_key_pairs.shape[1] < MIN_SUBJECT_COUNT:
            return False
        sample = self.X.iloc[row_indices].set_axis(range(self.X.shape[1]), axis=1)
        sample["label"] = pd.Categorical(0 * row_indices if self.y is None else self.y[row_indices])
        ranks = RankedColumns.from_frame(sample)
        random_pairs = np.random.default_rng(0).integers(
            len(row_indices), size=(2, _RANDOM_PAIR_COUNT)
        )
        (same_key_similarity, pair_counts), (adjacent_similarity, _), (random_similarity, _) = (
            _compute_similar_fractions(ranks, pairs)
            for pairs in (same_key_pairs, adjacent_key_pairs, random_pairs)
        )
        baseline_similarity = np.maximum(adjacent_similarity, random_similarity)
        excess_similarity = (same_key_similarity - baseline_similarity) / np.maximum(
            1 - baseline_similarity, _MIN_BASELINE_DISSIMILARITY
        )
        is_significant = compute_surprisal(
            same_key_similarity, baseline_similarity, pair_counts
        ) > MIN_SURPRISAL + np.log(len(same_key_similarity))
        is_label = np.arange(len(same_key_similarity)) == self.X.shape[1]
        is_measurement = ranks.is_ordered & ranks.is_high_cardinality
        if self.may_be_measurement:
            # A ward that rounds its measurements makes equal values share the ward.
            is_significant &= is_measurement
        if not self.is_opaque and len(np.unique(codes[row_indices])) < _MIN_KEYS_FOR_LABEL_EVIDENCE:
            is_significant &= ~is_label
        if not self.is_text:
            # Age and year of birth also determine each other, but are monotonically related.
            centered_key_ranks = (
                pd.Series(codes[row_indices]).rank().to_numpy() / len(row_indices) - 0.5
            )
            is_correlated = (
                np.abs(
                    12 * np.nan_to_num(ranks.midranks - 0.5) @ centered_key_ranks / len(row_indices)
                )
                > _MAX_KEY_RANK_CORRELATION
            )
            is_significant &= ~(is_correlated & ranks.is_ordered) & (
                adjacent_similarity - random_similarity < (1 - random_similarity) / 2
            )
        elif not self.is_opaque:
            # Ignore nested categories: a town determines its region, and a diagnosis its chapter.
            is_significant &= is_measurement | is_label
        return bool(
            (
                is_significant
                & (
                    excess_similarity
                    >= (_MIN_OPAQUE_EXCESS_SIMILARITY if self.is_opaque else _MIN_EXCESS_SIMILARITY)
                )
            ).any()
        )


def _compute_similar_fractions(
    ranks: RankedColumns, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each column, the fraction of similar pairs and the number of compared pairs.

    The fraction is smoothed, so that a column with few values gives neither 0 nor 1.
    """
    span, is_similar = ranks.compare_pairs(pairs, _MAX_RANK_DISTANCE)
    pair_counts = (~np.isnan(span)).sum(axis=1)
    return (is_similar.sum(axis=1) + 0.5) / (pair_counts + 1), pair_counts


def _sample_row_pairs(
    codes: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return sampled row indices, and pairs into them with equal keys and with adjacent keys.

    The rows of a pair with equal keys are from different `groups`.
    """
    key_counts = np.bincount(codes + 1)[1:]
    repeated_keys = np.flatnonzero(key_counts > 1)
    sampled_keys = repeated_keys[:: len(repeated_keys) // _MAX_SAMPLE_KEYS + 1]
    observed_keys = np.flatnonzero(key_counts)
    is_selected_key = np.zeros(len(key_counts) + 1, dtype=bool)
    is_selected_key[sampled_keys] = is_selected_key[
        observed_keys[
            np.minimum(np.searchsorted(observed_keys, sampled_keys) + 1, len(observed_keys) - 1)
        ]
    ] = True
    row_indices = np.random.default_rng(0).permutation(np.flatnonzero(is_selected_key[codes]))
    if groups.max() + 1 < len(groups):
        row_indices = row_indices[
            mark_first_occurrences(
                codes[row_indices].astype(np.int64) * len(groups) + groups[row_indices]
            )
        ]
    row_indices = row_indices[np.argsort(codes[row_indices], kind="stable")]
    index_within_key = np.arange(len(row_indices)) - np.searchsorted(
        codes[row_indices], codes[row_indices]
    )
    row_indices = row_indices[index_within_key < 2 * _MAX_PAIRS_PER_KEY]
    index_within_key = index_within_key[index_within_key < 2 * _MAX_PAIRS_PER_KEY]
    second_indices = np.flatnonzero(index_within_key % 2 == 1)
    key_offsets = np.flatnonzero(index_within_key == 0)[1:]
    return (
        row_indices,
        np.stack([second_indices - 1, second_indices]),
        np.stack([key_offsets - 1, key_offsets]),
    )


def mark_first_occurrences(codes: np.ndarray) -> np.ndarray:
    """Return a mask of the first row with each code."""
    return np.asarray(~pd.Series(codes).duplicated())

"""Detection of duplicate records: equal rows, or rows that differ by rounding or a few cells.

Different subjects often have equal values in a few low-cardinality columns, and an unbiased test
set contains such rows. Rows are therefore duplicates only if chance and the correlation between
columns cannot explain their similarity.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.data.connected_groups import find_connected_components
from bench.data.validation.ranks import (
    MIN_HIGH_CARDINALITY_VALUES,
    RankedColumns,
    as_numbers,
    sample_columns,
)

_MAX_COMPARED_COLUMNS = 40
_MAX_FULL_SEARCH_ROWS = 5_000
_BLOCK_ROW_COUNT = 600
_MAX_CHANCE_MATCH_PROBABILITY = 0.01
_MAX_FALSE_DISCOVERY_RATE = 0.02
_MAX_RANK_DISTANCE = 0.03
_SORT_PASS_COUNT = 16
_BIN_COUNT = 10
_MAX_QUANTILE_SAMPLE_ROWS = 20_000
_MIN_CONCATENATED_CLUSTERS = 20
_MIN_OBSERVED_FRACTION = 0.5
_MIN_EXCESS_REPEATS = 10
_MIN_REPEAT_TO_EXPECTED_RATIO = 3
_MAX_ADJACENT_FRACTION = 0.5
_MAX_DUPLICATE_COUNT = 5
_MIN_CLASS_ROWS_PER_DUPLICATE = 8
_MIN_NEAR_DUPLICATE_SEARCH_ROWS = 20
_MIN_COMPARED_COLUMNS = 3
_MIN_SINGLE_COLUMN_MATCHES = 20
_MIN_SINGLE_COLUMN_MATCH_RATIO = 2
_MAX_PAIRS_PER_BATCH = 50_000
_MIN_SIMILAR_COLUMN_FRACTION = 0.7
_MODIFIED_CELL_PROBABILITY = 0.1
_UNMODIFIED_CELL_PROBABILITY = 0.9
_MAX_INFORMATIVE_SPAN = 0.25
_RUNNER_UP_LOG_ODDS_MARGIN = 2
_MIN_PAIRS_PER_RUNNER_UP = 3
_MIN_DUPLICATE_PAIRS = 3
_MAX_ROWS_PER_DUPLICATE_PAIR = 100
_ROWS_PER_SORT_BLOCK = 8
_NO_PAIRS = np.zeros((2, 0), dtype=int)


def encode_equal_rows(X: pd.DataFrame, y: np.ndarray | None) -> np.ndarray:
    """Return codes, in order of first appearance, shared by rows with equal features and label."""
    hashes = np.zeros(len(X), dtype=np.uint64) if y is None else y.astype(np.uint64)
    for _, column in X.items():
        hashes = _update_hashes(hashes, as_numbers(column))
    return np.asarray(pd.factorize(hashes)[0])


def find_duplicates(
    X: pd.DataFrame, y: np.ndarray | None, equal_row_codes: np.ndarray, groups: np.ndarray
) -> np.ndarray | None:
    """Return a code that each row shares with its duplicates, or None if there are none.

    Rows in the same one of `groups` are expected to be similar, and are not compared.
    """
    if not X.size:
        return None
    X, y = sample_columns(X, _MAX_COMPARED_COLUMNS), np.zeros(len(X), int) if y is None else y
    pair_arrays = [_find_exact_duplicates(X, y, equal_row_codes)]
    block_pairs = (
        _find_near_duplicates(X.iloc[row_indices], y[row_indices], groups[row_indices])
        for row_indices in _iter_sample_blocks(X)
    )
    if len(X) <= _MAX_FULL_SEARCH_ROWS or any(
        duplicate_pairs.shape[1] > 1 for duplicate_pairs in block_pairs
    ):
        pair_arrays.append(_find_near_duplicates(X, y, groups))
    duplicate_pairs = np.concatenate(pair_arrays, axis=1)
    return find_connected_components(len(X), duplicate_pairs) if duplicate_pairs.size else None


def _update_hashes(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(hashes ^ (hashes >> np.uint64(29)))


def _iter_sample_blocks(X: pd.DataFrame) -> Iterator[np.ndarray]:
    """Yield two blocks of row indices with similar values, so that duplicates share a block."""
    for columns in (X.columns, X.columns[::-1]):
        row_indices = np.arange(len(X))
        for name in columns:
            values = as_numbers(X[name])[row_indices]
            sample = np.sort(values[:: len(row_indices) // _MAX_QUANTILE_SAMPLE_ROWS + 1])
            sample = sample[~np.isnan(sample)]
            if len(sample) and len(row_indices) > 2 * _BLOCK_ROW_COUNT:
                start = len(sample) // 3
                end = min(
                    start + _BLOCK_ROW_COUNT * len(sample) // len(row_indices), len(sample) - 1
                )
                row_indices = row_indices[(values >= sample[start]) & (values <= sample[end])]
            if len(row_indices) <= 2 * _BLOCK_ROW_COUNT:
                break
        yield row_indices[: 2 * _BLOCK_ROW_COUNT]


def _find_exact_duplicates(
    X: pd.DataFrame, y: np.ndarray, equal_row_codes: np.ndarray
) -> np.ndarray:
    """Return row index pairs of shape (2, pair_count): a first occurrence and its duplicate."""
    if equal_row_codes.max() + 1 == len(equal_row_codes):
        return _NO_PAIRS
    _, first_row_indices, cluster_sizes = np.unique(
        equal_row_codes, return_index=True, return_counts=True
    )
    # In a table that was concatenated with itself, most rows occur the same number of times.
    is_self_concatenated = np.bincount(cluster_sizes)[2:].max() > max(
        _MIN_CONCATENATED_CLUSTERS, len(cluster_sizes) / 2
    )
    is_duplicated = (
        cluster_sizes > 1
        if is_self_concatenated
        else _find_improbable_repeats(X.iloc[first_row_indices], cluster_sizes)
    )
    is_frequent = _is_frequent_pattern(cluster_sizes, y[first_row_indices], y)
    row_indices = np.flatnonzero((is_duplicated & ~is_frequent)[equal_row_codes])
    duplicate_codes = equal_row_codes[row_indices]
    original_indices = first_row_indices[duplicate_codes]
    return np.stack([original_indices, row_indices])


def _find_improbable_repeats(X: pd.DataFrame, cluster_sizes: np.ndarray) -> np.ndarray:
    """Return a mask of the distinct rows of `X` whose `cluster_sizes` chance cannot explain."""
    ranks = RankedColumns.from_frame(X)
    is_mostly_observed = X.notna().to_numpy().mean(axis=1) >= _MIN_OBSERVED_FRACTION
    column_indices, densities = ranks.compute_conditional_densities()
    if not len(column_indices):
        return np.zeros(len(X), dtype=bool)
    X = X.iloc[:, column_indices]
    codes = np.array([pd.factorize(as_numbers(column))[0] + 1 for _, column in X.items()])
    frequencies = (ranks.upper_ranks - ranks.lower_ranks)[column_indices]
    # Missingness is correlated between columns, so it is not evidence.
    log_probabilities = np.log(np.fmin(frequencies * densities, 1)).sum(axis=0)
    # Correlated columns cause equal rows, but cause rows that differ in one column as often.
    near_match_counts = _count_near_matches(codes)[codes.max(axis=1) < MIN_HIGH_CARDINALITY_VALUES]
    is_improbable = (
        log_probabilities + 2 * np.log(len(X)) < np.log(_MAX_CHANCE_MATCH_PROBABILITY)
    ) & ~near_match_counts.any(axis=0)
    # Alternatively, the table has far more repeats than its marginal distributions predict.
    expected_repeat_count = (
        np.minimum(cluster_sizes.sum() * np.exp(log_probabilities), 1)[is_mostly_observed].sum() / 2
    )
    has_excess_repeats = ((cluster_sizes > 1) & is_mostly_observed).sum() >= max(
        _MIN_EXCESS_REPEATS + _MIN_REPEAT_TO_EXPECTED_RATIO * expected_repeat_count,
        near_match_counts.sum() / 2,
    )
    is_duplicated = (cluster_sizes > 1) & (
        is_improbable | (has_excess_repeats & is_mostly_observed)
    )
    return np.asarray(
        is_duplicated
        & bool(
            is_duplicated.any()
            and _has_adjacent_row(X, is_duplicated).mean() <= _MAX_ADJACENT_FRACTION
        )
    )


def _is_frequent_pattern(
    cluster_sizes: np.ndarray, cluster_labels: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return a mask of the clusters that are too large to be duplicates of one record."""
    return np.asarray(
        cluster_sizes
        > np.maximum(
            _MAX_DUPLICATE_COUNT, np.bincount(y)[cluster_labels] / _MIN_CLASS_ROWS_PER_DUPLICATE
        )
    )


def _has_adjacent_row(X: pd.DataFrame, query_mask: np.ndarray) -> np.ndarray:
    """Return whether each queried row has a neighbor within one rank in every measurement."""
    from scipy.spatial import KDTree

    coordinates = []
    for _, column in X.items():
        values, dense_ranks = np.unique(as_numbers(column), return_inverse=True)
        coordinates.append(
            dense_ranks
            * (1 if column.dtype == float and len(values) >= MIN_HIGH_CARDINALITY_VALUES else 2)
        )
    points = np.transpose(coordinates)
    distances, _ = KDTree(points).query(
        points[query_mask], k=[2], p=np.inf, distance_upper_bound=1.5
    )
    return np.isfinite(distances[:, 0])


def _count_near_matches(codes: np.ndarray) -> np.ndarray:
    """Count, by column and distinct row, the other rows that differ only in that column."""
    weights = np.random.default_rng(0).integers(1, 2**62, (len(codes), 1))
    terms = codes * weights
    match_counts = np.zeros(codes.shape, dtype=int)
    for column_index, partial_hashes in enumerate(terms.sum(axis=0) - terms):
        hash_codes = pd.factorize(partial_hashes)[0]
        match_counts[column_index] = np.bincount(hash_codes)[hash_codes] - 1
    return match_counts


def _find_near_duplicates(X: pd.DataFrame, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the row index pairs of near-duplicates, with shape (2, pair_count)."""
    first_row_indices = np.unique(encode_equal_rows(X, y), return_index=True)[1]
    X = X.iloc[first_row_indices]
    y = y[first_row_indices]
    if len(X) < _MIN_NEAR_DUPLICATE_SEARCH_ROWS or X.shape[1] < _MIN_COMPARED_COLUMNS:
        return _NO_PAIRS
    pair_arrays = [
        _find_duplicates_ignoring_one_column(X, y),
        _find_similar_pairs(X, y, groups[first_row_indices]),
    ]
    return np.asarray(first_row_indices[np.concatenate(pair_arrays, axis=1)])


def _find_duplicates_ignoring_one_column(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Return row index pairs that differ in one column only, such as an export timestamp."""
    codes = np.array([pd.factorize(as_numbers(column))[0] + 1 for _, column in X.items()])
    match_counts = (_count_near_matches(np.vstack([codes, y])) > 0).sum(axis=1)
    agreement = np.array([np.sum((np.bincount(column) / len(X)) ** 2) for column in codes])
    ignored_index = int(
        np.argmax(match_counts[:-1] * np.minimum(agreement / (1.001 - agreement), 1))
    )
    # Rows that match by chance would differ in the label or in another column as often.
    if (
        match_counts[ignored_index] < _MIN_SINGLE_COLUMN_MATCHES
        or match_counts[ignored_index]
        < _MIN_SINGLE_COLUMN_MATCH_RATIO * np.delete(match_counts, ignored_index).max()
    ):
        return _NO_PAIRS
    other_columns = X.drop(columns=X.columns[ignored_index])
    return _find_exact_duplicates(other_columns, y, encode_equal_rows(other_columns, y))


def _find_similar_pairs(X: pd.DataFrame, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return row index pairs that are similar in too many measurements to match by chance."""
    ranks = RankedColumns.from_frame(X)
    informative_columns, densities = ranks.compute_conditional_densities()
    is_high_cardinality = ranks.is_high_cardinality[informative_columns]
    densities = densities[is_high_cardinality]
    informative_columns = informative_columns[is_high_cardinality]
    if len(informative_columns) < _MIN_COMPARED_COLUMNS:
        return _NO_PAIRS
    candidates = _find_candidate_pairs(ranks.midranks[informative_columns])
    first_groups, second_groups = groups[candidates]
    candidates = candidates[:, first_groups != second_groups]
    pair_batches = []
    log_odds_batches = []
    for pairs in np.array_split(
        candidates, candidates.shape[1] // _MAX_PAIRS_PER_BATCH + 1, axis=1
    ):
        span, is_similar = ranks.compare_pairs(pairs, _MAX_RANK_DISTANCE)
        is_compared = ~np.isnan(span)
        is_mostly_similar = is_similar.sum(
            axis=0
        ) >= _MIN_SIMILAR_COLUMN_FRACTION * is_compared.sum(axis=0)
        span, is_similar, is_compared = (
            matrix[informative_columns][:, is_mostly_similar]
            for matrix in (span, is_similar, is_compared)
        )
        pairs = pairs[:, is_mostly_similar]
        match_probabilities = np.minimum(2 * span * densities[:, pairs[0]], 1)
        # The likelihood ratio for a duplicate, assuming that one cell in ten was modified.
        odds = _MODIFIED_CELL_PROBABILITY + _UNMODIFIED_CELL_PROBABILITY * np.where(
            is_similar & (span < _MAX_INFORMATIVE_SPAN), 1 / match_probabilities, is_similar
        )
        pair_batches.append(pairs)
        log_odds_batches.append(np.where(is_compared, np.log(odds), 0).sum(axis=0))
    pairs = np.concatenate(pair_batches, axis=1)
    log_odds = np.concatenate(log_odds_batches)
    order = np.argsort(-log_odds, kind="stable")
    descending_log_odds = log_odds[order]
    pair_counts = np.arange(1, len(order) + 1)
    log_expected_matches = np.log(len(X) ** 2 / 2) - descending_log_odds
    # Chance matches are outnumbered by slightly less similar pairs, whereas duplicates are not.
    runner_up_counts = (
        np.searchsorted(-descending_log_odds, _RUNNER_UP_LOG_ODDS_MARGIN - descending_log_odds)
        - pair_counts
    )
    accepted_indices = np.flatnonzero(
        (log_expected_matches < np.log(_MAX_FALSE_DISCOVERY_RATE * pair_counts))
        & (runner_up_counts < pair_counts / _MIN_PAIRS_PER_RUNNER_UP)
    )
    if not len(accepted_indices):
        return _NO_PAIRS
    accepted_order = order[: int(accepted_indices[-1]) + 1]
    pairs = pairs[:, accepted_order]
    first_labels, second_labels = y[pairs]
    has_same_label = first_labels == second_labels
    # Similar but different subjects have different labels, and a few duplicates do not affect
    # scores.
    expected_disagreement = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    if 1 - has_same_label.mean() > expected_disagreement / 2 or has_same_label.sum() < max(
        _MIN_DUPLICATE_PAIRS, len(X) / _MAX_ROWS_PER_DUPLICATE_PAIR
    ):
        return _NO_PAIRS
    pairs = pairs[:, has_same_label]
    first_indices = pairs[0]
    groups = find_connected_components(len(X), pairs)
    pair_groups = groups[first_indices]
    cluster_sizes = np.bincount(groups)[pair_groups]
    is_frequent = _is_frequent_pattern(cluster_sizes, y[first_indices], y)
    return np.asarray(pairs[:, ~is_frequent])


def _find_candidate_pairs(midranks: np.ndarray) -> np.ndarray:
    """Return row index pairs by multi-pass sorted neighborhood search on binned columns."""
    rng = np.random.default_rng(0)
    (column_count, row_count) = midranks.shape
    blocking_column_count = min(
        column_count - 1,
        max(1, round(np.log(row_count / _ROWS_PER_SORT_BLOCK) / np.log(_BIN_COUNT))),
    )
    midranks = np.nan_to_num(midranks, nan=1.2)
    encoded_pairs = []
    for _ in range(_SORT_PASS_COUNT):
        *blocking_columns, sort_column = rng.permutation(column_count)[: blocking_column_count + 1]
        block_keys = np.zeros(row_count)
        for column in blocking_columns:
            block_keys = block_keys * 2 * _BIN_COUNT + np.floor(
                midranks[column] * _BIN_COUNT + rng.random()
            )
        order = np.argsort(2 * block_keys + midranks[sort_column], kind="stable")
        for offset in (1, 2):
            first_indices = order[:-offset]
            second_indices = order[offset:]
            encoded_pairs.append(
                np.minimum(first_indices, second_indices) * row_count
                + np.maximum(first_indices, second_indices)
            )
    return np.stack(np.divmod(pd.unique(np.concatenate(encoded_pairs)), row_count))

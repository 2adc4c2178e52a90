"""Group codes for rows that must stay in the same partition of a split."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.options import GroupPattern
from bench.data.parsing.levels import compute_level_keys, normalize_spellings
from bench.data.raw_table import RawColumn
from bench.errors import InputError


def encode_group_keys(raw_columns: Sequence[RawColumn], group: GroupPattern) -> np.ndarray:
    """Return a group code for each row of the concatenated files, or -1 for a missing key.

    Letter case and leading zeros, which spreadsheets remove, are ignored.
    """
    normalized_keys = [_normalize_group_keys(raw_column, group) for raw_column in raw_columns]
    key_codes = pa.concat_arrays(normalized_keys).dictionary_encode().indices.to_numpy()
    codes_by_file = np.split(
        key_codes, np.cumsum([len(file_keys) for file_keys in normalized_keys])[:-1]
    )
    return np.concatenate(
        [
            raw_column.expand_to_rows(file_codes, -1)
            for raw_column, file_codes in zip(raw_columns, codes_by_file, strict=True)
        ]
    )


def _normalize_group_keys(raw_column: RawColumn, group: GroupPattern) -> pa.Array:
    """Return the normalized group key of each distinct value, after applying `group.pattern`."""
    text = normalize_spellings(raw_column, exact_codes=True)
    if group.pattern is not None:
        matches = list(map(re.compile(group.pattern, re.IGNORECASE).search, text.to_pylist()))
        if None in matches:
            raise InputError(
                f"the pattern {group.pattern!r} does not match "
                f"{text[matches.index(None)].as_py()!r} in column {group.column!r}.",
                key=("group", "pattern"),
            )
        stems = [next(filter(None, match.groups()), match[0]) for match in matches if match]
        text = pa.array(stems, pa.string())
    return pc.replace_substring_regex(compute_level_keys(text), r"^0*(\d+)(?:\.0+)?$", r"\1")


def split_groups_by_partition(
    group_codes: np.ndarray, partition_codes: np.ndarray | None
) -> np.ndarray:
    """Return group codes in which a group has a separate code in each partition."""
    return (
        group_codes
        if partition_codes is None
        else np.where(
            group_codes < 0, -1, group_codes * (int(partition_codes.max()) + 1) + partition_codes
        )
    )


def merge_group_codes(code_arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return codes of the row groups that any of `code_arrays` connects, by first appearance."""
    row_indices = np.arange(len(code_arrays[0]))
    code_arrays = [
        pd.factorize(np.where(codes < 0, -1 - row_indices, codes))[0] for codes in code_arrays
    ]
    if len(code_arrays) == 1:
        return code_arrays[0]
    first_row_indices = [np.unique(codes, return_index=True)[1][codes] for codes in code_arrays]
    return find_connected_components(
        len(row_indices),
        np.stack([np.tile(row_indices, len(code_arrays)), np.concatenate(first_row_indices)]),
    )


def find_connected_components(row_count: int, pairs: np.ndarray) -> np.ndarray:
    """Return each row's connected component, given row index `pairs` of shape (2, pair_count)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(
        (np.ones(pairs.shape[1], dtype=bool), tuple(pairs)), shape=(row_count, row_count)
    )
    return np.asarray(pd.factorize(connected_components(graph, directed=False)[1])[0])


def find_cross_partition_rows(group_codes: np.ndarray, partition_codes: np.ndarray) -> np.ndarray:
    """Return a mask of the rows whose group occurs in more than one partition."""
    partition_by_group = np.zeros(group_codes.max(initial=0) + 2, dtype=partition_codes.dtype)
    partition_by_group[group_codes] = partition_codes
    return np.asarray(
        np.isin(
            group_codes,
            group_codes[(partition_codes != partition_by_group[group_codes]) & (group_codes >= 0)],
        )
    )

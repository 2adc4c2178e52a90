"""Parsing of categorical levels whose count and order are independent of their spelling."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.parsing.text import match_pattern
from bench.data.raw_table import RawColumn
from bench.data.schema import ColumnSchema

GENOTYPE_PATTERN = re.compile(r"(?:([a-z])/?\1)+", re.IGNORECASE)
_NUMBER_PATTERN = r"^[-+]?\d+(\.\d+)?$"


def normalize_spellings(raw_column: RawColumn, exact_codes: bool = False) -> pa.Array:
    """Return the distinct values without extra whitespace, quotation marks or trailing zeros.

    With `exact_codes`, trailing zeros are preserved.
    """
    if not raw_column.is_text:
        if raw_column.declared_type == "date":
            days = np.floor(np.asarray(raw_column.values)).astype("datetime64[D]")
            return pa.array(days.astype(str), pa.string())
        return raw_column.text
    text = raw_column.text
    if not match_pattern(text, r"""[\s"'.,]|[^\x00-\x7f]""").any():
        return text
    text = pc.replace_substring_regex(text, r"[\s\pZ]+", " ")
    text = pc.replace_substring_regex(text, r"""^"(.+)"$|^'(.+)'$""", r"\1\2")
    text = pc.replace_substring_regex(text, r"^([-+]?\d+)[.,](\d+)(?:e0)?$", r"\1.\2")
    if exact_codes:
        return text
    return pc.replace_substring_regex(text, r"^([-+]?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")


def compute_level_keys(spellings: pa.Array, column: ColumnSchema | None = None) -> pa.Array:
    """Return a key for each spelling, equal for spellings that `column` treats as one level."""
    case_sensitive, synonyms = (column.case_sensitive, column.synonyms) if column else (False, {})
    if not synonyms and pc.all(pc.string_is_ascii(spellings)).as_py():
        return spellings if case_sensitive else pc.ascii_lower(spellings)
    keys = [unicodedata.normalize("NFKC", spelling) for spelling in spellings.to_pylist()]
    keys = keys if case_sensitive else [key.casefold() for key in keys]
    return pa.array([synonyms.get(key, key) for key in keys], pa.string())


def match_levels(
    requested_names: Sequence[str], levels: Sequence[str], column: ColumnSchema
) -> list[str | None]:
    """Return the level that each requested name refers to, or None if there is no match."""
    names = pa.array([*requested_names, *levels], pa.string())
    raw_column = RawColumn(np.arange(len(names)), names)
    keys = compute_level_keys(
        normalize_spellings(raw_column, column.exact_codes), column
    ).to_pylist()
    levels_by_key = dict(zip(keys[len(requested_names) :], levels, strict=True))
    return [levels_by_key.get(key) for key in keys[: len(requested_names)]]


def parse_categorical(
    raw_column: RawColumn, spellings: pa.Array, column: ColumnSchema
) -> pd.Categorical:
    """Build a categorical with numeric levels first, in ascending order, then text levels.

    A level that is not in the schema is named by its most frequent spelling.
    """
    known_levels = pa.array(column.known_levels, pa.string())
    blank_level = pa.array([column.blank] if column.blank else [], pa.string())
    spellings = pa.concat_arrays([spellings, blank_level, known_levels])
    counts = np.concatenate(
        [raw_column.value_counts, np.zeros(len(blank_level)), np.full(len(known_levels), np.inf)]
    )
    keys = compute_level_keys(spellings, column).dictionary_encode()
    key_codes = keys.indices.to_numpy()
    distinct_keys = keys.dictionary
    numeric_keys = pc.if_else(
        match_pattern(distinct_keys, _NUMBER_PATTERN), distinct_keys, "inf"
    ).cast(pa.float64())
    level_ranks = np.argsort(np.lexsort((pc.rank(distinct_keys), numeric_keys)))[key_codes]
    preference_order = np.lexsort((pc.rank(spellings), -counts, level_ranks))
    display_indices = preference_order[
        np.unique(level_ranks[preference_order], return_index=True)[1]
    ]
    level_names = [
        unicodedata.normalize("NFC", name) for name in spellings.take(display_indices).to_pylist()
    ]
    if column.synonyms:
        # Use canonical names, since the most frequent spellings could be "0" and "yes".
        canonical_keys = compute_level_keys(pa.array(level_names, pa.string()), column).to_pylist()
        level_names = [
            canonical_key if canonical_key in column.synonyms.values() else level_name
            for level_name, canonical_key in zip(level_names, canonical_keys, strict=True)
        ]
    value_count = len(raw_column.values)
    codes = raw_column.expand_to_rows(
        level_ranks[:value_count], level_ranks[value_count] if column.blank else -1
    ).astype(np.int32)
    return pd.Categorical.from_codes(codes, pd.Index(level_names, dtype=object))

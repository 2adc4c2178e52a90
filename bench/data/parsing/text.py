"""Vectorized predicates on Arrow string arrays."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def to_mask(flags: pa.Array) -> np.ndarray:
    """Convert an Arrow boolean array to a NumPy mask in which null is False."""
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False), dtype=bool)


def match_pattern(text: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the values that contain a case-insensitive match of `pattern`."""
    if not len(text):
        return np.zeros(0, dtype=bool)
    return to_mask(pc.match_substring_regex(text, pattern, ignore_case=True))


def match_words(text: pa.Array, words: Iterable[str]) -> np.ndarray:
    """Return a mask of the values whose lowercase form is in the lowercase `words`."""
    return to_mask(pc.is_in(pc.utf8_lower(text), pa.array(list(words), pa.string())))

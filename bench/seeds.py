"""Seeds derived from names, so that adding or reordering methods changes no other seed."""

import hashlib
from enum import StrEnum


class SeedPurpose(StrEnum):
    """The operations of the engine that have their own seed. Changing a value changes results."""

    INNER_SPLITS = "inner"
    TRAINING_SUBSET = "subset"
    IMPUTE = "impute"
    FIT_GENERATOR = "fit"
    SAMPLE = "draw"
    RESAMPLE = "resample"
    CHAIN_STEP = "again"
    """Repeated once for each preceding step of a chain."""
    CLASSIFY = "classify"
    PERMUTE_FEATURES = "shuffle"
    SHUFFLE_ROWS = "order"
    QUALITY_SAMPLE = "assess"
    QUALITY_METRICS = "quality"
    OVERLAY = "overlay"
    BOOTSTRAP = "bootstrap"


def derive_seed(*parts: str | int | float | None) -> int:
    """Hash `parts` to a seed below 2**31, the range that every library accepts."""
    digest = hashlib.sha256("\0".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1

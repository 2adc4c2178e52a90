"""Encoding of missing values for a generator that needs complete rows."""

import numpy as np
import pandas as pd

from bench.pipeline.imputation import INDICATOR_DTYPE, allocate_unique_name


def encode_missing_values(
    X: pd.DataFrame, y: np.ndarray, seed: int
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Fill the missing values of `X`, and append indicator columns for the generator to model.

    A fill value is drawn from the observed values of the row's class, so that it changes no
    column's distribution. Columns that are missing in the same rows share one indicator.

    Returns:
        The complete rows, and the name of the indicator of each incomplete column.
    """
    rng = np.random.default_rng(seed)
    used_names = set(X.columns)
    columns = dict(X.items())
    names_by_mask: dict[bytes, str] = {}
    indicator_names = {}
    for name in X.columns[X.isna().any()]:
        is_missing = X[name].isna().to_numpy()
        source_indices = np.arange(len(X))
        for code in np.unique(y[is_missing]):
            is_donor = ~is_missing & (y == code)
            donor_indices = np.flatnonzero(is_donor if is_donor.any() else ~is_missing)
            is_recipient = is_missing & (y == code)
            source_indices[is_recipient] = rng.choice(donor_indices, is_recipient.sum())
        columns[name] = X[name].array[source_indices]
        if (mask_key := is_missing.tobytes()) not in names_by_mask:
            names_by_mask[mask_key] = allocate_unique_name(f"{name} missing", used_names)
            columns[names_by_mask[mask_key]] = pd.Categorical.from_codes(
                is_missing.astype(np.int8), dtype=INDICATOR_DTYPE
            )
        indicator_names[name] = names_by_mask[mask_key]
    return pd.DataFrame(columns), indicator_names


def restore_missing_values(X: pd.DataFrame, indicator_names: dict[str, str]) -> pd.DataFrame:
    """Return `X` with each value missing where its indicator says so."""
    return X.assign(
        **{
            name: X[name].mask(X[indicator_name] == "yes")
            for name, indicator_name in indicator_names.items()
        }
    )

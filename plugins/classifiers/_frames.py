"""Adapt a DataFrame to the input requirements of the boosting libraries."""

from typing import Any

import pandas as pd


def sanitize_column_names(X: Any, forbidden_characters: str) -> Any:
    """Rename columns that contain `forbidden_characters` by index; return a matrix unchanged."""
    if not isinstance(X, pd.DataFrame):
        return X
    names = [
        f"column#{column_index}" if set(forbidden_characters) & set(name) else name
        for column_index, name in enumerate(map(str, X.columns))
    ]
    return X.set_axis(names, axis=1)


def get_categorical_columns(X: Any) -> list[str]:
    """Return the names of the categorical columns of `X`; a matrix has none."""
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []

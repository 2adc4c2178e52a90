"""Conversion of a dataset's `data`, which only a suite from Python has, to one DataFrame."""

from typing import TYPE_CHECKING, Any

from bench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_TARGET_NAME = "target"


def is_feature_target_pair(data: Any) -> bool:
    """Return whether `data` is `(X, y)` with a two-dimensional array or DataFrame `X`."""
    return isinstance(data, tuple | list) and len(data) == 2 and getattr(data[0], "ndim", 0) == 2


def get_target_name(y: Any, target: str | None) -> str:
    """Return the name of the column that holds `y`: `target`, its own name or a default."""
    names = [*getattr(y, "columns", ()), getattr(y, "name", None)]
    return target or (names[0] if isinstance(names[0], str) else DEFAULT_TARGET_NAME)


def join_features_and_target(data: Any, target: str | None) -> tuple[pd.DataFrame, str | None]:
    """Return `data` as one DataFrame, and the name of its target column.

    Args:
        data: A DataFrame, or `(X, y)`, whose rows are paired by position.
        target: The entry's `target`.

    Raises:
        InputError: `data` has another type, or `X` and `y` do not correspond.
    """
    import numpy as np
    import pandas as pd
    from scipy.sparse import issparse

    from bench.components.contract import has_permuted_index

    if isinstance(data, pd.DataFrame):
        return data, target
    if not is_feature_target_pair(data) or issparse(data[0]):
        raise InputError(
            "`data` must be a DataFrame, or a pair (X, y) of a dense 2-D array or DataFrame and "
            f"its labels; got a {type(data).__name__}. For a file, use `path`.",
            ("data",),
        )
    X, y = data
    target = get_target_name(y, target)
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(np.asarray(X)).add_prefix("x").infer_objects()
    if np.shape(y) not in ((len(X),), (len(X), 1)):
        raise InputError(f"y has shape {np.shape(y)}; expected ({len(X)},).", ("data",))
    labels = pd.DataFrame(y).iloc[:, 0]
    if has_permuted_index(X, labels):
        raise InputError("X and y have the same index in different orders. Align them.", ("data",))
    if target in X.columns:
        raise InputError(
            f"X has a column {target!r}, which is also the name of y. Remove it from X, "
            "or give y another name with `target`.",
            ("data",),
        )
    return X.assign(**{target: labels.array}), target

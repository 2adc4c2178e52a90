"""Calls to augmenters, with validation of their return values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.components.amounts import Amount
from bench.components.augmenter import Generator, Resampler, Sampler
from bench.errors import TaskError
from bench.pipeline.columns import (
    build_frame,
    extract_numeric_values,
    get_categorical_names,
    get_numeric_names,
)
from bench.seeds import derive_seed


class ContractError(TaskError):
    """A plugin returned a value that is invalid for training. The message states the remedy."""


def count_classes(y: pd.Series, classes: tuple[str, ...]) -> dict[str, int]:
    """Return the row count of each class that occurs in `y`, in the order of `classes`."""
    counts = y.value_counts()
    return {label: int(counts[label]) for label in classes if label in counts.index}


def count_requested_rows(amount: Amount, y: pd.Series, classes: tuple[str, ...]) -> dict[str, int]:
    """Return the number of rows that `amount` adds to each class of `y`, in sampling order."""
    counts = count_classes(y, classes)
    if len(counts) == 2:
        # Sort by size, so the sampled rows are independent of the choice of positive class.
        counts = dict(sorted(counts.items(), key=lambda item: -item[1]))
    return amount.count_added_rows(counts)


def add_class_attributes(
    y: pd.Series, classes: tuple[str, ...], ordered: bool = False, is_resampled: bool = False
) -> pd.Series:
    """Return a copy of `y` with the `attrs` that `Resampler.resample` documents."""
    y = y.copy()
    y.attrs.update(classes=classes, ordered=ordered, is_resampled=is_resampled)
    return y


def fit_generator(generator: Generator, X: pd.DataFrame, y: pd.Series, seed: int) -> Sampler:
    """Fit `generator` on copies of `X` and `y`, and return its sampler."""
    sampler = generator.fit(X.copy(), y.copy(), seed)
    if not callable(sampler):
        raise ContractError(
            f"fit() must return a function sample(label, n, rng), not {type(sampler).__name__}"
        )
    return sampler


def draw_rows(
    sampler: Sampler,
    counts: Mapping[str, int],
    template: pd.DataFrame,
    seed: int,
    exact_counts: bool = True,
) -> tuple[pd.DataFrame, pd.Series]:
    """Draw and validate synthetic rows for each class.

    Args:
        sampler: The result of `fit_generator`.
        counts: The requested row count per class label.
        template: A frame with the expected columns and dtypes.
        seed: The seed from which each class's random generator is derived.
        exact_counts: Whether the sampler must return exactly the requested counts.

    Returns:
        The rows and their labels.

    Raises:
        ContractError: The sampler returned invalid rows.
    """
    batches = []
    labels = []
    for class_index, (label, requested_count) in enumerate(counts.items()):
        if requested_count:
            rng = np.random.default_rng(derive_seed(seed, class_index, requested_count))
            rows = convert_rows(sampler(label, requested_count, rng), template, "sample()")
            if exact_counts and len(rows) != requested_count:
                raise ContractError(
                    f"sample() returned {len(rows)} rows of class {label!r} instead of n="
                    f"{requested_count}; return exactly n new rows, without the real ones"
                )
            batches.append(rows)
            labels += [label] * len(rows)
    rows = (
        pd.concat(batches, ignore_index=True)
        if batches[1:]
        else (batches or [template.iloc[:0]])[0]
    )
    return rows, pd.Series(labels, dtype=object)


def run_resampler(
    resampler: Resampler, X: pd.DataFrame, y: pd.Series, seed: int
) -> tuple[pd.DataFrame, pd.Series, np.ndarray | None]:
    """Call `resampler` on copies of `X` and `y`, and return validated rows, labels and weights.

    Raises:
        ContractError: The resampler returned an invalid training set.
    """
    result = resampler.resample(X.copy(), y.copy(), seed)
    if not isinstance(result, tuple) or len(result) not in (2, 3):
        raise ContractError("resample() must return `X, y` or `X, y, weights`")
    rows = convert_rows(result[0], X, "resample()")
    labels = pd.Series(np.asarray(result[1], dtype=object), dtype=object)
    if len(labels) != len(rows):
        raise ContractError(f"resample() returned {len(rows)} rows but {len(labels)} labels")
    if has_permuted_index(result[0], result[1]):
        raise ContractError("resample() returned X and y in different orders; use the same order")
    if unknown_labels := set(labels.unique()) - set(y.unique()):
        raise ContractError(
            f"resample() returned the label {unknown_labels.pop()!r}, which is not in y; "
            "keep labels as the text that you were given"
        )
    if len(result) == 2 or result[2] is None:
        return rows, labels, None
    weights = np.asarray(result[2], dtype=float)
    if weights.shape != (len(rows),) or not np.isfinite(weights).all() or (weights < 0).any():
        raise ContractError("resample() must return one finite, non-negative weight for each row")
    return rows, labels, weights


def convert_rows(rows: object, template: pd.DataFrame, method_name: str) -> pd.DataFrame:
    """Return `rows` with the column order and dtypes of `template`.

    Raises:
        ContractError: `rows` are invalid. The message attributes them to `method_name`.
    """
    frame = require_columns(rows, template, method_name)
    numeric_names = get_numeric_names(template)
    numeric_values = _extract_finite_floats(frame, numeric_names)
    if numeric_values is None:  # Convert column by column, so that an error can name the column.
        numeric_values = np.array(
            [_convert_column(frame[name], template[name], method_name) for name in numeric_names]
        )
    categorical_columns = {
        name: _convert_column(frame[name], template[name], method_name)
        for name in get_categorical_names(template)
    }
    return build_frame(numeric_values, numeric_names, categorical_columns, template.columns)


def _extract_finite_floats(frame: pd.DataFrame, numeric_names: list[str]) -> np.ndarray | None:
    """Return the columns as one array, or None unless all values are finite float64."""
    numeric_frame = frame if frame.columns.tolist() == numeric_names else frame[numeric_names]
    if any(dtype != np.float64 for dtype in set(numeric_frame.dtypes.tolist())):
        return None
    numeric_values = extract_numeric_values(numeric_frame, numeric_names)
    return numeric_values if np.isfinite(numeric_values).all() else None


def require_columns(rows: object, template: pd.DataFrame, method_name: str) -> pd.DataFrame:
    """Return `rows` if it is a DataFrame with the columns of `template`, else raise an error."""
    if not isinstance(rows, pd.DataFrame):
        raise ContractError(f"{method_name} must return a DataFrame, not {type(rows).__name__}")
    if rows.shape[1] != template.shape[1] or set(rows.columns.tolist()) != set(
        template.columns.tolist()
    ):
        missing_columns = [name for name in template.columns if name not in rows.columns]
        extra_columns = [name for name in rows.columns if name not in template.columns]
        raise ContractError(
            f"{method_name} must return the columns of X, once each "
            f"(missing: {missing_columns}; extra: {extra_columns})"
        )
    return rows


def _convert_column(column: pd.Series, template: pd.Series, method_name: str) -> object:
    message_prefix = f"{method_name} returned column {template.name!r}"
    if (is_missing := column.isna().to_numpy()).any() and not template.isna().any():
        raise ContractError(f"{message_prefix} with NaN; fill every cell")
    if isinstance(template.dtype, pd.CategoricalDtype):
        categorical = column.astype("category").cat
        codes = np.append(template.cat.categories.get_indexer(categorical.categories), -1)[
            categorical.codes
        ]
        if (codes[~is_missing] < 0).any():
            raise ContractError(
                f"{message_prefix} with a level that X does not have; "
                "use only X[column].cat.categories"
            )
        return pd.Categorical.from_codes(codes, dtype=template.dtype)
    if len(column) and not pd.api.types.is_numeric_dtype(column):
        raise ContractError(f"{message_prefix} as {column.dtype}; numeric columns must stay floats")
    values = column.to_numpy(dtype=float)
    if np.isinf(values).any():
        raise ContractError(f"{message_prefix} with infinity; keep every value finite")
    return values


def has_permuted_index(X: pd.DataFrame, y: object) -> bool:
    """Return whether `y` is a Series with the index of `X` in another order."""
    # A default RangeIndex on either side carries no information about the original row order.
    if not isinstance(y, pd.Series) or X.index.equals(y.index):
        return False
    default_index = pd.RangeIndex(len(X))
    if X.index.equals(default_index) or y.index.equals(default_index):
        return False
    return X.index.sort_values().equals(y.index.sort_values())

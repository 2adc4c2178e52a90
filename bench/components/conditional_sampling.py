"""Rejection sampling of one class from a generator of labeled rows."""

from typing import Any

import numpy as np
import pandas as pd

from bench.components.augmenter import TableSampler
from bench.components.contract import ContractError, require_columns
from bench.errors import TaskError

MIN_BATCH_ROWS = 100
MAX_BATCH_ROWS = 50_000
# Sampling fails if no row is accepted after enough draws to expect this many minimum batches.
MAX_EMPTY_BATCH_COUNT = 50
MIN_ACCEPTANCE_RATE = 1 / 2000
# For a rare class, the minimum acceptance rate is its real fraction divided by this factor.
MAX_UNDERREPRESENTATION_FACTOR = 10
BATCH_OVERSAMPLING_FACTOR = 1.2


def append_target_column(X: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, str]:
    """Return a copy of `X` with `y` as a categorical column, and that column's unique name."""
    target = "label" if y.name is None else str(y.name)
    while target in X.columns:
        target += "_"
    frame = X.copy()
    # Categories in order of appearance, so that results do not depend on the labels' sort order.
    frame[target] = pd.Categorical(y, categories=y.unique())
    return frame, target


class RejectionSampler:
    """A `Sampler` that draws labeled rows until it has enough of the requested class."""

    def __init__(
        self,
        sample: TableSampler,
        frame: pd.DataFrame,
        target: str,
        presampled_count: int,
        seed: int,
        rare_class_advice: str,
    ) -> None:
        if not callable(sample):
            raise ContractError(
                f"fit_table() must return a function sample(n, rng), not {type(sample).__name__}"
            )
        self._sample = sample
        self._template = frame[:0]
        self._target = target
        self._rare_class_advice = rare_class_advice
        self._class_fractions = frame[target].value_counts(normalize=True).to_dict()
        self._presampled_rows = self._template
        if presampled_count:
            self._presampled_rows = self._draw_batch(presampled_count, np.random.default_rng(seed))

    def __call__(self, label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return the requested number of synthetic rows of one class."""
        batches = [self._select_class(self._presampled_rows, label)]
        if len(batches[0]):
            batches[0] = batches[0].iloc[rng.permutation(len(batches[0]))]
        drawn_count = len(self._presampled_rows)
        accepted_count = len(batches[0])
        class_fraction = self._class_fractions[label]
        while accepted_count < n:
            is_never_generated = (
                not accepted_count
                and drawn_count * class_fraction >= MAX_EMPTY_BATCH_COUNT * MIN_BATCH_ROWS
            )
            min_rate = min(MIN_ACCEPTANCE_RATE, class_fraction / MAX_UNDERREPRESENTATION_FACTOR)
            if is_never_generated or (
                drawn_count >= MAX_BATCH_ROWS and accepted_count < min_rate * drawn_count
            ):
                raise TaskError(
                    f"the model almost never generates rows of class {label!r}: "
                    f"{accepted_count} of {drawn_count:,}. {self._rare_class_advice}"
                )
            # The real class fraction is the prior estimate of the acceptance rate.
            batch_size = (
                BATCH_OVERSAMPLING_FACTOR
                * (n - accepted_count)
                * (drawn_count + 1 / class_fraction)
                / (accepted_count + 1)
            )
            batch = self._draw_batch(int(np.clip(batch_size, MIN_BATCH_ROWS, MAX_BATCH_ROWS)), rng)
            batches.append(self._select_class(batch, label))
            drawn_count = drawn_count + len(batch)
            accepted_count = accepted_count + len(batches[-1])
        return pd.concat(batches, ignore_index=True).head(n)

    def _select_class(self, rows: pd.DataFrame, label: str) -> pd.DataFrame:
        return rows[rows[self._target] == label].drop(columns=self._target)

    def _draw_batch(self, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
        rows = require_columns(self._sample(row_count, rng), self._template, "sample()")
        if not len(rows):
            raise ContractError(f"sample() returned no rows for n={row_count}")
        converted_rows = pd.DataFrame(
            {
                name: _convert_column(rows[name], dtype)
                for name, dtype in self._template.dtypes.items()
            }
        )
        if converted_rows[self._target].isna().any():
            raise ContractError(f"sample() returned rows without a label in {self._target!r}")
        return converted_rows


def _convert_column(column: pd.Series, dtype: Any) -> Any:
    """Restore the `dtype` of a column that another library or a CSV file returned."""
    if isinstance(dtype, pd.CategoricalDtype):
        value_indices, unique_values = pd.factorize(column)
        codes = [_find_level_code(value, dtype.categories, column.name) for value in unique_values]
        return pd.Categorical.from_codes(np.array([*codes, -1])[value_indices], dtype=dtype)
    try:
        return column.astype(object).where(column.notna(), np.nan).to_numpy(dtype=float)
    except TypeError, ValueError:
        raise ContractError(
            f"sample() returned column {column.name!r} with values that are not numbers"
        ) from None


def _find_level_code(value: object, levels: pd.Index, column_name: object) -> int:
    """Return the code of `value`, or of the only equivalent level, such as 1 for "1.0"."""
    if value in levels:
        return levels.get_loc(value)
    matching_codes = [
        code
        for code, level in enumerate(levels)
        if _normalize_level(level) == _normalize_level(value)
    ]
    if len(matching_codes) != 1:
        raise ContractError(
            f"sample() returned column {column_name!r} with a level that the table does not have; "
            "treat that column as a category"
        )
    return matching_codes[0]


def _normalize_level(value: object) -> object:
    text = str(value).casefold()
    try:
        return float(text)
    except ValueError:
        return {"t": "true", "f": "false"}.get(text, text)

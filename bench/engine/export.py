"""Conversion of synthetic rows to the columns and units of the input file."""

import numpy as np
import pandas as pd

from bench.data.parsing.dates import SECONDS_PER_DAY
from bench.data.tabular_data import TabularData


def as_user_frame(table: TabularData, X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Return `X` and `y` as one frame, restoring date and integer column types."""
    columns: dict[str, object] = {}
    for name, real_column in table.X.items():
        if isinstance(real_column.dtype, pd.CategoricalDtype):
            columns[name] = X[name].to_numpy(dtype=object)
            continue
        values = X[name].to_numpy(dtype=float)
        observed_values = real_column.dropna().to_numpy()
        is_integer = not (observed_values % 1).any()
        if name in table.date_columns:
            seconds = (
                np.rint(values) * SECONDS_PER_DAY
                if is_integer
                else np.rint(values * SECONDS_PER_DAY)
            )
            columns[name] = seconds.astype("datetime64[s]")
        elif is_integer and np.nanmax(np.abs(values), initial=0) < 2**53:
            is_complete = not np.isnan(values).any()
            columns[name] = pd.Series(np.rint(values)).astype(np.int64 if is_complete else "Int64")
        else:
            columns[name] = values
    columns[table.target] = y.to_numpy(dtype=object)
    return pd.DataFrame(columns)

"""The adapter for SDV; no other module calls that library."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

import bench

EMPIRICAL = "empirical"


class SdvSynthesizer:
    """One SDV model that is fitted to, and samples, DataFrames of floats and categories.

    SDV receives aliased column names, level codes and explicit types, because its type detection
    treats `mental_state` as a US state. Constant columns are not passed to it.
    """

    def __init__(
        self, synthesizer_name: str, params: Mapping[str, Any], X: pd.DataFrame, seed: int
    ) -> None:
        self._dtypes = dict(X.dtypes)
        self._aliases = {name: f"c{column_index}" for column_index, name in enumerate(X.columns)}
        frame = pd.DataFrame(
            {alias: _encode_column(X[name]) for name, alias in self._aliases.items()}
        )
        is_constant = frame.nunique() == 1
        self._constants = {alias: frame[alias].iloc[0] for alias in frame.columns[is_constant]}
        self._model = None
        if not is_constant.all():
            with _isolate_global_state(seed):
                self._model = _fit_model(synthesizer_name, dict(params), frame.loc[:, ~is_constant])

    def sample(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Sample `n` synthetic rows with the original column names and dtypes."""
        columns: dict[str, Any] = {
            alias: np.full(n, value) for alias, value in self._constants.items()
        }
        if self._model is not None:
            seed = int(rng.integers(2**31))
            with _isolate_global_state(seed):
                _prepare_sampling(self._model, seed)
                columns |= dict(self._model.sample(max(n, 1))["table"].head(n).items())
        return pd.DataFrame(
            {
                name: _restore_dtype(columns[self._aliases[name]], dtype)
                for name, dtype in self._dtypes.items()
            }
        )


def _is_neural_network(model: Any) -> bool:
    return hasattr(model, "get_loss_values")


def _prepare_sampling(model: Any, seed: int) -> None:
    """Seed `model` and move it to the CPU, for which SDV has no public API.

    The private calls are unconditional, so a renamed one raises `AttributeError`.
    """
    # By default SDV samples from a fixed seed and ignores the global random state.
    model._set_random_state(seed)
    if _is_neural_network(model):
        model._model.set_device("cpu")  # Unpickling moves it to any available GPU.


def _fit_model(synthesizer_name: str, params: dict[str, Any], frame: pd.DataFrame) -> Any:
    from sdv import single_table
    from sdv.metadata import Metadata

    numeric_columns = frame.select_dtypes("number").columns
    columns: dict[str, dict[str, Any]] = {
        name: {"sdtype": "numerical" if name in numeric_columns else "categorical"}
        for name in frame
    }
    if params.get("default_distribution") == EMPIRICAL:
        # SDV spreads an ordinal column's values over (0, 1), each by its frequency.
        params["default_distribution"] = "uniform"
        for name in numeric_columns:
            columns[name] = {"sdtype": "ordinal", "range_values": np.unique(frame[name]).tolist()}
    metadata = Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
    model = getattr(single_table, synthesizer_name)(metadata, **params)
    model.fit({"table": frame})
    if _is_neural_network(model):
        last_losses = model.get_loss_values().filter(like="Loss").iloc[-1]
        if not np.isfinite(last_losses.to_numpy(dtype=float)).all():
            raise bench.TaskError(f"SDV's {synthesizer_name} diverged: its loss is not finite")
    return model


@contextlib.contextmanager
def _isolate_global_state(seed: int) -> Iterator[None]:
    """Seed, silence and limit SDV to one core; restore the process settings on exit."""
    import joblib
    import torch

    thread_count = torch.get_num_threads()
    random_state = np.random.get_state()
    with (
        torch.random.fork_rng(devices=[]),
        # From 500 rows up SDV would start a process on every core to transform the columns.
        joblib.parallel_config(backend="sequential"),
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(thread_count)
            np.random.set_state(random_state)


def _encode_column(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # SDV's networks reject the categorical dtype.
        return column.cat.codes.to_numpy().astype(str).astype(object)
    return column.to_numpy(dtype=float)


def _restore_dtype(values: Any, dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Categorical.from_codes(np.asarray(values).astype(int), dtype=dtype)
    return np.asarray(values, dtype=float)

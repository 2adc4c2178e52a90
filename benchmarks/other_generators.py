"""Third-party generators as baselines: fitted on one core, timed, and their rows cached.

Each takes the training rows with the label last, and returns rows with the same columns.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import SINGLE_THREAD_ENVIRONMENT

CACHE_DIRECTORY = Path(__file__).parent / ".cache"
SAMPLE_ROW_COUNT = 4_000

type TimedSample = tuple[pd.DataFrame, float]
"""Synthetic rows, and the CPU seconds of the fit."""


def load_or_fit(name: str, fit: Callable[[], TimedSample]) -> TimedSample:
    """Return the result cached under `name`, calling `fit` on a cache miss."""
    rows_path = CACHE_DIRECTORY / f"{name}.parquet"
    timing_path = CACHE_DIRECTORY / f"{name}.json"
    if not timing_path.exists():
        synthetic_rows, seconds = fit()
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        synthetic_rows.to_parquet(rows_path)
        timing_path.write_text(json.dumps({"cpu_seconds": seconds}))
    return pd.read_parquet(rows_path), json.loads(timing_path.read_text())["cpu_seconds"]


def fit_sdv_ctgan(
    train: pd.DataFrame, epochs: int, seed: int, thread_count: int = 1
) -> tuple[Any, float, float]:
    """Return SDV's fitted synthesizer, and the wall seconds and CPU seconds of its fit alone."""
    import torch
    from sdv.metadata import Metadata
    from sdv.single_table import CTGANSynthesizer

    torch.set_num_threads(thread_count)
    numeric_columns = train.select_dtypes("number").columns
    column_types = {
        column: {"sdtype": "numerical" if column in numeric_columns else "categorical"}
        for column in train
    }
    metadata = Metadata.load_from_dict({"tables": {"table": {"columns": column_types}}})
    object_frame = train.astype(
        {column: object for column in train if column not in numeric_columns}
    )
    np.random.seed(seed)
    torch.manual_seed(seed)
    model = CTGANSynthesizer(metadata, epochs=epochs, enable_gpu=False)
    start_time = time.perf_counter()
    start_cpu_time = time.process_time()
    model.fit({"table": object_frame})
    return model, time.perf_counter() - start_time, time.process_time() - start_cpu_time


def sample_sdv_ctgan(train: pd.DataFrame, epochs: int, seed: int) -> TimedSample:
    model, _, seconds = fit_sdv_ctgan(train, epochs, seed)
    model._set_random_state(seed)
    return model.sample(SAMPLE_ROW_COUNT)["table"], seconds


def sample_forest_diffusion(train: pd.DataFrame, seed: int) -> TimedSample:
    interpreter = os.environ.get("FOREST_DIFFUSION_PYTHON")
    if not interpreter:
        raise SystemExit("Set FOREST_DIFFUSION_PYTHON to a Python that has ForestDiffusion.")
    encoded_frame = train.copy()
    levels = {}
    for name in train.select_dtypes(exclude="number"):
        encoded_frame[name], levels[name] = pd.factorize(train[name].astype(object))
    matrix = encoded_frame.to_numpy(dtype=float)
    with tempfile.TemporaryDirectory() as temp_directory:
        input_path = Path(temp_directory, "train.npz")
        output_path = Path(temp_directory, "rows.npz")
        np.savez(
            input_path,
            X=matrix[:, :-1],
            y=matrix[:, -1].astype(int),
            level_counts=[len(levels.get(name, ())) for name in train.columns[:-1]],
            is_integer=(matrix[:, :-1] % 1 == 0).all(axis=0),
        )
        script = Path(__file__).with_name("forest_diffusion_fit.py")
        command = [interpreter, script, input_path, output_path, str(SAMPLE_ROW_COUNT), str(seed)]
        subprocess.run(command, env=SINGLE_THREAD_ENVIRONMENT, check=True)
        with np.load(output_path) as result:
            rows = pd.DataFrame(result["rows"], columns=train.columns)
            seconds = result["seconds"]
    for name, values in levels.items():
        rows[name] = values[rows[name].round().astype(int)]
    return rows, float(seconds)

"""Compare the CPU time and peak memory of loading a CSV with those of `pandas.read_csv`.

Usage: python benchmarks/reading.py [ROWS ...]
"""

import multiprocessing
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

from bench.data.loading import read_table
from bench.data.options import TableOptions


def write_table(path: Path, row_count: int, style: str) -> None:
    """Write 25 columns: unique floats for `style` "floats", else mixed types, some missing."""
    rng = np.random.default_rng(0)
    columns: dict[str, object] = {
        "id": np.arange(row_count),
        "outcome": rng.integers(0, 2, row_count),
    }
    if style == "floats":
        columns |= {f"x{index}": rng.normal(size=row_count) for index in range(23)}
    else:
        columns["seen"] = np.datetime64("2020-01-01") + rng.integers(0, 1000, row_count)
        for index in range(14):
            values = rng.lognormal(3, 0.5, row_count).round(index % 3)
            columns[f"lab{index}"] = pa.array(values, mask=rng.random(row_count) < 0.05)
        for index in range(8):
            levels = pa.array([f"level {level_index}" for level_index in range(2 + index**2)])
            columns[f"kind{index}"] = levels.take(rng.integers(0, len(levels), row_count))
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure_reader(reader: str, path: Path) -> tuple[float, float]:
    """Return the CPU seconds and the peak increase in resident memory, in megabytes."""
    process = psutil.Process()
    stop_event = threading.Event()
    rss_samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while not stop_event.wait(0.02):
            rss_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory).start()
    start_time = time.process_time()
    if reader == "pandas":
        pd.read_csv(path)
    else:
        read_table(path, TableOptions(target="outcome"))
    seconds = time.process_time() - start_time
    stop_event.set()
    return seconds, (max(rss_samples) - rss_samples[0]) / 1e6


def main() -> None:
    row_counts = [int(size) for size in sys.argv[1:]] or [100_000, 1_000_000]
    print("table          rows  file MB  pandas s  bench s  ratio  pandas MB  bench MB")
    spawn_context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        spawn_context.Pool(1, maxtasksperchild=1) as pool,
    ):
        path = Path(temp_directory) / "table.csv"
        for style in ("clinical", "floats"):
            for row_count in row_counts:
                write_table(path, row_count, style)
                pandas_seconds, pandas_mb = pool.apply(measure_reader, ("pandas", path))
                bench_seconds, bench_mb = pool.apply(measure_reader, ("bench", path))
                print(
                    f"{style:9} {row_count:9,} {path.stat().st_size / 1e6:8.0f} "
                    f"{pandas_seconds:9.2f} {bench_seconds:8.2f} "
                    f"{bench_seconds / pandas_seconds:6.1f} {pandas_mb:10.0f} {bench_mb:9.0f}"
                )


if __name__ == "__main__":
    main()

"""CPU time and size of the report, and how they grow with the suite, the rows and the columns."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bench
from bench.data.tabular_data import TabularData
from bench.engine.caching.cache import Cache
from bench.profiling.overlay import build_overlay
from bench.profiling.profile import build_profile
from bench.report.build import write_report
from bench.report.writers.terminal import format_summary


def measure_cpu_seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start_time = time.process_time()
    function(*arguments)
    return time.process_time() - start_time


def make_dataset(row_count: int, column_count: int, class_count: int) -> TabularData:
    rng = np.random.default_rng(0)
    y = rng.integers(0, class_count, row_count) * (rng.random(row_count) < 0.6)
    X = pd.DataFrame(
        {
            f"x{index}": rng.normal(size=row_count) + y / (index + 1)
            for index in range(column_count - 1)
        }
    )
    X["site"] = pd.Categorical.from_codes(
        rng.integers(0, 20, row_count), [f"s{index}" for index in range(20)]
    )
    return TabularData(X, y, tuple(map(str, range(class_count))), "y", np.arange(row_count))


def measure_report(
    work_directory: Path, row_count: int, class_count: int, method_count: int, classifier_count: int
) -> None:
    table = make_dataset(row_count, 8, class_count)
    table.X.assign(y=table.y).to_parquet(work_directory / "table.parquet")
    suite = {
        "datasets": [
            {"path": str(work_directory / "table.parquet"), "target": "y", "group": "none"}
        ],
        "augmenters": [
            {"use": "random_over", "rows": [10 * index for index in range(1, method_count)]}
        ],
        # One estimator under many labels is fitted once, but is reported once per label.
        "classifiers": [
            {"use": "sklearn.naive_bayes.GaussianNB", "label": f"model {index}"}
            for index in range(classifier_count)
        ],
        "cv": {"folds": 5, "seeds": [0, 1]},
    }
    results = bench.run(
        suite,
        work_directory / "results",
        work_directory / "cache",
        jobs=0,
        report=False,
        progress=False,
    )
    arguments = results, work_directory / "report", map, Cache(work_directory / "cache")
    cold_seconds, cached_seconds = (
        measure_cpu_seconds(format_summary, results) + measure_cpu_seconds(write_report, *arguments)
        for _ in "12"
    )
    html_bytes = (work_directory / "report" / "report.html").stat().st_size
    print(
        f"report, {row_count:,} rows, {class_count} classes, "
        f"{method_count} methods x {classifier_count} classifiers: "
        f"{cold_seconds:.1f} s, unchanged {cached_seconds:.2f} s, {html_bytes / 1e6:.2f} MB"
    )


def main() -> None:
    print(
        f"importing matplotlib: "
        f"{measure_cpu_seconds(__import__, 'bench.report.plots.render'):.1f} s"
    )
    for dimensions in (
        (350, 2, 5, 2),
        (400, 2, 8, 11),
        (400, 6, 20, 12),
        (4000, 2, 8, 11),
        (40000, 2, 8, 11),
    ):
        with tempfile.TemporaryDirectory() as temp_directory:
            measure_report(Path(temp_directory), *dimensions)
    for row_count, column_count in ((100_000, 25), (1_000_000, 25), (100_000, 250)):
        table = make_dataset(row_count, column_count, 2)
        overlay_seconds = measure_cpu_seconds(build_overlay, table.X, table.y, table.X, table.y, 0)
        profile_seconds = measure_cpu_seconds(build_profile, table)
        print(
            f"{row_count:,} x {column_count}: profile {profile_seconds:.1f} s, "
            f"overlay {overlay_seconds:.1f} s"
        )


if __name__ == "__main__":
    main()

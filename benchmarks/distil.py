"""Measure the gain of `distil` on the twelve bundled datasets, none used to tune its defaults.

`python benchmarks/distil.py 100` or `all` runs one training size; `cost` times the method alone.
A dataset's name runs only that dataset, on all rows. `large` times a whole run on 50,000 simulated
rows against the same run with SMOTE.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from features import BASE_SUITE, make_dataset
from ruamel.yaml import YAML
from timing import run_suite

import bench
from bench_plugins.augmenters.distil import Distil

ATLAS_SUITE = YAML(typ="safe").load(Path(__file__).parent.parent / "suites" / "atlas.yaml")
STUDENT_CLASSIFIERS = ["logistic", "decision_tree", "random_forest", "lightgbm"]
LARGE_ROW_COUNT = 50_000


def compute_mean_scores(
    work_directory: Path, selection: str, augmenters: list[str], classifiers: list[str]
) -> pd.DataFrame:
    """Return the mean ROC AUC and Brier score of each dataset and combination."""
    is_dataset_name = selection in ATLAS_SUITE["datasets"]
    suite = {
        "datasets": [selection] if is_dataset_name else ATLAS_SUITE["datasets"],
        "augmenters": augmenters,
        "classifiers": classifiers,
        "cv": {
            "folds": 5,
            "seeds": [0],
            "train_rows": [int(selection)] if selection.isdigit() else [],
        },
        "metrics": ["roc_auc", "brier"],
        "report": {"bootstrap": 0},
    }
    results = bench.run(
        suite,
        out=work_directory / "out",
        cache=work_directory / "cache",
        jobs=1,
        report=False,
        progress=False,
    )
    if len(results.failures):
        raise SystemExit(results.failures.to_string())
    requested_scores = results.scores[results.scores["metric"].isin(suite["metrics"])]
    return requested_scores.pivot_table("value", ["metric", "dataset"], ["augmenter", "classifier"])


def print_gains(work_directory: Path, selection: str) -> None:
    student_scores = compute_mean_scores(work_directory, selection, ["distil"], STUDENT_CLASSIFIERS)
    teacher_scores = compute_mean_scores(work_directory, selection, [], ["ensemble"])[
        "none", "ensemble"
    ]
    differences = (student_scores["distil"] - student_scores["none"])[STUDENT_CLASSIFIERS]
    differences["mean"] = differences.mean(axis=1)
    differences["teacher"] = teacher_scores - student_scores["none"].mean(axis=1)
    for metric, sign in (("roc_auc", 1), ("brier", -1)):
        table = differences.loc[metric]
        summary = pd.DataFrame({"mean": table.mean(), "tables better": (sign * table > 0).sum()})
        print(f"\nChange in {metric}: {selection}")
        print(pd.concat([table, summary.T]).round(4).to_string())


def print_cpu_times() -> None:
    rng = np.random.default_rng(0)
    for column_count, class_count in ((20, 2), (60, 2), (20, 6)):
        X = pd.DataFrame(rng.normal(size=(500, column_count))).add_prefix("x")
        y = pd.qcut(X["x0"] + rng.normal(size=500), class_count, labels=False).astype(str)
        seconds = []
        for seed in range(4):
            start_time = time.process_time()
            Distil().resample(X, y, seed)
            seconds.append(time.process_time() - start_time)
        print(
            f"500 rows, {column_count} numbers, {class_count} classes: "
            f"{np.median(seconds):.2f} CPU s"
        )


def print_large_run_ratios(work_directory: Path) -> None:
    make_dataset(LARGE_ROW_COUNT).to_csv(work_directory / "table.csv", index=False)
    usages = []
    for name in ("smote", "distil"):
        usage = run_suite(work_directory, name, BASE_SUITE | {"augmenters": [name]})
        print(f"{name}: {usage.wall_seconds:.1f} s, {usage.cpu_seconds:.1f} CPU s", flush=True)
        usages.append(usage)
    smote, distil = usages
    print(
        f"distil takes {distil.wall_seconds / smote.wall_seconds:.2f}x the wall time and "
        f"{distil.cpu_seconds / smote.cpu_seconds:.2f}x the CPU time of smote"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        for benchmark_name in sys.argv[1:] or ["cost", "large", "100", "all"]:
            if benchmark_name == "cost":
                print_cpu_times()
            elif benchmark_name == "large":
                print_large_run_ratios(Path(temp_directory))
            else:
                print_gains(Path(temp_directory), benchmark_name)

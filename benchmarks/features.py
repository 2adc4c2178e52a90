"""Time each feature, uncached, through the command line and the Python API, at two row counts.

Name features to time only those: `features.py distil predict`.
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure_command

ROW_COUNTS = 500, 50_000
DATASET_ENTRY = {"path": "table.csv", "target": "outcome", "positive": "ill", "drop": ["site"]}
BASE_SUITE = {
    "datasets": [DATASET_ENTRY],
    "augmenters": ["smote"],
    "classifiers": ["logistic"],
    "cv": {"folds": 4, "seeds": [0]},
}
RUN_INVOCATIONS = ["run", "suite.yaml", "--jobs", 1], "bench.run('suite.yaml', jobs=1)"
PREDICT_INVOCATIONS = (
    ["predict", "suite.yaml", "table.csv", "--augmenter", "smote", "-o", "risks.csv", "--jobs", 1],
    "bench.fit('suite.yaml', 'smote', jobs=1).predict_table('table.csv').to_csv('risks.csv')",
)
SAMPLE_INVOCATIONS = (
    ["sample", "suite.yaml", "--augmenter", "diffusion", "--rows", 1000, "-o", "rows.csv"],
    "bench.sample('suite.yaml', 'diffusion', 1000).to_csv('rows.csv')",
)
# For each feature: the overrides of BASE_SUITE, the CLI arguments and the equivalent Python call.
FEATURES = {
    "plain": ({}, *RUN_INVOCATIONS),
    "sites": (
        {"datasets": [DATASET_ENTRY | {"drop": [], "test": {"by": "site"}}]},
        *RUN_INVOCATIONS,
    ),
    "subgroups": (
        {"datasets": [DATASET_ENTRY | {"subgroups": ["x2", {"x0": [0]}]}]},
        *RUN_INVOCATIONS,
    ),
    "thresholds": ({"thresholds": [0.1, 0.2, 0.5]}, *RUN_INVOCATIONS),
    "iterative": ({"preprocess": {"impute": "iterative", "indicators": True}}, *RUN_INVOCATIONS),
    "tune": (
        {"augmenters": [{"use": "smote", "tune": {"k_neighbors": [3, 10]}}]},
        *RUN_INVOCATIONS,
    ),
    "distil": ({"augmenters": ["distil"]}, *RUN_INVOCATIONS),
    "diffusion": ({"augmenters": ["diffusion"]}, *RUN_INVOCATIONS),
    "sample": ({"augmenters": ["diffusion"]}, *SAMPLE_INVOCATIONS),
    "predict": ({}, *PREDICT_INVOCATIONS),
    "init": ({}, ["init", "table.csv", "--target", "outcome", "--positive", "ill"], None),
}


def make_dataset(row_count: int) -> pd.DataFrame:
    """Return 18 features of 3 latent factors; a third categorical, a third with missing values."""
    rng = np.random.default_rng(row_count)
    factors = rng.normal(size=(3, row_count))
    columns = {}
    for index in range(18):
        values = factors[index // 6] + rng.normal(size=row_count)
        values_with_missing = np.where(rng.random(row_count) < 0.1, np.nan, values)
        levels = np.array(["low", "normal", "high"])[np.digitize(values, [-1, 1])]
        columns[f"x{index}"] = [values.round(2), values_with_missing.round(2), levels][index % 3]
    is_positive = factors[0] + factors[1] * factors[2] + rng.normal(size=row_count) > 1.5
    sites = rng.choice(["north", "south", "east", "west"], row_count)
    return pd.DataFrame(columns).assign(site=sites, outcome=np.where(is_positive, "ill", "well"))


def measure_cpu_seconds(row_count: int, suite_overrides: dict, arguments: list) -> float:
    with tempfile.TemporaryDirectory() as temp_directory:
        work_directory = Path(temp_directory)
        make_dataset(row_count).to_csv(work_directory / "table.csv", index=False)
        (work_directory / "suite.yaml").write_text(json.dumps(BASE_SUITE | suite_overrides))
        return measure_command(*arguments, cwd=work_directory).cpu_seconds


def main(feature_names: list[str]) -> None:
    print("CPU seconds, as command / from Python")
    for name in feature_names or FEATURES:
        suite_overrides, command, script = FEATURES[name]
        invocations = [
            ["-m", "bench", *command],
            *([["-c", f"import bench; {script}"]] * bool(script)),
        ]
        cells = []
        for row_count in ROW_COUNTS:
            with ProcessPoolExecutor(2) as pool:
                futures = [
                    pool.submit(measure_cpu_seconds, row_count, suite_overrides, arguments)
                    for arguments in invocations
                ]
                cells.append(
                    f"{row_count:,} rows: "
                    + " / ".join(f"{future.result():.1f}" for future in futures)
                )
        print(f"{name:12}{cells[0]:28}{cells[1]}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

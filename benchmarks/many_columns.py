"""100 rows by 2,000 and by 20,000 columns, with SMOTE and logistic regression, report included."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import run_suite


def main(work_directory: Path) -> None:
    rng = np.random.default_rng(0)
    cpu_seconds = []
    for column_count in (2_000, 20_000):
        y = rng.permutation(100) < 30
        X = rng.normal(np.outer(y, np.arange(column_count) < 50) * 0.6).round(4)
        frame = pd.DataFrame(X).add_prefix("gene").assign(y=y.astype(int))
        frame.to_csv(work_directory / "table.csv", index=False)
        suite = {
            "datasets": [{"path": "table.csv", "target": "y"}],
            "augmenters": ["smote"],
            "classifiers": ["logistic"],
        }
        usage = run_suite(work_directory, f"c{column_count}", suite)
        print(f"{column_count:,} columns, 15 folds: {usage.cpu_seconds:.1f} s of CPU time")
        cpu_seconds.append(usage.cpu_seconds)
    print(f"{cpu_seconds[1] / cpu_seconds[0]:.1f}x the time for 10x the columns")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

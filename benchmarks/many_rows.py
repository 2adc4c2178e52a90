"""Time SMOTE and LightGBM on 100,000 and 1,000,000 rows, against direct library calls."""

import tempfile
import time
from pathlib import Path

import pandas as pd
from imblearn.over_sampling import SMOTE
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits
from timing import run_suite


def measure_library_seconds(X, y) -> float:
    """Estimate the CPU time of both folds as twice that of the first."""
    train, test = next(StratifiedKFold(2, shuffle=True, random_state=0).split(X, y))
    start_time = time.process_time()
    with threadpool_limits(1):
        for training_data in [(X[train], y[train]), SMOTE().fit_resample(X[train], y[train])]:
            LGBMClassifier(n_jobs=1, verbose=-1).fit(*training_data).predict_proba(X[test])
    return 2 * (time.process_time() - start_time)


def main(work_directory: Path) -> None:
    measurements = []
    for row_count in (100_000, 1_000_000):
        X, y = make_classification(row_count, 24, n_informative=8, weights=[0.9], random_state=0)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(work_directory / "table.parquet")
        suite = {
            "datasets": [{"path": "table.parquet", "target": "y"}],
            "augmenters": ["smote"],
            "classifiers": ["lightgbm"],
            "cv": {"folds": 2, "seeds": [0]},
        }
        usage = run_suite(work_directory, f"r{row_count}", suite, sample_memory=True)
        library_seconds = measure_library_seconds(X, y)
        cache_mb = (
            sum(
                path.stat().st_size
                for path in work_directory.glob(f"r{row_count}-cache/entries/*/*")
            )
            / 1e6
        )
        print(
            f"{row_count:,} rows ({X.nbytes / 1e6:.0f} MB): bench {usage.cpu_seconds:.1f} s, "
            f"libraries {library_seconds:.1f} s; main {usage.main_mb:.0f} MB, "
            f"a worker {usage.worker_mb:.0f} MB, cache {cache_mb:.0f} MB"
        )
        measurements.append((usage.cpu_seconds, library_seconds))
    (small_seconds, small_library_seconds), (large_seconds, large_library_seconds) = measurements
    library_growth = large_library_seconds / small_library_seconds
    print(f"growth: bench {large_seconds / small_seconds:.1f}x, libraries {library_growth:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

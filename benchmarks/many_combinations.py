"""The main process's peak memory on 150,000 rows, with 4 combinations and with 40."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification
from timing import run_suite

GAUSSIAN_NB = "sklearn.naive_bayes.GaussianNB"


def main(work_directory: Path) -> None:
    X, y = make_classification(150_000, 10, n_informative=6, weights=[0.8], random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(work_directory / "table.parquet")
    peak_megabytes = []
    for classifier_count in (2, 20):
        suite = {
            "datasets": [{"path": "table.parquet", "target": "y"}],
            "augmenters": ["random_under"],
            "classifiers": [
                {
                    "use": GAUSSIAN_NB,
                    "label": f"bayes {index}",
                    "params": {"var_smoothing": index / 20},
                }
                for index in range(classifier_count)
            ],
        }
        usage = run_suite(work_directory, f"c{classifier_count}", suite, sample_memory=True)
        cpu_text = f"{usage.cpu_seconds:.0f} s of CPU time"
        print(
            f"{2 * classifier_count} combinations, 15 folds: "
            f"main process {usage.main_mb:.0f} MB; {cpu_text}"
        )
        peak_megabytes.append(usage.main_mb)
    print(f"{peak_megabytes[1] / peak_megabytes[0]:.2f}x the memory")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

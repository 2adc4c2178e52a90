"""10,000 tiny tasks against 1,000. The classifier does no work, so all the time is overhead."""

import json
import tempfile
from pathlib import Path

from timing import run_suite

NO_OP_PLUGIN_SOURCE = """
import bench
import numpy as np

class FirstColumnEstimator:
    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        probabilities = 1 / (1 + np.exp(-X[:, 0]))
        return np.column_stack([1 - probabilities, probabilities])

class NoOpClassifier(bench.Classifier):
    name = "idle"
    predicts_most_probable = True
    variant: int

    def build(self, seed):
        return FirstColumnEstimator()
"""


def main(work_directory: Path) -> None:
    (work_directory / "idle.py").write_text(NO_OP_PLUGIN_SOURCE)
    measurements = []
    for seed_count in (10, 100):
        suite = {
            "plugins": ["idle.py"],
            "datasets": ["haberman"],
            "augmenters": ["random_under"],
            "classifiers": [
                {"use": "idle", "label": index, "params": {"variant": index}} for index in range(9)
            ],
            "cv": {"folds": 5, "seeds": list(range(seed_count))},
        }
        usage = run_suite(work_directory, f"s{seed_count}", suite, sample_memory=True)
        task_count = json.loads(
            (work_directory / f"results/s{seed_count}/manifest.json").read_text()
        )["tasks"]["run"]
        memory_text = f"main {usage.main_mb:.0f} MB, a worker {usage.worker_mb:.0f} MB"
        print(f"{task_count:,} tasks: {usage.cpu_seconds:.1f} s of CPU time; {memory_text}")
        measurements.append((task_count, usage.cpu_seconds))
    (small_count, small_seconds), (large_count, large_seconds) = measurements
    mean_ms = 1000 * large_seconds / large_count
    marginal_ms = 1000 * (large_seconds - small_seconds) / (large_count - small_count)
    print(f"{large_seconds / small_seconds:.1f}x the time; {mean_ms:.1f} ms a task, all included;")
    print(f"{marginal_ms:.1f} ms for each further task")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

"""Compare the time of a run, report included, with that of the same direct library calls."""

import tempfile
import time
from pathlib import Path

import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from joblib import Parallel, delayed
from reference_script import build_classifiers
from ruamel.yaml import YAML
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from timing import measure_command, run_suite

SEEDS = [0]
FOLDS = 8
RESAMPLERS = {"random_under": RandomUnderSampler, "random_over": RandomOverSampler, "smote": SMOTE}


def measure_library_seconds(X, y, train, test) -> float:
    """CPU time of resampling, fitting and predicting: no imports, scaling, metrics or output."""
    scaler = StandardScaler().fit(X[train])
    real_data = (scaler.transform(X[train]), y[train])
    X_test = scaler.transform(X[test])
    start_time = time.process_time()
    for training_data in [
        real_data,
        *(resampler().fit_resample(*real_data) for resampler in RESAMPLERS.values()),
    ]:
        for name, estimator in build_classifiers().items():
            estimator.fit(*training_data)
            (estimator.decision_function if name == "svm" else estimator.predict_proba)(X_test)
    return time.process_time() - start_time


def main(work_directory: Path) -> None:
    X, y = make_classification(
        2000, 20, n_informative=8, weights=[0.8], flip_y=0.05, random_state=0
    )
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(work_directory / "table.csv", index=False)
    ckd_suite = YAML(typ="safe").load(Path(__file__).parent.parent / "suites" / "ckd.yaml")
    suite = {
        "datasets": [{"path": "table.csv", "target": "y"}],
        "augmenters": list(RESAMPLERS),
        "classifiers": ckd_suite["classifiers"],
        "cv": {"folds": FOLDS, "seeds": SEEDS},
    }
    usage = run_suite(work_directory, "suite", suite)
    cached_usage = measure_command(
        "-c", "import bench; bench.run('suite.yaml', cache='suite-cache')", cwd=work_directory
    )
    splits = [
        split
        for seed in SEEDS
        for split in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, y)
    ]
    start_time = time.perf_counter()
    library_seconds = sum(
        Parallel(2)(delayed(measure_library_seconds)(X, y, *split) for split in splits)
    )
    # The wall time includes the start of the two processes.
    for clock, bench_seconds, bare_seconds in [
        ("wall", usage.wall_seconds, time.perf_counter() - start_time),
        ("cpu", usage.cpu_seconds, library_seconds),
    ]:
        print(
            f"{clock}: bare fits {bare_seconds:.1f} s; "
            f"bench run {bench_seconds:.1f} s, {bench_seconds / bare_seconds:.2f}x"
        )
    print(f"bench.run from Python, all cached: {cached_usage.cpu_seconds:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

"""Adding a built-in metric, and the cache keys that metric code belongs to."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.engine.caching.fingerprint import Fingerprinter
from bench.engine.tasks import classify, criterion
from bench.metrics.registry import METRICS

NEW_METRIC_SOURCE = '''

class RootBrierScore(BatchMetric):
    """The root mean squared error."""

    name = "root_brier"
    short_name = "Root Brier score"
    needs = "probabilities"
    higher_is_better = False

    def score_batch(self, folds):
        return ((folds.positive_probabilities - folds.is_positive) ** 2).mean(1) ** 0.5
'''


def test_builtin_metric_added_as_one_class_gets_scores_intervals_and_verdicts(
    project, tmp_path_factory
):
    source_directory = tmp_path_factory.mktemp("source")
    shutil.copytree(Path(bench.__file__).parent, source_directory / "bench")
    with (source_directory / "bench/metrics/builtin/diagnostics.py").open("a") as file:
        file.write(NEW_METRIC_SOURCE)
    project.write_suite(augmenters=["random_under"], metrics=["root_brier"])
    python_path = os.pathsep.join([str(source_directory), *filter(None, sys.path)])

    completed = subprocess.run(
        [sys.executable, "-m", "bench", "run", "suite.yaml", "--jobs", "0"],
        cwd=project.directory,
        env=os.environ | {"PYTHONPATH": python_path},
        capture_output=True,
        text=True,
        check=False,
    )

    assert completed.returncode == 0, completed.stdout + completed.stderr
    assert "root brier score" in completed.stdout.lower()
    scores, estimates, verdicts = (
        pd.read_csv(project.output_directory / f"{name}.csv")
        for name in ("scores", "estimates", "verdicts")
    )
    actual, brier = (
        scores.loc[scores["metric"] == name, "value"].to_numpy() for name in ("root_brier", "brier")
    )
    assert len(actual) > 0 and actual**2 == pytest.approx(brier, abs=1e-5)
    estimates = estimates[estimates["metric"] == "root_brier"]
    assert len(estimates) > 0 and estimates.eval("0 <= ci_low < value < ci_high <= 1").all()
    assert verdicts.set_index("metric")["p"].dropna().index.tolist() == ["root_brier"]


def list_hashed_metric_modules(cls):
    fingerprinter = Fingerprinter()
    fingerprinter.hash_class(cls)
    return {name for name in fingerprinter.source_digests if name.startswith("bench.metrics.")}


def test_fitting_task_fingerprint_excludes_metric_code():
    assert list_hashed_metric_modules(classify.ClassifyTask) == set()


def test_selection_criterion_fingerprint_covers_every_builtin_metric():
    expected = {type(metric).__module__ for metric in METRICS.values()}
    expected |= {"bench.metrics.count_metrics", "bench.metrics.calibration_fit"}
    assert expected <= list_hashed_metric_modules(criterion.SelectionCriterion)

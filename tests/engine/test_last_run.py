"""A rerun with nothing changed skips the evaluation, and any change is noticed."""

import subprocess
import sys

import pandas as pd
import pytest

import bench
from bench.engine.caching import last_run
from bench.results.generated_files import find_unedited_files
from bench.results.schema import TABLE_SCHEMAS
from support.projects import make_clinic_frame

FRAME = make_clinic_frame().assign(ward=["a", "b", "c"] * 30)
DATASET = {
    "path": "clinic.csv",
    "target": "outcome",
    "positive": "ill",
    "drop": ["ward"],
    "subgroups": ["ward"],
}
SUITE_KEYS = {"datasets": [DATASET], "cv": {"holdout": 0.5, "seeds": [0]}, "metrics": ["accuracy"]}
METRIC_SOURCE = """
from pathlib import Path

def score(y_true, y_pred):
    return (y_true == y_pred).mean() * float(Path(__file__).with_name("factor.txt").read_text())
"""


@pytest.fixture
def first_results(project):
    project.write_dataset(FRAME)
    return project.run_suite(**SUITE_KEYS)


def is_rewritten_by_rerun(project, **options):
    path = project.output_directory / "means.csv"
    with path.open():  # An open file keeps the inode from being reused.
        initial_inode = path.stat().st_ino
        project.run_suite(**options)
        return path.stat().st_ino != initial_inode


def test_rerun_without_changes_returns_equal_results_and_updates_manifest(project, first_results):
    project.write_file("results/suite/notes.txt", "mine")
    assert not is_rewritten_by_rerun(project)
    results = project.run_suite()
    for name in TABLE_SCHEMAS:
        pd.testing.assert_frame_equal(getattr(results, name), getattr(first_results, name))
    assert len(results.predictions["clinic"]) == len(FRAME) // 2
    assert dict(results.manifest.tasks) == {
        "run": 0,
        "cached": first_results.manifest.tasks.run,
        "failed": 0,
    }
    generated_files = {*results.manifest.files, "manifest.json"}
    assert find_unedited_files(project.output_directory) == generated_files


def test_main_process_imports_no_estimator_and_rerun_plans_no_task(project):
    project.write_suite(classifiers=["knn"], cv=SUITE_KEYS["cv"])
    code = "import bench, sys; bench.run('suite.yaml', report=False); print(*sys.modules)"
    for expected_names in ({"bench.engine.planning"}, set()):
        names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        assert {"bench.engine.planning", "sklearn", "scipy.stats"} & set(names) == expected_names


def test_rerun_after_each_kind_of_change_rewrites_results(project, first_results, monkeypatch):
    def delete_entries():
        for path in project.cache_directory.glob("entries/*/*"):
            if b"FoldResult" in path.read_bytes():
                path.unlink()

    changes = {
        "a column that only defines subgroups": lambda: project.write_dataset(
            FRAME.assign(ward=sorted(FRAME["ward"]))
        ),
        "a setting of the tests": lambda: project.write_suite(**SUITE_KEYS, compare={"alpha": 0.1}),
        "an edited result": lambda: project.write_file("results/suite/scores.csv", "edited"),
        "a deleted result": (project.output_directory / "verdicts.csv").unlink,
        "deleted predictions in the cache": delete_entries,
        "a library": lambda: monkeypatch.setattr(last_run, "format_installed_distributions", str),
        "augbench": lambda: monkeypatch.setattr(last_run, "compute_package_digest", str),
    }
    for name, apply_change in changes.items():
        assert not is_rewritten_by_rerun(project), name
        apply_change()
        assert is_rewritten_by_rerun(project), name


def test_rerun_after_run_with_other_cache_restores_original_results(project, first_results):
    project.run_suite(cache=project.directory / "other", **SUITE_KEYS | {"metrics": ["mcc"]})
    assert project.run_suite(**SUITE_KEYS).manifest.design.metrics == ["accuracy"]


def test_rerun_with_plugin_metric_evaluates_again(project):
    project.write_file("mine.py", METRIC_SOURCE)
    project.write_suite(metrics=["accuracy", "mine.score"], cv=SUITE_KEYS["cv"])
    for factor in (0.25, 0.5):
        project.write_file("factor.txt", str(factor))
        scores = project.run_suite().scores.set_index("metric")["value"]
        assert scores["mine.score"] == pytest.approx(factor * scores["accuracy"])


def test_rerun_with_invalid_job_count_or_cache_raises(project, first_results):
    with pytest.raises(bench.InputError, match="nor an augbench cache"):
        project.run_suite(cache=project.directory / "clinic.csv")
    with pytest.raises(bench.InputError, match="jobs must be from 0"):
        project.run_suite(jobs=-1)

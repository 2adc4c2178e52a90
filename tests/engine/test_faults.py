"""Fault tolerance, tested with real failing plugins and real signals."""

import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

import bench
from support.faulty_plugins import FAULTY_PLUGIN_SOURCE, make_faulty_entries
from support.projects import GAUSSIAN_NB, assert_same_scores, make_clinic_frame, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals and limits")

GATED_SUITE_KEYS = {
    "plugins": ["bad.py"],
    "augmenters": ["smote", "random_under"],
    "classifiers": ["gated", "decision_tree"],
}


@pytest.fixture(autouse=True)
def faulty_plugin_file(project):
    project.write_file("bad.py", FAULTY_PLUGIN_SOURCE)


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def get_marker_pids(project, prefix):
    """Return the process IDs in the names of the `<prefix>-<pid>` marker files."""
    return [int(path.name.split("-")[1]) for path in project.directory.glob(f"{prefix}-*")]


def test_task_failures_stay_isolated_and_only_failed_tasks_rerun(project):
    expected = {
        "raise": ("error", "RuntimeError: the plugin broke"),
        "segfault": ("crashed", "signal 11"),
        "exit": ("crashed", "exit(0)"),
        "hard_exit": ("crashed", "status 0"),
        "memory": ("crashed", "lack of memory"),
        "flood": ("error", "zzz..."),
    }
    project.write_suite(
        plugins=["bad.py"],
        augmenters=[*make_faulty_entries(*expected), "random_under"],
        cv={"folds": 2, "seeds": [0]},
    )
    completed = project.run_command("run", "suite.yaml", "--jobs", 2)
    assert completed.returncode == 1
    assert len(completed.stdout + completed.stderr) < 20_000 and "Traceback" not in completed.stderr
    # Equal failures are reported together.
    assert completed.stdout.count("RuntimeError: the plugin broke") <= 2

    results = bench.load(project.output_directory)
    assert set(results.scores["augmenter"]) == {"none", "random_under"}
    for label, (status, expected_message) in expected.items():
        failures = results.failures[results.failures["augmenter"] == label]
        # A plugin's message may contain patient data, so it is stored with the traceback.
        messages = [
            (project.output_directory / path).read_text() if source else message
            for message, source, path in failures[["message", "source", "traceback"]].to_numpy()
        ]
        assert set(failures["status"]) == {status} and all(
            expected_message in text for text in messages
        )
        dependent_failures = failures[failures["step"] == "classify"]
        assert len(dependent_failures) == 2 and set(dependent_failures["blocked_by"]) == {
            "generate"
        }
    for label in ("raise", "segfault"):
        for path in results.failures["traceback"][results.failures["augmenter"] == label]:
            assert "in inject_fault" in (project.output_directory / path).read_text()
    assert set(results.verdicts.query("augmenter == 'raise'")["n"]) == {0}

    (project.directory / "faults_disabled").touch()
    rerun_results = project.run_suite()
    assert rerun_results.manifest.tasks.run == results.manifest.tasks.failed
    assert rerun_results.manifest.tasks.cached == results.manifest.tasks.run
    assert rerun_results.failures.empty and not (project.output_directory / "tracebacks").exists()


def test_timeout_kills_hung_task_and_child_processes(project):
    results = project.run_suite(
        jobs=1,
        plugins=["bad.py"],
        augmenters=[*make_faulty_entries("hang"), "random_under"],
        cv={"holdout": 0.3, "seeds": [0]},
        timeout=8,
    )
    assert set(results.failures["status"]) == {"timeout"}
    assert set(results.failures["augmenter"]) == {"hang"}
    assert set(results.scores["augmenter"]) == {"none", "random_under"}
    assert len(get_marker_pids(project, "hung")) == 2
    wait_until(lambda: not any(map(is_running, get_marker_pids(project, "hung"))), 10)


def test_comparison_with_failed_fold_uses_matched_folds(project):
    frame = make_clinic_frame()
    frame.loc[0, "marker"] = -5
    project.write_dataset(frame)
    results = project.run_suite(
        plugins=["bad.py"],
        augmenters=["random_over"],
        classifiers=["one_fold_fails", "not_a_number"],
        cv={"folds": 3, "seeds": [0, 1]},
        metrics=["accuracy"],
    )
    fold_failures = results.failures.query("classifier == 'one_fold_fails' and step == 'classify'")
    assert len(fold_failures) == 4 and set(fold_failures["augmenter"]) == {"random_over"}
    assert results.comparisons.set_index("classifier")["n"].to_dict() == {
        "one_fold_fails": 2,
        "not_a_number": 0,
    }
    assert "not_a_number" not in set(results.scores["classifier"])


@pytest.mark.parametrize("signal_number", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
def test_interrupted_run_keeps_cache_stops_workers_and_resumes(project, signal_number):
    previous_results = project.run_suite(augmenters=[])
    project.write_suite(**GATED_SUITE_KEYS)
    (project.directory / "gate").touch()
    process = project.start_command(
        "run", "suite.yaml", "--jobs", 2, start_new_session=True,
        setup_code="import signal; signal.signal(signal.SIGINT, signal.default_int_handler)",
    )  # fmt: skip
    wait_until(lambda: len(get_marker_pids(project, "waiting")) == 2)
    # Ctrl-C signals the process group; kill -9 signals one process.
    (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
    _, stderr = process.communicate(timeout=60)
    if signal_number == signal.SIGINT:
        assert process.returncode == 130 and "Finished work is kept" in stderr
    assert "Traceback" not in stderr
    wait_until(lambda: not any(map(is_running, get_marker_pids(project, "waiting"))), 10)
    assert_same_scores(bench.load(project.output_directory), previous_results)

    (project.directory / "gate").unlink()
    started_fit_count = len((project.directory / "fits.txt").read_text().split())
    log_path = project.write_file("fits.txt", "")
    resumed = project.run_suite()
    assert len(log_path.read_text().split()) == 9 - (started_fit_count - 2)
    assert_same_scores(resumed, project.run_suite(cache=project.directory / "fresh"))


def test_scores_do_not_depend_on_job_count(project):
    project.write_suite(
        augmenters=["smote", "random_under"],
        classifiers=[
            "logistic",
            "lightgbm",
            {"use": "random_forest", "params": {"n_estimators": 5}},
        ],
        preprocess={"impute": "hybrid"},
    )
    runs = [
        project.run_suite(jobs=jobs, cache=project.directory / f"cache{jobs}") for jobs in (0, 1, 2)
    ]
    for results in runs[1:]:
        assert_same_scores(runs[0], results)
        assert results.quality.equals(runs[0].quality)


def test_concurrent_runs_share_cache_and_output_directory(project):
    project.write_suite(augmenters=["random_under"], classifiers=[GAUSSIAN_NB, "decision_tree"])
    processes = [project.start_command("run", "suite.yaml", "--jobs", 0) for _ in range(2)]
    for process in processes:
        _, stderr = process.communicate(timeout=300)
        assert process.returncode == 0, stderr
    shared_results = bench.load(project.output_directory)
    assert_same_scores(shared_results, project.run_suite(cache=project.directory / "fresh"))


@pytest.mark.parametrize(
    ("max_file_bytes", "failing_location"), [(1500, "the cache"), (20_000, "suite")]
)
def test_full_disk_stops_run_and_keeps_previous_results(project, max_file_bytes, failing_location):
    previous_results = project.run_suite(augmenters=[])
    project.write_suite(augmenters=["random_under", "class_weight"])
    if failing_location == "suite":
        # Populate the cache, so that only writing the results can fail.
        project.run_suite(out=project.directory / "other", report=True)
    rlimit = (max_file_bytes, max_file_bytes)
    completed = project.run_command(
        "run", "suite.yaml", "--jobs", 1,
        setup_code=f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, {rlimit})",
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )  # fmt: skip
    assert completed.returncode == 1 and "Traceback" not in completed.stderr
    assert "cannot write" in completed.stderr and failing_location in completed.stderr
    assert_same_scores(bench.load(project.output_directory), previous_results)
    assert not list(project.cache_directory.rglob("*.part"))
    resumed = project.run_suite()
    assert resumed.manifest.tasks.cached >= previous_results.manifest.tasks.run
    assert_same_scores(resumed, project.run_suite(cache=project.directory / "fresh"))

"""Tests of the `command` augmenter, with an R script and a Python script that injects faults."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import bench
from support.projects import assert_same_scores, make_clinic_frame, wait_until

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "outside-methods"
PLACEHOLDERS = ["{train}", "{out}", "{rows}", "{seed}"]
ONE_SPLIT = {"holdout": 0.3, "seeds": [0]}

GENERATOR_SCRIPT = """
import csv, json, os, random, subprocess, sys, tempfile, time

train_path, output_path, row_count, seed, behavior = sys.argv[1:]
header, *real_rows = csv.reader(open(train_path))
mode = os.stat(os.path.dirname(train_path)).st_mode
tempfile.mkstemp()
invocation = {"behavior": behavior, "mode": mode, "rows": real_rows, "pids": [os.getpid()]}
if behavior in ("hang", "orphan"):
    sleep_command = [sys.executable, "-c", "import time; time.sleep(600)"]
    invocation["pids"].append(subprocess.Popen(sleep_command, start_new_session=True).pid)
with open("invocations.jsonl", "a") as log:
    print(json.dumps(invocation), file=log)
if behavior == "hang":
    time.sleep(600)
if behavior == "fail":
    sys.exit("cannot use the patient Jane Roe")
random.seed(seed)
sampled_rows = random.choices(real_rows, k=int(row_count))
synthetic_rows = [[float(row[0]) + random.gauss(0, 0.1), *row[1:]] for row in sampled_rows]
if behavior == "one_class":
    synthetic_rows = [row for row in synthetic_rows if row[-1] == "well"]
if behavior != "silent":
    width = 2 if behavior == "narrow" else None
    csv.writer(open(output_path, "w")).writerows(row[:width] for row in [header, *synthetic_rows])
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes and signals")


@pytest.fixture
def temp_directory(project, monkeypatch):
    """The temporary directory of every process that the test starts."""
    project.write_file("make.py", GENERATOR_SCRIPT)
    (directory := project.directory / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr("tempfile.tempdir", str(directory))
    return directory


def make_command_entry(behavior, **params):
    command_line = [sys.executable, "-S", "make.py", *PLACEHOLDERS, behavior]
    return {"use": "command", "label": behavior, "params": {"run": command_line, **params}}


def read_invocations(project):
    log_path = project.directory / "invocations.jsonl"
    return list(map(json.loads, log_path.read_text().splitlines())) if log_path.exists() else []


def find_running_pids(project):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [
        pid
        for invocation in read_invocations(project)
        for pid in invocation["pids"]
        if is_running(pid)
    ]


@pytest.mark.requires_program("Rscript")
def test_command_r_script_runs_as_generator(project, temp_directory, cli):
    shutil.copy(EXAMPLE_DIRECTORY / "smooth.R", project.directory)
    special_column_names = {"pressure": 'blood "pressure", mmHg', "smoker": "1st smoker?"}
    project.write_dataset(make_clinic_frame().rename(columns=special_column_names))
    command_line = ["Rscript", "smooth.R", *PLACEHOLDERS, "{target}", "{categories}"]
    project.write_suite(
        augmenters=[{"use": "command", "params": {"run": command_line}, "balance": [1.0]}]
    )
    completed_process = project.run_command("run", "suite.yaml", "--jobs", 1)
    assert completed_process.returncode == 0, completed_process.stdout + completed_process.stderr

    results = bench.load(project.output_directory)
    augmentation_counts = results.augmentation.query("augmenter == 'command'")
    assert augmentation_counts.groupby("class")["produced"].agg(set).to_dict() == {
        "ill": {20},
        "well": {0},
    }
    assert set(results.verdicts.query("augmenter == 'command'")["n"]) == {3}
    assert "command" in set(results.quality["augmenter"])
    assert "Rscript smooth.R" in results.manifest.arms[1].descriptions["clinic"]
    # Jinja keeps the report's compiled templates there, which contain no data.
    assert set(temp_directory.iterdir()) == set(temp_directory.glob("_jinja2-cache-*"))
    assert_same_scores(results, project.run_suite(cache=project.directory / "fresh"))


def test_command_receives_only_training_rows_in_private_directory_and_cleans_up(
    project, temp_directory
):
    results = project.run_suite(augmenters=[make_command_entry("orphan")])
    assert results.failures.empty
    markers = make_clinic_frame()["marker"]
    predictions = results.predictions["clinic"]
    first_row_number = predictions["row"].min()
    expected = {
        frozenset(markers.drop(test_rows.unique() - first_row_number))
        for _, test_rows in predictions.groupby("fold")["row"]
    }
    assert {
        frozenset(float(row[0]) for row in invocation["rows"])
        for invocation in read_invocations(project)
    } == expected
    assert len(read_invocations(project)) == 3, "expected one invocation per fold"
    assert {invocation["mode"] & 0o777 for invocation in read_invocations(project)} == {0o700}
    assert not list(temp_directory.iterdir()) and not find_running_pids(project)


def test_command_arguments_bypass_shell(project, temp_directory):
    shell_syntax = "$(touch created); * > created"
    assert project.run_suite(
        augmenters=[make_command_entry(shell_syntax) | {"label": "x"}], cv=ONE_SPLIT
    ).failures.empty
    assert (
        read_invocations(project)[0]["behavior"] == shell_syntax
        and not (project.directory / "created").exists()
    )


def test_command_changed_script_or_files_invalidate_cache(project, temp_directory):
    project.write_file("lookup/a.txt", "1")

    def count_new_invocations():
        initial_count = len(read_invocations(project))
        project.run_suite(augmenters=[make_command_entry("well", files=["lookup"])], cv=ONE_SPLIT)
        return len(read_invocations(project)) - initial_count

    assert [count_new_invocations(), count_new_invocations()] == [1, 0]
    project.write_file("make.py", GENERATOR_SCRIPT.replace("0.1", "0.2"))
    assert count_new_invocations() == 1
    project.write_file("lookup/a.txt", "2")
    assert count_new_invocations() == 1


def test_command_without_declared_files_reruns_after_unnamed_file_changes(project, temp_directory):
    script = GENERATOR_SCRIPT.replace("random.gauss(0, 0.1)", "float(open('shift').read())")
    project.write_file("make.py", script)
    project.write_file("shift", "0.5")
    project.run_suite(
        augmenters=[make_command_entry("well", files=[])], cv=ONE_SPLIT, quality=False
    )
    assert project.run_suite().manifest.tasks.run == 0
    first_results = project.run_suite(
        augmenters=[make_command_entry("well")], cv=ONE_SPLIT, quality=False
    )
    project.write_file("shift", "-5")
    second_results = project.run_suite()
    assert not first_results.scores["value"].equals(second_results.scores["value"])
    assert_same_scores(second_results, project.run_suite(cache=project.directory / "fresh"))


def test_command_failures_get_recorded_and_cleaned_up(project, temp_directory):
    expected = {
        "fail": ("error", "exited with status 1"),
        "silent": ("error", "wrote no file"),
        "narrow": ("error", "missing: ['smoker', 'outcome']"),
        "one_class": ("error", "never generates rows of class 'ill'"),
        "hang": ("timeout", "past `timeout`"),
    }
    results = project.run_suite(
        jobs=1,
        augmenters=[*map(make_command_entry, expected)],
        cv=ONE_SPLIT,
        timeout=8,
        report=False,
    )
    failures = results.failures.query("blocked_by == ''")
    for behavior, (status, expected_message) in expected.items():
        failure = failures[failures["augmenter"] == behavior].iloc[0]
        assert failure["status"] == status and expected_message in failure["message"]
    assert set(results.scores["augmenter"]) == {"none"}
    assert not list(temp_directory.iterdir()) and not find_running_pids(project)

    assert "Jane Roe" not in pd.read_csv(project.output_directory / "failures.csv").to_string()
    traceback_path = failures.query("augmenter == 'fail'")["traceback"].iloc[0]
    assert "Jane Roe" in (project.output_directory / traceback_path).read_text()


@pytest.mark.parametrize("jobs", [0, 1])
def test_command_killed_run_leaves_no_process_or_data_file(project, temp_directory, jobs):
    project.write_suite(augmenters=[make_command_entry("hang")], cv=ONE_SPLIT)
    process = project.start_command("run", "suite.yaml", "--jobs", jobs, start_new_session=True)
    wait_until(lambda: read_invocations(project))
    assert list(temp_directory.glob("*/train.csv"))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    wait_until(lambda: not find_running_pids(project) and not list(temp_directory.iterdir()), 30)


@pytest.mark.parametrize(
    ("params", "expected_message"),
    [
        ({"run": ["no-such-program make.R", "{out}"]}, "No shell reads it"),
        ({"run": [sys.executable, "make.py"]}, 'needs "{out}"'),
        ({"run": [sys.executable, {"out": None}]}, 'put quotes around "{out}"'),
        ({"run": [sys.executable, "{out}"], "files": ["gone.txt"]}, "no file or folder"),
        ({"run": [sys.executable, "{out}", "{trian}"]}, "Did you mean 'train'"),
    ],
)
def test_command_invalid_parameters_exit_with_error(project, cli, params, expected_message):
    status, _, stderr = cli(
        "run", project.write_suite(augmenters=[{"use": "command", "params": params}])
    )
    assert status == 2 and expected_message in stderr


def test_command_external_rows_get_verdict_only_if_declared(project, temp_directory):
    make_clinic_frame(400, seed=1).dropna().to_csv(project.directory / "registry.csv", index=False)
    copy_script = "import shutil, sys; shutil.copy(*sys.argv[1:])"
    command_line = [sys.executable, "-S", "-c", copy_script, "registry.csv", "{out}"]
    results = project.run_suite(
        augmenters=[
            {
                "use": "command",
                "label": label,
                "params": {"run": command_line, "outside": is_external},
            }
            for label, is_external in (("declared", True), ("undeclared", False))
        ]
    )
    adjusted_p_values = results.verdicts.query("metric == 'roc_auc'").set_index("augmenter")[
        "p_holm"
    ]
    assert pd.notna(adjusted_p_values["declared"]) and pd.isna(adjusted_p_values.get("undeclared"))
    assert [method.outside_rows for method in results.manifest.arms] == [False, True, False]

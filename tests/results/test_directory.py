import csv
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench.results.directory import validate_output_directory
from bench.results.schema import TABLE_SCHEMAS
from support.projects import GAUSSIAN_NB, assert_same_scores, make_clinic_frame

SPECIAL_CHARACTER_LABELS = ["=1+1", "@SUM(A1)", "'quoted", "NA", "../../up", "007"]


def test_results_round_trip_exactly_and_labels_stay_text(project):
    project.write_dataset(make_clinic_frame().replace({"outcome": {"ill": "+ve", "well": "-ve"}}))
    entry = {"path": "clinic.csv", "target": "outcome", "positive": "+ve"}
    written_results = project.run_suite(
        datasets=[entry | {"label": label} for label in ("../../up", "UP", "con")],
        augmenters=[{"use": "random_under", "label": label} for label in SPECIAL_CHARACTER_LABELS],
    )
    loaded_results = bench.load(project.output_directory)
    for name in TABLE_SCHEMAS:
        pd.testing.assert_frame_equal(
            getattr(loaded_results, name), getattr(written_results, name), check_exact=True
        )
    assert written_results.predictions
    for label, frame in written_results.predictions.items():
        pd.testing.assert_frame_equal(loaded_results.predictions[label], frame)
    assert set(loaded_results.scores["augmenter"]) == {"none", *SPECIAL_CHARACTER_LABELS}
    assert loaded_results.manifest == written_results.manifest

    with (project.output_directory / "per_class.csv").open(encoding="utf-8", newline="") as file:
        assert not [
            cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))
        ]
    file_names = sorted(path.name for path in project.directory.rglob("*.parquet"))
    assert file_names == ["UP-2.parquet", "_con.parquet", "up.parquet"]


def test_suite_name_cannot_escape_results_directory(project):
    results = bench.run(project.write_suite(name="../../elsewhere"), jobs=0, report=False)
    assert results.folder == Path("results/elsewhere")


def test_prediction_row_index_counts_unlabeled_rows(project):
    frame = make_clinic_frame()
    frame.loc[[0, 7], "outcome"] = None
    project.write_dataset(frame)
    predictions = project.run_suite(augmenters=[]).predictions["clinic"]
    assert sorted(predictions["row"]) == [row for row in range(90) if row not in (0, 7)]
    assert list(predictions["y_true"]) == list(frame["outcome"][predictions["row"]])


def test_rerun_removes_stale_files_and_keeps_user_files(project):
    entry = {"path": "clinic.csv", "target": "outcome", "positive": "ill"}
    project.run_suite(datasets=[entry | {"label": "first"}], report=True)
    assert list(project.output_directory.glob("tables/*first*"))
    notes_path = project.write_file("results/suite/tables/my notes.txt", "mine")
    (empty_directory := project.output_directory / "paper" / ".git" / "refs").mkdir(parents=True)
    project.run_suite(datasets=[entry | {"label": "second"}])
    assert (
        not list(project.output_directory.rglob("*first*"))
        and not (project.output_directory / "report.html").exists()
    )
    assert notes_path.read_text() == "mine" and empty_directory.is_dir()


@pytest.mark.parametrize("name", ["thesis.docx", "manifest.json"])
def test_run_never_overwrites_unrelated_directory(project, cli, name):
    user_file = project.write_file(f"work/{name}", '{"format_version": 1}')
    status, _, stderr = cli("run", project.write_suite(), "--out", "work")
    assert status == 2 and "work" in stderr
    assert [path.name for path in user_file.parent.iterdir()] == [name]
    assert not project.cache_directory.exists()


KILL_AT_RENAME_SCRIPT = """
import os, sys, bench
renames = []
def audit(event, arguments):
    if event == "os.rename" and ".bench-" in str(arguments):
        renames.append(arguments)
        if len(renames) == int(sys.argv[1]):
            os.kill(os.getpid(), 9)
sys.addaudithook(audit)
bench.run("suite.yaml", jobs=0, report=False)
"""


@pytest.mark.parametrize("rename_number", [1, 2])
def test_kill_during_directory_replacement_keeps_previous_results(project, rename_number):
    previous_results = project.run_suite(augmenters=[])
    project.write_suite(augmenters=["random_under"])
    assert (
        subprocess.run([sys.executable, "-c", KILL_AT_RENAME_SCRIPT, str(rename_number)]).returncode
        != 0
    )
    assert_same_scores(bench.load(project.output_directory), previous_results)
    assert set(project.run_suite().scores["augmenter"]) == {"none", "random_under"}
    assert not [path for path in project.output_directory.parent.glob(".suite*") if path.is_dir()]


def test_report_rebuilds_from_results_directory_only(project, cli, tmp_path_factory, monkeypatch):
    project.run_suite(augmenters=["random_under"], classifiers=[GAUSSIAN_NB], report=True)
    copied_directory = shutil.copytree(
        project.output_directory, tmp_path_factory.mktemp("alone") / "results"
    )
    tables = {path.name: path.read_bytes() for path in copied_directory.glob("tables/*.tex")}
    shutil.rmtree(copied_directory / "tables")
    (copied_directory / "report.html").unlink()
    monkeypatch.chdir(copied_directory)
    shutil.rmtree(project.directory)
    assert cli("report", ".")[0] == 0
    assert {path.name: path.read_bytes() for path in Path("tables").glob("*.tex")} == tables != {}
    assert Path("report.html").exists()


def test_load_newer_format_or_missing_file_reports_error(project, cli):
    project.run_suite(augmenters=[])
    (project.output_directory / "scores.csv").unlink()
    assert "scores.csv is missing" in cli("report", project.output_directory)[2]
    manifest = json.loads((project.output_directory / "manifest.json").read_text())
    (project.output_directory / "manifest.json").write_text(
        json.dumps(manifest | {"format_version": 99})
    )
    for arguments in (["report", project.output_directory], ["run", "suite.yaml"]):
        status, _, stderr = cli(*arguments)
        assert status == 2 and "Upgrade augbench" in stderr


@pytest.mark.skipif(os.name != "posix", reason="modes, and renaming around an open file")
def test_rerun_keeps_open_log_and_subdirectory_modes(project):
    project.run_suite(augmenters=[])
    modes = {"drafts": 0o700, "signed": 0o500, "data": 0o750}
    for name, mode in modes.items():
        project.write_file(f"results/suite/{name}/mine.txt", "mine").parent.chmod(mode)
    with (project.output_directory / "run.log").open("w") as log:
        print("before", file=log, flush=True)
        project.run_suite()
        print("after", file=log)
    assert (project.output_directory / "run.log").read_text() == "before\nafter\n"
    assert {
        name: (project.output_directory / name).stat().st_mode & 0o777 for name in modes
    } == modes
    assert not [path for path in project.output_directory.parent.glob(".suite*") if path.is_dir()]


def test_unwritable_directory_raises_without_retry(project, monkeypatch):
    attempted_paths = []

    def raise_permission_error(path, *_, **__):
        attempted_paths.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", raise_permission_error)
    with pytest.raises(bench.InputError, match=r"cannot write .*Access is denied"):
        validate_output_directory(project.output_directory)
    assert len(attempted_paths) == 1


def test_large_predictions_load_lazily_and_detect_later_run(project, monkeypatch):
    eager_results = project.run_suite(augmenters=[])
    monkeypatch.setattr("bench.results.predictions._MAX_CACHED_BYTES", 0)
    monkeypatch.setattr("bench.stats.metric_scores.MAX_BATCH_ELEMENTS", 1)
    lazy_results = project.run_suite(augmenters=["random_under"])
    latest_results = project.run_suite(augmenters=["random_under", "random_over"])
    assert (
        len(eager_results.predictions["clinic"]),
        len(latest_results.predictions["clinic"]),
    ) == (90, 270)
    with pytest.raises(bench.InputError, match="has changed"):
        lazy_results.predictions["clinic"]


DATA_QUOTING_PLUGIN_SOURCE = """
import warnings

import bench

class Quoting(bench.Resampler):
    name = "quoting"

    def resample(self, X, y, seed):
        warnings.warn("odd value for Mrs Winterbottom")
        return X.iloc[1:], y.iloc[1:]

class Raising(bench.Resampler):
    name = "raising"

    def resample(self, X, y, seed):
        return float("Mrs Winterbottom")

class RaisingMetric(bench.Metric):
    name = "raising_metric"

    def score(self, y, predicted):
        return float("Mrs Winterbottom")
"""


def test_shared_directory_has_no_identifiers_or_plugin_messages_and_rebuilds_report(project, cli):
    identifiers = [f"K{n:03}-{n * 7919 % 1000:03}x" for n in range(30)]
    project.write_dataset(make_clinic_frame().assign(doctor=identifiers * 3))
    project.write_file("quoting.py", DATA_QUOTING_PLUGIN_SOURCE)
    written_results = project.run_suite(
        datasets=[
            {"path": "clinic.csv", "target": "outcome", "positive": "ill", "allow": ["doctor"]}
        ],
        plugins=["quoting.py"],
        augmenters=["quoting", "raising", "smote"],
        metrics=["roc_auc", "raising_metric"],
        report=True,
    )
    (dataset,) = written_results.manifest.datasets
    assert dataset.missing_share == pytest.approx(make_clinic_frame().isna().sum().sum() / (90 * 4))
    assert [column["name"] for column in dataset.reading["columns"]][-1] == "doctor"
    assert {"augment", "metric"} <= set(written_results.failures["step"])
    for table_name in ("warnings", "failures"):
        assert getattr(written_results, table_name)["message"].str.contains("Winterbottom").all()
        pd.testing.assert_frame_equal(
            getattr(bench.load(project.output_directory), table_name),
            getattr(written_results, table_name),
        )

    for private_directory in ("predictions", "tracebacks"):
        shutil.rmtree(project.output_directory / private_directory)
    summary = (project.output_directory / "summary.md").read_text()
    figures = set(project.output_directory.glob("figures/*"))
    assert not find_files_containing(project.output_directory, ["Winterbottom", *identifiers])
    assert (
        not bench.load(project.output_directory).predictions
        and cli("report", project.output_directory)[0] == 0
    )
    assert (project.output_directory / "summary.md").read_text() == summary
    assert set(project.output_directory.glob("figures/*")) == figures


def find_files_containing(directory, search_terms):
    contents = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    with zipfile.ZipFile(directory / "report.docx") as document:
        contents["report.docx"] = document.read("word/document.xml")
    return [
        path
        for path, text in contents.items()
        if any(term.encode() in text for term in search_terms)
    ]


DEPRECATION_PLUGIN_SOURCE = """
import warnings

import bench
import numpy as np

class Deprecated(bench.Resampler):
    name = "deprecated"

    def resample(self, X, y, seed):
        warnings.warn("the plugin's own call", DeprecationWarning)
        warnings.warn_explicit("a library's call", DeprecationWarning, np.__file__, 1)
        return X.iloc[1:], y.iloc[1:]
"""


def test_deprecation_warning_is_recorded_only_for_plugin_code(project):
    project.write_file("deprecated.py", DEPRECATION_PLUGIN_SOURCE)
    results = project.run_suite(plugins=["deprecated.py"], augmenters=["deprecated"])
    assert set(results.warnings["message"]) == {"DeprecationWarning: the plugin's own call"}

"""Outputs never destroy an edit or an input, and appear whole or not at all."""

import json
import os
import shutil
from pathlib import Path

import pytest

import bench
from bench.errors import RunError
from bench.results.directory import replace_report_files
from support.projects import Project, make_clinic_frame

DATASET = {"path": "clinic.csv", "target": "outcome", "positive": "ill"}
REPORT_FILES = {"report.docx": "new report", "tables/a.tex": "new a", "tables/b.tex": "new b"}


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def replace_report(directory, files=REPORT_FILES):
    with replace_report_files(directory, bench.load(directory).manifest) as staging_directory:
        (staging_directory / "tables").mkdir()
        for name, text in files.items():
            (staging_directory / name).write_text(text)


@pytest.fixture(scope="module")
def finished_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("finished"))
    project.run_suite(augmenters=["random_over"], classifiers=["logistic"], quality=False)
    replace_report(project.output_directory)
    make_clinic_frame(10, seed=1).to_csv(project.directory / "new.csv", index=False)
    return project


@pytest.fixture
def directory(project, finished_project):
    """The results directory of a project that has run once."""
    shutil.copytree(finished_project.directory, project.directory, dirs_exist_ok=True)
    return project.output_directory


def test_rerun_every_edited_output_survives_under_another_name(project, directory, caplog):
    manifest_path = directory / "manifest.json"
    manifest_path.write_text(json.dumps(json.loads(manifest_path.read_text()) | {"name": "mine"}))
    for name, content in read_files(directory).items():
        (directory / name).write_bytes(content + b"\n")
    edited_files = read_files(directory)
    project.run_suite()
    project.run_suite()
    preserved_files = {
        name: text for name, text in read_files(directory).items() if ".kept" in name
    }
    assert {
        name.replace(".kept", ""): text for name, text in preserved_files.items()
    } == edited_files
    assert "report.docx is now report.kept.docx" in caplog.text


def test_report_edited_and_user_files_survive_and_unedited_ones_are_replaced(project, directory):
    for text in ("first edit", "second edit"):
        (directory / "report.docx").write_text(text)
        replace_report(directory)
    (directory / "tables/c.tex").write_text("my table")
    with (directory / "scores.csv").open("a") as file:
        file.write("\n")
    replace_report(directory, {"report.docx": "newest", "tables/c.tex": "new c"})
    files = read_files(directory)
    assert {name: files[name] for name in files if name.startswith(("report", "tables"))} == {
        "report.docx": b"newest",
        "report.kept.docx": b"first edit",
        "report.kept-2.docx": b"second edit",
        "tables/c.tex": b"new c",
        "tables/c.kept.tex": b"my table",
    }
    project.run_suite()
    assert {name for name in read_files(directory) if ".kept" in name} == {
        *(name for name in files if ".kept" in name),
        "scores.kept.csv",
    }


def test_rerun_without_checksums_keeps_word_report_and_newer_files(project, directory):
    manifest_path = directory / "manifest.json"
    content = json.loads(manifest_path.read_text())
    del content["checksums"]
    manifest_path.write_text(json.dumps(content))
    os.utime(directory / "tables/a.tex", (0, manifest_path.stat().st_mtime + 60))
    project.run_suite()
    preserved_files = {name for name in read_files(directory) if ".kept" in name}
    assert preserved_files == {"report.kept.docx", "tables/a.kept.tex"}


@pytest.mark.parametrize("command", ["predict", "sample"])
@pytest.mark.parametrize("name", ["clinic.csv", "external.csv", "link.csv", "prior.csv"])
def test_force_never_replaces_input(project, directory, cli, command, name):
    make_clinic_frame(seed=2).to_csv("external.csv", index=False)
    os.link("clinic.csv", "link.csv")
    project.write_file("prior.csv", "read by a program")
    program = {"use": "command", "params": {"run": ["echo", "--prior=prior.csv", "{out}"]}}
    project.write_suite(
        datasets=[DATASET | {"test": {"path": "external.csv"}}], augmenters=["random_over", program]
    )
    expected = Path(name).read_bytes()
    arguments = ["new.csv"] if command == "predict" else ["--augmenter", "random_over", "--rows", 5]
    status, _, stderr = cli(command, "suite.yaml", *arguments, "-o", name, "--force")
    assert status == 2 and f"{name} is an input" in stderr
    assert Path(name).read_bytes() == expected


def test_predict_equation_file_never_replaces_input(directory, cli):
    Path("new.csv").rename("risks.equation.csv")
    status, _, stderr = cli(
        "predict", "suite.yaml", "risks.equation.csv", "-o", "risks.csv", "--force"
    )
    assert status == 2 and "risks.equation.csv is an input" in stderr


def test_run_never_replaces_its_suite_and_keeps_other_inputs(project, directory, cli):
    expected = read_files(directory)
    status, _, stderr = cli("run", directory / "suite.yaml", "--jobs", 0)
    assert status == 2 and "suite.yaml is an input" in stderr
    assert read_files(directory) == expected
    shutil.copy("clinic.csv", directory)
    project.run_suite(datasets=[DATASET | {"path": "results/suite/clinic.csv"}])
    assert (directory / "clinic.csv").read_bytes() == Path("clinic.csv").read_bytes()


def lock_file(monkeypatch, locked_path):
    """Imitate Windows, where an open file cannot be written and neither it nor a parent renamed."""
    rename = Path.rename
    open_path = Path.open

    def rename_unless_locked(path, target):
        if locked_path.is_relative_to(path.resolve()):
            raise PermissionError(13, "Access is denied")
        return rename(path, target)

    def open_unless_locked(path, mode="r", *arguments, **options):
        if path.resolve() == locked_path and "+" in mode:
            raise PermissionError(13, "Permission denied")
        return open_path(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "rename", rename_unless_locked)
    monkeypatch.setattr(Path, "open", open_unless_locked)


@pytest.mark.parametrize("command", ["run", "report"])
def test_locked_file_is_named_and_directory_is_unchanged(project, directory, monkeypatch, command):
    (directory / "report.docx").write_text("my edit")
    expected = read_files(directory)
    lock_file(monkeypatch, directory.resolve() / "tables/b.tex")
    with pytest.raises(RunError, match=r"b\.tex is open in another program"):
        project.run_suite() if command == "run" else replace_report(directory)
    assert read_files(directory) == expected


def test_predict_locked_file_leaves_all_outputs_unchanged(project, directory, cli, monkeypatch):
    for name in ("risks.csv", "risks.equation.txt", "risks.equation.csv"):
        project.write_file(f"out/{name}", "earlier model")
    expected = read_files(Path("out"))
    lock_file(monkeypatch, Path("out/risks.equation.csv").resolve())
    arguments = ["suite.yaml", "new.csv", "-o", "out/risks.csv", "--force", "--jobs", 0]
    status, _, stderr = cli("predict", *arguments)
    assert status == 2 and "risks.equation.csv is open in another program" in stderr
    assert read_files(Path("out")) == expected

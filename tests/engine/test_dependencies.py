"""Dependency tracking: a cached rerun must equal a run with an empty cache."""

import shutil
import sys

import pandas as pd
import pytest

import bench
from support.projects import assert_same_scores

PLUGIN_TEMPLATE = """
import importlib
import os
import subprocess
import sys
from pathlib import Path

import bench
import pyarrow.fs
import pyarrow.parquet
from sklearn.tree import DecisionTreeClassifier

HERE = Path(__file__).parent
SUFFIX = ".parquet"
{top}

class Tree(bench.Classifier):
    name = "{name}"
    folder: Path = Path("none")
    file: str = ""
    depths: dict[str, int] = {{}}

    def build(self, seed):
        {body}
        return DecisionTreeClassifier(max_depth=int(depth), random_state=seed)
"""
EXTEND_SYS_PATH = "sys.path.insert(0, str(HERE / 'elsewhere')); "
ARROW_READ_TEMPLATE = "pyarrow.OSFile(str({})).read()"
READ_PARQUET = "depth = pyarrow.parquet.read_table({})['depth'][0].as_py()"
# Each source of the tree depth: (module-level code, method code, file that stores the depth).
DEPENDENCY_KINDS = {
    "path_folder": ("", "depth = (self.folder / 'a/depth').read_text()", "tables/a/depth"),
    "late_import": ("", EXTEND_SYS_PATH + "from late import depth", "elsewhere/late.py"),
    "by_importlib": (
        "",
        EXTEND_SYS_PATH + "depth = importlib.import_module('by' + 'name').depth",
        "elsewhere/byname.py",
    ),
    "beside": ("", "depth = importlib.import_module('near' + 'by').depth", "nearby.py"),
    "early_import": (EXTEND_SYS_PATH + "from early import depth", "pass", "elsewhere/early.py"),
    "opened": ("", "depth = (HERE / 'opened').read_text()", "opened"),
    "opened_early": ("depth = (HERE / 'first').read_text()", "pass", "first"),
    "compiled": ("", "depth = " + ARROW_READ_TEMPLATE.format("HERE / 'arrow.bin'"), "arrow.bin"),
    "text_path": ("", "depth = " + ARROW_READ_TEMPLATE.format("self.file"), "given"),
    "parquet": ("", READ_PARQUET.format("HERE / 'one' / ('depth' + SUFFIX)"), "one/depth.parquet"),
    "parquet_keyword": (
        "",
        READ_PARQUET.format("columns=None, source=f'{HERE}/two{SUFFIX}'"),
        "two.parquet",
    ),
    "parquet_directory": ("", READ_PARQUET.format("HERE / 'parts'"), "parts/year=1/depth.parquet"),
    "parquet_early": (READ_PARQUET.format("HERE / ('early' + SUFFIX)"), "pass", "early.parquet"),
    "compiled_first_argument": ("", "depth = pyarrow.OSFile(f'{HERE}/a{1}').read()", "a1"),
    "compiled_method": (
        "",
        "path = f'{HERE}/b{1}'; depth = pyarrow.fs.LocalFileSystem().open_input_file(path).read()",
        "b1",
    ),
    "listed": ("", "depth = max(os.listdir(HERE / 'listed'))", "listed/{depth}"),
    "variable": ("", "depth = os.environ['TREE_DEPTH']", ""),
    "mapping": ("", "depth = next(iter(self.depths.values()))", ""),
}
ONE_SPLIT = {"holdout": 0.4, "seeds": [0]}


def set_depth(project, monkeypatch, depth, dependency_kinds):
    """Write a suite with one plugin per dependency kind, each of which loads `depth`."""
    monkeypatch.setenv("TREE_DEPTH", str(depth))
    for name in dependency_kinds:
        module_code, method_code, depth_file = DEPENDENCY_KINDS[name]
        project.write_file(
            f"{name}_plugin.py",
            PLUGIN_TEMPLATE.format(name=name, top=module_code, body=method_code),
        )
        if depth_file:
            # The size must change: Python reuses bytecode if size and mtime (seconds) are equal.
            text = f"depth = {depth} {'#' * depth}" if depth_file.endswith(".py") else str(depth)
            path = project.write_file(depth_file.format(depth=depth), text)
            if path.suffix == ".parquet":
                pd.DataFrame({"depth": [depth]}).to_parquet(path)
    params = {
        "path_folder": {"folder": "tables"},
        "text_path": {"file": "given"},
        "mapping": {"depths": {"a": 1, "b": 4} if depth == 1 else {"b": 4, "a": 1}},
    }
    reference_entry = {"use": "sklearn.tree.DecisionTreeClassifier", "params": {"max_depth": depth}}
    project.write_suite(
        plugins=[f"{name}_plugin.py" for name in dependency_kinds],
        classifiers=[
            *({"use": name, "params": params.get(name, {})} for name in dependency_kinds),
            reference_entry,
        ],
        cv=ONE_SPLIT,
        metrics=["roc_auc", "train_accuracy"],
    )


def get_common_train_accuracy(results):
    """Return the training accuracy if all trees have the same one, otherwise `False`."""
    assert results.failures.empty, results.failures["message"].tolist()
    values = results.scores.query("metric == 'train_accuracy'")["value"]
    return values.nunique() == 1 and values.iloc[0]


@pytest.mark.parametrize("dependency_kind", DEPENDENCY_KINDS)
def test_cache_changed_dependency_triggers_refit(project, monkeypatch, dependency_kind):
    monkeypatch.setattr(sys, "path", list(sys.path))
    set_depth(project, monkeypatch, 1, [dependency_kind])
    shallow_accuracy = get_common_train_accuracy(project.run_suite())
    assert shallow_accuracy and project.run_suite().manifest.tasks.run == 0
    set_depth(project, monkeypatch, 4, [dependency_kind])
    assert get_common_train_accuracy(project.run_suite()) > shallow_accuracy


def test_cli_with_workers_changed_dependency_triggers_refit(project, monkeypatch):
    dependency_kinds = ["late_import", "by_importlib", "beside"]

    def run_cli():
        completed = project.run_command("run", "suite.yaml", "--jobs", 1)
        assert completed.returncode == 0, completed.stdout + completed.stderr
        return bench.load(project.output_directory), completed.stderr

    set_depth(project, monkeypatch, 1, dependency_kinds)
    shallow_accuracy = get_common_train_accuracy(run_cli()[0])
    assert project.run_suite(jobs=1).manifest.tasks.run == 0
    set_depth(project, monkeypatch, 4, dependency_kinds)
    results, stderr = run_cli()
    assert get_common_train_accuracy(results) > shallow_accuracy > 0
    assert "must run again" in stderr and "has changed" in stderr


def test_cache_task_starting_subprocess_always_refits(project, caplog):
    body = "depth = subprocess.check_output([sys.executable, '-S', '-c', 'print(2)'])"
    project.write_file("mine.py", PLUGIN_TEMPLATE.format(name="asks", top="", body=body))
    project.run_suite(plugins=["mine.py"], classifiers=["asks", "logistic"], cv=ONE_SPLIT)
    with caplog.at_level("INFO", "bench"):
        tasks = project.run_suite().manifest.tasks
    assert tasks.run and tasks.cached
    assert "started another program" in caplog.text


def test_cache_copied_project_tracks_copied_files(project, monkeypatch, tmp_path_factory):
    set_depth(project, monkeypatch, 1, ["opened"])
    shallow_accuracy = get_common_train_accuracy(project.run_suite())
    copied_project = type(project)(
        shutil.copytree(project.directory, tmp_path_factory.mktemp("a") / "copy")
    )
    set_depth(copied_project, monkeypatch, 4, ["opened"])
    assert get_common_train_accuracy(copied_project.run_suite()) > shallow_accuracy


STATEFUL_PLUGIN_SOURCE = """
import random

import bench
import numpy as np

CALLS = []

class Stateful(bench.Resampler):
    name = "stateful"

    def resample(self, X, y, seed):
        CALLS.append(seed)
        noise = np.random.normal(size=len(X)) + [random.random() for _ in y]
        return X.assign(marker=X["marker"] + noise * len(CALLS)), y

class SetOrder(bench.Resampler):
    name = "set_order"

    def resample(self, X, y, seed):
        order = [int(text) for text in {str(row) for row in range(len(X))}][:40]
        return X.iloc[order], y.iloc[order]
"""


def test_stateful_plugin_scores_do_not_depend_on_job_count(project):
    project.write_file("mine.py", STATEFUL_PLUGIN_SOURCE)
    project.write_suite(plugins=["mine.py"], augmenters=["stateful"])
    assert_same_scores(
        *(project.run_suite(jobs, cache=project.directory / f"c{jobs}") for jobs in (0, 2))
    )


def test_cli_in_process_run_uses_worker_hash_seed(project, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    project.write_file("mine.py", STATEFUL_PLUGIN_SOURCE)
    project.write_suite(plugins=["mine.py"], augmenters=["set_order"])
    completed = project.run_command("run", "suite.yaml", "--jobs", 0)
    assert completed.returncode == 0 and "PYTHONHASHSEED" not in completed.stderr
    assert_same_scores(
        bench.load(project.output_directory),
        project.run_suite(1, cache=project.directory / "fresh"),
    )


@pytest.mark.skipif(not sys.flags.hash_randomization, reason="hash randomization is disabled")
def test_api_run_with_hash_randomization_warns_and_workers_refit(project, caplog):
    project.write_file("mine.py", STATEFUL_PLUGIN_SOURCE)
    project.run_suite(plugins=["mine.py"], augmenters=["set_order"])
    assert "PYTHONHASHSEED=0" in caplog.text
    assert_same_scores(
        project.run_suite(1), project.run_suite(1, cache=project.directory / "fresh")
    )

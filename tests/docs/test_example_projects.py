"""The projects under examples/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

import bench

ROOT = Path(__file__).parents[2]


def run_python_module(*arguments, cwd, **environment):
    completed_process = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert completed_process.returncode == 0, completed_process.stdout + completed_process.stderr


def read_scored_augmenters(results_directory):
    return set(pd.read_csv(results_directory / "scores.csv")["augmenter"])


def test_example_package_installs_passes_tests_and_runs(tmp_path):
    source_directory = shutil.copytree(ROOT / "examples" / "bench-jitter", tmp_path / "source")
    site_directory = tmp_path / "site"
    offline_flags = ("--no-deps", "--no-build-isolation", "--no-index")
    run_python_module(
        "pip", "install", *offline_flags, "--target", site_directory, source_directory, cwd=tmp_path
    )
    (source_directory / "bench_jitter.py").unlink()
    run_python_module(
        "pytest", source_directory / "tests", cwd=tmp_path, PYTHONPATH=str(site_directory)
    )
    run_python_module(
        "bench",
        "run",
        source_directory / "suite.yaml",
        "--jobs",
        1,
        cwd=tmp_path,
        PYTHONPATH=str(site_directory),
    )
    assert read_scored_augmenters(tmp_path / "results" / "jitter") == {
        "none",
        "random_over",
        "jitter",
    }


def test_outside_methods_suite_is_valid():
    content = YAML(typ="safe", pure=True).load(ROOT / "examples/outside-methods/suite.yaml")
    assert len(bench.Suite.model_validate(content).augmenters) == 4

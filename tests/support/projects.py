"""A user's project directory, driven through the command line or the Python API."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bench

SCORE_KEY_COLUMNS = [
    "dataset",
    "train_rows",
    "augmenter",
    "amount",
    "classifier",
    "seed",
    "fold",
    "metric",
]
GAUSSIAN_NB = "sklearn.naive_bayes.GaussianNB"


def make_clinic_frame(row_count=90, seed=0):
    """Return mixed-type features with missing values and a moderate association with `outcome`."""
    rng = np.random.default_rng(seed)
    is_ill = rng.permutation(row_count) < row_count // 3
    frame = pd.DataFrame(
        {
            "marker": rng.normal(is_ill * 1.0, 1).round(6),
            "pressure": rng.normal(120 + is_ill * 8, 12).round(1),
            "smoker": np.where(rng.random(row_count) < 0.3 + is_ill * 0.3, "yes", "no"),
            "outcome": np.where(is_ill, "ill", "well"),
        }
    )
    frame.loc[rng.random(row_count) < 0.15, "pressure"] = np.nan
    frame.loc[rng.random(row_count) < 0.15, "smoker"] = None
    return frame


class Project:
    """A directory with a dataset (`clinic.csv`), plugin files and a suite."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.output_directory = self.directory / "results" / "suite"
        self.cache_directory = self.directory / "results" / ".cache"
        self.write_dataset(make_clinic_frame())

    def write_dataset(self, frame):
        frame.to_csv(self.directory / "clinic.csv", index=False)

    def write_file(self, name, text):
        """Write dedented `text` to the relative path `name`, and return the full path."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def write_suite(self, **suite_keys):
        """Write `suite.yaml` as JSON, which the real YAML reader accepts, and return its path."""
        defaults = {
            "datasets": [{"path": "clinic.csv", "target": "outcome", "positive": "ill"}],
            "augmenters": [],
            "classifiers": [GAUSSIAN_NB],
            "cv": {"folds": 3, "seeds": [0]},
        }
        suite = defaults | suite_keys
        if "logistic" in str(suite["classifiers"]):  # Its 200 bootstrap fits take seconds.
            suite["report"] = {"bootstrap": 0} | suite.get("report", {})
        return self.write_file("suite.yaml", json.dumps(suite, indent=1))

    def run_suite(self, jobs=0, out=None, cache=None, report=False, **suite_keys):
        """Run `suite.yaml` through `bench.run`, rewriting it first if `suite_keys` are given."""
        path = self.write_suite(**suite_keys) if suite_keys else self.directory / "suite.yaml"
        out = out or self.output_directory
        cache = cache or self.cache_directory
        return bench.run(path, out=out, cache=cache, jobs=jobs, report=report, progress=False)

    def start_command(self, *arguments, setup_code="", **popen_options):
        """Start the command line in a subprocess.

        `setup_code` is Python that runs first; a `preexec_fn` can deadlock once JAX is imported.
        """
        program = f"{setup_code}\nfrom bench.cli.main import run_program; run_program()"
        return subprocess.Popen(
            [
                sys.executable,
                *(["-c", program] if setup_code else ["-m", "bench"]),
                *map(str, arguments),
            ],
            cwd=self.directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **popen_options,
        )

    def run_command(self, *arguments, **options):
        """Run the command line in a subprocess and return the completed process."""
        process = self.start_command(*arguments, **options)
        stdout, stderr = process.communicate(timeout=600)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def assert_same_scores(first_results, second_results):
    tables = [
        results.scores.sort_values(SCORE_KEY_COLUMNS, ignore_index=True)
        for results in (first_results, second_results)
    ]
    assert len(tables[0])
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.05)

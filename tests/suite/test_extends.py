"""`extends`, and the `suite.yaml` stored in a results directory."""

import re

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import bench
from support.projects import GAUSSIAN_NB, assert_same_scores, make_clinic_frame

BASE_SUITE = """
name: base
datasets: [{path: ../clinic.csv, target: outcome, positive: ill}]
augmenters: [smote]
classifiers: [my_models.Mine]
metrics: [roc_auc]
cv: {folds: 3, seeds: [0, 1]}
"""
CLASSIFIER_MODULE_SOURCE = (
    "from sklearn.naive_bayes import GaussianNB\nclass Mine(GaussianNB): pass\n"
)


def run_suite(suite, output_directory):
    return bench.run(suite, out=output_directory, jobs=0, report=False, progress=False)


def assert_stored_suite_reproduces(expected_results, project, monkeypatch):
    (project.directory / "elsewhere").mkdir()
    monkeypatch.chdir(project.directory / "elsewhere")
    assert_same_scores(
        expected_results, run_suite(project.output_directory / "suite.yaml", "again")
    )
    assert str(project.directory) not in (project.output_directory / "suite.yaml").read_text()


def test_extends_appends_lists_and_replaces_other_keys(project, monkeypatch):
    project.write_file("lab/base.yaml", BASE_SUITE)
    project.write_file("lab/my_models.py", CLASSIFIER_MODULE_SOURCE)
    suite_text = (
        "extends: lab/base.yaml\naugmenters: [smote, random_under]\n"
        "metrics: brier\ncv: {seeds: [4]}"
    )
    results = run_suite(project.write_file("suite.yaml", suite_text), project.output_directory)
    manifest = results.manifest
    assert [method.augmenter for method in manifest.arms] == ["none", "smote", "random_under"]
    assert (manifest.name, manifest.design.metrics) == ("suite", ["roc_auc", "brier"])
    assert set(results.scores["seed"]) == {4} and set(results.scores["fold"].dropna()) == set(
        range(5)
    )
    assert_stored_suite_reproduces(results, project, monkeypatch)


def test_extends_accepts_shipped_suite_name(project, cli):
    project.write_file("mine.py", "from imblearn.under_sampling import TomekLinks as Mine\n")
    project.write_file("suite.yaml", "extends: quick\naugmenters:\n  - mine.Mine\n")
    status, stdout, _ = cli("run", "suite.yaml", "--dry-run")
    assert status == 0 and "heart_cleveland" in stdout and re.search("smote.*TomekLinks", stdout)


@pytest.mark.parametrize(
    ("base", "message"),
    [
        (BASE_SUITE.replace("smote", "smoat"), r"lab/base.yaml:3: .*Did you mean 'smote'"),
        ("extends: ../suite.yaml", "extend each other in a cycle"),
        ("extends: nowhere", r"base.yaml:1: .*no such suite"),
    ],
)
def test_extends_error_reports_base_file(project, base, message):
    project.write_file("lab/base.yaml", base)
    with pytest.raises(bench.InputError, match=message):
        run_suite(
            project.write_file("suite.yaml", "extends: lab/base.yaml"), project.output_directory
        )


def test_stored_suite_reruns_from_any_directory(project, monkeypatch):
    project.write_file("my_models.py", CLASSIFIER_MODULE_SOURCE)
    project.write_file("base.yaml", "augmenters: [{use: smote, sweep: {k_neighbors: [2]}}]")
    results = project.run_suite(extends="base.yaml", classifiers=[GAUSSIAN_NB, "my_models.Mine"])
    (project.directory / "base.yaml").unlink()
    assert_stored_suite_reproduces(results, project, monkeypatch)
    lines = (project.output_directory / "requirements.txt").read_text().splitlines()
    pinned_versions = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert pinned_versions["scikit-learn"] == results.manifest.versions["scikit-learn"]
    assert "augbench" not in pinned_versions and any("# augbench" in line for line in lines)


def test_stored_suite_from_python_omits_dataframe(project, monkeypatch):
    suite = {
        "datasets": [
            {"data": make_clinic_frame(), "label": "clinic", "target": "outcome", "positive": "ill"}
        ],
        "augmenters": ["smote"],
        "classifiers": [make_pipeline(MinMaxScaler(), LogisticRegression(C=3))],
        "cv": {"folds": 3, "seeds": range(1)},
    }
    results = run_suite(suite, project.output_directory)
    assert (
        "First supply the table as clinic.csv"
        in (project.output_directory / "suite.yaml").read_text()
    )
    assert_stored_suite_reproduces(results, project, monkeypatch)

"""The committed runs under results/, which contain no predictions."""

import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import bench

ROOT = Path(__file__).parents[2]
COMMITTED_RUNS = ["ckd-ctgan", "ckd-resampling", "ckd-stages", "covid-tgan"]


@pytest.mark.parametrize("name", COMMITTED_RUNS)
def test_committed_run_loads_and_matches_shipped_suite(name):
    results = bench.load(ROOT / "results" / name)
    suite = YAML(typ="safe", pure=True).load(ROOT / "suites" / f"{name}.yaml")
    assert results.failures.empty
    assert results.scores["dataset"].nunique() == len(suite["datasets"])
    assert results.scores["augmenter"].nunique() == len(suite["augmenters"]) + 1
    assert results.scores["classifier"].nunique() == len(suite["classifiers"])
    assert sorted(results.scores["seed"].unique()) == suite["cv"]["seeds"]


def test_committed_run_rebuilds_report(tmp_path, cli):
    directory = shutil.copytree(ROOT / "results" / "ckd-stages", tmp_path / "results")
    assert cli("report", directory)[0] == 0
    assert "Autoencoder" in (directory / "report.html").read_text("utf-8")

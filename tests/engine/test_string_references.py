"""References by string, which a rename would break without an error."""

import hashlib
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

import bench
from bench import seeds
from bench.engine.caching.fingerprint import _PLUGIN_API_MODULES
from bench.tracking import find_source

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("module_name", _PLUGIN_API_MODULES)
def test_plugin_api_module_resolves_to_source(module_name):
    assert find_source(module_name).source


@pytest.mark.parametrize("name", bench.__all__)
def test_lazy_export_resolves(name):
    assert getattr(bench, name) is not None


def test_pyproject_lists_every_package():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    expected = {
        ".".join((package, *path.parent.relative_to(ROOT / directory).parts))
        for package, directory in setuptools["package-dir"].items()
        for path in (ROOT / directory).rglob("__init__.py")
    }
    assert set(setuptools["packages"]) == expected


def test_derive_seed_returns_released_value():
    assert seeds.derive_seed(0, 1, None, "inner") == 76620293


def test_seed_purposes_keep_released_spelling(project, monkeypatch):
    seed_parts = set()

    def record_digest(message):
        seed_parts.update(message.decode().split("\0"))
        return hashlib.sha256(message)

    monkeypatch.setattr(seeds, "hashlib", SimpleNamespace(sha256=record_digest))
    project.write_suite(
        augmenters=["marginals", "tuned_threshold", {"chain": ["smote", "random_under"]}],
        cv={"folds": 2, "seeds": [0], "train_rows": [40, "all"]},
        report={"detail": "full"},
    )
    project.run_suite()
    bench.sample(project.directory / "suite.yaml", "marginals", 10)
    expected = {
        *("again", "classify", "draw", "fit", "impute", "inner", "order", "resample", "subset"),
        *("assess", "detection", "independent", "overlay", "pairs", "quality", "shuffle"),
    }
    assert expected - seed_parts == set()

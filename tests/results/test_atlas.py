"""The shipped atlas results, against the suite and the page that describe them."""

import runpy
from pathlib import Path

from bench.api import load_suite
from bench.engine.reference import plan_run

ROOT = Path(__file__).parents[2]


def test_atlas_suite_matches_stored_protocol_and_methods():
    """A failure means that `atlas` needs a new version and a new stored run."""
    _, experiment = load_suite("atlas", overrides={"reference": "atlas"})
    plan, reference = plan_run(experiment)
    stored = reference.results.manifest
    assert [method.label for method in plan.experiment.methods] == ["none"]
    assert [method.key for method in stored.arms] == [method.key for method in experiment.methods]
    assert [item.label for item in stored.datasets] == [item.label for item in experiment.datasets]
    assert f"\nname: {stored.name}\n" in (ROOT / "suites" / "atlas.yaml").read_text("utf-8")
    assert all(dataset.split_hashes for dataset in stored.datasets)


def test_atlas_page_matches_stored_results():
    script = runpy.run_path(ROOT / "benchmarks" / "atlas.py")
    assert script["PAGE_PATH"].read_text("utf-8") == script["build_page"]()

"""Each shipped suite, run with the same components at a reduced size."""

from importlib.util import find_spec

import pytest

from support.shipped_suites import SHIPPED_SUITES, run_reduced_suite


@pytest.mark.parametrize("name", sorted(SHIPPED_SUITES))
def test_shipped_suite_runs_without_failures(project, cli, tmp_path_factory, name):
    text = SHIPPED_SUITES[name].read_text(encoding="utf-8")
    assert text.startswith("# ") and "on 2 cores" in text
    if "sdv_" in text and not find_spec("sdv"):
        pytest.skip("needs the sdv extra")
    assert cli("run", f"suites/{name}", "--dry-run")[0] == 0

    results = run_reduced_suite(name, tmp_path_factory)
    assert results.failures.empty, set(results.failures["message"])
    combination_count = results.scores.groupby(["augmenter", "amount", "classifier"]).ngroups
    manifest = results.manifest
    skipped_combinations = {
        (skipped.augmenter, skipped.classifier) for skipped in manifest.left_out
    }
    assert skipped_combinations <= {("distil", "knn")}
    assert combination_count == len(manifest.arms) * len(manifest.classifiers) - len(
        skipped_combinations
    )
    assert not results.warnings["message"].str.contains("DeprecationWarning|FutureWarning").any()

"""Results directories of earlier releases: never regenerated, and must always load completely."""

import json
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, roc_auc_score

import bench
from bench.metrics.registry import compute_equivalence_margin
from bench.migrations import format1
from bench.results.manifest import FORMAT_VERSION, Manifest

FIXTURES = Path(__file__).parent.parent / "fixtures"
COMBINATION_QUERY = "dataset == 'haberman' and augmenter == 'smote' and classifier == 'logistic'"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_format_loads_completely_without_unpickling(version, tmp_path, cli, monkeypatch):
    directory = shutil.copytree(FIXTURES / f"results-{version}", tmp_path / "results")
    with monkeypatch.context() as patched:
        for name in ("load", "loads", "Unpickler"):
            patched.delattr(pickle, name)
        results = bench.load(directory)
        rows = results.predictions["haberman"].query(COMBINATION_QUERY)
    csv_paths = list(directory.glob("*.csv"))
    assert csv_paths and len(results.scores)
    for path in csv_paths:
        stored = pd.read_csv(path).select_dtypes("number").dropna(axis=1, how="all")
        loaded = getattr(results, path.stem)[list(stored)][: len(stored)]
        assert len(stored) or getattr(results, path.stem).empty, path.name
        pd.testing.assert_frame_equal(loaded.astype(float), stored.astype(float))
    assert results.profiles.keys() == results.predictions.keys() == {"haberman", "uci_ckd"}
    assert "smote" in results.overlays["haberman"] and results.curves["haberman"]

    first_seed_rows = rows.query("seed == 0")
    scores = results.scores.query(f"{COMBINATION_QUERY} and seed == 0").set_index("metric")["value"]
    expected = roc_auc_score(first_seed_rows["y_true"] == "positive", first_seed_rows["p_positive"])
    assert (scores["roc_auc"], scores["mean_risk"]) == pytest.approx(
        (expected, first_seed_rows["p_positive"].mean())
    )
    counts = results.confusion.query(COMBINATION_QUERY).pivot(
        index="true", columns="predicted", values="n"
    )
    assert counts.to_numpy().tolist() == confusion_matrix(rows["y_true"], rows["y_pred"]).tolist()

    verdicts = (directory / "verdicts.csv").read_bytes()
    status, stdout, _ = cli("report", directory)
    assert status == 0 and "this plugin always fails" in " ".join(stdout.split())
    assert list(directory.glob("figures/haberman*.pdf"))
    assert "always fails" not in (directory / "report.html").read_text()
    assert ("row-influence" in (directory / "tables" / "methods.txt").read_text()) == (version > 1)
    assert (directory / "verdicts.csv").read_bytes() == verdicts
    assert bench.load(directory).manifest.format_version == version


def test_format_1_keeps_significance_test_and_loads_without_predictions(tmp_path):
    ignore_private = shutil.ignore_patterns("predictions", "tracebacks")
    results = bench.load(
        shutil.copytree(FIXTURES / "results-1", tmp_path / "shared", ignore=ignore_private)
    )
    assert {dataset.test for dataset in results.manifest.datasets} == {"nadeau_bengio"}
    assert results.verdicts["p_nadeau_bengio"].equals(results.verdicts["p"])
    assert set(results.failures["blocked_by"]) == {"", "augment"}
    assert not results.predictions and results.best.empty


@pytest.mark.parametrize(
    ("design_overrides", "expected_scheme", "expected_test"),
    [
        ({"folds": 5, "holdout": None}, "10 folds", "nadeau_bengio"),
        ({"seeds": [0]}, "a single holdout split", "none"),
    ],
)
def test_format_1_keeps_design_training_sizes_and_margins(
    design_overrides, expected_scheme, expected_test
):
    stored_manifest = json.loads((FIXTURES / "results-1" / "manifest.json").read_text())
    stored_manifest["design"] |= design_overrides | {"metrics": ["brier"], "train_rows": [50]}
    stored_manifest["suite"]["cv"]["train_rows"] = [50, "all"]
    manifest = Manifest.model_validate(format1.migrate_manifest(stored_manifest))
    dataset = manifest.datasets[0]
    assert (dataset.design.splits_phrase, dataset.test, dataset.train_rows) == (
        expected_scheme,
        expected_test,
        [50, None],
    )
    assert compute_equivalence_margin("brier", dataset, manifest) == 0.01


def test_format_2_chain_loads_with_display_name_of_each_step(tmp_path):
    directory = shutil.copytree(FIXTURES / "results-2", tmp_path / "results")
    manifest_path = directory / "manifest.json"
    content = json.loads(manifest_path.read_text())
    step = {"name": "smote", "title": "SMOTE", "short_name": "SMOTE"}
    content["arms"][1] |= {"short_name": "SMOTE (k = 3) + Second", "steps": [step, step]}
    manifest_path.write_text(json.dumps(content))
    steps = bench.load(directory).manifest.arms[1].steps
    assert [step.short_name for step in steps] == ["SMOTE (k = 3)", "Second"]


def test_format_1_load_migrates_profiles_and_missing_fraction():
    results = bench.load(FIXTURES / "results-1")
    stored = json.loads((FIXTURES / "results-1" / "data" / "uci_ckd.json").read_text())["profile"]
    fractions = {dataset.label: dataset.missing_share for dataset in results.manifest.datasets}
    expected = sum(stored["missing"].values()) / (stored["rows"] * stored["width"])
    assert expected > 0 and fractions == {"haberman": 0, "uci_ckd": expected}
    profile = results.profiles["uci_ckd"]
    assert {"lines" in column for column in profile["columns"]} == {True}
    assert None in profile["missing"].values() and None not in stored["missing"].values()


def test_format_1_overlay_keeps_only_levels_named_in_profile():
    numeric = {"name": "age", "limits": [20, 80]}
    ward = {"name": "ward", "levels": ["p", "q"], "real": [0.9, 0.1], "synthetic": [0.8, 0.2]}
    profile = {"columns": [{"name": "ward", "levels": ["p"]}, {"name": "key", "levels": []}]}
    overlay = {"columns": [numeric, ward, ward | {"name": "key"}]}
    assert format1.suppress_overlay_levels(overlay, profile)["columns"] == [
        numeric,
        {"name": "ward", "levels": ["p"], "real": [0.9], "synthetic": [0.8]},
    ]


def test_format_2_gains_test_statistics_that_reproduce_stored_p_values():
    results = bench.load(FIXTURES / "results-2")
    rows = results.comparisons.dropna(subset="p_plain")
    assert len(rows)
    for suffix, df_column in (("", "df"), ("_plain", "df_plain"), ("_nadeau_bengio", "df_plain")):
        actual = 2 * stats.t.sf(rows[f"t{suffix}"].abs(), rows[df_column].astype(float))
        assert actual == pytest.approx(rows[f"p{suffix}"].to_numpy())
    # SMOTE lowers the AUC on one of the two datasets, and ties on the other.
    assert list(results.pooled["lost"]) == [1, 0]
    assert set(results.rank_tests.query("n == 2")["p_min"]) == {0.5}

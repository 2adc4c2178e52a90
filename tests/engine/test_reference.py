"""Runs with `reference`. The oracle is one run of all the methods together."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bench
from bench.report.writers.terminal import format_summary
from support.projects import GAUSSIAN_NB, Project, make_clinic_frame

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATASET_LABELS = ["a", "b", "c"]
STORED_METHODS = ["smote", {"use": "marginals", "rows": [20, 60]}]
NEW_METHOD = {"use": "gaussian_noise", "rows": 30}
ROW_COLUMNS = ["train_rows", "metric", "augmenter", "amount"]
PLUGIN = """
import bench

class Copies(bench.Resampler):
    name = "copies"

    def resample(self, X, y, seed):
        if len(X) > {max_row_count}:
            raise ValueError("too many rows")
        return X, y
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A project with the suite `base.yaml` and its results in `stored`."""
    study = Project(tmp_path_factory.mktemp("study"))
    for seed, label in enumerate(DATASET_LABELS):
        frame = make_clinic_frame(80 + 20 * seed, seed)
        frame.to_csv(study.directory / f"{label}.csv", index=False)
    study.run_suite(
        out=study.directory / "stored",
        name="stored",
        datasets=[
            {
                "path": f"{label}.csv",
            }
            for label in DATASET_LABELS
        ],
        dataset_defaults={"target": "outcome", "positive": "ill"},
        augmenters=STORED_METHODS,
        classifiers=[GAUSSIAN_NB, {"use": "decision_tree", "params": {"max_depth": 2}}],
        cv={"folds": 2, "seeds": [0], "train_rows": [30, "all"]},
        metrics=["roc_auc", "f1_macro", "brier"],
        quality=False,
    )
    (study.directory / "suite.yaml").rename(study.directory / "base.yaml")
    return study


def run_join(study, out, report=False, overrides=None, **suite_keys):
    suite = {"extends": "base.yaml", "reference": "stored", "augmenters": [NEW_METHOD]}
    path = study.write_file("join.yaml", json.dumps(suite | suite_keys))
    options = {"jobs": 0, "report": report, "progress": False, "overrides": overrides}
    return bench.run(path, study.directory / out, study.cache_directory, **options)


@pytest.fixture(scope="module")
def joined(study):
    return run_join(study, "joined")


@pytest.fixture(scope="module")
def combined(study):
    return run_join(study, "combined", reference=None)


def copy_reference(study, tmp_path, edit_manifest=None, edit_scores=None):
    directory = shutil.copytree(study.directory / "stored", tmp_path / "reference")
    manifest = json.loads((directory / "manifest.json").read_text("utf-8"))
    if edit_manifest:
        edit_manifest(manifest)
    (directory / "manifest.json").write_text(json.dumps(manifest), "utf-8")
    if edit_scores:
        scores = pd.read_csv(directory / "scores.csv", dtype={"train_rows": "Int64"})
        edit_scores(scores).to_csv(directory / "scores.csv", index=False)
    return str(directory)


def shift_scores(offset):
    return lambda scores: scores.assign(value=scores["value"] + offset * (scores["dataset"] == "b"))


def remove_split_hashes(manifest):
    for dataset in manifest["datasets"]:
        del dataset["split_hashes"]


def test_reference_join_fits_only_new_method_and_baseline(joined):
    assert set(joined.costs["augmenter"]) == {"", "none", "gaussian_noise"}
    flags = joined.leaderboard.groupby("augmenter")["is_reference"].agg(set).to_dict()
    assert flags == {"none": {1}, "smote": {1}, "marginals": {1}, "gaussian_noise": {0}}
    assert len(joined.leaderboard) == 5 * 2 * 3
    assert joined.manifest.reference.max_drift == 0
    pd.testing.assert_frame_equal(bench.load(joined.folder).leaderboard, joined.leaderboard)


@pytest.mark.parametrize(
    ("actual_name", "expected_name", "extra_keys", "columns"),
    [
        ("leaderboard", "pooled", [], ["n", "diff", "ci_low", "ci_high"]),
        ("leaderboard", "ranks", [], ["mean_rank", "p_friedman"]),
        ("leaderboard_by_classifier", "ranks_by_classifier", ["classifier"], ["mean_rank"]),
        ("leaderboard_tests", "rank_tests", ["baseline_augmenter", "baseline_amount"], ["p_holm"]),
    ],
)
def test_reference_join_equals_one_run_of_all_methods(
    joined, combined, actual_name, expected_name, extra_keys, columns
):
    keys = ROW_COLUMNS + extra_keys
    expected = getattr(combined, expected_name)[keys + columns]
    actual = getattr(joined, actual_name)
    if actual_name == "leaderboard_tests":
        actual = actual[actual["classifier"] == ""]
    assert len(expected)
    pd.testing.assert_frame_equal(expected[keys].merge(actual, "left")[keys + columns], expected)


def test_leaderboard_ranks_wins_and_seconds_equal_direct_calculation(study, joined, combined):
    scores = combined.scores.query("metric == 'brier' and train_rows == 30")
    means = scores.pivot_table("value", "dataset", ["augmenter", "amount"])
    actual = joined.leaderboard.query("metric == 'brier' and train_rows == 30")
    assert actual["mean_rank"].is_monotonic_increasing
    actual = actual.set_index(["augmenter", "amount"]).loc[means.columns]
    np.testing.assert_allclose(actual["mean_rank"], stats.rankdata(means, axis=1).mean(0))
    expected_win_rates = means.lt(means["none", ""], axis=0).mean().drop("none")
    np.testing.assert_allclose(actual["win_rate"].drop("none"), expected_win_rates)
    costs = bench.load(study.directory / "stored").costs.query(
        "augmenter == 'marginals' and amount != 'rows=60' and train_rows == 30 and classifier == ''"
    )
    assert set(costs["step"]) == {"generate", "augment"}
    assert actual.loc[("marginals", "rows=20"), "seconds"] == pytest.approx(costs.seconds.sum() / 6)


def test_reference_single_dataset_uses_dataset_intervals(study, combined):
    results = run_join(study, "single", only={"dataset": "b"})
    expected = combined.verdicts.query("dataset == 'b'")[[*ROW_COLUMNS, "diff", "ci_low"]]
    actual = expected[ROW_COLUMNS].merge(results.leaderboard)[expected.columns]
    pd.testing.assert_frame_equal(actual, expected.reset_index(drop=True))


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"cv.seeds": [1]}, r"`cv.seeds` is \[1\], but \[0\] in the reference"),
        ({"cv.folds": 3}, "`folds` of the validation of dataset 'a' is 3, but 2"),
        ({"cv.train_rows": [35]}, "did not train on 35 rows of dataset 'a'"),
        ({"datasets.0.drop": ["smoker"]}, "dataset 'a' has other rows, columns or values"),
        ({"datasets.0.label": "z"}, "the reference has no dataset 'z'"),
        ({"classifiers.1.params.max_depth": 3}, "`params.max_depth` of classifier 'decision_tree'"),
        ({"only.classifier": "decision_tree"}, "`classifiers` is"),
        ({"preprocess.impute": "random"}, "`preprocess.impute` is 'random'"),
        ({"compare.baseline": "smote"}, "`compare.baseline` is"),
        ({"compare.test": "paired_t"}, "the test of dataset 'a' is 'paired_t'"),
        ({"metrics": ["mcc"]}, "`metrics` has no tested metric of the reference"),
        ({"augmenters.smote.params.k_neighbors": 2}, "method 'smote' is 2.*its own `label`"),
        (
            {"augmenters": [{"use": "mixup", "label": "smote"}]},
            "`use` of method 'smote' is 'mixup'",
        ),
        ({"reference": "absent"}, "absent is not a results directory"),
        ({"reference": str(FIXTURES / "results-1")}, "format 1.*cannot be verified"),
    ],
)
def test_reference_mismatch_is_refused_before_any_fit(study, overrides, expected, monkeypatch):
    monkeypatch.setattr("bench.engine.execution.runner.run_graph", None)
    with pytest.raises(bench.InputError, match=expected):
        run_join(study, "refused", overrides=overrides)


def test_reference_other_split_hash_is_refused(study, tmp_path):
    def edit_manifest(manifest):
        manifest["datasets"][1]["split_hashes"][0] = "0"

    with pytest.raises(bench.InputError, match="dataset 'b' has other splits"):
        run_join(study, "refused", reference=copy_reference(study, tmp_path, edit_manifest))


def test_reference_as_output_directory_is_refused(study):
    with pytest.raises(bench.InputError, match=r"manifest\.json"):
        run_join(study, "stored")


@pytest.mark.parametrize(
    ("edit_manifest", "edit_scores", "expected"),
    [
        (None, shift_scores(0.01), "differ beyond the tolerance.*rows of b: by 0.01 per split"),
        (remove_split_hashes, shift_scores(0.0001), "1e-06 is tolerated"),
        (None, lambda scores: scores[scores["fold"] != 1], "the reference lacks a baseline score"),
    ],
)
def test_reference_baseline_mismatch_keeps_results_without_leaderboard(
    study, tmp_path, edit_manifest, edit_scores, expected
):
    reference = copy_reference(study, tmp_path, edit_manifest, edit_scores)
    with pytest.raises(RuntimeError, match=expected):
        run_join(study, tmp_path / "out", reference=reference, only={"dataset": "b"})
    results = bench.load(tmp_path / "out")
    assert results.leaderboard.empty
    assert "gaussian_noise" in set(results.scores["augmenter"])
    assert "The run has no leaderboard" in " ".join(format_summary(results).split())


def test_reference_small_baseline_drift_is_recorded(study, tmp_path):
    reference = copy_reference(study, tmp_path, edit_scores=shift_scores(0.0001))
    results = run_join(study, tmp_path / "out", reference=reference, only={"dataset": "b"})
    assert results.manifest.reference.max_drift == pytest.approx(0.0001)
    assert not results.leaderboard.empty


def test_reference_failed_fits_are_counted_and_unscored(study):
    # With all rows, only dataset `a` has few enough.
    study.write_file("copies.py", PLUGIN.format(max_row_count=45))
    results = run_join(study, "failed", plugins=["copies.py"], augmenters=["copies"])
    rows = results.leaderboard.query("metric == 'roc_auc' and train_rows.isna()")
    actual = rows.set_index("augmenter")[["n", "n_ranked", "failures"]]
    assert actual.loc["copies"].tolist() == [1, 1, 2 * 2 * 2]
    assert actual.loc["smote"].tolist() == [3, 1, 0]
    assert "Failed fits" in format_summary(results)

    study.write_file("copies.py", PLUGIN.format(max_row_count=0))
    keys = {"plugins": ["copies.py"], "augmenters": ["copies"], "reference": "failed"}
    results = run_join(study, "edited", overrides={"only.method": "copies"}, **keys)
    rows = results.leaderboard.query("augmenter == 'copies'")
    assert len(rows) == 6
    assert (rows["is_reference"] == 0).all(), "edited code must not get the stored results"
    assert rows[["diff", "mean_rank", "win_rate"]].isna().all(axis=None)
    assert rows["failures"].tolist() == [3 * 2 * 2] * 6
    assert "Failed fits" in format_summary(results)


def test_reference_new_chooser_fits_candidates(study):
    results = run_join(study, "chooser", augmenters=["auto"], only={"dataset": "a"})
    assert set(results.scores["augmenter"]) == {"none", "smote", "marginals", "auto"}
    assert set(results.leaderboard.query("is_reference == 0")["augmenter"]) == {"auto"}


def test_reference_report_needs_only_the_results_directory(study, tmp_path, cli):
    reference = copy_reference(study, tmp_path)
    run_join(study, tmp_path / "out", reference=reference, overrides={"cv.train_rows": ["all"]})
    shutil.rmtree(reference)
    status, stdout, _ = cli("report", tmp_path / "out")
    assert status == 0
    assert "Leaderboard of stored" in stdout
    table = (tmp_path / "out" / "tables" / "leaderboard.tex").read_text("utf-8")
    assert r"\textbf{Gaussian noise" in table
    assert "Independent columns (+60)" in table
    assert "were taken from the stored" in (tmp_path / "out/tables/methods.txt").read_text("utf-8")
    assert {path.stem for path in (tmp_path / "out" / "figures").glob("leaderboard*")} == {
        f"leaderboard_critical_difference{suffix}"
        for suffix in ("", "_GaussianNB", "_decision_tree")
    }

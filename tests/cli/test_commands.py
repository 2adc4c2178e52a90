"""The subcommands of the command line."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import bench
from support.projects import make_clinic_frame


def test_init_then_run_converts_workbook_to_report(project):
    frame = make_clinic_frame(150).rename_axis("patient id").reset_index()
    frame.to_excel(project.directory / "my clinic.xlsx", index=False, startrow=2)
    init_process = project.run_command(
        "init", "my clinic.xlsx", "--target", "outcome", "--positive", "ill"
    )
    assert init_process.returncode == 0 and "bench run 'my clinic.yaml'" in init_process.stdout

    path = project.directory / "my clinic.yaml"
    text = path.read_text(encoding="utf-8")
    assert "diffusion" in text
    path.write_text(text.replace("diffusion", "marginals"), encoding="utf-8")
    run_process = project.run_command(
        "run", path.name, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert run_process.returncode == 0, run_process.stderr
    assert "\nOn my clinic" in run_process.stdout and "Running" in run_process.stderr

    results = bench.load(project.directory / "results" / "my_clinic")
    assert results.manifest.datasets[0].features == ["marker", "pressure", "smoker"]
    assert {"class_weight", "tuned_threshold", "random_over", "smote"} < set(
        results.scores["augmenter"]
    )
    assert (results.folder / "report.html").exists()


def test_init_reports_open_question_and_never_overwrites(project, cli):
    status, stdout, _ = cli("init", "clinic.csv", "--target", "outcome")
    assert status == 0 and "Open question: the positive class" in stdout
    status, _, stderr = cli("run", "clinic.yaml")
    assert status == 2 and "set `positive`" in stderr
    existing_suite = project.write_file("clinic.yaml", "# an afternoon's edits")
    status, _, stderr = cli("init", "clinic.csv", "--target", "outcome", "--positive", "ill")
    assert (
        status == 2
        and "exists" in stderr
        and existing_suite.read_text() == "# an afternoon's edits"
    )


def test_inspect_json_prints_only_json_to_stdout(project, cli):
    report = json.loads(cli("inspect", "clinic.csv", "--target", "outcome", "--json")[1])
    assert (report["rows"], report["classes"]) == (90, {"ill": 30, "well": 60})
    assert report["columns"]["pressure"]["missing"] == make_clinic_frame()["pressure"].isna().sum()


def test_dry_run_writes_nothing_and_counts_tasks(project, cli):
    status, stdout, _ = cli("run", project.write_suite(augmenters=["smote"]), "--dry-run")
    assert status == 0 and not (project.directory / "results").exists()
    task_count = project.run_suite().manifest.tasks.run
    assert f"{task_count} to run, 0 cached" in stdout
    assert f"0 to run, {task_count} cached" in cli("run", "suite.yaml", "--dry-run")[1]


def test_sample_writes_rows_in_original_columns_and_units(project, cli):
    project.write_dataset(make_clinic_frame().replace({"smoker": {"yes": "++", "no": "+"}}))
    project.write_suite(augmenters=[{"use": "marginals", "label": "M"}, "random_under"])
    arguments = ["sample", "suite.yaml", "--augmenter", "M", "--rows", 300, "-o"]
    for name, seed in [("a.csv", 1), ("b.csv", 1), ("c.csv", 2)]:
        assert cli(*arguments, name, "--seed", seed)[0] == 0
    sampled_rows, same_seed_rows, other_seed_rows = (
        pd.read_csv(name) for name in ("a.csv", "b.csv", "c.csv")
    )
    assert sampled_rows.equals(same_seed_rows) and not sampled_rows.equals(other_seed_rows)
    assert list(sampled_rows) == list(make_clinic_frame())
    missing_fractions = make_clinic_frame().isna().mean()
    assert (sampled_rows.isna().mean() - missing_fractions).abs().max() < 0.07
    assert set(sampled_rows["smoker"].dropna()) == {"+", "++"}
    assert sampled_rows["outcome"].value_counts().to_dict() == {"well": 200, "ill": 100}
    assert (
        sampled_rows["pressure"]
        .dropna()
        .between(make_clinic_frame()["pressure"].min(), make_clinic_frame()["pressure"].max())
        .all()
    )

    status, _, stderr = cli(*arguments, "clinic.csv")
    assert status == 2 and len(pd.read_csv("clinic.csv")) == 90
    status, _, stderr = cli(*arguments, "d.csv", "--augmenter", "random_under")
    assert status == 2 and "no generator 'random_under'" in stderr


def test_list_shows_kinds_parameters_and_suggestion(cli):
    assert "uci_ckd" in cli("list", "datasets")[1] and "smote" not in cli("list", "datasets")[1]
    assert "k_neighbors" in cli("list", "smote")[1]
    status, _, stderr = cli("list", "smoat")
    assert status == 2 and "Did you mean 'smote'?" in stderr


def test_check_failing_augmenter_exits_1(project, cli):
    project.write_file(
        "fixed_seed.py",
        """
        import bench

        class FixedSeed(bench.Generator):
            name = "fixed_seed"

            def fit(self, X, y, seed):
                return lambda label, n, rng: X[y == label].sample(n, replace=True, random_state=0)
        """,
    )
    status, stdout, _ = cli("check", "fixed_seed", "--plugin", "fixed_seed.py")
    assert status == 1 and "FAIL" in stdout
    assert cli("check", "smote", "--set", "k_neighbors=2")[0] == 0


def test_compare_accepts_any_baseline_method_and_classifier(project):
    results = project.run_suite(
        augmenters=[{"use": "random_over", "rows": [10, 20]}],
        classifiers=["logistic", "knn"],
        compare={"baseline": "random_over rows=20", "classifier": "knn"},
        metrics=["roc_auc"],
    )
    means = (
        results.scores.query("metric == 'roc_auc'")
        .groupby(["amount", "classifier"])["value"]
        .mean()
    )
    method_comparison = results.comparisons.query("augmenter == 'none' and classifier == 'knn'")
    assert method_comparison["diff"].item() == pytest.approx(
        means["", "knn"] - means["rows=20", "knn"]
    )
    classifier_comparison = results.classifier_comparisons.query("augmenter == 'none'")
    assert classifier_comparison["diff"].item() == pytest.approx(
        means["", "logistic"] - means["", "knn"]
    )


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], "pydantic numpy"),
        (["list"], "sklearn jax scipy"),
        (["run", "typo.yaml"], "sklearn jax"),
    ],
)
def test_cli_fast_commands_import_no_heavy_library(project, arguments, forbidden_modules):
    project.write_file(
        "typo.yaml",
        "datasets: [haberman]\naugmenters: [smotte]\nclassifiers: [{use: knn, params: {p: 1}}]",
    )
    command = [sys.executable, "-X", "importtime", "-m", "bench", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in trace.splitlines()}
    assert "bench.cli.main" in imported and imported.isdisjoint(forbidden_modules.split())


def test_sample_non_csv_output_name_exits_2(project, cli):
    arguments = ["--augmenter", "smote", "--rows", 5, "-o", "rows.xlsx"]
    status, _, stderr = cli("sample", project.write_suite(augmenters=["smote"]), *arguments)
    assert (status, "rows.csv" in stderr) == (2, True)
    assert not (project.directory / "rows.xlsx").exists()


def test_inspect_reports_class_too_small_for_folds(project, cli):
    project.write_file("t.csv", "x,y\n" + "1.5,a\n2.5,b\n" * 5 + "3.5,c\n")
    assert "class 'c' has 1 row, too few for 5 folds" in cli("inspect", "t.csv", "--target", "y")[1]

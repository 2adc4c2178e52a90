"""A suite error reports the file, the line, the value and the closest valid name."""

import pytest

VALID_SUITE = """\
datasets:
  - path: clinic.csv
    target: outcome
    positive: ill
augmenters:
  - smote
  - use: random_over
    rows: [10, 20]
classifiers:
  - logistic
  - use: random_forest
    params:
      n_estimators: 5
cv:
  folds: 3
metrics: [roc_auc]
"""

INVALID_EDITS = [
    ("- smote", "- smotte", 6, "unknown augmenter 'smotte'. Did you mean 'smote'?"),
    ("- smote", "- logistic", 6, "It belongs under `classifiers`"),
    ("- smote", "- smote\n  - smote", 7, "'smote' is listed twice"),
    ("- smote", "- {use: smote, label: none}", 6, "'none' is listed twice"),
    ("- smote", "- {use: smote, params: {k_neighbours: 3}}", 6, "Did you mean 'k_neighbors'?"),
    ("- smote", "- {use: smote, k_neighbors: 3}", 6, "go under `params`"),
    ("- smote", "- {use: class_weight, balance: [1]}", 6, "class_weight takes no amount"),
    ("- smote", "- {use: random_under, rows: 5}", 6, "takes only `balance`"),
    ("- smote", "- {use: imblearn.under_sampling.TomekLinks, balance: 1}", 6, "no amount"),
    ("- smote", "- imblearn.under_sampling.TomekLink", 6, "Did you mean 'TomekLinks'?"),
    ("- smote", "- sklearn.svm.SVC", 6, "SVC has no fit_resample()"),
    ("- smote", "-", 6, "expected the augmenter's name"),
    ("[10, 20]", "[10, -20]", 8, "not -20"),
    ("[10, 20]", "[10, 10]", 8, "10 is listed twice"),
    ("[10, 20]", "[1,000]", 8, "not 0"),
    ("[10, 20]", "[1e12]", 8, "10000000"),
    ("rows: [10, 20]", "balance: .nan", 8, "nan"),
    ("rows:", "row:", 8, "unknown key 'row'. Did you mean 'rows'?"),
    ("- logistic", "- Logistic", 10, "Did you mean 'logistic'?"),
    ("- logistic", "- nowhere.Model", 10, "No module named 'nowhere'"),
    ("- logistic", "- sklearn.linear_model.Ridge", 10, "is a regressor"),
    ("- logistic", "- {use: lightgbm, params: {num_leavs: 4}}", 10, "Did you mean 'num_leaves'?"),
    ("- logistic", "- {use: knn, tune: {n_neighbours: [1]}}", 10, "Did you mean 'n_neighbors'?"),
    ("- logistic", "- {use: knn, tune: {n_neighbors: [1, 0]}}", 10, "Got 0"),
    ("- logistic", "- {use: sklearn.svm.SVC, params: {kernal: rbf}}", 10, "mean 'kernel'?"),
    ("- logistic", "- {use: svm, params: {probability: true}}", 10, "recalibrate: true"),
    ("- logistic", "- {use: knn, preprocess: {impute: random}}", 10, "unknown key 'impute'"),
    ("n_estimators: 5", "n_estimator: 5", 13, "Did you mean 'n_estimators'?"),
    ("n_estimators: 5", "n_estimators: many", 13, "'many'"),
    ("folds: 3", "folds: 1", 15, "not 1"),
    ("folds: 3", "seeds: 3", 15, "[3] for one repetition with the seed 3, or list 3 seeds"),
    ("folds: 3", "folds: 31", 15, "30"),
    ("folds: 3", "folds: 3\n  folds: 4", 16, "duplicate key"),
    ("folds: 3", "folds: 3\n  holdout: 0.3", 14, "not both"),
    ("folds: 3", "folds: 3\n  train_rows: [61]", 16, "has 60 rows"),
    ("path: clinic", "path:\xa0clinic", 3, "no-break space"),
    ("  folds: 3", "\tfolds: 3", 15, "not tabs"),
    ("[roc_auc]", "[roc_aucc]", 16, "Did you mean 'roc_auc'?"),
    ("[roc_auc]", "[train_accuracy]", 16, "primary"),
    ("[roc_auc]", "[roc_auc, quadratic_kappa]", 16, "does not apply"),
    ("metrics:", "metric:", 16, "Did you mean 'metrics'?"),
    ("metrics: [roc_auc]", "preprocess: {scale: min-max}", 16, "Did you mean 'minmax'?"),
    ("metrics: [roc_auc]", "compare: {baseline: smot}", 16, "Did you mean 'smote'?"),
    ("metrics: [roc_auc]", "compare: {baseline: random_over}", 16, "'random_over rows=10'"),
    ("metrics: [roc_auc]", "compare: {proposed: smot}", 16, "Did you mean 'smote'?"),
    ("metrics: [roc_auc]", "compare: {classifier: logistics}", 16, "Did you mean 'logistic'?"),
    ("metrics: [roc_auc]", "compare: {margin: {auc: 0.1}}", 16, "unknown metric 'auc'"),
    ("metrics: [roc_auc]", "plugins: [gone.py]", 16, "gone.py"),
    ("target: outcome", "target: outcom", 3, "Did you mean 'outcome'?"),
    ("positive: ill", "positive: il", 4, "'ill'"),
    ("path: clinic.csv", "path: clinic2.csv", 2, "clinic2.csv"),
    ("datasets:\n", "datasets:\n  - clinic.csv\n", 2, "`- path: clinic.csv`"),
    ("datasets:\n", "datasets:\n  - uci_cdk\n", 2, "Did you mean 'uci_ckd'?"),
]


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_line", "expected_message"), INVALID_EDITS
)
def test_suite_error_reports_line_and_runs_nothing(
    project, cli, old_text, new_text, expected_line, expected_message
):
    project.write_file("suite.yaml", VALID_SUITE.replace(old_text, new_text))
    status, stdout, stderr = cli("run", "suite.yaml", "--jobs", 0)
    assert (status, stdout) == (2, "")
    assert f"suite.yaml:{expected_line}: " in stderr and expected_message in stderr, stderr
    assert not (project.directory / "results").exists()


@pytest.mark.parametrize(
    ("first_edit", "second_edit", "expected_lines"),
    [
        (("smote", "smot"), ("logistic", "logit"), ["6", "10"]),
        (("smote", "{use: smote, params: {k: 1}}"), ("n_est", "est"), ["6", "13"]),
        (("rows", "row"), ("folds", "fold"), ["8", "15"]),
    ],
)
def test_suite_errors_of_one_stage_get_reported_together(
    project, cli, first_edit, second_edit, expected_lines
):
    project.write_file("suite.yaml", VALID_SUITE.replace(*first_edit).replace(*second_edit))
    assert [
        line.split(":")[1] for line in cli("run", "suite.yaml")[2].splitlines()
    ] == expected_lines


ALIAS_EXPANSION_YAML = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)
OVERSIZED_GRID_ENTRY = "{use: knn, tune: {n_neighbors: %s, leaf_size: %s}}" % (
    (list(range(1, 60)),) * 2
)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "empty"),
        ("just words", "`key: value`"),
        ("# padding\n" * 30_000, "at most 256,000 bytes"),
        ("a: " + "[" * 300 + "]" * 300, "nested at most"),
        (ALIAS_EXPANSION_YAML, "aliases expanded"),
        ("a: &a [*a]", "aliases expanded"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (VALID_SUITE.replace("logistic", OVERSIZED_GRID_ENTRY), "3,481 points"),
        (
            VALID_SUITE.replace("folds: 3", f"folds: 200\n  seeds: {list(range(900))}"),
            "limit is 500,000",
        ),
    ],
    ids=range(9),
)
def test_suite_malformed_or_above_limit_exits_2(project, cli, text, expected_message):
    project.write_file("suite.yaml", text)
    status, _, stderr = cli("run", "suite.yaml", "--dry-run")
    assert status == 2 and expected_message in stderr, stderr


@pytest.mark.parametrize(
    "suite_bytes",
    [
        VALID_SUITE.encode("utf-8-sig"),
        VALID_SUITE.encode("utf-16"),
        VALID_SUITE.replace("\n", "  \r\n").encode(),
        f"---\n{VALID_SUITE}...\n".encode(),
        VALID_SUITE.replace("[roc_auc]", "roc_auc")
        .replace("- smote", "- use: smote\n    params:")
        .encode(),
        VALID_SUITE.replace("clinic.csv", r".\clinic.csv").encode(),
    ],
    ids=range(6),
)
def test_suite_encoding_and_syntax_variants_give_same_plan(project, cli, suite_bytes):
    path = project.write_file("suite.yaml", VALID_SUITE)
    expected = cli("run", path, "--dry-run")
    path.write_bytes(suite_bytes)
    assert cli("run", path, "--dry-run") == expected and expected[0] == 0


def test_suite_legacy_encoding_reports_remedy(project, cli):
    project.write_file("suite.yaml", "").write_bytes(f"# café\n{VALID_SUITE}".encode("cp1252"))
    assert "Save it as UTF-8" in cli("run", "suite.yaml")[2]


def test_suite_paths_resolve_relative_to_suite_file(project, cli):
    project.write_file("deep/suite.yaml", VALID_SUITE.replace("clinic.csv", "../clinic.csv"))
    assert "90 rows" in cli("run", "deep/suite.yaml", "--dry-run")[1]


TUNED_SVM = {"use": "svm", "tune": {"C": [1, 2]}}


@pytest.mark.parametrize(
    ("suite_keys", "expected_message"),
    [
        ({"classifiers": ["svm"], "metrics": ["brier"]}, "Set `recalibrate: true`"),
        (
            {"classifiers": ["knn", TUNED_SVM], "metrics": ["log_loss"]},
            "svm gives no probabilities",
        ),
        (
            {"classifiers": ["ordinal_logistic"], "datasets": [{"path": "t.csv", "target": "y"}]},
            "Set `order`",
        ),
    ],
)
def test_suite_with_uncomputable_primary_result_exits_2(project, cli, suite_keys, expected_message):
    project.write_file("t.csv", "x,y\n" + "1.5,a\n2.5,b\n3.5,c\n" * 5)
    status, _, stderr = cli("run", project.write_suite(**suite_keys), "--dry-run")
    assert (status, expected_message in stderr) == (2, True)


def test_probability_metric_accepts_svm_with_other_classifier_or_recalibration(project, cli):
    for suite_keys in (
        {"classifiers": ["svm", "knn"]},
        {"classifiers": ["svm"], "recalibrate": True},
    ):
        assert cli("run", project.write_suite(metrics=["brier"], **suite_keys), "--dry-run")[0] == 0

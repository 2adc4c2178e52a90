"""`bench predict` and `bench.fit`, compared with scikit-learn and with a validated model."""

import math
import re
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import bench
from bench.seeds import derive_seed
from support.projects import GAUSSIAN_NB, make_clinic_frame
from support.sklearn_script import (
    LOGISTIC_ENTRY,
    build_reference_logistic,
    build_reference_pipeline,
)

FRAME = make_clinic_frame()
NEW_FRAME = make_clinic_frame(30, seed=1)
DATASET = {"path": "clinic.csv", "target": "outcome", "positive": "ill"}


@pytest.fixture
def predict_command(project, cli):
    def run_predict(*arguments, frame=NEW_FRAME, **suite_keys):
        project.write_suite(**suite_keys)
        frame.drop(columns="outcome").to_csv("new.csv", index=False)
        common_arguments = ["suite.yaml", "new.csv", "-o", "risks.csv", "--force", "--jobs", 0]
        status, stdout, stderr = cli("predict", *common_arguments, *arguments)
        assert status == 0, stderr
        return pd.read_csv("risks.csv"), stdout

    return run_predict


def fit_model(project, augmenter="none", **suite_keys):
    return bench.fit(project.write_suite(**suite_keys), augmenter=augmenter, jobs=0)


def test_predict_matches_reference_pipeline_fitted_on_all_rows(predict_command):
    actual, _ = predict_command(
        "--classifier", "logistic", classifiers=[GAUSSIAN_NB, LOGISTIC_ENTRY]
    )
    model = build_reference_logistic().fit(FRAME, FRAME["outcome"])
    assert list(actual.columns) == ["row", "y_pred", "p_well", "p_ill", "status", "message"]
    assert list(actual["row"]) == list(range(30)) and list(actual["y_pred"]) == list(
        model.predict(NEW_FRAME)
    )
    np.testing.assert_allclose(
        actual[["p_ill", "p_well"]], model.predict_proba(NEW_FRAME), atol=1e-7
    )


def test_predict_retunes_on_all_rows(predict_command):
    grid = [1, 3, 9, 25]
    actual, stdout = predict_command(classifiers=[{"use": "knn", "tune": {"n_neighbors": grid}}])
    search = GridSearchCV(
        build_reference_pipeline(KNeighborsClassifier()),
        {"kneighborsclassifier__n_neighbors": grid},
        scoring="roc_auc",
        cv=StratifiedKFold(3, shuffle=True, random_state=derive_seed(0, 0, None, "inner")),
    ).fit(FRAME, FRAME["outcome"] == "ill")
    np.testing.assert_allclose(actual["p_ill"], search.predict_proba(NEW_FRAME)[:, 1])
    assert f"n_neighbors: {grid[search.best_index_]}\n" in stdout


@pytest.mark.parametrize("method", ["smote + tuned_threshold", "smote tuned", "auto"])
def test_predict_matches_externally_validated_model(project, predict_command, method):
    NEW_FRAME.to_csv("other.csv", index=False)
    suite_keys = {
        "datasets": [DATASET | {"test": {"path": "other.csv"}}],
        "augmenters": [
            "smote",
            {"chain": ["smote", "tuned_threshold"]},
            {"use": "smote", "tune": {"k_neighbors": [1, 4]}},
            "auto",
        ],
        "classifiers": [{"use": "svm", "tune": {"C": [0.1, 3]}}],
        "preprocess": {"impute": "hybrid", "indicators": True, "select": {"features": 2}},
        "recalibrate": True,
    }
    expected = project.run_suite(**suite_keys).predictions["clinic"].query("augmenter == @method")
    actual, _ = predict_command("--augmenter", method, "--cache", "another", **suite_keys)
    np.testing.assert_allclose(actual["p_ill"], expected["p_ill"], atol=1e-12)
    assert list(actual["y_pred"]) == list(expected["y_pred"])


def test_fit_model_loads_with_joblib_without_plugin_file(project):
    plugin_path = project.write_file(
        "custom.py",
        """
        import bench
        from sklearn.naive_bayes import GaussianNB

        class CustomEstimator(GaussianNB):
            pass

        class CustomClassifier(bench.Classifier):
            name = "custom"

            def build(self, seed):
                return CustomEstimator()
        """,
    )
    suite_keys = {"plugins": ["custom.py"], "classifiers": ["custom"], "recalibrate": True}
    model = fit_model(project, "tuned_threshold", augmenters=["tuned_threshold"], **suite_keys)
    joblib.dump(model, "model.joblib")
    plugin_path.unlink()
    NEW_FRAME.to_csv("new.csv", index=False)
    program = (
        "import joblib; joblib.load('model.joblib').predict_table('new.csv').to_csv('out.csv')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    actual = pd.read_csv("out.csv")
    assert list(actual["y_pred"]) == list(model.predict(NEW_FRAME))
    np.testing.assert_allclose(actual[["p_ill", "p_well"]], model.predict_proba(NEW_FRAME))


@pytest.mark.parametrize("labels", [("ill", "well"), (0, 1), (10, 9), (True, False)])
def test_fit_model_supports_sklearn_scorers_for_any_labels(project, labels):
    label_mapping = dict(zip(("ill", "well"), labels, strict=True))
    project.write_dataset(FRAME.assign(outcome=FRAME["outcome"].map(label_mapping)))
    model = fit_model(
        project, datasets=[DATASET | {"positive": labels[0]}], classifiers=[LOGISTIC_ENTRY]
    )
    reference_model = build_reference_logistic().fit(FRAME, FRAME["outcome"])
    y_true = NEW_FRAME["outcome"].map(label_mapping)
    expected = roc_auc_score(
        NEW_FRAME["outcome"] == "ill", reference_model.predict_proba(NEW_FRAME)[:, 0]
    )
    assert get_scorer("roc_auc")(model, NEW_FRAME, y_true) == pytest.approx(expected)
    assert model.score(NEW_FRAME, y_true) == reference_model.score(NEW_FRAME, NEW_FRAME["outcome"])
    with pytest.raises(ValueError, match="fitted already"):
        cross_val_score(model, NEW_FRAME, y_true, cv=2)


def test_predict_without_probabilities_writes_scores_and_removes_equation(project, predict_command):
    predict_command(classifiers=["logistic"])
    assert (project.directory / "risks.equation.txt").exists()
    actual, stdout = predict_command(classifiers=["svm"])
    assert list(actual.columns[:4]) == ["row", "y_pred", "score_well", "score_ill"]
    assert "recalibrate" in stdout and not list(project.directory.glob("*equation*"))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ([], "name one of the suite's classifiers: knn, logistic"),
        (["--classifier", "logistc"], "Did you mean 'logistic'"),
        (["--classifier", "knn", "--augmenter", "smote"], "several amounts"),
        (["--classifier", "knn", "--augmenter", "class_weight"], "takes no row weights"),
        (["--classifier", "knn", "--augmenter", "smote (balance=1.0)"], "lacks 'pressure'"),
        (["--classifier", "knn", "-o", "new.csv", "--force"], "is an input"),
    ],
)
def test_predict_invalid_request_exits_2(project, cli, arguments, expected_message):
    project.write_suite(
        augmenters=["class_weight", {"use": "smote", "balance": [0.8, 1]}],
        classifiers=["knn", "logistic"],
    )
    NEW_FRAME.drop(columns="pressure" if "pressure" in expected_message else []).to_csv(
        "new.csv", index=False
    )
    status, _, stderr = cli(
        "predict", "suite.yaml", "new.csv", "-o", "o.csv", "--jobs", 0, *arguments
    )
    assert status == 2 and expected_message in stderr and not (project.directory / "o.csv").exists()


def test_predict_rejected_row_is_written_without_prediction_and_exits_1(project, cli):
    project.write_suite(classifiers=["logistic"])
    frame = NEW_FRAME.dropna().head(3).assign(MRN=["007", "008", "009"])
    frame["pressure"] = [FRAME["pressure"].median(), None, 40_000]
    frame.to_csv("new.csv", index=False)
    arguments = ["predict", "suite.yaml", "new.csv", "-o", "o.csv", "--jobs", 0, "--force"]
    status, stdout, _ = cli(*arguments, "--id", "mrn")
    actual = pd.read_csv("o.csv", dtype={"MRN": str})
    assert status == 1 and "row 2 is rejected: pressure '40000.0' is far outside" in stdout
    assert list(actual.columns[:2]) == ["row", "MRN"] and list(actual["MRN"]) == list(frame["MRN"])
    assert list(actual["status"]) == ["ok", "imputed", "rejected"]
    assert actual[["y_pred", "p_ill"]].isna().sum(axis=1).tolist() == [0, 0, 2]
    with pytest.raises(bench.InputError, match="row 2 is rejected: pressure '40000'"):
        bench.fit("suite.yaml", jobs=0).predict(frame)

    assert cli(*arguments, "--extrapolate")[0] == 0
    actual = pd.read_csv("o.csv")
    assert actual["status"][2] == "extrapolated"
    model = bench.fit("suite.yaml", jobs=0, extrapolate=True)
    np.testing.assert_allclose(model.predict_proba(frame)[:, 0], actual["p_ill"])


def test_fit_model_requires_only_selected_features(project):
    model = fit_model(project, classifiers=["logistic"], preprocess={"select": {"features": 1}})
    (name,) = model.feature_names_in_
    frame = NEW_FRAME.dropna(subset=name)
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame[[name]]), expected)
    invalid_columns = dict.fromkeys(frame.columns.drop(name), "clotted")
    np.testing.assert_array_equal(model.predict_proba(frame.assign(**invalid_columns)), expected)


@pytest.mark.parametrize("imputation", ["median", "random", "hybrid", "iterative"])
def test_predict_table_row_is_independent_of_position_batch_and_format(project, imputation):
    model = fit_model(project, classifiers=["logistic"], preprocess={"impute": imputation})
    rng = np.random.default_rng(0)
    frame = NEW_FRAME.drop(columns="outcome")
    frame = frame.mask(rng.random(frame.shape) < 0.25)
    frame.loc[[4, 11], "pressure"] = -999, FRAME["pressure"].max() + 1
    frame.loc[7] = np.nan
    expected = model.predict_table(frame).drop(columns=["row", "message"])
    assert set(expected["status"]) == {"ok", "imputed", "extrapolated", "rejected"}
    writers = {
        "new.csv": lambda rows, path: rows.to_csv(path, index=False),
        "new.txt": lambda rows, path: rows.to_csv(path, index=False, sep=";", decimal=","),
        "new.parquet": lambda rows, path: rows.to_parquet(path, index=False),
    }
    for indices in ([4], [7], [11], *(rng.permutation(30)[:size] for size in (1, 2, 9, 30))):
        for path, write in writers.items():
            write(frame.iloc[indices], path)
            actual = model.predict_table(path)[expected.columns]
            pd.testing.assert_frame_equal(
                actual, expected.iloc[indices].reset_index(drop=True), check_dtype=False, rtol=1e-9
            )


def evaluate_equation(equation_text, row):
    """Parse the exported equation and return the linear predictor of `row` for each class."""
    fill_values = dict(
        re.findall(r"^  (\w+): (.+)$", equation_text.partition("missing, use:")[2], re.MULTILINE)
    )
    values = {name: fill_values.get(name) if pd.isna(cell) else cell for name, cell in row.items()}
    linear_predictors = {}
    for label, lines in re.findall(
        r"^sum\(?(\w*)\)? =\n((?:  .*\n)+)", equation_text, re.MULTILINE
    ):
        linear_predictors[label] = 0
        for sign, coefficient, term in re.findall(r"([+-]) (\S+) ?(.*)", lines):
            match term.split():
                case []:
                    factor = 1
                case ["x", name]:
                    factor = float(values[name])
                case ["if", name, "is", "missing"]:
                    factor = pd.isna(row[name])
                case ["if", name, "is", level]:
                    factor = values[name] == level
            linear_predictors[label] += float(sign + coefficient) * factor
    return linear_predictors


@pytest.mark.parametrize(
    ("method", "suite_keys"),
    [
        ("none", {"preprocess": {"indicators": True, "scale": "minmax"}}),
        ("distil", {"preprocess": {"select": {"features": 2}}}),
        ("smote + tuned_threshold", {"recalibrate": True}),
        (
            "none",
            {"classifiers": [{"use": "svm", "params": {"kernel": "linear"}}], "recalibrate": 1},
        ),
    ],
)
def test_equation_reproduces_probabilities(project, predict_command, method, suite_keys):
    methods = ["distil", {"chain": ["smote", "tuned_threshold"]}]
    actual, _ = predict_command(
        "--augmenter", method, **{"classifiers": ["logistic"]} | suite_keys, augmenters=methods
    )
    equation_text = (project.directory / "risks.equation.txt").read_text()
    assert "risk that outcome is ill = 1 / (1 + exp(-sum))" in equation_text
    probabilities = [
        1 / (1 + math.exp(-evaluate_equation(equation_text, row)[""]))
        for _, row in NEW_FRAME.iterrows()
    ]
    np.testing.assert_allclose(
        probabilities, actual["p_ill"], atol=1e-4 if "recalibrate" in suite_keys else 1e-7
    )
    threshold = float(
        re.search(r"ill when the risk is above ([\d.]+\d)", " ".join(equation_text.split()))[1]
    )
    assert list(np.array(probabilities) > threshold) == list(actual["y_pred"] == "ill")
    assert (threshold == 0.5) == ("threshold" not in method)


@pytest.mark.parametrize("classifier", ["logistic", "ordinal_logistic"])
def test_equation_three_classes_reproduces_probabilities(project, predict_command, classifier):
    noisy_marker = FRAME["marker"] + np.random.default_rng(0).normal(size=90)
    project.write_dataset(FRAME.assign(outcome=pd.qcut(noisy_marker, 3, ["low", "mid", "high"])))
    dataset = {"path": "clinic.csv", "target": "outcome", "order": ["low", "mid", "high"]}
    actual, _ = predict_command(datasets=[dataset], classifiers=[classifier])
    equation_text = (project.directory / "risks.equation.txt").read_text()
    odds = np.exp(
        pd.DataFrame(evaluate_equation(equation_text, row) for _, row in NEW_FRAME.iterrows())
    )
    if "or a higher class" in equation_text:
        expected = odds / (1 + odds)
        expected["mid"] -= expected["high"]
    else:
        expected = odds.div(1 + odds.sum(axis=1), axis=0)
    assert ("or a higher class" in equation_text) == (classifier == "ordinal_logistic")
    np.testing.assert_allclose(expected, actual[["p_mid", "p_high"]], atol=1e-7)


@pytest.mark.parametrize("classifier", ["knn", "random_forest", "lightgbm", GAUSSIAN_NB])
def test_equation_nonlinear_model_is_none(project, classifier):
    assert fit_model(project, classifiers=[classifier]).equation_ is None

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from support.clinical_cohort import DATASET, UNPENALIZED, make_cohort

COHORT = make_cohort()
FORMULA = "died ~ age + np.log(crp) + sex + C(pain, Treatment('none'))"
PAIN = "C(pain, Treatment('none'))"
TERMS = {
    ("(intercept)", ""): "Intercept",
    ("age", ""): "age",
    ("crp", "(log)"): "np.log(crp)",
    ("sex", "M"): "sex[T.M]",
    ("pain", "mild"): f"{PAIN}[T.mild]",
    ("pain", "severe"): f"{PAIN}[T.severe]",
}


def run_model(project, classifier, frame=COHORT, dataset=None, **suite_keys):
    project.write_dataset(frame)
    options = {"features": ["age", "crp", "sex", "pain"], "level_order": {"pain": ["none"]}}
    project.write_suite(
        datasets=[DATASET | options | (dataset or {})],
        classifiers=[{"preprocess": {"log": "crp"}} | classifier],
        **suite_keys,
    )
    return project.run_suite()


def get_terms(results):
    return results.coefficients.set_index(["feature", "level"]).loc[list(TERMS)]


@pytest.mark.parametrize("test", [None, {"by": "ward", "from": 3}])
def test_coefficients_of_unpenalized_model_match_statsmodels(project, test):
    results = run_model(project, UNPENALIZED, dataset={"test": test})
    training_rows = COHORT[COHORT["ward"] < 3] if test else COHORT
    expected = smf.logit(FORMULA, training_rows).fit(disp=False)
    names = list(TERMS.values())
    actual = get_terms(results)
    np.testing.assert_allclose(actual["coefficient"], expected.params[names], rtol=1e-4)
    np.testing.assert_allclose(actual["odds_ratio"], np.exp(expected.params[names]), rtol=1e-4)
    bounds = np.exp(expected.conf_int().loc[names])
    np.testing.assert_allclose(actual[["ci_low", "ci_high"]], bounds, rtol=1e-4)
    assert results.models[["rows", "interval"]].values.tolist() == [[len(training_rows), "wald"]]
    sample_size = results.sample_size.iloc[0]
    assert sample_size[["parameters", "rows"]].tolist() == [5, len(training_rows)]
    assert sample_size["events"] == training_rows["died"].sum()


def test_coefficients_of_augmented_model_reproduce_validated_predictions(project):
    report = {"model": {"augmenter": "smote", "classifier": "logistic"}, "bootstrap": 20}
    results = run_model(
        project,
        UNPENALIZED,
        dataset={"test": {"by": "ward", "from": 3}},
        augmenters=["smote"],
        report=report,
    )
    coefficients = get_terms(results)["coefficient"].to_numpy()
    rows = COHORT[COHORT["ward"] == 3]
    columns = [rows["age"], np.log(rows["crp"]), rows["sex"] == "M"]
    columns += [rows["pain"] == "mild", rows["pain"] == "severe"]
    actual = expit(coefficients[0] + np.column_stack(columns) @ coefficients[1:])
    expected = results.predictions["clinic"].query("augmenter == 'smote'")["p_1"]
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert results.models[["interval", "refits"]].values.tolist() == [["bootstrap", 20]]


@pytest.mark.parametrize("augmenter", ["none", "class_weight"])
def test_bootstrap_errors_of_untuned_model_match_full_procedure(project, augmenter):
    frame = COHORT.assign(age=COHORT["age"].mask(COHORT.index % 9 == 0))
    suite_keys = {
        "augmenters": [augmenter],
        "report": {"model": {"augmenter": augmenter}, "bootstrap": 20},
        "cv": {"holdout": 0.3, "seeds": [0], "inner_folds": 2},
        "quality": False,
    }
    # A grid of one value gives the same model, through every task of a tuned procedure.
    actual, expected = (
        get_terms(run_model(project, {"use": "logistic"} | tuning, frame, **suite_keys))["se"]
        for tuning in ({}, {"tune": {"C": [1.0]}})
    )
    assert (expected > 0).all()
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_bootstrap_errors_with_repeated_subjects_match_independent_subjects(project):
    subjects = COHORT.assign(patient=range(len(COHORT)))
    frame = pd.concat([subjects] * 4, ignore_index=True)
    results = run_model(
        project, {"use": "logistic"}, frame, {"group": "patient"}, report={"bootstrap": 50}
    )
    expected = smf.logit(FORMULA, COHORT).fit(disp=False).bse[list(TERMS.values())]
    # Resampling rows instead of subjects would halve them.
    np.testing.assert_allclose(get_terms(results)["se"], expected, rtol=0.3)


@pytest.mark.parametrize(
    "classifier", [{"use": "logistic"}, UNPENALIZED | {"preprocess": {"select": {"features": 2}}}]
)
def test_coefficients_of_penalized_or_selected_model_get_no_wald_intervals(project, classifier):
    results = run_model(project, classifier, report={"bootstrap": 0})
    assert results.coefficients["coefficient"].abs().max() > 0
    assert results.coefficients["ci_low"].isna().all()
    assert results.models["interval"].tolist() == [""]


def test_coefficients_of_nonlinear_model_are_empty(project):
    results = run_model(project, {"use": "knn"}, report={"model": "knn"})
    assert results.coefficients.empty
    assert results.failures.empty


def test_coefficients_omit_level_of_few_subjects(project):
    frame = COHORT.copy()
    frame.loc[:2, "pain"] = "see note"
    levels = run_model(project, UNPENALIZED, frame).coefficients.query("feature == 'pain'")["level"]
    assert levels.tolist() == ["none", "mild", "severe"]

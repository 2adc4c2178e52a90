import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.interpolate import CubicSpline
from scipy.special import expit

import bench
from bench.pipeline.equation_text import format_equation
from bench.pipeline.transforms import ColumnTransform
from support.clinical_cohort import DATASET, UNPENALIZED, make_cohort


def fit_model(project, frame, classifier=UNPENALIZED, **preprocess):
    project.write_dataset(frame)
    suite = project.write_suite(
        datasets=[DATASET | {"drop": ["ward", "score"]}],
        classifiers=[classifier | {"preprocess": preprocess}],
    )
    return bench.fit(suite, jobs=0)


def evaluate_equation_text(text, row):
    """Compute the probability of one row from nothing but the printed equation."""
    values = {name: row[name] for name in ("age", "crp")}
    for zero_value, name in re.findall(r"^Use (\S+) where (\w+) is 0 or less", text, re.M):
        values[name] = values[name] if values[name] > 0 else float(zero_value)
    names = values | {"ln": np.log, "p": lambda value: max(value, 0) ** 3}
    splines = dict(re.findall(r"^(s\d\(\w+\)) = (.*)$", text, re.M))
    total = 0
    for sign, number, operator, term in re.findall(r"^ +([+-]) (\S+) ?(x|if)? ?(.*)$", text, re.M):
        factor = 1
        if operator == "if":
            name, level = term.split(" is ")
            factor = row[name] == level
        elif operator == "x":
            factor = eval(splines.get(term, term).replace(" x ", " * ").replace("^", "**"), names)
        total += float(sign + number) * factor
    return expit(total)


@pytest.mark.parametrize("knot_count", [3, 4, 5, 6, 7])
def test_spline_terms_span_natural_cubic_splines(knot_count):
    rng = np.random.default_rng(knot_count)
    transform = ColumnTransform("x", False, knot_count).fit(rng.normal(0, 1, 500))
    x = np.linspace(transform.knots[0], transform.knots[-1], 50)
    expected = CubicSpline(transform.knots, rng.normal(size=knot_count), bc_type="natural")(x)
    basis = np.column_stack([np.ones(50), *transform.compute_terms(x)])
    assert basis.shape[1] == knot_count
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, expected)[0], expected, atol=1e-9)
    tail_terms = transform.compute_terms(np.array([5.0, 6.0, 7.0]))
    np.testing.assert_allclose(np.diff(tail_terms, 2), 0, atol=1e-9)


@pytest.mark.parametrize("values", [[1.0] * 9, [0.0, 1.0] * 9, [np.nan] * 9])
def test_spline_with_too_few_distinct_values_is_linear(values):
    assert ColumnTransform("x", False, 4).fit(np.array(values)).term_names == [""]


def test_log_and_spline_probabilities_match_statsmodels(project):
    frame = make_cohort()
    model = fit_model(project, frame, log=["crp"], spline=["age"])
    knots = model.equation_.transforms["age"].knots
    np.testing.assert_allclose(knots, frame["age"].quantile([0.05, 0.35, 0.65, 0.95]), atol=0.05)
    spline = f"cr(age, knots={knots[1:-1]}, lower_bound={knots[0]}, upper_bound={knots[-1]}, "
    formula = f"died ~ {spline}constraints='center') + np.log(crp) + sex + pain"
    expected = smf.logit(formula, frame).fit(disp=False).predict(frame)
    np.testing.assert_allclose(model.predict_proba(frame)[:, 1], expected, atol=1e-5)


@pytest.mark.parametrize("selection", [None, {"features": 3}])
def test_equation_text_with_nonlinear_terms_reproduces_probabilities(project, selection):
    frame = make_cohort()
    frame.loc[:9, "crp"] = 0
    model = fit_model(
        project, frame, {"use": "logistic"}, log=["crp"], spline=["age", "crp"], select=selection
    )
    text = format_equation(model.equation_, "the model")
    assert "s2(age)" in text
    actual = [evaluate_equation_text(text, row) for _, row in frame[:30].iterrows()]
    np.testing.assert_allclose(actual, model.predict_proba(frame[:30])[:, 1], atol=1e-6)


def test_spline_knots_ignore_external_test_rows(project):
    frame = make_cohort()
    project.write_dataset(frame)
    make_cohort(seed=1).query("age > 45").to_csv("other.csv", index=False)
    suite = project.write_suite(
        datasets=[DATASET | {"features": ["age", "sex"], "test": {"path": "other.csv"}}],
        classifiers=[{"use": "logistic", "preprocess": {"spline": "age", "spline_knots": 3}}],
    )
    actual = bench.fit(suite, jobs=0).equation_.transforms["age"].knots
    np.testing.assert_allclose(actual, frame["age"].quantile([0.1, 0.5, 0.9]), atol=0.05)


@pytest.mark.parametrize(
    ("preprocess", "expected"),
    [
        ({"log": ["crpp"]}, "`log` lists, named 'crpp'. Did you mean 'crp'"),
        ({"spline": ["pain"]}, "`spline` needs a numeric column, but 'pain'"),
        ({"log": ["change"]}, "'change' of clinic has negative values"),
    ],
)
def test_transform_of_unsuitable_column_raises_input_error(project, preprocess, expected):
    frame = make_cohort(80)
    frame["change"] = pd.Series(np.random.default_rng(0).normal(size=80)).round(2)
    with pytest.raises(bench.InputError, match=re.escape(expected)):
        fit_model(project, frame, **preprocess)

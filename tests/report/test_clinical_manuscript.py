import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.special import expit

from bench.data.column_display import sort_levels
from bench.data.loading import read_table
from bench.data.options import TableOptions
from bench.profiling.profile import build_profile
from bench.report.contents import ReportContents
from bench.report.manuscript import Manuscript
from support.clinical_cohort import DATASET, UNPENALIZED, make_cohort
from support.projects import Project

COHORT = make_cohort()
INCLUDED = COHORT[COHORT["age"] >= 25]
DEVELOPMENT = INCLUDED[INCLUDED["ward"] < 3]
VALIDATION = INCLUDED[INCLUDED["ward"] == 3]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("clinical"))
    project.write_dataset(COHORT)
    options = {
        "drop": ["score"],
        "keep": {"age": {"min": 25}},
        "test": {"by": "ward", "from": 3},
        "column_labels": {"age": "Age (years)"},
        "level_order": {"pain": ["none", "mild"]},
    }
    score = {"use": "column_score", "label": "Score", "params": {"column": "score"}}
    return project.run_suite(
        datasets=[DATASET | options],
        classifiers=[
            UNPENALIZED | {"preprocess": {"log": "crp", "spline": "age"}},
            score | {"recalibrate": True},
        ],
        thresholds=[0.3],
    )


@pytest.fixture(scope="module")
def manuscript(results):
    return Manuscript(ReportContents(results))


def get_block(blocks, name):
    return next(block for block in blocks if block.name == f"clinic-{name}")


def test_baseline_table_shows_cohorts_labels_and_level_order(manuscript):
    table = manuscript.tables[0]
    assert table.header[2:] == ["All", "Development", "Validation"]
    age_row = next(row for row in table.rows if row[0] == "Age (years)")
    assert age_row[3:] == [
        f"{rows['age'].mean():.1f} ± {rows['age'].std():.1f}" for rows in (DEVELOPMENT, VALIDATION)
    ]
    actual = [(row[1], int(row[4].split()[0])) for row in table.rows if row[0] == "pain"]
    counts = VALIDATION["pain"].value_counts()
    assert actual == [(level, counts[level]) for level in ("none", "mild", "severe")]


def test_flow_table_accounts_for_every_row(manuscript):
    actual = [int(row[-1]) for row in get_block(manuscript.tables, "flow").rows]
    sizes = [len(rows) for rows in (INCLUDED, DEVELOPMENT, VALIDATION)]
    assert actual == [len(COHORT), len(COHORT) - len(INCLUDED), *sizes]


def test_coefficient_table_and_note_reproduce_validated_probabilities(results, manuscript):
    table = get_block(manuscript.tables, "coefficients")
    knots_text = table.note.split("Age (years) are ")[1].split(". ")[0]
    a, *_, b, c = knots = [float(knot) for knot in knots_text.split(", ")]
    age = VALIDATION["age"]

    def cube(x):
        return x.clip(0) ** 3

    terms = {("Intercept", ""): 1, ("Age (years)", "linear"): age}
    terms["crp", "natural log"] = np.log(VALIDATION["crp"])
    for number, k in enumerate(knots[:-2], 1):
        terms["Age (years)", f"spline {number}"] = (
            cube(age - k) - cube(age - b) * (c - k) / (c - b) + cube(age - c) * (b - k) / (c - b)
        ) / (c - a) ** 2
    log_odds = sum(
        float(coefficient.replace("−", "-"))
        * (terms[name, term] if (name, term) in terms else VALIDATION[name] == term)
        for name, term, coefficient, *_ in table.rows
    )
    expected = results.predictions["clinic"].query("classifier == 'logistic'")["p_1"]
    np.testing.assert_allclose(expit(log_odds), expected, atol=1e-3)


def test_manuscript_reports_comparator_calibration_and_sample_size(results, manuscript):
    text = " ".join(manuscript.results).replace("−", "-")
    auc, net_benefit = results.comparators["diff"]
    assert f"in AUC by {auc:.3f} (95% CI" in text
    assert f"in net benefit at a threshold of 0.3 by {net_benefit:.3f} (95% CI" in text
    predictions = results.predictions["clinic"].query("classifier == 'logistic'")
    assert f"O/E ratio was {VALIDATION['died'].sum() / predictions['p_1'].sum():.2f}" in text
    assert f"7 parameters required {results.sample_size['rows_required'][0]:,} patients" in text
    assert "average over" not in text
    for name in ("roc", "decision_curve"):
        labels = [series.label for series in get_block(manuscript.figures, name).data["series"]]
        assert labels[-2:] == ["Model", "Score"]


def build_site_profile(frame, min_count):
    data = read_table(frame, TableOptions(target="died", test={"by": "ward"}))
    return build_profile(data, min_count)["cohorts"]


@pytest.mark.parametrize("min_count", [0, 5, 11])
def test_site_profile_shows_no_count_below_min_count(min_count):
    frame = COHORT.copy()
    frame["smoker"] = np.where(np.arange(len(frame)) % 30 == 0, "yes", "no")
    lines = build_site_profile(frame, min_count)["columns"][-2]["lines"]
    actual = [count for line in lines for count in line["counts"] if count]
    expected = pd.crosstab(frame["smoker"], frame["ward"]).loc["yes"].min()
    assert 0 < expected < 5
    assert min(actual) >= min_count
    assert (min(actual) == expected) == (min_count == 0)


def test_site_profile_merges_small_site_and_omits_outcome_with_small_count():
    frame = COHORT.copy()
    frame.loc[frame.index[frame["died"] == 1][:3], "ward"] = 4
    frame.loc[frame.index[frame["died"] == 0][:5], "ward"] = 4
    assert "died" not in [column["name"] for column in build_site_profile(frame, 5)["columns"]]
    cohorts = build_site_profile(frame, 10)
    assert len(cohorts["names"]) == 3
    assert sum(cohorts["sizes"][1:]) == len(frame)


def test_spss_file_gives_column_labels_and_declared_level_order(tmp_path):
    frame = COHORT[["age", "ward", "died"]]
    pyreadstat.write_sav(
        frame,
        tmp_path / "cohort.sav",
        column_labels={"age": "Age in years", "ward": "Ward"},
        variable_value_labels={"ward": {1: "surgical", 2: "medical", 3: "outpatient"}},
    )
    options = TableOptions(target="died", column_labels={"ward": "Admitting ward"})
    data = read_table(tmp_path / "cohort.sav", options)
    assert data.column_labels == {"age": "Age in years", "ward": "Admitting ward"}
    assert data.level_orders == {"ward": ["surgical", "medical", "outpatient"]}


@pytest.mark.parametrize(
    "expected",
    [
        ["<10", "10-19", "20-99", "100+", "unknown"],
        ["under 5", "5 to 9", "over 9"],
        ["stage 2", "stage 3a", "stage 3b", "stage 10"],
        ["-2", "-1", "0", "1.5"],
        ["high", "low"],
    ],
)
def test_sort_levels_orders_by_numbers(expected):
    assert sort_levels(sorted(expected)) == expected

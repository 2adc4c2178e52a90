"""The methods paragraph describes exactly the procedures that ran."""

import re

import pandas as pd
import pytest

from bench.report.document import Heading
from bench.results.manifest import LeakageRecord
from support.projects import make_clinic_frame
from support.report_cases import REPORT_CASES, get_manuscript, replace_results


def get_methods_text(results):
    return " ".join(get_manuscript(results).methods)


def get_subsection(manuscript, heading):
    return manuscript.methods[manuscript.methods.index(heading) + 1]


def test_methods_describe_only_procedures_of_run(get_results):
    gain_text, stages_text = (get_methods_text(get_results(name)) for name in ("gain", "stages"))
    for phrase in (
        "5-fold cross-validation, repeated with 2 random seeds",
        "calibrated by simulation and is unpublished",
    ):
        assert phrase in gain_text
        assert phrase not in stages_text
    for phrase in (
        "holdout of 30% of the samples",
        "grid search over max_depth",
        "forward selection",
        "conditional on the training set",
    ):
        assert phrase in stages_text
        assert phrase not in gain_text
    assert "probabilities were not recalibrated" in gain_text


def test_methods_cite_every_reference_in_order(get_results):
    manuscript = get_manuscript(get_results("several"))
    text = " ".join(manuscript.methods)
    reference_numbers = range(1, len(manuscript.references) + 1)
    citation_offsets = [
        re.search(rf"\[(\d+, )*{number}[],]", text).start() for number in reference_numbers
    ]
    assert len(citation_offsets) > 2
    assert citation_offsets == sorted(citation_offsets)


@pytest.mark.parametrize(
    ("formula", "equation_name", "author"),
    [("mdrd_175", "MDRD", "Levey"), ("ckd_epi_2021", "CKD-EPI 2021", "Inker")],
)
def test_methods_derived_outcome_cites_equation(project, formula, equation_name, author):
    dataset_entry = {"use": "nhanes_stages", "params": {"formula": formula}}
    classifier_entry = {"use": "adaboost", "params": {"n_estimators": 2}}
    manuscript = get_manuscript(
        project.run_suite(datasets=[dataset_entry], classifiers=[classifier_entry])
    )
    data_paragraph = get_subsection(manuscript, "Data")
    classifier_paragraph = get_subsection(manuscript, "Classifiers")
    assert re.search(
        rf"cut at 90, 60, 45, 30, 15 .* {equation_name}[^[]* \[2, 3\]\.", data_paragraph
    )
    assert re.search(r"AdaBoost[^.]* \[4, 5\]", classifier_paragraph)
    authors = [reference.split()[1] for reference in manuscript.references[:5]]
    assert authors == ["Centers", "Selvin", author, "Freund", "Zhu"]


def test_methods_state_excluded_rows_and_changed_parameters(project):
    frame = make_clinic_frame(90)
    frame.loc[:3, "outcome"] = None
    frame.loc[4:5, "outcome"] = "unsure"
    project.write_dataset(frame)
    dataset_entry = {
        "path": "clinic.csv",
        "target": "outcome",
        "positive": "ill",
        "drop_classes": "unsure",
    }
    results = project.run_suite(
        datasets=[dataset_entry],
        augmenters=[{"use": "smote", "params": {"k_neighbors": 2}}, "random_under"],
        classifiers=["logistic", {"use": "xgboost", "label": "X", "params": {"eta": 0.5}}],
    )
    text = get_methods_text(results)
    assert "comprised 84 samples" in text
    assert re.search(
        "The analysis excluded 4 rows without a label and 2 rows with a label other", text
    )
    assert re.search(r"SMOTE-NC \[1\] \(1:1; k_neighbors=2\)", text)
    assert "ridge-penalised logistic regression" in text
    assert "(labelled “X”; learning_rate=0.5)" in text
    assert "The predictors were marker, pressure and smoker." in text
    software_text = text.partition("The analysis used")[2]
    assert "xgboost" in software_text and "scikit-learn" in software_text
    assert "cloudpickle" not in software_text


def test_summary_and_methods_account_for_every_row_and_column(get_results, get_report_directory):
    results = get_results("sites")
    raw_frame = pd.read_csv(results.folder.parent / "sites.csv")
    features = results.manifest.datasets[0].features
    missing_fraction = raw_frame.dropna(subset="outcome")[features].isna().to_numpy().mean()
    for text in (
        get_methods_text(results),
        (get_report_directory("sites") / "summary.md").read_text("utf-8"),
    ):
        assert "comprised 293 patients and 5 predictors" in text
        assert "The analysis excluded 7 rows without a label" in text
        unused_columns_text = re.search(r"were not used as predictors: (.*?)\. ", text)[1]
        assert all(name in unused_columns_text for name in {*raw_frame} - {*features, "outcome"})
        assert f"{missing_fraction:.0%} of the predictor values were missing" in text


def test_methods_name_only_statistical_tests_of_run(get_results):
    assert "Friedman" in get_methods_text(get_results("many"))
    assert "Friedman" not in get_methods_text(get_results("gain"))
    assert "Nadeau" not in get_methods_text(get_results("sites"))
    assert not re.search("t-test|Holm|net benefit", get_methods_text(get_results("alone")))


def test_methods_external_or_leaked_rows_omit_training_only_statement(get_results):
    results = get_results("gain")
    training_only_statement = "All preprocessing, augmentation and model fitting used only"
    assert training_only_statement in get_methods_text(results)
    method_records = [
        method.model_copy(update={"outside_rows": method.name == "flaky"})
        for method in results.manifest.arms
    ]
    text = get_methods_text(replace_results(results, arms=method_records))
    assert training_only_statement not in text
    assert "The rows added by flaky were declared to come from an external source" in text
    leakage_record = LeakageRecord(dataset="clinic", augmenter="flaky", share=0.9)
    assert training_only_statement not in get_methods_text(
        replace_results(results, withheld=[leakage_record])
    )


def test_manuscript_lists_every_departure_in_supplement_only(get_results):
    results = get_results("sites")
    records = [*results.manifest.arms, *results.manifest.classifiers]
    departures = [sentence for record in records for sentence in record.departures]
    assert departures
    (table,) = get_manuscript(results).supplement
    assert {departure for _, departure in table.rows} == set(departures)
    assert not any(sentence in get_methods_text(results) for sentence in departures)
    assert "Supplementary Table S1" in get_methods_text(results)


def test_methods_temporal_design_states_cohorts_and_values_made_missing(project):
    frame = make_clinic_frame(150).assign(year=[2019] * 50 + [2020] * 100)
    frame = frame.fillna({"marker": 0, "pressure": 120})
    frame.loc[:2, "pressure"] = 999
    frame.loc[3, "marker"] = 500
    project.write_dataset(frame)
    dataset_entry = {
        "path": "clinic.csv",
        "target": "outcome",
        "positive": "ill",
        "missing": {"pressure": [999]},
        "plausible": {"marker": {"min": -100, "max": 100}},
        "test": {"by": "year", "from": 2020},
    }
    results = project.run_suite(datasets=[dataset_entry], classifiers=["logistic"], thresholds=0.2)
    text = get_methods_text(results)
    assert "The development cohort comprised 50 patients (year < 2020)" in text
    assert "validation cohort comprised 100 patients (year ≥ 2020)" in text
    assert "Missing-value codes accounted for 3 values (3 in pressure)." in text
    assert "Plausibility limits set 1 value to missing (1 in marker)." in text


@pytest.mark.parametrize("case_name", REPORT_CASES)
def test_methods_have_headings_and_no_repeated_sentence(get_results, case_name):
    paragraphs = get_manuscript(get_results(case_name)).methods
    headings = [text for text in paragraphs if isinstance(text, Heading)]
    assert headings[:2] == ["Data", "Validation design"]
    assert len(headings) == len(set(headings)) <= 8
    body = " ".join(text for text in paragraphs if not isinstance(text, Heading))
    assert not re.search(r"[a-z\]]\.[A-Z][a-z]+ | [,.;] ", body)
    sentences = re.split(r"(?<=\.) (?=[A-Z])", body.partition("Performance was estimated")[2])
    assert len(sentences) == len(set(sentences)) > 5


@pytest.mark.parametrize("is_clinical", [True, False])
def test_manuscript_clinical_setting_selects_noun_and_decision_curves(get_results, is_clinical):
    results = get_results("gain")
    suite = results.manifest.suite | {"report": {"clinical": is_clinical}}
    manuscript = get_manuscript(replace_results(results, suite=suite))
    for paragraphs in (manuscript.methods, manuscript.results):
        text = " ".join(paragraphs)
        assert ("400 patients" in text) == ("decision curve" in text) == is_clinical
        assert ("400 samples" in text) != is_clinical

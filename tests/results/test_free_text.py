"""Text that few patients share must not reach a shareable file or the equation."""

import numpy as np
import pytest
from scipy.special import expit

import bench
from bench.pipeline.equation_text import format_equation
from support.projects import make_clinic_frame

DATASET = {"path": "clinic.csv", "target": "outcome", "positive": "ill"}


def make_frame_with_free_text():
    frame = make_clinic_frame(120).dropna(ignore_index=True)
    frame["job"] = np.resize(["clerk", "nurse", "driver"], len(frame))
    frame.loc[3:4, "job"] = "a PRIVATE job"  # Sorts first, so it would be the reference level.
    frame.loc[9, "note"] = "PRIVATE note"
    return frame


def test_equation_omits_rare_levels_and_reproduces_other_rows(project):
    frame = make_frame_with_free_text()
    project.write_dataset(frame)
    model = bench.fit(project.write_suite(classifiers=["logistic"]), jobs=0)
    terms = model.equation_.terms
    assert "PRIVATE" not in terms.to_csv() + format_equation(model.equation_, "")
    rows = frame.iloc[10:].fillna({"note": "(blank)"})
    log_odds = terms["coefficient"][0]
    for term in terms[1:].itertuples():
        values = rows[term.feature]
        log_odds += term.coefficient * (values == term.level if term.level else values)
    np.testing.assert_allclose(expit(log_odds), model.predict_table(frame.iloc[10:])["p_ill"])


def test_equation_level_of_one_subject_with_many_rows_is_omitted(project):
    frame = make_frame_with_free_text().drop(columns="note")
    frame["patient_id"] = np.arange(len(frame)) // 6
    frame.loc[:5, "job"] = "a PRIVATE job"
    project.write_dataset(frame)
    suite = project.write_suite(
        datasets=[DATASET | {"group": "patient_id"}], classifiers=["logistic"]
    )
    terms = bench.fit(suite, jobs=0).equation_.terms
    assert list(terms.loc[terms["feature"] == "job", "level"]) == ["clerk", "driver", "nurse"]


@pytest.mark.parametrize("key", [{"classes": ["ill", "well"]}, {"drop_classes": ["PRIVATE label"]}])
def test_exclusions_do_not_quote_excluded_label(project, key):
    frame = make_clinic_frame()
    frame.loc[5, "outcome"] = "PRIVATE label"
    project.write_dataset(frame)
    (dataset,) = project.run_suite(datasets=[DATASET | key]).manifest.datasets
    assert dataset.exclusions == ["1 row with a label other than 'ill' and 'well'"]

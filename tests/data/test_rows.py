"""Target classes and row exclusions."""

import numpy as np
import pandas as pd
import pytest

from bench.errors import InputError
from support.clinic_table import (
    collect_data_errors,
    init_and_load,
    load_table,
    make_mixed_type_frame,
    make_noise_frame,
)

FRAME = make_mixed_type_frame(120)


def load_with_labels(labels, **options):
    return load_table(pd.DataFrame({"x": np.arange(len(labels)) / 7, "outcome": labels}), **options)


@pytest.mark.parametrize(
    ("labels", "positive"),
    [([0, 1], "1"), ([0.0, 1.0], "1"), (["No", "YES"], "YES"), ([False, True], "true")],
)
def test_positive_class_conventional_labels_ignore_class_size(labels, positive):
    assert load_with_labels(labels + labels[1:] * 5).positive == positive


@pytest.mark.parametrize("labels", [["ckd", "notckd"], [1, 2]])
def test_positive_class_unconventional_labels_require_option(labels):
    with pytest.raises(InputError, match="`positive`") as exception_info:
        load_with_labels(labels + labels[1:] * 5)
    assert exception_info.value.key == ("positive",)
    assert load_with_labels(labels, positive=labels[0]).positive == str(labels[0])


def test_unlabeled_rows_get_excluded_and_counted():
    table = load_with_labels(["ckd", None, "well", "?", "NA", "CKD\t"], positive="ckd")
    assert (list(table.source_row_indices), list(table.y)) == ([0, 2, 5], [1, 0, 1])
    assert table.exclusions == ("3 rows without a label",)


def test_class_options_select_drop_and_order_classes():
    labels = ["10", "2", "3a", "2"]
    assert load_with_labels(labels).classes == ("2", "10", "3a")
    assert load_with_labels(labels, order=[1, 2, "3A", 10]).classes == ("2", "3a", "10")
    assert list(load_with_labels(labels, classes=[2, "3A"], positive=2).source_row_indices) == [
        1,
        2,
        3,
    ]
    assert list(load_with_labels(labels, drop_classes=2, positive=10).source_row_indices) == [0, 2]
    with pytest.raises(InputError, match="lacks '3a'"):
        load_with_labels(labels, order=[2, 3, 10])


def test_max_missing_excludes_rows_above_fraction():
    frame = FRAME.copy()
    frame.loc[3, ["age", "gravity"]] = np.nan
    assert 3 in load_table(frame, max_missing=0.5).source_row_indices
    assert set(range(120)) - set(load_table(frame, max_missing=0.4).source_row_indices) == {3}


def test_target_continuous_values_raise():
    with pytest.raises(InputError, match="101 different values"):
        load_with_labels(np.arange(101) / 3)


@pytest.mark.parametrize(
    ("options", "expected_key"),
    [
        ({"target": "outcom"}, ("target",)),
        ({"drop": ["age", "creatinin"]}, ("drop", 1)),
        ({"missing": {"creatinin": 0}}, ("missing", "creatinin")),
        ({"group": "sight"}, ("group",)),
        ({"positive": "yess"}, ("positive",)),
    ],
)
def test_misspelled_name_reports_key_and_suggestion(options, expected_key):
    with pytest.raises(InputError, match="Did you mean") as exception_info:
        load_table(FRAME, **options)
    assert exception_info.value.key == expected_key


def test_target_synonyms_merge_into_one_class():
    table = load_with_labels(["yes", "Y", "1", "no", "N", "0", "no"])
    assert (table.classes, list(table.y)) == (("no", "yes"), [1, 1, 1, 0, 0, 0, 0])


@pytest.mark.parametrize("names", ["abc", "cba", "bca", "312"])
def test_class_codes_do_not_depend_on_label_spelling(names):
    assert list(load_with_labels([names[n] for n in (1, 0, 2, 2, 0, 2)]).y) == [2, 1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    "unknown_marker", ["UNK", "pending", "99", "9", "-1", "lost to follow-up", "maybe"]
)
def test_target_unknown_marker_raises_and_init_drops_class(unknown_marker, tmp_path):
    frame = make_noise_frame().assign(outcome=np.resize(["0", "1", "0", unknown_marker, "0"], 200))
    assert "`drop_classes`" in collect_data_errors(frame)[0]
    assert init_and_load(frame, tmp_path)[1].exclusions == (
        "40 rows with a label other than '0' and '1'",
    )
    assert len(load_table(frame, classes=[0, 1, unknown_marker]).classes) == 3


def test_target_dash_label_raises_and_init_keeps_class(tmp_path):
    frame = make_noise_frame().assign(outcome=np.resize(["-", "mild", "severe"], 200))
    assert "may be a class, or may mean missing" in collect_data_errors(frame)[0]
    assert sum(init_and_load(frame, tmp_path)[1].class_counts.values()) == 200
    assert len(load_table(frame, missing=["-"], positive="severe").y) == 133


def test_target_checkbox_column_requires_recode():
    frame = make_noise_frame().replace({"outcome": {"no": None}})
    assert "`recode" in collect_data_errors(frame)[0]
    assert load_table(frame, recode={"outcome": {"": "no"}}).class_counts == {"no": 133, "yes": 67}


def test_checkbox_rows_matching_header_stay_included():
    checked_masks = np.random.default_rng(0).random((3, 200)) < 0.6
    names = ["Diabetes", "Asthma", "Smoker"]
    frame = make_noise_frame().assign(
        **{
            name: np.where(is_checked, name, None)
            for name, is_checked in zip(names, checked_masks, strict=True)
        }
    )
    assert len(load_table(frame).y) == 200


@pytest.mark.parametrize("line", ["years,kg/m2,1=died 0=alive", "Age in years,Body mass,Died"])
def test_units_line_requires_skip_lines_and_init_skips_line(line, tmp_path):
    header, *data_lines = make_noise_frame().to_csv(index=False).splitlines()
    (path := tmp_path / "t.csv").write_text("\n".join([header, line, *data_lines]))
    assert len(messages := collect_data_errors(path)) == 1 and "`skip_lines: [2]`" in messages[0]
    table = init_and_load(path, tmp_path)[1]
    assert (list(table.source_row_indices), table.X["age"].dtype) == (list(range(1, 201)), float)


def test_record_split_across_rows_raises():
    frame = make_noise_frame().assign(record_id=range(200), weight=np.arange(200) % 37 + 50.5)
    partial_frames = [frame.drop(columns="outcome"), frame.drop(columns=["age", "bmi"])]
    assert (
        "rows must be joined"
        in collect_data_errors(pd.concat(partial_frames).sort_values("record_id"))[0]
    )


def test_keep_option_excludes_rows_and_counts_by_reason():
    table = load_table(FRAME, keep={"age": {"min": 40, "max": 80}, "SITE": ["zürich", "None"]})
    is_in_age_range = FRAME["age"].between(40, 80)
    is_included = is_in_age_range & FRAME["site"].isin(["Zürich", "None"])
    assert list(table.source_row_indices) == list(np.flatnonzero(is_included))
    assert (
        table.exclusions[0] == f"{(~is_in_age_range).sum()} rows in which age is not from 40 to 80"
    )
    date_filtered_table = load_table(FRAME, keep={"seen": {"max": "2021-06-30"}})
    assert len(date_filtered_table.y) == (FRAME["seen"] <= "2021-06-30").sum()
    with pytest.raises(InputError, match="Did you mean 'Zürich'"):
        load_table(FRAME, keep={"site": ["Zurick"]})


def test_features_and_drop_accept_patterns_and_report_unused_columns():
    frame = FRAME.assign(lab_a=FRAME["age"] / 7, lab_b=FRAME["age"] / 9, mrn=range(120), void=None)
    table = load_table(frame, features=["age", "lab_*", "void", "m*"], drop=["*_b"])
    assert list(table.X) == ["age", "lab_a"]
    assert (table.unused_columns["identifiers"], table.unused_columns["empty"]) == (
        ("mrn",),
        ("void",),
    )
    assert {*table.X, *sum(table.unused_columns.values(), ()), "outcome"} == set(frame)


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("<5", {"keep": {"crp": {"min": 5}}}),
        ("<5", {"subgroups": [{"CRP": [3]}]}),
        (">90", {"keep": {"crp": {"max": 90}}}),
    ],
)
def test_detection_limit_ambiguous_against_bound_raises(cell, options):
    frame = make_noise_frame().assign(crp=[cell] * 50 + [str(n % 85 + 5) for n in range(150)])
    assert f"crp is '{cell}' here" in collect_data_errors(frame, **options)[0]
    assert (
        len(load_table(frame, keep={"crp": {"min": 0, "max": 200}}, subgroups=[{"crp": [10]}]).y)
        == 200
    )
    recoded_table = load_table(frame, recode={"crp": {"<5": 2.5, ">90": 95}}, **options)
    assert (
        recoded_table.subgroups["crp>=3"].sum() if recoded_table.subgroups else len(recoded_table.y)
    ) == 150

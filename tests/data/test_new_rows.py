"""Reading of rows to predict, and the status of each."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from bench.data.loading import read_table
from bench.data.new_rows.row_status import RowStatus
from bench.data.options import TableOptions
from bench.errors import InputError
from support.clinic_table import load_table, read_new_rows

ROW_COUNT = 200
PATIENT = {
    "smoker": "N",
    "sex": "F",
    "diabetic": "1",
    "ecog": "2",
    "therapy": "None",
    "stent": "",
    "weight": "80",
    "sodium": "140",
    "crp": "12",
    "cigarettes": "0",
    "platelets": "250000",
    "creatinine": "1.1",
    "stenosis": "80%",
    "bp": "120/80",
    "seen": "03/11/2021",
}
TABLE_OPTIONS = {
    "numeric": ["crp"],
    "missing": {"weight": [999]},
    "plausible": {"sodium": {"max": 160}},
    "extract": {"systolic": {"column": "bp", "pattern": r"(\d+)/"}},
}


def make_training_frame():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROW_COUNT), "D")
    return pd.DataFrame(
        {
            "smoker": rng.choice(["Y", "N"], ROW_COUNT),
            "sex": rng.choice(["F", "M"], ROW_COUNT),
            "diabetic": rng.integers(0, 2, ROW_COUNT),
            "ecog": rng.integers(0, 4, ROW_COUNT),
            "therapy": rng.choice(["None", "Oral", "Insulin"], ROW_COUNT),
            "stent": rng.choice(["x", ""], ROW_COUNT),
            "weight": rng.uniform(50, 110, ROW_COUNT).round(1),
            "sodium": rng.integers(130, 150, ROW_COUNT),
            "crp": rng.lognormal(2, 1, ROW_COUNT).round(1),
            "cigarettes": rng.integers(0, 40, ROW_COUNT) * rng.integers(0, 2, ROW_COUNT),
            "platelets": 1000 * rng.integers(100, 450, ROW_COUNT),
            "creatinine": rng.lognormal(0, 0.3, ROW_COUNT).round(2),
            "stenosis": [f"{value}%" for value in rng.integers(0, 100, ROW_COUNT)],
            "bp": [f"{value}/80" for value in rng.integers(95, 180, ROW_COUNT)],
            "seen": dates.strftime("%d/%m/%Y"),
            "outcome": rng.choice(["yes", "no"], ROW_COUNT),
        }
    )


@pytest.fixture(scope="module")
def table():
    return load_table(make_training_frame(), **TABLE_OPTIONS)


@pytest.fixture
def patient_reader(table, tmp_path):
    def read_patients(*changes, **options):
        pd.DataFrame([PATIENT | change for change in changes]).to_csv(
            path := tmp_path / "new.csv", index=False
        )
        return read_new_rows(path, table, **options)

    return read_patients


def assert_same_features(actual, expected):
    pd.testing.assert_frame_equal(actual.features.astype(object), expected.features.astype(object))


STATUS_CASES = [
    ("weight", "", RowStatus.IMPUTED),
    ("weight", "999", RowStatus.IMPUTED),
    ("weight", "not done", RowStatus.IMPUTED),
    ("weight", "None", RowStatus.IMPUTED),
    ("sex", "NA", RowStatus.IMPUTED),
    ("weight", "118", RowStatus.EXTRAPOLATED),
    ("crp", "400", RowStatus.EXTRAPOLATED),
    ("seen", "03/11/2027", RowStatus.EXTRAPOLATED),
    ("crp", "<5", RowStatus.OK),
    ("weight", "176", RowStatus.REJECTED),
    ("weight", "0", RowStatus.REJECTED),
    ("creatinine", "97", RowStatus.REJECTED),
    ("cigarettes", "-1", RowStatus.REJECTED),
    ("cigarettes", "None", RowStatus.REJECTED),
    ("crp", "999", RowStatus.REJECTED),
    ("crp", "HIGH", RowStatus.REJECTED),
    ("crp", "14 mg/L", RowStatus.REJECTED),
    ("sodium", "161", RowStatus.REJECTED),
    ("stenosis", "0.8", RowStatus.REJECTED),
    ("bp", "palpable", RowStatus.REJECTED),
    ("seen", "01/01/1900", RowStatus.REJECTED),
    ("seen", "11/25/2021", RowStatus.REJECTED),
    ("seen", "25/11/2027", RowStatus.EXTRAPOLATED),
    ("seen", "26/11/2099", RowStatus.REJECTED),
    ("seen", "202111", RowStatus.REJECTED),
    ("ecog", "4", RowStatus.REJECTED),
    ("ecog", "yes", RowStatus.REJECTED),
    ("diabetic", "F", RowStatus.REJECTED),
    ("sex", "1", RowStatus.REJECTED),
    ("therapy", "Diet", RowStatus.REJECTED),
]


def test_validate_new_rows_single_row_status_matches_batch(patient_reader):
    batch = patient_reader({}, *({name: text} for name, text, _ in STATUS_CASES))
    assert (batch.statuses[0], batch.messages[0]) == (RowStatus.OK, "")
    for index, (name, text, expected_status) in enumerate(STATUS_CASES, 1):
        rows = patient_reader({name: text})
        assert rows.statuses[0] == batch.statuses[index] == expected_status, (name, text)
        assert rows.messages[0] == batch.messages[index]
        assert (
            f"{name.replace('bp', 'systolic')} {repr(text) if text else 'is'} " in rows.messages[0]
        )


def test_validate_new_rows_extrapolate_accepts_only_far_values(patient_reader):
    rows = patient_reader({"weight": "176"}, {"sodium": "161"}, {"ecog": "4"}, extrapolate=True)
    assert list(rows.statuses) == [RowStatus.EXTRAPOLATED, RowStatus.REJECTED, RowStatus.REJECTED]


def test_validate_new_rows_empty_header_and_total_rows_are_rejected_not_dropped(patient_reader):
    totals = {"smoker": "Total", "weight": "160", "sodium": "280"}
    empty_row = dict.fromkeys(PATIENT, "")
    rows = patient_reader({}, empty_row, {name: name for name in PATIENT}, empty_row | totals, {})
    assert list(rows.row_indices) == [0, 1, 2, 3, 4]
    assert list(rows.statuses) == [RowStatus.OK, *[RowStatus.REJECTED] * 3, RowStatus.OK]
    assert rows.messages[1] == "every feature is missing"


@pytest.mark.parametrize(
    ("label", "values", "expected_status"),
    [
        ("Mean", (70, 135), RowStatus.REJECTED),
        ("Max", (80, 140), RowStatus.REJECTED),
        ("Max", (65, 132), RowStatus.OK),
    ],
)
def test_validate_new_rows_footer_status_depends_on_summary_match(
    tmp_path, label, values, expected_status
):
    table = load_table(make_training_frame()[["weight", "sodium", "outcome"]])
    patients = [("A", 60, 130), ("B", 70, 135), ("C", 80, 140), (label, *values)]
    path = tmp_path / "new.csv"
    pd.DataFrame(patients, columns=["name", "weight", "sodium"]).to_csv(path, index=False)
    assert list(read_new_rows(path, table).statuses) == [*[RowStatus.OK] * 3, expected_status]


def test_validate_new_rows_alternative_spellings_return_equal_features(patient_reader):
    spellings = {
        "smoker": ["no", "FALSE", "0", " n "],
        "sex": ["Female", "woman", "f"],
        "diabetic": ["TRUE", "yes", "Y", "1.0"],
        "ecog": ["2.0", "02"],
        "stent": ["no", "0"],
        "platelets": ["250,000", "250 000", "2.5e5"],
        "creatinine": ["1,1", "1.100", "1,100"],
        "stenosis": ["80", "80 %"],
        "seen": ["2021-11-03", "3 Nov 2021", "Nov 3, 2021", "3.11.2021", "03-11-21", "44503"],
    }
    changes = [{name: text} for name, texts in spellings.items() for text in texts]
    actual = patient_reader(*changes)
    assert list(actual.messages) == [""] * len(changes)
    assert_same_features(actual, patient_reader(*[{}] * len(changes)))


def test_validate_new_rows_column_in_another_unit_raises_unless_all_are_rejected(patient_reader):
    weights = np.linspace(60, 100, 30)
    with pytest.raises(InputError, match=r"weight is about 176 here.*another unit"):
        patient_reader(*({"weight": 2.2 * weight} for weight in weights))
    rows = patient_reader(*({"weight": 1000 * weight} for weight in weights))
    assert set(rows.statuses) == {RowStatus.REJECTED}


def test_validate_new_rows_column_with_other_codes_or_date_order_raises(patient_reader):
    with pytest.raises(InputError, match="diabetic has the levels '1', '2', against '0', '1'"):
        patient_reader(*[{"diabetic": 1}, {"diabetic": 2}] * 15)
    with pytest.raises(InputError, match="dates of seen are month_first"):
        patient_reader({"seen": "11/03/2021"}, {"seen": "11/25/2021"})


def write_workbook(path, rows, percent_column):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(list(row))
    for cell in workbook.active[percent_column]:
        cell.number_format = "0.0%"
    workbook.create_sheet("Notes").append(["Exported by the laboratory"])
    workbook.save(path)
    return path


def test_load_prediction_table_percent_format_follows_training_scale(tmp_path):
    fractions = np.linspace(0.01, 1.3, 60).round(2)
    outcomes = np.random.default_rng(0).choice(["yes", "no"], 60)
    rows = [["fev1", "outcome"], *zip(fractions.tolist(), outcomes.tolist(), strict=True)]
    percentages = (100 * fractions).round().astype(int)
    scaled_sources = [
        (write_workbook(tmp_path / "train.xlsx", rows, "A"), 0.01),
        (pd.DataFrame({"fev1": [f"{value}%" for value in percentages], "outcome": outcomes}), 1),
        (pd.DataFrame({"fev1": percentages, "outcome": outcomes}), 1),
    ]
    (tmp_path / "new.csv").write_text("fev1\n1%\n57%\n")
    workbook_path = write_workbook(tmp_path / "new.xlsx", [["fev1"], [0.01], [0.57]], "A")
    for source, scale in scaled_sources:
        table = load_table(source, allow=["fev1"])
        for path in (tmp_path / "new.csv", workbook_path):
            actual = read_new_rows(path, table).features["fev1"]
            np.testing.assert_allclose(actual, [scale, 57 * scale])


@pytest.mark.parametrize(
    ("training_header", "text"),
    [
        (False, "pulse,sex,age,id\n140,M,60,7\n"),
        (False, "Export;;\nWard 3;;\n\nAGE;Sex;Pulse\n60;M;140\n"),
        (False, "M,140,60\n"),
        (False, "no,M,140,60\n"),
        (["y", "s", "p", "a"], "a,p,s\n60,140,M\n"),
    ],
)
def test_load_prediction_table_own_header_overrides_suite_header(training_header, text, tmp_path):
    frame = make_training_frame()[["outcome", "sex", "sodium", "weight"]]
    frame.to_csv(tmp_path / "train.csv", index=False, header=training_header)
    table = load_table(tmp_path / "train.csv", header=["outcome", "sex", "pulse", "age"])
    (tmp_path / "new.csv").write_text(text)
    actual = read_new_rows(tmp_path / "new.csv", table).features
    assert actual.to_dict("records") == [{"sex": "M", "pulse": 140, "age": 60}]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("heart_rate,years\n140,60\n", "lacks 'pulse', 'age'.*'heart_rate', 'years'"),
        ("pulse,age,age\n140,60,61\n", "two columns named 'age'"),
        ("pulse,age,AGE\n140,60,61\n", "two columns named 'age'"),
    ],
)
def test_load_prediction_table_unknown_or_repeated_names_raise(text, expected_message, tmp_path):
    frame = make_training_frame()[["sodium", "weight", "outcome"]]
    frame.to_csv(tmp_path / "train.csv", index=False, header=False)
    table = load_table(tmp_path / "train.csv", header=["pulse", "age", "outcome"])
    (tmp_path / "new.csv").write_text(text)
    with pytest.raises(InputError, match=expected_message):
        read_new_rows(tmp_path / "new.csv", table)


def test_load_prediction_table_frame_agrees_with_file_or_raises(table, patient_reader, tmp_path):
    expected = patient_reader({}, {"therapy": "Oral", "weight": ""})
    with pytest.raises(InputError, match="'therapy' has NaN"):
        read_new_rows(pd.read_csv(tmp_path / "new.csv"), table)
    frame = pd.read_csv(tmp_path / "new.csv", keep_default_na=False)
    assert_same_features(read_new_rows(frame, table), expected)

    codes = np.resize(["250.1", "250.10", "007.1"], ROW_COUNT)
    coded_table = load_table(make_training_frame()[["weight", "outcome"]].assign(icd=codes))
    frame = pd.DataFrame({"weight": 80, "icd": [7.1, 250.1]})
    assert list(read_new_rows(frame[:1], coded_table).features["icd"]) == ["007.1"]
    with pytest.raises(InputError, match="'icd' has numbers"):
        read_new_rows(frame, coded_table)


def test_validate_new_rows_codes_match_value_labels_of_training_file(tmp_path):
    frame = make_training_frame()[["weight", "diabetic", "outcome"]]
    labels = {"diabetic": {0: "yes", 1: "no"}}
    pyreadstat.write_sav(frame, tmp_path / "train.sav", variable_value_labels=labels)
    new_frame = pd.DataFrame({"weight": 80, "diabetic": ["1", "0", "Y"]})
    actual = read_new_rows(new_frame, load_table(tmp_path / "train.sav")).features
    assert list(actual["diabetic"]) == ["no", "yes", "yes"]


def test_validate_new_rows_unparsable_input_of_derive_rejects_its_row_only():
    def derive(frame):
        return frame.assign(ratio=frame["crp"] / frame["weight"])

    options = TableOptions(target="outcome", drop=["crp"])
    table = read_table(make_training_frame()[["weight", "crp", "outcome"]], options, derive)
    frame = pd.DataFrame({"weight": 80, "crp": ["8", "clotted"]})
    rows = read_new_rows(frame, table, derive=derive)
    assert list(rows.statuses) == [RowStatus.OK, RowStatus.REJECTED]
    assert rows.features["ratio"][0] == 0.1 and "crp 'clotted'" in rows.messages[1]


def test_validate_new_rows_clock_times_match_as_text_or_as_time_cells():
    times = [datetime.time(index % 24, index % 59) for index in range(ROW_COUNT)]
    new_frame = pd.DataFrame({"weight": 80, "arrival": ["6:00 PM", datetime.time(18)]})
    for values in (times, [time.strftime("%H:%M") for time in times]):
        frame = make_training_frame()[["weight", "outcome"]].assign(arrival=values)
        actual = read_new_rows(new_frame, load_table(frame, numeric=["arrival"])).features
        assert list(actual["arrival"]) == [0.75, 0.75]


def test_schema_json_omits_extreme_values(table):
    assert str(table.X["crp"].max()) not in table.schema.model_dump_json()

"""Sound data that the checks must accept, beside similar data that they must not."""

import datetime

import numpy as np
import pandas as pd
import pytest

from support.clinic_table import collect_data_errors, init_and_load, load_table, make_noise_frame

FRAME = make_noise_frame(400)
IS_POSITIVE = (FRAME["outcome"] == "yes").to_numpy()
UNIFORM = np.random.default_rng(1).random(400)
LAB_VALUES = np.random.default_rng(2).lognormal(0, 0.35, 400).round(2)


@pytest.mark.parametrize(
    ("median", "log_sd", "extreme_value"),
    [(80, 0.35, 1343), (4.5, 0.75, 610), (20, 0.7, 999), (20, 0.7, 10_500), (0.05, 0.6, 12)],
)
def test_outlier_check_extreme_value_in_skewed_column_is_kept(median, log_sd, extreme_value):
    values = (median * np.random.default_rng(0).lognormal(0, log_sd, 400)).round(2)
    table = load_table(FRAME.assign(x=[extreme_value, *values[1:]]))
    assert table.X["x"].max() == extreme_value and "'x'" not in " ".join(table.warnings)


def test_outlier_check_smaller_typing_errors_do_not_mask_larger_one():
    pressure = np.random.default_rng(0).lognormal(4.85, 0.13, 5000).round()
    pressure[:5] = [13_000, 1900, 1100, 700, 350]
    (message,) = collect_data_errors(make_noise_frame(5000).assign(x=pressure))
    assert "x is '13000' here" in message


def test_unit_check_wide_bimodal_column_is_accepted():
    rng = np.random.default_rng(0)
    values = np.where(UNIFORM < 0.06, rng.lognormal(-4, 0.5, 400), rng.lognormal(5.5, 1.6, 400))
    assert load_table(FRAME.assign(x=values)).X["x"].notna().all()


@pytest.mark.parametrize("step", [2, 5, 10])
@pytest.mark.parametrize("is_rounded_by_class", [False, True])
def test_subject_check_rounded_measurement_is_no_identifier(step, is_rounded_by_class):
    rng = np.random.default_rng(step)
    frame = make_noise_frame(1000)
    is_rounded = frame["outcome"] == "yes" if is_rounded_by_class else rng.random(1000) < 0.5
    steps = np.where(is_rounded, step, 1)
    frame = frame.assign(pressure=(rng.normal(130, 20, 1000) / steps).round() * steps)
    if not is_rounded_by_class:
        frame = frame.assign(ward=np.where(is_rounded, "general", "intensive"))
    table = load_table(frame)
    assert table.groups is None and "pressure" in table.X


def test_subject_check_concentrated_category_code_is_no_identifier():
    codes = np.where(UNIFORM < 0.7, 1, np.arange(400) % 25 + 2)
    assert "discharge_disposition_id" in load_table(FRAME.assign(discharge_disposition_id=codes)).X


@pytest.mark.parametrize("seed", range(4))
def test_duplicate_detection_derived_columns_give_no_groups(seed):
    rng = np.random.default_rng(seed)
    frame = make_noise_frame(1500, seed)
    height = rng.normal(170, 9, 1500).round()
    weight = (frame["bmi"] * (height / 100) ** 2).round()
    bmi = (weight / (height / 100) ** 2).round(1)
    surface_area = np.sqrt(height * weight / 3600).round(2)
    assert (
        load_table(frame.assign(bmi=bmi, bsa=surface_area, height=height, weight=weight)).groups
        is None
    )


@pytest.mark.parametrize("seed", range(4))
def test_duplicate_detection_jointly_extreme_rows_give_no_groups(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(2000, 1))
    frame = pd.DataFrame((8 * (factor + rng.normal(0, 0.6, (2000, 8)))).round(1)).add_prefix("x")
    assert load_table(frame.assign(outcome=factor[:, 0] > rng.normal(size=2000))).groups is None


@pytest.mark.parametrize("time_format", ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p"])
def test_clock_times_parse_as_day_fractions(time_format):
    minutes = (UNIFORM * 1440).astype(int)
    times = [datetime.time(*divmod(minute, 60)) for minute in minutes]
    text = [time.strftime(time_format) for time in times]
    actual = load_table(FRAME.assign(arrival=[None, "NA", *text[2:]])).X["arrival"]
    np.testing.assert_allclose(actual, [np.nan, np.nan, *minutes[2:] / 1440])


def test_load_table_titer_column_is_categorical():
    titers = np.resize(["1:10", "1:20", "1:40", "1:80"], 400)
    assert load_table(FRAME.assign(titer=titers)).X["titer"].dtype == "category"


@pytest.mark.parametrize("date_format", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y", "%Y%m%d"])
def test_dates_shifted_into_future_are_read(date_format):
    days = (47_500 + UNIFORM * 41_000).astype(int)  # 2100 to 2212
    dates = [datetime.date(1970, 1, 1) + datetime.timedelta(int(day)) for day in days]
    table = load_table(FRAME.assign(seen=[date.strftime(date_format) for date in dates]))
    assert list(table.X["seen"]) == list(days)


IMPLYING_COLUMNS = {
    "flag within the outcome": IS_POSITIVE & (UNIFORM < 0.5),
    "flag with one miscoded row": (IS_POSITIVE & (UNIFORM < 0.7))
    | (np.arange(400) == IS_POSITIVE.argmin()),
    "flag that contains the outcome": IS_POSITIVE | (UNIFORM < 0.4),
    "level": np.where(IS_POSITIVE & (UNIFORM < 0.4), "expired", np.resize(["home", "ward"], 400)),
    "rare levels": np.where(IS_POSITIVE & (UNIFORM < 0.4), np.resize([*"abcdefghijk"], 400), "no"),
    "nonzero dose": LAB_VALUES * (IS_POSITIVE & (UNIFORM < 0.5)),
    "constant weight of cases": np.where(IS_POSITIVE & (UNIFORM < 0.8), 1, 1 + LAB_VALUES),
}


@pytest.mark.parametrize("name", IMPLYING_COLUMNS)
def test_leakage_check_value_that_implies_outcome_raises(name):
    (message,) = collect_data_errors(FRAME.assign(x=IMPLYING_COLUMNS[name]))
    assert message.startswith("'x' has values that imply the outcome")


def test_leakage_check_nested_outcomes_do_not_explain_each_other():
    deaths = {f"died_{n}": IS_POSITIVE & (n / 10 > UNIFORM) for n in (4, 5, 6)}
    assert len(collect_data_errors(FRAME.assign(**deaths))) == 3


def test_leakage_check_sign_that_other_features_explain_gives_note():
    rng = np.random.default_rng(0)
    markers = {f"marker_{name}": rng.normal(1.8 * IS_POSITIVE).round(2) for name in "abcd"}
    table = load_table(FRAME.assign(sign=IS_POSITIVE & (UNIFORM < 0.5), **markers))
    assert "Some values occur in one class only in 'sign'." in table.notes


def test_leakage_check_specific_symptom_of_rare_outcome_is_accepted():
    rng = np.random.default_rng(0)
    is_ill = rng.random(40_000) < 0.05
    has_symptom = rng.random(40_000) < np.where(is_ill, 0.15, 0.0005)
    assert "symptom" in load_table(pd.DataFrame({"symptom": has_symptom, "outcome": is_ill})).X


def test_leakage_check_rows_of_few_subjects_are_no_evidence():
    frame = FRAME.assign(patient=np.arange(400) // 20, outcome=np.arange(400) < 200)
    frame["x"] = np.where(frame["patient"] < 4, np.nan, LAB_VALUES)
    assert "x" in load_table(frame, group="patient").X


LEAKING_COLUMNS = {
    "neutrophils": np.where(np.where(IS_POSITIVE, 0.01, 0.45) > UNIFORM, np.nan, LAB_VALUES),
    **dict.fromkeys(["sampling_weight", "WTMEC2YR", "pweight", "Survey Wt", "iptw"], LAB_VALUES),
}


@pytest.mark.parametrize("name", LEAKING_COLUMNS)
def test_init_missingness_by_class_or_sampling_weight_is_dropped(name, tmp_path):
    suite, table = init_and_load(FRAME.assign(**{name: LEAKING_COLUMNS[name]}), tmp_path)
    assert list(table.X) == ["age", "bmi"] and "preprocess" not in suite


def test_leakage_check_weight_is_reported_only_if_it_separates_classes():
    assert "weight" in load_table(FRAME.assign(weight=LAB_VALUES * (70 + 10 * IS_POSITIVE))).X
    (message,) = collect_data_errors(FRAME.assign(weight=LAB_VALUES * (2.5 - 1.5 * IS_POSITIVE)))
    assert "sampling weight" in message


def test_subject_check_column_with_few_values_is_no_evidence():
    rng = np.random.default_rng(0)
    angle = rng.integers(30, 90, 400).astype(float)
    sparse_values = np.where(np.arange(400) < 12, np.arange(400) // 2 + UNIFORM / 10, np.nan)
    angle[:2] = 95
    assert load_table(FRAME.assign(angle=angle, sparse=sparse_values)).groups is None


def test_checks_false_reads_table_as_it_is_and_report_says_so(project):
    frame = FRAME.head(60).assign(
        patient_id=np.arange(60) // 2,
        futime=[999_999, *LAB_VALUES[1:60]],
        outcome=np.where(IS_POSITIVE[:60], "ill", "well"),
    )
    frame = pd.concat([frame, frame])
    assert len(collect_data_errors(frame)) >= 3
    table = load_table(frame, checks=False)
    assert (table.groups, table.positive) == (None, "ill")
    np.testing.assert_array_equal(table.X.astype(float), frame.drop(columns="outcome"))

    project.write_dataset(frame)
    dataset = {"path": "clinic.csv", "target": "outcome", "checks": False}
    results = project.run_suite(datasets=[dataset], report=True)
    assert not results.manifest.datasets[0].checks
    assert "without checks for" in (results.folder / "report.html").read_text()

"""Invalid cells, outliers and target leakage: each is a data error that `bench init` resolves."""

import numpy as np
import pandas as pd
import pytest

from support.clinic_table import collect_data_errors, init_and_load, load_table, make_noise_frame

RNG = np.random.default_rng(0)
FRAME = make_noise_frame()
IS_POSITIVE = (FRAME["outcome"] == "yes").to_numpy()
LAB_VALUES = RNG.lognormal(0, 0.3, 200).round(2)


def make_frame_with_cells(values, cells):
    """Return `FRAME` with column `x` set to `values`, overwritten by `cells` from row 4."""
    column = pd.Series(values, dtype=object)
    column.iloc[4 : 4 + len(cells)] = cells
    return FRAME.assign(x=column)


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        (LAB_VALUES, ["1,125"]),
        (LAB_VALUES, ["(1.2)", "1.4-"]),
        (LAB_VALUES, ["clotted"]),
        (LAB_VALUES, [4401928374]),
        (LAB_VALUES * 120, [7777, *[9999] * 15]),
        (LAB_VALUES * 120, [999] * 5),
        (LAB_VALUES, [-1, -9, -9]),
        (RNG.integers(0, 2, 200), [99, 99]),
        (RNG.normal(size=200).round(2), [-999]),
    ],
)
def test_invalid_cell_reports_line_and_init_marks_only_cell_missing(values, cells, tmp_path):
    make_frame_with_cells(values, cells).to_csv(path := tmp_path / "t.csv", index=False)
    (message,) = collect_data_errors(path)
    assert message.startswith("t.csv:6: x ")
    actual = init_and_load(path, tmp_path)[1].X["x"].astype(float)
    expected = np.where(np.isin(np.arange(200) - 4, range(len(cells))), np.nan, values)
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("seed", range(20))
def test_outlier_check_long_tail_is_accepted(seed):
    rng = np.random.default_rng(seed)
    frame = FRAME.assign(
        ferritin=rng.lognormal(5, 1.3, 200).round(),
        troponin=np.maximum(rng.lognormal(-5, 2.5, 200), 0.01).round(2),
        base_excess=rng.normal(0, 3, 200).round(),
        age=rng.integers(60, 100, 200),
    )
    assert not load_table(frame).X.isna().any().any()


@pytest.mark.parametrize("values", [LAB_VALUES, [f"2021-03-{n % 28 + 1:02}" for n in range(200)]])
def test_init_cell_text_stays_out_of_suite(values, tmp_path):
    suite, table = init_and_load(make_frame_with_cells(values, ["ask Dr Example"]), tmp_path)
    assert "Example" not in f"{suite} {table.schema.model_dump_json()}"
    assert list(np.flatnonzero(table.X["x"].isna())) == [4]


def test_allow_option_keeps_outlier():
    assert load_table(make_frame_with_cells(LAB_VALUES, [999]), allow="x").X["x"].max() == 999


@pytest.mark.parametrize(
    ("main_unit_values", "other_unit_values", "period"),
    [
        (LAB_VALUES, LAB_VALUES * 88.4, 4),
        (CELSIUS := RNG.normal(37, 0.6, 200).round(1), CELSIUS * 1.8 + 32, 4),
        (HEIGHT := RNG.integers(150, 195, 200), HEIGHT / 100, 20),
    ],
)
def test_unit_check_mixed_units_raise(main_unit_values, other_unit_values, period):
    mixed_values = np.where(np.arange(200) % period, main_unit_values, other_unit_values)
    assert "two units" in collect_data_errors(FRAME.assign(x=mixed_values))[0]


@pytest.mark.parametrize("template", ["{} ± 0.1", "{} months", "{}%", "5'{}"])
def test_mixed_measurement_formats_raise_one_error(template):
    cells = [template.format(n % 60) if n % 2 else str(n % 60) for n in range(200)]
    assert len(collect_data_errors(FRAME.assign(x=cells))) == 1


def test_parse_numbers_formula_quoted_values_give_numbers():
    assert list(load_table(FRAME.assign(x=[f'="{value}"' for value in LAB_VALUES])).X["x"]) == list(
        LAB_VALUES
    )


def test_qualitative_result_raises_and_is_mapped_by_recode():
    frame = make_frame_with_cells(LAB_VALUES, ["NEG"] * 30)
    assert "x is 'NEG' here" in collect_data_errors(frame)[0]
    assert list(load_table(frame, recode={"x": {"neg": 0}}).X["x"][3:5]) == [LAB_VALUES[3], 0]


@pytest.mark.parametrize("flag", [" H", "*", " (H)", "↑", " (+)"])
def test_init_flagged_results_extract_numbers(flag, tmp_path):
    frame = FRAME.assign(x=[f"{value}{flag * int(value > 1.4)}" for value in LAB_VALUES])
    assert (
        "`extract" in collect_data_errors(frame)[0]
        and "`extract" in collect_data_errors(frame, numeric="x")[0]
    )
    assert list(init_and_load(frame, tmp_path)[1].X["x_value"]) == list(LAB_VALUES)


@pytest.mark.parametrize("template", ["{}/{}", "{} / {}", "{}+{}"])
def test_two_numbers_per_cell_raise_and_init_extracts_both(template, tmp_path):
    first_values = RNG.integers(100, 160, 200)
    second_values = RNG.integers(0, 10, 200)
    frame = FRAME.assign(x=list(map(template.format, first_values, second_values, strict=True)))
    assert "more than one number" in collect_data_errors(frame)[0]
    X = init_and_load(frame, tmp_path)[1].X
    assert (list(X["x_1"]), list(X["x_2"]), "x" in X) == (
        list(first_values),
        list(second_values),
        False,
    )


def test_extract_option_unmatched_value_raises():
    frame = make_frame_with_cells([f"{100 + n % 50}/80" for n in range(200)], ["high"])
    (message,) = collect_data_errors(frame, extract={"sbp": {"column": "x", "pattern": r"(\d+)/"}})
    assert "'high' here" in message


LEAKING_COLUMNS = {
    "score": IS_POSITIVE * 2 + RNG.random(200),
    "treatment": np.where(IS_POSITIVE, "dialysis", RNG.choice(["diet", "nothing"], 200)),
    "biopsy": np.where(IS_POSITIVE, RNG.random(200), np.nan),
    "autopsy": np.where(IS_POSITIVE & (RNG.random(200) < 0.7), RNG.random(200), np.nan),
    "extreme": np.where(IS_POSITIVE, RNG.choice([-5, 5], 200), 0) + RNG.random(200),
    "death_form_complete": RNG.choice([0, 2], 200),
    "Complete?": RNG.choice(["Complete", "Incomplete"], 200),
    **dict.fromkeys(
        [
            *("TIME", "futime", "OS_MONTHS", "length_of_stay", "LOS", "ICU LOS (days)", "pfs_time"),
            *("Follow-up (months)", "days_to_death", "TimeToEventMonths", "survival", "fu_days"),
        ],
        RNG.integers(1, 90, 200),
    ),
}


@pytest.mark.parametrize("name", LEAKING_COLUMNS)
def test_leakage_check_post_outcome_column_requires_drop_or_allow(name, tmp_path):
    frame = FRAME.assign(**{name: LEAKING_COLUMNS[name]})
    (message,) = collect_data_errors(frame)
    assert message.startswith(repr(name)) and "`drop`, or under `allow`" in message
    assert name in load_table(frame, allow=[name]).X
    assert list(init_and_load(frame, tmp_path)[1].X) == ["age", "bmi"]


def test_leakage_check_strong_predictor_and_informative_missingness_pass():
    names = ("prothrombin time", "blood loss", "dose", "days_to_birth", "time_of_day", "osmolality")
    frame = FRAME.assign(
        **dict.fromkeys(names, LAB_VALUES),
        marker=IS_POSITIVE * 2 + RNG.normal(size=200),
        lactate=np.where(RNG.random(200) < np.where(IS_POSITIVE, 0.9, 0.15), LAB_VALUES, np.nan),
    )
    assert load_table(frame).X.shape[1] == 10


def test_cli_run_lists_all_data_errors_with_suite_line_and_exits_2(project, cli):
    project.write_dataset(
        make_frame_with_cells(LAB_VALUES, ["1,125"]).assign(
            futime=LAB_VALUES, mrn=np.arange(200) // 2
        )
    )
    project.write_suite(datasets=[{"path": "clinic.csv", "target": "outcome"}])
    status, _, stderr = cli("run", "suite.yaml")
    lines = [line for line in stderr.splitlines() if "suite.yaml:" in line]
    assert status == 2 and len(lines) == 3 and not project.output_directory.exists()
    assert all(key in stderr for key in ("`recode`", "`group: 'mrn'`", "`allow`"))

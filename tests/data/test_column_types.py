import re

import numpy as np
import pandas as pd
import pytest

from bench.errors import InputError
from support.clinic_table import load_single_column, load_table

LAB_VALUES = [f"{value:.1f}" for value in np.linspace(0.5, 9, 30)]


def to_epoch_days(*dates):
    return [(pd.Timestamp(date) - pd.Timestamp(0)) / np.timedelta64(1, "D") for date in dates]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "20", "1,000"], [1234.5, 20, 1000]),
        (["1.234,5", "20", "1.000"], [1234.5, 20, 1000]),
        (["1 234,5", "1'000", "0,25"], [1234.5, 1000, 0.25]),
        (["1.020", "1.005", "1.010"], [1.02, 1.005, 1.01]),
        (["−1.5", "-2.5", "+3e2"], [-1.5, -2.5, 300]),
        (["１２．５", "20.5", "７"], [12.5, 20.5, 7]),
        (["45%", "12.5 %", "80%"], [45, 12.5, 80]),
        (["5.2 mg/dL", "0.9 mg/dl", "n/a"], [5.2, 0.9, np.nan]),
        (["1.5", "2,5", "inf", "3.5"], [1.5, 2.5, np.nan, 3.5]),
    ],
)
def test_parse_numbers_formatted_cells_give_values(cells, expected):
    np.testing.assert_array_equal(load_single_column(cells).X["x"], expected)


def test_parse_numbers_ambiguous_comma_requires_decimal():
    cells = ["7,800", "6,000", "950"]
    with pytest.raises(InputError, match=r"'x'.*'7,800'.*`decimal"):
        load_single_column(cells)
    assert list(load_single_column(cells, decimal=".").X["x"]) == [7800, 6000, 950]
    assert list(load_single_column(cells, decimal=",").X["x"]) == [7.8, 6, 950]


def test_infer_schema_other_columns_resolve_ambiguous_formats():
    frame = pd.DataFrame(
        {
            "cells": ["7.800", "950"],
            "dose": ["0,5", "1,5"],
            "in": ["01/02/2020", "03/04/2020"],
            "out": ["25/02/2020", "04/04/2020"],
            "outcome": ["yes", "no"],
        }
    )
    X = load_table(frame).X
    assert list(X["cells"]) == [7800, 950]
    assert list(X["in"]) == to_epoch_days("2020-02-01", "2020-04-03")


def test_parse_numbers_detection_limits_stay_numeric_with_warning():
    table = load_single_column(["<0.01", "> 500", "≤0.1", *LAB_VALUES])
    assert list(table.X["x"][:4]) == [0.01, 500, 0.1, 0.5]
    assert any("Detection limits" in warning and "'x'" in warning for warning in table.warnings)


@pytest.mark.parametrize(
    "text_cell", ["haemolysed", "5 months", "1.2.3", "(12.1)", "13.4-", "3..5"]
)
def test_parse_numbers_text_cell_requires_missing_or_numeric(text_cell):
    cells = [text_cell, *LAB_VALUES]
    with pytest.raises(InputError, match=f"x is '{re.escape(text_cell)}' here.*`missing`"):
        load_single_column(cells)
    for options in ({"missing": {"x": text_cell.upper()}}, {"numeric": ["x"]}):
        np.testing.assert_array_equal(
            load_single_column(cells, **options).X["x"][:2], [np.nan, 0.5]
        )


def test_load_dropped_column_is_not_parsed():
    frame = pd.DataFrame(
        {"x": ["clotted", *LAB_VALUES[1:]], "z": LAB_VALUES, "outcome": ["yes", "no"] * 15}
    )
    assert list(load_table(frame, drop="X").X.columns) == ["z"]


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "3A", "3B"],
        ["40-60", "<40", ">60"],
        ["<50", ">=50"],
        ["1", "2", "None"],
        ["Mild", "None", "Severe"],
        ["AS", "EU", "NA"],
        ["null", "present"],
        ["+", "++", "-"],
        ["0", "1"],
        ["00501", "01234", "90210"],
    ],
)
def test_parse_levels_values_stay_unchanged(levels):
    column = load_single_column(levels * 10).X["x"]
    assert list(column.cat.categories) == levels
    assert list(column) == levels * 10


def test_parse_levels_trailing_zero_codes_stay_distinct():
    codes = ["250.1", "250.10", "401.9", "428"] * 5
    assert list(load_single_column(codes, categorical="x").X["x"]) == codes
    assert list(load_single_column(codes, "icd9").X["icd9"]) == codes
    with pytest.raises(InputError, match="spells one number in two ways"):
        load_single_column(codes)
    assert list(load_single_column([*codes, "007.1"]).X["x"]) == [*codes, "007.1"]


def test_infer_type_alphanumeric_diagnosis_codes_give_categorical():
    codes = [f"{400 + n}.1" for n in range(20)] + ["V45", "V58.6", "E849"]
    assert list(load_single_column(codes * 3).X["x"]) == codes * 3


def test_parse_levels_number_format_does_not_change_level():
    for cells in (
        ["10", "2", "1.5"],
        ["10.00", "2.00", "1.50"],
        ["10,0", "2,0", "1,5"],
        [10, 2, 1.5],
    ):
        column = load_single_column(cells, categorical="x").X["x"]
        assert (list(column.cat.categories), list(column.cat.codes)) == (
            ["1.5", "2", "10"],
            [2, 1, 0],
        )


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa"], ["C/C", "C/c", "c/c"], ["DD", "dd"]])
def test_parse_levels_genotypes_stay_case_sensitive(cells):
    assert list(load_single_column(cells * 2).X["x"]) == cells * 2


def test_parse_levels_words_merge_case_unless_case_sensitive():
    cells = ["Male", "male", "Male", "Female"]
    assert list(load_single_column(cells).X["x"]) == ["Male", "Male", "Male", "Female"]
    assert list(load_single_column(cells, case_sensitive="x").X["x"]) == cells


@pytest.mark.parametrize(
    ("first_synonyms", "second_synonyms"),
    [
        (["yes", "Y", "1"], ["no", "N", "0"]),
        (["TRUE", "Yes"], ["false", "no"]),
        (["pos", "Positive", "+"], ["NEG", "negative", "-"]),
        (["M", "male"], ["f", "Female"]),
    ],
)
def test_parse_levels_synonyms_merge_into_one_level(first_synonyms, second_synonyms):
    codes = load_single_column((first_synonyms + second_synonyms) * 3).X["x"].cat.codes
    assert (
        list(codes == codes[0])
        == ([True] * len(first_synonyms) + [False] * len(second_synonyms)) * 3
    )
    assert codes.nunique() == 2


@pytest.mark.parametrize("checked_value", ["x", "1", "Yes", "✓", "Fever", True])
def test_parse_levels_checkbox_blank_is_level_not_missing(checked_value):
    column = load_single_column([checked_value, None, None] * 10).X["x"]
    assert list(column == "(blank)") == [False, True, True] * 10


def test_numeric_option_integer_codes_give_numeric():
    assert list(load_single_column([1, 2, 3] * 10, numeric="x").X["x"][:3]) == [1.0, 2.0, 3.0]


def test_missing_option_per_column_code_applies_to_named_column_only():
    frame = pd.DataFrame({"a": ["999.0", "80.5"], "b": ["999", "70.5"], "outcome": ["yes", "no"]})
    assert load_table(frame, missing={"A": 999}).X.isna().sum().to_dict() == {"a": 1, "b": 0}
    assert load_table(frame, missing=[999]).X.isna().sum().to_dict() == {"a": 1, "b": 1}


def test_parse_dates_ambiguous_order_requires_date_order():
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"'x'.*`date_order"):
        load_single_column(cells)
    table = load_single_column(cells, date_order="month_first")
    assert list(table.X["x"]) == to_epoch_days("2024-01-02", "2024-03-04")


@pytest.mark.parametrize("invalid_date", ["02/25/2024", "31/02/2024", "last spring"])
def test_parse_dates_inconsistent_value_raises(invalid_date):
    with pytest.raises(InputError, match=f"x is '{invalid_date}' here"):
        load_single_column(["25/01/2024", "03/04/2024", "14/04/2024", invalid_date])


def test_parse_dates_time_and_zone_give_day_fraction():
    cells = ["2024-01-02 06:00", "2024-01-02T18:00:00+06:00", "2 Jan 2024 6:00 PM"]
    assert list(load_single_column(cells).X["x"] % 1) == [0.25, 0.5, 0.75]


def test_parse_dates_two_digit_birth_years_stay_in_past():
    dates = [f"{year}-05-20" for year in range(1928, 2004, 5)]
    cells = [f"20/05/{date[2:4]}" for date in dates]
    assert list(load_single_column(cells).X["x"]) == to_epoch_days(*dates)


def test_parse_levels_high_cardinality_uses_two_byte_codes():
    levels = np.random.default_rng(0).integers(0, 3000, 20_000)
    column = load_single_column(levels, categorical="x").X["x"]
    assert column.cat.codes.nbytes == 2 * len(levels)
    assert list(column.astype(int)) == list(levels)


def test_infer_type_capped_age_is_numeric_and_dipstick_is_categorical():
    assert list(load_single_column([*map(str, range(60, 80))] * 2 + ["90+"]).X["x"][-2:]) == [
        79,
        90,
    ]
    assert load_single_column(["0", "1+", "0", "2+", "0"]).X["x"].dtype == "category"


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", None])
def test_parse_dates_sentinel_is_missing_only_if_outlier(date_format):
    for start, expected_missing_count in (("2020-01-13", 1), ("1902-01-13", 0)):
        dates = pd.date_range(start, periods=9).insert(0, pd.Timestamp("1900-01-01"))
        assert (
            load_single_column(dates.strftime(date_format) if date_format else dates)
            .X["x"]
            .isna()
            .sum()
            == expected_missing_count
        )

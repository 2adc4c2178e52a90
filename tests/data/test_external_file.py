"""Predefined test sets, subgroups, and data for prediction."""

import numpy as np
import pandas as pd
import pytest

from bench.errors import InputError
from support.clinic_table import collect_data_errors, load_table, make_mixed_type_frame

DEVELOPMENT_FRAME = make_mixed_type_frame(120).assign(mrn=range(1000, 1120))
EXTERNAL_FRAME = make_mixed_type_frame(60, seed=1).assign(mrn=range(2000, 2060))


@pytest.fixture
def external_file_writer(tmp_path):
    def write_external_file(frame, **csv_options):
        frame.to_csv(tmp_path / "other.csv", index=False, **csv_options)
        return {"path": tmp_path / "other.csv"}

    return write_external_file


def test_external_file_is_appended_regardless_of_column_order_case_and_separator(
    external_file_writer,
):
    reformatted_frame = (
        EXTERNAL_FRAME[EXTERNAL_FRAME.columns[::-1]]
        .rename(columns=str.upper)
        .replace({"Zürich": "ZÜRICH"})
    )
    table = load_table(
        DEVELOPMENT_FRAME,
        test=external_file_writer(reformatted_frame.assign(extra=1), sep=";", decimal=","),
    )
    concatenated_table = load_table(pd.concat([DEVELOPMENT_FRAME, EXTERNAL_FRAME]))
    pd.testing.assert_frame_equal(table.X, concatenated_table.X)
    assert list(table.y) == list(concatenated_table.y)
    assert list(table.test_mask) == [False] * 120 + [True] * 60
    assert list(table.source_row_indices) == [*range(120), *range(60)]


@pytest.mark.parametrize(
    ("transform", "expected_message"),
    [
        (lambda f: f.drop(columns="age"), "lacks 'age'"),
        (lambda f: f.drop(columns="outcome"), "lacks 'outcome'"),
        (
            lambda f: f.assign(creatinine=f["creatinine"] * 88.4),
            "creatinine is about.*another unit",
        ),
        (lambda f: f.assign(age=f["age"] * 12), "age is about.*another unit"),
        (lambda f: f.assign(age=[999, *f["age"][1:]]), "other.csv:2: age"),
        (lambda f: f.replace({"outcome": {"yes": "died"}}), "outcome is 'died' here"),
        (lambda f: f.assign(age=[0, *f["age"][1:]]), "other.csv:2: age is 0"),
        (lambda f: f.assign(seen=["1900-01-01", *f["seen"][1:]]), "other.csv:2: seen is 1900"),
        (lambda f: f.assign(grade=f["grade"] + 10), "grade is '1[123]' here"),
        (lambda f: f.assign(seen=f["seen"].dt.strftime("%m/%d/%Y")), "other.csv:2: seen is"),
        (lambda f: f.assign(mrn=[1007, *f["mrn"][1:]]), "other.csv:2 have the same 'mrn'"),
        (
            lambda f: pd.concat([f, DEVELOPMENT_FRAME.tail(9).assign(mrn=range(9))]),
            "copies of one record",
        ),
    ],
)
def test_external_file_mismatch_or_shared_subject_raises(
    transform, expected_message, external_file_writer
):
    with pytest.raises(InputError, match=expected_message):
        load_table(DEVELOPMENT_FRAME, test=external_file_writer(transform(EXTERNAL_FRAME)))


def test_in_both_option_excludes_or_separates_shared_identifiers(external_file_writer):
    test_option = external_file_writer(EXTERNAL_FRAME.assign(mrn=range(1110, 1170)))
    table = load_table(DEVELOPMENT_FRAME, test=test_option | {"in_both": "leave_out"})
    assert list(table.source_row_indices[table.test_mask]) == list(range(10, 60))
    assert table.exclusions[0].startswith("10 rows of patients who are also among the training")
    assert (
        load_table(
            DEVELOPMENT_FRAME, test=test_option | {"in_both": "different_people"}
        ).test_mask.sum()
        == 60
    )


def test_temporal_validation_holds_out_later_rows_and_excludes_column():
    frame = DEVELOPMENT_FRAME.assign(
        seen=DEVELOPMENT_FRAME["seen"].mask(DEVELOPMENT_FRAME.index == 7)
    )
    table = load_table(frame, test={"by": "seen", "from": "2022-01-01"})
    assert list(table.test_mask) == list(frame["seen"].dropna() >= "2022-01-01")
    assert "seen" not in table.X and table.exclusions == ("1 row without a value of seen",)
    with pytest.raises(InputError, match="none to test on"):
        load_table(frame, test={"by": "seen", "from": "2030-01-01"})


@pytest.mark.parametrize("test_option", [{"by": "seen", "from": "2022-01-01"}, {"by": "site"}])
def test_subject_in_two_periods_or_sites_raises(test_option):
    frame = DEVELOPMENT_FRAME.assign(mrn=np.arange(120) // 2)
    assert (
        "both trained and tested on" in collect_data_errors(frame, test=test_option, group="mrn")[0]
    )


def test_temporal_validation_large_subject_groups_raise_but_sites_pass():
    test_option = {"by": "seen", "from": "2022-01-01"}
    group_ids = np.arange(120) % 3
    assert (
        "both trained and tested on"
        in collect_data_errors(
            DEVELOPMENT_FRAME.assign(dog=group_ids), test=test_option, group="dog"
        )[0]
    )
    assert load_table(
        DEVELOPMENT_FRAME.assign(hospital=group_ids), test=test_option, group="hospital"
    ).test_mask.any()


def test_site_validation_different_people_allows_reused_identifiers():
    frame = DEVELOPMENT_FRAME.dropna(subset="site")
    frame = frame.assign(mrn=frame.groupby("site").cumcount())
    table = load_table(frame, test={"by": "site", "in_both": "different_people"})
    assert list(table.sites) == list(frame["site"]) and table.groups is None


def test_subgroups_use_levels_or_cut_points_of_any_column():
    subgroups = load_table(
        DEVELOPMENT_FRAME, subgroups=["grade", {"AGE": [65, 40]}], drop=["grade"]
    ).subgroups
    assert list(subgroups) == ["grade=1", "grade=2", "grade=3", "age<40", "40<=age<65", "age>=65"]
    assert list(subgroups["age>=65"]) == list(DEVELOPMENT_FRAME["age"] >= 65)
    assert list(subgroups["grade=2"]) == list(DEVELOPMENT_FRAME["grade"] == 2)
    with pytest.raises(InputError, match="give cuts"):
        load_table(DEVELOPMENT_FRAME, subgroups=["age"])


def test_subgroups_rare_levels_get_pooled():
    disease = ["Fabry"] * 6 + ["Pompe"] * 2 + ["gout", "none"] * 56
    frame = DEVELOPMENT_FRAME.assign(mrn=np.arange(120) // 2, disease=disease)
    subgroups = load_table(frame, subgroups=["disease"], group="mrn").subgroups
    assert list(subgroups) == ["disease=gout", "disease=none", "disease=(other levels)"]
    assert list(np.flatnonzero(subgroups["disease=(other levels)"])) == list(range(8))


@pytest.mark.parametrize(
    ("column", "levels", "expected_names"),
    [
        ("unit", ["hospice"] * 2 + ["north", "south"] * 59, ["(unnamed 1)", "north", "south"]),
        ("hospital", ["H0001", "H0002", "H0003"] * 40, ["H0001", "H0002", "H0003"]),
        ("patient", ["Ann", "Bob", "Cy"] * 40, [f"(unnamed {n})" for n in (1, 2, 3)]),
        ("x", [f"P{n:04}" for n in range(12)] * 10, [f"(unnamed {n})" for n in range(1, 13)]),
    ],
)
def test_site_names_identifying_subjects_get_anonymized(column, levels, expected_names):
    sites = load_table(DEVELOPMENT_FRAME.assign(**{column: levels}), test={"by": column}).sites
    assert list(sites.categories) == expected_names
    assert list(sites.codes) == list(pd.Categorical(levels).codes)


def test_external_file_rename_and_recode_skip_primary_file(external_file_writer):
    options = {"recode": {"grade": {3: 2}}}
    expected = load_table(DEVELOPMENT_FRAME, test=external_file_writer(EXTERNAL_FRAME), **options)
    shifted_frame = EXTERNAL_FRAME.assign(grade=EXTERNAL_FRAME["grade"] - 1)
    test_option = external_file_writer(shifted_frame.rename(columns={"age": "Alter"}))
    test_option["rename"] = {"alter": "age"}
    with pytest.raises(
        InputError, match=r"grade has the levels '0', '1', '2', against.*test.recode"
    ):
        load_table(DEVELOPMENT_FRAME, test=test_option)
    test_option["recode"] = {"grade": {0: 1, 1: 2, 2: 3}}
    actual = load_table(DEVELOPMENT_FRAME, test=test_option, **options)
    pd.testing.assert_frame_equal(actual.X, expected.X)


def test_external_file_date_order_overrides_primary_file(external_file_writer):
    expected = load_table(DEVELOPMENT_FRAME, test=external_file_writer(EXTERNAL_FRAME))
    frame = DEVELOPMENT_FRAME.assign(seen=DEVELOPMENT_FRAME["seen"].dt.strftime("%d/%m/%Y"))
    test_option = external_file_writer(EXTERNAL_FRAME, date_format="%m/%d/%Y")
    with pytest.raises(InputError, match="seen is"):
        load_table(frame, test=test_option)
    actual = load_table(frame, test=test_option | {"date_order": "month_first"})
    pd.testing.assert_frame_equal(actual.X, expected.X)


def test_external_file_repeated_subjects_require_test_group(external_file_writer):
    frame = DEVELOPMENT_FRAME.drop(columns="mrn")
    test_option = external_file_writer(
        EXTERNAL_FRAME.drop(columns="mrn").assign(patient_id=np.arange(60) // 3)
    )
    (message,) = collect_data_errors(frame, test=test_option)
    assert "`group: 'patient_id'`" in message
    table = load_table(frame, test=test_option | {"group": "patient_id"})
    assert list(table.groups) == [*range(120), *(120 + np.arange(60) // 3)]
    assert not any("patient_id" in warning for warning in table.warnings)
    assert load_table(frame, test=test_option | {"group": "none"}).groups is None


@pytest.mark.parametrize(("level", "is_valid"), [(2, True), (9, False), (-1, False)])
def test_external_file_third_level_of_binary_column_raises_unless_adjacent(
    level, is_valid, external_file_writer
):
    frame = DEVELOPMENT_FRAME.assign(murmur=np.arange(120) % 2)
    test_option = external_file_writer(EXTERNAL_FRAME.assign(murmur=[level, *np.arange(59) % 2]))
    if is_valid:
        assert "levels of 'murmur'" in load_table(frame, test=test_option).warnings[0]
    else:
        assert f"murmur is '{level}' here" in collect_data_errors(frame, test=test_option)[0]


def test_levels_option_holds_out_named_sites():
    frame = DEVELOPMENT_FRAME.assign(unit=np.resize(["North", "South", "East"], 120))
    table = load_table(frame, test={"by": "unit", "levels": ["north", "East"]})
    assert list(table.test_mask) == list(frame["unit"] != "South")
    assert table.sites is None and "unit" not in table.X
    with pytest.raises(InputError, match=r"no site 'Nroth'. Did you mean 'North'"):
        load_table(frame, test={"by": "unit", "levels": "Nroth"})


@pytest.fixture(params=["path", "sites", "levels", "from"])
def held_out_loader(request, external_file_writer):
    """Return a function that loads a frame as the test rows of each design."""

    def load_held_out_frame(frame):
        if request.param == "path":
            return load_table(DEVELOPMENT_FRAME, test=external_file_writer(frame))
        selector = {"sites": {}, "levels": {"levels": [3]}, "from": {"from": 3}}[request.param]
        training_frame = DEVELOPMENT_FRAME.assign(hospital=np.arange(120) % 2 + 1)
        return load_table(
            pd.concat([training_frame, frame.assign(hospital=3)]),
            test={"by": "hospital", **selector},
        )

    return load_held_out_frame


@pytest.mark.parametrize(
    ("columns", "expected_message"),
    [
        ({"creatinine": EXTERNAL_FRAME["creatinine"] / 4}, "creatinine is about.*another unit"),
        ({"age": 0}, "age is about 0 here.*as if 0 meant missing"),
        ({"grade": EXTERNAL_FRAME["grade"] - 1}, "grade has the levels '0', '1', '2'"),
    ],
)
def test_test_set_of_any_design_with_other_unit_or_codes_raises(
    held_out_loader, columns, expected_message
):
    with pytest.raises(InputError, match=expected_message):
        held_out_loader(EXTERNAL_FRAME.assign(**columns))


def test_test_set_of_any_design_warns_of_empty_column_and_rare_values(held_out_loader):
    assert not held_out_loader(EXTERNAL_FRAME).warnings
    frame = EXTERNAL_FRAME.assign(age=np.nan)
    frame.loc[0, ["creatinine", "site"]] = 11.5, "Bern"
    table = held_out_loader(frame)
    assert len(table.y) == 180
    for pattern in ("Every value of 'age' is missing", "'creatinine' far", "levels of 'site'"):
        assert any(pattern in warning for warning in table.warnings)


def test_temporal_validation_accepts_calendar_year_and_site_attribute():
    frame = DEVELOPMENT_FRAME.assign(year=2000 + np.arange(120) // 6, wave=np.arange(120) // 30)
    frame["region"] = frame["wave"].map(dict(enumerate(["east", "west", "north", "north"])))
    assert load_table(frame, test={"by": "wave", "from": 2}).test_mask.sum() == 60

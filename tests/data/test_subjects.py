"""Identifier columns, repeated subjects and duplicate records."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from sklearn.datasets import make_classification

from bench.errors import InputError
from support.clinic_table import (
    collect_data_errors,
    init_and_load,
    load_table,
    make_mixed_type_frame,
    make_noise_frame,
)

RNG = np.random.default_rng(0)
FRAME = make_mixed_type_frame(120)
FEATURES = list(FRAME.columns.drop("outcome"))
SUBJECT_INDICES = np.repeat(np.arange(30), 4)
VISIT_INDICES = np.tile(np.arange(4), 30)

IDENTIFIERS = {
    "id": np.arange(120),
    "Unnamed: 0": RNG.permutation(400)[:120],
    "STUDYID": RNG.permutation(9000)[:120],
    "counter": np.arange(500, 620),
    "shuffled": RNG.permutation(120),
    "phone": [f"07{number}" for number in RNG.integers(10**8, 10**9, 120)],
    "health number": [
        f"{a} {b} {c}" for a, b, c in RNG.integers([400, 100, 1000], [440, 999, 9999], (120, 3))
    ],
    "barcode": [f"{code:x}z" for code in RNG.integers(2**40, 2**41, 120)],
}
MEASUREMENTS = {
    "x1": RNG.permutation(20_000)[:120],
    "platelets": RNG.integers(100, 500, 120) * 1000,
    "sorted count": np.sort(RNG.permutation(90_000)[:120]),
    "read_depth": RNG.integers(20_000_000, 90_000_000, 120),
    "LVID": RNG.integers(35, 70, 120),
    "Chlorid": RNG.integers(90, 115, 120),
    "red cells": RNG.integers(3000, 6000, 120) * 1000,
    "uric acid": RNG.integers(150, 500, 120),
    "lipid": RNG.integers(150, 500, 120),
    "PT index": RNG.integers(60, 120, 120),
    "ID2": RNG.normal(size=120),
    "patient_age": RNG.integers(20, 90, 120),
    "admission_type_id": RNG.integers(1, 9, 120),
    "admission number": RNG.integers(1, 9, 120),
    "case": RNG.integers(0, 2, 120),
    "born": [int(f"{1900 + n}0214") for n in range(120)],
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_identifier_is_excluded_unless_declared_categorical(name):
    frame = FRAME.assign(**{name: IDENTIFIERS[name]})
    table = load_table(frame)
    assert list(table.X.columns) == FEATURES
    assert any(repr(name) in note for note in table.notes)
    assert name in load_table(frame, categorical=[name]).X


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurement_is_not_detected_as_identifier(name):
    column = load_table(FRAME.assign(**{name: MEASUREMENTS[name]})).X[name]
    assert column.dtype == float or column.nunique() < 10


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", SUBJECT_INDICES + 100),
        ("MRN", [f"{p:06}" for p in SUBJECT_INDICES]),
        ("name", [f"{'abcdef'[p % 6]} {'vwxyz'[p // 6]}" for p in SUBJECT_INDICES]),
        *(
            (
                "recording",
                [form.format(p, v) for p, v in zip(SUBJECT_INDICES, VISIT_INDICES, strict=True)],
            )
            for form in (
                "S{:02}_{}",
                "ph_R01_S{:02}_{}",
                "S{}v{}",
                "S{}_2020-0{}-15",
                "a_S{}_{}.wav",
            )
        ),
    ],
)
def test_repeated_identifier_requires_group(name, values):
    frame = FRAME.assign(**{name: values})
    for options in ({}, {"drop": [name]}):
        with pytest.raises(InputError, match=f"'{name}' repeats") as exception_info:
            load_table(frame, **options)
    assert load_table(frame, group="none").groups is None
    suggested_options = YAML(typ="safe").load(str(exception_info.value).split("`")[1])
    table = load_table(frame, **suggested_options)
    assert list(table.groups) == list(SUBJECT_INDICES)
    assert list(table.X.columns) == FEATURES


def test_unnamed_index_column_is_excluded(tmp_path):
    FRAME.set_axis(RNG.permutation(100_000)[:120]).to_csv(tmp_path / "t.csv")
    assert list(load_table(tmp_path / "t.csv").X.columns) == FEATURES


def test_identifier_shared_prefix_creates_no_groups():
    assert load_table(FRAME.assign(id=[f"KD-{n:03}" for n in range(120)])).groups is None


def test_repeated_identifier_in_dataframe_index_raises():
    with pytest.raises(InputError, match="'patient' repeats"):
        load_table(FRAME.assign(patient=SUBJECT_INDICES).set_index("patient"))


def test_group_splitting_subject_raises():
    frame = FRAME.assign(visit_id=range(120), patient_id=SUBJECT_INDICES)
    assert "Add 'patient_id' to `group`" in collect_data_errors(frame, group="visit_id")[0]
    assert list(load_table(frame, group=["visit_id", "patient_id"]).groups) == list(SUBJECT_INDICES)


def test_group_ignores_case_and_missing_values_form_singletons():
    table = load_table(FRAME.head(5).assign(who=["a1", None, "A1 ", None, "b2"]), group="who")
    assert list(table.groups) == [0, 1, 0, 2, 3]


def test_group_pattern_unmatched_row_raises():
    frame = FRAME.head(3).assign(who=["S1_a", "S1_b", "other"])
    with pytest.raises(InputError, match="does not match 'other'"):
        load_table(frame, group={"column": "who", "pattern": r"S\d"})


def make_visit_frame(seed=0, subject_count=40):
    """Return subject indices and three visits per subject; only sex and age are constant."""
    rng = np.random.default_rng(seed)
    subject_indices = np.repeat(np.arange(subject_count), 3)
    return subject_indices, pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], subject_count)[subject_indices],
            "age": rng.integers(20, 90, subject_count)[subject_indices],
            "pulse": rng.integers(50, 110, len(subject_indices)),
            "outcome": rng.choice(["yes", "no"], len(subject_indices)),
        }
    )


@pytest.mark.parametrize("name", ["Patient ID", "Ref"])
def test_identifier_on_first_row_only_is_forward_filled(name):
    subject_indices, frame = make_visit_frame()
    codes = pd.Series([f"P{n:03}" for n in subject_indices])
    frame.insert(0, name, codes.mask(codes.duplicated()))
    frame.loc[3, "outcome"] = None  # Excludes the row with the second subject's identifier.
    with pytest.raises(InputError, match=f"'{name}' is written once.*`group: '{name}'`"):
        load_table(frame)
    assert list(load_table(frame, group=name).groups) == list(np.delete(subject_indices, 3))
    assert load_table(frame, group="none").groups is None


def test_missing_identifiers_and_free_text_skip_forward_fill():
    ids = pd.Series(np.arange(120.0) + 700).mask(np.arange(120) % 40 == 7)
    remarks = pd.Series([f"seen in room {n} today" for n in range(120)]).mask(VISIT_INDICES > 0)
    assert load_table(FRAME.assign(mrn=ids, remark=remarks)).groups is None


@pytest.mark.parametrize("name", ["HN", "UR", "Unit No", "Fallnr", "pt"])
@pytest.mark.parametrize("seed", range(3))
def test_subject_identifier_under_any_name_is_detected(name, seed):
    subject_indices, frame = make_visit_frame(seed)
    rng = np.random.default_rng(seed)
    frame[name] = rng.choice(np.arange(1000, 9999), 40, replace=False)[subject_indices]
    frame = frame.sample(frac=1, random_state=seed)
    with pytest.raises(InputError, match=f"'{name}' repeats in rows that are similar"):
        load_table(frame)
    table = load_table(frame, group=name)
    assert name not in table.X and len(set(table.groups)) == 40


@pytest.mark.parametrize("row_count", [60, 300, 1500])
@pytest.mark.parametrize("seed", range(5))
def test_repeated_or_dependent_measurements_give_no_identifier(row_count, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 90, row_count)
    height = rng.integers(150, 200, row_count)
    pack_years = rng.integers(1, 80, row_count) * (rng.random(row_count) < 0.3)
    frame = pd.DataFrame(
        {
            "age": age,
            "born": 2020 - age,
            "band": [f"{years // 10}0s" for years in age],
            "height": height,
            "inches": (height / 2.54).round(1),
            "pack years": pack_years,
            "tobacco": np.where(pack_years, rng.choice(["pipe", "cigarette"], row_count), "never"),
            "platelets": rng.integers(100, 500, row_count),
            "outcome": np.where(age > 60, "yes", "no"),
        }
    )
    frame_with_duplicates = pd.concat([frame, frame.head(row_count // 2)])
    assert not load_table(frame_with_duplicates, allow=["age", "born", "band"]).private_columns
    assert list(load_table(frame_with_duplicates, allow=["age", "born", "band"]).X) == list(
        frame.columns.drop("outcome")
    )


def test_shared_age_is_not_detected_as_identifier():
    assert "age" in load_table(make_visit_frame(subject_count=100)[1]).X


def test_rows_equal_by_chance_or_missingness_stay_ungrouped():
    rng = np.random.default_rng(0)
    low_cardinality_frame = pd.DataFrame(rng.integers(0, 12, (400, 3))).add_prefix("x")
    sparse_frame = (
        pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x").assign(sex=["f", "m"] * 200)
    )
    sparse_frame.iloc[:20, :12] = np.nan
    for frame in (low_cardinality_frame, sparse_frame):
        table = load_table(frame.assign(outcome=rng.choice(["yes", "no"], 400)))
        assert table.groups is None
        assert "exact duplicate" in " ".join(table.warnings)


def make_repeated_noise_frame(seed, subject_count=60):
    """Return subject indices and five similar rows per subject with one random outcome."""
    rng = np.random.default_rng(seed)
    subject_indices = np.repeat(np.arange(subject_count), 5)
    return subject_indices, pd.DataFrame(
        {
            "height": rng.normal(170, 9, subject_count).round()[subject_indices],
            "weight": (
                rng.normal(75, 12, subject_count)[subject_indices]
                + rng.normal(size=len(subject_indices))
            ).round(1),
            "outcome": rng.permutation(np.resize(["yes", "no"], subject_count))[subject_indices],
        }
    )


IDENTIFIER_FORMATS = {
    "hash": lambda n: hashlib.sha1(str(n).encode()).hexdigest()[:10],
    "serial": lambda n: f"K{n:03}",
    "short number": lambda n: n + 1,
    "long number": lambda n: 40_000 + n * 7919 % 50_000,
    "initials": lambda n: "ABCDEFGH"[n % 8] + "." + "KLMNOPQR"[n // 8],
    "date of birth": lambda n: str(np.datetime64(int(n) * 7919 % 20_000 - 10_958, "D")),
}


@pytest.mark.parametrize("identifier_format", IDENTIFIER_FORMATS)
def test_identifier_in_any_format_is_detected_despite_other_group(identifier_format, tmp_path):
    subject_indices, frame = make_repeated_noise_frame(0)
    frame = frame.assign(
        q7=list(map(IDENTIFIER_FORMATS[identifier_format], subject_indices)),
        visit_no=np.tile(np.arange(5), 60),
    )
    assert "'q7' repeats" in collect_data_errors(frame, group="visit_no")[0]
    suite, table = init_and_load(frame, tmp_path)
    assert (suite["datasets"][0]["group"], list(table.groups)) == ("q7", list(subject_indices))


@pytest.mark.parametrize("identifier_format", ["hash", "serial", "initials"])
@pytest.mark.parametrize("dataset_options", [{"group": "none"}, {}, {"group": "ward"}])
def test_identifier_values_stay_out_of_schema_and_messages(identifier_format, dataset_options):
    subject_indices, frame = make_repeated_noise_frame(0)
    frame = frame.assign(
        q7=list(map(IDENTIFIER_FORMATS[identifier_format], subject_indices)),
        ward=[f"w{n % 3}" for n in subject_indices],
    )
    table = load_table(frame, allow="q7", **dataset_options)
    stored_text = table.schema.model_dump_json() + " ".join(table.notes + table.warnings)
    assert "q7" in table.private_columns and not any(
        identifier in stored_text for identifier in frame["q7"]
    )


def test_site_groups_do_not_count_as_subjects():
    table = load_table(
        make_noise_frame().assign(hospital=np.resize(list("abc"), 200)), group="hospital"
    )
    assert not table.groups_are_subjects
    assert load_table(FRAME.assign(patient=SUBJECT_INDICES), group="patient").groups_are_subjects


def test_shared_codes_and_stages_give_no_identifier():
    rng = np.random.default_rng(1)
    town = rng.integers(0, 40, 200)
    frame = make_noise_frame().assign(
        diagnosis=[f"C{n:02}" for n in rng.integers(10, 50, 200)],
        tnm=[f"T{t}N{n}M{m}" for t, n, m in rng.integers(0, [5, 4, 2], (200, 3))],
        town=[f"town {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in town],
        region=[f"region {'nsew'[n * 7 % 4]}" for n in town],
    )
    table = load_table(frame)
    assert (table.X.shape[1], table.groups, table.private_columns) == (6, None, ())


def test_unique_hashes_give_identifier_without_groups():
    table = load_table(
        make_noise_frame(3000).assign(
            **{"Patient ID": list(map(IDENTIFIER_FORMATS["hash"], range(3000)))}
        )
    )
    assert (table.unused_columns, table.groups) == ({"identifiers": ("Patient ID",)}, None)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("flip_probability", [0.02, 0.1])
def test_duplicate_detection_frequent_symptom_pattern_is_ignored(seed, flip_probability):
    rng = np.random.default_rng(seed)
    is_ill = rng.random(500) < 0.2
    symptoms = rng.random((500, 14)) < np.where(is_ill, 1 - flip_probability, 0.2)[:, None]
    frame = pd.DataFrame(symptoms.astype(int)).add_prefix("s").assign(outcome=is_ill)
    groups = load_table(frame).groups
    assert groups is None or np.bincount(groups).max() <= 5


def make_duplicated_frame(transform, row_count=120, seed=0):
    """Return a noise dataset followed by a transformed duplicate of each row."""
    rng = np.random.default_rng(seed)
    labs = {
        name: rng.lognormal(4, 0.3, row_count).round(2) for name in ("alt", "ast", "ggt", "alp")
    }
    frame = make_noise_frame(row_count, seed).assign(**labs, exported="2024-01-05")
    return pd.concat([frame, transform(frame.copy(), rng)], ignore_index=True)


DUPLICATE_TRANSFORMS = {
    "exact": lambda frame, rng: frame,
    "another export date": lambda frame, rng: frame.assign(exported="2024-03-20"),
    "rounded": lambda frame, rng: frame.round({"alt": 1, "ast": 0, "ggt": 1, "alp": 0}),
    "a year older": lambda frame, rng: frame.assign(age=frame["age"] + 1),
    "a test not copied": lambda frame, rng: frame.assign(alt=np.nan),
    "one test repeated": lambda frame, rng: frame.assign(ggt=rng.permutation(frame["ggt"])),
}


@pytest.mark.parametrize("transform_name", DUPLICATE_TRANSFORMS)
@pytest.mark.parametrize("row_count", [120, 4000])
def test_duplicate_detection_near_duplicates_share_group(transform_name, row_count):
    groups = load_table(
        make_duplicated_frame(DUPLICATE_TRANSFORMS[transform_name], row_count)
    ).groups
    assert np.mean(groups[:row_count] == groups[row_count:]) > 0.95
    assert groups.max() > 0.9 * row_count


def test_duplicate_detection_narrow_table_concatenated_twice_is_grouped():
    groups = load_table(pd.concat([make_noise_frame(1500)] * 2)).groups
    assert (groups[:1500] == groups[1500:]).all()


def test_duplicate_detection_binary_rows_across_groups_share_group():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (150, 17))).add_prefix("q")
    frame = frame.rename(columns={"q16": "outcome"})
    duplicated_frame = pd.concat([frame.assign(batch="a"), frame.assign(batch="b")]).assign(
        visit=range(300)
    )
    groups = load_table(duplicated_frame, group="visit").groups
    assert (groups[:150] == groups[150:]).all()


@pytest.mark.parametrize("seed", range(10))
def test_duplicate_detection_correlated_features_give_no_groups(seed):
    rng = np.random.default_rng(seed)
    latent_factor = rng.normal(size=(600, 1))
    frame = pd.DataFrame((latent_factor + rng.normal(0, [0.01, 0.1, 0.5, 1, 1], (600, 5))).round(1))
    assert (
        load_table(
            frame.add_prefix("x").assign(outcome=latent_factor[:, 0] > rng.normal(size=600))
        ).groups
        is None
    )


@pytest.mark.parametrize("seed", range(10))
def test_duplicate_detection_linearly_dependent_columns_give_no_groups(seed):
    X, y = make_classification(120, 6, n_informative=3, flip_y=0.15, random_state=seed)
    assert load_table(pd.DataFrame(X).add_prefix("x").assign(outcome=y), allow="*").groups is None


@pytest.mark.parametrize("case_name", ["hash", "short number", "rounded", "another export date"])
def test_init_noise_with_repeated_subjects_or_duplicates_scores_at_chance(case_name, project, cli):
    if case_name in IDENTIFIER_FORMATS:
        subject_indices, frame = make_repeated_noise_frame(1, subject_count=64)
        project.write_dataset(
            frame.assign(q7=list(map(IDENTIFIER_FORMATS[case_name], subject_indices)))
        )
    else:
        project.write_dataset(make_duplicated_frame(DUPLICATE_TRANSFORMS[case_name], 200))
    assert cli("init", "clinic.csv", "--target", "outcome", "-o", "first.yaml")[0] == 0
    dataset_entry = YAML(typ="safe").load(project.directory / "first.yaml")["datasets"][0]

    def compute_auc(**dataset_options):
        scores = project.run_suite(
            datasets=[dataset_entry | dataset_options], classifiers=["decision_tree"]
        ).scores
        return scores.loc[scores["metric"] == "roc_auc", "value"].mean()

    assert compute_auc() == pytest.approx(0.5, abs=0.13)
    assert compute_auc(group="none", allow="*") > 0.7

import re

import numpy as np
import pandas as pd
import pytest

from bench.data.loading import read_table
from bench.data.options import TableOptions
from bench.errors import InputError
from bench_plugins.datasets import _checkups, _egfr, clinical
from bench_plugins.datasets._tables import DATA_DIRECTORY
from bench_plugins.datasets.stages import EgfrStages, NhanesStages, SimulatedStages


def load_dataset(dataset, **options):
    return read_table(dataset.load(), TableOptions(**dataset.options | options), dataset.derive)


@pytest.mark.parametrize(
    ("dataset", "feature_count", "class_counts", "positive_class", "missing_count"),
    [
        (clinical.UciCkd(), 24, [150, 250], "ckd", 1012),
        (clinical.Haberman(), 3, [225, 81], "positive", 0),
        (clinical.BreastCancer(), 30, [357, 212], "malignant", 0),
        (clinical.Hepatitis(), 19, [123, 32], "1", 167 + 1),
        (clinical.Spectf(), 44, [55, 212], "1", 0),
        (clinical.Hypothyroid(), 25, [3012, 151], "hypothyroid", 5329),
        (clinical.HeartCleveland(), 13, [160, 137], "1", 0),
        (clinical.MammographicMass(), 4, [427, 403], "1", 0),
        (clinical.Dermatology(), 34, [111, 71, 60, 48, 48, 20], None, 0),
    ],
)
def test_builtin_dataset_matches_published_counts(
    dataset, feature_count, class_counts, positive_class, missing_count
):
    tabular_data = load_dataset(dataset)
    assert (tabular_data.X.shape[1], list(tabular_data.class_counts.values())) == (
        feature_count,
        class_counts,
    )
    assert (tabular_data.positive, tabular_data.X.isna().to_numpy().sum()) == (
        positive_class,
        missing_count,
    )


def test_credits_list_every_bundled_file():
    credits_text = (DATA_DIRECTORY / "CREDITS.md").read_text(encoding="utf-8")
    credited_files = set(re.findall(r"^\| `(.+?)` \|", credits_text, re.MULTILINE))
    assert credited_files == {file.name for file in DATA_DIRECTORY.iterdir()} - {"CREDITS.md"}


def test_run_withdrawn_dataset_reports_reason_and_alternative(project, cli):
    status, _, stderr = cli("run", project.write_suite(datasets=["pima"]))
    assert status == 2 and "withdrawn" in stderr and "heart_cleveland" in stderr


def test_nhefs_missing_code_loads_as_missing():
    tabular_data = load_dataset(clinical.Nhefs())
    raw_frame = pd.read_csv(clinical.Nhefs().load())
    assert tabular_data.class_counts == {"0": 1311, "1": 318} and "seqn" not in tabular_data.X
    for name in ("hbp", "diabetes", "hbpmed", "birthcontrol"):
        np.testing.assert_array_equal(tabular_data.X[name].isna(), raw_frame[name] == 2)
    assert tabular_data.X["exercise"].nunique() == 3


def test_nhanes_stages_use_standardized_creatinine():
    tabular_data = load_dataset(NhanesStages())
    raw_frame = pd.read_csv(DATA_DIRECTORY / "nhanes_1999_2000.csv.gz")
    # The raw values have one decimal, which shows that the file is not yet calibrated.
    np.testing.assert_allclose(
        raw_frame["creatinine_mg_dl"], raw_frame["creatinine_mg_dl"].round(1)
    )
    creatinine = 1.013 * raw_frame["creatinine_mg_dl"] + 0.147
    is_female = raw_frame["sex"] == "female"
    np.testing.assert_allclose(tabular_data.X["creatinine_mg_dl"], creatinine)
    ratio = creatinine / np.where(is_female, 0.7, 0.9)
    egfr = 142 * ratio.clip(upper=1) ** np.where(is_female, -0.241, -0.302)
    egfr *= ratio.clip(lower=1) ** -1.2 * 0.9938 ** raw_frame["age"] * np.where(is_female, 1.012, 1)
    np.testing.assert_array_equal(5 - np.digitize(egfr, [15, 30, 45, 60, 90]), tabular_data.y)
    assert list(tabular_data.class_counts.values()) == [2475, 1274, 227, 73, 16, 21]
    assert tabular_data.X.shape[1] == 11


def test_uci_ckd_has_declared_types_and_survives_csv_round_trip(tmp_path):
    tabular_data = load_dataset(clinical.UciCkd())
    assert (tabular_data.X.dtypes == "category").sum() == 13
    assert len(tabular_data.X.dropna()) == 158
    exported_frame = tabular_data.X.astype(dict.fromkeys(["sg", "al", "su"], float))
    exported_frame["class"] = np.array(["ckd\t", "notckd"])[tabular_data.y]
    exported_frame.to_csv(tmp_path / "copy.csv", index_label="id", na_rep="\t?")
    options = TableOptions(target="class", positive="ckd", categorical=["sg"])
    pd.testing.assert_frame_equal(read_table(tmp_path / "copy.csv", options).X, tabular_data.X)


def test_covid_testing_groups_subjects_and_excludes_leaking_columns():
    tabular_data = load_dataset(clinical.CovidTesting())
    assert tabular_data.class_counts == {"negative": 14358, "positive": 865}
    assert not {"ct_result", "subject_id"} & set(tabular_data.X.columns)
    raw_frame = pd.read_csv(clinical.CovidTesting().load()).iloc[tabular_data.source_row_indices]
    assert (
        pd.Series(tabular_data.groups).groupby(raw_frame["subject_id"].to_numpy()).nunique() == 1
    ).all()
    assert len(set(tabular_data.groups)) == raw_frame["subject_id"].nunique()


def test_egfr_equations_match_reference_values():
    creatinine = np.array([1.0, 1.4, 0.6])
    age = np.array([50, 60, 40])
    is_female = np.array([0, 1, 1])
    for formula, expected, expected_with_race_factor in [
        ("mdrd_186", [84.1, 40.8, 117.7], 101.7),
        ("mdrd_175", [79.1, 38.4, 110.7], 95.9),
    ]:
        np.testing.assert_allclose(
            _egfr.compute_mdrd(formula, creatinine, age, is_female), expected, atol=0.1
        )
        egfr = _egfr.compute_mdrd(formula, creatinine, age, is_female, True)
        assert egfr[0] == pytest.approx(expected_with_race_factor, abs=0.1)
    egfr = _egfr.compute_ckd_epi_2021(creatinine, age, is_female)
    np.testing.assert_allclose(egfr, [91.7, 43.1, 116.3], atol=0.1)


def test_stage_codes_boundary_value_gets_milder_stage():
    egfr = np.array([90, 89.99, 60, 45, 30, 15, 14.99, np.nan])
    assert list(_egfr.compute_stage_codes(egfr)) == [0, 1, 1, 2, 3, 4, 5, -1]


@pytest.fixture
def load_stages(tmp_path):
    def load_with_overrides(params=None, options=None, **columns):
        default_columns = {
            "Creatinine": [0.7, 1.0, 1.4, 6.0, 1.0, 0.5, 0],
            "Age": [40, 50, 60, 70, 50, 9, 50],
            "Sex": ["M", "m", "F", "F", None, "M", "M"],
        }
        pd.DataFrame(default_columns | columns).to_csv(tmp_path / "t.csv", index=False)
        tabular_data = load_dataset(
            EgfrStages(path=tmp_path / "t.csv", **params or {}), **options or {}
        )
        return [tabular_data.classes[code] for code in tabular_data.y], tabular_data

    return load_with_overrides


def test_egfr_stages_exclude_children_and_incomplete_rows(load_stages):
    stages, tabular_data = load_stages(options={"drop": ["creatinine"]})
    assert stages == ["1", "1", "3B", "5"]
    assert (tabular_data.ordered, list(tabular_data.X.columns)) == (True, ["Age", "Sex"])
    assert tabular_data.exclusions == ("3 rows without a label",)


def test_egfr_stages_mdrd_requires_explicit_constant(load_stages):
    # The second row has an eGFR of 94 under mdrd_186 and 89 under mdrd_175.
    creatinine = [0.7, 0.905, 1.4, 6.0, 1.0, 0.5, 0]
    assert load_stages({"formula": "mdrd_186"}, Creatinine=creatinine)[0] == ["1", "1", "3B", "5"]
    assert load_stages({"formula": "mdrd_175"}, Creatinine=creatinine)[0] == ["1", "2", "3B", "5"]
    with pytest.raises(ValueError, match=r"mdrd_175.*mdrd_186"):
        load_stages({"formula": "mdrd"})
    with pytest.raises(InputError, match="no race factor"):
        EgfrStages(path="t.csv", race="race").check()


def test_egfr_stages_convert_micromoles_and_reject_wrong_unit(load_stages):
    creatinine_umol_l = [62, 88, 124, 530, 88, 44, 0]
    assert load_stages({"unit": "umol/L"}, Creatinine=creatinine_umol_l)[0] == load_stages()[0]
    with pytest.raises(InputError, match="not plausible in mg/dL"):
        load_stages(Creatinine=creatinine_umol_l)
    with pytest.raises(InputError, match="not plausible in umol/L"):
        load_stages({"unit": "umol/L"})


def test_egfr_stages_missing_code_raises_unless_declared(load_stages):
    creatinine = [0.7, 1.2, 1.4, 999, 1.0, 0.5, 0]
    with pytest.raises(InputError, match="`missing`"):
        load_stages(Creatinine=creatinine)
    assert load_stages(options={"missing": [999]}, Creatinine=creatinine)[0] == ["1", "2", "3B"]


def test_egfr_stages_coded_sex_requires_female_parameter(load_stages):
    sex_codes = [1, 1, 2, 2, None, 1, 1]
    with pytest.raises(InputError, match="`female`"):
        load_stages(Sex=sex_codes)
    assert load_stages({"female": 2}, Sex=sex_codes)[0] == load_stages()[0]


def test_egfr_stages_age_in_days_raises(load_stages):
    with pytest.raises(InputError, match="an age in years"):
        load_stages(Age=[20_000] * 7)


def test_checkup_level_counts_sum_to_stage_sizes():
    assert _checkups.LEVEL_COUNTS
    for level_counts in _checkups.LEVEL_COUNTS.values():
        np.testing.assert_array_equal(
            np.sum(list(level_counts.values()), axis=0), _checkups.STAGE_SIZES
        )


def test_simulated_stages_match_formula_and_published_marginals():
    tabular_data = load_dataset(SimulatedStages())
    assert list(tabular_data.class_counts.values()) == [49_378, 77_018, 6_964, 887, 209, 439]
    X = tabular_data.X
    egfr = 186 * X["creatinine"] ** -1.154 * X["age"] ** -0.203
    egfr *= np.where(X["sex"] == "female", 0.742, 1)
    np.testing.assert_array_equal(5 - np.digitize(egfr, [15, 30, 45, 60, 90]), tabular_data.y)
    # The study's overall means and standard deviations, which are not inputs to the simulation.
    published_moments = {
        "age": (60.87, 8),
        "creatinine": (0.92, 0.55),
        "triglyceride": (133.14, 81.97),
    }
    for name, (mean, standard_deviation) in published_moments.items():
        assert X[name].mean() == pytest.approx(mean, rel=0.03)
        assert X[name].std() == pytest.approx(standard_deviation, rel=0.1)
    assert (X["income_decile"] == "10").mean() == pytest.approx(28_315 / 134_895, abs=0.005)


def test_simulated_stages_depend_only_on_seed():
    frame, same_seed_frame, other_seed_frame = (
        SimulatedStages(rows=500, seed=seed).load() for seed in (0, 0, 1)
    )
    assert (len(frame), frame.equals(same_seed_frame), frame.equals(other_seed_frame)) == (
        500,
        True,
        False,
    )

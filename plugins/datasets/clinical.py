"""Real datasets bundled with the package. tables/CREDITS.md gives their licences."""

from typing import override

import pandas as pd

import bench
from bench_plugins.datasets._tables import DATA_DIRECTORY, BundledDataset


class UciCkd(BundledDataset):
    """Chronic kidney disease (UCI): 400 patients, 250 with the disease, many missing values."""

    name = "uci_ckd"
    title = "the UCI chronic kidney disease table"
    citation = (
        "Rubini L, Soundarapandian P, Eswaran P (2015). Chronic Kidney Disease. "
        "UCI Machine Learning Repository. doi:10.24432/C5G020."
    )
    options = {"target": "class", "positive": "ckd"}
    file_name = "chronic_kidney_disease.arff"


class Haberman(BundledDataset):
    """Death within five years of breast cancer surgery: 306 rows, 81 positive."""

    name = "haberman"
    title = "Haberman's survival table"
    citation = (
        "Haberman SJ (1976). Generalized residuals for log-linear models. Proceedings of the "
        "9th International Biometrics Conference, 104-122."
    )
    options = {"target": "Class", "positive": "positive"}
    file_name = "haberman.dat"


class BreastCancer(bench.Dataset):
    """Wisconsin diagnostic breast cancer: 569 biopsies, 212 malignant."""

    name = "breast_cancer"
    title = "the Wisconsin diagnostic breast cancer table"
    citation = (
        "Street WN, Wolberg WH, Mangasarian OL (1993). Nuclear feature extraction for breast "
        "tumor diagnosis. Proceedings of SPIE 1905, 861-870."
    )
    requires = ("sklearn",)
    options = {"target": "diagnosis", "positive": "malignant"}

    @override
    def load(self) -> pd.DataFrame:
        from sklearn.datasets import load_breast_cancer

        bunch = load_breast_cancer(as_frame=True)
        return bunch.data.assign(diagnosis=bunch.target_names[bunch.target])


class CovidTesting(BundledDataset):
    """COVID-19 tests at a children's hospital: 15,223 rows, 865 positive, split by patient."""

    name = "covid_testing"
    title = "the COVID-19 testing table of the Children's Hospital of Philadelphia"
    citation = (
        "Obstfeld AE. covid_testing. In: Higgins P (2022). medicaldata: Data Package for Medical "
        "Datasets. R package."
    )
    options = {
        "target": "result",
        "positive": "positive",
        "drop_classes": ["invalid"],
        # The result is derived from the cycle threshold, so that column leaks the target.
        "drop": ["ct_result"],
        "group": "subject_id",
        # One specimen is recorded as taking seven years to reach the laboratory.
        "plausible": {"col_rec_tat": {"max": 9000}},
    }
    file_name = "covid_testing.csv.gz"


class Hepatitis(BundledDataset):
    """Death from hepatitis (UCI): 155 patients, 32 of whom died (class 1)."""

    name = "hepatitis"
    title = "the UCI hepatitis table"
    citation = "Gong G (1988). Hepatitis. UCI Machine Learning Repository. doi:10.24432/C5Q59J."
    # No living patient has a prothrombin value of 0.
    options = {"target": "class", "positive": "1", "missing": {"protime": [0]}}
    file_name = "hepatitis.csv.gz"


class Spectf(BundledDataset):
    """Cardiac SPECT images as 44 counts (UCI): 267 patients, 212 abnormal."""

    name = "spectf"
    title = "the UCI SPECTF heart table"
    citation = (
        "Cios K, Kurgan L, Goodenday L (2001). SPECTF Heart. UCI Machine Learning Repository. "
        "doi:10.24432/C5N015."
    )
    options = {"target": "diagnosis", "positive": "1"}
    file_name = "spectf.csv.gz"


class Hypothyroid(BundledDataset):
    """Hypothyroidism, from history and hormone tests (UCI): 3,163 rows, 151 positive."""

    name = "hypothyroid"
    title = "the Garvan Institute's hypothyroid table"
    citation = (
        "Quinlan R (1987). Thyroid Disease. UCI Machine Learning Repository. doi:10.24432/C5D010."
    )
    options = {"target": "class", "positive": "hypothyroid"}
    file_name = "hypothyroid.csv.gz"


class HeartCleveland(bench.Dataset):
    """Coronary disease at angiography (UCI, Cleveland): 297 patients, 137 with the disease."""

    name = "heart_cleveland"
    title = "the Cleveland heart disease table"
    citation = (
        "Janosi A, Steinbrunn W, Pfisterer M, Detrano R (1989). Heart Disease. "
        "UCI Machine Learning Repository. doi:10.24432/C52P4X."
    )
    options = {"target": "disease", "positive": "1", "categorical": ["Cp", "Restecg", "Thal"]}

    @override
    def load(self) -> pd.DataFrame:
        frame = pd.read_csv(DATA_DIRECTORY / "heart_cleveland.csv.gz")
        return frame.drop(columns="Num").assign(disease=(frame["Num"] > 0).astype(int))

    @override
    def definition(self) -> tuple[str, str]:
        return "Disease is any angiographic grade above 0.", ""


class MammographicMass(BundledDataset):
    """Malignancy of a mass on a mammogram (UCI): 830 masses, 403 malignant."""

    name = "mammographic_mass"
    title = "the UCI mammographic mass table"
    citation = (
        "Elter M (2007). Mammographic Mass. UCI Machine Learning Repository. doi:10.24432/C53K6Z."
    )
    options = {
        "target": "Severity",
        "positive": "1",
        # The radiologist's assessment of the target.
        "drop": ["BI-RADS"],
        "categorical": ["Shape", "Margin"],
    }
    file_name = "mammographic_mass.csv.gz"


class Dermatology(BundledDataset):
    """Six scaly skin diseases, from signs and biopsy (UCI): 358 patients; the rarest has 20."""

    name = "dermatology"
    title = "the UCI dermatology table"
    citation = (
        "Ilter N, Guvenir H (1998). Dermatology. UCI Machine Learning Repository. "
        "doi:10.24432/C5FK5P."
    )
    options = {"target": "Class"}
    file_name = "dermatology.csv.gz"


class Nhefs(BundledDataset):
    """Death by 1992 among US smokers seen in 1971 and 1982 (NHEFS): 1,629 people, 318 died."""

    name = "nhefs"
    title = "the smokers of the NHANES I Epidemiologic Follow-up Study"
    citation = (
        "National Center for Health Statistics. NHANES I Epidemiologic Follow-up Study, "
        "public-use files.\n"
        "Hernán MA, Robins JM (2020). Causal Inference: What If. Chapman & Hall/CRC."
    )
    options = {
        "target": "death",
        "positive": "1",
        "drop": ["seqn"],
        "categorical": ["marital", "alcoholtype"],
        # Missing-value codes from the extract's codebook.
        "missing": {
            "alcoholfreq": [5],
            "alcoholpy": [2],
            "birthcontrol": [2],
            "boweltrouble": [2],
            "diabetes": [2],
            "hbp": [2],
            "hbpmed": [2],
            "marital": [8],
            "pica": [2],
        },
    }
    file_name = "nhefs.csv.gz"

"""Six stages of kidney function, derived from creatinine, age and sex."""

from pathlib import Path
from typing import Literal, override

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

import bench
from bench_plugins.datasets import _checkups, _egfr
from bench_plugins.datasets._tables import DATA_DIRECTORY

TARGET = "egfr_stage"
MIN_ADULT_AGE = 18
# Disjoint ranges for the median creatinine of any adult population, including dialysis patients.
_PLAUSIBLE_MEDIAN_RANGES = {"mg/dL": (0.3, 20.0), "umol/L": (25.0, 1800.0)}
_FEMALE_LEVELS = {"f", "female", "woman", "w"}
_MALE_LEVELS = {"m", "male", "man"}


class EgfrStages(bench.Dataset):
    """Kidney stages 1 to 5 for your own table, from its creatinine, age and sex."""

    name = "egfr_stages"
    title = "a table staged by estimated glomerular filtration rate"
    options = {"target": TARGET, "order": _egfr.STAGES}

    path: Path = Field(description="The table, relative to the suite.")
    creatinine: str = Field("creatinine", description="The column of serum creatinine.")
    age: str = Field("age", description="The column of age in years.")
    sex: str = Field("sex", description="The column of sex.")
    female: str | int | bool | None = Field(
        None, description="The level of `sex` that means female, unless it is F or female."
    )
    unit: Literal["mg/dL", "umol/L"] = Field("mg/dL", description="The unit of creatinine.")
    formula: Literal["ckd_epi_2021", "mdrd_175", "mdrd_186"] = Field(
        "ckd_epi_2021", description="The equation that estimates the rate."
    )
    race: str | None = Field(None, description="The column for MDRD's race factor, if wanted.")
    black: str | int | bool = Field("black", description="The level of `race` that gets it.")

    @field_validator("formula", mode="before")
    @classmethod
    def _validate_formula(cls, formula: object) -> object:
        if formula == "mdrd":
            raise ValueError(
                "`mdrd` could mean two equations. Write mdrd_175 for standardised creatinine, "
                "which modern laboratories report. Write mdrd_186 for older assays, or to keep "
                "the stages that `mdrd` gave"
            )
        return formula

    @override
    def check(self) -> None:
        if self.race is not None and self.formula not in _egfr.MDRD_COEFFICIENTS:
            raise bench.InputError(
                f"{self.formula} has no race factor. Remove `race`, or set `formula` to mdrd_175 "
                "or mdrd_186.",
                key=("race",),
            )

    @override
    def load(self) -> Path:
        return self.path

    @override
    def derive(self, frame: pd.DataFrame) -> pd.DataFrame:
        if TARGET in map(str.casefold, frame.columns):
            raise bench.InputError(f"the table already has a column {TARGET!r}; rename it.")
        creatinine = self._read_creatinine(frame)
        age = self._read_age(frame)
        sex = self._read_levels(frame, "sex")
        is_female = self._is_female(sex)
        if self.formula == "ckd_epi_2021":
            egfr = _egfr.compute_ckd_epi_2021(creatinine, age, is_female)
        elif self.race is None:
            egfr = _egfr.compute_mdrd(self.formula, creatinine, age, is_female)
        else:
            is_black = _build_level_mask(self._read_levels(frame, "race"), self.black, "black")
            egfr = _egfr.compute_mdrd(self.formula, creatinine, age, is_female, is_black)
        codes = _egfr.compute_stage_codes(np.where(sex.isna(), np.nan, egfr))
        return frame.assign(**{TARGET: pd.Categorical.from_codes(codes, _egfr.STAGES)})

    @override
    def definition(self) -> tuple[str, str]:
        return _egfr.describe_outcome(self.formula, self.race is not None)

    def _get_column(self, frame: pd.DataFrame, parameter: str) -> pd.Series:
        requested_name = getattr(self, parameter)
        names_by_casefold = {name.casefold(): name for name in frame.columns}
        if (
            name := requested_name
            if requested_name in frame
            else names_by_casefold.get(requested_name.casefold())
        ) is None:
            raise bench.InputError(
                f"the table has no readable column {requested_name!r}. Set the parameter "
                f"`{parameter}` to one of: {', '.join(frame.columns[:50])}.",
                key=("params", parameter),
            )
        return frame[name]

    def _read_levels(self, frame: pd.DataFrame, parameter: str) -> pd.Series:
        column = self._get_column(frame, parameter).astype("category")
        return column.map(_normalize_level, na_action="ignore")

    def _read_numbers(self, frame: pd.DataFrame, parameter: str) -> np.ndarray:
        column = self._get_column(frame, parameter)
        try:
            return column.astype(float).to_numpy()
        except ValueError:
            raise bench.InputError(
                f"column {column.name!r} must hold numbers.", key=("params", parameter)
            ) from None

    def _read_creatinine(self, frame: pd.DataFrame) -> np.ndarray:
        """Return creatinine in mg/dL. Values of zero or less are treated as missing."""
        values = self._read_numbers(frame, "creatinine")
        values = np.where(values > 0, values, np.nan)
        median = pd.Series(values).median()
        (low, high) = _PLAUSIBLE_MEDIAN_RANGES[self.unit]
        if not low <= median <= high:
            raise bench.InputError(
                f"the median of {self.creatinine!r} is {median:g}, which is not plausible in "
                f"{self.unit} ({low:g} to {high:g}). `unit` may be mg/dL or umol/L.",
                key=("params", "unit"),
            )
        values = values / (_egfr.MICROMOL_PER_MG if self.unit == "umol/L" else 1)
        _validate_range(values, 0.02, 80, self.creatinine, f"creatinine in {self.unit}", "unit")
        return values

    def _read_age(self, frame: pd.DataFrame) -> np.ndarray:
        """Return age in years, with NaN below `MIN_ADULT_AGE`, where the equations are invalid."""
        values = self._read_numbers(frame, "age")
        _validate_range(values, 0, 125, self.age, "an age in years", "age")
        if not pd.Series(values).median() >= MIN_ADULT_AGE:
            raise bench.InputError(
                f"most of {self.age!r} is below {MIN_ADULT_AGE}. "
                "The equations need adults' ages in years.",
                key=("params", "age"),
            )
        return np.where(values >= MIN_ADULT_AGE, values, np.nan)

    def _is_female(self, sex: pd.Series) -> np.ndarray:
        levels = set(sex.dropna().unique())
        if self.female is None and levels <= _FEMALE_LEVELS | _MALE_LEVELS:
            return np.asarray(sex.isin(_FEMALE_LEVELS), dtype=bool)
        if self.female is None or len(levels) > 2:
            raise bench.InputError(
                f"column {self.sex!r} has the levels {sorted(levels)[:10]}. Set the parameter "
                "`female` to the one that means female, and list under `missing` any that mean "
                "neither sex.",
                key=("params", "female"),
            )
        return _build_level_mask(sex, self.female, "female")


class NhanesStages(bench.Dataset):
    """Kidney stages of 4,086 US adults (NHANES 1999-2000); the rarest stage has 16 rows."""

    name = "nhanes_stages"
    title = "NHANES 1999-2000, staged by estimated glomerular filtration rate"
    citation = (
        "Centers for Disease Control and Prevention, National Center for Health Statistics. "
        "National Health and Nutrition Examination Survey, 1999-2000."
    )
    options = {**EgfrStages.options, "drop": ["seqn"]}

    formula: Literal["ckd_epi_2021", "mdrd_175"] = Field(
        "ckd_epi_2021", description="The equation that estimates the rate."
    )

    @override
    def load(self) -> pd.DataFrame:
        path = DATA_DIRECTORY / "nhanes_1999_2000.csv.gz"
        creatinine_column = "creatinine_mg_dl"
        # The default parser rounds differently in pandas 2 and 3, which changes the dataset hash.
        frame = pd.read_csv(path, engine="pyarrow")
        # The file holds the survey's uncalibrated assay, which is biased low.
        frame[creatinine_column] = (1.013 * frame[creatinine_column] + 0.147).round(4)
        staging_params = {"path": path, "creatinine": creatinine_column, "formula": self.formula}
        return EgfrStages.model_validate(staging_params).derive(frame)

    @override
    def definition(self) -> tuple[str, str]:
        sentence, citation = _egfr.describe_outcome(self.formula)
        return (
            f"Creatinine was standardised as 1.013 times the survey's value plus 0.147 mg/dL. "
            f"{sentence}",
            "Selvin E, Manzi J, Stevens LA, et al. (2007). Calibration of serum creatinine in the "
            "National Health and Nutrition Examination Surveys (NHANES) 1988-1994, 1999-2004. "
            f"American Journal of Kidney Diseases 50, 918-926.\n{citation}",
        )


class SimulatedStages(bench.Dataset):
    """Simulated check-ups in six kidney stages, drawn from a study's published marginals."""

    name = "simulated_stages"
    title = "a table of kidney stages simulated from a study's published marginals"
    citation = (
        "Jeong B, Cho H, Kim J, et al. (2020). Comparison between statistical models and machine "
        "learning methods on classification for highly imbalanced multiclass kidney data. "
        "Diagnostics 10, 415."
    )
    simulated = True
    options = EgfrStages.options

    rows: int = Field(134_895, ge=100, le=5_000_000, description="How many rows to simulate.")
    seed: int = Field(0, ge=0, description="Another seed gives another table.")

    @override
    def load(self) -> pd.DataFrame:
        return _checkups.simulate_checkups(self.rows, self.seed, TARGET)

    @override
    def definition(self) -> tuple[str, str]:
        return _egfr.describe_outcome(_checkups.FORMULA)


def _normalize_level(value: object) -> str:
    return str(value).casefold().removesuffix(".0")


def _build_level_mask(column: pd.Series, level: object, parameter: str) -> np.ndarray:
    mask = np.asarray(column == _normalize_level(level), dtype=bool)
    if not mask.any():
        raise bench.InputError(
            f"column {column.name!r} has no level {level!r}.", key=("params", parameter)
        )
    return mask


def _validate_range(
    values: np.ndarray, low: float, high: float, column_name: str, quantity: str, parameter: str
) -> None:
    if invalid_count := int(((values < low) | (values > high)).sum()):
        raise bench.InputError(
            f"{invalid_count:,} of the values in {column_name!r} cannot be {quantity}. "
            "Convert any in another unit, and list codes such as 999 under `missing`.",
            key=("params", parameter),
        )

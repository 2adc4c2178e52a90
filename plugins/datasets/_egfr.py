"""Estimated glomerular filtration rate (eGFR), in mL/min/1.73 m², and its kidney stages."""

import numpy as np

STAGES = ["1", "2", "3A", "3B", "4", "5"]
LOWER_BOUNDS = np.array([90.0, 60.0, 45.0, 30.0, 15.0, 0.0])
MICROMOL_PER_MG = 88.4
# Each version's constant and its race factor.
MDRD_COEFFICIENTS = {"mdrd_175": (175, 1.212), "mdrd_186": (186, 1.210)}
_EQUATIONS = {
    "mdrd_175": (
        "the four-variable MDRD equation for standardised creatinine (constant 175)",
        "Levey AS, Coresh J, Greene T, et al. (2006). Using standardized serum creatinine values "
        "in the Modification of Diet in Renal Disease Study equation for estimating glomerular "
        "filtration rate. Annals of Internal Medicine 145, 247-254.",
    ),
    "mdrd_186": (
        "the four-variable MDRD equation for unstandardised creatinine (constant 186)",
        "Levey AS, Greene T, Kusek JW, Beck GJ (2000). A simplified equation to predict glomerular "
        "filtration rate from serum creatinine [abstract]. Journal of the American Society of "
        "Nephrology 11, 155A.",
    ),
    "ckd_epi_2021": (
        "the CKD-EPI 2021 creatinine equation",
        "Inker LA, Eneanya ND, Coresh J, et al. (2021). New creatinine- and cystatin C-based "
        "equations to estimate GFR without race. New England Journal of Medicine 385, 1737-1749.",
    ),
}


def describe_outcome(formula: str, with_race: bool = False) -> tuple[str, str]:
    """Return the sentence that defines the outcome under `formula`, and its citation."""
    equation, citation = _EQUATIONS[formula]
    if formula in MDRD_COEFFICIENTS:
        equation += f", {'with' if with_race else 'without'} its race factor"
    thresholds = ", ".join(f"{bound:g}" for bound in LOWER_BOUNDS[:-1])
    return (
        f"The outcome was derived from the estimated glomerular filtration rate, "
        f"cut at {thresholds} mL/min/1.73 m² "
        f"and calculated from creatinine, age and sex by {equation}.",
        citation,
    )


def compute_mdrd(
    formula: str,
    creatinine: np.ndarray,
    age: np.ndarray,
    is_female: np.ndarray,
    is_black: np.ndarray | bool = False,
) -> np.ndarray:
    """Return the eGFR by the four-variable MDRD equation `formula`. `creatinine` is in mg/dL."""
    constant, race_factor = MDRD_COEFFICIENTS[formula]
    factor = np.where(is_female, 0.742, 1.0) * np.where(is_black, race_factor, 1.0)
    return np.asarray(constant * creatinine**-1.154 * age**-0.203 * factor)


def compute_ckd_epi_2021(
    creatinine: np.ndarray, age: np.ndarray, is_female: np.ndarray
) -> np.ndarray:
    """Return the eGFR by the race-free equation (Inker et al., 2021). `creatinine` is in mg/dL."""
    ratio = creatinine / np.where(is_female, 0.7, 0.9)
    exponent = np.where(ratio < 1, np.where(is_female, -0.241, -0.302), -1.200)
    return np.asarray(142 * ratio**exponent * 0.9938**age * np.where(is_female, 1.012, 1.0))


def compute_stage_codes(egfr: np.ndarray) -> np.ndarray:
    """Return indices into `STAGES`, or -1 where `egfr` is NaN."""
    return np.where(np.isnan(egfr), -1, (egfr[:, None] < LOWER_BOUNDS).sum(axis=1))

"""Simulated health check-ups, from Table 3 of Jeong et al. (2020), a Korean kidney study.

Within a stage, columns are independent, except that creatinine, age and sex must yield that stage.
"""

import numpy as np
import pandas as pd

from bench_plugins.datasets import _egfr

FORMULA = "mdrd_186"
STAGE_SIZES = np.array([49_378, 77_018, 6_964, 887, 209, 439])

# Patients per stage. The study's income rows are offset by one; this order matches its totals.
LEVEL_COUNTS = {
    "income_decile": {
        "0": (227, 349, 55, 8, 4, 8),
        "1": (3321, 5622, 649, 78, 19, 25),
        "2": (3151, 4627, 463, 50, 19, 21),
        "3": (3715, 5095, 499, 63, 15, 18),
        "4": (3374, 4749, 427, 54, 9, 30),
        "5": (3877, 5338, 480, 52, 11, 35),
        "6": (4465, 5970, 548, 64, 20, 53),
        "7": (5054, 7082, 597, 74, 11, 30),
        "8": (5720, 8745, 815, 105, 23, 36),
        "9": (7027, 12284, 1049, 151, 42, 78),
        "10": (9447, 17157, 1382, 188, 36, 105),
    },
    "disability": {
        "normal": (49146, 76552, 6874, 861, 204, 430),
        "mild": (173, 350, 61, 19, 3, 0),
        "severe": (59, 116, 29, 7, 2, 9),
    },
    "sex": {
        "male": (28095, 44944, 3229, 488, 125, 237),
        "female": (21283, 32074, 3735, 399, 84, 202),
    },
    "smoking": {
        "no": (29766, 46724, 4857, 585, 133, 281),
        "past": (10538, 18580, 1393, 214, 54, 106),
        "current": (9074, 11714, 714, 88, 22, 52),
    },
}

# Decimal places, then each stage's mean and standard deviation.
# fmt: off
MOMENTS = {
    "age": (0, (58.75, 61.49, 67.5, 70.7, 69.06, 62.36), (6.67, 8.2, 8.29, 9.03, 8.91, 7.94)),
    "glucose": (0, (101.81, 102.45, 106.5, 113.19, 114.91, 106.52),
                (24.19, 23.69, 29.13, 39.61, 47.65, 30.7)),
    "bmi": (1, (23.77, 24.11, 24.56, 24.66, 24.17, 24.09), (2.93, 2.88, 3.01, 3.17, 3.53, 2.92)),
    "systolic": (0, (124.11, 124.59, 127.16, 128.45, 131.88, 130.11),
                 (14.41, 14.4, 15.43, 16.51, 18.23, 16.64)),
    "diastolic": (0, (76.86, 76.9, 77.01, 75.95, 77.03, 77.79),
                  (9.57, 9.43, 9.83, 10, 10.72, 9.93)),
    "creatinine": (1, (0.74, 0.96, 1.21, 1.65, 2.58, 8.2), (0.14, 0.15, 0.18, 0.27, 0.56, 5.17)),
    "gamma_gtp": (0, (37.91, 35.79, 33.84, 37.98, 31.73, 31.32),
                  (55.22, 45.42, 40.86, 53.29, 29.1, 29.53)),
    "hdl": (0, (54.49, 52.96, 50.89, 47.05, 47.33, 53.06), (15.75, 15.82, 16.4, 12.89, 14, 14.39)),
    "haemoglobin": (1, (14.08, 14.14, 13.55, 12.68, 11.49, 13.21),
                    (1.38, 1.43, 1.55, 1.69, 1.72, 1.97)),
    "ldl": (0, (116.19, 118.98, 116.08, 105.83, 101.01, 111.74),
            (34.99, 34.5, 37.08, 37.7, 33.05, 36.33)),
    "ast": (0, (26.34, 26.45, 26.58, 25.6, 23.33, 23.05), (15.07, 16.39, 13.09, 16.03, 11, 8.9)),
    "alt": (0, (24.74, 24.59, 23.42, 21.7, 18.85, 20.7),
            (18.19, 17.81, 15.96, 18.24, 12.85, 10.24)),
    "cholesterol": (0, (196.16, 198.24, 195.01, 184.52, 176.32, 190.56),
                    (36.48, 37.19, 40.87, 42.64, 39.99, 40.51)),
    "triglyceride": (0, (130.33, 133.9, 141.36, 160.87, 136.99, 128.22),
                     (83.11, 81.16, 79.96, 98.44, 61.22, 76.73)),
    "waist": (0, (81.26, 82.33, 83.81, 85.45, 84.33, 82.39), (8.15, 8.17, 8.38, 8.52, 9.68, 8.37)),
}
# fmt: on


def simulate_checkups(row_count: int, seed: int, target: str) -> pd.DataFrame:
    """Return `row_count` simulated check-ups, with the kidney stage in column `target`."""
    rng = np.random.default_rng(seed)
    cumulative_counts = np.rint(np.cumsum(STAGE_SIZES) * row_count / STAGE_SIZES.sum()).astype(int)
    stages = rng.permutation(
        np.repeat(np.arange(len(cumulative_counts)), np.diff(cumulative_counts, prepend=0))
    )

    frame = pd.DataFrame({name: _sample_categorical(name, stages, rng) for name in LEVEL_COUNTS})
    for name in MOMENTS:
        frame[name] = _sample_numeric(name, stages, rng)
    age = frame["age"].to_numpy()
    is_female = (frame["sex"] == "female").to_numpy()

    # Rejection sampling: redraw creatinine until the formula yields the row's stage.
    creatinine = frame["creatinine"].to_numpy(copy=True)
    rejected_indices = np.arange(row_count)
    while len(rejected_indices):
        creatinine[rejected_indices] = _sample_numeric("creatinine", stages[rejected_indices], rng)
        egfr = _egfr.compute_mdrd(
            FORMULA,
            creatinine[rejected_indices],
            age[rejected_indices],
            is_female[rejected_indices],
        )
        rejected_indices = rejected_indices[
            _egfr.compute_stage_codes(egfr) != stages[rejected_indices]
        ]
    frame["creatinine"] = creatinine
    frame[target] = pd.Categorical.from_codes(stages, _egfr.STAGES)
    return frame


def _sample_categorical(name: str, stages: np.ndarray, rng: np.random.Generator) -> pd.Categorical:
    cumulative_counts = np.cumsum(list(LEVEL_COUNTS[name].values()), axis=0).T[stages]
    codes = (rng.integers(cumulative_counts[:, -1])[:, None] >= cumulative_counts).sum(axis=1)
    return pd.Categorical.from_codes(codes, list(LEVEL_COUNTS[name]))


def _sample_numeric(name: str, stages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sample from a log-normal, since laboratory values are positive and right-skewed."""
    decimals, means, standard_deviations = MOMENTS[name]
    mean = np.array(means)[stages]
    variance = np.log1p((np.array(standard_deviations)[stages] / mean) ** 2)
    values = rng.lognormal(np.log(mean) - variance / 2, np.sqrt(variance))
    return np.asarray(np.maximum(values.round(decimals), 10.0**-decimals))

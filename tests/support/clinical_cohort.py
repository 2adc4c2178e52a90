"""A simulated cohort with a non-linear age effect, a skewed marker and an existing score."""

import numpy as np
import pandas as pd
from scipy.special import expit

DATASET = {"path": "clinic.csv", "target": "died"}
UNPENALIZED = {"use": "logistic", "params": {"alpha": 0}}


def make_cohort(row_count=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(20, 90, row_count).round(2),
            "crp": rng.lognormal(2, 0.8, row_count).round(3),
            "sex": rng.choice(["F", "M"], row_count),
            "pain": rng.choice(["none", "mild", "severe"], row_count),
            "ward": rng.choice([1, 2, 3], row_count),
        }
    )
    log_odds = (
        ((frame["age"] - 50) / 25) ** 2
        + 0.8 * np.log(frame["crp"])
        + 0.5 * (frame["sex"] == "M")
        + 0.7 * (frame["pain"] == "severe")
        - 3.5
    )
    frame["score"] = (2 * log_odds + rng.normal(10, 3, row_count)).round()
    frame["died"] = (rng.random(row_count) < expit(log_odds)).astype(int)
    return frame

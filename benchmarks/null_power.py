"""The power to detect a gain of about 0.04 in ROC AUC under default cross-validation.

`python benchmarks/null_power.py [TABLE_COUNT]`. The method adds nine times the training rows, drawn
from the population. Unlike in `null_simulation.py`, every fold trains on all of its rows.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from null_methods import DiagonalLda

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.synthetic_runs import SimulatedStudy, evaluate_studies

CLASS_COUNTS = (300, 100)
COLUMN_COUNT = 20
CLASS_SHIFT = 0.15
NEW_ROW_RATIO = 9
ALPHA = 0.05


def run_table(seed):
    study = SimulatedStudy(CLASS_COUNTS, seeds=[0, 1, 2], seed=seed)

    def draw_rows(y):
        return study.rng.standard_normal((len(y), COLUMN_COUNT)) + CLASS_SHIFT * y[:, None]

    X = draw_rows(study.y)
    for method, ratio in (("none", 0), ("new_rows", NEW_ROW_RATIO)):
        scores = []
        for split in study.splits:
            y = study.y[split.train_indices]
            new_y = np.tile(y, ratio)
            estimator = DiagonalLda().build(seed)
            estimator.fit(
                np.vstack([X[split.train_indices], draw_rows(new_y)]), np.append(y, new_y)
            )
            scores.append(estimator.predict_proba(X[split.test_indices]))
        study.add_combination(method, scores)
    return evaluate_studies(study)["verdicts"]


if __name__ == "__main__":
    table_count = int(sys.argv[1]) if sys.argv[1:] else 60
    verdicts = pd.concat(map(run_table, range(table_count)))
    print(f"{table_count} tables; mean gain {verdicts['diff'].mean():.3f}")
    for column in ("p", "p_nadeau_bengio"):
        detected_count = ((verdicts[column] < ALPHA) & (verdicts["diff"] > 0)).sum()
        print(f"{column} is below {ALPHA} in {detected_count}")

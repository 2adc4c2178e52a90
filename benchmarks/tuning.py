"""A tuned suite, report included, against nested GridSearchCV with an imbalanced-learn pipeline.

The reference uses the suite's inner folds, so deterministic combinations must score equally. It
divides the outer folds between two processes, which minimizes its wall time.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import measure_command, run_suite

FOLD_COUNT = 5
SEEDS = [0, 1]
SCORE_TOLERANCE = 1e-9
GRIDS = {
    "random_forest": {"n_estimators": [50, 100, 200], "max_depth": [4, None]},
    "lightgbm": {"n_estimators": [50, 100, 200], "max_depth": [3, -1]},
    "knn": {"n_neighbors": [3, 5, 9, 15, 25]},
}


def score_outer_fold(X, y, seed: int, fold: int, train, test) -> list:
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import Pipeline
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import StandardScaler

    from bench.seeds import SeedPurpose, derive_seed

    score_rows = []
    inner_cv = StratifiedKFold(
        3,
        shuffle=True,
        random_state=derive_seed(seed, fold, None, SeedPurpose.INNER_SPLITS),
    )
    estimators = {
        "random_forest": RandomForestClassifier(random_state=0),
        "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1),
        "knn": KNeighborsClassifier(),
    }
    for method, steps in {"none": [], "smote": [("smote", SMOTE(random_state=0))]}.items():
        for name, estimator in estimators.items():
            pipeline = Pipeline([("scale", StandardScaler()), *steps, ("model", estimator)])
            grid = {f"model__{key}": values for key, values in GRIDS[name].items()}
            search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=inner_cv)
            probabilities = search.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
            score_rows.append([method, name, seed, fold, roc_auc_score(y[test], probabilities)])
    return score_rows


def run_reference() -> None:
    from joblib import Parallel, delayed
    from sklearn.model_selection import StratifiedKFold

    table = pd.read_csv("table.csv")
    X = table.drop(columns="y").to_numpy()
    y = table["y"].to_numpy()
    fold_rows = Parallel(2)(
        delayed(score_outer_fold)(X, y, seed, fold, *split)
        for seed in SEEDS
        for fold, split in enumerate(
            StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed).split(X, y)
        )
    )
    score_rows = [row for rows in fold_rows for row in rows]
    Path("reference.json").write_text(json.dumps(score_rows))


def main(work_directory: Path) -> None:
    from sklearn.datasets import make_classification

    X, y = make_classification(600, 20, n_informative=6, weights=[0.8], flip_y=0.05, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(work_directory / "table.csv", index=False)
    suite = {
        "datasets": [{"path": "table.csv", "target": "y"}],
        "augmenters": ["smote"],
        "classifiers": [{"use": name, "tune": grid} for name, grid in GRIDS.items()],
        "cv": {"folds": FOLD_COUNT, "seeds": SEEDS},
    }
    cold_usage, cached_usage = (run_suite(work_directory, "suite", suite) for _ in range(2))
    reference_usage = measure_command(Path(__file__).resolve(), "reference", cwd=work_directory)
    for clock in ("wall", "cpu"):
        cold_seconds, cached_seconds, reference_seconds = (
            getattr(usage, f"{clock}_seconds")
            for usage in (cold_usage, cached_usage, reference_usage)
        )
        print(
            f"{clock}: nested GridSearchCV {reference_seconds:.1f} s; "
            f"bench run {cold_seconds:.1f} s, {reference_seconds / cold_seconds:.1f}x as fast; "
            f"unchanged {cached_seconds:.1f} s, {cached_seconds / reference_seconds:.1%} of it"
        )

    key_columns = ["augmenter", "classifier", "seed", "fold"]
    reference_rows = json.loads((work_directory / "reference.json").read_text())
    reference_scores = pd.DataFrame(reference_rows, columns=[*key_columns, "auc"])
    bench_scores = pd.read_csv(work_directory / "results/suite/scores.csv").query(
        "metric == 'roc_auc'"
    )
    paired_scores = bench_scores.merge(reference_scores, on=key_columns).query(
        "augmenter == 'none' and classifier != 'random_forest'"
    )
    match_counts = (
        ((paired_scores["value"] - paired_scores["auc"]).abs() < SCORE_TOLERANCE)
        .groupby(paired_scores["classifier"])
        .sum()
    )
    split_count = FOLD_COUNT * len(SEEDS)
    print(f"folds with the script's very score, of {split_count}: {match_counts.to_dict()}")


if __name__ == "__main__":
    if sys.argv[1:] == ["reference"]:
        run_reference()
    else:
        with tempfile.TemporaryDirectory() as temp_directory:
            main(Path(temp_directory))

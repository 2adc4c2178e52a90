"""Forward selection of 10 features among 30, against scikit-learn's selector on the same folds.

The reference runs in one process, which minimizes its CPU time.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import measure_command, run_suite

FOLD_COUNT = 5
SELECTED_FEATURE_COUNT = 10
TREE_PARAMS = {"max_depth": 3, "random_state": 0}


def run_reference() -> None:
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeClassifier

    from bench.seeds import SeedPurpose, derive_seed

    table = pd.read_csv("table.csv")
    selected_features = {}
    feature_names = table.columns.drop("y")
    y = table["y"].to_numpy()
    X = table[feature_names].to_numpy()
    outer_cv = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0)
    for fold, (train, test) in enumerate(outer_cv.split(X, y)):
        inner_seed = derive_seed(0, fold, None, SeedPurpose.INNER_SPLITS)
        inner_cv = StratifiedKFold(3, shuffle=True, random_state=inner_seed)
        estimators = {
            "logistic": LogisticRegression(),
            "knn": KNeighborsClassifier(),
            "decision_tree": DecisionTreeClassifier(**TREE_PARAMS),
        }
        for name, estimator in estimators.items():
            selector = SequentialFeatureSelector(
                estimator,
                n_features_to_select=SELECTED_FEATURE_COUNT,
                scoring="roc_auc",
                cv=inner_cv,
            )
            make_pipeline(selector, estimator).fit(X[train], y[train]).predict_proba(X[test])
            selected_features[f"{name} {fold}"] = list(feature_names[selector.get_support()])
    Path("reference.json").write_text(json.dumps(selected_features))


def main(work_directory: Path) -> None:
    from sklearn.datasets import make_classification

    X, y = make_classification(500, 30, n_informative=8, weights=[0.7], flip_y=0.05, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(work_directory / "table.csv", index=False)
    suite = {
        "datasets": [{"path": "table.csv", "target": "y"}],
        "preprocess": {
            "scale": "none",
            "select": {"direction": "forward", "features": SELECTED_FEATURE_COUNT},
        },
        "augmenters": [],
        "classifiers": ["logistic", "knn", {"use": "decision_tree", "params": TREE_PARAMS}],
        "cv": {"folds": FOLD_COUNT, "seeds": [0]},
    }
    bench_seconds = run_suite(work_directory, "suite", suite).cpu_seconds
    reference_seconds = measure_command(
        Path(__file__).resolve(), "reference", cwd=work_directory
    ).cpu_seconds
    print(f"SequentialFeatureSelector: {reference_seconds:.1f} s of CPU time")
    print(f"bench run: {bench_seconds:.1f} s, {reference_seconds / bench_seconds:.1f}x as fast")
    reference_features = json.loads((work_directory / "reference.json").read_text())
    selections = pd.read_csv(work_directory / "results/suite/choices.csv").query("step == 'select'")
    searches = selections.groupby(["classifier", "fold"])["choice"]
    match_count = sum(
        list(selected_features) == reference_features[f"{name} {int(fold)}"]
        for (name, fold), selected_features in searches
    )
    print(f"the same features in {match_count} of {len(reference_features)} searches")


if __name__ == "__main__":
    if sys.argv[1:] == ["reference"]:
        run_reference()
    else:
        with tempfile.TemporaryDirectory() as temp_directory:
            main(Path(temp_directory))

"""A small suite, report included, against a `cross_validate` script that only fits and scores.

Usage: small_suite.py [REPEATS [CLASSIFIER...]]. Both sides evaluate five methods with two
classifiers in the same 10 folds of 350 rows. The commands alternate, and each figure is a median.
The ratios are against the script's quicker setting, one process or two.
"""

import json
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import pandas as pd
from sklearn.datasets import make_classification
from timing import ResourceUsage, measure_command

DEFAULT_REPEAT_COUNT = 3
DEFAULT_CLASSIFIERS = ["logistic", "random_forest"]
SCORE_TOLERANCE = 1e-9

REFERENCE_SCRIPT = """
import json
import sys

import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import StandardScaler

job_count, *names = sys.argv[1:]
classifiers = {"logistic": LogisticRegression()}
if "random_forest" in names:
    from sklearn.ensemble import RandomForestClassifier

    classifiers["random_forest"] = RandomForestClassifier(random_state=0)
if "lightgbm" in names:
    from lightgbm import LGBMClassifier

    classifiers["lightgbm"] = LGBMClassifier(n_jobs=1, verbose=-1)
samplers = {
    "none": "passthrough",
    "random_under": RandomUnderSampler(random_state=0),
    "random_over": RandomOverSampler(random_state=0),
    "smote": SMOTE(random_state=0),
    "adasyn": ADASYN(random_state=0),
}
table = pd.read_csv("table.csv")
scores = {
    f"{method} {name}": cross_validate(
        make_pipeline(StandardScaler(), sampler, classifiers[name]),
        table.drop(columns="y").to_numpy(),
        table["y"].to_numpy(),
        cv=StratifiedKFold(10, shuffle=True, random_state=0),
        scoring=["roc_auc", "f1", "balanced_accuracy"],
        n_jobs=int(job_count),
    )["test_roc_auc"].mean()
    for method, sampler in samplers.items()
    for name in names
}
with open("reference.json", "w") as file:
    json.dump(scores, file)
"""
BENCH_COMMANDS = {
    "bench run": ["-m", "bench", "run", "suite.yaml", "--jobs", "2"],
    "bench.run": ["-c", "import bench; bench.run('suite.yaml', jobs=2)"],
}


def write_inputs(work_directory: Path, classifiers: list[str]) -> None:
    X, y = make_classification(350, 12, n_informative=5, weights=[0.8], flip_y=0.05, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").round(3).assign(y=y)
    table.to_csv(work_directory / "table.csv", index=False)
    suite = {
        "datasets": [{"path": "table.csv", "target": "y"}],
        "augmenters": ["random_under", "random_over", "smote", "adasyn"],
        "classifiers": classifiers,
        "cv": {"folds": 10, "seeds": [0]},
    }
    (work_directory / "suite.yaml").write_text(json.dumps(suite))
    (work_directory / "reference.py").write_text(REFERENCE_SCRIPT)


def validate_equal_work(work_directory: Path) -> None:
    """Exit unless both sides score the same combinations, and the deterministic one equally."""
    expected_scores = json.loads((work_directory / "reference.json").read_text())
    scores = pd.read_csv(work_directory / "results/suite/scores.csv").query("metric == 'roc_auc'")
    actual_scores = scores.groupby(scores["augmenter"] + " " + scores["classifier"])["value"].mean()
    if set(actual_scores.index) != set(expected_scores):
        sys.exit(f"bench scored {list(actual_scores.index)}; expected {list(expected_scores)}.")
    key = "none logistic"
    if key in expected_scores and abs(actual_scores[key] - expected_scores[key]) > SCORE_TOLERANCE:
        sys.exit(f"the AUC of {key} is {actual_scores[key]}; expected {expected_scores[key]}.")


def main(work_directory: Path, repeat_count: int, classifiers: list[str]) -> None:
    write_inputs(work_directory, classifiers)
    usages: dict[str, list[ResourceUsage]] = defaultdict(list)
    for _ in range(repeat_count):
        for job_count in (1, 2):
            usages[f"script, n_jobs={job_count}"].append(
                measure_command("reference.py", job_count, *classifiers, cwd=work_directory)
            )
        for name, command in BENCH_COMMANDS.items():
            shutil.rmtree(work_directory / "results", ignore_errors=True)
            for state in ("from cold", "unchanged"):
                usages[f"{name}, {state}"].append(measure_command(*command, cwd=work_directory))
    validate_equal_work(work_directory)
    wall_seconds = {name: median(run.wall_seconds for run in runs) for name, runs in usages.items()}
    script_seconds = min(wall_seconds[name] for name in usages if name.startswith("script"))
    for name, runs in usages.items():
        print(
            f"{name:22} {wall_seconds[name]:5.2f} s wall, "
            f"{median(run.cpu_seconds for run in runs):5.2f} s CPU, "
            f"{wall_seconds[name] / script_seconds:.2f}x the script's wall time"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(
            Path(temp_directory),
            int(sys.argv[1]) if sys.argv[1:] else DEFAULT_REPEAT_COUNT,
            sys.argv[2:] or DEFAULT_CLASSIFIERS,
        )

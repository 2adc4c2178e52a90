"""Session-scoped small runs, one for each case that the report must handle."""

import functools

import numpy as np
import pandas as pd
import pytest

import bench
from bench.report.build import write_report
from support.report_cases import CANARY_LEVEL, CANARY_VALUE, SPECIAL_CHARACTER_LABELS

FAULTY_PLUGIN_SOURCE = '''
import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

import bench


class FailingGenerator(bench.Generator):
    """Always fails."""

    name = "dead"
    title = "a generator of <i>nothing</i> & 100% less"

    def fit(self, X, y, seed):
        raise ValueError("diverged <img src=x onerror=alert(1)> \\\\end{tabular} \\x1b[2J")


class EmptyGenerator(bench.Generator):
    """Returns no rows."""

    name = "idle"
    exact_counts = False

    def fit(self, X, y, seed):
        return lambda label, n, rng: X.iloc[:0]


class FlakyResampler(bench.Resampler):
    """Fails in the folds whose test set contains the first row."""

    name = "flaky"

    def resample(self, X, y, seed):
        if X["marker"].min() > -9:
            raise ValueError("one fold is too hard")
        return X.iloc[5:], y.iloc[5:]


class ShortfallGenerator(bench.Generator):
    """Returns a quarter of the requested rows."""

    name = "stingy"
    exact_counts = False

    def fit(self, X, y, seed):
        return lambda label, n, rng: X[y == label].sample(n // 4, replace=True, random_state=rng)


class FailingEstimator(DummyClassifier):
    def fit(self, X, y):
        raise ValueError("cannot fit")


class FailingClassifier(bench.Classifier):
    """Always fails."""

    name = "unfit"

    def build(self, seed):
        return FailingEstimator()


class FlakyEstimator(GaussianNB):
    def __init__(self, failure_rate=0.0, failing_row_count=0):
        super().__init__()
        self.failure_rate = failure_rate
        self.failing_row_count = failing_row_count

    def fit(self, X, y):
        uniform_draw = np.random.default_rng(int(np.abs(X).sum() * 1000)).random()
        if uniform_draw < self.failure_rate or len(y) == self.failing_row_count:
            raise ValueError("injected fit failure")
        return super().fit(X, y)


class FlakyClassifier(bench.Classifier):
    """Fails in the fraction `share` of its fits, and on exactly `rows` training rows."""

    name = "moody"
    share: float = 0.0
    rows: int = 0

    def build(self, seed):
        return FlakyEstimator(self.share, self.rows)
'''


def make_cohort(class_counts, seed=0, signal=1.2):
    rng = np.random.default_rng(seed)
    class_codes = rng.permutation(
        np.repeat(np.arange(len(class_counts)), list(class_counts.values()))
    )
    frame = pd.DataFrame(
        {
            "marker": (rng.normal(size=len(class_codes)) + signal * class_codes).round(2),
            "age": rng.normal(60, 10, len(class_codes)).round(),
            "ward": rng.choice(["north", "south"], len(class_codes)),
            "outcome": np.array(list(class_counts))[class_codes],
        }
    )
    frame.loc[0, "marker"] = -10
    frame.loc[5:15, "age"] = np.nan
    return frame


def make_special_character_cohort():
    frame = make_cohort(
        {SPECIAL_CHARACTER_LABELS[0] + "\x1b[31m\u202e": 100, SPECIAL_CHARACTER_LABELS[1]: 50}
    )
    frame["ward"] = np.resize(SPECIAL_CHARACTER_LABELS[2:], len(frame))
    frame.loc[1, ["ward", "age"]] = CANARY_LEVEL, CANARY_VALUE
    return frame.set_axis(
        [
            SPECIAL_CHARACTER_LABELS[2],
            SPECIAL_CHARACTER_LABELS[3],
            SPECIAL_CHARACTER_LABELS[5],
            SPECIAL_CHARACTER_LABELS[4],
        ],
        axis=1,
    )


def make_multisite_cohort():
    frame = make_cohort({"no": 200, "yes": 100})
    frame["hospital"] = np.resize(["east", "west", "hill"], len(frame))
    frame["sex"] = ["X"] * 6 + ["F", "M"] * 147
    # Simulate a positive measurement bias at one site.
    frame.loc[frame["hospital"] == "hill", "marker"] += 2
    frame["rare_test"] = frame["age"].where(frame.index % 5 == 0) / 7
    frame["remark"] = 1
    frame.loc[20:26, "outcome"] = None
    return frame


def build_suites(directory):
    def write_dataset(name, frame, **options):
        frame.to_csv(directory / f"{name}.csv", index=False)
        return {
            "path": str(directory / f"{name}.csv"),
            "target": "outcome",
            "allow": "*",
            **options,
        }

    clinic = write_dataset("clinic", make_cohort({"no": 340, "yes": 60}))
    small = write_dataset("small", make_cohort({"no": 60, "yes": 30}))
    severity_levels = ["mild", "moderate", "severe", "fatal"]
    stages = write_dataset(
        "stages", make_cohort(dict(zip(severity_levels, [90, 50, 35, 4], strict=True)))
    )
    stages["order"] = severity_levels
    special_characters = write_dataset(
        "hostile",
        make_special_character_cohort(),
        positive=SPECIAL_CHARACTER_LABELS[1],
        label="../../<b>x.y",
    )
    special_characters["target"] = SPECIAL_CHARACTER_LABELS[4]
    single_seed_cv = {"folds": 3, "seeds": [0]}
    multisite = write_dataset(
        "sites", make_multisite_cohort(), test={"by": "hospital"}, subgroups=["sex", {"age": [60]}]
    )
    pooled_datasets = [
        write_dataset(f"t{seed}", make_cohort({"no": 80, "yes": 20}, seed=seed))
        for seed in range(1, 5)
    ]
    learning_curve_suite = {
        "datasets": [small, pooled_datasets[0]],
        "augmenters": ["random_under", {"use": "random_over", "rows": [5, 10]}],
        "cv": {"folds": 3, "seeds": [0, 1], "train_rows": [30, 50]},
    }
    return {
        "sites": {
            "datasets": [multisite | {"drop": ["remark"]}],
            "augmenters": [{"chain": [{"use": "smote", "balance": [0.8]}, "random_under"]}],
            "classifiers": ["logistic", {"use": "decision_tree", "label": "my tree"}],
            "cv": {"seeds": [0]},
            "metrics": ["roc_auc", "sensitivity"],
            "thresholds": [0.2],
        },
        "rare": {
            "datasets": [write_dataset("rare", make_cohort({"no": 2450, "yes": 50}, signal=0.7))],
            "augmenters": [{"use": "random_over", "balance": [0.08]}, "class_weight", "stingy"],
            "classifiers": ["logistic"],
            "cv": {"folds": 3, "seeds": [0, 1]},
            "metrics": ["sensitivity", "brier"],
        },
        "many": {
            "datasets": pooled_datasets,
            "augmenters": ["class_weight", "random_under"],
            "classifiers": ["logistic", "decision_tree"],
            "cv": {"folds": 3, "seeds": [0, 1]},
            "metrics": ["recall", "roc_auc"],
        },
        "half lost": learning_curve_suite
        | {"classifiers": ["logistic", {"use": "moody", "params": {"share": 0.5}}]},
        "mostly lost": learning_curve_suite
        | {"classifiers": [{"use": "moody", "params": {"share": 0.85}}]},
        "baseline lost": learning_curve_suite
        | {"classifiers": [{"use": "moody", "params": {"rows": 50}}]},
        "gain": {
            "datasets": [clinic],
            "augmenters": ["class_weight", "flaky", "dead", "idle", "random_under"],
            "classifiers": ["logistic", "knn"],
            "cv": {"folds": 5, "seeds": [0, 1]},
            "metrics": ["recall", "brier", "f1_micro"],
        },
        "hostile": {
            "name": SPECIAL_CHARACTER_LABELS[0] + "\x1b[2J",
            "datasets": [special_characters],
            "augmenters": [
                {"use": "smote", "label": SPECIAL_CHARACTER_LABELS[1], "rows": [20, 40]},
                {"use": "dead", "label": SPECIAL_CHARACTER_LABELS[6]},
                *(
                    {"use": "random_under", "label": label}
                    for label in SPECIAL_CHARACTER_LABELS[7:]
                ),
            ],
            "classifiers": [
                {"use": "logistic", "label": label} for label in SPECIAL_CHARACTER_LABELS[2:6]
            ],
            "cv": single_seed_cv,
        },
        "stages": {
            "datasets": [stages],
            "augmenters": [{"use": "random_over", "balance": [0.01, 1.0]}, "auto"],
            "classifiers": [
                {"use": "decision_tree", "tune": {"max_depth": [1, 3]}},
                {"use": "knn", "preprocess": {"select": "forward"}},
            ],
            "cv": {"holdout": 0.3, "seeds": [0], "inner_folds": 2},
            "metrics": ["f1_macro"],
        },
        "several": {
            "datasets": [small, stages],
            "augmenters": ["random_under", "class_weight"],
            "classifiers": ["logistic", "svm"],
            "cv": single_seed_cv | {"train_rows": [40, 55]},
            "metrics": ["accuracy", "recall"],
            "compare": {"baseline": "random_under", "classifier": "svm"},
        },
        "alone": {
            "datasets": [small],
            "augmenters": [],
            "classifiers": ["svm"],
            "cv": single_seed_cv,
        },
        "failed": {
            "datasets": [small],
            "augmenters": ["random_under"],
            "classifiers": ["unfit"],
            "cv": single_seed_cv,
        },
    }


@pytest.fixture(scope="session")
def get_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    (directory / "faulty.py").write_text(FAULTY_PLUGIN_SOURCE, encoding="utf-8")
    suites_by_name = build_suites(directory)

    @functools.cache
    def run_suite(name):
        suite = {
            "name": name,
            "plugins": [str(directory / "faulty.py")],
            "report": {"detail": "full", "bootstrap": 0},
        }
        suite |= suites_by_name[name]
        return bench.run(
            suite,
            out=directory / name,
            cache=directory / "cache",
            jobs=0,
            report=False,
            progress=False,
        )

    return run_suite


@pytest.fixture(scope="session")
def get_report_directory(get_results, tmp_path_factory):
    @functools.cache
    def write_cached_report(name):
        directory = tmp_path_factory.mktemp(name) / "outer" / "report"
        write_report(get_results(name), directory)
        return directory

    return write_cached_report

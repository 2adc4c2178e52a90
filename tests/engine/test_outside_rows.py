"""A method whose synthetic rows do not derive from its training rows gets no verdict."""

import numpy as np

from support.projects import make_clinic_frame

PLUGIN_SOURCE = """
from pathlib import Path

import bench
import numpy as np
import pandas as pd

def load_full_dataset():
    table = pd.read_csv(Path(__file__).with_name("clinic.csv"))
    noise = np.random.default_rng(0).normal(0, 1e-3, len(table))
    return table.assign(marker=table["marker"] + noise)

class Leaky(bench.Generator):
    name = "leaky"

    def fit(self, X, y, seed):
        pool = load_full_dataset()

        def sample(label, n, rng):
            class_rows = pool[pool["outcome"] == label]
            return class_rows.sample(n, replace=True, random_state=rng)[X.columns]

        return sample

class Declared(Leaky):
    name = "declared"
    outside_rows = True

class Mirror(bench.Resampler):
    # Deterministic, without leakage: folds that share a training row share its synthetic row.
    name = "mirror"

    def resample(self, X, y, seed):
        return pd.concat([X, X.assign(marker=X["marker"] + 0.01)]), pd.concat([y, y])

class Flaky(Mirror):
    name = "flaky"
    failures: int

    def resample(self, X, y, seed):
        log = Path(__file__).with_name(f"calls {self.failures}")
        with log.open("a") as calls:
            calls.write(".")
        if 3 < log.stat().st_size <= 3 + self.failures:  # After the three real folds.
            raise ValueError("injected failure")
        return super().resample(X, y, seed)
"""


def test_leakage_check_undeclared_outside_rows_get_no_verdict(project):
    frame = make_clinic_frame(120).drop(columns="smoker").fillna(120)
    project.write_dataset(
        frame.assign(outcome=np.random.default_rng(1).permutation(frame["outcome"]))
    )
    project.write_file("methods.py", PLUGIN_SOURCE)
    project.write_suite(
        plugins=["methods.py"],
        augmenters=[
            {"use": "leaky", "rows": [300]},
            {"use": "declared", "rows": [300]},
            *("mirror", "smote", "random_over", "marginals"),
        ],
        classifiers=[{"use": "knn", "params": {"n_neighbors": 1}}],
        metrics=["roc_auc"],
        cv={"folds": 4, "seeds": [0, 1]},
    )
    results = project.run_suite(report=True)
    verdicts = results.verdicts.set_index("augmenter")
    assert [record.augmenter for record in results.manifest.withheld] == ["leaky"]
    assert verdicts["verdict"]["declared"] == "helps"
    assert verdicts["verdict"]["leaky"] == "" and np.isnan(verdicts["p"]["leaky"])
    assert "leaky" not in set(results.best["with_augmenter"])
    assert (
        "declared to come from an external source"
        in (project.output_directory / "tables" / "methods.txt").read_text()
    )
    assert "no verdict" in (project.output_directory / "summary.md").read_text()


def test_leakage_check_low_cardinality_data_gives_no_false_positive(project):
    rng = np.random.default_rng(0)
    frame = make_clinic_frame(150)[["outcome"]].assign(
        **{name: rng.choice(["u", "v"], 150) for name in "abcdefg"}
    )
    project.write_dataset(frame)
    results = project.run_suite(augmenters=["smote", {"use": "marginals", "rows": [400]}])
    assert results.failures.empty and not results.manifest.withheld


def test_leakage_check_tolerates_intermittent_failures(project):
    project.write_file("methods.py", PLUGIN_SOURCE)
    sweep = {"use": "flaky", "sweep": {"failures": [2, 99]}}
    results = project.run_suite(plugins=["methods.py"], augmenters=[sweep])
    assert [record.augmenter for record in results.manifest.withheld] == ["flaky failures=99"]

"""Data leakage tests: spy plugins record every row they receive, identified by `marker`."""

import json

import numpy as np
import pandas as pd
import pytest

from support.projects import make_clinic_frame

SPY_PLUGIN_SOURCE = """
import json
from pathlib import Path

import bench
import numpy as np
from sklearn.naive_bayes import GaussianNB

def record_call(call_type, **fields):
    with open(Path(__file__).with_name("spy_calls.jsonl"), "a") as log:
        print(json.dumps({"call_type": call_type, **fields}), file=log)

class SpyGenerator(bench.Generator):
    name = "spy_generator"

    def fit(self, X, y, seed):
        record_call("fit", markers=X["marker"].tolist(), features=X.to_csv())

        def sample(label, n, rng):
            rows = X[y == label].sample(n, replace=True, random_state=rng)
            return rows.assign(marker=rows["marker"] + 5e-8)

        return sample

class SpyResampler(bench.Resampler):
    name = "spy_resampler"

    def resample(self, X, y, seed):
        record_call("fit", markers=X["marker"].tolist(), features=X.to_csv())
        return X.iloc[1:], y.iloc[1:]

class SpyEstimator(GaussianNB):
    def fit(self, X, y):
        self.fitted_ = X[:, 0].tolist()
        record_call("fit", markers=self.fitted_, features=X.tolist())
        return super().fit(X, y)

    def predict_proba(self, X):
        record_call("predict", markers=X[:, 0].tolist(), fitted=self.fitted_)
        return super().predict_proba(X)

class SpyClassifier(bench.Classifier):
    name = "spy"
    smoothing: float = 1e-9

    def build(self, seed):
        return SpyEstimator(var_smoothing=self.smoothing)
"""
SPY_METHODS = [{"use": "spy_generator", "rows": [30]}, "spy_resampler"]


def read_spy_calls(project, call_type):
    """Return the recorded calls of one type, `fit` or `predict`."""
    log_path = project.directory / "spy_calls.jsonl"
    calls = [
        call
        for call in map(json.loads, log_path.read_text().splitlines())
        if call["call_type"] == call_type
    ]
    assert calls, f"no {call_type!r} call was recorded"
    return calls


def test_run_never_fits_test_rows_or_predicts_synthetic_rows(project):
    project.write_file("spies.py", SPY_PLUGIN_SOURCE)
    results = project.run_suite(
        plugins=["spies.py"],
        augmenters=SPY_METHODS,
        classifiers=["spy"],
        preprocess={"scale": "none"},
    )
    markers = make_clinic_frame()["marker"].to_numpy()
    predictions = results.predictions["clinic"]
    test_marker_sets = [
        set(markers[rows.unique()]) for _, rows in predictions.groupby("fold")["row"]
    ]
    assert results.failures.empty and sum(map(len, test_marker_sets)) == len(set(markers)) == 90

    fit_calls = read_spy_calls(project, "fit")
    assert len(fit_calls) == 3 * (2 + 3) + 1  # The extra fit is the generator's leakage check.
    for fit_call in fit_calls:
        source_markers = set(np.round(fit_call["markers"], 6))
        assert (
            sum(source_markers.isdisjoint(test_markers) for test_markers in test_marker_sets) == 1
        )
    predict_calls = read_spy_calls(project, "predict")
    assert any(set(call["fitted"]) - set(markers) for call in predict_calls), (
        "no synthetic row fitted"
    )
    for call in predict_calls:
        assert set(call["markers"]) <= set(markers)
        assert set(call["markers"][:30]) in test_marker_sets
        assert set(call["markers"][:30]).isdisjoint(np.round(call["fitted"], 6))


def test_inner_folds_hold_out_real_rows_unseen_by_generator(project):
    project.write_file("spies.py", SPY_PLUGIN_SOURCE)
    results = project.run_suite(
        plugins=["spies.py"],
        augmenters=[SPY_METHODS[0], "tuned_threshold", "auto"],
        classifiers=[{"use": "spy", "tune": {"smoothing": [1e-9, 0.5]}}],
        preprocess={"scale": "none"},
        cv={"holdout": 1 / 3, "seeds": [0]},
        recalibrate=True,
    )
    markers = make_clinic_frame()["marker"].to_numpy()
    test_markers = set(markers[results.predictions["clinic"]["row"].unique()])
    assert results.failures.empty
    for fit_call in read_spy_calls(project, "fit"):
        assert test_markers.isdisjoint(np.round(fit_call["markers"], 6))
    inner_calls = [
        call
        for call in read_spy_calls(project, "predict")
        if set(call["markers"][:30]) != test_markers
    ]
    assert inner_calls
    for call in inner_calls:
        assert test_markers.isdisjoint(call["markers"]) and set(call["markers"]) <= set(markers)
        assert set(call["markers"][:20]).isdisjoint(np.round(call["fitted"], 6))


@pytest.mark.parametrize(
    ("impute", "scale", "direction"),
    [("median", "standard", "forward"), ("hybrid", "minmax", "backward")],
)
def test_run_changed_test_rows_leave_fits_unchanged(project, impute, scale, direction):
    project.write_file("spies.py", SPY_PLUGIN_SOURCE)
    suite_keys = {
        "plugins": ["spies.py"],
        "augmenters": [*SPY_METHODS, "tuned_threshold", "auto"],
        "classifiers": [{"use": "spy", "tune": {"smoothing": [1e-9, 0.5]}}],
        "preprocess": {"impute": impute, "scale": scale, "select": direction},
        "cv": {"holdout": 1 / 3, "seeds": [0]},
        "recalibrate": True,
    }
    original_results = project.run_suite(**suite_keys)
    fit_calls = read_spy_calls(project, "fit")
    (project.directory / "spy_calls.jsonl").unlink()
    frame = make_clinic_frame()
    modified_rows = original_results.predictions["clinic"]["row"].unique()[::2]
    frame.loc[modified_rows, "marker"] = -9 * frame.loc[modified_rows, "marker"]
    frame.loc[modified_rows, "pressure"] += 70
    frame.loc[frame.index.isin(modified_rows) & frame["smoker"].notna(), "smoker"] = "former"
    project.write_dataset(frame)
    modified_results = project.run_suite(**suite_keys)

    assert original_results.failures.empty and modified_results.manifest.tasks.cached == 0
    assert read_spy_calls(project, "fit") == fit_calls
    assert {"tune", "select", "auto", "classify"} <= set(original_results.choices["step"])
    assert modified_results.choices.equals(
        original_results.choices
    ) and modified_results.selection.equals(original_results.selection)
    original_predictions = original_results.predictions["clinic"]
    modified_predictions = modified_results.predictions["clinic"]
    is_unmodified = ~original_predictions["row"].isin(modified_rows)
    assert modified_predictions[is_unmodified].equals(original_predictions[is_unmodified])
    assert not modified_predictions[~is_unmodified].equals(original_predictions[~is_unmodified])


def test_groups_stay_intact_in_outer_and_inner_folds(project):
    frame = make_clinic_frame().assign(ward=[f"w{n // 3}" for n in range(90)])
    project.write_dataset(frame)
    project.write_file("spies.py", SPY_PLUGIN_SOURCE)
    project.run_suite(
        datasets=[{"path": "clinic.csv", "target": "outcome", "positive": "ill", "group": "ward"}],
        plugins=["spies.py"],
        augmenters=["tuned_threshold"],
        classifiers=["spy"],
        preprocess={"scale": "none"},
    )
    ward_by_marker = dict(zip(frame["marker"], frame["ward"], strict=True))
    calls = read_spy_calls(project, "predict")
    assert len({tuple(call["fitted"]) for call in calls}) == 3 * (1 + 3)
    for call in calls:
        held_out_markers = set(call["markers"]) - set(call["fitted"])
        assert {ward_by_marker[marker] for marker in held_out_markers}.isdisjoint(
            ward_by_marker[marker] for marker in call["fitted"]
        )


ALL_STEPS_SUITE_KEYS = {
    "plugins": ["spies.py"],
    "augmenters": [*SPY_METHODS, "tuned_threshold", "auto"],
    "classifiers": [{"use": "spy", "tune": {"smoothing": [1e-9, 0.5]}}],
    "preprocess": {"scale": "none", "impute": "iterative", "indicators": True},
    "cv": {"seeds": [0], "inner_folds": 2},
    "recalibrate": True,
}


@pytest.mark.parametrize(
    "test_option", [{"path": "other.csv"}, {"by": "year", "from": 2020}, {"by": "site"}], ids=str
)
def test_every_design_excludes_test_rows_from_fits(project, test_option):
    project.write_file("spies.py", SPY_PLUGIN_SOURCE)
    frame = make_clinic_frame(120)
    test_marker_sets = [frame["marker"][80:]]
    if "path" in test_option:
        frame[80:].to_csv("other.csv", index=False)
        frame = frame[:80]
    elif "from" in test_option:
        frame["year"] = 2012 + np.arange(120) // 10
    else:
        frame["site"] = np.resize(["north", "south", "east"], 120)
        test_marker_sets = [markers for _, markers in frame.groupby("site")["marker"]]
    project.write_dataset(frame)
    dataset = {"path": "clinic.csv", "target": "outcome", "positive": "ill", "test": test_option}
    results = project.run_suite(
        datasets=[dataset | {"subgroups": ["smoker"]}], **ALL_STEPS_SUITE_KEYS
    )
    assert results.failures.empty
    is_disjoint = [
        [
            set(test_markers).isdisjoint(np.round(fit_call["markers"], 6))
            for test_markers in test_marker_sets
        ]
        for fit_call in read_spy_calls(project, "fit")
    ]
    assert np.any(is_disjoint, axis=1).all() and np.any(is_disjoint, axis=0).all()
    for call in read_spy_calls(project, "predict"):
        assert set(call["markers"]) <= set(make_clinic_frame(120)["marker"])


def test_predict_new_rows_stay_unfitted_and_independent(project, cli):
    project.write_file("spies.py", SPY_PLUGIN_SOURCE)
    project.write_suite(**ALL_STEPS_SUITE_KEYS)
    new_frame = make_clinic_frame(10, seed=5).drop(columns="outcome")
    prediction_frames = []
    for name, rows in {"all": new_frame, "some": new_frame[:4]}.items():
        rows.to_csv("new.csv", index=False)
        arguments = ["--augmenter", "auto", "-o", f"{name}.csv", "--jobs", 0]
        assert cli("predict", "suite.yaml", "new.csv", *arguments)[0] == 0
        prediction_frames.append(pd.read_csv(f"{name}.csv"))
    pd.testing.assert_frame_equal(prediction_frames[0][:4], prediction_frames[1])
    fitted_markers = set().union(
        *(np.round(fit_call["markers"], 6) for fit_call in read_spy_calls(project, "fit"))
    )
    assert fitted_markers == set(make_clinic_frame()["marker"]) and fitted_markers.isdisjoint(
        new_frame["marker"]
    )

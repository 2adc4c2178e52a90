"""An ordered target of three classes, whose `order` lists a fourth without rows."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score

import bench
from bench.engine.tasks.criterion import SelectionCriterion
from bench.metrics.fold_batch import FoldBatch
from bench.metrics.registry import METRICS

GRADES = ["none", "mild", "moderate", "severe"]
POSITIONS = np.array([0, 1, 3])


@pytest.fixture(scope="module")
def graded_run(tmp_path_factory):
    rng = np.random.default_rng(0)
    directory = tmp_path_factory.mktemp("grades")
    positions = rng.choice(POSITIONS, 300, p=[0.5, 0.3, 0.2])
    frame = pd.DataFrame({"marker": rng.normal(positions), "grade": np.take(GRADES, positions)})
    suite = {
        "datasets": [{"data": frame, "target": "grade", "order": GRADES}],
        "augmenters": [],
        "classifiers": ["logistic"],
        "report": {"bootstrap": 0},
        "metrics": ["quadratic_kappa"],
        "thresholds": [0.2],
        "cv": {"holdout": 0.5, "seeds": [0]},
    }
    results = bench.run(suite, directory / "out", directory / "cache", jobs=0, report=False)
    (predictions,) = results.predictions.values()
    return results, predictions


def compute_kappa(y_true, y_pred, labels):
    return cohen_kappa_score(y_true, y_pred, labels=labels, weights="quadratic")


def test_quadratic_kappa_empty_class_matches_sklearn_with_declared_order(graded_run):
    results, predictions = graded_run
    labels = predictions[["y_true", "y_pred"]].astype(str).to_numpy().T
    (row,) = results.estimates.query("metric == 'quadratic_kappa'").itertuples()
    assert row.value == pytest.approx(compute_kappa(*labels, GRADES))
    assert row.value != pytest.approx(compute_kappa(*labels, ["none", "mild", "severe"]))


def test_thresholds_multiclass_target_use_rarest_class(graded_run):
    results, predictions = graded_run
    expected = recall_score(predictions["y_true"] == "severe", predictions["p_severe"] >= 0.2)
    assert list(results.thresholds["sensitivity"]) == pytest.approx([expected])


def test_quadratic_kappa_empty_class_applies_to_influence_and_model_selection():
    y_true, y_pred = np.random.default_rng(0).integers(3, size=(2, 30))
    scores = np.eye(3)[y_pred]
    expected = compute_kappa(POSITIONS[y_true], POSITIONS[y_pred], range(4))
    criterion = SelectionCriterion("quadratic_kappa", None, class_positions=tuple(POSITIONS))
    predictions = SimpleNamespace(y_true=y_true, y_pred=y_pred, scores=scores, is_probability=True)
    assert criterion.compute_score(predictions) == pytest.approx(expected)
    folds = FoldBatch(y_true[None], y_pred[None], scores[None], np.array([True]), 1)
    influence = METRICS["quadratic_kappa"].with_class_positions(POSITIONS).compute_influence(folds)
    reduced_kappa = compute_kappa(POSITIONS[y_true[1:]], POSITIONS[y_pred[1:]], range(4))
    assert influence[0, 0] == pytest.approx(expected - reduced_kappa)

import subprocess
import sys
import warnings

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score, specificity_score
from sklearn import metrics as sk

from bench.metrics.fold_batch import compute_metric_value
from bench.metrics.registry import METRICS


def compute_metric(name, y_true, y_pred, scores=None, probabilities=True, positive=1):
    scores = np.full((len(y_true), 2), 0.5) if scores is None else scores
    return compute_metric_value(
        METRICS[name],
        y_true,
        y_pred,
        scores,
        has_probabilities=probabilities,
        positive_class=positive,
    )


def make_random_fold(seed):
    """Return a fold that often has ties, exact zeros, and absent or never-predicted classes."""
    rng = np.random.default_rng(seed)
    class_count = rng.choice([2, 2, 3, 6])
    row_count = rng.integers(4, 60)
    y_true = rng.choice(class_count, row_count, p=rng.dirichlet(np.ones(class_count)))
    y_true[:2] = rng.choice(class_count, 2, replace=False)
    y_pred = rng.choice(class_count, row_count, p=rng.dirichlet(np.full(class_count, 0.5)))
    y_pred = np.where(rng.random(row_count) < rng.choice([0, 0.7]), y_true, y_pred)
    if seed % 2:
        scores = rng.multinomial(4, rng.dirichlet(np.ones(class_count)), row_count) / 4
    else:
        scores = rng.dirichlet(np.ones(class_count), row_count)
    return y_true, y_pred, scores, int(rng.integers(2)) if class_count == 2 else None


def compute_reference_metrics(y, y_pred, scores, positive):
    all_classes = np.arange(scores.shape[1])
    present_classes = np.unique(y)
    ranked_classes = present_classes if positive is None else [positive]
    values = {
        "accuracy": sk.accuracy_score(y, y_pred),
        "balanced_accuracy": sk.balanced_accuracy_score(y, y_pred),
        "mcc": sk.matthews_corrcoef(y, y_pred),
        "kappa": sk.cohen_kappa_score(y, y_pred),
        "quadratic_kappa": sk.cohen_kappa_score(y, y_pred, labels=all_classes, weights="quadratic"),
        "g_mean": geometric_mean_score(y, y_pred, labels=present_classes),
        "roc_auc": np.mean(
            [
                sk.roc_auc_score(y == class_index, scores[:, class_index])
                for class_index in ranked_classes
            ]
        ),
        "average_precision": np.mean(
            [
                sk.average_precision_score(y == class_index, scores[:, class_index])
                for class_index in ranked_classes
            ]
        ),
        "brier": sk.brier_score_loss(y, scores, labels=all_classes),
        "log_loss": sk.log_loss(y, scores, labels=all_classes),
    }
    averages = {
        "_macro": {"average": "macro", "labels": present_classes},
        "_micro": {"average": "micro", "labels": all_classes},
        "_weighted": {"average": "weighted", "labels": all_classes},
    }
    if positive is not None:
        averages[""] = {"average": "binary", "pos_label": positive}
        values["npv"] = sk.precision_score(y, y_pred, pos_label=1 - positive, zero_division=0)
    for suffix, average_options in averages.items():
        *rates, _ = sk.precision_recall_fscore_support(
            y, y_pred, zero_division=0, **average_options
        )
        rates.append(specificity_score(y, y_pred, **average_options))
        names = ("precision", "recall", "f1", "specificity")
        values |= {name + suffix: rate for name, rate in zip(names, rates, strict=True)}
    aliases = {"sensitivity": "recall", "ppv": "precision", "c_statistic": "roc_auc"}
    aliases["auprc"] = "average_precision"
    return values | {
        name: values[canonical_name]
        for name, canonical_name in aliases.items()
        if canonical_name in values
    }


@pytest.mark.parametrize("seed", range(60))
def test_metrics_match_sklearn_and_imblearn(seed):
    y_true, y_pred, scores, positive = make_random_fold(seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        expected = compute_reference_metrics(y_true, y_pred, scores, positive)
    applicable_metrics = {
        name
        for name, metric in METRICS.items()
        if metric.is_tested and metric.is_applicable(scores.shape[1], True)
    }
    assert set(expected) == applicable_metrics
    actual = {
        name: compute_metric(name, y_true, y_pred, scores, positive=positive) for name in expected
    }
    assert actual == pytest.approx(expected, abs=1e-12)


def test_multiclass_auc_and_macro_f1_all_classes_present_match_sklearn_defaults():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=90)
    scores = rng.dirichlet(np.ones(4), 90)
    predictions = y, scores.argmax(1), scores
    auc = sk.roc_auc_score(y, scores, multi_class="ovr")
    assert compute_metric("roc_auc", *predictions, positive=None) == pytest.approx(auc)
    f1 = sk.f1_score(y, scores.argmax(1), average="macro")
    assert compute_metric("f1_macro", *predictions, positive=None) == pytest.approx(f1)


def test_metrics_single_class_fold_undefined_values_give_nan():
    defined_metrics = {
        name for name in METRICS if not np.isnan(compute_metric(name, [0, 0, 0], [0, 1, 0]))
    }
    assert defined_metrics == {
        *("accuracy", "train_accuracy", "specificity", "npv", "brier", "log_loss", "mean_risk"),
        "observed_expected",
        *("precision_micro", "recall_micro", "specificity_micro", "f1_micro"),
        *("precision_weighted", "recall_weighted", "f1_weighted"),
    }


def test_label_metrics_no_positive_predictions_give_zero():
    for name in ("precision", "f1", "mcc", "g_mean"):
        assert compute_metric(name, [0, 0, 0, 1], [0, 0, 0, 0]) == 0


def test_decision_scores_define_auc_but_not_brier():
    scores = np.array([[3, -np.inf], [1, -np.inf], [-2, 2], [0, -np.inf]])
    predictions = [0, 0, 1, 1], [0, 0, 1, 0], scores
    assert compute_metric("roc_auc", *predictions, probabilities=False) == 0.75
    assert np.isnan(compute_metric("brier", *predictions, probabilities=False))


def test_score_metrics_one_nan_score_gives_nan():
    scores = np.array([[0.9, 0.1], [np.nan, np.nan], [0.2, 0.8]])
    for name in ("roc_auc", "average_precision", "brier", "log_loss", "calibration_intercept"):
        assert np.isnan(compute_metric(name, [0, 1, 1], [0, 1, 1], scores))


@pytest.mark.parametrize("class_count", [2, 3])
def test_builtin_score_method_matches_batch_scoring(class_count):
    rng = np.random.default_rng(0)
    y = rng.integers(class_count, size=60)
    scores = rng.dirichlet(np.ones(class_count), 60)
    predictions = y, scores.argmax(1), scores
    expected = {name: compute_metric(name, *predictions) for name in METRICS}
    actual = {name: metric.compute_value(*predictions, True) for name, metric in METRICS.items()}
    assert actual == pytest.approx(expected, nan_ok=True)


def test_metric_registry_import_loads_no_numerical_library():
    code = "import sys, bench.metrics.registry; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

from functools import partial

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from scipy.special import softmax
from sklearn import metrics

from bench.components.context import open_task_context
from bench_plugins.augmenters.auto import Auto
from bench_plugins.augmenters.threshold import TunedThreshold

REFERENCE_METRICS = {
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "g_mean": geometric_mean_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
    "accuracy": metrics.accuracy_score,
}


def make_calibrated_probabilities(class_priors, row_count, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(class_priors), row_count, p=class_priors)
    return y, softmax(rng.normal(np.eye(len(class_priors))[y]) + np.log(class_priors), axis=1)


@pytest.mark.parametrize("positive_class", [0, 1])
@pytest.mark.parametrize("metric", [*REFERENCE_METRICS, "f1"])
def test_tuned_threshold_binary_maximizes_metric(metric, positive_class):
    reference_metric = REFERENCE_METRICS.get(
        metric, partial(metrics.f1_score, pos_label=positive_class)
    )
    y, scores = make_calibrated_probabilities([0.7, 0.3], 80)
    positive_probabilities = (scores[:, positive_class] * 20).round() / 20
    scores[:, positive_class] = positive_probabilities
    scores[:, 1 - positive_class] = 1 - positive_probabilities
    with open_task_context() as context:
        y_pred = TunedThreshold(metric=metric).fit(y, scores, True, positive_class)(scores)
    candidate_predictions = (
        np.where(positive_probabilities > threshold, positive_class, 1 - positive_class)
        for threshold in [-1, *np.unique(positive_probabilities)]
    )
    assert reference_metric(y, y_pred) == pytest.approx(
        max(reference_metric(y, candidate) for candidate in candidate_predictions)
    )
    assert np.array_equal(
        y_pred == positive_class, positive_probabilities > context.recorded_settings["threshold"]
    )


@pytest.mark.parametrize("is_probability", [True, False])
def test_tuned_threshold_multiclass_approaches_bayes_balanced_accuracy(is_probability):
    class_priors = [0.85, 0.1, 0.05]
    transform = np.asarray if is_probability else np.log
    (y, scores) = make_calibrated_probabilities(class_priors, 4000)
    (y_test, test_scores) = make_calibrated_probabilities(class_priors, 4000, seed=1)
    y_pred = TunedThreshold().fit(y, transform(scores), is_probability, None)(
        transform(test_scores)
    )
    compute_balanced_accuracy = partial(metrics.balanced_accuracy_score, y_test)
    assert (
        compute_balanced_accuracy(y_pred)
        > compute_balanced_accuracy((test_scores / class_priors).argmax(axis=1)) - 0.02
    )
    assert (
        compute_balanced_accuracy(y_pred)
        > compute_balanced_accuracy(test_scores.argmax(axis=1)) + 0.1
    )


def test_tuned_threshold_never_predicts_unseen_class():
    y, scores = make_calibrated_probabilities([0.5, 0.3, 0.15, 0.05], 300)
    scores = np.log(scores)
    scores[:, 3] = -np.inf
    scores[:20, 1] = -np.inf
    assert set(TunedThreshold().fit(y, scores, False, None)(scores)) == {0, 1, 2}


def test_tuned_threshold_without_improvement_keeps_default():
    with open_task_context() as context:
        TunedThreshold().fit(np.array([0, 1]), np.array([[0.9, 0.1], [0.3, 0.7]]), True, 1)
    assert context.recorded_settings == {"threshold": 0.5}


@pytest.mark.parametrize(
    ("signed_scores", "expected_index"),
    [
        ([[0.5, 0.5], [0.9, 0.2], [0.6, 0.6]], 2),
        ([[0.3, 0.3], [0.1 + 0.2, 0.1 + 0.2]], 0),
        ([[np.nan, np.nan], [-0.3, -0.3], [-0.2, -0.2]], 2),
        ([[0.9, 0.5], [0.8, np.nan]], 0),
        ([[0.5, np.nan], [0.8, np.nan]], 1),
    ],
)
def test_auto_choose_returns_first_best_complete_method(signed_scores, expected_index):
    assert Auto().choose(np.array(signed_scores)) == expected_index


def test_auto_choose_all_scores_missing_raises():
    with pytest.raises(ValueError, match="nothing to choose"):
        Auto().choose(np.full((2, 3), np.nan))

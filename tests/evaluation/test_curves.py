import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, roc_auc_score

from bench.evaluation.curves import RATE_GRID, OneVsRestScores

SINGLE_FOLD_BOUNDARIES = np.array([], int)


def make_binary_scores(seed, row_count=2000, level_count=None):
    rng = np.random.default_rng(seed)
    probabilities = rng.beta(1, 2, row_count)
    probabilities = (
        probabilities
        if level_count is None
        else np.round(probabilities * level_count) / level_count
    )
    return OneVsRestScores(
        rng.random(row_count) < probabilities,
        probabilities,
        np.arange(row_count),
        np.array([], int),
    )


@pytest.mark.parametrize("level_count", [None, 5, 1])
def test_curve_areas_match_auc_and_average_precision(level_count):
    binary_scores = make_binary_scores(0, level_count=level_count)
    curves = binary_scores.compute_discrimination_curves()
    auc, average_precision = (
        metric(binary_scores.is_positive, binary_scores.scores)
        for metric in (roc_auc_score, average_precision_score)
    )
    assert np.trapezoid(curves["roc"], RATE_GRID) == pytest.approx(auc, abs=0.003)
    assert curves["precision"][1:].mean() == pytest.approx(average_precision, abs=0.01)


def test_roc_curve_differently_scaled_folds_averages_per_fold():
    is_positive = np.tile([False, True], 4)
    scores = is_positive + np.repeat([0, 10], 4)
    assert (
        OneVsRestScores(is_positive, scores, np.arange(8), np.array([4]))
        .compute_discrimination_curves()["roc"]
        .min()
        == 1
    )


def test_calibration_bins_match_sklearn():
    binary_scores = make_binary_scores(1)
    observed, predicted = calibration_curve(
        binary_scores.is_positive, binary_scores.scores, n_bins=10, strategy="quantile"
    )
    np.testing.assert_allclose(binary_scores.compute_binned_calibration(), [predicted, observed])


def test_calibration_bins_single_subject_repeated_over_seeds_gets_no_bin():
    scores = np.tile(np.r_[np.zeros(99), 0.9], 10)
    binary_scores = OneVsRestScores(
        scores > 0, scores, np.tile(np.arange(100), 10), np.array([], int)
    )
    assert binary_scores.compute_binned_calibration()[0].tolist() == [0]


def test_smooth_calibration_band_has_nominal_coverage():
    coverages = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        probabilities = rng.beta(2, 2, 400)
        is_positive = rng.random(400) < expit(logit(probabilities) - 0.7)
        x, _, low, high = OneVsRestScores(
            is_positive, probabilities, np.arange(400), SINGLE_FOLD_BOUNDARIES
        ).compute_smooth_calibration()
        true_curve = expit(logit(x) - 0.7)
        coverages.append(((low <= true_curve) & (true_curve <= high)).mean())
    assert 0.9 < np.mean(coverages) < 0.98


def test_smooth_calibration_band_repeated_subjects_keeps_width():
    original = make_binary_scores(2, row_count=300)
    repeated_columns = (
        np.tile(column, 5) for column in (original.is_positive, original.scores, np.arange(300))
    )
    bands = (
        binary_scores.compute_smooth_calibration()[2:]
        for binary_scores in (original, OneVsRestScores(*repeated_columns, SINGLE_FOLD_BOUNDARIES))
    )
    np.testing.assert_allclose(*bands, atol=0.01)

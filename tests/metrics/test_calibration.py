import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax
from sklearn.metrics import log_loss, roc_auc_score
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from bench.metrics.calibration_fit import fit_calibration_intercepts, fit_calibration_slopes
from bench.metrics.registry import METRICS
from bench.pipeline.recalibration import compute_net_benefit, fit_recalibration

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def make_cohort(row_count, seed=0):
    rng = np.random.default_rng(seed)
    probabilities = expit(rng.normal(-1.5, 1.2, row_count))
    return rng.random(row_count) < probabilities, probabilities


def fit_calibration_intercept(y, probabilities):
    return fit_calibration_intercepts(y[None], probabilities[None]).value[0]


def fit_calibration_slope(y, probabilities):
    return fit_calibration_slopes(y[None], probabilities[None]).value[0]


def to_two_columns(probabilities):
    return np.column_stack([1 - probabilities, probabilities])


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (2.2, 1), (-1, 3), (0, -0.01), (9, 0.5)])
def test_calibration_intercept_and_slope_match_statsmodels(shift, scale):
    y, probabilities = make_cohort(300)
    log_odds = shift + scale * logit(probabilities)
    ones = np.ones(300)
    intercept = GLM(y, ones, Binomial(), offset=log_odds).fit().params[0]
    slope = GLM(y, np.column_stack([ones, log_odds]), Binomial()).fit().params[1]
    assert fit_calibration_intercept(y, expit(log_odds)) == pytest.approx(intercept, abs=1e-6)
    assert fit_calibration_slope(y, expit(log_odds)) == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(
    ("y", "probabilities", "has_intercept"),
    [
        pytest.param([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.9], True, id="separable"),
        pytest.param([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9], True, id="touching"),
        pytest.param([0, 1, 0, 0], [0.3, 0.3, 0.3, 0.3], True, id="constant"),
        pytest.param([0, 0, 0, 0], [0.1, 0.2, 0.7, 0.9], False, id="one class"),
        pytest.param([0, 1, 0, 1], [0.0, 0.0, 1.0, 1.0], False, id="only certainties"),
    ],
)
def test_calibration_divergent_estimate_is_nan(y, probabilities, has_intercept):
    y = np.array(y, bool)
    probabilities = np.array(probabilities)
    assert np.isnan(fit_calibration_slope(y, probabilities))
    assert np.isfinite(fit_calibration_intercept(y, probabilities)) == has_intercept


@pytest.mark.parametrize("seed", range(30))
def test_calibration_intercept_extreme_probabilities_matches_prevalence(seed):
    rng = np.random.default_rng(seed)
    y, probabilities = make_cohort(100, seed)
    probabilities = expit(rng.uniform(1, 6) * logit(probabilities) + rng.normal(0, 3))
    clipped_log_odds = logit(probabilities.clip(1e-8, 1 - 1e-8))
    assert expit(
        clipped_log_odds + fit_calibration_intercept(y, probabilities)
    ).mean() == pytest.approx(y.mean())
    assert np.isfinite(fit_calibration_slope(y, probabilities))


def test_calibration_batch_fit_satisfies_score_equations_per_row():
    """One batch includes exact zeros, extreme probabilities and nearly separable classes."""
    rng = np.random.default_rng(0)
    y = rng.random((300, 60)) < rng.uniform(0.1, 0.6, (300, 1))
    latent_scores = rng.standard_t(3, y.shape) + rng.uniform(0, 5, (300, 1)) * (y - 0.5)
    probabilities = expit(
        rng.uniform(0.1, 5, (300, 1)) * latent_scores + rng.normal(0, 2, (300, 1))
    )
    probabilities[::2] = probabilities[::2].round(1)
    log_odds = logit(probabilities.clip(1e-8, 1 - 1e-8))
    intercept_fit = fit_calibration_intercepts(y, probabilities)
    slope_fit = fit_calibration_slopes(y, probabilities)
    assert np.isfinite(intercept_fit.value).any() and np.isfinite(slope_fit.value).any()
    for index in range(300):
        if (
            (probabilities[index] > 1 - 1e-8).sum()
            < y[index].sum()
            < (probabilities[index] > 1e-8).sum()
        ):
            assert expit(log_odds[index] + intercept_fit.value[index]).sum() == pytest.approx(
                y[index].sum(), abs=1e-5
            )
        positive_log_odds = log_odds[index, y[index]]
        negative_log_odds = log_odds[index, ~y[index]]
        has_overlap = (
            positive_log_odds.size
            and positive_log_odds.min() < negative_log_odds.max()
            and negative_log_odds.min() < positive_log_odds.max()
        )
        assert np.isfinite(slope_fit.value[index]) == bool(
            has_overlap and (probabilities[index] % 1).any()
        )
        if np.isfinite(slope_fit.value[index]):
            linear_term = slope_fit.value[index] * log_odds[index]
            intercept = brentq(
                lambda offset, linear_term=linear_term, index=index: np.sum(
                    y[index] - expit(offset + linear_term)
                ),
                -999,
                999,
            )
            assert (y[index] - expit(intercept + linear_term)) @ log_odds[index] == pytest.approx(
                0, abs=1e-4
            )


@pytest.mark.parametrize("scale", [None, 1e-4, 1e4])
def test_recalibration_binary_recovers_true_probabilities(scale):
    y, probabilities = make_cohort(20_000)
    distorted = 2 * logit(probabilities) + 2.2
    scores = np.outer(distorted, [-scale, scale]) if scale else to_two_columns(expit(distorted))
    recalibrate = fit_recalibration(y[:10_000], scores[:10_000], has_probabilities=not scale)
    assert np.abs(recalibrate(scores[10_000:])[:, 1] - probabilities[10_000:]).mean() < 0.01


def test_recalibration_multiclass_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    log_p = rng.normal([0, -1, -2, 1], 1, (10_000, 4))
    true_probabilities = softmax(log_p, axis=1)
    distorted = softmax(0.4 * log_p + [1, 2, 0, -1], axis=1)
    recalibrate = fit_recalibration(
        rng.multinomial(1, true_probabilities).argmax(1), distorted, True
    )
    assert np.abs(recalibrate(distorted) - true_probabilities).mean() < 0.01


def test_recalibration_exact_zeros_keep_log_loss_low():
    y, probabilities = make_cohort(5000)
    vote_fractions = to_two_columns(np.random.default_rng(1).binomial(20, probabilities) / 20)
    assert (
        log_loss(y, fit_recalibration(y, vote_fractions, True)(vote_fractions))
        < log_loss(y, probabilities) + 0.03
    )


def test_recalibration_zero_one_probabilities_become_observed_rates():
    y = np.repeat([0, 1, 0, 1], [900, 100, 60, 140])
    recalibrate = fit_recalibration(y, to_two_columns(np.repeat([0.0, 1.0], [1000, 200])), True)
    assert recalibrate(np.eye(2))[:, 1] == pytest.approx([0.1, 0.7], abs=0.005)


def test_recalibration_separable_classes_gives_smoothed_probabilities():
    y = np.repeat([0, 1], 10)
    scores = to_two_columns(np.where(y, 0.9, 0.1))
    assert fit_recalibration(y, scores, True)(scores)[:, 1] == pytest.approx((1 + 10 * y) / 12)


def test_recalibration_never_reverses_ranking():
    y, probabilities = make_cohort(200)
    recalibrated = fit_recalibration(y, to_two_columns(1 - probabilities), True)(
        to_two_columns(probabilities)
    )[:, 1]
    assert roc_auc_score(y, recalibrated) == pytest.approx(roc_auc_score(y, probabilities))
    assert recalibrated == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("absent_class_score", "is_probability"), [(0, True), (-np.inf, False), (np.nan, False)]
)
def test_recalibration_absent_class_keeps_low_probability(absent_class_score, is_probability):
    y, probabilities = make_cohort(200)
    scores = np.column_stack([to_two_columns(probabilities), np.full(200, absent_class_score)])
    test_scores = np.array([[0.6, 0.3, 0.1], [1, 0, 0], [0.5, 0.5, absent_class_score]])
    recalibrated = fit_recalibration(y, scores, is_probability)(test_scores)
    assert recalibrated.sum(1) == pytest.approx(1)
    assert (recalibrated[:, 2] < 0.05).all()


def test_recalibration_single_class_predicts_observed_class():
    scores = to_two_columns(make_cohort(50)[1])
    recalibrated = fit_recalibration(np.zeros(50, int), scores, True)(scores)
    assert recalibrated[:, 1] == pytest.approx(1 / 52, abs=1e-3)


def test_recalibration_labels_only_raises():
    with pytest.raises(ValueError, match="probabilities or decision scores"):
        fit_recalibration(np.array([0, 1]), np.full((2, 2), np.nan), False)


def test_net_benefit_weights_false_positives_by_threshold_odds():
    y, probabilities = make_cohort(200)
    probabilities = probabilities.round(1)
    thresholds = np.arange(10) / 10
    expected = [
        np.mean((probabilities >= threshold) & y)
        - np.mean((probabilities >= threshold) & ~y) * threshold / (1 - threshold)
        for threshold in thresholds
    ]
    assert compute_net_benefit(y, probabilities, thresholds) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("added_probabilities", "added_labels", "is_defined"),
    [
        pytest.param([], [], True, id="no extreme probability"),
        pytest.param([0], [0], False, id="exact zero"),
        pytest.param([1], [1], False, id="exact one"),
        pytest.param([1, 1 - 1e-12], [1, 1], True, id="rounded tail"),
        pytest.param([1, 1 - 1e-12], [1, 0], False, id="error in rounded tail"),
    ],
)
def test_calibration_slope_certain_probabilities_is_undefined(
    added_probabilities, added_labels, is_defined
):
    y, probabilities = make_cohort(200)
    actual = METRICS["calibration_slope"].score(
        np.append(y, added_labels).astype(int), np.append(probabilities, added_probabilities)
    )
    expected = fit_calibration_slope(y, probabilities) if is_defined else np.nan
    assert actual == pytest.approx(expected, rel=1e-5, nan_ok=True)

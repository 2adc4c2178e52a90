import numpy as np
import pytest
from scipy.special import expit, logit
from statsmodels.nonparametric.smoothers_lowess import lowess

from bench.metrics.fold_batch import FoldBatch
from bench.metrics.registry import METRICS


def simulate_predictions(seed, row_count=400):
    """Return outcomes and probabilities that are shifted and too extreme."""
    rng = np.random.default_rng(seed)
    true_probabilities = expit(rng.normal(-seed, 1.2, row_count))
    y = (rng.random(row_count) < true_probabilities).astype(int)
    return y, expit(1.5 * logit(true_probabilities) + 0.4)


@pytest.mark.parametrize("seed", range(4))
def test_ici_matches_statsmodels_lowess(seed):
    y, probabilities = simulate_predictions(seed)
    curve = lowess(y, probabilities, frac=0.75, it=0, return_sorted=False).clip(0, 1)
    expected = np.abs(curve - probabilities).mean()
    assert METRICS["ici"].score(y, probabilities) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("probabilities", "expected"), [([0.2] * 4, 0.3), ([0.0, 0.0, 0.0, 1.0], 0.25)]
)
def test_ici_with_tied_probabilities_uses_group_frequencies(probabilities, expected):
    actual = METRICS["ici"].score(np.array([0, 1, 0, 1]), np.array(probabilities))
    assert actual == pytest.approx(expected)


def test_observed_expected_value_and_influence_match_definition():
    y, probabilities = simulate_predictions(0, 30)
    metric = METRICS["observed_expected"]
    expected = y.sum() / probabilities.sum()
    assert metric.score(y, probabilities) == pytest.approx(expected)
    jackknife = [
        expected - np.delete(y, index).sum() / np.delete(probabilities, index).sum()
        for index in range(30)
    ]
    folds = FoldBatch.from_score_arguments(y, probabilities, "probabilities")
    np.testing.assert_allclose(metric.compute_influence(folds)[0], jackknife)

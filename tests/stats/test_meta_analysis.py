import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from bench.stats.meta_analysis import run_meta_analysis, summarize_site_scores

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Estimates, variances, and the MetaAnalysis fields after `n`, from metafor 4.8-0:
# predict(rma(estimates, variances, method="REML", test="adhoc"), pi.type="Riley").
# The last case is rma(estimates, variances, method="FE").
METAFOR_CASES = [
    (
        [0.9, 1.4, 0.3, 1.1, 1.9, 0.7, 1.2],
        [0.04, 0.09, 0.02, 0.16, 0.05, 0.03, 0.25],
        [1.038494, 0.505029, 1.571959, 0.505925, 0.833718, -0.377639, 2.454628],
    ),
    (
        [0.50, 0.52, 0.47, 0.55],
        [0.04, 0.02, 0.05, 0.1],
        [0.508571, 0.197996, 0.819146, 0, 0, 0.088676, 0.928467],
    ),
    (
        [-0.4, 0.1, 0.9],
        [0.01, 0.3, 0.05],
        [0.193389, -1.656136, 2.042915, 0.677672, 0.899361, -10.003421, 10.390199],
    ),
    (
        [0.1, 0.2, 0.15, 2.5, 0.0],
        [0.01, 0.01, 0.02, 0.6, 0.01],
        [0.118483, -0.133698, 0.370665, 0, 0, -0.170575, 0.407542],
    ),
    ([0.9, 1.4], [0.04, 0.09], [1.053846, 0.727688, 1.380004, *[np.nan] * 4]),
]


def test_run_meta_analysis_padded_series_match_metafor():
    estimates, variances = np.full((2, len(METAFOR_CASES) + 1, 7), np.nan)
    for index, (case_estimates, case_variances, _) in enumerate(METAFOR_CASES):
        estimates[index, -len(case_estimates) :] = case_estimates
        variances[index, -len(case_variances) :] = case_variances
    site_counts, *actual = run_meta_analysis(estimates, variances)
    expected = np.array([*(case[2] for case in METAFOR_CASES), [np.nan] * 7])
    actual = np.transpose(actual)
    assert list(site_counts) == [7, 4, 3, 5, 2, 0]
    np.testing.assert_allclose(actual[:, :5], expected[:, :5], atol=2e-6)
    # With tau at 0, the lower bound on it makes the prediction interval wider than metafor's.
    is_homogeneous = expected[:, 3] == 0
    np.testing.assert_allclose(actual[~is_homogeneous], expected[~is_homogeneous], atol=2e-6)
    assert list(actual[is_homogeneous, 6] > expected[is_homogeneous, 6] + 0.01) == [True, True]


@pytest.mark.parametrize("site_count", [5, 9, 20])
@pytest.mark.parametrize("tau", [0.6, 1, 4])
def test_run_meta_analysis_prediction_interval_covers_new_site(site_count, tau):
    rng = np.random.default_rng(1)
    variances = rng.uniform(0.3, 1.7, (1000, site_count))
    summary = run_meta_analysis(rng.normal(0, np.sqrt(variances + tau**2)), variances)
    low, high = stats.norm.cdf([summary.prediction_low, summary.prediction_high], scale=tau)
    assert np.mean(high - low) >= 0.925


@pytest.mark.parametrize(
    ("limits", "inverse_link"),
    [
        ((-np.inf, np.inf), np.asarray),
        ((0, np.inf), np.exp),
        ((0, 1), expit),
        ((-1, 1), lambda values: 2 * expit(values) - 1),
    ],
)
def test_summarize_site_scores_uses_link_of_metric_range(limits, inverse_link):
    estimates, variances, expected = map(np.array, METAFOR_CASES[0])
    bounds = stats.norm.interval(0.95, estimates, np.sqrt(variances))
    actual = summarize_site_scores(*inverse_link(np.array([estimates, *bounds]))[:, None], limits)
    assert np.ravel([actual.value, actual.prediction_low, actual.ci_high]) == pytest.approx(
        inverse_link(expected[[0, 5, 2]]), rel=1e-5
    )
    assert actual.tau == pytest.approx(expected[3], rel=1e-5)


@pytest.mark.parametrize(("success_count", "sign"), [(30, 1), (0, -1)])
def test_summarize_site_scores_proportion_at_limit_gets_continuity_correction(success_count, sign):
    bounds = proportion_confint(success_count, 30, method="wilson")
    actual = summarize_site_scores(*np.reshape([success_count / 30, *bounds], (3, 1, 1)), (0, 1))
    expected = stats.norm.interval(0.95, sign * np.log(30.5 / 0.5), np.sqrt(1 / 30.5 + 1 / 0.5))
    assert logit([actual.ci_low[0], actual.ci_high[0]]) == pytest.approx(expected)

"""Summaries over sites of very unequal size and prevalence."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import bench
from bench.stats.meta_analysis import run_meta_analysis

SITE_SIZES = {"a": 1500, "b": 200, "c": 200, "d": 200, "e": 200}


@pytest.fixture(scope="module")
def site_run(tmp_path_factory):
    rng = np.random.default_rng(0)
    directory = tmp_path_factory.mktemp("unequal_sites")
    frame = pd.DataFrame({"site": np.repeat(list(SITE_SIZES), list(SITE_SIZES.values()))})
    frame["marker"] = rng.normal(size=len(frame))
    log_odds = np.where(frame["site"] == "a", 2 * frame["marker"] - 2.5, frame["marker"])
    frame["ill"] = (rng.random(len(frame)) < expit(log_odds)).astype(int)
    suite = {
        "datasets": [{"data": frame, "target": "ill", "test": {"by": "site"}}],
        "augmenters": ["class_weight"],
        "classifiers": ["logistic"],
        "report": {"bootstrap": 0},
        "metrics": ["roc_auc"],
        "cv": {"seeds": [0]},
    }
    results = bench.run(suite, directory / "out", directory / "cache", jobs=0, report=False)
    (predictions,) = results.predictions.values()
    return results, predictions.query("augmenter == 'none'").join(frame, on="row")


@pytest.mark.parametrize(("metric", "link"), [("roc_auc", logit), ("calibration_slope", np.array)])
def test_heterogeneity_summarizes_site_estimates_of_each_combination(site_run, metric, link):
    results, _ = site_run
    summaries = results.heterogeneity.query("metric == @metric")
    assert list(summaries["augmenter"]) == ["none", "class_weight"]
    for row in summaries.itertuples():
        sites = results.estimates.query(
            "metric == @metric and augmenter == @row.augmenter and subgroup != ''"
        )
        values, lows, highs = link(sites[["value", "ci_low", "ci_high"]].to_numpy().T)[:, None]
        expected = run_meta_analysis(values, ((highs - lows) / (2 * stats.norm.ppf(0.975))) ** 2)
        assert (row.n, row.tau, link(row.prediction_low)) == pytest.approx(
            (5, expected.tau[0], expected.prediction_low[0])
        )
        assert row.prediction_low < row.ci_low < row.value < row.ci_high < row.prediction_high


def test_miscalibration_diagnostics_compare_mean_risk_with_prevalence_of_same_rows(site_run):
    results, predictions = site_run
    site_means = predictions.groupby("site")[["p_1", "ill"]].mean()
    expected = [site_means.mean().tolist(), *site_means.to_numpy().tolist()]
    actual = results.diagnostics.query("metric == 'mean_risk' and augmenter == 'none'")
    assert list(actual["subgroup"]) == ["", *(f"site={site}" for site in SITE_SIZES)]
    np.testing.assert_allclose(actual[["value", "reference"]], expected, rtol=1e-5)

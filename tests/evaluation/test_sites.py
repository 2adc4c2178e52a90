"""Leave-one-site-out validation, where one site has no positive rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score

import bench

SITE_INTERCEPTS = {"east": -1.5, "north": 0, "south": 1, "west": -1, "healthy": -99}


@pytest.fixture(scope="module")
def site_run(tmp_path_factory):
    rng = np.random.default_rng(0)
    directory = tmp_path_factory.mktemp("sites")
    frame = pd.DataFrame(rng.normal(size=(1000, 2)), columns=["a", "b"])
    frame["site"] = np.resize(list(SITE_INTERCEPTS), 1000)
    frame["sex"] = rng.choice(["F", "M"], 1000)
    slope = frame["site"].map({"east": 2.5, "north": 0.2}).fillna(1)
    frame["ill"] = (
        rng.random(1000) < expit(slope * frame["a"] + frame["site"].map(SITE_INTERCEPTS))
    ) * 1
    dataset = {"data": frame, "target": "ill", "test": {"by": "site"}, "subgroups": ["sex"]}
    suite = {
        "datasets": [dataset],
        "augmenters": ["random_under"],
        "classifiers": ["logistic"],
        "report": {"bootstrap": 0},
        "metrics": ["roc_auc", "brier"],
        "cv": {"seeds": [0, 1]},
    }
    results = bench.run(suite, directory / "out", directory / "cache", jobs=0, report=False)
    (predictions,) = results.predictions.values()
    return results, predictions.join(frame[["site", "sex", "ill"]], on="row")


def compute_site_scores(predictions, metric):
    """Return `metric` averaged over seeds, with one row per site and one column per method."""
    groups = predictions.groupby(["site", "augmenter", "seed"], observed=True)[["ill", "p_1"]]
    values = groups.apply(lambda site_rows: metric(site_rows["ill"], site_rows["p_1"]))
    return values.groupby(level=[0, 1], observed=True).mean().unstack()


def test_site_verdict_matches_paired_t_test_over_sites(site_run):
    results, predictions = site_run
    brier_scores = compute_site_scores(predictions, brier_score_loss)
    expected = stats.ttest_rel(brier_scores["random_under"], brier_scores["none"])
    (row,) = results.verdicts.query("metric == 'brier'").itertuples()
    assert (row.p, row.ci_low, row.ci_high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_site_without_positives_has_row_but_is_excluded_from_mean_auc(site_run):
    results, predictions = site_run
    estimates = results.estimates.query("augmenter == 'none'").set_index(["metric", "subgroup"])
    aucs = compute_site_scores(predictions.query("site != 'healthy'"), roc_auc_score)["none"]
    assert estimates.loc[("roc_auc", ""), "value"] == pytest.approx(aucs.mean())
    assert estimates.loc[("roc_auc", "site=east"), "value"] == pytest.approx(aucs["east"])
    assert np.isnan(estimates.loc[("roc_auc", "site=healthy"), "value"])
    healthy_site_brier = estimates.loc[("brier", "site=healthy")]
    assert (healthy_site_brier["rows"], healthy_site_brier["events"]) == (
        200,
        0,
    ) and healthy_site_brier["ci_high"] > healthy_site_brier["value"]


def test_site_effect_interval_pairs_rows_within_site(site_run):
    results, predictions = site_run
    site_rows = predictions.query("site == 'south'").assign(
        loss=lambda frame: (frame["p_1"] - frame["ill"]) ** 2
    )
    loss = site_rows.pivot(index="row", columns=["augmenter", "seed"], values="loss")
    differences = loss["random_under"] - loss["none"]
    row_variance = stats.sem(differences.mean(axis=1)) ** 2
    seed_variance = stats.sem(differences.mean()) ** 2
    standard_error = np.sqrt(row_variance + seed_variance)
    seed_limit = seed_variance / stats.chi2.ppf(0.2, 1)
    df = min(199, (row_variance + seed_limit) ** 2 / (row_variance**2 / 199 + seed_limit**2))
    condition = "subgroup == 'site=south' and metric == 'brier' and classifier == ''"
    (row,) = results.subgroup_effects.query(condition).itertuples()
    expected = stats.t.interval(0.95, df, differences.mean(axis=None), standard_error)
    assert (row.ci_low, row.ci_high) == pytest.approx(expected, abs=1e-6)


def test_subgroup_auc_compares_pairs_within_site_only(site_run):
    results, predictions = site_run
    female_rows = predictions.query("sex == 'F' and augmenter == 'none' and seed == 0")
    positive_rows, negative_rows = (female_rows[female_rows["ill"] == label] for label in (1, 0))
    pairs = positive_rows.merge(negative_rows, on="site")
    condition = "subgroup == 'sex=F' and metric == 'roc_auc' and augmenter == 'none'"
    (row,) = results.estimates.query(condition).itertuples()
    assert row.value == pytest.approx(np.mean(pairs["p_1_x"] > pairs["p_1_y"]))
    assert row.ci_low < row.value < row.ci_high

"""The expected values are from the R package pmsampsize 1.1.3, with `type = "b"`."""

import pytest

from bench.evaluation.sample_size import compute_required_rows


@pytest.mark.parametrize(
    ("parameter_count", "prevalence", "expected"),
    [(24, 0.174, 2278), (10, 0.5, 753), (3, 0.3, 323), (30, 0.05, 5359), (13, 0.7, 1038)],
)
def test_required_rows_by_default_match_pmsampsize(parameter_count, prevalence, expected):
    # With `nagrsquared = 0.15`. It rounds the Cox-Snell R-squared to three decimals.
    assert compute_required_rows(parameter_count, prevalence) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("parameter_count", "prevalence", "auc", "expected"),
    [(24, 0.174, 0.89, 661), (10, 0.3, 0.75, 514), (20, 0.05, 0.8, 2798), (5, 0.5, 0.95, 385)],
)
def test_required_rows_from_auc_match_pmsampsize(parameter_count, prevalence, auc, expected):
    # With `cstatistic`, which it converts by simulation.
    actual = compute_required_rows(parameter_count, prevalence, auc)
    assert actual == pytest.approx(expected, rel=0.01)

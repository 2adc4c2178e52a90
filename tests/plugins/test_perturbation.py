import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from bench.components.contract import draw_rows
from bench.testing import example_table
from bench_plugins.augmenters.perturbation import GaussianNoise, Mixup


def sample_rows(generator, X, y, row_count, label="ill"):
    return draw_rows(generator.fit(X, y, 0), {label: row_count}, X, 0)[0]


@pytest.mark.parametrize("alpha", [0.2, 1.0])
def test_mixup_class_distribution_matches_published_algorithm_with_drawn_labels(alpha):
    rng = np.random.default_rng(0)
    is_ill = np.arange(200) < 50
    values = rng.normal(5.0 * is_ill)
    X = pd.DataFrame({"value": values, "level": pd.Categorical(np.where(is_ill, "a", "b"))})
    actual = sample_rows(Mixup(alpha=alpha), X, pd.Series(np.where(is_ill, "ill", "well")), 20_000)

    first, second = rng.integers(200, size=(2, 80_000))
    weights = rng.beta(alpha, alpha, 80_000)
    soft_labels = weights * is_ill[first] + (1 - weights) * is_ill[second]
    ill_mask = rng.random(80_000) < soft_labels
    expected_values = (weights * values[first] + (1 - weights) * values[second])[ill_mask]
    assert ks_2samp(actual["value"], expected_values).statistic < 0.02
    assert (actual["level"] == "a").mean() == pytest.approx(soft_labels[ill_mask].mean(), abs=0.015)


def test_gaussian_noise_deviation_is_scale_times_column_deviation():
    X = pd.DataFrame({"value": np.random.default_rng(0).normal(0, 30, 200)})
    y = pd.Series(np.where(X.index == X["value"].abs().idxmin(), "ill", "well"))
    actual = sample_rows(GaussianNoise(scale=0.2), X, y, 20_000)["value"]
    assert actual.std() == pytest.approx(0.2 * X["value"].std(), rel=0.03)
    assert actual.mean() == pytest.approx(X["value"][y == "ill"].item(), abs=0.2)


@pytest.mark.parametrize("generator", [Mixup(), GaussianNoise(scale=1)])
def test_perturbation_incomplete_table_keeps_precision_range_and_missing_fraction(generator):
    X, y = example_table()
    X["empty"] = np.nan
    for _, class_indices in y.groupby(y).groups.items():
        X.loc[class_indices[::4], ["age", "sex"]] = np.nan
    rows = sample_rows(generator, X, y, 5000)
    ages = rows["age"].dropna()
    assert (ages == ages.round()).all() and ages.between(X["age"].min(), X["age"].max()).all()
    assert set(ages) - set(X["age"])
    assert (rows["dose"] == 5).all() and rows["empty"].isna().all()
    assert rows[["age", "sex"]].isna().mean().tolist() == pytest.approx([0.25, 0.25], abs=0.03)

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

from bench.components.contract import draw_rows, fit_generator
from bench_plugins.augmenters._arf import ForestLeaves, _fit_discriminator, _sample_truncated_normal
from bench_plugins.augmenters.trees import Arf, Cart, Marginals
from support.generator_tables import (
    EDGE_CASES,
    make_correlated_features,
    make_edge_case_dataset,
    make_labels,
)


def parametrize_generators(*generators):
    return pytest.mark.parametrize("generator", generators, ids=lambda generator: generator.name)


parametrize_all_generators = parametrize_generators(Marginals(), Cart(), Arf(trees=10))
parametrize_tree_generators = parametrize_generators(Cart(), Arf())


def fit_and_sample(generator, X, y, rows_per_class=50, seed=0):
    return draw_rows(
        fit_generator(generator, X, y, seed), dict.fromkeys(y.unique(), rows_per_class), X, seed
    )


@pytest.mark.parametrize("edge_case", EDGE_CASES)
@parametrize_all_generators
def test_generator_edge_case_dataset_gives_requested_counts_within_class_range(
    generator, edge_case
):
    X, y = make_edge_case_dataset(edge_case)
    rows, sampled_labels = fit_and_sample(generator, X, y)
    assert sampled_labels.value_counts().to_dict() == dict.fromkeys(y.unique(), 50)
    for label in y.unique():
        real_rows = X[y == label]
        synthetic_rows = rows[sampled_labels == label]
        for column in X:
            if X[column].dtype == "category":
                assert set(synthetic_rows[column]) <= set(real_rows[column])
            else:
                assert (
                    synthetic_rows[column]
                    .between(real_rows[column].min(), real_rows[column].max())
                    .all()
                )


@parametrize_all_generators
def test_generator_rows_depend_only_on_seed(generator):
    X, y = make_edge_case_dataset("many classes, one of five rows")
    rows, same_seed_rows, other_seed_rows = (
        fit_and_sample(generator, X, y, seed=seed)[0] for seed in (1, 1, 2)
    )
    assert rows.equals(same_seed_rows)
    assert not rows.equals(other_seed_rows)


@parametrize_all_generators
def test_sampler_survives_pickling_and_accepts_zero_rows(generator):
    X, y = make_edge_case_dataset("constant columns")
    sampler = fit_generator(generator, X, y, 0)
    unpickled_sampler = cloudpickle.loads(cloudpickle.dumps(sampler))
    expected, actual = (
        sample_rows("ill", 20, np.random.default_rng(0))
        for sample_rows in (sampler, unpickled_sampler)
    )
    pd.testing.assert_frame_equal(expected, actual)
    assert sampler("ill", 0, np.random.default_rng(0)).dtypes.equals(X.dtypes)


@parametrize_all_generators
def test_generator_invariant_to_level_names_and_index(generator):
    y = make_labels(ill=30, well=40)
    X = make_correlated_features(y)
    X_renamed = X.assign(
        ward=pd.Categorical(X["ward"].map({"a": "z", "b": "y", "c": "x"}).tolist())
    )
    index = np.arange(len(y))[::-1]
    y_renamed = y.map({"ill": "z", "well": "a"}).set_axis(index)
    expected = fit_and_sample(generator, X, y)[0]
    actual = fit_and_sample(generator, X_renamed.set_axis(index), y_renamed)[0]
    pd.testing.assert_frame_equal(expected.drop(columns="ward"), actual.drop(columns="ward"))


@parametrize_all_generators
def test_generator_preserves_class_marginals_and_precision(generator):
    y = make_labels(ill=300, well=300)
    X = make_correlated_features(y)
    rows, sampled_labels = fit_and_sample(generator, X, y, rows_per_class=2000)
    for label in ("ill", "well"):
        for column in ("weight", "dose", "marker"):
            assert (
                stats.ks_2samp(
                    X[column][y == label], rows[column][sampled_labels == label]
                ).statistic
                < 0.07
            )
    assert rows["weight"].equals(rows["weight"].round(1))


def test_marginals_generator_removes_column_dependence():
    y = make_labels(ill=400, well=400)
    rows, _ = fit_and_sample(Marginals(), make_correlated_features(y), y, rows_per_class=1000)
    assert abs(rows["weight"].corr(rows["dose"])) < 0.1
    assert ((rows["weight"] > 70) == (rows["smoker"] == "yes")).mean() < 0.6


@parametrize_tree_generators
def test_tree_generator_preserves_column_dependence(generator):
    y = make_labels(ill=400, well=400)
    rows, _ = fit_and_sample(generator, make_correlated_features(y), y, rows_per_class=1000)
    assert rows["weight"].corr(rows["dose"]) > 0.9
    assert ((rows["weight"] > 70) == (rows["smoker"] == "yes")).mean() > 0.95


@parametrize_tree_generators
def test_tree_generator_preserves_uncorrelated_quadratic_dependence(generator):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 600)
    X = pd.DataFrame({"x": x, "square": x**2 + rng.normal(0, 0.02, 600)})
    rows, _ = fit_and_sample(generator, X, make_labels(only=600), rows_per_class=1000)
    assert (rows["x"] ** 2).corr(rows["square"]) > 0.85


@parametrize_tree_generators
def test_tree_generator_does_not_copy_real_rows(generator):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(205, 8))).add_prefix("x")
    rows, _ = fit_and_sample(generator, X, make_labels(common=200, rare=5), rows_per_class=500)
    assert rows.merge(X).empty


def test_cart_limited_predictors_selects_correlated_column():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 40))).add_prefix("x")
    X["echo"] = X["x17"] * 1e-9
    rows, _ = fit_and_sample(Cart(max_predictors=3), X, make_labels(only=150), rows_per_class=500)
    assert rows["x17"].corr(rows["echo"]) > 0.9


def test_cart_preserves_dependence_on_high_cardinality_column():
    rng = np.random.default_rng(0)
    clinic_codes = rng.integers(60, size=1500)
    X = pd.DataFrame(
        {"clinic": pd.Categorical(clinic_codes.astype(str)), "odd": clinic_codes % 2 * 1.0}
    )
    rows, _ = fit_and_sample(Cart(), X, make_labels(only=1500), rows_per_class=500)
    assert (rows["clinic"].astype(int) % 2 == rows["odd"]).all()


@pytest.mark.parametrize("seed", range(3))
def test_arf_leaves_respect_min_leaf_and_bound_member_rows(seed):
    rng = np.random.default_rng(seed)
    real_rows = rng.integers(50, size=(200, 4)).cumsum(axis=1)
    forest, _ = _fit_discriminator(real_rows, rng.permuted(real_rows, axis=0), 5, 2, rng)
    leaves = ForestLeaves(forest, real_rows, min_leaf=7)
    leaf_ids = np.unique(leaves.sample_leaves(5000, rng))
    row_indices, leaf_indices = leaves.get_member_rows(leaf_ids)
    lower_bounds, upper_bounds = leaves.compute_bounds(leaf_ids, 4)
    assert np.bincount(leaf_indices).min() >= 7
    assert (np.bincount(row_indices) == 5).all()
    assert (
        (lower_bounds[leaf_indices] < real_rows[row_indices])
        & (real_rows[row_indices] <= upper_bounds[leaf_indices])
    ).all()
    assert np.isfinite(lower_bounds).any()


def test_arf_accuracy_matches_sklearn_oob_score():
    rng = np.random.default_rng(0)
    real_rows = rng.integers(50, size=(150, 3)).cumsum(axis=1)
    permuted_rows = rng.permuted(real_rows, axis=0)
    forest, accuracy = _fit_discriminator(real_rows, permuted_rows, 30, 5, rng)
    reference_forest = RandomForestClassifier(**{**forest.get_params(), "oob_score": True})
    reference_forest.fit(np.vstack([real_rows, permuted_rows]), np.arange(300) < 150)
    assert accuracy == pytest.approx(reference_forest.oob_score_)


def test_arf_truncated_normal_matches_scipy_distribution():
    mean, standard_deviation, low, high = (np.full(5000, value) for value in (3.0, 2.0, 2.0, 9.0))
    samples = _sample_truncated_normal(
        mean, standard_deviation, low, high, np.random.default_rng(0)
    )
    assert stats.kstest(samples, stats.truncnorm(-0.5, 3, loc=3, scale=2).cdf).pvalue > 0.01

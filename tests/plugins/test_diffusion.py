from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

import bench
from bench.components.context import open_task_context
from bench.components.contract import draw_rows
from bench.testing import check_augmenter
from bench_plugins.augmenters._diffusion import flow
from bench_plugins.augmenters._diffusion.baseline import BaseDistribution
from bench_plugins.augmenters._diffusion.sampling import DiffusionSampler
from bench_plugins.augmenters._networks.encoding import SlotEncoding
from bench_plugins.augmenters.diffusion import Diffusion
from support.generator_tables import (
    EDGE_CASES,
    assert_same_dtypes_and_ranges,
    check_samplers_without_jax,
    make_correlated_features,
    make_edge_case_dataset,
    make_labels,
    make_rng,
)

pytest.importorskip("jax")

Y = make_labels(ill=60, well=240)
X = make_correlated_features(Y)


@cache
def get_fitted_sampler():
    return Diffusion().fit(X, Y, 0)


def fit_and_sample(generator, X, y):
    """Return labeled synthetic rows, four per real row, and the recorded update count."""
    with open_task_context() as context:
        sampler = generator.fit(X, y, 0)
    rows, sampled_labels = draw_rows(sampler, (4 * y.value_counts()).to_dict(), X, 0)
    return rows.assign(label=sampled_labels), context.recorded_settings["updates"]


def test_diffusion_passes_conformance_check():
    check_augmenter(Diffusion(updates=150))


def test_diffusion_preserves_class_means_and_column_dependence():
    ill_rows, well_rows = (
        get_fitted_sampler()(label, 2_000, make_rng()) for label in ("ill", "well")
    )
    assert well_rows.marker.mean() - ill_rows.marker.mean() == pytest.approx(3, abs=0.3)
    assert well_rows.weight.corr(well_rows.dose) == pytest.approx(X.weight.corr(X.dose), abs=0.02)
    assert ((well_rows.weight > 70) == (well_rows.smoker == "yes")).mean() > 0.9


def test_diffusion_matches_marginals_without_copying_rows():
    rows, _ = draw_rows(get_fitted_sampler(), {"ill": 1_000, "well": 4_000}, X, 0)
    for column in X.select_dtypes("number"):
        assert ks_2samp(rows[column], X[column]).statistic < 0.04
    for column in X.select_dtypes("category"):
        level_frequencies = (
            frame[column].value_counts(normalize=True, sort=False) for frame in (rows, X)
        )
        np.testing.assert_allclose(*level_frequencies, atol=0.04)
    assert len(rows.merge(X)) < 25


def test_diffusion_learns_uncorrelated_interactions():
    a, b = make_rng().normal(size=(2, 600))
    y = pd.Series(np.where(a * b > 0, "same sign", "opposite"), dtype=object)
    first_bits, second_bits = make_rng(1).integers(2, size=(2, 600))
    real_rows = pd.DataFrame(
        {
            "a": a,
            "b": b,
            "first": first_bits,
            "second": second_bits,
            "odd": first_bits ^ second_bits,
        }
    )
    real_rows = real_rows.astype(dict.fromkeys(["first", "second", "odd"], "category"))
    rows, _ = fit_and_sample(Diffusion(), real_rows, y)
    # The untrained baseline model satisfies each relation in half of the rows.
    assert ((rows.a * rows.b > 0) == (rows.label == "same sign")).mean() > 0.85
    assert ((rows["first"] != rows.second) == (rows.odd == 1)).mean() > 0.85


def test_diffusion_sampler_untrained_flow_matches_class_marginals():
    y = make_labels(ill=2_000, well=4_000)
    level_probabilities = {"ill": [0.7, 0.2, 0.1], "well": [0.05, 0.35, 0.6]}
    ward_codes = [
        make_rng().choice(3, (y == label).sum(), p=p) for label, p in level_probabilities.items()
    ]
    real_rows = make_correlated_features(y).assign(ward=pd.Categorical(np.concatenate(ward_codes)))
    encoding = SlotEncoding(real_rows, y, make_rng())
    baseline = BaseDistribution(encoding, encoding.encode(real_rows, y, make_rng()), len(y))
    sampler = DiffusionSampler(
        encoding, baseline, flow.initialize_weights(encoding.width, 8, make_rng()), step_count=8
    )
    for label, expected_frequencies in level_probabilities.items():
        rows = sampler(label, 6_000, make_rng())
        actual_frequencies = rows.ward.value_counts(normalize=True, sort=False)
        np.testing.assert_allclose(actual_frequencies, expected_frequencies, atol=0.03)
        assert rows.marker.mean() == pytest.approx(real_rows.marker[y == label].mean(), abs=0.1)


def test_diffusion_small_dataset_stops_before_memorizing():
    y = make_labels(ill=20, well=20)
    training_points, held_out_points = (
        make_rng(seed).normal(size=(rows, 10)) for seed, rows in enumerate([40, 400])
    )

    def compute_distance_ratio_and_updates(**params):
        frame = pd.DataFrame(training_points).add_prefix("test ")
        rows, updates = fit_and_sample(Diffusion(updates=2_000, **params), frame, y)
        synthetic_distance, held_out_distance = (
            np.median(cdist(points, training_points).min(axis=1))
            for points in (rows[frame.columns], held_out_points)
        )
        return synthetic_distance / held_out_distance, updates

    distance_ratio, updates = compute_distance_ratio_and_updates()
    assert distance_ratio > 0.8
    assert updates < 2_000
    distance_ratio, updates = compute_distance_ratio_and_updates(min_distance=0)
    assert distance_ratio < 0.6
    assert updates == 2_000


@pytest.mark.parametrize("updates", [1, 50, 123])
def test_diffusion_recorded_updates_match_optimizer_steps(monkeypatch, updates):
    from bench_plugins.augmenters._diffusion import training

    update_counts = []
    run_updates = training.run_updates

    def record_update_count(*arguments):
        state, losses = run_updates(*arguments)
        update_counts.append(int(state.moments.count))
        return state, losses

    monkeypatch.setattr(training, "run_updates", record_update_count)
    _, recorded_updates = fit_and_sample(Diffusion(updates=updates, min_distance=0), X, Y)
    assert recorded_updates == update_counts[-1] == updates


@pytest.mark.parametrize("row_count", [0, 1, 257])
def test_diffusion_sampler_respects_row_count_range_and_precision(row_count):
    rows = get_fitted_sampler()("ill", row_count, make_rng())
    assert len(rows) == row_count
    assert_same_dtypes_and_ranges(rows, X)
    for column, decimal_count in {"dose": 0, "weight": 1, "marker": 2}.items():
        assert rows[column].equals(rows[column].round(decimal_count))


@pytest.mark.parametrize("edge_case", EDGE_CASES)
def test_diffusion_edge_case_dataset_generates_every_class(edge_case):
    X, y = make_edge_case_dataset(edge_case, noise_column_count=80)
    rows, _ = fit_and_sample(Diffusion(updates=100), X, y)
    assert len(rows) == 4 * len(X)
    assert_same_dtypes_and_ranges(rows.drop(columns="label"), X)


def test_diffusion_single_row_class_does_not_copy_row():
    X, y = make_edge_case_dataset("a class of one row")
    rows = Diffusion().fit(X, y, 0)("ill", 500, make_rng())
    assert rows.weight.std() > X.weight.std() / 4
    assert len(rows.merge(X)) < 5


def test_diffusion_sampler_converges_in_step_count():
    coarse_rows, fine_rows = (
        Diffusion(steps=step_count, updates=100).fit(X, Y, 0)("ill", 200, make_rng())
        for step_count in (8, 48)
    )
    assert (coarse_rows.weight - fine_rows.weight).abs().mean() < X.weight.std() / 10
    assert (coarse_rows.ward == fine_rows.ward).mean() > 0.95


def test_diffusion_different_shapes_and_rates_reuse_compiled_loop():
    from bench_plugins.augmenters._diffusion.training import run_updates

    get_fitted_sampler()
    initial_cache_size = run_updates._cache_size()
    Diffusion(updates=77, learning_rate=1e-3).fit(X[:200].drop(columns="ward"), Y[:200], 0)
    assert run_updates._cache_size() == initial_cache_size


@pytest.mark.parametrize("learning_rate", [50.0, 1e30])
def test_diffusion_divergence_raises(learning_rate):
    with pytest.raises(bench.TaskError, match="diverged"):
        Diffusion(learning_rate=learning_rate).fit(X, Y, 0)


def test_diffusion_pickled_sampler_is_small_and_runs_without_jax(tmp_path):
    assert check_samplers_without_jax([get_fitted_sampler()], tmp_path) < 150_000


@pytest.mark.parametrize(
    ("row_count", "expected_updates"), [(20, 1_000), (320, 2_650), (1_000_000, 4_000)]
)
def test_diffusion_default_updates_scale_with_row_count(row_count, expected_updates):
    assert Diffusion().compute_update_count(row_count, 24) == expected_updates


def test_diffusion_departures_list_early_stopping_only_if_enabled():
    assert "stopped early" in Diffusion().departures()[-1]
    assert Diffusion(min_distance=0).departures() == Diffusion().departures()[:-1]

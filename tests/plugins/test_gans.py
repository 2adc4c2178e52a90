from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import bench
from bench.components.context import open_task_context
from bench.components.contract import draw_rows
from bench_plugins._jax import configure_jax
from bench_plugins.augmenters._gan import token_networks
from bench_plugins.augmenters._gan.conditions import ConditionalRowSampler
from bench_plugins.augmenters._gan.encoding import GanEncoding
from bench_plugins.augmenters.gans import Ctgan, CtganFast, Tgan
from support.generator_tables import (
    assert_same_dtypes_and_ranges,
    check_samplers_without_jax,
    make_correlated_features,
    make_edge_case_dataset,
    make_labels,
    make_rng,
)

pytest.importorskip("jax")
configure_jax()

# One configuration per GAN, so that most tests share three compiled loops.
SMALL_GANS = {
    "ctgan": Ctgan(updates=2_500, batch_size=100, width=64, learning_rate=1e-3),
    "ctgan_fast": CtganFast(updates=1_500),
    "tgan": Tgan(updates=1_500),
}
parametrize_gans = pytest.mark.parametrize("name", SMALL_GANS)
Y = make_labels(ill=60, well=240)
X = make_correlated_features(Y)


def make_fast_gan(name, **params):
    return SMALL_GANS[name].model_copy(update={"updates": 10, **params})


@cache
def get_fitted_sampler(name):
    return SMALL_GANS[name].fit(X, Y, 0)


def encode_training_rows(gan, X, y):
    encoding = GanEncoding(X, y, gan.build_config(), make_rng())
    return encoding, ConditionalRowSampler(
        encoding, X, y, gan.build_config().condition_columns, make_rng()
    )


@pytest.fixture
def unoptimized_compilation():
    """Disable XLA optimizations, which cost more than they save in a loop of few updates."""
    import jax

    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@parametrize_gans
def test_gan_preserves_class_means_and_column_dependence(name):
    ill_rows, well_rows = (
        get_fitted_sampler(name)(label, 2_000, make_rng()) for label in ("ill", "well")
    )
    # The true mean difference is 3. Independent columns give 0 for all three statistics.
    # CTGAN converges slowly, so its limits are lower.
    min_mean_difference, min_correlation = (0.8, 0.2) if name == "ctgan" else (2.5, 0.6)
    assert well_rows.marker.mean() - ill_rows.marker.mean() > min_mean_difference
    assert well_rows.weight.corr(well_rows.dose) > min_correlation
    assert well_rows.weight.corr(well_rows.smoker == "yes") > min_correlation


@pytest.mark.parametrize("name", ["ctgan_fast", "tgan"])
def test_gan_matches_column_variance_without_copying_rows(name):
    rows, _ = draw_rows(get_fitted_sampler(name), {"ill": 1_000, "well": 4_000}, X, 0)
    numeric_columns = list(X.select_dtypes("number"))
    np.testing.assert_allclose(rows[numeric_columns].std(), X[numeric_columns].std(), rtol=0.05)
    assert len(rows.merge(X)) < 25


@parametrize_gans
@pytest.mark.parametrize("row_count", [0, 1, 257, 9_000])
def test_gan_sampler_respects_row_count_range_and_precision(name, row_count):
    rows = get_fitted_sampler(name)("ill", row_count, make_rng())
    assert len(rows) == row_count
    assert_same_dtypes_and_ranges(rows, X)
    for column, decimal_count in {"dose": 0, "weight": 1, "marker": 2}.items():
        assert rows[column].equals(rows[column].round(decimal_count))


@parametrize_gans
def test_gan_rows_depend_only_on_seed(name):
    rows, same_seed_rows, other_seed_rows = (
        make_fast_gan(name).fit(X, Y, seed)("ill", 50, make_rng()) for seed in (1, 1, 2)
    )
    assert rows.equals(same_seed_rows)
    assert not rows.equals(other_seed_rows)
    assert not get_fitted_sampler(name)("ill", 50, make_rng(1)).equals(
        get_fitted_sampler(name)("ill", 50, make_rng(2))
    )


@parametrize_gans
def test_gan_different_fold_shape_reuses_compiled_loop(name):
    from bench_plugins.augmenters._gan.training import run_updates

    get_fitted_sampler(name)
    initial_cache_size = run_updates._cache_size()
    fold_mask = X.ward != "c"
    X_fold = X[fold_mask].assign(ward=X.ward[fold_mask].cat.remove_unused_categories())
    rows = make_fast_gan(name, updates=77).fit(X_fold, Y[fold_mask], 0)("well", 20, make_rng())
    assert_same_dtypes_and_ranges(rows, X_fold)
    assert run_updates._cache_size() == initial_cache_size


def test_gan_pickled_samplers_fit_size_limit_and_run_without_jax(tmp_path):
    assert check_samplers_without_jax(map(get_fitted_sampler, SMALL_GANS), tmp_path) < 600_000


@pytest.mark.usefixtures("unoptimized_compilation")
@pytest.mark.parametrize(
    ("name", "edge_case"),
    [
        *((name, shape) for name in SMALL_GANS for shape in ("all numeric", "all categorical")),
        ("ctgan", "many classes, one of five rows"),
        ("ctgan_fast", "a class of one row"),
        ("tgan", "wide"),
    ],
)
def test_gan_edge_case_dataset_generates_every_class(name, edge_case):
    X, y = make_edge_case_dataset(edge_case, noise_column_count=35)
    if edge_case == "wide":
        X = X.assign(zero=0.0, site=pd.Categorical(["north"] * len(X)))
    sampler = make_fast_gan(name).fit(X, y, 0)
    for label in y.unique():
        rows = sampler(label, 30, make_rng())
        assert len(rows) == 30
        assert_same_dtypes_and_ranges(rows, X)


@parametrize_gans
@pytest.mark.parametrize("learning_rate", [50.0, 1e30])
def test_gan_divergence_raises(name, learning_rate):
    with pytest.raises(bench.TaskError, match="diverged"):
        make_fast_gan(name, updates=30, learning_rate=learning_rate).fit(X, Y, 0)


def test_ctgan_sampler_unlearned_class_raises():
    sampler = get_fitted_sampler("ctgan")
    output_bias = sampler.weights["out"]["shift"].copy()
    output_bias[sampler.encoding.class_codes["ill"]] = -500
    weights = {**sampler.weights, "out": {**sampler.weights["out"], "shift": output_bias}}
    with pytest.raises(bench.TaskError, match="has not learnt class 'ill'"):
        replace(sampler, weights=weights)("ill", 5, make_rng())


def test_ctgan_recorded_updates_match_optimizer_steps(monkeypatch):
    from bench_plugins.augmenters._gan import training

    update_counts = []
    run_updates = training.run_updates

    def record_update_count(*arguments):
        state, loss = run_updates(*arguments)
        update_counts.append(int(state.generator_moments.count))
        return state, loss

    monkeypatch.setattr(training, "run_updates", record_update_count)
    with open_task_context() as context:
        make_fast_gan("ctgan", updates=None, epochs=41).fit(X, Y, 0)
    assert context.recorded_settings == {"updates": 123}
    assert update_counts[-1] == 123


@pytest.mark.parametrize(
    ("gan", "row_count", "expected_updates"),
    [
        (Ctgan(), 320, 2_000),
        (Ctgan(), 12_000, 7_200),
        (Ctgan(), 1_000_000, 10_000),
        (Ctgan(epochs=300), 999, 300),
        (Ctgan(epochs=300), 1_000, 600),
        (Ctgan(updates=7), 12_000, 7),
        (CtganFast(), 20, 2_500),
        (CtganFast(), 320, 8_800),
        (CtganFast(), 1_000_000, 12_000),
    ],
)
def test_gan_update_count_scales_with_row_count(gan, row_count, expected_updates):
    assert gan.compute_update_count(row_count, 24) == expected_updates


@pytest.mark.parametrize(
    ("gan", "expected_message"),
    [(Ctgan(epochs=3, updates=3), "not both"), (Ctgan(batch_size=64), "multiple of 10")],
)
def test_ctgan_check_invalid_parameters_raises(gan, expected_message):
    with pytest.raises(bench.InputError, match=expected_message):
        gan.check()


def test_ctgan_defaults_match_published_hyperparameters():
    config = Ctgan().build_config()
    assert (config.batch_size, config.noise_size, config.width, config.pac) == (500, 128, 256, 10)
    assert config.generator_rate == config.critic_rate == 2e-4


def test_training_by_sampling_draws_level_by_log_frequency_with_matching_row():
    encoding, training_rows = encode_training_rows(Ctgan(), X, Y)
    real_batch, condition = training_rows.sample_batch(60_000, make_rng())
    assert condition.shape == (60_000, 1)
    assert (np.take_along_axis(real_batch, condition, axis=1) == 1).all()
    expected_frequency = np.log(61) / (np.log(61) + np.log(241)) / 3
    assert (condition == encoding.class_codes["ill"]).mean() == pytest.approx(
        expected_frequency, abs=0.005
    )


def test_ctgan_sampling_conditions_use_empirical_level_frequencies():
    X_with_flag = X[["weight"]].assign(flag=pd.Categorical(np.arange(len(X)) % 10 == 0))
    encoding, training_rows = encode_training_rows(Ctgan(), X_with_flag, Y)
    ill_index = encoding.class_codes["ill"]
    condition_indices = training_rows.build_condition_pools(make_rng())[ill_index].ravel()
    frequencies = np.bincount(condition_indices) / len(condition_indices)
    assert (frequencies[ill_index], frequencies[encoding.class_codes["well"]]) == (0.5, 0)
    np.testing.assert_allclose(frequencies[2:], [0.45, 0.05], atol=0.015)


@pytest.mark.parametrize(("requested_count", "expected_count"), [(1, 1), (2, 2), (3, 3), (9, 3)])
def test_tgan_condition_holds_class_and_levels_of_same_row(requested_count, expected_count):
    _, training_rows = encode_training_rows(Tgan(condition_columns=requested_count), X, Y)
    real_batch, condition = training_rows.sample_batch(500, make_rng())
    assert {len(set(slots)) for slots in condition} == {expected_count}
    assert ((condition < 2).sum(axis=1) == 1).all()
    assert (np.take_along_axis(real_batch, condition, axis=1) == 1).all()
    assert len(np.unique(condition)) == (2 if requested_count == 1 else 7)


@pytest.mark.parametrize("attention", [True, False])
def test_tgan_tokens_interact_only_through_attention(attention):
    gan = Tgan(attention=attention)
    encoding, training_rows = encode_training_rows(gan, X, Y)
    layout = encoding.build_layout()
    condition = training_rows.sample_batch(4, make_rng())[1]
    weights, _ = token_networks.initialize_weights(
        gan.build_config(), layout, encoding.condition_width, make_rng()
    )
    inputs = layout, make_rng().normal(size=(4, gan.build_config().noise_size)), condition
    original_output, _ = token_networks.generate_logits(weights, *inputs)
    weights["to_tokens"]["shift"][0] += 1
    perturbed_output, _ = token_networks.generate_logits(weights, *inputs)
    is_changed = (original_output != perturbed_output).any(axis=0)
    assert is_changed[:2].all()
    assert is_changed[2:].any() == attention


def test_gumbel_softmax_value_and_gradient_match_per_column_softmax():
    import jax

    from bench_plugins.augmenters._gan.losses import sample_gumbel_softmax

    membership = encode_training_rows(Ctgan(), X, Y)[0].build_layout().choices
    raw_logits, output_gradient = (
        make_rng().normal(0, 6, (2, 40, len(membership))).astype(np.float32)
    )
    exponential_noise = make_rng().standard_exponential(raw_logits.shape, np.float32)

    def compute_reference_softmax(raw_logits):
        logits = (raw_logits - np.log(exponential_noise)) / 0.2
        return sum(jax.nn.softmax(logits, where=column_mask > 0) for column_mask in membership.T)

    def compute_value_and_gradient(function):
        value, backward = jax.vjp(function, raw_logits)
        return value, backward(output_gradient)[0]

    actual = jax.jit(
        lambda: compute_value_and_gradient(
            lambda inputs: sample_gumbel_softmax(inputs, exponential_noise, membership)
        )
    )()
    np.testing.assert_allclose(
        actual, jax.jit(lambda: compute_value_and_gradient(compute_reference_softmax))(), atol=2e-3
    )


def test_ctgan_departures_list_training_length_only_for_default():
    assert "between 2,000 and 10,000 gradient updates" in Ctgan().departures()[0]
    assert Ctgan(epochs=300).departures() == Ctgan().departures()[1:]


@pytest.mark.parametrize(
    ("gan", "categorical_count", "expected_suffix"),
    [
        (Tgan(), 9, "with self-attention, conditioned on the class and 2 categorical predictors"),
        (Tgan(), 1, "on the class and 1 categorical predictor"),
        (Tgan(), 0, "on the class alone"),
        (
            Tgan(attention=False, condition_columns=1),
            9,
            "without self-attention, conditioned on the class alone",
        ),
    ],
)
def test_tgan_describe_states_effective_conditioning(gan, categorical_count, expected_suffix):
    assert gan.describe(bench.TableShape(3, categorical_count, 2)).endswith(f"{expected_suffix})")

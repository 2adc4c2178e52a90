"""The compiled training loop, which is independent of the row count and the update count."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

import bench
from bench_plugins._jax import select_compiler_options
from bench_plugins.augmenters._gan import losses
from bench_plugins.augmenters._gan.conditions import ConditionalRowSampler
from bench_plugins.augmenters._gan.config import GanConfig
from bench_plugins.augmenters._gan.dense_networks import DEPTH
from bench_plugins.augmenters._gan.encoding import SlotLayout
from bench_plugins.augmenters._gan.losses import GanBatch
from bench_plugins.augmenters._gan.sampling import MAX_BATCH_SIZE, NETWORKS
from bench_plugins.augmenters._networks.layers import Array, Weights
from bench_plugins.augmenters._networks.optimizer import RANDOM_VALUES_PER_CALL, Adam, to_device

MAX_MEAN_ABSOLUTE_VALUE = 10
MAX_MEAN_ABSOLUTE_LOGIT = 1_000
ADAM = Adam(0.5, 0.9)


class GanState(NamedTuple):
    """The weights and optimizer moments of both networks, and the averaged generator weights."""

    generator: Weights
    critic: Weights
    generator_moments: Any
    critic_moments: Any
    average: Weights


def train_gan(
    config: GanConfig,
    row_sampler: ConditionalRowSampler,
    update_count: int,
    rng: np.random.Generator,
) -> Weights:
    """Train for `update_count` updates, and return the generator's weights for sampling."""
    network = NETWORKS[config.network]
    layout = row_sampler.encoding.build_layout()
    state = _initialize_state(
        *network.initialize_weights(config, layout, row_sampler.encoding.condition_width, rng)
    )
    updates_per_call = max(
        1, RANDOM_VALUES_PER_CALL // (config.batch_size * (len(layout.values) + config.noise_size))
    )
    averaging_step = 1 / max(1.0, config.averaging_fraction * update_count)
    rates = np.array([config.generator_rate, config.critic_rate, averaging_step], np.float32)
    # The learning rates are traced arguments, so changing them causes no recompilation.
    static_config = replace(config, generator_rate=0, critic_rate=0)
    device_layout = jax.device_put(layout)
    loss = np.float32(0)
    for completed_updates in range(0, update_count, updates_per_call):
        # The previous call runs asynchronously until its loss is read.
        batches = _sample_batches(config, row_sampler, updates_per_call, rng)
        _validate_loss(loss, completed_updates, update_count)
        call_update_count = min(updates_per_call, update_count - completed_updates)
        state, loss = run_updates(
            static_config, state, device_layout, batches, rates, call_update_count
        )
    _validate_loss(loss, update_count, update_count)
    weights = jax.tree.map(
        np.array, state.average if config.averaging_fraction else state.generator
    )
    noise = rng.standard_normal((MAX_BATCH_SIZE, config.noise_size), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        logits, weights = network.generate_logits(
            weights, layout, noise, row_sampler.sample_batch(MAX_BATCH_SIZE, rng)[1]
        )
    # Decoding clips values to the real range, which would conceal divergence.
    if not (
        np.abs(logits).mean(axis=0)
        < np.where(layout.values, MAX_MEAN_ABSOLUTE_VALUE, MAX_MEAN_ABSOLUTE_LOGIT)
    ).all():
        raise _build_divergence_error(
            "its generator's output is far outside the range of the real rows"
        )
    return weights


def _validate_loss(loss: Array, completed_updates: int, update_count: int) -> None:
    if not np.isfinite(loss):
        raise _build_divergence_error(
            f"its loss was not finite by update {completed_updates} of {update_count}"
        )


def _build_divergence_error(reason: str) -> bench.TaskError:
    return bench.TaskError(f"the GAN diverged: {reason}; try a lower learning_rate")


def _initialize_state(generator: Weights, critic: Weights) -> GanState:
    return to_device(
        GanState(
            generator,
            critic,
            ADAM.initialize_moments(generator),
            ADAM.initialize_moments(critic),
            generator,
        )
    )


def _sample_batches(
    config: GanConfig,
    row_sampler: ConditionalRowSampler,
    updates_per_call: int,
    rng: np.random.Generator,
) -> GanBatch:
    batch_size = config.batch_size
    pack_count = config.batch_size // config.pac
    real, condition = (
        array.reshape(updates_per_call, batch_size, -1)
        for array in row_sampler.sample_batch(updates_per_call * batch_size, rng)
    )
    dropout = critic_noise = None
    if config.dropout:
        dropout = rng.integers(
            2, size=(updates_per_call, 4, pack_count, DEPTH, config.width), dtype=bool
        )
    if config.critic_noise:
        critic_noise = rng.standard_normal((updates_per_call, 2, *real.shape[1:]), np.float32)
        critic_noise *= config.critic_noise / row_sampler.row_count**0.25
    noise = rng.standard_normal((updates_per_call, batch_size, config.noise_size), np.float32)
    exponentials = rng.standard_exponential(real.shape, np.float32)
    interpolation_weights = rng.random((updates_per_call, pack_count), np.float32)
    return GanBatch(
        real, condition, noise, exponentials, interpolation_weights, dropout, critic_noise
    )


@partial(
    jax.jit,
    static_argnames="config",
    donate_argnames="state",
    compiler_options=select_compiler_options(),
)
def run_updates(
    config: GanConfig,
    state: GanState,
    layout: SlotLayout,
    batches: GanBatch,
    rates: Array,
    update_count: Array,
) -> tuple[GanState, Array]:
    """Apply the first `update_count` of `batches`; return the state and the summed loss."""

    def apply_update(step: Array, carry: tuple[GanState, Array]) -> tuple[GanState, Array]:
        batch = jax.tree.map(lambda array: array[step], batches)
        state, loss = _update_networks(config, carry[0], layout, batch, rates)
        return state, carry[1] + loss

    return jax.lax.fori_loop(0, update_count, apply_update, (state, np.float32(0)))


def _update_networks(
    config: GanConfig, state: GanState, layout: SlotLayout, batch: GanBatch, rates: Array
) -> tuple[GanState, Array]:
    """Update the critic and then the generator, both on one generated batch."""
    network = NETWORKS[config.network]

    def generate_rows(weights: Weights) -> tuple[Array, Array]:
        logits, _ = network.generate_logits(weights, layout, batch.noise, batch.condition)
        fake = losses.apply_activations(config, layout, logits, batch.exponentials)
        return fake, losses.compute_condition_loss(layout, logits, batch.condition)

    (fake, condition_loss), backward = jax.vjp(generate_rows, state.generator)
    loss, gradients = jax.value_and_grad(partial(losses.compute_critic_loss, config, layout))(
        state.critic, batch, fake
    )
    critic, critic_moments = ADAM.apply_gradients(
        state.critic, gradients, state.critic_moments, rates[1]
    )

    gradients = jax.grad(partial(losses.compute_generator_loss, config, layout, critic, batch))(
        fake
    )
    (gradients,) = backward((gradients, np.float32(1)))
    generator, generator_moments = ADAM.apply_gradients(
        state.generator, gradients, state.generator_moments, rates[0]
    )

    average = state.average
    if config.averaging_fraction:
        average = optax.incremental_update(generator, average, rates[2])
    return GanState(
        generator, critic, generator_moments, critic_moments, average
    ), loss + condition_loss

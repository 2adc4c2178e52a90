"""The compiled training loop. Recompilation depends only on the padded input width."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import bench
from bench_plugins._jax import select_compiler_options
from bench_plugins.augmenters._diffusion import flow
from bench_plugins.augmenters._diffusion.baseline import BaseDistribution
from bench_plugins.augmenters._networks.encoding import SlotEncoding, SparseRows
from bench_plugins.augmenters._networks.layers import Array, Weights
from bench_plugins.augmenters._networks.optimizer import RANDOM_VALUES_PER_CALL, Adam, to_device

ADAM = Adam(0.9, 0.99)
BATCH_SIZE = 128
WARMUP_UPDATES = 50
"""The learning rate increases over this many updates. The first checkpoint follows them."""
AVERAGING_FACTOR = 8
"""The averaged weights cover about the last 1 / AVERAGING_FACTOR of the updates."""
MAX_ANGLE = 1.55


class DiffusionState(NamedTuple):
    """The weights, the optimizer moments and the moving average of the weights."""

    weights: Weights
    moments: Any
    average: Weights


class DiffusionBatch(NamedTuple):
    """The rows, noise and step sizes of one update, or of several stacked on the first axis."""

    rows: Any
    frequencies: Any
    noise: Any
    angles: Any
    learning_rate: Any
    averaging_step: Any
    """The step size of the moving average of the weights."""


def train_flow(
    encoding: SlotEncoding,
    base_distribution: BaseDistribution,
    encoded: SparseRows,
    width: int,
    learning_rate: float,
    update_count: int,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Weights]]:
    """Yield the update count and averaged weights at geometric intervals and at the end."""
    weights = flow.initialize_weights(encoding.width, width, rng)
    state = to_device(DiffusionState(weights, ADAM.initialize_moments(weights), weights))
    masks = jax.device_put(base_distribution.masks)
    encoded = base_distribution.whiten_values(encoded)
    updates_per_call = min(
        WARMUP_UPDATES, max(1, RANDOM_VALUES_PER_CALL // (BATCH_SIZE * encoding.width))
    )

    def sample_batches(completed_updates: int) -> DiffusionBatch:
        row_indices = rng.integers(len(encoded.slots), size=(updates_per_call, BATCH_SIZE))
        rows = encoding.to_dense(encoded, row_indices.ravel()).reshape(*row_indices.shape, -1)
        update_indices = np.arange(
            completed_updates, completed_updates + updates_per_call, dtype=np.float32
        )
        return DiffusionBatch(
            rows,
            base_distribution.frequencies[encoded.slots[row_indices, 0]],
            rng.standard_normal(rows.shape, np.float32),
            rng.random((*row_indices.shape, 1), np.float32) * MAX_ANGLE,
            learning_rate * np.minimum((update_indices + 1) / WARMUP_UPDATES, 1),
            AVERAGING_FACTOR / (update_indices + AVERAGING_FACTOR),
        )

    next_checkpoint = WARMUP_UPDATES
    initial_loss = 0.0
    for start in range(0, update_count, updates_per_call):
        completed_updates = min(start + updates_per_call, update_count)
        state, losses = run_updates(state, masks, sample_batches(start), completed_updates - start)
        losses = np.asarray(losses)[: completed_updates - start]
        if start == 0:
            initial_loss = losses[0]
        # Decoding clips values to the real range, which would conceal divergence.
        if not losses.mean() <= 2 * initial_loss + 1:
            raise bench.TaskError(
                f"the diffusion model diverged by update {completed_updates}: "
                f"mean loss {losses.mean():.3g} "
                f"against an initial {initial_loss:.3g}; set learning_rate below {learning_rate:g}"
            )
        if completed_updates >= next_checkpoint or completed_updates == update_count:
            next_checkpoint = completed_updates * 3 // 2
            yield completed_updates, jax.tree.map(np.array, state.average)


@partial(jax.jit, donate_argnames="state", compiler_options=select_compiler_options())
def run_updates(
    state: DiffusionState, masks: flow.SlotMasks, batches: DiffusionBatch, update_count: Array
) -> tuple[DiffusionState, Array]:
    """Apply the first `update_count` of `batches`; return the state and each update's loss."""

    def apply_update(
        step: Array, carry: tuple[DiffusionState, Array]
    ) -> tuple[DiffusionState, Array]:
        state, losses = carry
        batch = jax.tree.map(lambda array: array[step], batches)
        loss, gradients = jax.value_and_grad(_compute_loss)(state.weights, masks, batch)
        weights, moments = ADAM.apply_gradients(
            state.weights, gradients, state.moments, batch.learning_rate
        )
        average = optax.incremental_update(weights, state.average, batch.averaging_step)
        return DiffusionState(weights, moments, average), losses.at[step].set(loss)

    return jax.lax.fori_loop(
        0, update_count, apply_update, (state, jnp.zeros_like(batches.learning_rate))
    )


def _compute_loss(weights: Weights, masks: flow.SlotMasks, batch: DiffusionBatch) -> Array:
    """Return the squared error of the numeric velocity plus the cross-entropy of the levels."""
    sin = jnp.sin(batch.angles)
    cos = jnp.cos(batch.angles)
    endpoint = batch.rows * (masks.values + flow.LEVEL_SCALE * masks.levels)
    x = sin * endpoint + cos * batch.noise
    velocity, probabilities = flow.predict_flow(weights, masks, x, batch.angles, batch.frequencies)
    error = velocity - (cos * endpoint - sin * batch.noise) * masks.values
    cross_entropy = -jnp.log(probabilities + 1e-12) * batch.rows * masks.levels
    return (error**2 / 2 + cross_entropy).sum() / len(x)

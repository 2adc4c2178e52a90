"""CTGAN's generator and packed critic (Xu et al., 2019, section 4.4), at any width."""

import numpy as np

from bench_plugins.augmenters._gan.config import GanConfig
from bench_plugins.augmenters._gan.encoding import SlotLayout
from bench_plugins.augmenters._networks.layers import (
    Array,
    Weights,
    apply_dense,
    apply_leaky_relu,
    apply_norm,
    compute_moments,
    initialize_block_layer,
    initialize_dense,
    initialize_norm,
    multiply_one_hot,
)

DEPTH = 2


def initialize_weights(
    config: GanConfig, layout: SlotLayout, condition_width: int, rng: np.random.Generator
) -> tuple[Weights, Weights]:
    """Return random generator weights and critic weights."""
    slot_count = len(layout.values)
    width = config.width
    input_sizes = [condition_width, config.noise_size] + [width] * DEPTH
    generator = {
        "hidden": [
            initialize_block_layer(input_sizes[: depth + 2], width, rng) for depth in range(DEPTH)
        ],
        "norms": [initialize_norm(width) for _ in range(DEPTH)],
        "out": initialize_block_layer(input_sizes, slot_count, rng),
    }
    packed_sizes = [config.pac * slot_count, config.pac * condition_width]
    critic = {
        "in": initialize_block_layer(packed_sizes, width, rng),
        "hidden": [initialize_dense(width, width, rng) for _ in range(DEPTH - 1)],
        "out": initialize_dense(width, 1, rng),
    }
    return generator, critic


def generate_logits(
    weights: Weights, layout: SlotLayout, noise: Array, condition: Array
) -> tuple[Array, Weights]:
    """Return the logits of each slot, and `weights` with frozen batch statistics for sampling.

    Statistics recomputed on a single-class batch would remove the class signal.
    """
    input_blocks = [noise]
    statistics = []
    for depth, layer in enumerate(weights["hidden"]):
        # Batch normalization would cancel a bias.
        hidden = _multiply_blocks(layer, condition, input_blocks)
        statistics.append(
            weights["fixed"][depth] if "fixed" in weights else compute_moments(hidden, 0)
        )
        input_blocks.append(
            apply_leaky_relu(apply_norm(weights["norms"][depth], hidden, *statistics[-1]), 0)
        )
    logits = _multiply_blocks(weights["out"], condition, input_blocks) + weights["out"]["shift"]
    return logits, {**weights, "fixed": statistics}


def embed_rows(weights: Weights, layout: SlotLayout, rows: Array) -> Array:
    """Return the term of the critic's first layer that is linear in `rows`, one row per pack."""
    matrix = weights["in"]["matrices"][0]
    return rows.reshape(-1, len(matrix)) @ matrix


def embed_condition(weights: Weights, layout: SlotLayout, condition: Array) -> Array:
    """Return the remaining term of the critic's first layer."""
    row_matrix, matrix = weights["in"]["matrices"]
    pac = len(row_matrix) // len(layout.values)
    offsets = np.arange(0, len(matrix), len(matrix) // pac).repeat(condition.shape[1])
    packed_slots = condition.reshape(-1, len(offsets)) + offsets
    return multiply_one_hot(packed_slots, matrix) + weights["in"]["shift"]


def score_embedding(weights: Weights, embedding: Array, dropout: Array) -> Array:
    """Return a critic score per pack. `dropout` is a keep mask: (packs, layers, units)."""
    x = embedding
    for depth, layer in enumerate([*weights["hidden"], weights["out"]]):
        x = apply_leaky_relu(x)
        x = apply_dense(layer, x if dropout is None else x * dropout[:, depth] * 2)
    return x[:, 0]


def _multiply_blocks(layer: Weights, condition: Array, input_blocks: list[Array]) -> Array:
    condition_matrix, *matrices = layer["matrices"]
    return sum(
        (block @ matrix for block, matrix in zip(input_blocks, matrices, strict=True)),
        multiply_one_hot(condition, condition_matrix),
    )

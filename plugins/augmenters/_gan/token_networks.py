"""TGAN's networks: perceptrons around self-attention, with one token for each column."""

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

TOKEN_SIZE = 8


def initialize_weights(
    config: GanConfig, layout: SlotLayout, condition_width: int, rng: np.random.Generator
) -> tuple[Weights, Weights]:
    """Return random generator weights and critic weights."""
    (slot_count, token_count) = layout.tokens.shape
    width = config.width
    flat_size = token_count * TOKEN_SIZE
    generator = {
        "in": initialize_block_layer([config.noise_size, condition_width], width, rng),
        "perceptron": _initialize_perceptron(width, rng),
        "to_tokens": initialize_dense(width, flat_size, rng),
        "out": initialize_dense(flat_size, slot_count, rng, fan_in=TOKEN_SIZE),
    }
    critic = {
        "in": initialize_block_layer([slot_count, condition_width], flat_size, rng, fan_in=1),
        "from_tokens": initialize_dense(flat_size, width, rng),
        "perceptron": _initialize_perceptron(width, rng),
        "out": initialize_dense(width, 1, rng),
    }
    if config.attention:
        generator["attention"] = _initialize_attention(rng)
        critic["attention"] = _initialize_attention(rng)
    return generator, critic


def generate_logits(
    weights: Weights, layout: SlotLayout, noise: Array, condition: Array
) -> tuple[Array, Weights]:
    """Return the logits of each slot, and `weights` unchanged."""
    noise_matrix, condition_matrix = weights["in"]["matrices"]
    x = noise @ noise_matrix + multiply_one_hot(condition, condition_matrix)
    x = _apply_perceptron(weights["perceptron"], x + weights["in"]["shift"])
    x = _apply_attention(weights, apply_dense(weights["to_tokens"], x))
    return apply_dense(_mask_layer(weights["out"], _build_token_mask(layout).T), x), weights


def embed_rows(weights: Weights, layout: SlotLayout, rows: Array) -> Array:
    """Return the term of the critic's first layer that is linear in `rows`."""
    return rows @ (weights["in"]["matrices"][0] * _build_token_mask(layout))


def embed_condition(weights: Weights, layout: SlotLayout, condition: Array) -> Array:
    """Return the remaining term of the critic's first layer."""
    matrix = weights["in"]["matrices"][1]
    masked_matrix = matrix * _build_token_mask(layout)[: len(matrix)]
    return multiply_one_hot(condition, masked_matrix) + weights["in"]["shift"]


def score_embedding(weights: Weights, embedding: Array, dropout: None) -> Array:
    """Return a critic score for each row."""
    x = apply_dense(weights["from_tokens"], _apply_attention(weights, apply_leaky_relu(embedding)))
    return apply_dense(
        weights["out"], apply_leaky_relu(_apply_perceptron(weights["perceptron"], x))
    )[:, 0]


def _build_token_mask(layout: SlotLayout) -> Array:
    return layout.tokens.repeat(TOKEN_SIZE, axis=1)


def _mask_layer(weights: Weights, token_mask: Array) -> Weights:
    """Return a layer that connects each slot only to the token of its column."""
    return {**weights, "matrix": weights["matrix"] * token_mask}


def _initialize_perceptron(width: int, rng: np.random.Generator) -> Weights:
    first = initialize_dense(width, width, rng)
    second = initialize_dense(width, width, rng)
    return {"norm": initialize_norm(width), "first": first, "second": second}


def _apply_perceptron(weights: Weights, x: Array) -> Array:
    hidden = apply_dense(weights["first"], apply_norm(weights["norm"], x, *compute_moments(x, -1)))
    return x + apply_dense(weights["second"], apply_leaky_relu(hidden))


def _initialize_attention(rng: np.random.Generator) -> Weights:
    # With one head, the query and key matrices only act as their product, and likewise the
    # value and output matrices, so one of each pair is enough.
    query, value = (initialize_dense(TOKEN_SIZE, TOKEN_SIZE, rng) for _ in range(2))
    return {"norm": initialize_norm(TOKEN_SIZE), "query": query, "value": value}


def _apply_attention(network: Weights, flat_tokens: Array) -> Array:
    if "attention" not in network:
        return flat_tokens
    xp = flat_tokens.__array_namespace__()
    weights = network["attention"]
    tokens = flat_tokens.reshape(len(flat_tokens), -1, TOKEN_SIZE)
    keys = apply_norm(weights["norm"], tokens, *compute_moments(tokens, -1))
    logits = (apply_dense(weights["query"], keys) * TOKEN_SIZE**-0.5) @ keys.mT
    attention_weights = xp.exp(logits.clip(-30, 30))
    attended = attention_weights @ keys / attention_weights.sum(-1, keepdims=True)
    return flat_tokens + apply_dense(weights["value"], attended).reshape(flat_tokens.shape)

"""Layers as pure array functions, shared by JAX training and NumPy sampling."""

from typing import Any

import numpy as np

type Array = Any
type Weights = dict[str, Any]

# Up to this width, a product with one-hot rows is faster than a lookup and its scattered gradient.
MAX_PRODUCT_ROWS_PER_SLOT = 16


def initialize_dense(
    input_size: int, output_size: int, rng: np.random.Generator, fan_in: int = 0
) -> Weights:
    """Return uniform random weights. `fan_in` sets their scale and defaults to `input_size`."""
    bound = (fan_in or input_size) ** -0.5
    return {
        "matrix": rng.uniform(-bound, bound, (input_size, output_size)).astype(np.float32),
        "shift": rng.uniform(-bound, bound, output_size).astype(np.float32),
    }


def initialize_block_layer(
    input_sizes: list[int], output_size: int, rng: np.random.Generator, fan_in: int = 0
) -> Weights:
    """Return a dense layer split by input block, so constant inputs need no gradient."""
    layer = initialize_dense(sum(input_sizes), output_size, rng, fan_in)
    return {
        "matrices": np.split(layer["matrix"], np.cumsum(input_sizes)[:-1]),
        "shift": layer["shift"],
    }


def initialize_norm(size: int) -> Weights:
    """Return the identity gain and shift of a normalization layer."""
    return {"gain": np.ones(size, np.float32), "shift": np.zeros(size, np.float32)}


def apply_dense(weights: Weights, x: Array) -> Array:
    """Apply an affine layer to `x`."""
    return x @ weights["matrix"] + weights["shift"]


def compute_moments(x: Array, axis: int) -> tuple[Array, Array]:
    """Return the mean and variance of `x` along `axis`."""
    mean = x.mean(axis, keepdims=True)
    return mean, ((x - mean) ** 2).mean(axis, keepdims=True)


def apply_norm(weights: Weights, x: Array, mean: Array, variance: Array) -> Array:
    """Standardize `x` by `mean` and `variance`, then apply the gain and shift."""
    return (x - mean) * (variance + 1e-5) ** -0.5 * weights["gain"] + weights["shift"]


def apply_leaky_relu(x: Array, negative_slope: float = 0.2) -> Array:
    """Apply the leaky ReLU to `x`."""
    return x.__array_namespace__().where(x > 0, x, negative_slope * x)


def multiply_one_hot(slots: Array, matrix: Array) -> Array:
    """Return `x @ matrix`, where each row of `x` is 1 at that row's `slots` and 0 elsewhere."""
    if len(matrix) > MAX_PRODUCT_ROWS_PER_SLOT * slots.shape[1]:
        return matrix[slots].sum(axis=1)
    return (slots[..., None] == np.arange(len(matrix))).any(axis=1).astype(matrix.dtype) @ matrix

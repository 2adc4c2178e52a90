"""The flow from noise to rows, shared by JAX training and NumPy sampling.

The interpolant is `sin(angle) * row + cos(angle) * noise`, for angles from 0 to 90 degrees. If
numeric columns were jointly normal and categorical columns independent within each class, the flow
would have a closed form. The network learns only the residual, so it needs few updates.
"""

from typing import Any, NamedTuple

import numpy as np

from bench_plugins.augmenters._networks.layers import Array, Weights, apply_dense, initialize_dense

LEVEL_SCALE = 1.5
"""The one-hot value of a level. A larger value separates levels from noise at a smaller angle."""
CLASS_SCALE = 3.0
ANGLE_EMBEDDING_SIZE = 4
"""The number of cosine features that encode the angle."""


class SlotMasks(NamedTuple):
    """Masks of the slot types. They are traced arguments, so datasets share compiled code."""

    choices: Any
    """Shape (slots, categorical columns): 1 where the slot is a level of the column."""
    levels: Any
    values: Any
    classes: Any
    """`levels`, `values` and `classes` are 1 in the slots of that type."""


def initialize_weights(slot_count: int, width: int, rng: np.random.Generator) -> Weights:
    """Return random network weights with a zero output layer."""
    output_layer = initialize_dense(width, slot_count, rng)
    return {
        "row": initialize_dense(slot_count, width, rng),
        "angle": rng.normal(0, 0.3, (ANGLE_EMBEDDING_SIZE, width)).astype(np.float32),
        "hidden": initialize_dense(width, width, rng),
        "out": {name: np.zeros_like(array) for name, array in output_layer.items()},
    }


def predict_flow(
    weights: Weights, masks: SlotMasks, x: Array, angle: Array, frequencies: Array
) -> tuple[Array, Array]:
    """Return the velocity of each numeric value and the final probability of each level.

    `frequencies` holds each row's one-hot class and the level frequencies of that class.
    """
    xp = x.__array_namespace__()
    # Bayes' rule within each column. Clipping prevents float32 overflow.
    gain = xp.minimum(LEVEL_SCALE * xp.sin(angle) / xp.cos(angle) ** 2, 30 / LEVEL_SCALE)
    base_probabilities = _normalize_odds(frequencies * xp.exp(xp.clip(gain * x, -40, 60)), masks)
    inputs = (
        x * masks.values
        + base_probabilities
        + frequencies * (CLASS_SCALE * masks.classes - masks.levels)
    )
    angle_embedding = xp.cos(
        angle * np.arange(2, 2 * ANGLE_EMBEDDING_SIZE + 1, 2, dtype=np.float32)
    )
    hidden = _apply_hard_swish(
        apply_dense(weights["row"], inputs) + angle_embedding @ weights["angle"]
    )
    hidden = hidden + _apply_hard_swish(apply_dense(weights["hidden"], hidden))
    outputs = apply_dense(weights["out"], hidden)
    return outputs * masks.values, _normalize_odds(
        base_probabilities * xp.exp(xp.clip(outputs, -20, 20)), masks
    )


def integrate_flow(
    weights: Weights, masks: SlotMasks, noise: np.ndarray, frequencies: np.ndarray, step_count: int
) -> np.ndarray:
    """Integrate by the midpoint rule; return numeric values and final level probabilities."""

    def compute_velocity(x: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
        angles = np.full((1, 1), angle, np.float32)
        numeric_velocity, probabilities = predict_flow(weights, masks, x, angles, frequencies)
        level_velocity = (LEVEL_SCALE * probabilities - np.sin(angles) * x * masks.levels) / np.cos(
            angles
        )
        return numeric_velocity + level_velocity, probabilities

    x = noise
    step_size = np.pi / 2 / step_count
    for step in range(step_count):
        midpoint = x + step_size / 2 * compute_velocity(x, step * step_size)[0]
        velocities, probabilities = compute_velocity(midpoint, (step + 0.5) * step_size)
        x = x + step_size * velocities
    return x * masks.values + probabilities


def _normalize_odds(odds: Array, masks: SlotMasks) -> Array:
    """Normalize `odds` within each categorical column; all other slots become zero."""
    totals = odds @ masks.choices @ masks.choices.T
    return odds * masks.levels / (totals + (1 - masks.levels))


def _apply_hard_swish(x: Array) -> Array:
    return x * x.__array_namespace__().clip(x / 4 + 0.5, 0, 1)

"""The optimizer and batch settings of the compiled training loops."""

from typing import Any

import jax
import numpy as np
import optax

from bench_plugins.augmenters._networks.layers import Array, Weights

RANDOM_VALUES_PER_CALL = 500_000
"""The approximate number of NumPy random variates passed to one call of a compiled loop."""


class Adam:
    """Adam with the learning rate as an argument, so changing it causes no recompilation."""

    def __init__(self, beta1: float, beta2: float) -> None:
        self._transform = optax.scale_by_adam(b1=beta1, b2=beta2)

    def initialize_moments(self, weights: Weights) -> Any:
        """Return zero moments with the structure of `weights`."""
        # Zeros from NumPy: optax's own would compile a program for every shape of weight.
        shapes = jax.eval_shape(self._transform.init, weights)
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)

    def apply_gradients(
        self, weights: Weights, gradients: Weights, moments: Any, learning_rate: Array
    ) -> tuple[Weights, Any]:
        """Return the weights and moments after one update."""
        steps, moments = self._transform.update(gradients, moments)
        return jax.tree.map(
            lambda weight, step: weight - learning_rate * step, weights, steps
        ), moments


def to_device[State](state: State) -> State:
    """Copy `state` to the device without aliased arrays, so that its buffers can be donated."""
    return jax.device_put(jax.tree.map(np.copy, state))

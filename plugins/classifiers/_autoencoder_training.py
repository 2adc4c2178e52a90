"""Autoencoder training. Batches are sampled outside JAX, so no shape depends on the row count."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

import bench
from bench_plugins._jax import configure_jax, select_compiler_options
from bench_plugins.classifiers.autoencoder import Autoencoder

EPOCHS = 100
MIN_UPDATES = 1_000
MAX_UPDATES = 40_000
# With a smaller divisor the penalty would dominate the loss and give a constant prediction.
MIN_PENALTY_ROW_COUNT = 200
UPDATES_PER_CALL = 50
PREDICTION_BATCH_SIZE = 1024

LossFunction = Callable[[jax.Array, jax.Array], jax.Array]
_optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


class Network(eqx.Module):
    """A multilayer perceptron with tanh hidden units and a linear output."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def __call__(self, rows: jax.Array | np.ndarray) -> jax.Array:
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            rows = jnp.tanh(rows @ weight + bias)
        return jnp.dot(rows, self.weights[-1]) + self.biases[-1]


class StackedAutoencoder(ClassifierMixin, BaseEstimator):
    """A classifier that is pretrained by reconstruction and fine-tuned on labels."""

    def __init__(self, settings: Autoencoder, seed: int) -> None:
        self.settings = settings
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Pretrain the autoencoder, replace its output layer and fine-tune it on `y`."""
        configure_jax()
        settings = self.settings
        rng = np.random.default_rng(self.seed)
        X = np.ascontiguousarray(X, dtype=np.float32)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        pretraining_mask = select_pretraining_rows(codes, settings.pretrain_share, rng)
        fine_tuning_mask = ~pretraining_mask | (settings.fine_tune_on == "all")
        epoch_update_count = EPOCHS * fine_tuning_mask.sum() // settings.batch_size
        update_count = settings.updates or int(
            np.clip(epoch_update_count, MIN_UPDATES, MAX_UPDATES)
        )
        bench.record(updates=update_count)

        network = _initialize_network([X.shape[1], *settings.hidden, X.shape[1]], rng)
        if pretraining_mask.any():
            # Sample weights may depend on the labels, so pretraining ignores them.
            network = self._train_network(
                network,
                _compute_reconstruction_error,
                X,
                X,
                pretraining_mask,
                max(update_count // 4, 1),
                rng,
            )
        head = _initialize_network([settings.hidden[-1], len(self.classes_)], rng)
        network = Network(network.weights[:-1] + head.weights, network.biases[:-1] + head.biases)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels
        self.network_ = self._train_network(
            network, cross_entropy, X, codes, weights * fine_tuning_mask, update_count, rng
        )
        return self

    def _train_network(
        self,
        network: Network,
        loss: LossFunction,
        X: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        update_count: int,
        rng: np.random.Generator,
    ) -> Network:
        """Train on rows sampled in proportion to `weights`; a weighted loss has more variance."""
        if not weights.any():
            raise bench.TaskError(
                "the autoencoder has no row with a nonzero weight to fine-tune on"
            )
        cumulative_weights = np.cumsum(weights) / weights.sum()
        cumulative_weights /= cumulative_weights[-1]
        ridge_penalty = np.float32(self.settings.alpha / max(weights.sum(), MIN_PENALTY_ROW_COUNT))
        learning_rates = (
            self.settings.learning_rate
            * (1 + np.cos(np.pi * np.arange(update_count) / update_count))
            / 2
        )
        learning_rates = np.pad(learning_rates, (0, -update_count % UPDATES_PER_CALL)).astype(
            np.float32
        )
        sample_count = UPDATES_PER_CALL * self.settings.batch_size
        state = _compile_function(_optimizer.init)(network)
        for block_rates in learning_rates.reshape(-1, UPDATES_PER_CALL):
            sampled_indices = np.searchsorted(
                cumulative_weights, (np.arange(sample_count) + rng.random()) / sample_count, "right"
            )
            batch_indices = rng.permutation(sampled_indices).reshape(UPDATES_PER_CALL, -1)
            network, state = _compile_function(_run_updates)(
                network,
                state,
                loss,
                X[batch_indices],
                targets[batch_indices],
                block_rates,
                ridge_penalty,
            )
        network = jax.device_get(network)
        if not all(np.isfinite(weight).all() for weight in network.weights):
            raise bench.TaskError(
                "the autoencoder diverged; scale the features or lower learning_rate"
            )
        return network

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities of shape (rows, classes)."""
        configure_jax()
        padded = np.pad(X.astype(np.float32), ((0, -len(X) % PREDICTION_BATCH_SIZE), (0, 0)))
        blocks = padded.reshape(-1, PREDICTION_BATCH_SIZE, X.shape[1])
        apply_network = _compile_function(Network.__call__)
        logits = np.concatenate([apply_network(self.network_, block) for block in blocks])
        return softmax(logits[: len(X)].astype(float), axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def select_pretraining_rows(
    codes: np.ndarray, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of `fraction` of each class, rounded down to leave singletons to fine-tune."""
    mask = np.zeros(len(codes), dtype=bool)
    for code in np.unique(codes):
        class_indices = rng.permutation(np.flatnonzero(codes == code))
        mask[class_indices[: int(fraction * len(class_indices))]] = True
    return mask


def _initialize_network(layer_sizes: list[int], rng: np.random.Generator) -> Network:
    # Glorot's initialisation, in NumPy: JAX would compile a generator for each shape.
    weights = [rng.normal(0, np.sqrt(2 / sum(shape)), shape) for shape in pairwise(layer_sizes)]
    return Network(
        [weight.astype(np.float32) for weight in weights],
        [np.zeros(size, dtype=np.float32) for size in layer_sizes[1:]],
    )


def _compute_reconstruction_error(reconstructed: jax.Array, rows: jax.Array) -> jax.Array:
    return optax.l2_loss(reconstructed, rows).sum(axis=1)


@cache
def _compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    # Not a decorator, since selecting the options starts JAX's backend.
    # Equinox passes further keywords to `jax.jit`, but its overloads omit them.
    return eqx.filter_jit(function, compiler_options=select_compiler_options())  # type: ignore[call-overload]


def _run_updates(
    network: Network,
    state: optax.OptState,
    loss: LossFunction,
    batches: np.ndarray,
    targets: np.ndarray,
    learning_rates: np.ndarray,
    ridge_penalty: np.float32,
) -> tuple[Network, optax.OptState]:
    def compute_objective(network: Network, batch: jax.Array, target: jax.Array) -> jax.Array:
        penalty = sum(jnp.sum(weight**2) for weight in network.weights)
        return loss(network(batch), target).mean() + ridge_penalty * penalty / 2

    def apply_update(carry: tuple, inputs: tuple) -> tuple[tuple, None]:
        (network, state) = carry
        (batch, target, learning_rate) = inputs
        direction, state = _optimizer.update(
            jax.grad(compute_objective)(network, batch, target), state
        )
        return (
            jax.tree.map(
                lambda parameter, step: parameter - learning_rate * step, network, direction
            ),
            state,
        ), None

    return jax.lax.scan(apply_update, (network, state), (batches, targets, learning_rates))[0]

"""The loss functions of the critic and the generator."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bench_plugins.augmenters._gan.config import GanConfig
from bench_plugins.augmenters._gan.encoding import SlotLayout
from bench_plugins.augmenters._gan.sampling import NETWORKS
from bench_plugins.augmenters._networks.layers import Array, Weights, multiply_one_hot

INVERSE_TEMPERATURE = 5
"""One over the Gumbel-softmax temperature of 0.2."""
GRADIENT_PENALTY_WEIGHT = 10


class GanBatch(NamedTuple):
    """The rows and random variates of one update. On a CPU, NumPy samples faster than XLA."""

    real: Any
    condition: Any
    """The slots at which each row's conditional vector is 1."""
    noise: Any
    exponentials: Any
    """Standard exponential variates; their negative logarithm is Gumbel noise."""
    interpolation_weights: Any
    """The interpolation weight between each real and generated pack, for the gradient penalty."""
    dropout: Any
    """Dropout masks for the critic's four passes, or None."""
    critic_noise: Any
    """Noise for the real and the generated rows, or None."""


def apply_activations(
    config: GanConfig, layout: SlotLayout, logits: Array, exponentials: Array
) -> Array:
    """Convert generator `logits` to numeric values and relaxed one-hot choices."""
    values = jnp.tanh(logits) if config.numeric_encoding == "modes" else logits
    return values * layout.values + sample_gumbel_softmax(logits, exponentials, layout.choices)


@jax.custom_vjp
def sample_gumbel_softmax(logits: Array, exponentials: Array, choices: Array) -> Array:
    """Return a relaxed one-hot sample of every choice; slots outside any choice are zero."""
    return _compute_gumbel_forward(logits, exponentials, choices)[0]


def _compute_gumbel_forward(
    logits: Array, exponentials: Array, choices: Array
) -> tuple[Array, Any]:
    # Normalizing before the power prevents overflow without computing each choice's maximum.
    probabilities = _normalize_odds(_compute_odds(logits) / (exponentials + 1e-10), choices)
    relaxed_sample = _normalize_odds(probabilities**INVERSE_TEMPERATURE, choices)
    return relaxed_sample, (relaxed_sample, choices)


def _compute_gumbel_backward(residuals: Any, gradient: Array) -> tuple[Array, None, None]:
    relaxed_sample, choices = residuals
    return (
        INVERSE_TEMPERATURE
        * relaxed_sample
        * (gradient - (relaxed_sample * gradient) @ choices @ choices.T),
        None,
        None,
    )


sample_gumbel_softmax.defvjp(_compute_gumbel_forward, _compute_gumbel_backward)


def _compute_odds(logits: Array) -> Array:
    return jnp.exp(logits.clip(-40, 40))


def _normalize_odds(odds: Array, choices: Array) -> Array:
    return odds * ((1 / (odds @ choices)) @ choices.T)


def compute_condition_loss(layout: SlotLayout, logits: Array, condition: Array) -> Array:
    """Return the cross-entropy between the levels in `condition` and the generator's `logits`."""
    conditioned_mask = multiply_one_hot(condition, layout.choices)
    totals = jnp.where(conditioned_mask > 0, _compute_odds(logits) @ layout.choices, 1)
    one_hot = jax.nn.one_hot(condition, logits.shape[1]).sum(axis=1)
    return (jnp.log(totals).sum() - (logits.clip(-40, 40) * one_hot).sum()) / len(logits)


def compute_critic_loss(
    config: GanConfig, layout: SlotLayout, weights: Weights, batch: GanBatch, fake: Array
) -> Array:
    """Return the logistic loss, or the Wasserstein loss with gradient penalty.

    The first layer is linear, so all passes share the condition's term, and the embedding of an
    interpolated pack is the interpolation of two embeddings.
    """
    network = NETWORKS[config.network]
    embed_rows = partial(network.embed_rows, weights, layout)
    rows = jnp.stack([batch.real, fake])
    if config.critic_noise:
        rows += batch.critic_noise
    embeddings = embed_rows(jnp.concat(list(rows))) + jnp.tile(
        network.embed_condition(weights, layout, batch.condition), (2, 1)
    )
    dropout = jnp.concat(batch.dropout[:2]) if config.dropout else None
    real_scores, fake_scores = jnp.split(network.score_embedding(weights, embeddings, dropout), 2)
    if config.objective == "logistic":
        return (jax.nn.softplus(-real_scores) + jax.nn.softplus(fake_scores)).mean()
    real_embedding, fake_embedding = jnp.split(embeddings, 2)
    dropout = batch.dropout[2] if config.dropout else None
    embedding_gradients = jax.grad(lambda x: network.score_embedding(weights, x, dropout).sum())(
        real_embedding + batch.interpolation_weights[:, None] * (fake_embedding - real_embedding)
    )
    (gradients,) = jax.linear_transpose(embed_rows, fake)(embedding_gradients)
    gradient_norms = jnp.sqrt((gradients.reshape(len(real_scores), -1) ** 2).sum(axis=1) + 1e-12)
    return (fake_scores - real_scores + GRADIENT_PENALTY_WEIGHT * (gradient_norms - 1) ** 2).mean()


def compute_generator_loss(
    config: GanConfig, layout: SlotLayout, weights: Weights, batch: GanBatch, fake: Array
) -> Array:
    """Return the non-saturating or Wasserstein loss of `fake` under the critic's `weights`."""
    network = NETWORKS[config.network]
    rows = fake + batch.critic_noise[1] if config.critic_noise else fake
    critic_scores = network.score_embedding(
        weights,
        network.embed_rows(weights, layout, rows)
        + network.embed_condition(weights, layout, batch.condition),
        batch.dropout[3] if config.dropout else None,
    )
    return (
        jax.nn.softplus(-critic_scores) if config.objective == "logistic" else -critic_scores
    ).mean()

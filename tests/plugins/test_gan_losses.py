"""The factored GAN losses against a plain formulation with concatenated one-hot inputs."""

import numpy as np
import pandas as pd
import pytest

from bench_plugins._jax import configure_jax
from bench_plugins.augmenters._gan import dense_networks
from bench_plugins.augmenters._gan.conditions import ConditionalRowSampler
from bench_plugins.augmenters._gan.encoding import GanEncoding
from bench_plugins.augmenters.gans import Ctgan, CtganFast
from support.generator_tables import make_correlated_features, make_labels, make_rng

jax = pytest.importorskip("jax")
jnp = jax.numpy
configure_jax()


def generate_plain_logits(weights, noise, condition):
    x = jnp.hstack([condition, noise])
    for layer, norm in zip(weights["hidden"], weights["norms"], strict=True):
        hidden = jax.nn.standardize(x @ jnp.vstack(layer["matrices"]), axis=0, epsilon=1e-5)
        x = jnp.hstack([x, jax.nn.relu(hidden * norm["gain"] + norm["shift"])])
    return x @ jnp.vstack(weights["out"]["matrices"]) + weights["out"]["shift"]


def score_plain_packs(weights, packs, condition, dropout):
    x = jnp.hstack([packs, condition.reshape(len(packs), -1)])
    first_layer = {**weights["in"], "matrix": jnp.vstack(weights["in"]["matrices"])}
    for depth, layer in enumerate([first_layer, *weights["hidden"]]):
        x = jax.nn.leaky_relu(x @ layer["matrix"] + layer["shift"], 0.2)
        if dropout is not None:
            x = jnp.where(dropout[:, depth], x / 0.5, 0)
    return x @ weights["out"]["matrix"] + weights["out"]["shift"]


def compute_plain_losses(config, encoding, batch, generator, critic):
    """Return the critic's, the generator's and the condition loss, with one pass per input."""
    layout = encoding.build_layout()
    condition = np.eye(encoding.condition_width, dtype=np.float32)[batch.condition[:, 0]]
    logits = generate_plain_logits(generator, batch.noise, condition)
    column_masks = layout.choices.T[:, None] > 0
    gumbel_logits = (logits - np.log(batch.exponentials)) / 0.2
    column_shape = (len(column_masks), *logits.shape)
    fake = jax.nn.softmax(jnp.broadcast_to(gumbel_logits, column_shape), where=column_masks).sum(0)
    fake += layout.values * (jnp.tanh(logits) if config.numeric_encoding == "modes" else logits)
    rows = jnp.stack([batch.real, fake]) + (batch.critic_noise if config.critic_noise else 0)
    real_packs, fake_packs = rows.reshape(2, config.batch_size // config.pac, -1)

    def score_packs(packs, pass_index):
        dropout = batch.dropout[pass_index] if config.dropout else None
        return score_plain_packs(critic, packs, condition, dropout)

    alpha = batch.interpolation_weights[:, None]
    gradients = jax.grad(lambda packs: score_packs(packs, 2).sum())(
        (1 - alpha) * real_packs + alpha * fake_packs
    )
    penalty = 10 * ((jnp.linalg.norm(gradients, axis=1) - 1) ** 2).mean()
    critic_loss = score_packs(fake_packs, 1).mean() - score_packs(real_packs, 0).mean() + penalty
    slots = batch.condition[:, 0]
    log_probabilities = jax.nn.log_softmax(
        logits, where=layout.choices[slots] @ layout.choices.T > 0
    )
    condition_loss = -log_probabilities[np.arange(len(slots)), slots].mean()
    return jnp.stack([critic_loss, -score_packs(fake_packs, 3).mean(), condition_loss])


def compute_factored_losses(config, encoding, batch, generator, critic):
    from bench_plugins.augmenters._gan import losses

    layout = jax.device_put(encoding.build_layout())
    batch = jax.device_put(batch)
    logits, _ = dense_networks.generate_logits(generator, layout, batch.noise, batch.condition)
    fake = losses.apply_activations(config, layout, logits, batch.exponentials)
    return jnp.stack(
        [
            losses.compute_critic_loss(config, layout, critic, batch, fake),
            losses.compute_generator_loss(config, layout, critic, batch, fake),
            losses.compute_condition_loss(layout, logits, batch.condition),
        ]
    )


@pytest.mark.parametrize("gan_class", [Ctgan, CtganFast])
def test_gan_losses_and_gradients_match_plain_formulation(gan_class):
    from bench_plugins.augmenters._gan.training import _sample_batches

    rng = make_rng()
    y = make_labels(ill=20, well=40)
    # With 20 more levels, ctgan looks its conditions up, while ctgan_fast multiplies them.
    X = make_correlated_features(y).assign(site=pd.Categorical(np.arange(len(y)) % 20))
    config = gan_class(batch_size=20, width=8).build_config()
    encoding = GanEncoding(X, y, config, rng)
    row_sampler = ConditionalRowSampler(encoding, X, y, config.condition_columns, rng)
    batch = jax.tree.map(lambda array: array[0], _sample_batches(config, row_sampler, 1, rng))
    weights = dense_networks.initialize_weights(
        config, encoding.build_layout(), encoding.condition_width, rng
    )

    def evaluate_losses(compute_losses):
        def compute_weighted_loss(weights):
            values = compute_losses(config, encoding, batch, *weights)
            # Unequal factors, so that errors in two losses cannot cancel.
            return values @ np.array([1.0, 3.0, 0.7], np.float32), values

        compute_gradients = jax.jit(
            jax.grad(compute_weighted_loss, has_aux=True),
            compiler_options={"xla_backend_optimization_level": 0},
        )
        return jax.tree.leaves(compute_gradients(weights))

    actual = evaluate_losses(compute_factored_losses)
    expected = evaluate_losses(compute_plain_losses)
    assert len(expected) == len(jax.tree.leaves(weights)) + 1
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_array, expected_array, rtol=1e-3, atol=1e-5)

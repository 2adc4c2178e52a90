"""Fit a GAN and build its sampler."""

import numpy as np
import pandas as pd

import bench
from bench_plugins._jax import configure_jax
from bench_plugins.augmenters._gan.conditions import ConditionalRowSampler
from bench_plugins.augmenters._gan.config import GanConfig
from bench_plugins.augmenters._gan.encoding import GanEncoding
from bench_plugins.augmenters._gan.sampling import GanSampler


def fit_gan(
    config: GanConfig, X: pd.DataFrame, y: pd.Series, update_count: int, seed: int
) -> GanSampler:
    """Train the GAN of `config` on `X` and `y` for `update_count` updates; return its sampler."""
    configure_jax()
    from bench_plugins.augmenters._gan.training import train_gan

    rng = np.random.default_rng(seed)
    encoding = GanEncoding(X, y, config, rng)
    if (config.condition_columns or 0) > encoding.discrete_count:
        bench.record(condition_columns=encoding.discrete_count)
    row_sampler = ConditionalRowSampler(encoding, X, y, config.condition_columns, rng)
    sampler = GanSampler(
        config,
        encoding,
        train_gan(config, row_sampler, update_count, rng),
        row_sampler.build_condition_pools(rng),
    )
    return (
        sampler.calibrate_marginals(row_sampler.classes, rng)
        if config.numeric_encoding == "quantiles"
        else sampler
    )

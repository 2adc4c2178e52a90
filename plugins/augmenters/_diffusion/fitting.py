"""Fit the diffusion model, with early stopping before it memorizes the training rows."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import bench
from bench_plugins._jax import configure_jax
from bench_plugins.augmenters._diffusion.baseline import BaseDistribution
from bench_plugins.augmenters._diffusion.distance import MemorizationDetector
from bench_plugins.augmenters._diffusion.sampling import DiffusionSampler
from bench_plugins.augmenters._networks.encoding import SlotEncoding

if TYPE_CHECKING:
    from bench_plugins.augmenters.diffusion import Diffusion

PROBE_ROW_COUNT = 512
CALIBRATION_ROW_COUNT = 2_048


def fit_diffusion(params: Diffusion, X: pd.DataFrame, y: pd.Series, seed: int) -> DiffusionSampler:
    """Train on `X` and `y`, and return the last sampler that satisfies `params.min_distance`."""
    configure_jax()
    from bench_plugins.augmenters._diffusion.training import train_flow

    rng = np.random.default_rng(seed)
    encoding = SlotEncoding(X, y, rng)
    encoded = encoding.encode_repeatedly(X, y, rng)
    base_distribution = BaseDistribution(encoding, encoded, len(X))
    detector = MemorizationDetector(encoding, X, rng)
    sorted_classes = np.sort(encoded.slots[:, 0])
    probe_seed = rng.integers(2**63)

    def get_stratified_classes(n: int) -> np.ndarray:
        return sorted_classes[(2 * np.arange(n) + 1) * len(sorted_classes) // (2 * n)]

    def is_memorizing(sampler: DiffusionSampler) -> bool:
        # Fixed noise, so that the result depends only on the weights.
        probe_rng = np.random.default_rng(probe_seed)
        _, matrix = sampler.calibrate_marginals(get_stratified_classes(PROBE_ROW_COUNT), probe_rng)
        return detector.is_too_close(params.min_distance, encoding.decode(matrix, 0, probe_rng))

    max_updates = params.compute_update_count(*X.shape)
    samplers = (
        (completed_updates, DiffusionSampler(encoding, base_distribution, weights, params.steps))
        for completed_updates, weights in train_flow(
            encoding,
            base_distribution,
            encoded,
            params.width,
            params.learning_rate,
            max_updates,
            rng,
        )
    )
    update_count, accepted_sampler = next(samplers)
    for completed_updates, sampler in samplers:
        if params.min_distance and is_memorizing(sampler):
            break
        update_count = completed_updates
        accepted_sampler = sampler
    bench.record(updates=update_count)
    return accepted_sampler.calibrate_marginals(get_stratified_classes(CALIBRATION_ROW_COUNT), rng)[
        0
    ]

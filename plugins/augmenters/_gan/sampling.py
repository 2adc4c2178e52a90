"""Sampling from a trained generator in NumPy, which needs neither JAX nor compilation."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import bench
from bench_plugins.augmenters._gan import dense_networks, token_networks
from bench_plugins.augmenters._gan.conditions import sample_condition_slots
from bench_plugins.augmenters._gan.config import GanConfig
from bench_plugins.augmenters._gan.encoding import GanEncoding
from bench_plugins.augmenters._networks.layers import Weights

NETWORKS = {"dense": dense_networks, "tokens": token_networks}
MIN_BATCH_SIZE = 256
MAX_BATCH_SIZE = 4_096
MAX_ATTEMPTS_PER_ROW = 1_000
NORMAL_SCORES = np.linspace(-3.5, 3.5, 141)


@dataclass(frozen=True)
class GanSampler:
    """A trained generator that samples rows of a requested class."""

    config: GanConfig
    encoding: GanEncoding
    weights: Weights
    conditions: dict[int, np.ndarray]
    """For each class, rows of slots that conditions are drawn from."""
    quantiles: np.ndarray | None = None
    """For each numeric column, the generator's output quantile for each of `NORMAL_SCORES`."""

    def __call__(self, label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return `n` rows by rejection sampling: accept those generated with class `label`."""
        class_code = self.encoding.class_codes[label]
        batches: list[pd.DataFrame] = []
        accepted_count = generated_count = 0
        while accepted_count < n or not batches:
            if generated_count > MAX_ATTEMPTS_PER_ROW * (accepted_count + 20):
                raise bench.TaskError(
                    f"the GAN has not learnt class {label!r}: "
                    f"only {accepted_count} of {generated_count:,} "
                    "generated rows had that label; increase `updates` or `epochs`"
                )
            estimated_count = (n - accepted_count) * (generated_count + 1) // (accepted_count + 1)
            matrix = self._generate_encoded(
                class_code, min(max(estimated_count, MIN_BATCH_SIZE), MAX_BATCH_SIZE), rng
            )
            generated_count += len(matrix)
            matrix = matrix[self.encoding.select_options(matrix, 0) == class_code][
                : n - accepted_count
            ]
            batches.append(self.encoding.decode(matrix, class_code, rng))
            accepted_count += len(matrix)
        return pd.concat(batches, ignore_index=True)

    def calibrate_marginals(self, classes: np.ndarray, rng: np.random.Generator) -> GanSampler:
        """Return a sampler whose numeric outputs are standard normal, like the encoded real rows.

        A GAN underestimates variance, which would exaggerate class separation. Matching only the
        mean and variance would overdisperse a bimodal column.
        """
        from scipy.special import ndtr

        labels, counts = np.unique(classes, return_counts=True)
        class_fractions = counts / counts.sum()
        sizes = np.ceil(class_fractions * MAX_BATCH_SIZE).astype(int)
        batches = [
            self._generate_encoded(label, n, rng) for label, n in zip(labels, sizes, strict=True)
        ]
        matrix = np.vstack(batches)
        weights = np.repeat(class_fractions / sizes, sizes)
        values = matrix[:, self.encoding.value_slots]
        probabilities = ndtr(NORMAL_SCORES)
        quantiles = [
            np.quantile(column, probabilities, method="inverted_cdf", weights=weights)
            for column in values.T
        ]
        return replace(self, quantiles=np.array(quantiles))

    def _generate_encoded(self, label: int, n: int, rng: np.random.Generator) -> np.ndarray:
        config = self.config
        layout = self.encoding.build_layout()
        condition = sample_condition_slots(
            rng.choice(self.conditions[label], n), config.condition_columns or 1, rng
        )
        noise = rng.standard_normal((n, config.noise_size), np.float32)
        logits, _ = NETWORKS[config.network].generate_logits(self.weights, layout, noise, condition)
        values = np.tanh(logits) if config.numeric_encoding == "modes" else logits.copy()
        if self.quantiles is not None:
            for slot, quantiles in enumerate(self.quantiles, self.encoding.value_slots.start):
                values[:, slot] = np.interp(logits[:, slot], quantiles, NORMAL_SCORES)
        return np.where(layout.values, values, logits + rng.gumbel(size=logits.shape))

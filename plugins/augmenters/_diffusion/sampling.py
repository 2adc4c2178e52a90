"""Sampling from a trained flow in NumPy, which needs neither JAX nor compilation."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench_plugins.augmenters._diffusion.baseline import BaseDistribution
from bench_plugins.augmenters._diffusion.flow import integrate_flow
from bench_plugins.augmenters._networks.encoding import SlotEncoding
from bench_plugins.augmenters._networks.layers import Weights

SAMPLING_BATCH_SIZE = 256
KNOTS = np.linspace(-2.5, 2.5, 21)
"""The normal scores at which each generated column is matched to the real one."""


@dataclass(frozen=True)
class DiffusionSampler:
    """A trained flow that samples rows of a requested class."""

    encoding: SlotEncoding
    base_distribution: BaseDistribution
    weights: Weights
    step_count: int
    quantiles: np.ndarray | None = None
    """Shape (numeric columns, knots): the flow's output quantile for each of `KNOTS`."""

    def __call__(self, label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
        class_code = self.encoding.class_codes[label]
        matrix = self._apply_quantile_map(self._generate_encoded(np.full(n, class_code), rng))
        return self.encoding.decode(matrix, class_code, rng)

    def calibrate_marginals(
        self, classes: np.ndarray, rng: np.random.Generator
    ) -> tuple[DiffusionSampler, np.ndarray]:
        """Return a sampler whose numeric marginals match the real ones, and its encoded rows.

        `classes` holds the class code of each calibration row, in the real class proportions.
        """
        from scipy.special import ndtr

        matrix = self._generate_encoded(classes, rng)
        columns = matrix[:, self.encoding.value_slots].T
        quantiles = np.array([np.quantile(column, ndtr(KNOTS)) for column in columns])
        sampler = replace(self, quantiles=quantiles)
        return sampler, sampler._apply_quantile_map(matrix)

    def _generate_encoded(self, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        matrix = rng.standard_normal((len(classes), self.encoding.width), np.float32)
        masks = self.base_distribution.masks
        value_slots = self.encoding.value_slots
        for start in range(0, len(classes), SAMPLING_BATCH_SIZE):
            batch = slice(start, start + SAMPLING_BATCH_SIZE)
            frequencies = self.base_distribution.frequencies[classes[batch]]
            matrix[batch] = integrate_flow(
                self.weights, masks, matrix[batch], frequencies, self.step_count
            )
            matrix[batch, value_slots] = self.base_distribution.restore_values(
                matrix[batch, value_slots], classes[batch]
            )
        return matrix

    def _apply_quantile_map(self, matrix: np.ndarray) -> np.ndarray:
        """Apply `quantiles`, if set, to the numeric columns of `matrix` in place, and return it."""
        if self.quantiles is not None:
            for slot, quantiles in enumerate(self.quantiles, self.encoding.value_slots.start):
                # An additive correction shifts the tails beyond the outer knots without clipping.
                matrix[:, slot] += np.interp(matrix[:, slot], quantiles, KNOTS - quantiles)
        return matrix

"""CTGAN's encoding of a numeric column as a mixture component and a normalized value."""

import warnings

import numpy as np

from bench_plugins.augmenters._rounding import RoundingGrid

MAX_MODES = 10
MIN_MODE_WEIGHT = 0.005
MAX_MIXTURE_ROWS = 5_000


class ModeCodec:
    """Mode-specific normalization: a Gaussian component and the offset within it."""

    def __init__(self, values: np.ndarray, rng: np.random.Generator) -> None:
        self._grid = RoundingGrid(values)
        self._weights, self._means, self._standard_deviations = _fit_mixture(values, rng)
        self.option_count = len(self._weights)

    def encode(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Sample a mode for each of `values`; return the offsets in [-1, 1] and the modes."""
        z_scores = (values[:, None] - self._means) / self._standard_deviations
        log_density = np.log(self._weights / self._standard_deviations) - z_scores**2 / 2
        mode = (log_density + rng.gumbel(size=z_scores.shape)).argmax(axis=1)
        return np.clip(z_scores[np.arange(len(values)), mode] / 4, -1, 1), mode

    def decode(self, value: np.ndarray, mode: np.ndarray) -> np.ndarray:
        """Invert `encode`, and round to the precision and range of the real column."""
        return self._grid.round_values(
            self._means[mode] + 4 * self._standard_deviations[mode] * value
        )


def _fit_mixture(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    mean = values.mean()
    standard_deviation = values.std() or 1.0
    if len(values) > MAX_MIXTURE_ROWS:
        extremes = [values.min(), values.max()]
        values = np.append(rng.choice(values, MAX_MIXTURE_ROWS, replace=False), extremes)
    unique_count = len(np.unique(values))
    if unique_count == 1:
        return np.ones(1), values[:1], np.ones(1)
    mixture = BayesianGaussianMixture(
        n_components=min(MAX_MODES, unique_count),
        covariance_type="spherical",
        weight_concentration_prior=1e-3,
        random_state=rng.integers(2**31),
    )
    with warnings.catch_warnings():
        # An unconverged mixture still gives a valid encoding, only with a lower likelihood.
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture.fit((values[:, None] - mean) / standard_deviation)
    is_active = mixture.weights_ > MIN_MODE_WEIGHT
    means = mixture.means_[is_active, 0]
    variances = mixture.covariances_[is_active]
    return (
        mixture.weights_[is_active],
        mean + standard_deviation * means,
        standard_deviation * np.sqrt(variances),
    )

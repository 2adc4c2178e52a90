"""A binomial tail bound for the significance of data checks."""

import numpy as np

MIN_SURPRISAL = 14.0
"""The negative logarithm of a probability of about one in a million."""


def compute_surprisal(
    observed_rate: np.ndarray | float,
    expected_rate: np.ndarray | float,
    trial_count: np.ndarray | int,
) -> np.ndarray:
    """Return the Chernoff lower bound on -log P(success rate >= `observed_rate`)."""
    observed_rate, expected_rate = (
        np.clip(rate, 1e-12, 1 - 1e-12) for rate in (observed_rate, expected_rate)
    )
    kl_divergence = observed_rate * np.log(observed_rate / expected_rate) + (
        1 - observed_rate
    ) * np.log((1 - observed_rate) / (1 - expected_rate))
    return np.where(observed_rate > expected_rate, trial_count * kl_divergence, 0)

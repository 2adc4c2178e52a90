"""Wald standard errors of an equation that is the maximum likelihood fit to its training rows."""

import numpy as np
from scipy.special import expit

from bench.pipeline.encoding import Encoder
from bench.pipeline.equation import (
    EncodedEquation,
    PublicLevels,
    convert_coefficients,
    get_matrix_encoder,
)
from bench.pipeline.fitted import FittedPipeline

MAX_DISTANCE_TO_OPTIMUM = 0.05
"""In standard errors. A penalty, added rows or recalibration move the coefficients further."""
MIN_SINGULAR_VALUE_RATIO = 1e-7


def compute_wald_errors(
    pipeline: FittedPipeline,
    public_levels: PublicLevels,
    equation: EncodedEquation,
    X_encoded: np.ndarray,
    y: np.ndarray,
) -> dict[tuple[str, str], np.ndarray] | None:
    """Return the standard error of each item of `convert_coefficients`.

    Args:
        pipeline: A fitted pipeline for a binary target.
        public_levels: The levels to name, by feature.
        equation: The equation of `pipeline`.
        X_encoded: The real training rows, imputed and encoded.
        y: Their class codes.

    Returns:
        None if the maximum likelihood estimate is not unique, or is not `equation`.
    """
    encoder = get_matrix_encoder(pipeline)
    assert isinstance(encoder, Encoder)
    is_free = np.ptp(X_encoded, axis=0) > 0
    for name in encoder.levels:
        is_free[encoder.blocks[name].start] = False  # The intercept covers one level.
    design = np.column_stack([np.ones(len(y)), X_encoded[:, is_free]])
    probabilities = expit(equation.intercepts + X_encoded @ equation.slopes)[:, 0]
    weighted_design = design * np.sqrt(probabilities * (1 - probabilities))[:, None]
    column_norms = np.linalg.norm(weighted_design, axis=0)
    if len(y) <= design.shape[1] or not column_norms.all():
        return None
    _, singular_values, rotation = np.linalg.svd(weighted_design / column_norms, False)
    if singular_values[-1] < MIN_SINGULAR_VALUE_RATIO * singular_values[0]:
        return None
    # The covariance matrix is `factor @ factor.T`.
    factor = rotation.T / singular_values / column_norms[:, None]
    if np.linalg.norm((y - probabilities) @ design @ factor) > MAX_DISTANCE_TO_OPTIMUM:
        return None
    slope_factors = np.zeros((encoder.width, len(factor)))
    slope_factors[is_free] = factor[1:]
    factor_equation = EncodedEquation(equation.link, factor[0], slope_factors)
    return {
        term: np.linalg.norm(row, keepdims=True)
        for term, row in convert_coefficients(pipeline, public_levels, factor_equation).items()
    }

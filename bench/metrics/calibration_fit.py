"""Batched calibration intercepts and slopes. Arrays have shape (set, row)."""

from typing import NamedTuple

import numpy as np

PROBABILITY_EPSILON = 1e-8
"""Probabilities are clipped to this distance from 0 and 1, to keep the log odds finite."""

_MAX_TAIL_PROBABILITY = 1e-6
_MAX_ITERATIONS = 200
# Newton's method converges quadratically, so the step after one this small is below 1e-7.
_STEP_TOLERANCE = 2e-4
_MIN_WITHIN_CLASS_VARIANCE = 0.3
_MAX_ABSOLUTE_LOG_ODDS = 700
_HESSIAN_RIDGE = 1e-12


class LogisticFit(NamedTuple):
    """One logistic regression coefficient for each set, with each row's influence on it."""

    value: np.ndarray
    """NaN for a set that has no finite estimate."""
    influence: np.ndarray
    """First-order approximation, with shape (set, row)."""

    def mask_sets(self, is_undefined: np.ndarray) -> LogisticFit:
        """Return the fit with NaN and zero influence in the sets that `is_undefined` marks."""
        return _expand_to_all_sets(
            ~is_undefined, self.value[~is_undefined], self.influence[~is_undefined]
        )


def find_certain_sets(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Mark the sets with (set, row, class) `probabilities` of exactly 0, and so infinite log odds.

    Zeros that end a continuous tail are rounding error. They are accepted if no true class is in
    that tail, since the slope then does not depend on where the log odds are clipped.
    """
    is_zero = probabilities == 0
    is_in_tail = probabilities < _MAX_TAIL_PROBABILITY
    has_continuous_tail = (is_in_tail & ~is_zero).any((1, 2))
    has_certain_error = np.take_along_axis(is_in_tail, y[..., None], 2).any((1, 2))
    return is_zero.any((1, 2)) & (has_certain_error | ~has_continuous_tail)


def fit_calibration_intercepts(is_positive: np.ndarray, probabilities: np.ndarray) -> LogisticFit:
    """Fit the log-odds shift that matches the mean probability to the prevalence.

    A negative intercept means that the probabilities are too high.
    """
    event_counts = is_positive.sum(1)
    # A finite shift does not move probabilities of 0 or 1, so the rest must span the event count.
    has_estimate = ((probabilities >= 1 - PROBABILITY_EPSILON).sum(1) < event_counts) & (
        event_counts < (probabilities > PROBABILITY_EPSILON).sum(1)
    )
    has_estimate &= ~np.isnan(probabilities).any(1)
    probabilities = probabilities[has_estimate]
    initial_weights = _compute_log_odds(
        event_counts[has_estimate] / probabilities.shape[1]
    ) - _compute_log_odds(probabilities.mean(1))
    fit = _fit_last_coefficient(
        is_positive[has_estimate],
        np.ones((len(probabilities), 1, probabilities.shape[1])),
        _compute_log_odds(probabilities),
        [initial_weights],
    )
    return _expand_to_all_sets(has_estimate, fit.value, fit.influence)


def fit_calibration_slopes(is_positive: np.ndarray, probabilities: np.ndarray) -> LogisticFit:
    """Fit the slope of the outcome on the log odds. Below 1, probabilities are too extreme."""
    log_odds = _compute_log_odds(probabilities)
    log_odds_sd = log_odds.std(1)
    has_estimate = (
        (probabilities > PROBABILITY_EPSILON) & (probabilities < 1 - PROBABILITY_EPSILON)
    ).any(1) & (log_odds_sd >= PROBABILITY_EPSILON)
    # The estimate exists only where the classes overlap.
    for class_mask in (is_positive, ~is_positive):
        min_log_odds = np.where(class_mask, log_odds, np.inf).min(1)
        has_estimate &= min_log_odds < np.where(class_mask, -np.inf, log_odds).max(1)
    is_positive = is_positive[has_estimate]
    log_odds = log_odds[has_estimate]
    log_odds_sd = log_odds_sd[has_estimate, None]
    design_matrix = np.ones((len(log_odds), 2, probabilities.shape[1]))
    design_matrix[:, 1] = (log_odds - log_odds.mean(1, keepdims=True)) / log_odds_sd
    # Initialize with the linear discriminant, which is exact for normally distributed log odds.
    prevalence = is_positive.mean(1)
    mean_difference = (design_matrix[:, 1] * is_positive).mean(1) / (prevalence * (1 - prevalence))
    slope = mean_difference / np.maximum(
        1 - prevalence * (1 - prevalence) * mean_difference**2, _MIN_WITHIN_CLASS_VARIANCE
    )
    initial_weights = [
        _compute_log_odds(prevalence) - slope * mean_difference * (0.5 - prevalence),
        slope,
    ]
    fit = _fit_last_coefficient(
        is_positive, design_matrix, np.zeros((len(design_matrix), 1)), initial_weights
    )
    return _expand_to_all_sets(
        has_estimate, fit.value / log_odds_sd[:, 0], fit.influence / log_odds_sd
    )


def _compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)
    return np.log(clipped / (1 - clipped))


def _expand_to_all_sets(
    has_estimate: np.ndarray, value: np.ndarray, influence: np.ndarray
) -> LogisticFit:
    """Scatter the results of the sets in `has_estimate`; other sets get NaN and zero influence."""
    if has_estimate.all():
        return LogisticFit(value, influence)
    fit = LogisticFit(
        np.full(len(has_estimate), np.nan), np.zeros((len(has_estimate), influence.shape[1]))
    )
    fit.value[has_estimate] = value
    fit.influence[has_estimate] = influence
    return fit


def _fit_last_coefficient(
    y: np.ndarray, design_matrix: np.ndarray, offset: np.ndarray, initial_weights: list[np.ndarray]
) -> LogisticFit:
    """Fit logistic regressions on `design_matrix`, shape (set, weight, row), by Newton's method."""
    fit = LogisticFit(np.full(len(y), np.nan), np.zeros(y.shape))
    active_indices = np.arange(len(y))
    weights = np.stack(initial_weights, axis=1)
    step = np.zeros_like(weights)
    previous_derivative = np.full(len(y), np.inf)
    for _ in range(_MAX_ITERATIONS):
        if not active_indices.size:
            break
        log_odds = np.einsum("sw,swr->sr", weights, design_matrix) + offset
        probabilities = 1 / (
            1 + np.exp(-log_odds.clip(-_MAX_ABSOLUTE_LOG_ODDS, _MAX_ABSOLUTE_LOG_ODDS))
        )
        residual = y - probabilities
        gradient = np.einsum("swr,sr->sw", design_matrix, residual)
        hessian = (
            design_matrix * (probabilities * (1 - probabilities))[:, None]
        ) @ design_matrix.transpose(0, 2, 1)
        inverse_hessian = np.linalg.inv(hessian + _HESSIAN_RIDGE * np.eye(weights.shape[1]))
        newton_step = np.einsum("svw,sw->sv", inverse_hessian, gradient)
        step_size = np.abs(newton_step).max(1)
        has_converged = step_size < _STEP_TOLERANCE
        fit.value[active_indices[has_converged]] = (weights + newton_step)[has_converged, -1]
        leverage = np.einsum(
            "sw,swr->sr", inverse_hessian[has_converged, -1], design_matrix[has_converged]
        )
        fit.influence[active_indices[has_converged]] = leverage * residual[has_converged]

        # Far from the optimum the likelihood is nearly linear, and a full step overshoots.
        # Backtrack by half if the directional derivative is below -1/2 of its previous value.
        has_overshot = (gradient * step).sum(1) < -previous_derivative / 2
        newton_step /= np.maximum(1, step_size / (2 + np.abs(weights).max(1) / 2))[:, None]
        step = np.where(has_overshot[:, None], step / 2, newton_step)
        weights = weights + np.where(has_overshot[:, None], -step, step)
        previous_derivative = np.where(
            has_overshot, previous_derivative / 2, (gradient * step).sum(1)
        )
        if has_converged.any():
            active_indices, y, design_matrix, offset, weights, step, previous_derivative = (
                array[~has_converged]
                for array in (
                    active_indices,
                    y,
                    design_matrix,
                    offset,
                    weights,
                    step,
                    previous_derivative,
                )
            )
    return fit

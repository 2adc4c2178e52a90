"""Logistic recalibration and net benefit."""

from collections.abc import Callable

import numpy as np

from bench.errors import TaskError

_MIN_SLOPE = 1e-4
_MIN_LOG_OFFSET = 1e-12
# The upper limit of the offset when no score is zero or negative.
_MAX_POSITIVE_LOG_OFFSET = 1e-6


def fit_recalibration(
    y: np.ndarray, scores: np.ndarray, has_probabilities: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Fit a logistic recalibration with one intercept per class and one shared slope.

    Args:
        y: Class codes of real held-out rows, of shape (rows,).
        scores: Probabilities or decision values, of shape (rows, classes).
        has_probabilities: Whether `scores` are probabilities.

    Returns:
        A function from such scores to calibrated probabilities.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    y = np.asarray(y, np.intp)
    scores = np.asarray(scores, float)
    if not np.isfinite(scores).any():
        raise TaskError("Recalibration needs probabilities or decision scores, and got neither.")
    to_logits = _fit_logit_transform(scores, has_probabilities)
    logits = to_logits(scores)
    targets = _compute_platt_targets(y, scores.shape[1])

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(weights[0] * logits + weights[1:], axis=1)
        residuals = np.exp(log_probabilities) - targets
        gradient = np.append((residuals * logits).sum(), residuals.sum(0))
        return -(targets * log_probabilities).sum() / len(y), gradient / len(y)

    # A positive slope preserves the binary ranking, so noise cannot invert a model.
    weights = minimize(
        compute_loss_and_gradient,
        np.append(1.0, np.log(targets.mean(0))),
        jac=True,
        method="L-BFGS-B",
        bounds=[(_MIN_SLOPE, None)] + [(None, None)] * scores.shape[1],
        options={"ftol": 1e-13, "gtol": 1e-8},
    ).x
    return lambda new_scores: softmax(weights[0] * to_logits(new_scores) + weights[1:], axis=1)


def _fit_logit_transform(
    training_scores: np.ndarray, has_probabilities: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from scores to finite, standardized values on the log-probability scale."""
    finite_scores = training_scores[np.isfinite(training_scores)]
    # A forest's probability of 0 means less than one vote; log(0) would dominate the loss.
    log_offset = max(finite_scores[finite_scores > 0].min(initial=1) / 2, _MIN_LOG_OFFSET)
    if finite_scores.min() > 0:
        log_offset = min(log_offset, _MAX_POSITIVE_LOG_OFFSET)
    min_score = finite_scores.min()
    max_score = finite_scores.max()

    def to_raw_logits(scores: np.ndarray) -> np.ndarray:
        scores = np.nan_to_num(
            np.asarray(scores, float), nan=min_score, neginf=min_score, posinf=max_score
        )
        return np.log(scores + log_offset) if has_probabilities else scores

    logits = to_raw_logits(training_scores)
    center = logits.mean(0)
    # A constant score carries no information, so its class keeps its base rate.
    has_variance = np.ptp(logits, axis=0) > 0
    scale = has_variance / (logits - center).std() if has_variance.any() else 0.0
    return lambda scores: (to_raw_logits(scores) - center) * scale


def _compute_platt_targets(y: np.ndarray, class_count: int) -> np.ndarray:
    """Smooth the labels by about one row per class, so the fit stays finite on separable data."""
    smoothing = 1 / (np.bincount(y, minlength=class_count)[y, None] + 2)
    return np.where(
        y[:, None] == np.arange(class_count), 1 - smoothing, smoothing / (class_count - 1)
    )


def compute_net_benefit(
    is_positive: np.ndarray, probabilities: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Return the net benefit of treating rows with a probability at or above each threshold.

    Args:
        is_positive: Mask of the positive class, of shape (rows,).
        probabilities: Predicted probabilities of the positive class, of shape (rows,).
        thresholds: Threshold probabilities.

    Returns:
        True positives minus odds-weighted false positives, per row, in the shape of `thresholds`.
            NaN if `probabilities` is empty or contains NaN.
    """
    is_positive = np.asarray(is_positive, bool)
    probabilities = np.asarray(probabilities, float)
    thresholds = np.asarray(thresholds, float)
    if not probabilities.size or np.isnan(probabilities).any():
        return np.full(thresholds.shape, np.nan)
    true_positives, false_positives = (
        len(class_probabilities) - np.searchsorted(np.sort(class_probabilities), thresholds)
        for class_probabilities in (probabilities[is_positive], probabilities[~is_positive])
    )
    odds = thresholds / np.where(thresholds < 1, 1 - thresholds, np.nan)
    return (true_positives - false_positives * odds) / len(probabilities)

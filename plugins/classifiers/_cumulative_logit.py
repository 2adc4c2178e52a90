"""P(y <= j) = expit(threshold_j - x . coef), fitted by Newton's method."""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

import bench

TOLERANCE = 1e-12
"""The convergence tolerance on the Newton decrement of the mean log-likelihood."""
MIN_RELATIVE_EIGENVALUE = 1e-10
"""Directions with less than this fraction of the largest variance are collinear."""
MAX_CONVERGED_STEP = 0.1
"""A step that changes a row's log-odds this much without reducing the loss implies separation."""


class CumulativeLogit(ClassifierMixin, BaseEstimator):
    """The proportional odds model, with an optional ridge penalty `alpha`."""

    def __init__(self, alpha: float = 0.0, max_iter: int = 100) -> None:
        self.alpha = alpha
        self.max_iter = max_iter

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Fit the thresholds and coefficients; classes are ordered by their sorted labels."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        class_fractions = np.bincount(codes, weights) / weights.sum()
        if len(class_fractions) < 2 or not class_fractions.all():
            raise bench.TaskError(
                "ordinal_logistic needs two or more classes, each with some weight"
            )
        row_order = np.argsort(codes, kind="stable")
        codes = codes[row_order]
        weights = weights[row_order]
        column_means = X.mean(axis=0)
        centered = X.take(row_order, axis=0) - column_means
        basis = _compute_whitening_basis(centered, minimum_norm=self.alpha > 0)
        ridge = self.alpha / weights.sum() * basis.T @ basis
        loss = _NegativeLogLikelihood(
            centered @ basis, codes, weights / weights.sum(), class_fractions, ridge
        )
        initial_parameters = np.append(
            logit(np.cumsum(class_fractions)[:-1]), np.zeros(basis.shape[1])
        )
        thresholds, coef = loss.split_parameters(self._minimize_loss(loss, initial_parameters))
        self.coef_ = basis @ coef
        self.thresholds_ = thresholds + column_means @ self.coef_
        return self

    def _minimize_loss(self, loss: _NegativeLogLikelihood, parameters: np.ndarray) -> np.ndarray:
        loss_value = loss.compute_value(parameters)
        failure_reason = f" in {self.max_iter} steps; raise max_iter"
        for _ in range(self.max_iter):
            gradient, hessian = loss.compute_derivatives(parameters)
            step = np.linalg.lstsq(hessian, -gradient)[0]
            newton_decrement = -gradient @ step
            if newton_decrement < TOLERANCE:
                thresholds, coef = loss.split_parameters(step)
                if np.abs(thresholds).max() + np.abs(loss.Z @ coef).max() < MAX_CONVERGED_STEP:
                    return parameters + step
                failure_reason = (
                    ": the features separate some classes perfectly, so coefficients grow without "
                    "limit and probabilities are too extreme. Set alpha above 0"
                )
                break
            for step_size in 0.5 ** np.arange(40):
                if (
                    trial_value := loss.compute_value(parameters + step_size * step)
                ) <= loss_value - 1e-4 * step_size * newton_decrement:
                    parameters = parameters + step_size * step
                    loss_value = trial_value
                    break
            else:
                failure_reason = ": no step improves the fit. Set alpha above 0"
                break
        warnings.warn(f"ordinal_logistic did not converge{failure_reason}", ConvergenceWarning, 3)
        return parameters

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities of shape (rows, classes)."""
        padded_thresholds = np.r_[-np.inf, self.thresholds_, np.inf]
        log_odds = padded_thresholds - (X @ self.coef_)[:, None]
        # expit(upper) - expit(lower), in a form that avoids cancellation in the tails.
        return (
            expit(log_odds[:, 1:])
            * expit(-log_odds[:, :-1])
            * -np.expm1(-np.diff(padded_thresholds))
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _compute_whitening_basis(centered: np.ndarray, minimum_norm: bool) -> np.ndarray:
    """Return a basis that whitens `centered`, without its collinear directions."""
    gram = centered.T @ centered / len(centered)
    is_varying = np.ptp(centered, axis=0) > 0
    scale = is_varying / np.sqrt(np.where(is_varying, np.diag(gram), 1))
    eigenvalues, eigenvectors = np.linalg.eigh(gram * scale * scale[:, None])
    is_independent = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues.max()
    basis = eigenvectors[:, is_independent] * scale[:, None] / np.sqrt(eigenvalues[is_independent])
    if not minimum_norm or is_independent.all():
        return basis
    # Among coefficients with the same fit, the ridge penalty selects the minimum-norm solution.
    null_space = eigenvectors[:, ~is_independent] * scale[:, None]
    return basis - null_space @ np.linalg.lstsq(null_space, basis)[0]


@dataclass
class _NegativeLogLikelihood:
    """The mean negative log-likelihood. Parameters are the thresholds, then the coefficients.

    Rows are sorted by class, so that each threshold's sums run over two slices.
    """

    Z: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    class_fractions: np.ndarray
    ridge: np.ndarray

    def split_parameters(self, parameters: np.ndarray) -> list[np.ndarray]:
        return np.split(parameters, [len(self.class_fractions) - 1])

    def _compute_bounds(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thresholds, coef = self.split_parameters(parameters)
        padded_thresholds = np.r_[-np.inf, thresholds, np.inf]
        linear_predictor = self.Z @ coef
        return padded_thresholds[self.codes] - linear_predictor, padded_thresholds[
            self.codes + 1
        ] - linear_predictor

    def compute_value(self, parameters: np.ndarray) -> float:
        thresholds, coef = self.split_parameters(parameters)
        threshold_differences = np.diff(thresholds)
        if (threshold_differences <= 0).any():
            return np.inf
        lower, upper = self._compute_bounds(parameters)
        row_term = self.weights @ (log_expit(upper) + log_expit(-lower))
        return (
            coef @ self.ridge @ coef / 2
            - row_term
            - self.class_fractions[1:-1] @ np.log(-np.expm1(-threshold_differences))
        )

    def compute_derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thresholds, coef = self.split_parameters(parameters)
        lower, upper = self._compute_bounds(parameters)
        probability_below = expit(lower)
        probability_above = expit(-upper)
        first_derivatives = self.weights * probability_below, -self.weights * probability_above
        second_derivatives = (
            first_derivatives[0] * (1 - probability_below),
            -first_derivatives[1] * (1 - probability_above),
        )

        threshold_differences = np.diff(thresholds)
        difference_matrix = np.diff(np.eye(len(thresholds)), axis=0)
        difference_derivatives = np.exp(-threshold_differences) / -np.expm1(-threshold_differences)
        weighted_derivatives = self.class_fractions[1:-1] * difference_derivatives
        gradient = np.append(
            self._sum_by_threshold(*first_derivatives) - weighted_derivatives @ difference_matrix,
            self.ridge @ coef - np.add(*first_derivatives) @ self.Z,
        )
        threshold_block = (
            np.diag(self._sum_by_threshold(*second_derivatives))
            + difference_matrix.T
            * (weighted_derivatives * (1 + difference_derivatives))
            @ difference_matrix
        )
        cross_block = -self._sum_by_threshold(*second_derivatives, self.Z)
        weighted_design = self.Z * np.sqrt(np.add(*second_derivatives))[:, None]
        return gradient, np.block(
            [
                [threshold_block, cross_block],
                [cross_block.T, weighted_design.T @ weighted_design + self.ridge],
            ]
        )

    def _sum_by_threshold(
        self,
        lower_terms: np.ndarray,
        upper_terms: np.ndarray,
        multipliers: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return, for each threshold, the sum over the classes directly above and below it."""
        multipliers = np.ones(len(self.codes)) if multipliers is None else multipliers
        class_offsets = self.codes.searchsorted(np.arange(len(self.class_fractions) + 1))
        class_slices = [slice(*bounds) for bounds in pairwise(class_offsets)]
        return np.array(
            [
                lower_terms[upper_class] @ multipliers[upper_class]
                + upper_terms[lower_class] @ multipliers[lower_class]
                for lower_class, upper_class in pairwise(class_slices)
            ]
        )

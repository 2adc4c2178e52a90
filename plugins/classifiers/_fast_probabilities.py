"""scikit-learn's probabilities without its input validation, for thousands of small fits."""

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit

MAX_DISTANCE_COUNT = 250_000
TIE_TOLERANCE = 1e-9


def predict_logistic_probabilities(
    X: np.ndarray,
    y: np.ndarray,
    X_test: np.ndarray,
    inverse_penalty: float,
    max_iter: int,
    tolerance: float = 1e-4,
) -> np.ndarray | None:
    """Fit binary logistic regression as scikit-learn does, and predict `X_test`.

    Returns None if the solver fails or needs more than 30 iterations.
    """
    design = np.column_stack([X, np.ones(len(y))])
    sign = 1.0 - 2.0 * y
    design *= sign[:, None]
    penalty = np.append(np.full(X.shape[1], 1 / inverse_penalty), 0.0)

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        negative_margins = design @ weights
        shrinkage = penalty * weights
        value = np.logaddexp(0, negative_margins).sum() + shrinkage @ weights / 2
        return value / len(y), (expit(negative_margins) @ design + shrinkage) / len(y)

    options = {
        "maxiter": max_iter,
        "maxls": 50,
        "gtol": tolerance,
        "ftol": 64 * np.finfo(float).eps,
    }
    solution = minimize(
        compute_loss, np.zeros(len(penalty)), method="L-BFGS-B", jac=True, options=options
    )
    probabilities = expit(X_test @ solution.x[:-1] + solution.x[-1])
    # Rounding errors accumulate over many iterations, so scikit-learn would stop elsewhere.
    return (
        np.column_stack([1 - probabilities, probabilities])
        if solution.success and solution.nit <= 30
        else None
    )


def predict_knn_probabilities(
    X: np.ndarray, y: np.ndarray, X_test: np.ndarray, k: int, metric: str
) -> np.ndarray | None:
    """Return the class vote fractions of the `k` nearest neighbors of each row of `X_test`.

    Returns None if the input is too large, `k` exceeds the row count, or rows of different classes
    tie at the k-th distance.
    """
    if k > len(X) or len(X) * len(X_test) > MAX_DISTANCE_COUNT:
        return None
    distances = cdist(X_test, X, metric)
    one_hot_classes = np.eye(y.max() + 1, dtype=np.float32)[y]
    kth_distances = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
    tolerances = TIE_TOLERANCE * (
        1 + kth_distances + max(np.abs(X).max(), np.abs(X_test).max()) ** 2
    )
    votes = ((distances <= kth_distances + tolerances) @ one_hot_classes).astype(float)
    if (tied_indices := np.flatnonzero(votes.sum(axis=1) > k)).size:
        closer_votes = (
            distances[tied_indices] < (kth_distances - tolerances)[tied_indices]
        ) @ one_hot_classes
        is_on_boundary = votes[tied_indices] > closer_votes
        if (is_on_boundary.sum(axis=1) > 1).any():
            return None
        votes[tied_indices] = closer_votes + is_on_boundary * (
            k - closer_votes.sum(axis=1, keepdims=True)
        )
    return votes / k

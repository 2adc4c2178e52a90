"""Coverage of the bootstrap intervals of ridge logistic regression (C = 1), on simulated data.

The fits use a batched Newton solver, which is checked against the `logistic` classifier; the
interval is the one in `coefficients.csv`: the estimate plus or minus t times the bootstrap SD.
"""

import numpy as np
from scipy.special import expit, stdtrit

from bench.components.registry import Registry
from bench.engine.planning.model_fit import DEFAULT_RESAMPLE_COUNT

TRUE_SLOPES = np.array([1.0, 0.5, 0.5, 0.0, 0.0])
TRUE_INTERCEPT = -1.5
DATASET_COUNT = 300
NEWTON_STEP_COUNT = 8


def fit_slopes(X, y, row_counts):
    """Return the slopes for each row of `row_counts`, with each resample standardized."""
    means = row_counts @ X / len(y)
    variances = row_counts @ X**2 / len(y) - means**2
    penalties = np.pad(variances, ((0, 0), (1, 0)))
    design = np.column_stack([np.ones(len(y)), X])
    products = (design[:, :, None] * design[:, None]).reshape(len(y), -1)
    weights = np.zeros(penalties.shape)
    for _ in range(NEWTON_STEP_COUNT):
        probabilities = expit(weights @ design.T)
        gradients = (row_counts * (y - probabilities)) @ design - penalties * weights
        hessians = (row_counts * probabilities * (1 - probabilities)) @ products
        hessians = hessians.reshape(*weights.shape, -1) + penalties[..., None] * np.eye(6)
        weights += np.linalg.solve(hessians, gradients[..., None])[..., 0]
    return weights[:, 1:]


def measure_coverage(row_count, rng):
    is_covered = []
    for dataset_index in range(DATASET_COUNT):
        X = rng.normal(size=(row_count, len(TRUE_SLOPES)))
        y = rng.random(row_count) < expit(TRUE_INTERCEPT + X @ TRUE_SLOPES)
        slopes = fit_slopes(X, y, np.ones((1, row_count)))[0]
        if not dataset_index:
            estimator = Registry().get_class("classifier", "logistic")().build(0)
            expected = estimator.fit(X / X.std(0), y).coef_[0] / X.std(0)
            np.testing.assert_allclose(slopes, expected, atol=0.01)
        draws = rng.integers(row_count, size=(DEFAULT_RESAMPLE_COUNT, row_count))
        row_counts = np.array([np.bincount(draw, minlength=row_count) for draw in draws], float)
        errors = fit_slopes(X, y, row_counts).std(0, ddof=1)
        quantile = stdtrit(min(DEFAULT_RESAMPLE_COUNT, row_count) - 1, 0.975)
        is_covered.append(np.abs(slopes - TRUE_SLOPES) <= quantile * errors)
    return np.mean(is_covered, axis=0)


if __name__ == "__main__":
    for row_count in (100, 500):
        coverage = measure_coverage(row_count, np.random.default_rng(row_count))
        print(f"{row_count} rows: mean {coverage.mean():.1%}; by slope {coverage.round(3)}")

"""Populations, methods and closed-form classifiers for `null_designs.py`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

COLUMN_COUNT = 6
NEIGHBOR_COUNT = 5
VARIANCE_PRIOR_ROWS = 4
"""Both classifiers shrink their variances toward 1, with the weight of this many rows."""
SUBGROUP_FRACTION = 0.3
SUBGROUP_SIGNAL = 0.6
"""The class shift in the subgroup, relative to that of the other rows."""
SITE_LOG_SIGNAL_SD = 0.25
SITE_LOG_ODDS_SD = 0.4
SITE_OFFSET_SD = 0.1


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    is_in_subgroup: np.ndarray


@dataclass(frozen=True)
class Population:
    """Exchangeable normal columns, whose mean is `shift` times the class code."""

    class_fractions: tuple[float, ...] = (0.75, 0.25)
    shift: float = 0.5
    offset: float = 0.0
    group_size: float = 1
    """The mean of the geometric distribution of group sizes. A group's rows share their class."""
    group_correlation: float = 0.0
    has_subgroup: bool = False

    def draw(self, row_count, rng):
        sizes = rng.geometric(1 / self.group_size, row_count)
        groups = np.repeat(np.arange(row_count), sizes)[:row_count]
        y = rng.choice(len(self.class_fractions), row_count, p=self.class_fractions)[groups]
        X = rng.normal(size=(row_count, COLUMN_COUNT))
        if self.group_correlation:
            X *= np.sqrt(1 - self.group_correlation)
            X += np.sqrt(self.group_correlation) * rng.normal(size=X.shape)[groups]
        is_in_subgroup = rng.random(row_count) < SUBGROUP_FRACTION * self.has_subgroup
        means = self.offset + self.shift * y * np.where(is_in_subgroup, SUBGROUP_SIGNAL, 1)
        return Sample(X + means[:, None], y, groups, is_in_subgroup)

    def draw_site(self, rng):
        """Return the binary population of a site, with its own prevalence, signal and offset."""
        weights = self.class_fractions * np.exp([0, rng.normal(0, SITE_LOG_ODDS_SD)])
        return replace(
            self,
            class_fractions=tuple(weights / weights.sum()),
            shift=self.shift * rng.lognormal(0, SITE_LOG_SIGNAL_SD),
            offset=rng.normal(0, SITE_OFFSET_SD),
        )


def oversample(class_rows, rng):
    """Balance the classes by SMOTE."""
    target_count = max(map(len, class_rows))
    return [_add_smote_rows(rows, target_count - len(rows), rng) for rows in class_rows]


def _add_smote_rows(rows, new_count, rng):
    if not new_count:
        return rows
    distances = (rows**2).sum(1) - 2 * rows @ rows.T
    neighbors = np.argsort(distances, axis=1)[:, 1 : NEIGHBOR_COUNT + 1]
    starts = rng.integers(len(rows), size=new_count)
    ends = neighbors[starts, rng.integers(neighbors.shape[1], size=new_count)]
    new_rows = rows[starts] + rng.random((new_count, 1)) * (rows[ends] - rows[starts])
    return np.concatenate([rows, new_rows])


def undersample(class_rows, rng):
    target_count = min(map(len, class_rows))
    return [rows[rng.permutation(len(rows))[:target_count]] for rows in class_rows]


def keep_columns(first_index):
    column_mask = np.arange(COLUMN_COUNT) % 2 == first_index
    return lambda class_rows, rng: [rows * column_mask for rows in class_rows]


METHODS = {
    "none": lambda class_rows, rng: class_rows,
    "smote": oversample,
    "under": undersample,
    "under_again": undersample,
    "even": keep_columns(0),
    "odd": keep_columns(1),
}
RANDOM_METHODS = ("smote", "under", "under_again")
CLASSIFIERS = ("linear discriminant", "naive Bayes")


def fit_classifiers(class_rows):
    """Return coefficients of shape (classifier, class, term), for the terms 1, X and X squared."""
    counts = np.array([len(rows) for rows in class_rows])
    means = np.array([rows.sum(0) for rows in class_rows]) / counts[:, None]
    deviations = [rows - mean for rows, mean in zip(class_rows, means, strict=True)]
    scatters = np.array([rows.T @ rows for rows in deviations])
    covariance = scatters.sum(0) + VARIANCE_PRIOR_ROWS * np.eye(COLUMN_COUNT)
    weights = np.linalg.solve(covariance / (counts.sum() + VARIANCE_PRIOR_ROWS), means.T).T
    # A column of zeros must not inform naive Bayes through the class sizes.
    squares = scatters.diagonal(axis1=1, axis2=2)
    precisions = (counts[:, None] + VARIANCE_PRIOR_ROWS) / (squares + VARIANCE_PRIOR_ROWS)
    precisions = np.where(squares > 0, precisions, 1)
    linear_intercepts = np.log(counts) - (weights * means).sum(1) / 2
    bayes_intercepts = np.log(counts) + (np.log(precisions) - precisions * means**2).sum(1) / 2
    return np.array(
        [
            np.column_stack([linear_intercepts, weights, np.zeros_like(weights)]),
            np.column_stack([bayes_intercepts, precisions * means, -precisions / 2]),
        ]
    )


def fit_combinations(X, y, class_count, rng):
    """Return the coefficients of every method with every classifier."""
    class_rows = [X[y == code] for code in range(class_count)]
    return np.concatenate([fit_classifiers(method(class_rows, rng)) for method in METHODS.values()])


def predict_probabilities(coefficients, X):
    """Return probabilities of shape (combination, row, class)."""
    terms = np.column_stack([np.ones(len(X)), X, X**2])
    return softmax(coefficients @ terms.T, axis=1).transpose(0, 2, 1)

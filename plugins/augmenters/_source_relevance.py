"""Evidence on whether a source cohort helps to predict the local labels."""

import numpy as np
import pandas as pd

import bench
from bench_plugins.classifiers._logistic import build_logistic_regression

FOLD_COUNT = 5
# The observed statistic must exceed that of every permutation: p = 0.01.
PERMUTATION_COUNT = 99
# The prior variance of the log odds under the ridge penalty, as in `ensemble`.
SIGNAL_VARIANCE = 5.0
MAX_Z_SCORE = 3.0
# A large value leaves the difference between the cohorts' intercepts almost unpenalized.
MARKER_VALUE = 5.0
# The probability of a class that is absent from a model's training rows.
MIN_PROBABILITY = 1e-3
SOLVER_TOLERANCE = 1e-3


class PooledRows:
    """Local rows followed by source rows, encoded for ridge logistic regression."""

    def __init__(self, local: bench.LabeledRows, source: bench.LabeledRows, seed: int) -> None:
        encoder = bench.Encoder(local.X)
        matrix = np.vstack([encoder.transform(local.X), encoder.transform(source.X)])
        matrix = np.nan_to_num(matrix).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        self._inverse_penalty = SIGNAL_VARIANCE / max(matrix[: len(local.y)].var(axis=0).sum(), 1.0)
        is_source = np.arange(len(matrix)) >= len(local.y)
        self._local_indices = np.flatnonzero(~is_source)
        self._source_indices = np.flatnonzero(is_source)
        self._matrix = np.column_stack([matrix, MARKER_VALUE * is_source])
        self._codes, classes = pd.factorize(pd.concat([local.y, source.y]), sort=True)
        self._indicators = np.eye(len(classes))[self._codes]
        self._groups = np.concatenate([local.groups, source.groups])
        self._seed = seed

    def has_source_signal(self) -> bool:
        """Return whether a permutation test finds the source's labels related to its features."""
        # One row per subject, so that the rows are exchangeable.
        _, first_indices = np.unique(self._groups[self._source_indices], return_index=True)
        row_indices = self._source_indices[first_indices]
        features = self._matrix[row_indices] - self._matrix[row_indices].mean(axis=0)
        indicators = self._indicators[row_indices]
        rng = np.random.default_rng(self._seed)
        observed = np.linalg.norm(indicators.T @ features)
        return all(
            np.linalg.norm(rng.permutation(indicators).T @ features) < observed
            for _ in range(PERMUTATION_COUNT)
        )

    def has_same_direction(self) -> bool:
        """Return whether a model of the source alone covaries positively with the local labels."""
        weights = np.repeat([0.0, 1.0], [len(self._local_indices), len(self._source_indices)])
        probabilities = self._predict_probabilities(weights, self._local_indices)
        indicators = self._indicators[self._local_indices]
        return bool(np.sum(probabilities * (indicators - indicators.mean(axis=0))) > 0)

    def compute_log_likelihood(self, source_weight: float) -> float:
        """Return the cross-validated log likelihood of the local rows. A subject counts once."""
        _, subject_indices, subject_sizes = np.unique(
            self._groups[self._local_indices], return_inverse=True, return_counts=True
        )
        likelihoods = np.empty(len(subject_indices))
        folds = self._assign_subject_folds()[subject_indices]
        for fold in np.unique(folds):
            test_indices = np.flatnonzero(folds == fold)
            weights = np.append(folds != fold, np.full(len(self._source_indices), source_weight))
            probabilities = self._predict_probabilities(weights, test_indices)
            likelihoods[test_indices] = np.sum(probabilities * self._indicators[test_indices], 1)
        return float(np.sum(np.log(likelihoods) / subject_sizes[subject_indices]))

    def _assign_subject_folds(self) -> np.ndarray:
        """Return the fold of each local subject, stratified by its first label."""
        # scikit-learn's stratified splitters reject a class with fewer rows than folds.
        _, first_indices = np.unique(self._groups[self._local_indices], return_index=True)
        tie_breakers = np.random.default_rng(self._seed).random(len(first_indices))
        return np.argsort(np.lexsort([tie_breakers, self._codes[first_indices]])) % FOLD_COUNT

    def _predict_probabilities(self, weights: np.ndarray, test_indices: np.ndarray) -> np.ndarray:
        """Fit on the rows with positive `weights`, and predict those at `test_indices`."""
        train_mask = weights > 0
        present_codes = np.unique(self._codes[train_mask])
        probabilities = np.zeros_like(self._indicators[test_indices])
        probabilities[:, present_codes] = 1.0
        if len(present_codes) > 1:
            model = build_logistic_regression(
                self._inverse_penalty, max_iter=1000, tol=SOLVER_TOLERANCE
            )
            model.fit(self._matrix[train_mask], self._codes[train_mask], weights[train_mask])
            probabilities[:, present_codes] = model.predict_proba(self._matrix[test_indices])
        return probabilities.clip(MIN_PROBABILITY)

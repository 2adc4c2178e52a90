"""Plugins for `null_simulation.py`: methods whose true effect is known, and two cheap models."""

import zlib

import numpy as np
import pandas as pd

import bench


class ColumnMasker(bench.Resampler):
    """Set every second column to zero. With i.i.d. columns, both halves are equally informative."""

    name = "blind"
    first: int = 0

    def resample(self, X, y, seed):
        values = X.to_numpy(copy=True)
        values[:, self.first :: 2] = 0
        return pd.DataFrame(values, X.index, X.columns), y


class PopulationSampler(bench.Resampler):
    """Add rows from the population itself, as a perfect generator would."""

    name = "fresh_rows"
    shift: float
    copies: int = 3

    def resample(self, X, y, seed):
        labels = pd.concat([y] * (1 + self.copies), ignore_index=True)
        values = np.random.default_rng(seed).normal(size=(len(labels), X.shape[1]))
        values += self.shift * (labels == "yes").to_numpy()[:, None]
        values[: len(X)] = X
        return pd.DataFrame(values, columns=X.columns), labels


class PlainSmote(bench.Resampler):
    """SMOTE on numeric features, as a resampler so that the run skips the quality metrics."""

    name = "plain_smote"

    def resample(self, X, y, seed):
        from imblearn.over_sampling import SMOTE

        smote = SMOTE(k_neighbors=min(5, y.value_counts().min() - 1), random_state=seed)
        values, labels = smote.fit_resample(X.to_numpy(), (y == "yes").to_numpy(int))
        return pd.DataFrame(values, columns=X.columns), pd.Series(np.where(labels, "yes", "no"))


class FlakyColumnMasker(ColumnMasker):
    """Fails in about a quarter of the folds, according to their training rows."""

    name = "flaky"

    def resample(self, X, y, seed):
        if zlib.crc32(X.to_numpy().tobytes()) % 4 == 0:
            raise ValueError("injected fold failure")
        return super().resample(X, y, seed)


class _CentroidEstimator:
    def fit(self, X, y):
        positive_mean = X[y == 1].mean(0)
        negative_mean = X[y == 0].mean(0)
        self.weights = positive_mean - negative_mean
        self.intercept = (
            np.log(y.mean() / (1 - y.mean())) - self.weights @ (positive_mean + negative_mean) / 2
        )
        return self

    def predict_proba(self, X):
        probabilities = 1 / (1 + np.exp(-X @ self.weights - self.intercept))
        return np.column_stack([1 - probabilities, probabilities])


class _NeighborsEstimator:
    def __init__(self, k):
        self.k = k

    def fit(self, X, y):
        self.X = X
        self.y = y
        return self

    def predict_proba(self, X):
        distances = (self.X**2).sum(1) - 2 * X @ self.X.T
        probabilities = self.y[np.argsort(distances, axis=1)[:, : self.k]].mean(1)
        return np.column_stack([1 - probabilities, probabilities])


class DiagonalLda(bench.Classifier):
    """Linear discriminant analysis with an identity covariance matrix."""

    name = "linear"
    predicts_most_probable = True

    def build(self, seed):
        return _CentroidEstimator()


class NearestNeighbors(bench.Classifier):
    """The positive fraction among the `k` nearest training rows."""

    name = "neighbours"
    predicts_most_probable = True

    k: int = 5

    def build(self, seed):
        return _NeighborsEstimator(self.k)

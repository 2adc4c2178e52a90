"""Sequential trees: each column is sampled from real rows, conditional on earlier columns."""

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from bench_plugins.augmenters._rank_encoding import RankEncoding, RowGroups

# A tree stores a count per level in every node, so rarer target levels are pooled.
MAX_TARGET_LEVELS = 30
MAX_SCREENING_ROWS = 2000


class SequentialTrees:
    """One tree per column after the first, fitted to the rows of one class."""

    def __init__(
        self, X: pd.DataFrame, min_leaf: int, max_predictors: int, rng: np.random.Generator
    ) -> None:
        self._encoding = RankEncoding(X)
        unit_vectors = _normalize_columns(self._encoding.ranks, rng)
        self._column_trees = []
        for column_index in range(1, X.shape[1]):
            correlations = np.abs(unit_vectors[:column_index] @ unit_vectors[column_index])
            predictors = np.sort(np.argsort(-correlations, kind="stable")[:max_predictors])
            self._column_trees.append(
                _ColumnTree(self._encoding, column_index, predictors, min_leaf, rng)
            )

    def sample(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Sample `n` synthetic rows."""
        real_ranks = self._encoding.ranks
        ranks = np.empty((n, real_ranks.shape[1]), dtype=np.int32, order="F")
        ranks[:, 0] = rng.choice(real_ranks[:, 0], n)
        for column_index, column_tree in enumerate(self._column_trees, start=1):
            ranks[:, column_index] = real_ranks[column_tree.sample_donors(ranks, rng), column_index]
        return self._encoding.to_frame(map(np.take, self._encoding.values, ranks.T, strict=True))


class _ColumnTree:
    """The tree for one column, and the real rows in each of its leaves."""

    def __init__(
        self,
        encoding: RankEncoding,
        column_index: int,
        predictors: np.ndarray,
        min_leaf: int,
        rng: np.random.Generator,
    ) -> None:
        if encoding.is_categorical[column_index]:
            tree_class = DecisionTreeClassifier
            target = np.minimum(encoding.ranks[:, column_index], MAX_TARGET_LEVELS)
        else:
            tree_class = DecisionTreeRegressor
            values = encoding.values[column_index][encoding.ranks[:, column_index]]
            target = (values - values.mean()) / (values.std() or 1.0)
        self._predictors = predictors
        # Target-mean encoding lets one split separate any levels whose means differ.
        self._level_means = {
            predictor_index: np.bincount(encoding.ranks[:, predictor], target)
            / np.bincount(encoding.ranks[:, predictor])
            for predictor_index, predictor in enumerate(predictors)
            if encoding.is_categorical[predictor]
        }
        inputs = self._encode_predictors(encoding.ranks)
        with config_context(skip_parameter_validation=True):
            estimator = tree_class(min_samples_leaf=min_leaf, random_state=int(rng.integers(2**31)))
            self._tree = estimator.fit(inputs, target, check_input=False).tree_
        self._leaves = RowGroups(self._tree.apply(inputs), self._tree.node_count)

    def sample_donors(self, ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._leaves.sample_rows(self._tree.apply(self._encode_predictors(ranks)), rng)

    def _encode_predictors(self, ranks: np.ndarray) -> np.ndarray:
        inputs = ranks[:, self._predictors].astype(np.float32)
        for predictor_index, means in self._level_means.items():
            inputs[:, predictor_index] = means[ranks[:, self._predictors[predictor_index]]]
        return inputs


def _normalize_columns(ranks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one unit vector per column; their dot products are rank correlations."""
    subsample = ranks[rng.permutation(len(ranks))[:MAX_SCREENING_ROWS]]
    centered = np.ascontiguousarray((subsample - subsample.mean(axis=0)).T, dtype=np.float32)
    return centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-6)

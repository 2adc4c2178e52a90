"""Adversarial random forests (Watson et al., 2023): leaves in which columns are independent."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.ensemble import RandomForestClassifier

from bench_plugins.augmenters._rank_encoding import RankEncoding, RowGroups
from bench_plugins.augmenters._rounding import RoundingGrid

# A numeric column with at most this many values is discrete; a normal density would distort it.
MAX_DISCRETE_VALUES = 10


class ForestLeaves:
    """The concatenated trees of a forest, pruned until every leaf has `min_leaf` real rows."""

    def __init__(
        self, forest: RandomForestClassifier, real_ranks: np.ndarray, min_leaf: int
    ) -> None:
        trees = [estimator.tree_ for estimator in forest.estimators_]
        root_offsets = np.cumsum([0, *(tree.node_count for tree in trees)])
        self._real_row_count = len(real_ranks)
        # For each node: its parent, and the split column and bounds that the parent imposes.
        self._parents = np.full(root_offsets[-1], -1, dtype=np.int32)
        self._split_columns = np.zeros(root_offsets[-1], dtype=np.int32)
        self._lower_bounds = np.full(root_offsets[-1], -np.inf, dtype=np.float32)
        self._upper_bounds = np.full(root_offsets[-1], np.inf, dtype=np.float32)
        leaves_by_tree = [
            root_offset + self._assign_leaves(tree, root_offset, real_ranks, min_leaf)
            for tree, root_offset in zip(trees, root_offsets, strict=False)
        ]
        self._row_leaves = np.concatenate(leaves_by_tree).astype(np.int32)
        self._groups = RowGroups(self._row_leaves, root_offsets[-1])

    def _assign_leaves(
        self, tree: Any, root_offset: int, real_ranks: np.ndarray, min_leaf: int
    ) -> np.ndarray:
        """Route the real rows through `tree`, one depth at a time, and return their leaves.

        A split that leaves fewer than `min_leaf` rows in a child is ignored.
        """
        children = np.column_stack([tree.children_left, tree.children_right])
        split_columns = tree.feature
        thresholds = tree.threshold
        nodes = np.zeros(len(real_ranks), dtype=int)
        is_active_split = np.ones(len(children), dtype=bool)
        active_rows = np.arange(len(real_ranks))
        while len(active_rows := active_rows[children[nodes[active_rows], 0] >= 0]):
            current_nodes = nodes[active_rows]
            branches = (
                real_ranks[active_rows, split_columns[current_nodes]] > thresholds[current_nodes]
            ).astype(int)
            child_nodes = children[current_nodes, branches]
            child_sizes = np.bincount(child_nodes, minlength=len(children))
            has_small_child = child_sizes[child_nodes] < min_leaf
            is_active_split[current_nodes[has_small_child]] = False
            larger_branches = child_sizes[children[current_nodes]].argmax(axis=1)
            nodes[active_rows] = children[
                current_nodes, np.where(is_active_split[current_nodes], branches, larger_branches)
            ]
        internal_nodes = np.flatnonzero(children[:, 0] >= 0)
        self._parents[root_offset + children[internal_nodes]] = (
            root_offset + internal_nodes[:, None]
        )
        active_splits = internal_nodes[is_active_split[internal_nodes]]
        self._split_columns[root_offset + children[active_splits]] = split_columns[
            active_splits, None
        ]
        self._upper_bounds[root_offset + children[active_splits, 0]] = self._lower_bounds[
            root_offset + children[active_splits, 1]
        ] = thresholds[active_splits]
        return nodes

    def sample_leaves(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Sample `n` leaves of random trees, in proportion to their real row counts."""
        return rng.choice(self._row_leaves, n)

    def sample_donors(self, leaves: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the index of one random real row from each of `leaves`."""
        return self._groups.sample_rows(leaves, rng) % self._real_row_count

    def get_member_rows(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the real row indices in `leaves` and, for each row, its index into `leaves`."""
        sizes = self._groups.sizes[leaves]
        offsets = np.repeat(self._groups.offsets[leaves] - (np.cumsum(sizes) - sizes), sizes)
        row_indices = (
            self._groups.row_indices[np.arange(sizes.sum()) + offsets] % self._real_row_count
        )
        return row_indices, np.repeat(np.arange(len(leaves)), sizes)

    def compute_bounds(
        self, leaves: np.ndarray, column_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper rank bounds, each of shape (leaves, columns)."""
        lower_bounds = np.full((len(leaves), column_count), -np.inf, dtype=np.float32)
        upper_bounds = -lower_bounds
        leaf_indices = np.arange(len(leaves))
        nodes = leaves
        while len(nodes):
            bound_indices = leaf_indices, self._split_columns[nodes]
            lower_values = lower_bounds[bound_indices].clip(min=self._lower_bounds[nodes])
            upper_values = upper_bounds[bound_indices].clip(max=self._upper_bounds[nodes])
            lower_bounds[bound_indices] = lower_values
            upper_bounds[bound_indices] = upper_values
            parents = self._parents[nodes]
            leaf_indices = leaf_indices[parents >= 0]
            nodes = parents[parents >= 0]
        return lower_bounds, upper_bounds


class AdversarialForest:
    """An adversarial random forest fitted to the rows of one class."""

    def __init__(
        self,
        X: pd.DataFrame,
        grids: list[RoundingGrid | None],
        rng: np.random.Generator,
        *,
        trees: int,
        min_leaf: int,
        max_rounds: int,
        delta: float,
    ) -> None:
        self._encoding = RankEncoding(X)
        self._grids = grids
        real_ranks = self._encoding.ranks
        forest, self.accuracy = _fit_discriminator(
            real_ranks, rng.permuted(real_ranks, axis=0), trees, min_leaf, rng
        )
        self._leaves = ForestLeaves(forest, real_ranks, min_leaf)
        self.round_count = 0
        while self.accuracy > 0.5 + delta and self.round_count < max_rounds:
            leaves = self._leaves.sample_leaves(len(real_ranks), rng)
            synthetic_ranks = np.column_stack(
                [ranks[self._leaves.sample_donors(leaves, rng)] for ranks in real_ranks.T]
            )
            previous_accuracy = self.accuracy
            forest, self.accuracy = _fit_discriminator(
                real_ranks, synthetic_ranks, trees, min_leaf, rng
            )
            self.round_count += 1
            # Retain the leaves whose samples the newest forest failed to discriminate.
            if not 0.5 + delta < self.accuracy < previous_accuracy:
                break
            self._leaves = ForestLeaves(forest, real_ranks, min_leaf)

    def sample(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Sample `n` synthetic rows."""
        leaves = self._leaves.sample_leaves(n, rng)
        unique_leaves, leaf_indices = np.unique(leaves, return_inverse=True)
        row_indices, row_leaf_indices = self._leaves.get_member_rows(unique_leaves)
        leaf_sizes = np.bincount(row_leaf_indices)
        lower_bounds, upper_bounds = self._leaves.compute_bounds(unique_leaves, len(self._grids))
        columns = []
        column_specs = zip(self._grids, self._encoding.values, self._encoding.ranks.T, strict=True)
        for column_index, (grid, values, ranks) in enumerate(column_specs):
            if grid is None:
                columns.append(values[ranks[self._leaves.sample_donors(leaves, rng)]])
                continue
            member_values = values[ranks[row_indices]]
            means = np.bincount(row_leaf_indices, member_values) / leaf_sizes
            squared_deviations = np.bincount(
                row_leaf_indices, (member_values - means[row_leaf_indices]) ** 2
            )
            standard_deviations = np.sqrt(squared_deviations / np.maximum(leaf_sizes - 1, 1))
            low, high = (
                np.interp(bounds[leaf_indices, column_index], np.arange(len(values)), values)
                for bounds in (lower_bounds, upper_bounds)
            )
            columns.append(
                grid.round_values(
                    _sample_truncated_normal(
                        means[leaf_indices], standard_deviations[leaf_indices], low, high, rng
                    )
                )
            )
        return self._encoding.to_frame(columns)


def build_rounding_grids(X: pd.DataFrame) -> list[RoundingGrid | None]:
    """Return a rounding grid for each continuous column, and None for each discrete column."""
    return [
        None
        if isinstance(column.dtype, pd.CategoricalDtype) or column.nunique() <= MAX_DISCRETE_VALUES
        else RoundingGrid(column.to_numpy(dtype=float))
        for _, column in X.items()
    ]


def _fit_discriminator(
    real_ranks: np.ndarray,
    synthetic_ranks: np.ndarray,
    tree_count: int,
    min_leaf: int,
    rng: np.random.Generator,
) -> tuple[RandomForestClassifier, float]:
    """Fit a forest on real versus synthetic rows; return it and its out-of-bag accuracy."""
    rows = np.vstack([real_ranks, synthetic_ranks]).astype(np.float32)
    is_real = np.arange(len(rows)) < len(real_ranks)
    forest = RandomForestClassifier(
        tree_count,
        min_samples_leaf=min_leaf,
        max_features=min(rows.shape[1], max(2, int(np.sqrt(rows.shape[1])))),
        random_state=int(rng.integers(2**31)),
    ).fit(rows, is_real)
    votes = np.zeros(len(rows))
    for tree, bootstrap_indices in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        is_out_of_bag = np.bincount(bootstrap_indices, minlength=len(rows)) == 0
        votes[is_out_of_bag] += tree.tree_.predict(rows[is_out_of_bag])[:, 1] - 0.5
    return forest, float(np.mean(np.where(votes == 0, 0.5, (votes > 0) == is_real)))


def _sample_truncated_normal(
    means: np.ndarray,
    standard_deviations: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    divisors = np.where(standard_deviations > 0, standard_deviations, np.inf)
    lower_cdf = ndtr((low - means) / divisors)
    upper_cdf = ndtr((high - means) / divisors)
    z_scores = ndtri(lower_cdf + rng.random(len(means)) * (upper_cdf - lower_cdf))
    return np.clip(means + standard_deviations * z_scores, low, high)

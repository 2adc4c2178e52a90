"""SMOTE followed by the removal of rows whose neighbors belong to other classes."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import Literal, override

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

import bench
from bench_plugins.augmenters._neighbors import build_embedding, find_nearest_neighbors
from bench_plugins.augmenters.smote import Smote


class _SmoteThenClean(bench.Resampler):
    citation = (
        "Batista GEAPA, Prati RC, Monard MC (2004). A study of the behavior of several methods for "
        "balancing machine learning training data. SIGKDD Explorations 6(1), 20-29."
    )
    requires = ("sklearn",)
    uses_randomness = True

    balance: float = Field(1.0, gt=0, le=1)
    k_neighbors: PositiveInt | None = None

    def describe(self, shape: bench.TableShape) -> str:
        return self.title.replace("SMOTE", Smote().describe(shape))

    def departures(self) -> list[str]:
        return Smote().departures()

    def get_references(self) -> list[str]:
        return [self.citation, Smote.citation]

    def compute_requested_changes(self, class_counts: Mapping[str, int]) -> dict[str, int]:
        return bench.count_rows_to_add(class_counts, self.balance)

    def resample(self, X: pd.DataFrame, y: pd.Series, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        rng = np.random.default_rng(seed)
        sample = Smote(k_neighbors=self.k_neighbors).fit(X, y, seed)
        requested_counts = self.compute_requested_changes(Counter(y))
        synthetic_rows = [sample(label, n, rng) for label, n in requested_counts.items() if n]
        rows = pd.concat([X, *synthetic_rows], ignore_index=True)
        labels = pd.Series(
            [*y, *(label for label, n in requested_counts.items() for _ in range(n))]
        )
        keep_mask = self.compute_keep_mask(
            build_embedding(X, y)(rows), pd.factorize(labels)[0], seed
        )
        remaining_labels = set(labels[keep_mask].unique())
        if len(remaining_labels) < 2:
            removed_labels = ", ".join(
                repr(label) for label in requested_counts if label not in remaining_labels
            )
            raise bench.TaskError(
                f"{self.title} removed every training row of class {removed_labels}, "
                "so fewer than 2 classes remain"
            )
        return rows[keep_mask], labels[keep_mask]

    @abstractmethod
    def compute_keep_mask(self, points: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
        """Return a mask of the rows, real or synthetic, to retain."""


class SmoteEnn(_SmoteThenClean):
    """SMOTE, then drop every row whose nearest neighbours disagree with it."""

    name = "smote_enn"
    short_name = "SMOTE-ENN"
    title = "SMOTE with edited nearest neighbours"

    n_neighbors: PositiveInt = 3
    kind_sel: Literal["all", "mode"] = "all"
    """Whether all of a row's neighbours must share its class, or more than half."""

    @override
    def departures(self) -> list[str]:
        if self.kind_sel == "mode":
            return super().departures()
        return [
            *super().departures(),
            "Edited nearest neighbours removed a row if any neighbour belonged to another class, "
            "as in imbalanced-learn, whereas the original rule uses a majority vote.",
        ]

    @override
    def compute_keep_mask(self, points: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
        k = min(self.n_neighbors, len(points) - 1)
        is_same_class = (
            classes[find_nearest_neighbors(points, np.arange(len(points)), k, seed)]
            == classes[:, None]
        )
        return (
            is_same_class.all(axis=1)
            if self.kind_sel == "all"
            else is_same_class.mean(axis=1) > 0.5
        )


class SmoteTomek(_SmoteThenClean):
    """SMOTE, then drop pairs of rows of different classes that are each other's nearest."""

    name = "smote_tomek"
    short_name = "SMOTE-Tomek"
    title = "SMOTE with Tomek links removed"

    @override
    def compute_keep_mask(self, points: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
        row_indices = np.arange(len(points))
        neighbor_indices = find_nearest_neighbors(points, row_indices, 1, seed)[:, 0]
        return (neighbor_indices[neighbor_indices] != row_indices) | (
            classes[neighbor_indices] == classes
        )

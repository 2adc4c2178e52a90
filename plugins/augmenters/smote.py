"""SMOTE, and the variants that differ from it in how base rows are selected."""

import warnings
from typing import override

import numpy as np
import pandas as pd
from pydantic import PositiveInt

import bench
from bench_plugins.augmenters._neighbors import build_embedding, find_nearest_neighbors

DEFAULT_NEIGHBOR_COUNT = 5


class Smote(bench.Generator):
    """New rows between a real row and a near one of its class, for numbers and categories."""

    name = "smote"
    short_name = "SMOTE"
    title = "SMOTE"
    citation = (
        "Chawla NV, Bowyer KW, Hall LO, Kegelmeyer WP (2002). SMOTE: synthetic minority "
        "over-sampling technique. Journal of Artificial Intelligence Research 16, 321-357."
    )
    requires = ("sklearn",)
    typical_seconds = 0.02

    k_neighbors: PositiveInt | None = None
    """Default: 5, or all the other rows of a smaller class."""

    @override
    def describe(self, shape: bench.TableShape) -> str:
        if not shape.categories:
            return self.title
        variant = "SMOTE-NC" if shape.numbers else "SMOTE-N"
        if self.title == Smote.title:
            return variant
        return f"{self.title}, with categories treated as in {variant}"

    @override
    def departures(self) -> list[str]:
        return ["Numeric features were standardised for the nearest-neighbour search."]

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        k_by_class = {
            label: self.k_neighbors or max(1, min(DEFAULT_NEIGHBOR_COUNT, class_size - 1))
            for label, class_size in y.value_counts().sort_index().items()
        }
        k_description = ", ".join(f"{k} for {label}" for label, k in k_by_class.items())
        bench.record(
            k_neighbors=k_description
            if len(set(k_by_class.values())) > 1
            else max(k_by_class.values())
        )

        # The neighbor search is lazy, because most amounts never sample the largest class.
        def sample(label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
            class_rows = X[(y == label).to_numpy()]
            if len(class_rows) <= k_by_class[label]:
                remedy = "lower k_neighbors" if len(class_rows) > 1 else "use random_over"
                raise bench.TaskError(
                    f"{self.title} needs at least {k_by_class[label] + 1} training rows of class "
                    f"{label!r}, which has {len(class_rows)}; {remedy}"
                )
            base_indices = self.sample_base_rows(X, y, label, n, rng)
            if not len(base_indices):
                return class_rows.iloc[:0]
            points = build_embedding(X, y, label)(class_rows)
            return _interpolate_rows(
                class_rows,
                base_indices,
                find_nearest_neighbors(points, base_indices, k_by_class[label], seed),
                rng,
            )

        return sample

    def sample_base_rows(
        self, X: pd.DataFrame, y: pd.Series, label: str, n: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return, for each synthetic row, the index of its base row within class `label`."""
        return rng.integers((y == label).sum(), size=n)


class BorderlineSmote(Smote):
    """SMOTE from the rows that lie on the border with other classes."""

    name = "borderline_smote"
    short_name = "Borderline-SMOTE"
    title = "Borderline-SMOTE"
    citation = (
        "Han H, Wang WY, Mao BH (2005). Borderline-SMOTE: a new over-sampling method in imbalanced "
        "data sets learning. Advances in Intelligent Computing, LNCS 3644, 878-887."
    )
    exact_counts = False

    m_neighbors: PositiveInt = 10
    """A row is on the border when half or more, but not all, of this many are of other classes."""

    @override
    def sample_base_rows(
        self, X: pd.DataFrame, y: pd.Series, label: str, n: int, rng: np.random.Generator
    ) -> np.ndarray:
        other_class_fractions = _compute_other_class_fractions(X, y, label, self.m_neighbors, rng)
        border_indices = np.flatnonzero(
            (other_class_fractions >= 0.5) & (other_class_fractions < 1)
        )
        if not len(border_indices):
            warnings.warn(
                f"{self.title} added no rows of class {label!r}: none of its rows lies on the "
                "border with another class",
                bench.TaskWarning,
                stacklevel=2,
            )
            return border_indices
        return rng.choice(border_indices, n)


class Adasyn(Smote):
    """SMOTE that starts more often from rows with many neighbours of other classes."""

    name = "adasyn"
    short_name = "ADASYN"
    title = "ADASYN"
    citation = (
        "He H, Bai Y, Garcia EA, Li S (2008). ADASYN: adaptive synthetic sampling approach for "
        "imbalanced learning. Proceedings of IJCNN 2008, 1322-1328."
    )

    @override
    def departures(self) -> list[str]:
        count_sentence = (
            "ADASYN generated exactly the requested number of rows, without per-row rounding."
        )
        return [*super().departures(), count_sentence]

    @override
    def sample_base_rows(
        self, X: pd.DataFrame, y: pd.Series, label: str, n: int, rng: np.random.Generator
    ) -> np.ndarray:
        other_class_fractions = _compute_other_class_fractions(
            X, y, label, self.k_neighbors or DEFAULT_NEIGHBOR_COUNT, rng
        )
        if not other_class_fractions.any():
            raise bench.TaskError(
                f"{self.title} cannot weight the rows of class {label!r}: none has a neighbour "
                "of another class. Use smote for well-separated classes"
            )
        # Systematic sampling gives each row its expected count to within one, and exactly n in all.
        cumulative_weights = np.cumsum(other_class_fractions)
        return np.searchsorted(
            cumulative_weights / cumulative_weights[-1], (np.arange(n) + rng.random()) / n, "right"
        )


def _compute_other_class_fractions(
    X: pd.DataFrame, y: pd.Series, label: str, k: int, rng: np.random.Generator
) -> np.ndarray:
    is_in_class = (y == label).to_numpy()
    points = build_embedding(X, y)(X)
    neighbor_indices = find_nearest_neighbors(
        points, np.flatnonzero(is_in_class), min(k, len(X) - 1), int(rng.integers(2**31))
    )
    return (~is_in_class[neighbor_indices]).mean(axis=1)


def _interpolate_rows(
    class_rows: pd.DataFrame,
    base_indices: np.ndarray,
    neighbor_indices: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    n, k = neighbor_indices.shape
    end_indices = neighbor_indices[np.arange(n), rng.integers(k, size=n)]
    interpolation_weights = rng.random((n, 1))
    # Without numeric columns, the base row is included in the majority vote (SMOTE-N).
    numeric_features = class_rows.select_dtypes("number")
    voter_indices = (
        neighbor_indices
        if numeric_features.shape[1]
        else np.column_stack([base_indices, neighbor_indices])
    )
    values = np.ascontiguousarray(numeric_features, dtype=float)
    base_values = values[base_indices]
    synthetic_values = values[end_indices]
    synthetic_values -= base_values
    synthetic_values *= interpolation_weights
    synthetic_values += base_values
    numeric_frame = pd.DataFrame(synthetic_values, columns=numeric_features.columns, copy=False)
    categorical_columns = {
        name: pd.Categorical.from_codes(
            _find_most_frequent(column.cat.codes.to_numpy()[voter_indices], rng), dtype=column.dtype
        )
        for name, column in class_rows.select_dtypes("category").items()
    }
    return (
        pd.concat([numeric_frame, pd.DataFrame(categorical_columns)], axis=1)[class_rows.columns]
        if categorical_columns
        else numeric_frame
    )


def _find_most_frequent(votes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the most frequent value in each row of `votes`, with ties broken at random."""
    vote_counts = rng.random(votes.shape)
    for vote in votes.T:
        vote_counts += votes == vote[:, None]
    return votes[np.arange(len(votes)), vote_counts.argmax(axis=1)]

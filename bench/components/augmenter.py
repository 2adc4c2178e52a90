"""The base classes of augmenters."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

from bench.components.base import Component

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

type Sampler = Callable[[str, int, np.random.Generator], pd.DataFrame]
"""The function `sample(label, n, rng)` that `Generator.fit` returns."""
type TableSampler = Callable[[int, np.random.Generator], pd.DataFrame]


class Augmenter(Component):
    """The base class of everything that a suite lists under `augmenters`."""

    takes_missing: ClassVar[bool] = False
    """Whether it accepts rows with missing values, as under `impute: none`."""
    outside_rows: ClassVar[bool] = False
    """Whether its added rows come from an external source, and so may recur in every fold."""
    uses_randomness: ClassVar[bool | None] = None
    """Whether a different seed must produce different rows. `bench check` verifies this."""
    exact_counts: ClassVar[bool] = True
    """False if the method may return a different number of rows than requested."""
    copies_rows: ClassVar[bool] = False
    """Whether it copies real rows by design, in which case copies cause no warning."""


class Generator(Augmenter):
    """An augmenter that is fitted on the training rows and generates synthetic rows."""

    uses_randomness = True

    @abstractmethod
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> Sampler:
        """Return `sample(label, n, rng)`, which generates `n` synthetic rows of class `label`."""


class Resampler(Augmenter):
    """An augmenter that removes, replaces or weights rows.

    A subclass with a `balance` field accepts that amount.
    """

    @abstractmethod
    def resample(
        self, X: pd.DataFrame, y: pd.Series, seed: int
    ) -> tuple[pd.DataFrame, pd.Series] | tuple[pd.DataFrame, pd.Series, np.ndarray]:
        """Return the complete resampled training set: `X, y` or `X, y, weights`.

        In a run, `y.attrs` contains `classes`, in the order of their codes, `ordered`, and
        `is_resampled`, which is true after the first step of a chain. For a first step on grouped
        data it also contains `groups`, with each row's group code.
        """

    def compute_requested_changes(
        self, class_counts: Mapping[str, int]
    ) -> Mapping[str, int] | None:
        """Return the target change in row count per class, or None if there is no target."""
        return None

    def as_generator(self) -> Generator | None:
        """Return a generator of the added rows for quality assessment, or None if there is none."""
        return None


class DecisionRule(Augmenter):
    """An augmenter that changes only how scores are converted to labels."""

    takes_missing = True

    @abstractmethod
    def fit(
        self, y: np.ndarray, scores: np.ndarray, probabilities: bool, positive: int | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Fit the rule on real held-out rows and return a function from scores to class codes.

        Args:
            y: Class codes, of shape (rows,).
            scores: Probabilities or decision values, of shape (rows, classes).
            probabilities: Whether `scores` are probabilities.
            positive: The code of the positive class, or None for a multiclass target.
        """


class Chooser(Augmenter):
    """An augmenter that selects one of the suite's other methods by its inner-fold scores."""

    takes_missing = True

    @abstractmethod
    def choose(self, signed_scores: np.ndarray) -> int:
        """Return the row index of the selected method.

        Args:
            signed_scores: Shape (methods, inner folds). Higher is better, and row 0 is `none`.
        """

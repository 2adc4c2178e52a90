"""The base class of metrics."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from bench.components.base import Component

if TYPE_CHECKING:
    import numpy as np


class Metric(Component):
    """A performance metric, for a suite's `metrics`."""

    higher_is_better: ClassVar[bool | None] = True
    """None for a diagnostic, which is shown but never tested, ranked or tuned on."""
    needs: ClassVar[Literal["labels", "scores", "probabilities"]] = "labels"
    """The input of `score`. Scores are probabilities if the classifier provides them."""
    classes: ClassVar[Literal["any", "two", "ordered"]] = "any"
    """The targets that it applies to: any, binary, or those with an `order`."""
    margin: ClassVar[float] = 0.01
    """The largest negligible difference, unless the suite sets another."""

    # A manifest does not record the attributes below, so they are not documented for plugins.
    limits: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The range. Intervals are Wilson's if it is finite, and on the log scale for (0, inf)."""
    sample_size_basis: ClassVar[Literal["all", "positive", "negative", "rarest"]] = "rarest"
    """The test rows whose count limits the smallest detectable difference."""
    is_pooled: ClassVar[bool] = False
    """Whether it is computed once per seed, on the predictions of all folds."""
    has_small_sample_bias: ClassVar[bool] = False
    """Whether `aggregate: pooled` applies to it, as it does to every metric of labels."""
    is_always_estimated: ClassVar[bool] = False
    """Whether it gets a confidence interval even if the suite does not list it."""
    alias_of: ClassVar[str] = ""
    """For an alias, the canonical metric name."""
    recorded_field: ClassVar[str] = ""
    """For a metric of the training rows, the field of `PredictionBatch` that holds its values."""

    @property
    def canonical_name(self) -> str:
        """`alias_of` for an alias, else `name`."""
        return self.alias_of or self.name

    @property
    def is_tested(self) -> bool:
        """Whether differences in the metric are tested. False for a diagnostic."""
        return self.higher_is_better is not None

    @property
    def has_batch_scoring(self) -> bool:
        """Whether the class overrides `score_batch`."""
        return type(self).score_batch is not Metric.score_batch

    @property
    def has_closed_form_influence(self) -> bool:
        """Whether the class overrides `compute_influence`."""
        return type(self).compute_influence is not Metric.compute_influence

    def is_applicable(self, class_count: int, is_ordered: bool) -> bool:
        """Return whether the metric is defined for a target with these classes."""
        return {"any": True, "two": class_count == 2, "ordered": is_ordered}[self.classes]

    def get_limits(self, class_count: int) -> tuple[float, float]:
        """Return the minimum and maximum value for a target with `class_count` classes."""
        return self.limits

    def with_class_positions(self, positions: Sequence[int]) -> Self:
        """Return the metric for classes at these indices of the declared `order`."""
        return self

    def compute_default_margin(self, class_fractions: Sequence[float]) -> float:
        """Return the equivalence margin for a dataset with these class proportions."""
        return self.margin

    def get_denominator_class(self, positive_class: int) -> int | None:
        """For a proportion of the rows that are predicted as one class, return that class code."""
        return None

    def compute_training_effect(
        self, values: np.ndarray, class_fractions: np.ndarray
    ) -> np.ndarray | float:
        """Return the part of each score that varies with the rare rows in the training set."""
        return 0.0

    # `folds` is a `FoldBatch`. Importing that type would put metric code in every fit's cache key.
    def score_batch(self, folds: Any) -> np.ndarray:
        """Return the metric of each fold, or NaN. Optional: it replaces one `score` per fold."""
        raise NotImplementedError

    def compute_influence(self, folds: Any) -> np.ndarray:
        """Return each row's influence, shape (fold, row). Optional: it replaces the jackknife."""
        raise NotImplementedError

    @abstractmethod
    def score(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """Return the metric for these rows, or NaN if it is undefined for them.

        `y` and predicted labels are class codes; for a binary target the positive class has code 1.
        Scores and probabilities have shape (rows,) for a binary target, else (rows, classes).
        """

    def compute_value(
        self, y: np.ndarray, labels: np.ndarray, scores: np.ndarray, has_probabilities: bool
    ) -> float:
        """Call `score` on copies of the predictions that `needs` specifies.

        Args:
            y: True class codes, of shape (rows,).
            labels: Predicted class codes, of shape (rows,).
            scores: Probabilities or decision values, of shape (rows, classes).
            has_probabilities: Whether `scores` are probabilities.

        Returns:
            The metric, or NaN if it does not apply or the required predictions are unavailable.
        """
        import numpy as np

        is_binary = scores.shape[1] == 2
        if not len(y) or (self.classes == "two" and not is_binary):
            return np.nan
        if self.needs == "labels":
            return float(self.score(np.array(y, int), np.array(labels, int)))
        if np.isnan(scores).any() or (self.needs == "probabilities" and not has_probabilities):
            return np.nan
        return float(
            self.score(np.array(y, int), np.array(scores[:, 1] if is_binary else scores, float))
        )

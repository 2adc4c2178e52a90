"""The base class of classifiers."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from bench.components.base import Component, NotApplicableError
from bench.errors import TaskError

if TYPE_CHECKING:
    import numpy as np


class Classifier(Component):
    """A factory of scikit-learn style estimators."""

    needs_order: ClassVar[bool] = False
    """Whether a target with three or more classes must have an `order`."""
    predicts_most_probable: ClassVar[bool] = False
    """Whether `predict` is the argmax of `predict_proba`, so that one call suffices."""
    takes_missing: ClassVar[bool | None] = None
    """Whether it accepts missing values. None defers to the estimator's scikit-learn tags."""
    takes_categories: ClassVar[bool] = True
    """False if it needs a numeric matrix, and so cannot run under `encode: none`."""
    prefers_categories: ClassVar[bool] = False
    """Whether it encodes columns itself, so that `encode: none` is its default."""
    is_linear: ClassVar[bool] = False
    """Whether its log odds are linear, so that a run reports its coefficients by default."""
    size_parameter: ClassVar[str] = ""
    """Candidates that differ only in this parameter share the largest one's fit: see `cut_down`."""

    @abstractmethod
    def build(self, seed: int) -> Any:
        """Return an unfitted scikit-learn style estimator.

        It is fitted on a float matrix (a DataFrame under `encode: none`) and class codes from 0.
        Of two classes the positive one has code 1. It gets weights if `fit` takes `sample_weight`.
        """

    def build_for_classes(self, seed: int, classes: Sequence[str], ordered: bool) -> Any:
        """Return `build(seed)`, configured for a training set with these classes.

        Args:
            seed: The estimator's random seed.
            classes: The class labels, in the order of their codes.
            ordered: Whether the classes are ordinal.

        Raises:
            NotApplicableError: The classifier does not support these classes.
        """
        if self.needs_order and len(classes) > 2 and not ordered:
            raise NotApplicableError("the classifier needs an `order` of the classes")
        return self.build(seed)

    def get_fixed_features(self) -> list[str]:
        """Return the numeric columns that a fixed model, such as a published score, reads.

        If there are any, the classifier is a comparator, and receives only these, unscaled.
        """
        return []

    def find_column_parameter(self) -> str:
        """Return a parameter that refers to input columns and so needs `encode: none`, or ""."""
        return ""

    def accepts_missing(self, estimator: Any) -> bool:
        """Return whether `estimator`, a result of `build`, can be fitted with missing values."""
        return _allows_nan(estimator) if self.takes_missing is None else self.takes_missing

    def quick_risks(self, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray | None:
        """Return `predict_proba(new)` for a fit on `X, y`, if there is a faster way than fitting.

        Feature selection calls this first for its thousands of small fits. On None, it fits the
        estimator.
        """
        return None

    def get_size(self) -> int | None:
        """Return the value of `size_parameter`, or None if these settings cannot share a fit."""
        return self.get_settings().get(self.size_parameter)

    def cut_down(self, fitted: Any) -> Any:
        """Derive this candidate's fitted estimator from that of a larger candidate.

        The result must predict as this candidate's own fit would. `fitted` must not be modified.
        """
        raise TaskError(f"{type(self).__name__} sets `size_parameter` but no cut_down()")


def _allows_nan(estimator: Any) -> bool:
    # A pipeline's tags ignore its steps, and only the first step receives the raw values.
    if steps := [step for _, step in getattr(estimator, "steps", ()) if hasattr(step, "fit")]:
        return _allows_nan(steps[0])
    if hasattr(estimator, "transformers"):
        return True  # Only a fit shows which transformer receives the incomplete columns.
    tags = getattr(estimator, "__sklearn_tags__", None)
    return bool(tags and tags().input_tags.allow_nan)

"""Extraction of a fitted pipeline's coefficients, in the worker that can load its estimator."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from bench.engine.tasks.base import CacheKey, SerializedComponent, Task, TaskInputs
from bench.engine.tasks.fitting import EncodedFoldData, TrainingSpec
from bench.engine.tasks.fold import FoldSpec
from bench.pipeline import equation
from bench.pipeline.fitted import FittedClassifier, FittedPipeline
from bench.pipeline.transforms import ColumnTransform
from bench.pipeline.wald import compute_wald_errors

type TermValues = dict[tuple[str, str], np.ndarray]
"""By feature and level: a value for each class after the first."""

# `quick_risks` predicts one row for each column, so its input grows with the square of the width.
MAX_QUICK_REFIT_COLUMNS = 1000


class LinearModel(NamedTuple):
    """The coefficients of a fitted pipeline, in the original units."""

    link: equation.Link
    coefficients: TermValues
    wald_errors: TermValues | None
    fill_values: dict[str, float | str | None]
    transforms: dict[str, ColumnTransform]


@dataclass(frozen=True, slots=True)
class CoefficientTask(Task):
    """The coefficients of the pipeline that a fold result kept."""

    step = "coefficients"

    fold: FoldSpec
    fold_result_key: CacheKey
    levels_key: CacheKey
    """The key of `TabularData.list_public_levels()`."""
    with_wald_errors: bool

    def run(self, inputs: TaskInputs) -> LinearModel | None:
        """Return the model, or None if it has no printable linear equation."""
        pipeline = inputs.load_value(self.fold_result_key).pipeline
        levels = inputs.load_value(self.levels_key)
        if not equation.has_printable_terms(pipeline, levels):
            return None
        fold_data = self.fold.load_data(inputs)
        X_encoded = pipeline.classifier.encoder.transform(fold_data.train_X)
        fit = equation.estimate_equation(pipeline, equation.select_verified_rows(X_encoded))
        if fit is None:
            return None
        wald_errors = None
        if self.with_wald_errors and len(fold_data.classes) == 2:
            y = pd.Index(fold_data.classes).get_indexer(fold_data.train_y)
            wald_errors = compute_wald_errors(pipeline, levels, fit, X_encoded, y)
        return _build_model(pipeline, levels, fit, wald_errors)


@dataclass(frozen=True, slots=True)
class RefitTask(Task):
    """The coefficients of a model that is known to be linear, on one bootstrap resample.

    It serves a procedure without inner folds, and neither predicts rows nor stores the pipeline.
    """

    step = "coefficients"

    training: TrainingSpec
    classifier: SerializedComponent
    levels_key: CacheKey

    def run(self, inputs: TaskInputs) -> LinearModel | None:
        """Return the model, or None if it has no printable linear equation."""
        data = self.training.load_encoded_data(inputs)
        levels = inputs.load_value(self.levels_key)
        # The conversion of coefficients needs only the imputer and the encoder.
        classifier = FittedClassifier(data.encoder, None, None, np.arange(2), 2, True)
        pipeline = FittedPipeline(data.imputer, classifier)
        if not equation.has_printable_terms(pipeline, levels):
            return None
        if (fit := self._estimate_from_quick_risks(data)) is None:
            classifier = self.training.fit_classifier(self.classifier, None, inputs)
            pipeline = FittedPipeline(data.imputer, classifier)
            X_encoded = data.encoder.transform(self.training.fold.load_data(inputs).train_X)
            fit = equation.estimate_equation(pipeline, equation.select_verified_rows(X_encoded))
        return None if fit is None else _build_model(pipeline, levels, fit, None)

    def _estimate_from_quick_risks(self, data: EncodedFoldData) -> equation.EncodedEquation | None:
        """Return the equation of a binary model by finite differences, without its estimator."""
        classifier = self.classifier.load_component()
        is_eligible = len(data.classes) == 2 and data.X.shape[1] <= MAX_QUICK_REFIT_COLUMNS
        if not (is_eligible and self.training.allows_quick_risks(classifier, data)):
            return None
        X = data.encoder.copy_features(data.X, None)
        center = X.mean(axis=0)
        steps = equation.compute_steps(X)
        probabilities = classifier.quick_risks(
            X, data.y, np.vstack([center, center + np.diag(steps)])
        )
        if probabilities is None or not np.isfinite(log_odds := logit(probabilities[:, 1:])).all():
            return None
        slopes = (log_odds[1:] - log_odds[0]) / steps[:, None]
        return equation.EncodedEquation("against_first", log_odds[0] - center @ slopes, slopes)


def _build_model(
    pipeline: FittedPipeline,
    levels: equation.PublicLevels,
    fit: equation.EncodedEquation,
    wald_errors: TermValues | None,
) -> LinearModel:
    return LinearModel(
        fit.link,
        equation.convert_coefficients(pipeline, levels, fit),
        wald_errors,
        equation.get_fill_values(pipeline, levels),
        equation.get_transforms(pipeline),
    )

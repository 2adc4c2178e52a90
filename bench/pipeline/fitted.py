"""The fitted pipeline, from raw features to predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.errors import TaskError
from bench.pipeline.encoding import EncodedFeatures
from bench.pipeline.imputation import Imputer
from bench.pipeline.transforms import AnyEncoder

# Tolerances for rounding error in the output of `predict_proba`.
MIN_PROBABILITY = -1e-6
MAX_PROBABILITY_SUM_ERROR = 1e-3


class ModelOutput(NamedTuple):
    """A model's predicted labels and scores for a set of rows."""

    labels: np.ndarray
    """Class codes."""
    scores: np.ndarray
    """Shape (rows, classes): probabilities, decision values, or NaN if the model has neither."""
    has_probabilities: bool


@dataclass(frozen=True)
class FittedClassifier:
    """A fitted estimator, with its encoder and selected features."""

    encoder: AnyEncoder
    features: tuple[str, ...] | None
    """The selected columns, with their indicators; None for all."""
    estimator: Any
    fitted_class_codes: np.ndarray
    """The dataset's code for each class that the estimator was fitted on."""
    class_count: int
    predicts_most_probable: bool
    marker_names: tuple[str, ...] = ()
    """The estimator's last columns, which mark source cohorts and are 0 in every prediction."""

    def predict(self, encoded: EncodedFeatures) -> ModelOutput:
        """Predict from the output of `encoder.transform`, with scores for all dataset classes.

        Raises:
            TaskError: The estimator returned invalid labels or scores.
        """
        fitted_class_count = len(self.fitted_class_codes)
        estimator_scores, has_probabilities = _predict_scores(
            self.estimator, self._copy_features(encoded), fitted_class_count
        )
        if has_probabilities and self.predicts_most_probable:
            labels = estimator_scores.argmax(axis=1)
        else:
            labels = np.ravel(self.estimator.predict(self._copy_features(encoded)))
            if len(labels) != len(encoded) or not np.isin(labels, range(fitted_class_count)).all():
                raise TaskError("predict() must return one of the fitted class codes for each row")
        # A class that is missing from the training set gets the lowest possible score.
        min_score = 0.0 if has_probabilities else np.minimum(estimator_scores.min(), -np.inf)
        scores = np.full((len(estimator_scores), self.class_count), min_score)
        scores[:, self.fitted_class_codes] = estimator_scores
        return ModelOutput(self.fitted_class_codes[labels.astype(int)], scores, has_probabilities)

    def _copy_features(self, encoded: Any) -> EncodedFeatures:
        markers = dict.fromkeys(self.marker_names, np.zeros(len(encoded)))
        return append_columns(self.encoder.copy_features(encoded, self.features), markers)


@dataclass(frozen=True)
class Postprocessor:
    """Recalibration and then a decision rule, both optional and fitted on real held-out rows."""

    recalibration: Callable[[np.ndarray], np.ndarray] | None = None
    rule: Callable[[np.ndarray], np.ndarray] | None = None

    def __call__(self, output: ModelOutput) -> ModelOutput:
        """Return the output after recalibration and the decision rule."""
        if self.recalibration:
            probabilities = self.recalibration(output.scores)
            output = ModelOutput(probabilities.argmax(axis=1), probabilities, True)
        if self.rule:
            output = output._replace(labels=np.asarray(self.rule(output.scores)))
        return output


@dataclass(frozen=True)
class FittedPipeline:
    """The fitted imputer, encoder, estimator and postprocessing."""

    imputer: Imputer
    classifier: FittedClassifier
    postprocessor: Postprocessor = Postprocessor()

    def predict(self, X: pd.DataFrame) -> ModelOutput:
        """Predict from `X`, the parsed features before imputation and encoding."""
        return self.predict_encoded(self.classifier.encoder.transform(self.imputer.transform(X)))

    def predict_encoded(self, encoded: EncodedFeatures) -> ModelOutput:
        """Predict from the output of the classifier's encoder."""
        return self.postprocessor(self.classifier.predict(encoded))


def append_columns(features: EncodedFeatures, columns: Mapping[str, np.ndarray]) -> EncodedFeatures:
    """Return `features` with the float `columns` after its own."""
    if not columns:
        return features
    if isinstance(features, pd.DataFrame):
        return features.assign(**columns)
    return np.column_stack([features, *columns.values()])


def _predict_scores(
    estimator: Any, X: EncodedFeatures, class_count: int
) -> tuple[np.ndarray, bool]:
    """Return validated scores of shape (rows, classes), and whether they are probabilities."""
    has_probabilities = hasattr(estimator, "predict_proba")
    if not has_probabilities and not hasattr(estimator, "decision_function"):
        return np.full((len(X), class_count), np.nan), False
    method_name = "predict_proba" if has_probabilities else "decision_function"
    if not has_probabilities and getattr(estimator, "decision_function_shape", "") == "ovo":
        # With three classes, one-vs-one scores have the same shape as one-vs-rest scores.
        estimator.decision_function_shape = "ovr"
    scores = np.asarray(getattr(estimator, method_name)(X), dtype=float)
    if not has_probabilities and class_count == 2 and scores.size == len(X):
        scores = np.column_stack([-scores.ravel(), scores.ravel()])
    if scores.shape != (len(X), class_count) or not np.isfinite(scores).all():
        raise TaskError(f"{method_name}() must return a finite number for each row and class")
    if has_probabilities and (
        scores.min() < MIN_PROBABILITY
        or np.abs(scores.sum(axis=1) - 1).max() > MAX_PROBABILITY_SUM_ERROR
    ):
        raise TaskError("predict_proba() must return probabilities that sum to 1 in each row")
    if len(estimator_classes := np.ravel(getattr(estimator, "classes_", []))) == class_count:
        scores = scores[:, np.argsort(estimator_classes)]
    return scores, has_probabilities

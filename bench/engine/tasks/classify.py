"""Tasks that fit one classifier on one training set, in outer and inner folds."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bench.engine.tasks.base import CacheKey, SerializedComponent, Task, TaskInputs
from bench.engine.tasks.fitting import FoldResult, SplitPredictions, TrainingSpec
from bench.engine.tasks.permutation import predict_permuted_rows
from bench.errors import TaskWarning
from bench.pipeline.fitted import FittedPipeline


@dataclass(frozen=True, slots=True)
class ClassifyTask(Task):
    """An outer-fold fit with the selected features and hyperparameters."""

    step = "classify"

    training: TrainingSpec
    candidates: tuple[SerializedComponent, ...]
    tuning_key: CacheKey | None = None
    selection_key: CacheKey | None = None
    permute_features: bool = False
    """Whether to also predict permuted test rows, for permutation importance."""
    keep_pipeline: bool = False

    def run(self, inputs: TaskInputs) -> FoldResult:
        """Fit the classifier and predict the test and training rows."""
        classifier = self.candidates[
            inputs.load_value(self.tuning_key).classifier_index if self.tuning_key else 0
        ]
        features = inputs.load_value(self.selection_key).features if self.selection_key else None
        fitted_classifier = self.training.fit_classifier(classifier, features, inputs)
        data = self.training.load_encoded_data(inputs)
        fold = self.training.fold
        predictions = data.predict_with(fitted_classifier)
        if (predictions.scores == predictions.scores[0]).all():
            warnings.warn(
                "the classifier gives every row the same prediction", TaskWarning, stacklevel=1
            )
        return FoldResult(
            test=predictions.slice_rows(slice(data.test_row_count)),
            train=predictions.slice_rows(slice(data.test_row_count, None)),
            permuted=predict_permuted_rows(fitted_classifier, fold, inputs)
            if self.permute_features
            else (),
            pipeline=FittedPipeline(data.imputer, fitted_classifier)
            if self.keep_pipeline
            else None,
        )

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """The first candidate's fingerprint and typical duration in seconds."""
        return self.candidates[0].fingerprint, self.candidates[0].typical_seconds


@dataclass(frozen=True, slots=True)
class InnerTrialTask(Task):
    """An inner-fold fit, shared by candidates that are truncations of the first."""

    step = "classify"

    training: TrainingSpec
    candidates: tuple[SerializedComponent, ...]
    selection_key: CacheKey | None

    def run(self, inputs: TaskInputs) -> list[SplitPredictions]:
        """Return the held-out predictions of each candidate."""
        features = inputs.load_value(self.selection_key).features if self.selection_key else None
        largest_fit = self.training.fit_classifier(self.candidates[0], features, inputs)
        truncated_estimators = (
            candidate.load_component().cut_down(largest_fit.estimator)
            for candidate in self.candidates[1:]
        )
        fits = [
            largest_fit,
            *(replace(largest_fit, estimator=estimator) for estimator in truncated_estimators),
        ]
        return list(map(self.training.load_encoded_data(inputs).predict_with, fits))

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """The first candidate's fingerprint and typical duration in seconds."""
        return self.candidates[0].fingerprint, self.candidates[0].typical_seconds


class GridIndex(NamedTuple):
    """The indices of a method candidate and a classifier candidate in the joint grid."""

    method_index: int = 0
    classifier_index: int = 0


@dataclass(frozen=True, slots=True)
class TrialKeys:
    """The cache keys of the predictions of every grid index on every inner fold."""

    keys: tuple[tuple[tuple[CacheKey, ...], ...], ...]
    """Indexed by method candidate, classifier candidate group and inner fold."""
    candidate_groups: tuple[tuple[int, ...], ...]
    """The classifier candidate indices that each `InnerTrialTask` covers."""

    def load_group_predictions(
        self, method_index: int, group_index: int, inputs: TaskInputs
    ) -> dict[GridIndex, list[SplitPredictions]]:
        """Return the inner-fold predictions of each candidate in one group."""
        fold_predictions = [inputs.load_value(key) for key in self.keys[method_index][group_index]]
        return {
            GridIndex(method_index, classifier_index): [
                predictions[index] for predictions in fold_predictions
            ]
            for index, classifier_index in enumerate(self.candidate_groups[group_index])
        }

    def load_predictions(self, grid_index: GridIndex, inputs: TaskInputs) -> list[SplitPredictions]:
        """Return the inner-fold predictions of `grid_index`."""
        group_index = int(
            np.argmax([grid_index.classifier_index in indices for indices in self.candidate_groups])
        )
        return self.load_group_predictions(grid_index.method_index, group_index, inputs)[grid_index]

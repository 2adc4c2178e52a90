"""Recalibration, thresholds and method selection, fitted on real inner held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.components.base import NotApplicableError
from bench.engine.tasks.base import CacheKey, SerializedComponent, Task, TaskInputs
from bench.engine.tasks.classify import GridIndex, TrialKeys
from bench.engine.tasks.criterion import SelectionCriterion
from bench.engine.tasks.fitting import FoldResult, SplitPredictions
from bench.pipeline.fitted import Postprocessor
from bench.pipeline.recalibration import fit_recalibration


@dataclass(frozen=True, slots=True)
class PostprocessTask(Task):
    """Recalibration and thresholding of a fold result."""

    step = "adjust"

    fold_result_key: CacheKey
    trials: TrialKeys
    tuning_key: CacheKey | None
    recalibrate: bool
    rule: SerializedComponent | None
    positive_class: int | None
    cross_fit: bool

    def run(self, inputs: TaskInputs) -> FoldResult:
        """Fit the postprocessor on inner predictions and apply it to the fold result."""
        fold_result: FoldResult = inputs.load_value(self.fold_result_key)
        held_out = self.trials.load_predictions(
            inputs.load_value(self.tuning_key) if self.tuning_key else GridIndex(), inputs
        )
        if np.isnan(fold_result.train.scores).any() and (self.recalibrate or self.rule):
            raise NotApplicableError("the classifier gives no scores to adjust")
        # Cross-fit the postprocessor; otherwise `auto` would favor methods that use one.
        cross_fitted = tuple(
            prediction.apply_postprocessor(
                self._fit_postprocessor(held_out[:index] + held_out[index + 1 :])
            )
            for index, prediction in enumerate(held_out if self.cross_fit else ())
        )
        postprocessor = self._fit_postprocessor(held_out)
        return FoldResult(
            test=fold_result.test.apply_postprocessor(postprocessor)
            if len(fold_result.test.y_true)
            else fold_result.test,
            train=fold_result.train.apply_postprocessor(postprocessor),
            held_out=cross_fitted,
            permuted=tuple(
                prediction.apply_postprocessor(postprocessor) for prediction in fold_result.permuted
            ),
            pipeline=fold_result.pipeline
            and replace(fold_result.pipeline, postprocessor=postprocessor),
        )

    def _fit_postprocessor(self, held_out: Sequence[SplitPredictions]) -> Postprocessor:
        y_true = np.concatenate([prediction.y_true for prediction in held_out])
        scores = np.concatenate([prediction.scores for prediction in held_out])
        is_probability = held_out[0].is_probability
        recalibration = None
        rule = None
        if self.recalibrate:
            recalibration = fit_recalibration(y_true, scores, is_probability)
            scores = recalibration(scores)
            is_probability = True
        if self.rule:
            rule = self.rule.load_component().fit(
                y_true, scores, is_probability, self.positive_class
            )
        return Postprocessor(recalibration, rule)


@dataclass(frozen=True)
class ChosenFoldResult(FoldResult):
    """The fold result of the selected method, with that method's index."""

    method_index: int = 0


@dataclass(frozen=True, slots=True)
class ChooseMethodTask(Task):
    """Selection of a method by its inner-fold scores."""

    step = "auto"

    fold_result_keys: tuple[CacheKey, ...]
    chooser: SerializedComponent
    criterion: SelectionCriterion

    def run(self, inputs: TaskInputs) -> ChosenFoldResult:
        """Return the outer fold result of the selected method."""
        fold_results: dict[int, FoldResult] = {}
        for index, key in enumerate(self.fold_result_keys):
            try:
                fold_results[index] = inputs.load_value(key)
            except NotApplicableError:
                if index == 0:
                    raise
        scores = np.array(
            [
                list(map(self.criterion.compute_score, result.held_out))
                for result in fold_results.values()
            ]
        )
        if np.isnan(scores).all():
            raise NotApplicableError(
                f"the classifier gives no {self.criterion.metric} to choose by"
            )
        method_index = list(fold_results)[
            self.chooser.load_component().choose(self.criterion.to_signed_score(scores))
        ]
        return ChosenFoldResult(
            **vars(replace(fold_results[method_index], held_out=())), method_index=method_index
        )

    def summarize_value(self, value: ChosenFoldResult) -> int:
        """Return the index of the selected method."""
        return value.method_index

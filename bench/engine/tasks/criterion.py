"""Scoring of inner folds.

This is a separate module so that metric code is not part of the cache key of a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.components.metric import Metric
from bench.engine.tasks.base import SerializedComponent
from bench.engine.tasks.fitting import SplitPredictions
from bench.errors import TaskError
from bench.metrics.fold_batch import FoldBatch, compute_metric_value
from bench.metrics.registry import METRICS


@dataclass(frozen=True, slots=True)
class SelectionCriterion:
    """The suite's primary metric, as used for model selection."""

    metric: str
    positive_class: int | None
    plugin: SerializedComponent | None = None
    class_positions: tuple[int, ...] = ()

    def _load_metric(self) -> Metric:
        return self.plugin.load_component() if self.plugin else METRICS[self.metric]

    def compute_score(self, predictions: SplitPredictions) -> float:
        """Return the metric's value for `predictions`."""
        return compute_metric_value(
            self._load_metric().with_class_positions(self.class_positions),
            predictions.y_true,
            predictions.y_pred,
            predictions.scores,
            has_probabilities=predictions.is_probability,
            positive_class=self.positive_class,
        )

    def compute_scores(self, predictions: Sequence[SplitPredictions]) -> np.ndarray:
        """Return the metric's value for each of several `predictions` of the same rows."""
        metric = self._load_metric().with_class_positions(self.class_positions)
        class_count = predictions[0].scores.shape[1]
        if not (metric.has_batch_scoring and metric.is_applicable(class_count, is_ordered=True)):
            return np.array([self.compute_score(prediction) for prediction in predictions])
        batch = FoldBatch(
            np.array([prediction.y_true for prediction in predictions], np.intp),
            np.array([prediction.y_pred for prediction in predictions], np.intp),
            np.array([prediction.scores for prediction in predictions], float),
            np.array([prediction.is_probability for prediction in predictions]),
            1 if self.positive_class is None else self.positive_class,
        )
        return metric.score_batch(batch)

    def to_signed_score(self, score: Any) -> Any:
        """Return `score`, negated if lower values of the metric are better."""
        return score if self._load_metric().higher_is_better else -score

    def compute_mean_score(self, predictions: Sequence[SplitPredictions]) -> float:
        """Return the mean score over inner folds, ignoring NaN.

        Raises:
            TaskError: The metric is undefined on every fold.
        """
        scores = np.array([self.compute_score(prediction) for prediction in predictions])
        if np.isnan(scores).all():
            raise TaskError(
                f"the primary metric {self.metric} is undefined on every inner fold for this "
                "classifier, so model selection is impossible. Put another metric first."
            )
        return float(np.nanmean(scores))

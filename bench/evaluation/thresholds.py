"""Classification rates and net benefit at probability thresholds, with confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar, override

import numpy as np

from bench.components.metric import Metric
from bench.evaluation.context import EvaluationContext
from bench.evaluation.scoring import Scorer
from bench.metrics.builtin.base import LabelMetric
from bench.metrics.label_counts import LabelCounts
from bench.metrics.registry import METRICS, is_pooled_metric
from bench.results.schema import THRESHOLD_MEASURES
from bench.stats.estimates import estimate_score
from bench.stats.held_out import HeldOutIndex, PredictionBatch
from bench.stats.paired_sample import PairedSample
from bench.stats.variance import VarianceEstimator


class NetBenefit(LabelMetric):
    """True positives minus false positives weighted by the odds of `threshold`, per row."""

    limits: ClassVar[tuple[float, float]] = (-math.inf, 1)
    threshold: float

    @property
    def false_positive_weight(self) -> float:
        """The odds of `threshold`."""
        return self.threshold / (1 - self.threshold)

    @override
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        true_positives = counts.true_positives[:, counts.positive_class]
        false_positives = counts.predicted_count[:, counts.positive_class] - true_positives
        net_count = true_positives - self.false_positive_weight * false_positives
        return net_count / np.maximum(counts.support.sum(1), 1)

    @override
    def compute_training_effect(
        self, values: np.ndarray, class_fractions: np.ndarray
    ) -> np.ndarray:
        return class_fractions[1] - values


def compute_threshold_columns(
    context: EvaluationContext,
    held_out: HeldOutIndex,
    variance_estimator: VarianceEstimator,
    batch: PredictionBatch,
) -> dict[str, np.ndarray]:
    """Compute the columns of thresholds.csv, each with shape (combination, threshold).

    The measures are scored as label metrics of the event class against the rest, so at 0.5 they
    equal the estimates of a classifier that predicts the more probable class.

    Args:
        context: The manifest and dataset.
        held_out: The test rows of all splits.
        variance_estimator: The estimator of the dataset's design.
        batch: The predictions. `has_result` must mark only the splits with probabilities.
    """
    columns = defaultdict(list)
    for threshold in context.manifest.design.thresholds:
        columns["threshold"].append(np.full(len(batch.combinations), threshold))
        samples = score_threshold(context, held_out, batch, threshold, THRESHOLD_MEASURES)
        for name, sample in samples.items():
            estimate = estimate_score(sample, variance_estimator)
            columns[name].append(estimate.value)
            columns[f"{name}_ci_low"].append(estimate.ci_low)
            columns[f"{name}_ci_high"].append(estimate.ci_high)
    return {name: np.column_stack(values) for name, values in columns.items()}


def score_threshold(
    context: EvaluationContext,
    held_out: HeldOutIndex,
    batch: PredictionBatch,
    threshold: float,
    names: Sequence[str],
) -> dict[str, PairedSample]:
    """Score the measures `names` at one threshold. See `compute_threshold_columns`."""
    dataset = context.dataset
    event_class = list(dataset.classes).index(dataset.event_class)
    probabilities = batch.scores[..., event_class]
    binary_batch = batch._replace(
        scores=np.stack([1 - probabilities, probabilities], axis=-1),
        labels=(probabilities >= threshold).astype(np.intp),
    )
    metrics: dict[str, Metric] = {
        name: METRICS.get(name) or NetBenefit(threshold=threshold) for name in names
    }
    pooled_names = [
        name for name in names if is_pooled_metric(metrics[name], dataset, context.manifest)
    ]
    binary_index = held_out.to_one_vs_rest(event_class)
    scorer = Scorer(binary_index, 1, metrics, pooled_names, context.manifest.design.aggregate)
    batch_scores = scorer.score(binary_batch, names, names)
    return {name: scorer.build_sample(batch_scores, name) for name in names}

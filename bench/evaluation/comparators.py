"""Paired comparisons of the reported model with each comparator, in AUC and net benefit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.evaluation.context import EvaluationContext
from bench.evaluation.scoring import Scorer
from bench.evaluation.thresholds import score_threshold
from bench.metrics.registry import METRICS
from bench.results.keys import CombinationKey
from bench.stats.held_out import HeldOutIndex, PredictionBatch
from bench.stats.metric_scores import CombinationIndex
from bench.stats.paired_sample import PairedSample
from bench.stats.significance import compute_nanmean, run_t_test
from bench.stats.variance import build_variance_estimator

type BatchReader = Callable[[list[CombinationIndex]], PredictionBatch]


def compare_with_comparators(
    context: EvaluationContext,
    model: CombinationKey,
    held_out: HeldOutIndex,
    read_batch: BatchReader,
) -> Iterator[dict[str, Any]]:
    """Yield the rows of comparators.csv, with the variance estimator of the dataset's design.

    Args:
        context: The manifest, dataset and training size.
        model: The reported model.
        held_out: The test rows of all splits.
        read_batch: A function that returns the predictions of combinations.
    """
    dataset = context.dataset
    estimator = build_variance_estimator(dataset.test, dataset.test_to_train)
    method_index = context.methods.index((model.augmenter, model.amount))
    model_index = method_index, context.classifiers.index(model.classifier)
    for index, record in enumerate(context.manifest.classifiers):
        if not record.is_comparator or record.classifier == model.classifier:
            continue
        batch = read_batch([model_index, (0, index)])
        for columns, sample in _iter_samples(context, held_out, batch):
            differences = PairedSample(
                sample.values[:1] - sample.values[1:],
                sample.influence[:1] - sample.influence[1:],
                sample.held_out,
                sample.metric,
            )
            if not differences.split_count[0]:
                continue
            variance = estimator.estimate_for_difference(differences)
            total = np.where(context.leakage_mask[method_index], np.nan, variance.total)
            test = run_t_test(differences.split_count, differences.mean, total, variance.df)
            values = compute_nanmean(np.where(differences.split_mask, sample.values, np.nan))
            yield (
                model._asdict()
                | columns
                | {name: np.ravel(column)[0] for name, column in test._asdict().items()}
                | {"comparator": record.classifier, "value": values[0]}
                | {"comparator_value": values[1]}
            )


def _iter_samples(
    context: EvaluationContext, held_out: HeldOutIndex, batch: PredictionBatch
) -> Iterator[tuple[dict[str, Any], PairedSample]]:
    """Yield the key columns and the scores of the AUC, then of each threshold's net benefit."""
    dataset = context.dataset
    protocol = context.manifest.design
    event_class = list(dataset.classes).index(dataset.event_class)
    scorer = Scorer(held_out, event_class, METRICS, (), protocol.aggregate)
    scores = scorer.score(batch, ["roc_auc"], ["roc_auc"])
    yield {"metric": "roc_auc"}, scorer.build_sample(scores, "roc_auc")
    probability_batch = batch._replace(has_result=batch.has_result & batch.has_probabilities)
    # Where treating everyone has no net benefit, a model can add the most.
    prevalence = float(f"{dataset.event_count / dataset.development_row_count:.2g}")
    for threshold in protocol.thresholds or [prevalence] * (prevalence < 1):
        samples = score_threshold(context, held_out, probability_batch, threshold, ["net_benefit"])
        yield {"metric": "net_benefit", "threshold": threshold}, samples["net_benefit"]

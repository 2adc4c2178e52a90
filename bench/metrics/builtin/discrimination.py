"""Metrics of the ranking of rows by score. Multiclass targets get the one-vs-rest macro mean."""

from typing import TYPE_CHECKING, override

from bench.metrics.builtin.base import BatchMetric

if TYPE_CHECKING:
    import numpy as np

    from bench.metrics.fold_batch import FoldBatch


class RocAuc(BatchMetric):
    """The area under the ROC curve."""

    name = "roc_auc"
    short_name = "ROC AUC"
    needs = "scores"
    is_always_estimated = True

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        return folds.average_rankings(lambda ranking: ranking.roc_auc)

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        return folds.average_ranking_influence(lambda ranking: ranking.compute_auc_influence())


class AveragePrecision(BatchMetric):
    """The mean precision at the scores of the positive rows."""

    name = "average_precision"
    short_name = "Average precision"
    needs = "scores"
    has_small_sample_bias = True

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        return folds.average_rankings(lambda ranking: ranking.average_precision)

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        return folds.average_ranking_influence(
            lambda ranking: ranking.compute_average_precision_influence()
        )

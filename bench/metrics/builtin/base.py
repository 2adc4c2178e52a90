"""Base classes of the metrics that score many folds in one vectorized pass."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, override

from bench.components.metric import Metric

if TYPE_CHECKING:
    import numpy as np

    from bench.metrics.fold_batch import FoldBatch
    from bench.metrics.label_counts import LabelCounts


class BatchMetric(Metric):
    """A metric that `score_batch` defines. Its influence defaults to the jackknife."""

    limits: ClassVar[tuple[float, float]] = (0, 1)

    @abstractmethod
    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray: ...

    @override
    def score(self, y: np.ndarray, predicted: np.ndarray) -> float:
        from bench.metrics.fold_batch import FoldBatch

        return float(self.score_batch(FoldBatch.from_score_arguments(y, predicted, self.needs))[0])


class LabelMetric(BatchMetric):
    """A function of the confusion counts."""

    @abstractmethod
    def score_counts(self, counts: LabelCounts) -> np.ndarray:
        """Return the metric of each fold, with NaN where it is undefined."""

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        return self.score_counts(folds.label_counts)

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        return folds.compute_count_influence(self.score_counts)


class RowMeanMetric(BatchMetric):
    """The mean of one term for each row."""

    needs = "probabilities"
    sample_size_basis = "all"

    @abstractmethod
    def compute_row_terms(self, folds: FoldBatch) -> np.ndarray:
        """Return the terms, with shape (fold, row)."""

    @override
    def score_batch(self, folds: FoldBatch) -> np.ndarray:
        return self.compute_row_terms(folds).mean(1)

    @override
    def compute_influence(self, folds: FoldBatch) -> np.ndarray:
        terms = self.compute_row_terms(folds)
        return (terms - terms.mean(1, keepdims=True)) / max(terms.shape[1] - 1, 1)

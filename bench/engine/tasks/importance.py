"""Permutation importance: the loss in the primary metric when a feature is permuted."""

from dataclasses import dataclass

import numpy as np

from bench.engine.tasks.base import CacheKey, Task, TaskInputs
from bench.engine.tasks.criterion import SelectionCriterion
from bench.engine.tasks.fold import load_table


@dataclass(frozen=True, slots=True)
class ImportanceTask(Task):
    """The permutation importance of each feature in one fold."""

    step = "importance"

    table_key: CacheKey
    fold_result_key: CacheKey
    criterion: SelectionCriterion

    def run(self, inputs: TaskInputs) -> dict[str, float]:
        """Return the mean loss of each feature, omitting non-finite values."""
        features = load_table(self.table_key, inputs).X.columns
        scores = self.criterion.compute_scores(inputs.load_value(self.fold_result_key).permuted)
        signed_scores = self.criterion.to_signed_score(scores)
        losses = (signed_scores[0] - signed_scores[1:]).reshape(-1, len(features)).mean(axis=0)
        return {
            name: loss
            for name, loss in zip(features, losses.tolist(), strict=True)
            if np.isfinite(loss)
        }

    def summarize_value(self, value: dict[str, float]) -> dict[str, float]:
        """Return the importances unchanged."""
        return value

"""Hyperparameter selection on inner folds."""

from dataclasses import dataclass
from itertools import product

from bench.engine.tasks.base import Task, TaskInputs
from bench.engine.tasks.classify import GridIndex, TrialKeys
from bench.engine.tasks.criterion import SelectionCriterion


@dataclass(frozen=True, slots=True)
class TuneTask(Task):
    """A search of the joint grid of a method and a classifier."""

    step = "tune"

    trials: TrialKeys
    criterion: SelectionCriterion

    def run(self, inputs: TaskInputs) -> GridIndex:
        """Return the grid index with the best mean score; the lowest index wins a tie."""
        signed_scores = {
            grid_index: self.criterion.to_signed_score(
                self.criterion.compute_mean_score(predictions)
            )
            for indices in product(
                range(len(self.trials.keys)), range(len(self.trials.candidate_groups))
            )
            for grid_index, predictions in self.trials.load_group_predictions(
                *indices, inputs
            ).items()
        }
        return max(sorted(signed_scores), key=signed_scores.__getitem__)

    def summarize_value(self, value: GridIndex) -> GridIndex:
        """Return the selected grid index."""
        return value

"""Stratified cross-validation: `cv: {folds: 5, seeds: [0, 1, 2]}`."""

from typing import Literal, Self

from bench.data.tabular_data import TabularData
from bench.designs.base import Design, ResamplingSettings
from bench.designs.splits import TrainTestIndices, make_k_fold_splits


class KFold(Design):
    """Stratified k-fold cross-validation, repeated for each seed."""

    kind: Literal["k_fold"] = "k_fold"
    folds: int

    split_noun = "fold"
    suite_key = ("cv", "folds")

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if `cv.folds` is set."""
        return None if cv.folds is None else cls(seeds=cv.seeds, folds=cv.folds)

    def make_splits(self, data: TabularData, seed: int) -> list[TrainTestIndices]:
        """Return the stratified folds of `data` for `seed`."""
        return make_k_fold_splits(data.y, data.classes, data.groups, self.folds, seed)

    @property
    def splits_per_seed(self) -> int:
        """The number of folds."""
        return self.folds

    @property
    def splits_phrase(self) -> str:
        """The phrase for the total number of folds."""
        return f"{self.split_count} folds"

    def describe_validation(self, noun: str) -> str:
        """Describe cross-validation for the methods section."""
        method = f"stratified {self.folds}-fold cross-validation"
        return f"Performance was estimated by {method}{self._format_seed_clause('repeated')}"

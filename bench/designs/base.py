"""The base classes of validation designs: splits, hypothesis test and report text."""

from typing import ClassVar, Protocol, Self

import numpy as np
from pydantic import BaseModel

from bench.data.tabular_data import TabularData
from bench.designs.splits import TrainTestIndices
from bench.designs.uncertainty import TestName
from bench.errors import ErrorPath, InputError
from bench.text import format_count

MIN_TRAINING_ROWS_PER_CLASS = 2


class ResamplingSettings(Protocol):
    """The keys of a suite's `cv` section that determine a design."""

    @property
    def seeds(self) -> list[int]:
        """The seed of each repetition."""

    @property
    def folds(self) -> int | None:
        """The number of folds, or None for a holdout split."""

    @property
    def holdout(self) -> float | None:
        """The test fraction, or None for cross-validation."""


class Design(BaseModel):
    """A validation design, as plain data that is stored in the manifest."""

    seeds: list[int]

    split_noun: ClassVar[str] = "split"
    sampling_unit: ClassVar[str] = "row"
    """The noun for the unit whose count limits the precision of an estimate."""
    has_same_rows_per_seed: ClassVar[bool] = True
    """Whether every seed tests the same rows."""
    suite_key: ClassVar[ErrorPath] = ()
    """The suite key that selects the design; empty if it is the dataset's entry."""

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if the `test` key of `data` or `cv` selects it, otherwise None."""
        raise NotImplementedError

    def make_splits(self, data: TabularData, seed: int) -> list[TrainTestIndices]:
        """Return the training and test row indices of each split of `data` for `seed`."""
        raise NotImplementedError

    def select_test(self, preferred_test: TestName) -> TestName:
        """Return the hypothesis test to use. `preferred_test` applies only to resampling."""
        return preferred_test

    @property
    def splits_phrase(self) -> str:
        """The phrase for what a score is averaged over, such as "15 folds"."""
        raise NotImplementedError

    def describe_validation(self, noun: str) -> str:
        """Describe the design for the methods section. `noun` is "patient" or "sample"."""
        raise NotImplementedError

    @property
    def splits_per_seed(self) -> int:
        """The number of splits for each seed."""
        return 1

    @property
    def split_count(self) -> int:
        """The number of splits, over all seeds."""
        return self.splits_per_seed * len(self.seeds)

    @property
    def fold_names(self) -> list[str]:
        """The name of each of a seed's splits in the results; empty if they are unnamed."""
        return []

    @property
    def test_fraction(self) -> float:
        """The fraction of the dataset's rows that one seed tests."""
        return 1.0

    def format_caption(self, aggregation: str) -> str:
        """Return a caption sentence on the splits. `aggregation` is a word such as "Averaged"."""
        return (
            f"On {self.splits_phrase}."
            if self.split_count == 1
            else f"{aggregation} over {self.splits_phrase}."
        )

    def _format_seed_clause(self, participle: str) -> str:
        return f", {participle} with {len(self.seeds)} random seeds." if self.seeds[1:] else "."

    def _describe_refits(self) -> str:
        sentence = f"Each model was fitted with {len(self.seeds)} random seeds. "
        return sentence if self.seeds[1:] else ""


class FixedTestSet(Design):
    """A design with the same test rows under every seed, which changes only the model fits."""

    train: int
    tested: int

    @classmethod
    def _from_test_mask(cls, data: TabularData, cv: ResamplingSettings, **fields: object) -> Self:
        assert data.test_mask is not None
        test_count = int(data.test_mask.sum())
        return cls(seeds=cv.seeds, train=len(data.y) - test_count, tested=test_count, **fields)

    @property
    def test_set_phrase(self) -> str:
        """The phrase for the test set in report sentences and error messages."""
        raise NotImplementedError

    def _describe_cohorts(
        self, noun: str, validation_type: str, train_criterion: str, test_criterion: str
    ) -> str:
        cohort = "set" if noun == "sample" else "cohort"
        return (
            f"The development {cohort} comprised {format_count(self.train, noun)}"
            f"{train_criterion}, and the {validation_type} validation {cohort} comprised "
            f"{format_count(self.tested, noun)}{test_criterion}. {self._describe_refits()}"
        ).rstrip()

    def make_splits(self, data: TabularData, seed: int) -> list[TrainTestIndices]:
        """Return the single split that `data` defines, for any `seed`."""
        assert data.test_mask is not None
        return [split_by_mask(data, data.test_mask, self.test_set_phrase)]

    def select_test(self, preferred_test: TestName) -> TestName:
        """Return the paired test on the test rows."""
        return "test_rows"

    @property
    def splits_phrase(self) -> str:
        """The phrase for the test set."""
        return self.test_set_phrase

    @property
    def test_fraction(self) -> float:
        """The test rows as a fraction of all rows."""
        return self.tested / (self.train + self.tested)

    def format_caption(self, aggregation: str) -> str:
        """Return a caption sentence that names the test set and the number of fits."""
        fits_clause = (
            f", {aggregation[0].lower()}{aggregation[1:]} over {len(self.seeds)} fits"
            if self.seeds[1:]
            else ""
        )
        return f"On {self.test_set_phrase}{fits_clause}."


def split_by_mask(
    data: TabularData, test_mask: np.ndarray, test_set_phrase: str
) -> TrainTestIndices:
    """Return the indices of the rows outside `test_mask` and of those inside it.

    Raises:
        InputError: If the test set is empty, or a class has fewer than two training rows. The test
            set may omit a class.
    """
    if not test_mask.any():
        raise InputError(f"there is no row to test on in {test_set_phrase}.")
    training_counts = np.bincount(data.y[~test_mask], minlength=len(data.classes))
    if training_counts.min() < MIN_TRAINING_ROWS_PER_CLASS:
        raise InputError(
            f"without {test_set_phrase}, class {data.classes[training_counts.argmin()]!r} has "
            f"{format_count(int(training_counts.min()), 'row')} to train on. "
            f"Every class needs at least two."
        )
    return np.flatnonzero(~test_mask), np.flatnonzero(test_mask)

"""One stratified holdout split for each seed: `cv: {holdout: 0.3}`."""

from typing import Literal, Self

from bench.data.tabular_data import TabularData
from bench.designs.base import Design, ResamplingSettings
from bench.designs.splits import TrainTestIndices, make_holdout_split
from bench.designs.uncertainty import TestName


class Holdout(Design):
    """A design that tests on a stratified random fraction `share` of the rows."""

    kind: Literal["holdout"] = "holdout"
    share: float

    has_same_rows_per_seed = False
    suite_key = ("cv", "holdout")

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if `cv.holdout` is set."""
        return None if cv.holdout is None else cls(seeds=cv.seeds, share=cv.holdout)

    def make_splits(self, data: TabularData, seed: int) -> list[TrainTestIndices]:
        """Return the single stratified split of `data` for `seed`."""
        return [make_holdout_split(data.y, data.classes, data.groups, self.share, seed)]

    def select_test(self, preferred_test: TestName) -> TestName:
        """Return `preferred_test` with several seeds, else the paired test on the test rows."""
        return preferred_test if self.seeds[1:] else "test_rows"

    @property
    def test_fraction(self) -> float:
        """The holdout fraction."""
        return self.share

    @property
    def splits_phrase(self) -> str:
        """The phrase for the number of holdout splits."""
        return f"{len(self.seeds)} holdout splits" if self.seeds[1:] else "a single holdout split"

    def describe_validation(self, noun: str) -> str:
        """Describe the holdout design for the methods section."""
        method = f"a stratified random holdout of {self.share * 100:.3g}% of the {noun}s"
        return f"Performance was estimated on {method}{self._format_seed_clause('repeated')}"

"""Temporal validation: `test: {by: admitted, from: 2020-01-01}`."""

from typing import Literal, Self

from bench.data.tabular_data import TabularData
from bench.designs.base import FixedTestSet, ResamplingSettings
from bench.text import format_count


class TemporalValidation(FixedTestSet):
    """A design that tests on the rows whose `column` is at or after `start`."""

    kind: Literal["later_period"] = "later_period"
    column: str
    start: str

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if `test.from` is set."""
        if data.validation is None or data.validation.start is None:
            return None
        return cls._from_test_mask(data, cv, column=data.validation.by, start=data.validation.start)

    @property
    def test_set_phrase(self) -> str:
        """The phrase for the test period and its row count."""
        return f"the {format_count(self.tested, 'row')} with {self.column} from {self.start} on"

    def describe_validation(self, noun: str) -> str:
        """Describe temporal validation for the methods section."""
        criteria = f" ({self.column} < {self.start})", f" ({self.column} ≥ {self.start})"
        return self._describe_cohorts(noun, "temporal", *criteria)

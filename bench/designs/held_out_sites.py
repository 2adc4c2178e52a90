"""Geographic validation: `test: {by: site, levels: [north]}`."""

from typing import Literal, Self

from bench.data.tabular_data import TabularData
from bench.designs.base import FixedTestSet, ResamplingSettings
from bench.text import format_count


class HeldOutSites(FixedTestSet):
    """A design that tests on the rows whose `column` is one of `levels`."""

    kind: Literal["named_sites"] = "named_sites"
    column: str
    levels: list[str]

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if `test.levels` is set."""
        if (test := data.validation) is None or test.levels is None:
            return None
        return cls._from_test_mask(data, cv, column=test.by, levels=test.levels)

    @property
    def test_set_phrase(self) -> str:
        """The phrase for the held-out sites and their row count."""
        sites = " or ".join(self.levels)
        return f"the {format_count(self.tested, 'row')} with {self.column} {sites}"

    def describe_validation(self, noun: str) -> str:
        """Describe geographic validation for the methods section."""
        criterion = f" ({self.column} = {' or '.join(self.levels)})"
        return self._describe_cohorts(noun, "geographic", " (the other sites)", criterion)

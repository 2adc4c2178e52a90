"""External validation: `test: {path: other_hospital.csv}`."""

from typing import Literal, Self

from bench.data.tabular_data import TabularData
from bench.designs.base import FixedTestSet, ResamplingSettings
from bench.text import format_count


class ExternalValidation(FixedTestSet):
    """A design that tests on the rows of a second file."""

    kind: Literal["other_file"] = "other_file"
    file: str

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if `test.path` is set."""
        if data.validation is None or data.validation.path is None:
            return None
        return cls._from_test_mask(data, cv, file=data.validation.path.name)

    @property
    def test_set_phrase(self) -> str:
        """The phrase for the test file and its row count."""
        return f"the {format_count(self.tested, 'row')} of {self.file}"

    def describe_validation(self, noun: str) -> str:
        """Describe external validation for the methods section."""
        return self._describe_cohorts(noun, "external", "", f" ({self.file})")

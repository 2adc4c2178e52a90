"""The rows of diagnostics.csv: conditions that qualify the verdicts."""

import math
from enum import StrEnum, auto
from typing import NamedTuple

import pandas as pd

from bench.results.keys import to_training_size
from bench.results.schema import TABLE_SCHEMAS


class DiagnosticKind(StrEnum):
    """A diagnosed condition. docs/reference/results.md defines its `value` and `reference`."""

    NO_POSITIVE_PREDICTIONS = auto()
    SMALL_SAMPLE = auto()
    NEAR_CEILING = auto()
    MISCALIBRATION = auto()
    SUBGROUP_MISCALIBRATION = auto()
    SAMPLING_SHORTFALL = auto()
    NO_ROWS_PRODUCED = auto()
    NO_ROWS_REQUESTED = auto()
    QUALITY_DEFECT = auto()
    EXCLUDED_CLASSIFIER = auto()
    UNRELIABLE_INTERVALS = auto()


class ResultDiagnostic(NamedTuple):
    """One row of diagnostics.csv, in column order. A field that does not apply is empty."""

    kind: DiagnosticKind
    dataset: str
    train_rows: int | None = None
    augmenter: str = ""
    amount: str = ""
    classifier: str = ""
    subgroup: str = ""
    class_label: str = ""
    metric: str = ""
    value: float = math.nan
    reference: float = math.nan

    @property
    def distance(self) -> float:
        """The absolute difference between `value` and `reference`."""
        return abs(self.value - self.reference)

    @property
    def is_above_reference(self) -> bool:
        """Whether `value` exceeds `reference`."""
        return self.value > self.reference


def to_diagnostic_table(diagnostics: list[ResultDiagnostic]) -> pd.DataFrame:
    """Convert `diagnostics` to the result table."""
    schema = TABLE_SCHEMAS["diagnostics"]
    frame = pd.DataFrame(diagnostics, columns=schema.column_names)
    return schema.build_table(frame.assign(kind=frame["kind"].map(str)))


def from_diagnostic_table(table: pd.DataFrame) -> list[ResultDiagnostic]:
    """Convert the result table to records, in row order."""
    return [
        ResultDiagnostic(DiagnosticKind(kind), dataset, to_training_size(train_rows), *fields)
        for kind, dataset, train_rows, *fields in table.itertuples(index=False, name=None)
    ]

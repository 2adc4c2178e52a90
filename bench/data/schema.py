"""The serializable parsing rules that `infer_schema` builds and `apply_schema` executes."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from bench.data.options import DateOrder, Extraction, FileLayout, GroupPattern, Range

ColumnType = Literal["numeric", "categorical", "date"]
ColumnRole = Literal[
    "feature", "target", "group", "test", "identifier", "extracted", "dropped", "empty"
]


class ValueRanges(NamedTuple):
    """Nested inclusive ranges of a numeric or date column."""

    observed: tuple[float, float]
    tolerated: tuple[float, float]
    """The values that get a prediction."""
    possible: tuple[float, float]
    """The values that may occur in a test file."""


class ColumnSchema(BaseModel):
    """The role, type, parsing rules and training summary of one column.

    A field with `exclude=True` may disclose a subject's value, and is never serialized.
    """

    name: str
    role: ColumnRole = "feature"
    kind: ColumnType | None = None
    """None if the column's values are never parsed."""
    allowed: bool = False
    """Whether the suite lists the column under `allow`, or sets `checks: false`."""

    # Transformations of the raw values, applied in this order before parsing.
    extract: Extraction | None = None
    recode: dict[str, str | None] = {}
    missing: list[str] = []
    fill_down: bool = False

    # Numbers, and categories that are coded by numbers.
    coded: bool = False
    decimal: Literal[".", ","] = "."
    thousands: bool = False
    """Whether a value such as 1,234 may contain a thousands separator."""
    unit: str = ""
    words_are_missing: bool = False
    plausible: Range | None = None
    usual: tuple[float, float, float] | None = None
    """The rounded 5th, 50th and 95th percentiles in the primary file."""
    ranges: ValueRanges | None = Field(default=None, exclude=True, repr=False)
    is_percent_formatted: bool = False
    """Whether a workbook displays the values as percentages, 0.8 as 80%."""

    # Dates.
    formats: list[str] = []
    latest_year: int | None = None

    # Categories.
    case_sensitive: bool = False
    exact_codes: bool = False
    """Whether 250.1 and 250.10 are two levels."""
    synonyms: dict[str, str] = {}
    blank: str | None = None
    """The level assigned to empty cells, as in a checkbox column."""
    levels: list[str] = []
    private_levels: list[str] = Field(default=[], exclude=True, repr=False)
    """Levels that may identify a subject. They are never serialized."""
    withheld_levels: int = 0
    level_fractions: dict[str, float] = Field(default={}, exclude=True, repr=False)
    levels_by_code: dict[str, str] = Field(default={}, exclude=True, repr=False)
    """The level of each number that a statistical file stores behind a value label."""

    @property
    def source_name(self) -> str:
        """The name of the file's column that the values are read from."""
        return self.extract.column if self.extract else self.name

    @property
    def date_order(self) -> DateOrder | None:
        """The order of day and month in `formats`, if a format depends on it."""
        prefixes = {date_format[:5] for date_format in self.formats}
        if prefixes & {"%d/%m", "%d-%m"}:
            return "day_first"
        return "month_first" if prefixes & {"%m/%d", "%m-%d"} else None

    def is_tolerated(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the values in `ranges.tolerated`; without ranges, of all numbers."""
        low, high = self.ranges.tolerated if self.ranges else (-np.inf, np.inf)
        return (values >= low) & (values <= high)

    @property
    def known_levels(self) -> list[str]:
        """The public and private levels in the primary file."""
        return self.levels + self.private_levels


class Schema(BaseModel):
    """The file layout, column rules and row filters of a table.

    Only `infer_schema` assigns to its fields. Later stages make a copy with `replace_fields`.
    """

    layout: FileLayout
    columns: list[ColumnSchema]
    derived: list[ColumnSchema] = []
    """What a dataset's `derive` adds or replaces."""
    groups: list[GroupPattern] = []
    date_order: DateOrder | None = None
    replaced_names: dict[str, str] = Field(default={}, exclude=True, repr=False)
    """The name that `layout.header` gives to each column of the file's own header."""

    # Row filters. Empty rows, repeated headers and unlabeled rows are always excluded.
    summary_words: dict[str, list[str]] = {}
    """The keywords that mark a summary row, by column name."""
    classes: list[str] | None = None
    drop_classes: list[str] = []
    keep: dict[str, Range | list[str]] = {}
    max_missing: float | None = None

    @property
    def columns_by_name(self) -> dict[str, ColumnSchema]:
        """All columns by name; a derived column replaces a source column of the same name."""
        return {column.name: column for column in (*self.columns, *self.derived)}

    @property
    def feature_names(self) -> list[str]:
        """The names of the feature columns."""
        return [column.name for column in self.get_columns_by_role("feature")]

    def get_columns_by_role(self, role: ColumnRole) -> list[ColumnSchema]:
        """Return the columns that have `role`."""
        return [column for column in self.columns_by_name.values() if column.role == role]

    def replace_fields(self, fields_by_column: Mapping[str, Mapping[str, Any]]) -> Schema:
        """Return a copy in which the named entries of `columns_by_name` have new field values."""
        columns_by_name = self.columns_by_name

        def copy_columns(columns: list[ColumnSchema]) -> list[ColumnSchema]:
            return [
                column.model_copy(update=fields_by_column.get(column.name))
                if column is columns_by_name[column.name]
                else column
                for column in columns
            ]

        return self.model_copy(
            update={"columns": copy_columns(self.columns), "derived": copy_columns(self.derived)}
        )

    @property
    def target(self) -> ColumnSchema | None:
        """The target column, or None if there is none."""
        return next(iter(self.get_columns_by_role("target")), None)

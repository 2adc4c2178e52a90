"""The suite keys that configure how a table is loaded."""

import datetime
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from bench.data.parsing.names import normalize_column_name
from bench.errors import InputError

DEFAULT_FOLD_COUNT = 5


def as_text(value: Any) -> Any:
    """Convert a YAML number, date or boolean to the label or column name that the user wrote."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float | datetime.date) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | datetime.date) else value


_Scalar = str | float | bool
Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=_Scalar)]
Texts = Annotated[
    list[Text], BeforeValidator(_as_list, json_schema_input_type=list[_Scalar] | _Scalar)
]


def _as_cell_list(value: Any) -> Any:
    return [None] if value is None else _as_list(value)


def _as_cell_text(value: Any) -> Any:
    # YAML reads NULL as None, but among cell values it is the text that databases export.
    return "NULL" if value is None else as_text(value)


CellText = Annotated[str, BeforeValidator(_as_cell_text, json_schema_input_type=_Scalar | None)]
CellTexts = Annotated[
    list[CellText], BeforeValidator(_as_list, json_schema_input_type=list[_Scalar | None] | _Scalar)
]
ColumnCodes = Annotated[
    CellTexts,
    BeforeValidator(_as_cell_list, json_schema_input_type=list[_Scalar | None] | _Scalar | None),
]
Recoding = dict[Text, dict[CellText, Text | None]]
DateOrder = Literal["day_first", "month_first"]


def _validate_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_validate_regex)]


class _StrictOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)


class GroupPattern(_StrictOptions):
    """A group key: a column, or the part of its values that a pattern matches."""

    column: Text = Field(description="The column that holds the group within a longer code.")
    pattern: Pattern | None = Field(
        None,
        description="A regular expression. Its first capture group, or else its whole match, is "
        "the group.",
    )


class Extraction(_StrictOptions):
    """A new column that a pattern extracts from another column."""

    column: Text = Field(description="The source column, which stops being a feature.")
    pattern: Pattern = Field(
        description="A regular expression, whose first capture group is the value."
    )


class Range(_StrictOptions):
    """An inclusive range of numbers or dates."""

    min: Text | None = Field(None, description="The lowest number or date, itself included.")
    max: Text | None = Field(None, description="The highest number or date, itself included.")

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a range requires `min`, `max` or both")
        return self

    def __str__(self) -> str:
        if self.min is None or self.max is None:
            return f"at most {self.max}" if self.min is None else f"at least {self.min}"
        return f"from {self.min} to {self.max}"


class _GroupOptions(_StrictOptions):
    group: Text | GroupPattern | list[Text | GroupPattern] | None = Field(
        None,
        description="The column whose rows stay on one side of every split, such as a subject "
        "identifier; `{column, pattern}` for part of a column; a list of these; or "
        "`none` for independent rows.",
    )

    @field_validator("group", mode="before")
    @classmethod
    def _normalize_group(cls, group: Any) -> Any:
        return "none" if group is False else group

    @property
    def has_independent_rows(self) -> bool:
        """Whether the suite sets `group: none`."""
        return isinstance(self.group, str) and self.group.casefold() == "none"

    @property
    def group_keys(self) -> list[GroupPattern]:
        """The `group` option, normalized to a list of group keys."""
        if self.group is None or self.has_independent_rows:
            return []
        keys = self.group if isinstance(self.group, list) else [self.group]
        return [
            GroupPattern(column=key, pattern=None) if isinstance(key, str) else key for key in keys
        ]


class FileOptions(_StrictOptions):
    """The options that locate and decode a table in its file."""

    sheet: Text | None = Field(
        None, description="The workbook's sheet, by name or by number from 1; or a zip's file."
    )
    header: bool | int | list[Text] | None = Field(
        None,
        description="The line that names the columns, from 1; `false` if there is none; or the "
        "names, for a file that has none. Default: inferred.",
    )
    skip_lines: Annotated[list[Annotated[int, Field(ge=1)]], BeforeValidator(_as_list)] = Field(
        [], description="Lines of the file, from 1, that are not data rows."
    )
    separator: str | None = Field(
        None, pattern=r"^[\t -~]$", description="The character between a text file's cells."
    )
    encoding: str | None = Field(
        None, description="A text file's encoding, if it is not Unicode or Windows-1252."
    )

    @field_validator("header")
    @classmethod
    def _validate_header(cls, header: Any) -> Any:
        if type(header) is int and header < 1:
            raise ValueError(f"must be a line number from 1, or false for no header; got {header}")
        return header

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("is not a text encoding; examples are cp1251 and cp949") from None
        return encoding


class FileLayout(FileOptions):
    """File options plus the target name, which helps to detect the sheet and the header."""

    target: Text | None = Field(
        None,
        description="The column to predict. Default: an ARFF file's `@outputs`, or with "
        "`checks: false` its last attribute, if that is nominal.",
    )


class NewFileLayout(FileLayout):
    """The layout of a second file, whose header is recognized by the primary file's names."""

    known_names: list[str]
    positional_names: list[list[str]]
    """The possible column names if the file has no header, as the primary file may not."""

    @cached_property
    def _known_keys(self) -> set[str]:
        return set(map(normalize_column_name, self.known_names)) - {""}

    def count_known_names(self, cells: Iterable[object]) -> int:
        """Return the number of distinct known names among `cells`."""
        return len(self._known_keys & {normalize_column_name(str(cell)) for cell in cells})


class NewFileOptions(_GroupOptions, FileOptions):
    """The options that map a second file to the names and codes of the primary file."""

    suite_key: ClassVar[str] = "test"
    """The suite key that holds these options, for messages."""
    row_noun: ClassVar[str] = "test"
    """The qualifier of the file and its rows in messages."""

    rename: dict[Text, Text] = Field(
        {}, description="`{old: new}`: this file's columns under the primary file's names."
    )
    recode: Recoding = Field(
        {},
        description="`{column: {old: new}}` for this file, applied before the dataset's `recode`.",
    )
    date_order: DateOrder | None = Field(
        None, description="How to read 01/02/2024 in this file. Default: as in the primary file."
    )


class Validation(NewFileOptions):
    """Test rows that are fixed beforehand, in place of cross-validation."""

    path: Path | None = Field(
        None, description="Another file, read with the primary file's schema."
    )
    by: Text | None = Field(
        None,
        description="The column of sites or dates, which is not a feature. Alone, it tests each "
        "of up to 100 sites in turn.",
    )
    start: Text | None = Field(None, alias="from", description="Test on rows from this value on.")
    levels: Texts | None = Field(
        None, min_length=1, description="Test on these levels of `by`, as one fixed test set."
    )
    in_both: Literal["stop", "leave_out", "different_people"] = Field(
        "stop",
        description="For a subject in both the training and the test rows: stop, exclude its test "
        "rows, or treat the identifier as two subjects.",
    )

    @model_validator(mode="after")
    def _validate_design(self) -> Self:
        selector_count = sum(key is not None for key in (self.path, self.start, self.levels))
        if (self.path is None) == (self.by is None) or selector_count > 1:
            raise ValueError(
                "expected exactly one of `path`, `by`, or `by` with `from` or `levels`"
            )
        if self.by and (
            file_keys := [key for key in NewFileOptions.model_fields if getattr(self, key)]
        ):
            raise ValueError(f"`{file_keys[0]}` requires `path` and cannot be used with `by`")
        if not selector_count and self.in_both == "leave_out":
            raise ValueError("every site is tested in turn, so `in_both` cannot be leave_out")
        return self


class SourceOptions(NewFileOptions):
    """The location of a source cohort, whose real rows may be added to the training rows."""

    suite_key = "params"
    row_noun = "source"

    path: Path | None = Field(
        None, description="The source file, read with the dataset's schema. It may lack features."
    )
    by: Text | None = Field(
        None,
        description="In place of `path`: a column of sites. The source is the rows of the "
        "dataset's own file that its `keep` excludes by this column.",
    )
    in_both: Literal["stop", "leave_out", "different_people"] = Field(
        "stop",
        description="For a subject in both the source and the dataset: stop, exclude its source "
        "rows, or treat the identifier as two subjects and exclude only duplicate records.",
    )

    def validate_source(self) -> None:
        """Raise `InputError` unless the options name exactly one source."""
        if (self.path is None) == (self.by is None):
            raise InputError("expected exactly one of `path` and `by`.", (self.suite_key,))
        for key in NewFileOptions.model_fields if self.by else ():
            if getattr(self, key):
                message = f"`{key}` requires `path` and cannot be used with `by`."
                raise InputError(message, (self.suite_key, key))


class TableOptions(_GroupOptions, FileLayout):
    """All suite keys that configure how a table is loaded."""

    positive: Text | None = Field(
        None,
        description="Of two classes, the one to detect. Required unless they are 1/0, yes/no, "
        "true/false or positive/negative.",
    )
    order: Texts | None = Field(None, description="Ordinal classes, from lowest to highest.")
    classes: Texts | None = Field(None, description="Keep only the rows of these classes.")
    drop_classes: CellTexts = Field([], description="Exclude the rows of these classes.")
    features: Texts | None = Field(
        None, description="Use only these columns. `*` matches any text."
    )
    drop: Texts = Field([], description="Columns that are not features. `*` matches any text.")
    allow: Texts = Field([], description="Columns to use, whatever the checks report.")
    checks: bool = Field(
        True,
        description="False reads a curated dataset as it is, without the checks for identifiers, "
        "duplicates, outliers and target leakage.",
    )
    keep: dict[Text, Range | Texts] = Field(
        {},
        description="Keep only the rows with these values: `{column: levels}` or `{column: {min, "
        "max}}`.",
    )
    max_missing: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Exclude rows that lack more than this fraction of the features.",
    )
    categorical: Texts = Field(
        [], description="Columns to read as categories, even if they look like identifiers."
    )
    numeric: Texts = Field(
        [],
        description="Columns to read as numbers, even if they look like identifiers or codes. "
        "Words in them become missing.",
    )
    case_sensitive: Texts = Field(
        [], description="Columns in which `A` and `a` are different levels."
    )
    missing: dict[Text, ColumnCodes] | CellTexts = Field(
        [], description="Missing-value codes: a list for every column, or `{column: codes}`."
    )
    plausible: dict[Text, Range] = Field(
        {}, description="Values beyond these become missing: `{column: {min, max}}`."
    )
    recode: Recoding = Field(
        {}, description='Replace values: `{column: {old: new}}`. `""` is an empty cell.'
    )
    extract: dict[Text, Extraction] = Field(
        {}, description="New columns from parts of others: `{name: {column, pattern}}`."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where 1,234 or 1.234 could be read both ways."
    )
    date_order: DateOrder | None = Field(
        None, description="How to read 01/02/2024, where no date in the file determines it."
    )
    column_labels: dict[Text, Text] = Field(
        {},
        description="Names, with units, for tables and figures: `{column: label}`. Default: the "
        "variable labels of an SPSS, Stata or SAS file.",
    )
    level_order: dict[Text, Texts] = Field(
        {}, description="The order of levels in tables, reference level first: `{column: levels}`."
    )
    anticipated_auc: float | None = Field(
        None, gt=0.5, lt=1, description="A model's AUC in earlier studies, for the sample size."
    )
    subgroups: Annotated[list[Text | dict[Text, Texts]], BeforeValidator(_as_list)] = Field(
        [],
        description="Also report each level of a column (at most 20), or `{column: cuts}`. The "
        "column need not be a feature.",
    )
    test: Validation | None = Field(
        None, description="Fixed test rows, in place of cross-validation."
    )

    @property
    def subgroup_cuts(self) -> list[tuple[str, list[str]]]:
        """Each subgroup column with its cut points, which are empty for a split by level."""
        entries: list[dict[str, list[str]]]
        entries = [
            {subgroup: []} if isinstance(subgroup, str) else subgroup for subgroup in self.subgroups
        ]
        return [pair for entry in entries for pair in entry.items()]

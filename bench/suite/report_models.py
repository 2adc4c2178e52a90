"""The pydantic models of a suite's `report` key."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    model_validator,
)

from bench.suite.fields import Dimension, Dimensions, Label, Levels, OneOrMore, SuiteSection


class TableSpec(SuiteSection):
    """A pivot table of scores."""

    name: str = Field(
        pattern=r"^[A-Za-z0-9_]{1,100}$",
        description="The stem of its files. It replaces a default table of that name.",
    )
    rows: Dimensions = Field(
        description="The row dimensions. `augmenter` and `amount` are the parts of `method`."
    )
    columns: Dimensions = Field(description="The column dimensions.")
    where: dict[Dimension, Levels] = Field(
        default={},
        description="For each dimension, the levels to keep, in display order. A dimension that "
        "is neither shown nor fixed is averaged.",
    )
    cell: Literal["mean_sd", "mean_ci", "mean", "change"] = Field(
        default="mean_sd",
        description="`mean_ci` has a 95% interval; `change` is the difference from the baseline.",
    )
    digits: int | None = Field(
        default=None, ge=0, le=8, description="Decimal places. Default: 3, or 1 for percentages."
    )
    percent: bool = Field(default=False, description="Show scores as percentages.")
    caption: str | None = Field(
        default=None, description="Plain text. Default: a generated caption."
    )

    @model_validator(mode="after")
    def _validate_distinct_dimensions(self) -> Self:
        if shared := set(self.rows) & set(self.columns):
            raise ValueError(f"{min(shared)!r} is in both `rows` and `columns`")
        return self


class LatexSettings(SuiteSection):
    """The page that LaTeX tables must fit."""

    columns: Literal[1, 2] = Field(default=1, description="The number of text columns.")
    labels: dict[str, str] = Field(
        default={}, description="LaTeX source that replaces a label, which is otherwise text."
    )


class ModelChoice(SuiteSection):
    """The combination that the manuscript describes."""

    augmenter: str = Field(default="none", description="A method: `smote`, or `ctgan rows=800`.")
    classifier: str | None = Field(default=None, description="Default: the first classifier.")

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"classifier": value}


class ReportSettings(SuiteSection):
    """The contents and layout of the report."""

    title: Label | None = Field(default=None, description="The title. Default: the suite's name.")
    detail: Literal["standard", "full"] = Field(
        default="standard", description="`full` writes every table and figure."
    )
    clinical: bool | None = Field(
        default=None,
        description="Whether rows are patients, which adds decision curves and the sample size "
        "warning. Default: true with `thresholds` or `model`.",
    )
    model: ModelChoice | None = Field(
        default=None, description="The model to describe. Default: the recommended combination."
    )
    bootstrap: Literal[0] | Annotated[int, Field(ge=20, le=10_000)] | None = Field(
        default=None,
        description="Resamples for the intervals of its coefficients. Default: 200, or 0 if "
        "refitting is slow.",
    )
    min_cell_count: int = Field(
        default=5, ge=0, le=1000, description="Smaller counts are suppressed; 0 suppresses none."
    )
    latex: LatexSettings = Field(
        default=LatexSettings(), description="The page that LaTeX tables must fit."
    )
    tables: Annotated[list[TableSpec], OneOrMore] = Field(
        default=[], max_length=100, description="Further tables of scores."
    )

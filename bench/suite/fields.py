"""The field types and the base class of a suite's pydantic models."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)
from pydantic.json_schema import WithJsonSchema

from bench.metrics.registry import METRICS

MAX_ADDED_ROWS = 10_000_000
MIN_TRAIN_ROWS = 4
MAX_LISTED_SEEDS = 10


def as_list(value: Any) -> list[Any]:
    """Return a sequence as a list, and any other value as a list of one item."""
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _validate_distinct(values: list[Any]) -> list[Any]:
    seen_values = set()
    for value in values:
        if repr(value) in seen_values:
            raise ValueError(f"{value!r} is listed twice")
        seen_values.add(repr(value))
    return values


def _validate_train_size(value: Any) -> Any:
    if value != "all" and not (isinstance(value, int) and value >= MIN_TRAIN_ROWS):
        raise ValueError(f"should be {MIN_TRAIN_ROWS} or more rows, or `all`, not {value!r}")
    return value


def _reject_seed_count(value: Any) -> Any:
    if isinstance(value, int) and not isinstance(value, bool) and value > 1:
        raise ValueError(
            f"{value} is ambiguous. Write [{value}] for one repetition with the seed {value}, "
            f"or list {value} seeds, as in {_format_seed_range(value)}, for {value} repetitions"
        )
    return value


def _format_seed_range(seed_count: int) -> str:
    if seed_count > MAX_LISTED_SEEDS:
        return f"[0, 1, ..., {seed_count - 1}]"
    return str(list(range(seed_count)))


def _reject_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return value


OneOrMore = BeforeValidator(as_list)
Distinct = AfterValidator(_validate_distinct)
NotBoolean = BeforeValidator(_reject_boolean)
AddedRowCount = Annotated[int, Field(ge=1, le=MAX_ADDED_ROWS), NotBoolean]
Ratio = Annotated[float, Field(gt=0, le=100), NotBoolean]
BalanceRatio = Annotated[float, Field(gt=0, le=1), NotBoolean]
Seed = Annotated[int, Field(ge=0, lt=2**32), NotBoolean]
Seeds = Annotated[list[Seed], OneOrMore, BeforeValidator(_reject_seed_count), Distinct]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
ComponentReference = Annotated[Any, WithJsonSchema({"type": "string"})]
ProbabilityThreshold = Annotated[float, Field(gt=0, lt=1), NotBoolean]
TrainSize = Annotated[int | Literal["all"], BeforeValidator(_validate_train_size)]
# A plugin's metric is valid too, so the enumerated names serve only for editor completion.
MetricName = Annotated[
    str, WithJsonSchema({"anyOf": [{"enum": list(METRICS)}, {"type": "string"}]})
]
Dimension = Literal[
    "dataset", "train_rows", "method", "augmenter", "amount", "classifier", "metric", "class"
]
Dimensions = Annotated[list[Dimension], OneOrMore, Distinct, Field(min_length=1)]
ColumnNames = Annotated[list[str], OneOrMore, Distinct]
Levels = Annotated[
    list[str],
    OneOrMore,
    Distinct,
    Field(min_length=1),
    WithJsonSchema({"type": ["string", "number", "array"]}),
]
ParameterGrid = dict[str, Annotated[list[Any], OneOrMore, Distinct, Field(min_length=1)]]


class SuiteSection(BaseModel):
    """The base class of a suite's sections, which rejects unknown keys and expands shorthands."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalize_input(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value if isinstance(value, cls) else cls._from_shorthand(value)
        # Drop null keys, such as a `params:` whose lines are all commented out.
        return {
            key: item
            for key, item in value.items()
            if item is not None or key not in cls.model_fields
        }

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return value

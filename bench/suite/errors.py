"""Collection and formatting of suite validation errors."""

import re
import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bench.errors import ErrorPath, InputError, format_suggestion

MAX_DISPLAYED_ERRORS = 20


class ErrorCollector:
    """A collector of `InputError`s, so that validation can continue and report all of them."""

    def __init__(self) -> None:
        self.errors: list[InputError] = []

    @contextmanager
    def collect_errors(self, *error_path: str | int) -> Iterator[None]:
        """Catch and store the block's `InputError`s, prefixing their keys with `error_path`."""
        try:
            yield
        except* InputError as group:
            for error in group.exceptions:
                self.errors.append(
                    InputError(str(error), (*error_path, *getattr(error, "key", ())))
                )

    def raise_errors(self) -> None:
        """Raise the collected errors as an `ExceptionGroup`, if there are any."""
        if self.errors:
            raise ExceptionGroup("the suite has errors", self.errors)


@contextmanager
def add_error_path(*error_path: str | int) -> Iterator[None]:
    """Prefix the keys of the block's `InputError`s with `error_path`, and raise them as a group."""
    collector = ErrorCollector()
    with collector.collect_errors(*error_path):
        yield
    collector.raise_errors()


@contextmanager
def merge_errors(format_location: Callable[[ErrorPath], str] | None = None) -> Iterator[None]:
    """Raise the block's errors as one `InputError`, with one line and location for each."""
    collector = ErrorCollector()
    with collector.collect_errors():
        yield
    lines = [
        f"{format_location(error.key)}: {error}" if format_location else str(error)
        for error in collector.errors
    ]
    lines = list(dict.fromkeys(lines))
    if (omitted_count := len(lines) - MAX_DISPLAYED_ERRORS) > 0:
        lines[MAX_DISPLAYED_ERRORS:] = [f"... and {omitted_count} more."]
    if lines:
        raise InputError("\n".join(lines))


def validate_model[Model: BaseModel](
    model: type[Model], content: Any, component_name: str = ""
) -> Model:
    """Validate `content` against a pydantic model.

    Args:
        model: The pydantic model class.
        content: The settings to validate.
        component_name: The plugin whose parameters these are, or "" for suite keys.

    Raises:
        ExceptionGroup: One `InputError` for each invalid setting.
    """
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A value that matches no member of a union has an error for each; report only the first.
        details_by_path: dict[ErrorPath, ErrorDetails] = {}
        for details in error.errors():
            details_by_path.setdefault(_get_error_path(details, content), details)
        errors = [
            InputError(_format_error(details, error_path, model, component_name), error_path)
            for error_path, details in details_by_path.items()
        ]
        raise ExceptionGroup("invalid settings", errors) from None


def _get_error_path(details: ErrorDetails, content: Any) -> ErrorPath:
    """Return the error's location, without the segments that pydantic adds."""
    if details["type"] == "missing":
        return details["loc"]
    error_path = []
    for segment in details["loc"]:
        is_list_index = (
            isinstance(content, list) and isinstance(segment, int) and segment < len(content)
        )
        if is_list_index or (isinstance(content, dict) and segment in content):
            error_path.append(segment)
            content = content[segment]
    return tuple(error_path)


def _format_error(
    details: ErrorDetails, error_path: ErrorPath, model: type[BaseModel], component_name: str
) -> str:
    names = [segment for segment in error_path if isinstance(segment, str)]
    name = names[-1] if names else "the suite"
    subject = (
        f"{component_name}'s `{name}`"
        if component_name and names
        else component_name or f"`{name}`"
    )
    input_text = reprlib.repr(details["input"])
    match details["type"]:
        case "extra_forbidden":
            field_names = _get_field_names(model, names[:-1])
            available_names = ", ".join(field_names) or "none"
            hint = format_suggestion(name, field_names) or f" There are: {available_names}."
            if component_name:
                return f"{component_name} has no parameter {name!r}.{hint}"
            if "params" in field_names and not format_suggestion(name, field_names):
                hint += " A method's own parameters go under `params`."
            return f"unknown key {name!r}.{hint}"
        case "missing":
            return f"{subject} is required."
        case "literal_error":
            choices = re.findall(r"'([^']*)'", details["msg"])
            hint = format_suggestion(details["input"], choices)
            return f"{subject} should be {details['ctx']['expected']}, not {input_text}.{hint}"
        case "value_error" | "assertion_error":
            return f"{subject}: {details['ctx']['error']}"
        case "model_type" | "dict_type":
            return f"{subject if names else name} should be `key: value` lines, not {input_text}."
    return f"{subject}: {details['msg'][0].lower()}{details['msg'][1:]}, not {input_text}."


def _get_field_names(model: type[BaseModel], names: list[str]) -> list[str]:
    for name in names:
        if name in model.model_fields:
            model = next(_iter_model_classes(model.model_fields[name].annotation), model)
    return [name for name, field in model.model_fields.items() if not field.exclude]


def _iter_model_classes(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _iter_model_classes(argument)

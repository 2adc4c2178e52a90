"""Errors, warnings and notes that are collected while a table is loaded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.data.parsing.names import format_quoted_list
from bench.errors import ErrorPath, InputError


@dataclass(frozen=True)
class DataError:
    """A problem in the data that the user must resolve before a run can start."""

    message: str
    """The problem and the suite keys that resolve it. It may contain cell values."""
    key: ErrorPath
    suggested_fix: dict[str, Any] = field(default_factory=dict)
    """Suite keys that `bench init` applies; empty unless the evidence is conclusive."""
    fix_comment: str = ""
    """The problem, for a comment in the suite. It contains no cell values."""
    answers: Sequence[dict[str, Any]] = ()
    """Alternative suite keys that resolve the error, where only the user can choose."""


class DataValidationError(InputError):
    """An exception that reports all unresolved data errors of a table."""

    def __init__(self, errors: Sequence[DataError]) -> None:
        super().__init__("\n".join(error.message for error in errors), errors[0].key)
        self.errors = errors

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.errors,)


@dataclass
class DataDiagnostics:
    """A collector of data errors, notes and warnings.

    Notes and warnings appear in the report, so they name columns but contain no cell values.
    """

    errors: list[DataError] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The column names that replace the `{}` placeholder, by message."""
    warnings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_error(
        self, message: str, key: str, fix_comment: str = "", **suggested_fix: Any
    ) -> None:
        """Record an error that stops a run.

        Args:
            message: The problem and the suite keys that resolve it.
            key: The suite key that the error is reported at.
            fix_comment: The comment that `bench init` writes with the suggested fix.
            **suggested_fix: Suite keys and values that resolve the error.
        """
        self.errors.append(DataError(message, (key,), suggested_fix, fix_comment))

    def add_question(self, message: str, comment: str, *answers: dict[str, Any]) -> None:
        """Record an error that stops a run, and that `bench init` leaves to the user.

        Args:
            message: The problem and the suite keys that resolve it.
            comment: The problem without cell values, for a comment in the suite.
            *answers: Alternative suite keys and values. The error is reported at the first key.
        """
        key = next(iter(answers[0]))
        self.errors.append(DataError(message, (key,), fix_comment=comment, answers=answers))

    def add_note(self, message: str, *column_names: str) -> None:
        """Record a note whose `{}` placeholder is replaced by `column_names`."""
        self.notes[message] += column_names

    def add_warning(self, message: str, *column_names: str) -> None:
        """Record a warning whose `{}` placeholder is replaced by `column_names`."""
        self.warnings[message] += column_names

    def merge_diagnostics(self, other: DataDiagnostics) -> None:
        """Append the errors, notes and warnings of `other`."""
        self.errors += other.errors
        for message, column_names in other.notes.items():
            self.add_note(message, *column_names)
        for message, column_names in other.warnings.items():
            self.add_warning(message, *column_names)

    def raise_errors(self) -> None:
        """Raise `DataValidationError` if any error was recorded."""
        if self.errors:
            raise DataValidationError(self.errors)


def format_messages(columns_by_message: dict[str, list[str]]) -> list[str]:
    """Return the messages with each `{}` placeholder replaced by the quoted column names."""
    return [
        message.replace("{}", format_quoted_list(column_names)) if column_names else message
        for message, column_names in columns_by_message.items()
    ]

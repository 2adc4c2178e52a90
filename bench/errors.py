"""Errors and warnings that users can act on."""

import difflib
import sys
from collections.abc import Iterable

ErrorPath = tuple[str | int, ...]

MIN_SUGGESTION_SIMILARITY = 0.6
FAIL_FAST_PREFIX = "Stopped at the first failure, in"
"""The start of the note that `fail_fast` adds to a plugin's exception."""


class InputError(ValueError):
    """Invalid input, detected before anything ran.

    `key` is the path of the invalid setting in the suite, which identifies its line.
    """

    def __init__(self, message: str, key: ErrorPath = ()) -> None:
        super().__init__(message)
        self.key = key


class RunError(RuntimeError):
    """A fatal error that no single task caused. Completed tasks stay in the cache."""


class PublishableMessage(Exception):  # noqa: N818
    """A task's error or warning whose message quotes no patient data and no library's message.

    The message goes into shareable result files only if augbench's own code created it.
    """

    origin_module = ""
    """The name of the module that created this instance."""

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.origin_module = sys._getframemodulename(1) or ""


class TaskError(PublishableMessage, ValueError):
    """A failure of one task, with a publishable message."""


class TaskWarning(PublishableMessage, UserWarning):
    """A warning of one task, with a publishable message."""


def format_suggestion(value: object, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the closest choice, or "" if none is similar to `value`."""
    choices_by_casefold = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(
        str(value).casefold(), choices_by_casefold, n=1, cutoff=MIN_SUGGESTION_SIMILARITY
    )
    return f" Did you mean {choices_by_casefold[matches[0]]!r}?" if matches else ""

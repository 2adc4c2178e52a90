"""Execution of one task in the current process, and caching of its result."""

import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from bench.components.context import open_task_context
from bench.components.install_hints import get_install_hint
from bench.engine.caching.cache import TaskRecord
from bench.engine.tasks.base import NotApplicableError, Task, TaskInputs
from bench.errors import PublishableMessage, RunError, TaskWarning
from bench.tracking import (
    BUILTIN_PACKAGES,
    Dependency,
    get_top_level_name,
    is_library_path,
    isolate_modules,
    track_task,
)

MAX_MESSAGE_LENGTH = 400
MAX_TRACEBACK_LENGTH = 20_000
MAX_WARNINGS = 10


@dataclass(frozen=True)
class TaskFailure:
    """An error, timeout or crash of a task."""

    status: Literal["error", "timeout", "crashed"]
    message: str
    traceback: str = ""
    source: str = ""
    """The class name of a third-party exception, whose message may contain patient data."""
    exception: Exception | None = field(default=None, repr=False, compare=False)
    """The original exception, in the process that raised it."""

    def __getstate__(self) -> dict[str, Any]:
        # A plugin's exception may be unpicklable.
        return vars(self) | {"exception": None}


def execute_task(key: str, task: Task, inputs: TaskInputs) -> TaskFailure | float:
    """Run `task`, cache its result, and return its duration in seconds or its failure.

    A failure is not cached, so the next run retries the task.
    """
    try:
        with isolate_modules():
            value, record = _run_with_tracking(task, inputs)
            inputs.cache.write_entry(key, value, record)
    except RunError:
        raise
    except SystemExit as exit_request:
        code = exit_request.code if isinstance(exit_request.code, int | None) else "..."
        return TaskFailure("crashed", f"The task called exit({code}).", _format_traceback())
    except Exception as error:
        if advice := get_install_hint(error):
            return TaskFailure("error", advice, _format_traceback(), exception=error)
        error_type = type(error).__name__
        source = "" if _is_publishable(error) else error_type
        return TaskFailure(
            "error",
            _to_truncated_line(f"{error_type}: {error}"),
            _format_traceback(),
            source,
            error,
        )
    return record.seconds


def _run_with_tracking(task: Task, inputs: TaskInputs) -> tuple[Any, TaskRecord]:
    start_time = time.perf_counter()
    cache = inputs.cache
    with (
        open_task_context(cache.scratch_directory) as context,
        _capture_warnings() as captured_warnings,
        track_task(cache.directory) as direct_dependencies,
    ):
        try:
            value = task.run(inputs)
            summary = task.summarize_value(value)
            skip_reason = ""
        except NotApplicableError as reason:
            value = None
            summary = None
            skip_reason = str(reason)
    if context.rerun_reason:
        direct_dependencies.add(Dependency("unknown", context.rerun_reason))
    return value, TaskRecord(
        seconds=time.perf_counter() - start_time,
        recorded_settings={
            name: _to_truncated_line(setting) for name, setting in context.recorded_settings.items()
        },
        warnings=tuple(captured_warnings),
        summary=summary,
        skip_reason=skip_reason,
        warning_sources={
            message: source for message, source in captured_warnings.items() if source
        },
        dependencies=cache.get_inherited_dependencies(task.input_keys) | direct_dependencies,
    )


def _is_publishable(message: Exception | str) -> bool:
    """Return whether `message` is a `PublishableMessage` that a built-in module created."""
    return (
        isinstance(message, PublishableMessage)
        and get_top_level_name(message.origin_module) in BUILTIN_PACKAGES
    )


@contextmanager
def _capture_warnings() -> Iterator[dict[str, str]]:
    """Yield a dict that maps each warning message to its category, or to "" if publishable."""
    messages: dict[str, str] = {}

    def record_warning(
        message: Warning | str, category: type[Warning], filename: str, *_: Any, **__: Any
    ) -> None:
        if issubclass(category, DeprecationWarning) and is_library_path(filename):
            return  # A deprecation between libraries, which a user cannot act on.
        if len(messages) < MAX_WARNINGS:
            prefix = "" if category in (UserWarning, TaskWarning) else f"{category.__name__}: "
            text = _to_truncated_line(prefix + str(message).strip().partition("\n")[0])
            messages[text] = "" if _is_publishable(message) else category.__name__

    with warnings.catch_warnings():
        warnings.simplefilter("default")
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.simplefilter("ignore", ImportWarning)
        warnings.showwarning = record_warning
        yield messages


def _to_truncated_line(value: object) -> str:
    text = " ".join(str(value)[: 4 * MAX_MESSAGE_LENGTH].split())
    return text if len(text) <= MAX_MESSAGE_LENGTH else text[: MAX_MESSAGE_LENGTH - 3] + "..."


def _format_traceback() -> str:
    return traceback.format_exc()[:MAX_TRACEBACK_LENGTH]

"""The context through which a plugin communicates with the current task."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class TaskContext:
    """The state that a task shares with the plugins that it runs."""

    scratch_directory: Path | None = None
    recorded_settings: dict[str, Any] = field(default_factory=dict)
    rerun_reason: str = ""


_current_context: ContextVar[TaskContext | None] = ContextVar("task", default=None)


@contextmanager
def open_task_context(scratch_directory: Path | None = None) -> Iterator[TaskContext]:
    """Yield a new `TaskContext`, which is the current one within the block."""
    context = TaskContext(scratch_directory)
    token = _current_context.set(context)
    try:
        yield context
    finally:
        _current_context.reset(token)


def record(**settings: Any) -> None:
    """Record settings that were determined during fitting, for `choices.csv`."""
    if context := _current_context.get():
        context.recorded_settings.update(settings)


def disable_result_reuse(reason: str) -> None:
    """Make the next run repeat the current task and report `reason`."""
    if context := _current_context.get():
        context.rerun_reason = reason


def get_scratch_directory() -> Path | None:
    """Return a disposable directory shared by workers and later runs, or None outside a run."""
    context = _current_context.get()
    return context.scratch_directory if context else None

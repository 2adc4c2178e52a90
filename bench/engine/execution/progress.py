"""Progress display on standard error, as a fraction of the estimated total duration."""

import time
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from bench.text import format_count

SECONDS_BETWEEN_UPDATES = 0.2
SECONDS_BETWEEN_LOG_LINES = 30


@dataclass(slots=True)
class _TaskGroup:
    """Counts and durations of tasks that take a similar time."""

    initial_seconds: float
    remaining_count: int = 0
    measured_count: int = 0
    measured_seconds: float = 0.0


class Workload:
    """An estimator of remaining time. A group's measured mean replaces its initial estimate."""

    def __init__(self, estimates: Iterable[tuple[Hashable, float]]) -> None:
        self._groups: dict[Hashable, _TaskGroup] = {}
        for group_id, initial_seconds in estimates:
            self._groups.setdefault(group_id, _TaskGroup(initial_seconds)).remaining_count += 1
        self._unmeasured_remaining_seconds = sum(
            group.remaining_count * group.initial_seconds for group in self._groups.values()
        )
        self._measured_remaining_seconds = self._elapsed_seconds = (
            self._expected_elapsed_seconds
        ) = 0.0
        self.completed_fraction = 0.0
        """Monotonic: when the remaining estimate grows, the fraction increases more slowly."""
        self.failed_count = 0

    def finish_task(self, group_id: Hashable, seconds: float | None) -> None:
        """Record a finished task; `seconds` is None if it failed or was blocked."""
        group = self._groups[group_id]
        self._add_remaining_tasks(group, -group.remaining_count)
        group.remaining_count -= 1
        if seconds is None:
            self.failed_count += 1
        else:
            group.measured_count, group.measured_seconds = (
                group.measured_count + 1,
                group.measured_seconds + seconds,
            )
            self._elapsed_seconds += seconds
            self._expected_elapsed_seconds += group.initial_seconds
        self._add_remaining_tasks(group, group.remaining_count)
        if seconds:
            self.completed_fraction += (
                (1 - self.completed_fraction)
                * seconds
                / (seconds + self.estimate_remaining_seconds())
            )

    def estimate_remaining_seconds(self) -> float:
        """Return the estimated total duration of the remaining tasks."""
        # Initial estimates assume a few hundred rows, so scale them by the observed slowdown.
        slowdown = max(self._elapsed_seconds / (self._expected_elapsed_seconds or 1), 1)
        return max(
            self._measured_remaining_seconds + slowdown * self._unmeasured_remaining_seconds, 0
        )

    def _add_remaining_tasks(self, group: _TaskGroup, task_count: int) -> None:
        if group.measured_count:
            self._measured_remaining_seconds += (
                task_count * group.measured_seconds / group.measured_count
            )
        else:
            self._unmeasured_remaining_seconds += task_count * group.initial_seconds


class ProgressReporter:
    """A context manager that shows a progress bar in a terminal and log lines elsewhere."""

    def __init__(self, estimates: Collection[tuple[Hashable, float]], show: bool) -> None:
        self._workload = Workload(estimates)
        self._task_count = len(estimates)
        self._is_enabled = show and bool(estimates)
        self._is_interactive = False
        self._last_update = time.monotonic()

    def __enter__(self) -> Self:
        if not self._is_enabled:
            return self
        from rich.console import Console

        self._console = Console(stderr=True, highlight=False)
        self._is_interactive = self._console.is_terminal or self._console.is_jupyter
        if not self._is_interactive:
            self._console.print(f"Running {format_count(self._task_count, 'task')}.")
            return self
        from rich import progress as bars

        columns = bars.BarColumn(), bars.TimeElapsedColumn(), bars.TextColumn("{task.description}")
        self._bar = bars.Progress(
            *columns, console=self._console, transient=True, refresh_per_second=2
        )
        self._bar_task_id = self._bar.add_task("0% of the work done", total=1)
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_interactive:
            self._bar.stop()

    def record_completion(
        self, group_id: Hashable, seconds: float | None, worker_count: int
    ) -> None:
        """Record a finished task and refresh the display if the update interval has elapsed."""
        self._workload.finish_task(group_id, seconds)
        interval_seconds = (
            SECONDS_BETWEEN_UPDATES if self._is_interactive else SECONDS_BETWEEN_LOG_LINES
        )
        if self._is_enabled and time.monotonic() - self._last_update > interval_seconds:
            self._last_update = time.monotonic()
            self._refresh_display(worker_count)

    def _refresh_display(self, worker_count: int) -> None:
        fraction = self._workload.completed_fraction
        remaining_seconds = round(self._workload.estimate_remaining_seconds() / worker_count)
        text = (
            f"{int(100 * fraction)}% of the work done, "
            f"about {timedelta(seconds=remaining_seconds)} left"
        )
        if self._workload.failed_count:
            text += f"; {format_count(self._workload.failed_count, 'task')} failed"
        if self._is_interactive:
            self._bar.update(self._bar_task_id, description=text, completed=fraction)
        else:
            self._console.print(text)

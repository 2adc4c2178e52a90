"""Scheduling of the uncached tasks of a graph in dependency order."""

import heapq
import logging
import traceback
from collections import Counter, defaultdict
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from bench.engine.caching.cache import Cache
from bench.engine.execution.backends import Backend, InProcessBackend
from bench.engine.execution.execute import TaskFailure
from bench.engine.execution.fail_fast import raise_failure
from bench.engine.execution.progress import ProgressReporter
from bench.engine.planning.graph import TaskGraph
from bench.engine.tasks.base import CacheKey
from bench.text import format_count
from bench.tracking import ChangeDetector

# Long tasks start first, so that the run does not end with a single busy core.
MIN_LONG_TASK_SECONDS = 1.0
MAX_LOGGED_CHANGES = 3
WAIT_TIMEOUT_SECONDS = 1

_log = logging.getLogger("bench")


@dataclass
class RunLog:
    """The counts of executed and cached tasks, and the tasks that failed or were blocked."""

    executed_count: int = 0
    cached_count: int = 0
    failed: dict[CacheKey, TaskFailure] = field(default_factory=dict)
    blocked: dict[CacheKey, CacheKey] = field(default_factory=dict)
    """Tasks that never ran, each with the failed task that it depends on."""

    def is_finished(self, key: CacheKey) -> bool:
        """Return whether the task `key` neither failed nor was blocked."""
        return key not in self.failed and key not in self.blocked


def find_missing_tasks(graph: TaskGraph, cache: Cache, in_process: bool = False) -> list[CacheKey]:
    """Return the keys of the tasks whose cache entry is absent or stale."""
    detector = ChangeDetector(in_process)
    missing_keys = []
    change_counts = Counter[str]()
    cache.checked_keys.update(graph.tasks)
    for key in graph.tasks:
        header = cache.read_header(key)
        if header and (change := detector.find_change(sorted(header.dependencies))):
            change_counts[change] += 1
        elif header:
            continue
        missing_keys.append(key)
    for change, count in change_counts.most_common(MAX_LOGGED_CHANGES):
        _log.info("%s must run again: %s.", format_count(count, "task"), change)
    return missing_keys


def run_graph(
    graph: TaskGraph, cache: Cache, backend: Backend, show_progress: bool, fail_fast: bool = False
) -> RunLog:
    """Run the tasks of `graph` that have no valid cache entry, and return their status.

    With `fail_fast`, the first failure is raised: see `raise_failure`.
    """
    queue = _TaskQueue(
        graph, find_missing_tasks(graph, cache, isinstance(backend, InProcessBackend))
    )
    log = RunLog(cached_count=len(graph.tasks) - len(queue.pending_parent_counts))
    for key, value in graph.input_values.items():
        if key in queue.dependents:  # Always rewritten: the entry may be from another pandas.
            cache.write_entry(key, value)
    pending_reader_counts = Counter(
        {key: len(readers) for key, readers in queue.dependents.items()}
    )
    running: dict[Future[TaskFailure | float], CacheKey] = {}
    with ProgressReporter(queue.estimates.values(), show_progress) as progress:

        def finish_task(key: CacheKey, seconds: float | None) -> None:
            progress.record_completion(queue.estimates[key][0], seconds, backend.worker_count)
            for parent in graph.tasks[key].input_keys:
                pending_reader_counts[parent] -= 1
                if not pending_reader_counts[parent]:
                    backend.release_entry(parent)

        while queue.ready or running:
            while queue.ready and len(running) < backend.max_pending_tasks:
                key = queue.pop_ready_task()
                running[backend.submit(key, graph.tasks[key])] = key
            # The timeout allows Ctrl-C on Windows, and lets new cluster workers receive tasks.
            for future in wait(running, WAIT_TIMEOUT_SECONDS, return_when=FIRST_COMPLETED).done:
                key = running.pop(future)
                result = future.result()
                if isinstance(result, TaskFailure):
                    if fail_fast:
                        usage = next(usage for usage in graph.usages if usage.key == key)
                        raise_failure(result, graph.tasks[key].step, usage.result_key)
                    if result.exception:  # The frames' locals would keep the fold's data alive.
                        traceback.clear_frames(result.exception.__traceback__)
                    log.failed[key] = result
                    finish_task(key, None)
                    for dependent in queue.remove_dependents(key):
                        log.blocked[dependent] = key
                        finish_task(dependent, None)
                else:
                    log.executed_count += 1
                    finish_task(key, result)
                    queue.mark_complete(key)
    return log


class _TaskQueue:
    """A priority queue that releases each task when all its parents have finished."""

    def __init__(self, graph: TaskGraph, missing_keys: list[CacheKey]) -> None:
        self.pending_parent_counts = dict.fromkeys(missing_keys, 0)
        """The unfinished parent count of each task."""
        self.dependents: dict[CacheKey, list[CacheKey]] = defaultdict(list)
        self.estimates = graph.estimate_durations(missing_keys)
        self._priority: dict[CacheKey, tuple[bool, float, int, CacheKey]] = {}
        first_key_by_group: dict[int, CacheKey] = {}
        for index, key in enumerate(missing_keys):
            group_id, seconds = self.estimates[key]
            # The first task of each group has priority: its duration calibrates the estimates.
            is_repeat = first_key_by_group.setdefault(group_id, key) != key
            self._priority[key] = (
                is_repeat,
                -seconds if seconds >= MIN_LONG_TASK_SECONDS else 0,
                index,
                key,
            )
            for parent in graph.tasks[key].input_keys:
                self.dependents[parent].append(key)
                self.pending_parent_counts[key] += parent in self.pending_parent_counts
        self.ready = sorted(
            self._priority[key] for key in missing_keys if not self.pending_parent_counts[key]
        )

    def pop_ready_task(self) -> CacheKey:
        return heapq.heappop(self.ready)[-1]

    def mark_complete(self, key: CacheKey) -> None:
        for dependent in self.dependents.get(key, ()):
            if dependent in self.pending_parent_counts:
                self.pending_parent_counts[dependent] -= 1
                if not self.pending_parent_counts[dependent]:
                    heapq.heappush(self.ready, self._priority[dependent])

    def remove_dependents(self, key: CacheKey) -> list[CacheKey]:
        """Remove and return all tasks that transitively depend on the failed task `key`."""
        removed_keys = [key]
        for parent in removed_keys:
            for dependent in self.dependents.get(parent, ()):
                if self.pending_parent_counts.pop(dependent, None) is not None:
                    removed_keys.append(dependent)
        return removed_keys[1:]

"""Local execution backends: worker processes or the current process."""

import logging
import random
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from queue import LifoQueue
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bench.engine.caching.cache import Cache
from bench.engine.execution import fork_server, worker_main
from bench.engine.execution.execute import TaskFailure, execute_task
from bench.engine.execution.worker import Worker
from bench.engine.tasks.base import Task, TaskInputs
from bench.tracking import IN_PROCESS_DEPENDENCY, LocalModule, restore_imports

MAX_PRELOADED_WORKERS = 8
HASH_RANDOMIZATION_WARNING = (
    "A plugin is running without workers, in a Python process with hash randomization. If it "
    "iterates over a set of strings, its results may differ from a worker's, so workers will not "
    "reuse them. Start Python with PYTHONHASHSEED=0 to disable the randomization."
)

_log = logging.getLogger("bench")


class Backend:
    """Base class of task executors. A task's result is cached before its future completes."""

    @property
    def worker_count(self) -> int:
        """The number of tasks that can run concurrently."""
        return 1

    @property
    def max_pending_tasks(self) -> int:
        """The maximum number of pending tasks, large enough that no worker is idle."""
        return 2 * self.worker_count

    def submit(self, key: str, task: Task) -> Future[TaskFailure | float]:
        """Schedule `task`, and return a future of its duration in seconds or its failure."""
        raise NotImplementedError

    def release_entry(self, key: str) -> None:
        """Signal that no remaining task reads the cache entry `key`."""

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        """Apply `function` to each of `items`, and return the results in order."""
        return map(function, items)

    def preload_module(self, module_name: str) -> None:
        """Import `module_name` in the background, for a later call of `map`."""

    def close(self) -> None:
        """Release the resources of the backend."""
        pass


class InProcessBackend(Backend):
    """A backend for debugging, without timeouts or crash isolation."""

    def __init__(self, cache: Cache) -> None:
        import sklearn.base  # noqa: F401  Thread limits apply only to loaded libraries.

        self._inputs = TaskInputs(cache)
        self._exit_stack = ExitStack()
        self._exit_stack.enter_context(threadpool_limits(1))
        self._exit_stack.callback(np.random.set_state, np.random.get_state())
        self._exit_stack.callback(random.setstate, random.getstate())
        self._exit_stack.enter_context(restore_imports())
        self._has_warned = False

    @property
    def max_pending_tasks(self) -> int:
        """One, since tasks run synchronously."""
        return 1

    def submit(self, key: str, task: Task) -> Future[TaskFailure | float]:
        """Run `task` immediately and return a completed future."""
        future: Future[TaskFailure | float] = Future()
        future.set_result(result := execute_task(key, task, self._inputs))
        if (
            sys.flags.hash_randomization
            and not self._has_warned
            and not isinstance(result, TaskFailure)
        ):
            dependencies = self._inputs.cache.read_record(key).dependencies
            self._has_warned = IN_PROCESS_DEPENDENCY in dependencies
            if self._has_warned:
                _log.warning(HASH_RANDOMIZATION_WARNING)
        return future

    def close(self) -> None:
        """Restore the thread limits, the global random states and the imported modules."""
        self._exit_stack.close()


class ProcessPoolBackend(Backend):
    """A backend that runs tasks in a pool of worker processes."""

    def __init__(
        self, cache: Cache, modules: Sequence[LocalModule], timeout: float, jobs: int
    ) -> None:
        self._workers = [Worker(cache.directory, modules, timeout) for _ in range(jobs)]
        self._idle_workers: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle_workers.put(worker)
        self._threads = ThreadPoolExecutor(jobs)
        self._has_outdated_forks = False
        # The libraries are imported during planning. Further workers start on demand.
        if not fork_server.start_server():
            self._threads.submit(self._call_on_idle_worker, Worker.ensure_initialized)

    @property
    def worker_count(self) -> int:
        """The size of the pool."""
        return len(self._workers)

    def submit(self, key: str, task: Task) -> Future[TaskFailure | float]:
        """Schedule `task` on the next idle worker."""
        return self._threads.submit(self._call_on_idle_worker, Worker.run_task, key, task)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        """Apply `function` to each of `items` in the worker processes, which must be idle."""
        if self._has_outdated_forks:
            self._has_outdated_forks = False
            for worker in self._workers:
                worker.discard_process()
        return self._threads.map(
            lambda item: self._call_on_idle_worker(Worker.call_function, function, item), items
        )

    def preload_module(self, module_name: str) -> None:
        """Import `module_name` once in the fork server, or else in several workers."""
        self._has_outdated_forks = fork_server.preload_module(module_name)
        if self._has_outdated_forks:
            return
        # Reserve one core for this process, which is busy during the imports.
        for _ in self._workers[1:MAX_PRELOADED_WORKERS]:
            self._threads.submit(
                self._call_on_idle_worker,
                Worker.call_function,
                worker_main.preload_module,
                module_name,
            )

    def close(self) -> None:
        """Kill all workers and cancel pending tasks."""
        for worker in self._workers:
            worker.terminate_process()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _call_on_idle_worker(self, method: Callable[..., Any], *arguments: Any) -> Any:
        worker = self._idle_workers.get()
        try:
            return method(worker, *arguments)
        finally:
            self._idle_workers.put(worker)

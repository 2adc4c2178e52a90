"""Task execution on dask.distributed. Workers need scratch space but no shared file system."""

import pickle
import time
import uuid
import warnings
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import distributed

from bench.engine.caching.cache import Cache
from bench.engine.caching.fingerprint import Fingerprinter
from bench.engine.execution import dask_worker
from bench.engine.execution.backends import Backend
from bench.engine.execution.execute import TaskFailure
from bench.engine.tasks.base import Task
from bench.errors import InputError, RunError
from bench.tracking import LocalModule

MAX_PENDING_TASKS = 2048
CONNECT_TIMEOUT_SECONDS = 10
WORKER_COUNT_TTL_SECONDS = 2
PENDING_TASKS_PER_WORKER = 4
EXTRA_PENDING_TASKS = 16


class DaskBackend(Backend):
    """A backend that runs tasks on a Dask cluster."""

    def __init__(
        self,
        scheduler: Any,
        cache: Cache,
        local_code: Sequence[LocalModule],
        timeout: float,
        fingerprinter: Fingerprinter,
    ) -> None:
        self._cache = cache
        self._job = dask_worker.Job(
            uuid.uuid4().hex,
            local_code,
            timeout,
            fingerprinter.versions,
            fingerprinter.source_digests,
        )
        self._owns_client = isinstance(scheduler, str)
        self._client = _connect_client(scheduler) if self._owns_client else scheduler
        self._uploaded_entries: dict[str, distributed.Future] = {}
        self._pending: set[distributed.Future] = set()
        self._threads = ThreadPoolExecutor(MAX_PENDING_TASKS)
        self._cached_worker_count = (0.0, 1)
        try:
            self._client.run(dask_worker.validate_versions, self._job)
            # Unlike a scattered value, a task's result is restored when its worker is lost.
            self._shared_job = self._client.submit(
                bytes, pickle.dumps(self._job), key=f"job-{self._job.id}"
            )
        except Exception as error:
            self._close_client()
            hint = "" if isinstance(error, RunError) else " Is augbench installed on the workers?"
            raise InputError(f"the cluster cannot be used: {error}{hint}") from None

    @property
    def worker_count(self) -> int:
        """The cluster's thread count, refreshed periodically."""
        if time.monotonic() - self._cached_worker_count[0] > WORKER_COUNT_TTL_SECONDS:
            self._cached_worker_count = (
                time.monotonic(),
                max(sum(self._client.nthreads().values()), 1),
            )
        return self._cached_worker_count[1]

    @property
    def max_pending_tasks(self) -> int:
        """The maximum number of pending tasks, which is larger to hide network latency."""
        return min(
            PENDING_TASKS_PER_WORKER * self.worker_count + EXTRA_PENDING_TASKS, MAX_PENDING_TASKS
        )

    def submit(self, key: str, task: Task) -> Future[TaskFailure | float]:
        """Send `task` and its input entries to the cluster."""
        entries = {str(name): self._upload_entry(name) for name in task.input_keys}
        name = f"{task.step}-{uuid.uuid4().hex}"
        remote_future = self._client.submit(
            dask_worker.run_task, self._shared_job, str(key), pickle.dumps(task), entries, key=name
        )
        self._pending.add(remote_future)
        return self._threads.submit(self._receive_result, key, remote_future)

    def release_entry(self, key: str) -> None:
        """Let the cluster free its copy of the entry `key`."""
        self._uploaded_entries.pop(key, None)

    def close(self) -> None:
        """Cancel pending tasks, delete the job's data from the workers and disconnect."""
        try:
            self._client.cancel(list(self._pending.copy()))
            self._uploaded_entries.clear()
            self._client.run(dask_worker.stop_job, self._job.id, on_error="ignore")
        except OSError, RuntimeError:
            pass  # The scheduler has exited, and its workers exit with it.
        finally:
            self._close_client()
            self._threads.shutdown(cancel_futures=True)

    def _upload_entry(self, key: str) -> distributed.Future:
        if key not in self._uploaded_entries:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                name = f"entry-{uuid.uuid4().hex}"
                self._uploaded_entries[key] = self._client.submit(
                    bytes, self._cache.read_entry_bytes(key), key=name
                )
        return self._uploaded_entries[key]

    def _receive_result(self, key: str, remote_future: distributed.Future) -> TaskFailure | float:
        try:
            result, entry = remote_future.result()
        except distributed.KilledWorker:
            return TaskFailure(
                "crashed", "Several cluster workers were lost while running the task."
            )
        except RunError:
            raise
        except Exception as error:
            raise RunError(f"the cluster failed: {error!r}. Finished work is kept.") from error
        finally:
            self._pending.discard(remote_future)
        if entry is not None:
            self._cache.write_entry_bytes(key, entry)
        return result

    def _close_client(self) -> None:
        if self._owns_client:
            self._client.close()


def _connect_client(address: str) -> distributed.Client:
    try:
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

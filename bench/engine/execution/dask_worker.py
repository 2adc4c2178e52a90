"""Task execution on a Dask worker, in a child process that can be killed."""

import pickle
import platform
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import distributed

from bench.engine.caching.cache import Cache
from bench.engine.caching.devices import JAX_DEVICE_KEY, detect_jax_device
from bench.engine.execution.execute import TaskFailure
from bench.engine.execution.worker import Worker
from bench.errors import RunError
from bench.tracking import LocalModule, compute_source_digest

MAX_REPORTED_DIFFERENCES = 5


@dataclass(frozen=True)
class Job:
    """The configuration of a run that every Dask worker needs."""

    id: str
    local_code: Sequence[LocalModule]
    timeout: float
    versions: dict[str, str]
    source_digests: dict[str, str]


class _JobState:
    """One run's scratch cache and child processes on this Dask worker."""

    def __init__(self, job: Job) -> None:
        validate_versions(job)
        self.job = job
        scratch = tempfile.mkdtemp(prefix="bench-", dir=distributed.get_worker().local_directory)
        self.cache = Cache(Path(scratch))
        self.cache.create_directories()
        self.stored_keys: set[str] = set()
        self.workers: dict[int, Worker] = {}

    def get_thread_worker(self) -> Worker:
        """Return the child process handle of the calling thread."""
        new_worker = Worker(self.cache.directory, self.job.local_code, self.job.timeout)
        return self.workers.setdefault(threading.get_ident(), new_worker)


_lock = threading.Lock()
_job_states: dict[str, _JobState] = {}
_stopped_job_ids: set[str] = set()


def run_task(
    pickled_job: bytes, key: str, pickled_task: bytes, entries: dict[str, bytes]
) -> tuple[TaskFailure | float, bytes | None]:
    """Run a task and return its result and, unless it failed, its cache entry."""
    job: Job = pickle.loads(pickled_job)
    with _lock:
        if job.id in _stopped_job_ids:
            raise RunError("the run was stopped.")
        if job.id not in _job_states:
            _job_states[job.id] = _JobState(job)
        job_state = _job_states[job.id]
        for entry_key in entries.keys() - job_state.stored_keys:
            job_state.cache.write_entry_bytes(entry_key, entries[entry_key])
            job_state.stored_keys.add(entry_key)
        worker = job_state.get_thread_worker()
    result = worker.run_task(key, pickle.loads(pickled_task))
    return result, None if isinstance(result, TaskFailure) else job_state.cache.read_entry_bytes(
        key
    )


def stop_job(job_id: str) -> None:
    """Stop the job's child processes and delete its patient data from this machine."""
    with _lock:
        _stopped_job_ids.add(job_id)
        job_state = _job_states.pop(job_id, None)
    if job_state:
        for worker in job_state.workers.values():
            worker.close()
        shutil.rmtree(job_state.cache.directory, ignore_errors=True)


def validate_versions(job: Job) -> None:
    """Raise `RunError` if a library version or source digest differs from the client's.

    Cache keys identify the client's code, so results of other code would be mislabeled.
    """
    differences = [
        f"{name} is {actual} there and {expected} here"
        for name, expected in job.versions.items()
        if (actual := _get_installed_version(name)) != expected
    ]
    differences += [
        f"the code of {name} differs or is missing"
        for name, expected in job.source_digests.items()
        if compute_source_digest(name) != expected
    ]
    if differences:
        summary = "; ".join(differences[:MAX_REPORTED_DIFFERENCES])
        raise RunError(f"a worker's versions differ from the client's: {summary}.")


def _get_installed_version(name: str) -> str:
    if name == JAX_DEVICE_KEY:
        return detect_jax_device()
    try:
        return platform.python_version() if name == "python" else version(name)
    except PackageNotFoundError:
        return "missing"

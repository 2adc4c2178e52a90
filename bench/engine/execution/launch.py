"""Construction of execution backends."""

from importlib.util import find_spec
from typing import Any

from bench.components.install_hints import INSTALL_COMMANDS
from bench.engine.caching.cache import Cache
from bench.engine.caching.fingerprint import Fingerprinter
from bench.engine.execution.backends import Backend, InProcessBackend, ProcessPoolBackend
from bench.errors import InputError
from bench.process_settings import validate_job_count
from bench.suite.experiment import Experiment


def create_local_backend(experiment: Experiment, cache: Cache, jobs: int | None) -> Backend:
    """Return a backend with `jobs` workers: one for each core if None, in-process if 0."""
    validate_job_count(jobs)
    if jobs is None:
        from joblib import cpu_count  # It honours affinity and container limits.

        jobs = cpu_count()
    if jobs == 0:
        return InProcessBackend(cache)
    return ProcessPoolBackend(cache, experiment.local_modules, experiment.suite.timeout, jobs)


def create_cluster_backend(
    experiment: Experiment, cache: Cache, scheduler: Any, fingerprinter: Fingerprinter
) -> Backend:
    """Return a Dask backend for `scheduler`, an address or a `distributed.Client`."""
    if find_spec("distributed") is None:
        raise InputError(f"a cluster needs Dask: {INSTALL_COMMANDS['distributed']}")
    from bench.engine.execution.cluster import DaskBackend

    return DaskBackend(
        scheduler, cache, experiment.local_modules, experiment.suite.timeout, fingerprinter
    )

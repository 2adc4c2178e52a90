"""Settings of the Python process: garbage collection, environment and address space."""

import gc
import os
import sys

from bench.errors import InputError

# There is one worker per core. Floating-point sums are reproducible only with equal thread counts,
# and the iteration order of a set of strings only with equal hash seeds.
WORKER_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}

MAX_JOBS = 1024

# Below this limit the libraries do not load, and OpenBLAS retries indefinitely without an error.
MIN_ADDRESS_SPACE_KB = 1_000_000

# Arrow's own allocator reserves a gigabyte at once, and each further thread 64 MB or more.
_LOW_MEMORY_ENVIRONMENT = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
}
_M_ARENA_MAX = -8
_GC_ALLOCATION_THRESHOLD = 50_000


def validate_job_count(jobs: int | None) -> None:
    """Raise `InputError` unless `jobs` is None or a possible number of worker processes."""
    if jobs is not None and not 0 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 0 to {MAX_JOBS}, not {jobs}.")


def reduce_gc_frequency() -> None:
    """Raise the garbage collector's threshold.

    At the default threshold, collection takes a fifth of import time and more of plotting time.
    """
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)


def restart_with_worker_environment() -> None:
    """Re-execute this command with `WORKER_ENVIRONMENT`, which is read only at startup."""
    # exec would detach a debugger, and Windows cannot replace a process.
    needs_restart = not WORKER_ENVIRONMENT.items() <= os.environ.items()
    if needs_restart and os.name == "posix" and not sys.gettrace():
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | WORKER_ENVIRONMENT)


def limit_memory_reservation() -> None:
    """Under `ulimit -v`, keep libraries from reserving the entire address space.

    Call this before importing them: they read these variables at load time.
    """
    if _get_address_space_limit_kb() is None:
        return
    import ctypes

    for name, value in _LOW_MEMORY_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)  # The C library has read its variable already.


def validate_address_space() -> None:
    """Raise `InputError` if `ulimit -v` is below `MIN_ADDRESS_SPACE_KB`."""
    if (limit_kb := _get_address_space_limit_kb()) is not None and limit_kb < MIN_ADDRESS_SPACE_KB:
        raise InputError(
            f"memory is limited to {limit_kb:,} KB (`ulimit -v`), and augbench needs at least "
            f"{MIN_ADDRESS_SPACE_KB:,} KB. Raise the limit."
        )


def _get_address_space_limit_kb() -> int | None:
    if sys.platform != "linux":
        return None
    import resource

    limit_bytes = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit_bytes == resource.RLIM_INFINITY else limit_bytes // 1024

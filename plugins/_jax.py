"""Process-wide JAX settings. Call `configure_jax()` at the start of every fit that uses JAX."""

import os
from functools import cache
from typing import Any

import bench

_CPU_COMPILER_OPTIONS = {
    "xla_cpu_parallel_codegen_split_count": 1,  # One thread.
    "xla_cpu_copy_insertion_use_region_analysis": True,  # Weights are updated without a copy.
    # Eigen's matrix products, on the calling thread, are faster than YNNPACK's at these sizes.
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_multi_thread_eigen": False,
}
_GPU_COMPILER_OPTIONS = {
    # Otherwise atomic additions and kernels chosen by timing give each process other results.
    "xla_gpu_deterministic_ops": True,
}

_configured_cache_directory: str | None = None


def configure_jax() -> None:
    """Limit JAX to one core, disable GPU preallocation and enable the compilation cache.

    Settings that the user has already made take precedence.
    """
    # XLA sizes its thread pool from this when it first computes; no XLA flag does the same.
    os.environ.setdefault("PJRT_NPROC", "1")
    # By default the first worker preallocates 75% of the GPU memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    _configure_compilation_cache()


@cache
def select_compiler_options() -> dict[str, Any]:
    """Return the XLA options for the default device, without those that this XLA does not know.

    This starts JAX's backend, so call `configure_jax()` first.
    """
    import jax

    is_cpu = jax.default_backend() == "cpu"
    options = _CPU_COMPILER_OPTIONS if is_cpu else _GPU_COMPILER_OPTIONS
    if _can_compile(options):
        return options
    return {name: value for name, value in options.items() if _can_compile({name: value})}


def _can_compile(options: dict[str, Any]) -> bool:
    import jax

    try:
        jax.jit(lambda: (), compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _configure_compilation_cache() -> None:
    global _configured_cache_directory
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    scratch_directory = bench.get_scratch_directory()
    requested_directory = None if scratch_directory is None else str(scratch_directory / "jax")
    current_directory = jax.config.values["jax_compilation_cache_dir"]
    if (
        current_directory == _configured_cache_directory
        and current_directory != requested_directory
    ):
        jax.config.update("jax_compilation_cache_dir", requested_directory)
        compilation_cache.reset_cache()  # JAX otherwise retains the first cache directory.
        _configured_cache_directory = requested_directory

"""Measurement of a command's time and memory, from process start to exit."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SINGLE_THREAD_ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class ResourceUsage(NamedTuple):
    wall_seconds: float
    main_mb: float
    worker_mb: float
    """The peak resident memory of the command's own process, and of its largest child."""
    cpu_seconds: float
    """User and system time, of the command and all its processes."""


def measure_command(
    *command: object, cwd: Path, expected_status: int = 0, sample_memory: bool = False
) -> ResourceUsage:
    """Run the Python interpreter with the arguments `command` and return its resource usage."""
    start_time = time.perf_counter()
    main_peak_bytes = 0
    worker_peak_bytes = 0
    initial_cpu_seconds = _get_child_cpu_seconds()
    with (cwd / "output.txt").open("w") as log:
        arguments = [sys.executable, *map(str, command)]
        process = subprocess.Popen(
            arguments, cwd=cwd, env=SINGLE_THREAD_ENVIRONMENT, stdout=log, stderr=log
        )
        while sample_memory and process.poll() is None:
            with suppress(psutil.Error):
                monitored_process = psutil.Process(process.pid)
                main_peak_bytes = max(main_peak_bytes, monitored_process.memory_info().rss)
                worker_peak_bytes = max(
                    [
                        worker_peak_bytes,
                        *(
                            child.memory_info().rss
                            for child in monitored_process.children(recursive=True)
                        ),
                    ]
                )
            time.sleep(0.25)
    if process.wait() != expected_status:
        raise SystemExit(f"{command} failed:\n{(cwd / 'output.txt').read_text()}")
    cpu_seconds = _get_child_cpu_seconds() - initial_cpu_seconds
    return ResourceUsage(
        time.perf_counter() - start_time,
        main_peak_bytes / 1e6,
        worker_peak_bytes / 1e6,
        cpu_seconds,
    )


def _get_child_cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def run_suite(
    work_directory: Path, name: str, suite: dict, cache_name: str = "", **options: bool
) -> ResourceUsage:
    """Measure `bench run` on `suite`, with an empty cache unless an earlier run has filled it.

    The cache is named after `cache_name`, or after `name` by default.
    """
    suite_path = work_directory / f"{name}.yaml"
    if not suite_path.exists() or suite_path.read_text() != json.dumps(suite):
        suite_path.write_text(json.dumps(suite))
    arguments = ["run", f"{name}.yaml", "--cache", f"{cache_name or name}-cache", "--jobs", 2]
    return measure_command("-m", "bench", *arguments, cwd=work_directory, **options)

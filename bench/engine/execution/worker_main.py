"""The main loop of a worker process: read a call, execute it and send the result."""

import ctypes
import faulthandler
import gc
import importlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from bench.errors import RunError
from bench.process_settings import reduce_gc_frequency

_PR_SET_PDEATHSIG = 1
MIN_SECONDS_FOR_GARBAGE_COLLECTION = 1
PARENT_POLL_SECONDS = 1

_inputs: Any = None


def serve_requests(parent_pid: int) -> None:
    """Execute pickled calls from standard input until it closes or the parent exits."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    _bind_to_parent(parent_pid)
    reduce_gc_frequency()
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    faulthandler.enable(os.dup(2), all_threads=False)
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null_descriptor, descriptor)
    if hasattr(os, "register_at_fork"):
        # A plugin's forked children would keep the pipe open and mask the exit of this process.
        os.register_at_fork(after_in_child=lambda: os.dup2(null_descriptor, replies.fileno()))
    while requests.peek(1):
        message = pickle.load(requests)
        try:
            function, arguments = pickle.loads(message)
            reply = pickle.dumps((True, function(*arguments)))
        except RunError as error:
            reply = pickle.dumps((False, error))
        except Exception:
            reply = pickle.dumps((False, RuntimeError(f"in a worker:\n{traceback.format_exc()}")))
        replies.write(reply)
        replies.flush()


def initialize_worker(cache_directory: Path, modules: Iterable[Any]) -> None:
    """Open the cache and import common modules, so imports count toward no task's timeout."""
    import sklearn.base  # noqa: F401

    from bench.engine.caching.cache import Cache
    from bench.engine.tasks.base import TaskInputs
    from bench.tracking import install_modules

    global _inputs
    _inputs = TaskInputs(Cache(cache_directory))
    install_modules(modules)
    gc.freeze()


def run_task(key: str, task: Any) -> Any:
    """Execute `task` and return its duration in seconds or its failure."""
    from bench.engine.execution.execute import execute_task

    result = execute_task(key, task, _inputs)
    if not isinstance(result, float) or result > MIN_SECONDS_FOR_GARBAGE_COLLECTION:
        gc.collect()  # A long task may leave large arrays in reference cycles.
    return result


def preload_module(module_name: str) -> None:
    """Import `module_name` before it is needed."""
    importlib.import_module(module_name)


def _bind_to_parent(parent_pid: int) -> None:
    """Make this process exit when the process `parent_pid` exits."""
    if sys.platform == "linux":
        # The kernel's signal also terminates native code that blocks the monitor thread.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def wait_for_parent_exit() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent_pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_for_parent_exit, daemon=True).start()

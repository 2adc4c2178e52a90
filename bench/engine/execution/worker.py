"""A persistent child process that isolates hangs, crashes and kills.

It is a fork of `fork_server` or a plain subprocess: pool libraries lose every task when one worker
dies, miss an exit with status 0, or cannot start inside Dask's daemonic workers.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from bench.components import subprocess_guard
from bench.engine.execution import worker_main
from bench.engine.execution.execute import MAX_TRACEBACK_LENGTH, TaskFailure
from bench.engine.execution.fork_server import ForkedProcess, fork_worker
from bench.engine.tasks.base import Task
from bench.errors import RunError
from bench.process_settings import WORKER_ENVIRONMENT
from bench.tracking import LocalModule

_BOOTSTRAP_CODE = "import sys; sys.path[:] = sys.argv[2:]; from bench.engine.execution.worker_main import serve_requests; serve_requests(int(sys.argv[1]))"  # noqa: E501
EXIT_TIMEOUT_SECONDS = 5
GUARD_TIMEOUT_SECONDS = 10
POLL_SECONDS = 0.02


class WorkerDiedError(RunError):
    """An unexpected exit of a worker process."""

    def __init__(self, exit_description: str, output: str = "") -> None:
        super().__init__(f"a worker process {exit_description}. {output}".strip())
        self.exit_description = exit_description
        self.output = output


class Worker:
    """A handle to a child process that starts on demand and restarts after it dies."""

    def __init__(
        self, cache_directory: Path, local_code: Sequence[LocalModule], timeout: float
    ) -> None:
        self._initializer_arguments = (cache_directory, local_code)
        self._timeout = timeout
        self._process: ForkedProcess | subprocess.Popen[bytes] | None = None
        self._stderr_file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        self._is_initialized = False

    def run_task(self, key: str, task: Task) -> TaskFailure | float:
        """Run `task` with the timeout, and return its duration in seconds or its failure."""
        self.ensure_initialized()
        expired = threading.Event()

        def on_timeout() -> None:
            expired.set()
            self._kill_process_tree()

        timer = threading.Timer(self._timeout, on_timeout)
        timer.daemon = True
        timer.start()
        try:
            return self._send_request(worker_main.run_task, key, task)
        except WorkerDiedError as error:
            if expired.is_set():
                return TaskFailure("timeout", f"The task ran past `timeout`, {self._timeout:g} s.")
            return TaskFailure(
                "crashed", f"The task's process {error.exit_description}.", error.output
            )
        finally:
            timer.cancel()
            timer.join()

    def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(*arguments)`, evaluated in the child process without a timeout."""
        self._ensure_started()
        return self._send_request(function, *arguments)

    def ensure_initialized(self) -> None:
        """Start the process if necessary and prepare it to run tasks."""
        self._ensure_started()
        if not self._is_initialized:
            self._send_request(worker_main.initialize_worker, *self._initializer_arguments)
            self._is_initialized = True

    def _ensure_started(self) -> None:
        """Start the process, or restart one that died while idle, so no task is marked crashed."""
        with self._lock:
            if self._is_closed:
                raise RunError("the run was stopped.")
            if self._process and self._process.poll() is None:
                return
            self._close_streams()
            self._is_initialized = False
            self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = fork_worker(self._stderr_file) or subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP_CODE, str(os.getpid()), *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr_file,
                env=os.environ | WORKER_ENVIRONMENT,
            )

    def discard_process(self) -> None:
        """Kill the idle process, so that the next call starts a new one."""
        with self._lock:
            self._kill_process_tree()

    def terminate_process(self) -> None:
        """Kill the process, from any thread. Call `close` when no call is in progress."""
        with self._lock:
            self._is_closed = True
            self._kill_process_tree()

    def close(self) -> None:
        """Kill the process and close its streams."""
        self.terminate_process()
        self._close_streams()

    def _send_request(self, function: Callable[..., Any], *arguments: Any) -> Any:
        process = self._process
        stderr_file = self._stderr_file
        assert process and process.stdin and process.stdout and stderr_file
        try:
            pickle.dump(pickle.dumps((function, arguments)), process.stdin)
            process.stdin.flush()
            is_success, value = pickle.load(process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):
                process.wait(EXIT_TIMEOUT_SECONDS)
            self._kill_process_tree()
            stderr_file.seek(0)
            text = stderr_file.read(MAX_TRACEBACK_LENGTH).decode(errors="replace")
            raise WorkerDiedError(_describe_exit(process.wait()), text) from None
        if not is_success:
            raise value
        return value

    def _kill_process_tree(self) -> None:
        if (process := self._process) and process.poll() is None:
            with suppress(psutil.Error):
                descendants = psutil.Process(process.pid).children(recursive=True)
                guards = [descendant for descendant in descendants if _is_guard(descendant)]
                process.kill()
                for descendant in set(descendants) - set(guards):
                    with suppress(psutil.Error):
                        descendant.kill()
                # A guard deletes its subprocess's files after the worker exits, and then exits.
                _wait_for_exit(guards)
            process.wait()

    def _close_streams(self) -> None:
        if self._process and self._stderr_file:
            for file in (self._process.stdin, self._process.stdout, self._stderr_file):
                with suppress(OSError):
                    file.close()  # type: ignore[union-attr]


def _is_guard(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return subprocess_guard.__file__ in process.cmdline()[:3]
    return False


def _wait_for_exit(
    processes: list[psutil.Process], timeout_seconds: float = GUARD_TIMEOUT_SECONDS
) -> None:
    # psutil's wait never returns for an unreaped orphan, which is common in containers.
    deadline = time.monotonic() + timeout_seconds
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    if status == -9:
        return "was killed, most often for lack of memory"
    return f"died of signal {-status} ({signal.strsignal(-status)})"

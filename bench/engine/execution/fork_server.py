"""A process that imports the libraries once and forks workers, which then start in milliseconds.

The server runs no task and starts no thread, so a fork inherits neither a plugin's state nor a held
lock. One server serves all runs of its parent process. It exists only on Linux: Windows cannot
fork, and the system libraries of macOS do not survive a fork.
"""

import gc
import importlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from types import ModuleType
from typing import IO, Any, NoReturn

import psutil

from bench.process_settings import WORKER_ENVIRONMENT, reduce_gc_frequency

IS_SUPPORTED = sys.platform == "linux"
POLL_SECONDS = 0.002
MAX_MESSAGE_BYTES = 2**20

# What a default suite needs. A module that starts a thread at import must not be listed.
PRELOADED_MODULES = (
    "bench.engine.execution.worker_main",
    "bench.engine.execution.execute",
    "bench.engine.planning.fold_plan",
    "sklearn.linear_model",
    "sklearn.ensemble",
    "lightgbm",
)
# Arrow's allocator would start a thread when pandas is imported.
_SERVER_ENVIRONMENT = WORKER_ENVIRONMENT | {"JE_ARROW_MALLOC_CONF": "background_thread:false"}
# The interpreter and the dynamic linker read these at startup, so a fork cannot apply them.
_STARTUP_VARIABLE_PREFIXES = ("PYTHON", "LD_")
_BOOTSTRAP_CODE = "import sys; sys.path[:] = sys.argv[3:]; from bench.engine.execution.fork_server import serve_forks; serve_forks(int(sys.argv[1]), sys.argv[2].split())"  # noqa: E501

_server: ForkServer | None = None
_server_lock = threading.RLock()


class ForkServer:
    """A handle to a server process, which ends when the handle is discarded."""

    def __init__(self) -> None:
        self.configuration = _get_configuration()
        self._lock = threading.Lock()
        self._socket, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        arguments = [str(server_socket.fileno()), " ".join(PRELOADED_MODULES), *sys.path]
        with server_socket:
            process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP_CODE, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | _SERVER_ENVIRONMENT,
                pass_fds=[server_socket.fileno()],
            )
        self._stop = weakref.finalize(self, _stop_server, process, self._socket, os.getpid())

    def send_request(self, request: Any, descriptors: tuple[int, ...] = ()) -> Any:
        """Return the server's reply to `request`, which takes `descriptors` along.

        Raises:
            OSError: The server has exited.
        """
        with self._lock:
            try:
                socket.send_fds(self._socket, [pickle.dumps(request)], descriptors)
                if not (reply := self._socket.recv(MAX_MESSAGE_BYTES)):
                    raise ConnectionResetError("the fork server has exited")
            except BaseException:
                self._stop()  # A late reply would be taken for that of the next request.
                raise
        return pickle.loads(reply)


class ForkedProcess:
    """A child of the server, with the interface of `subprocess.Popen` that a worker needs."""

    def __init__(self, server: ForkServer, pid: int, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        self.pid = pid
        self.stdin = stdin
        self.stdout = stdout
        self._server = server
        self._status: int | None = None
        self._lock = threading.Lock()

    def poll(self) -> int | None:
        """Return the exit status, or None while the process runs."""
        with self._lock:
            if self._status is None:
                with suppress(psutil.Error):  # The server may be busy with an import.
                    if psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE:
                        return None
                try:
                    self._status = self._server.send_request(self.pid)
                except OSError:
                    self._status = -signal.SIGKILL  # A worker is killed when its parent exits.
            return self._status

    def wait(self, timeout: float = float("inf")) -> int:
        """Return the exit status, or raise `TimeoutExpired` after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while (status := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("worker", timeout)
            time.sleep(POLL_SECONDS)
        return status

    def kill(self) -> None:
        """Kill the process, unless it has exited."""
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def start_server() -> bool:
    """Start a server unless a suitable one is running, and return whether there is one."""
    global _server
    with _server_lock:
        if IS_SUPPORTED and not (_server and _server.configuration == _get_configuration()):
            _server = None
            with suppress(OSError):  # Workers then start as ordinary subprocesses.
                _server = ForkServer()
        return _server is not None


def preload_module(module_name: str) -> bool:
    """Let the server import `module_name` for later forks. Return whether there is a server."""
    with _server_lock, suppress(OSError):
        if _server:
            _server.send_request(module_name)
            return True
    return False


def fork_worker(stderr_file: IO[bytes]) -> ForkedProcess | None:
    """Return a new worker with this process's environment, or None if no server can fork one."""
    global _server
    with _server_lock:
        for _ in range(2):  # The first server may have exited or be outdated.
            start_server()
            if _server and (process := _request_fork(_server, stderr_file)):
                return process
            _server = None
    return None


def _request_fork(server: ForkServer, stderr_file: IO[bytes]) -> ForkedProcess | None:
    request_reader, request_writer = os.pipe()
    reply_reader, reply_writer = os.pipe()
    pid = None
    with suppress(OSError):
        pid = server.send_request(
            (os.getpid(), os.getcwd(), os.environ | WORKER_ENVIRONMENT),  # noqa: PTH109
            (request_reader, reply_writer, stderr_file.fileno()),
        )
    os.close(request_reader)
    os.close(reply_writer)
    if not pid:
        os.close(request_writer)
        os.close(reply_reader)
        return None
    return ForkedProcess(
        server, pid, os.fdopen(request_writer, "wb"), os.fdopen(reply_reader, "rb")
    )


def _get_configuration() -> object:
    """Return the settings of this process that a server fixes for its workers when it starts."""
    import resource

    return (
        os.getpid(),
        os.sched_getaffinity(0),
        [resource.getrlimit(limit) for limit in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE)],
        list(sys.path),
        {item for item in os.environ.items() if item[0].startswith(_STARTUP_VARIABLE_PREFIXES)},
    )


def _stop_server(
    process: subprocess.Popen[bytes], connection: socket.socket, owner_pid: int
) -> None:
    connection.close()
    if os.getpid() == owner_pid:  # A fork of the owner inherits the handle, but not the server.
        process.kill()
        process.wait()


def serve_forks(descriptor: int, module_names: list[str]) -> None:
    """Import `module_names`, then answer requests on the socket `descriptor` until it closes.

    A process ID is answered with that worker's exit status, and a module name starts an import.
    Any other request is answered with the ID of a new worker, or with None if a module's file has
    changed since the server imported it.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    reduce_gc_frequency()
    connection = socket.socket(fileno=descriptor)
    file_states: dict[str, int] = {}
    _import_modules(module_names, file_states)
    while True:
        message, descriptors, *_ = socket.recv_fds(connection, MAX_MESSAGE_BYTES, 3)
        if not message:
            os._exit(0)
        reply = None
        if isinstance(request := pickle.loads(message), int):
            pid, status = os.waitpid(request, os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if pid else None
        elif isinstance(request, tuple) and all(
            _get_change_time(path) == state for path, state in file_states.items()
        ):
            reply = os.fork()
            if not reply:
                connection.close()
                _run_worker(descriptors, *request)
        for received_descriptor in descriptors:
            os.close(received_descriptor)
        connection.send(pickle.dumps(reply))
        if isinstance(request, str):
            _import_modules([request], file_states)


def _import_modules(module_names: list[str], file_states: dict[str, int]) -> None:
    """Import `module_names`, and add the change time of each new module file to `file_states`."""
    for module_name in module_names:
        with suppress(Exception):  # A task that needs the module reports the error.
            importlib.import_module(module_name)
    paths = _list_module_paths() - file_states.keys()
    file_states |= {path: _get_change_time(path) for path in paths}
    gc.freeze()  # A collection in a worker would copy every page that holds an object.


def _run_worker(
    descriptors: list[int], client_pid: int, directory: str, environment: dict[str, str]
) -> NoReturn:
    from bench.engine.execution.worker_main import serve_requests

    for standard_descriptor, descriptor in enumerate(descriptors):
        os.dup2(descriptor, standard_descriptor)
        os.close(descriptor)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    importlib.invalidate_caches()
    serve_requests(client_pid)
    os._exit(0)


def _list_module_paths() -> set[str]:
    # Normal attribute access would load a lazy module.
    modules = [module for module in sys.modules.values() if isinstance(module, ModuleType)]
    namespaces = (object.__getattribute__(module, "__dict__") for module in modules)
    return {path for namespace in namespaces if (path := namespace.get("__file__"))}


def _get_change_time(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116
    except OSError:
        return 0

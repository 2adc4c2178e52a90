import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from bench.engine.execution import fork_server
from bench.engine.execution.worker import Worker, WorkerDiedError

pytestmark = pytest.mark.skipif(not fork_server.IS_SUPPORTED, reason="no fork server")


def evaluate_in_worker(expression):
    with closing(Worker(Path(), [], timeout=60)) as worker:
        return worker.call_function(eval, expression, {"__builtins__": {"load": __import__}})


def get_server_pid():
    return evaluate_in_worker("load('os').getppid()")


def test_server_is_shared_between_workers_and_has_one_thread():
    server_pid = get_server_pid()
    assert get_server_pid() == server_pid != os.getpid()
    assert psutil.Process(server_pid).num_threads() == 1


def test_worker_starts_with_preloaded_modules():
    assert {*fork_server.PRELOADED_MODULES} <= evaluate_in_worker("{*load('sys').modules}")


def test_worker_gets_current_directory_and_environment(tmp_path, monkeypatch):
    get_server_pid()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREE_DEPTH", "3")
    assert evaluate_in_worker(
        "load('os').getcwd(), load('os').getenv('TREE_DEPTH'), load('sys').flags.hash_randomization"
    ) == (str(tmp_path), "3", 0)


@pytest.mark.parametrize("is_forked", [True, False])
def test_worker_exit_status_is_reported_with_or_without_server(is_forked, monkeypatch):
    if not is_forked:
        monkeypatch.setattr(fork_server, "IS_SUPPORTED", False)
        monkeypatch.setattr(fork_server, "_server", None)
    assert (get_server_pid() != os.getpid()) == is_forked
    with pytest.raises(WorkerDiedError, match="exited with status 7"):
        evaluate_in_worker("load('os')._exit(7)")


def test_server_is_replaced_after_module_edit_or_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(fork_server, "_server", None)
    monkeypatch.setattr(fork_server, "PRELOADED_MODULES", ())
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    module_path = tmp_path / "library.py"
    module_path.write_text("import os; VERSION = 1; PID = os.getpid()")
    server_pid = get_server_pid()
    assert fork_server.preload_module("library")
    assert evaluate_in_worker("load('library').PID") == server_pid

    module_path.write_text("VERSION = 2")
    assert evaluate_in_worker("load('library').VERSION") == 2

    os.kill(server_pid := get_server_pid(), signal.SIGKILL)
    assert get_server_pid() not in (server_pid, os.getpid())

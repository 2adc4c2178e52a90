"""A guard process that owns a private directory and the programs that run in it.

A killed process cannot clean up after itself. The guard's stdin closes however its parent exits;
the guard then kills the programs and removes the directory. It runs as a script.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

LOG_FILE_NAME = "output.log"
KILL_TIMEOUT_SECONDS = 5
_PR_SET_CHILD_SUBREAPER = 36


def _serve_requests(parent_directory: str) -> None:
    for signal_name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, signal_name):
            signal.signal(getattr(signal, signal_name), lambda *_: sys.exit(1))
    if sys.platform == "linux":
        # Orphaned descendants are then reparented to this process, which can find and kill them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    directory = Path(tempfile.mkdtemp(prefix="bench-", dir=parent_directory))
    programs: list[subprocess.Popen[bytes]] = []
    try:
        _send_reply(directory=str(directory))
        for line in sys.stdin:
            try:
                programs.append(_start_program(directory, **json.loads(line)))
            except OSError as error:
                _send_reply(error=error.strerror)
            else:
                threading.Thread(
                    target=_report_exit_status, args=programs[-1:], daemon=True
                ).start()
    finally:
        try:
            _kill_process_tree(programs)
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def _start_program(directory: Path, command: list[str], cwd: str | None) -> subprocess.Popen[bytes]:
    with (directory / LOG_FILE_NAME).open("wb") as log_file:
        return subprocess.Popen(
            command,
            cwd=cwd or directory,
            env=os.environ | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(directory)),
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            start_new_session=True,
        )


def _report_exit_status(program: subprocess.Popen[bytes]) -> None:
    _send_reply(status=program.wait())


def _send_reply(**fields: Any) -> None:
    with suppress(OSError):
        os.write(1, json.dumps(fields).encode() + b"\n")


def _kill_process_tree(programs: list[subprocess.Popen[bytes]]) -> None:
    import psutil

    descendants = psutil.Process().children(recursive=True)
    for program in programs:
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(program.pid, signal.SIGKILL)
    while descendants:
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        _, survivors = psutil.wait_procs(descendants, timeout=KILL_TIMEOUT_SECONDS)
        descendants = [] if survivors else psutil.Process().children(recursive=True)


if __name__ == "__main__":
    sys.path[:] = sys.argv[2:]
    _serve_requests(sys.argv[1])

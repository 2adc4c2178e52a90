"""Execution of external programs on patient data, with cleanup of all processes and files."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.components import subprocess_guard
from bench.components.context import disable_result_reuse
from bench.errors import TaskError
from bench.tracking import record_subprocess

MAX_OUTPUT_BYTES = 4000


class ProgramError(TaskError):
    """An external program could not start or failed. Its output is attached as a note."""


class Workspace:
    """A private temporary directory, and programs that terminate when this process does."""

    def __init__(self, guard: subprocess.Popen[str]) -> None:
        self._guard = guard
        self.directory = Path(self._read_reply()["directory"])

    def run_program(self, command: Sequence[str], cwd: Path | None = None) -> None:
        """Run `command` without a shell and wait for it. Its temporary files go to `directory`.

        Raises:
            ProgramError: The program could not start, or exited with a nonzero status.
        """
        assert self._guard.stdin
        print(json.dumps({"command": [*command], "cwd": cwd and str(cwd)}), file=self._guard.stdin)
        self._guard.stdin.flush()
        reply = self._read_reply()
        if "error" in reply:
            raise ProgramError(f"cannot start {Path(command[0]).name}: {reply['error']}")
        if reply["status"]:
            error = ProgramError(f"{Path(command[0]).name} exited with status {reply['status']}")
            # The output may contain patient data, so it goes in the traceback, not the message.
            with (self.directory / subprocess_guard.LOG_FILE_NAME).open("rb") as log_file:
                log_file.seek(max(log_file.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES, 0))
                error.add_note(f"Its output ends:\n{log_file.read().decode(errors='replace')}")
            raise error

    def _read_reply(self) -> dict:
        assert self._guard.stdout
        if not (line := self._guard.stdout.readline()):
            raise ProgramError("the guard process that supervises the program exited unexpectedly")
        return json.loads(line)


@contextlib.contextmanager
def open_workspace(has_declared_inputs: bool = False) -> Iterator[Workspace]:
    """Yield a `Workspace` that is cleaned up when the block exits or this process dies.

    Args:
        has_declared_inputs: Whether the component's `Path` parameters cover every file that the
            programs read. Otherwise the task's result is not reused by a later run.
    """
    if not has_declared_inputs:
        record_subprocess()
        disable_result_reuse("a program declares no `files`, so what it read is unknown")
    guard = subprocess.Popen(
        [sys.executable, "-I", subprocess_guard.__file__, tempfile.gettempdir(), *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # The guard must survive a signal to the run's process group.
    )
    with guard:  # Exiting closes the guard's stdin, which triggers cleanup, and waits for it.
        yield Workspace(guard)

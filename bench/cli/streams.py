"""Wrappers for standard output, standard error and logging."""

import errno
import io
import logging
from typing import Any, TextIO

from bench.text import sanitize_text


class PrintableFormatter(logging.Formatter):
    """A log formatter that sanitizes unprintable characters."""

    def format(self, record: logging.LogRecord) -> str:
        """Format `record` as text that is safe to print to a terminal."""
        return sanitize_text(super().format(record))


class _BrokenPipeTolerantFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows reports a closed pipe as an invalid argument.
            if not isinstance(error, BrokenPipeError) and error.errno != errno.EINVAL:
                raise
            return len(data)


def wrap_broken_pipe(stream: TextIO) -> TextIO:
    """Wrap `stream` to discard output after its reader, such as `head`, closes the pipe."""
    if not isinstance(stream, io.TextIOWrapper) or stream.isatty():
        return stream
    pipe = io.BufferedWriter(_BrokenPipeTolerantFile(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)

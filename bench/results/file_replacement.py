"""Replacement of output files that is undone on failure and never destroys an input."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench.errors import InputError


def validate_not_input(
    output_paths: Iterable[Path], input_paths: Collection[Path], advice: str
) -> None:
    """Raise `InputError`, ending with `advice`, if an existing output path is an input.

    Paths are compared by file identity, so links and letter case do not hide an input.

    Args:
        output_paths: The files that would be replaced or deleted.
        input_paths: Input files, and directories whose files are all inputs.
        advice: The remedy, as a sentence.
    """
    input_identities = {_get_file_identity(path) for path in input_paths} - {None}
    for path in filter(Path.exists, output_paths):
        if input_identities.intersection(map(_get_file_identity, [path, *path.resolve().parents])):
            raise InputError(f"{path} is an input, so no output may replace it. {advice}")


def _get_file_identity(path: Path) -> tuple[int, int] | Path | None:
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    # Some network file systems report no inode numbers.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


@contextmanager
def rename_files(renames: Iterable[tuple[Path, Path]]) -> Iterator[None]:
    """Apply each (source, unused destination) rename, and undo all if one or the block fails."""
    with ExitStack() as rollback:
        for source, destination in renames:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.rename(destination)
            rollback.callback(destination.rename, source)
        yield
        rollback.pop_all()


def describe_write_error(error: OSError, replaced_paths: Iterable[Path]) -> str:
    """Return the cause of `error`, naming the file of `replaced_paths` that a program locks."""
    if isinstance(error, PermissionError) and (
        path := next(filter(_is_locked, replaced_paths), None)
    ):
        return f"{path.name} is open in another program, such as Word or Excel. Close it"
    return str(error.strerror or error)


def _is_locked(path: Path) -> bool:
    """Return whether `path` cannot be opened although its mode allows it, as on Windows."""
    try:
        if path.is_file() and os.access(path, os.R_OK | os.W_OK):
            path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False

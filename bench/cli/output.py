"""Printing and file writing, shared by the commands."""

import io
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from bench.errors import InputError
from bench.text import sanitize_text

if TYPE_CHECKING:
    import pandas as pd

FORCE_ADVICE = "Name another file, or add --force."


def print_text(text: str) -> None:
    """Print `text` without control characters."""
    print(sanitize_text(text))


def validate_output_path(output_path: Path, force: bool) -> None:
    """Raise `InputError` if `output_path` is not a CSV path, or exists without `force`."""
    if output_path.suffix.lower() != ".csv":
        raise InputError(f"the rows are written as CSV. Name the file {output_path.stem}.csv.")
    if not force:
        validate_path_unused(output_path, FORCE_ADVICE)


def validate_path_unused(path: Path, advice: str) -> None:
    """Raise `InputError`, ending with `advice`, if `path` exists."""
    if path.exists():
        raise InputError(f"{path} exists already. {advice}")


def encode_csv(rows: pd.DataFrame) -> bytes:
    """Return `rows` as the content of a CSV file."""
    from bench.results.serialization import write_csv

    write_csv(rows, buffer := io.BytesIO())
    return buffer.getvalue()


def write_files(contents: Mapping[Path, bytes | None], private_path: Path | None = None) -> None:
    """Replace all the files of one command, or none of them.

    Args:
        contents: The content of each path. None deletes the file.
        private_path: The file with patient data, which only its owner can read.

    Raises:
        InputError: A file cannot be written.
    """
    from bench.results.file_replacement import describe_write_error, rename_files

    token = secrets.token_hex(4)
    backups = []
    replacements = []
    temporary_paths = []
    try:
        for index, (path, content) in enumerate(contents.items()):
            target = path.resolve()
            if target.is_dir():
                raise InputError(f"cannot write {path}: it is a directory.")
            target.parent.mkdir(parents=True, exist_ok=True)
            old_path = target.with_name(f".bench-{token}-{index}.old")
            new_path = old_path.with_suffix(".new")
            if target.exists():
                backups.append((target, old_path))
            if content is not None:
                new_path.touch(0o600 if path == private_path else 0o666, exist_ok=False)
                temporary_paths.append(new_path)
                new_path.write_bytes(content)
                replacements.append((new_path, target))
        with rename_files(backups + replacements):
            temporary_paths += [old_path for _, old_path in backups]
    except OSError as error:
        cause = describe_write_error(error, contents)
        raise InputError(f"cannot write {next(iter(contents))}: {cause}.") from None
    finally:
        for path in temporary_paths:
            path.unlink(missing_ok=True)

"""Atomic replacement of a results directory: it contains either the old run or the new one."""

import itertools
import json
import logging
import os
import secrets
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from filelock import FileLock

from bench.errors import InputError, RunError
from bench.results.file_replacement import describe_write_error, rename_files, validate_not_input
from bench.results.generated_files import (
    find_unedited_files,
    list_files,
    read_checksums,
    write_manifest_json,
)
from bench.results.manifest import Manifest, ManifestHeader
from bench.results.serialization import (
    MANIFEST_FILE_NAME,
    read_manifest_header,
    read_manifest_json,
)

_REPORT_PATHS = ("report.html", "report.docx", "summary.md", "tables", "figures")
_PATIENT_DATA_DIRECTORIES = ("predictions", "tracebacks")
_FILE_MANAGER_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
_OUT_ADVICE = "Name another directory with --out."

_log = logging.getLogger("bench")


def validate_output_directory(directory: Path, input_paths: Collection[Path] = ()) -> None:
    """Raise `InputError` unless a run that reads `input_paths` can replace `directory`.

    The directory must be writable, and either empty or results whose files are no inputs.
    """
    recover_directory(directory)
    if directory.is_file():
        raise InputError(f"{directory} is a file. Name a directory with --out.")
    if directory.is_dir() and {path.name for path in directory.iterdir()} - _FILE_MANAGER_FILES:
        if not (directory / MANIFEST_FILE_NAME).exists():
            raise InputError(
                f"{directory} holds files that are not results. Name another with --out."
            )
        generated_files = [MANIFEST_FILE_NAME, *read_manifest_header(directory).files]
        validate_not_input((directory / name for name in generated_files), input_paths, _OUT_ADVICE)
    if os.path.ismount(directory.resolve()):
        raise InputError(
            f"{directory} is a mount point, so cannot be replaced. Name a subdirectory of it."
        )
    existing_parent = next(parent for parent in directory.resolve().parents if parent.exists())
    try:
        # Avoid `tempfile`: when Windows denies access, it retries other names for hours.
        (probe_directory := existing_parent / f".bench-{secrets.token_hex(8)}").mkdir()
        probe_directory.rmdir()
    except OSError as error:
        raise InputError(f"cannot write {directory}: {error.strerror}.") from None


def validate_no_full_run(directory: Path) -> None:
    """Raise `InputError` if `directory` has the results of a suite without `only`."""
    has_results = (directory / MANIFEST_FILE_NAME).exists()
    if has_results and not read_manifest_json(directory)["suite"].get("only"):
        raise InputError(
            f"{directory} has the results of a full run, which a subset would replace. "
            f"{_OUT_ADVICE}"
        )


def write_manifest(manifest: Manifest, directory: Path) -> Manifest:
    """Write `manifest` with the list of the files in `directory`, and return what was written."""
    manifest = manifest.model_copy(update={"files": list_files(directory)})
    write_manifest_json(json.loads(manifest.model_dump_json()), directory, {})
    return manifest


@contextmanager
def refresh_manifest(
    directory: Path, expected_checksums: dict[str, str], start_time: float
) -> Iterator[Manifest | None]:
    """Record a run that changes no result, and keep other runs out of `directory` in the block.

    Args:
        directory: The results directory.
        expected_checksums: The value of `read_checksums` after the previous run.
        start_time: The value of `time.perf_counter()` at the start of this run.

    Yields:
        The new manifest, or None if a generated file was edited, deleted or replaced.
    """
    directory = directory.resolve()
    with _open_staging_directory(directory) as staging_directory:
        if (
            find_unedited_files(directory) != expected_checksums.keys()
            or read_checksums(directory) != expected_checksums
        ):
            yield None
            return
        content = read_manifest_json(directory)
        content["created"] = datetime.now(UTC).isoformat(timespec="seconds")
        content["timings"]["wall_seconds"] = round(time.perf_counter() - start_time, 2)
        task_counts = content["tasks"]
        task_counts |= {"run": 0, "cached": task_counts["run"] + task_counts["cached"]}
        file_checksums = {name: expected_checksums[name] for name in content["files"]}
        write_manifest_json(content, staging_directory, file_checksums)
        (staging_directory / MANIFEST_FILE_NAME).replace(directory / MANIFEST_FILE_NAME)
        yield Manifest.model_validate(content)


def recover_directory(directory: Path) -> None:
    """Roll back a replacement that was killed between its two renames."""
    directory = directory.resolve()
    if not directory.exists() and _get_sibling_path(directory, "old").exists():
        with _create_lock(directory):
            if not directory.exists():
                _get_sibling_path(directory, "old").rename(directory)


@contextmanager
def replace_results_directory(directory: Path, input_paths: Collection[Path]) -> Iterator[Path]:
    """Yield an empty staging directory, which replaces `directory` if the block succeeds.

    The block must end with `write_manifest`. The user's files, and generated files that were
    edited, are carried over.
    """
    validate_output_directory(directory, input_paths)
    directory = directory.resolve()
    with _open_staging_directory(directory) as staging_directory:
        yield staging_directory
        old_directory = _get_sibling_path(directory, "old")
        new_names = {}
        if directory.exists():
            new_paths = [directory / name for name in list_files(staging_directory)]
            validate_not_input(new_paths, input_paths, _OUT_ADVICE)
            new_names = _preserve_user_files(directory, staging_directory)
            _copy_directory_modes(directory, staging_directory)
            _remove_directory(old_directory)
            directory.rename(old_directory)
        staging_directory.rename(directory)
        _remove_directory(old_directory)
    _log_renamed_files(new_names)


@contextmanager
def replace_report_files(directory: Path, manifest: Manifest) -> Iterator[Path]:
    """Yield a staging directory for a new report, then move its files into `directory`.

    Files move one at a time, so `directory` stays valid as a shell's working directory. If a move
    fails, the earlier ones are undone. A file that the user wrote or edited gets another name.

    Raises:
        RunError: If another run replaced `directory` during the block.
    """
    directory = directory.resolve()
    with _open_staging_directory(directory) as staging_directory:
        yield staging_directory
        if read_manifest_header(directory) != ManifestHeader(**dict(manifest)):
            raise RunError(f"another run replaced {directory} meanwhile.")
        new_files = list_files(staging_directory)
        old_files = {name for name in manifest.files if name.split("/")[0] in _REPORT_PATHS}
        replaced_files = {*old_files, *new_files}.intersection(list_files(directory))
        unedited_files = find_unedited_files(directory)
        new_names = _choose_new_names(replaced_files - unedited_files, directory, staging_directory)
        files = sorted({*manifest.files} - old_files | {*new_files})
        checksums = read_checksums(directory)
        write_manifest_json(
            read_manifest_json(directory) | {"files": files},
            staging_directory,
            {name: checksums[name] for name in checksums.keys() - replaced_files},
        )
        backup_directory = staging_directory / "replaced"
        renames = [
            (
                directory / name,
                directory / new_names[name] if name in new_names else backup_directory / name,
            )
            for name in sorted(replaced_files)
        ]
        renames += [(staging_directory / name, directory / name) for name in new_files]
        with rename_files(renames):
            (staging_directory / MANIFEST_FILE_NAME).replace(directory / MANIFEST_FILE_NAME)
    _log_renamed_files(new_names)


@contextmanager
def _open_staging_directory(directory: Path) -> Iterator[Path]:
    staging_directory = _get_sibling_path(directory, "new")
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with _create_lock(directory):
            _remove_directory(staging_directory)
            staging_directory.mkdir()
            try:
                yield staging_directory
            finally:
                _remove_directory(staging_directory)
                if not directory.exists():
                    with suppress(FileNotFoundError):
                        _get_sibling_path(directory, "old").rename(directory)
    except OSError as error:
        raise RunError(
            f"cannot write {directory}: {describe_write_error(error, directory.rglob('*'))}. "
            "The directory is unchanged, and finished tasks are cached; run again to resume."
        ) from error


def _choose_new_names(names: Collection[str], *directories: Path) -> dict[str, str]:
    """Map each relative path to one such as report.kept.docx that no directory contains."""
    new_names = {}
    for name in sorted(names):
        path = PurePosixPath(name)
        candidates = (
            str(path.with_stem(f"{path.stem}.kept{'' if number == 1 else -number}"))
            for number in itertools.count(1)
        )
        new_names[name] = next(
            candidate
            for candidate in candidates
            if not any(os.path.lexists(directory / candidate) for directory in directories)
        )
    return new_names


def _log_renamed_files(new_names: dict[str, str]) -> None:
    for name, new_name in new_names.items():
        _log.warning("Your version of %s is now %s.", name, new_name)


def _preserve_user_files(old_directory: Path, staging_directory: Path) -> dict[str, str]:
    """Link the files that the user wrote or edited, and return the names that had to change."""
    user_files = set(list_files(old_directory)) - find_unedited_files(old_directory)
    has_manifest = (old_directory / MANIFEST_FILE_NAME).exists()
    generated_files = set(read_manifest_header(old_directory).files if has_manifest else ())
    # An edited file is renamed even if nothing replaces it: it is no result of the new run.
    new_names = _choose_new_names(
        [
            name
            for name in user_files
            if name in generated_files or (staging_directory / name).exists()
        ],
        old_directory,
        staging_directory,
    )
    for relative_path in user_files:
        target = staging_directory / new_names.get(relative_path, relative_path)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            # A hard link keeps the inode, so a program that has the file open can keep writing.
            os.link(old_directory / relative_path, target, follow_symlinks=False)
        except OSError, NotImplementedError:
            shutil.copy2(old_directory / relative_path, target, follow_symlinks=False)
    # A git repository in this directory would be broken without its empty directories.
    for path in old_directory.rglob("*"):
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            (staging_directory / path.relative_to(old_directory)).mkdir(parents=True, exist_ok=True)
    return new_names


def _copy_directory_modes(old_directory: Path, staging_directory: Path) -> None:
    for path in _list_directories(old_directory):
        relative_path = path.relative_to(old_directory)
        if (
            staging_directory / relative_path
        ).is_dir() and relative_path.as_posix() not in _PATIENT_DATA_DIRECTORIES:
            shutil.copymode(path, staging_directory / relative_path)


def _remove_directory(directory: Path) -> None:
    """Remove `directory` recursively, including read-only subdirectories."""
    for path in _list_directories(directory):
        with suppress(OSError):
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
    shutil.rmtree(directory, ignore_errors=True)


def _list_directories(directory: Path) -> list[Path]:
    """Return `directory` and its subdirectories, without following symbolic links."""
    return [Path(parent) for parent, _, _ in os.walk(directory)]


def _create_lock(directory: Path) -> FileLock:
    return FileLock(_get_sibling_path(directory, "lock"))


def _get_sibling_path(directory: Path, purpose: str) -> Path:
    return directory.with_name(f".{directory.name}.bench-{purpose}")

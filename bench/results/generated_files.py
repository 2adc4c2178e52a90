"""The manifest's record of the files that a run wrote, which tells them from the user's."""

import hashlib
import json
from pathlib import Path
from typing import Any

from bench.results.serialization import MANIFEST_FILE_NAME, read_manifest_json

# FAT file systems round modification times to 2 seconds.
MAX_TIMESTAMP_ERROR_SECONDS = 2
_EDITED_CHECKSUM = "edited"


def list_files(directory: Path) -> list[str]:
    """Return the sorted relative paths of the files and symbolic links under `directory`."""
    paths = (path for path in directory.rglob("*") if path.is_symlink() or path.is_file())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def find_unedited_files(directory: Path) -> set[str]:
    """Return the relative paths of the files that a run wrote and nobody has changed since."""
    if not (directory / MANIFEST_FILE_NAME).exists():
        return set()
    return {
        name
        for name, checksum in read_checksums(directory).items()
        if checksum == _compute_checksum(directory, name)
    }


def read_checksums(directory: Path) -> dict[str, str]:
    """Return the checksum that each generated file in `directory` had when it was written.

    Formats 1 and 2 store none. There a file counts as edited if it is newer than the manifest. The
    Word report always does, since copying a directory resets its modification times.
    """
    content = read_manifest_json(directory)
    names = {MANIFEST_FILE_NAME, *content.get("files", ())}.intersection(list_files(directory))
    if "checksums" in content:
        return {name: content["checksums"].get(name, _EDITED_CHECKSUM) for name in names}
    latest_time = (directory / MANIFEST_FILE_NAME).stat().st_mtime + MAX_TIMESTAMP_ERROR_SECONDS
    return {
        name: _EDITED_CHECKSUM
        if name == "report.docx" or (directory / name).lstat().st_mtime > latest_time
        else _compute_checksum(directory, name)
        for name in names
    }


def write_manifest_json(
    content: dict[str, Any], directory: Path, existing_checksums: dict[str, str]
) -> None:
    """Write the manifest `content` to `directory`, with the checksum of each generated file.

    Args:
        content: The manifest, whose `files` are the generated files.
        directory: The directory that holds the new files.
        existing_checksums: The checksums of the generated files that are not in `directory`, and
            the manifest's own if its edits are carried over.
    """
    checksums = {name: _compute_checksum(directory, name) for name in list_files(directory)}
    checksums[MANIFEST_FILE_NAME] = _compute_manifest_checksum(content)
    content = content | {"checksums": dict(sorted((checksums | existing_checksums).items()))}
    text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
    (directory / MANIFEST_FILE_NAME).write_text(text, "utf-8")


def _compute_checksum(directory: Path, name: str) -> str:
    if name == MANIFEST_FILE_NAME:
        return _compute_manifest_checksum(read_manifest_json(directory))
    if (path := directory / name).is_symlink():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compute_manifest_checksum(content: dict[str, Any]) -> str:
    """Return a checksum without the keys that `bench report` rewrites."""
    stable_content = content | {"files": None, "checksums": None}
    return hashlib.sha256(json.dumps(stable_content, sort_keys=True).encode()).hexdigest()

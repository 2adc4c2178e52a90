"""The on-disk cache of task results. It contains patient data, so only its owner can read it."""

import hashlib
import io
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from bench.errors import InputError, RunError
from bench.tracking import Dependency

_CHECKSUM_BYTES = 32
_CACHEDIR_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# A cache made by augbench.\n"


@dataclass(frozen=True)
class TaskRecord:
    """The metadata of a finished task, readable without unpickling its value."""

    seconds: float = 0.0
    recorded_settings: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    summary: Any = None
    skip_reason: str = ""
    """The reason that the combination is not applicable. The value is then None."""
    warning_sources: dict[str, str] = field(default_factory=dict)
    """The category of each third-party warning, whose message may contain patient data."""
    dependencies: frozenset[Dependency] = frozenset()
    """Resources outside the cache key that this task or its inputs loaded."""


class EntryHeader(NamedTuple):
    """What identifies the content of an entry, and what its validity depends on."""

    checksum: bytes
    dependencies: frozenset[Dependency]


@dataclass(frozen=True)
class Cache:
    """A directory of checksummed entries, each a task record and a value, by content key."""

    directory: Path
    checked_keys: set[str] = field(default_factory=set, compare=False, repr=False)
    """The keys of the tasks that were required through this object."""
    _loaded_dependencies: dict[str, frozenset[Dependency]] = field(
        default_factory=dict, compare=False, repr=False
    )

    @property
    def scratch_directory(self) -> Path:
        """The directory for temporary files."""
        return self.directory / "scratch"

    def validate_directory(self) -> None:
        """Raise `InputError` unless the directory is absent, empty or an augbench cache."""
        # A concurrent run may be creating the cache, in which case its tag is still empty.
        is_unused = not self.directory.is_file() and all(
            path.name == "CACHEDIR.TAG" and not path.stat().st_size
            for path in self.directory.glob("*")
        )
        if not is_unused and not self._has_tag:
            raise InputError(
                f"{self.directory} is neither empty nor an augbench cache. "
                "Set `cache` to another directory."
            )

    def create_directories(self) -> None:
        """Create the cache directory, its tag and its subdirectories if they are absent."""
        self.validate_directory()
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._has_tag:
                (self.directory / "CACHEDIR.TAG").write_text(_CACHEDIR_TAG, encoding="utf-8")
            (self.directory / ".gitignore").write_text("*\n", encoding="utf-8")
            for name in ("entries", "scratch"):
                (self.directory / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise self._build_write_error(error) from error

    def measure_usage(self) -> tuple[int, int]:
        """Return the entry count and the total size in bytes."""
        self.validate_directory()
        entries = [path for path in self.directory.glob("entries/*/*") if not path.suffix]
        files = (path for path in self.directory.glob("*/**/*") if path.is_file())
        return len(entries), sum(path.stat().st_size for path in files)

    def clear_entries(self) -> None:
        """Delete all entries and temporary files."""
        self.validate_directory()
        for name in ("entries", "scratch"):
            if (self.directory / name).exists():
                shutil.rmtree(self.directory / name)

    def write_entry(self, key: str, value: Any, record: TaskRecord | None = None) -> None:
        """Serialize `record` and `value` and store them under `key`."""
        buffer = io.BytesIO()
        buffer.write(bytes(_CHECKSUM_BYTES))
        pickle.dump(record or TaskRecord(), buffer)
        cloudpickle.dump(value, buffer)
        entry = buffer.getbuffer()
        entry[:_CHECKSUM_BYTES] = _compute_checksum(key, entry)
        self.write_entry_bytes(key, entry)

    def write_entry_bytes(self, key: str, entry: bytes | memoryview) -> None:
        """Store a serialized entry atomically."""
        path = self._get_entry_path(key)
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            descriptor, temporary_path = tempfile.mkstemp(".part", dir=path.parent)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(entry)
                Path(temporary_path).replace(path)
            finally:
                Path(temporary_path).unlink(missing_ok=True)
        except OSError as error:
            raise self._build_write_error(error) from error

    def read_header(self, key: str) -> EntryHeader | None:
        """Return the header of an entry, or None if it is absent or corrupt."""
        if (entry := self._read_verified_bytes(key)) is None:
            return None
        return EntryHeader(entry[:_CHECKSUM_BYTES], _unpickle_record(entry).dependencies)

    def read_entry_bytes(self, key: str) -> bytes:
        """Return a serialized entry, raising `RunError` if it is absent or corrupt."""
        if (entry := self._read_verified_bytes(key)) is None:
            raise RunError(
                f"entry {key} of the cache in {self.directory} was deleted or corrupted during the "
                "run. Run again to recompute it."
            )
        return entry

    def read_record(self, key: str) -> TaskRecord:
        """Return the task record of an entry without unpickling its value."""
        return _unpickle_record(self.read_entry_bytes(key))

    def read_entry(self, key: str) -> tuple[TaskRecord, Any]:
        """Return the task record and the value of an entry."""
        stream = io.BytesIO(self.read_entry_bytes(key))
        stream.seek(_CHECKSUM_BYTES)
        record = pickle.load(stream)
        if record.dependencies:
            self._loaded_dependencies[key] = record.dependencies
        return record, pickle.load(stream)

    def find_value(self, key: str) -> Any:
        """Return the value of an entry, or None if it is absent or corrupt."""
        return None if self._read_verified_bytes(key) is None else self.read_entry(key)[1]

    def get_inherited_dependencies(self, keys: Iterable[str]) -> frozenset[Dependency]:
        """Return the dependencies of the entries in `keys` that this process has loaded."""
        return frozenset().union(*(self._loaded_dependencies.get(key, ()) for key in keys))

    def _read_verified_bytes(self, key: str) -> bytes | None:
        try:
            entry = self._get_entry_path(key).read_bytes()
        except FileNotFoundError:
            return None
        return (
            entry if entry[:_CHECKSUM_BYTES] == _compute_checksum(key, memoryview(entry)) else None
        )

    def _get_entry_path(self, key: str) -> Path:
        return self.directory.joinpath("entries", key[:2], key[2:])

    @property
    def _has_tag(self) -> bool:
        tag = self.directory / "CACHEDIR.TAG"
        return tag.is_file() and b"augbench" in tag.read_bytes()

    def _build_write_error(self, error: OSError) -> RunError:
        return RunError(
            f"cannot write to the cache in {self.directory}: {error.strerror}. "
            "Finished work is kept; run again to resume."
        )


def _unpickle_record(entry: bytes) -> TaskRecord:
    return pickle.loads(memoryview(entry)[_CHECKSUM_BYTES:])


def _compute_checksum(key: str, entry: memoryview) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(entry[_CHECKSUM_BYTES:])
    return checksum.digest()

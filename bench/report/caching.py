"""Cache keys for a complete report and for each rendered figure."""

import functools
import hashlib
import json
from importlib import metadata
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bench.results.model import Results
from bench.results.schema import TABLE_SCHEMAS

_LIBRARIES = ("matplotlib", "python-docx", "jinja2", "tabulate", "anyascii")


class ReportCache(Protocol):
    """The key-value interface that report caching requires."""

    def find_value(self, key: str) -> Any:
        """Return the value stored under `key`, or None."""

    def write_entry(self, key: str, value: Any) -> None:
        """Store `value` under `key`."""


def compute_report_key(results: Results) -> str:
    """Compute a cache key over everything that the report displays.

    The key covers the date of the run, but not its time of day or wall-clock duration.
    """
    manifest = results.manifest
    task_counts = results.manifest.tasks
    return compute_cache_key(
        manifest.model_dump(mode="json", exclude={"created", "timings", "tasks", "files"}),
        [
            manifest.created[:10],
            manifest.timings.get("task_seconds"),
            task_counts.run + task_counts.cached,
        ],
        [dict(json_data) for json_data in (results.profiles, results.overlays, results.curves)],
        [_hash_table(getattr(results, name)) for name in TABLE_SCHEMAS],
    )


def compute_cache_key(*parts: Any) -> str:
    """Compute a cache key over JSON values, arrays and the code that renders them."""
    text = json.dumps(
        [_hash_source_code(), *parts], default=lambda array: np.asarray(array).tolist()
    )
    return hashlib.sha256(text.encode()).hexdigest()


def _hash_table(table: Any) -> str:
    digest = hashlib.sha256()
    for name, column in table.items() if len(table) else ():
        digest.update(json.dumps(name).encode())
        if column.dtype.kind not in "biuf":
            codes, levels = column.factorize()
            digest.update(json.dumps([*levels]).encode() + codes.tobytes())
        else:
            digest.update(column.to_numpy(float, na_value=np.nan).tobytes())
    return digest.hexdigest()


@functools.cache
def _hash_source_code() -> str:
    """Hash the package's source files and the versions of the rendering libraries."""
    digest = hashlib.sha256(str([metadata.version(name) for name in _LIBRARIES]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".html", ".css", ".jinja"):
            digest.update(path.read_bytes())
    return digest.hexdigest()

"""Loading of a results directory in any released format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.migrations import format1, format2
from bench.results.manifest import FORMAT_VERSION, Manifest
from bench.results.model import Results
from bench.results.serialization import convert_manifest_errors, read_manifest_json, read_results


@dataclass(frozen=True)
class _Migration:
    """The conversion from one format version to the next."""

    migrate_results: Callable[[Results], Results]
    migrate_manifest: Callable[[dict[str, Any]], dict[str, Any]] = dict


_MIGRATIONS = {
    1: _Migration(format1.migrate_results, format1.migrate_manifest),
    2: _Migration(format2.migrate_results, format2.migrate_manifest),
}
"""By the format version that each converts from."""


def load_results(results_directory: Path) -> Results:
    """Read `results_directory`, and migrate its contents to the current format in memory.

    `manifest.format_version` remains the version of the files.

    Raises:
        InputError: If a file is missing or corrupt, or the format is too new.
    """
    content = read_manifest_json(results_directory)
    with convert_manifest_errors(results_directory):
        migrations = [
            _MIGRATIONS[version] for version in range(content["format_version"], FORMAT_VERSION)
        ]
        for migration in migrations:
            content = migration.migrate_manifest(content)
        manifest = Manifest.model_validate(content)
    results = read_results(results_directory, manifest)
    for migration in migrations:
        results = migration.migrate_results(results)
    return results

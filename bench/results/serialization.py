"""Serialization of results to CSV and JSON files, without pickle."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from bench.errors import InputError
from bench.results.manifest import FORMAT_VERSION, Manifest, ManifestHeader
from bench.results.model import Results
from bench.results.predictions import StoredPredictions
from bench.results.sanitization import escape_cell, unescape_cell
from bench.results.schema import TABLE_SCHEMAS, ColumnType, TableSchema

MANIFEST_FILE_NAME = "manifest.json"
_GITIGNORE = "# Patient data.\n/predictions/\n/tracebacks/\n"


def write_results(results: Results, tracebacks: Mapping[str, str]) -> None:
    """Write all files except the predictions, the report and the manifest.

    Args:
        results: The results, whose `folder` is the destination.
        tracebacks: The text of each traceback file, by relative path.
    """
    results_directory = results.folder
    shareable = results.to_shareable()
    (results_directory / ".gitignore").write_text(_GITIGNORE, encoding="utf-8")
    for name in TABLE_SCHEMAS:
        write_csv(getattr(shareable, name), results_directory / f"{name}.csv")
    (results_directory / "data").mkdir()
    for dataset in results.manifest.datasets:
        summaries = {
            "profile": results.profiles.get(dataset.label),
            "overlays": results.overlays.get(dataset.label, {}),
            "curves": results.curves.get(dataset.label, []),
        }
        (results_directory / "data" / f"{dataset.file}.json").write_text(
            json.dumps(summaries), "utf-8"
        )
    for name, traceback_text in tracebacks.items():
        (results_directory / name).parent.mkdir(mode=0o700, exist_ok=True)
        (results_directory / name).write_text(traceback_text, encoding="utf-8", errors="replace")


def relocate_results(results: Results, results_directory: Path, manifest: Manifest) -> Results:
    """Return `results` as stored in `results_directory`, with the `manifest` written there."""
    return replace(
        results,
        folder=results_directory,
        manifest=manifest,
        predictions=StoredPredictions(results_directory, manifest),
    )


def write_csv(table: pd.DataFrame, path: Path | BinaryIO) -> None:
    """Write `table` to `path`, escaping text that a spreadsheet would run as a formula."""
    escaped_table = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "datetime"]):
        values = [text for text in table[name].unique() if isinstance(text, str)]
        if replacements := {
            text: escape_cell(text) for text in values if escape_cell(text) != text
        }:
            escaped_table[name] = table[name].astype(object).replace(replacements)
    escaped_table.rename(columns=escape_cell).to_csv(
        path, index=False, lineterminator="\n", errors="replace"
    )


@contextmanager
def convert_manifest_errors(results_directory: Path) -> Iterator[None]:
    """Convert the errors of reading, migrating or validating a manifest to `InputError`."""
    try:
        yield
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(
            f"{results_directory} is not a results directory: it has no valid {MANIFEST_FILE_NAME}."
        ) from None


def read_manifest_json(results_directory: Path) -> dict[str, Any]:
    """Read the manifest as it is stored, without migration.

    Raises:
        InputError: If the manifest is missing or invalid, or its format is too new.
    """
    with convert_manifest_errors(results_directory):
        content: dict[str, Any] = json.loads((results_directory / MANIFEST_FILE_NAME).read_bytes())
        is_too_new = (
            content["format_version"] > FORMAT_VERSION and "augbench" in content["versions"]
        )
    if is_too_new:
        raise InputError(
            f"{results_directory} has format version {content['format_version']}, "
            f"and this release reads up to {FORMAT_VERSION}. Upgrade augbench."
        )
    return content


def read_manifest_header(results_directory: Path) -> ManifestHeader:
    """Read the keys that the manifests of all format versions share."""
    content = read_manifest_json(results_directory)
    with convert_manifest_errors(results_directory):
        return ManifestHeader.model_validate(content)


def read_results(results_directory: Path, manifest: Manifest) -> Results:
    """Read the tables and summaries in `results_directory`. Predictions load lazily.

    A table or column that `manifest.format_version` does not store is empty.

    Raises:
        InputError: If a file is missing or corrupt.
    """
    tables = {}
    summaries = {}
    try:
        for name, schema in TABLE_SCHEMAS.items():
            path = _find_table_file(results_directory, name)
            tables[name] = _read_table(schema, manifest.format_version, path)
        for dataset in manifest.datasets:
            content = json.loads(
                (path := results_directory / "data" / f"{dataset.file}.json").read_bytes()
            )
            summaries[dataset.label] = (
                content["profile"],
                content["overlays"],
                content.get("curves"),
            )
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Run the suite again to restore it.") from None
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is corrupt ({error}). Run the suite again.") from None
    for name in ("warnings", "failures"):
        tables[name] = _restore_third_party_messages(tables[name], results_directory)
    profiles, overlays, curves = (
        {
            label: summary[index]
            for label, summary in summaries.items()
            if summary[index] is not None
        }
        for index in range(3)
    )
    return Results(
        results_directory,
        manifest,
        predictions=StoredPredictions(results_directory, manifest),
        profiles=profiles,
        overlays=overlays,
        curves=curves,
        **tables,
    )


def _find_table_file(results_directory: Path, name: str) -> Path:
    """Return the path of table `name`, which may have been compressed for sharing."""
    candidate_paths = [results_directory / f"{name}.csv{suffix}" for suffix in ("", ".gz", ".xz")]
    return next((path for path in candidate_paths if path.exists()), candidate_paths[0])


def _restore_third_party_messages(table: pd.DataFrame, results_directory: Path) -> pd.DataFrame:
    """Restore each redacted message from the first line of its traceback file, if that exists."""
    table = table.copy()
    is_third_party = table["source"] != ""
    for relative_path in table.loc[is_third_party, "traceback"].unique():
        path = results_directory / relative_path
        if re.fullmatch(r"tracebacks/\d+\.txt", relative_path) and not path.is_symlink():
            with suppress(OSError):
                message = path.read_text("utf-8", "replace").partition("\n")[0]
                table.loc[is_third_party & (table["traceback"] == relative_path), "message"] = (
                    message
                )
    return table


def _read_table(schema: TableSchema, format_version: int, path: Path) -> pd.DataFrame:
    types = {column.name: column.type for column in schema.get_stored_columns(format_version)}
    if not types:
        return schema.build_table()
    text_columns = [name for name in types if types[name] is ColumnType.TEXT]
    table = pd.read_csv(
        path,
        usecols=list(types),
        # Floats are read as text too: pandas 2 parses them inexactly.
        dtype={name: "Int64" if types[name] is ColumnType.INTEGER else object for name in types},
        keep_default_na=False,
        na_values={name: [""] for name in types if name not in text_columns},
    )
    for name in text_columns:
        table[name] = table[name].map({cell: unescape_cell(cell) for cell in table[name].unique()})
    return schema.build_table(table)

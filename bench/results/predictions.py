"""The `predictions/` directory, which is written incrementally and read lazily."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bench.errors import InputError
from bench.results.manifest import DatasetRecord, Manifest

_MAX_CACHED_BYTES = 16_000_000
"""Files up to this total size are cached in memory, so that they outlive their directory."""


def _get_predictions_path(results_directory: Path, dataset: DatasetRecord) -> Path:
    return results_directory / "predictions" / f"{dataset.file}.parquet"


class PredictionWriter:
    """A writer of one dataset's Parquet file. Every chunk must have the schema of the first."""

    def __init__(self, results_directory: Path, dataset: DatasetRecord) -> None:
        self._path = _get_predictions_path(results_directory, dataset)
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        self._path.touch(0o600)
        self._parquet_writer: pq.ParquetWriter | None = None

    def write_chunk(self, chunk: pd.DataFrame) -> None:
        """Append the rows of `chunk` to the file."""
        table = pa.Table.from_pandas(chunk, preserve_index=False, nthreads=1)
        if self._parquet_writer is None:
            # Scores seldom repeat, so dictionary encoding would cost time and save no space.
            dictionary_columns = [name for name in chunk if not name.startswith("p_")]
            self._parquet_writer = pq.ParquetWriter(
                self._path, table.schema, use_dictionary=dictionary_columns
            )
        if len(chunk):
            self._parquet_writer.write_table(table)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._parquet_writer is not None:
            self._parquet_writer.close()


class StoredPredictions(Mapping[str, pd.DataFrame]):
    """Lazily loaded predictions by dataset label, for the datasets whose file exists."""

    def __init__(self, results_directory: Path, manifest: Manifest) -> None:
        self._directory = results_directory.resolve()
        self._datasets = {
            dataset.label: dataset
            for dataset in manifest.datasets
            if _get_predictions_path(results_directory, dataset).is_file()
        }
        self._file_signatures = {
            label: self._read_file_signature(label) for label in self._datasets
        }
        self._cached_bytes: dict[str, bytes] = {}
        if sum(size for size, _ in self._file_signatures.values()) <= _MAX_CACHED_BYTES:
            self._cached_bytes = {
                label: self._get_path(label).read_bytes() for label in self._datasets
            }
        self._last_loaded: dict[str, pd.DataFrame] = {}

    def __getitem__(self, label: str) -> pd.DataFrame:
        if label not in self._last_loaded:
            self._last_loaded = {label: self._read_predictions(label)}
        return self._last_loaded[label]

    def __contains__(self, label: object) -> bool:
        return label in self._datasets

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets)

    def __len__(self) -> int:
        return len(self._datasets)

    def _get_path(self, label: str) -> Path:
        return _get_predictions_path(self._directory, self._datasets[label])

    def _read_file_signature(self, label: str) -> tuple[int, int]:
        file_status = self._get_path(label).stat()
        return file_status.st_size, file_status.st_mtime_ns

    def _read_predictions(self, label: str) -> pd.DataFrame:
        path = self._get_path(label)
        cached_bytes = self._cached_bytes.get(label)
        if cached_bytes is None and not (
            path.is_file() and self._read_file_signature(label) == self._file_signatures[label]
        ):
            raise InputError(f"{path} has changed since these results were made. Load them again.")
        classes = list(self._datasets[label].classes)
        try:
            predictions = pd.read_parquet(
                path if cached_bytes is None else io.BytesIO(cached_bytes)
            )
            for name in ("y_true", "y_pred"):
                predictions[name] = predictions[name].astype("category").cat.set_categories(classes)
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{path} is corrupt ({error}). Run the suite again.") from None
        return predictions

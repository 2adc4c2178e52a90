"""Reading of files and DataFrames as raw tables. Libraries decode the file formats."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from bench.data import limits
from bench.data.formats.arff import is_arff, read_arff
from bench.data.formats.columns import build_raw_table
from bench.data.formats.delimited import read_delimited
from bench.data.formats.statistical import READERS_BY_SUFFIX, read_statistical_file
from bench.data.formats.workbook import read_workbook
from bench.data.options import FileLayout
from bench.data.parsing.names import format_quoted_list, normalize_whitespace, resolve_name
from bench.data.raw_table import RawTable, format_value, from_series
from bench.errors import InputError

_OPENERS_BY_SUFFIX: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The first valid encoding is used: ranking by likelihood often misreads a table's few accents.
_DEFAULT_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
# Western European text has isolated non-ASCII bytes, whereas other scripts have runs of them.
_NON_LATIN_PATTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{3}")
_READ_ERRORS = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
    CalamineError,
)


def load_raw_table(source: Path | pd.DataFrame, layout: FileLayout) -> RawTable:
    """Read a file or DataFrame as a raw table, with the rows in `layout.skip_lines` cleared.

    Raises:
        InputError: If the file is missing, corrupt or larger than a size limit.
    """
    if isinstance(source, pd.DataFrame):
        raw_table = _from_frame(source, layout)
    else:
        file_name = Path(source).name
        try:
            raw_table = _read_file(Path(source), layout)
        except FileNotFoundError:
            raise InputError(f"there is no file {str(source)!r}.", key=("path",)) from None
        except _READ_ERRORS as error:
            raise InputError(f"{file_name} cannot be read: {error}", key=("path",)) from None
        except InputError as error:
            raise InputError(f"{file_name}: {error}", key=error.key) from None
        raw_table.name = file_name
    if layout.skip_lines:
        if (last_skipped_line := max(layout.skip_lines)) > raw_table.line_numbers[-1]:
            raise InputError(
                f"`skip_lines` lists line {last_skipped_line}, which is after the last row.",
                key=("skip_lines",),
            )
        return raw_table.clear_lines(layout.skip_lines)
    return raw_table


def _read_file(path: Path, layout: FileLayout) -> RawTable:
    limits.validate_byte_count(path.stat().st_size)
    suffix, data = _read_decompressed(path, layout)
    if suffix in READERS_BY_SUFFIX:
        return read_statistical_file(data, suffix, layout)
    if suffix in (".parquet", ".pq"):
        return _from_frame(_read_parquet(data), layout)
    # Detect by content, since hospital systems often give text exports the suffix .xls.
    if data.startswith(_WORKBOOK_SIGNATURES):
        return read_workbook(data, layout)
    data, encoding = _to_utf8(data, layout.encoding)
    # Fixed-width exports pad their cells with NUL.
    data = data.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"")
    raw_table = (read_arff if is_arff(data) else read_delimited)(data, layout)
    if encoding == "cp1252" and not layout.encoding:
        raw_table.notes.append(
            "The file is not Unicode, and was read as Windows-1252. If its letters look wrong, "
            "name its encoding, as in `encoding: cp1250`."
        )
    return raw_table


def _to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return `data` transcoded to UTF-8, and the name of its original encoding."""
    if encoding:
        try:
            return data.decode(encoding).encode(), encoding
        except UnicodeError as error:
            raise InputError(f"the file is not in {encoding}: {error}.", ("encoding",)) from None
    charset_matches = charset_normalizer.from_bytes(
        data, cp_isolation=_DEFAULT_ENCODINGS, threshold=100
    )
    best_match = min(
        charset_matches, key=lambda charset_match: charset_match.encoding == "cp1252", default=None
    )
    if best_match is None or (best_match.encoding == "cp1252" and _NON_LATIN_PATTERN.search(data)):
        raise InputError(
            "the file is not text in Unicode or Windows-1252. If it is a table, name its "
            "`encoding`, such as cp1251 (Cyrillic), cp932 (Japanese), gbk or cp949 (Korean).",
            key=("encoding",),
        )
    return data if best_match.encoding == "utf_8" else str(best_match).encode(), best_match.encoding


def _read_decompressed(path: Path, layout: FileLayout) -> tuple[str, bytes]:
    """Return the suffix and the bytes of a file, or of the file inside an archive."""
    suffix = path.suffix.lower()
    if suffix in _OPENERS_BY_SUFFIX:
        with _OPENERS_BY_SUFFIX[suffix](path) as stream:
            return Path(path.stem).suffix.lower(), _read_within_limit(stream)
    if suffix != ".zip":
        return suffix, path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        zip_entry = archive.getinfo(_select_archive_file(archive.namelist(), layout.sheet))
        limits.validate_byte_count(zip_entry.file_size)
        try:
            return PurePosixPath(zip_entry.filename).suffix.lower(), archive.read(zip_entry)
        except RuntimeError as error:  # a password, or a method that zipfile lacks
            raise zipfile.BadZipFile(error) from None


def _read_within_limit(stream: IO[bytes]) -> bytes:
    # Measure the size first, so that a file above the limit is never loaded into memory.
    limits.validate_byte_count(stream.seek(limits.MAX_BYTES + 1))
    stream.seek(0)
    return stream.read()


def _select_archive_file(names: list[str], requested_name: str | None) -> str:
    files = [
        name
        for name in names
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    if len(files) == 1:
        return files[0]
    if requested_name is None:
        raise InputError(
            (
                f"the archive holds {len(files)} files: "
                f"{format_quoted_list(files)}. Name one with `sheet`."
            ),
            key=("sheet",),
        )
    return resolve_name(requested_name, files, ("sheet",), "file")


def _from_frame(frame: pd.DataFrame, layout: FileLayout) -> RawTable:
    limits.validate_shape(*frame.shape)
    # A named index may be a subject identifier, which validation must see.
    if index_names := [
        name for name in frame.index.names if name is not None and name not in frame.columns
    ]:
        frame = frame.reset_index(index_names)
    names = [format_value(name) for name in frame.columns]
    line_numbers = np.arange(len(frame)) + 2
    columns = [from_series(column) for _, column in frame.items()]
    raw_table = build_raw_table(names, columns, lambda: line_numbers, layout)
    raw_table.ordered_levels = {
        normalize_whitespace(name): [format_value(level) for level in dtype.categories]
        for name, dtype in zip(names, frame.dtypes, strict=True)
        if getattr(dtype, "ordered", False)
    }
    return raw_table


def _read_parquet(data: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    limits.validate_shape(metadata.num_rows, metadata.num_columns)
    limits.validate_byte_count(
        sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))
    )
    return file.read(use_threads=False).to_pandas(use_threads=False)

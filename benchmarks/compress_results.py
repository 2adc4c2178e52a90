"""Compress the large tables of a results directory in place; `bench.load` still reads them.

python benchmarks/compress_results.py results/ckd-ctgan ...
"""

import lzma
import sys
from pathlib import Path

from bench.results.generated_files import write_manifest_json
from bench.results.serialization import read_manifest_json

MAX_UNCOMPRESSED_BYTES = 20_000
TEXT_LZMA_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6 | lzma.PRESET_EXTREME, "pb": 0}]


def compress_tables(results_directory: Path) -> None:
    manifest = read_manifest_json(results_directory)
    for index, name in enumerate(manifest["files"]):
        path = results_directory / name
        if (
            path.parent == results_directory
            and path.suffix == ".csv"
            and path.stat().st_size > MAX_UNCOMPRESSED_BYTES
        ):
            manifest["files"][index] = f"{name}.xz"
            path.with_suffix(".csv.xz").write_bytes(
                lzma.compress(path.read_bytes(), filters=TEXT_LZMA_FILTERS)
            )
            path.unlink()
    write_manifest_json(manifest, results_directory, {})


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        compress_tables(Path(argument))

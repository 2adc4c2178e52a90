"""Array storage that spills to disk, so that memory use does not grow with the suite."""

import tempfile
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

_MAX_MEMORY_BYTES = 16_000_000
_STORAGE_DTYPE = np.dtype(np.float32)


class SpooledArrayStore:
    """Single-precision vector storage in an anonymous temporary file, deleted at process exit."""

    def __init__(self, directory: Path | None) -> None:
        directory_name = str(directory) if directory else None
        self._file = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES, dir=directory_name)  # noqa: SIM115
        self._offsets: dict[tuple[Hashable, Hashable], int] = {}
        self._end_offset = 0

    def write_vectors(
        self, namespace: Hashable, keys: Sequence[Hashable], vectors: np.ndarray
    ) -> None:
        """Store row `i` of the (key, element) array `vectors` under `namespace` and `keys[i]`."""
        float32_vectors = vectors.astype(_STORAGE_DTYPE, order="C")
        self._file.seek(self._end_offset)
        self._file.write(float32_vectors.data)
        for key in keys:
            self._offsets[namespace, key] = self._end_offset
            self._end_offset += float32_vectors.shape[1] * _STORAGE_DTYPE.itemsize

    def read_vector(self, namespace: Hashable, key: Hashable, length: int) -> np.ndarray:
        """Return the vector of `length` elements that is stored under `namespace` and `key`."""
        self._file.seek(self._offsets[namespace, key])
        return np.frombuffer(self._file.read(length * _STORAGE_DTYPE.itemsize), _STORAGE_DTYPE)

    def close(self) -> None:
        """Close and delete the temporary file."""
        self._file.close()

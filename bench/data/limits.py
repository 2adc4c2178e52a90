"""Size limits that reject a table before it exhausts memory."""

from bench.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_CELLS = 500_000_000
MAX_COLUMNS = 25_000
MAX_CLASSES = 100


def validate_byte_count(byte_count: int) -> None:
    """Raise `InputError` if the uncompressed `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        raise InputError(
            f"the table is larger than the limit of {MAX_BYTES / 1e9:g} GB, unpacked. "
            "Save fewer rows or columns.",
            key=("path",),
        )


def validate_shape(row_count: int, column_count: int) -> None:
    """Raise `InputError` if the shape exceeds `MAX_COLUMNS` or `MAX_CELLS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"the table has {column_count:,} columns; the limit is {MAX_COLUMNS:,}.", key=("path",)
        )
    if row_count * column_count > MAX_CELLS:
        raise InputError(
            f"the table has {row_count * column_count:,} cells; the limit is {MAX_CELLS:,}.",
            key=("path",),
        )

"""Expansion of a `tune` or `sweep` grid."""

import math
from itertools import product
from typing import Any

from bench.errors import InputError

MAX_GRID_SIZE = 2000


def expand_grid(grid: dict[str, list[Any]]) -> list[dict[str, Any]]:
    """Return every parameter combination, with the last parameter varying fastest.

    An empty grid expands to one empty combination.
    """
    validate_grid_size(math.prod(map(len, grid.values())))
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def validate_grid_size(size: int) -> None:
    """Raise `InputError` if `size` exceeds `MAX_GRID_SIZE`."""
    if size > MAX_GRID_SIZE:
        raise InputError(f"the grid has {size:,} points; the limit is {MAX_GRID_SIZE:,}.")

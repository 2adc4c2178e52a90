"""Round synthetic values to the precision and range of a real column."""

import numpy as np


class RoundingGrid:
    """The range and the decimal places of a real column."""

    def __init__(self, values: np.ndarray) -> None:
        self._minimum = values.min()
        self._maximum = values.max()
        exact_decimals = (
            decimals for decimals in range(13) if (values.round(decimals) == values).all()
        )
        self._decimals = next(exact_decimals, None)

    def round_values(self, values: np.ndarray) -> np.ndarray:
        """Round `values` to the column's precision, and clip them to its range."""
        rounded = values if self._decimals is None else values.round(self._decimals)
        return rounded.clip(self._minimum, self._maximum) + 0.0  # Adding zero turns -0.0 into 0.0.

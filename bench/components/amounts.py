"""Conversion of augmentation amounts to row counts per class."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self, cast, get_args

if TYPE_CHECKING:
    import numpy as np

AmountUnit = Literal["balance", "rows", "ratio", "oversample"]
AMOUNT_UNITS: tuple[AmountUnit, ...] = get_args(AmountUnit)


@dataclass(frozen=True)
class Amount:
    """An augmentation amount: a row count, a multiple of existing rows, or a class ratio."""

    unit: AmountUnit
    value: float

    def __str__(self) -> str:
        return f"{self.unit}={self.format_value()}"

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse the stored form of an amount, such as "balance=0.5".

        Raises:
            ValueError: `text` has an unknown unit or a non-numeric value.
        """
        unit, _, value = text.partition("=")
        if unit not in AMOUNT_UNITS:
            raise ValueError(f"amount {text!r} must start with one of {AMOUNT_UNITS}")
        return cls(cast(AmountUnit, unit), float(value))

    def format_value(self) -> str:
        """Format `value` as an integer if it counts rows, else as a float."""
        return str(int(self.value) if self.unit == "rows" else float(self.value))

    def count_added_rows(self, class_counts: Mapping[str, int]) -> dict[str, int]:
        """Return the number of rows that this amount adds to each class."""
        if self.unit == "balance":
            return count_rows_to_add(class_counts, self.value)
        if self.unit == "oversample":
            largest_count = max(class_counts.values())
            return {
                label: _round_half_up(self.value * count) if count < largest_count else 0
                for label, count in class_counts.items()
            }
        total_count = self.value if self.unit == "rows" else self.value * sum(class_counts.values())
        return allocate_by_class(class_counts, _round_half_up(total_count))


def count_rows_to_add(class_counts: Mapping[str, int], balance: float) -> dict[str, int]:
    """Return the rows to add per class, so that each has `balance` times the largest's count."""
    target_count = _round_half_up(balance * max(class_counts.values()))
    return {label: max(target_count - count, 0) for label, count in class_counts.items()}


def count_rows_to_keep(class_counts: Mapping[str, int], balance: float) -> dict[str, int]:
    """Return the rows to keep per class, so that the smallest has `balance` times each count."""
    max_count = _round_half_up(min(class_counts.values()) / balance)
    return {label: min(count, max_count) for label, count in class_counts.items()}


def allocate_by_class(class_counts: Mapping[str, int], total: int) -> dict[str, int]:
    """Divide `total` among the classes in proportion to `class_counts`."""
    import numpy as np

    return dict(
        zip(
            class_counts,
            allocate_proportionally(np.array([*class_counts.values()]), total).tolist(),
            strict=True,
        )
    )


def allocate_proportionally(
    sizes: np.ndarray,
    total: int,
    min_counts: np.ndarray | None = None,
    max_counts: np.ndarray | None = None,
) -> np.ndarray:
    """Return integers proportional to `sizes` that sum to `total`, as far as the bounds allow."""
    import numpy as np

    min_counts = np.zeros_like(sizes) if min_counts is None else min_counts
    max_counts = np.full_like(sizes, total) if max_counts is None else max_counts
    total = int(np.clip(total, min_counts.sum(), max_counts.sum()))
    exact_quotas = sizes * total / sizes.sum()
    quotas = np.clip(exact_quotas.astype(int), min_counts, max_counts)
    while quotas.sum() < total:
        quotas[np.argmax(np.where(quotas < max_counts, exact_quotas - quotas, -np.inf))] += 1
    while quotas.sum() > total:
        quotas[
            np.argmax(np.where(quotas > min_counts, (quotas - 1) / (exact_quotas + 1e-9), -1))
        ] -= 1
    return np.asarray(quotas)


def _round_half_up(value: float) -> int:
    return math.floor(value + 0.5)

"""The base class of generators that model the features and the target jointly."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from bench.components.augmenter import Generator, Sampler, TableSampler

if TYPE_CHECKING:
    import pandas as pd


class TableGenerator(Generator):
    """A generator of labeled rows. Rows of one class are obtained by rejection sampling."""

    rare_class_advice: ClassVar[str] = "Fit one model for each class, in a bench.Generator."
    """The remedy in the error message when the model almost never generates a class."""

    @abstractmethod
    def fit_table(self, table: pd.DataFrame, target: str, seed: int) -> TableSampler:
        """Return `sample(n, rng)`, which generates about `n` rows with the columns of `table`.

        The categorical column `target` contains the label. `sample` may return levels and numbers
        as strings.
        """

    def rows_in_advance(self, counts: Mapping[str, int]) -> int:
        """Return the number of rows to presample and share among all amounts.

        Override this if each draw costs as much as a fit. `counts` are the training class counts.
        """
        return 0

    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> Sampler:
        """Call `fit_table` and wrap its sampler in a `RejectionSampler`."""
        from bench.components.conditional_sampling import RejectionSampler, append_target_column

        table, target = append_target_column(X, y)
        sample = self.fit_table(table.copy(), target, seed)
        presampled_count = self.rows_in_advance(y.value_counts().to_dict())
        return RejectionSampler(
            sample, table, target, presampled_count, seed, self.rare_class_advice
        )

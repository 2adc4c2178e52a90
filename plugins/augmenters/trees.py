"""Generators that fit one non-neural model per class: independent marginals, CART and ARF."""

from collections.abc import Callable
from typing import Protocol, override

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

import bench


class _ClassModel(Protocol):
    def sample(self, n: int, rng: np.random.Generator) -> pd.DataFrame: ...


def _fit_per_class(
    X: pd.DataFrame, y: pd.Series, fit_class: Callable[[str, pd.DataFrame], _ClassModel]
) -> bench.Sampler:
    models = {label: fit_class(label, rows) for label, rows in X.groupby(y.to_numpy(), sort=False)}
    return lambda label, n, rng: models[label].sample(n, rng)


class Marginals(bench.Generator):
    """Draw each column independently from a class's real values: the baseline to beat."""

    name = "marginals"
    short_name = "Independent columns"
    title = "columns drawn independently within each class"
    typical_seconds = 0.01
    takes_missing = True

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        indices_by_class = X.groupby(y.to_numpy(), sort=False).indices
        columns = {name: column.values for name, column in X.items()}

        def sample(label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
            return pd.DataFrame(
                {
                    name: values[rng.choice(indices_by_class[label], n)]
                    for name, values in columns.items()
                }
            )

        return sample


class Cart(bench.Generator):
    """Sequential trees, as in synthpop: each column is drawn given the ones before it."""

    name = "cart"
    short_name = "Sequential trees"
    title = "sequential classification and regression trees"
    citation = (
        "Nowok B, Raab GM, Dibben C (2016). synthpop: Bespoke creation of synthetic data in R. "
        "Journal of Statistical Software 74(11), 1-26."
    )
    requires = ("sklearn",)
    typical_seconds = 0.1

    min_leaf: PositiveInt = 5
    """The fewest real rows that a value is drawn from. Smaller leaves copy more."""
    max_predictors: PositiveInt = 30
    """A tree is shown this many earlier columns: those most correlated with its own."""

    @override
    def departures(self) -> list[str]:
        return [
            "Sequential trees were implemented in augbench rather than synthpop. They were "
            f"fitted separately to each class, each on at most {self.max_predictors} preceding "
            "features."
        ]

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        from bench_plugins.augmenters._cart import SequentialTrees

        rng = np.random.default_rng(seed)
        return _fit_per_class(
            X, y, lambda _, rows: SequentialTrees(rows, self.min_leaf, self.max_predictors, rng)
        )


class Arf(bench.Generator):
    """Adversarial random forests: draw from leaves in which columns are independent."""

    name = "arf"
    short_name = "Adversarial forests"
    title = "adversarial random forests"
    citation = (
        "Watson DS, Blesch K, Kapar J, Wright MN (2023). Adversarial random forests for density "
        "estimation and generative modeling. Proceedings of the 26th International Conference on "
        "Artificial Intelligence and Statistics, PMLR 206, 5357-5375."
    )
    requires = ("sklearn", "scipy")
    typical_seconds = 0.4

    trees: PositiveInt = 30
    min_leaf: int = Field(default=5, ge=2)
    """The fewest real rows in a leaf. A leaf of one would copy it."""
    max_rounds: NonNegativeInt = 10
    delta: float = Field(default=0.0, ge=0, le=0.5)
    """Stop once a forest tells real rows from fake ones with accuracy 0.5 + delta or less."""

    @override
    def departures(self) -> list[str]:
        return [
            "Adversarial random forests were implemented in augbench and fitted separately to "
            "each class. Numeric values were rounded to the precision of their feature."
        ]

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        from bench_plugins.augmenters._arf import AdversarialForest, build_rounding_grids

        rng = np.random.default_rng(seed)
        grids = build_rounding_grids(X)

        def fit_class(label: str, rows: pd.DataFrame) -> AdversarialForest:
            model = AdversarialForest(rows, grids, rng, **dict(self))
            bench.record(**{f"rounds ({label})": model.round_count})
            return model

        return _fit_per_class(X, y, fit_class)

"""Generators that perturb real rows and fit no model: mixup and Gaussian noise."""

from typing import override

import numpy as np
import pandas as pd
from pydantic import Field

import bench
from bench_plugins.augmenters._rounding import RoundingGrid


class Mixup(bench.Generator):
    """Mix two random rows of any classes, with a label drawn in the mixing proportions."""

    name = "mixup"
    short_name = "Mixup"
    title = "mixup"
    citation = (
        "Zhang H, Cisse M, Dauphin YN, Lopez-Paz D (2018). mixup: beyond empirical risk "
        "minimization. International Conference on Learning Representations."
    )
    typical_seconds = 0.005
    takes_missing = True

    alpha: float = Field(
        1.0, gt=0, description="The mixing weight is Beta(alpha, alpha). Lower values mix less."
    )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        return f"mixup with alpha = {self.alpha:g}"

    @override
    def departures(self) -> list[str]:
        return [
            "Mixup drew each label and categorical value from one of the two rows, in the mixing "
            "proportions, and rounded numeric values to the precision of their column."
        ]

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        grids = _build_rounding_grids(X)

        def sample(label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
            base_indices = rng.choice(np.flatnonzero(y == label), n)
            partner_indices = rng.integers(len(X), size=n)
            # Given that the label was drawn from the base row, its weight has this posterior.
            base_weights = rng.beta(self.alpha + 1, self.alpha, n)
            columns = {}
            for name, column in X.items():
                donor_indices = np.where(
                    rng.random(n) < base_weights, base_indices, partner_indices
                )
                columns[name] = column.values[donor_indices]
                if name in grids:
                    values = column.to_numpy(dtype=float)
                    partner_values = values[partner_indices]
                    mixed_values = partner_values + base_weights * (
                        values[base_indices] - partner_values
                    )
                    # A missing value cannot be interpolated, so it is drawn as a level is.
                    columns[name] = np.where(
                        np.isnan(mixed_values),
                        columns[name],
                        grids[name].round_values(mixed_values),
                    )
            return pd.DataFrame(columns)

        return sample


class GaussianNoise(bench.Generator):
    """Repeat real rows, with Gaussian noise added to their numeric values."""

    name = "gaussian_noise"
    short_name = "Gaussian noise"
    title = "oversampling with Gaussian noise"
    citation = (
        "Lee SS (2000). Noisy replication in skewed binary classification. "
        "Computational Statistics & Data Analysis 34(2), 165-191."
    )
    typical_seconds = 0.005
    takes_missing = True

    scale: float = Field(
        0.1, gt=0, description="The noise, in standard deviations of each numeric column."
    )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        if not shape.numbers:
            return f"{self.title} (exact copies, since no feature is numeric)"
        return f"{self.title} of {self.scale:g} standard deviations"

    @override
    def departures(self) -> list[str]:
        return [
            "Gaussian noise was independent between columns. The results were rounded to the "
            "precision of their column and clipped to its range; categorical values were copied."
        ]

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        grids = _build_rounding_grids(X)
        noise_scales = self.scale * X[list(grids)].std(ddof=0)

        def sample(label: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
            base_indices = rng.choice(np.flatnonzero(y == label), n)
            columns = {name: column.values[base_indices] for name, column in X.items()}
            for name, grid in grids.items():
                columns[name] = grid.round_values(rng.normal(columns[name], noise_scales[name]))
            return pd.DataFrame(columns)

        return sample


def _build_rounding_grids(X: pd.DataFrame) -> dict[str, RoundingGrid]:
    """Return the grid of each numeric column that has an observed value."""
    return {
        name: RoundingGrid(column.dropna().to_numpy(dtype=float))
        for name, column in X.select_dtypes("number").items()
        if column.notna().any()
    }

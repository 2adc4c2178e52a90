"""The parameters of the built-in diffusion model, which `_diffusion` implements."""

from typing import TYPE_CHECKING, override

from pydantic import Field, PositiveFloat, PositiveInt

import bench

if TYPE_CHECKING:
    import pandas as pd


class Diffusion(bench.Generator):
    """Flow matching for numbers and levels, given the class. It stops before it copies rows."""

    name = "diffusion"
    short_name = "Diffusion"
    title = "a class-conditional flow-matching model (augbench's diffusion)"
    citation = (
        "Lipman Y, Chen RTQ, Ben-Hamu H, Nickel M, Le M (2023). Flow matching for generative "
        "modeling. International Conference on Learning Representations.\n"
        "Eijkelboom F, Bartosh G, Naesseth CA, Welling M, van de Meent JW (2024). Variational flow "
        "matching for graph generation. Advances in Neural Information Processing Systems 37."
    )
    requires = ("jax", "jaxlib", "optax", "scipy")
    typical_seconds = 1.2

    updates: PositiveInt | None = None
    """The maximum number of updates. The default depends on the size of the dataset."""
    min_distance: float = Field(default=0.97, ge=0, le=1)
    """Stop before the synthetic-to-real nearest-neighbor distance falls below this fraction of
    the real-to-real distance. 0 disables early stopping."""
    width: PositiveInt = 128
    learning_rate: PositiveFloat = 5e-3
    steps: int = Field(default=8, ge=4)
    """Midpoint steps from noise to a row."""

    def compute_update_count(self, row_count: int, column_count: int) -> int:
        """Return `updates`, or about 30 * sqrt(row_count * column_count) within 1,000 to 4,000."""
        return self.updates or min(
            max(1_000, 50 * round(0.6 * (row_count * column_count) ** 0.5)), 4_000
        )

    @override
    def departures(self) -> list[str]:
        design_sentence = (
            "The diffusion model is specific to augbench. It encoded numeric features as normal "
            "scores, modelled the deviation of each class from independent normal and "
            "categorical distributions, and matched each generated numeric feature to its "
            "training distribution."
        )
        stopping_sentence = (
            "Training stopped early if the generated rows became too close to the training rows."
        )
        return [design_sentence, stopping_sentence] if self.min_distance else [design_sentence]

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        from bench_plugins.augmenters._diffusion.fitting import fit_diffusion

        return fit_diffusion(self, X, y, seed)

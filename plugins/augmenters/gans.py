"""The parameters and configurations of the built-in GANs, which `_gan` implements."""

from abc import abstractmethod
from typing import TYPE_CHECKING, override

from pydantic import PositiveFloat, PositiveInt

import bench
from bench_plugins.augmenters._citations import CTGAN_PAPER
from bench_plugins.augmenters._gan.config import GanConfig

if TYPE_CHECKING:
    import pandas as pd

MIN_CTGAN_UPDATES = 2_000
MAX_CTGAN_UPDATES = 10_000


class Gan(bench.Generator):
    """The base class of the built-in GANs."""

    requires = ("jax", "jaxlib", "optax", "scipy", "sklearn")

    epochs: PositiveInt | None = None
    updates: PositiveInt | None = None
    batch_size: PositiveInt

    @abstractmethod
    def build_config(self) -> GanConfig:
        """Return the configuration for this instance's parameters."""

    @abstractmethod
    def compute_default_update_count(self, row_count: int, column_count: int) -> int:
        """Return the update count to use if neither `epochs` nor `updates` is set."""

    def compute_update_count(self, row_count: int, column_count: int) -> int:
        """Return the update count from `epochs`, `updates` or the default, in that order."""
        if self.epochs:
            return self.epochs * max(1, row_count // self.batch_size)
        return self.updates or self.compute_default_update_count(row_count, column_count)

    @override
    def check(self) -> None:
        if self.epochs and self.updates:
            raise bench.InputError(
                f"{self.name} takes `epochs` or `updates`, not both", key=("updates",)
            )
        pac = self.build_config().pac
        if self.batch_size % pac or self.batch_size < 2:
            raise bench.InputError(
                f"batch_size must be at least 2 and a multiple of {pac}, the critic's pack size; "
                f"it is {self.batch_size}",
                key=("batch_size",),
            )

    @override
    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        from bench_plugins.augmenters._gan.fitting import fit_gan

        self.check()
        update_count = self.compute_update_count(*X.shape)
        bench.record(updates=update_count)
        return fit_gan(self.build_config(), X, y, update_count, seed)


class Ctgan(Gan):
    """CTGAN as published, at its published sizes, compiled with JAX."""

    name = "ctgan"
    short_name = "CTGAN"
    title = "CTGAN as implemented in augbench"
    citation = CTGAN_PAPER
    typical_seconds = 20.0

    batch_size: PositiveInt = 500
    width: PositiveInt = 256
    pac: PositiveInt = 10
    learning_rate: PositiveFloat = 2e-4

    @override
    def compute_default_update_count(self, row_count: int, column_count: int) -> int:
        # The paper's 300 epochs are too few updates for a small dataset, too many for a large one.
        return min(max(MIN_CTGAN_UPDATES, 300 * (row_count // self.batch_size)), MAX_CTGAN_UPDATES)

    @override
    def departures(self) -> list[str]:
        duration_sentence = (
            "The 300 training epochs of CTGAN were adjusted to give between "
            f"{MIN_CTGAN_UPDATES:,} and {MAX_CTGAN_UPDATES:,} gradient updates."
        )
        sampling_sentence = (
            "The generator and the discriminator shared one generated batch per update, and the "
            "rows of each class were obtained by rejection sampling."
        )
        return (
            [sampling_sentence]
            if self.epochs or self.updates
            else [duration_sentence, sampling_sentence]
        )

    @override
    def build_config(self) -> GanConfig:
        return GanConfig(
            numeric_encoding="modes",
            condition_columns=None,
            objective="wasserstein",
            network="dense",
            batch_size=self.batch_size,
            noise_size=128,
            width=self.width,
            generator_rate=self.learning_rate,
            critic_rate=self.learning_rate,
            pac=self.pac,
            dropout=True,
        )


class CtganFast(Gan):
    """augbench's own small, quick GAN. It is not the published CTGAN; do not report it as that."""

    name = "ctgan_fast"
    short_name = "CTGAN-fast"
    title = "CTGAN-fast, augbench's small conditional GAN derived from CTGAN"
    citation = CTGAN_PAPER
    typical_seconds = 7.0

    batch_size: PositiveInt = 128
    width: PositiveInt = 64
    pac: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-3

    @override
    def compute_default_update_count(self, row_count: int, column_count: int) -> int:
        return _scale_update_count(row_count * column_count)

    @override
    def departures(self) -> list[str]:
        return [
            "Unlike CTGAN, this model encoded numeric features as normal scores, was conditioned "
            "on the class only, used input noise instead of dropout in the critic, and averaged "
            "the generator's weights. Its default layer sizes, learning rates and training "
            "length are specific to augbench."
        ]

    @override
    def build_config(self) -> GanConfig:
        return GanConfig(
            numeric_encoding="quantiles",
            condition_columns=1,
            objective="wasserstein",
            network="dense",
            batch_size=self.batch_size,
            noise_size=32,
            width=self.width,
            generator_rate=self.learning_rate,
            critic_rate=2 * self.learning_rate,
            pac=self.pac,
            critic_noise=0.8,
            averaging_fraction=0.05,
        )


class Tgan(Gan):
    """A GAN with self-attention across columns, conditioned on several columns at once."""

    name = "tgan"
    short_name = "TGAN"
    title = "TGAN as implemented in augbench"
    citation = (
        "Al-Bwana EK, Alauthman M, Sayahi I, Mahjoub MA (2025). TGAN and CTGAN: a comparative "
        "analysis for augmenting COVID 19 tabular data. Proceedings of the 27th International "
        "Conference on Enterprise Information Systems, volume 1, 387-393."
    )
    typical_seconds = 14.0

    batch_size: PositiveInt = 64
    width: PositiveInt = 64
    learning_rate: PositiveFloat = 3e-4
    attention: bool = True
    condition_columns: PositiveInt = 3

    @override
    def compute_default_update_count(self, row_count: int, column_count: int) -> int:
        return _scale_update_count(row_count * column_count) * 2 // 5

    @override
    def describe(self, shape: bench.TableShape) -> str:
        conditioned_count = min(self.condition_columns - 1, shape.categories)
        predictor_phrase = (
            f"and {conditioned_count} categorical predictor{'' if conditioned_count == 1 else 's'}"
        )
        return (
            f"{self.title} ({'with' if self.attention else 'without'} self-attention, "
            f"conditioned on the class {predictor_phrase if conditioned_count else 'alone'})"
        )

    @override
    def departures(self) -> list[str]:
        return [
            "The cited study does not specify layer sizes or training settings, so augbench's "
            "defaults were used. Unlike the published model, TGAN encoded numeric features as "
            "normal scores, used the non-saturating loss with a conditioning penalty, added "
            "noise to the discriminator's input, and averaged the generator's weights."
        ]

    @override
    def build_config(self) -> GanConfig:
        return GanConfig(
            numeric_encoding="quantiles",
            condition_columns=self.condition_columns,
            objective="logistic",
            network="tokens",
            batch_size=self.batch_size,
            noise_size=32,
            width=self.width,
            generator_rate=self.learning_rate,
            # Without a much faster critic, the generator oscillates and its average loses variance.
            critic_rate=self.learning_rate * 20 / 3,
            attention=self.attention,
            critic_noise=1.6,
            averaging_fraction=0.05,
        )


def _scale_update_count(cell_count: int) -> int:
    """Return an update count that grows with `cell_count`, so small datasets are not memorized."""
    return min(max(2_500, 100 * round(cell_count**0.5)), 12_000)

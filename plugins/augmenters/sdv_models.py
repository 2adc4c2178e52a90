"""SDV's own synthesizers, from the `sdv` extra. Parameters keep SDV's names."""

import math
from typing import Any, ClassVar, Literal, override

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

import bench
from bench_plugins.augmenters._citations import CTGAN_PAPER
from bench_plugins.augmenters._sdv import SdvSynthesizer

MIN_UPDATES = 2000

Distribution = Literal["norm", "beta", "truncnorm", "gamma", "uniform", "gaussian_kde"]

_SDV_PAPER = (
    "Patki N, Wedge R, Veeramachaneni K (2016). The Synthetic Data Vault. IEEE International "
    "Conference on Data Science and Advanced Analytics, 399-410."
)


class _SdvGenerator(bench.Generator):
    requires = ("sdv", "ctgan", "copulas", "rdt", "torch")
    install_command = "python -m pip install 'sdv>=2.0,<3'"
    synthesizer: ClassVar[str]

    enforce_min_max_values: bool = True
    enforce_rounding: bool = True

    def build_arguments(self, row_count: int, label: str | None) -> dict[str, Any]:
        """Return SDV's constructor arguments for `row_count` rows of class `label`, or of all."""
        return dict(self)

    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        models = {}
        seed_rng = np.random.default_rng(seed)
        for label in y.unique():
            rows = X[y.to_numpy() == label]
            arguments = self.build_arguments(len(rows), label)
            models[label] = SdvSynthesizer(
                self.synthesizer, arguments, rows, int(seed_rng.integers(2**31))
            )
        return lambda label, n, rng: models[label].sample(n, rng)


class _SdvNetwork(_SdvGenerator, bench.TableGenerator):
    rare_class_advice = "Set `per_class: true` to fit one model for each class."

    epochs: PositiveInt | None = None
    """By default, enough for 2,000 updates."""
    batch_size: PositiveInt = 500
    embedding_dim: PositiveInt = 128
    per_class: bool = False
    """One model for each class, in place of one with the label as a column."""

    def count_updates_per_epoch(self, row_count: int) -> int:
        return max(row_count // self.batch_size, 1)

    def build_arguments(self, row_count: int, label: str | None) -> dict[str, Any]:
        # On a small dataset SDV's 300 epochs are 300 updates, too few to learn the label.
        epochs = self.epochs or math.ceil(MIN_UPDATES / self.count_updates_per_epoch(row_count))
        key_suffix = "" if label is None else f" ({label})"
        update_count = epochs * self.count_updates_per_epoch(row_count)
        bench.record(**{f"epochs{key_suffix}": epochs, f"updates{key_suffix}": update_count})
        return {**self.model_dump(exclude={"per_class"}), "epochs": epochs, "enable_gpu": False}

    def fit(self, X: pd.DataFrame, y: pd.Series, seed: int) -> bench.Sampler:
        if self.per_class:
            return _SdvGenerator.fit(self, X, y, seed)
        return bench.TableGenerator.fit(self, X, y, seed)

    def fit_table(self, table: pd.DataFrame, target: str, seed: int) -> Any:
        return SdvSynthesizer(
            self.synthesizer, self.build_arguments(len(table), None), table, seed
        ).sample

    def describe(self, shape: bench.TableShape) -> str:
        return f"{self.title}, one model for each class" if self.per_class else self.title

    def departures(self) -> list[str]:
        if self.epochs:
            return []
        return [
            f"The networks were trained for at least {MIN_UPDATES:,} gradient updates, instead of "
            "SDV's default of 300 epochs."
        ]


class SdvCtgan(_SdvNetwork):
    """SDV's CTGANSynthesizer."""

    name = "sdv_ctgan"
    short_name = "CTGAN (SDV)"
    title = "CTGAN as implemented in SDV"
    citation = CTGAN_PAPER
    typical_seconds = 150.0
    synthesizer = "CTGANSynthesizer"

    generator_dim: tuple[PositiveInt, ...] = (256, 256)
    discriminator_dim: tuple[PositiveInt, ...] = (256, 256)
    generator_lr: PositiveFloat = 2e-4
    generator_decay: NonNegativeFloat = 1e-6
    discriminator_lr: PositiveFloat = 2e-4
    discriminator_decay: NonNegativeFloat = 1e-6
    discriminator_steps: PositiveInt = 1
    log_frequency: bool = True
    pac: PositiveInt = 10

    @override
    def check(self) -> None:
        if self.batch_size % math.lcm(2, self.pac):
            raise bench.InputError(
                f"{self.name} needs a batch_size that is even and a multiple of pac "
                f"({self.pac}), not {self.batch_size}.",
                key=("batch_size" if "batch_size" in self.model_fields_set else "pac",),
            )


class SdvCopulaGan(SdvCtgan):
    """SDV's CopulaGANSynthesizer: CTGAN on columns first made normal."""

    name = "sdv_copulagan"
    short_name = "CopulaGAN (SDV)"
    title = "CopulaGAN as implemented in SDV"
    citation = f"{_SDV_PAPER}\n{CTGAN_PAPER}"
    synthesizer = "CopulaGANSynthesizer"

    default_distribution: Distribution = "beta"


class SdvTvae(_SdvNetwork):
    """SDV's TVAESynthesizer, a variational autoencoder, one for each class."""

    name = "sdv_tvae"
    short_name = "TVAE (SDV)"
    title = "TVAE as implemented in SDV"
    citation = CTGAN_PAPER
    typical_seconds = 60.0
    synthesizer = "TVAESynthesizer"

    # TVAE is unconditional and decodes by argmax, so a single model drops rare classes.
    per_class: bool = True
    compress_dims: tuple[PositiveInt, ...] = (128, 128)
    decompress_dims: tuple[PositiveInt, ...] = (128, 128)
    l2scale: NonNegativeFloat = 1e-5
    loss_factor: PositiveFloat = 2.0

    @override
    def count_updates_per_epoch(self, row_count: int) -> int:
        return math.ceil(row_count / self.batch_size)


class SdvGaussianCopula(_SdvGenerator):
    """SDV's GaussianCopulaSynthesizer, one for each class."""

    name = "sdv_gaussian_copula"
    short_name = "Gaussian copula (SDV)"
    title = "a Gaussian copula for each class, as implemented in SDV"
    citation = _SDV_PAPER
    typical_seconds = 2.0
    synthesizer = "GaussianCopulaSynthesizer"

    default_distribution: Literal["empirical"] | Distribution = "empirical"
    """SDV's default, `beta`, cannot represent a point mass such as zero inflation."""

    @override
    def departures(self) -> list[str]:
        if self.default_distribution != "empirical":
            return []
        return ["The Gaussian copula had empirical marginals instead of SDV's beta marginals."]

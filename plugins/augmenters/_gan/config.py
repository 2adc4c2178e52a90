"""The configuration that distinguishes the GAN variants."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class GanConfig:
    """The encoding, architecture, objective and optimizer settings of a GAN."""

    numeric_encoding: Literal["modes", "quantiles"]
    """How a numeric column is encoded."""
    condition_columns: int | None
    """The number of conditioned columns, including the class; None is training-by-sampling."""
    objective: Literal["wasserstein", "logistic"]
    network: Literal["dense", "tokens"]
    batch_size: int
    noise_size: int
    width: int
    generator_rate: float
    critic_rate: float
    pac: int = 1
    """The number of rows in each critic input (PacGAN)."""
    dropout: bool = False
    """Whether the critic uses dropout with rate 0.5."""
    attention: bool = False
    critic_noise: float = 0.0
    """Instance noise on the critic's input, with SD `critic_noise / row_count**0.25`."""
    averaging_fraction: float = 0.0
    """The approximate final fraction of updates over which generator weights are averaged."""

"""The shared encoding, extended for GANs with modes, conditions and tokens."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench_plugins.augmenters._gan.config import GanConfig
from bench_plugins.augmenters._gan.modes import ModeCodec
from bench_plugins.augmenters._networks.encoding import SlotEncoding, round_up

MAX_TOKENS = 32


class SlotLayout(NamedTuple):
    """Masks of the slot types. They are traced arguments, so folds share compiled code."""

    choices: Any
    """Shape (slots, choices): 1 where the slot is an option of the choice."""
    values: Any
    """1 for each slot that holds a number."""
    tokens: Any
    """Shape (slots, tokens): 1 where the slot belongs to a column of the token."""


class GanEncoding(SlotEncoding):
    """An encoding that also defines the width of the conditional vector."""

    def __init__(
        self, X: pd.DataFrame, y: pd.Series, config: GanConfig, rng: np.random.Generator
    ) -> None:
        if config.numeric_encoding == "modes":
            # The number of modes varies far more between folds than the number of levels does.
            super().__init__(X, y, rng, ModeCodec, width_multiple=32)
        else:
            super().__init__(X, y, rng)
        conditioned_count = 1 if config.condition_columns == 1 else self.discrete_count
        self.condition_width = round_up(self._slot_offsets[conditioned_count], 8)

    def build_layout(self) -> SlotLayout:
        """Return the choice, value and token masks of this encoding."""
        column_count = len(self._option_counts)
        column_indices = np.repeat(np.arange(column_count), self._option_counts)
        column_indices = np.append(column_indices, np.arange(self.discrete_count, column_count))
        tokens = np.zeros((self.width, min(column_count, MAX_TOKENS)), np.float32)
        tokens[np.arange(len(column_indices)), column_indices * tokens.shape[1] // column_count] = 1
        return SlotLayout(self.build_choice_mask(), self.build_value_mask(), tokens)

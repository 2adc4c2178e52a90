"""`make_sampler`: an augmenter with the interface of an imbalanced-learn sampler."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from imblearn.base import BaseSampler
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import validate_data

from bench.components import contract
from bench.components.adapters.estimator import get_source_class, get_source_name
from bench.components.amounts import AMOUNT_UNITS
from bench.components.augmenter import Generator, Resampler
from bench.engine.array_conversion import FeatureConverter, LabelConverter
from bench.errors import InputError
from bench.seeds import SeedPurpose, derive_seed
from bench.suite.components import ComponentLoader
from bench.suite.errors import merge_errors, validate_model
from bench.suite.experiment import AugmentationStep
from bench.suite.methods import build_methods
from bench.suite.models import AugmenterEntry

_CONSTRUCTOR_PARAMETERS = ("augmenter", *AMOUNT_UNITS, "random_state")


def make_sampler(
    augmenter: Any,
    *,
    balance: float | None = None,
    ratio: float | None = None,
    rows: int | None = None,
    oversample: float | None = None,
    random_state: int | np.random.RandomState | None = None,
    **params: Any,
) -> AugmenterSampler:
    """Return an augmenter as an imbalanced-learn sampler.

    Args:
        augmenter: A registered name, a dotted name, or a class or instance that returns rows.
        balance: Raise each class to this fraction of the largest. A generator's default is 1.
        ratio: Add this multiple of the rows, in the real class proportions.
        rows: Add this many rows, in the real class proportions.
        oversample: Add this multiple of its own rows to each class but the largest.
        random_state: The seed. With None, each call of `fit_resample` gives other rows.
        **params: The augmenter's parameters, which `set_params` also accepts.

    Raises:
        InputError: The augmenter is unknown or returns no rows, or a parameter is invalid.
    """
    amounts = {"balance": balance, "ratio": ratio, "rows": rows, "oversample": oversample}
    sampler = AugmenterSampler(augmenter, random_state=random_state, **amounts, **params)
    sampler.build_step()
    return sampler


class AugmenterSampler(BaseSampler):
    """The sampler that `make_sampler` returns.

    Attributes:
        sampling_strategy_: The requested change in the row count of each class that has one.
    """

    def __init__(
        self,
        augmenter: Any,
        *,
        balance: Any = None,
        ratio: Any = None,
        rows: Any = None,
        oversample: Any = None,
        random_state: Any = None,
        **params: Any,
    ) -> None:
        self.augmenter = augmenter
        self.balance = balance
        self.ratio = ratio
        self.rows = rows
        self.oversample = oversample
        self.random_state = random_state
        self._params = params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters, and those of the augmenter that were set."""
        return super().get_params(deep) | self._params

    def set_params(self, **params: Any) -> Self:
        """Set parameters of the constructor or of the augmenter. Fitting validates them."""
        self._params = self._params | {
            name: params.pop(name)
            for name in list(params)
            if name.partition("__")[0] not in _CONSTRUCTOR_PARAMETERS
        }
        super().set_params(**params)
        return self

    def build_step(self) -> AugmentationStep:
        """Return the augmenter and its amount, validated as a suite's entry is."""
        amounts = {
            unit: value for unit in AMOUNT_UNITS if (value := getattr(self, unit)) is not None
        }
        params = dict(self._params)
        with merge_errors():
            loader = ComponentLoader(Path.cwd(), [])
            source = loader.resolve_source("augmenter", self.augmenter)
            if issubclass(source_class := get_source_class(source), Resampler):
                # A resampler takes no such amount, but may have a parameter of that name.
                field_names = amounts.keys() & source_class.model_fields.keys() - {"balance"}
                params |= {name: amounts.pop(name) for name in field_names}
            entry = validate_model(AugmenterEntry, {"use": source, "params": params, **amounts})
            methods = build_methods(entry, loader)
        if len(methods) > 1:
            raise InputError(f"set one of {', '.join(AMOUNT_UNITS)} to one number; got {amounts}.")
        if not isinstance(methods[0].augmenter, Generator | Resampler):
            raise InputError(
                f"{get_source_name(source)} is no generator or resampler, so it cannot be a "
                "sampler. Use it in a suite, with bench.run or bench.fit."
            )
        return methods[0].steps[0]

    def fit(self, X: Any, y: Any) -> Self:
        """Validate the input and set `sampling_strategy_`. Only `fit_resample` fits a model."""
        self._prepare_input(self.build_step(), X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Return the augmented `X, y`, with the container types and dtypes of the input.

        Columns of text, booleans or pandas categories are categorical, and all others numeric.

        Raises:
            InputError: The input is invalid, or the augmenter weights its rows.
        """
        return self._fit_resample(X, y)

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        step = self.build_step()
        features, labels = self._prepare_input(step, X, y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with _seed_global_generators(seed):
            new_X, new_y = _apply_step(step, features.frame, labels.series, labels.classes, seed)
        return features.restore_features(new_X), labels.restore_labels(new_y)

    def _prepare_input(
        self, step: AugmentationStep, X: Any, y: Any
    ) -> tuple[FeatureConverter, LabelConverter]:
        """Validate and convert the input, and set the fitted attributes."""
        labels = LabelConverter(y)
        check_consistent_length(X, y)
        features = FeatureConverter(X)
        validate_data(self, X, skip_check_array=True)
        if not step.augmenter.takes_missing and features.frame.isna().any(axis=None):
            raise InputError(
                f"X contains NaN, which {get_source_name(step.augmenter)} does not accept. "
                "Put an imputer before the sampler."
            )
        class_counts = contract.count_classes(labels.series, labels.classes)
        if isinstance(step.augmenter, Resampler):
            changes = step.augmenter.compute_requested_changes(class_counts) or {}
        else:
            assert step.amount
            changes = step.amount.count_added_rows(class_counts)
        self.sampling_strategy_ = {
            labels.get_original_label(label): count for label, count in changes.items() if count
        }
        return features, labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _apply_step(
    step: AugmentationStep, X: pd.DataFrame, y: pd.Series, classes: tuple[str, ...], seed: int
) -> tuple[pd.DataFrame, pd.Series]:
    augmenter = step.augmenter
    if isinstance(augmenter, Resampler):
        y = contract.add_class_attributes(y, classes)
        X, y, weights = contract.run_resampler(augmenter, X, y, seed)
        if weights is not None:
            raise InputError(
                f"{get_source_name(augmenter)} weights its rows, and an imbalanced-learn sampler "
                "cannot pass weights on. Use it in a suite, with bench.run or bench.fit."
            )
        return X, y
    assert isinstance(augmenter, Generator) and step.amount
    sampler = contract.fit_generator(augmenter, X, y, seed)
    synthetic_X, synthetic_y = contract.draw_rows(
        sampler,
        contract.count_requested_rows(step.amount, y, classes),
        X,
        derive_seed(seed, SeedPurpose.SAMPLE),
        augmenter.exact_counts,
    )
    return pd.concat([X, synthetic_X]), pd.concat([y, synthetic_y])


@contextmanager
def _seed_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators, as a run does for each task, and restore the caller's states."""
    numpy_state = np.random.get_state()
    python_state = random.getstate()
    np.random.seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)

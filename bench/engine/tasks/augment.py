"""Tasks that build a method's training set, one for each step of a chain."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.components.amounts import Amount
from bench.components.augmenter import Augmenter, Sampler
from bench.components.base import NotApplicableError
from bench.components.contract import (
    add_class_attributes,
    count_classes,
    count_requested_rows,
    draw_rows,
    fit_generator,
    run_resampler,
)
from bench.engine.tasks.base import CacheKey, SerializedComponent, Task, TaskInputs
from bench.engine.tasks.fold import FoldData, FoldSpec, load_table
from bench.engine.tasks.row_signatures import RowSignature, compute_row_signature
from bench.errors import TaskError, TaskWarning
from bench.seeds import SeedPurpose


class ClassRowCounts(NamedTuple):
    """The real row count of a class, and the requested and produced change in it."""

    real: int
    requested: int | None
    produced: int


class AugmentationSummary(NamedTuple):
    """The row counts of each class and the signature of the synthetic rows."""

    row_counts: dict[str, ClassRowCounts]
    new_rows: RowSignature | None


@dataclass(frozen=True)
class TrainingSet:
    """An augmented training set, stored as a difference from the real rows to save space."""

    keeps_real_rows: bool
    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None
    summary: AugmentationSummary
    marker_names: tuple[str, ...] = ()
    """Additional columns of `X`, each "yes" for the rows of one source cohort and else "no"."""

    def build_full_set(self, fold_data: FoldData) -> tuple[pd.DataFrame, pd.Series]:
        """Return the complete features and labels, including any retained real rows."""
        if not self.keeps_real_rows:
            return self.X, self.y.rename(fold_data.train_y.name)
        if self.y.empty:
            return fold_data.train_X, fold_data.train_y
        y = pd.concat([fold_data.train_y, self.y], ignore_index=True).rename(fold_data.train_y.name)
        return pd.concat([fold_data.train_X, self.X], ignore_index=True), y


@dataclass(frozen=True, slots=True)
class StepInput:
    """The input of a chain step: the fold's real rows, or the preceding step's output."""

    fold: FoldSpec
    previous_key: CacheKey | None = None
    step_index: int = 0

    def load_rows(self, augmenter: Augmenter, inputs: TaskInputs) -> tuple[pd.DataFrame, pd.Series]:
        """Return the features and labels that `augmenter` receives."""
        if self.fold.impute == "none" and not augmenter.takes_missing:
            raise NotApplicableError("the method takes no missing values")
        fold_data = self.fold.load_data(inputs)
        if self.previous_key is None:
            return fold_data.train_X, fold_data.train_y
        training_set: TrainingSet = inputs.load_value(self.previous_key)
        if training_set.weights is not None:
            raise TaskError("a step that weights rows must be the last to change them in a chain")
        return training_set.build_full_set(fold_data)

    def seed_generators(self, purpose: SeedPurpose, augmenter: SerializedComponent) -> int:
        """Seed the global generators for this step and return the seed."""
        repeats = [SeedPurpose.CHAIN_STEP] * self.step_index
        return self.fold.seed_generators(purpose, augmenter.name, *repeats)

    def build_training_set(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        weights: np.ndarray | None,
        requested: Mapping[str, int] | None,
        inputs: TaskInputs,
        is_appended: bool = False,
        marker_names: tuple[str, ...] = (),
    ) -> TrainingSet:
        """Build the training set that results from this step.

        `X` and `y` are appended to the step's input if `is_appended`, and replace it otherwise.
        `marker_names` are the columns that this step added.
        """
        fold_data = self.fold.load_data(inputs)
        keeps_real_rows = is_appended
        real_row_count = len(fold_data.train_y)
        previous_set: TrainingSet | None = (
            inputs.load_value(self.previous_key) if self.previous_key else None
        )
        if is_appended and previous_set:
            keeps_real_rows = previous_set.keeps_real_rows
            X, y = (
                pd.concat(frames, ignore_index=True)
                for frames in ([previous_set.X, X], [previous_set.y, y])
            )
        elif (
            not is_appended
            and y.iloc[:real_row_count].equals(fold_data.train_y)
            and X.iloc[:real_row_count].equals(fold_data.train_X)
        ):
            keeps_real_rows = True
            X = X.iloc[real_row_count:].copy()
            y = y.iloc[real_row_count:].copy()
        counts = count_classes(y, fold_data.classes)
        row_counts = {}
        for label, count in fold_data.class_counts.items():
            previously_requested = (
                previous_set.summary.row_counts[label].requested if previous_set else 0
            )
            total_requested = (
                None
                if requested is None or previously_requested is None
                else previously_requested + requested.get(label, 0)
            )
            row_counts[label] = ClassRowCounts(
                count, total_requested, counts.get(label, 0) - (0 if keeps_real_rows else count)
            )
        table = load_table(self.fold.table_key, inputs)
        signature = (
            None
            if self.fold.is_inner
            else compute_row_signature(X, fold_data.train_X, fold_data.test_X, table.X)
        )
        summary = AugmentationSummary(row_counts, signature)
        marker_names = (*(previous_set.marker_names if previous_set else ()), *marker_names)
        return TrainingSet(keeps_real_rows, X, y, weights, summary, marker_names)


@dataclass(frozen=True, slots=True)
class FitGeneratorTask(Task):
    """A generator fit, shared by all amounts that are sampled in a fold."""

    step = "generate"

    step_input: StepInput
    generator: SerializedComponent

    def run(self, inputs: TaskInputs) -> Sampler:
        """Fit the generator and return its sampler."""
        generator = self.generator.load_component()
        X, y = self.step_input.load_rows(generator, inputs)
        return fit_generator(
            generator,
            X,
            y,
            self.step_input.seed_generators(SeedPurpose.FIT_GENERATOR, self.generator),
        )

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """The generator's fingerprint and typical duration in seconds."""
        return self.generator.fingerprint, self.generator.typical_seconds


@dataclass(frozen=True, slots=True)
class AugmentTask(Task):
    """Base class of the tasks that return a `TrainingSet`."""

    step = "augment"

    def summarize_value(self, value: TrainingSet) -> AugmentationSummary:
        """Return the summary of the training set."""
        return value.summary


@dataclass(frozen=True, slots=True)
class SampleTask(AugmentTask):
    """Sampling of synthetic rows from a fitted generator."""

    step_input: StepInput
    generator: SerializedComponent
    sampler_key: CacheKey
    amount: Amount

    def run(self, inputs: TaskInputs) -> TrainingSet:
        """Sample the rows that `amount` requests and append them to the step's input."""
        generator = self.generator.load_component()
        sampler = inputs.load_value(self.sampler_key)
        X, y = self.step_input.load_rows(generator, inputs)
        classes = self.step_input.fold.load_data(inputs).classes
        requested = count_requested_rows(self.amount, y, classes)
        seed = self.step_input.seed_generators(SeedPurpose.SAMPLE, self.generator)
        synthetic_X, synthetic_y = draw_rows(sampler, requested, X, seed, generator.exact_counts)
        return self.step_input.build_training_set(
            synthetic_X, synthetic_y, None, requested, inputs, is_appended=True
        )


@dataclass(frozen=True, slots=True)
class ResampleTask(AugmentTask):
    """Application of a resampler to the input of a step."""

    step_input: StepInput
    resampler: SerializedComponent

    def run(self, inputs: TaskInputs) -> TrainingSet:
        """Return the resampled training set, and warn about each class that was removed."""
        resampler = self.resampler.load_component()
        X, y = self.step_input.load_rows(resampler, inputs)
        table = load_table(self.step_input.fold.table_key, inputs)
        is_resampled = self.step_input.previous_key is not None
        y = add_class_attributes(y, table.classes, table.ordered, is_resampled)
        if table.groups is not None and not is_resampled:
            train_indices, _ = inputs.load_value(self.step_input.fold.split_key)
            # pandas compares attributes with ==, which is ambiguous for an array.
            y.attrs["groups"] = tuple(table.groups[train_indices].tolist())
        original_counts = count_classes(y, table.classes)
        X, y, weights = run_resampler(
            resampler, X, y, self.step_input.seed_generators(SeedPurpose.RESAMPLE, self.resampler)
        )
        for label in original_counts.keys() - set(y.unique()):
            warnings.warn(
                f"every training row of class {label!r} was removed", TaskWarning, stacklevel=1
            )
        return self.step_input.build_training_set(
            X, y, weights, resampler.compute_requested_changes(original_counts), inputs
        )

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """The resampler's fingerprint and typical duration in seconds."""
        return self.resampler.fingerprint, self.resampler.typical_seconds


@dataclass(frozen=True, slots=True)
class TunedTrainingSetTask(AugmentTask):
    """Lookup of the training set of the best method candidate for one classifier."""

    training_set_keys: tuple[CacheKey, ...]
    tuning_key: CacheKey

    def run(self, inputs: TaskInputs) -> TrainingSet:
        """Return the training set of the candidate that tuning selected."""
        return inputs.load_value(
            self.training_set_keys[inputs.load_value(self.tuning_key).method_index]
        )

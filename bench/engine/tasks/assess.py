"""Tasks for synthetic data quality, distribution overlays and dataset profiles."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.components.contract import draw_rows
from bench.engine.tasks.base import CacheKey, SerializedComponent, Task, TaskInputs
from bench.engine.tasks.fold import FoldData, FoldSpec, load_table
from bench.errors import TaskWarning
from bench.profiling.binning import MIN_CELL_COUNT
from bench.profiling.levels import list_disclosable_levels
from bench.profiling.overlay import build_overlay
from bench.profiling.profile import build_profile
from bench.quality import assessment
from bench.quality.interpretation import MAX_COLUMNS
from bench.seeds import SeedPurpose


@dataclass(frozen=True, slots=True)
class _SyntheticDataTask(Task):
    """Base class of the tasks that evaluate a sample from a fitted generator."""

    fold: FoldSpec
    generator: SerializedComponent
    sampler_key: CacheKey

    def sample_synthetic_rows(
        self, inputs: TaskInputs, counts: Mapping[str, int] | None = None
    ) -> tuple[pd.DataFrame, pd.Series]:
        """Sample each class separately, since some generators model only the minority class."""
        sampler = inputs.load_value(self.sampler_key)
        fold_data = self.fold.load_data(inputs)
        counts = counts or assessment.compute_sample_counts(fold_data.class_counts)
        exact_counts = self.generator.load_component().exact_counts
        seed = self.fold.seed_generators(SeedPurpose.QUALITY_SAMPLE, self.generator.name)
        class_samples = []
        errors = {}
        for label in counts:
            requested_counts = dict.fromkeys(counts, 0) | {label: counts[label]}
            try:
                X, y = draw_rows(sampler, requested_counts, fold_data.train_X, seed, exact_counts)
                class_samples.append((_select_assessed_columns(X, fold_data), y))
            except Exception as error:
                errors[label] = error
        if not class_samples:
            raise errors[label]
        for label in errors:
            warnings.warn(
                f"it makes no rows of class {label!r}, so only the closeness of its rows to real "
                "ones is measured",
                TaskWarning,
                stacklevel=1,
            )
        X, y = (pd.concat(frames, ignore_index=True) for frames in zip(*class_samples, strict=True))
        return X, y


def _load_real_data(
    fold: FoldSpec, inputs: TaskInputs
) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """Return the training and test features and labels, limited to the assessed columns."""
    fold_data = fold.load_data(inputs)
    return (
        _select_assessed_columns(fold_data.train_X, fold_data),
        fold_data.train_y,
        _select_assessed_columns(fold_data.test_X, fold_data),
        fold_data.test_y,
    )


def _select_assessed_columns(X: pd.DataFrame, fold_data: FoldData) -> pd.DataFrame:
    """Return at most `MAX_COLUMNS` features, excluding the trailing missing-value indicators."""
    column_indices = np.random.default_rng(0).permutation(len(fold_data.imputer.columns))
    return X.iloc[:, np.sort(column_indices[:MAX_COLUMNS])]


@dataclass(frozen=True, slots=True)
class QualityTask(_SyntheticDataTask):
    """Quality metrics of one generator in one fold."""

    step = "quality"

    def run(self, inputs: TaskInputs) -> dict[str, float]:
        """Return the value of each quality metric."""
        real_data = _load_real_data(self.fold, inputs)
        synthetic_data = self.sample_synthetic_rows(inputs)
        seed = self.fold.seed_generators(SeedPurpose.QUALITY_METRICS)

        def sample_rows(counts: Mapping[str, int]) -> tuple[pd.DataFrame, pd.Series]:
            try:
                return self.sample_synthetic_rows(inputs, counts)
            except Exception as error:  # The other measures need only the smaller sample.
                message = f"membership_auc was not measured: {type(error).__name__} in sampling"
                warnings.warn(message, TaskWarning, stacklevel=1)
                return synthetic_data[0].iloc[:0], synthetic_data[1].iloc[:0]

        return assessment.assess_quality(*real_data, *synthetic_data, seed, sample_rows)


@dataclass(frozen=True, slots=True)
class QualityReferenceTask(Task):
    """Reference values of the quality metrics in one fold."""

    step = "quality"

    fold: FoldSpec

    def run(self, inputs: TaskInputs) -> dict[str, tuple[float, float]]:
        """Return the floor and ceiling of each quality metric."""
        return assessment.compute_reference_values(
            *_load_real_data(self.fold, inputs),
            self.fold.seed_generators(SeedPurpose.QUALITY_METRICS),
        )


@dataclass(frozen=True, slots=True)
class OverlayTask(_SyntheticDataTask):
    """Real and synthetic distributions for the report's overlay plots."""

    step = "overlay"

    min_cell_count: int

    def run(self, inputs: TaskInputs) -> dict[str, Any]:
        """Return the overlay data."""
        real_data = _load_real_data(self.fold, inputs)
        synthetic_data = self.sample_synthetic_rows(inputs)
        levels = list_disclosable_levels(
            load_table(self.fold.table_key, inputs), max(self.min_cell_count, MIN_CELL_COUNT)
        )
        return build_overlay(
            *real_data[:2], *synthetic_data, self.fold.seed_generators(SeedPurpose.OVERLAY), levels
        )

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """The step name and a fixed duration in seconds."""
        return self.step, 1.0


@dataclass(frozen=True, slots=True)
class ProfileTask(Task):
    """The shareable summary of a dataset."""

    step = "profile"

    table_key: CacheKey
    layout_key: CacheKey
    """The key of the table's cohorts and level orders, which no fit depends on."""
    min_cell_count: int

    def run(self, inputs: TaskInputs) -> dict[str, Any]:
        """Return the dataset's profile."""
        table = replace(load_table(self.table_key, inputs), **inputs.load_value(self.layout_key))
        return build_profile(table, self.min_cell_count)

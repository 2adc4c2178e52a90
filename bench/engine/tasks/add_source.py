"""The task that appends the real rows of a source cohort to a training set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bench.components.source_augmenter import LabeledRows, compute_source_weights
from bench.engine.tasks.augment import AugmentTask, StepInput, TrainingSet
from bench.engine.tasks.base import CacheKey, SerializedComponent, TaskInputs
from bench.engine.tasks.fold import get_labels, load_table
from bench.pipeline.imputation import INDICATOR_DTYPE, allocate_unique_name
from bench.seeds import SeedPurpose, derive_seed

MARKER_NAME = "source cohort"


@dataclass(frozen=True, slots=True)
class AddSourceTask(AugmentTask):
    """Application of a `SourceAugmenter`, which sees only the source and the real training rows."""

    step_input: StepInput
    augmenter: SerializedComponent
    source_key: CacheKey
    is_bootstrap: bool = False
    """Whether to resample the source's subjects, as those of the training rows were."""

    def run(self, inputs: TaskInputs) -> TrainingSet:
        """Append the source rows that have a positive weight, and a column that marks them."""
        augmenter = self.augmenter.load_component()
        X, y = self.step_input.load_rows(augmenter, inputs)
        source = self._load_source_rows(inputs)
        seed = self.step_input.seed_generators(SeedPurpose.RESAMPLE, self.augmenter)
        weights = compute_source_weights(augmenter, self._load_local_rows(inputs), source, seed)
        is_selected = weights > 0
        if augmenter.subsample:
            rng = np.random.default_rng(derive_seed(seed, SeedPurpose.SAMPLE))
            is_selected = rng.random(len(weights)) < weights
        # Even unit weights are passed on, so that a classifier applies in all folds or in none.
        weights = np.append(np.ones(len(X)), weights[is_selected])
        marker_names: tuple[str, ...] = ()
        if is_selected.any():
            marker_names = (allocate_unique_name(MARKER_NAME, set(X.columns)),)
            marker_codes = (np.arange(len(weights)) >= len(X)).astype(np.int8)
            X = _concatenate_rows(X, source.X[is_selected])
            X[marker_names[0]] = pd.Categorical.from_codes(marker_codes, dtype=INDICATOR_DTYPE)
            y = pd.concat([y, source.y[is_selected]], ignore_index=True)
        return self.step_input.build_training_set(
            X, y, None if augmenter.subsample else weights, None, inputs, marker_names=marker_names
        )

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """The augmenter's fingerprint and typical duration in seconds."""
        return self.augmenter.fingerprint, self.augmenter.typical_seconds

    def _load_local_rows(self, inputs: TaskInputs) -> LabeledRows:
        fold = self.step_input.fold
        fold_data = fold.load_data(inputs)
        groups = load_table(fold.table_key, inputs).groups
        train_indices, _ = inputs.load_value(fold.split_key)
        train_groups = train_indices if groups is None else groups[train_indices]
        return LabeledRows(fold_data.train_X, fold_data.train_y, train_groups)

    def _load_source_rows(self, inputs: TaskInputs) -> LabeledRows:
        fold = self.step_input.fold
        table = load_table(self.source_key, inputs)
        assert table.groups is not None
        row_indices = np.arange(len(table.y))
        if self.is_bootstrap:
            subjects, subject_indices = np.unique(table.groups, return_inverse=True)
            rng = np.random.default_rng(derive_seed(fold.seed, SeedPurpose.BOOTSTRAP))
            draw_counts = rng.multinomial(len(subjects), np.full(len(subjects), 1 / len(subjects)))
            row_indices = np.repeat(row_indices, draw_counts[subject_indices])
        X = fold.load_data(inputs).imputer.transform(table.X.iloc[row_indices])
        return LabeledRows(X, get_labels(table, row_indices), table.groups[row_indices])


def _concatenate_rows(X: pd.DataFrame, source_X: pd.DataFrame) -> pd.DataFrame:
    """Concatenate frames whose levels differ. A marker of an earlier source is "no" in this one."""
    columns = {}
    for name, column in X.items():
        source_column = source_X.get(name)
        if source_column is None:
            source_column = pd.Categorical(["no"] * len(source_X), dtype=INDICATOR_DTYPE)
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name] = union_categoricals([column, source_column]).remove_unused_categories()
        else:
            columns[name] = np.concatenate([column, source_column])
    return pd.DataFrame(columns)

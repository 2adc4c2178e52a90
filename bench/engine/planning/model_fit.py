"""The tasks that fit the reported model, once and on bootstrap resamples of its training rows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bench.engine.caching.fingerprint import compute_digest
from bench.engine.planning.fold_plan import FoldPlan
from bench.engine.planning.graph import TaskGraph
from bench.engine.planning.nested_splits import NestedSplit, build_nested_split
from bench.engine.planning.plan import Plan
from bench.engine.tasks.base import CacheKey, Task
from bench.engine.tasks.coefficients import CoefficientTask, RefitTask
from bench.errors import InputError
from bench.pipeline.transforms import ColumnTransform
from bench.results.keys import CombinationKey
from bench.seeds import SeedPurpose, derive_seed
from bench.suite.experiment import find_classifier

DEFAULT_RESAMPLE_COUNT = 200
MAX_DEFAULT_BOOTSTRAP_SECONDS = 60
"""It limits an estimate from `typical_seconds`, so the outcome is the same on any machine."""
TYPICAL_CELL_COUNT = 10_000
"""A larger table takes proportionally longer to impute, encode and fit than `typical_seconds`."""
# A few accidental duplicates do not make the rows dependent enough to invalidate Wald intervals.
MIN_INDEPENDENT_UNIT_FRACTION = 0.95


class ModelFitPlan:
    """A builder of the tasks that fit one combination on the development rows of its dataset."""

    def __init__(self, plan: Plan, key: CombinationKey) -> None:
        experiment = plan.experiment
        methods = {(method.label, method.amount_text): method for method in experiment.methods}
        self.method = methods[key.augmenter, key.amount]
        self.classifier = find_classifier(experiment.classifiers, key.classifier)
        self.dataset = experiment.get_dataset(key.dataset).select_classifier(self.classifier)
        self.experiment = experiment.select_combination(self.method, self.classifier)
        self._fingerprinter = plan.graph.fingerprinter
        data = self.dataset.data
        if data.test_mask is None:
            row_indices = np.arange(len(data.y), dtype=np.int32)
            self._split = build_nested_split(self.experiment, self.dataset, row_indices)
        else:
            # The same rows and seed give the model that was validated.
            splits = plan.splits[key.dataset].nested_splits
            self._split = next(split for split in splits if split.train_size == key.train_rows)
        self.train_indices = self._split.outer[0]
        self._unit_ids = np.arange(len(data.y)) if data.groups is None else data.groups
        self.unit_count = len(np.unique(self._unit_ids[self.train_indices]))
        """The number of independent training rows or groups."""

    def build_fit_graph(self) -> tuple[TaskGraph, CacheKey]:
        """Return the graph of the fit, and the key of its `LinearModel`."""
        is_prespecified = not (
            self.experiment.has_chooser
            or self.method.tuning_grid
            or self.classifier.tuning_grid
            or self.classifier.feature_selection
        )
        is_independent = self.unit_count >= MIN_INDEPENDENT_UNIT_FRACTION * len(self.train_indices)
        graph, keys = self._build_graph(
            [self._split], {}, with_wald_errors=is_prespecified and is_independent
        )
        return graph, keys[0]

    def select_resample_count(self, fit_graph: TaskGraph) -> int:
        """Return `report.bootstrap`, or else the default unless it would be slow."""
        if (resample_count := self.experiment.suite.report.bootstrap) is not None:
            return resample_count
        seconds = sum(task.duration_estimate[1] for task in fit_graph.tasks.values())
        seconds *= max(1, self.dataset.data.X.size / TYPICAL_CELL_COUNT)
        seconds *= DEFAULT_RESAMPLE_COUNT * len(self.experiment.datasets)
        return DEFAULT_RESAMPLE_COUNT if seconds <= MAX_DEFAULT_BOOTSTRAP_SECONDS else 0

    def build_bootstrap_graph(
        self, resample_count: int, transforms: dict[str, ColumnTransform]
    ) -> tuple[TaskGraph, list[CacheKey]]:
        """Return a graph that repeats the whole procedure on resamples of the rows or groups.

        The fitted `transforms` are kept, since other knots would define other coefficients.
        """
        # Copies of a row must stay in one inner fold.
        dataset = replace(self.dataset, data=replace(self.dataset.data, groups=self._unit_ids))
        _, unit_indices = np.unique(self._unit_ids[self.train_indices], return_inverse=True)
        splits = []
        for resample_index in range(resample_count):
            seed = derive_seed(self._split.seed, SeedPurpose.BOOTSTRAP, resample_index)
            draws = np.random.default_rng(seed).integers(self.unit_count, size=self.unit_count)
            row_counts = np.bincount(draws, minlength=self.unit_count)[unit_indices]
            row_indices = np.repeat(self.train_indices, row_counts)
            with suppress(InputError):  # A class is too small for inner folds: a failed resample.
                splits.append(build_nested_split(self.experiment, dataset, row_indices, seed))
        return self._build_graph(splits, transforms, is_bootstrap=True)

    def _build_graph(
        self,
        splits: list[NestedSplit],
        transforms: dict[str, ColumnTransform],
        with_wald_errors: bool = False,
        is_bootstrap: bool = False,
    ) -> tuple[TaskGraph, list[CacheKey]]:
        graph = TaskGraph(self._fingerprinter)
        experiment = self.experiment
        classifier = self.classifier
        if transforms:
            classifier = replace(classifier, transforms=tuple(transforms.values()))
            experiment = replace(experiment, classifiers=[classifier])
        table_key = graph.add_table(self.dataset.data)
        levels = self.dataset.data.list_public_levels()
        levels_key = graph.add_input(compute_digest("levels", repr(levels)), levels)
        keys = []
        for split in splits:
            fold = FoldPlan(
                experiment,
                graph,
                self.dataset,
                table_key,
                split,
                keep_pipelines=True,
                is_bootstrap=is_bootstrap,
            )
            task: Task
            if is_bootstrap and not experiment.uses_inner_folds:
                training = fold.add_unscored_training(self.method, classifier)
                task = RefitTask(
                    training, graph.serialize_component(classifier.classifier), levels_key
                )
            else:
                result_key = fold.add_single_combination()
                task = CoefficientTask(fold.outer_fold, result_key, levels_key, with_wald_errors)
            keys.append(graph.add_task(task, fold.get_result_key(self.method, self.classifier)))
        return graph, keys

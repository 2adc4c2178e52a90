"""The tasks of one outer fold, ordered so that a worker can reuse encoded data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from bench.components.augmenter import Chooser, DecisionRule, Generator
from bench.components.source_augmenter import SourceAugmenter
from bench.designs.splits import TrainTestIndices
from bench.engine.caching.fingerprint import compute_digest
from bench.engine.planning.graph import ResultKey, TaskGraph, validate_task_count
from bench.engine.planning.nested_splits import NestedSplit
from bench.engine.tasks import select
from bench.engine.tasks.add_source import AddSourceTask
from bench.engine.tasks.assess import OverlayTask, QualityReferenceTask, QualityTask
from bench.engine.tasks.augment import (
    FitGeneratorTask,
    ResampleTask,
    SampleTask,
    StepInput,
    TunedTrainingSetTask,
)
from bench.engine.tasks.base import CacheKey, SerializedComponent, Task
from bench.engine.tasks.classify import ClassifyTask, InnerTrialTask, TrialKeys
from bench.engine.tasks.criterion import SelectionCriterion
from bench.engine.tasks.fitting import TrainingSpec
from bench.engine.tasks.fold import FoldSpec
from bench.engine.tasks.importance import ImportanceTask
from bench.engine.tasks.permutation import MAX_PERMUTED_FEATURES, MAX_PERMUTED_SECONDS
from bench.engine.tasks.postprocess import ChooseMethodTask, PostprocessTask
from bench.engine.tasks.tune import TuneTask
from bench.seeds import derive_seed
from bench.suite.experiment import (
    ClassifierSpec,
    Experiment,
    LoadedDataset,
    MethodCandidate,
    MethodSpec,
)


class FoldPlan:
    """A builder that adds the tasks of one outer fold to a task graph."""

    def __init__(
        self,
        experiment: Experiment,
        graph: TaskGraph,
        dataset: LoadedDataset,
        table_key: CacheKey,
        nested_split: NestedSplit,
        keep_pipelines: bool = False,
        is_bootstrap: bool = False,
    ) -> None:
        self.experiment = experiment
        self.graph = graph
        self.dataset = dataset
        self.table_key = table_key
        self.keep_pipelines = keep_pipelines
        self.is_bootstrap = is_bootstrap
        seed = nested_split.seed
        fold_index = nested_split.fold_index
        train_size = nested_split.train_size
        self.result_key = ResultKey(dataset.label, train_size, seed=seed, fold=fold_index)
        primary_metric = experiment.suite.metrics[0]
        plugin_metric = experiment.plugin_metrics.get(primary_metric)
        serialized_metric = graph.serialize_component(plugin_metric) if plugin_metric else None
        self.criterion = SelectionCriterion(
            primary_metric,
            dataset.data.positive_class_index,
            serialized_metric,
            dataset.data.class_positions,
        )
        self.outer_fold = self._build_fold_spec(
            nested_split.outer, derive_seed(seed, fold_index, train_size), is_inner=False
        )
        self.inner_folds = [
            self._build_fold_spec(
                split, derive_seed(seed, fold_index, train_size, index), is_inner=True
            )
            for index, split in enumerate(nested_split.inner)
        ]
        self.fold_result_keys: dict[ResultKey, CacheKey] = {}
        self.training_set_keys: dict[str, list[CacheKey]] = {}
        """By method and amount: the outer training set of each candidate."""

    def add_method(self, method: MethodSpec, with_importance: bool = False) -> None:
        """Add the tasks that combine `method` with each classifier."""
        classifiers = self.experiment.classifiers
        # Only a tuned method's selected candidate is reported, and no comparator's training set.
        is_unreported = bool(method.tuning_grid) or any(spec.is_comparator for spec in classifiers)
        outer_set_keys = [
            self.add_training_set(method, candidate, self.outer_fold, is_unreported)
            for candidate in method.candidates
        ]
        self.training_set_keys[str(method)] = outer_set_keys
        nested_classifiers = [
            classifier
            for classifier in classifiers
            if self.experiment.needs_inner_fits(method, classifier)
        ]
        inner_set_keys = [
            {
                fold: self.add_training_set(method, candidate, fold, True)
                for fold in self.inner_folds
            }
            for candidate in (method.candidates if nested_classifiers else ())
        ]
        selection_keys = {
            classifier.label: self._add_feature_selection(method, classifier, inner_set_keys[0])
            for classifier in nested_classifiers
        }
        trial_classifiers = [
            classifier
            for classifier in nested_classifiers
            if method.tuning_grid
            or classifier.tuning_grid
            or self.experiment.needs_inner_predictions(method, classifier)
        ]
        trials = self._add_trials(method, trial_classifiers, inner_set_keys, selection_keys)
        for classifier in classifiers:
            needs_importance = with_importance and self._needs_importance(method, classifier)
            self._add_combination(
                method,
                classifier,
                selection_keys.get(classifier.label),
                trials.get(classifier.label),
                needs_importance,
            )

    def add_single_combination(self) -> CacheKey:
        """Add the tasks of an `Experiment.select_combination`, and return its fold result's key."""
        experiment = self.experiment
        method = experiment.methods[-1]
        for fixed_method in experiment.fixed_methods if experiment.has_chooser else [method]:
            self.add_method(fixed_method)
        self.add_choosers()
        return self.fold_result_keys[self.get_result_key(method, experiment.classifiers[0])]

    def add_unscored_training(self, method: MethodSpec, classifier: ClassifierSpec) -> TrainingSpec:
        """Add the training set of an untuned `method`, for a fit that predicts no row."""
        fold = replace(self.outer_fold, is_inner=True)
        is_augmented = method is not self.experiment.methods[0]
        key = (
            self.add_training_set(method, method.candidates[0], fold, True)
            if is_augmented
            else None
        )
        return self._build_training_spec(fold, key, classifier)

    def add_choosers(self, with_importance: bool = False) -> None:
        """Add the method selection tasks. Call it after adding every fixed method."""
        choosers = [
            method for method in self.experiment.methods if isinstance(method.augmenter, Chooser)
        ]
        for method, classifier in product(choosers, self.experiment.classifiers):
            candidate_keys = tuple(
                self.fold_result_keys[self.get_result_key(candidate, classifier)]
                for candidate in self.experiment.fixed_methods
            )
            task = ChooseMethodTask(
                candidate_keys, self.graph.serialize_component(method.augmenter), self.criterion
            )
            self._add_final_task(
                task,
                self.get_result_key(method, classifier),
                with_importance and self._needs_importance(method, classifier),
            )

    def add_quality_tasks(self, method: MethodSpec, with_overlay: bool) -> None:
        """Add the synthetic data quality tasks of `method`, if it has a generator."""
        if method.generator is None or self.outer_fold.impute == "none":
            return
        result_key = self.get_result_key(method)._replace(amount="")
        generator = self.graph.serialize_component(method.generator)
        sampler_key = self.graph.add_task(
            FitGeneratorTask(StepInput(self.outer_fold), generator), result_key
        )
        self.graph.add_task(QualityReferenceTask(self.outer_fold), self.result_key)
        self.graph.add_task(QualityTask(self.outer_fold, generator, sampler_key), result_key)
        if with_overlay:
            min_cell_count = self.experiment.suite.report.min_cell_count
            task = OverlayTask(self.outer_fold, generator, sampler_key, min_cell_count)
            self.graph.add_task(task, result_key)

    def add_training_set(
        self,
        method: MethodSpec,
        candidate: MethodCandidate,
        fold: FoldSpec,
        is_inner: bool,
        graph: TaskGraph | None = None,
    ) -> CacheKey:
        """Add a task for each step of `candidate`, and return the key of the last."""
        graph = graph or self.graph
        result_key = self.get_result_key(method)
        training_set_key = None
        steps = [step for step in candidate.steps if not isinstance(step.augmenter, DecisionRule)]
        for step_index, step in enumerate(steps or self.experiment.methods[0].steps):
            step_input = StepInput(fold, training_set_key, step_index)
            component = self.graph.serialize_component(step.augmenter)
            task: Task = ResampleTask(step_input, component)
            if isinstance(step.augmenter, Generator):
                assert step.amount
                generator_result_key = result_key if step_index else result_key._replace(amount="")
                sampler_key = graph.add_task(
                    FitGeneratorTask(step_input, component), generator_result_key, is_inner
                )
                task = SampleTask(step_input, component, sampler_key, step.amount)
            elif isinstance(step.augmenter, SourceAugmenter):
                source_key = graph.add_table(self.dataset.sources[step.augmenter.source_key])
                task = AddSourceTask(step_input, component, source_key, self.is_bootstrap)
            training_set_key = graph.add_task(
                task, result_key, is_inner or step_index < len(steps) - 1
            )
        assert training_set_key
        return training_set_key

    def get_result_key(
        self, method: MethodSpec, classifier: ClassifierSpec | None = None
    ) -> ResultKey:
        """Return the result key of `method` and `classifier` in this fold."""
        label = classifier.label if classifier else ""
        return self.result_key._replace(
            augmenter=method.label, amount=method.amount_text, classifier=label
        )

    def _add_combination(
        self,
        method: MethodSpec,
        classifier: ClassifierSpec,
        selection_key: CacheKey | None,
        trials: TrialKeys | None,
        with_importance: bool,
    ) -> None:
        result_key = self.get_result_key(method, classifier)
        tuning_key = None
        training_set_key, *other_keys = self.training_set_keys[str(method)]
        if trials and (method.tuning_grid or classifier.tuning_grid):
            tuning_key = self.graph.add_task(TuneTask(trials, self.criterion), result_key)
            if method.tuning_grid:
                training_set_key = self.graph.add_task(
                    TunedTrainingSetTask((training_set_key, *other_keys), tuning_key), result_key
                )
        training = self._build_training_spec(self.outer_fold, training_set_key, classifier)
        candidates = self._serialize_candidates(classifier, range(len(classifier.candidates)))
        task: Task = ClassifyTask(
            training, candidates, tuning_key, selection_key, with_importance, self.keep_pipelines
        )
        if trials and self.experiment.needs_inner_predictions(method, classifier):
            task = PostprocessTask(
                fold_result_key=self.graph.add_task(task, result_key),
                trials=trials,
                tuning_key=tuning_key,
                recalibrate=classifier.recalibrate,
                rule=self.graph.serialize_component(method.decision_rule)
                if method.decision_rule
                else None,
                positive_class=self.criterion.positive_class,
                cross_fit=self.experiment.has_chooser,
            )
        self._add_final_task(task, result_key, with_importance)

    def _add_final_task(self, task: Task, result_key: ResultKey, with_importance: bool) -> None:
        """Add the task that returns the fold result, and optionally its importance task."""
        self.fold_result_keys[result_key] = self.graph.add_task(task, result_key)
        if with_importance:
            self.graph.add_task(
                ImportanceTask(self.table_key, self.fold_result_keys[result_key], self.criterion),
                result_key,
            )

    def _needs_importance(self, method: MethodSpec, classifier: ClassifierSpec) -> bool:
        """Select the first classifier, and each one that the report may recommend, unaugmented."""
        experiment = self.experiment
        if self.dataset.data.X.shape[1] > MAX_PERMUTED_FEATURES:
            return False
        if classifier is experiment.classifiers[0]:
            return True
        if classifier.is_comparator or classifier.classifier.typical_seconds > MAX_PERMUTED_SECONDS:
            return False
        # A decision rule shares the unaugmented fit, whose cache key includes this choice.
        return method is experiment.methods[0] or isinstance(method.augmenter, DecisionRule)

    def _add_trials(
        self,
        method: MethodSpec,
        classifiers: list[ClassifierSpec],
        inner_set_keys: list[dict[FoldSpec, CacheKey]],
        selection_keys: dict[str, CacheKey | None],
    ) -> dict[str, TrialKeys]:
        keys: dict[tuple[str, int, int], list[CacheKey]] = defaultdict(list)
        for method_index, keys_by_fold in enumerate(inner_set_keys):
            for (fold, training_set_key), classifier in product(keys_by_fold.items(), classifiers):
                training = self._build_training_spec(fold, training_set_key, classifier)
                result_key = self.get_result_key(method, classifier)
                for group_index, candidate_indices in enumerate(classifier.shared_fit_groups):
                    task = InnerTrialTask(
                        training,
                        self._serialize_candidates(classifier, candidate_indices),
                        selection_keys[classifier.label],
                    )
                    keys[classifier.label, method_index, group_index].append(
                        self.graph.add_task(task, result_key, True)
                    )

        def get_candidate_keys(
            classifier: ClassifierSpec, method_index: int
        ) -> tuple[tuple[CacheKey, ...], ...]:
            group_indices = range(len(classifier.shared_fit_groups))
            return tuple(
                tuple(keys[classifier.label, method_index, group_index])
                for group_index in group_indices
            )

        return {
            classifier.label: TrialKeys(
                tuple(
                    get_candidate_keys(classifier, method_index)
                    for method_index in range(len(inner_set_keys))
                ),
                classifier.shared_fit_groups,
            )
            for classifier in classifiers
        }

    def _add_feature_selection(
        self,
        method: MethodSpec,
        classifier: ClassifierSpec,
        inner_set_keys: dict[FoldSpec, CacheKey],
    ) -> CacheKey | None:
        if classifier.feature_selection is None:
            return None
        inner_trainings = tuple(
            self._build_training_spec(fold, training_set_key, classifier)
            for fold, training_set_key in inner_set_keys.items()
        )
        component = self.graph.serialize_component(classifier.classifier)
        result_key = self.get_result_key(method, classifier)
        forward = classifier.feature_selection.direction == "forward"
        target_count = classifier.feature_selection.features
        search_arguments = (self.table_key, self.criterion, forward)
        round_keys = tuple[CacheKey, ...]()
        move_counts = select.count_moves_per_round(
            self.dataset.data.X.shape[1], forward, target_count
        )
        validate_task_count(len(self.graph.tasks) + sum(map(select.count_shards, move_counts)))
        for move_count in move_counts:
            shard_indices = range(select.count_shards(move_count))
            tasks = [
                select.EvaluateMovesTask(
                    *search_arguments,
                    round_keys,
                    inner_trainings,
                    component,
                    shard_index,
                    move_count,
                )
                for shard_index in shard_indices
            ]
            round_keys = tuple(self.graph.add_task(task, result_key, True) for task in tasks)
        return self.graph.add_task(
            select.SelectFeaturesTask(*search_arguments, round_keys, target_count is None),
            result_key,
        )

    def _build_training_spec(
        self, fold: FoldSpec, training_set_key: CacheKey | None, classifier: ClassifierSpec
    ) -> TrainingSpec:
        transforms = classifier.resolve_transforms(self.dataset.data)
        return TrainingSpec(
            fold, training_set_key, classifier.scaling, classifier.encoding, transforms
        )

    def _serialize_candidates(
        self, classifier: ClassifierSpec, indices: Iterable[int]
    ) -> tuple[SerializedComponent, ...]:
        return tuple(
            self.graph.serialize_component(classifier.candidates[index].classifier)
            for index in indices
        )

    def _build_fold_spec(self, split: TrainTestIndices, seed: int, is_inner: bool) -> FoldSpec:
        preprocessing = self.experiment.suite.preprocess
        split_key = self.graph.add_input(compute_digest(*split), split)
        impute = (
            "median"
            if preprocessing.impute == "none" and not self.dataset.has_missing_values
            else preprocessing.impute
        )
        return FoldSpec(self.table_key, split_key, impute, preprocessing.indicators, seed, is_inner)

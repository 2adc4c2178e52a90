"""A resolved suite, with its components built and its datasets loaded."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.components.amounts import Amount
from bench.components.augmenter import Augmenter, Chooser, DecisionRule, Generator, Resampler
from bench.components.base import Dataset
from bench.components.classifier import Classifier
from bench.components.metric import Metric
from bench.components.shared_fits import group_shared_fits
from bench.components.source_augmenter import SourceAugmenter
from bench.errors import InputError, format_suggestion
from bench.suite.models import Selection, Suite
from bench.tracking import LocalModule

if TYPE_CHECKING:
    from bench.data.tabular_data import TabularData
    from bench.pipeline.encoding import Encoding, Scaling
    from bench.pipeline.transforms import ColumnTransform


@dataclass(frozen=True)
class LoadedDataset:
    """A dataset's label and data, with its component if it is a registered dataset."""

    label: str
    data: TabularData
    component: Dataset | None
    path: Path | None = None
    """The file that the data was read from."""
    comparator_data: dict[str, TabularData] = field(default_factory=dict)
    """By the label of a comparator: the same rows, with its features."""
    entry_index: int = 0
    """The index of its entry in the suite's `datasets`, which locates errors."""
    sources: dict[str, TabularData] = field(default_factory=dict)
    """By `SourceAugmenter.source_key`: the rows of each source cohort."""

    def select_classifier(self, classifier: ClassifierSpec) -> LoadedDataset:
        """Return the dataset with the features that `classifier` reads."""
        data = self.comparator_data.get(classifier.label)
        return self if data is None else replace(self, data=data)

    @cached_property
    def has_missing_values(self) -> bool:
        """Whether any feature value is missing."""
        return self.data.missing_fraction > 0


@dataclass(frozen=True)
class AugmentationStep:
    """An augmenter with its amount."""

    augmenter: Augmenter
    amount: Amount | None = None


@dataclass(frozen=True)
class MethodCandidate:
    """A method with one parameter combination of its tuning grid."""

    steps: tuple[AugmentationStep, ...]
    """More than one in a chain."""
    tuned_params: dict[str, Any]


@dataclass(frozen=True)
class MethodSpec:
    """An augmenter or chain with one amount and its parameters: the unit that is compared."""

    label: str
    candidates: list[MethodCandidate]
    """Exactly one, unless the method is tuned."""
    amount: Amount | None
    tuning_grid: dict[str, list[Any]]
    step_short_names: list[str]
    """The name of each step in tables and figures."""
    has_custom_label: bool
    """Whether the suite set `label`."""
    swept_settings: list[str]
    """The swept values, such as "k_neighbors=3"."""
    entry_index: int = 0
    """The index of its entry in the suite's `augmenters`, for error locations."""

    @property
    def steps(self) -> tuple[AugmentationStep, ...]:
        """The steps of the first candidate."""
        return self.candidates[0].steps

    @property
    def augmenter(self) -> Augmenter:
        """The augmenter of the first step."""
        return self.steps[0].augmenter

    @property
    def decision_rule(self) -> DecisionRule | None:
        """The augmenter of the last step if it is a decision rule, else None."""
        last_augmenter = self.steps[-1].augmenter
        return last_augmenter if isinstance(last_augmenter, DecisionRule) else None

    @cached_property
    def generator(self) -> Generator | None:
        """The generator for quality assessment and sampling; None for a chain or a tuned method."""
        if len(self.steps) > 1 or self.tuning_grid:
            return None
        if isinstance(self.augmenter, Resampler):
            return self.augmenter.as_generator()
        return self.augmenter if isinstance(self.augmenter, Generator) else None

    @property
    def source_steps(self) -> list[tuple[int, SourceAugmenter]]:
        """The index and augmenter of each step, of any candidate, that reads a source cohort."""
        return [
            (index, step.augmenter)
            for candidate in self.candidates
            for index, step in enumerate(candidate.steps)
            if isinstance(step.augmenter, SourceAugmenter)
        ]

    @property
    def has_external_rows(self) -> bool:
        """Whether any step adds rows from a source other than the dataset."""
        return any(step.augmenter.outside_rows for step in self.steps)

    @property
    def amount_text(self) -> str:
        """The amount as text, such as "rows=800", or "" if there is none."""
        return str(self.amount or "")

    @property
    def key(self) -> tuple[str, str]:
        """The `augmenter` and `amount` of its rows in result tables."""
        return self.label, self.amount_text

    def __str__(self) -> str:
        return f"{self.label} {self.amount_text}".rstrip()


@dataclass(frozen=True)
class ClassifierCandidate:
    """A classifier with one parameter combination of its tuning grid."""

    classifier: Classifier
    tuned_params: dict[str, Any]


@dataclass(frozen=True)
class ClassifierSpec:
    """A classifier entry with its tuning grid and preprocessing."""

    label: str
    classifier: Classifier
    tuning_grid: dict[str, list[Any]]
    candidates: list[ClassifierCandidate]
    """One per combination in the tuning grid, or only `classifier` if there is no grid."""
    scaling: Scaling
    encoding: Encoding
    feature_selection: Selection | None
    recalibrate: bool
    transforms: tuple[ColumnTransform, ...]
    features: list[str]
    """The names or patterns of the columns that it reads; empty for the dataset's features."""
    is_comparator: bool = False
    """Whether it is only a reference for the other classifiers, and so is never augmented."""

    @property
    def is_fixed(self) -> bool:
        """Whether it is an existing model that is used as it is."""
        return bool(self.classifier.get_fixed_features())

    def resolve_transforms(self, data: TabularData) -> tuple[ColumnTransform, ...]:
        """Return the transforms of the features that `data` has, under its column names."""
        from bench.data.parsing.names import lookup_name

        return tuple(
            replace(transform, name=name)
            for transform in self.transforms
            if (name := lookup_name(transform.name, data.X.columns))
        )

    @cached_property
    def shared_fit_groups(self) -> tuple[tuple[int, ...], ...]:
        """The candidate indices, in groups that share the fit of their first candidate."""
        return tuple(
            map(tuple, group_shared_fits([candidate.classifier for candidate in self.candidates]))
        )


@dataclass(frozen=True)
class Experiment:
    """A validated suite with its datasets, methods, classifiers and metrics."""

    name: str
    suite: Suite
    datasets: list[LoadedDataset]
    methods: list[MethodSpec]
    """The first is `none`."""
    classifiers: list[ClassifierSpec]
    """Comparators are last."""
    baseline: MethodSpec
    proposed: MethodSpec | None
    reported_model: tuple[MethodSpec, ClassifierSpec] | None
    """The suite's `report.model`."""
    plugin_metrics: dict[str, Metric]
    """The suite's metrics that are not built in."""
    directory: Path
    """The directory that the suite's paths are relative to."""
    local_modules: list[LocalModule]
    suite_file: str = ""
    """See `SuiteDocument.command_argument`."""
    skipped_downloads: tuple[str, ...] = ()
    """In a dry run, the labels of the datasets that were skipped to avoid a download."""

    @cached_property
    def fixed_methods(self) -> list[MethodSpec]:
        """The methods that are not choosers, among which `auto` selects."""
        return [method for method in self.methods if not isinstance(method.augmenter, Chooser)]

    @property
    def has_chooser(self) -> bool:
        """Whether any method is a `Chooser`."""
        return len(self.fixed_methods) < len(self.methods)

    @property
    def uses_inner_folds(self) -> bool:
        """Whether any combination is fitted on inner folds."""
        return any(
            self.needs_inner_fits(method, classifier)
            for method in self.methods
            for classifier in self.classifiers
        )

    def needs_inner_predictions(self, method: MethodSpec, classifier: ClassifierSpec) -> bool:
        """Return whether postprocessing or a chooser needs this combination's inner predictions."""
        return self.has_chooser or classifier.recalibrate or method.decision_rule is not None

    def needs_inner_fits(self, method: MethodSpec, classifier: ClassifierSpec) -> bool:
        """Return whether this combination must be fitted on inner folds."""
        if isinstance(method.augmenter, Chooser):
            return False
        return bool(
            method.tuning_grid
            or classifier.tuning_grid
            or classifier.feature_selection
            or self.needs_inner_predictions(method, classifier)
        )

    def select_combination(self, method: MethodSpec, classifier: ClassifierSpec) -> Experiment:
        """Return the experiment with only `classifier` and the methods that `method` needs."""
        methods = [self.methods[0]]
        if isinstance(method.augmenter, Chooser):
            methods = list(self.fixed_methods)
        if method is not self.methods[0]:
            methods.append(method)
        return replace(self, methods=methods, classifiers=[classifier])

    def get_dataset(self, label: str | None) -> LoadedDataset:
        """Return the dataset with `label`, or the only dataset if `label` is None.

        Raises:
            InputError: `label` is unknown, or is None and there are several datasets.
        """
        datasets_by_label = {dataset.label: dataset for dataset in self.datasets}
        if label not in datasets_by_label and (label is not None or len(datasets_by_label) > 1):
            labels = ", ".join(datasets_by_label)
            raise InputError(f"name one of the suite's datasets with --dataset: {labels}.")
        return datasets_by_label[label or next(iter(datasets_by_label))]


def find_classifier(classifiers: list[ClassifierSpec], label: str | None) -> ClassifierSpec:
    """Return the classifier with `label`, or the only one but comparators if `label` is None.

    Raises:
        InputError: `label` is unknown, or is None and there are several classifiers.
    """
    by_label = {classifier.label: classifier for classifier in classifiers}
    models = [spec for spec in classifiers if not spec.is_comparator] or classifiers
    if label is None and len(models) == 1:
        return models[0]
    if label is None:
        raise InputError(f"name one of the suite's classifiers: {', '.join(by_label)}.")
    if label not in by_label:
        hint = format_suggestion(label, by_label) or f" There are: {', '.join(by_label)}."
        raise InputError(f"the suite has no classifier {label!r}.{hint}")
    return by_label[label]

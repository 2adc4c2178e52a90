"""The schema of `manifest.json`, which records the resolved configuration of a run."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from bench.designs.registry import AnyDesign
from bench.designs.uncertainty import FIXED_ROW_TESTS, TestName
from bench.results.component_records import ClassifierRecord, MethodRecord

FORMAT_VERSION = 3


class DatasetRecord(BaseModel, frozen=True):
    """The features, classes, validation design and provenance of one dataset."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    label: str
    file: str
    """The stem of its files: safe in any path, and unique in the run."""
    hash: str
    target: str
    features: list[str]
    classes: dict[str, int]
    """The row count of each class label, in class order."""
    positive: str | None
    ordered: bool
    class_positions: list[int] = []
    """With `order`: each class's index in it. A listed class without rows leaves a gap."""
    groups: int | None
    """The number of groups, which splits never divide."""
    grouping: str = ""
    groups_are_persons: bool = True
    design: AnyDesign
    test: TestName
    """The hypothesis test behind its verdicts."""
    test_to_train: float
    """Real test rows over real training rows, of the outer splits."""
    trained_on: float
    """The mean number of real rows in an outer training set, before any subsampling."""
    train_rows: list[int | None] = [None]
    """The training sizes that ran. None stands for all rows."""
    skipped_rows: list[int] = []
    """The suite's training sizes that this dataset has too few rows for."""
    split_hashes: list[str] = []
    """For each of `train_rows`, a digest of the outer splits. Formats 1 and 2 have none."""
    subgroups: list[str] = []
    parameters: int | None = None
    """The coefficients that a linear model of the features has, beside its intercept."""
    training_events: int | None = None
    """With a fixed test set: the training rows of `event_class`."""
    anticipated_auc: float | None = None
    missing_share: float | None = None
    simulated: bool = False
    column_labels: dict[str, str] = {}
    citation: str = ""
    definition: str = ""
    """The definition of a derived outcome, which is not a column of the source data."""
    definition_citation: str = ""
    exclusions: list[str] = []
    checks: bool = True
    """False if the suite turned the data checks off."""
    values_made_missing: dict[str, dict[str, int]] = {}
    """The number of feature values that each suite key made missing, by key and then by column."""
    unused: dict[str, list[str]] = {}
    """The columns that are not features, by reason."""
    private: list[str] = []
    """Features whose levels no shareable file may print."""
    notes: list[str] = []
    warnings: list[str] = []
    reading: dict[str, Any] | None = Field(None, alias="schema")
    """How each column was parsed, and which rows were excluded."""

    @property
    def event_class(self) -> str:
        """The class whose rows are the events: the positive class, or else the rarest."""
        if self.positive is None:
            return min(self.classes, key=self.classes.__getitem__)
        return self.positive

    @property
    def development_row_count(self) -> int:
        """The number of rows outside any fixed test set."""
        has_fixed_test_set = self.training_events is not None
        return round(self.trained_on) if has_fixed_test_set else sum(self.classes.values())

    @property
    def event_count(self) -> int:
        """The number of rows of `event_class` outside any fixed test set."""
        return self.training_events or self.classes[self.event_class]

    @property
    def largest_size(self) -> int | None:
        """The largest training size that ran. None stands for all rows."""
        return max(self.train_rows, key=lambda row_count: row_count or float("inf"))

    @property
    def sites(self) -> list[str]:
        """The site names of a leave-one-site-out design; otherwise empty."""
        return self.design.fold_names


class MetricRecord(BaseModel, frozen=True):
    """A plugin's metric, so that its scores can be read without the plugin."""

    title: str
    description: str = ""
    higher_is_better: bool | None
    needs: Literal["labels", "scores", "probabilities"]
    classes: Literal["any", "two", "ordered"]
    margin: float


class SkippedCombinationRecord(BaseModel, frozen=True):
    """A combination that was not run, with the reason."""

    dataset: str
    augmenter: str
    amount: str
    classifier: str
    reason: str


class LeakageRecord(BaseModel, frozen=True):
    """A method that gets no verdict, because it produced the same new rows in different folds."""

    dataset: str
    augmenter: str
    share: float
    """The fraction of its new rows that also occur in another fold."""


class ProtocolRecord(BaseModel, frozen=True):
    """The preprocessing and comparison settings that apply to every dataset."""

    seeds: list[int]
    aggregate: Literal["pooled", "folds"] = "folds"
    """`cv.aggregate`. The default is what formats 1 and 2 computed."""
    inner_folds: int | None = None
    """None where nothing needed inner folds."""
    train_rows: list[int] = []
    impute: str = "median"
    indicators: bool = False
    recalibrate: bool = False
    metrics: list[str]
    thresholds: list[float] = []
    baseline_augmenter: str = "none"
    baseline_amount: str = ""
    baseline_classifier: str | None = None
    """If set, the other classifiers are also tested against this one, for each method."""
    proposed: tuple[str, str] | None = None
    """The augmenter and amount of the method that is tested against each of the others."""
    reported_model: tuple[str, str, str] | None = None
    """The augmenter, amount and classifier of `report.model`."""
    min_cell_count: int = 5
    alpha: float = 0.05
    equivalence_level: float = 0.95
    """The confidence level of the interval that `equivalent` requires to lie within the margin."""
    margin: dict[str, float] = {}
    """Only the margins that the suite sets."""

    @property
    def baseline_key(self) -> tuple[str, str]:
        """The augmenter and amount of the baseline."""
        return self.baseline_augmenter, self.baseline_amount


class ReferenceRecord(BaseModel, frozen=True):
    """The stored run that the leaderboard ranks against."""

    name: str
    created: str
    dataset_count: int
    metrics: list[str]
    """The ranked metrics: those that both runs list."""
    arms: list[MethodRecord]
    """The methods whose results in the leaderboard are the stored ones."""
    max_drift: float
    """The largest absolute difference between a baseline score and the stored one."""
    mismatch: str = ""
    """Why the baseline scores do not match. If set, the run has no leaderboard."""


class TaskCounts(BaseModel, frozen=True):
    """The number of tasks that ran, were read from the cache, and failed."""

    run: int
    cached: int
    failed: int


class ManifestHeader(BaseModel, frozen=True):
    """The keys that identify a manifest, and that are the same in every format version."""

    format_version: int
    created: str
    versions: dict[str, str]
    timings: dict[str, float]
    tasks: TaskCounts
    files: list[str] = []


class Manifest(BaseModel, frozen=True):
    """The contents of `manifest.json`."""

    format_version: int = FORMAT_VERSION
    name: str
    created: str
    suite: dict[str, Any]
    """The suite with every default filled in."""
    suite_file: str = ""
    """The name or relative path that `bench run` finds the suite by; empty if it has no file."""
    design: ProtocolRecord
    datasets: list[DatasetRecord]
    arms: list[MethodRecord]
    """In the suite's order, `none` first."""
    classifiers: list[ClassifierRecord]
    metrics: dict[str, MetricRecord] = {}
    left_out: list[SkippedCombinationRecord] = []
    withheld: list[LeakageRecord] = []
    reference: ReferenceRecord | None = None
    versions: dict[str, str]
    timings: dict[str, float]
    """`wall_seconds` of this run before its report, and `task_seconds` of all tasks, cached too."""
    tasks: TaskCounts
    files: list[str] = []
    """The files that the run wrote. Any other file is the user's, and a rerun preserves it."""

    @property
    def comparators(self) -> list[str]:
        """The labels of the classifiers that are references for the others, and never averaged."""
        labels = [record.classifier for record in self.classifiers if record.is_comparator]
        return labels if len(labels) < len(self.classifiers) else []

    @property
    def training_sizes(self) -> list[int | None]:
        """The suite's training sizes, then None if any dataset used all training rows."""
        has_full_size = any(None in dataset.train_rows for dataset in self.datasets)
        return [*self.design.train_rows, *([None] if has_full_size else [])]

    def with_reference_methods(self) -> Manifest:
        """Return a copy whose `arms` are all the methods of the leaderboard."""
        methods = [*(self.reference.arms if self.reference else ()), *self.arms]
        return self.model_copy(update={"arms": [*{item.key: item for item in methods}.values()]})

    def list_unreplicated_methods(self, test_name: TestName) -> list[MethodRecord]:
        """Return the random methods that ran once under `test_name`, and so get no verdict."""
        has_single_fit = test_name in FIXED_ROW_TESTS and len(self.design.seeds) == 1
        return [method for method in self.arms if has_single_fit and method.is_random]

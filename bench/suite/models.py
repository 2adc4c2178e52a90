"""The pydantic models of a suite: its keys, types and defaults."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from bench.components.amounts import AMOUNT_UNITS
from bench.data.options import DEFAULT_FOLD_COUNT, TableOptions
from bench.suite.fields import (
    AddedRowCount,
    BalanceRatio,
    ColumnNames,
    ComponentReference,
    Distinct,
    Label,
    Levels,
    MetricName,
    OneOrMore,
    ParameterGrid,
    ProbabilityThreshold,
    Ratio,
    Seeds,
    SuiteSection,
    TrainSize,
    as_list,
)
from bench.suite.report_models import ReportSettings


class SuiteEntry(SuiteSection):
    """A component and its parameters."""

    use: ComponentReference = Field(description="A registered name, or a class by its dotted name.")
    label: Label | None = Field(
        default=None,
        description="The name in the results. Default: that of the plugin, the class or the file.",
    )
    params: dict[str, Any] = Field(
        default={}, description="Parameters; `bench list NAME` shows them."
    )

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"use": value}


class DatasetEntry(SuiteEntry, TableOptions):
    """A registered dataset or a data file, with its loading options."""

    use: ComponentReference = Field(default=None, description="A registered dataset.")
    path: Path | None = Field(
        default=None,
        description="A data file, in place of `use`. A glob gives one dataset for each match.",
    )
    data: SkipJsonSchema[Any] = Field(default=None, exclude=True)
    """From Python: a DataFrame, or a pair `(X, y)`."""

    @model_validator(mode="after")
    def _validate_single_source(self) -> Self:
        if sum(source is not None for source in (self.use, self.path, self.data)) != 1:
            raise ValueError("expected exactly one of `use` (a registered dataset) and `path`")
        if self.params and self.use is None:
            raise ValueError("`params` requires `use`; with `path`, set the keys in the entry")
        return self


class DatasetDefaults(SuiteSection, TableOptions):
    """The loading options of every dataset whose entry does not set them."""


class AugmenterEntry(SuiteEntry):
    """An augmenter or a chain of augmenters, with its amounts and parameter grids."""

    use: ComponentReference = Field(
        default=None, description="A registered name, or a class by its dotted name."
    )
    rows: Annotated[list[AddedRowCount], OneOrMore, Distinct] = Field(
        default=[], description="Add this many rows, in the real class proportions."
    )
    ratio: Annotated[list[Ratio], OneOrMore, Distinct] = Field(
        default=[],
        description="Add this multiple of the training rows, in the real class proportions.",
    )
    balance: Annotated[list[BalanceRatio], OneOrMore, Distinct] = Field(
        default=[],
        description="Raise each class to this fraction of the largest. An undersampler reduces "
        "each class until the smallest is this fraction of it.",
    )
    oversample: Annotated[list[Ratio], OneOrMore, Distinct] = Field(
        default=[],
        description="Add this multiple of its own rows to each class that is smaller than the "
        "largest: 2.0 adds 200%.",
    )
    sweep: ParameterGrid = Field(
        default={},
        description="Parameter values: one method, with its own verdict, for each grid point.",
    )
    tune: ParameterGrid = Field(
        default={},
        description="A grid of parameters or amounts, searched on inner folds for each classifier.",
    )
    chain: list[AugmenterEntry] = Field(
        default=[],
        max_length=20,
        description="In place of `use`: augmenter entries to apply in turn.",
    )

    @model_validator(mode="after")
    def _validate_use_or_chain(self) -> Self:
        if (self.use is None) == (not self.chain):
            raise ValueError("expected the augmenter's name in `use`, or a `chain`, but not both")
        step_keys = [
            key for key in ("params", *AMOUNT_UNITS, "sweep", "tune") if getattr(self, key)
        ]
        if self.chain and step_keys:
            raise ValueError(f"`{step_keys[0]}` must be set on a step, not on the chain")
        if duplicate_names := self.sweep.keys() & self.tune.keys():
            raise ValueError(f"{min(duplicate_names)!r} is under both `sweep` and `tune`")
        return self


class Selection(SuiteSection):
    """Sequential feature selection."""

    direction: Literal["forward", "backward", "none"] = Field(
        default="forward", description="Whether the search adds or removes features."
    )
    features: int | None = Field(
        default=None,
        ge=1,
        description="The number to keep. Default: the smallest with the best inner score.",
    )

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"direction": value}


class AfterAugmenting(SuiteSection):
    """The preprocessing steps that follow augmentation."""

    scale: Literal["standard", "minmax", "none"] = Field(
        default="standard",
        description="The scaling of numeric columns, fitted on the real training rows.",
    )
    encode: Literal["one_hot", "none"] = Field(
        default="one_hot",
        description="`none` passes a DataFrame with names and categories, unscaled unless `scale` "
        "is set.",
    )
    select: Selection | None = Field(
        default=None,
        description="Sequential feature selection on inner folds: a mapping, or a direction.",
    )
    log: ColumnNames = Field(
        default=[], description="Features to replace by their natural logarithm."
    )
    spline: ColumnNames = Field(
        default=[], description="Features to expand as restricted cubic splines."
    )
    spline_knots: int = Field(
        default=4, ge=3, le=7, description="The number of knots of each spline."
    )


class Preprocess(AfterAugmenting):
    """Imputation, scaling, encoding and feature selection."""

    impute: Literal["median", "random", "hybrid", "iterative", "none"] = Field(
        default="median", description="The imputation method. `none` keeps missing values."
    )
    indicators: bool = Field(
        default=False,
        description="Add a binary feature for each column with missing training values.",
    )


class ClassifierEntry(SuiteEntry):
    """A classifier, with its tuning grid and preprocessing."""

    tune: ParameterGrid = Field(
        default={}, description="A grid of parameters, searched on inner folds."
    )
    preprocess: AfterAugmenting | None = Field(
        default=None, description="Overrides the suite's `preprocess` for this classifier."
    )
    recalibrate: bool | None = Field(
        default=None, description="Overrides the suite's `recalibrate` for this classifier."
    )
    features: Annotated[ColumnNames, Field(min_length=1)] | None = Field(
        default=None, description="Use only these columns, as a comparator. `*` matches any text."
    )


class CrossValidation(SuiteSection):
    """The cross-validation or holdout settings."""

    folds: int | None = Field(
        default=None,
        ge=2,
        le=1000,
        description="The number of stratified folds, which keep groups whole. Default: 5.",
    )
    holdout: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="In place of `folds`: one stratified split with this test fraction.",
    )
    seeds: Seeds = Field(
        default=[0, 1, 2],
        min_length=1,
        max_length=1000,
        description="One repetition for each, with its own partition and model seeds.",
    )
    aggregate: Literal["pooled", "folds"] = Field(
        default="pooled",
        description="Score label metrics and AUPRC on each seed's pooled folds, or fold by fold.",
    )
    inner_folds: int = Field(
        default=3,
        ge=2,
        le=100,
        description="The number of folds for every choice within a training set.",
    )
    train_rows: Annotated[list[TrainSize], OneOrMore, Distinct] = Field(
        default=[],
        description="Learning curves: train on a stratified subset of each size, with unchanged "
        "test rows. A size that a dataset cannot supply is skipped.",
    )

    @model_validator(mode="after")
    def _validate_folds_or_holdout(self) -> Self:
        if self.holdout is not None and self.folds is not None:
            raise ValueError("set `folds` or `holdout`, not both")
        if self.holdout is None and self.folds is None:
            self.folds = DEFAULT_FOLD_COUNT
        return self


class Compare(SuiteSection):
    """The baseline and the settings of the significance tests."""

    baseline: str = Field(default="none", description="A method: `smote`, or `ctgan rows=800`.")
    classifier: str | None = Field(
        default=None, description="A classifier's label. The others are also tested against it."
    )
    proposed: str | None = Field(
        default=None, description="A method to test against each of the others."
    )
    test: Literal["row_influence", "nadeau_bengio", "paired_t"] = Field(
        default="row_influence", description="The test behind a verdict under cross-validation."
    )
    alpha: float = Field(default=0.05, gt=0, lt=0.5, description="The significance level.")
    margin: dict[MetricName, PositiveFloat] = Field(
        default={},
        description="For each metric, the largest difference that counts as `equivalent`.",
    )


class Subset(SuiteSection):
    """The labels to run. A kind that is omitted keeps all of its entries."""

    dataset: Levels = Field(default=[], description="The labels of datasets.")
    method: Levels = Field(
        default=[], description="Methods: `smote` at all of its amounts, or `ctgan rows=800`."
    )
    augmenter: Levels = Field(default=[], description="As `method`. The two lists are combined.")
    classifier: Levels = Field(default=[], description="The labels of classifiers.")


class Suite(SuiteSection):
    """A benchmark: datasets, augmenters, classifiers and evaluation settings."""

    name: Label | None = Field(
        default=None, description="The name of the results directory. Default: the file's stem."
    )
    extends: str | Path | None = Field(
        default=None,
        description="A shipped suite or a path. Its lists are extended, and any other key is "
        "replaced whole. `name` is not inherited.",
    )
    reference: Path | None = Field(
        default=None,
        description="Stored results to rank against: `atlas`, or a results directory. Only the "
        "baseline and the methods that it lacks are fitted.",
    )
    folder: Path | None = Field(
        default=None, description="The base of relative paths. Default: the suite's directory."
    )
    plugins: Annotated[list[Path], OneOrMore] = Field(default=[], description="Local plugin files.")
    datasets: list[DatasetEntry] = Field(
        min_length=1, max_length=1000, description="The datasets: registered names, or mappings."
    )
    dataset_defaults: DatasetDefaults | None = Field(
        default=None, description="Dataset keys that apply wherever an entry does not set them."
    )
    preprocess: Preprocess = Field(
        default=Preprocess(), description="Imputation, scaling, encoding and feature selection."
    )
    augmenters: list[AugmenterEntry] = Field(
        max_length=1000,
        description="The augmenters: names, or mappings. The baseline `none` always runs.",
    )
    classifiers: list[ClassifierEntry] = Field(
        min_length=1, max_length=1000, description="The classifiers: names, or mappings."
    )
    cv: CrossValidation = Field(
        default=CrossValidation(),
        description="The validation design of each dataset that has no `test`.",
    )
    metrics: Annotated[list[MetricName], OneOrMore, Distinct] = Field(
        default=["roc_auc", "f1_macro", "f1_micro", "brier"],
        min_length=1,
        description="The metrics to test and tabulate. The first is primary.",
    )
    thresholds: Annotated[list[ProbabilityThreshold], OneOrMore, Distinct] = Field(
        default=[],
        max_length=100,
        description="Probabilities at which to report sensitivity, specificity, predictive values "
        "and net benefit.",
    )
    compare: Compare = Field(
        default=Compare(), description="The baseline and the significance tests."
    )
    recalibrate: bool = Field(default=False, description="Recalibrate on real inner held-out rows.")
    quality: bool = Field(default=True, description="Measure the quality of synthetic data.")
    report: ReportSettings = Field(
        default=ReportSettings(), description="The contents and layout of the report."
    )
    only: Subset | None = Field(
        default=None,
        description="Run a subset, as `bench run --only` does, into `results/<name>-subset`.",
    )
    timeout: PositiveFloat = Field(
        default=3600,
        le=30 * 86400,
        description="The seconds after which a task is killed and recorded as a failure.",
    )

    @field_validator("datasets", "augmenters", "classifiers", mode="before")
    @classmethod
    def _wrap_single_entry(cls, value: Any) -> Any:
        return as_list(value)

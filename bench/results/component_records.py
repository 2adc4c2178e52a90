"""The manifest's records of each method and classifier."""

from typing import Any, Literal

from pydantic import BaseModel

from bench.components.amounts import Amount


class ComponentRecord(BaseModel):
    """The name, parameters and citation of an augmenter or classifier."""

    name: str
    """The registered or dotted name."""
    title: str
    short_name: str = ""
    """For tables, as in "Random forest"."""
    labelled: bool = False
    """Whether the suite gave it a custom label."""
    descriptions: dict[str, str] = {}
    """By dataset label: a description of the fitted component."""
    departures: list[str] = []
    """Sentences on each default that departs from the cited method."""
    citation: str = ""
    """One reference per line."""
    libraries: list[str] = []
    params: dict[str, Any] = {}
    changed: list[str] = []
    """Those of `params` that the suite set."""
    tune: dict[str, list[Any]] = {}

    @property
    def fixed_params(self) -> dict[str, Any]:
        """The parameters to report, apart from any amount."""
        return self.params


class StepRecord(ComponentRecord):
    """An augmenter with its amount: a whole method, or one step of a chain."""

    amount: str = ""
    """The key in result tables, as in "balance=0.5"; empty if the amount is absent or tuned."""

    @property
    def parsed_amount(self) -> Amount | None:
        """The typed value of `amount`."""
        return Amount.from_text(self.amount) if self.amount else None


class SourceRecord(BaseModel):
    """The source cohort of a method for one dataset."""

    dataset: str
    file: str
    """The file's name, or "" if the rows are those of other sites in the dataset's own file."""
    by: str
    """The column of those sites."""
    rows: int
    exclusions: list[str]
    absent_features: list[str]


class MethodRecord(StepRecord):
    """A compared method: an augmenter with one amount and its parameters."""

    augmenter: str
    kind: Literal["none", "generator", "resampler", "rule", "chooser"]
    copies_rows: bool = False
    is_random: bool = False
    """Whether its result may depend on the seed."""
    outside_rows: bool = False
    """Declared by a method whose new rows come from outside the table."""
    sources: list[SourceRecord] = []
    sweep: dict[str, str] = {}
    """The value of each swept parameter, as in the label."""
    steps: list[StepRecord] = []
    """The steps of a chain; otherwise empty."""
    fingerprint: str = ""
    """A digest of its code, files and libraries; empty if the release determines them."""

    @property
    def key(self) -> tuple[str, str]:
        """The `augmenter` and `amount` of its rows in result tables."""
        return self.augmenter, self.amount

    @property
    def fixed_params(self) -> dict[str, Any]:
        """The parameters without the amount, which is part of the method's name."""
        unit = self.parsed_amount.unit if self.parsed_amount else None
        return {name: value for name, value in self.params.items() if name != unit}


class SelectionRecord(BaseModel):
    """The settings of sequential feature selection."""

    direction: Literal["forward", "backward"]
    features: int | None
    """The number of features to select; None selects the number with the best score."""


class ClassifierRecord(ComponentRecord):
    """A classifier with its preprocessing and feature selection."""

    classifier: str
    scale: str = "standard"
    impute: str | None = None
    """None means the suite's setting."""
    encode: str | None = None
    select: SelectionRecord | None = None
    recalibrate: bool = False
    log: list[str] = []
    spline: list[str] = []
    spline_knots: int = 0
    features: dict[str, list[str]] = {}
    """By dataset label: the features of a comparator."""
    is_comparator: bool = False
    """Whether it ran only without augmentation, as a reference for the other classifiers."""

"""The base classes of all plugins and of datasets. Parameters are pydantic fields."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from bench.tracking import record_plugin

if TYPE_CHECKING:
    import pandas as pd


class NotApplicableError(Exception):
    """The combination is not applicable. It is reported as skipped, not as failed."""


class TableShape(NamedTuple):
    """The numbers of numeric features, categorical features and classes in a dataset."""

    numbers: int
    categories: int
    classes: int

    @classmethod
    def from_features(cls, X: pd.DataFrame, class_count: int) -> TableShape:
        """Count the numeric and categorical columns of `X`."""
        categorical_count = sum(dtype.name == "category" for dtype in X.dtypes)
        return cls(X.shape[1] - categorical_count, categorical_count, class_count)


class Component(BaseModel):
    """The base class of datasets, augmenters, classifiers and metrics."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        defer_build=True,
        protected_namespaces=(),
    )

    name: ClassVar[str]
    """The name in suites. A class that sets none is a base class and is not registered."""
    short_name: ClassVar[str] = ""
    """The name in tables and figures: "Random forest"."""
    title: ClassVar[str] = ""
    """The name in the methods paragraph, mid-sentence: "a random forest"."""
    citation: ClassVar[str] = ""
    """Full references, one a line: "Breiman L (2001). Random forests. Machine Learning 45, ..."""
    requires: ClassVar[tuple[str, ...]] = ()
    """Top-level modules that must be installed. Their versions join the cache key."""
    install_command: ClassVar[str] = ""
    """The command that the error message suggests if one of `requires` is missing."""
    withdrawal_reason: ClassVar[str] = ""
    """Why it was removed. Follows its name in the error for a suite that still uses it."""
    typical_seconds: ClassVar[float] = 0.05
    """Approximate fit time on a few hundred rows, so that long tasks are scheduled first."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # Each task unpickles its components, so this records which plugin code the task uses.
        super().__setstate__(state)
        record_plugin(type(self).__module__, vars(self).values())

    def check(self) -> None:
        """Raise `InputError(message, key=(parameter,))` for errors that field types miss."""

    def resolve_paths(self, directory: Path) -> Self:
        """Return this component with its paths resolved against the suite's `directory`.

        Fields of type `Path` are already resolved; override this for paths held in other fields.
        """
        return self

    def get_settings(self) -> dict[str, Any]:
        """Return the effective parameters, defaults included."""
        return dict(self)

    def get_explicit_setting_names(self) -> set[str]:
        """Return the keys of `get_settings()` that the suite set."""
        return self.model_fields_set

    def get_display_name(self) -> str:
        """Return the name for tables and figures: `short_name`, `name` or the class name."""
        # A subclass under another name is a different method, so it must not inherit `short_name`.
        for cls in type(self).__mro__:
            if name := vars(cls).get("short_name") or vars(cls).get("name"):
                return name
        return type(self).__name__

    def describe(self, shape: TableShape) -> str:
        """Return a mid-sentence description of what is fitted on a dataset of this `shape`.

        Override this where `title` is not specific enough.
        """
        return self.title or self.get_display_name()

    def departures(self) -> list[str]:
        """Return a sentence for each effective default that departs from the cited method."""
        return []

    def get_references(self) -> list[str]:
        """Return this component's citations, then those of its nested components."""
        nested_references = (
            line
            for component in self.get_nested_components()
            for line in component.get_references()
        )
        return list(dict.fromkeys([*filter(None, self.citation.splitlines()), *nested_references]))

    def get_libraries(self) -> list[str]:
        """Return the top-level modules that this component and its nested components use."""
        nested_libraries = (
            name for component in self.get_nested_components() for name in component.get_libraries()
        )
        return list(dict.fromkeys([*self.requires, *nested_libraries]))

    def get_nested_components(self) -> list[Component]:
        """Return the components in this component's parameters."""
        return list(_iter_components(dict(self)))


def _iter_components(value: Any) -> Iterator[Component]:
    if isinstance(value, Component):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_components(item)


class Dataset(Component):
    """A dataset that suites can use by name."""

    options: ClassVar[Mapping[str, Any]] = {}
    """Loading options, as suite keys (`target`, `positive`, ...). The suite can override them."""
    simulated: ClassVar[bool] = False
    """Whether the rows are simulated, which the label and the report then state."""

    @abstractmethod
    def load(self) -> Path | pd.DataFrame:
        """Return the data, or the path of a file that contains it."""

    def needs_download(self) -> bool:
        """Return whether loading would download the data. A dry run then skips this dataset."""
        return False

    def get_default_label(self) -> str:
        """Return the dataset's name in the results, used unless the suite sets `label`."""
        return getattr(self, "name", type(self).__name__)

    def derive(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Add derived columns to the parsed data. Each value may depend on its own row only."""
        return frame

    def definition(self) -> tuple[str, str]:
        """Return the outcome's definition and its citation, for the methods paragraph."""
        return "", ""

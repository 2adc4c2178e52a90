"""What a table, figure or conclusion describes: one dataset or several, at one training size."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import pandas as pd

from bench.report.display_names import DisplayName
from bench.report.rows import Row
from bench.text import format_count

if TYPE_CHECKING:
    from bench.report.view import RunView


class Scope(ABC):
    """The rows and the methods of a run at one training size, where None means all rows."""

    primary_metric: str

    def __init__(self, run: RunView, train_size: int | None, **cells: str) -> None:
        """Restrict every selection to `train_size` and `cells`."""
        self.run = run
        self.train_size = train_size
        self.key_cells = {"train_rows": train_size or 0, **cells}
        self.results = run.results
        self.manifest = run.manifest
        self.protocol = run.manifest.design
        self.names = run.names
        noun = f"training {run.noun}"
        self.size_name = format_count(train_size, noun) if train_size else f"all {run.noun}s"
        self.method_keys = [(method.augmenter, method.amount) for method in self.manifest.arms]
        self.method_names = [self.names.format_method(*key) for key in self.method_keys]
        self.baseline_index = self.method_keys.index(
            (self.protocol.baseline_augmenter, self.protocol.baseline_amount)
        )
        self.baseline_name = self.method_names[self.baseline_index].inline
        self.classifier_labels = [record.classifier for record in self.manifest.classifiers]
        self.classifier_names = list(map(self.names.get_classifier, self.classifier_labels))
        self.model_count = len(self.classifier_labels) - len(self.manifest.comparators)
        self.has_several_models = self.model_count > 1
        """Whether a method's effect is an average over classifiers."""

    @abstractmethod
    def get_effects(self, metric: str) -> list[Row]:
        """Return the test of each method against the baseline, as `select_tests` does."""

    def get_verdict(self, test: Row) -> str:
        """Return the verdict to display for a test against the baseline method."""
        return str(test.verdict)

    def select_rows(self, table_name: str, **cells: Any) -> list[Row]:
        """Return this scope's rows of a result table, as `ResultRows.select` does."""
        return self.run.rows.select(table_name, **cells, **self.key_cells)

    def select_tests(self, table_name: str, **cells: Any) -> list[Row]:
        """Select tests against the baseline method, adding the method's `name` and `title`."""
        tests = self.select_rows(table_name, **cells)
        for test in tests:
            title, name = self.names.format_method(*test.method_key)
            test.update(name=name, title=title, verdict=self.get_verdict(test))
        return tests

    def filter_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return this scope's rows of a result table, for aggregation with pandas."""
        row_mask = table["train_rows"].to_numpy(int, na_value=0) == self.key_cells["train_rows"]
        if "dataset" in self.key_cells:
            row_mask &= table["dataset"].to_numpy() == self.key_cells["dataset"]
        return table[row_mask]

    def get_file_stem(self, name: str) -> str:
        """Return the file stem of this scope's table or figure `name`."""
        return name + (f"_{self.train_size}" if self.train_size else "")

    @property
    def metric_name(self) -> DisplayName:
        """The display name of the primary metric."""
        return self.names.format_metric(self.primary_metric)

    @property
    def score_sign(self) -> int:
        """1 if higher scores on the primary metric are better, else -1."""
        return 1 if self.names.metrics[self.primary_metric].higher_is_better else -1

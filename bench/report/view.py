"""Views of the results of a run, and of each dataset at each training size."""

import math
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bench.designs.uncertainty import TEST_DESCRIPTIONS
from bench.metrics.registry import compute_equivalence_margin, is_pooled_metric
from bench.report.display_names import DisplayNames
from bench.report.document import BASELINE_STYLE, CANNOT_CHANGE, NO_VERDICT
from bench.report.formatting import format_number
from bench.report.rows import ResultRows, Row
from bench.report.scope import Scope
from bench.results.diagnostics import DiagnosticKind, ResultDiagnostic, from_diagnostic_table
from bench.results.model import Results
from bench.results.reported_model import select_reported_model
from bench.suite.report_models import ReportSettings

CALIBRATION_METRICS = ("calibration_intercept", "calibration_slope", "observed_expected")
MIN_THREE_DECIMAL_MARGIN = 0.003
_CLASSIFIER_AVERAGE = -1
"""The index, on the classifier axis of `_get_mean_array`, of the average over classifiers."""


class RunView:
    """The results of a run, with the state that its dataset views share."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.rows = ResultRows(results)
        self.manifest = results.manifest
        self.names = DisplayNames(self.manifest)
        self.settings = ReportSettings.model_validate(self.manifest.suite.get("report", {}))
        self.title = self.settings.title or self.manifest.name
        clinical = self.settings.clinical
        has_clinical_keys = self.manifest.design.thresholds or self.manifest.design.reported_model
        self.is_clinical = bool(has_clinical_keys) if clinical is None else clinical
        self.noun = "patient" if self.is_clinical else "sample"
        """The singular noun for the subject that a row describes."""
        self.diagnostics = from_diagnostic_table(results.diagnostics)
        ascending_sizes = sorted(self.manifest.training_sizes, key=lambda size: size or np.inf)
        self.views_by_dataset = [
            [
                DatasetView(self, dataset_index, size)
                for size in ascending_sizes
                if size not in dataset.skipped_rows
            ]
            for dataset_index, dataset in enumerate(self.manifest.datasets)
        ]
        """For each dataset, one view per training size, in ascending order."""
        self.main_views = [get_main_view(views) for views in self.views_by_dataset]


class DatasetView(Scope):
    """The scores and tests of one dataset at one training size."""

    def __init__(self, run: RunView, dataset_index: int, train_size: int | None) -> None:
        self._dataset_index = dataset_index
        self.dataset = dataset = run.manifest.datasets[dataset_index]
        super().__init__(run, train_size, dataset=dataset.label)
        self.display_name = dataset.label + (f" with {self.size_name}" if train_size else "")
        self.design = dataset.design
        self.test = TEST_DESCRIPTIONS[dataset.test]
        self.is_clinical = run.is_clinical
        has_records = run.is_clinical and dataset.groups and dataset.groups_are_persons
        self.noun = "record" if has_records else run.noun
        """The singular noun for a row. A patient with several rows has several records."""
        self.row_count = sum(dataset.classes.values())
        self.split_count = self.design.split_count
        self._mean_arrays: dict[tuple[str, str], np.ndarray] = {}
        self.metrics = [name for name in self.protocol.metrics if self.has_scores(name)]
        self.tested_metrics = [name for name in self.metrics if self.names.metrics[name].is_tested]
        self.primary_metric = (self.tested_metrics or ["accuracy"])[0]
        self.dataset_diagnostics = [
            item for item in run.diagnostics if item.dataset == dataset.label
        ]
        """The dataset's diagnostics at every training size."""
        self.no_positive_predictions = self.get_diagnostics(DiagnosticKind.NO_POSITIVE_PREDICTIONS)
        self.leaks = [item for item in self.manifest.withheld if item.dataset == dataset.label]
        self.leaking_methods = [
            method_index
            for method_index, (augmenter, _) in enumerate(self.method_keys)
            if any(leak.augmenter == augmenter for leak in self.leaks)
        ]

    def _get_mean_array(self, column: str, metric: str) -> np.ndarray:
        """Return a column of means.csv with shape (method, classifier + 1), NaN where absent."""
        if (column, metric) not in self._mean_arrays:
            classifiers = [*self.classifier_labels, ""]
            array = np.full((len(self.method_keys), len(classifiers)), np.nan)
            for row in self.select_rows("means", metric=metric):
                indices = self.method_keys.index(row.method_key), classifiers.index(row.classifier)
                array[indices] = np.nan if pd.isna(row[column]) else row[column]
            array.flags.writeable = False
            self._mean_arrays[column, metric] = array
        return self._mean_arrays[column, metric]

    @property
    def size_views(self) -> list[DatasetView]:
        """The views of this dataset at every training size, in ascending order."""
        return self.run.views_by_dataset[self._dataset_index]

    def has_scores(self, metric: str) -> bool:
        """Return whether any combination has a score for `metric`."""
        return bool(self.get_split_counts(metric).any())

    def get_means(self, metric: str) -> np.ndarray:
        """Return the mean score over splits, with shape (method, classifier)."""
        return self._get_mean_array("value", metric)[:, :_CLASSIFIER_AVERAGE]

    def get_differences(self, metric: str) -> np.ndarray:
        """Return the mean paired difference from the baseline, with shape (method, classifier)."""
        return self._get_mean_array("diff", metric)[:, :_CLASSIFIER_AVERAGE]

    def get_split_counts(self, metric: str) -> np.ndarray:
        """Return the number of scored splits, with shape (method, classifier)."""
        return np.nan_to_num(self._get_mean_array("n", metric)[:, :_CLASSIFIER_AVERAGE]).astype(int)

    def get_expected_mask(self, metric: str) -> np.ndarray:
        """Return a (method, classifier) mask of where `metric` applies, including failed fits."""
        return self._get_mean_array("applicable", metric)[:, :_CLASSIFIER_AVERAGE] == 1

    def get_method_difference(self, metric: str, method_index: int) -> float:
        """Return a method's paired difference from the baseline, averaged over classifiers."""
        return float(self._get_mean_array("diff", metric)[method_index, _CLASSIFIER_AVERAGE])

    def get_diagnostics(
        self, kind: DiagnosticKind, combination: tuple[int, int] | None = None
    ) -> list[ResultDiagnostic]:
        """Return the diagnostics of type `kind`, optionally of one method and classifier."""
        cells = self.get_combination_cells(*combination) if combination else {}
        return [
            diagnostic
            for diagnostic in self.dataset_diagnostics
            if diagnostic.kind is kind and diagnostic.train_rows == self.train_size
            if all(getattr(diagnostic, column) == cells[column] for column in cells)
        ]

    def get_combination_cells(self, method_index: int, classifier_index: int) -> dict[str, str]:
        """Return the cells that identify a combination in the result tables."""
        augmenter, amount = self.method_keys[method_index]
        classifier = self.classifier_labels[classifier_index]
        return {"augmenter": augmenter, "amount": amount, "classifier": classifier}

    def select_model_rows(self, table_name: str, **cells: Any) -> list[Row]:
        """Return the reported model's rows of a result table."""
        model_cells = self.get_combination_cells(*self.reported_model)
        return self.select_rows(table_name, **cells, **model_cells)

    def get_file_stem(self, name: str) -> str:
        """Prefix the dataset. `name` must contain no hyphen, so that no two stems collide."""
        return super().get_file_stem(f"{self.dataset.file}-{name}")

    def format_combination(self, method_index: int, classifier_index: int) -> str:
        """Format a combination as "classifier with method"."""
        method = f"with {self.method_names[method_index].inline}"
        method = "without augmentation" if method == "with no augmentation" else method
        return f"{self.classifier_names[classifier_index].inline} {method}"

    def format_column(self, name: str) -> str:
        """Return the label of the dataset's column `name`, or else its name."""
        return self.dataset.column_labels.get(name, name)

    @property
    def reported_ici(self) -> float:
        """The integrated calibration index of the reported model, or NaN."""
        return float(self.get_means("ici")[self.reported_model])

    def get_decimals(self, metric: str) -> int:
        """Return the number of decimals to display for `metric`.

        Calibration estimates are never precise to three decimals. A loss on a rare outcome is small
        and needs four.
        """
        if metric in CALIBRATION_METRICS:
            return 2
        is_loss = self.names.metrics[metric].higher_is_better is False
        return 4 if is_loss and self.get_margin(metric) < MIN_THREE_DECIMAL_MARGIN else 3

    def format_score(self, value: float) -> str:
        """Format a score of the primary metric."""
        return format_number(value, self.get_decimals(self.primary_metric))

    def get_margin(self, metric: str) -> float:
        """Return the equivalence margin of `metric` on this dataset."""
        return compute_equivalence_margin(metric, self.dataset, self.manifest)

    def is_pooled_metric(self, metric: str) -> bool:
        """Return whether `metric` is computed on the pooled predictions of several splits."""
        return self.design.splits_per_seed > 1 and is_pooled_metric(
            self.names.metrics[metric], self.dataset, self.manifest
        )

    def is_decision_rule(self, method_index: int) -> bool:
        """Return whether the method only changes the predicted labels of the unaugmented model."""
        return self.manifest.arms[method_index].kind == "rule"

    def get_style_index(self, method_index: int) -> int:
        """Return the method's plot style, which is the same for an augmenter in every figure."""
        if method_index == self.baseline_index:
            return BASELINE_STYLE
        augmenters = (
            name for index, (name, _) in enumerate(self.method_keys) if index != self.baseline_index
        )
        return list(dict.fromkeys(augmenters)).index(self.method_keys[method_index][0])

    def get_effects(self, metric: str) -> list[Row]:
        """Return the test of each method against the baseline, averaged over classifiers."""
        return self.select_tests("verdicts", metric=metric)

    def get_verdict(self, test: Row) -> str:
        """Replace the verdict of a leaking method, and of a rule that cannot change the metric."""
        if test.method_key not in self.method_keys:
            return str(test.verdict)
        method_index = self.method_keys.index(test.method_key)
        if math.isnan(test.diff):
            return ""
        if method_index in self.leaking_methods:
            return NO_VERDICT
        is_unaffected = self.is_decision_rule(method_index) and not self.names.has_label_metric(
            [test.metric]
        )
        return CANNOT_CHANGE if is_unaffected and test.verdict and not test.diff else test.verdict

    def get_estimate(
        self, metric: str, method_index: int, classifier_index: int, subgroup: str = ""
    ) -> tuple[float, float, float]:
        """Return a combination's score and confidence bounds, which are NaN if not estimated."""
        cells = self.get_combination_cells(method_index, classifier_index)
        for row in self.select_rows("estimates", metric=metric, subgroup=subgroup, **cells):
            return row.value, row.ci_low, row.ci_high
        mean = float(self.get_means(metric)[method_index, classifier_index])
        return np.nan if subgroup else mean, np.nan, np.nan

    @cached_property
    def best_row(self) -> Row | None:
        """The row of best.csv for the primary metric, if any."""
        rows = self.select_rows("best", metric=self.primary_metric)
        return next((row for row in rows if row.without_classifier), None)

    def get_selected_combination(self, best_row: Row, side: str) -> tuple[int, int]:
        """Return the method and classifier indices for `side`, "with" or "without" augmentation."""
        key = best_row["with_augmenter"], best_row["with_amount"]
        method_index = self.method_keys.index(key) if side == "with" else 0
        return method_index, self.classifier_labels.index(best_row[f"{side}_classifier"])

    @cached_property
    def reported_model(self) -> tuple[int, int]:
        """The method and classifier indices of the model that the report shows in detail.

        If the selected model has no scores, the first combination with scores replaces it.
        """
        key = select_reported_model(
            self.manifest, self.results.best, self.dataset.label, self.train_size
        )
        selected = (
            self.method_keys.index((key.augmenter, key.amount)),
            self.classifier_labels.index(key.classifier),
        )
        split_counts = self.get_split_counts(self.primary_metric)
        candidates = [selected, *product(self.ranked_methods, range(len(self.classifier_labels)))]
        return next((indices for indices in candidates if split_counts[indices]), selected)

    @property
    def main_classifier(self) -> int:
        """The classifier index of the reported model."""
        return self.reported_model[1]

    @cached_property
    def top_method_pair(self) -> list[int]:
        """The indices of the reported model's method and of the baseline or else the top method."""
        split_counts = self.get_split_counts(self.primary_metric)[:, self.main_classifier]
        return [
            method_index
            for method_index in dict.fromkeys([self.reported_model[0], *self.ranked_methods])
            if split_counts[method_index] and method_index not in self.leaking_methods
        ][:2]

    @property
    def baseline_score(self) -> float:
        """The baseline's score on the primary metric, averaged over classifiers."""
        scores = self._get_mean_array("value", self.primary_metric)
        return float(scores[self.baseline_index, _CLASSIFIER_AVERAGE])

    @cached_property
    def ranked_methods(self) -> list[int]:
        """The indices of scored methods: the baseline, then in descending order of gain."""
        gains = {
            self.method_keys.index(effect.method_key): self.score_sign * effect.diff
            for effect in self.get_effects(self.primary_metric)
            if effect.n
        }
        gains |= dict.fromkeys(self.leaking_methods, -np.inf)
        gains[self.baseline_index] = np.inf
        scored_indices = np.flatnonzero(self.get_split_counts("accuracy").any(axis=1)).tolist()
        return sorted(scored_indices, key=lambda method_index: -gains.get(method_index, -np.inf))

    def select_top_methods(self, max_count: int, include_rules: bool = True) -> list[int]:
        """Return the indices of the baseline and each top augmenter's best amount, sorted."""
        best_by_style: dict[int, int] = {}
        for index in self.ranked_methods:
            if include_rules or not best_by_style or not self.is_decision_rule(index):
                best_by_style.setdefault(self.get_style_index(index), index)
        return sorted([*best_by_style.values()][:max_count])


def get_main_view(views: list[DatasetView]) -> DatasetView:
    """Return the view of the largest training size that has scores."""
    return next((view for view in reversed(views) if view.ranked_methods), views[-1])

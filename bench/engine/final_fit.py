"""Fitting of one combination on a full dataset, as a fold without test rows."""

import numpy as np

from bench.components.augmenter import Chooser
from bench.data.inference.column_summary import summarize_values
from bench.data.schema import Schema
from bench.data.tabular_data import TabularData
from bench.engine.caching.cache import Cache
from bench.engine.collection.task_rows import list_choices
from bench.engine.execution.backends import Backend
from bench.engine.execution.runner import run_graph
from bench.engine.planning.fold_plan import FoldPlan
from bench.engine.planning.graph import TaskGraph
from bench.engine.planning.nested_splits import build_nested_split
from bench.engine.predictor import Predictor
from bench.engine.tasks.base import CacheKey
from bench.errors import InputError, RunError
from bench.pipeline.equation import extract_equation
from bench.suite.document import SuiteDocument
from bench.suite.experiment import Experiment, LoadedDataset, find_classifier
from bench.suite.methods import find_method


class FinalFit:
    """The task graph of a final fit. Construction validates the labels but fits nothing."""

    def __init__(
        self,
        document: SuiteDocument,
        experiment: Experiment,
        dataset: str | None,
        augmenter: str,
        classifier: str | None,
    ) -> None:
        self.classifier = find_classifier(experiment.classifiers, classifier)
        self.dataset = experiment.get_dataset(dataset).select_classifier(self.classifier)
        self.derive = self.dataset.component.derive if self.dataset.component else None
        self.method = find_method(experiment.methods, augmenter)
        if self.classifier.is_comparator and self.method is not experiment.methods[0]:
            raise InputError(f"{self.classifier.label} is a comparator, so it is not augmented.")
        self.experiment = experiment.select_combination(self.method, self.classifier)
        self.graph = TaskGraph()
        self.train_indices = _get_train_indices(self.dataset)
        self.schema = _summarize_training_rows(self.dataset.data, self.train_indices)
        table_key = self.graph.add_table(self.dataset.data)
        with document.locate_errors():
            nested_split = build_nested_split(self.experiment, self.dataset, self.train_indices)
        self.fold_result_key = FoldPlan(
            self.experiment, self.graph, self.dataset, table_key, nested_split, keep_pipelines=True
        ).add_single_combination()

    def run(self, cache: Cache, backend: Backend, progress: bool, extrapolate: bool) -> Predictor:
        """Run the tasks and return the fitted model.

        Raises:
            InputError: The method is not applicable to the classifier.
            RunError: A task failed.
        """
        log = run_graph(self.graph, cache, backend, progress)
        name = self._display_name
        if not log.is_finished(self.fold_result_key):
            failed_key = log.blocked.get(self.fold_result_key, self.fold_result_key)
            step = self.graph.tasks[failed_key].step
            failure = log.failed[failed_key]
            raise RunError(f"{name} cannot be fitted: its {step} step failed. {failure.message}")
        record, fold_result = cache.read_entry(self.fold_result_key)
        if record.skip_reason:
            raise InputError(f"{name} cannot be fitted: {record.skip_reason}.")
        table = self.dataset.data
        choices, warnings = self._collect_choices_and_warnings(cache)
        return Predictor.from_pipeline(
            fold_result.pipeline,
            table,
            schema=self.schema,
            extrapolate=extrapolate,
            derive=self.derive,
            local_code=self.experiment.local_modules,
            description=(
                f"{name}, fitted on {len(self.train_indices):,} rows of {self.dataset.label}"
            ),
            equation=extract_equation(fold_result.pipeline, table, self.train_indices),
            choices=choices,
            warnings=warnings,
        )

    @property
    def _display_name(self) -> str:
        method = "no augmentation" if self.method is self.experiment.methods[0] else self.method
        return f"{self.classifier.label} with {method}"

    def _collect_choices_and_warnings(
        self, cache: Cache
    ) -> tuple[list[tuple[str, str, str]], list[str]]:
        """Return the choices made for the fitted model and the warnings of its tasks."""
        method = self.method
        choices = []
        warnings = dict[str, None]()
        if isinstance(method.augmenter, Chooser):
            method = self.experiment.fixed_methods[cache.read_record(self.fold_result_key).summary]
        method_keys = {
            (method_spec.label, amount)
            for method_spec in (method, self.method)
            for amount in ("", method_spec.amount_text)
        }
        keys: dict[CacheKey, None] = {
            usage.key: None
            for usage in self.graph.usages
            if not usage.is_inner
            and (usage.result_key.augmenter, usage.result_key.amount) in method_keys
        }
        for key in keys:
            record = cache.read_record(key)
            choices += list_choices(
                self.graph.tasks[key], record, self.experiment, method, self.classifier
            )
            warnings |= dict.fromkeys(record.warnings)
        return choices, list(warnings)


def _get_train_indices(dataset: LoadedDataset) -> np.ndarray:
    """Return the indices of all rows except those from the external file `test.path`."""
    table = dataset.data
    row_indices = np.arange(len(dataset.data.y), dtype=np.int32)
    if table.validation is None or table.validation.path is None:
        return row_indices
    assert table.test_mask is not None
    return row_indices[~table.test_mask]


def _summarize_training_rows(table: TabularData, train_indices: np.ndarray) -> Schema:
    """Return the table's schema with the levels and ranges of exactly the rows that are fitted."""
    assert table.schema
    columns = table.schema.columns_by_name
    return table.schema.replace_fields(
        {
            name: summarize_values(values.values[train_indices], columns[name])
            for name, values in table.X.items()
        }
    )

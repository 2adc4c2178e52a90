"""Result table rows, other than predictions, that finished tasks contribute."""

from collections import defaultdict
from typing import Any

import pandas as pd

from bench.engine.caching.cache import Cache, TaskRecord
from bench.engine.collection.component_records import format_setting
from bench.engine.planning.graph import ResultKey, TaskUsage
from bench.engine.planning.plan import Plan
from bench.engine.tasks.assess import OverlayTask, ProfileTask, QualityReferenceTask, QualityTask
from bench.engine.tasks.augment import AugmentTask
from bench.engine.tasks.base import Task
from bench.engine.tasks.importance import ImportanceTask
from bench.engine.tasks.postprocess import ChooseMethodTask
from bench.engine.tasks.select import SelectFeaturesTask
from bench.engine.tasks.tune import TuneTask
from bench.results.schema import COMBINATION_COLUMNS, TABLE_SCHEMAS
from bench.suite.experiment import ClassifierSpec, Experiment, MethodSpec

_REPORTED_STEP_NAMES = {"generate": "augment", "adjust": "classify"}


class TaskRows:
    """An accumulator of result table rows, profiles and overlays."""

    def __init__(self, plan: Plan, cache: Cache) -> None:
        self.plan = plan
        self.cache = cache
        self.rows_by_table: dict[str, list[dict[str, Any]]] = defaultdict(list)
        """By the name of the result table."""
        self.profiles: dict[str, Any] = {}
        self.overlays: dict[str, Any] = {dataset.label: {} for dataset in plan.experiment.datasets}
        self._quality_references: dict[ResultKey, dict[str, tuple[float, float]]] = {}
        self._methods = {
            (method.label, method.amount_text): method for method in plan.experiment.methods
        }
        self._classifiers = {
            classifier.label: classifier for classifier in plan.experiment.classifiers
        }

    def add_row(self, table_name: str, result_key: ResultKey, **columns: Any) -> None:
        """Append a row to the result table `table_name`."""
        self.rows_by_table[table_name].append(result_key._asdict() | columns)

    def add_task(self, usage: TaskUsage, record: TaskRecord) -> None:
        """Add the rows of an outer-fold task that finished and was not skipped."""
        result_key = usage.result_key
        task = self.plan.graph.tasks[usage.key]
        method = self._methods.get((result_key.augmenter, result_key.amount))
        classifier = self._classifiers.get(result_key.classifier)
        for step, setting, choice in list_choices(
            task, record, self.plan.experiment, method, classifier
        ):
            self.add_row("choices", result_key, step=step, setting=setting, choice=choice)
        summary = record.summary
        match task:
            case AugmentTask():
                for label, row_counts in summary.row_counts.items():
                    self.add_row(
                        "augmentation", result_key, **{"class": label}, **row_counts._asdict()
                    )
            case ImportanceTask():
                for feature, loss in summary.items():
                    metric = task.criterion.metric
                    self.add_row(
                        "importance", result_key, feature=feature, metric=metric, value=loss
                    )
            case SelectFeaturesTask():
                for size, value in summary.curve.items():
                    metric = task.criterion.metric
                    self.add_row(
                        "selection", result_key, n_features=size, metric=metric, value=value
                    )
            case QualityReferenceTask():
                self._quality_references[result_key] = self.cache.read_entry(usage.key)[1]
            case QualityTask():
                references = self._quality_references.get(result_key._replace(augmenter=""), {})
                for metric, value in self.cache.read_entry(usage.key)[1].items():
                    floor, ceiling = references.get(metric, (None, None))
                    self.add_row(
                        "quality",
                        result_key,
                        metric=metric,
                        value=value,
                        floor=floor,
                        ceiling=ceiling,
                    )
            case OverlayTask():
                self.overlays[result_key.dataset][result_key.augmenter] = self.cache.read_entry(
                    usage.key
                )[1]
            case ProfileTask():
                self.profiles[result_key.dataset] = self.cache.read_entry(usage.key)[1]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Consume the accumulated rows, and return the tables that have any, by name."""
        tables = {}
        while self.rows_by_table:
            name, rows = self.rows_by_table.popitem()
            schema = TABLE_SCHEMAS[name]
            tables[name] = schema.build_table(_merge_rows(name, schema.build_table(rows)))
        return tables


def _merge_rows(table_name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows that `table_name` reports as one, such as the costs of all splits."""

    def aggregate_rows(*key_columns: str, **aggregations: tuple[str, str]) -> pd.DataFrame:
        groups = rows.groupby([*COMBINATION_COLUMNS, *key_columns], dropna=False, sort=False)
        return groups.agg(n=(key_columns[0], "size"), **aggregations).reset_index()

    match table_name:
        case "importance":
            return aggregate_rows("feature", "metric", value=("value", "mean"), sd=("value", "std"))
        case "costs":
            return aggregate_rows("step", seconds=("seconds", "sum"))
        case "warnings":
            return aggregate_rows("message", "source", "traceback")
        case "failures":
            return rows.drop_duplicates()
    return rows


def list_choices(
    task: Task,
    record: TaskRecord,
    experiment: Experiment,
    method: MethodSpec | None,
    classifier: ClassifierSpec | None,
) -> list[tuple[str, str, str]]:
    """Return the step, parameter name and value of each choice that a finished task made."""
    settings: list[tuple[str, Any]] = list(record.recorded_settings.items())
    match task:
        case TuneTask() if method and classifier:
            classifier_params = classifier.candidates[record.summary.classifier_index].tuned_params
            method_params = method.candidates[record.summary.method_index].tuned_params
            settings += [
                (f"{method.label}.{name}" if name in classifier_params else name, value)
                for name, value in method_params.items()
            ]
            settings += classifier_params.items()
        case ChooseMethodTask():
            settings.append(("arm", str(experiment.fixed_methods[record.summary])))
        case SelectFeaturesTask():
            settings = [("feature", feature) for feature in record.summary.features]
    step = _REPORTED_STEP_NAMES.get(task.step, task.step)
    return [(step, name, format_setting(value)) for name, value in settings]

"""The task graph of a run: tasks by content key, and the results that each contributes to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from bench.components.adapters.estimator import get_source_name
from bench.components.base import Component
from bench.data.tabular_data import TabularData
from bench.engine.caching.fingerprint import (
    TABLE_METADATA,
    Fingerprinter,
    compute_digest,
    compute_table_digest,
)
from bench.engine.tasks.base import CacheKey, SerializedComponent, Task
from bench.errors import InputError

MAX_TASKS = 500_000
# Wider tables are copied: that consolidates numeric columns, which speeds up row selection.
MAX_UNCONSOLIDATED_COLUMNS = 200


class ResultKey(NamedTuple):
    """A combination and an outer fold. Dimensions that a step is shared across are empty."""

    dataset: str
    train_rows: int | None = None
    augmenter: str = ""
    amount: str = ""
    classifier: str = ""
    seed: int | None = None
    fold: int | None = None


class TaskUsage(NamedTuple):
    """One use of a task. A shared task has one usage for each result key."""

    key: CacheKey
    result_key: ResultKey
    is_inner: bool


@dataclass
class TaskGraph:
    """The deduplicated tasks of a run, with their inputs and usages."""

    fingerprinter: Fingerprinter = field(default_factory=Fingerprinter)
    input_values: dict[CacheKey, Any] = field(default_factory=dict)
    """Tables and splits: task inputs that no task produces."""
    tasks: dict[CacheKey, Task] = field(default_factory=dict)
    """In topological order. Identical tasks share a key and run once."""
    usages: dict[TaskUsage, None] = field(default_factory=dict)
    _serialized_components: dict[int, tuple[Component, SerializedComponent]] = field(
        default_factory=dict
    )
    _table_keys: dict[TabularData, CacheKey] = field(default_factory=dict)

    def add_input(self, key: str, value: Any) -> CacheKey:
        """Register `value` as an input under `key`, and return its cache key."""
        self.input_values[CacheKey(key)] = value
        return CacheKey(key)

    def add_table(self, table: TabularData) -> CacheKey:
        """Register `table` as an input, memoized by identity, and return its cache key.

        Only the fields that the key covers are included, so no task can depend on another field.
        """
        if table not in self._table_keys:
            minimal_table = TabularData(
                X=table.X.copy() if table.X.shape[1] > MAX_UNCONSOLIDATED_COLUMNS else table.X,
                source_row_indices=np.arange(len(table.y)),
                **{name: getattr(table, name) for name in ("y", "groups", *TABLE_METADATA)},
            )
            key = self.add_input(compute_table_digest(minimal_table), minimal_table)
            self._table_keys[table] = key
        return self._table_keys[table]

    def add_task(self, task: Task, result_key: ResultKey, is_inner: bool = False) -> CacheKey:
        """Add `task` unless it is present, record its usage, and return its cache key."""
        key = CacheKey(compute_digest(self.fingerprinter.hash_class(type(task)), repr(task)))
        self.tasks.setdefault(key, task)
        validate_task_count(len(self.tasks))
        self.usages[TaskUsage(key, result_key, is_inner)] = None
        return key

    def estimate_durations(self, keys: list[CacheKey]) -> dict[CacheKey, tuple[int, float]]:
        """Return the group ID and the estimated seconds of each task in `keys`.

        A group contains the same work in different folds.
        """
        requested_keys = set(keys)
        estimates = {}
        group_ids = dict[tuple[Any, ...], int]()
        for key, result_key, is_inner in self.usages:
            if key in requested_keys and key not in estimates:
                name, seconds = self.tasks[key].duration_estimate
                group = name, result_key._replace(seed=None, fold=None), is_inner
                estimates[key] = group_ids.setdefault(group, len(group_ids)), seconds
        return estimates

    def serialize_component(self, component: Component) -> SerializedComponent:
        """Return `component` pickled and fingerprinted, memoized by identity."""
        if id(component) not in self._serialized_components:
            fingerprint = self.fingerprinter.hash_component(component)
            pickled = cloudpickle.dumps(component)
            serialized = SerializedComponent(
                fingerprint, get_source_name(component), pickled, component.typical_seconds
            )
            self._serialized_components[id(component)] = component, serialized
        return self._serialized_components[id(component)][1]


def validate_task_count(task_count: int) -> None:
    """Raise `InputError` if `task_count` exceeds `MAX_TASKS`."""
    if task_count > MAX_TASKS:
        raise InputError(
            f"the suite requires at least {task_count:,} tasks; the limit is {MAX_TASKS:,}. "
            "Split it into smaller suites."
        )

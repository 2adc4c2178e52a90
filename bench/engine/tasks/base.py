"""Base types of tasks. The `repr` of a task covers everything that its result depends on."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, ClassVar

from bench.components.base import NotApplicableError
from bench.engine.caching.cache import Cache

# For each namespace, a worker retains two objects, and more while their total size is below this.
MAX_MEMOIZED_BYTES = 32_000_000


class CacheKey(str):
    """The key of a cache entry that a task reads."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class SerializedComponent:
    """A pickled component.

    Each task deserializes a new instance, so no state passes between folds.
    """

    fingerprint: str
    name: str
    pickled: bytes = field(repr=False, compare=False)
    typical_seconds: float = field(repr=False, compare=False)

    def load_component(self) -> Any:
        """Return a new instance of the component."""
        return pickle.loads(self.pickled)


class TaskInputs:
    """A worker's access to the cache, with an in-memory LRU cache of derived objects."""

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self._lru_caches: dict[str, OrderedDict[Hashable, Any]] = {}

    def load_value(self, key: CacheKey) -> Any:
        """Return the cached value of `key`.

        Raises:
            NotApplicableError: The task that produces the value was skipped.
        """
        record, value = self.cache.read_entry(key)
        if record.skip_reason:
            raise NotApplicableError(record.skip_reason)
        return value

    def get_or_build[T](
        self, namespace: str, key: Hashable, build: Callable[[], T], max_entries: int = 24
    ) -> T:
        """Return the memoized object for `key`, calling `build` on a miss.

        Consecutive tasks share the object, so callers must pass only copies to plugins.
        """
        lru_cache = self._lru_caches.setdefault(namespace, OrderedDict())
        if key not in lru_cache:
            while len(lru_cache) >= max_entries or (
                len(lru_cache) > 1 and _compute_total_bytes(lru_cache) > MAX_MEMOIZED_BYTES
            ):
                lru_cache.popitem(last=False)
            lru_cache[key] = build()
        lru_cache.move_to_end(key)
        return lru_cache[key]


def _compute_total_bytes(entries: dict[Hashable, Any]) -> int:
    return sum(getattr(value, "nbytes", 0) for value in entries.values())


@dataclass(frozen=True, slots=True)
class Task:
    """An immutable unit of work whose result is cached by content key."""

    step: ClassVar[str]

    def run(self, inputs: TaskInputs) -> Any:
        """Compute and return the value to cache."""
        raise NotImplementedError

    def summarize_value(self, value: Any) -> Any:
        """Return the part of `value` that result tables need, to store in the task record."""
        return None

    @property
    def input_keys(self) -> tuple[CacheKey, ...]:
        """The distinct cache keys that this task reads."""
        return tuple(dict.fromkeys(_iter_cache_keys(self)))

    @property
    def duration_estimate(self) -> tuple[str, float]:
        """A group name for tasks of similar duration, and an initial estimate in seconds."""
        return self.step, 0.02


@dataclass(frozen=True, slots=True)
class SkipTask(Task):
    """The result of a combination that is known in advance to be inapplicable."""

    step = "classify"

    reason: str

    def run(self, inputs: TaskInputs) -> Any:
        """Raise `NotApplicableError`."""
        raise NotApplicableError(self.reason)


def _iter_cache_keys(value: Any) -> Iterator[CacheKey]:
    if isinstance(value, CacheKey):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _iter_cache_keys(item)
    elif is_dataclass(value) and not isinstance(value, SerializedComponent):
        for dataclass_field in fields(value):
            yield from _iter_cache_keys(getattr(value, dataclass_field.name))

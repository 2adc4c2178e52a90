"""Detection of a rerun that would write the same results directory again.

The suite and its data are always loaded. All that follows is a function of the `Experiment`, the
code and the cached task results, so it is skipped if those and the directory are unchanged.
"""

import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from bench.components.base import Component, Dataset
from bench.data.schema import Schema
from bench.data.tabular_data import TabularData
from bench.engine.caching.cache import Cache
from bench.engine.caching.distributions import format_installed_distributions
from bench.engine.caching.fingerprint import Fingerprinter, compute_digest, compute_table_digest
from bench.results.directory import refresh_manifest
from bench.results.generated_files import read_checksums
from bench.results.model import Results
from bench.results.serialization import relocate_results
from bench.suite.experiment import Experiment
from bench.tracking import ChangeDetector, compute_package_digest


class _RunRecord(NamedTuple):
    """What a run read and wrote."""

    input_digest: str
    task_keys: list[str]
    entries_digest: str
    file_checksums: dict[str, str]
    pickled_results: bytes
    """Far quicker to load than the CSV files, and loaded only if the libraries are the same."""


class LastRun:
    """The cache's record of the last run that wrote `directory`.

    Args:
        experiment: The experiment that is about to run.
        options: Everything else that the files depend on, with a complete `repr`.
        directory: The results directory.
        cache: The task cache.
        in_process: Whether tasks would run in this process.
    """

    def __init__(
        self, experiment: Experiment, options: Any, directory: Path, cache: Cache, in_process: bool
    ) -> None:
        self._directory = directory
        self._cache = cache
        self._in_process = in_process
        self._key = compute_digest("last run", repr(directory.resolve()))
        # This process reads a reference's files, and whatever a plugin metric opens, untracked.
        has_other_inputs = experiment.plugin_metrics or experiment.suite.reference
        self._input_digest = "" if has_other_inputs else _compute_input_digest(experiment, options)

    def reuse_results(self, start_time: float) -> Results | None:
        """Return the results if the directory is up to date, and record this run in its manifest.

        Args:
            start_time: The value of `time.perf_counter()` at the start of the run.
        """
        try:
            stored_values = self._cache.find_value(self._key)
        except OSError:  # The run reports what is wrong with the cache directory.
            return None
        if not stored_values or stored_values[0] != self._input_digest:
            return None
        record = _RunRecord(*stored_values)
        if record.entries_digest != self._compute_entries_digest(record.task_keys):
            return None
        with refresh_manifest(self._directory, record.file_checksums, start_time) as manifest:
            if manifest is None:
                return None
            record = record._replace(file_checksums=read_checksums(self._directory))
            self._cache.write_entry(self._key, tuple(record))
            return relocate_results(pickle.loads(record.pickled_results), self._directory, manifest)

    def store_results(self, results: Results) -> None:
        """Record the run that wrote `results.folder`, unless a rerun must repeat a task."""
        task_keys = sorted(map(str, self._cache.checked_keys))
        if self._input_digest and (entries_digest := self._compute_entries_digest(task_keys)):
            record = _RunRecord(
                self._input_digest,
                task_keys,
                entries_digest,
                read_checksums(results.folder),
                pickle.dumps(replace(results, predictions={})),
            )
            self._cache.write_entry(self._key, tuple(record))  # Any release can read a tuple.

    def _compute_entries_digest(self, task_keys: Iterable[str]) -> str:
        """Return a digest of the tasks' cache entries, or "" if one is absent, corrupt or stale."""
        detector = ChangeDetector(self._in_process)
        checksums = []
        for key in task_keys:
            header = self._cache.read_header(key)
            if header is None or detector.find_change(header.dependencies):
                return ""
            checksums.append(header.checksum)
        return compute_digest(b"".join(checksums))


def _compute_input_digest(experiment: Experiment, options: Any) -> str:
    return compute_digest(
        sys.version,
        format_installed_distributions(),
        compute_package_digest("bench"),
        datetime.now(UTC).date().isoformat(),  # The report shows it.
        repr(options),
        *_iter_parts(experiment, Fingerprinter()),
    )


def _iter_parts(value: Any, fingerprinter: Fingerprinter) -> Iterator[str | bytes]:
    """Yield parts that differ whenever `value` does, in any of its fields."""
    yield type(value).__name__
    children: list[Any] = []
    if isinstance(value, Dataset):  # Its rows are loaded already, and it need not be picklable.
        children = [value.definition(), value.citation, value.simulated, repr(value)]
    elif isinstance(value, Component):
        yield fingerprinter.hash_component(value)
        children = [sorted(value.model_fields_set)]
    elif isinstance(value, TabularData):
        yield compute_table_digest(value)
        children = [getattr(value, field.name) for field in fields(value) if field.name != "X"]
    elif isinstance(value, Schema):
        yield value.model_dump_json()  # Far quicker than the general case, for a wide table.
    elif isinstance(value, BaseModel):
        children = [dict(value), sorted(value.model_fields_set)]
    elif isinstance(value, pd.Categorical):
        children = [value.categories.tolist(), value.codes]
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape))
        yield repr(value.tolist()) if value.dtype.hasobject else value.tobytes()
    elif is_dataclass(value) and not isinstance(value, type):
        children = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, Mapping):
        children = list(value.items())
    elif isinstance(value, list | tuple):
        children = list(value)
    else:
        # A suite's DataFrames and estimators are covered by the tables and components they became.
        yield repr(value)
    yield str(len(children))
    for child in children:
        yield from _iter_parts(child, fingerprinter)

"""Sampling of synthetic rows from a generator fitted on a full dataset."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import numpy as np
import pandas as pd

from bench.components.amounts import allocate_by_class
from bench.components.augmenter import Generator
from bench.components.contract import draw_rows, fit_generator
from bench.data.tabular_data import TabularData
from bench.designs.splits import make_holdout_split
from bench.engine.execution.worker import Worker
from bench.engine.export import as_user_frame
from bench.engine.missing_pattern import encode_missing_values, restore_missing_values
from bench.engine.tasks.fold import get_labels
from bench.errors import InputError, RunError, format_suggestion
from bench.pipeline.imputation import Imputer
from bench.quality.assessment import RowSampler, assess_membership
from bench.seeds import SeedPurpose, derive_seed
from bench.suite.experiment import Experiment
from bench.suite.fields import MAX_ADDED_ROWS

NON_MEMBER_FRACTION = 0.25
# A quicker fit ends before a worker has imported its libraries.
MIN_WORKER_FIT_SECONDS = 5

_log = logging.getLogger("bench")


def synthesize_rows(
    experiment: Experiment, augmenter: str, row_count: int, seed: int, dataset: str | None
) -> pd.DataFrame:
    """Fit the generator labeled `augmenter` and return shuffled rows with their target.

    The generator also models which values are missing, whatever the suite's `impute`. Unless the
    suite sets `quality: false`, the result has `attrs["membership_auc"]`, NaN if it is unmeasured.

    Raises:
        InputError: `row_count` is out of range, or the generator is unknown.
        RunError: The generator failed.
    """
    if not 1 <= row_count <= MAX_ADDED_ROWS:
        raise InputError(f"rows must be from 1 to {MAX_ADDED_ROWS:,}, not {row_count}.")
    generator = _get_generator(experiment, augmenter)
    table = experiment.get_dataset(dataset).data
    if not experiment.suite.quality:
        return _sample_frame(augmenter, generator, table, row_count, seed)
    with _start_attack(experiment, generator, table, row_count, seed) as get_auc:
        frame = _sample_frame(augmenter, generator, table, row_count, seed)
        try:
            auc = get_auc()
        except Exception as error:  # The rows are valid even if a smaller table cannot be fitted.
            _log.warning("warning: the membership attack failed: %s", error)
            auc = np.nan
    frame.attrs["membership_auc"] = auc
    return frame


def format_membership_auc(auc: float) -> str:
    """Return the sentences that `bench sample` prints about `auc`."""
    if np.isnan(auc):
        return "membership_auc was not measured. Treat the rows as patient data."
    return (
        f"membership_auc: {auc:.2f} (0.5 is chance), from a second fit that held out "
        f"{NON_MEMBER_FRACTION:.0%} of the rows. A low value does not show that rows are private."
    )


def _get_generator(experiment: Experiment, label: str) -> Generator:
    generators = {
        method.label: method.generator for method in experiment.methods if method.generator
    }
    if label in generators:
        return generators[label]
    if any(method.label == label and method.source_steps for method in experiment.methods):
        raise InputError(f"{label} adds real rows of another cohort, so it has no synthetic rows.")
    hint = format_suggestion(label, generators) or f" It has: {', '.join(generators) or 'none'}."
    raise InputError(f"the suite has no generator {label!r}.{hint}")


def _sample_frame(
    label: str, generator: Generator, table: TabularData, row_count: int, seed: int
) -> pd.DataFrame:
    try:
        sample_rows = _fit_sampler(generator, table, slice(None), seed)
        X, y = sample_rows(allocate_by_class(table.class_counts, row_count))
    except Exception as error:
        raise RunError(f"{label} failed: {type(error).__name__}: {error}") from error
    return as_user_frame(table, X, y).sample(
        frac=1, random_state=derive_seed(seed, SeedPurpose.SHUFFLE_ROWS), ignore_index=True
    )


@contextmanager
def _start_attack(
    experiment: Experiment, generator: Generator, table: TabularData, row_count: int, seed: int
) -> Iterator[Callable[[], float]]:
    """Yield a function that returns the attack's AUC. A slow fit runs meanwhile, in a worker."""
    measure_auc = partial(_measure_membership, generator, table, row_count, seed)
    if generator.typical_seconds < MIN_WORKER_FIT_SECONDS:
        yield measure_auc
        return
    with (
        TemporaryDirectory() as cache_directory,
        ThreadPoolExecutor(1) as thread,
        closing(
            Worker(Path(cache_directory), experiment.local_modules, experiment.suite.timeout)
        ) as worker,
    ):
        # It is pickled before the other fit can change the generator's state.
        pickled_function = cloudpickle.dumps(measure_auc)

        def measure_in_worker() -> float:
            worker.ensure_initialized()
            return float(worker.call_function(_call_pickled_function, pickled_function))

        yield thread.submit(measure_in_worker).result


def _call_pickled_function(pickled_function: bytes) -> float:
    return float(cloudpickle.loads(pickled_function)())


def _fit_sampler(
    generator: Generator, table: TabularData, row_indices: np.ndarray | slice, seed: int
) -> RowSampler:
    """Fit `generator` on the rows at `row_indices`. Its samples have missing values, as they do."""
    X = table.X.iloc[row_indices].reset_index(drop=True)
    indicator_names: dict[str, str] = {}
    if not generator.takes_missing:
        impute_seed = derive_seed(seed, SeedPurpose.IMPUTE)
        X, indicator_names = encode_missing_values(X, table.y[row_indices], impute_seed)
    if generator.outside_rows:  # Its rows have their own values, and only the table's columns.
        X = X[table.X.columns]
        indicator_names = {}
    y = get_labels(table, row_indices)
    sampler = fit_generator(generator, X, y, derive_seed(seed, SeedPurpose.FIT_GENERATOR))

    def sample_rows(counts: Mapping[str, int]) -> tuple[pd.DataFrame, pd.Series]:
        rows, labels = draw_rows(sampler, counts, X, derive_seed(seed, SeedPurpose.SAMPLE))
        return restore_missing_values(rows, indicator_names), labels

    return sample_rows


def _measure_membership(
    generator: Generator, table: TabularData, row_count: int, seed: int
) -> float:
    """Attack a second fit, since the fit on all rows leaves no real row as a non-member."""
    seed = derive_seed(seed, SeedPurpose.QUALITY_METRICS)
    train_indices, test_indices = make_holdout_split(
        table.y, table.classes, table.groups, NON_MEMBER_FRACTION, seed
    )
    imputer = Imputer(indicators=True)
    train_X = imputer.fit_transform(table.X.iloc[train_indices])
    with warnings.catch_warnings(action="ignore"):  # The first fit has raised the same warnings.
        sample_rows = _fit_sampler(generator, table, train_indices, seed)

        def sample_imputed_rows(counts: Mapping[str, int]) -> tuple[pd.DataFrame, pd.Series]:
            X, y = sample_rows(counts)
            return imputer.transform(X), y

        return assess_membership(
            train_X,
            get_labels(table, train_indices),
            imputer.transform(table.X.iloc[test_indices]),
            get_labels(table, test_indices),
            sample_imputed_rows,
            row_count / len(table.y),
            seed,
        )

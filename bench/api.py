"""The Python interface, which the command line wraps."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.engine.execution.fork_server import start_server
from bench.errors import InputError, RunError
from bench.process_settings import validate_job_count
from bench.results.file_replacement import validate_not_input

# All other imports are deferred: the fork server starts before them, and a run that stops at a
# suite error or changes nothing skips most of them.
if TYPE_CHECKING:
    import pandas as pd

    from bench.engine.final_fit import FinalFit
    from bench.engine.predictor import Predictor
    from bench.results.model import Results
    from bench.suite.document import SuiteDocument
    from bench.suite.experiment import Experiment
    from bench.suite.models import Suite

PathLike = str | os.PathLike[str]
type SuiteLike = PathLike | Mapping[str, Any] | Suite

DEFAULT_RESULTS_DIRECTORY = Path("results")
DEFAULT_CACHE_DIRECTORY = DEFAULT_RESULTS_DIRECTORY / ".cache"
OUTPUT_ADVICE = "Name another output file with -o."

_log = logging.getLogger("bench")


def run(
    suite: SuiteLike,
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    report: bool = True,
    progress: bool = True,
    fail_fast: bool = False,
    overrides: Mapping[str, Any] | None = None,
) -> Results:
    """Run a suite, write its results directory and return the results.

    Args:
        suite: A path, the name of a built-in suite, a dict with a suite's keys, or a `Suite`.
        out: The output directory. The default is `results/<name>`, or `results/<name>-subset`
            for a suite with `only`.
        cache: The cache directory. The default is `results/.cache`.
        jobs: The worker process count: None for one for each core, 0 to run in this process.
        scheduler: The address of a Dask scheduler, or a `distributed.Client`.
        report: Whether to write the report.
        progress: Whether to show progress on standard error.
        fail_fast: Whether to raise the first failure, and write no results. With `jobs=0` it is
            the plugin's own exception; from a worker it is a `RuntimeError` with the traceback.
        overrides: New values of dotted suite keys, such as `{"cv.folds": 3}`.

    Returns:
        The results. Without `fail_fast`, a failed task raises nothing: see `Results.failures`.

    Raises:
        InputError: The suite, its data or an argument is invalid.
        RunError: The baseline scores differ from those of `reference`. The results are written.
    """
    start_time = time.perf_counter()
    validate_job_count(jobs)
    if jobs != 0 and scheduler is None and not _is_probable_rerun(suite, out):
        start_server()
    document, experiment = load_suite(suite, overrides=overrides)

    from bench.engine.caching.cache import Cache
    from bench.engine.caching.last_run import LastRun
    from bench.engine.collection.rerun_files import format_suite, write_rerun_files
    from bench.results.directory import (
        replace_results_directory,
        validate_no_full_run,
        validate_output_directory,
        write_manifest,
    )
    from bench.results.sanitization import to_file_stem
    from bench.results.serialization import relocate_results
    from bench.suite.document import SuiteDocument
    from bench.suite.inputs import list_input_paths

    directory_name = to_file_stem(experiment.name) + ("-subset" if experiment.suite.only else "")
    output_directory = Path(out).expanduser() if out else DEFAULT_RESULTS_DIRECTORY / directory_name
    if overrides:  # The report's commands must name the stored suite, which includes them.
        stored_document = SuiteDocument({}, output_directory / "suite.yaml")
        experiment = replace(experiment, suite_file=stored_document.command_argument)
    task_cache = Cache(Path(cache or DEFAULT_CACHE_DIRECTORY).expanduser().resolve())
    if task_cache.directory.is_relative_to(
        output_directory.resolve()
    ) or output_directory.resolve().is_relative_to(task_cache.directory):
        raise InputError(
            f"the cache directory {task_cache.directory} and "
            f"the output directory {output_directory} "
            "must not contain each other."
        )
    input_paths = list_input_paths(document, experiment)
    validate_output_directory(output_directory, input_paths)
    if experiment.suite.only:
        validate_no_full_run(output_directory)
    options = (report, format_suite(document, experiment, output_directory))
    last_run = LastRun(experiment, options, output_directory, task_cache, jobs == 0)
    if scheduler is None and (unchanged_results := last_run.reuse_results(start_time)):
        return unchanged_results

    from bench.engine.collection.collect import collect_results
    from bench.engine.collection.leakage import detect_leakage
    from bench.engine.execution.launch import create_cluster_backend, create_local_backend
    from bench.engine.execution.runner import run_graph
    from bench.engine.reference import plan_run

    with ExitStack() as stack:
        backend = local_executor = stack.enter_context(
            closing(create_local_backend(experiment, task_cache, jobs))
        )
        with document.locate_errors():
            plan, reference = plan_run(experiment)
        if scheduler is not None:
            cluster = create_cluster_backend(
                experiment, task_cache, scheduler, plan.graph.fingerprinter
            )
            backend = stack.enter_context(closing(cluster))
        task_cache.create_directories()
        log = run_graph(plan.graph, task_cache, backend, progress, fail_fast)
        # Only an explicit bootstrap can take long enough to need a progress display.
        shows_progress = progress and bool(experiment.suite.report.bootstrap)
        run_tasks = partial(
            run_graph, cache=task_cache, backend=backend, show_progress=shows_progress
        )
        leakage_fractions = detect_leakage(plan, log.is_finished, task_cache, backend)
        if report and log.executed_count:
            local_executor.preload_module("bench.report.plots.render")
        with replace_results_directory(output_directory, input_paths) as staging_directory:
            results = collect_results(
                plan,
                log,
                task_cache,
                run_tasks,
                leakage_fractions,
                staging_directory,
                start_time,
                fail_fast,
                reference,
            )
            write_rerun_files(
                document, experiment, results.manifest.versions, output_directory, staging_directory
            )
            if report:
                from bench.report.build import write_report

                write_report(results, staging_directory, local_executor.map, task_cache)
            manifest = write_manifest(results.manifest, staging_directory)
            last_run.store_results(results)
    if manifest.reference and manifest.reference.mismatch:
        raise RunError(
            f"the run cannot be compared with its reference: {manifest.reference.mismatch}. "
            f"Its own results are in {output_directory}, without a leaderboard. For a comparison, "
            "run the reference's suite on this machine, and use those results as `reference`."
        )
    return relocate_results(results, output_directory, manifest)


def _is_probable_rerun(suite: SuiteLike, out: PathLike | None) -> bool:
    """Return whether the suite file seems older than its results, so no worker may be needed."""
    if not isinstance(suite, str | os.PathLike):
        return False
    path = Path(suite).expanduser()
    directory = Path(out).expanduser() if out else DEFAULT_RESULTS_DIRECTORY / path.stem
    try:
        return directory.stat().st_mtime > (path.stat().st_mtime if path.is_file() else 0)
    except OSError, ValueError:
        return False


def fit(
    suite: SuiteLike,
    augmenter: str = "none",
    classifier: str | None = None,
    dataset: str | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    progress: bool = False,
    extrapolate: bool = False,
) -> Predictor:
    """Fit one of a suite's combinations on the full dataset, with the procedure of a fold.

    Args:
        suite: A suite, in any form that `run` accepts.
        augmenter: The label of the method.
        classifier: The label of the classifier; optional if the suite has only one.
        dataset: The label of the dataset; optional if the suite has only one.
        cache: The cache directory. The default is `results/.cache`.
        jobs: The worker process count: None for one for each core, 0 to run in this process.
        progress: Whether to show progress on standard error.
        extrapolate: Whether the model also scores values far outside the training range.

    Returns:
        A fitted scikit-learn classifier that accepts a DataFrame with the dataset's columns.
    """
    final_fit = _plan_fit(suite, augmenter, classifier, dataset)
    return _run_fit(final_fit, cache, jobs, progress, extrapolate)


def predict_file(
    suite: SuiteLike,
    file: Path,
    augmenter: str,
    classifier: str | None,
    dataset: str | None,
    cache: PathLike | None,
    jobs: int | None,
    output_paths: Sequence[Path],
    id_column: str | None,
    extrapolate: bool,
) -> tuple[Predictor, pd.DataFrame]:
    """Fit a combination as `fit` does, and return it with its predictions for `file`.

    The file is read first, so that its errors are reported before a long fit.
    """
    from bench.engine.predictor import load_rows

    final_fit = _plan_fit(suite, augmenter, classifier, dataset, output_paths)
    raw_table = load_rows(file, final_fit.schema)
    model = _run_fit(final_fit, cache, jobs, progress=True, extrapolate=extrapolate)
    try:
        return model, model.build_prediction_table(raw_table, id_column)
    except InputError:
        raise
    except Exception as error:
        raise RunError(
            f"the model cannot predict {file}: {type(error).__name__}: {error}"
        ) from error


def _plan_fit(
    suite: SuiteLike,
    augmenter: str,
    classifier: str | None,
    dataset: str | None,
    output_paths: Sequence[Path] = (),
) -> FinalFit:
    document, experiment = load_suite(suite, output_paths)

    from bench.engine.final_fit import FinalFit

    return FinalFit(document, experiment, dataset, augmenter, classifier)


def _run_fit(
    final_fit: FinalFit, cache: PathLike | None, jobs: int | None, progress: bool, extrapolate: bool
) -> Predictor:
    from bench.engine.caching.cache import Cache
    from bench.engine.execution.launch import create_local_backend

    task_cache = Cache(Path(cache or DEFAULT_CACHE_DIRECTORY).expanduser().resolve())
    task_cache.create_directories()
    with closing(create_local_backend(final_fit.experiment, task_cache, jobs)) as backend:
        return final_fit.run(task_cache, backend, progress, extrapolate)


def load(folder: PathLike) -> Results:
    """Load the results stored in the directory `folder`."""
    from bench.migrations.loading import load_results
    from bench.results.directory import recover_directory

    directory = Path(folder).expanduser()
    recover_directory(directory)
    return load_results(directory)


def rebuild_report(directory: PathLike, detail: str | None = None) -> Results:
    """Regenerate the tables, figures and report from the stored results in `directory`."""
    from bench.report.build import override_detail, write_report
    from bench.results.directory import replace_report_files

    results = load(directory)
    with replace_report_files(results.folder, results.manifest) as staging_directory:
        write_report(override_detail(results, detail) if detail else results, staging_directory)
    return results


def sample(
    suite: SuiteLike, augmenter: str, rows: int, seed: int = 0, dataset: str | None = None
) -> pd.DataFrame:
    """Fit one of a suite's generators on the full dataset and sample labeled rows.

    Args:
        suite: A suite, in any form that `run` accepts.
        augmenter: The label of the generator.
        rows: The number of rows to sample, in the class proportions of the dataset.
        seed: The random seed.
        dataset: The label of the dataset; optional if the suite has only one.

    Returns:
        The rows, with `attrs["membership_auc"]` unless the suite sets `quality: false`.
    """
    _, experiment = load_suite(suite)

    from bench.engine.synthesis import synthesize_rows

    return synthesize_rows(experiment, augmenter, rows, seed, dataset)


def load_suite(
    suite: SuiteLike,
    output_paths: Sequence[Path] = (),
    allow_downloads: bool = True,
    overrides: Mapping[str, Any] | None = None,
) -> tuple[SuiteDocument, Experiment]:
    """Read and resolve a suite, and log the notes and warnings of its datasets.

    Raises:
        InputError: The suite is invalid, or it reads one of `output_paths`.
    """
    from bench.suite.document import SuiteDocument, read_document
    from bench.suite.inputs import list_input_paths
    from bench.suite.overrides import apply_overrides
    from bench.suite.resolve import resolve_experiment

    if isinstance(suite, str | os.PathLike):
        document = read_document(Path(suite).expanduser())
    else:
        document = SuiteDocument(dict(suite) if isinstance(suite, Mapping) else suite)
    document = apply_overrides(document, overrides or {})
    with document.locate_errors():
        experiment = resolve_experiment(document, allow_downloads)
    if output_paths:
        validate_not_input(output_paths, list_input_paths(document, experiment), OUTPUT_ADVICE)
    for dataset in experiment.datasets:
        for note in dataset.data.notes:
            _log.info("%s: %s", dataset.label, note)
        for warning in dataset.data.warnings:
            _log.warning("%s: warning: %s", dataset.label, warning)
    return document, experiment

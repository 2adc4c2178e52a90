"""Command handlers. A handler returns False to report a partial failure.

The docstring of each handler is the help text of its command.
"""

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.cli.output import (
    encode_csv,
    print_text,
    validate_output_path,
    validate_path_unused,
    write_files,
)
from bench.errors import FAIL_FAST_PREFIX, InputError, RunError

if TYPE_CHECKING:
    from bench.data.options import TableOptions
    from bench.results.model import Results


def handle_run(
    suite: str,
    dry_run: bool,
    cache: Path | None,
    settings: list[str],
    only: list[str],
    **options: Any,
) -> bool:
    """Run a suite."""
    from bench import api

    overrides = {}
    if settings or only:  # These imports would delay the start of the workers.
        from bench.suite.document import parse_settings
        from bench.suite.overrides import parse_subset

        overrides = parse_settings(settings) | parse_subset(only)
    if dry_run:
        document, experiment = api.load_suite(suite, allow_downloads=False, overrides=overrides)

        from bench.cli.preview import format_plan  # Imported late, to report suite errors quickly.

        with document.locate_errors():
            print_text(format_plan(experiment, cache or api.DEFAULT_CACHE_DIRECTORY))
        return True
    try:
        results = api.run(suite, cache=cache, overrides=overrides, **options)
    except Exception as error:
        if not any(note.startswith(FAIL_FAST_PREFIX) for note in getattr(error, "__notes__", ())):
            raise
        raise RunError("".join(traceback.format_exception(error)).rstrip()) from error
    _print_summary(results)
    return results.failures.empty


def handle_report(directory: Path, detail: str | None) -> None:
    """Rebuild the tables and the report from a results directory."""
    from bench import api

    _print_summary(api.rebuild_report(directory, detail))


def handle_table(directory: Path, where: list[str], output_format: str, **options: Any) -> None:
    """Print a table of scores from a results directory."""
    from bench import api

    levels: dict[str, list[str]] = {}
    for condition in where:
        dimension, separator, level = condition.partition("=")
        if not separator:
            raise InputError(f"--where expects DIMENSION=LEVEL, not {condition!r}.")
        levels.setdefault(dimension, []).append(level)
    table = api.load(directory).make_table(where=levels, **options)
    if output_format == "csv":
        print_text(table.to_csv().rstrip())
    else:
        print_text((table.to_latex() if output_format == "latex" else table.to_markdown()).rstrip())


def handle_init(file: Path, out: Path | None, **options: Any) -> None:
    """Write a commented, runnable suite for your table."""
    import shlex
    import sys

    from bench.cli.init import build_starter_suite, prompt_for_answer

    out = out or Path(f"{file.name.partition('.')[0] or 'suite'}.yaml")
    validate_path_unused(out, "Name another file with -o.")
    with _parse_table_options(**options) as table_options:
        prompt = prompt_for_answer if sys.stdin.isatty() and sys.stdout.isatty() else None
        text, open_errors = build_starter_suite(file, out, table_options, prompt)
    write_files({out: text.encode()})
    for data_error in open_errors:
        print_text(f"Open question: {data_error.message}")
    next_step = "Answer its open questions" if open_errors else "Read its comments"
    print_text(f"Wrote {out}. {next_step}, then: bench run {shlex.quote(out.as_posix())}")


def handle_inspect(file: Path, as_json: bool, **options: Any) -> None:
    """Show how a table is read."""
    from bench.cli.inspection import format_inspection, inspect_table

    with _parse_table_options(**options) as table_options:
        report = inspect_table(file, table_options)
    print_text(json.dumps(report, indent=1) if as_json else format_inspection(report))


def handle_sample(suite: str, rows: int, out: Path, force: bool, **options: Any) -> None:
    """Fit a generator on the whole table and write synthetic rows."""
    from bench import api

    validate_output_path(out, force)
    _, experiment = api.load_suite(suite, output_paths=[out])

    from bench.engine.synthesis import format_membership_auc, synthesize_rows

    synthetic_rows = synthesize_rows(experiment, row_count=rows, **options)
    # Synthetic rows can be duplicates of patient records.
    write_files({out: encode_csv(synthetic_rows)}, private_path=out)
    print_text(f"Wrote {len(synthetic_rows):,} synthetic rows to {out}.")
    if (auc := synthetic_rows.attrs.get("membership_auc")) is not None:
        print_text(format_membership_auc(auc))


def handle_predict(file: Path, out: Path, force: bool, **options: Any) -> bool:
    """Fit one combination on the whole table and write the risks of new patients."""
    from bench.cli.predict import write_predictions

    return write_predictions(file, out, force, **options)


def handle_list(kind_or_name: str | None, plugins: list[Path]) -> None:
    """Show the registered datasets, augmenters, classifiers and metrics."""
    from bench.cli.listing import format_listing
    from bench.metrics.registry import METRICS
    from bench.suite.components import ComponentLoader
    from bench.suite.errors import merge_errors

    metric_titles = {name: metric.get_display_name() for name, metric in METRICS.items()}
    with merge_errors():
        registry = ComponentLoader(Path.cwd(), plugins).registry
        print_text(format_listing(registry, kind_or_name, metric_titles))


def handle_check(name: str, plugins: list[Path], settings: list[str]) -> bool:
    """Run the conformance checks on an augmenter."""
    from bench.components.conformance import run_checks
    from bench.suite.components import ComponentLoader
    from bench.suite.document import parse_settings
    from bench.suite.errors import merge_errors

    with merge_errors():
        components = ComponentLoader(Path.cwd(), plugins)
        source = components.resolve_source("augmenter", name)
        augmenter = components.build_component("augmenter", source, parse_settings(settings))
    check_results = run_checks(augmenter)
    for result in check_results:
        advice = f": {result.message}" if result.message else ""
        print_text(f"{'pass' if result.passed else 'FAIL'}  {result.check}{advice}")
    passed_count = sum(result.passed for result in check_results)
    print_text(f"{name} passes {passed_count} of {len(check_results)} checks.")
    return passed_count == len(check_results)


def handle_cache(action: str, cache: Path | None) -> None:
    """Show the cache's size, or clear it."""
    from bench.api import DEFAULT_CACHE_DIRECTORY
    from bench.engine.caching.cache import Cache

    task_cache = Cache(cache or DEFAULT_CACHE_DIRECTORY)
    entry_count, total_bytes = task_cache.measure_usage()
    if action == "clear":
        task_cache.clear_entries()
    verb = "Cleared" if action == "clear" else "Holding"
    print_text(
        f"{verb} {entry_count:,} entries, {total_bytes / 1e6:,.1f} MB, in {task_cache.directory}."
    )


def handle_schema() -> None:
    """Print the JSON Schema of suites, for completion in editors."""
    from bench.components.registry import Registry
    from bench.suite.json_schema import build_suite_schema

    print_text(json.dumps(build_suite_schema(Registry()), indent=1))


def _print_summary(results: Results) -> None:
    from bench.report.writers.terminal import format_summary

    print_text(format_summary(results))
    print_text(f"\nReport: {results.folder / 'report.html'}\nTables: {results.folder / 'tables'}")


@contextmanager
def _parse_table_options(
    settings: list[str], header: str | None, **named_options: str | None
) -> Iterator[TableOptions]:
    """Yield the validated options, and add the matching command-line option to errors."""
    from bench.data.options import TableOptions
    from bench.suite.document import parse_settings
    from bench.suite.errors import merge_errors, validate_model

    option_values = parse_settings([*settings, *([f"header={header}"] if header else [])])
    option_values |= {key: value for key, value in named_options.items() if value is not None}
    with merge_errors():
        options = validate_model(TableOptions, option_values)
    try:
        yield options
    except InputError as error:
        key = error.key[0] if error.key else None
        if key not in TableOptions.model_fields or key in option_values:
            raise
        option = f"--{key} VALUE" if key in {*named_options, "header"} else f"--set {key}=VALUE"
        raise InputError(f"{error} (On the command line: {option})") from None

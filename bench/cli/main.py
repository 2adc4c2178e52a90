"""Argument parsing and exit statuses. Commands import lazily, to keep `--help` fast."""

import argparse
import gc
import io
import logging
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from bench.cli import commands
from bench.cli.streams import PrintableFormatter, wrap_broken_pipe
from bench.errors import InputError, RunError
from bench.process_settings import (
    reduce_gc_frequency,
    restart_with_worker_environment,
    validate_address_space,
)
from bench.text import sanitize_text

EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130


def run_program() -> NoReturn:
    """Configure the process, run `main` and exit with its status."""
    in_process_flags = {"--jobs=0", ("--jobs", "0")} & {*sys.argv, *pairwise(sys.argv)}
    if in_process_flags or sys.argv[1:2] in (["check"], ["sample"]):
        restart_with_worker_environment()
    reduce_gc_frequency()
    sys.stdout, sys.stderr = wrap_broken_pipe(sys.stdout), wrap_broken_pipe(sys.stderr)
    status = main()
    gc.freeze()  # Skips the slow garbage collection at interpreter exit.
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A label may be unencodable.
    options = vars(_build_parser().parse_args(arguments))
    logger = logging.getLogger("bench")
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        validate_address_space()
        return EXIT_FAILURE if options.pop("command")(**options) is False else 0
    except InputError as error:
        print(sanitize_text(str(error)), file=sys.stderr)
        return EXIT_INVALID_INPUT
    except RunError as error:
        print(sanitize_text(str(error)), file=sys.stderr)
        return EXIT_FAILURE
    except MemoryError:
        print("Out of memory. Finished work is kept.", file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept: run the same command to resume.", file=sys.stderr)
        return EXIT_INTERRUPTED
    finally:
        logger.removeHandler(handler)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench",
        description="Find out whether data augmentation helps on your table.",
        epilog="Exit status: 0 done; 1 some tasks or checks failed; 2 bad input, nothing run.",
    )
    parser.add_argument(
        "--version",
        action=_VersionAction,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str) -> argparse.ArgumentParser:
        handler = getattr(commands, f"handle_{name}")
        subparser = subparsers.add_parser(name, help=handler.__doc__, description=handler.__doc__)
        subparser.set_defaults(command=handler)
        return subparser

    suite_argument: dict[str, Any] = {
        "metavar": "SUITE",
        "help": "a YAML file, or a shipped suite such as `quick`",
    }
    cache_option: dict[str, Any] = {
        "metavar": "DIR",
        "type": Path,
        "help": "default: results/.cache",
    }
    jobs_option: dict[str, Any] = {
        "metavar": "N",
        "type": int,
        "help": "default: every core; 0: no workers",
    }

    run_parser = add_command("run")
    run_parser.add_argument("suite", **suite_argument)
    run_parser.add_argument("--out", metavar="DIR", type=Path, help="default: results/<name>")
    run_parser.add_argument("--cache", **cache_option)
    run_parser.add_argument("--jobs", **jobs_option)
    run_parser.add_argument(
        "--dry-run", action="store_true", help="check the suite and show the plan"
    )
    _add_set_option(run_parser, "override a suite key, as in cv.folds=3; may be repeated")
    run_parser.add_argument(
        "--only",
        metavar="KIND=LABEL",
        action="append",
        default=[],
        help="run only this dataset, method or classifier; may be repeated",
    )
    run_parser.add_argument(
        "--fail-fast", action="store_true", help="stop at the first failure, with its traceback"
    )
    run_parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    report_parser = add_command("report")
    report_parser.add_argument("directory", metavar="DIR", type=Path)
    report_parser.add_argument(
        "--detail", choices=["standard", "full"], help="default: the suite's report.detail"
    )

    _add_pivot_arguments(add_command("table"))

    init_parser = _add_table_arguments(add_command("init"), target_required=True)
    init_parser.add_argument(
        "-o", "--out", metavar="SUITE", type=Path, help="default: <table>.yaml"
    )

    inspect_parser = _add_table_arguments(add_command("inspect"), target_required=False)
    inspect_parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    predict_parser = add_command("predict")
    predict_parser.add_argument("suite", **suite_argument)
    predict_parser.add_argument("file", metavar="FILE", type=Path, help="the new patients")
    predict_parser.add_argument(
        "--augmenter", metavar="LABEL", default="none", help="default: none"
    )
    predict_parser.add_argument("--classifier", metavar="LABEL", help="where the suite has several")
    predict_parser.add_argument(
        "--id", dest="id_column", metavar="COLUMN", help="a column to copy into the output"
    )
    predict_parser.add_argument(
        "--extrapolate",
        action="store_true",
        help="also score values far outside the training range",
    )
    _add_output_arguments(predict_parser)
    predict_parser.add_argument("--cache", **cache_option)
    predict_parser.add_argument("--jobs", **jobs_option)

    sample_parser = _add_output_arguments(add_command("sample"))
    sample_parser.add_argument("suite", **suite_argument)
    sample_parser.add_argument("--augmenter", metavar="LABEL", required=True)
    sample_parser.add_argument("--rows", metavar="N", type=int, required=True)
    sample_parser.add_argument("--seed", metavar="S", type=int, default=0)

    _add_plugin_option(add_command("list")).add_argument(
        "kind_or_name", metavar="KIND_OR_NAME", nargs="?"
    )

    check_parser = _add_plugin_option(add_command("check"))
    check_parser.add_argument("name", metavar="NAME")
    _add_set_option(check_parser, "a parameter of the augmenter")

    cache_parser = add_command("cache")
    cache_parser.add_argument("action", nargs="?", choices=["size", "clear"], default="size")
    cache_parser.add_argument("--cache", **cache_option)

    add_command("schema")
    return parser


def _add_pivot_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", type=Path)
    for name in ("--rows", "--columns"):
        parser.add_argument(
            name,
            metavar="DIMENSION",
            type=lambda text: text.split(","),
            action="extend",
            required=True,
            help="dataset, method, classifier, metric, class or train_rows; several with commas",
        )
    parser.add_argument(
        "--where",
        metavar="DIMENSION=LEVEL",
        action="append",
        default=[],
        help="keep this level; may be repeated",
    )
    parser.add_argument("--cell", default="mean_sd", help="mean_sd, mean_ci, mean or change")
    parser.add_argument("--digits", metavar="N", type=int)
    parser.add_argument("--percent", action="store_true")
    parser.add_argument("--caption", metavar="TEXT")
    parser.add_argument(
        "--format", dest="output_format", choices=["latex", "markdown", "csv"], default="latex"
    )


def _add_table_arguments(
    parser: argparse.ArgumentParser, target_required: bool
) -> argparse.ArgumentParser:
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--target", metavar="COLUMN", required=target_required)
    parser.add_argument("--positive", metavar="LABEL", help="the class that counts as the event")
    parser.add_argument("--sheet", metavar="NAME")
    parser.add_argument("--header", metavar="LINE", help="the header's line, or `false`")
    return _add_set_option(parser, "any other key of a suite's dataset, as in drop=[id]")


def _add_output_arguments(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("-o", "--out", metavar="FILE.csv", type=Path, required=True)
    parser.add_argument("--dataset", metavar="LABEL", help="where the suite has several")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")
    return parser


def _add_set_option(parser: argparse.ArgumentParser, help_text: str) -> argparse.ArgumentParser:
    parser.add_argument(
        "--set", dest="settings", metavar="KEY=YAML", action="append", default=[], help=help_text
    )
    return parser


def _add_plugin_option(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument(
        "--plugin", dest="plugins", metavar="FILE", type=Path, action="append", default=[]
    )
    return parser


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"augbench {version('augbench')}")
        parser.exit()

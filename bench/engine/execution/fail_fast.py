"""Conversion of the first failure of a run to an exception, for `fail_fast`."""

from typing import NoReturn

from bench.engine.execution.execute import TaskFailure
from bench.engine.planning.graph import ResultKey
from bench.errors import FAIL_FAST_PREFIX, RunError


def raise_failure(failure: TaskFailure, step: str, result_key: ResultKey) -> NoReturn:
    """Raise the original exception of `failure`, or a `RunError` if a worker raised it."""
    dimensions = ", ".join(
        f"{name} {value}" for name, value in result_key._asdict().items() if value not in ("", None)
    )
    location = f"{FAIL_FAST_PREFIX} the {step} step of {dimensions}."
    if failure.exception is None:
        raise RunError(f"{failure.traceback}{location} {failure.message}")
    failure.exception.add_note(location)
    raise failure.exception

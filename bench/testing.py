"""The checks of `bench check`, for a plugin's own tests."""

from bench.components.augmenter import Augmenter
from bench.components.conformance import Finding, example_table, run_checks

__all__ = ["Finding", "check_augmenter", "example_table", "run_checks"]


def check_augmenter(augmenter: Augmenter) -> None:
    """Run the conformance checks on `augmenter`.

    Raises:
        AssertionError: A check failed. The message lists each failure and its remedy.
    """
    __tracebackhide__ = True
    if failures := [result for result in run_checks(augmenter) if not result.passed]:
        details = "".join(f"\n- {result.check}: {result.message}" for result in failures)
        raise AssertionError(f"{type(augmenter).__name__} fails these checks:{details}")

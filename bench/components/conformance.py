"""The conformance checks behind `bench check` and `bench.testing`."""

import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from bench.components import contract
from bench.components.adapters.estimator import EstimatorAdapter, get_source_class
from bench.components.augmenter import Augmenter, Chooser, DecisionRule, Generator, Resampler
from bench.components.contract import ContractError
from bench.components.source_augmenter import LabeledRows, SourceAugmenter, compute_source_weights
from bench.errors import InputError
from bench.tracking import get_top_level_name, is_third_party_path

# All have the same total row count, which limits recompilation in JIT-compiled methods.
DEFAULT_CLASS_SIZES = {"well": 80, "ill": 40}
RARE_CLASS_SIZES = {"well": 115, "ill": 5}
MULTICLASS_SIZES = {"1": 40, "2": 24, "3A": 18, "3B": 14, "4": 12, "5": 12}

VALID_ROWS_CHECK = "columns, types and categories kept; no NaN or infinity"
NONDETERMINISM_MESSAGE = (
    "two runs with one seed differ; take all randomness from the `seed` or `rng` that you are "
    "given, not from np.random's global state or an unseeded generator"
)


@dataclass(frozen=True)
class Finding:
    """The result of one conformance check."""

    check: str
    passed: bool
    message: str = ""
    """The remedy. Empty if the check passed, unless it was inconclusive."""


def run_checks(augmenter: Augmenter) -> list[Finding]:
    """Run the conformance checks for the type of `augmenter` and return their results.

    If the first check fails, the others are skipped, because they depend on it.
    """
    checks_class = next(
        (
            checks_class
            for base, checks_class in _CHECKS_BY_BASE_CLASS.items()
            if isinstance(augmenter, base)
        ),
        None,
    )
    if checks_class is None:
        raise InputError(f"{augmenter!r} must be an instance of bench.Generator or bench.Resampler")
    results = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for name, check in checks_class(augmenter).get_checks().items():
            results.append(_run_check(name, check, augmenter))
            if not results[0].passed:
                break
    return results


def example_table(sizes: dict[str, int] = DEFAULT_CLASS_SIZES) -> tuple[pd.DataFrame, pd.Series]:
    """Return synthetic training data `X, y` with overlapping classes, as an augmenter receives it.

    Args:
        sizes: The row count per class label.
    """
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), list(sizes.values())))
    X = pd.DataFrame(
        {
            "age": rng.normal(55 + 6 * codes, 10).round(),
            "sex": pd.Categorical(rng.choice(["female", "male"], len(codes))),
            "creatinine (mg/dL)": rng.lognormal(0.2 * codes, 0.4).round(2),
            "grade": pd.Categorical(rng.choice(["0", "1", "2"], len(codes), p=[0.6, 0.3, 0.1])),
            "dose": 5.0,
        }
    )
    return X, pd.Series(np.array(list(sizes))[codes], dtype=object)


def _run_check(name: str, check: Callable[[], object], augmenter: Augmenter) -> Finding:
    try:
        note = check()
    except ContractError as error:
        return Finding(name, False, str(error))
    except (Exception, SystemExit) as error:
        location = _locate_error(error, augmenter)
        return Finding(name, False, f"handle the {type(error).__name__} at {location}: {error}")
    return Finding(name, True, note if isinstance(note, str) else "")


def _locate_error(error: BaseException, augmenter: Augmenter) -> str:
    """Return "file:line" of the innermost frame in the plugin's code, else of the innermost."""
    source = augmenter.source if isinstance(augmenter, EstimatorAdapter) else augmenter
    plugin_package = get_top_level_name(get_source_class(source).__module__)
    locations = []
    plugin_locations = []
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        path = frame.f_code.co_filename
        package = get_top_level_name(frame.f_globals.get("__name__", ""))
        locations.append(f"{Path(path).name}:{line_number}")
        if package == plugin_package or (Path(path).is_file() and is_third_party_path(path)):
            plugin_locations.append(locations[-1])
    return (plugin_locations or locations)[-1]


def _require_condition(condition: object, message: str) -> None:
    if not condition:
        raise ContractError(message)


class _RowChecks:
    """The checks common to generators and resamplers."""

    def __init__(self, augmenter: Any) -> None:
        self.augmenter = augmenter
        self.first_inputs: tuple = ()

    def generate_rows(self, sizes: dict[str, int], seed: int) -> pd.DataFrame:
        """Return the labeled rows that the augmenter produces for classes of these `sizes`."""
        raise NotImplementedError

    def get_checks(self) -> dict[str, Callable[[], object]]:
        return {
            VALID_ROWS_CHECK: lambda: self.reference_rows,
            "input left unchanged": self.check_input_unchanged,
            "same seed, same rows": lambda: _require_condition(
                self.reference_rows.equals(self.generate_rows(DEFAULT_CLASS_SIZES, 0)),
                NONDETERMINISM_MESSAGE,
            ),
            "a class of five rows": lambda: self.generate_rows(RARE_CLASS_SIZES, 0),
            "six classes": lambda: self.generate_rows(MULTICLASS_SIZES, 0),
        }

    @cached_property
    def reference_rows(self) -> pd.DataFrame:
        return self.generate_rows(DEFAULT_CLASS_SIZES, 0)

    def create_spy(self, method_name: str) -> Any:
        """Return a proxy of the augmenter that stores the arguments of the first call."""

        def record_call(X: pd.DataFrame, y: pd.Series, seed: int) -> Any:
            self.first_inputs = self.first_inputs or (X, y)
            return getattr(self.augmenter, method_name)(X, y, seed)

        return SimpleNamespace(**{method_name: record_call})

    def check_declared_randomness(self, rows_differ: bool, parameter_name: str, remedy: str) -> str:
        """Check that the effect of a different seed agrees with `uses_randomness`."""
        uses_randomness = self.augmenter.uses_randomness
        _require_condition(
            rows_differ or not uses_randomness,
            f"another `{parameter_name}` gave the same rows; {remedy}, not a fixed seed. "
            "If it has no randomness, set `uses_randomness = False`",
        )
        _require_condition(
            not rows_differ or uses_randomness is not False,
            f"another `{parameter_name}` gave other rows, though it sets `uses_randomness = False`",
        )
        if uses_randomness is None and not rows_differ:
            return f"it ignores `{parameter_name}`; set `uses_randomness` to say whether it should"
        return ""

    def check_input_unchanged(self) -> None:
        for name, actual, expected in zip("Xy", self.first_inputs, example_table(), strict=True):
            _require_condition(
                actual.equals(expected), f"it changes {name} in place; work on {name}.copy()"
            )


class _GeneratorChecks(_RowChecks):
    sampler: Any = None

    def get_checks(self) -> dict[str, Callable[[], object]]:
        return super().get_checks() | {
            "counts as asked": self.check_row_counts,
            "rows of the class asked for": self.check_uses_label,
            "other seed, other rows": self.check_uses_rng,
            "sampler can be cached": self.check_picklable,
        }

    def generate_rows(self, sizes: dict[str, int], seed: int) -> pd.DataFrame:
        sampler = contract.fit_generator(self.create_spy("fit"), *example_table(sizes), seed)
        self.sampler = self.sampler or sampler
        return self.draw_rows(sampler, seed, sizes)

    def draw_rows(
        self, sampler: Any, seed: int, sizes: dict[str, int] = DEFAULT_CLASS_SIZES
    ) -> pd.DataFrame:
        template, _ = example_table(sizes)
        # `check_row_counts` covers the counts for the default class sizes.
        exact_counts = self.augmenter.exact_counts and sizes != DEFAULT_CLASS_SIZES
        X, y = contract.draw_rows(sampler, dict.fromkeys(sizes, 12), template, seed, exact_counts)
        return X.assign(label=y)

    def check_row_counts(self) -> None:
        template, _ = example_table()
        requested_counts = {"well": 1, "ill": 150}
        X, _ = contract.draw_rows(
            self.sampler, requested_counts, template, 0, self.augmenter.exact_counts
        )
        _require_condition(len(X), "sample() returned no rows at all; return n new rows")

    def check_uses_rng(self) -> str:
        _require_condition(
            self.reference_rows.equals(self.draw_rows(self.sampler, 0)),
            "a second call with an equal `rng` gave other rows, so results would depend on the "
            "order of the amounts; in sample(), draw from `rng` alone and keep no state",
        )
        rows_differ = not self.reference_rows.equals(self.draw_rows(self.sampler, 1))
        return self.check_declared_randomness(rows_differ, "rng", "draw from `rng`")

    def check_uses_label(self) -> str:
        """Check that the rows depend on `label`, which holds even for a barely trained model."""
        well_rows, ill_rows = (
            contract.draw_rows(
                self.sampler, {label: 60}, example_table()[0], 0, exact_counts=False
            )[0]
            for label in DEFAULT_CLASS_SIZES
        )
        _require_condition(
            not well_rows.equals(ill_rows),
            "sample() gave the same rows for both classes, so they would teach a classifier "
            "nothing but noise; make rows of the class `label`",
        )
        if ill_rows["age"].mean() <= well_rows["age"].mean():
            return "its ill rows are no older than its well ones, though the real ones are"
        return ""

    def check_picklable(self) -> None:
        try:
            unpickled_sampler = cloudpickle.loads(cloudpickle.dumps(self.sampler))
        except Exception as error:
            raise ContractError(
                f"cloudpickle cannot store sample() ({error}); let it hold no open file, lock, "
                "connection or Python generator"
            ) from error
        _require_condition(
            self.draw_rows(unpickled_sampler, 0).equals(self.draw_rows(self.sampler, 0)),
            "sample() gives other rows once pickled; keep all fitted state in the function, and "
            "draw from `rng` alone",
        )


class _ResamplerChecks(_RowChecks):
    def get_checks(self) -> dict[str, Callable[[], object]]:
        return super().get_checks() | {"other seed, other rows": self.check_uses_seed}

    def generate_rows(self, sizes: dict[str, int], seed: int) -> pd.DataFrame:
        X, y, weights = contract.run_resampler(
            self.create_spy("resample"), *example_table(sizes), seed
        )
        _require_condition(
            y.nunique() > 1, "resample() left fewer than two classes; keep rows of each"
        )
        return X.assign(label=y, weight=1.0 if weights is None else weights)

    def check_uses_seed(self) -> str:
        rows_differ = not self.reference_rows.equals(self.generate_rows(DEFAULT_CLASS_SIZES, 1))
        return self.check_declared_randomness(
            rows_differ, "seed", "use np.random.default_rng(seed)"
        )


class _SourceChecks:
    def __init__(self, augmenter: SourceAugmenter) -> None:
        self.augmenter = augmenter

    def get_checks(self) -> dict[str, Callable[[], object]]:
        return {
            "one weight for each source row": lambda: self.compute_weights(DEFAULT_CLASS_SIZES),
            "same seed, same weights": lambda: _require_condition(
                np.array_equal(
                    self.compute_weights(DEFAULT_CLASS_SIZES),
                    self.compute_weights(DEFAULT_CLASS_SIZES),
                ),
                NONDETERMINISM_MESSAGE,
            ),
            "a class of five rows": lambda: self.compute_weights(RARE_CLASS_SIZES),
            "six classes": lambda: self.compute_weights(MULTICLASS_SIZES),
        }

    def compute_weights(self, sizes: dict[str, int]) -> np.ndarray:
        source_sizes = {label: 2 * size for label, size in sizes.items()}
        local, source = (
            LabeledRows(X, y, np.arange(len(y)))
            for X, y in map(example_table, (sizes, source_sizes))
        )
        return compute_source_weights(self.augmenter, local, source, 0)


class _RuleChecks:
    def __init__(self, rule: Any) -> None:
        self.rule = rule

    def get_checks(self) -> dict[str, Callable[[], object]]:
        return {
            "one class code for each row": lambda: self.predict_labels(DEFAULT_CLASS_SIZES),
            "same scores, same labels": lambda: _require_condition(
                np.array_equal(
                    self.predict_labels(DEFAULT_CLASS_SIZES),
                    self.predict_labels(DEFAULT_CLASS_SIZES),
                ),
                "two fits on the same scores disagree; use no unseeded randomness",
            ),
            "decision scores": lambda: self.predict_labels(
                DEFAULT_CLASS_SIZES, has_probabilities=False
            ),
            "a class of five rows": lambda: self.predict_labels(RARE_CLASS_SIZES),
            "six classes": lambda: self.predict_labels(MULTICLASS_SIZES),
        }

    def predict_labels(self, sizes: dict[str, int], has_probabilities: bool = True) -> np.ndarray:
        class_count = len(sizes)
        y = np.repeat(np.arange(class_count), list(sizes.values()))
        scores = np.random.default_rng(0).normal(np.eye(class_count)[y])
        scores -= scores.mean(axis=1, keepdims=True)
        if has_probabilities:
            scores = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        input_scores = scores.copy()
        predict_codes = self.rule.fit(
            y.copy(), input_scores, has_probabilities, 1 if class_count == 2 else None
        )
        _require_condition(
            callable(predict_codes), "fit() must return a function from scores to class codes"
        )
        labels = np.asarray(predict_codes(input_scores[::2]))
        _require_condition(
            labels.shape == y[::2].shape and np.isin(labels, np.arange(class_count)).all(),
            f"the rule must return one class code, from 0 to {class_count - 1}, for each row",
        )
        _require_condition(
            np.array_equal(input_scores, scores), "it changes the scores in place; work on a copy"
        )
        return labels


class _ChooserChecks:
    def __init__(self, chooser: Any) -> None:
        self.chooser = chooser

    def get_checks(self) -> dict[str, Callable[[], object]]:
        signed_scores = np.random.default_rng(0).random((8, 3))
        scores_with_failure = np.where(np.arange(8)[:, None] == 1, np.nan, signed_scores)
        return {
            "chooses a method": lambda: self.choose_method(signed_scores),
            "same scores, same method": lambda: _require_condition(
                len({self.choose_method(signed_scores) for _ in range(10)}) == 1,
                "the same scores gave different methods; use no unseeded randomness",
            ),
            "passes over a failed method": lambda: _require_condition(
                self.choose_method(scores_with_failure) != 1,
                "it chose a method whose scores are all NaN, as np.argmax does; leave those out",
            ),
        }

    def choose_method(self, signed_scores: np.ndarray) -> int:
        method_index = self.chooser.choose(signed_scores.copy())
        _require_condition(
            isinstance(method_index, int | np.integer) and 0 <= method_index < len(signed_scores),
            f"choose() must return a row index of the scores, not {method_index!r}",
        )
        return int(method_index)


_CHECKS_BY_BASE_CLASS: dict[type, Any] = {
    Generator: _GeneratorChecks,
    Resampler: _ResamplerChecks,
    SourceAugmenter: _SourceChecks,
    DecisionRule: _RuleChecks,
    Chooser: _ChooserChecks,
}

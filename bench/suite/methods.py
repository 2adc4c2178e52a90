"""Expansion of an `augmenters` entry into one method per amount and swept value."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

from bench.components.adapters.estimator import get_source_class, get_source_name
from bench.components.amounts import AMOUNT_UNITS, Amount
from bench.components.augmenter import Chooser, DecisionRule, Generator
from bench.errors import ErrorPath, InputError, format_suggestion
from bench.suite.components import ComponentLoader
from bench.suite.errors import ErrorCollector, add_error_path, validate_model
from bench.suite.experiment import AugmentationStep, MethodCandidate, MethodSpec
from bench.suite.grid import expand_grid, validate_grid_size
from bench.suite.models import AugmenterEntry
from bench.text import format_method_name


def build_methods(entry: AugmenterEntry, loader: ComponentLoader) -> list[MethodSpec]:
    """Return the methods that `entry` expands to."""
    return _expand_chain(entry, loader) if entry.chain else list(_expand_entry(entry, loader))


def add_tuned_suffix(method: MethodSpec, untuned_labels: set[str]) -> MethodSpec:
    """Append " tuned" to a tuned method's default label if an untuned method has the same one."""
    has_conflict = (
        method.tuning_grid and not method.has_custom_label and method.label in untuned_labels
    )
    return replace(method, label=f"{method.label} tuned") if has_conflict else method


def has_label_conflict(first: MethodSpec, second: MethodSpec) -> bool:
    """Return whether two methods share a label without being one method at different amounts."""

    def get_identity(method: MethodSpec) -> Any:
        augmenter_identity = type(method.augmenter), {**dict(method.augmenter), "balance": None}
        return augmenter_identity, method.tuning_grid, method.steps[1:]

    return first.label == second.label and (
        first.amount == second.amount or get_identity(first) != get_identity(second)
    )


def list_method_names(method: MethodSpec) -> list[str]:
    """Return the spellings of `method` with its amount, such as "smote ratio=1"."""
    amount = method.amount_text
    return [
        str(method),
        f"{method.label} {amount.removesuffix('.0')}".rstrip(),
        format_method_name(method.label, amount),
    ]


def find_method(methods: list[MethodSpec], name: str) -> MethodSpec:
    """Return the method that `name` identifies, by its label and optionally its amount.

    Raises:
        InputError: No method matches, or several do.
    """
    matches = [method for method in methods if name in list_method_names(method)]
    matches = matches or [method for method in methods if method.label == name]
    if not matches and name == "none":
        return methods[0]
    if not matches:
        names = [*(method.label for method in methods), *map(str, methods)]
        hint = format_suggestion(name, names) or f" There are: {', '.join(map(str, methods))}."
        raise InputError(f"the suite has no method {name!r}.{hint}")
    if len(matches) > 1:
        raise InputError(f"{name!r} has several amounts. Name one, as in {str(matches[0])!r}.")
    return matches[0]


def _expand_entry(entry: AugmenterEntry, loader: ComponentLoader) -> Iterator[MethodSpec]:
    """Yield the methods of an entry that is not a chain."""
    source = loader.resolve_source("augmenter", entry.use)
    amounts: list[Amount | None]
    amounts = [Amount(unit, value) for unit in AMOUNT_UNITS for value in getattr(entry, unit)]
    # A plugin may have a parameter of its own called `rows`.
    fields = getattr(get_source_class(source), "model_fields", {})
    units = [unit for unit in AMOUNT_UNITS if unit == "balance" or unit not in fields]
    if swept_units := [unit for unit in units if unit in entry.sweep]:
        message = f"`{swept_units[0]}` cannot be swept. Set it to a list in the entry itself."
        raise InputError(message, ("sweep", swept_units[0]))
    tuned_units = [unit for unit in units if unit in entry.tune]
    if len(tuned_units) + bool(amounts) > 1:
        raise InputError(
            f"`tune.{tuned_units[0]}` conflicts with another amount. Keep one.",
            ("tune", tuned_units[0]),
        )

    def build_candidate_step(settings: dict[str, Any], amount: Amount | None) -> AugmentationStep:
        with _locate_parameter_errors(entry):
            for unit in tuned_units:
                validated_entry = validate_model(
                    AugmenterEntry, {"use": source, unit: settings.pop(unit)}
                )
                amount = Amount(unit, getattr(validated_entry, unit)[0])
            return _build_step(source, entry.params | settings, amount, loader)

    with add_error_path("sweep"):
        sweep_combinations = expand_grid(entry.sweep)
    with add_error_path("tune"):
        tuning_combinations = expand_grid(entry.tune)
    for swept_params, amount in product(sweep_combinations, amounts or [None]):
        candidates = [
            MethodCandidate(
                (build_candidate_step(swept_params | tuned_params, amount),), tuned_params
            )
            for tuned_params in tuning_combinations
        ]
        first_step = candidates[0].steps[0]
        if entry.tune and isinstance(first_step.augmenter, DecisionRule | Chooser):
            message = f"{get_source_name(source)} changes no training rows, so it cannot be tuned."
            raise InputError(message, ("tune",))
        swept_settings = [f"{name}={_format_value(value)}" for name, value in swept_params.items()]
        name_suffix = ", ".join([*swept_settings, *(["tuned"] if entry.tune else [])]).replace(
            "=", " = "
        )
        yield MethodSpec(
            label=" ".join([entry.label or get_source_name(source), *swept_settings]),
            candidates=candidates,
            amount=first_step.amount
            if len({candidate.steps[0].amount for candidate in candidates}) == 1
            else None,
            tuning_grid=entry.tune,
            step_short_names=[
                first_step.augmenter.get_display_name()
                + (f" ({name_suffix})" if name_suffix else "")
            ],
            has_custom_label=entry.label is not None,
            swept_settings=swept_settings,
        )


def _build_step(
    source: Any, params: dict[str, Any], amount: Amount | None, loader: ComponentLoader
) -> AugmentationStep:
    augmenter = loader.build_component("augmenter", source, params)
    if isinstance(augmenter, Generator):
        return AugmentationStep(augmenter, amount or Amount("balance", 1.0))
    has_balance_field = "balance" in type(augmenter).model_fields
    if amount is None:
        default_balance = augmenter.balance if has_balance_field else None
        return AugmentationStep(
            augmenter,
            None if default_balance is None else Amount("balance", float(default_balance)),
        )
    if amount.unit != "balance" or not has_balance_field:
        accepted_amounts = "only `balance`" if has_balance_field else "no amount"
        message = (
            f"{get_source_name(source)} takes {accepted_amounts}, so `{amount.unit}` cannot apply."
        )
        raise InputError(message, (amount.unit,))
    with add_error_path("balance"):
        return AugmentationStep(
            loader.build_component("augmenter", source, params, amount.value), amount
        )


def _expand_chain(entry: AugmenterEntry, loader: ComponentLoader) -> list[MethodSpec]:
    """Return one method for each combination of the methods of the chain's steps."""
    if len(entry.chain) < 2:
        raise InputError("a chain needs two or more steps.", ("chain",))
    methods_by_step = []
    for index, step_entry in enumerate(entry.chain):
        with add_error_path("chain", index):
            if step_entry.chain:
                raise InputError("chains cannot be nested. List all the steps in one.")
            methods_by_step.append(list(_expand_entry(step_entry, loader)))
            _validate_chain_step(methods_by_step[-1], index, len(entry.chain))
    validate_grid_size(math.prod(map(len, methods_by_step)))
    return [_join_steps(step_methods, entry.label) for step_methods in product(*methods_by_step)]


def _validate_chain_step(methods: list[MethodSpec], index: int, step_count: int) -> None:
    name = get_source_name(methods[0].augmenter)
    if isinstance(methods[0].augmenter, Chooser):
        raise InputError(f"{name} chooses among whole methods, so it cannot be a step.")
    if methods[0].decision_rule and index < step_count - 1:
        raise InputError(f"{name} acts on the fitted classifier, so it must be the last step.")
    if index and len({method.amount for method in methods}) > 1:
        raise InputError("only the first step may list several amounts. Write a chain for each.")


def _join_steps(step_methods: tuple[MethodSpec, ...], label: str | None) -> MethodSpec:
    """Combine one method per step into a chain, whose amount is that of its first step."""
    names = [method.label for method in step_methods]
    names = [
        f"{name} {index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)
    ]

    def prefix_step_names(settings: list[dict[str, Any]]) -> dict[str, Any]:
        pairs = zip(names, settings, strict=True)
        return {
            f"{name}.{key}": value
            for name, step_settings in pairs
            for key, value in step_settings.items()
        }

    validate_grid_size(math.prod(len(method.candidates) for method in step_methods))
    swept_settings = [value for method in step_methods for value in method.swept_settings]
    return MethodSpec(
        label=" ".join([label, *swept_settings])
        if label
        else " + ".join(method.label for method in step_methods),
        candidates=[
            MethodCandidate(
                tuple(candidate.steps[0] for candidate in step_candidates),
                prefix_step_names([candidate.tuned_params for candidate in step_candidates]),
            )
            for step_candidates in product(*(method.candidates for method in step_methods))
        ],
        amount=step_methods[0].amount,
        tuning_grid=prefix_step_names([method.tuning_grid for method in step_methods]),
        step_short_names=[
            method.label if method.has_custom_label else method.step_short_names[0]
            for method in step_methods
        ],
        has_custom_label=label is not None,
        swept_settings=swept_settings,
    )


@contextmanager
def _locate_parameter_errors(entry: AugmenterEntry) -> Iterator[None]:
    """Prefix the path of each parameter error with the entry key that sets the parameter."""
    paths_by_parameter: dict[Any, ErrorPath] = {
        unit: () for unit in AMOUNT_UNITS if getattr(entry, unit)
    } | {name: (key,) for key in ("params", "sweep", "tune") for name in getattr(entry, key)}
    collector = ErrorCollector()
    with collector.collect_errors():
        yield
    for error in collector.errors:
        error.key = (*paths_by_parameter.get(next(iter(error.key), None), ("params",)), *error.key)
    collector.raise_errors()


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=repr)

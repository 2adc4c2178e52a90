"""Generation of the commented, runnable suite that `bench init` writes."""

import json
import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bench.cli.output import print_text
from bench.data.diagnostics import DataError
from bench.data.loading import LoadResult
from bench.data.options import DEFAULT_FOLD_COUNT, TableOptions
from bench.data.parsing.names import format_quoted_list
from bench.data.tabular_data import TabularData
from bench.designs.splits import count_class_units
from bench.metrics.registry import suggest_default_metrics
from bench.text import format_list

LARGE_TABLE_ROWS = 20_000
MIN_BALANCED_RATIO = 0.8
MAX_ADDED_ROWS = 50_000
MIN_INDICATOR_MISSING_FRACTION = 0.2
MIN_FOLD_COUNT = 2
_PLAIN_SCALAR_PATTERN = re.compile(
    r"(?!(true|false|null|yes|no|on|off|y|n)$)[a-z_][\w./-]*", re.I | re.ASCII
)


AnswerPrompt = Callable[[DataError], dict[str, Any]]
"""A function that returns one of an error's `answers`, or no keys to leave the question open."""


def build_starter_suite(
    table_path: Path, suite_path: Path, options: TableOptions, prompt: AnswerPrompt | None = None
) -> tuple[str, list[DataError]]:
    """Build a suite for `table_path`, with paths relative to `suite_path`.

    Returns:
        The YAML text, and the data errors that it leaves open. They stop a run.
    """
    load_result, comments = _load_with_fixes(table_path, options, prompt)
    open_errors = load_result.diagnostics.errors
    load_result.diagnostics.errors = []
    table = load_result.to_tabular_data()
    sections = [
        [
            *_format_comment(f"Does augmentation help to predict {table.target}? To find out:"),
            *_format_comment(f"bench run {suite_path.name}", bullet="  "),
        ],
        _format_dataset_section(load_result, table, table_path, suite_path, comments)
        + _format_open_errors(open_errors),
        _format_preprocess_section(table),
        _format_augmenters_section(table),
        ["# Curves are drawn for the first.", "classifiers:", "  - logistic", "  - lightgbm"],
        _format_metrics_section(table),
        _format_cv_section(table),
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n", open_errors


def prompt_for_answer(data_error: DataError) -> dict[str, Any]:
    """Ask on the terminal which answer applies; an empty reply leaves the question open."""
    answers = {str(number): answer for number, answer in enumerate(data_error.answers, 1)}
    print_text(f"\n{data_error.message}")
    for number, answer in answers.items():
        print_text(f"  {number}. {_format_keys(answer)}")
    with suppress(EOFError):
        while reply := input(f"Choose {' or '.join(answers)}, or Enter to decide later: ").strip():
            if reply in answers:
                return answers[reply]
    return {}


def _load_with_fixes(
    path: Path, options: TableOptions, prompt: AnswerPrompt | None
) -> tuple[LoadResult, dict[str, list[str]]]:
    """Load a table repeatedly, applying the conclusive fixes and then one answer at a time.

    Returns:
        The load result, and the comments that explain each changed key.
    """
    settings = options.model_dump(exclude_defaults=True)
    comments: dict[str, list[str]] = defaultdict(list)
    asked_questions = set()

    def apply_fix(data_error: DataError, fix: dict[str, Any]) -> None:
        nonlocal settings
        for key, value in fix.items():
            # `classes` selects rows, so a merge would undo an exclusion.
            current_value = None if key == "classes" else settings.get(key)
            settings = settings | {key: _merge_setting(current_value, value)}
            comments[key].append(data_error.fix_comment)

    while True:
        load_result = LoadResult(path, TableOptions(**settings))
        errors = load_result.diagnostics.errors
        if not any(data_error.suggested_fix for data_error in errors):
            _check_smallest_classes(load_result)
        previous_settings = settings
        for data_error in errors:
            apply_fix(data_error, data_error.suggested_fix)
        for data_error in errors:
            is_new_question = data_error.answers and data_error.fix_comment not in asked_questions
            if prompt and is_new_question and settings == previous_settings:
                asked_questions.add(data_error.fix_comment)
                apply_fix(data_error, prompt(data_error))
        if settings == previous_settings:
            return load_result, comments


def _check_smallest_classes(load_result: LoadResult) -> None:
    """Record a question if a class is too small for any cross-validation."""
    if (labels := load_result.labels) is None or load_result.options.test:
        return
    unit_counts = count_class_units(labels.codes.astype(np.int64), load_result.grouping.groups)
    if (is_too_small := unit_counts < MIN_FOLD_COUNT).any():
        problem = f"fewer than {MIN_FOLD_COUNT} rows or groups, so it cannot be cross-validated"
        load_result.diagnostics.add_question(
            f"class {format_quoted_list(labels.categories[is_too_small])} has {problem}. List the "
            "other classes under `classes`, or merge it into one with `recode`.",
            f"A class has {problem}. Exclude it, or merge it into another with `recode`.",
            {"classes": list(labels.categories[~is_too_small])},
        )


def _format_open_errors(open_errors: list[DataError]) -> list[str]:
    """Format each error as a comment, without its message, which may contain cell values."""
    if not open_errors:
        return []
    lines = ["    #"]
    lines += _format_comment(
        "Open questions. `bench run` stops and prints the details until each has an answer. "
        "Uncomment an answer, or merge it into the same key above.",
        4,
    )
    for data_error in open_errors:
        comment = data_error.fix_comment or f"The data has an error at `{data_error.key[0]}`."
        lines += _format_comment(comment, 4, bullet="- ")
        lines += [f"    # {_format_keys(answer)}" for answer in data_error.answers]
    return lines


def _format_keys(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {_format_yaml(value)}" for key, value in settings.items())


def _merge_setting(current_value: Any, suggested_value: Any) -> Any:
    if isinstance(suggested_value, list):
        current_value = (
            current_value
            if isinstance(current_value, list)
            else [current_value]
            if current_value
            else []
        )
        return current_value + [item for item in suggested_value if item not in current_value]
    if isinstance(suggested_value, dict):
        current_value = (
            {"*": current_value} if isinstance(current_value, list) else current_value or {}
        )
        return current_value | {
            key: _merge_setting(current_value.get(key), value)
            for key, value in suggested_value.items()
        }
    return suggested_value


def _format_dataset_section(
    load_result: LoadResult,
    table: TabularData,
    path: Path,
    suite_path: Path,
    comments: dict[str, list[str]],
) -> list[str]:
    settings = load_result.options.model_dump(exclude_defaults=True)
    settings |= {"target": table.target, "positive": table.positive}
    if isinstance(group := settings.get("group"), list) and len(group) == 1:
        settings["group"] = group[0]
    if identifiers := [
        column.name for column in load_result.schema.get_columns_by_role("identifier")
    ]:
        settings["drop"] = _merge_setting(settings.get("drop"), identifiers)
        comments["drop"].append(f"Identifiers: {format_list(identifiers)}.")
    if table.validation and table.validation.path:
        settings["test"]["path"] = _to_relative_path(table.validation.path, suite_path)

    # The label of a single row may be free text.
    class_counts = {label: count for label, count in table.class_counts.items() if count > 1}
    class_text = ", ".join(f"{label} ({count:,})" for label, count in class_counts.items())
    lines = ["datasets:", f"  - path: {_format_yaml(_to_relative_path(path, suite_path))}"]
    lines += _format_comment(
        f"{len(table.y):,} rows, {table.X.shape[1]} features. Classes: {class_text}.", 4
    )
    for key in TableOptions.model_fields:
        if settings.get(key) is not None:
            lines += [
                line for text in dict.fromkeys(comments[key]) for line in _format_comment(text, 4)
            ]
            lines.append(f"    {key}: {_format_yaml(settings[key])}")
    if len(class_counts) > 2 and not table.ordered:
        lines += _format_comment(
            "If the classes have an order, put these from lowest to highest:", 4
        )
        lines.append(f"    # order: {_format_yaml(sorted(class_counts))}")
    exclusion_notes = [f"Excluded {exclusion}." for exclusion in table.exclusions]
    remarks = {"Check before you run": table.warnings, "Assumed": (*exclusion_notes, *table.notes)}
    for title, texts in remarks.items():
        if texts:
            lines += ["    #", f"    # {title}:"]
            lines += [line for text in texts for line in _format_comment(text, 4, bullet="- ")]
    return lines


def _format_preprocess_section(table: TabularData) -> list[str]:
    fractions = table.X.isna().mean()
    if not (sparse_columns := list(fractions.index[fractions >= MIN_INDICATOR_MISSING_FRACTION])):
        return []
    explanation = (
        f"Values are often missing in {format_list(sparse_columns)}. "
        f"Missingness can itself predict "
        "the outcome, so missing-value indicators are added."
    )
    return [*_format_comment(explanation), "preprocess: {indicators: true}"]


def _format_metrics_section(table: TabularData) -> list[str]:
    metrics = suggest_default_metrics(table.class_counts, table.positive)
    return ["# The first is the primary metric.", f"metrics: {_format_yaml(metrics)}"]


def _format_augmenters_section(table: TabularData) -> list[str]:
    class_counts = np.array(list(table.class_counts.values()))
    lines = ["# Each is compared with no augmentation, which always runs.", "augmenters:"]
    controls = ["class_weight", "tuned_threshold"]
    # Threshold tuning uses inner folds, which also need rows of every class.
    if count_class_units(table.y, table.groups).min() < DEFAULT_FOLD_COUNT:
        controls.pop()
    lines += ["  # Cheap controls, which add no rows.", *(f"  - {name}" for name in controls)]

    shortfall = (class_counts.max() - class_counts).sum()
    if class_counts.min() >= MIN_BALANCED_RATIO * class_counts.max():
        explanation = (
            "The classes are balanced already, so these add rows in their real proportions."
        )
        amount = (
            "ratio: [1.0]"
            if class_counts.sum() <= LARGE_TABLE_ROWS
            else f"rows: [{LARGE_TABLE_ROWS}]"
        )
    elif shortfall > MAX_ADDED_ROWS:
        fraction = _choose_balance_fraction(class_counts)
        explanation = (
            f"Full balance would add {shortfall:,} rows, so small classes are raised part way."
        )
        amount = f"balance: [{fraction:g}]"
    else:
        explanation = (
            "These raise every class to the size of the largest. `rows` and `ratio` also work."
        )
        amount = "balance: [1.0]"
    lines += _format_comment(explanation, 2)
    for name, description in (
        ("random_over", "copies of real rows"),
        ("smote", "rows between neighbouring real ones"),
        ("diffusion", "rows from a neural generator"),
    ):
        lines += [f"  - use: {name}  # {description}", f"    {amount}"]
    lines.append("  - distil  # new rows, labelled by a stronger model")
    return lines


def _choose_balance_fraction(class_counts: np.ndarray) -> float:
    """Return the largest `balance` value that adds some rows but at most `MAX_ADDED_ROWS`."""
    fractions = [
        fraction
        for fraction in (1, 0.75, 0.5, 0.25, 0.1)
        if fraction * class_counts.max() > class_counts.min()
    ]
    added_row_counts = {
        fraction: np.maximum(fraction * class_counts.max() - class_counts, 0).sum()
        for fraction in fractions
    }
    return next(
        (fraction for fraction in fractions if added_row_counts[fraction] <= MAX_ADDED_ROWS),
        fractions[-1],
    )


def _format_cv_section(table: TabularData) -> list[str]:
    if table.validation:
        return ["# Each seed fits every model again.", "cv: {seeds: [0, 1, 2]}"]
    class_counts = count_class_units(table.y, table.groups)
    # A smaller class is an open question.
    class_counts = np.where(class_counts < MIN_FOLD_COUNT, DEFAULT_FOLD_COUNT, class_counts)
    fold_count = int(min(class_counts.min(), DEFAULT_FOLD_COUNT))
    seeds = [0] if len(table.y) > LARGE_TABLE_ROWS else [0, 1, 2]
    explanation = "Each seed is one repeat of cross-validation."
    if len(seeds) == 1:
        explanation += " One is enough for a table this large."
    if fold_count < DEFAULT_FOLD_COUNT:
        unit = "rows" if table.groups is None else "groups"
        explanation += (
            f" Class {table.classes[class_counts.argmin()]} has only {fold_count} {unit}."
        )
    return [*_format_comment(explanation), f"cv: {{folds: {fold_count}, seeds: {seeds}}}"]


def _to_relative_path(table_path: Path, suite_path: Path) -> str:
    resolved_path = table_path.parent.resolve() / table_path.name
    try:
        return Path(os.path.relpath(resolved_path, suite_path.resolve().parent)).as_posix()
    except ValueError:  # another drive, on Windows
        return resolved_path.as_posix()


def _format_yaml(value: Any) -> str:
    """Format `value` as one line of YAML, in which JSON strings are valid."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{_format_yaml(key)}: {_format_yaml(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_format_yaml, value)) + "]"
    if isinstance(value, str) and (
        _PLAIN_SCALAR_PATTERN.fullmatch(value) or re.fullmatch("0|[1-9][0-9]{0,8}", value)
    ):
        return value
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and "\\" in value and value.isprintable():
        return "'" + value.replace("'", "''") + "'"  # Avoids escapes in regular expressions.
    return "".join(
        character if character.isprintable() else f"\\U{ord(character):08x}" for character in text
    )


def _format_comment(text: str, indent: int = 0, bullet: str = "") -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    prefix = " " * indent + "# "
    return textwrap.wrap(
        printable,
        100,
        initial_indent=prefix + bullet,
        subsequent_indent=prefix + " " * len(bullet),
        break_on_hyphens=False,
    )

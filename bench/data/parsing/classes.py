"""Ordering of the target's classes, independent of their spelling."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bench.data.diagnostics import DataDiagnostics
from bench.data.limits import MAX_CLASSES
from bench.data.options import TableOptions
from bench.data.parsing.levels import match_levels
from bench.data.parsing.names import format_quoted_list, resolve_name
from bench.data.parsing.vocabulary import BINARY_LABEL_PAIRS
from bench.data.schema import ColumnSchema
from bench.errors import InputError


def resolve_classes(
    labels: pd.Categorical,
    column: ColumnSchema,
    options: TableOptions,
    diagnostics: DataDiagnostics,
) -> tuple[list[str], str | None]:
    """Return the observed classes in order, and the positive class of a binary target.

    The positive class is second. It is None if the target is multiclass or it cannot be determined.
    """
    codes = pd.unique(labels.codes)
    class_counts = np.bincount(labels.codes)
    classes = list(labels.categories[codes[np.argsort(-class_counts[codes], kind="stable")]])
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the target {column.name!r} has {len(classes):,} different values; the limit is "
            f"{MAX_CLASSES} classes. A measurement must be cut into classes first.",
            key=("target",),
        )
    if options.order is not None:
        classes = _sort_classes(classes, column, options.order)
    if len(classes) < 2:
        classes_text = f"only the class {format_quoted_list(classes)}" if classes else "no labels"
        diagnostics.add_question(
            f"the target {column.name!r} has {classes_text}, and at least two classes are needed. "
            f"If an empty cell means no, set `recode: {{{column.name!r}: {{'': 'no'}}}}`.",
            f"{column.name} has fewer than two classes. An empty cell may mean no.",
            {"recode": {column.name: {"": "no"}}},
        )
        return classes, None
    positive = _resolve_positive_class(classes, column, options, diagnostics)
    return classes[::-1] if positive == classes[0] else classes, positive


def find_class_positions(
    classes: Sequence[str], column: ColumnSchema, order: list[str] | None
) -> tuple[int, ...]:
    """Return the ascending indices of `classes` in `order`, which may list classes without rows."""
    matched_classes = match_levels(order, classes, column) if order else []
    return tuple(index for index, name in enumerate(matched_classes) if name is not None)


def resolve_class_name(
    requested_name: str, classes: list[str], column: ColumnSchema, *error_path: str | int
) -> str:
    """Return the class that `requested_name` refers to, or raise `InputError` at `error_path`."""
    return match_levels([requested_name], classes, column)[0] or resolve_name(
        requested_name, classes, error_path, "class"
    )


def find_binary_label_pair(classes: list[str], column: ColumnSchema) -> list[str]:
    """Return the first (positive, negative) pair in `classes`, such as 1/0, or an empty list."""
    pairs = (match_levels(pair, classes, column) for pair in BINARY_LABEL_PAIRS)
    return next(
        (
            [positive_label, negative_label]
            for positive_label, negative_label in pairs
            if positive_label and negative_label
        ),
        [],
    )


def _sort_classes(
    classes: list[str], column: ColumnSchema, requested_order: list[str]
) -> list[str]:
    # `order` may list a class that the table does not have. A misspelled entry is still detected,
    # because it leaves a class unlisted.
    order = [
        matched_class
        for matched_class in match_levels(requested_order, classes, column)
        if matched_class is not None
    ]
    if unlisted_classes := [name for name in classes if name not in order]:
        raise InputError(
            f"`order` must list every class, but lacks {format_quoted_list(unlisted_classes)}.",
            ("order",),
        )
    if len(order) > len(classes):
        raise InputError("`order` names a class twice.", ("order",))
    return order


def _resolve_positive_class(
    classes: list[str], column: ColumnSchema, options: TableOptions, diagnostics: DataDiagnostics
) -> str | None:
    if options.positive is not None:
        positive = resolve_class_name(options.positive, classes, column, "positive")
        if len(classes) == 2:
            return positive
        diagnostics.add_warning(
            f"`positive` has no effect on {len(classes)} classes. To compare two of them, list "
            "those under `classes`."
        )
    if len(classes) > 2:
        return None
    if pair := find_binary_label_pair(classes, column):
        return pair[0]
    if not options.checks and options.order is None:
        diagnostics.add_note("The smaller class is the positive one. `positive` overrides this.")
        return classes[1]
    first_class, second_class = sorted(classes)
    diagnostics.add_question(
        f"the positive class of {column.name!r} is ambiguous: set `positive` to {first_class!r} or "
        f"{second_class!r}.",
        f"The positive class of {column.name} is ambiguous.",
        {"positive": first_class},
        {"positive": second_class},
    )
    return None

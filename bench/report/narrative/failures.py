"""Failures, warnings and skipped combinations, grouped by message."""

from typing import NamedTuple

import pandas as pd

from bench.report.display_names import DisplayNames
from bench.report.formatting import truncate_text
from bench.report.narrative.rendering import render_text
from bench.results.model import Results
from bench.text import format_list

MAX_MESSAGE_LENGTH = 400


class MessageGroup(NamedTuple):
    """The failures or warnings that share one message."""

    task_count: int
    status: str
    location: str
    message: str
    traceback: str = ""
    blocked_count: int = 0


def describe_skipped_combinations(results: Results, names: DisplayNames) -> list[str]:
    """Return a phrase with the reason for each group of inapplicable combinations."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for combination in results.manifest.left_out:
        if (
            combination.augmenter != "none"
            and combination.classifier in results.manifest.comparators
        ):
            continue
        key = combination.dataset, names.get_augmenter(combination.augmenter).inline
        groups.setdefault((combination.classifier, combination.reason), []).append(key)
    phrases = []
    for (classifier, reason), keys in groups.items():
        datasets, augmenters = zip(*keys, strict=True)
        is_all_datasets = len(set(datasets)) == len(results.manifest.datasets)
        suffix = "" if is_all_datasets else f" on {format_list(datasets)}"
        name = names.get_classifier(classifier).inline
        phrases.append(f"{format_list(augmenters)} with {name}{suffix} ({reason.rstrip('.')})")
    return phrases


def group_failures(results: Results) -> list[MessageGroup]:
    """Group failures by message, most frequent first, counting the tasks that each blocked."""
    groups = []
    for message, rows in results.failures.groupby("message", sort=False):
        root_failures = rows[rows["blocked_by"] == ""]
        root_failures = root_failures if len(root_failures) else rows
        text = truncate_text(message, MAX_MESSAGE_LENGTH)
        traceback = root_failures["traceback"].iloc[0]
        status = format_list(root_failures["status"])
        blocked_count = len(rows) - len(root_failures)
        groups.append(
            MessageGroup(
                len(root_failures),
                status,
                _format_location(root_failures),
                text,
                traceback,
                blocked_count,
            )
        )
    return sorted(groups, key=lambda group: -group.task_count)


def group_warnings(results: Results) -> list[MessageGroup]:
    """Group warnings by message, most frequent first."""
    groups = [
        MessageGroup(
            int(rows["n"].sum()),
            "warning",
            _format_location(rows),
            truncate_text(text, MAX_MESSAGE_LENGTH),
        )
        for text, rows in results.warnings.groupby("message", sort=False)
    ]
    return sorted(groups, key=lambda group: -group.task_count)


def format_failure_notice(results: Results) -> str:
    """Summarize the numbers of failed and blocked tasks, or return "" if none failed."""
    if results.failures.empty:
        return ""
    blocked_count = int((results.failures["blocked_by"] != "").sum())
    return render_text(
        "warnings", "describe_failures", len(results.failures) - blocked_count, blocked_count
    )


def _format_location(rows: pd.DataFrame) -> str:
    """Format the affected components by their suite keys, which the user edits to fix a failure."""
    parts = (
        filter(None, rows[column].unique()) for column in ("dataset", "augmenter", "classifier")
    )
    return " / ".join(filter(None, (format_list(names, 3) for names in parts)))

"""The facts behind the report's warnings. warnings.jinja has one macro for each kind."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from bench.report.narrative.findings import DatasetFindings
from bench.report.narrative.rendering import render_text
from bench.report.view import DatasetView
from bench.results.diagnostics import DiagnosticKind, ResultDiagnostic

MAX_MISSING_FRACTION = 0.2
MAX_COLUMN_MISSING_FRACTION = 0.5
# Above this, the classes are separable, and sample size criteria for risk models do not apply.
MAX_RISK_MODEL_AUC = 0.99
_SEVERITY_RANKS: dict[str, int] = {
    kind: rank
    for rank, kind in enumerate(
        ["leakage", "data_warning", "unreplicated_methods", "missing_values", *DiagnosticKind]
    )
}
"""The order of the warnings, most severe first. Other kinds come last."""


class DiagnosticMessage(NamedTuple):
    """One warning about one dataset."""

    dataset: str
    kind: str
    """The name of its macro."""
    text: str


def build_diagnostic_messages(
    findings: DatasetFindings, is_conclusion_shown: bool
) -> list[DiagnosticMessage]:
    """Return a dataset's warnings, apart from any that its conclusion gives."""
    view = findings.view
    is_stated = is_conclusion_shown and findings.has_threshold_artifact
    return [
        DiagnosticMessage(view.dataset.label, kind, render_text("warnings", kind, view, facts))
        for kind, facts in _iter_conditions(view)
        if facts and not (is_stated and kind == DiagnosticKind.NO_POSITIVE_PREDICTIONS)
    ]


def format_messages(
    messages: list[DiagnosticMessage], dataset_count: int, merge_datasets: bool
) -> list[str]:
    """Format the warnings by severity, with the dataset's label if there are several datasets.

    With `merge_datasets`, each kind gives one example and lists the other datasets.
    """
    groups = defaultdict(list)
    for message in sorted(messages, key=lambda item: _SEVERITY_RANKS.get(item.kind, math.inf)):
        groups[message.kind if merge_datasets else (message.kind, message.text)].append(message)
    return [
        render_text("warnings", "format_group", group) if dataset_count > 1 else group[0].text
        for group in groups.values()
    ]


def _iter_conditions(view: DatasetView) -> Iterator[tuple[str, Any]]:
    """Yield each macro name with its facts, which are empty if the warning does not apply."""
    dataset = view.dataset
    manifest = view.manifest
    yield "leakage", view.leaks
    yield from (("data_warning", text) for text in dataset.warnings)
    yield "unreplicated_methods", manifest.list_unreplicated_methods(dataset.test)
    yield "missing_values", _find_missing_values(view)
    for (kind, *_), records in _group_diagnostics(view).items():
        yield kind, records
    has_single_seed = view.test.uses_seed_covariance and not view.protocol.seeds[1:]
    yield "single_seed", has_single_seed and bool(view.method_keys[1:])
    estimated_keys = {
        row.subgroup for row in view.select_rows("estimates") if not math.isnan(row.value)
    }
    small_keys = [key for key in [*dataset.sites, *dataset.subgroups] if key not in estimated_keys]
    yield "small_subgroups", small_keys if estimated_keys else []
    yield "skipped_sizes", dataset.skipped_rows
    for name in view.protocol.metrics if view.ranked_methods else []:
        yield "undefined_metric", name not in view.metrics and name


def _group_diagnostics(view: DatasetView) -> dict[tuple[str, ...], list[ResultDiagnostic]]:
    """Group the applicable stored diagnostics of all training sizes into one list per warning."""
    groups = defaultdict(list)
    for record in view.dataset_diagnostics:
        key: tuple[str, ...] = (record.kind,)
        match record.kind:
            case _ if record.classifier in view.manifest.comparators:
                continue
            case DiagnosticKind.NO_POSITIVE_PREDICTIONS if not view.no_positive_predictions:
                continue
            case DiagnosticKind.SMALL_SAMPLE if not _is_risk_model(view):
                continue
            case DiagnosticKind.SUBGROUP_MISCALIBRATION if record not in view.get_diagnostics(
                record.kind, view.reported_model
            ):
                continue
            case DiagnosticKind.NO_ROWS_PRODUCED | DiagnosticKind.NO_ROWS_REQUESTED:
                key += (record.augmenter, record.amount)
            case DiagnosticKind.QUALITY_DEFECT:
                key += (record.augmenter, record.metric)
        groups[key].append(record)
    return groups


def _is_risk_model(view: DatasetView) -> bool:
    auc = view.get_estimate("roc_auc", *view.reported_model)[0]
    return view.is_clinical and not auc > MAX_RISK_MODEL_AUC


def _find_missing_values(view: DatasetView) -> dict[str, Any]:
    fraction = view.dataset.missing_share or 0
    profile = view.results.profiles.get(view.dataset.label) or {"missing": {}}
    sparse_columns = [
        name
        for name, count in profile["missing"].items()
        if (count or 0) > MAX_COLUMN_MISSING_FRACTION * profile["sizes"][0]
    ]
    is_notable = fraction >= MAX_MISSING_FRACTION or sparse_columns
    return {"fraction": fraction, "sparse_columns": sparse_columns} if is_notable else {}

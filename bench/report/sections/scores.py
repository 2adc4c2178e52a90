"""The report's own score tables, which are pivot tables like those that a suite declares."""

import re
from collections.abc import Iterator
from typing import Any

from bench.report.document import Block, ReportTable
from bench.report.pivot.table import PivotTable
from bench.report.scope import Scope
from bench.report.view import CALIBRATION_METRICS, DatasetView, RunView
from bench.suite.report import ALL_ROWS, CLASS_METRICS, SUPPORT
from bench.suite.report_models import TableSpec

RESULT_METRICS = [
    *(f"{rate}_{kind}" for kind in ("macro", "micro") for rate in ("precision", "recall", "f1")),
    "roc_auc",
]
_CLASS_OPTIONS = {"subject": "Performance", "metrics": [SUPPORT, *CLASS_METRICS]}
# Keys of `TableSpec`, the first words of the caption and the metrics. The default is methods by
# metrics, for the primary metric.
TABLE_LAYOUTS: dict[str, dict[str, Any]] = {
    "results": {"subject": "Precision, recall, F1 and AUC", "metrics": RESULT_METRICS},
    "metric": {"columns": ["classifier"]},
    "performance": {"cell": "mean_ci"},
    "overview": {
        "subject": "Training and test performance",
        "rows": ["classifier", "method"],
        "cell": "mean",
    },
    "per_class": {"rows": ["class", "method"], **_CLASS_OPTIONS},
    "classes_by_classifier": {"rows": ["classifier", "class", "method"], **_CLASS_OPTIONS},
    "classes_by_dataset": {"rows": ["dataset", "class"], "columns": ["method"], "cell": "mean"},
    "datasets_by_methods": {"rows": ["dataset"], "columns": ["method"]},
    "methods_by_classifiers": {"columns": ["classifier"], "cell": "change"},
}


def build_declared_tables(run: RunView) -> Iterator[Block]:
    """Yield the tables of the suite's `report.tables`."""
    for spec in run.settings.tables:
        table = PivotTable(run, spec)
        yield table.to_report_table() if table else f"The table {spec.name} has no scores."


def build_score_table(
    scope: Scope, layout_name: str, name: str = "", **where: list[str]
) -> ReportTable | None:
    """Build the table `TABLE_LAYOUTS[layout_name]` of `scope`, with the levels `where`."""
    options: dict[str, Any] = {"rows": ["method"], "columns": ["metric"]} | TABLE_LAYOUTS[
        layout_name
    ]
    subject = options.pop("subject", "")
    where = {"metric": options.pop("metrics", [scope.primary_metric])} | where
    where |= {column: [str(cell or ALL_ROWS)] for column, cell in scope.key_cells.items()}
    stem = scope.get_file_stem(name or layout_name)
    table = PivotTable(
        scope.run, TableSpec.model_construct(name=stem, where=where, **options), subject
    )
    return table.to_report_table() if table else None


def list_reported_metrics(view: DatasetView) -> list[str]:
    """Return the primary metric, the other suite metrics and the available calibration metrics."""
    calibration_metrics = filter(view.has_scores, CALIBRATION_METRICS)
    return list(dict.fromkeys([view.primary_metric, *view.metrics, *calibration_metrics]))


def build_metric_table(view: DatasetView, metric: str) -> ReportTable | None:
    """Build the table of `metric`, methods by classifiers."""
    # A plugin's metric may have any name, such as that of another table.
    name = f"metric_{metric}" if metric in view.manifest.metrics else metric
    return build_score_table(
        view, "metric", re.sub(r"\W", "_", name, flags=re.ASCII), metric=[metric]
    )


def build_performance_table(view: DatasetView) -> ReportTable | None:
    """Build the table of the reported classifier's metrics with confidence intervals."""
    metrics = [
        name
        for name in list_reported_metrics(view)
        if name in view.metrics or view.get_split_counts(name)[:, view.main_classifier].any()
    ]
    classifier = view.classifier_labels[view.main_classifier]
    return build_score_table(view, "performance", classifier=[classifier], metric=metrics)


def build_class_table(view: DatasetView, has_all_classifiers: bool) -> ReportTable | None:
    """Build the table of per-class metrics, by default for the reported classifier only."""
    if has_all_classifiers and view.classifier_labels[1:]:
        return build_score_table(view, "classes_by_classifier", "per_class")
    classifier = view.classifier_labels[view.main_classifier]
    return build_score_table(view, "per_class", classifier=[classifier])


def build_overview_table(view: DatasetView) -> ReportTable | None:
    """Build the table of each combination's training accuracy and label metrics."""
    rates = CLASS_METRICS
    if view.dataset.positive is None:
        rates = [f"{rate}_{kind}" for kind in ("macro", "weighted") for rate in CLASS_METRICS]
    return build_score_table(view, "overview", metric=["train_accuracy", "accuracy", *rates])

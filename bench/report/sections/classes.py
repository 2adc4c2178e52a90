"""Confusion matrices, and performance at the suite's risk thresholds."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.report.document import Block, FigureSpec, GroupedHeading, ReportTable
from bench.report.formatting import build_estimate_cell, join_sentences
from bench.report.rows import Row
from bench.report.view import DatasetView

MAX_CLASS_COUNT = 20
MAX_ANNOTATED_CLASSES = 8
THRESHOLD_MEASURE_TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "net_benefit": "Net benefit",
}


def build_threshold_table(view: DatasetView, is_main: bool = True) -> ReportTable | None:
    """Build the threshold table of the reported classifier, or else of the other classifiers."""
    rows = [row for row in view.select_rows("thresholds") if not np.isnan(row.net_benefit)]
    rows.sort(key=lambda row: row.threshold)
    labels = [view.classifier_labels[view.main_classifier], *view.classifier_labels]
    scored_labels = list(
        dict.fromkeys(label for label in labels if any(row.classifier == label for row in rows))
    )
    labels = scored_labels[:1] if is_main else scored_labels[1:]
    records = [
        ({"Classifier": view.names.get_classifier(label).title} if labels[1:] else {})
        | {
            "Threshold": f"{row['threshold']:g}",
            "Method": view.names.format_method(*row.method_key).title,
        }
        | {
            title: build_estimate_cell(row[name], row[f"{name}_ci_low"], row[f"{name}_ci_high"])
            for name, title in THRESHOLD_MEASURE_TITLES.items()
        }
        for label in labels
        for row in rows
        if row.classifier == label
    ]
    subject = view.names.get_classifier(labels[0]).inline if len(labels) == 1 else "each classifier"
    return ReportTable.from_records(
        view.get_file_stem("thresholds" if is_main else "thresholds_others"),
        f"Performance of {subject} at each risk threshold on {view.display_name}",
        f"{'Mean across sites' if view.dataset.sites else 'Estimate'} (95% CI). "
        f"A prediction is positive if the probability of class "
        f"{view.dataset.event_class} reaches the threshold. PPV and NPV: positive and negative "
        "predictive value.",
        records,
        stub_count=2 + bool(labels[1:]),
    )


def _read_confusion_matrices(view: DatasetView, rows: list[Row]) -> dict[tuple[int, int], Any]:
    """Return the (true, predicted) counts of `rows`, by method index and classifier index."""
    classes = list(view.dataset.classes)
    matrices: dict[tuple[int, int], Any] = defaultdict(lambda: np.zeros([len(classes)] * 2, int))
    for row in rows if len(classes) <= MAX_CLASS_COUNT else []:
        key = view.method_keys.index(row.method_key), view.classifier_labels.index(row.classifier)
        matrices[key][classes.index(row.true), classes.index(row.predicted)] = row.n
    return dict(sorted(matrices.items()))


def _describe_counts(view: DatasetView, is_partial: bool) -> str:
    is_repeated = view.protocol.seeds[1:] and view.design.has_same_rows_per_seed
    return join_sentences(
        view.design.format_caption("Summed"),
        f"Each {view.noun} is counted once per repetition." if is_repeated else "",
        "Splits whose fit failed are not counted." if is_partial else "",
    )


def build_confusion_figure(view: DatasetView) -> Iterator[Block]:
    """Yield a heat map of the reported model's confusion matrix."""
    classes = list(view.dataset.classes)
    for counts in _read_confusion_matrices(view, view.select_model_rows("confusion")).values():
        totals = counts.sum(axis=1, keepdims=True)
        is_annotated = len(classes) <= MAX_ANNOTATED_CLASSES
        split_count = view.get_split_counts("accuracy")[view.reported_model]
        yield FigureSpec(
            view.get_file_stem("confusion"),
            f"Confusion matrix of {view.format_combination(*view.reported_model)}",
            _describe_counts(view, split_count < view.split_count),
            "heat",
            {
                "rows": classes,
                "columns": classes,
                "values": 100 * counts / np.where(totals > 0, totals, np.nan),
                "limits": (0, 100),
                "colormap": "Blues",
                "colorbar_label": "Percentage of the true class",
                "texts": [[f"{n:,}" for n in row] for row in counts] if is_annotated else [],
                "titles": ("True class", "Predicted class"),
            },
        )


def build_confusion_table(view: DatasetView) -> ReportTable | None:
    """Build a table of every combination's confusion matrix."""
    classes = list(view.dataset.classes)
    records = []
    matrices = _read_confusion_matrices(view, view.select_rows("confusion"))
    for (method_index, classifier_index), counts in matrices.items():
        stubs = {
            "Method": view.method_names[method_index].title,
            "Classifier": view.classifier_names[classifier_index].title,
        }
        if view.dataset.positive is None:
            headings = [GroupedHeading("Predicted class", label) for label in classes]
            records += [
                stubs
                | {"True class": label}
                | dict(zip(headings, map("{:,}".format, row), strict=True))
                for label, row in zip(classes, counts, strict=True)
            ]
        else:
            ordered = counts if view.dataset.positive == classes[0] else counts[::-1, ::-1]
            texts = map("{:,}".format, ordered.flat)
            records.append(stubs | dict(zip(("TP", "FN", "FP", "TN"), texts, strict=True)))
    split_counts = view.get_split_counts("accuracy")
    is_incomplete = bool(((split_counts > 0) & (split_counts < view.split_count)).any())
    return ReportTable.from_records(
        view.get_file_stem("confusion"),
        f"Confusion matrices on {view.display_name}",
        join_sentences(
            _describe_counts(view, is_incomplete),
            f"The positive class is {view.dataset.positive}." if view.dataset.positive else "",
        ),
        records,
        stub_count=3 if view.dataset.positive is None else 2,
    )

"""Permutation importance of the reported classifier."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bench.report.document import Block, ChartSeries, FigureSpec, ReportTable
from bench.report.formatting import format_mean_sd, format_truncation_note, join_sentences
from bench.report.rows import Row
from bench.report.view import DatasetView

MAX_PLOTTED_FEATURES = 15


def build_importance_blocks(view: DatasetView) -> Iterator[Block]:
    """Yield the figure and the table of permutation importance, if it was computed."""
    rows = [row for row in view.select_rows("importance") if not math.isnan(row.value)]
    if not rows:
        return
    # Released results have the importance of the first classifier only.
    labels = [view.classifier_labels[view.main_classifier], rows[0].classifier]
    classifier = next(label for label in labels if any(row.classifier == label for row in rows))
    rows_by_method: dict[int, dict[str, Row]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: -row.value):
        if row.classifier == classifier:
            rows_by_method[view.method_keys.index(row.method_key)][row.feature] = row
    method_indices = [
        index
        for index in dict.fromkeys([view.reported_model[0], *view.ranked_methods])
        if index in rows_by_method
        if index == view.baseline_index or not view.is_decision_rule(index)
    ][:2]
    if not method_indices:
        return
    features = list(rows_by_method[method_indices[0]])
    names = [view.method_names[index].title for index in method_indices]
    values, sds = (
        np.array(
            [
                [rows_by_method[i].get(name, Row()).get(column, math.nan) for i in method_indices]
                for name in features
            ]
        )
        for column in ("value", "sd")
    )
    metric_name = view.names.format_metric(rows[0].metric).inline
    model = view.format_combination(method_indices[0], view.classifier_labels.index(classifier))
    subject = view.names.get_classifier(classifier).inline if names[1:] else model
    title = f"Permutation importance of {subject} on {view.display_name}"
    note = f"The deterioration in {metric_name} when one feature is permuted in the test set."
    yield FigureSpec(
        view.get_file_stem("importance"),
        title,
        join_sentences(
            note, format_truncation_note(MAX_PLOTTED_FEATURES, len(features), "features")
        ),
        "dots",
        {
            "labels": list(map(view.format_column, features[:MAX_PLOTTED_FEATURES])),
            "series": [
                ChartSeries(name, x[:MAX_PLOTTED_FEATURES], None, view.get_style_index(index))
                for name, x, index in zip(names, values.T, method_indices, strict=True)
            ],
            "xlabel": f"Deterioration in {metric_name}",
            "reference_value": 0,
        },
        subject=model,
    )
    has_sd = np.isfinite(sds).any()
    yield ReportTable(
        view.get_file_stem("importance"),
        title,
        note + " Mean ± SD over the test sets of one repetition." * bool(has_sd),
        ["Feature", *names],
        [
            [feature, *map(format_mean_sd, feature_values, feature_sds, strict=True)]
            for feature, feature_values, feature_sds in zip(features, values, sds, strict=True)
        ],
        is_collapsed=True,
    )

"""Figures of the primary metric: by classifier, amount, swept parameter and training size."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.report.document import BASELINE_STYLE, REFERENCE_STYLE, Block, ChartSeries, FigureSpec
from bench.report.formatting import format_number, format_truncation_note, join_sentences
from bench.report.view import DatasetView
from bench.results.sanitization import make_unique_stems

MAX_METHODS = 40
MAX_CLASSIFIERS = 16
MAX_SERIES_COUNT = 12
MAX_LEARNING_CURVES = 7
MIN_COLOR_LIMIT = 0.02
# With more columns, the cell annotations do not fit in a journal column.
MAX_ANNOTATED_COLUMNS = 7
# A swept parameter whose largest value exceeds its smallest by this factor gets a log axis.
MIN_LOG_SCALE_RATIO = 50
AMOUNT_AXIS_LABELS = {
    "rows": "Added rows",
    "ratio": "Added rows, as a multiple of the training set",
    "oversample": "Added rows, as a multiple of each minority class",
    "balance": "Ratio of the smallest class to the largest",
}

MethodLines = dict[str, dict[Any, int]]
"""By line label, then by position on the x-axis: a method index."""


def to_figure_suffixes(labels: Sequence[str]) -> list[str]:
    """Convert `labels` to unique parts of a file stem, which must contain no hyphen."""
    stems = make_unique_stems(re.sub(r"\W+", "_", label.lower()) for label in labels)
    return [stem.replace("-", "__") for stem in stems]


def build_classifier_figure(view: DatasetView) -> Iterator[Block]:
    """Yield each classifier's score with its interval, if no method is compared."""
    if len(view.ranked_methods) != 1:
        return
    names = view.classifier_names[:MAX_METHODS]
    value, low, high = np.transpose(
        [
            view.get_estimate(view.primary_metric, view.ranked_methods[0], i)
            for i in range(len(names))
        ]
    )
    yield FigureSpec(
        view.get_file_stem("classifiers"),
        f"{view.metric_name.title} of each classifier on {view.display_name}",
        f"With {view.method_names[view.ranked_methods[0]].inline}. Bars are 95% CIs.",
        "dots",
        {
            "labels": [name.title for name in names],
            "series": [ChartSeries("", value, None, BASELINE_STYLE, low, high)],
            "xlabel": view.metric_name.title,
        },
    )


def build_heat_map(view: DatasetView) -> Iterator[Block]:
    """Yield a heat map of each combination's change from the baseline, if there are several."""
    metric = view.primary_metric
    methods = sorted(view.ranked_methods[:MAX_METHODS])
    classifiers = np.flatnonzero(view.get_expected_mask(metric).any(0))[:MAX_CLASSIFIERS].tolist()
    changes = view.get_differences(metric)[methods][:, classifiers]
    if min(changes.shape) < 2 or np.isnan(changes).all():
        return
    is_annotated = len(classifiers) <= MAX_ANNOTATED_COLUMNS
    split_counts = view.get_split_counts(metric)

    def format_cell(*indices: int) -> str:
        if np.isnan(view.get_differences(metric)[indices]):
            return ""
        text = format_number(view.get_means(metric)[indices]) * is_annotated
        text += "†" * int(split_counts[indices] < view.split_count)
        tests = view.select_rows(
            "comparisons", metric=metric, **view.get_combination_cells(*indices)
        )
        return text + "*" * any(t.verdict and t.p_holm < view.protocol.alpha for t in tests)

    texts = [[format_cell(method, classifier) for classifier in classifiers] for method in methods]
    color_limit = max(MIN_COLOR_LIMIT, float(f"{np.nanmax(np.abs(changes)):.2g}"))
    yield FigureSpec(
        view.get_file_stem("heat_map"),
        f"Change in {view.metric_name.inline} by method and classifier",
        join_sentences(
            f"Blue is better than {view.baseline_name}, and red is worse.",
            "Numbers are mean scores." if is_annotated else "",
            f"* Holm-adjusted p < {view.protocol.alpha:g}.",
            "† Based on fewer splits." if "†" in str(texts) else "",
            "A cross marks a missing result." if np.isnan(changes).any() else "",
            format_truncation_note(MAX_METHODS, len(view.ranked_methods), "methods by rank"),
            format_truncation_note(MAX_CLASSIFIERS, len(view.classifier_labels), "classifiers"),
        ),
        "heat",
        {
            "rows": [view.method_names[index].title for index in methods],
            "columns": [view.classifier_names[index].title for index in classifiers],
            "values": changes,
            "limits": (-color_limit, color_limit),
            "colormap": "RdBu" if view.score_sign > 0 else "RdBu_r",
            "colorbar_label": f"Change in {view.metric_name.inline}",
            "texts": texts,
        },
    )


def _get_changes(view: DatasetView, metric: str, method_indices: Sequence[int]) -> np.ndarray:
    """Return the change from the baseline and its two bounds, with shape (3, method)."""
    changes = {
        view.method_keys.index(effect.method_key): (effect.diff, effect.ci_low, effect.ci_high)
        for effect in view.get_effects(metric)
    }
    changes[view.baseline_index] = (0, 0, 0)
    return np.transpose([changes.get(index, [math.nan] * 3) for index in method_indices])


def _group_amounts(view: DatasetView) -> dict[str, MethodLines]:
    """Return the augmenters' lines, by the unit of their amounts."""
    lines: dict[str, MethodLines] = defaultdict(lambda: defaultdict(dict))
    for index in sorted(view.ranked_methods):
        record = view.manifest.arms[index]
        if amount := record.parsed_amount:
            lines[amount.unit][view.names.get_augmenter(record.augmenter).title][amount.value] = (
                index
            )
    return lines


def build_amount_figures(view: DatasetView) -> Iterator[Block]:
    """Yield the score against the amount, for each unit in which an augmenter has several."""
    for unit, lines in _group_amounts(view).items():
        if any(len(points) > 1 for points in lines.values()):
            xlabel = AMOUNT_AXIS_LABELS.get(unit, unit.capitalize())
            yield _build_method_figure(
                view, f"amount_{unit}", "the amount of augmentation", xlabel, lines
            )


def build_sweep_figures(view: DatasetView) -> Iterator[Block]:
    """Yield the score against each swept parameter, with a line for each other setting."""
    lines: dict[str, MethodLines] = defaultdict(lambda: defaultdict(dict))
    for index in sorted(view.ranked_methods):
        for parameter, value in view.manifest.arms[index].sweep.items():
            setting = f"{re.escape(parameter)} ?= ?{re.escape(value)}"
            pattern = rf" \({setting}\)|{setting}, |,? {setting}"
            lines[parameter][re.sub(pattern, "", view.method_names[index].title, count=1)][
                value
            ] = index
    for parameter, suffix in zip(lines, to_figure_suffixes(list(lines)), strict=True):
        values = list(dict.fromkeys(value for line in lines[parameter].values() for value in line))
        numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
        x = numbers if np.isfinite(numbers).all() else np.arange(len(values), dtype=float)
        positions = dict(zip(values, x, strict=True))
        if len(values) > 1:
            yield _build_method_figure(
                view,
                f"sweep_{suffix}",
                parameter,
                parameter,
                {
                    label: {positions[value]: index for value, index in points.items()}
                    for label, points in lines[parameter].items()
                },
                ticks=[(positions[value], value) for value in values],
                xscale="log" if 0 < MIN_LOG_SCALE_RATIO * x.min() < x.max() else "linear",
            )


def _build_method_figure(
    view: DatasetView, name: str, variable: str, xlabel: str, lines: MethodLines, **options: Any
) -> FigureSpec:
    series = []
    styles = [max(map(view.get_style_index, points.values())) for points in lines.values()]
    # An augmenter keeps its color, unless it has several lines.
    styles = styles if len(set(styles)) == len(styles) else list(range(len(styles)))
    for style_index, (label, points) in zip(styles[:MAX_SERIES_COUNT], lines.items(), strict=False):
        x = sorted(points)
        changes = _get_changes(view, view.primary_metric, [points[value] for value in x])
        y, low, high = view.baseline_score + changes
        series.append(ChartSeries(label, x, y, style_index, low, high))
    limits = [min(line.x[0] for line in series), max(line.x[-1] for line in series)]
    baseline_name = view.method_names[view.baseline_index].title
    baseline = ChartSeries(baseline_name, limits, [view.baseline_score] * 2, REFERENCE_STYLE)
    return FigureSpec(
        view.get_file_stem(name),
        f"{view.metric_name.title} against {variable} on {view.display_name}",
        join_sentences(
            "Scores are averaged over classifiers." if view.has_several_models else "",
            f"Bars are 95% confidence intervals of the difference from {view.baseline_name}.",
            format_truncation_note(MAX_SERIES_COUNT, len(lines), "lines"),
        ),
        "lines",
        {"series": [baseline, *series], "xlabel": xlabel, "ylabel": view.metric_name.title}
        | options,
    )


def build_classifier_amount_figures(view: DatasetView) -> Iterator[Block]:
    """Yield each classifier's score against the amount, for each augmenter with several."""
    class_sizes = view.dataset.classes.values()
    lines = {
        (label, unit): points
        for unit, unit_lines in _group_amounts(view).items()
        for label, points in unit_lines.items()
        if len(points) > 1 and view.has_several_models
    }
    suffixes = to_figure_suffixes([f"{label} {unit}" for label, unit in lines])
    for ((label, unit), points), suffix in zip(lines.items(), suffixes, strict=True):
        # Each line starts at the `none` method, which has index 0.
        origin = min(class_sizes) / max(class_sizes) if unit == "balance" else 0.0
        indices = ({origin: 0} if origin < min(points) else {}) | dict(sorted(points.items()))
        means = view.get_means(view.primary_metric)[list(indices.values())]
        series = [
            ChartSeries(name.title, list(indices), means[:, index], index)
            for index, name in enumerate(view.classifier_names[:MAX_SERIES_COUNT])
        ]
        xlabel = AMOUNT_AXIS_LABELS.get(unit, unit.capitalize())
        yield FigureSpec(
            view.get_file_stem(f"amount_by_classifier_{suffix}"),
            f"{view.metric_name.title} of each classifier against the amount of {label}",
            join_sentences(
                "The first point is without augmentation." if origin < min(points) else "",
                format_truncation_note(MAX_SERIES_COUNT, len(view.classifier_names), "classifiers"),
            ),
            "lines",
            {"series": series, "xlabel": xlabel, "ylabel": view.metric_name.title},
        )


def build_learning_curves(view: DatasetView) -> Iterator[Block]:
    """Yield figures of the score and its change against the training size, if there are several."""
    views = [size_view for size_view in view.size_views if size_view.ranked_methods]
    if len(views) < 2:
        return
    x = [size_view.train_size or round(view.dataset.trained_on) for size_view in views]
    baseline = np.array([size_view.baseline_score for size_view in views])
    # Methods differ most at the smallest training size.
    methods = views[0].select_top_methods(MAX_LEARNING_CURVES)
    changes = np.transpose([_get_changes(size, view.primary_metric, methods) for size in views])
    scores = []
    gains = [ChartSeries("", x, [0] * len(x), REFERENCE_STYLE)]
    for method_index, (diff, low, high) in zip(methods, changes, strict=True):
        label = view.method_names[method_index].title
        style_index = view.get_style_index(method_index)
        scores.append(ChartSeries(label, x, baseline + diff, style_index))
        if method_index != view.baseline_index:
            gains.append(ChartSeries(label, x, diff, style_index, low, high))
    note = join_sentences(
        "Scores are averaged over classifiers." if view.has_several_models else "",
        "The test sets are the same at every size.",
        "The top augmenters are shown, each at its best amount at the smallest size."
        if len(methods) < len(view.method_keys)
        else "",
    )
    data = {
        "xlabel": f"Training {view.noun}s",
        "xscale": "log",
        "ticks": [(size, f"{size:,}") for size in x],
    }
    stem = view.dataset.file
    yield FigureSpec(
        f"{stem}-learning_curve",
        f"Learning curves on {view.dataset.label}",
        note,
        "lines",
        data | {"series": scores, "ylabel": view.metric_name.title},
    )
    if gains[1:]:
        ylabel = f"Change in {view.metric_name.inline}"
        yield FigureSpec(
            f"{stem}-learning_gain",
            f"{ylabel} by training size on {view.dataset.label}",
            f"{note} Bars are 95% confidence intervals.",
            "lines",
            data | {"series": gains, "ylabel": ylabel},
        )

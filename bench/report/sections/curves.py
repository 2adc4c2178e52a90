"""Discrimination, calibration and decision curves of the reported classifier."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.evaluation.curves import (
    RATE_GRID,
    RISK_BIN_COUNT,
    compute_decision_thresholds,
    select_curve_class,
)
from bench.profiling.binning import MIN_CELL_COUNT
from bench.report.document import REFERENCE_STYLE, Block, ChartSeries, FigureSpec
from bench.report.formatting import format_truncation_note, join_sentences
from bench.report.view import DatasetView

MAX_METHOD_COUNT = 7
MAX_SERIES_COUNT = 12
UNIT_LIMITS: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
DIAGONAL = ChartSeries("", [0, 1], [0, 1], REFERENCE_STYLE)


class CurveFigures:
    """The figures of a dataset's stored curves."""

    def __init__(self, view: DatasetView) -> None:
        self._view = view
        self._class = select_curve_class(view.dataset)
        self._stored: dict[tuple[int, int], dict[str, Any]] = {
            (
                view.method_keys.index((entry["augmenter"], entry["amount"])),
                view.classifier_labels.index(entry["classifier"]),
            ): entry
            for entry in view.results.curves.get(view.dataset.label, [])
            if entry["train_rows"] == view.train_size
        }

    def _select_curves(self, key: str) -> tuple[int, dict[int, dict[str, Any]]]:
        """Return a classifier with the curve `key`, the reported one if possible, and its curves.

        The curves are by method index, with the reported method first.
        """
        view = self._view
        available = {indices: curves for indices, curves in self._stored.items() if key in curves}
        classifiers = {classifier_index for _, classifier_index in available}
        classifier_index = view.main_classifier
        if classifier_index not in classifiers:
            classifier_index = min(classifiers, default=0)
        methods = [view.reported_model[0], *view.select_top_methods(MAX_METHOD_COUNT, False)]
        return classifier_index, {
            index: available[index, classifier_index]
            for index in methods
            if (index, classifier_index) in available
        }

    def _build_figure(
        self, name: str, title: str, note: str, chart: str = "lines", **data: Any
    ) -> FigureSpec:
        view = self._view
        suffix = " against the other classes" if len(view.dataset.classes) > 2 else ""
        return FigureSpec(
            view.get_file_stem(name),
            f"{title} on {view.display_name}",
            note if name == "roc_by_class" else f"For class {self._class}{suffix}. {note}",
            chart,
            data,
        )

    def _build_series(self, method_index: int, x: Any, y: Any) -> ChartSeries:
        view = self._view
        label = view.method_names[method_index].title
        if view.manifest.comparators:  # The legend then names classifiers too.
            label = (
                f"Model, {view.method_names[method_index].inline}"
                if view.method_keys[1:]
                else "Model"
            )
        return ChartSeries(label, x, y, view.get_style_index(method_index))

    def _list_comparator_series(self, key: str, shown_classifier: int) -> list[ChartSeries]:
        """Return the curve `key`, "roc" or "net_benefit", of each comparator that has it."""
        view = self._view
        return [
            ChartSeries(
                view.classifier_names[index].title,
                RATE_GRID if key == "roc" else compute_decision_thresholds(curves["share"]),
                curves[key],
                len(view.method_keys) + view.manifest.comparators.index(label) - 1,
            )
            for index, label in enumerate(view.classifier_labels)
            if label in view.manifest.comparators and index != shown_classifier
            if key in (curves := self._stored.get((0, index), {}))
        ]

    def _build_roc_figure(self, name: str, title: str, series: list[ChartSeries]) -> FigureSpec:
        lines = [line._replace(x=np.r_[0, line.x], y=np.r_[0, line.y]) for line in series]
        return self._build_figure(
            name,
            title,
            join_sentences(
                self._view.design.format_caption("Averaged"),
                format_truncation_note(MAX_SERIES_COUNT, len(lines), "curves"),
            ),
            series=[DIAGONAL, *lines[:MAX_SERIES_COUNT]],
            markers=False,
            xlabel="1 − specificity",
            ylabel="Sensitivity",
            **UNIT_LIMITS,
        )

    def iter_discrimination_figures(self) -> Iterator[Block]:
        """Yield the ROC and precision-recall curves of the top methods."""
        view = self._view
        classifier_index, curves = self._select_curves("precision")
        if not curves:
            return
        classifier = view.classifier_names[classifier_index].inline
        roc_series, precision_series = (
            [self._build_series(index, RATE_GRID, curves[index][key]) for index in sorted(curves)]
            for key in ("roc", "precision")
        )
        comparators = self._list_comparator_series("roc", classifier_index)
        title = f"ROC curves of {classifier}{_format_comparator_suffix(comparators)}"
        yield self._build_roc_figure("roc", title, [*roc_series, *comparators])
        prevalence = next(iter(curves.values()))["share"]
        yield self._build_figure(
            "precision_recall",
            f"Precision-recall curves of {classifier}",
            f"{view.design.format_caption('Averaged')} The dotted line is the prevalence.",
            series=[DIAGONAL._replace(y=[prevalence] * 2), *precision_series],
            markers=False,
            xlabel="Recall",
            ylabel="Precision",
            **UNIT_LIMITS,
        )

    def iter_probability_figures(self) -> Iterator[Block]:
        """Yield the calibration plots and the decision curves."""
        view = self._view
        classifier_index, curves = self._select_curves("net_benefit")
        if not curves:
            return
        classifier = view.classifier_names[classifier_index].inline
        note = "Points are quantile groups of the pooled predictions; the dotted line is ideal."
        smoothed_methods = [index for index in curves if "smooth" in curves[index]]
        for index in smoothed_methods[:1]:
            yield self._build_figure(
                "calibration_smooth",
                f"Calibration of {view.format_combination(index, classifier_index)}",
                f"The curve is a local linear regression with a pointwise 95% band. {note}",
                "calibration",
                series=[self._build_series(index, *curves[index]["calibration"])],
                smooth=curves[index]["smooth"],
            )
        if len(curves) > 1 or not smoothed_methods:
            series = [self._build_series(i, *curves[i]["calibration"]) for i in sorted(curves)]
            title = f"Calibration of {classifier} by method"
            yield self._build_figure("calibration", title, note, "calibration", series=series)

        prevalence = next(iter(curves.values()))["share"]
        thresholds = compute_decision_thresholds(prevalence)
        reference_lines = [
            ChartSeries("", thresholds, y, REFERENCE_STYLE)
            for y in ((prevalence - thresholds) / (1 - thresholds), 0 * thresholds)
        ]
        series = [
            self._build_series(
                i, compute_decision_thresholds(curves[i]["share"]), curves[i]["net_benefit"]
            )
            for i in sorted(curves)
        ]
        comparators = self._list_comparator_series("net_benefit", classifier_index)
        yield self._build_figure(
            "decision_curve",
            f"Decision curves of {classifier}{_format_comparator_suffix(comparators)}",
            "The dotted lines are the strategies treat all (falling) and treat none (horizontal).",
            series=[*reference_lines, *series, *comparators],
            markers=False,
            xlabel="Threshold probability",
            ylabel="Net benefit",
            ylim=(-0.25 * prevalence, 1.08 * prevalence),
        )

    def iter_detail_figures(self) -> Iterator[Block]:
        """Yield the ROC curves by classifier and by class, and the distribution of predictions."""
        view = self._view
        by_classifier = {
            view.classifier_names[classifier_index].title: curves["roc"]
            for (method_index, classifier_index), curves in sorted(self._stored.items())
            if method_index == view.baseline_index and "roc" in curves
        }
        roc_lines = [("classifier", f"each classifier with {view.baseline_name}", by_classifier)]
        classifier_index, curves = self._select_curves("by_class")
        for index in list(curves)[:1]:
            model = view.format_combination(index, classifier_index)
            roc_lines.append(("class", f"each class for {model}", curves[index]["by_class"]))
        for name, subject, lines in roc_lines:
            series = [
                ChartSeries(label, RATE_GRID, lines[label], i) for i, label in enumerate(lines)
            ]
            if series[1:]:
                yield self._build_roc_figure(f"roc_by_{name}", f"ROC curves of {subject}", series)

        classifier_index, curves = self._select_curves("risks")
        event_count = view.dataset.classes[self._class]
        if min(event_count, sum(view.dataset.classes.values()) - event_count) < MIN_CELL_COUNT:
            return
        edges = np.linspace(0, 1, RISK_BIN_COUNT + 1).repeat(2)[1:-1]
        for index in list(curves)[:1]:
            yield self._build_figure(
                "predicted_risks",
                f"Predicted probabilities of {view.format_combination(index, classifier_index)}",
                f"Histograms by true class, in {RISK_BIN_COUNT} bins.",
                series=[
                    ChartSeries(label, edges, 100 * np.repeat(fractions, 2), style_index)
                    for label, fractions, style_index in zip(
                        (self._class, f"not {self._class}"),
                        curves[index]["risks"],
                        (1, 0),
                        strict=True,
                    )
                ],
                markers=False,
                xlabel="Predicted probability",
                ylabel="Percentage of the class",
            )


def _format_comparator_suffix(comparators: list[ChartSeries]) -> str:
    return f" and the comparator{'s' if comparators[1:] else ''}" if comparators else ""

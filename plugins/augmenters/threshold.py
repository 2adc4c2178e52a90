"""Decision threshold tuning, which often reproduces the whole effect of oversampling."""

from collections.abc import Callable
from typing import Literal, override

import numpy as np

import bench

MAX_PASSES = 10
MAX_ABSOLUTE_SCORE = 1e9
TOLERANCE = 1e-12


class TunedThreshold(bench.DecisionRule):
    """Keep the real rows, and choose the decision threshold on real held-out ones."""

    name = "tuned_threshold"
    short_name = "Tuned threshold"
    title = "a decision threshold tuned on real held-out rows"
    typical_seconds = 0.005

    metric: Literal["balanced_accuracy", "g_mean", "f1", "f1_macro", "mcc", "kappa", "accuracy"] = (
        "balanced_accuracy"
    )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        subject = (
            "a decision threshold" if shape.classes == 2 else "an offset for each class's score"
        )
        metric_names = {
            "g_mean": "the G-mean",
            "f1": "F1",
            "f1_macro": "macro F1",
            "mcc": "the MCC",
        }
        metric_name = metric_names.get(self.metric, self.metric.replace("_", " "))
        return f"{subject}, tuned for {metric_name} on real held-out rows"

    @override
    def fit(
        self, y: np.ndarray, scores: np.ndarray, probabilities: bool, positive: int | None
    ) -> Callable[[np.ndarray], np.ndarray]:
        if len(np.unique(y)) < 2:
            raise bench.TaskError(
                "the held-out rows hold one class; threshold tuning needs at least 2"
            )
        # A class absent from training scores -inf, which has no finite midpoint with other scores.
        scores = np.maximum(scores, -MAX_ABSOLUTE_SCORE)
        if scores.shape[1] > 2:
            return self._fit_offsets(y, scores, probabilities)
        positive_class = 1 if positive is None else positive
        fallback_classes = np.full(len(y), 1 - positive_class)
        default_threshold = 0.5 if probabilities else 0.0
        threshold, _ = self._find_best_threshold(
            y, scores[:, positive_class], positive_class, fallback_classes, 2, default_threshold
        )
        bench.record(threshold=threshold)
        return lambda new_scores: np.where(
            new_scores[:, positive_class] > threshold, positive_class, 1 - positive_class
        )

    def _fit_offsets(
        self, y: np.ndarray, scores: np.ndarray, probabilities: bool
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Add an offset to each class's log probability or decision value; the largest wins."""
        if self.metric == "f1":
            raise bench.TaskError("f1 needs two classes; set tuned_threshold's metric to f1_macro")

        def to_additive_scale(values: np.ndarray) -> np.ndarray:
            return np.log(np.maximum(values, TOLERANCE)) if probabilities else values

        initial_offsets = [np.zeros(scores.shape[1])]
        if probabilities:
            # For a calibrated model, dividing by the prevalences maximizes balanced accuracy.
            initial_offsets.append(-np.log(np.bincount(y, minlength=scores.shape[1]).clip(min=1)))
        solutions = [
            self._optimize_offsets(y, to_additive_scale(scores), initial)
            for initial in initial_offsets
        ]
        offsets, _ = max(solutions, key=lambda solution: round(solution[1], 12))
        bench.record(offsets=", ".join(f"{offset:.4g}" for offset in offsets - offsets[0]))
        return lambda new_scores: (to_additive_scale(new_scores) + offsets).argmax(axis=1)

    def _optimize_offsets(
        self, y: np.ndarray, scores: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Optimize `offsets` by coordinate ascent; return them and the metric value."""
        class_count = scores.shape[1]
        scores_by_class = np.ascontiguousarray(scores.T)
        row_indices = np.arange(len(y))
        predicted = (scores + offsets).argmax(axis=1)
        top_scores = scores[row_indices, predicted] + offsets[predicted]
        for _ in range(MAX_PASSES):
            previous_offsets = offsets.copy()
            for class_code in np.unique(y):
                # Only rows predicted as this class need their second-best class computed.
                predicted_indices = np.flatnonzero(predicted == class_code)
                competing_scores = scores[predicted_indices] + offsets
                competing_scores[:, class_code] = -np.inf
                predicted[predicted_indices] = competing_scores.argmax(axis=1)
                top_scores[predicted_indices] = competing_scores.max(axis=1)
                margins = scores_by_class[class_code] - top_scores
                threshold, metric_value = self._find_best_threshold(
                    y, margins, class_code, predicted, class_count, -offsets[class_code]
                )
                offsets[class_code] = -threshold
                class_scores = scores_by_class[class_code] - threshold
                is_predicted = (class_scores > top_scores) | (
                    (class_scores == top_scores) & (class_code < predicted)
                )
                predicted[is_predicted] = class_code
                top_scores[is_predicted] = class_scores[is_predicted]
            if np.array_equal(previous_offsets, offsets):
                break
        return offsets, metric_value

    def _find_best_threshold(
        self,
        y: np.ndarray,
        margins: np.ndarray,
        positive_class: int,
        fallback_classes: np.ndarray,
        class_count: int,
        default_threshold: float,
    ) -> tuple[float, float]:
        """Return the best threshold on `margins` and its metric value.

        Rows above the threshold are predicted as `positive_class`, the others as their
        `fallback_classes`. Candidates are midpoints between margins; ties go to the one nearest
        `default_threshold`.
        """
        order = np.argsort(margins)
        y = y[order]
        margins = margins[order]
        fallback_classes = fallback_classes[order]
        # Differences within TOLERANCE are ties: a threshold between them is not reproducible.
        boundary_indices = np.flatnonzero(np.diff(margins) > TOLERANCE)
        thresholds = np.r_[
            default_threshold,
            (margins[boundary_indices] + margins[boundary_indices + 1]) / 2,
            margins[0] - TOLERANCE,
            margins[-1],
        ]
        thresholds = thresholds[np.abs(thresholds) < MAX_ABSOLUTE_SCORE / 4]
        metric_values = _compute_metric_curve(
            self.metric, y, fallback_classes, positive_class, class_count
        )[margins.searchsorted(thresholds, "right")]
        best_indices = np.flatnonzero(metric_values >= metric_values.max() - TOLERANCE)
        return float(
            thresholds[best_indices[np.abs(thresholds[best_indices] - default_threshold).argmin()]]
        ), float(metric_values.max())


def _compute_metric_curve(
    metric_name: str,
    y: np.ndarray,
    fallback_classes: np.ndarray,
    positive_class: int,
    class_count: int,
) -> np.ndarray:
    """Return the metric for each k from 0 to `len(y)`.

    The first k rows are predicted as their `fallback_classes`, the remainder as `positive_class`.
    """
    support = np.bincount(y, minlength=class_count).astype(float)
    true_positives = support[positive_class] - np.append(0, np.cumsum(y == positive_class))
    predicted_counts = np.arange(len(y), -1, -1.0)
    if metric_name == "f1":
        return bench.COUNT_METRICS["f1_macro"](
            true_positives[:, None], predicted_counts[:, None], support[[positive_class]]
        )
    metric = bench.COUNT_METRICS[metric_name]
    zeros = np.zeros(class_count)
    initial_terms = metric.compute_terms(
        zeros, zeros, np.where(np.arange(class_count) == positive_class, 0, support)
    )
    # Moving a row to its fallback class changes only the terms of that class.
    is_correct = y == fallback_classes
    fallback_support = support[fallback_classes]
    running_true_positives, running_predicted_counts = _compute_running_counts(
        fallback_classes, is_correct, class_count
    )
    terms_after = metric.compute_terms(
        running_true_positives, running_predicted_counts, fallback_support
    )
    terms_before = metric.compute_terms(
        running_true_positives - is_correct, running_predicted_counts - 1, fallback_support
    )
    positive_terms = metric.compute_terms(true_positives, predicted_counts, support[positive_class])
    sums = [
        np.append(initial.sum(), term_after - term_before).cumsum() + positive_term
        for initial, term_after, term_before, positive_term in zip(
            initial_terms, terms_after, terms_before, positive_terms, strict=True
        )
    ]
    return metric.combine_sums(sums, support)


def _compute_running_counts(
    group_indices: np.ndarray, is_correct: np.ndarray, group_count: int
) -> np.ndarray:
    """Return the inclusive running counts of correct rows and of all rows within each group."""
    order = np.argsort(group_indices.astype(np.min_scalar_type(group_count)), kind="stable")
    group_sizes = np.bincount(group_indices, minlength=group_count)
    group_offsets = np.repeat(group_sizes.cumsum() - group_sizes, group_sizes)
    cumulative_correct = np.append(0, is_correct[order].cumsum())
    counts = np.empty((2, len(group_indices)))
    counts[0][order] = cumulative_correct[1:] - cumulative_correct[group_offsets]
    counts[1][order] = np.arange(1, len(group_indices) + 1) - group_offsets
    return counts

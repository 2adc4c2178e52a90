"""Shareable curves, aggregated from row-level predictions, which are patient data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.calibration_curve import compute_loess_weights, group_probabilities
from bench.metrics.registry import METRICS, is_pooled_metric
from bench.pipeline.recalibration import compute_net_benefit
from bench.profiling.binning import MIN_CELL_COUNT
from bench.results.keys import CombinationKey
from bench.results.manifest import DatasetRecord, Manifest

RATE_GRID = np.linspace(0, 1, 101)
RISK_BIN_COUNT = 10
MAX_CALIBRATION_BINS = 10
TARGET_UNITS_PER_BIN = 30
MIN_CURVE_CLASS_ROWS = 30
MAX_CURVE_CLASSES = 12
LOESS_POINT_COUNT = 41
Z_95 = 1.959964
FALLBACK_CLASSIFIER_COUNT = 3
"""The first classifiers get every curve, in case the reported one gives no probabilities."""
MIN_TRIMMED_FRACTION = 0.01
DECISION_THRESHOLD_COUNT = 38
DECISION_RANGE_PREVALENCE_RATIO = 6
MIN_DECISION_RANGE = 0.2
MAX_DECISION_RANGE = 0.95


class OneVsRestScores:
    """One combination's scores for one class against the rest.

    `unit_ids` identifies the subjects, which every seed tests again. `fold_offsets` holds the index
    at which each fold after the first starts.
    """

    def __init__(
        self,
        is_positive: np.ndarray,
        scores: np.ndarray,
        unit_ids: np.ndarray,
        fold_offsets: np.ndarray,
    ) -> None:
        self.is_positive = is_positive
        self.scores = scores
        self._fold_offsets = fold_offsets
        self._unit_ids, distinct_units = pd.factorize(unit_ids)
        self._unit_count = len(distinct_units)

    def _iter_positive_counts(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield true and false positives at each distinct score, per fold with both classes."""
        folds = (np.split(column, self._fold_offsets) for column in (self.is_positive, self.scores))
        for is_positive, scores in zip(*folds, strict=True):
            if is_positive.any() and not is_positive.all():
                order = np.argsort(-scores)
                sorted_scores = scores[order]
                tie_ends = np.flatnonzero(np.append(sorted_scores[1:] != sorted_scores[:-1], True))
                true_positives = np.cumsum(is_positive[order])[tie_ends]
                yield true_positives, tie_ends + 1 - true_positives

    def compute_discrimination_curves(self) -> dict[str, np.ndarray]:
        """Return the ROC and precision curves, or an empty dict if no fold has both classes.

        Curves are averaged over the parts that `fold_offsets` delimits. `roc` is the
        sensitivity at each false positive rate in `RATE_GRID`. `precision` is taken at the first
        threshold that reaches each recall in `RATE_GRID`, as in average precision.
        """
        roc_curves = []
        precision_curves = []
        recall_levels = (RATE_GRID - 1e-9).clip(1e-9)
        for true_positives, false_positives in self._iter_positive_counts():
            recall = true_positives / true_positives[-1]
            roc_curves.append(
                np.interp(
                    RATE_GRID,
                    np.append(0, false_positives / false_positives[-1]),
                    np.append(0, recall),
                )
            )
            precision_curves.append(
                (true_positives / (true_positives + false_positives))[
                    np.searchsorted(recall, recall_levels)
                ]
            )
        return (
            {"roc": np.mean(roc_curves, 0), "precision": np.mean(precision_curves, 0)}
            if roc_curves
            else {}
        )

    def compute_binned_calibration(self) -> np.ndarray:
        """Return the mean probability and prevalence in quantile bins, with shape (2, bin).

        Bins with fewer than `MIN_CELL_COUNT` subjects are suppressed.
        """
        bin_count = int(np.clip(self._unit_count // TARGET_UNITS_PER_BIN, 2, MAX_CALIBRATION_BINS))
        edges = np.unique(np.quantile(self.scores, np.linspace(0, 1, bin_count + 1)[1:-1]))
        # A frequent probability on a bin edge gets a separate bin: a tree may give only 0 and 1.
        bin_indices = np.searchsorted(edges, self.scores, "left")
        is_on_edge = np.isin(self.scores, edges)
        has_many_ties = np.bincount(bin_indices[is_on_edge], minlength=len(edges) + 1) >= len(
            bin_indices
        ) / (2 * bin_count)
        bin_indices = 2 * bin_indices + (is_on_edge & has_many_ties[bin_indices])
        bin_masks = [
            bin_indices == bin_index for bin_index in np.flatnonzero(np.bincount(bin_indices))
        ]
        bin_masks = [
            mask for mask in bin_masks if len(pd.unique(self._unit_ids[mask])) >= MIN_CELL_COUNT
        ]
        return np.array(
            [
                [values[mask].mean() for mask in bin_masks]
                for values in (self.scores, self.is_positive)
            ]
        )

    def compute_smooth_calibration(self) -> np.ndarray | None:
        """Return rows of probability, observed fraction, and lower and upper pointwise 95% bounds.

        The curve is a local linear regression. The band sums each subject's residuals first, so
        more seeds do not narrow it. The result is None if the trimmed range is empty.
        """
        probabilities, inverse_indices, counts = group_probabilities(self.scores)
        # Trim the tails, so that the curve discloses nothing about the most extreme subjects.
        trimmed_fraction = min(0.5, max(MIN_TRIMMED_FRACTION, MIN_CELL_COUNT / self._unit_count))
        low, high = np.quantile(
            probabilities[inverse_indices], [trimmed_fraction, 1 - trimmed_fraction]
        )
        if not low < high:
            return None
        grid = np.linspace(low, high, LOESS_POINT_COUNT)
        weights = compute_loess_weights(grid, probabilities, counts)
        curve = weights @ np.bincount(inverse_indices, self.is_positive)
        residuals = self.is_positive - np.interp(probabilities, grid, curve)[inverse_indices]
        standard_errors = [
            np.linalg.norm(np.bincount(self._unit_ids, point_weights[inverse_indices] * residuals))
            for point_weights in weights
        ]
        half_widths = Z_95 * np.array(standard_errors)
        return np.array([grid, curve, curve - half_widths, curve + half_widths]).clip(0, 1)

    def compute_risk_histograms(self) -> np.ndarray:
        """Return the fractions of positives and of negatives in `RISK_BIN_COUNT` equal bins."""
        class_scores = (
            self.scores[self.is_positive == class_flag].clip(0, 1) for class_flag in (True, False)
        )
        return np.array(
            [
                np.histogram(scores, RISK_BIN_COUNT, (0, 1))[0] / max(1, len(scores))
                for scores in class_scores
            ]
        )


def select_curve_class(dataset: DatasetRecord) -> str:
    """Return the positive class, else the rarest with enough rows, else the most frequent."""
    ascending_labels = sorted(dataset.classes, key=dataset.classes.__getitem__)
    eligible_labels = (
        label for label in ascending_labels if dataset.classes[label] >= MIN_CURVE_CLASS_ROWS
    )
    return dataset.positive or next(eligible_labels, ascending_labels[-1])


def needs_curves(manifest: Manifest, key: CombinationKey, reported_model: CombinationKey) -> bool:
    """Return whether the report plots the combination `key`.

    It plots the classifier of `reported_model` with every method, every classifier with the
    baseline, and the comparators, at the training size of `reported_model`.
    """
    settings = manifest.design
    return key.train_rows == reported_model.train_rows and (
        key.classifier in (reported_model.classifier, *manifest.comparators)
        or (key.augmenter, key.amount) == (settings.baseline_augmenter, settings.baseline_amount)
    )


def compute_decision_thresholds(prevalence: float) -> np.ndarray:
    """Return the decision curve's thresholds. Those far above `prevalence` have no clinical use."""
    upper_limit = max(MIN_DECISION_RANGE, DECISION_RANGE_PREVALENCE_RATIO * prevalence)
    return np.linspace(0, min(MAX_DECISION_RANGE, upper_limit), DECISION_THRESHOLD_COUNT + 1)[1:]


def compute_curves(
    predictions: pd.DataFrame,
    dataset: DatasetRecord,
    manifest: Manifest,
    reported_model: CombinationKey,
) -> dict[str, Any]:
    """Compute one combination's JSON-serializable curves for the class of `select_curve_class`."""
    label = select_curve_class(dataset)
    if predictions.empty or predictions[f"p_{label}"].isna().any():
        return {}
    seeds = predictions["seed"].to_numpy()
    folds = predictions["fold"].to_numpy()
    fold_offsets = np.flatnonzero((seeds[1:] != seeds[:-1]) | (folds[1:] != folds[:-1])) + 1
    unit_ids = predictions["unit" if "unit" in predictions else "row"].to_numpy()

    def build_class_scores(class_label: str, offsets: np.ndarray = fold_offsets) -> OneVsRestScores:
        is_positive = (predictions["y_true"] == class_label).to_numpy()
        return OneVsRestScores(
            is_positive, predictions[f"p_{class_label}"].to_numpy(float), unit_ids, offsets
        )

    class_scores = build_class_scores(label)
    settings = manifest.design
    curves = class_scores.compute_discrimination_curves()
    method = predictions["augmenter"].iloc[0], predictions["amount"].iloc[0]
    classifier = predictions["classifier"].iloc[0]
    fallbacks = [record.classifier for record in manifest.classifiers[:FALLBACK_CLASSIFIER_COUNT]]
    if classifier not in (reported_model.classifier, *fallbacks, *manifest.comparators):
        return _to_rounded_lists({"roc": curves["roc"]} if curves else {})
    if curves and is_pooled_metric(METRICS["average_precision"], dataset, manifest):
        seed_scores = build_class_scores(label, np.flatnonzero(seeds[1:] != seeds[:-1]) + 1)
        curves["precision"] = seed_scores.compute_discrimination_curves()["precision"]
    is_detailed = method in (
        (settings.baseline_augmenter, settings.baseline_amount),
        (reported_model.augmenter, reported_model.amount),
    )
    # Sites count equally, as in thresholds.csv.
    site_offsets: list[int] = list(fold_offsets) if dataset.sites else []
    outcomes = np.split(class_scores.is_positive, site_offsets)
    risks = np.split(class_scores.scores, site_offsets)
    prevalence = float(np.mean([part.mean() for part in outcomes]))
    class_curves = {}
    if predictions["is_probability"].all():
        curves["calibration"] = class_scores.compute_binned_calibration()
        thresholds = compute_decision_thresholds(prevalence)
        curves["net_benefit"] = np.mean(
            [compute_net_benefit(*part, thresholds) for part in zip(outcomes, risks, strict=True)],
            0,
        )
        curves["risks"] = class_scores.compute_risk_histograms()
        if is_detailed and (smooth_curve := class_scores.compute_smooth_calibration()) is not None:
            curves["smooth"] = smooth_curve
    if is_detailed and len(dataset.classes) > 2:
        curves_by_class = {
            class_label: build_class_scores(class_label).compute_discrimination_curves()
            for class_label in list(dataset.classes)[:MAX_CURVE_CLASSES]
        }
        class_curves["by_class"] = _to_rounded_lists(
            {
                class_label: discrimination["roc"]
                for class_label, discrimination in curves_by_class.items()
                if discrimination
            }
        )
    return {"share": prevalence, **_to_rounded_lists(curves), **class_curves}


def _to_rounded_lists(curves: dict[str, np.ndarray]) -> dict[str, Any]:
    decimals = {"roc": 3, "precision": 3, "risks": 3}
    return {name: curve.round(decimals.get(name, 5)).tolist() for name, curve in curves.items()}

"""The table of mean scores over splits, for each combination and each method."""

from typing import Any

import numpy as np
import pandas as pd

from bench.evaluation.score_tensor import (
    ScoreTensor,
    average_over_classifiers,
    select_primary_classifiers,
)
from bench.results.table_builder import ResultTableBuilder
from bench.stats.significance import compute_nanmean, compute_split_moments


def compute_means_table(tensor: ScoreTensor) -> pd.DataFrame:
    """Summarize `tensor` over splits.

    A combination has a row for each metric that it was expected to score or did score. A method
    has a row with an empty `classifier`, averaged over classifiers as in the primary comparison.
    """
    table_builder = ResultTableBuilder()
    metrics = np.array(tensor.metrics, object)
    augmenters, amounts = np.array(tensor.methods, object).T
    classifiers = np.array([*tensor.classifiers, ""], object)
    is_averaged = ~np.isin(tensor.classifiers, tensor.manifest.comparators)
    for dataset_index, size_index in np.ndindex(tensor.shape[:2]):
        # A plugin's metric may be infinite, and the difference of two such scores is NaN.
        with np.errstate(invalid="ignore"):
            columns = _summarize_scores(
                tensor.values[dataset_index, size_index], tensor.baseline_index, is_averaged
            )
            split_scores = _append_classifier_average(
                tensor.split_values[dataset_index, size_index], is_averaged
            )
            split_variances = compute_split_moments(split_scores)[2]
        columns["sd"] = np.where(columns["n"] > 0, np.sqrt(split_variances), np.nan)
        is_expected = tensor.is_expected[dataset_index, size_index]
        columns["applicable"] = np.dstack([is_expected, is_expected[..., is_averaged].any(-1)])
        row_mask = columns["applicable"] | (columns["n"] > 0)
        metric_indices, method_indices, classifier_indices = np.nonzero(row_mask)
        key_columns: dict[str, Any] = {
            "dataset": tensor.datasets[dataset_index],
            "train_rows": tensor.training_sizes[size_index],
            "augmenter": augmenters[method_indices],
            "amount": amounts[method_indices],
            "classifier": classifiers[classifier_indices],
            "metric": metrics[metric_indices],
        }
        table_builder.add_rows(
            "means", key_columns | {name: values[row_mask] for name, values in columns.items()}
        )
    return table_builder.build_table("means")


def _summarize_scores(
    scores: np.ndarray, baseline_index: int, is_averaged: np.ndarray
) -> dict[str, np.ndarray]:
    """Reduce (metric, method, classifier, split) to columns of (metric, method, classifier + 1)."""
    baseline_scores = scores[:, [baseline_index]]
    paired_baseline = np.where(np.isnan(scores), np.nan, baseline_scores)
    is_paired = ~np.isnan(paired_baseline).all(-1)
    extended_scores = _append_classifier_average(scores, is_averaged)
    return {
        "n": np.count_nonzero(~np.isnan(extended_scores), axis=-1),
        "value": compute_nanmean(extended_scores),
        "baseline": compute_nanmean(_append_classifier_average(paired_baseline, is_averaged)),
        "diff": compute_nanmean(_append_classifier_average(scores - baseline_scores, is_averaged)),
        "n_classifiers": np.dstack(
            [is_paired, select_primary_classifiers(paired_baseline[..., is_averaged, :]).sum(-1)]
        ),
    }


def _append_classifier_average(scores: np.ndarray, is_averaged: np.ndarray) -> np.ndarray:
    average = average_over_classifiers(scores[..., is_averaged, :])
    return np.concatenate([scores, average[..., None, :]], axis=-2)

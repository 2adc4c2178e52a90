"""Comparisons of methods across datasets, with the dataset as the unit of analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.evaluation.score_tensor import has_enough_pairs
from bench.metrics.label_counts import divide_or_nan
from bench.metrics.registry import compute_equivalence_margin, get_metrics
from bench.results.manifest import Manifest
from bench.stats.meta_analysis import compute_prediction_interval
from bench.stats.metric_scores import PairedDifferences
from bench.stats.significance import (
    SCORE_TOLERANCE,
    compute_critical_difference,
    compute_friedman_p_value,
    compute_holm_p_values,
    compute_midranks,
    compute_min_wilcoxon_p_values,
    compute_nanmean,
    compute_split_moments,
    compute_wilcoxon_p_values,
)
from bench.stats.variance import VarianceEstimate
from bench.stats.verdicts import compute_verdicts

CrossDatasetColumns = dict[str, Any]


def compare_across_datasets(
    verdicts: pd.DataFrame,
    comparisons: pd.DataFrame,
    manifest: Manifest,
    min_dataset_count: int = 2,
) -> Iterator[tuple[str, CrossDatasetColumns]]:
    """Yield the table name and columns of each part of `pooled` and the rank tables.

    `verdicts` must include the standard `error` column. A method's value on a dataset is a
    difference from the baseline. Unlike a mean score, that cannot improve because a difficult
    split is missing.
    """
    tested_tables = [_select_tested_rows(table, manifest) for table in (verdicts, comparisons)]
    for training_size in manifest.training_sizes:
        size_verdicts, size_comparisons = (
            table[table["train_rows"].fillna(0) == (training_size or 0)] for table in tested_tables
        )
        for name, metric_verdicts in size_verdicts.groupby("metric", sort=False):
            if metric_verdicts["dataset"].nunique() >= min_dataset_count:
                metric_comparisons = size_comparisons[size_comparisons["metric"] == name]
                effects = _MethodEffects(metric_verdicts, metric_comparisons, str(name), manifest)
                for table_name, columns in effects.iter_tables():
                    yield table_name, {"train_rows": training_size, "metric": name} | columns


def _select_tested_rows(table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Drop the diagnostic metrics, and the methods whose new rows may derive from test rows."""
    tested_metrics = [name for name, metric in get_metrics(manifest).items() if metric.is_tested]
    row_mask = table["metric"].isin(tested_metrics)
    for record in manifest.withheld:
        is_baseline = record.augmenter == manifest.design.baseline_augmenter
        is_involved = (table["augmenter"] == record.augmenter) | is_baseline
        row_mask &= ~(is_involved & (table["dataset"] == record.dataset))
    return table[row_mask]


class _MethodEffects:
    """Differences from the baseline in one metric. Method index 0 is the baseline."""

    def __init__(
        self, verdicts: pd.DataFrame, comparisons: pd.DataFrame, name: str, manifest: Manifest
    ) -> None:
        self._verdicts = verdicts
        self._manifest = manifest
        self._metric = get_metrics(manifest)[name]
        self._sign = 1 if self._metric.higher_is_better else -1
        tested_methods = set(zip(verdicts["augmenter"], verdicts["amount"], strict=True))
        suite_methods = (method.key for method in manifest.arms)
        self._methods = pd.MultiIndex.from_tuples(
            [manifest.design.baseline_key, *filter(tested_methods.__contains__, suite_methods)]
        )
        self._datasets = pd.Index(verdicts["dataset"].unique())
        self._classifiers = pd.Index([record.classifier for record in manifest.classifiers])
        self._classifier_differences = self._build_classifier_differences(comparisons)

    def _get_indices(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the dataset index and the method index of each row of `table`."""
        methods = pd.MultiIndex.from_frame(table[["augmenter", "amount"]])
        return self._datasets.get_indexer(table["dataset"]), self._methods.get_indexer(methods)

    def _build_classifier_differences(self, comparisons: pd.DataFrame) -> np.ndarray:
        """Return the mean differences, with shape (dataset, method, classifier)."""
        shape = len(self._datasets), len(self._methods), len(self._classifiers)
        indices = (
            *self._get_indices(comparisons),
            self._classifiers.get_indexer(comparisons["classifier"]),
        )
        differences = np.full(shape, np.nan)
        differences[indices] = comparisons["diff"]
        pair_counts = np.zeros(shape)
        pair_counts[indices] = comparisons["n"]
        differences[~has_enough_pairs(pair_counts, pair_counts.max(-1, keepdims=True))] = np.nan
        differences[:, 0] = np.where(np.isnan(differences).all(1), np.nan, 0)
        return differences

    def iter_tables(self) -> Iterator[tuple[str, CrossDatasetColumns]]:
        """Yield the name and columns of each table."""
        yield "pooled", self._compute_pooled_columns()
        differences = self._classifier_differences
        has_results = ~np.isnan(differences).all((0, 2))
        is_shared = ~np.isnan(differences[:, has_results]).any(1, keepdims=True)
        shared_means = compute_nanmean(np.where(is_shared, differences, np.nan))
        yield "ranks", self._compute_rank_columns(shared_means)
        for index in np.flatnonzero(~np.isnan(differences).all((0, 1))):
            columns = self._compute_rank_columns(differences[..., index])
            yield "ranks_by_classifier", columns | {"classifier": self._classifiers[index]}
        yield "rank_tests", self._compute_pairwise_columns()

    def _compute_pooled_columns(self) -> CrossDatasetColumns:
        """Test each method's mean primary difference over the datasets."""
        verdicts = self._verdicts
        dataset_indices, method_indices = self._get_indices(verdicts)

        def build_matrix(values: pd.Series) -> np.ndarray:
            """Arrange `values` with shape (method without the baseline, dataset)."""
            matrix = np.full((len(self._methods), len(self._datasets)), np.nan)
            matrix[method_indices, dataset_indices] = values
            return matrix[1:]

        differences = build_matrix(verdicts["diff"])
        dataset_count, diff, between_variance = compute_split_moments(differences)
        # A few datasets may agree by chance, so the within-dataset variance is a lower bound.
        total_variance = np.maximum(
            divide_or_nan(between_variance, dataset_count),
            divide_or_nan(np.nansum(build_matrix(verdicts["error"]) ** 2, 1), dataset_count**2),
        )
        paired_differences = PairedDifferences(
            dataset_count,
            diff,
            VarianceEstimate(total_variance, dataset_count - 1, between_variance == 0),
            # A positive within-dataset variance already allows for unobserved discordant rows.
            effective_sample_size=np.where(total_variance > 0, np.inf, dataset_count),
        )
        manifest = self._manifest
        records = [record for record in manifest.datasets if record.label in self._datasets]
        margins = [
            compute_equivalence_margin(verdicts["metric"].iloc[0], record, manifest)
            for record in records
        ]
        class_count = max(len(record.classes) for record in records)
        columns = compute_verdicts(
            paired_differences,
            self._metric,
            class_count,
            float(np.mean(margins)),
            manifest.design.alpha,
        )
        wins, losses = (
            np.nansum(build_matrix(verdicts["verdict"] == verdict), 1)
            for verdict in ("helps", "harms")
        )
        limits = self._metric.get_limits(class_count)
        return (
            self._build_key_columns(slice(1, None))
            | columns
            | compute_prediction_interval(columns, limits)
            | {"wins": wins, "ties": dataset_count - wins - losses, "losses": losses}
            | {"gained": (self._sign * differences >= SCORE_TOLERANCE).sum(1)}
            | {"lost": (self._sign * differences <= -SCORE_TOLERANCE).sum(1)}
        )

    def _compute_rank_columns(self, differences: np.ndarray) -> CrossDatasetColumns:
        """Rank (dataset, method) `differences`, on the datasets with every method that has any."""
        has_results = ~np.isnan(differences).all(0)
        is_complete = ~np.isnan(differences[:, has_results]).any(1) & has_results.any()
        ranks = compute_midranks(-self._sign * differences[is_complete])
        dataset_count = int(is_complete.sum())
        return self._build_key_columns(slice(None)) | {
            "n": dataset_count * has_results,
            "mean_rank": compute_nanmean(ranks, axis=0),
            "p_friedman": compute_friedman_p_value(ranks[:, has_results]),
            "critical_difference": compute_critical_difference(
                int(has_results.sum()), dataset_count, self._manifest.design.alpha
            ),
        }

    def _compute_pairwise_columns(self) -> CrossDatasetColumns:
        """Run a Wilcoxon test for each pair of methods, on the classifiers that both have."""
        baseline_indices, treatment_indices = np.triu_indices(len(self._methods), 1)
        differences = np.transpose(
            [
                compute_nanmean(values[treatment_indices] - values[baseline_indices])
                for values in self._classifier_differences
            ]
        )
        p_values = compute_wilcoxon_p_values(differences)
        dataset_count = np.count_nonzero(~np.isnan(differences), axis=1)
        is_unchanged = ~(np.abs(differences) >= SCORE_TOLERANCE).any(1)
        min_p_values = compute_min_wilcoxon_p_values(dataset_count)
        is_proposed = np.array([key == self._manifest.design.proposed for key in self._methods])
        has_proposed = is_proposed[treatment_indices] | is_proposed[baseline_indices]
        columns = {
            "n": dataset_count,
            "diff": compute_nanmean(differences),
            "p": p_values,
            "p_holm": compute_holm_p_values(p_values, is_unchanged),
            "p_holm_proposed": compute_holm_p_values(
                np.where(has_proposed, p_values, np.nan), is_unchanged
            ),
            "p_min": min_p_values,
            "p_holm_min": compute_holm_p_values(np.where(is_unchanged, np.nan, min_p_values)),
        }
        return (
            self._build_key_columns(treatment_indices)
            | self._build_key_columns(baseline_indices, "baseline_")
            | columns
        )

    def _build_key_columns(self, method_indices: Any, prefix: str = "") -> CrossDatasetColumns:
        methods = self._methods[method_indices]
        return {
            f"{prefix}augmenter": methods.get_level_values(0).to_numpy(object),
            f"{prefix}amount": methods.get_level_values(1).to_numpy(object),
        }

"""The state shared by the result tables of one dataset at one training size."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench.results.manifest import DatasetRecord, Manifest
from bench.stats.metric_scores import MetricScores, PairedDifferences
from bench.stats.verdicts import compute_verdicts, estimate_required_sample_sizes


@dataclass(frozen=True)
class EvaluationContext:
    """One dataset of a run, at one training size."""

    manifest: Manifest
    dataset: DatasetRecord
    train_rows: int | None

    @cached_property
    def methods(self) -> list[tuple[str, str]]:
        """The augmenter label and amount of each method."""
        return [(method.augmenter, method.amount) for method in self.manifest.arms]

    @cached_property
    def classifiers(self) -> list[str]:
        """The classifier labels."""
        return [record.classifier for record in self.manifest.classifiers]

    @property
    def baseline_index(self) -> int:
        """The index of the baseline in `methods`."""
        settings = self.manifest.design
        return self.methods.index((settings.baseline_augmenter, settings.baseline_amount))

    @cached_property
    def leakage_mask(self) -> np.ndarray:
        """A mask of the methods whose new rows may derive from test rows."""
        augmenter_labels = {
            record.augmenter
            for record in self.manifest.withheld
            if record.dataset == self.dataset.label
        }
        return np.array([augmenter in augmenter_labels for augmenter, _ in self.methods])

    def find_unreplicated_methods(self, metric_scores: MetricScores) -> np.ndarray:
        """Return a mask of the random methods whose variance between fits is unknown."""
        test_name = metric_scores.variance_estimator.test_name
        unreplicated_methods = self.manifest.list_unreplicated_methods(test_name)
        return np.array([method in unreplicated_methods for method in self.manifest.arms])

    @property
    def dataset_columns(self) -> dict[str, Any]:
        """The `dataset` and `train_rows` columns."""
        return {"dataset": self.dataset.label, "train_rows": self.train_rows}

    def build_key_columns(
        self, method_indices: np.ndarray, classifier_indices: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Return the key columns of combinations, or of methods if `classifier_indices` is None."""
        augmenter_labels, amounts = np.array(self.methods, object).T
        classifier_labels = (
            ""
            if classifier_indices is None
            else np.array(self.classifiers, object)[classifier_indices]
        )
        return self.dataset_columns | {
            "augmenter": augmenter_labels[method_indices],
            "amount": amounts[method_indices],
            "classifier": classifier_labels,
        }

    def compute_test_columns(
        self, metric_scores: MetricScores, differences: PairedDifferences, is_withheld: np.ndarray
    ) -> dict[str, Any]:
        """Return the verdict and required sample size columns for one Holm family.

        A contrast in the mask `is_withheld` keeps its interval, but has no verdict or adjusted p.
        """
        settings = self.manifest.design
        row_count = sum(self.dataset.classes.values())
        columns = compute_verdicts(
            differences,
            metric_scores.metric,
            len(self.dataset.classes),
            metric_scores.margin,
            settings.alpha,
        )
        columns["verdict"] = np.where(is_withheld, "", columns["verdict"])
        columns["p_holm"] = np.where(is_withheld, np.nan, columns.get("p_holm", np.nan))
        seed_count = len(settings.seeds)
        has_fixed_training_size = self.train_rows is not None
        required_sizes = estimate_required_sample_sizes(
            differences,
            columns["verdict"],
            settings.alpha,
            row_count,
            seed_count,
            has_fixed_training_size,
        )
        return {"metric": metric_scores.name} | columns | required_sizes

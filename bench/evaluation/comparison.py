"""Paired comparisons on one dataset: of methods, augmenters, combinations and classifiers.

`is_expected` is a (method, classifier) mask of the combinations that should have scores, whether or
not they failed.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bench.evaluation.context import EvaluationContext
from bench.evaluation.score_tensor import average_over_classifiers, select_primary_classifiers
from bench.evaluation.selection_bias import correct_selection_bias
from bench.stats.metric_scores import Contrast, MetricScores, PairedDifferences
from bench.stats.significance import (
    compute_holm_p_values,
    compute_welch_p_values,
    run_paired_t_test,
)
from bench.stats.verdicts import find_unchanged, stack_differences

ComparisonColumns = dict[str, Any]


class SubgroupScores(NamedTuple):
    """The scores of one metric in one site or subgroup."""

    column_index: int
    """Equal for the levels of one column, which are consecutive."""
    columns: ComparisonColumns
    """The `subgroup`, `rows` and `events` columns."""
    metric_scores: MetricScores


class _Family(NamedTuple):
    """The contrasts that one Holm correction covers.

    A contrast is the mean difference over pairs of combinations. `treatment` and `baseline` hold
    the method indices and the classifier indices, with shape (2, contrast, pair).
    """

    key_columns: ComparisonColumns
    treatment: np.ndarray
    baseline: np.ndarray
    is_paired: np.ndarray
    """A (contrast, pair) mask of the pairs that apply."""
    is_untested: np.ndarray
    """A mask of the contrasts that involve a method whose new rows may derive from test rows."""

    def compute_differences(
        self, metric_scores: MetricScores
    ) -> tuple[np.ndarray, PairedDifferences]:
        """Return the (contrast, split) differences, and their means and variances."""
        values = metric_scores.values
        pair_differences = np.where(
            self.is_paired[..., None], values[*self.treatment] - values[*self.baseline], np.nan
        )
        contrasts = [
            Contrast(
                list(zip(*self.treatment[:, index, pair_mask].tolist(), strict=True)),
                list(zip(*self.baseline[:, index, pair_mask].tolist(), strict=True)),
            )
            for index, pair_mask in enumerate(select_primary_classifiers(pair_differences))
        ]
        split_differences = average_over_classifiers(pair_differences)
        differences = metric_scores.compute_differences(split_differences, contrasts)
        variance = differences.variance._replace(
            total=np.where(self.is_untested, np.nan, differences.variance.total)
        )
        return split_differences, differences._replace(variance=variance)

    def find_withheld(self, context: EvaluationContext, metric_scores: MetricScores) -> np.ndarray:
        """Return a mask of the contrasts that get no verdict."""
        is_unreplicated = context.find_unreplicated_methods(metric_scores)
        treatment_methods = self.treatment[0]
        baseline_methods = self.baseline[0]
        # Two classifiers under one method share its training rows.
        return self.is_untested | (
            (is_unreplicated[treatment_methods] | is_unreplicated[baseline_methods])
            & (treatment_methods != baseline_methods)
        ).any(1)


def run_comparisons(
    context: EvaluationContext,
    metric_scores: MetricScores,
    subgroups: Sequence[SubgroupScores],
    is_expected: np.ndarray,
) -> Iterator[tuple[str, ComparisonColumns]]:
    """Yield the table name and the columns of every comparison in one metric."""
    families = _FamilyBuilder(context, is_expected)
    methods, combinations = families.build_against_baseline()
    for table_name, family in (
        ("verdicts", methods),
        ("comparisons", combinations),
        ("augmenter_effects", families.build_augmenter_family()),
        ("classifier_comparisons", families.build_classifier_family()),
        *(("proposed_comparisons", family) for family in families.build_proposed_families()),
    ):
        if family:
            yield table_name, _test_family(context, metric_scores, family)
    if metric_scores.metric.is_tested:
        yield "best", correct_selection_bias(context, metric_scores)
        for family in (methods, combinations):
            if family and subgroups:
                for columns in _test_subgroups(context, subgroups, family):
                    yield "subgroup_effects", columns


class _FamilyBuilder:
    """A builder of each table's family. A family without any contrast is None."""

    def __init__(self, context: EvaluationContext, is_expected: np.ndarray) -> None:
        self._context = context
        self._is_expected = is_expected
        self._combinations = np.indices(is_expected.shape)
        """The method index and the classifier index, with shape (2, method, classifier)."""

    def build_against_baseline(self) -> tuple[_Family | None, _Family | None]:
        """Return the families of methods and of combinations against the baseline method."""
        baseline = self._combinations[:, [self._context.baseline_index]]
        return self._build_method_families(self._combinations, baseline)

    def build_proposed_families(self) -> tuple[_Family | None, ...]:
        """Return the families of `compare.proposed` against each other method, if it is set."""
        proposed_method = self._context.manifest.design.proposed
        if proposed_method is None:
            return ()
        proposed = self._combinations[:, [self._context.methods.index(proposed_method)]]
        return self._build_method_families(proposed, self._combinations)

    def build_classifier_family(self) -> _Family | None:
        """Return the family of classifiers against `compare.classifier`, under each method."""
        baseline_label = self._context.manifest.design.baseline_classifier
        if baseline_label is None:
            return None
        baseline = self._combinations[:, :, [self._context.classifiers.index(baseline_label)]]
        return self._build_combination_family(self._combinations, baseline)

    def build_augmenter_family(self) -> _Family | None:
        """Return the family of augmenters against the baseline, each averaged over its amounts."""
        indices_by_augmenter: dict[str, list[int]] = {}
        for method_index, (augmenter, _) in enumerate(self._context.methods):
            if method_index != self._context.baseline_index:
                indices_by_augmenter.setdefault(augmenter, []).append(method_index)
        if not indices_by_augmenter:
            return None
        # Padding with the baseline adds no pair, since a combination is not paired with itself.
        shape = len(indices_by_augmenter), max(map(len, indices_by_augmenter.values()))
        method_indices = np.full(shape, self._context.baseline_index)
        for row, indices in zip(method_indices, indices_by_augmenter.values(), strict=True):
            row[: len(indices)] = indices
        treatment, baseline = (
            self._combinations[:, indices].reshape(2, len(indices), -1)
            for indices in (method_indices, np.full(shape, self._context.baseline_index))
        )
        return self._build_family(treatment, baseline, averaged_columns=("amount", "classifier"))

    def _build_method_families(
        self, treatment: np.ndarray, baseline: np.ndarray
    ) -> tuple[_Family | None, _Family | None]:
        treatment, baseline = np.broadcast_arrays(treatment, baseline)
        return (
            self._build_family(treatment, baseline, averaged_columns=("classifier",)),
            self._build_combination_family(treatment, baseline),
        )

    def _build_combination_family(
        self, treatment: np.ndarray, baseline: np.ndarray
    ) -> _Family | None:
        treatment, baseline = np.broadcast_arrays(treatment, baseline)
        return self._build_family(treatment.reshape(2, -1, 1), baseline.reshape(2, -1, 1))

    def _build_family(
        self, treatment: np.ndarray, baseline: np.ndarray, averaged_columns: Sequence[str] = ()
    ) -> _Family | None:
        context = self._context
        is_paired = (
            self._is_expected[*treatment]
            & self._is_expected[*baseline]
            & (treatment != baseline).any(0)
        )
        contrast_mask = is_paired.any(1)
        if not contrast_mask.any():
            return None
        treatment = treatment[:, contrast_mask]
        baseline = baseline[:, contrast_mask]
        baseline_columns = context.build_key_columns(*baseline[:, :, 0])
        key_columns = context.build_key_columns(*treatment[:, :, 0]) | {
            f"baseline_{name}": baseline_columns[name]
            for name in ("augmenter", "amount", "classifier")
        }
        if averaged_columns:
            key_columns |= dict.fromkeys([*averaged_columns, "baseline_classifier"], "")
        is_untested = (context.leakage_mask[treatment[0]] | context.leakage_mask[baseline[0]]).any(
            1
        )
        return _Family(key_columns, treatment, baseline, is_paired[contrast_mask], is_untested)


def _test_family(
    context: EvaluationContext, metric_scores: MetricScores, family: _Family
) -> ComparisonColumns:
    split_differences, differences = family.compute_differences(metric_scores)
    is_withheld = family.find_withheld(context, metric_scores)
    columns = family.key_columns | context.compute_test_columns(
        metric_scores, differences, is_withheld
    )
    if metric_scores.metric.is_tested and metric_scores.variance_estimator.is_resampled:
        split_differences = np.where(family.is_untested[:, None], np.nan, split_differences)
        uncorrected_test = run_paired_t_test(split_differences, 0)
        corrected_test = run_paired_t_test(split_differences, context.dataset.test_to_train)
        columns |= {
            "t_nadeau_bengio": corrected_test.t,
            "p_nadeau_bengio": corrected_test.p,
            "t_plain": uncorrected_test.t,
            "df_plain": uncorrected_test.df,
            "p_plain": uncorrected_test.p,
        }
    return columns


def _test_subgroups(
    context: EvaluationContext, subgroups: Sequence[SubgroupScores], family: _Family
) -> Iterator[ComparisonColumns]:
    """Yield the columns of each subgroup. One Holm correction covers all subgroups."""
    differences = stack_differences(
        [family.compute_differences(subgroup.metric_scores)[1] for subgroup in subgroups]
    )
    is_withheld = np.array(
        [family.find_withheld(context, subgroup.metric_scores) for subgroup in subgroups]
    )
    columns = context.compute_test_columns(subgroups[0].metric_scores, differences, is_withheld)
    columns |= _test_interactions(differences, [subgroup.column_index for subgroup in subgroups])
    for index, subgroup in enumerate(subgroups):
        yield (
            family.key_columns
            | subgroup.columns
            | {
                name: values[index] if np.ndim(values) else values
                for name, values in columns.items()
            }
        )


def _test_interactions(
    differences: PairedDifferences, column_indices: list[int]
) -> ComparisonColumns:
    """Test, for (subgroup, contrast) `differences`, that the levels of each column differ."""
    level_counts = [len(list(levels)) for _, levels in groupby(column_indices)]
    level_indices = np.split(np.arange(len(column_indices)), np.cumsum(level_counts)[:-1])
    variance = differences.variance
    p_values = np.array(
        [
            compute_welch_p_values(
                differences.diff[levels].T, variance.total[levels].T, variance.df[levels].T
            )
            for levels in level_indices
        ]
    )
    is_unchanged = (find_unchanged(differences) | np.isnan(differences.diff)).all(0)
    p_holm = compute_holm_p_values(p_values, is_unchanged)
    return {
        "p_interaction": p_values.repeat(level_counts, axis=0),
        "p_interaction_holm": p_holm.repeat(level_counts, axis=0),
    }

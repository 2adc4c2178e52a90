"""The facts that conclusions and recommendations state. findings.jinja has their sentences."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd

from bench.report.document import NO_VERDICT
from bench.report.pooled_view import PooledView
from bench.report.rows import Row
from bench.report.scope import Scope
from bench.report.view import DatasetView, get_main_view
from bench.results.diagnostics import DiagnosticKind
from bench.text import format_method_name

# Above this multiple of the current row count, a sample size estimate is unreliable.
MAX_SAMPLE_SIZE_RATIO = 50
CHANCE_AUC = 0.5


class Comparison:
    """The tests of one metric in a dataset or across datasets, most favorable first."""

    def __init__(self, scope: Scope, metric: str, changes: Iterable[Row] | None = None):
        """Sort `changes`, which default to the tests of the methods that can be compared."""
        if changes is None:
            changes = (
                row for row in scope.get_effects(metric) if row.n and row.verdict != NO_VERDICT
            )
        self.scope = scope
        self.metric_name = scope.names.format_metric(metric).inline
        self.is_label_metric = scope.names.has_label_metric([metric])
        sign = 1 if scope.names.metrics[metric].higher_is_better else -1
        self.changes = sorted(changes, key=lambda change: -sign * change.diff)
        self.gains = [change for change in self.changes if sign * change.diff > 0]
        self.improvements = self.select_changes("helps")
        self.deteriorations = self.select_changes("harms")[::-1]

    def select_changes(self, verdict: str) -> list[Row]:
        """Return the changes with `verdict`."""
        return [change for change in self.changes if change.verdict == verdict]

    def list_names(self, changes: list[Row]) -> list[str]:
        """List the methods of `changes`, naming an augmenter once if it has all its amounts."""
        listed_counts = Counter(change.augmenter for change in changes)
        names = self.scope.names
        return [
            f"{names.get_augmenter(change.augmenter).inline} (all amounts)"
            if 1 < names.amount_counts[change.augmenter] == listed_counts[change.augmenter]
            else change.name
            for change in changes
        ]


class DatasetFindings:
    """The results of one dataset, led by the primary metric at the largest training size."""

    def __init__(self, views: list[DatasetView]) -> None:
        self.view = view = get_main_view(views)
        metric = view.primary_metric
        self.primary = Comparison(view, metric)
        self.secondary = [Comparison(view, name) for name in view.tested_metrics[1:]]
        self.other_sizes = [
            Comparison(other, metric)
            for other in views
            if other is not view and other.ranked_methods
        ]
        self.unscored_names = [effect.name for effect in view.get_effects(metric) if not effect.n]
        # A stored verdict is never called equivalent while its interval passes the margin.
        self.equivalent_changes = [
            change
            for change in self.primary.select_changes("equivalent")
            if max(-change.ci_low, change.ci_high) <= view.get_margin(metric)
        ]
        # Comparators are listed last.
        split_counts = view.get_split_counts(metric)[view.baseline_index, : view.model_count]
        self.classifier_count = int((split_counts > 0).sum())
        self.augmenter_changes = [
            test
            for test in view.select_tests("augmenter_effects", metric=metric)
            if view.names.amount_counts[test.augmenter] > 1
        ]
        """The changes of the augmenters with several amounts, averaged over the amounts."""

    @property
    def has_threshold_artifact(self) -> bool:
        """Whether a gain is claimed over a baseline that makes almost no positive predictions."""
        view = self.view
        tests = view.select_rows("comparisons", metric=view.primary_metric)
        tests += [*self.primary.improvements, *filter(None, [view.best_row])]
        has_gain = any(test.verdict == "helps" for test in tests)
        return has_gain and self.primary.is_label_metric and bool(view.no_positive_predictions)

    def compare_classifiers(self, change: Row) -> Comparison:
        """Return the changes of the method of `change` for each classifier."""
        view = self.view
        cells = {column: change[column] for column in ("metric", "augmenter", "amount")}
        changes = [
            Row(test, name=view.names.get_classifier(test.classifier).inline)
            for test in view.select_rows("comparisons", classifier=view.classifier_labels, **cells)
            if not math.isnan(test.diff)
        ]
        return Comparison(view, change.metric, changes)

    def list_discordant_changes(self) -> list[tuple[Row, Comparison]]:
        """Return the methods whose effect differs by classifier, in direction or significance."""
        return [
            (change, by_classifier)
            for change in self.primary.changes
            if (by_classifier := self.compare_classifiers(change)).changes[1:]
            and len(by_classifier.improvements) < len(by_classifier.changes)
            and (
                by_classifier.improvements
                or (by_classifier.deteriorations and change.verdict == "helps")
            )
        ]

    def find_unchanged_auc(self, change: Row) -> float | None:
        """Return the AUC difference if it is negligible although a label metric has improved."""
        method_index = self.view.method_keys.index(change.method_key)
        gain = self.view.get_method_difference("roc_auc", method_index)
        is_expected = not self.primary.is_label_metric or self.view.is_decision_rule(method_index)
        return gain if not is_expected and gain < self.view.get_margin("roc_auc") else None

    def count_selections(self) -> dict[str, dict[str, int]]:
        """Count the fits in which each automatic chooser selected each method."""
        names = self.view.names
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.view.select_rows("choices", step="auto"):
            counts[names.get_augmenter(row.augmenter).inline][names.format_choice(row.choice)] += 1
        return {chooser: dict(counter.most_common()) for chooser, counter in counts.items()}

    def list_group_estimates(self, keys: list[str]) -> list[tuple[tuple[float, ...], str]]:
        """Return the reported model's estimates in sites or subgroups, in ascending order."""
        view = self.view
        estimates = (view.get_estimate(view.primary_metric, *view.reported_model, k) for k in keys)
        return sorted(
            item for item in zip(estimates, keys, strict=True) if not math.isnan(item[0][0])
        )

    def list_interaction_tests(self) -> list[Row]:
        """Return the tests that an effect differs between subgroups, by ascending p-value."""
        rows = self.view.select_tests(
            "subgroup_effects", metric=self.view.primary_metric, classifier=""
        )
        return sorted(
            (row for row in rows if not math.isnan(row.p_interaction_holm)),
            key=lambda row: row.p_interaction_holm,
        )

    def find_heterogeneity(self, combination: tuple[int, int]) -> Row | None:
        """Return a combination's random-effects summary over sites, if it has one."""
        cells = self.view.get_combination_cells(*combination)
        rows = self.view.select_rows("heterogeneity", metric=self.view.primary_metric, **cells)
        return next(iter(rows), None)


class SampleSize(NamedTuple):
    """The seeds or rows that would detect an observed difference. None means no estimate."""

    seed_count: int | None
    row_count: int | None
    is_impractical: bool


class Recommendation:
    """The best combination of a dataset that has a row in best.csv, and how to apply it."""

    def __init__(self, findings: DatasetFindings) -> None:
        self._findings = findings
        self._view = view = findings.view
        assert view.best_row
        side = "with" if view.best_row["verdict"] == "helps" else "without"
        self.combination = view.get_selected_combination(view.best_row, side)
        self.estimate = [view.best_row[side + suffix] for suffix in ("", "_ci_low", "_ci_high")]
        self.is_near_chance = view.get_estimate("roc_auc", *self.combination)[1] <= CHANCE_AUC
        self.is_miscalibrated = bool(
            view.get_diagnostics(DiagnosticKind.MISCALIBRATION, self.combination)
        )

    @property
    def command(self) -> str:
        """The `bench predict` command. Each results directory has a suite.yaml."""
        view = self._view
        arguments = ["bench", "predict", view.manifest.suite_file or "suite.yaml", "NEW_DATA.csv"]
        if view.manifest.datasets[1:]:
            arguments += ["--dataset", view.dataset.label]
        method_index, classifier_index = self.combination
        augmenter, amount = view.method_keys[method_index]
        has_single_amount = view.names.amount_counts[augmenter] == 1
        method = augmenter if has_single_amount else format_method_name(augmenter, amount)
        classifier = view.classifier_labels[classifier_index]
        arguments += ["--augmenter", method, "--classifier", classifier, "-o", "predictions.csv"]
        return shlex.join(arguments)

    def find_alternative(self) -> tuple[Row, Row] | None:
        """Return the method and the other classifier with the largest significant gain, if any."""
        findings = self._findings
        if self.combination[0] or findings.has_threshold_artifact:
            return None
        pairs = (
            (method, classifier)
            for method in findings.primary.changes
            for classifier in findings.compare_classifiers(method).improvements
            if classifier.classifier != self._view.classifier_labels[self.combination[1]]
        )
        return max(pairs, key=lambda pair: abs(pair[1].diff), default=None)

    def get_sample_size(self, required_rows: Any, required_seeds: Any = None) -> SampleSize:
        """Convert the cells `rows_needed` and `seeds_needed`, rounding the rows to two digits."""
        if not pd.isna(required_seeds) and required_seeds > len(self._view.protocol.seeds):
            return SampleSize(required_seeds, None, False)
        if pd.isna(required_rows):
            return SampleSize(None, None, False)
        is_impractical = required_rows > MAX_SAMPLE_SIZE_RATIO * self._view.row_count
        return SampleSize(None, int(float(f"{required_rows:.2g}")), is_impractical)


class PooledFindings:
    """The results across the datasets of one training size."""

    def __init__(self, pool: PooledView) -> None:
        self.pool = pool
        metric = pool.primary_metric
        self.primary = Comparison(pool, metric)
        self.secondary = [
            Comparison(pool, name) for name in pool.protocol.metrics if name != metric
        ]
        self.improved_labels = [
            view.dataset.label for view in pool.views if Comparison(view, metric).improvements
        ]
        self.best_verdicts = {
            view.dataset.label: view.best_row["verdict"]
            for view in pool.views
            if view.best_row and view.best_row["verdict"] and view.primary_metric == metric
        }
        self.no_positive_labels = [
            view.dataset.label for view in pool.views if view.no_positive_predictions
        ]
        self.top_ranks = [row for row in pool.ranks if row.mean_rank == pool.ranks[0].mean_rank]
        self.top_names = [
            pool.names.format_method(*row.method_key).inline for row in self.top_ranks
        ]

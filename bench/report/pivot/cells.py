"""The statistics of each cell of a pivot table, selected from the stored means and tests."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from bench.metrics.registry import get_canonical_name
from bench.report.view import RunView
from bench.suite.report import ALL_ROWS, SUPPORT, build_method_keys, select_levels
from bench.suite.report_models import TableSpec

METHOD_DIMENSIONS = ("method", "augmenter", "amount")
STATISTICS = ("value", "sd", "diff", "ci_low", "ci_high")
_ENTRY_DIMENSIONS = ("dataset", "train_rows", "method", "classifier", "metric", "class")
_CLASSIFIER_AVERAGE = ""
"""The classifier of the stored rows that are averaged over classifiers."""

Entry = dict[str, Any]
"""A stored mean or test, with its level of each dimension. A cell averages one or more entries."""
CellKey = tuple[str, ...]
"""A cell's level of each shown dimension."""


@dataclass
class PivotCell:
    """The statistics of a cell. A missing one is NaN."""

    value: float
    sd: float
    diff: float
    ci_low: float
    ci_high: float
    p_holm: float
    verdict: str
    digits: int
    sign: float
    """1 if higher is better, -1 if lower is, and NaN if the scores are not ranked."""
    has_leak: bool
    entry_count: int
    is_partial: bool
    """Whether it lacks splits, or has fewer entries than a cell that it competes with."""
    is_best: bool = False


class PivotCells:
    """The cells of one pivot table.

    Attributes:
        by_key: The cells that apply, whether or not they have a score.
        levels: The levels of each dimension that have an entry, in display order.
        averaged: The dimensions that a cell is averaged over.
        sd_dimensions: The dimensions across which `sd` is taken; empty for the splits.
        compared: The shown dimensions whose levels compete for the best value.
    """

    def __init__(self, run: RunView, spec: TableSpec, get_digits: Callable[[str], int]) -> None:
        manifest = run.manifest
        design = manifest.design
        self._run = run
        self._spec = spec
        self._get_digits = get_digits
        self._metrics = run.names.metrics
        self.statistic = "diff" if spec.cell == "change" else "value"
        methods = [(method.augmenter, method.amount) for method in manifest.arms]
        self.method_keys = build_method_keys(methods)
        self.baseline = self.method_keys[design.baseline_augmenter, design.baseline_amount]
        self.shown: list[str] = [*spec.rows, *spec.columns]
        self.compared = [name for name in self.shown if name in METHOD_DIMENSIONS] or [
            name for name in self.shown if name == "classifier"
        ]
        self.compares_classifiers = self.compared == ["classifier"] and design.baseline_classifier
        classifiers = [record.classifier for record in manifest.classifiers]
        models = [label for label in classifiers if label not in manifest.comparators]
        run_levels = {
            "dataset": [dataset.label for dataset in manifest.datasets],
            "train_rows": [*map(str, design.train_rows), ALL_ROWS],
            "classifier": classifiers if "classifier" in {*self.shown, *spec.where} else models,
            "class": [label for dataset in manifest.datasets for label in dataset.classes],
        }
        self.levels = select_levels(spec, run_levels, methods, design.metrics)
        self._dimensions = [name for name in _ENTRY_DIMENSIONS if name in self.levels]
        has_all_models = {*self.levels["classifier"]} == {*models}

        stored = self._read_entries()
        groups = self._group_entries(stored, self.levels["classifier"])
        self.averaged = [
            name
            for name in self._dimensions
            if any(entry[name] != group[0][name] for group in groups.values() for entry in group)
        ]
        self.sd_dimensions = list(self.averaged)
        sources = groups
        # The stored average is taken within each split, so it has an SD over splits, and a test.
        if "classifier" in self.averaged and has_all_models and "class" not in self.levels:
            sources = self._group_entries(stored, [_CLASSIFIER_AVERAGE])
            self.sd_dimensions.remove("classifier")
        tests = self._read_tests(
            has_all_models and ("classifier" not in self.shown or not models[1:])
        )
        self.by_key = {key: self._build_cell(sources[key], groups[key], tests) for key in groups}
        self._mark_best_cells()
        for name, levels in self.levels.items():
            present = {entry[name] for group in groups.values() for entry in group}
            self.levels[name] = [level for level in levels if level in present]

    def _read_rows(self, table_name: str, metrics: Iterable[str]) -> dict[CellKey, Entry]:
        """Return the selected rows of a result table, once for each spelling of their metric."""
        spellings = defaultdict(list)
        for name in metrics:
            spellings[get_canonical_name(name)].append(name)
        listed_names = self._run.manifest.design.metrics
        names = [
            name for name in [*spellings, *listed_names] if get_canonical_name(name) in spellings
        ]
        entries = {}
        cells = {"dataset": self.levels["dataset"], "subgroup": "", "metric": names}
        for row in self._run.rows.select(table_name, **cells):
            row["method"] = self.method_keys[row.method_key]
            row["train_rows"] = str(row.train_rows or ALL_ROWS)
            for name in spellings[get_canonical_name(row["metric"])]:
                entry = row | {"metric": name}
                entries[self._get_entry_key(entry)] = entry
        return entries

    def _get_entry_key(self, entry: Entry, **levels: str) -> CellKey:
        entry = entry | levels
        return tuple(entry.get(name, "") for name in self._dimensions)

    def _read_entries(self) -> list[Entry]:
        metrics = self.levels["metric"]
        if "class" not in self.levels:
            intervals = self._read_rows("estimates", metrics)
            means = self._read_rows("means", metrics)
            return [intervals.get(key, {}) | entry for key, entry in means.items()]
        entries = self._read_rows("class_means", metrics)
        for row in self._read_rows("class_means", ["recall"] * (SUPPORT in metrics)).values():
            entry = row | {"metric": SUPPORT, "value": row["support"], "sd": math.nan}
            entries[self._get_entry_key(entry)] = entry
        for entry in entries.values():
            baseline = entries.get(self._get_entry_key(entry, method=self.baseline), {})
            entry["diff"] = entry["value"] - baseline.get("value", math.nan)
        return list(entries.values())

    def _read_tests(self, spans_models: bool) -> dict[CellKey, Entry]:
        """Return the stored tests that are about exactly the cells of this table."""
        spans_datasets = len(self.levels["dataset"]) == len(self._run.manifest.datasets)
        if "class" in self.levels:
            tables = []
        elif self.sd_dimensions:
            is_pooled = self.sd_dimensions == ["dataset"] and spans_datasets and spans_models
            tables = ["pooled"] if is_pooled else []
        elif self.compares_classifiers:
            tables = ["classifier_comparisons"]
        else:
            tables = ["verdicts" if self.averaged else "comparisons"]
        metrics = self.levels["metric"]
        return {
            key: test for table in tables for key, test in self._read_rows(table, metrics).items()
        }

    def _group_entries(
        self, entries: list[Entry], classifiers: list[str]
    ) -> dict[CellKey, list[Entry]]:
        levels = self.levels | {"classifier": classifiers}
        groups = defaultdict(list)
        for entry in entries:
            is_omitted = self.statistic == "diff" and entry["method"] == self.baseline
            if not is_omitted and all(entry[name] in levels[name] for name in levels):
                groups[tuple(entry[name] for name in self.shown)].append(entry)
        return groups

    def _build_cell(
        self, sources: list[Entry], entries: list[Entry], tests: dict[CellKey, Entry]
    ) -> PivotCell:
        """Average `sources`, which are `entries` or else their stored averages over classifiers."""
        manifest = self._run.manifest
        first = sources[0]
        name = first["metric"]
        metric = self._metrics.get(name)
        numbers = {statistic: first.get(statistic, math.nan) for statistic in STATISTICS}
        test = tests.get(self._get_entry_key(first), {})
        if self.sd_dimensions:
            values, diffs = (
                [entry[column] for entry in sources if math.isfinite(entry[column])]
                for column in ("value", "diff")
            )
            numbers = dict.fromkeys(STATISTICS, math.nan) | {
                "value": statistics.fmean(values or [math.nan]),
                "diff": statistics.fmean(diffs or [math.nan]),
                "sd": statistics.stdev(values) if values[1:] else math.nan,
            }
            test = tests.get(self._get_entry_key(first, dataset="", classifier=""), {})
        scale = 100 if self._spec.percent and metric else 1
        is_ranked = metric and metric.is_tested and "metric" not in self.averaged
        leaks = {(record.dataset, record.augmenter) for record in manifest.withheld}
        split_counts = {dataset.label: dataset.design.split_count for dataset in manifest.datasets}
        if metric and metric.is_pooled:
            split_counts = dict.fromkeys(split_counts, len(manifest.design.seeds))
        return PivotCell(
            **{statistic: scale * number for statistic, number in numbers.items()},
            p_holm=test.get("p_holm", math.nan),
            verdict=test.get("verdict", ""),
            digits=self._get_digits(name),
            sign=(1 if metric.higher_is_better else -1) if metric and is_ranked else math.nan,
            has_leak=any((entry["dataset"], entry["augmenter"]) in leaks for entry in entries),
            entry_count=sum(not math.isnan(entry["value"]) for entry in entries),
            is_partial=any(entry["n"] < split_counts[entry["dataset"]] for entry in entries),
        )

    def _mark_best_cells(self) -> None:
        competitors = defaultdict(list)
        for key, cell in self.by_key.items():
            levels = zip(self.shown, key, strict=True)
            competitors[tuple(level for name, level in levels if name not in self.compared)].append(
                cell
            )
        for cells in competitors.values():
            max_entry_count = max(cell.entry_count for cell in cells)
            scores = []
            for cell in cells:
                cell.is_partial |= cell.entry_count < max_entry_count
                # Scores that are displayed as equal are marked equally.
                score = cell.sign * round(getattr(cell, self.statistic), cell.digits)
                scores.append(math.nan if cell.is_partial or cell.has_leak else score)
            best_score = max(filter(math.isfinite, scores), default=math.nan)
            # In a table of changes, the baseline competes with a change of zero.
            is_tie = all(score == best_score for score in scores)
            if best_score > 0 if self.statistic == "diff" else not is_tie:
                for cell, score in zip(cells, scores, strict=True):
                    cell.is_best = score == best_score

"""The leaderboard: the run's methods, ranked together with those of its reference."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, override

from bench.report.display_names import DisplayNames
from bench.report.document import Block, ReportTable, TableCell
from bench.report.formatting import (
    MISSING_TEXT,
    format_interval,
    format_number,
    format_signed,
)
from bench.report.narrative.rendering import render_text
from bench.report.pooled_view import PooledView
from bench.report.rows import Row
from bench.report.sections.across_datasets import build_rank_diagram, build_rank_table
from bench.report.view import RunView
from bench.results.sanitization import make_unique_stems


class LeaderboardView(PooledView):
    """One training size and metric of the leaderboard, overall or for one classifier."""

    def __init__(
        self, run: RunView, train_size: int | None, metric: str, classifier: str = ""
    ) -> None:
        assert run.manifest.reference
        self.reference = run.manifest.reference
        self._metric = metric
        self._classifier = classifier
        super().__init__(run, train_size)
        self.primary_metric = metric
        self.names = DisplayNames(run.manifest.with_reference_methods())
        self.standings = self.select_rows("leaderboard")
        """A row for every method, best first. Unlike `ranks`, it includes the unranked ones."""
        self.ranks = [Row(row, n=row.n_ranked) for row in self.ranks]
        if classifier:
            self.display_name += f", for {self.names.get_classifier(classifier).inline}"

    @override
    def select_rows(self, table_name: str, **cells: Any) -> list[Row]:
        """Select from the leaderboard's counterpart of a rank table."""
        cells["metric"] = self._metric
        if table_name == "ranks_by_classifier":
            return super().select_rows("leaderboard_by_classifier", **cells)
        standings_table = "leaderboard_by_classifier" if self._classifier else "leaderboard"
        table_name = "leaderboard_tests" if table_name == "rank_tests" else standings_table
        return super().select_rows(table_name, classifier=self._classifier, **cells)

    @override
    def get_file_stem(self, name: str) -> str:
        labels = [*self.classifier_labels, *self.reference.metrics[1:]]
        stems = dict(zip(labels, make_unique_stems(labels), strict=True))
        parts = ["leaderboard", name.removeprefix("leaderboard")]
        parts += [stems.get(self._metric, ""), stems.get(self._classifier, "")]
        return super().get_file_stem("_".join(filter(None, parts)))


def build_leaderboard_views(run: RunView) -> list[LeaderboardView]:
    """Build the overall view of the first ranked metric at each training size, ascending."""
    reference = run.manifest.reference
    if reference is None or reference.mismatch:
        return []
    sizes = sorted(run.manifest.training_sizes, key=lambda size: size or math.inf)
    return [LeaderboardView(run, size, reference.metrics[0]) for size in sizes]


def iter_leaderboard_sections(run: RunView) -> Iterator[tuple[str, list[Block | None]]]:
    """Yield the leaderboard's sections. Only `detail: full` draws the secondary metrics."""
    for view in reversed(build_leaderboard_views(run)):
        yield "Overall", [build_leaderboard_table(view), *_build_diagrams([view])]
        if view.has_several_models:
            classifier_views = [
                LeaderboardView(run, view.train_size, view.primary_metric, label)
                for label in view.classifier_labels
            ]
            yield "By classifier", [build_rank_table(view) if view.ranks else None]
            yield "By classifier", _build_diagrams(classifier_views)
        for metric in view.reference.metrics[1:]:
            metric_view = LeaderboardView(run, view.train_size, metric)
            yield "Secondary metrics", [build_leaderboard_table(metric_view)]
            if run.settings.detail == "full":
                yield "Secondary metrics", _build_diagrams([metric_view])


def _build_diagrams(views: list[LeaderboardView]) -> list[Block | None]:
    """Build the critical-difference diagram of each view that ranks on several datasets."""
    return [build_rank_diagram(view) for view in views if view.ranks and view.ranks[0].n > 1]


def build_leaderboard_table(
    view: LeaderboardView, max_stored_count: int | None = None
) -> ReportTable | None:
    """Build the table of standings, with every new method and the leading stored ones."""
    if not any(row.n or row.failures for row in view.standings):
        return None
    stored_rows = [row for row in view.standings if row.is_reference][:max_stored_count]
    rows = [row for row in view.standings if not row.is_reference or row in stored_rows]
    has_failures = any(row.failures for row in rows)
    has_all_datasets = all(row.n == row.n_ranked == len(view.views) for row in rows)
    records = []
    for row in rows:
        title = view.names.format_method(*row.method_key).title
        if max_stored_count is not None and not math.isnan(row.mean_rank):
            better_count = sum(other.mean_rank < row.mean_rank for other in view.ranks)
            title = f"{better_count + 1}. {title}"
        record: dict[str, str | TableCell] = {
            "Method": TableCell(title, is_bold=not row.is_reference),
            "Mean rank": format_number(row.mean_rank, 2),
            "Difference": format_signed(row.diff),
            "95% CI": format_interval(row.ci_low, row.ci_high),
            "Wins": MISSING_TEXT if math.isnan(row.win_rate) else f"{row.win_rate:.0%}",
            "Time (s)": format_number(row.seconds, 2),
        }
        if not has_all_datasets:
            record["Datasets"] = str(row.n)
        if has_failures:
            record["Failed fits"] = f"{row.failures:,}"
        records.append(record)
    return ReportTable.from_records(
        view.get_file_stem("leaderboard"),
        f"Leaderboard of {view.reference.name}: {view.metric_name.inline} on {view.display_name}",
        render_text("leaderboard", "describe_table", view, has_failures, has_all_datasets),
        records,
    )


def build_summary_tables(views: list[LeaderboardView], max_stored_count: int) -> list[ReportTable]:
    """Build the abridged leaderboard of the largest training size, if there are `views`."""
    return [
        replace(table, name="summary_leaderboard")
        for view in views[-1:]
        if (table := build_leaderboard_table(view, max_stored_count))
    ]

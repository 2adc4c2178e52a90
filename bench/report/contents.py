"""The structure of the report: its chapters, what each level of detail adds, and size limits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from bench.report.document import Block, FigureSpec, ReportTable, Section
from bench.report.formatting import join_sentences
from bench.report.narrative.rendering import render_text
from bench.report.pooled_view import PooledView, build_pooled_views
from bench.report.sections import (
    across_datasets,
    choices,
    classes,
    cohort,
    leaderboard,
    model,
    run,
    scores,
    subgroups,
    synthetic,
    trends,
    verdicts,
)
from bench.report.sections.curves import CurveFigures
from bench.report.sections.data import build_dataset_blocks
from bench.report.sections.importance import build_importance_blocks
from bench.report.sections.scores import build_score_table
from bench.report.view import DatasetView, RunView
from bench.results.model import Results
from bench.suite.report import MAX_DETAILED_DATASETS
from bench.text import format_list

MAX_DATASET_CHAPTERS = 30
MAX_TABLE_ROWS = 500
MAX_TABLE_CELLS = 5000

TitledBlocks = Iterable[tuple[str, Iterable[Block | None]]]
"""Section titles with their blocks. Blocks under a repeated title extend that section."""


@dataclass(frozen=True)
class Chapter:
    """A titled sequence of sections."""

    title: str
    sections: list[Section]


class ReportContents:
    """All chapters, tables and figures of a report."""

    def __init__(self, results: Results) -> None:
        self.run = RunView(results.to_shareable())
        declared_blocks = list(scores.build_declared_tables(self.run))
        # A declared table replaces the report's own table of the same name.
        declared_names = {table.name.casefold() for table in self.run.settings.tables}
        chapters = [
            Chapter("Main tables", [Section("Tables", declared_blocks)] if declared_blocks else []),
            *(_build_chapter(*item, declared_names) for item in _iter_chapters(self.run)),
        ]
        self.chapters = [chapter for chapter in chapters if chapter.sections]
        blocks = [b for item in self.chapters for section in item.sections for b in section.blocks]
        self.tables = [block for block in blocks if isinstance(block, ReportTable)]
        self.figures = [block for block in blocks if isinstance(block, FigureSpec)]


def _iter_chapters(run_view: RunView) -> Iterator[tuple[str, TitledBlocks]]:
    views = run_view.main_views
    pools = build_pooled_views(run_view)
    is_full = run_view.settings.detail == "full"
    is_detailed = len(views) <= MAX_DETAILED_DATASETS[run_view.settings.detail]
    yield "Leaderboard", leaderboard.iter_leaderboard_sections(run_view)
    if views[1:]:
        yield "Across datasets", _iter_pooled_sections(run_view, pools, is_detailed, is_full)
    if is_detailed or is_full or not pools:
        for view in views[:MAX_DATASET_CHAPTERS]:
            yield view.dataset.label, _iter_dataset_sections(view, is_detailed, is_full)
        if labels := format_list(view.dataset.label for view in views[MAX_DATASET_CHAPTERS:]):
            yield (
                "Other datasets",
                [("Not shown", [f"The CSV files hold the results of {labels}."])],
            )
    results = run_view.results
    names = run_view.names
    yield (
        "The run",
        [
            ("Failures and warnings", run.build_failure_blocks(results, names)),
            ("Runtime", [run.build_runtime_table(run_view)]),
            ("Settings", run.build_settings_tables(run_view.manifest, names) if is_full else ()),
        ],
    )


def _iter_pooled_sections(
    run_view: RunView, pools: list[PooledView], has_dataset_chapters: bool, is_full: bool
) -> TitledBlocks:
    for pool in reversed(pools):
        yield (
            "Results",
            [build_score_table(pool, name) for name in ("datasets_by_methods", "results")],
        )
        yield "Tests", across_datasets.build_pooled_forests(pool, is_full)
        yield (
            "Ranks",
            [across_datasets.build_rank_diagram(pool), across_datasets.build_rank_table(pool)],
        )
        if is_full:
            yield "Results", [build_score_table(pool, "methods_by_classifiers")]
    for pool in pools[-1:]:
        other_metrics = [
            name for name in run_view.manifest.design.metrics if name != pool.primary_metric
        ]
        for metrics in ([pool.primary_metric], other_metrics):
            yield "Tests", [across_datasets.build_pooled_table(pools, metrics)]
        if not has_dataset_chapters:
            yield "Tests", [verdicts.build_verdict_table(pool.views, [pool.primary_metric])]
            yield "Tests", verdicts.build_method_test_tables(pool.views, pool.primary_metric)
            yield (
                "Classes",
                [build_score_table(pool, "classes_by_dataset", "per_class", metric=["f1"])],
            )
    yield "Datasets", [across_datasets.build_characteristics_table(run_view)]


def _iter_dataset_sections(view: DatasetView, is_detailed: bool, is_full: bool) -> TitledBlocks:
    """Yield a dataset's sections. Without `is_detailed`, only its scores and tests are included."""
    yield "Results", [build_score_table(view, "results")]
    yield "Results", [scores.build_metric_table(view, view.primary_metric)]
    views = view.size_views
    yield "Tests", [verdicts.build_verdict_table(views, view.tested_metrics[:1])]
    yield (
        "Tests",
        [verdicts.build_verdict_table(views, view.tested_metrics[1:], "verdicts_secondary")],
    )
    yield "Tests", [verdicts.build_method_forest(view), verdicts.build_best_combination_table(view)]
    if not is_detailed:
        yield "Synthetic data", synthetic.build_quality_table(view)
        return
    if view.ranked_methods:
        yield from _iter_model_sections(view, is_full)
    yield "Synthetic data", synthetic.build_quality_table(view)
    data_blocks = build_dataset_blocks(view.dataset, view.results.profiles.get(view.dataset.label))
    yield "Data", [render_text("data", "describe_data_flow", view)]
    yield "Data", [cohort.build_baseline_table(view), cohort.build_flow_table(view)]
    yield "Data", (block for block in data_blocks if is_full or not isinstance(block, FigureSpec))
    if is_full:
        yield "Synthetic data", synthetic.build_overlay_figures(view)
        yield "Synthetic data", synthetic.build_row_count_table(view)


def _iter_model_sections(view: DatasetView, is_full: bool) -> TitledBlocks:
    curves = CurveFigures(view)
    yield "Results", [scores.build_performance_table(view)]
    yield "Results", [model.build_comparator_table(view), model.build_coefficient_table(view)]
    yield "Results", trends.build_classifier_figure(view)
    yield "Results", trends.build_learning_curves(view)
    yield "Results", trends.build_amount_figures(view)
    yield "Results", trends.build_sweep_figures(view)
    yield "Tests", verdicts.build_method_test_tables(view.size_views, view.primary_metric)
    yield "Tests", [verdicts.build_combination_test_table(view, "classifier_comparisons")]
    yield "Sites and subgroups", subgroups.build_performance_blocks(view)
    yield "Curves", [*curves.iter_discrimination_figures(), *curves.iter_probability_figures()]
    yield "Classes", [classes.build_threshold_table(view), scores.build_class_table(view, is_full)]
    yield "Classes", classes.build_confusion_figure(view)
    importance_blocks = build_importance_blocks(view)
    yield (
        "Features",
        (item for item in importance_blocks if is_full or isinstance(item, FigureSpec)),
    )
    yield "Features", choices.build_selection_blocks(view)
    if not is_full:
        return
    yield "Results", [*trends.build_heat_map(view), *trends.build_classifier_amount_figures(view)]
    yield "Sites and subgroups", subgroups.build_effect_blocks(view)
    yield "Curves", curves.iter_detail_figures()
    metrics = scores.list_reported_metrics(view)[1:]
    other_views = [item for item in view.size_views if item is not view]
    yield "Results", _collapse(scores.build_metric_table(view, name) for name in metrics)
    yield (
        "Results",
        _collapse(scores.build_metric_table(v, view.primary_metric) for v in other_views),
    )
    yield "Results", _collapse([scores.build_overview_table(view)])
    yield "Tests", _collapse([verdicts.build_combination_test_table(view, "comparisons")])
    yield "Classes", _collapse([classes.build_threshold_table(view, False)])
    yield "Classes", _collapse([classes.build_confusion_table(view)])
    yield "Selected settings", choices.build_choice_table(view)


def _collapse(tables: Iterable[ReportTable | None]) -> list[ReportTable]:
    return [replace(table, is_collapsed=True) for table in tables if table]


def _build_chapter(title: str, parts: TitledBlocks, omitted_names: set[str]) -> Chapter:
    sections: dict[str, Section] = {}
    for name, blocks in parts:
        sections.setdefault(name, Section(name)).blocks.extend(
            _truncate_table(block) if isinstance(block, ReportTable) else block
            for block in blocks
            if block
            if not (isinstance(block, ReportTable) and block.name.casefold() in omitted_names)
        )
    return Chapter(title, [section for section in sections.values() if section.blocks])


def _truncate_table(table: ReportTable) -> ReportTable:
    rows = table.rows[: min(MAX_TABLE_ROWS, MAX_TABLE_CELLS // len(table.header))]
    if len(rows) == len(table.rows):
        return table
    notice = f"Only the first {len(rows)} of {len(table.rows):,} rows are shown."
    return replace(table, rows=rows, note=join_sentences(table.note, notice), footer_count=0)

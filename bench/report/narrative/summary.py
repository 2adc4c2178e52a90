"""The summary of a run: results, paired tests, conclusions, warnings and recommendations."""

from typing import Any, NamedTuple

from bench.report.document import ReportTable, TableCell
from bench.report.formatting import (
    MISSING_TEXT,
    choose_decimals,
    format_interval,
    format_number,
    format_p_value,
    format_signed,
)
from bench.report.narrative import failures
from bench.report.narrative.diagnostics import build_diagnostic_messages, format_messages
from bench.report.narrative.findings import (
    Comparison,
    DatasetFindings,
    PooledFindings,
    Recommendation,
)
from bench.report.narrative.rendering import render_paragraphs, render_text
from bench.report.pivot.table import PivotTable
from bench.report.pooled_view import build_pooled_views
from bench.report.rows import Row
from bench.report.sections.leaderboard import build_leaderboard_views, build_summary_tables
from bench.report.view import RunView
from bench.suite.report import ALL_ROWS, build_method_keys
from bench.suite.report_models import TableSpec

MIN_POOLED_DATASETS = 4
MAX_SUMMARY_METRICS = 4
MAX_SUMMARY_METHODS = 40


class Conclusion(NamedTuple):
    """The paragraphs on one dataset, or on all datasets at one training size."""

    lead: list[str]
    """The verdicts of the primary comparison and of the best-combination comparison."""
    details: list[str]


class ReportSummary:
    """The summary content shared by the terminal, Markdown, HTML and Word writers."""

    def __init__(self, run: RunView, max_dataset_count: int | None = None) -> None:
        """Summarize `run`, with the own results of at most `max_dataset_count` datasets."""
        self.run = run
        self.pools = build_pooled_views(run)
        self.leaderboards = build_leaderboard_views(run)
        dataset_count = len(run.main_views)
        self.is_pooled = dataset_count >= MIN_POOLED_DATASETS and bool(self.pools)
        """Whether per-dataset conclusions are omitted from the summary, for many datasets."""
        all_findings = list(map(DatasetFindings, run.views_by_dataset))
        self.dataset_findings = all_findings[:max_dataset_count]
        self.pooled_findings = list(map(PooledFindings, self.pools))
        self.conclusions = [] if self.is_pooled else self.build_dataset_conclusions()
        self.conclusions += [
            Conclusion(
                render_paragraphs("findings", "describe_pooled_conclusion", findings),
                render_paragraphs("findings", "describe_pooled_details", findings),
            )
            for findings in self.pooled_findings
        ]
        self.diagnostic_messages = [
            message
            for findings in all_findings
            for message in build_diagnostic_messages(
                findings, not self.is_pooled and findings in self.dataset_findings
            )
        ]
        self.diagnostic_texts = format_messages(
            self.diagnostic_messages, dataset_count, merge_datasets=self.is_pooled
        )
        if (reference := run.manifest.reference) and reference.mismatch:
            self.diagnostic_texts.insert(
                0, render_text("leaderboard", "describe_mismatch", reference)
            )
        self.failure_notice = failures.format_failure_notice(run.results)
        self.recommendations, self.next_steps = self._build_advice()

    def build_dataset_conclusions(self) -> list[Conclusion]:
        """Return the conclusion of each dataset."""
        return [
            Conclusion(
                render_paragraphs("findings", "describe_conclusion", findings),
                render_paragraphs("findings", "describe_details", findings),
            )
            for findings in self.dataset_findings
        ]

    def _build_advice(self) -> tuple[list[str], list[str]]:
        """Return the recommended models with their commands, and the advice on further runs."""
        models: list[str] = []
        steps: list[str] = []
        for pooled_findings in self.pooled_findings if self.is_pooled else []:
            models += render_paragraphs("findings", "recommend_for_new_dataset", pooled_findings)
        for findings in [] if self.is_pooled else self.dataset_findings:
            if findings.view.best_row:
                arguments = findings, Recommendation(findings)
                models += render_paragraphs("findings", "recommend_model", *arguments)
                steps += render_paragraphs("findings", "recommend_next_steps", *arguments)
        return models, steps

    def build_tables(self, max_row_count: int = MAX_SUMMARY_METHODS) -> list[ReportTable]:
        """Build the results table and the table of paired tests, of the leading methods."""
        findings = self.pooled_findings[-1:] if self.is_pooled else self.dataset_findings
        comparisons = [item.primary for item in findings]
        max_method_count = max(1, max_row_count // len(comparisons))
        tables = [
            *build_summary_tables(self.leaderboards, max_row_count),
            self._build_results_table(comparisons, max_method_count),
            self._build_test_table(comparisons, max_method_count),
        ]
        return [table for table in tables if table]

    def _build_results_table(
        self, comparisons: list[Comparison], max_method_count: int
    ) -> ReportTable | None:
        protocol = self.run.manifest.design
        keys = build_method_keys(self.run.main_views[0].method_keys)
        methods = [(protocol.baseline_augmenter, protocol.baseline_amount)] + [
            change.method_key
            for comparison in comparisons
            for change in comparison.changes[:max_method_count]
        ]
        sizes = [str(comparison.scope.train_size or ALL_ROWS) for comparison in comparisons]
        stubs = ["dataset"] * (len(comparisons) > 1) + ["train_rows"] * (len(set(sizes)) > 1)
        where = {
            "method": [keys[method] for method in methods],
            "metric": protocol.metrics[:MAX_SUMMARY_METRICS],
            "train_rows": sizes,
        }
        if not self.is_pooled:
            where["dataset"] = [findings.view.dataset.label for findings in self.dataset_findings]
        spec = TableSpec.model_construct(
            name="summary_results", rows=[*stubs, "method"], columns=["metric"], where=where
        )
        table = PivotTable(self.run, spec)
        return table.to_report_table() if table else None

    def _build_test_table(
        self, comparisons: list[Comparison], max_method_count: int
    ) -> ReportTable | None:
        rows: list[dict[str, Any]] = []
        for comparison in comparisons:
            changes = comparison.changes[:max_method_count]
            bounds = (bound for c in changes for bound in (c.diff, c.ci_low, c.ci_high))
            decimals = choose_decimals(*bounds)
            stub = {"Dataset": comparison.scope.key_cells["dataset"]} if comparisons[1:] else {}
            rows += [stub | self._format_test_cells(change, decimals) for change in changes]
        if not rows:
            return None
        header = [name for name in rows[0] if any(row[name] != MISSING_TEXT for row in rows)]
        return ReportTable(
            "summary_tests",
            render_text("findings", "format_test_title", comparisons, max_method_count),
            "",
            header,
            [[row[name] for name in header] for row in rows],
            stub_count=1 + bool(comparisons[1:]),
            has_prose=True,
        )

    def _format_test_cells(self, row: Row, decimals: int) -> dict[str, Any]:
        alpha = self.run.manifest.design.alpha
        cells: dict[str, Any] = {
            "Method": row.title,
            "Difference": format_signed(row.diff, decimals),
            "95% CI": format_interval(row.ci_low, row.ci_high, decimals),
        }
        if self.is_pooled:
            cells["Win/tie/loss"] = "/".join(map(str, row.outcomes))
        else:
            cells["t"] = format_number(row.t, 2)
            cells["df"] = format_number(row.df, 1).removesuffix(".0")
            cells["Plain p"] = format_p_value(row.p_plain, alpha)
        # A difference without a verdict is in no Holm family.
        cells["p"] = MISSING_TEXT if row.verdict else format_p_value(row.p, alpha)
        cells["Holm p"] = format_p_value(row.p_holm, alpha)
        verdict = row.verdict or "no verdict"
        return cells | {"Verdict": TableCell(verdict, css_class=verdict.replace(" ", "-"))}

"""Writer of `summary.md`."""

from bench.report.document import ShellCommand
from bench.report.narrative import failures
from bench.report.narrative.rendering import render_text
from bench.report.narrative.summary import ReportSummary
from bench.report.writers.markdown import escape_markdown, render_table
from bench.text import sanitize_line


def render_summary(summary: ReportSummary) -> str:
    """Render the content of `summary.md`."""
    run = summary.run
    blocks = [f"# {escape_markdown(run.title)}", *map(render_table, summary.build_tables())]
    for conclusion in summary.conclusions:
        blocks += [f"**{escape_markdown(' '.join(conclusion.lead))}**"]
        blocks += map(escape_markdown, conclusion.details)
    for heading, texts in {
        "Warnings": [*filter(None, [summary.failure_notice]), *summary.diagnostic_texts],
        "Inapplicable combinations": failures.describe_skipped_combinations(run.results, run.names),
        "Data": [render_text("data", "describe_data_flow", view) for view in run.main_views],
        "Recommendations": [*summary.recommendations, *summary.next_steps],
    }.items():
        if texts:
            blocks += [f"## {heading}", "\n".join(map(_render_list_item, texts))]
    return "\n\n".join(map(str.rstrip, blocks)) + "\n"


def _render_list_item(text: str) -> str:
    return (
        f"\n      {sanitize_line(text)}\n"
        if isinstance(text, ShellCommand)
        else f"- {escape_markdown(text)}"
    )

"""The terminal summary of a run: one screen of plain text, in ASCII except for users' labels."""

import re
import textwrap

from tabulate import tabulate

from bench.report.document import ReportTable, ShellCommand
from bench.report.formatting import truncate_text
from bench.report.narrative import failures
from bench.report.narrative.summary import MIN_POOLED_DATASETS, ReportSummary
from bench.report.pivot.table import PARTIAL_MARKER
from bench.report.view import RunView
from bench.results.model import Results
from bench.text import format_count, sanitize_line

LINE_WIDTH = 100
SCREEN_HEIGHT = 40
MAX_TABLE_ROWS = 6
MIN_LABEL_WIDTH = 16
MAX_LIST_ITEMS = 5

_ASCII_REPLACEMENTS = str.maketrans(
    {"−": "-", "–": "-", "±": "+/-", "×": "x", "≥": ">=", "≤": "<=", "“": '"', "”": '"'}
    | {PARTIAL_MARKER: "!"}
)


def format_summary(results: Results) -> str:
    """Format the results, tests, conclusions, warnings, failures and recommendations.

    Lists, and then tables, are shortened until the text fits `SCREEN_HEIGHT` lines.
    """
    summary = ReportSummary(RunView(results), MIN_POOLED_DATASETS - 1)
    # Of several conclusions, only the last, on the most data, has its second sentence shown.
    *other_leads, last_lead = (conclusion.lead for conclusion in summary.conclusions)
    conclusions = "\n".join(map(_wrap_text, [*(lead[0] for lead in other_leads), *last_lead]))
    omitted_count = len(results.manifest.datasets) - len(summary.dataset_findings)
    if omitted_count and not summary.is_pooled:
        conclusions += (
            f"\nsummary.md has the results of {format_count(omitted_count, 'more dataset')}."
        )
    recommendations = "\n".join(map(_wrap_text, summary.recommendations))
    lists = [
        ("Warnings", summary.diagnostic_texts, "summary.md"),
        (
            "Warnings from tasks",
            list(map(_format_message_group, failures.group_warnings(results))),
            "warnings.csv",
        ),
        (
            summary.failure_notice.partition(". ")[0],
            list(map(_format_message_group, failures.group_failures(results))),
            "failures.csv",
        ),
    ]
    for row_count in (MAX_TABLE_ROWS, MAX_TABLE_ROWS // 2):
        tables = list(map(_format_table, summary.build_tables(row_count)))
        for item_count in range(MAX_LIST_ITEMS, 0, -1):
            sections = (_format_section(*arguments, item_count) for arguments in lists)
            text = "\n\n".join(filter(None, [*tables, conclusions, *sections, recommendations]))
            if text.count("\n") < SCREEN_HEIGHT:
                return text
    return text


def _to_plain_line(text: object) -> str:
    return sanitize_line(str(text)).translate(_ASCII_REPLACEMENTS)


def _wrap_text(text: str, prefix: str = "") -> str:
    if isinstance(text, ShellCommand):
        return f"    {sanitize_line(text)}"
    return textwrap.fill(
        _to_plain_line(text),
        LINE_WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _format_table(table: ReportTable) -> str:
    """Format a title and a grid, truncating the row labels where the grid would be too wide."""
    rows = [list(map(_to_plain_line, row)) for row in [table.header, *table.iter_rows()]]
    alignments = [
        "left" if table.is_text_column(column) else "right" for column in range(len(table.header))
    ]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    label_column = table.stub_count - 1
    label_width = max(MIN_LABEL_WIDTH, LINE_WIDTH - sum(widths) + widths[label_column] - 2)
    for row in rows:  # A label ends in its amount, which may be all that distinguishes it.
        row[label_column] = truncate_text(row[label_column], label_width, label_width // 3)
    grid = tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=alignments)
    # Keep the notes on the statistic and on partial results; bold and asterisks are not shown.
    notes = re.split(r"(?<=\.) ", table.note)
    notes = [notes[0], *(note for note in notes[1:] if note.startswith(PARTIAL_MARKER))]
    return f"{_wrap_text(' '.join([f'{table.title}.', *notes]))}\n{textwrap.indent(grid, '  ')}"


def _format_section(heading: str, texts: list[str], file_name: str, max_count: int) -> str:
    """Format a heading and up to `max_count` items, referring to `file_name` for the others."""
    suffix = f" ({len(texts) - max_count} more in {file_name}):" if texts[max_count:] else ":"
    items = [_wrap_text(text, "  - ") for text in texts[:max_count]]
    return "\n".join([_wrap_text(heading + suffix), *items]) if items else ""


def _format_message_group(group: failures.MessageGroup) -> str:
    details = [
        format_count(group.task_count, "task"),
        "" if group.status == "warning" else group.status,
        f"{group.blocked_count:,} more not run" if group.blocked_count else "",
        group.traceback,
    ]
    return f"{group.location} ({', '.join(filter(None, details))}): {group.message}"

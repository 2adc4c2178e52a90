"""Shared utilities of the report tests: labels that need escaping, and table accessors."""

import dataclasses
import functools
from pathlib import Path

import bench
from bench.evaluation.derived_tables import add_derived_tables
from bench.report.contents import ReportContents
from bench.report.document import RenderedFigure
from bench.report.manuscript import Manuscript
from bench.report.narrative.summary import ReportSummary
from bench.report.view import RunView
from bench.report.writers.terminal import format_summary

REPORT_CASES = ["gain", "hostile", "stages", "several", "alone", "failed", "sites", "many"]
SPECIAL_CHARACTER_LABELS = [
    "<script>alert(1)</script>",
    "a_b & 50%",
    "$x$",
    r"\input{x}",
    "=1+1",
    "β-blocker ≤ 5 µg",
    '[1] *a* `b` |c| #d ~e^ "f"',
    "慢性肾病 почка 🙂",
    "_naïve Ångström Việt",
    r"$\frac{$ }\\",
    "W" * 60,
]
ONE_PIXEL_PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)
CANARY_LEVEL = "Mrs Winterbottom"
CANARY_VALUE = 987654.0


get_contents = functools.cache(ReportContents)


@functools.cache
def load_committed_results(name):
    parent = "suites/references" if name == "atlas" else "results"
    return bench.load(Path(__file__).parents[2] / parent / name)


@functools.cache
def get_manuscript(results):
    return Manuscript(get_contents(results))


@functools.cache
def get_summary(results):
    return ReportSummary(RunView(results))


@functools.cache
def format_summary_line(results):
    """Return the terminal summary with whitespace collapsed to single spaces."""
    return " ".join(format_summary(results).split())


def replace_results(results, design=None, **fields):
    """Return a copy of `results` with tables, manifest fields or `design` fields replaced."""
    tables = {name: fields.pop(name) for name in list(fields) if hasattr(results, name)}
    design_record = results.manifest.design.model_copy(update=design or {})
    manifest = results.manifest.model_copy(update=fields | {"design": design_record})
    return add_derived_tables(dataclasses.replace(results, manifest=manifest, **tables))


def render_stub_figures(draw, jobs):
    """Return one placeholder figure for each job, without calling matplotlib."""
    return [RenderedFigure(b"", "<svg/>", ONE_PIXEL_PNG)] * len(jobs)


def get_table(results, name):
    return next(table for table in get_contents(results).tables if table.name == name)


def get_figure(results, name):
    return next(figure for figure in get_contents(results).figures if figure.name == name)


def to_records(table):
    """Return each row as a mapping from column heading to cell text."""
    text_rows = ([getattr(cell, "text", cell) for cell in row] for row in table.rows)
    return [dict(zip(table.header, row, strict=True)) for row in text_rows]


def parse_leading_number(text):
    return float(text.split()[0].replace("−", "-").replace(",", ""))

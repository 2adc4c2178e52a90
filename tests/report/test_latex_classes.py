"""Default and declared tables compile without an overfull box in common document classes."""

import functools
import re
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import bench
from bench.report.build import override_detail
from bench.report.contents import ReportContents
from bench.report.sections.scores import build_declared_tables
from bench.report.view import RunView
from bench.report.writers.latex import LatexPage, render_table
from bench.report.writers.latex_text import wrap_text
from support.report_cases import load_committed_results
from support.shipped_suites import run_reduced_suite

ROOT = Path(__file__).parents[2]
STUDIES = ["ckd-ctgan", "ckd-resampling", "ckd-stages", "covid-tgan"]


def load_study(name):
    """Load a committed run with the `report` key that its shipped suite has today."""
    results = bench.load(ROOT / "results" / name)
    suite = YAML(typ="safe", pure=True).load(ROOT / "suites" / f"{name}.yaml")
    results.manifest.suite["report"] = suite["report"]
    return results


@pytest.fixture(scope="module")
def tables(get_results, tmp_path_factory):
    runs = [
        run_reduced_suite("ckd.yaml", tmp_path_factory),
        load_committed_results("atlas"),
        *map(get_results, ["gain", "hostile", "sites", "stages"]),
    ]
    return [
        *(
            table
            for run in runs
            for table in ReportContents(override_detail(run, "standard")).tables
        ),
        *(table for name in STUDIES for table in build_declared_tables(RunView(load_study(name)))),
    ]


@pytest.fixture(scope="module")
def render_tables(tables):
    return functools.cache(
        lambda count: [render_table(table, LatexPage(count)) for table in tables]
    )


@pytest.mark.requires_program("pdflatex")
@pytest.mark.parametrize(
    ("document_class", "column_count"),
    [("{article}", 1), ("[conference]{IEEEtran}", 2), ("{llncs}", 1), ("{elsarticle}", 1)],
)
def test_tables_compile_without_overfull_box(render_tables, document_class, column_count, tmp_path):
    class_file = re.sub(r".*\{(.+)\}", r"\1.cls", document_class)
    if subprocess.run(["kpsewhich", class_file], capture_output=True).returncode:
        pytest.skip(f"{class_file} is not installed")
    body = "".join(
        source + "\\clearpage\n" * (number % 4 == 0)
        for number, source in enumerate(render_tables(column_count), 1)
    )
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass{document_class}\\usepackage{{booktabs}}\\extrafloats{{100}}\n"
        f"\\begin{{document}}Text.\n{body}\\end{{document}}",
        "ascii",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="latin-1").stdout
    assert "Output written" in log, log[-1500:]
    assert re.findall(r"Overfull.*|Float too large.*", log) == []


def test_table_source_has_one_row_per_line_and_no_boxes(render_tables):
    tabulars = re.findall(r"\\begin\{tabular\}\{(.+)\}\n((?s:.+?))\\end", "".join(render_tables(2)))
    assert len(tabulars) > 80
    for column_types, body in tabulars:
        column_count = len(re.sub(r"@?\{.*?\}", "", column_types))
        assert not re.search(r"\\(parbox|begin|rlap|resizebox|makebox)", body)
        for line in body.splitlines():
            if not line.startswith("\\") and "\\multicolumn" not in line:
                assert len(re.findall(r"(?<!\\)&", line)) == column_count - 1, line


def test_render_table_too_wide_uses_both_columns_or_transposes(get_results):
    results = get_results("gain")

    def render_methods(methods, column_count):
        where = {"method": methods, "metric": ["recall", "brier", "f1", "mcc", "kappa", "npv"]}
        table = results.make_table("method", "metric", where).to_report_table()
        return render_table(table, LatexPage(column_count))

    assert "\\begin{table*}" in render_methods(["none", "idle"], 2)
    assert re.search(r"Metric +& No augmentation +& idle", render_methods(["none", "idle"], 1))


@pytest.mark.requires_program("pdflatex")
def test_results_table_note_takes_at_most_two_lines(tables, tmp_path):
    notes = [
        re.search(r"^\\par\\smallskip(.+raggedright .+)", render_table(table), re.M)[1]
        for table in tables
        if re.search(r"(^|-)(results|performance|datasets_by_methods)", table.name)
    ]
    log_line_count = r"\edef\lines{\the\prevgraf}\typeout{lines=\lines}"
    body = "".join(f"{{\\noindent {note}{log_line_count}}}\n" for note in notes)
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}", "ascii"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="latin-1").stdout
    line_counts = re.findall(r"^lines=(\d+)", log, re.M)
    assert len(line_counts) == len(notes) > 10
    assert set(line_counts) <= {"1", "2"}


def test_wrap_text_long_word_breaks_at_hyphen():
    assert wrap_text("Train-on-synthetic AUC", 14) == ["Train-on-", "synthetic AUC"]

"""Labels are escaped in every format, and external programs open the written files."""

import base64
import html
import os
import re
import shutil
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from bench.report.build import write_report
from bench.report.document import RenderedFigure, ReportTable
from bench.report.writers import latex, markdown
from bench.report.writers.latex_text import escape_latex
from support.projects import make_clinic_frame
from support.report_cases import (
    CANARY_LEVEL,
    CANARY_VALUE,
    ONE_PIXEL_PNG,
    REPORT_CASES,
    SPECIAL_CHARACTER_LABELS,
    get_contents,
    get_manuscript,
)


def read_report_html(directory):
    return (directory / "report.html").read_text(encoding="utf-8")


def extract_embedded_images(page):
    return [base64.b64decode(data) for data in re.findall(r'base64,([^"]+)', page)]


def compile_latex(directory, file_name="main.tex"):
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=nonstopmode",
        "-no-shell-escape",
        file_name,
    ]
    completed_process = subprocess.run(
        command, cwd=directory, capture_output=True, encoding="latin-1"
    )
    assert completed_process.returncode == 0, completed_process.stdout[-1500:]
    return completed_process.stdout


@pytest.mark.requires_program("pdflatex")
@pytest.mark.parametrize("case_name", ["gain", "hostile", "stages", "failed", "sites", "many"])
def test_main_tex_compiles_every_table_within_page_width(get_report_directory, case_name, tmp_path):
    tables_directory = shutil.copytree(
        get_report_directory(case_name) / "tables", tmp_path / "tables"
    )
    log = compile_latex(tables_directory)
    inputs = re.findall(
        r"\\input\{(.+)\}", (tables_directory / "main.tex").read_text(encoding="utf-8")
    )
    assert inputs
    assert {*inputs, "main.tex"} == {path.name for path in tables_directory.glob("*.tex")}
    assert "too large" not in log
    assert "Overfull" not in log


@pytest.mark.requires_program("pdflatex", "pdftotext")
def test_latex_table_escapes_labels_and_needs_only_booktabs(tmp_path):
    table = ReportTable(
        "t",
        "Labels",
        "A long note. " * 300,
        ["Label", "n"],
        [[label, "1"] for label in SPECIAL_CHARACTER_LABELS],
    )
    (tmp_path / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n"
        f"{latex.render_table(table)}\\end{{document}}",
        encoding="ascii",
    )
    compile_latex(tmp_path, "paper.tex")
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    for label in ("<script>alert(1)</script>", "&50%", "$x$", r"\input{x}", "=1+1", "≤5", "pochka"):
        assert label in text.replace(" ", "")


@pytest.mark.requires_program("pdflatex")
def test_latex_escape_any_code_point_compiles(tmp_path):
    code_points = [*range(0x600), *range(0x1E00, 0x2300), *range(0x2300, sys.maxunicode, 997)]
    lines = "\n\n".join(escape_latex(f"a{chr(code_point)}b") for code_point in code_points)
    (tmp_path / "main.tex").write_text(
        f"\\documentclass{{article}}\\begin{{document}}\n{lines}\n\\end{{document}}", "ascii"
    )
    assert "Output written" in compile_latex(tmp_path)


def test_latex_oversized_table_continues_without_losing_cells():
    rows = [
        [
            f"group {row_index // 7}",
            f"row {row_index}",
            *(f"cell{row_index}x{column_index}y" for column_index in range(20)),
        ]
        for row_index in range(99)
    ]
    text = latex.render_table(
        ReportTable("t", "Wide", "", ["A", "B", *"c" * 20], rows, stub_count=2)
    )
    assert sorted(re.findall(r"cell\w+", text)) == sorted(cell for row in rows for cell in row[2:])
    assert text.count("(continued)") == text.count(r"\begin{table}") - 1 > 3


def test_markdown_table_renders_labels_verbatim():
    labels = [*SPECIAL_CHARACTER_LABELS, "![x](http://a.invalid)", "__init__", "1. one", "&amp;"]
    text = markdown.render_table(
        ReportTable("t", "T", "", ["Label"], [[label] for label in labels])
    )
    cells = re.findall(r"<td[^>]*>(.*?)</td>", MarkdownIt().enable("table").render(text))
    assert not any("<" in cell for cell in cells)
    assert list(map(html.unescape, cells)) == labels


def test_svg_figures_escape_labels(get_report_directory):
    texts = set()
    for svg in extract_embedded_images(read_report_html(get_report_directory("hostile"))):
        elements = list(ElementTree.fromstring(svg).iter())
        assert not any(element.tag.endswith("script") for element in elements)
        texts |= {element.text for element in elements}
    assert {"$x$", r"\input{x}", "=1+1", "a_b & 50%"} <= texts
    assert any(text.startswith("<script>") for text in filter(None, texts))
    assert any(text.startswith("_naïve") for text in filter(None, texts))


def test_report_paths_ignore_special_characters_in_labels(get_report_directory):
    directory = get_report_directory("hostile")
    files = [path for path in directory.parents[1].rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {
        directory,
        directory / "tables",
        directory / "figures",
    }
    assert all(re.fullmatch(r"[\w-]+\.\w+", path.name, re.ASCII) for path in files)


@pytest.mark.parametrize("case_name", REPORT_CASES)
def test_report_html_is_small_self_contained_and_has_valid_links(
    get_results, get_report_directory, case_name
):
    directory = get_report_directory(case_name)
    contents = get_contents(get_results(case_name))
    page = read_report_html(directory)
    targets = re.findall(r'<\w+ [^>]*(?:src|href)="([^"]*)"', page)
    assert targets
    assert all(target.startswith("data:") or f'id="{target[1:]}"' in page for target in targets)
    assert len(page) < 1_500_000
    assert (
        len(extract_embedded_images(page))
        == len(list(directory.glob("figures/*.pdf")))
        == len(contents.figures)
    )
    assert len(list(directory.glob("tables/*.md"))) >= len(contents.tables)
    assert not re.search(r"\b(nan|None(?!</th)|inf)\b|&lt;NA", re.sub(r'base64,[^"]+', "", page))
    assert markdown.escape_markdown(
        get_manuscript(get_results(case_name)).summary.conclusions[0].lead[0]
    ) in (directory / "summary.md").read_text("utf-8")


def test_shareable_files_omit_rare_level_and_extreme_value(get_results, get_report_directory):
    directory = get_report_directory("hostile")
    results = get_results("hostile")
    file_contents = [path.read_bytes() for path in directory.rglob("*.*") if path.suffix != ".pdf"]
    file_contents.remove((directory / "report.docx").read_bytes())
    file_contents.append(zipfile.ZipFile(directory / "report.docx").read("word/document.xml"))
    stored_summaries = repr((dict(results.profiles), dict(results.overlays))).encode()
    shareable_text = b"".join(
        [*file_contents, *extract_embedded_images(read_report_html(directory)), stored_summaries]
    ).decode()
    assert "or other" in shareable_text
    for canary in (CANARY_LEVEL, f"{CANARY_VALUE:.0f}", f"{CANARY_VALUE:,.0f}"):
        assert canary not in shareable_text


def test_report_text_files_omit_control_characters_and_library_messages(get_report_directory):
    paths = [
        path
        for path in get_report_directory("hostile").rglob("*.*")
        if path.suffix not in (".pdf", ".docx")
    ]
    assert paths
    for path in paths:
        text = path.read_text(encoding="utf-8")
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text), path
        assert "diverged" not in text, path
    assert "tracebacks/" in read_report_html(get_report_directory("hostile"))


# The report's content security policy blocks scripts, so a parent page measures the layout.
LAYOUT_PROBE_HTML = """<iframe src="report.html" width="1366" height="768" onload="
  const page = this.contentDocument;
  const bottom = q => page.querySelector(q).getBoundingClientRect().bottom;
  document.body.textContent = ['probe', page.images.length,
    [...page.images].filter(image => image.naturalWidth > 0).length,
    page.querySelectorAll('script, [onerror], i').length,
    page.documentElement.scrollWidth, bottom('main table'), bottom('.lead'),
    page.body.textContent.includes('<script>alert(1)</script>')].join(' ')"></iframe>"""


@pytest.mark.requires_program("chromium")
def test_chromium_shows_results_table_in_first_viewport(get_report_directory, tmp_path):
    shutil.copy(get_report_directory("hostile") / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(LAYOUT_PROBE_HTML, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300).stdout
    *measurements, is_text = re.search(r"<body>probe (.*?)\s*</body>", dom, re.S)[1].split()
    image_count, loaded_count, injected_count, page_width, table_bottom, lead_bottom = map(
        float, measurements
    )
    assert image_count == loaded_count > 10
    assert (injected_count, is_text) == (0, "true")
    assert page_width <= 1366
    assert 0 < table_bottom < min(lead_bottom, 768)


@pytest.mark.parametrize("dataset_options", [{"group": "key"}, {"group": "none", "allow": "*"}])
def test_shareable_files_omit_subject_identifiers(project, dataset_options):
    rng = np.random.default_rng(0)
    frame = make_clinic_frame(40).assign(
        key=[f"zq{number:x}" for number in rng.integers(16**9, 16**10, 40)]
    )
    frame = frame.loc[frame.index.repeat(6)]
    project.write_dataset(frame.assign(visit_score=rng.normal(size=len(frame)).round(3)))
    dataset_entry = {
        "path": "clinic.csv",
        "target": "outcome",
        "positive": "ill",
        **dataset_options,
    }
    project.write_suite(datasets=[dataset_entry], augmenters=["smote"], report={"detail": "full"})
    write_report(project.run_suite(), project.output_directory, render_job_reprs)
    shareable_paths = [
        path for path in project.output_directory.rglob("*.*") if path.parent.name != "predictions"
    ]
    assert len(shareable_paths) > 50
    assert not [
        path.name for path in shareable_paths if re.search(rb"zq[0-9a-f]{10}", path.read_bytes())
    ]


def render_job_reprs(render_job, jobs):
    """Return stub drawings that contain the `repr` of each job's input data."""
    return [RenderedFigure(repr(job).encode(), "<svg/>", ONE_PIXEL_PNG) for job in jobs]

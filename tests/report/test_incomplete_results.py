"""A report is written for any set of failed tasks and any suite size."""

import re

import pytest

from bench.report import contents
from bench.report.build import run_render_job, write_report
from support.report_cases import format_summary_line, render_stub_figures, replace_results


def render_report_text(results, report_directory):
    write_report(results, report_directory, render_stub_figures)
    text = format_summary_line(results) + (report_directory / "report.html").read_text(
        encoding="utf-8"
    )
    assert not re.search(r"\b(nan|None(?!</th)|inf)\b|&lt;NA", re.sub(r'base64,[^"]+', "", text))
    return " ".join(text.split())


def test_report_failed_baseline_states_missing_score(get_results, tmp_path):
    text = render_report_text(get_results("baseline lost"), tmp_path)
    assert "On small with 50 training samples, the baseline (no augmentation) had no score" in text


@pytest.mark.parametrize("case_name", ["half lost", "mostly lost"])
def test_report_randomly_failed_folds_renders_figures(get_results, tmp_path, case_name):
    results = replace_results(get_results(case_name), profiles={}, overlays={})
    assert "tasks failed" in render_report_text(results, tmp_path)
    pattern = "forest|heat|amount|learning|classifiers|critical"
    figures = [
        figure
        for figure in contents.ReportContents(results).figures
        if re.search(pattern, figure.name)
    ]
    assert figures
    for figure in figures:
        assert run_render_job((figure.chart, figure.data, False)).pdf.startswith(b"%PDF")


def test_report_over_size_limits_states_omissions(get_results, tmp_path, monkeypatch):
    monkeypatch.setitem(contents.MAX_DETAILED_DATASETS, "full", 1)
    monkeypatch.setattr(contents, "MAX_DATASET_CHAPTERS", 3)
    monkeypatch.setattr(contents, "MAX_TABLE_ROWS", 1)
    text = render_report_text(get_results("many"), tmp_path)
    assert "The CSV files hold the results of t4." in text
    assert "Only the first 1 of 2 rows are shown." in text
    assert "Decision curves" not in text
    assert [path.name for path in tmp_path.glob("figures/t1-*")] == ["t1-forest.pdf"]

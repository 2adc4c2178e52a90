"""A report is cached, and is rebuilt whenever its content would differ."""

import shutil
import subprocess
import sys

import pytest

import bench
from bench.engine.caching.cache import Cache
from bench.report.build import write_report
from bench.report.caching import compute_report_key
from support.report_cases import render_stub_figures, replace_results


@pytest.fixture
def write_cached_report(tmp_path):
    """A function that writes a report through one cache and returns the rendered figure count."""
    (cache := Cache(tmp_path / "cache")).create_directories()

    def count_rendered_figures(results):
        rendered_jobs = []
        write_report(
            results,
            tmp_path / "report",
            lambda render_job, jobs: (
                rendered_jobs.extend(jobs) or render_stub_figures(render_job, jobs)
            ),
            cache,
        )
        return len(rendered_jobs)

    return count_rendered_figures


def read_report_texts(report_directory):
    paths = [
        *report_directory.glob("report.html"),
        *report_directory.glob("summary.md"),
        *report_directory.glob("tables/*"),
    ]
    return {path.name: path.read_bytes() for path in paths}


def test_write_report_renders_only_changed_figures(get_results, write_cached_report, tmp_path):
    results = get_results("rare")
    assert write_cached_report(results) > 10
    assert write_cached_report(results) == 0
    changed_interval = replace_results(results, verdicts=results.verdicts.assign(ci_high=0.987))
    assert write_cached_report(changed_interval) == 1
    assert "to 0.987" in (tmp_path / "report" / "summary.md").read_text("utf-8")
    changed_verdict = replace_results(
        results, verdicts=results.verdicts.assign(verdict="equivalent")
    )
    write_cached_report(changed_verdict)
    assert "| equivalent" in (tmp_path / "report" / "summary.md").read_text("utf-8")
    write_cached_report(replace_results(results, name="Another name"))
    assert (tmp_path / "report" / "summary.md").read_text("utf-8").startswith("# Another name")


def test_compute_report_key_swapped_numeric_column_names_changes_key(get_results):
    results = get_results("rare")
    verdicts = results.verdicts.rename(columns={"ci_low": "ci_high", "ci_high": "ci_low"})
    changed_results = replace_results(results, verdicts=verdicts)
    assert compute_report_key(changed_results) != compute_report_key(results)


def test_unchanged_rerun_copies_report_without_importing_renderers(project):
    project.run_suite(report=True, augmenters=["random_under"])
    original_texts = read_report_texts(project.output_directory)
    script = (
        "import os, sys, bench\n"
        "os.remove('results/suite/scores.csv')\n"  # Otherwise the rerun writes no report at all.
        "bench.run('suite.yaml', jobs=0, progress=False)\n"
        "print(*{'matplotlib', 'docx'} & set(sys.modules))"
    )
    # The report contains the run date, so retry once in case the first rerun crosses midnight.
    imported_modules = (
        subprocess.check_output([sys.executable, "-c", script], cwd=project.directory) for _ in "12"
    )
    assert any(not modules.strip() for modules in imported_modules)
    assert read_report_texts(project.output_directory)["summary.md"] == original_texts["summary.md"]
    assert (project.output_directory / "report.docx").exists()


def test_write_report_without_subject_data_gives_same_files(get_results, tmp_path):
    results = get_results("sites")
    ignore_private = shutil.ignore_patterns("predictions", "tracebacks")
    shared_results = bench.load(
        shutil.copytree(results.folder, tmp_path / "shared", ignore=ignore_private)
    )
    for name, source_results in (("whole", results), ("rebuilt", shared_results)):
        write_report(source_results, tmp_path / name, render_stub_figures)
    assert {"report.html", "summary.md"} < set(read_report_texts(tmp_path / "whole"))
    assert read_report_texts(tmp_path / "whole") == read_report_texts(tmp_path / "rebuilt")
    assert (tmp_path / "rebuilt" / "figures" / "sites-calibration_smooth.pdf").exists()

"""report.docx, read back with python-docx and opened with LibreOffice."""

import re
import subprocess

import docx
import pytest

from bench.designs.uncertainty import TEST_DESCRIPTIONS
from support.report_cases import REPORT_CASES, SPECIAL_CHARACTER_LABELS


def read_manuscript(report_directory):
    document = docx.Document(report_directory / "report.docx")
    return document, [paragraph.text for paragraph in document.paragraphs]


def get_cell_texts(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


@pytest.mark.parametrize("case_name", REPORT_CASES)
def test_manuscript_cites_every_table_and_figure_in_order(get_report_directory, case_name):
    document, paragraphs = read_manuscript(get_report_directory(case_name))
    text = " ".join(paragraphs[paragraphs.index("Results") : paragraphs.index("Tables")])
    assert not re.search(r"\b(nan|None|inf)\b|<NA", " ".join(paragraphs))
    for caption_prefix in ("Table", "Figure"):
        caption_numbers = [
            int(caption_match[1])
            for paragraph in paragraphs
            if (caption_match := re.match(rf"{caption_prefix} (\d+)\. ", paragraph))
        ]
        assert caption_numbers or (case_name, caption_prefix) == ("failed", "Figure")
        cited_numbers = re.findall(
            r"\d+", " ".join(re.findall(rf"{caption_prefix}s? \d+(?:(?:,| and) \d+)*", text))
        )
        assert list(dict.fromkeys(map(int, cited_numbers))) == caption_numbers
    assert len(document.inline_shapes) == len(caption_numbers)


def test_first_table_is_baseline_characteristics_in_word_and_latex(get_report_directory):
    document, paragraphs = read_manuscript(get_report_directory("gain"))
    assert "Table 1. Baseline characteristics of clinic by outcome." in paragraphs
    assert get_cell_texts(document.tables[0])[:2] == [
        ["Variable", "", "All", "outcome = no", "outcome = yes"],
        ["Samples", "n (%)", "400 (100.0)", "340 (85.0)", "60 (15.0)"],
    ]
    main_tex = (get_report_directory("gain") / "tables" / "main.tex").read_text("ascii")
    assert re.findall(r"\\input\{(.+)\}", main_tex)[1] == "clinic-baseline.tex"


def test_manuscript_results_paragraph_matches_result_tables(get_results, get_report_directory):
    results = get_results("sites")
    (_, paragraphs) = read_manuscript(get_report_directory("sites"))
    text = " ".join(paragraphs).replace("−", "-")
    estimate = results.estimates.query(
        "augmenter == 'none' and classifier == 'logistic' and metric == 'roc_auc' and subgroup == "
        "''"
    ).iloc[0]
    interval = f"{estimate.ci_low:.3f} to {estimate.ci_high:.3f}"
    assert f"ROC AUC {estimate.value:.3f} (95% CI {interval})" in text
    best = results.best.query("metric == 'roc_auc'").iloc[0]
    interval = f"{best.with_ci_low:.3f} to {best.with_ci_high:.3f}"
    assert f"{best['with']:.3f} (95% CI {interval}) for the best augmented model" in text
    assert text.count(TEST_DESCRIPTIONS[results.manifest.datasets[0].test].caveat) == 1
    assert not re.search("roc_auc|random_under|decision_tree|balance=", text)
    assert "my tree" in text


def test_manuscript_tables_contain_labels_verbatim(get_report_directory):
    document, _ = read_manuscript(get_report_directory("hostile"))
    text = " ".join(
        cell for table in document.tables for row in get_cell_texts(table) for cell in row
    )
    assert all(label in text for label in SPECIAL_CHARACTER_LABELS[1:])


@pytest.mark.requires_program("soffice", "pdftotext")
def test_manuscript_converts_with_libreoffice(get_report_directory, tmp_path):
    profile_option = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile_option, "--headless", "--convert-to", "pdf", "--outdir", tmp_path]
    subprocess.run(
        [*command, get_report_directory("sites") / "report.docx"], check=True, timeout=300
    )
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], encoding="utf-8")
    assert all(phrase in text for phrase in ("Baseline characteristics", "Table S1.", "Figure 5."))

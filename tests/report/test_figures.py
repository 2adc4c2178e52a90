import pickle
import re
from itertools import combinations

import matplotlib
import numpy as np
import pytest

import bench
from bench.report.build import run_render_job
from bench.report.plots import render
from bench.report.pooled_view import PooledView
from bench.report.sections.across_datasets import build_rank_diagram
from bench.report.view import RunView
from support.report_cases import REPORT_CASES, get_contents, get_figure, load_committed_results


def test_forest_plot_values_match_verdict_intervals(get_results):
    results = get_results("gain")
    expected = results.verdicts.query("metric == 'recall'")[["diff", "ci_low", "ci_high"]]
    np.testing.assert_array_equal(get_figure(results, "clinic-forest").data["values"], expected)


@pytest.mark.parametrize(
    ("case_name", "figure_names"),
    [
        ("gain", "forest heat_map roc precision_recall calibration decision_curve predicted_risks"),
        ("gain", "roc_by_classifier confusion violins correlations missing"),
        ("hostile", "amount_rows amount_by_classifier_ overlay_ columns_"),
        ("stages", "selection_curve amount_balance roc_by_class"),
        ("several", "learning_curve learning_gain"),
        ("alone", "classifiers roc"),
        ("sites", "sites site_effects subgroups subgroup_effects importance calibration_smooth"),
        ("many", "pooled_forest pooled_by_dataset critical_difference"),
    ],
)
def test_figure_pdf_has_journal_column_width(get_report_directory, case_name, figure_names):
    for name in figure_names.split():
        path = next((get_report_directory(case_name) / "figures").glob(f"*{name}*.pdf"))
        assert re.search(rb"/MediaBox \[ 0 0 252 ", path.read_bytes())


@pytest.mark.parametrize("case_name", ["hostile", "several", "sites"])
def test_figure_text_stays_within_bounds(get_results, case_name):
    figures = get_contents(get_results(case_name)).figures[:22]
    assert figures
    for figure in figures:
        with matplotlib.rc_context(render.build_rc_params()):
            rendered_figure = render.draw_figure(figure.chart, figure.data)
            rendered_figure.draw_without_rendering()  # Constrained layout runs on a draw.
            bounding_box = rendered_figure.get_tightbbox()
            (width, height) = rendered_figure.get_size_inches()
        assert (
            min(bounding_box.x0, bounding_box.y0, width - bounding_box.x1, height - bounding_box.y1)
            > -0.02
        ), figure.name


@pytest.mark.parametrize("case_name", REPORT_CASES)
def test_figure_data_pickles_below_size_limit(get_results, case_name):
    figures = get_contents(get_results(case_name)).figures
    assert figures
    assert all(len(pickle.dumps(figure.data)) < 30_000 for figure in figures)


def test_figure_rendering_ignores_user_rcparams(get_results):
    figure = get_figure(get_results("gain"), "clinic-forest")
    expected = run_render_job((figure.chart, figure.data, False))
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "axes.grid": True}):
        assert run_render_job((figure.chart, figure.data, False)) == expected


def test_site_forest_plot_matches_site_estimates(get_results):
    results = get_results("sites")
    data = get_figure(results, "sites-sites").data
    (view,) = get_contents(results).run.main_views
    augmenter = view.method_keys[view.reported_model[0]][0]
    classifier = view.classifier_labels[view.main_classifier]
    estimates = results.estimates.query(
        f"augmenter == {augmenter!r} and classifier == {classifier!r} and metric == 'roc_auc'"
    ).set_index("subgroup")
    assert sorted(data["labels"]) == ["All", "east", "hill", "west"]
    expected = estimates.loc[[*(f"hospital={name}" for name in data["labels"][:3]), ""]]
    line = data["series"][0]
    np.testing.assert_array_equal(
        np.c_[line.x, line.low, line.high], expected[["value", "ci_low", "ci_high"]]
    )


def test_figure_pdfs_embed_truetype_fonts_only(get_report_directory):
    paths = list((get_report_directory("hostile") / "figures").glob("*.pdf"))
    assert paths
    for path in paths:
        assert b"/FontFile2" in path.read_bytes()
        assert b"/Type3" not in path.read_bytes()


def test_roc_curve_area_matches_auc_of_reported_classifier(get_results):
    results = get_results("gain")
    (view,) = get_contents(results).run.main_views
    figure = get_figure(results, "clinic-roc")
    assert view.classifier_names[view.main_classifier].inline in figure.title
    scores = results.scores.query("metric == 'roc_auc' and augmenter == 'none'")
    expected = scores.groupby("classifier")["value"].mean()[
        view.classifier_labels[view.main_classifier]
    ]
    line = next(line for line in figure.data["series"] if line.label == "No augmentation")
    assert np.trapezoid(line.y, line.x) == pytest.approx(expected, abs=0.006)


def test_critical_difference_bars_are_maximal_runs_without_significant_wilcoxon_test():
    results = load_committed_results("atlas")
    pool = PooledView(RunView(results), 50)
    groups = build_rank_diagram(pool).data["groups"]
    methods = [row.augmenter for row in sorted(pool.ranks, key=lambda row: row.mean_rank)]
    tests = results.rank_tests.query("metric == 'roc_auc' and train_rows == 50 and p_holm < 0.05")
    runs = [
        (first, last)
        for first, last in combinations(range(len(methods)), 2)
        if not tests[["augmenter", "baseline_augmenter"]]
        .isin(methods[first : last + 1])
        .all(axis=1)
        .any()
    ]
    assert len(tests)
    assert groups == [(a, b) for a, b in runs if (a - 1, b) not in runs and (a, b + 1) not in runs]


def test_make_figure_sweep_plots_score_against_parameter(project):
    results = project.run_suite(
        augmenters=[{"use": "smote", "sweep": {"k_neighbors": [7, 1, 3]}}], quality=False
    )
    (axes,) = results.make_figure("sweep_k_neighbors").axes
    means = results.scores.query("metric == 'roc_auc'").groupby("augmenter")["value"].mean()
    expected = [(k, means[f"smote k_neighbors={k}"]) for k in (1, 3, 7)]
    np.testing.assert_allclose(axes.lines[1].get_xydata(), expected, atol=1e-6)
    assert [text.get_text() for text in axes.figure.legends[0].texts] == [
        "No augmentation",
        "SMOTE",
    ]
    assert results.quality.empty
    assert "quality" not in set(results.costs["step"])
    with pytest.raises(bench.InputError, match=r"'rock' matches 0 figures.*clinic-roc"):
        results.make_figure("rock")


@pytest.mark.parametrize(("detail", "expected"), [("standard", []), ("full", ["smote"])])
def test_overlays_are_computed_only_if_drawn(project, detail, expected):
    project.write_suite(augmenters=["smote", "random_over"], report={"detail": detail})
    results = project.run_suite()
    assert list(results.overlays.get("clinic", {})) == expected


def test_importance_figure_shows_recommended_classifier_that_is_not_first(project):
    results = project.run_suite(classifiers=["sklearn.dummy.DummyClassifier", "logistic"])
    figure = get_figure(results, "clinic-importance")
    expected = results.importance.query("classifier == 'logistic'")["value"]
    assert figure.subject == "logistic regression without augmentation"
    np.testing.assert_array_equal(figure.data["series"][0].x, sorted(expected, reverse=True))

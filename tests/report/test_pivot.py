"""Declared tables, `bench table` and `make_table` equal the same pivot in pandas."""

import dataclasses
import io
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import bench
from bench.report.build import write_report
from support.projects import GAUSSIAN_NB
from support.report_cases import load_committed_results, render_stub_figures

DIMENSIONS = ["dataset", "train_rows", "method", "classifier"]


@pytest.fixture(scope="module")
def atlas():
    return load_committed_results("atlas")


def select_scores(results, metric):
    scores = results.scores[results.scores["metric"] == metric]
    sizes = scores["train_rows"].astype("string").fillna("all").astype(object)
    return scores.assign(method=scores["augmenter"], train_rows=sizes)


def get_cells(table):
    table = table.to_report_table()
    return {
        (row[0], str(heading)): cell
        for row in table.rows
        for heading, cell in zip(table.header[1:], row[1:], strict=True)
    }


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        *(([row], [column]) for row, column in itertools.combinations(DIMENSIONS, 2)),
        (["classifier", "dataset"], ["train_rows", "method"]),
    ],
)
def test_make_table_any_layout_equals_pandas_pivot(atlas, rows, columns):
    methods = ["none", "smote", "distil"]
    datasets = ["nhefs", "covid_testing"]
    where = {"metric": "roc_auc", "method": methods, "dataset": datasets}
    actual = atlas.make_table(rows, columns, where).to_frame()
    scores = select_scores(atlas, "roc_auc").query("method in @methods and dataset in @datasets")
    expected = scores.pivot_table("value", rows, columns)
    pd.testing.assert_frame_equal(actual, expected, check_like=True, atol=1e-6)


@pytest.mark.parametrize(
    ("where", "sd_dimension"),
    [
        ({"dataset": "nhefs", "classifier": "logistic"}, "fold"),
        ({"dataset": "nhefs"}, "fold"),
        ({}, "dataset"),
    ],
)
def test_make_table_sd_is_over_folds_or_else_the_averaged_datasets(atlas, where, sd_dimension):
    methods = ["none", "smote"]
    where = where | {"train_rows": "all"}
    table = atlas.make_table("method", "metric", where | {"metric": "brier", "method": methods})
    scores = select_scores(atlas, "brier").query("method in @methods")
    for name, level in where.items():
        scores = scores[scores[name] == level]
    columns = ["seed", "fold"] if sd_dimension == "fold" else sd_dimension
    expected = scores.pivot_table("value", "method", columns).std(axis=1)
    assert table.to_frame("sd")["brier"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)
    assert f"{sd_dimension}s" in table.to_report_table().note.split(".")[0]


def test_make_table_averaged_dimensions_are_in_caption(atlas):
    table = atlas.make_table("method", "train_rows", {"metric": "brier"}, caption="My caption.")
    expected = "My caption. Scores are averaged over 12 datasets and 4 classifiers"
    assert table.to_report_table().title == expected


@pytest.mark.parametrize(("metric", "sign"), [("roc_auc", 1), ("brier", -1)])
def test_make_table_datasets_by_methods_counts_wins_by_sign(atlas, metric, sign):
    where = {"metric": metric, "train_rows": "all", "classifier": "logistic"}
    # A score that lost splits to a failure is never bold.
    where["method"] = sorted({*atlas.scores["augmenter"]} - {*atlas.failures["augmenter"]})
    cells = get_cells(atlas.make_table("dataset", "method", where, digits=3))
    scores = select_scores(atlas, metric).query("train_rows == 'all' and classifier == 'logistic'")
    means = scores.pivot_table("value", "dataset", "method")[where["method"]]
    gains = sign * (means["smote"] - means["none"]).round(7)
    expected = f"{(gains > 0).sum()}/{(gains == 0).sum()}/{(gains < 0).sum()}"
    assert cells["Win/tie/loss", "SMOTE"] == expected
    assert cells["Mean", "SMOTE"].text == f"{means['smote'].mean():.3f}"
    for dataset, row in (sign * means.round(3)).iterrows():
        bold_texts = [
            cell.text for (label, _), cell in cells.items() if label == dataset and cell.is_bold
        ]
        assert len(bold_texts) == (row == row.max()).sum() % len(row)
        assert all(text.startswith(f"{abs(row.max()):.3f}") for text in bold_texts)


def test_make_table_asterisks_depend_only_on_holm_p_value(get_results):
    results = get_results("gain")
    comparisons = results.comparisons.assign(p=0.0, p_plain=0.0, p_holm=0.5, verdict="helps")
    row_mask = (comparisons["augmenter"] == "idle") & (comparisons["classifier"] == "knn")
    comparisons.loc[row_mask, "p_holm"] = 0.049
    results = dataclasses.replace(results, comparisons=comparisons)
    cells = get_cells(results.make_table("method", "classifier", {"metric": "sensitivity"}))
    assert [key for key, cell in cells.items() if cell.has_asterisk] == [
        ("idle", "K-nearest neighbours")
    ]


def test_make_table_incomplete_cells_are_marked_and_never_bold(get_results):
    results = get_results("gain")
    cells = get_cells(results.make_table("method", "classifier", {"metric": "recall"}))
    assert cells["dead", "K-nearest neighbours"].text == "–"
    assert cells["Class weights", "K-nearest neighbours"].text == "n/a"
    averaged_cells = get_cells(results.make_table("method", "metric", {"metric": "recall"}))
    partial_cells = {key[0]: cell for key, cell in averaged_cells.items() if "†" in cell.text}
    assert set(partial_cells) == {"Class weights", "flaky"}
    assert not any(cell.is_bold for cell in partial_cells.values())


def test_make_table_per_class_equals_pooled_scikit_learn_f1(get_results):
    results = get_results("gain")
    where = {"method": "none", "classifier": "logistic", "metric": ["f1", "support"]}
    actual = results.make_table("class", "metric", where).to_frame()
    predictions = results.predictions["clinic"].query(
        "augmenter == 'none' and classifier == 'logistic'"
    )
    expected = [
        f1_score(rows["y_true"], rows["y_pred"], labels=actual.index, average=None)
        for _, rows in predictions.groupby("seed")
    ]
    assert actual["f1"].tolist() == pytest.approx(np.mean(expected, axis=0), abs=1e-6)
    assert actual["support"].to_dict() == {"no": 340, "yes": 60}


def test_make_table_intervals_changes_and_percentages_match_stored_rows(get_results):
    results = get_results("gain")
    where = {"metric": "brier", "method": ["none", "random_under"], "classifier": "logistic"}
    query = "metric == 'brier' and augmenter == 'random_under' and classifier == 'logistic'"
    key = "Random undersampling", "Brier score"
    estimate = results.estimates.query(query).iloc[0]
    cell = get_cells(results.make_table("method", "metric", where, "mean_ci", digits=2))[key]
    assert str(cell) == f"{estimate.value:.2f} ({estimate.ci_low:.2f} to {estimate.ci_high:.2f})"
    cells = get_cells(results.make_table("method", "metric", where, "change", percent=True))
    assert list(cells) == [key]
    assert cells[key].text == f"{100 * results.comparisons.query(query)['diff'].iloc[0]:+.1f}"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"where": {"method": "smot"}}, r"where.method: the run has no method 'smot'.*'smote'"),
        ({"where": {"class": "1", "metric": "brier"}}, "has no metric 'brier'"),
        ({"where": {"dataset": "dermatology", "metric": "npv"}}, "has no scores"),
        ({"rows": "methods"}, "rows.*method"),
        ({"rows": "method"}, "'method' is in both"),
        ({"cell": "median"}, "cell"),
    ],
)
def test_make_table_invalid_option_names_the_cause(atlas, options, expected):
    with pytest.raises(bench.InputError, match=expected):
        atlas.make_table(**{"rows": "dataset", "columns": "method"} | options)


def test_declared_table_equals_command_and_python_output(project, cli):
    spec = {"rows": "classifier", "columns": "method", "where": {"metric": "f1_macro"}}
    project.write_suite(
        augmenters=[{"use": "random_over", "label": "=my_method $1"}, "smote"],
        classifiers=[{"use": GAUSSIAN_NB, "label": "bayes"}],
        cv={"folds": 3, "seeds": [0], "aggregate": "folds"},
        report={"tables": [{"name": "scores", **spec}], "latex": {"labels": {"smote": "$S^2$"}}},
    )
    results = project.run_suite()
    write_report(results, results.folder, render_stub_figures)
    arguments = ["--rows", "classifier", "--columns", "method", "--where", "metric=f1_macro"]
    outputs = {
        name: cli("table", results.folder, *arguments, "--format", name)[1]
        for name in ("latex", "markdown", "csv")
    }
    table = results.make_table(**spec)
    tables_directory = results.folder / "tables"
    assert (
        (tables_directory / "scores.tex").read_text("ascii") == outputs["latex"] == table.to_latex()
    )
    assert (tables_directory / "scores.md").read_text("utf-8") == outputs["markdown"]
    assert re.search(r"Classifier & None +& =my\\_method \\\$1 +& \$S\^2\$ +\\\\", outputs["latex"])
    actual = pd.read_csv(io.StringIO(outputs["csv"]), index_col=0)
    expected = select_scores(results, "f1_macro").groupby("method", sort=False)["value"].mean()
    assert list(actual) == ["none", "'=my_method $1", "smote"]
    assert actual.loc["bayes"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)


@pytest.mark.parametrize(
    ("table_options", "expected"),
    [
        ({"where": {"classifier": "svm"}}, r"suite.yaml:\d+: the run has no classifier 'svm'"),
        ({"where": {"train_rows": 50}}, "has no train_rows '50'"),
        ({"name": "Main"}, "tables/Main.tex is already in use"),
        ({"name": "../up"}, "name"),
    ],
)
def test_declared_table_invalid_key_fails_before_any_task(project, table_options, expected):
    table = {"name": "scores", "rows": "method", "columns": "metric"} | table_options
    project.write_suite(report={"tables": [table]})
    with pytest.raises(bench.InputError, match=expected):
        project.run_suite()
    assert not project.output_directory.exists()

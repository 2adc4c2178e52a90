"""Metrics as plugins and by dotted name."""

import shutil

import numpy as np
import pytest
from sklearn.metrics import fbeta_score

import bench
from support.projects import assert_same_scores

METRIC_MODULE_SOURCE = """
import bench
import numpy as np
from sklearn.metrics import fbeta_score

def f2(y_true: OnlyForTypeCheckers, y_pred):
    return fbeta_score(y_true, y_pred, beta=2)

def unnamed_arguments(a, b):
    return 0.0

def constant_score(y_true, y_pred):
    return 1.0

class SquaredError(bench.Metric):
    name = "squared_error"
    short_name = "Squared error"
    needs = "probabilities"
    higher_is_better = False

    def score(self, y, predicted):
        return np.mean((y - predicted) ** 2)
"""
FUNCTION_METRIC = "my_metrics.f2"
LIBRARY_METRIC = "sklearn.metrics.zero_one_loss"


@pytest.fixture(autouse=True)
def metric_module(project):
    project.write_file("my_metrics.py", METRIC_MODULE_SOURCE)


def test_plugin_metrics_get_scores_intervals_and_verdicts_stored_with_results(
    project, tmp_path_factory
):
    metric_names = ["squared_error", FUNCTION_METRIC, LIBRARY_METRIC, "brier", "accuracy"]
    project.write_suite(
        plugins=["my_metrics.py"], augmenters=["random_under"], metrics=metric_names
    )
    completed = project.run_command("run", "suite.yaml", "--jobs", 0)
    assert completed.returncode == 0 and "Squared error" in completed.stdout, (
        completed.stdout + completed.stderr
    )

    copied_directory = shutil.copytree(
        project.output_directory, tmp_path_factory.mktemp("elsewhere") / "results"
    )
    (project.directory / "my_metrics.py").unlink()
    assert project.run_command("report", copied_directory).returncode == 0
    results = bench.load(copied_directory)

    scores = results.scores.pivot_table("value", ["augmenter", "fold"], "metric")
    np.testing.assert_allclose(scores["squared_error"], scores["brier"], atol=1e-6)
    np.testing.assert_allclose(scores[LIBRARY_METRIC], 1 - scores["accuracy"], atol=1e-9)
    for fold, rows in results.predictions["clinic"].groupby(["augmenter", "fold"], observed=True):
        expected = fbeta_score(rows["y_true"] == "ill", rows["y_pred"] == "ill", beta=2)
        assert scores.loc[fold, FUNCTION_METRIC] == pytest.approx(expected)

    # Built-in metrics use closed-form intervals; plugin metrics use resampling.
    verdicts = results.verdicts.set_index("metric")
    assert (
        set(metric_names) <= set(verdicts.index)
        and verdicts.loc[metric_names, "verdict"].ne("").all()
    )
    interval_columns = ["diff", "ci_low", "ci_high"]
    plugin_interval, builtin_interval = (
        verdicts.loc[name, interval_columns].to_numpy(float) for name in ("squared_error", "brier")
    )
    np.testing.assert_allclose(
        plugin_interval, builtin_interval, atol=0.2 * np.ptp(builtin_interval)
    )
    estimates = results.estimates[results.estimates["metric"].isin(metric_names[:3])]
    assert len(estimates) == 6 and (estimates["ci_low"] < estimates["value"]).all()
    assert (estimates["value"] < estimates["ci_high"]).all()


def test_function_metric_input_and_direction_get_inferred(project):
    from bench.suite.components import ComponentLoader

    components = ComponentLoader(project.directory, [])
    names = (
        FUNCTION_METRIC,
        LIBRARY_METRIC,
        "sklearn.metrics.brier_score_loss",
        "sklearn.metrics.roc_auc_score",
    )
    actual = [
        (metric.needs, metric.higher_is_better) for metric in map(components.load_metric, names)
    ]
    assert actual == [
        ("labels", True),
        ("labels", False),
        ("probabilities", False),
        ("scores", True),
    ]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("my_metrics.unnamed_arguments", "Name its second argument"),
        ("my_metrics.constant_score", "direction is unknown"),
        ("my_metrics.f3", "has no function 'f3'"),
        ("squared_eror", "Did you mean 'squared_error'"),
    ],
)
def test_invalid_metric_exits_2(project, cli, name, expected_message):
    status, _, stderr = cli("run", project.write_suite(plugins=["my_metrics.py"], metrics=[name]))
    assert status == 2 and expected_message in stderr


def test_edited_metric_invalidates_scores_and_tuning(project):
    def run_with_cache(cache):
        tuned_entry = {"use": "knn", "tune": {"n_neighbors": [1, 25]}}
        return project.run_suite(
            cache=project.directory / cache, classifiers=[tuned_entry], metrics=[FUNCTION_METRIC]
        )

    original_results = run_with_cache("kept")
    project.write_file(
        "my_metrics.py", METRIC_MODULE_SOURCE.replace("beta=2", "beta=2, pos_label=0")
    )
    edited_results = run_with_cache("kept")
    assert_same_scores(edited_results, run_with_cache("fresh"))
    assert not edited_results.choices.equals(original_results.choices)

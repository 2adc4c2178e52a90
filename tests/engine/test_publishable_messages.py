"""Which messages of a task's errors and warnings reach the shareable result files."""

import pytest

from support.projects import Project

PLUGIN_SOURCE = """
import warnings

import bench


class Leaky(bench.Resampler):
    name = "leaky"
    mode: str

    def resample(self, X, y, seed):
        message = "cell " + "value-4711"
        if self.mode == "task_error":
            raise bench.TaskError(message)
        if self.mode == "subclass":
            raise type("CustomError", (bench.TaskError,), {})(message)
        if self.mode == "input_error":
            raise bench.InputError(message)
        if self.mode == "library":
            float(message)
        if self.mode == "contract":
            return X
        if self.mode == "task_warning":
            warnings.warn(message, bench.TaskWarning)
        if self.mode == "user_warning":
            warnings.warn(message)
        return X, y
"""
PRIVATE_SOURCES = {
    "task_error": ("failures", "TaskError"),
    "subclass": ("failures", "CustomError"),
    "input_error": ("failures", "InputError"),
    "library": ("failures", "ValueError"),
    "task_warning": ("warnings", "TaskWarning"),
    "user_warning": ("warnings", "UserWarning"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("messages"))
    project.write_file("leaky.py", PLUGIN_SOURCE)
    augmenters = [
        {"use": "leaky", "label": mode, "params": {"mode": mode}}
        for mode in (*PRIVATE_SOURCES, "contract")
    ]
    return project.run_suite(
        plugins=["leaky.py"],
        augmenters=[*augmenters, {"use": "smote", "params": {"k_neighbors": 500}}],
        classifiers=["sklearn.dummy.DummyClassifier"],
        cv={"folds": 2, "seeds": [0]},
    )


@pytest.mark.parametrize("mode", PRIVATE_SOURCES)
def test_third_party_message_is_not_published(results, mode):
    table_name, expected_source = PRIVATE_SOURCES[mode]
    table = getattr(results, table_name)
    rows = table[(table["augmenter"] == mode) & table["message"].str.contains("value-4711")]
    assert set(rows["source"]) == {expected_source}
    assert "value-4711" not in (results.folder / f"{table_name}.csv").read_text()


@pytest.mark.parametrize(
    ("file_name", "expected_message"),
    [
        ("failures.csv", "resample() must return"),
        ("failures.csv", "needs at least 501 training rows"),
        ("warnings.csv", "the classifier gives every row the same prediction"),
    ],
)
def test_builtin_message_is_published(results, file_name, expected_message):
    assert expected_message in (results.folder / file_name).read_text()

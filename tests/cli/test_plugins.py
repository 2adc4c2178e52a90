"""Packages found through the entry point, local files and dotted classes."""

import sys

import pytest

import bench
from support.projects import make_clinic_frame

HEAD_PLUGIN_TEMPLATE = """
import bench

class Head(bench.Resampler):
    '''Keep the first rows.'''

    name = "{name}"
    keep: int = 40

    def resample(self, X, y, seed):
        return X.head(self.keep), y.head(self.keep)
"""


@pytest.fixture
def package_installer(project, monkeypatch):
    """Function that installs a plugin distribution with the file layout that pip creates."""
    names = []

    def install_package(name, source):
        names.append(name)
        if source is not None:
            project.write_file(f"site/{name}.py", source)
        dist_info_directory = f"site/{name}-1.0.dist-info"
        project.write_file(
            f"{dist_info_directory}/METADATA",
            f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        )
        project.write_file(
            f"{dist_info_directory}/entry_points.txt", f"[bench.plugins]\n{name} = {name}\n"
        )
        monkeypatch.syspath_prepend(project.directory / "site")

    yield install_package
    for name in names:
        sys.modules.pop(name, None)


def test_broken_package_affects_only_dependent_suites(project, cli, package_installer):
    package_installer("working", HEAD_PLUGIN_TEMPLATE.format(name="head"))
    package_installer("half_installed", None)
    package_installer("raises", "raise SystemExit('no licence')")
    package_installer(
        "bad_hook", "import bench\n@bench.hookimpl\ndef bench_components():\n    return [int]"
    )
    assert project.run_suite(augmenters=["head"]).failures.empty

    status, stdout, _ = cli("list")
    assert status == 0 and "Keep the first rows. [working 1.0]" in stdout
    for reason in ("No module named 'half_installed'", "no licence", "must subclass"):
        assert reason in stdout
    status, _, stderr = cli("run", project.write_suite(augmenters=["unknown_plugin"]))
    assert status == 2 and "raises 1.0 failed to load" in stderr


def test_duplicate_plugin_name_reports_both_sources(project, cli, package_installer):
    package_installer("duplicate", HEAD_PLUGIN_TEMPLATE.format(name="smote"))
    status, _, stderr = cli("run", project.write_suite(augmenters=["smote"]))
    assert status == 2 and "Head in duplicate 1.0" in stderr and "in augbench" in stderr
    assert "another plugin has this name" in cli("list", "augmenters")[1]


def test_plugin_missing_requirement_reports_install_command(project, cli):
    requirement_source = (
        '    requires = ("not_installed",)\n    install_command = "pip install that"\n'
    )
    project.write_file("mine.py", HEAD_PLUGIN_TEMPLATE.format(name="head") + requirement_source)
    status, _, stderr = cli("run", project.write_suite(plugins=["mine.py"], augmenters=["head"]))
    assert status == 2 and "pip install that" in stderr
    assert "pip install that" in cli("list", "head", "--plugin", "mine.py")[1]


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("def f(:", "mine.py:1"),
        ("import nowhere", "No module named 'nowhere'"),
        (
            HEAD_PLUGIN_TEMPLATE.format(name="head").replace("def resample", "def fit"),
            "does not define resample()",
        ),
    ],
)
def test_invalid_plugin_file_exits_2(project, cli, source, expected_message):
    project.write_file("mine.py", source)
    status, _, stderr = cli("run", project.write_suite(plugins=["mine.py"], augmenters=["head"]))
    assert status == 2 and expected_message in stderr


def test_plugin_file_may_share_name_with_library(project):
    project.write_file(
        "random.py", "import random\nrandom.random()\n" + HEAD_PLUGIN_TEMPLATE.format(name="head")
    )
    assert project.run_suite(plugins=["random.py"], augmenters=["head"]).failures.empty


def test_dotted_class_resolves_in_suite_directory(project):
    project.write_file(
        "custom.py", "from sklearn.naive_bayes import GaussianNB\nclass Custom(GaussianNB): ..."
    )
    results = project.run_suite(jobs=1, classifiers=["custom.Custom"])
    assert set(results.scores["classifier"]) == {"Custom"} and results.failures.empty


def test_sampler_adapter_keeps_real_rows_and_generates_valid_levels():
    from imblearn.over_sampling import SMOTE

    from bench.components.adapters.sampler import SamplerAdapter

    frame = make_clinic_frame().dropna().astype({"smoker": "category"}).reset_index(drop=True)
    X = frame.drop(columns="outcome")
    y = frame["outcome"]
    rows, labels = SamplerAdapter(source=SMOTE, params={}).resample(X, y, 0)
    assert rows[: len(X)].equals(X) and list(labels[: len(X)]) == list(y)
    synthetic_rows = rows[len(X) :]
    assert set(synthetic_rows["smoker"]) == {"yes", "no"} and set(labels[len(X) :]) == {"ill"}
    assert synthetic_rows["pressure"].between(X["pressure"].min(), X["pressure"].max()).all()


def test_plugin_mutating_input_affects_no_other_method(project):
    mutating_source = HEAD_PLUGIN_TEMPLATE.format(name="mutator").replace(
        "return X", "X.iloc[:, 0] = 0.0\n        return X"
    )
    project.write_file("mine.py", mutating_source)
    isolated_results = project.run_suite(
        augmenters=["random_under"], cache=project.directory / "apart"
    )
    combined_results = project.run_suite(
        plugins=["mine.py"], augmenters=["mutator", "random_under"]
    )
    assert len(isolated_results.scores.merge(combined_results.scores)) == len(
        isolated_results.scores
    )


def test_package_has_py_typed_marker_and_exports():
    from importlib.resources import files

    assert files(bench).joinpath("py.typed").is_file()
    assert all(getattr(bench, name) for name in bench.__all__)


@pytest.mark.parametrize("first_label", ["ill", "well"])
def test_sampling_strategy_accepts_class_labels(project, first_label):
    project.write_dataset(
        make_clinic_frame().sort_values("outcome", ascending=first_label == "ill")
    )
    smote_entry = {
        "use": "imblearn.over_sampling.SMOTE",
        "params": {"sampling_strategy": {"ill": 45}},
    }
    counts = project.run_suite(augmenters=[smote_entry]).augmentation.query("augmenter == 'SMOTE'")
    assert counts.groupby("class")["produced"].agg(set).to_dict() == {"ill": {25}, "well": {0}}

"""`tabicl`, on the real library with a tiny random checkpoint: its accuracy is not tested."""

import pickle
import sys

import numpy as np
import pytest

import bench
from bench.testing import example_table
from bench_plugins.classifiers.pretrained import TabIcl
from support.projects import make_clinic_frame

TINY_CONFIG = {
    "embed_dim": 8,
    "col_num_inds": 4,
    "row_num_cls": 2,
    "zero_init": False,
    **{f"{stage}_num_blocks": 1 for stage in ("col", "row", "icl")},
    **{f"{stage}_nhead": 2 for stage in ("col", "row", "icl")},
}
ENTRY = {"use": "tabicl", "params": {"model_path": "tiny.ckpt", "n_estimators": 1}}


def write_checkpoint(path, seed):
    import torch
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(seed)
    torch.save({"config": TINY_CONFIG, "state_dict": TabICL(**TINY_CONFIG).state_dict()}, path)


@pytest.fixture
def checkpoint(project):
    pytest.importorskip("tabicl")
    write_checkpoint(project.directory / "tiny.ckpt", seed=0)
    return project.directory / "tiny.ckpt"


@pytest.fixture
def fitted_features(checkpoint, monkeypatch):
    """The `X` of each call of the library's `fit`."""
    from tabicl import TabICLClassifier

    features = []
    original_fit = TabICLClassifier.fit

    def fit(self, X, y):
        features.append(X)
        return original_fit(self, X, y)

    monkeypatch.setattr(TabICLClassifier, "fit", fit)
    return features


def test_tabicl_shared_weights_load_once_and_match_library(checkpoint, monkeypatch):
    import torch
    from tabicl import TabICLClassifier

    tables = [example_table(), example_table({"a": 20, "b": 15, "c": 10})]
    library = TabICLClassifier(model_path=checkpoint, device="cpu", random_state=3, n_jobs=1)
    expected = [library.fit(X, y).predict_proba(X) for X, y in tables]
    loaded_paths = []
    original_load = torch.load

    def load(path, **options):
        loaded_paths.append(path)
        return original_load(path, **options)

    monkeypatch.setattr(torch, "load", load)
    estimators = [TabIcl(model_path=checkpoint).build(3).fit(X, y) for X, y in tables]
    estimators[1] = pickle.loads(pickle.dumps(estimators[1]))
    for estimator, (X, _), probabilities in zip(estimators, tables, expected, strict=True):
        assert np.ptp(probabilities[:, 0]) > 0
        np.testing.assert_array_equal(estimator.predict_proba(X), probabilities)
    assert loaded_paths == [checkpoint]


def test_tabicl_run_passes_native_columns_and_refits_for_changed_checkpoint(
    project, checkpoint, fitted_features
):
    suite_keys = {"classifiers": [ENTRY], "preprocess": {"impute": "none"}}
    first = project.run_suite(cv={"folds": 2, "seeds": [0]}, **suite_keys)
    assert first.failures.empty and not first.manifest.left_out and fitted_features
    for X in fitted_features:
        assert X["smoker"].dtype == "category" and X["pressure"].mean() > 100
        assert X["pressure"].isna().any()
    assert "tiny.ckpt" in first.manifest.classifiers[0].descriptions["clinic"]
    assert project.run_suite().manifest.tasks.run == 0
    write_checkpoint(checkpoint, seed=1)
    assert not project.run_suite().scores["value"].equals(first.scores["value"])


def test_tabicl_explicit_encoding_overrides_native_columns(project, fitted_features):
    suite = project.write_suite(classifiers=[ENTRY | {"preprocess": {"encode": "one_hot"}}])
    assert bench.fit(suite, jobs=0).predict_proba(make_clinic_frame()).shape == (90, 2)
    assert [type(X) for X in fitted_features] == [np.ndarray]


def test_tabicl_teacher_gets_native_columns_and_follows_checkpoint(
    project, checkpoint, fitted_features
):
    augmenter = {"use": "distil", "params": {"rows": 20, "teacher": ENTRY}}
    first = project.run_suite(augmenters=[augmenter], cv={"folds": 2, "seeds": [0]})
    assert first.failures.empty and "distil" in set(first.scores["augmenter"])
    assert {len(X) for X in fitted_features} == {45, 30}
    assert all(X["smoker"].dtype == "category" for X in fitted_features)
    write_checkpoint(checkpoint, seed=1)
    assert not project.run_suite().scores["value"].equals(first.scores["value"])


def test_tabicl_failed_download_names_model_path(checkpoint, monkeypatch):
    from huggingface_hub.errors import LocalEntryNotFoundError

    def fail_download(**_):
        raise LocalEntryNotFoundError("offline")

    monkeypatch.setattr("tabicl._sklearn.classifier.hf_hub_download", fail_download)
    with pytest.raises(bench.TaskError, match="set the parameter `model_path`"):
        TabIcl().build(0).fit(*example_table())


def test_tabicl_absent_checkpoint_exits_2(project, cli, checkpoint):
    checkpoint.unlink()
    status, _, stderr = cli("run", project.write_suite(classifiers=[ENTRY]))
    assert status == 2 and "there is no file" in stderr and "tiny.ckpt" in stderr


@pytest.mark.parametrize(
    "suite_keys",
    [
        {"classifiers": ["tabicl"]},
        {"augmenters": [{"use": "distil", "params": {"teacher": "tabicl"}}]},
    ],
)
def test_tabicl_not_installed_exits_2_with_command(project, cli, monkeypatch, suite_keys):
    monkeypatch.setitem(sys.modules, "tabicl", None)
    status, _, stderr = cli("run", project.write_suite(**suite_keys))
    assert status == 2 and "not installed: python -m pip install 'tabicl" in stderr

"""Globs, `dataset_defaults`, KEEL files, and datasets that are given as `(X, y)`."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.api import load_suite
from support.projects import GAUSSIAN_NB, make_clinic_frame

CLINIC_KEYS = {"target": "outcome", "positive": "ill"}


def load_datasets(suite):
    return {dataset.label: dataset.data for dataset in load_suite(suite)[1].datasets}


def build_suite(**dataset):
    cv = {"folds": 2, "seeds": [0]}
    return {"datasets": [dataset], "augmenters": [], "classifiers": [GAUSSIAN_NB], "cv": cv}


def write_tables(project, *names):
    for index, name in enumerate(names):
        project.write_file(name, make_clinic_frame(60 + index).to_csv(index=False))


@pytest.mark.parametrize(
    ("pattern", "names", "expected"),
    [
        ("d/*.csv", ["d/b.csv", "d/a.csv", "d/.a.csv", "d/~$a.csv"], {"a": 61, "b": 60}),
        ("d/*.csv", ["d/a.1.csv", "d/a.2.csv"], {"a.1": 60, "a.2": 61}),
        ("d/**/*.csv", ["d/x/a.csv", "d/y/a.csv"], {"x/a": 60, "y/a": 61}),
        ("d[1]/*.csv", ["d[1]/a.csv", "d1/b.csv"], {"a": 60}),
        ("a[1].csv", ["a[1].csv", "a1.csv"], {"a[1]": 60}),
    ],
)
def test_path_glob_gives_one_dataset_per_match(project, pattern, names, expected):
    write_tables(project, *names)
    datasets = load_datasets(project.write_suite(datasets=[{"path": pattern, **CLINIC_KEYS}]))
    assert [(label, len(data.y)) for label, data in datasets.items()] == list(expected.items())


def test_path_glob_without_match_raises(project):
    with pytest.raises(bench.InputError, match=r"suite.yaml:4: no file in .* matches '\*.dat'"):
        load_datasets(project.write_suite(datasets=[{"path": "*.dat"}]))


def test_dataset_defaults_apply_unless_entry_sets_key(project):
    suite = project.write_suite(
        dataset_defaults={**CLINIC_KEYS, "checks": False},
        datasets=[{"path": "clinic.csv"}, {"path": "clinic.csv", "label": "b", "positive": "well"}],
    )
    actual = [(data.positive, data.is_checked) for data in load_datasets(suite).values()]
    assert actual == [("ill", False), ("well", False)]


def test_dataset_defaults_error_names_line_and_dataset(project):
    suite = project.write_file(
        "suite.yaml",
        """
        datasets: [{path: "*.csv"}]
        dataset_defaults:
          target: result
        augmenters: []
        classifiers: [knn]
        """,
    )
    with pytest.raises(bench.InputError, match=r"suite.yaml:3: clinic: .*'result'"):
        load_datasets(suite)


def write_keel_file(project, name, declarations):
    rows = [
        f"{'positive' if index % 4 == 0 else 'negative'}, {index % 7}.5, {'ab'[index % 3 == 0]}"
        for index in range(40)
    ]
    header = ["@relation r", "@attribute Class {positive, negative}", "@attribute x real [0, 7]"]
    lines = [*header, "@attribute kind{a, b}", *declarations, "@data", *rows]
    return project.write_file(name, "\n".join(lines))


@pytest.mark.parametrize(
    ("declarations", "options", "expected_target"),
    [
        (["@inputs x, kind", "@outputs Class"], {}, "Class"),
        (["@OUTPUT 'class'"], {"checks": False}, "Class"),
        (["@outputs Class"], {"target": "kind", "positive": "b"}, "kind"),
        ([], {"checks": False}, "kind"),
    ],
)
def test_keel_file_target_defaults_to_output(project, declarations, options, expected_target):
    path = write_keel_file(project, "a.dat", declarations)
    assert load_datasets(build_suite(path=path, **options))["a"].target == expected_target


@pytest.mark.parametrize(
    ("declarations", "checks"), [([], True), (["@outputs Class, kind"], False)]
)
def test_keel_file_without_single_output_requires_target(project, declarations, checks):
    path = write_keel_file(project, "a.dat", declarations)
    with pytest.raises(bench.InputError, match="name the column to predict"):
        load_datasets(build_suite(path=path, checks=checks))


def test_keel_collection_runs_ungrouped_with_oversample_and_methods_text(project):
    for name in "abcd":
        write_keel_file(project, f"keel/{name}.dat", ["@outputs Class"])
    project.write_suite(
        dataset_defaults={"checks": False},
        datasets=[{"path": "keel/*.dat"}],
        augmenters=[{"use": "random_over", "oversample": [2.0]}],
        cv={"folds": 2, "seeds": [0]},
        quality=False,
    )
    results = project.run_suite(report=True)
    assert [dataset.groups for dataset in results.manifest.datasets] == [None] * 4
    counts = results.augmentation.query("augmenter == 'random_over'")
    assert {*zip(counts["class"], counts.produced, strict=True)} == {
        ("negative", 0),
        ("positive", 10),
    }
    text = (results.folder / "tables" / "methods.tex").read_text()
    assert text.count("without checks for") == 1 and "to each class but the largest" in text


def test_data_pair_of_frames_equals_one_frame():
    frame = make_clinic_frame().set_axis(np.arange(90)[::-1])
    pair = frame.drop(columns="outcome"), frame["outcome"]
    expected = load_datasets(build_suite(data=frame, **CLINIC_KEYS))["data"]
    actual = load_datasets(build_suite(data=pair, positive="ill"))["data"]
    pd.testing.assert_frame_equal(actual.X, expected.X)
    assert actual.target == "outcome" and actual.y.tolist() == expected.y.tolist()


def test_data_pair_of_arrays_runs_and_stays_out_of_suite_file(project):
    X = np.random.default_rng(0).normal(size=(40, 2)).round(6)
    suite = build_suite(data=(X, np.arange(40) % 2))
    results = bench.run(suite, jobs=0, report=False, progress=False)
    assert results.manifest.datasets[0].features == ["x0", "x1"]
    text = (results.folder / "suite.yaml").read_text()
    assert "target: target" in text and str(X[0, 0]) not in text


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (np.zeros((4, 2)), "must be a DataFrame, or a pair"),
        ((np.zeros((4, 2)), [0, 1]), r"y has shape \(2,\); expected \(4,\)"),
        ((pd.DataFrame({"y": [0, 1]}), pd.Series([0, 1], name="y")), "also the name of y"),
        ((pd.DataFrame({"x": [0, 1]}, [5, 6]), pd.Series([0, 1], [6, 5])), "different orders"),
    ],
)
def test_data_invalid_raises_with_cause(data, expected):
    with pytest.raises(bench.InputError, match=expected):
        load_datasets(build_suite(data=data))

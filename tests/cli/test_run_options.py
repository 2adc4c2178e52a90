"""`bench run` with `--set`, `--only` and `--fail-fast`."""

import pytest

import bench
from bench.api import load_suite
from bench.suite.document import parse_settings
from bench.suite.overrides import parse_subset
from support.projects import GAUSSIAN_NB, assert_same_scores

CLINIC = {"path": "clinic.csv", "target": "outcome", "positive": "ill"}
RUN_OPTIONS = {"jobs": 0, "report": False, "progress": False}
FAULTY_PLUGINS = """
    import bench

    class PluginError(bench.InputError):
        pass

    class Broken(bench.Resampler):
        name = "broken"

        def resample(self, X, y, seed):
            raise PluginError("no rows today")

    class BrokenMetric(bench.Metric):
        name = "broken_metric"

        def score(self, y, predicted):
            return 1 / 0
"""


def load_experiment(suite, *settings, only=()):
    return load_suite(suite, overrides=parse_settings(settings) | parse_subset(only))[1]


def test_set_nested_key_keeps_inherited_siblings(project):
    project.write_suite(cv={"folds": 4, "seeds": [7]})
    suite = project.write_file("other/child.yaml", "extends: ../suite.yaml")
    results = bench.run(suite, overrides={"cv.folds": 2}, **RUN_OPTIONS)
    assert set(results.scores.seed) == {7} and set(results.scores.fold.dropna()) == {0, 1}
    assert results.manifest.suite_file == "results/child/suite.yaml"
    assert_same_scores(results, bench.run(results.folder / "suite.yaml", "again", **RUN_OPTIONS))


def test_set_entry_by_name_or_index_changes_only_that_entry(project):
    suite = project.write_suite(augmenters=["random_over", "smote"])
    experiment = load_experiment(
        suite, "augmenters.smote.params.k_neighbors=2", "augmenters.0.rows=[10, 20]"
    )
    assert list(map(str, experiment.methods[1:3])) == ["random_over rows=10", "random_over rows=20"]
    assert experiment.methods[3].augmenter.k_neighbors == 2


def test_set_path_on_shipped_suite_is_relative_to_working_directory(project):
    experiment = load_experiment(
        "quick", "datasets=[{path: clinic.csv, target: outcome, positive: ill}]"
    )
    assert [dataset.path for dataset in experiment.datasets] == [project.directory / "clinic.csv"]
    assert experiment.name == "quick"


def test_set_path_in_shipped_entry_is_relative_to_working_directory(project):
    experiment = load_experiment(
        "quick", "datasets.0.use=null", *(f"datasets.0.{key}={CLINIC[key]}" for key in CLINIC)
    )
    assert experiment.datasets[0].path == project.directory / "clinic.csv"


def test_overrides_suite_object_is_not_mutated(project):
    suite = bench.Suite(datasets=[CLINIC], augmenters=[], classifiers=[GAUSSIAN_NB])
    experiment = load_experiment(suite, "datasets.0.positive=well")
    assert experiment.datasets[0].data.positive == "well"
    assert suite.datasets[0].positive == "ill"


def test_parse_settings_dataset_label_stays_text():
    actual = parse_settings(["datasets.0.positive=007", "cv.folds=3"])
    assert actual == {"datasets.0.positive": "007", "cv.folds": 3}


@pytest.mark.parametrize(
    ("option", "argument", "expected"),
    [
        ("--set", "cv.fold=3", "--set cv.fold: unknown key 'fold'. Did you mean 'folds'?"),
        ("--set", "cv.holdout=0.3", "--set cv.holdout: `cv`: set `folds` or `holdout`, not both"),
        ("--set", "cv.folds.x=3", "--set cv.folds.x: 3 has no key 'x'"),
        ("--set", "augmenters.smot.rows=5", "no entry 'smot'. Did you mean 'smote'?"),
        ("--set", "cv", "expected KEY=VALUE"),
        ("--only", "dataset=clinik", "--only: the suite has no dataset 'clinik'. Did you mean"),
        ("--only", "seed=0", "--only expects KIND=LABEL, not 'seed=0'"),
    ],
)
def test_run_invalid_option_exits_2_naming_it(project, cli, option, argument, expected):
    status, _, stderr = cli("run", project.write_suite(augmenters=["smote"]), option, argument)
    assert status == 2 and expected in stderr


def test_only_matches_full_run_and_drops_settings_of_removed_levels(project, cli):
    tables = [
        {"name": name, "rows": "classifier", "columns": "method", "where": where}
        for name, where in {
            "retained": {"dataset": "clinic"},
            "other_dataset": {"dataset": "haberman"},
            "other_method": {"method": ["smote", "random_under"]},
        }.items()
    ]
    project.write_suite(
        datasets=["haberman", CLINIC],
        augmenters=["smote", "random_under"],
        classifiers=["knn", GAUSSIAN_NB],
        compare={"baseline": "random_under", "proposed": "random_under", "classifier": "knn"},
        report={"model": "knn", "tables": tables},
    )
    full = project.run_suite()
    conditions = ["dataset=clinic", "augmenter=smote", "classifier=GaussianNB"]
    arguments = ["run", "suite.yaml", "--jobs=0", *(f"--only={item}" for item in conditions)]
    status, _, stderr = cli(*arguments)
    assert status == 0
    assert "compare.baseline, compare.proposed, compare.classifier, report.model" in stderr

    subset = bench.load("results/suite-subset")
    assert set(subset.scores.augmenter) == {"none", "smote"}
    assert set(subset.scores.dataset + subset.scores.classifier) == {"clinicGaussianNB"}
    assert len(subset.scores.merge(full.scores)) == len(subset.scores)
    assert [table["name"] for table in subset.manifest.suite["report"]["tables"]] == ["retained"]
    assert (subset.folder / "tables" / "retained.tex").exists()
    assert_same_scores(subset, bench.run(subset.folder / "suite.yaml", "again", **RUN_OPTIONS))

    status, _, stderr = cli(*arguments, "--out", full.folder)
    assert status == 2 and "results of a full run" in stderr
    assert_same_scores(full, bench.load(full.folder))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("smote", ["smote k_neighbors=2 balance=1.0", "smote k_neighbors=3 balance=1.0"]),
        ("random_over ratio=2", ["random_over ratio=2.0"]),
        ("none", []),
    ],
)
def test_only_method_selects_by_label_or_amount(project, name, expected):
    augmenters = [
        {"use": "smote", "sweep": {"k_neighbors": [2, 3]}},
        {"use": "random_over", "ratio": [1, 2]},
    ]
    experiment = load_experiment(
        project.write_suite(augmenters=augmenters), only=[f"method={name}"]
    )
    assert list(map(str, experiment.methods)) == ["none", *expected]


def test_only_chooser_keeps_its_candidates(project):
    suite = project.write_suite(augmenters=["smote", "auto"])
    methods = load_experiment(suite, only=["augmenter=auto"]).methods
    assert [method.label for method in methods] == ["none", "smote", "auto"]


def test_only_dataset_reads_no_other_and_drops_inapplicable_metric(project):
    datasets = [{"path": "absent.csv", "target": "y"}, "dermatology"]
    suite = project.write_suite(datasets=datasets, metrics=["roc_auc", "sensitivity"])
    assert load_experiment(suite, only=["dataset=dermatology"]).suite.metrics == ["roc_auc"]


@pytest.mark.parametrize(
    ("suite_keys", "expected_type", "expected_note"),
    [
        ({"augmenters": ["broken"]}, "PluginError", "augment step of dataset clinic, augmenter br"),
        ({"metrics": ["roc_auc", "broken_metric"]}, "ZeroDivisionError", "the metric step"),
    ],
)
def test_fail_fast_in_process_raises_plugin_exception(
    project, suite_keys, expected_type, expected_note
):
    project.write_file("faulty.py", FAULTY_PLUGINS)
    suite = project.write_suite(plugins=["faulty.py"], **suite_keys)
    with pytest.raises(Exception, match=expected_note) as raised:
        bench.run(suite, fail_fast=True, **RUN_OPTIONS)
    assert raised.typename == expected_type and raised.traceback[-1].path.name == "faulty.py"
    assert not project.output_directory.exists()


@pytest.mark.parametrize("jobs", [0, 1])
def test_cli_fail_fast_exits_1_with_one_traceback(project, cli, jobs):
    project.write_file("faulty.py", FAULTY_PLUGINS)
    suite = project.write_suite(plugins=["faulty.py"], augmenters=["broken"])
    status, _, stderr = cli("run", suite, "--fail-fast", "--jobs", jobs)
    assert status == 1 and stderr.count('faulty.py", line 10, in resample') == 1
    assert "no rows today" in stderr and not project.output_directory.exists()

import ast
import shutil
import stat
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import bench
from bench.engine.caching.distributions import map_modules_to_distributions
from bench.engine.caching.fingerprint import Fingerprinter, _parse_builtin_module
from bench.tracking import LocalModule, find_imported_modules, find_source
from support.projects import GAUSSIAN_NB, assert_same_scores, make_clinic_frame

ROOT = Path(__file__).parents[2]
PLUGIN_SOURCE = """
from pathlib import Path

import bench
from noise import SIZE
from sklearn.tree import DecisionTreeClassifier

def record_fit(name):
    with open(Path(__file__).with_name("fits.txt"), "a") as log:
        print(name, file=log)

class Jitter(bench.Generator):
    name = "jitter"
    scale: float = 0.1

    def fit(self, X, y, seed):
        record_fit("jitter")

        def sample(label, n, rng):
            rows = X[y == label].sample(n, replace=True, random_state=rng)
            return rows.assign(marker=rows["marker"] + rng.normal(0, self.scale * SIZE, n))

        return sample

class Stump(bench.Classifier):
    name = "stump"

    def build(self, seed):
        record_fit("stump")
        return DecisionTreeClassifier(max_depth=1, random_state=seed)
"""
SUITE = {"plugins": ["mine.py"], "augmenters": ["jitter"], "classifiers": ["stump"]}


@pytest.fixture
def fit_counter(project):
    """Function that runs the suite with changes and returns (generator fits, classifier fits)."""
    project.write_file("mine.py", PLUGIN_SOURCE)
    project.write_file("noise.py", "SIZE = 1.0")

    def count_fits(**changes):
        log_path = project.write_file("fits.txt", "")
        assert project.run_suite(**SUITE | changes).failures.empty
        return tuple(log_path.read_text().split().count(name) for name in ("jitter", "stump"))

    assert count_fits() == (3, 6)
    return count_fits


def test_cache_rerun_with_other_labels_and_metrics_fits_nothing(project, fit_counter):
    assert fit_counter() == (0, 0)
    assert bench.load(project.output_directory).manifest.tasks.run == 0
    assert fit_counter(augmenters=[{"use": "jitter", "label": "J"}], metrics=["mcc"], name="x") == (
        0,
        0,
    )


def test_cache_added_classifier_or_amount_refits_no_generator(fit_counter):
    assert fit_counter(classifiers=["stump", GAUSSIAN_NB]) == (0, 0)
    assert fit_counter(augmenters=[{"use": "jitter", "balance": [1], "rows": [20]}]) == (0, 3)


def test_cache_changed_parameter_refits_only_dependents(fit_counter):
    assert fit_counter(augmenters=[{"use": "jitter", "params": {"scale": 0.2}}]) == (3, 3)
    assert fit_counter(preprocess={"scale": "minmax"}) == (0, 6)
    assert fit_counter(preprocess={"impute": "random"}) == (3, 6)


def test_cache_edited_code_refits_only_dependents(project, fit_counter):
    project.write_file("mine.py", PLUGIN_SOURCE + "# A comment.\n")
    assert fit_counter() == (0, 0)
    project.write_file("mine.py", PLUGIN_SOURCE.replace("max_depth=1", "max_depth=2"))
    assert fit_counter() == (0, 6)
    project.write_file("mine.py", PLUGIN_SOURCE.replace("rng.normal(0,", "rng.normal(1,"))
    assert fit_counter() == (3, 3)
    project.write_file("noise.py", "SIZE = 2.0")
    assert fit_counter()[0] == 3


def test_cache_edited_cell_refits_only_edited_dataset(project, fit_counter):
    edited_frame = make_clinic_frame()
    edited_frame.loc[5, "marker"] += 0.001
    edited_frame.to_csv(project.directory / "edited.csv", index=False)
    entries = [
        {"path": path, "target": "outcome", "positive": "ill"}
        for path in ("clinic.csv", "edited.csv")
    ]
    assert fit_counter(datasets=entries) == (3, 6)


def test_cache_shares_inner_generator_fits_across_candidates(fit_counter):
    classifier_entries = ["stump", {"use": "knn", "tune": {"n_neighbors": [1, 3, 5]}}]
    assert fit_counter(
        classifiers=classifier_entries, augmenters=["jitter", "tuned_threshold", "auto"]
    ) == (9, 18)


def test_cache_moved_project_reruns_no_task(project, fit_counter, tmp_path_factory):
    moved_directory = shutil.copytree(project.directory, tmp_path_factory.mktemp("moved") / "here")
    results = bench.run(
        moved_directory / "suite.yaml",
        moved_directory / "out",
        moved_directory / "results/.cache",
        0,
        report=False,
    )
    assert results.manifest.tasks.run == 0


def test_added_or_reordered_methods_leave_other_scores_unchanged(project):
    first_results = project.run_suite(augmenters=["smote"], classifiers=["decision_tree"])
    second_results = project.run_suite(
        augmenters=["random_under", {"use": "smote", "rows": [9], "balance": [1.0]}],
        classifiers=[GAUSSIAN_NB, "decision_tree"],
        cache=project.directory / "fresh",
    )
    common_scores = first_results.scores.merge(second_results.scores)
    assert len(common_scores) == len(first_results.scores) > 0


def test_cache_corrupt_entries_get_recomputed(project):
    first_results = project.run_suite(augmenters=["smote"])
    entries = sorted(project.cache_directory.glob("entries/*/*"))
    for entry_index, path in enumerate(entries):
        content = path.read_bytes()
        bit_flipped_content = content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]
        path.write_bytes(
            [content[: len(content) // 2], b"", bit_flipped_content, content][entry_index % 4]
        )
    second_results = project.run_suite()
    assert 0 < second_results.manifest.tasks.run < first_results.manifest.tasks.run
    assert_same_scores(first_results, second_results)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_row_level_files_have_private_mode_and_gitignore(project):
    project.run_suite(augmenters=[])
    private_paths = [
        *project.cache_directory.glob("entries/**/*"),
        *project.output_directory.glob("predictions/*"),
    ]
    assert private_paths
    for path in [project.cache_directory, project.output_directory / "predictions", *private_paths]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert (project.cache_directory / ".gitignore").read_text() == "*\n"
    assert "/predictions/" in (project.output_directory / ".gitignore").read_text().split()


def test_cli_cache_shows_and_clears_only_cache_directories(project, cli):
    task_count = project.run_suite(augmenters=[]).manifest.tasks.run
    # The other entries are the dataset, three splits, the profile's layout and the last run.
    assert f"Holding {task_count + 6} entries" in cli("cache")[1]
    assert cli("cache", "clear")[0] == 0
    assert "Holding 0 entries" in cli("cache")[1]
    assert project.run_suite().manifest.tasks.run == task_count

    user_file = project.write_file("mine/entries/thesis.txt", "years of work")
    for arguments in (["cache", "clear"], ["run", "suite.yaml", "--jobs", "0"]):
        status, _, stderr = cli(*arguments, "--cache", "mine")
        assert status == 2 and "nor an augbench cache" in stderr
    assert user_file.exists()


def test_fingerprinter_component_base_class_omits_process_libraries():
    fingerprinter = Fingerprinter()
    fingerprinter.hash_class(bench.Classifier)
    assert "bench.tracking.sources" in fingerprinter.source_digests
    assert "pydantic" in fingerprinter.versions
    assert "psutil" not in fingerprinter.versions


def test_fast_import_and_distribution_scans_match_reference():
    paths = [*ROOT.glob("bench/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    assert paths
    for path in paths:
        module = LocalModule("module", str(path), path.read_bytes())
        reduced_tree = _parse_builtin_module(module)[1]
        full_tree = ast.parse(module.source)
        assert find_imported_modules(reduced_tree, "") == find_imported_modules(full_tree, ""), path
    distributions = map_modules_to_distributions()
    for top_level_name, names in packages_distributions().items():
        if top_level_name.isidentifier() and find_source(top_level_name):
            assert {distribution.name for distribution in distributions[top_level_name]} >= set(
                names
            ), top_level_name

"""`bench.run` with Python objects."""

import importlib
import subprocess
import sys
import time

import pytest
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier

import bench
from support.projects import assert_same_scores, make_clinic_frame

RUN_OPTIONS = {"jobs": 0, "report": False, "progress": False}


def build_suite(**suite_keys):
    dataset = {
        "data": make_clinic_frame(),
        "label": "clinic",
        "target": "outcome",
        "positive": "ill",
    }
    cv = {"folds": 3, "seeds": [0]}
    return {"datasets": [dataset], "augmenters": ["random_under"], "cv": cv, **suite_keys}


def test_run_frame_and_estimator_match_file_and_dotted_name(project):
    api_results = bench.run(bench.Suite(**build_suite(classifiers=[GaussianNB()])), **RUN_OPTIONS)
    assert_same_scores(api_results, project.run_suite(augmenters=["random_under"]))
    assert str(make_clinic_frame()["marker"][0]) not in api_results.manifest.model_dump_json()


def test_run_estimator_instance_is_seeded_cached_and_left_unfitted(project):
    def run_with_depth(depth, **options):
        pipeline = make_pipeline(PCA(2), ExtraTreeClassifier(max_depth=depth))
        entry = {"use": pipeline, "tune": {"pca__n_components": [1, 2]}}
        results = bench.run(build_suite(classifiers=[entry]), **RUN_OPTIONS, **options)
        assert not hasattr(pipeline[-1], "tree_") and results.failures.empty
        return results

    first_results = run_with_depth(3)
    assert run_with_depth(3).manifest.tasks.run == 0
    assert run_with_depth(1).manifest.tasks.run > 0
    assert_same_scores(first_results, run_with_depth(3, cache="fresh"))


def test_run_invalid_input_raises_with_key_path(project):
    with pytest.raises(bench.InputError, match=r"classifiers\.0: unknown classifier 'logit'"):
        bench.run(build_suite(classifiers=["logit"]))


SCRIPT = """
import bench

print("started")

class Jitter(bench.Generator):
    name = "jitter"
    scale: float = 0.1

    def fit(self, X, y, seed):
        std = X.select_dtypes("number").std()

        def sample(label, n, rng):
            rows = X[y == label].sample(n, replace=True, random_state=rng)
            rows[std.index] += rng.normal(0, self.scale * std, (n, len(std)))
            return rows

        return sample

suite = {
    "datasets": [{"path": "clinic.csv", "target": "outcome", "positive": "ill"}],
    "augmenters": [{"use": Jitter(scale=0.3), "rows": 10}],
    "classifiers": ["logistic"],
    "report": {"bootstrap": 0},
    "cv": {"folds": 2, "seeds": [0]},
}
results = bench.run(suite, jobs=1, report=False)
print(len(results.failures), results.manifest.arms[1].params, len(results.comparisons))
"""


def test_run_script_defining_plugin_needs_no_main_guard(project):
    script = project.write_file("script.py", SCRIPT)
    completed = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert completed.stdout == "started\n0 {'scale': 0.3} 4\n", completed.stderr


WEIGHTED_STUMP_PARAMS = {"max_depth": 1, "class_weight": {1: 10}}


@pytest.mark.parametrize(
    "classifier",
    [
        ExtraTreeClassifier(**WEIGHTED_STUMP_PARAMS),
        make_pipeline(PCA(2), ExtraTreeClassifier(**WEIGHTED_STUMP_PARAMS)),
        {"use": "xgboost.XGBClassifier", "params": {"scale_pos_weight": 10, "n_estimators": 2}},
        {"use": "catboost", "params": {"class_weights": [1, 10], "iterations": 2}},
    ],
)
def test_run_weight_on_code_1_favors_positive_class(project, classifier):
    # The positive class sorts first, and is a third of the rows.
    results = bench.run(build_suite(classifiers=[classifier]), **RUN_OPTIONS)
    assert results.predictions["clinic"]["p_ill"].mean() > 0.55


def test_run_reloaded_module_invalidates_cache(project, monkeypatch):
    project.write_file("plain_folder/depth.py", "DEPTH = 1")
    project.write_file(
        "in_notebook.py",
        """
        import bench
        from plain_folder.depth import DEPTH
        from sklearn.tree import DecisionTreeClassifier

        class Tree(bench.Classifier):
            name = "tree"

            def build(self, seed):
                return DecisionTreeClassifier(max_depth=DEPTH, random_state=seed)
        """,
    )
    monkeypatch.syspath_prepend(project.directory)
    module = importlib.import_module("in_notebook")

    def compute_train_accuracy():
        scores = bench.run(build_suite(classifiers=[module.Tree]), **RUN_OPTIONS).scores
        return scores.query("metric == 'train_accuracy' and augmenter == 'none'")["value"].min()

    assert compute_train_accuracy() < 1
    project.write_file("plain_folder/depth.py", "DEPTH = 1000")
    assert compute_train_accuracy() < 1, "not yet reloaded"
    importlib.reload(sys.modules["plain_folder.depth"])
    importlib.reload(module)
    assert compute_train_accuracy() == 1


def test_run_module_saved_just_before_start_is_cached(project):
    project.write_file(
        "just_saved.py",
        """
        import bench
        from sklearn.naive_bayes import GaussianNB

        class Bayes(bench.Classifier):
            name = "bayes"

            def build(self, seed):
                return GaussianNB()
        """,
    )
    script = (
        "import bench, just_saved\n"
        "table = {'path': 'clinic.csv', 'target': 'outcome', 'positive': 'ill'}\n"
        "suite = {'datasets': [table], 'augmenters': [], 'classifiers': [just_saved.Bayes]}\n"
        "print(bench.run(suite, jobs=0, report=False, progress=False).manifest.tasks.run)"
    )
    command = [sys.executable, "-c", script]
    time.sleep(0.02)  # Process start times have a resolution of 0.01 s.
    executed_task_counts = [
        int(subprocess.check_output(command, cwd=project.directory)) for _ in range(2)
    ]
    assert executed_task_counts[0] > 0 == executed_task_counts[1]

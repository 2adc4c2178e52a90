"""`sweep`, `tune`, `chain` and `encode: none`, compared with scikit-learn pipelines."""

import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler
from imblearn.pipeline import Pipeline
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import bench
from bench.report.display_names import DisplayNames
from bench.seeds import derive_seed
from support.projects import GAUSSIAN_NB, make_clinic_frame

SPLITTER = StratifiedKFold(3, shuffle=True, random_state=0)
PLUGIN_SOURCE = """
import bench
import pandas as pd

class Shift(bench.Resampler):
    name = "shift"
    by: float = 0.0

    def resample(self, X, y, seed):
        moved = X[y == "ill"].assign(marker=X["marker"] + self.by)
        return pd.concat([X, moved]), pd.concat([y, y[y == "ill"]])

class Halve(bench.Resampler):
    name = "halve"

    def resample(self, X, y, seed):
        return X.iloc[::2], y.iloc[::2]
"""


def append_shifted_rows(X, y, by):
    return np.vstack([X, X[y == 1] + [by, 0]]), np.append(y, y[y == 1])


def drop_alternate_rows(X, y):
    return X[::2], y[::2]


@pytest.fixture
def numeric_dataset(project):
    frame = make_clinic_frame().drop(columns="smoker").fillna(120)
    frame["pressure"] /= 12
    project.write_dataset(frame)
    project.write_file("mine.py", PLUGIN_SOURCE)
    return frame[["marker", "pressure"]].to_numpy(), (frame["outcome"] == "ill").to_numpy(int)


def run_unscaled(project, **suite_keys):
    results = project.run_suite(plugins=["mine.py"], preprocess={"scale": "none"}, **suite_keys)
    assert results.failures.empty
    return results


def get_prediction_column(results, augmenter, column="p_ill"):
    predictions = results.predictions["clinic"]
    return predictions[predictions["augmenter"] == augmenter].sort_values("row")[column].to_numpy()


def test_sweep_creates_method_per_value_and_chain_applies_steps_in_order(project, numeric_dataset):
    shift_entry = {"use": "shift", "params": {"by": 1}}
    results = run_unscaled(
        project,
        augmenters=[
            {"use": "shift", "sweep": {"by": [0.5, 2]}},
            {"chain": [shift_entry, "halve"]},
            {"chain": ["halve", shift_entry]},
        ],
    )
    unit_shift_sampler = FunctionSampler(func=append_shifted_rows, kw_args={"by": 1})
    reference_steps = {
        "shift by=0.5": [FunctionSampler(func=append_shifted_rows, kw_args={"by": 0.5})],
        "shift by=2": [FunctionSampler(func=append_shifted_rows, kw_args={"by": 2})],
        "shift + halve": [unit_shift_sampler, FunctionSampler(func=drop_alternate_rows)],
        "halve + shift": [FunctionSampler(func=drop_alternate_rows), unit_shift_sampler],
    }
    assert set(results.verdicts["augmenter"]) == set(reference_steps)
    for label, steps in reference_steps.items():
        model = Pipeline(
            [(str(step_index), step) for step_index, step in enumerate([*steps, GaussianNB()])]
        )
        expected_probabilities = cross_val_predict(
            model, *numeric_dataset, cv=SPLITTER, method="predict_proba"
        )
        np.testing.assert_allclose(
            get_prediction_column(results, label), expected_probabilities[:, 1], atol=1e-9
        )


def test_joint_tuning_matches_grid_search(project, numeric_dataset):
    shifts = [-2.0, 0.1, 1.0]
    neighbor_counts = [3, 9, 15]
    results = run_unscaled(
        project,
        augmenters=["shift", {"use": "shift", "tune": {"by": shifts}}],
        classifiers=[{"use": "knn", "tune": {"n_neighbors": neighbor_counts}}],
        metrics=["brier"],
    )
    (X, y) = numeric_dataset
    expected = np.zeros(90)
    choices = results.choices.query("augmenter == 'shift tuned' and step == 'tune'")
    for fold, (train, test) in enumerate(SPLITTER.split(X, y)):
        search = GridSearchCV(
            Pipeline(
                [("a", FunctionSampler(func=append_shifted_rows)), ("b", KNeighborsClassifier())]
            ),
            {"a__kw_args": [{"by": by} for by in shifts], "b__n_neighbors": neighbor_counts},
            scoring="neg_brier_score",
            cv=StratifiedKFold(3, shuffle=True, random_state=derive_seed(0, fold, None, "inner")),
        ).fit(X[train], y[train])
        expected[test] = search.predict_proba(X[test])[:, 1]
        best_params = search.best_params_
        actual_params = dict(choices[choices["fold"] == fold][["setting", "choice"]].to_numpy())
        assert actual_params == {
            "by": str(best_params["a__kw_args"]["by"]),
            "n_neighbors": str(best_params["b__n_neighbors"]),
        }
    np.testing.assert_allclose(get_prediction_column(results, "shift tuned"), expected)


def test_chain_ending_in_tuned_threshold_changes_only_labels(project):
    results = project.run_suite(augmenters=["smote", {"chain": ["smote", "tuned_threshold"]}])
    label = "smote + tuned_threshold"
    assert list(get_prediction_column(results, label)) == list(
        get_prediction_column(results, "smote")
    )
    thresholds = (
        results.choices.query("setting == 'threshold'").set_index("fold")["choice"].astype(float)
    )
    is_above_threshold = (
        get_prediction_column(results, label)
        > thresholds[get_prediction_column(results, label, "fold")].to_numpy()
    )
    assert list(get_prediction_column(results, label, "y_pred") == "ill") == list(
        is_above_threshold
    )
    assert list(get_prediction_column(results, label, "y_pred")) != list(
        get_prediction_column(results, "smote", "y_pred")
    )


def test_chain_counts_requested_rows_of_each_step(project):
    results = project.run_suite(
        augmenters=[{"chain": [{"use": "smote", "balance": [0.75]}, "random_under"]}]
    )
    counts = results.augmentation.query("augmenter != 'none' and fold == 0").set_index("class")
    assert counts["produced"].to_dict() == counts["requested"].to_dict() == {"ill": 10, "well": -10}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"chain": ["tuned_threshold", "smote"]}, "must be the last step"),
        ({"chain": ["smote", "auto"]}, "cannot be a step"),
        ({"chain": ["smote"]}, "two or more steps"),
        ({"chain": ["smote", "random_under"], "balance": [1]}, "must be set on a step"),
        ({"use": "smote", "sweep": {"k_neighbours": [3, 5]}}, "Did you mean 'k_neighbors'"),
        ({"use": "smote", "tune": {"k_neighbors": [3, 0]}}, "k_neighbors"),
        ({"use": "smote", "sweep": {"balance": [0.5, 1]}}, "cannot be swept"),
        ({"use": "tuned_threshold", "tune": {"metric": ["f1", "mcc"]}}, "cannot be tuned"),
    ],
)
def test_invalid_method_entry_raises_with_line_number(project, entry, message):
    with pytest.raises(bench.InputError, match=rf"suite.yaml:\d+: .*{message}"):
        project.run_suite(augmenters=[entry])


def test_encode_none_passes_names_categories_and_missing_values(project):
    params = {"max_iter": 10, "min_samples_leaf": 5}
    results = project.run_suite(
        classifiers=[
            {
                "use": "sklearn.ensemble.HistGradientBoostingClassifier",
                "params": params,
                "preprocess": {"encode": "none"},
            },
            GAUSSIAN_NB,
        ],
        augmenters=["class_weight", "smote"],
        preprocess={"impute": "none"},
    )
    frame = make_clinic_frame().astype({"smoker": "category"})
    y = (frame.pop("outcome") == "ill").astype(int)
    model = HistGradientBoostingClassifier(**params)
    expected = cross_val_predict(model, pd.DataFrame(frame), y, cv=SPLITTER, method="predict_proba")
    np.testing.assert_allclose(get_prediction_column(results, "none"), expected[:, 1])
    assert results.failures.empty
    assert {
        (skipped.augmenter, skipped.classifier[:4]): skipped.reason
        for skipped in results.manifest.left_out
    } == {
        ("none", "Gaus"): "the classifier takes no missing values",
        ("class_weight", "Gaus"): "the classifier takes no missing values",
        ("smote", "Gaus"): "the method takes no missing values",
        ("smote", "Hist"): "the method takes no missing values",
    }


def test_minority_only_generator_gets_quality_scores(project):
    project.write_file(
        "minority.py",
        """
        import bench

        class Minority(bench.Generator):
            name = "minority"

            def fit(self, X, y, seed):
                rare = {"ill": X[y == "ill"]}

                def sample(label, n, rng):
                    rows = rare[label].sample(n, replace=True, random_state=rng)
                    return rows.assign(marker=rows["marker"] + rng.normal(0, 0.1, n))

                return sample
        """,
    )
    results = project.run_suite(plugins=["minority.py"], augmenters=["minority"], report=True)
    assert results.failures.empty and results.quality["value"].notna().any()
    assert "makes no rows of class 'well'" in " ".join(results.warnings["message"])


def test_sampling_shortfall_is_reported(project):
    project.write_file(
        "short.py",
        """
        import bench

        class Short(bench.Generator):
            name = "short"
            exact_counts = False

            def fit(self, X, y, seed):
                return lambda label, n, rng: X[y == label].sample(n // 5, random_state=rng)
        """,
    )
    project.run_suite(plugins=["short.py"], augmenters=["short", "random_over"], report=True)
    diagnostic_lines = (
        (project.output_directory / "summary.md")
        .read_text()
        .partition("## Warnings")[2]
        .splitlines()
    )
    (line,) = [line for line in diagnostic_lines if "requested" in line]
    assert "short" in line and "oversampling" not in line


def test_chain_step_label_containing_separator_keeps_display_name(project):
    chain = [{"use": "smote", "label": "A + B"}, "random_under"]
    manifest = project.run_suite(augmenters=[{"chain": chain}]).manifest
    actual = DisplayNames(manifest).get_augmenter("A + B + random_under").title
    assert actual == "A + B then random undersampling"

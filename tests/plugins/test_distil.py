import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import bench
from bench_plugins.augmenters.distil import Distil
from bench_plugins.classifiers.classic import Logistic
from bench_plugins.classifiers.ensemble import Ensemble

SMALL_ENSEMBLE = Ensemble(trees=10)


def make_cohort(row_count, seed=0, intercept=-1.0):
    """Return the features, the labels and the true positive-class probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "marker": rng.normal(size=row_count),
            "dose": np.where(rng.random(row_count) < 0.6, 0, rng.lognormal(size=row_count)),
            "ward": pd.Categorical(rng.choice(["A", "B", "C"], row_count)),
            "noise": rng.normal(size=row_count),
            "fixed": 5.0,
        }
    )
    true_probabilities = expit(intercept + 1.3 * X["marker"] + 0.8 * (X["ward"] == "C")).to_numpy()
    return (
        X,
        pd.Series(
            np.where(rng.random(row_count) < true_probabilities, "ill", "well"), dtype=object
        ),
        true_probabilities,
    )


def test_distil_weights_match_teacher_probabilities():
    X, y, _ = make_cohort(100)
    rows, labels, weights = Distil(rows=200, teacher=Logistic(), calibrate=False).resample(X, y, 0)
    encoder = bench.Encoder(X)
    teacher = LogisticRegression(max_iter=5000).fit(encoder.transform(X), y)
    expected = teacher.predict_proba(encoder.transform(rows))
    expected = expected[np.arange(len(rows)), (labels == "well").astype(int)]
    is_synthetic = ~rows["noise"].isin(X["noise"]).to_numpy()
    assert is_synthetic.sum() > 350
    np.testing.assert_allclose(weights[is_synthetic], expected[is_synthetic], atol=0.01)

    assert rows.iloc[:100].equals(X) and labels.iloc[:100].equals(y)
    np.testing.assert_allclose(weights[:100], 1 / 11 + 10 / 11 * expected[:100], atol=0.01)
    assert weights.sum() == pytest.approx(300)


def test_distil_rows_preserve_range_zero_fraction_and_levels():
    X, y, _ = make_cohort(300)
    rows = Distil(rows=3000, teacher=Logistic()).resample(X, y, 0)[0].drop_duplicates().iloc[300:]
    numeric_features = X.select_dtypes("number")
    assert (rows[numeric_features.columns].min() >= numeric_features.min()).all()
    assert (rows[numeric_features.columns].max() <= numeric_features.max()).all()
    assert (rows["dose"] == 0).mean() == pytest.approx((X["dose"] == 0).mean(), abs=0.03)
    assert rows["marker"].std() == pytest.approx(X["marker"].std(), rel=0.05)
    assert rows["ward"].dtype == X["ward"].dtype


def test_distil_reduces_tree_probability_error():
    X_test, y_test, true_probabilities = make_cohort(2000, seed=99)
    for seed in range(3):
        X, y, _ = make_cohort(100, seed)
        encode = bench.Encoder(X).transform
        squared_errors = []
        aucs = []
        for rows, labels, weights in [
            (X, y, None),
            Distil(teacher=SMALL_ENSEMBLE).resample(X, y, seed),
        ]:
            tree = DecisionTreeClassifier(random_state=0)
            tree.fit(encode(rows), labels == "ill", weights)
            probabilities = tree.predict_proba(encode(X_test))[:, 1]
            squared_errors.append(np.mean((probabilities - true_probabilities) ** 2))
            aucs.append(roc_auc_score(y_test == "ill", probabilities))
        assert squared_errors[1] < squared_errors[0] / 3 and aucs[1] > aucs[0]


def test_distil_rare_outcome_preserves_prevalence():
    X, y, _ = make_cohort(1500, intercept=-4.8)
    _, labels, weights = Distil(teacher=SMALL_ENSEMBLE).resample(X, y, 0)
    assert np.average(labels == "ill", weights=weights) == pytest.approx((y == "ill").mean(), 0.2)


@pytest.mark.parametrize(
    ("row_count", "calibrate", "expected_fit_sizes"),
    [(900, True, [900, 600]), (12_000, True, [5_000]), (12_000, False, [5_000])],
)
def test_distil_teacher_rows_are_bounded_and_probabilities_unbiased(
    monkeypatch, row_count, calibrate, expected_fit_sizes
):
    fit_sizes = []
    fit = LogisticRegression.fit

    def record_fit_size(model, X, *arguments, **options):
        fit_sizes.append(len(X))
        return fit(model, X, *arguments, **options)

    # About 3% are ill, so the teacher's sample of a large table has too many of them.
    X, y, _ = make_cohort(row_count, intercept=-4.5)
    matrix = bench.Encoder(X).transform(X)
    full_fit_scores = LogisticRegression().fit(matrix, y == "ill").decision_function(matrix)
    monkeypatch.setattr(LogisticRegression, "fit", record_fit_size)
    _, labels, weights = Distil(rows=1, teacher=Logistic(), calibrate=calibrate).resample(X, y, 0)
    assert fit_sizes == pytest.approx(expected_fit_sizes, rel=0.05)
    teacher_weights = (1 - weights[:row_count]) * (row_count + 1_000) / 1_000
    probabilities = np.where(labels[:row_count] == "well", teacher_weights, 1 - teacher_weights)
    assert probabilities.mean() == pytest.approx((y == "ill").mean(), rel=0.1)
    assert spearmanr(probabilities, full_fit_scores).statistic > 0.95


def test_distil_class_weighted_teacher_is_calibrated_to_prevalence():
    X, y, _ = make_cohort(600, intercept=-3)
    teacher = Logistic(class_weight="balanced")
    _, labels, weights = Distil(rows=500, teacher=teacher).resample(X, y, 0)
    assert np.average(labels == "ill", weights=weights) == pytest.approx((y == "ill").mean(), 0.1)


def test_distil_separable_classes_calibration_lowers_student_log_loss():
    X, _, true_probabilities = make_cohort(1200)
    y = pd.Series(np.where(true_probabilities > 0.4, "ill", "well"), dtype=object)
    encode = bench.Encoder(X[:200]).transform
    losses = []
    for calibrate in (False, True):
        augmenter = Distil(rows=500, teacher=SMALL_ENSEMBLE, calibrate=calibrate)
        rows, labels, weights = augmenter.resample(X[:200], y[:200], 0)
        student = LogisticRegression().fit(encode(rows), labels, weights)
        losses.append(log_loss(y[200:], student.predict_proba(encode(X[200:]))))
    assert losses[1] < 0.6 * losses[0]


def test_distil_calibration_keeps_rows_of_one_subject_together(project):
    X, y, _ = make_cohort(60)
    rng = np.random.default_rng(0)
    frame = X[["marker", "noise"]].assign(outcome=rng.permutation(y), patient_id=range(60))
    frame = frame.loc[frame.index.repeat(4)]
    project.write_dataset(frame.assign(noise=frame["noise"] + rng.normal(0, 0.01, 240)))
    teacher = {"use": "extra_trees", "params": {"n_estimators": 20, "min_samples_leaf": 4}}
    dataset = {"path": "clinic.csv", "target": "outcome", "positive": "ill", "group": "patient_id"}
    choices = project.run_suite(
        datasets=[dataset],
        augmenters=[{"use": "distil", "params": {"rows": 50, "teacher": teacher}}],
    ).choices
    # The labels are noise, so only a split that divides subjects would sharpen the teacher.
    slopes = choices.query("setting == 'calibration_slope'")["choice"].astype(float)
    assert len(slopes) and slopes.max() < 1.3


def test_distil_renamed_labels_give_same_rows_and_weights():
    X, y, _ = make_cohort(80)
    augmenter = Distil(rows=50, teacher=SMALL_ENSEMBLE)
    original_output, renamed_output = (
        augmenter.resample(X, labels, 0) for labels in (y, y.replace("ill", "z"))
    )
    assert original_output[0].equals(renamed_output[0]) and np.array_equal(
        original_output[2], renamed_output[2]
    )


def test_ensemble_is_scale_invariant_and_uses_weights():
    X, y, _ = make_cohort(150)
    matrix = bench.Encoder(X).transform(X)
    y_binary = (y == "ill").to_numpy(int)
    probabilities = SMALL_ENSEMBLE.build(0).fit(matrix, y_binary).predict_proba(matrix)
    rescaled_probabilities = (
        SMALL_ENSEMBLE.build(0).fit(matrix * 1024, y_binary).predict_proba(matrix * 1024)
    )
    np.testing.assert_allclose(probabilities, rescaled_probabilities, atol=1e-6)
    assert probabilities[:, 1].mean() == pytest.approx(y_binary.mean(), abs=0.03)
    weighted_probabilities = (
        SMALL_ENSEMBLE.build(0)
        .fit(matrix, y_binary, np.where(y_binary, 5.0, 1.0))
        .predict_proba(matrix)
    )
    assert weighted_probabilities[:, 1].mean() > y_binary.mean() + 0.15


def test_distil_passes_conformance_check(cli):
    assert cli("check", "distil")[0] == 0


def test_distil_custom_teacher_runs_and_skips_unweighted_classifier(project):
    teacher = {"use": "sklearn.naive_bayes.GaussianNB", "params": {"var_smoothing": 0.001}}
    results = project.run_suite(
        augmenters=[{"use": "distil", "params": {"rows": 100, "teacher": teacher}}],
        classifiers=["decision_tree", "knn"],
        metrics=["brier"],
    )
    assert results.failures.empty
    skipped = [
        (combination.augmenter, combination.classifier) for combination in results.manifest.left_out
    ]
    assert skipped == [("distil", "knn")]
    brier_scores = results.scores.query("metric == 'brier' and classifier == 'decision_tree'")
    mean_brier_scores = brier_scores.groupby("augmenter")["value"].mean()
    assert mean_brier_scores["distil"] < mean_brier_scores["none"]


def test_distil_teacher_monotonic_constraint_targets_feature_and_positive_class(project):
    X, y, _ = make_cohort(300)
    # The positive class is first in both row order and alphabetical order.
    project.write_dataset(X[["ward", "marker"]].assign(outcome=y).sort_values("outcome"))

    def make_distil_entry(label, direction):
        tree_params = {"monotonic_cst": {"marker": direction}, "max_depth": 3}
        params = {"rows": 500, "teacher": {"use": "decision_tree", "params": tree_params}}
        return {"use": "distil", "label": label, "params": params}

    results = project.run_suite(
        augmenters=[make_distil_entry("rising", 1), make_distil_entry("falling", -1)],
        classifiers=[{"use": "decision_tree", "params": {"max_depth": 2}}],
    )
    aucs = results.scores.query("metric == 'roc_auc'").groupby("augmenter")["value"].mean()
    assert aucs["rising"] > aucs["falling"] + 0.05


def test_distil_teacher_without_probabilities_exits_with_error(project, cli):
    suite = project.write_suite(augmenters=[{"use": "distil", "params": {"teacher": "svm"}}])
    status, _, stderr = cli("run", suite)
    assert status == 2 and "must give probabilities" in stderr


def test_distil_permuted_labels_score_at_chance(project):
    X, y, _ = make_cohort(400)
    project.write_dataset(X.assign(outcome=np.random.default_rng(0).permutation(y)))
    teacher = {"use": "ensemble", "params": {"trees": 10}}
    results = project.run_suite(
        augmenters=[{"use": "distil", "params": {"rows": 300, "teacher": teacher}}],
        classifiers=["decision_tree"],
    )
    aucs = results.scores.query("metric == 'roc_auc' and augmenter == 'distil'")["value"]
    assert aucs.mean() == pytest.approx(0.5, abs=0.08)

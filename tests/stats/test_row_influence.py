"""The row-influence test, checked against a brute-force jackknife of its specification."""

import numpy as np
import pytest
from scipy import stats

from bench.metrics.fold_batch import FoldBatch, compute_metric_value
from bench.metrics.jackknife import score_folds
from bench.metrics.registry import METRICS
from support.synthetic_runs import SimulatedStudy, evaluate_studies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SINGLE_POSITIVE_EFFECTS = {"roc_auc": 0.25, "average_precision": 0.25, "f1_macro": 0.5, "brier": 0}
DESIGNS = {
    "plain": {},
    "one seed": {"seeds": [1]},
    "groups": {"group_size": 3},
    "three classes": {"counts": (24, 18, 12)},
    "train_rows": {"train_rows": 8},
    "repeated holdout": {"holdout": 0.3, "seeds": [0, 1, 2, 3]},
    "failed folds": {},
}
# From an implementation that shares no code with augbench, on scikit-learn's metrics.
REFERENCE_P = {
    "plain": [0.6663136, 0.7672164, 0.2185117, 0.282828],
    "one seed": [0.1691774, 0.238182, 0.1207065, 0.07208534],
    "groups": [0.9557918, 0.8379147, 0.4685676, 0.5924164],
    "three classes": [0.7769795, 0.738125, 0.432572, 0.3596363],
    "train_rows": [0.6547543, 0.7577967, 0.209558, 0.2700614],
    "repeated holdout": [0.387518, 0.2473663, 0.1959933, 0.2348471],
    "failed folds": [0.9864833, 0.8266432, 0.37095, 0.5198048],
}


def make_study(design):
    """Return a study whose effect varies by split, so that every variance term is nonzero."""
    study = SimulatedStudy(**{"counts": (42, 18), "folds": 3} | DESIGNS[design])
    signals = 2.2 + 2 * np.sin(2 * np.arange(len(study.splits)))
    treatment_scores = [
        study.simulate_probabilities(signal)[split_index]
        for split_index, signal in enumerate(signals)
    ]
    return study.add_combination("none").add_combination(
        "a", treatment_scores, failed_splits=[1, 5] if design == "failed folds" else ()
    )


def compute_jackknife_influences(metric_name, y, scores):
    def score_rows(selection):
        predictions = y[selection], scores[selection].argmax(1), scores[selection]
        return compute_metric_value(
            METRICS[metric_name], *predictions, has_probabilities=True, positive_class=1
        )

    row_indices = np.arange(len(y))
    full_score = score_rows(row_indices)
    influences = [
        full_score - score_rows(row_indices != row_index) if np.sum(y == y[row_index]) > 1 else 0
        for row_index in row_indices
    ]
    return full_score, np.nan_to_num(influences)


def compute_reference_variance(study, metric_name):
    y = study.y
    split_indices = [
        position for position, scores in enumerate(study.scores["a", "c"]) if scores is not None
    ]
    unit_ids = np.arange(len(y)) if study.groups is None else study.groups
    unit_count = unit_ids.max() + 1
    classes = range(y.max() + 1)
    split_count = len(split_indices)
    differences = np.zeros(split_count)
    unit_influences = np.zeros((split_count, unit_count))
    explained_variance = 0
    class_influences = np.zeros(len(classes))
    training_fraction = 0
    for position, split_index in enumerate(split_indices):
        _, _, train, test = study.splits[split_index]
        treatment, baseline = (
            compute_jackknife_influences(
                metric_name, y[test], study.scores[method, "c"][split_index]
            )
            for method in ("a", "none")
        )
        differences[position] = treatment[0] - baseline[0]
        shrunk_influences = np.zeros(unit_count)
        for class_index in classes:
            influences = (treatment[1] - baseline[1])[y[test] == class_index]
            class_unit_ids = unit_ids[test][y[test] == class_index]
            np.add.at(unit_influences[position], class_unit_ids, influences - influences.mean())
            np.add.at(
                shrunk_influences,
                class_unit_ids,
                (influences - influences.mean()) * np.sqrt(1 - 1 / len(set(class_unit_ids))),
            )
            class_influences[class_index] += (len(test) - 1) * influences.mean() / split_count
        explained_variance += shrunk_influences @ shrunk_influences / split_count
        training_fraction += len(set(unit_ids[train])) / unit_count / split_count
    products = unit_influences @ unit_influences.T
    shared_covariance = (products.sum() - products.trace()) / split_count**2
    if len(study.design.seeds) == 1:
        shared_covariance = explained_variance / (6 * split_count)
    split_variance = differences.var(ddof=1)
    min_class_unit_count = min(len(set(unit_ids[y == class_index])) for class_index in classes)
    return differences, (
        split_variance / split_count
        + 3 * max(shared_covariance, 0)
        + np.cov(class_influences, aweights=np.bincount(y), ddof=0) / unit_count
        + min(training_fraction / 2, 0.1) * max(split_variance - explained_variance, 0)
        + min(
            differences.mean() ** 2 / min_class_unit_count, 0.4 * training_fraction * split_variance
        )
        + (SINGLE_POSITIVE_EFFECTS[metric_name] / min_class_unit_count) ** 2
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_row_influence_test_matches_specification(design):
    study = make_study(design)
    verdicts = evaluate_studies(study, metrics=list(SINGLE_POSITIVE_EFFECTS))["verdicts"]
    assert list(verdicts["p"]) == pytest.approx(REFERENCE_P[design], rel=1e-5)
    for row in verdicts.itertuples():
        differences, variance = compute_reference_variance(study, row.metric)
        bounds = stats.t.interval(0.95, len(differences) - 1, differences.mean(), np.sqrt(variance))
        assert (row.n, row.ci_low, row.ci_high) == pytest.approx(
            (len(differences), *bounds), abs=1e-6
        )


@pytest.mark.parametrize("seed", range(12))
def test_closed_form_influences_match_jackknife(seed):
    """The inputs include ties, absent classes and single-row classes."""
    rng = np.random.default_rng(seed)
    class_count = [2, 2, 4][seed % 3]
    row_count = 14
    y = rng.choice(class_count, (2, row_count), p=rng.dirichlet(np.full(class_count, 2)))
    scores = rng.dirichlet(np.ones(class_count), (2, row_count))
    if seed % 2:
        scores = rng.multinomial(3, np.ones(class_count) / class_count, (2, row_count)) / 3
    fold_batch = FoldBatch(y, scores.argmax(2), scores, np.ones(2, bool), 1)
    checked_count = 0
    for name, metric in METRICS.items():
        if metric.is_tested and metric.is_applicable(class_count, True) and not metric.alias_of:
            full_score, influences = compute_jackknife_influences(name, y[1], scores[1])
            if not np.isnan(full_score):
                actual = score_folds(metric, fold_batch, with_influence=True).influence[1]
                assert actual == pytest.approx(influences, abs=1e-12), name
                checked_count += 1
    assert checked_count > 0


def test_primary_comparison_tests_mean_over_classifiers():
    """The mean loss is linear, so one classifier with the mean loss of two gives the same test."""
    two_classifier_study = SimulatedStudy()
    averaged_study = SimulatedStudy()
    for method, signal in (("none", 1), ("a", 1.5)):
        classifier_scores = (
            two_classifier_study.simulate_probabilities(signal),
            two_classifier_study.simulate_probabilities(signal),
        )
        two_classifier_study.add_combination(method, classifier_scores[0], "x").add_combination(
            method, classifier_scores[1], "y"
        )
        merged_scores = []
        for split, first_scores, second_scores in zip(
            two_classifier_study.splits, *classifier_scores, strict=True
        ):
            y = two_classifier_study.y[split.test_indices]
            probabilities = np.abs(
                y - np.sqrt(((first_scores[:, 1] - y) ** 2 + (second_scores[:, 1] - y) ** 2) / 2)
            )
            merged_scores.append(np.column_stack([1 - probabilities, probabilities]))
        averaged_study.add_combination(method, merged_scores)
    actual, expected = (
        evaluate_studies(study, metrics=["brier"])["verdicts"].iloc[0]
        for study in (two_classifier_study, averaged_study)
    )
    assert (actual["diff"], actual["p"]) == pytest.approx(
        (expected["diff"], expected["p"]), rel=1e-5
    )

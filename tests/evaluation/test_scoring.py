import numpy as np
import pytest
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

import bench
from bench.metrics import jackknife
from bench.metrics.fold_batch import compute_metric_value
from bench.metrics.registry import METRICS, suggest_default_metrics
from bench.results.schema import FOLD_COLUMNS, TABLE_SCHEMAS
from bench.stats import array_store
from support.synthetic_runs import SimulatedStudy, evaluate_studies

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def make_three_output_study(class_counts=(61, 30), **design):
    """Return a study whose classifiers output probabilities, decision scores and labels only."""
    study = SimulatedStudy(class_counts, **{"folds": 3} | design)
    for output_kind in ("probabilities", "scores", "labels"):
        study.add_combination(
            "none",
            classifier=output_kind,
            output_kind=output_kind,
            failed_splits=[1] if len(study.splits) > 2 else (),
        )
    return study


def collect_predictions(study, classifier, seed=None, fold=None):
    selected_splits = [
        (study.y[split.test_indices], scores)
        for split, scores in zip(study.splits, study.scores["none", classifier], strict=True)
        if scores is not None and seed in (None, split.seed) and fold in (None, split.fold)
    ]
    y, scores = map(np.concatenate, zip(*selected_splits, strict=True))
    return y, scores.argmax(1), scores


@pytest.mark.parametrize("class_counts", [(61, 30), (40, 31, 20)])
def test_scores_match_metric_on_fold_or_pooled_seed(class_counts):
    study = make_three_output_study(class_counts)
    scores = evaluate_studies(study)["scores"].query("metric != 'train_accuracy'")
    assert set(scores["classifier"]) == {"probabilities", "scores", "labels"}
    assert not scores.duplicated([*FOLD_COLUMNS, "metric"]).any()
    assert (scores["fold"].isna() == [METRICS[name].is_pooled for name in scores["metric"]]).all()
    for row in scores.astype({"fold": object}).replace({np.nan: None}).itertuples():
        predictions = collect_predictions(study, row.classifier, row.seed, row.fold)
        expected = compute_metric_value(
            METRICS[row.metric],
            *predictions,
            has_probabilities=True,
            positive_class=len(class_counts) - 1,
        )
        assert row.value == pytest.approx(expected)


@pytest.mark.parametrize("class_counts", [(61, 30), (40, 31, 20)])
def test_scores_include_every_metric_supported_by_output_kind(class_counts):
    scores = evaluate_studies(make_three_output_study(class_counts), metrics=["auprc"])["scores"]
    actual_metrics = scores.groupby("classifier")["metric"].agg(set)
    applicable_metrics = {
        name
        for name, metric in METRICS.items()
        if metric.is_applicable(len(class_counts), len(class_counts) > 2)
    }
    expected_metrics = applicable_metrics - {"sensitivity", "ppv", "c_statistic"}
    assert actual_metrics["probabilities"] == expected_metrics
    assert actual_metrics["scores"] == {
        name for name in expected_metrics if METRICS[name].needs != "probabilities"
    }
    assert actual_metrics["labels"] == {
        name for name in expected_metrics if METRICS[name].needs == "labels"
    }


def test_per_class_and_confusion_tables_match_sklearn():
    study = make_three_output_study((40, 31, 20))
    tables = evaluate_studies(study)
    rates = tables["per_class"].query("classifier == 'labels' and seed == 3 and fold == 2")
    expected = sk.precision_recall_fscore_support(*collect_predictions(study, "labels", 3, 2)[:2])
    assert (
        pytest.approx(np.array(expected))
        == rates[["precision", "recall", "f1", "support"]].to_numpy(float).T
    )
    confusion_counts = (
        tables["confusion"]
        .query("classifier == 'labels'")
        .pivot(index="true", columns="predicted", values="n")
    )
    assert (
        confusion_counts.to_numpy().tolist()
        == sk.confusion_matrix(*collect_predictions(study, "labels")[:2]).tolist()
    )


def test_thresholds_table_probability_classifier_matches_sklearn():
    study = make_three_output_study()
    table = evaluate_studies(study, thresholds=[0.2, 0.6, 0.99999], aggregate="pooled")[
        "thresholds"
    ]
    assert set(table["classifier"]) == {"probabilities"} and len(table) == 3
    seed_predictions = study.list_seed_predictions("none", "probabilities")
    has_scores = [scores is not None for scores in study.scores["none", "probabilities"]]
    fold_counts = np.reshape(has_scores, (2, -1)).sum(1)
    for row in table.itertuples():
        seed_measures = []
        for y, scores in seed_predictions:
            is_predicted_positive = scores[:, 1] >= row.threshold
            (npv, ppv), (specificity, sensitivity), *_ = sk.precision_recall_fscore_support(
                y, is_predicted_positive, zero_division=np.nan
            )
            odds = row.threshold / (1 - row.threshold)
            net_benefit = np.mean(is_predicted_positive * np.where(y, 1, -odds))
            seed_measures.append((sensitivity, specificity, ppv, npv, net_benefit))
        actual = row.sensitivity, row.specificity, row.ppv, row.npv, row.net_benefit
        expected = np.average(seed_measures, axis=0, weights=fold_counts)
        assert actual == pytest.approx(tuple(expected), nan_ok=True)


def test_evaluation_all_tasks_failed_gives_empty_tables():
    tables = evaluate_studies(SimulatedStudy(), methods=["none", "a"], classifiers=["c"])
    for name in ("scores", "per_class", "estimates", "best"):
        assert tables[name].empty and list(tables[name]) == TABLE_SCHEMAS[name].column_names
    assert list(tables["comparisons"]["n"]) == list(tables["verdicts"]["n"]) == [0]


def test_holdout_proportion_intervals_match_statsmodels_wilson():
    study = make_three_output_study(holdout=0.4)
    intervals = evaluate_studies(study)["intervals"]
    assert len(intervals) == 3 * 2 * 4
    for row in intervals.itertuples():
        y, y_pred, _ = collect_predictions(study, row.classifier, row.seed)
        denominator_masks = {
            "accuracy": y >= 0,
            "recall": y == 1,
            "specificity": y == 0,
            "precision": y_pred == 1,
        }
        trials = (y == y_pred)[denominator_masks[row.metric]]
        interval = proportion_confint(trials.sum(), len(trials), method="wilson")
        assert (row.n, row.value) == (len(trials), pytest.approx(trials.mean()))
        assert (row.ci_low, row.ci_high) == pytest.approx(interval)
    assert evaluate_studies(make_three_output_study())["intervals"].empty


def test_evaluation_influences_spooled_to_disk_gives_same_tables(monkeypatch):
    study = SimulatedStudy().add_combination("none").add_combination("a").add_combination("b")
    expected_tables = evaluate_studies(study)
    assert not expected_tables["verdicts"].empty
    monkeypatch.setattr(array_store, "_MAX_MEMORY_BYTES", 100)
    monkeypatch.setattr("bench.stats.metric_scores.MAX_BATCH_ELEMENTS", 1)
    for name, table in evaluate_studies(study).items():
        assert table.round(12).equals(expected_tables[name].round(12)), name


class PluginBrier(bench.Metric):
    higher_is_better = False
    needs = "probabilities"

    def score(self, y, predicted):
        return np.mean((predicted - y) ** 2)


class PluginRecall(bench.Metric):
    def score(self, y, predicted):
        return predicted[y == 1].mean()


@pytest.mark.parametrize(("class_counts", "tolerance"), [((60, 30), 1e-5), ((900, 300), 0.2)])
def test_plugin_metric_inference_matches_builtin_equivalent(class_counts, tolerance):
    """The jackknife omits single rows on the small dataset and blocks on the large one."""
    study = SimulatedStudy(class_counts, folds=3)
    study.add_combination("none").add_combination("a", study.simulate_probabilities(1.3))
    assert (sum(class_counts) / 3 > jackknife.MAX_LEAVE_ONE_OUT_ROWS) == (
        sum(class_counts) > jackknife.JACKKNIFE_BLOCK_COUNT
    )
    plugins = {"my_brier": PluginBrier(), "my_recall": PluginRecall()}
    tables = evaluate_studies(study, metrics=["brier", "recall", *plugins], plugins=plugins)
    verdicts = tables["verdicts"].set_index("metric")
    for name in ("brier", "recall"):
        assert verdicts.loc[f"my_{name}", "diff"] == pytest.approx(verdicts.loc[name, "diff"])
    assert verdicts.loc["my_recall", "p"] == pytest.approx(verdicts.loc["recall", "p"], rel=1e-5)
    assert verdicts.loc["my_brier", "t"] == pytest.approx(verdicts.loc["brier", "t"], rel=tolerance)
    estimates = tables["estimates"].query("augmenter == 'a'").set_index("metric")
    widths = estimates["ci_high"] - estimates["ci_low"]
    assert widths["my_brier"] == pytest.approx(widths["brier"], rel=0.25)


def test_default_metrics_rare_outcome_exclude_label_metrics():
    rare_outcome_metrics, common_outcome_metrics = (
        suggest_default_metrics({"no": 100, "yes": positive_count}, "yes")
        for positive_count in (5, 40)
    )
    assert rare_outcome_metrics and "labels" not in {
        METRICS[name].needs for name in rare_outcome_metrics
    }
    assert "sensitivity" in common_outcome_metrics
    multiclass_metrics = suggest_default_metrics(dict.fromkeys("abc", 9), None)
    assert multiclass_metrics
    assert all(METRICS[name].is_applicable(3, False) for name in multiclass_metrics)

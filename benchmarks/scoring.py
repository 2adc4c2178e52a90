"""CPU time of scoring and testing simulated predictions: `python benchmarks/scoring.py`."""

import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from bench.evaluation.context import EvaluationContext
from bench.evaluation.evaluator import DatasetEvaluator
from bench.evaluation.run_tables import build_statistics_tables
from bench.metrics import registry
from bench.metrics.fold_batch import compute_metric_value
from bench.results.table_builder import ResultTableBuilder
from bench.stats.array_store import SpooledArrayStore
from bench.stats.held_out import HeldOutIndex, PredictionBatch
from bench.stats.metric_scores import iter_batch_slices

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.synthetic_runs import SimulatedStudy, build_manifest

METRICS = ["roc_auc", "f1_macro", "f1_micro", "brier"]


def generate_prediction_batches(held_out, method_count, classifier_count):
    rng = np.random.default_rng(0)
    combinations = list(np.ndindex(method_count, classifier_count))
    for batch in iter_batch_slices(len(combinations), 2 * len(held_out.y)):
        probabilities = rng.beta(
            1 + held_out.y, 2 - held_out.y, (len(combinations[batch]), len(held_out.y))
        )
        has_run = np.ones((len(probabilities), held_out.split_count), bool)
        scores = np.stack([1 - probabilities, probabilities], axis=-1)
        yield PredictionBatch(
            combinations[batch],
            (probabilities > 0.5).astype(np.int32),
            scores,
            has_run,
            has_run,
            0.9 * has_run,
        )


def measure_evaluation_seconds(method_count, classifier_count, rows_per_fold):
    """Time every metric, estimate, comparison and bias correction, for 5 folds and 3 seeds."""
    study = SimulatedStudy((rows_per_fold * 5 // 2,) * 2, seeds=[0, 1, 2])
    manifest = build_manifest(
        study,
        methods=["none", *map(str, range(1, method_count))],
        classifiers=list(map(str, range(classifier_count))),
        metrics=METRICS,
    )
    prediction_batches = list(
        generate_prediction_batches(
            HeldOutIndex.from_splits(study.y, 2, None, study.splits), method_count, classifier_count
        )
    )
    start_time = time.process_time()
    table_builder = ResultTableBuilder()
    with closing(SpooledArrayStore(None)) as array_store:
        held_out = HeldOutIndex.from_splits(study.y, 2, None, study.splits)
        evaluation = DatasetEvaluator(
            EvaluationContext(manifest, study.record, None),
            held_out,
            {},
            {},
            array_store,
            table_builder,
        )
        for batch in prediction_batches:
            evaluation.add_predictions(batch)
        evaluation.add_comparisons([])
    build_statistics_tables(table_builder, manifest)
    return time.process_time() - start_time


def measure_metric_seconds(name, call_count=1000):
    rng = np.random.default_rng(0)
    predictions = rng.integers(2, size=80), rng.integers(2, size=80), rng.dirichlet([1, 1], 80)
    start_time = time.process_time()
    for _ in range(call_count):
        compute_metric_value(
            registry.METRICS[name], *predictions, has_probabilities=True, positive_class=1
        )
    return (time.process_time() - start_time) / call_count


if __name__ == "__main__":
    for name in ("f1_macro", "roc_auc", "brier"):
        print(f"{name} of one 80-row fold: {measure_metric_seconds(name) * 1000:.2f} ms")
    for shape in ((60, 12, 80), (2, 2, 8_000), (2, 2, 80_000)):
        fold_count = 15 * shape[0] * shape[1]
        seconds = measure_evaluation_seconds(*shape)
        print(f"{fold_count:,} folds of {shape[2]:,} rows: every table in {seconds:.2f} s")

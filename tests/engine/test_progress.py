"""The completed fraction that the progress display reports."""

import numpy as np
import pytest

import bench
from bench.engine.execution.progress import ProgressReporter, Workload


def test_workload_fraction_is_weighted_by_duration():
    workload = Workload([("gan", 10.0)] * 10 + [("tree", 0.1)] * 1000)
    for _ in range(10):
        workload.finish_task("gan", 10.0)
    assert workload.completed_fraction == pytest.approx(0.5)
    workload.finish_task("tree", 0.3)
    assert workload.estimate_remaining_seconds() == pytest.approx(999 * 0.3)


@pytest.mark.parametrize("seed", range(5))
def test_workload_fraction_is_monotonic_and_ends_at_one(seed):
    rng = np.random.default_rng(seed)
    estimated_seconds, actual_seconds = rng.lognormal(0, 3, (2, 8))
    kinds = rng.integers(8, size=60)
    workload = Workload((kind, estimated_seconds[kind]) for kind in kinds)
    fractions = []
    for task_index, kind in enumerate(kinds):
        workload.finish_task(
            kind, None if task_index % 7 == 0 else actual_seconds[kind] * rng.uniform(0.5, 2)
        )
        fractions.append(workload.completed_fraction)
    assert fractions == sorted(fractions) and fractions[-1] == pytest.approx(1)


class DeclaredSlowResampler(bench.Resampler):
    name = "declared_slow"
    typical_seconds = 30.0

    def resample(self, X, y, seed):
        return X, y


def test_scheduler_runs_first_fold_of_every_task_kind_first(project, monkeypatch):
    kinds = []
    monkeypatch.setattr(
        ProgressReporter, "record_completion", lambda _, kind, *__: kinds.append(kind)
    )
    suite = {
        "datasets": [{"path": "clinic.csv", "target": "outcome", "positive": "ill"}],
        "augmenters": [DeclaredSlowResampler, {"use": "random_over", "rows": [10, 500]}],
        "classifiers": ["knn", "decision_tree"],
        "cv": {"folds": 4, "seeds": [0]},
    }
    bench.run(suite, jobs=0, report=False, progress=False)
    first_fold_kinds = kinds[: len(set(kinds))]
    assert sorted(first_fold_kinds) == sorted(set(kinds))
    assert 8 < len(first_fold_kinds) < len(kinds) / 3

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

import bench
from bench.components.contract import draw_rows
from bench.quality import assessment, neighbors
from bench.quality.encoded_rows import QualityEncoder
from bench.quality.membership import compute_attack_counts, compute_membership_auc
from bench_plugins.augmenters.controls import RandomOver
from support.generator_tables import make_labels


def make_rows(seed, **class_counts):
    y = make_labels(**class_counts)
    values = np.random.default_rng(seed).normal(size=(len(y), 6))
    return pd.DataFrame(values + 2.0 * (y == "ill").to_numpy()[:, None]).add_prefix("x"), y


def compute_auc(members, non_members, synthetic):
    encoder = QualityEncoder(*members)
    samples = (encoder.encode_rows(*rows) for rows in (members, non_members, synthetic))
    return compute_membership_auc(encoder, *samples, np.random.default_rng(0))


def test_membership_auc_matches_brute_force():
    members, non_members = make_rows(0, ill=80), make_rows(1, ill=50)
    synthetic_X = members[0] + np.random.default_rng(2).normal(0, 0.8, members[0].shape)
    queries = pd.concat([members[0], non_members[0]])
    distances = np.sort(cdist(queries, synthetic_X, "seuclidean", V=members[0].var(ddof=0)))
    expected = roc_auc_score(np.arange(130) < 80, -distances[:, 0] / distances[:, 9])
    actual = compute_auc(members, non_members, (synthetic_X, members[1]))
    assert actual == pytest.approx(expected, abs=1e-3)


def test_membership_auc_minority_only_sample_ignores_other_classes():
    members, non_members = make_rows(0, ill=150, well=300), make_rows(1, ill=150, well=2000)
    assert compute_auc(members, non_members, (members[0][:150], members[1][:150])) == 1
    fresh_auc = compute_auc(members, non_members, make_rows(2, ill=150))
    assert fresh_auc == pytest.approx(0.5, abs=0.08)


def test_attack_counts_cover_smallest_classes_entirely():
    assert compute_attack_counts({"a": 900, "b": 60, "c": 30}, 100) == {"c": 30, "b": 60}
    assert compute_attack_counts({"a": 900, "b": 600}, 100) == {}
    assert compute_attack_counts({"a": 900, "b": 5}, 100) == {}
    assert compute_attack_counts({"a": 9000, "b": 600}, 50_000) == {"b": 600}


def test_membership_auc_large_table_exposes_copies_or_is_undefined(monkeypatch):
    X, y = make_rows(0, ill=3000, well=20_000)
    sampler = RandomOver().fit(X, y, 0)
    fold = (X, y, *make_rows(1, ill=200, well=200))
    arguments = (*fold, *draw_rows(sampler, {"ill": 50}, X, 0), 0)

    def measure_auc():
        sample_rows = lambda counts: draw_rows(sampler, counts, X, 0)  # noqa: E731
        return assessment.assess_quality(*arguments, sample_rows)["membership_auc"]

    assert measure_auc() > 0.75
    monkeypatch.setattr(neighbors, "MAX_SEARCHED_ROWS", 2000)
    assert np.isnan(measure_auc())


def test_membership_auc_run_and_sample_expose_copies_and_smote(project, cli):
    X, y = make_rows(0, ill=150, well=350)
    project.write_dataset(X.mask(X.abs() < 0.05).assign(outcome=y))
    names = ["random_over", "smote", "marginals"]
    quality = project.run_suite(augmenters=names, cv={"folds": 2, "seeds": [0]}).quality
    run_auc = quality.query("metric == 'membership_auc'").groupby("augmenter")["value"].mean()
    sample_auc = {
        name: bench.sample("suite.yaml", name, 10).attrs["membership_auc"] for name in names
    }
    for auc in (run_auc, sample_auc):
        assert auc["random_over"] > 0.75 and auc["smote"] > 0.7
        assert auc["marginals"] == pytest.approx(0.5, abs=0.08)
    status, stdout, _ = cli("sample", "suite.yaml", "--augmenter=smote", "--rows=10", "--out=s.csv")
    assert status == 0 and f"membership_auc: {sample_auc['smote']:.2f}" in stdout

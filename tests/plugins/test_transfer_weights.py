import numpy as np
import pandas as pd
import pytest

import bench
from bench_plugins.augmenters.transfer import Transfer


def make_rows(row_count, seed, coefficients=(1, 1, 1, 1, 0, 0, 0, 0), class_cuts=(0,)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, len(coefficients)))).add_prefix("x")
    y = pd.Series(np.digitize(rng.logistic(X @ np.array(coefficients)), class_cuts).astype(str))
    return bench.LabeledRows(X, y, np.arange(row_count))


def compute_weight(local, source, **params):
    return Transfer(**params).compute_weights(local, source, 0).max()


@pytest.mark.parametrize("seed", range(3))
def test_transfer_weight_follows_relevance_of_source(seed):
    local = make_rows(60, seed)
    assert compute_weight(local, make_rows(300, 10 + seed)) >= 0.1
    assert compute_weight(local, make_rows(300, 10 + seed, [0] * 8)) == 0
    assert compute_weight(local, make_rows(300, 10 + seed, [-1] * 4 + [0] * 4)) == 0
    assert compute_weight(local, make_rows(300, 10 + seed, [0.3] * 4 + [2] * 4)) <= 0.03


def test_transfer_repeated_rows_of_random_subjects_are_no_signal():
    X, y, groups = make_rows(40, 1, [0] * 8)
    indices = np.repeat(groups, 10)
    source = bench.LabeledRows(X.iloc[indices], y.iloc[indices], indices)
    assert compute_weight(bench.LabeledRows(X, y, groups), source) == 0


def test_transfer_classes_missing_on_either_side_give_valid_weight():
    three_classes = make_rows(300, 1, class_cuts=(0, 2))
    assert compute_weight(make_rows(60, 0), three_classes) <= 1
    assert compute_weight(three_classes, make_rows(50, 0, class_cuts=())) == 0


def test_transfer_large_source_is_sampled_to_max_rows():
    weights = Transfer(max_rows=70, weight=0.4).compute_weights(
        make_rows(9, 0), make_rows(200, 1), 0
    )
    assert sorted(weights) == [0] * 130 + [0.4] * 70

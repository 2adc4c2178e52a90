import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.components.amounts import Amount, count_rows_to_keep
from bench.pipeline.encoding import Encoder
from bench.pipeline.imputation import Imputer

CLASS_COUNTS_STRATEGY = st.lists(st.integers(1, 5000), min_size=2, max_size=6).map(
    lambda sizes: {f"c{n}": size for n, size in enumerate(sizes)}
)


@settings(derandomize=True, deadline=None)
@given(CLASS_COUNTS_STRATEGY, st.integers(1, 10_000))
def test_amount_rows_sums_exactly_and_follows_class_proportions(counts, rows):
    added_counts = Amount("rows", rows).count_added_rows(counts)
    assert sum(added_counts.values()) == rows
    assert all(
        abs(added_counts[label] - rows * counts[label] / sum(counts.values())) < 1
        for label in counts
    )


@settings(derandomize=True, deadline=None)
@given(CLASS_COUNTS_STRATEGY, st.floats(0.01, 1))
def test_amount_balance_reaches_ratio_and_keeps_reference_class(counts, share):
    added_counts = Amount("balance", share).count_added_rows(counts)
    oversampled_counts = [counts[label] + added_counts[label] for label in counts]
    assert (
        max(oversampled_counts) == max(counts.values())
        and min(oversampled_counts) >= share * max(oversampled_counts) - 0.5
    )
    undersampled_counts = count_rows_to_keep(counts, share).values()
    assert (
        min(undersampled_counts) == min(counts.values())
        and max(undersampled_counts) <= min(undersampled_counts) / share + 0.5
    )


def impute_split(train, test, method, seed):
    imputer = Imputer(method, seed=seed)
    return imputer.fit_transform(train), imputer.transform(test)


def make_train_test_frames(train, test):
    frame = pd.DataFrame({name: train[name] + test[name] for name in train})
    frame = frame.astype({name: "category" if name.startswith("c") else float for name in frame})
    train_row_count = len(next(iter(train.values())))
    return frame[:train_row_count], frame[train_row_count:]


@pytest.mark.parametrize(
    ("method", "sampled_columns"),
    [("median", set()), ("hybrid", {"x", "c_gappy"}), ("random", {"x", "c_gappy", "c_full"})],
)
def test_imputer_fills_from_training_values_only(method, sampled_columns):
    train, test = make_train_test_frames(
        {"x": [1, 2, 9] * 10, "c_gappy": ["a", "b", None] * 10, "c_full": ["a", "b", "b"] * 10},
        {"x": [500, None] * 50, "c_gappy": ["new", None] * 50, "c_full": ["new", None] * 50},
    )
    train = train.assign(age=50.0)
    test = test.assign(age=np.arange(100.0))
    filled_train, filled_test = impute_split(train, test, method, 0)
    _, reversed_test = impute_split(train, test[::-1], method, 0)
    pd.testing.assert_frame_equal(reversed_test[::-1].reset_index(drop=True), filled_test)
    assert list(filled_train["c_full"].cat.categories) == ["a", "b"]
    for name, fill_value in {"x": 2, "c_gappy": "a", "c_full": "b"}.items():
        expected = set(train[name].dropna()) if name in sampled_columns else {fill_value}
        assert set(filled_test[name][1::2]) == expected
        assert list(filled_test[name][::2]) == list(test[name][::2])


def test_encoder_column_empty_in_training_is_constant():
    train, test = make_train_test_frames(
        {"x": [None] * 3, "c": [None] * 3}, {"x": [4, 5], "c": ["a", "b"]}
    )
    train, test = impute_split(train, test, "median", 0)
    encoder = Encoder(train)
    assert np.unique(
        np.vstack([encoder.transform(train), encoder.transform(test)]), axis=0
    ).shape == (1, 2)


def test_encoder_unseen_level_is_zero_and_rare_levels_get_pooled():
    train, test = make_train_test_frames(
        {"c": [f"level {n % 5000}" for n in range(5020)]}, {"c": ["new", "level 4999"]}
    )
    train, test = impute_split(train, test, "median", 0)
    encoder = Encoder(train)
    assert encoder.width == 100 and (encoder.transform(train).sum(axis=1) == 1).all()
    assert encoder.transform(test).sum(axis=1).tolist() == [0, 1]
    assert encoder.decode(encoder.transform(train[:20])).equals(train[:20])

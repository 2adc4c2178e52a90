"""`bench.make_sampler`."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import TomekLinks
from imblearn.utils.estimator_checks import estimator_checks_generator
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

import bench

RNG = np.random.default_rng(0)
Y = np.repeat([7, 3], [45, 15])
X = RNG.normal(Y[:, None] / 4, size=(60, 3))


class GlobalNoise(bench.Generator):
    offset: float = 0.0

    def fit(self, X, y, seed):
        return lambda label, n, rng: X[y == label].sample(n, replace=True) + self.offset


@pytest.mark.parametrize("name", ["smote", "random_under"])
def test_make_sampler_passes_imblearn_checks(name, subtests):
    checks = list(estimator_checks_generator(bench.make_sampler(name, random_state=0)))
    assert checks
    for sampler, check in checks:
        with subtests.test(check.func.__name__):
            check(sampler)


@pytest.mark.parametrize(
    ("augmenter", "params", "expected_counts"),
    [
        ("smote", {}, {7: 45, 3: 45}),
        ("smote", {"balance": 0.6}, {7: 45, 3: 27}),
        ("random_over", {"rows": 20}, {7: 60, 3: 20}),
        ("random_over", {"ratio": 1}, {7: 90, 3: 30}),
        (GlobalNoise, {"oversample": 1}, {7: 45, 3: 30}),
        ("random_under", {"balance": 0.5}, {7: 30, 3: 15}),
        ("imblearn.over_sampling.SMOTE", {"sampling_strategy": {3: 20}}, {7: 45, 3: 20}),
        (SMOTE(k_neighbors=2), {"balance": 0.6}, {7: 45, 3: 27}),
    ],
)
def test_fit_resample_amount_gives_class_counts(augmenter, params, expected_counts):
    _, new_y = bench.make_sampler(augmenter, **params).fit_resample(X, Y)
    assert Counter(new_y.tolist()) == expected_counts


def test_fit_resample_library_sampler_matches_library_on_standardized_rows():
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = TomekLinks().fit_resample(standardized, Y)
    actual = bench.make_sampler(TomekLinks).fit_resample(standardized, Y)
    assert len(expected[1]) < len(Y)
    np.testing.assert_equal(actual, expected)


def test_fit_resample_mixed_frame_keeps_real_rows_dtypes_and_levels():
    frame = pd.DataFrame(
        {
            "marker": X[:, 0].astype(np.float32),
            "visits": pd.array(RNG.integers(9, size=60), dtype="Int8"),
            "flag": RNG.random(60) < 0.5,
            "ward": RNG.choice(["a", "b"], 60),
            "grade": pd.Categorical(RNG.integers(3, size=60), [2, 1, 0, 5], ordered=True),
        },
        index=np.arange(60)[::-1],
    )
    labels = pd.Series(Y == 3, index=frame.index, name="ill")
    new_X, new_y = bench.make_sampler("smote", random_state=0).fit_resample(frame, labels)
    pd.testing.assert_frame_equal(new_X[:60], frame.reset_index(drop=True))
    pd.testing.assert_series_equal(new_y[:60], labels.reset_index(drop=True))
    assert new_X.notna().all(axis=None) and new_y[60:].tolist() == [True] * 30
    assert set(new_X["ward"]) == {"a", "b"} and new_X.index.equals(new_y.index)


@pytest.mark.parametrize(("offset", "expected"), [(0.7, 6), (0.3, 5), (-9, 0)])
def test_fit_resample_integer_column_is_rounded_and_clipped(offset, expected):
    sampler = bench.make_sampler(GlobalNoise(offset=offset))
    new_X, _ = sampler.fit_resample(np.full((60, 1), 5, np.uint8), Y)
    assert new_X.dtype == np.uint8 and set(new_X[60:, 0]) == {expected}


def test_fit_resample_seed_survives_clone_and_pickle_and_restores_global_state():
    sampler = bench.make_sampler("smote", k_neighbors=2, random_state=1)
    expected, _ = sampler.fit_resample(X, Y)
    assert sampler.sampling_strategy_ == {3: 30}
    for copy in (clone(sampler), pickle.loads(pickle.dumps(sampler))):
        np.testing.assert_array_equal(copy.fit_resample(X, Y)[0], expected)
    for change in ({"random_state": 2}, {"k_neighbors": 9}):
        assert not np.array_equal(
            clone(sampler).set_params(**change).fit_resample(X, Y)[0], expected
        )

    sampler = bench.make_sampler(GlobalNoise, random_state=1)
    outputs = []
    for global_seed in (0, 1):
        np.random.seed(global_seed)
        outputs.append(sampler.fit_resample(X, Y)[0])
        assert np.random.random() == np.random.RandomState(global_seed).random()
    np.testing.assert_array_equal(*outputs)


def test_grid_search_sets_augmenter_parameter_and_amount():
    steps = [("sampler", bench.make_sampler(GlobalNoise, random_state=0)), ("model", GaussianNB())]
    grid = {"sampler__offset": np.array([50.0, 0.0]), "sampler__rows": np.array([20])}
    search = GridSearchCV(Pipeline(steps), grid, scoring="roc_auc", cv=2, error_score="raise")
    search.fit(X, Y)
    assert search.best_params_["sampler__offset"] == 0
    assert search.best_estimator_["model"].class_count_.tolist() == [20, 60]


@pytest.mark.parametrize(
    ("augmenter", "params", "features", "expected"),
    [
        ("smot", {}, X, "Did you mean 'smote'"),
        ("smote", {"k_neighbours": 2}, X, "no parameter 'k_neighbours'"),
        ("smote", {"rows": 5, "ratio": 1}, X, "set one of"),
        ("random_under", {"rows": 5}, X, "takes only `balance`"),
        ("tuned_threshold", {}, X, "no generator or resampler"),
        ("class_weight", {}, X, "weights its rows"),
        ("smote", {}, np.where(X > 3, np.nan, X), "Put an imputer before"),
        ("smote", {}, pd.DataFrame({"day": pd.to_datetime(Y)}), "'day' of X has dtype"),
    ],
)
def test_make_sampler_invalid_input_raises_with_cause(augmenter, params, features, expected):
    with pytest.raises(bench.InputError, match=expected):
        bench.make_sampler(augmenter, **params).fit_resample(features, Y)

import numpy as np
import pandas as pd
import pytest
from imblearn.metrics.pairwise import ValueDifferenceMetric
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, BorderlineSMOTE
from imblearn.under_sampling import EditedNearestNeighbours, TomekLinks
from scipy.spatial.distance import cdist
from sklearn.utils.class_weight import compute_sample_weight

from bench.components.context import open_task_context
from bench.testing import example_table
from bench_plugins.augmenters._neighbors import build_embedding, find_nearest_neighbors
from bench_plugins.augmenters.cleaning import SmoteEnn, SmoteTomek
from bench_plugins.augmenters.controls import ClassWeight, RandomOver, RandomUnder
from bench_plugins.augmenters.smote import Adasyn, BorderlineSmote, Smote


def make_labels(**class_counts):
    return pd.Series(np.repeat(list(class_counts), list(class_counts.values())), dtype=object)


def make_standardized_data(class_shift=1.0, **class_counts):
    y = make_labels(**(class_counts or {"well": 90, "ill": 30}))
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 3)), columns=list("abc"))
    X["a"] += class_shift * (y == "ill")
    return (X - X.mean()) / X.std(ddof=0), y


def sample_rows(generator, X, y, row_count, label="ill"):
    return generator.fit(X, y, 0)(label, row_count, np.random.default_rng(0))


def sample_with_imblearn(sampler, X, y, row_count):
    sampler.set_params(sampling_strategy={"ill": (y == "ill").sum() + row_count}, random_state=0)
    return sampler.fit_resample(X, y)[0].iloc[len(X) :]


def find_interpolated_pairs(synthetic_rows, real_rows):
    """Return the indices of the real row pairs whose segments contain the synthetic rows."""
    synthetic_rows = synthetic_rows[list("abc")].to_numpy()
    real_rows = real_rows[list("abc")].to_numpy()
    start_indices, end_indices = np.triu_indices(len(real_rows), 1)
    distances = cdist(synthetic_rows, real_rows)
    excess_distances = (
        distances[:, start_indices]
        + distances[:, end_indices]
        - cdist(real_rows, real_rows)[start_indices, end_indices]
    )
    assert excess_distances.min(axis=1).max() < 1e-9
    return set(excess_distances.argmin(axis=1))


@pytest.mark.parametrize(
    ("augmenter", "reference_sampler"),
    [(Smote(), SMOTE()), (BorderlineSmote(), BorderlineSMOTE()), (Adasyn(), ADASYN())],
)
def test_smote_family_interpolated_pairs_match_imblearn(augmenter, reference_sampler):
    X, y = make_standardized_data()
    synthetic_rows = sample_rows(augmenter, X, y, 6000)
    assert len(synthetic_rows) == 6000
    expected = sample_with_imblearn(reference_sampler, X, y, 6000)
    assert find_interpolated_pairs(synthetic_rows, X[y == "ill"]) == find_interpolated_pairs(
        expected, X[y == "ill"]
    )
    assert synthetic_rows.mean().to_numpy() == pytest.approx(expected.mean().to_numpy(), abs=0.05)


def test_smote_mixed_features_matches_smote_nc():
    X, y = make_standardized_data()
    X["site"] = pd.Categorical(np.random.default_rng(1).choice(list("xyz"), len(X)))
    synthetic_rows = sample_rows(Smote(), X, y, 4000)
    expected = sample_with_imblearn(SMOTENC("auto"), X, y, 4000)
    assert find_interpolated_pairs(synthetic_rows, X[y == "ill"]) == find_interpolated_pairs(
        expected, X[y == "ill"]
    )
    level_frequencies = [
        rows["site"].value_counts(normalize=True).to_dict() for rows in (synthetic_rows, expected)
    ]
    assert level_frequencies[0] == pytest.approx(level_frequencies[1], abs=0.04)


def test_search_space_all_categorical_uses_value_difference_metric():
    codes = np.random.default_rng(0).integers(4, size=(60, 3))
    y = make_labels(well=40, ill=20)
    embed_rows = build_embedding(pd.DataFrame(codes).astype("category"), y)
    squared_distances = cdist(
        *[embed_rows(pd.DataFrame(codes).astype("category"))] * 2, "sqeuclidean"
    )
    assert 4 * squared_distances == pytest.approx(
        ValueDifferenceMetric().fit(codes, y).pairwise(codes)
    )


def test_smote_rescaled_features_selects_same_neighbors():
    X, y = make_standardized_data()
    scale_factors = [1e6, 1, 1e-3]
    pd.testing.assert_frame_equal(
        sample_rows(Smote(), X * scale_factors, y, 50),
        sample_rows(Smote(), X, y, 50) * scale_factors,
    )


@pytest.mark.parametrize("columns", [["flag"], ["flag", "a"]])
def test_smote_balanced_binary_feature_stays_balanced(columns):
    X, y = make_standardized_data(well=400, ill=400)
    X["flag"] = pd.Categorical(np.tile(["no", "yes"], 400))
    synthetic_rows = sample_rows(Smote(k_neighbors=4), X[columns], y, 4000)
    assert (synthetic_rows["flag"] == "yes").mean() == pytest.approx(0.5, abs=0.04)


def test_smote_rare_levels_samples_only_levels_of_class():
    X, y = make_standardized_data(well=600, ill=30)
    majority_levels = [f"big{i}" for i in range(120)] * 5
    X["clinic"] = pd.Categorical(majority_levels + [f"small{i}" for i in range(30)])
    assert sample_rows(Smote(), X, y, 300)["clinic"].str.startswith("small").all()


def test_smote_small_class_reduces_and_records_default_k():
    X, y = make_standardized_data(well=50, ill=3)
    with open_task_context() as context:
        assert len(sample_rows(Smote(), X, y, 9)) == 9
    assert context.recorded_settings == {"k_neighbors": "2 for ill, 5 for well"}


def test_smote_family_infeasible_class_reports_class_label():
    with pytest.raises(ValueError, match="class 'ill', which has 3; lower k_neighbors"):
        sample_rows(Smote(k_neighbors=5), *make_standardized_data(well=50, ill=3), 9)
    with pytest.raises(ValueError, match="class 'ill', which has 1"):
        sample_rows(Smote(), *make_standardized_data(well=50, ill=1), 9)
    with pytest.raises(ValueError, match="class 'ill': none has a neighbour"):
        sample_rows(Adasyn(), *make_standardized_data(class_shift=1e3, well=300, ill=60), 9)
    with pytest.warns(UserWarning, match="no rows of class 'ill'"):
        assert sample_rows(
            BorderlineSmote(), *make_standardized_data(class_shift=1e3, well=300, ill=300), 9
        ).empty


@pytest.mark.parametrize("seed", range(20))
def test_nearest_neighbors_duplicate_points_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(1 + seed % 5, size=(40, rng.integers(1, 20))).astype(float)
    query_indices = rng.integers(40, size=25)
    k = int(rng.integers(1, 40))
    neighbor_indices = find_nearest_neighbors(points, query_indices, k, seed)
    distances = cdist(points[query_indices], points)
    distances[np.arange(25), query_indices] = np.inf
    assert np.take_along_axis(distances, neighbor_indices, 1) == pytest.approx(
        np.sort(distances)[:, :k]
    )
    assert all(len(set(row)) == k for row in neighbor_indices)


def test_nearest_neighbors_tied_distances_ignores_row_order():
    neighbor_indices = find_nearest_neighbors(np.zeros((1000, 2)), np.arange(500), 5, 0)
    assert (neighbor_indices < 500).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("augmenter", "reference_sampler"),
    [
        (SmoteEnn(), EditedNearestNeighbours(sampling_strategy="all")),
        (
            SmoteEnn(kind_sel="mode"),
            EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode"),
        ),
        (SmoteTomek(), TomekLinks(sampling_strategy="all")),
    ],
)
def test_cleaning_retained_rows_match_imblearn(augmenter, reference_sampler):
    X, y = make_standardized_data(well=80, ill=80)
    reference_sampler.fit_resample(X, (y == "ill").astype(int))
    retained_indices = augmenter.resample(X, y, 0)[0].index.tolist()
    assert retained_indices == sorted(reference_sampler.sample_indices_)
    assert len(retained_indices) < len(X)


def test_smote_tomek_cleans_after_oversampling():
    class_counts = (
        SmoteTomek(balance=0.8)
        .resample(*make_standardized_data(class_shift=3), 0)[1]
        .value_counts()
    )
    assert class_counts["well"] - class_counts["ill"] == 90 - 72


def test_smote_enn_all_rows_of_class_removed_raises_with_label():
    with pytest.raises(ValueError, match="every training row of class 'ill'"):
        SmoteEnn(balance=0.01).resample(*make_standardized_data(class_shift=0, well=200, ill=3), 0)


def test_class_weight_matches_sklearn_balanced_weights():
    X, y = example_table({"a": 50, "b": 20, "c": 5})
    assert ClassWeight().resample(X, y, 0)[2] == pytest.approx(compute_sample_weight("balanced", y))


def test_random_over_duplicates_rows_of_requested_class():
    X, y = make_standardized_data()
    assert set(sample_rows(RandomOver(), X, y, 900)["a"]) == set(X["a"][y == "ill"])


def test_random_under_reaches_balance_without_replacement():
    X, y = make_standardized_data(well=90, mild=30, ill=20)
    undersampler = RandomUnder(balance=0.5)
    X_resampled, y_resampled = undersampler.resample(X, y, 0)
    assert y_resampled.value_counts().to_dict() == {"well": 40, "mild": 30, "ill": 20}
    assert undersampler.compute_requested_changes(y.value_counts().to_dict()) == {
        "well": -50,
        "mild": 0,
        "ill": 0,
    }
    assert X_resampled.index.is_unique and y_resampled.equals(y[X_resampled.index])

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from bench.metrics.ranking import compute_roc_auc
from bench.quality import neighbors
from bench.quality.assessment import assess_quality, compute_reference_values, compute_sample_counts
from bench.quality.fidelity import MAX_PAIR_COUNT, _sample_column_pairs
from bench.quality.interpretation import QUALITY_MEASURES
from support.generator_tables import (
    EDGE_CASES,
    make_correlated_features,
    make_edge_case_dataset,
    make_labels,
)

Y = make_labels(ill=120, well=200)
TEST_Y = make_labels(ill=30, well=50)
X = make_correlated_features(Y)
TEST_X = make_correlated_features(TEST_Y, seed=1)
FOLD = (X, Y, TEST_X, TEST_Y)


def shuffle_columns(X, y, seed=0):
    """Return `X` with each column shuffled independently within each class."""
    rng = np.random.default_rng(seed)
    draw_permutation = lambda: np.lexsort((rng.random(len(y)), pd.factorize(y)[0]))  # noqa: E731
    return pd.DataFrame({name: X[name].array[draw_permutation()] for name in X})


def make_noise_features(y, column_count, seed):
    values = np.random.default_rng(seed).normal(size=(len(y), column_count))
    return pd.DataFrame(values).add_prefix("x")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"a": 200, "b": 120}, {"a": 200, "b": 120}),
        ({"a": 20, "b": 10}, {"a": 200, "b": 100}),
        ({"a": 900_000, "b": 99_995, "c": 5}, {"a": 1800, "b": 200, "c": 1}),
    ],
)
def test_sample_counts_keep_class_proportions_within_bounds(counts, expected):
    assert compute_sample_counts(counts) == expected


@pytest.mark.filterwarnings("ignore")
def test_shapes_and_trends_match_sdmetrics():
    pytest.importorskip("sdmetrics")
    from sdmetrics.column_pairs import ContingencySimilarity, CorrelationSimilarity
    from sdmetrics.single_column import KSComplement, TVComplement

    synthetic_rows = shuffle_columns(make_correlated_features(Y, seed=2), Y).assign(
        weight=lambda rows: rows["weight"] * 1.2
    )
    synthetic_rows["ward"] = synthetic_rows["ward"].cat.rename_categories({"c": "d"})
    numeric_columns = list(X.select_dtypes("number"))
    real_frame, synthetic_frame = (
        rows.astype({"smoker": object, "ward": object}).assign(label=Y)
        for rows in (X, synthetic_rows)
    )
    shape_scores = [
        (KSComplement if name in numeric_columns else TVComplement).compute(
            real_frame[name], synthetic_frame[name]
        )
        for name in real_frame
    ]
    trend_scores = []
    for pair in map(list, itertools.combinations(real_frame, 2)):
        binned_columns = [name for name in pair if name in numeric_columns]
        if len(binned_columns) == 2:
            trend_scores.append(
                CorrelationSimilarity.compute(real_frame[pair], synthetic_frame[pair])
            )
        else:
            trend_scores.append(
                ContingencySimilarity.compute(
                    real_frame[pair], synthetic_frame[pair], binned_columns
                )
            )
    scores = assess_quality(*FOLD, synthetic_rows, Y, 0)
    assert scores["column_shapes"] == pytest.approx(np.mean(shape_scores))
    assert scores["pair_trends"] == pytest.approx(np.mean(trend_scores))
    assert scores["quality_score"] == pytest.approx(
        (np.mean(shape_scores) + np.mean(trend_scores)) / 2
    )


def test_column_pairs_enumerated_or_sampled_without_repeats():
    rng = np.random.default_rng(0)
    assert sorted(_sample_column_pairs(45, rng)) == list(itertools.combinations(range(45), 2))
    sampled_pairs = _sample_column_pairs(20_000, rng)
    assert len(set(sampled_pairs)) == MAX_PAIR_COUNT
    assert all(0 <= a < b < 20_000 for a, b in sampled_pairs)


def test_auc_with_ties_matches_sklearn():
    rng = np.random.default_rng(0)
    y_true = rng.random(200) < 0.3
    scores = (y_true + rng.normal(size=200)).round()
    assert compute_roc_auc(y_true, scores) == pytest.approx(roc_auc_score(y_true, scores))


def test_pair_trends_constant_synthetic_column_is_penalized():
    correlated_pair = X[["weight", "dose"]]
    scores = assess_quality(
        correlated_pair,
        Y,
        TEST_X[list(correlated_pair)],
        TEST_Y,
        correlated_pair.assign(dose=140.1),
        Y,
        0,
    )
    assert (
        scores["pair_trends"] < 1 - correlated_pair["weight"].corr(correlated_pair["dose"]) / 2 / 3
    )


def test_detection_finds_one_broken_correlation_among_24_columns():
    def make_features(y, seed):
        rows = make_noise_features(y, 24, seed)
        return rows.assign(x7=rows["x3"] + 0.3 * rows["x7"])

    fold = (make_features(Y, 0), Y, make_features(TEST_Y, 1), TEST_Y)
    assert assess_quality(*fold, shuffle_columns(fold[0], Y), Y, 0)["detection_auc"] > 0.65


def test_detection_finds_labels_independent_of_features():
    shuffled = make_correlated_features(Y, seed=2).sample(frac=1, random_state=0)
    assert assess_quality(*FOLD, shuffled, Y, 0)["detection_auc"] > 0.65


def test_detection_finds_broken_dependence_among_duplicate_rows():
    flags = pd.DataFrame({"a": X["smoker"], "b": X["smoker"]})
    scores = assess_quality(flags, Y, flags, Y, shuffle_columns(flags, Y), Y, 0)
    assert scores["detection_auc"] == pytest.approx(0.75, abs=0.06)


def test_detection_same_population_scores_at_chance():
    scores = pd.DataFrame(
        assess_quality(
            make_correlated_features(Y, seed),
            Y,
            make_correlated_features(TEST_Y, 50 + seed),
            TEST_Y,
            make_correlated_features(Y, 99 + seed),
            Y,
            seed,
        )
        for seed in range(12)
    ).mean()
    assert scores["detection_auc"] == pytest.approx(0.5, abs=0.025)
    assert scores["dcr_ratio"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copied_rows_score_chance_detection_and_zero_distance(jitter, replace):
    real_rows = make_noise_features(Y, 10, 0)
    synthetic_rows = (
        real_rows.groupby(Y).sample(frac=1, replace=replace, random_state=0).reset_index(drop=True)
    )
    scores = assess_quality(
        real_rows, Y, make_noise_features(Y, 10, 1), Y, synthetic_rows + jitter, Y, 0
    )
    assert 0.45 < scores["detection_auc"] < 0.6
    assert scores["copy_share"] == (0 if jitter else 1)
    assert scores["dcr_ratio"] < 0.01


def test_copy_share_ignores_rounding_error_and_labels():
    real_rows = make_noise_features(Y, 6, 0).round(2).assign(flag=np.arange(len(Y)) % 2 * 1.0)
    synthetic_rows = (
        real_rows - real_rows.mean()
    ) / real_rows.std() * real_rows.std() + real_rows.mean()
    assert not synthetic_rows.equals(real_rows)
    synthetic_rows.loc[80:, "x5"] += 0.01
    reversed_labels = Y[::-1].reset_index(drop=True)
    assert (
        assess_quality(real_rows, Y, real_rows, Y, synthetic_rows, reversed_labels, 0)["copy_share"]
        == 80 / 320
    )


def test_copy_share_searches_all_training_rows(monkeypatch):
    monkeypatch.setattr(neighbors, "MAX_SEARCHED_ROWS", 2000)
    y = make_labels(ill=10_000, well=20_000)
    real_rows = make_noise_features(y, 4, 0)
    copied_indices = np.arange(0, len(y), 60)
    scores = assess_quality(
        real_rows,
        y,
        make_noise_features(TEST_Y, 4, 1),
        TEST_Y,
        real_rows.iloc[copied_indices],
        y.iloc[copied_indices],
        0,
    )
    assert (scores["copy_share"], scores["dcr_ratio"]) == (1, 0)


def test_dcr_ratio_matches_brute_force():
    def encode_rows(rows):
        numeric_features = X.select_dtypes("number")
        scaled = (rows[list(numeric_features)] - numeric_features.mean()) / numeric_features.std(
            ddof=0
        )
        return np.hstack([scaled, pd.get_dummies(rows[["smoker", "ward"]]) * np.sqrt(0.5)])

    synthetic_rows = shuffle_columns(X, Y)
    synthetic_distance, test_distance = (
        np.median(cdist(encode_rows(query_rows), encode_rows(X)).min(axis=1))
        for query_rows in (synthetic_rows, TEST_X)
    )
    assert assess_quality(*FOLD, synthetic_rows, Y, 0)["dcr_ratio"] == pytest.approx(
        synthetic_distance / test_distance, rel=1e-4
    )


def test_tstr_is_scored_on_real_test_rows():
    faithful_rows = make_correlated_features(Y, seed=2)
    inverted_rows = faithful_rows.assign(marker=3 - faithful_rows["marker"])
    faithful_scores, inverted_scores = (
        assess_quality(*FOLD, synthetic_rows, Y, 0)
        for synthetic_rows in (faithful_rows, inverted_rows)
    )
    assert faithful_scores["tstr_auc"] > 0.95 and faithful_scores["tstr_accuracy"] > 0.85
    assert inverted_scores["tstr_auc"] < 0.1 and inverted_scores["tstr_accuracy"] < 0.2


def test_tstr_auc_skips_class_missing_from_test_rows():
    y = make_labels(a=150, b=100, c=45, d=5)
    test_y = make_labels(a=30, b=30, c=20)
    assert (
        assess_quality(
            make_correlated_features(y),
            y,
            make_correlated_features(test_y, 1),
            test_y,
            make_correlated_features(y, 2),
            y,
            0,
        )["tstr_auc"]
        > 0.95
    )


def test_tstr_auc_single_test_class_is_nan():
    fold = (X, Y, TEST_X[:30], TEST_Y[:30])
    assert np.isnan(
        [
            assess_quality(*fold, X, Y, 0)["tstr_auc"],
            *compute_reference_values(*fold, 0)["tstr_auc"],
        ]
    ).all()


def test_quality_uses_real_class_proportions():
    imbalanced_labels = make_labels(ill=2000, well=200)
    scores = assess_quality(
        *FOLD, make_correlated_features(imbalanced_labels, seed=2), imbalanced_labels, 0
    )
    assert scores["column_shapes"] > 0.93


def test_quality_single_class_gets_only_privacy_measures():
    scores = assess_quality(*FOLD, X[:100], Y[:100], 0)
    assert {key for key in QUALITY_MEASURES if not np.isnan(scores[key])} == {
        "copy_share",
        "dcr_ratio",
        "membership_auc",
    }
    assert np.isnan(list(assess_quality(*FOLD, X[:0], Y[:0], 0).values())).all()


def test_reference_bounds_enclose_intermediate_generator():
    reference_bounds = compute_reference_values(*FOLD, 0)
    scores = assess_quality(*FOLD, shuffle_columns(X, Y), Y, 0)
    floor, ceiling = reference_bounds["pair_trends"]
    assert floor < scores["pair_trends"] < ceiling
    assert (
        reference_bounds["detection_auc"][0]
        > scores["detection_auc"]
        > reference_bounds["detection_auc"][1]
    )
    assert reference_bounds["tstr_accuracy"][0] == 50 / 80
    assert reference_bounds["tstr_auc"][0] == 0.5 and reference_bounds["tstr_auc"][1] > 0.95
    assert reference_bounds["dcr_ratio"][0] > 2 and reference_bounds["dcr_ratio"][1] == 1


def test_reference_bounds_categorical_data_show_real_duplicates():
    columns = ["smoker", "ward"]
    reference_bounds = compute_reference_values(X[columns], Y, TEST_X[columns], TEST_Y, 0)
    assert reference_bounds["copy_share"] == (1, 1)
    assert np.isnan(reference_bounds["dcr_ratio"]).all()


def test_quality_ignores_names_and_category_order():
    def rename_columns_and_levels(rows, y):
        ward = pd.Categorical(rows["ward"].map({"a": "z", "b": "y", "c": "x"}).tolist())
        renamed = rows.assign(ward=ward).set_axis(["[e]", "d:", "c,", "<b", "a"], axis=1)
        return renamed, y.map({"ill": "z", "well": "a"})

    synthetic_rows = shuffle_columns(X, Y)
    fold = (*rename_columns_and_levels(X, Y), *rename_columns_and_levels(TEST_X, TEST_Y))
    assert assess_quality(
        *fold, *rename_columns_and_levels(synthetic_rows, Y), 0
    ) == assess_quality(*FOLD, synthetic_rows, Y, 0)
    assert compute_reference_values(*fold, 0) == compute_reference_values(*FOLD, 0)


def test_copy_share_unseen_level_or_class_is_no_copy():
    test_X = X[:80].assign(ward=pd.Categorical(["new"] * 80, categories=["new", "c", "a"]))
    reference_bounds = compute_reference_values(X, Y, test_X, make_labels(other=80), 0)
    assert reference_bounds["copy_share"][1] == 0
    assert reference_bounds["tstr_accuracy"] == (0, 0)


def test_copy_share_distinguishes_rare_levels():
    y = make_labels(ill=1000, well=3000)
    real_rows = pd.DataFrame({"code": pd.Categorical(np.arange(4000).astype(str))})
    real_rows["next"] = real_rows["code"]
    synthetic_rows = real_rows.assign(next=np.roll(real_rows["next"], 1))
    assert (
        assess_quality(real_rows, y, real_rows[:50], y[:50], synthetic_rows, y, 0)["copy_share"]
        == 0
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("edge_case", [*EDGE_CASES, "nothing varies"])
def test_quality_edge_cases_give_valid_scores_without_output(edge_case, capfd):
    rows, y = make_edge_case_dataset(edge_case)
    if edge_case == "nothing varies":
        rows = rows[["weight"]].assign(weight=0.1)
    scores = assess_quality(rows, y, rows, y, shuffle_columns(rows, y), y, 0)
    reference_bounds = compute_reference_values(rows, y, rows, y, 0)
    assert list(scores) == list(reference_bounds) == list(QUALITY_MEASURES)
    for key in QUALITY_MEASURES.keys() - {"dcr_ratio"}:
        assert all(0 <= value <= 1 + 1e-9 for value in (scores[key], *reference_bounds[key])), key
    assert capfd.readouterr() == ("", "")

"""A candidate truncated from a larger fitted estimator predicts exactly as a separate fit does."""

import numpy as np
import pytest

import bench
import bench_plugins
from bench.components.shared_fits import group_shared_fits

TRUNCATABLE_CLASSIFIERS = {
    cls.name: cls
    for cls in bench_plugins.bench_components()
    if issubclass(cls, bench.Classifier) and cls.size_parameter
}


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", TRUNCATABLE_CLASSIFIERS)
def test_cut_down_predictions_match_separate_fit(name, class_count):
    rng = np.random.default_rng(class_count)
    y = np.arange(90) % class_count
    X = rng.normal(y[:, None] / 2, size=(90, 4)).round()  # Rounded, so that distances tie.
    params = {"subsample": 0.7} if name in ("xgboost", "lightgbm") else {}
    sizes = (40, 7, 2) if name == "knn" else (12, 7, 2)
    for max_size in sizes[:2]:
        largest_candidate, *smaller_candidates = (
            TRUNCATABLE_CLASSIFIERS[name](
                **params, **{TRUNCATABLE_CLASSIFIERS[name].size_parameter: size}
            )
            for size in sizes
            if size <= max_size
        )
        largest_estimator = largest_candidate.build(1).fit(X[:70], y[:70])
        original_probabilities = largest_estimator.predict_proba(X)
        for candidate in smaller_candidates:
            truncated_estimator = candidate.cut_down(largest_estimator)
            separate_estimator = candidate.build(1).fit(X[:70], y[:70])
            assert np.array_equal(
                truncated_estimator.predict_proba(X), separate_estimator.predict_proba(X)
            )
            assert np.array_equal(truncated_estimator.predict(X), separate_estimator.predict(X))
        assert np.array_equal(largest_estimator.predict_proba(X), original_probabilities)


def test_shared_fits_group_candidates_differing_only_in_size():
    forest_class = TRUNCATABLE_CLASSIFIERS["random_forest"]
    lightgbm_class = TRUNCATABLE_CLASSIFIERS["lightgbm"]
    grid = [
        forest_class(n_estimators=tree_count, max_depth=depth)
        for depth in (2, 3)
        for tree_count in (10, 30)
    ]
    assert group_shared_fits(grid) == [[1, 0], [3, 2]]
    assert group_shared_fits(
        [lightgbm_class(num_iterations=tree_count) for tree_count in (10, 30)]
    ) == [[1, 0]]
    assert group_shared_fits(
        [lightgbm_class(n_estimators=tree_count, boosting="dart") for tree_count in (10, 30)]
    ) == [[0], [1]]

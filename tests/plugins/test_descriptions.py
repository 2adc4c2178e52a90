"""Tests of the descriptions that built-in components supply to the methods paragraph."""

import pytest

import bench
import bench_plugins

BUILTIN_COMPONENTS = {
    cls.name: cls
    for cls in bench_plugins.bench_components()
    if issubclass(cls, bench.Augmenter | bench.Classifier)
}
NUMERIC_SHAPE, MIXED_SHAPE, CATEGORICAL_SHAPE = (
    bench.TableShape(*shape, 2) for shape in ((3, 0), (3, 1), (0, 3))
)


def test_builtin_short_names_unique_and_without_underscores():
    short_names = [vars(cls).get("short_name", "_") for cls in BUILTIN_COMPONENTS.values()]
    assert short_names
    assert len(set(short_names)) == len(short_names) and not [
        name for name in short_names if "_" in name
    ]


@pytest.mark.parametrize(
    ("name", "params", "shape", "expected_text"),
    [
        ("smote", {}, NUMERIC_SHAPE, "SMOTE"),
        ("smote", {}, MIXED_SHAPE, "SMOTE-NC"),
        ("smote", {}, CATEGORICAL_SHAPE, "SMOTE-N"),
        ("smote_enn", {}, MIXED_SHAPE, "SMOTE-NC with edited nearest neighbours"),
        ("adasyn", {}, MIXED_SHAPE, "ADASYN, with categories treated as in SMOTE-NC"),
        ("logistic", {}, MIXED_SHAPE, "ridge-penalised logistic regression"),
        ("logistic", {"l1_ratio": 1}, MIXED_SHAPE, "lasso-penalised logistic regression"),
        ("logistic", {"alpha": 0}, MIXED_SHAPE, "unpenalised logistic regression"),
        ("logistic", {"C": float("inf")}, MIXED_SHAPE, "unpenalised logistic regression"),
        ("knn", {}, MIXED_SHAPE, "k-nearest neighbours with k = 5"),
        ("lightgbm", {"num_iterations": 5}, MIXED_SHAPE, "LightGBM"),
        ("svm", {"kernel": "linear"}, MIXED_SHAPE, "a support vector machine with a linear kernel"),
    ],
)
def test_describe_names_fitted_variant(name, params, shape, expected_text):
    assert BUILTIN_COMPONENTS[name](**params).describe(shape) == expected_text


@pytest.mark.parametrize(
    ("name", "published_params", "expected_text"),
    [
        ("smote_enn", {"kind_sel": "mode"}, "majority"),
        ("sdv_ctgan", {"epochs": 300}, "2,000 gradient updates"),
        ("sdv_gaussian_copula", {"default_distribution": "beta"}, "empirical"),
        ("mlp", {"max_iter": 200}, "1,000 epochs"),
    ],
)
def test_departures_omit_entry_under_published_parameters(name, published_params, expected_text):
    assert expected_text in " ".join(BUILTIN_COMPONENTS[name]().departures())
    assert expected_text not in " ".join(BUILTIN_COMPONENTS[name](**published_params).departures())


@pytest.mark.parametrize("name", ["knn", "random_forest", "extra_trees", "adaboost", "lightgbm"])
def test_describe_size_matches_library_default(name):
    classifier = BUILTIN_COMPONENTS[name]()
    size = classifier.build(0).get_params()[classifier.size_parameter]
    assert str(size) in classifier.describe(MIXED_SHAPE).split()

import warnings

import numpy as np
import pytest
from scipy.sparse import issparse
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import bench
import bench_plugins

CLASSIFIERS = {
    cls.name: cls
    for cls in bench_plugins.bench_components()
    if issubclass(cls, bench.Classifier) and cls.name not in ("column_score", "tabicl")
}
FAST_PARAMS = {
    "catboost": {"iterations": 30},
    "mlp": {"max_iter": 60, "learning_rate_init": 0.01},
    **{name: {"n_estimators": 20} for name in CLASSIFIERS if "gradient" in name},
    **{name: {"n_estimators": 20} for name in ("random_forest", "extra_trees", "adaboost")},
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def make_dataset(class_count=2):
    rng = np.random.default_rng(0)
    y = np.arange(240) % class_count
    return rng.normal(size=(240, 5)) + np.outer(y - y.mean(), [1.5, 1, 0, 0, 0]), y


def build_estimator(name, seed=0, **params):
    classifier = CLASSIFIERS[name](**{**FAST_PARAMS.get(name, {}), **params})
    classifier.check()
    return classifier.build(seed)


def predict_scores(estimator, X):
    return (getattr(estimator, "predict_proba", None) or estimator.decision_function)(X)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier_learns_deterministically_without_output_or_files(
    name, class_count, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    X, y = make_dataset(class_count)
    estimator = build_estimator(name).fit(X[:160], y[:160])
    y_pred = estimator.predict(X[160:])
    assert y_pred.shape == (80,)
    assert (y_pred == y[160:]).mean() > 1 / class_count + 0.15
    if CLASSIFIERS[name].predicts_most_probable:
        assert np.array_equal(y_pred, estimator.predict_proba(X[160:]).argmax(axis=1))
    assert np.array_equal(
        predict_scores(estimator, X), predict_scores(build_estimator(name).fit(X[:160], y[:160]), X)
    )
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in ("random_forest", "stochastic_gradient_boosting", "catboost")),
        ("autoencoder", {}),
        ("xgboost", {"subsample": 0.5}),
        ("lightgbm", {"subsample": 0.5}),
    ],
)
def test_classifier_different_seed_changes_scores(name, params):
    X, y = make_dataset()
    first_scores, second_scores = (
        predict_scores(build_estimator(name, seed, **params).fit(X, y), X) for seed in (0, 1)
    )
    assert not np.allclose(first_scores, second_scores)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost", "mlp", "autoencoder"])
def test_classifier_sample_weights_shift_predictions(name):
    X = np.random.default_rng(0).normal(size=(240, 5))
    y = np.arange(240) % 2
    estimator = build_estimator(name).fit(X, y, sample_weight=np.where(y, 1.9, 0.1))
    X_test = np.random.default_rng(1).normal(size=(200, 5))
    assert estimator.predict(X_test).mean() > 0.65


@pytest.mark.parametrize(
    ("name", "params", "expected_message"),
    [
        ("random_forest", {"n_estimater": 5}, "'n_estimators'"),
        ("lightgbm", {"num_leafs": 5}, "Did you mean"),
        ("catboost", {"dept": 5}, "'depth'"),
        ("xgboost", {"class_weight": "balanced"}, "no parameter"),
        ("knn", {"n_neighbors": 0}, "range"),
        ("xgboost", {"subsample": 2}, "subsample=2"),
        ("xgboost", {"n_estimators": 0}, "above 0"),
        ("lightgbm", {"num_leaves": 1}, "num_leaves=1"),
        ("catboost", {"depth": 40}, "depth=40"),
        ("logistic", {"C": 0}, "above 0, not 0"),
        ("logistic", {"C": "high"}, "above 0, not 'high'"),
        ("logistic", {"alpha": -1}, "0 or above, not -1"),
        ("logistic", {"alpha": np.inf}, "finite"),
        ("logistic", {"C": 2, "alpha": 2}, "keep one"),
        ("logistic", {"penalty": "l1"}, "l1_ratio"),
        ("lightgbm", {"min_data": 5, "min_child_samples": 3}, "one parameter"),
        ("svm", {"probability": True}, "recalibrate"),
        ("mlp", {"early_stopping": True}, "both sides"),
        ("gradient_boosting", {"n_iter_no_change": 3}, "both sides"),
        ("xgboost", {"early_stopping_rounds": 3}, "both sides"),
        ("lightgbm", {"n_iter_no_change": 3}, "both sides"),
        ("catboost", {"eval_fraction": 0.2}, "both sides"),
        ("autoencoder", {"pretrain_share": 1}, "fine_tune_on"),
    ],
)
def test_classifier_check_invalid_parameter_reports_key(name, params, expected_message):
    with pytest.raises(bench.InputError, match=expected_message) as exception_info:
        CLASSIFIERS[name](**params).check()
    assert exception_info.value.key == (list(params)[-1],)


@pytest.mark.parametrize(
    ("name", "alias_params", "canonical_params"),
    [
        ("xgboost", {"eta": 0.02}, {"learning_rate": 0.02}),
        ("lightgbm", {"min_data": 3}, {"min_child_samples": 3}),
        ("lightgbm", {"bagging_fraction": 0.5, "seed": 7}, {"subsample": 0.5, "random_state": 7}),
        ("lightgbm", {"num_iterations": 7}, {"n_estimators": 7}),
        ("catboost", {"random_seed": 7}, {"random_state": 7}),
    ],
)
def test_classifier_alias_matches_canonical_parameter(name, alias_params, canonical_params):
    X, y = make_dataset()
    alias_scores, canonical_scores, default_scores = (
        predict_scores(build_estimator(name, **params).fit(X, y), X)
        for params in (alias_params, canonical_params, {})
    )
    assert np.array_equal(alias_scores, canonical_scores)
    assert not np.allclose(alias_scores, default_scores)


@pytest.mark.parametrize(
    ("params", "penalty"),
    [({}, 1), ({"C": 0.1}, 10), ({"alpha": 10}, 10), ({"C": np.inf}, 0), ({"alpha": 0}, 0)],
)
def test_logistic_coefficients_minimize_penalized_loss(params, penalty):
    X, y = make_dataset()
    estimator = build_estimator("logistic", tol=1e-10, **params).fit(X, y)
    log_likelihood_gradient = (y - estimator.predict_proba(X)[:, 1]) @ X
    assert log_likelihood_gradient == pytest.approx(penalty * estimator.coef_[0], abs=1e-3)


def test_logistic_check_lasso_with_lbfgs_raises():
    with pytest.raises(bench.InputError, match="lbfgs"):
        CLASSIFIERS["logistic"](l1_ratio=1, solver="lbfgs").check()


@pytest.mark.parametrize("replacement", [None, dict])
def test_lightgbm_aliases_changed_private_api_raises(replacement, monkeypatch):
    from lightgbm.basic import _ConfigAliases

    from bench_plugins.classifiers._lightgbm import load_aliases

    monkeypatch.delattr(_ConfigAliases, "_get_all_param_aliases")
    if replacement:
        monkeypatch.setattr(_ConfigAliases, "_get_all_param_aliases", replacement, raising=False)
    load_aliases.cache_clear()
    with pytest.raises(RuntimeError, match="parameter aliases of LightGBM"):
        load_aliases()


def test_boosting_libraries_default_to_one_thread():
    assert build_estimator("xgboost").n_jobs == build_estimator("lightgbm").n_jobs == 1
    assert build_estimator("catboost").get_params()["thread_count"] == 1


def test_svm_has_no_predict_proba():
    assert not hasattr(build_estimator("svm").fit(*make_dataset()), "predict_proba")


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(("kernel", "is_sparse"), [("rbf", True), ("linear", False)])
def test_svm_on_one_hot_columns_matches_dense_fit(class_count, kernel, is_sparse):
    rng = np.random.default_rng(0)
    numbers, y = make_dataset(class_count)
    X = np.hstack([numbers, np.eye(60)[rng.integers(60, size=len(y))]])
    weights = rng.choice([0, 0.5, 1, 2], size=180)
    actual = build_estimator("svm", kernel=kernel).fit(X[:180], y[:180], weights)
    expected = SVC(kernel=kernel).fit(X[:180], y[:180], weights)
    assert issparse(actual.support_vectors_) == is_sparse
    assert predict_scores(actual, X[180:]) == pytest.approx(predict_scores(expected, X[180:]))
    assert actual.predict(X[180:]).tolist() == expected.predict(X[180:]).tolist()


def compute_noisy_label_auc(name, training_row_count):
    X, y = make_classification(2000, 8, n_clusters_per_class=1, flip_y=0.3, random_state=0)
    estimator = build_estimator(name).fit(X[:training_row_count], y[:training_row_count])
    return roc_auc_score(
        y[training_row_count:], estimator.predict_proba(X[training_row_count:])[:, 1]
    )


def test_autoencoder_noisy_labels_does_not_overfit():
    assert (
        compute_noisy_label_auc("autoencoder", 300)
        > compute_noisy_label_auc("logistic", 300) - 0.05
    )


def test_autoencoder_small_dataset_is_not_over_regularized():
    X, y = make_dataset()
    assert np.ptp(build_estimator("autoencoder").fit(X[:30], y[:30]).predict_proba(X)[:, 1]) > 0.5


def test_autoencoder_different_fold_size_does_not_recompile(caplog):
    import jax

    X, y = make_dataset()
    build_estimator("autoencoder").fit(X, y).predict(X)
    with jax.log_compiles():
        build_estimator("autoencoder", updates=70).fit(X[:201], y[:201]).predict(X[201:])
    assert "Compiling" not in caplog.text


def test_autoencoder_fine_tuning_rows_include_every_class():
    from bench_plugins.classifiers._autoencoder_training import select_pretraining_rows

    class_codes = np.repeat([0, 1, 2], [100, 5, 1])
    is_pretraining_row = select_pretraining_rows(class_codes, 0.5, np.random.default_rng(0))
    assert np.bincount(class_codes[~is_pretraining_row]).tolist() == [50, 3, 1]


def make_ordinal_dataset(row_count=500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 4))
    return X, np.digitize(X @ [1, -0.5, 0, 2] + rng.logistic(size=row_count), [-2, 0, 0.5, 3])


def fit_ordinal_logistic(X, y, weights=None, **params):
    """Fit `ordinal_logistic`, raising any warning, such as non-convergence, as an error."""
    with warnings.catch_warnings(action="error"):
        return build_estimator("ordinal_logistic", **params).fit(X, y, sample_weight=weights)


def test_ordinal_logistic_matches_statsmodels():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    X, y = make_ordinal_dataset()
    reference_fit = OrderedModel(y, X, distr="logit").fit(method="bfgs", gtol=1e-7, disp=False)
    estimator = fit_ordinal_logistic(X, y)
    assert estimator.coef_ == pytest.approx(reference_fit.params[:4], abs=1e-3)
    expected_thresholds = reference_fit.model.transform_threshold_params(reference_fit.params)[1:-1]
    assert estimator.thresholds_ == pytest.approx(expected_thresholds, abs=1e-3)
    assert estimator.predict_proba(X) == pytest.approx(reference_fit.predict(X), abs=1e-4)


def test_ordinal_logistic_integer_weights_match_repeated_rows():
    X, y = make_ordinal_dataset()
    repeat_counts = np.random.default_rng(1).integers(0, 4, len(y))
    repeated_fit = fit_ordinal_logistic(X.repeat(repeat_counts, axis=0), y.repeat(repeat_counts))
    assert fit_ordinal_logistic(X, y, repeat_counts).coef_ == pytest.approx(repeated_fit.coef_)


def test_ordinal_logistic_invariant_to_scale_and_redundant_columns():
    X, y = make_ordinal_dataset()
    indicator = X[:, 2] > 0
    X_full_rank = np.c_[X, indicator]
    X_ill_conditioned = np.c_[
        X * [1e6, 1e-4, 1, 1] + 1e3, indicator, ~indicator, np.full(len(y), 0.1)
    ]
    expected = fit_ordinal_logistic(X_full_rank, y).predict_proba(X_full_rank)
    assert fit_ordinal_logistic(X_ill_conditioned, y).predict_proba(
        X_ill_conditioned
    ) == pytest.approx(expected, abs=1e-6)


def test_ordinal_logistic_binary_penalized_matches_logistic_regression():
    X, y = make_ordinal_dataset()
    X = np.c_[X, X[:, 2] > 1, X[:, 2] <= 1, 3 * X[:, 0]]
    y = y > 1
    expected = build_estimator("logistic", C=0.1, tol=1e-10).fit(X, y).coef_[0]
    assert fit_ordinal_logistic(X, y, alpha=10).coef_ == pytest.approx(expected, abs=1e-4)


def test_ordinal_logistic_non_convergence_warns():
    X, y = make_ordinal_dataset()
    with pytest.warns(UserWarning, match="raise max_iter"):
        build_estimator("ordinal_logistic", max_iter=1).fit(X, y)
    y_separable = np.digitize(X[:, 0], [-1, 1])
    with pytest.warns(UserWarning, match="separate"):
        assert np.array_equal(
            build_estimator("ordinal_logistic").fit(X, y_separable).predict(X), y_separable
        )

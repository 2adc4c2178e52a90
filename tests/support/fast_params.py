"""Parameters under which each slow built-in component fits in milliseconds."""

FAST_PARAMS = {
    "sdv_ctgan": {"epochs": 1},
    **dict.fromkeys(["ctgan", "ctgan_fast", "tgan", "diffusion"], {"updates": 3}),  # noqa: RUF024
    **dict.fromkeys(  # noqa: RUF024
        ["random_forest", "extra_trees", "adaboost", "xgboost", "lightgbm"], {"n_estimators": 3}
    ),
    "gradient_boosting": {"n_estimators": 3},
    "stochastic_gradient_boosting": {"n_estimators": 3},
    "catboost": {"iterations": 3},
    "mlp": {"max_iter": 2},
    "distil": {"rows": 50, "teacher": "logistic"},
    "ensemble": {"trees": 3},
}

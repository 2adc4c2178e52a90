"""XGBoost, LightGBM and CatBoost: single-threaded, without logging or output files."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, override

import bench
from bench_plugins.classifiers._params import EARLY_STOPPING_REASON, validate_by_trial_fit


class _Booster(bench.LibraryClassifier):
    predicts_most_probable = True
    takes_missing = True
    default_descriptions = {"n_estimators": "100 trees"}
    trial_skipped_parameters: ClassVar[tuple[str, ...]]

    def check(self) -> None:
        super().check()
        aliases = self.get_aliases() if self.model_extra else {}
        for name, value in self:
            # XGBoost would silently fit no trees.
            if aliases.get(name, name) == "n_estimators" and (type(value) is not int or value < 1):
                message = f"{self.name}'s {name} must be a whole number above 0, not {value!r}."
                raise bench.InputError(message, key=(name,))
        validate_by_trial_fit(self, "n_estimators", self.trial_skipped_parameters)


class _TruncatableBooster(_Booster):
    """A booster whose estimator can predict from its first `round_limit` rounds."""

    size_parameter = "n_estimators"

    @override
    def cut_down(self, fitted: Any) -> Any:
        truncated = copy.copy(fitted)
        truncated.round_limit = self.get_size()
        return truncated


class XGBoost(_TruncatableBooster):
    """XGBoost with 100 trees."""

    name = "xgboost"
    short_name = "XGBoost"
    title = "XGBoost"
    citation = (
        "Chen T, Guestrin C (2016). XGBoost: a scalable tree boosting system. "
        "Proceedings of KDD 2016, 785-794."
    )
    requires = ("xgboost", "sklearn")
    estimator = "bench_plugins.classifiers._xgboost.XGBClassifier"
    defaults = {"n_jobs": 1}
    unsupported_parameters = {"early_stopping_rounds": EARLY_STOPPING_REASON}
    trial_skipped_parameters = ("device", "monotone_constraints", "interaction_constraints")

    @override
    def get_aliases(self) -> Mapping[str, str]:
        return {
            "eta": "learning_rate",
            "min_split_loss": "gamma",
            "lambda": "reg_lambda",
            "alpha": "reg_alpha",
            "nthread": "n_jobs",
            "seed": "random_state",
        }

    @override
    def get_parameter_names(self) -> set[str]:
        dart_parameters = {"sample_type", "normalize_type", "rate_drop", "one_drop", "skip_drop"}
        return (
            super().get_parameter_names()
            | dart_parameters
            | {"updater", "feature_selector", "top_k"}
        )

    @override
    def get_size(self) -> int | None:
        # Dropout reweights earlier trees, and a linear booster has none.
        is_gbtree = self.get_settings().get("booster", "gbtree") == "gbtree"
        has_dropout = (
            not self.get_settings().keys().isdisjoint({"rate_drop", "one_drop", "skip_drop"})
        )
        return super().get_size() if is_gbtree and not has_dropout else None


class LightGBM(_TruncatableBooster):
    """LightGBM with 100 trees."""

    name = "lightgbm"
    short_name = "LightGBM"
    title = "LightGBM"
    citation = (
        "Ke G, Meng Q, Finley T, et al. (2017). LightGBM: a highly efficient gradient boosting "
        "decision tree. Advances in Neural Information Processing Systems 30, 3146-3154."
    )
    requires = ("lightgbm", "sklearn")
    estimator = "bench_plugins.classifiers._lightgbm.LGBMClassifier"
    defaults = {
        "n_jobs": 1,
        "verbosity": -1,
        # At 0, `subsample` is ignored.
        "subsample_freq": 1,
        # As `min_child_samples`. At 100, a small dataset gets no split on a native category.
        "min_data_per_group": 20,
        # Otherwise LightGBM selects a layout by timing, which can change floating-point sums.
        "deterministic": True,
        "force_col_wise": True,
    }
    unsupported_parameters = {
        "early_stopping_round": EARLY_STOPPING_REASON,
    }
    trial_skipped_parameters = (
        "device_type",
        "num_class",
        "monotone_constraints",
        "interaction_constraints",
    )

    @override
    def get_aliases(self) -> Mapping[str, str]:
        from bench_plugins.classifiers._lightgbm import load_aliases

        return load_aliases()

    @override
    def get_settings(self) -> dict[str, Any]:
        settings = super().get_settings()
        if settings.get("force_row_wise"):
            settings["force_col_wise"] = False
        return settings

    @override
    def get_size(self) -> int | None:
        # Dropout reweights earlier trees.
        return (
            super().get_size()
            if self.get_settings().get("boosting_type", "gbdt") == "gbdt"
            else None
        )


class CatBoost(_Booster):
    """CatBoost with 1,000 trees, which is slow: set `iterations` in a large sweep."""

    name = "catboost"
    short_name = "CatBoost"
    title = "CatBoost"
    citation = (
        "Prokhorenkova L, Gusev G, Vorobev A, Dorogush AV, Gulin A (2018). CatBoost: unbiased "
        "boosting with categorical features. Advances in Neural Information Processing Systems 31."
    )
    requires = ("catboost",)
    typical_seconds = 2.0
    estimator = "bench_plugins.classifiers._catboost.CatBoostClassifier"
    default_descriptions = {"n_estimators": "1,000 trees"}
    defaults = {"thread_count": 1, "allow_writing_files": False}
    unsupported_parameters = {
        **dict.fromkeys(
            ("od_wait", "od_type", "od_pval", "eval_fraction", "use_best_model"),
            EARLY_STOPPING_REASON,
        ),
    }
    trial_skipped_parameters = (
        "task_type",
        "devices",
        "classes_count",
        "monotone_constraints",
        "feature_weights",
    )

    @override
    def get_aliases(self) -> Mapping[str, str]:
        return {
            **dict.fromkeys(("iterations", "num_boost_round", "num_trees"), "n_estimators"),
            "random_seed": "random_state",
            "early_stopping_rounds": "od_wait",
        }

    @override
    def build(self, seed: int) -> Any:
        estimator = super().build(seed)
        # CatBoost rejects more than one of these parameters.
        if self.get_settings().keys().isdisjoint({"verbose", "silent", "logging_level"}):
            estimator.set_params(logging_level="Silent")
        return estimator

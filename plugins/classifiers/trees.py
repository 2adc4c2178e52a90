"""scikit-learn's decision tree and tree ensembles."""

import copy
from typing import Any, ClassVar, override

import bench
from bench_plugins.classifiers._params import EARLY_STOPPING_REASON


class _TreeClassifier(bench.LibraryClassifier):
    requires = ("sklearn",)
    predicts_most_probable = True
    takes_categories = False
    typical_seconds = 0.15


class _TreeEnsemble(_TreeClassifier):
    """An ensemble with sequential seeds, so that its first trees equal those of a smaller fit."""

    size_parameter = "n_estimators"
    default_descriptions = {"n_estimators": "100 trees"}
    per_tree_attributes: ClassVar[tuple[str, ...]] = ("estimators_",)

    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers import _sklearn_compat

        reference_estimator = super().build(seed)
        fast_class = getattr(_sklearn_compat, type(reference_estimator).__name__)
        return fast_class(**reference_estimator.get_params(deep=False))

    def cut_down(self, fitted: Any) -> Any:
        truncated = copy.copy(fitted)
        truncated.n_estimators = self.get_size()
        for name in self.per_tree_attributes:
            setattr(truncated, name, getattr(fitted, name)[: self.get_size()])
        return truncated


class _Forest(_TreeEnsemble):
    def departures(self) -> list[str]:
        return [
            "The class probabilities of the trees were averaged, as in scikit-learn, whereas the "
            "cited methods use a majority vote."
        ]


class DecisionTree(_TreeClassifier):
    """One decision tree (CART)."""

    name = "decision_tree"
    short_name = "Decision tree"
    title = "a decision tree"
    citation = (
        "Breiman L, Friedman JH, Olshen RA, Stone CJ (1984). Classification and Regression Trees. "
        "Wadsworth."
    )
    estimator = "sklearn.tree.DecisionTreeClassifier"
    default_descriptions = {"max_depth": "unlimited depth"}
    typical_seconds = 0.005

    @override
    def departures(self) -> list[str]:
        if "ccp_alpha" in self.get_explicit_setting_names():
            return []
        return ["Unlike in CART, the decision tree was not pruned."]


class RandomForest(_Forest):
    """A random forest of 100 trees."""

    name = "random_forest"
    short_name = "Random forest"
    title = "a random forest"
    citation = "Breiman L (2001). Random forests. Machine Learning 45, 5-32."
    estimator = "sklearn.ensemble.RandomForestClassifier"


class ExtraTrees(_Forest):
    """100 extremely randomised trees."""

    name = "extra_trees"
    short_name = "Extra trees"
    title = "extremely randomised trees"
    citation = (
        "Geurts P, Ernst D, Wehenkel L (2006). Extremely randomized trees. "
        "Machine Learning 63, 3-42."
    )
    estimator = "sklearn.ensemble.ExtraTreesClassifier"


class AdaBoost(_TreeEnsemble):
    """AdaBoost with 50 stumps."""

    name = "adaboost"
    short_name = "AdaBoost"
    title = "AdaBoost"
    citation = (
        "Freund Y, Schapire RE (1997). A decision-theoretic generalization of on-line learning and "
        "an application to boosting. Journal of Computer and System Sciences 55, 119-139.\n"
        "Zhu J, Zou H, Rosset S, Hastie T (2009). Multi-class AdaBoost. Statistics and Its "
        "Interface 2, 349-360."
    )
    estimator = "sklearn.ensemble.AdaBoostClassifier"
    default_descriptions = {"n_estimators": "50 rounds"}
    per_tree_attributes = ("estimators_", "estimator_weights_", "estimator_errors_")


class GradientBoosting(_TreeEnsemble):
    """Gradient boosting with 100 trees of depth 3."""

    name = "gradient_boosting"
    short_name = "Gradient boosting"
    title = "gradient boosting"
    citation = (
        "Friedman JH (2001). Greedy function approximation: a gradient boosting machine. "
        "Annals of Statistics 29, 1189-1232."
    )
    estimator = "sklearn.ensemble.GradientBoostingClassifier"
    default_descriptions = {"n_estimators": "100 trees", "max_depth": "a depth of 3"}
    unsupported_parameters = {"n_iter_no_change": EARLY_STOPPING_REASON}
    typical_seconds = 0.25


class StochasticGradientBoosting(GradientBoosting):
    """Gradient boosting in which each tree sees a random half of the rows."""

    name = "stochastic_gradient_boosting"
    short_name = "Stochastic boosting"
    title = "stochastic gradient boosting"
    citation = (
        "Friedman JH (2002). Stochastic gradient boosting. "
        "Computational Statistics & Data Analysis 38, 367-378."
    )
    defaults = {"subsample": 0.5}

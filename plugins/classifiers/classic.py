"""scikit-learn's classifiers that are not trees."""

import copy
import math
from numbers import Real
from typing import Any, override

import bench
from bench_plugins.classifiers._params import (
    EARLY_STOPPING_REASON,
    INTERNAL_SPLIT_REASON,
    validate_by_trial_fit,
)

_PENALTY_PARAMETERS = frozenset({"C", "alpha"})
_TOLERANCE = 1e-4
# scikit-learn's default stops visibly short of the maximum likelihood estimate.
_UNPENALIZED_TOLERANCE = 1e-8
_SCIPY_METRICS = {"euclidean": "sqeuclidean", "manhattan": "cityblock"}


class _NumericClassifier(bench.LibraryClassifier):
    requires = ("sklearn",)
    takes_categories = False


class NearestNeighbors(_NumericClassifier):
    """A vote among the five nearest rows."""

    name = "knn"
    short_name = "K-nearest neighbours"
    title = "k-nearest neighbours"
    citation = (
        "Cover T, Hart P (1967). Nearest neighbor pattern classification. "
        "IEEE Transactions on Information Theory 13, 21-27."
    )
    typical_seconds = 0.005
    predicts_most_probable = True
    estimator = "sklearn.neighbors.KNeighborsClassifier"
    size_parameter = "n_neighbors"
    default_descriptions = {"n_neighbors": "k = 5"}

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._neighbors import KNeighborsClassifier

        return KNeighborsClassifier(**super().build(seed).get_params(deep=False))

    @override
    def cut_down(self, fitted: Any) -> Any:
        if fitted.n_neighbors >= fitted.n_samples_fit_ // 2:
            # At this n_neighbors scikit-learn uses brute force, which breaks ties differently.
            return self.build(0).fit(*fitted.training_data_)
        return copy.copy(fitted).set_params(n_neighbors=self.get_size())

    @override
    def quick_risks(self, X: Any, y: Any, new: Any) -> Any:
        from bench_plugins.classifiers._fast_probabilities import predict_knn_probabilities

        settings = self.get_settings()
        metric = _SCIPY_METRICS.get(str(settings.get("metric", "euclidean")))
        if (
            type(self) is not NearestNeighbors
            or not metric
            or settings.keys() - {"n_neighbors", "metric"}
        ):
            return None
        return predict_knn_probabilities(X, y, new, settings.get("n_neighbors", 5), metric)


class SupportVectorMachine(_NumericClassifier):
    """A support vector machine with an RBF kernel. It gives decision scores, not probabilities."""

    name = "svm"
    short_name = "SVM"
    title = "a support vector machine"
    citation = "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20, 273-297."
    typical_seconds = 0.01
    estimator = "sklearn.svm.SVC"
    unsupported_parameters = {
        "probability": f"{INTERNAL_SPLIT_REASON} Set `recalibrate: true` in the suite instead."
    }

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._svm import SVC

        return SVC(**super().build(seed).get_params(deep=False))

    @override
    def describe(self, shape: bench.TableShape) -> str:
        kernel = self.get_settings().get("kernel", "rbf")
        kernel_names = {"rbf": "radial basis function", "poly": "polynomial"}
        return f"{self.title} with a {kernel_names.get(kernel, kernel)} kernel"


class Logistic(_NumericClassifier):
    """Logistic regression with a ridge penalty; multinomial for three or more classes."""

    name = "logistic"
    short_name = "Logistic regression"
    title = "logistic regression"
    typical_seconds = 0.01
    predicts_most_probable = True
    is_linear = True
    estimator = "sklearn.linear_model.LogisticRegression"
    defaults = {"max_iter": 5000}

    @override
    def check(self) -> None:
        if "penalty" in dict(self):
            raise bench.InputError(
                "scikit-learn has deprecated 'penalty'. Use `l1_ratio` (0 is ridge; 1 is the "
                "lasso, with `solver: saga`), or `C: .inf` for no penalty.",
                key=("penalty",),
            )
        self._validate_penalty()
        super().check()
        validate_by_trial_fit(self, "max_iter")

    def _validate_penalty(self) -> None:
        settings = self.get_settings()
        if settings.keys() >= _PENALTY_PARAMETERS:
            message = f"'C' and 'alpha' both set the penalty of {self.name}; keep one."
            raise bench.InputError(message, key=("alpha",))
        for name in _PENALTY_PARAMETERS & settings.keys():
            if not (isinstance(settings[name], Real) and self._get_inverse_penalty() > 0):
                expected = "a number above 0" if name == "C" else "a finite number, 0 or above"
                message = f"{self.name}'s {name!r} must be {expected}, not {settings[name]!r}."
                raise bench.InputError(message, key=(name,))

    def _get_inverse_penalty(self) -> float:
        """Return C, which a suite may also give as `alpha` = 1 / C."""
        settings = self.get_settings()
        if "alpha" in settings:
            return 1 / settings["alpha"] if settings["alpha"] else math.inf
        return settings.get("C", 1.0)

    def _get_default_tolerance(self) -> float:
        return _UNPENALIZED_TOLERANCE if self._get_inverse_penalty() == math.inf else _TOLERANCE

    @override
    def get_parameter_names(self) -> set[str]:
        return super().get_parameter_names() | _PENALTY_PARAMETERS

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._logistic import build_logistic_regression

        params = {"random_state": seed, "tol": self._get_default_tolerance()} | {
            name: value
            for name, value in self.get_settings().items()
            if name not in _PENALTY_PARAMETERS
        }
        return build_logistic_regression(self._get_inverse_penalty(), **params)

    @override
    def quick_risks(self, X: Any, y: Any, new: Any) -> Any:
        from bench_plugins.classifiers._fast_probabilities import predict_logistic_probabilities

        settings = self.get_settings()
        has_other_settings = settings.keys() - {*_PENALTY_PARAMETERS, "max_iter"}
        if type(self) is not Logistic or y.max() > 1 or has_other_settings:
            return None
        return predict_logistic_probabilities(
            X,
            y,
            new,
            self._get_inverse_penalty(),
            settings["max_iter"],
            self._get_default_tolerance(),
        )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        settings = self.get_settings()
        penalty = {0: "ridge", 1: "lasso"}.get(settings.get("l1_ratio") or 0, "elastic-net")
        is_unpenalized = self._get_inverse_penalty() == math.inf
        penalty_phrase = "unpenalised" if is_unpenalized else f"{penalty}-penalised"
        return (
            f"{penalty_phrase} multinomial {self.title}"
            if shape.classes > 2
            else f"{penalty_phrase} {self.title}"
        )

    @override
    def departures(self) -> list[str]:
        if _PENALTY_PARAMETERS & self.get_explicit_setting_names():
            return []
        return ["The penalty in logistic regression had scikit-learn's default strength (C = 1)."]


class MultilayerPerceptron(_NumericClassifier):
    """A neural network with one hidden layer of 100 units."""

    name = "mlp"
    short_name = "Neural network"
    title = "a multilayer perceptron"
    citation = (
        "Rumelhart DE, Hinton GE, Williams RJ (1986). Learning representations by "
        "back-propagating errors. Nature 323, 533-536."
    )
    typical_seconds = 0.5
    predicts_most_probable = True
    estimator = "sklearn.neural_network.MLPClassifier"
    # 200 epochs underfit a small dataset, so any added rows would appear to help.
    defaults = {"max_iter": 1000}
    default_descriptions = {"hidden_layer_sizes": "one hidden layer of 100 units"}
    unsupported_parameters = {"early_stopping": EARLY_STOPPING_REASON}

    @override
    def departures(self) -> list[str]:
        if "max_iter" in self.get_explicit_setting_names():
            return []
        return [
            f"The multilayer perceptron was trained for up to {self.defaults['max_iter']:,} "
            "epochs, instead of scikit-learn's default of 200."
        ]

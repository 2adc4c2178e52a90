"""Adapters for scikit-learn style classes and instances."""

import copy
import sys
from collections.abc import Sequence
from typing import Any

from bench.components.base import Component
from bench.components.class_parameters import encode_class_parameters
from bench.components.classifier import Classifier
from bench.components.library_classifier import (
    build_params,
    construct_instance,
    find_column_parameter,
    get_constructor_parameters,
    validate_parameter_names,
    validate_parameter_values,
)
from bench.errors import InputError
from bench.tracking import is_third_party_path, record_third_party_code


class EstimatorAdapter(Component):
    """The base class of components that wrap a third-party class or instance."""

    source: Any
    """A class, or an unfitted estimator to clone."""
    params: dict[str, Any]

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        if contains_external_code(self.source) or contains_external_code(self.params):
            record_third_party_code()

    def get_settings(self) -> dict[str, Any]:
        """Return `params`, merged over the parameters of `source` if that is an instance."""
        if isinstance(self.source, type) or not hasattr(self.source, "get_params"):
            return self.params
        return {**self.source.get_params(deep=False), **self.params}

    def get_explicit_setting_names(self) -> set[str]:
        """Return the names in `params`."""
        return set(self.params)

    def get_display_name(self) -> str:
        """Return the name of the wrapped class."""
        return get_source_class(self.source).__name__

    def get_libraries(self) -> list[str]:
        """Return the package of the wrapped class, then those of the nested components."""
        package = get_source_class(self.source).__module__.partition(".")[0]
        return list(dict.fromkeys([package, *super().get_libraries()]))

    def validate_source(self, *required_methods: str) -> None:
        """Raise `InputError` if `source` lacks one of `required_methods` or rejects `params`."""
        name = self.get_display_name()
        if missing_methods := [
            method for method in required_methods if not hasattr(self.source, method)
        ]:
            raise InputError(f"{name} has no {missing_methods[0]}() method.")
        known_names = set(get_constructor_parameters(get_source_class(self.source)))
        if not isinstance(self.source, type) and hasattr(self.source, "get_params"):
            known_names |= set(self.source.get_params())
        validate_parameter_names(self.params, known_names, name)
        validate_parameter_values(lambda: self.build_instance(0), self.params)

    def build_instance(self, seed: int, **overrides: Any) -> Any:
        """Return a new instance, with `seed` for each `random_state` that is not set."""
        params = self.params | overrides
        if isinstance(self.source, type):
            return construct_instance(self.source, params, seed)
        if not hasattr(self.source, "get_params"):
            return copy.deepcopy(self.source)
        from sklearn.base import clone

        estimator = clone(self.source)
        seed_params = {
            name: seed
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        return estimator.set_params(**seed_params | build_params(params, seed))


class NestedObjectAdapter(EstimatorAdapter):
    """An adapter for a class in another's parameters: an estimator, scaler, kernel or splitter."""

    def check(self) -> None:
        """Validate `params` against the wrapped class."""
        self.validate_source()

    def build(self, seed: int) -> Any:
        """Return a new instance of the wrapped class."""
        return self.build_instance(seed)


class ClassifierAdapter(EstimatorAdapter, Classifier):
    """An adapter for a third-party classifier."""

    def check(self) -> None:
        """Raise `InputError` unless `source` is a classifier that accepts `params`."""
        self.validate_source("fit", "predict")
        from sklearn.base import BaseEstimator, is_regressor

        estimator = self.build(0)
        if isinstance(estimator, BaseEstimator) and is_regressor(estimator):
            raise InputError(
                f"{get_source_class(self.source).__name__} is a regressor, not a classifier."
            )

    def build(self, seed: int) -> Any:
        """Return an unfitted instance of the wrapped class."""
        return self.build_instance(seed)

    def build_for_classes(self, seed: int, classes: Sequence[str], ordered: bool) -> Any:
        """Return an unfitted estimator with the class labels in its parameters encoded."""
        return encode_class_parameters(
            super().build_for_classes(seed, classes, ordered), classes, ordered
        )

    def find_column_parameter(self) -> str:
        """Return a parameter of the estimator that refers to input columns, or ""."""
        return find_column_parameter(self.build(0))


def contains_external_code(value: Any) -> bool:
    """Return whether `value` contains code that no installed library's version covers."""
    if value is None or isinstance(value, str | int | float | Component):
        return False
    if isinstance(value, dict | list | tuple):
        return any(
            map(contains_external_code, value.values() if isinstance(value, dict) else value)
        )
    path = getattr(sys.modules.get(getattr(value, "__module__", "")), "__file__", None)
    if path is None or is_third_party_path(path):
        return True
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    return is_estimator and contains_external_code(value.get_params())


def get_source_class(source: Any) -> type:
    """Return `source` if it is a class, else its type."""
    return source if isinstance(source, type) else type(source)


def get_source_name(source: Any) -> str:
    """Return a component's registered name, or the name of a third-party class."""
    is_adapter = isinstance(source, EstimatorAdapter)
    cls = get_source_class(source.source if is_adapter else source)
    return getattr(cls, "name", cls.__name__) if issubclass(cls, Component) else cls.__name__

"""Classifiers that wrap a library's estimator class and accept its parameters."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

from pydantic import ConfigDict

from bench.components.base import Component, TableShape
from bench.components.class_parameters import encode_class_parameters
from bench.components.classifier import Classifier
from bench.components.constraints import MONOTONE_PARAMETERS
from bench.components.imports import get_signature_parameters, import_dotted_name
from bench.errors import InputError, format_suggestion

# scikit-learn requires a name for each item of these lists; a suite may omit the names.
_NAMED_LIST_PARAMETERS = ("steps", "estimators", "transformer_list")
_COLUMN_PARAMETERS = (
    "categorical_features",
    "categorical_feature",
    "categorical_column",
    "cat_features",
    "transformers",
    "interaction_cst",
    "interaction_constraints",
    "feature_weights",
    *MONOTONE_PARAMETERS,
)


class LibraryClassifier(Classifier):
    """A classifier that validates a suite's `params` and passes them to the class `estimator`."""

    model_config = ConfigDict(extra="allow")

    estimator: ClassVar[str]
    """A dotted name, imported only when it is needed."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Parameters that replace the library's defaults. A suite's `params` override them."""
    unsupported_parameters: ClassVar[Mapping[str, str]] = {}
    """Parameters that must not be enabled, each with the reason."""
    default_descriptions: ClassVar[Mapping[str, str]] = {}
    """Descriptions of the defaults to report, by parameter: {"n_estimators": "100 trees"}."""

    def describe(self, shape: TableShape) -> str:
        """Return the title, followed by the `default_descriptions` that are in effect."""
        # The methods paragraph lists the explicit settings separately.
        descriptions = [
            description
            for name, description in self.default_descriptions.items()
            if name not in self.get_explicit_setting_names()
        ]
        return super().describe(shape) + (
            f" with {' and '.join(descriptions)}" if descriptions else ""
        )

    def get_aliases(self) -> Mapping[str, str]:
        """Return the canonical name of each of the library's parameter aliases."""
        return {}

    def get_settings(self) -> dict[str, Any]:
        """Return `defaults`, overridden by the suite's parameters."""
        return {**self.defaults, **self._get_explicit_settings()}

    def get_explicit_setting_names(self) -> set[str]:
        """Return the canonical names of the parameters that the suite set."""
        return set(self._get_explicit_settings())

    def _get_explicit_settings(self) -> dict[str, Any]:
        # Use canonical names: given two aliases, a library may prefer the default to the user's.
        aliases = self.get_aliases() if self.model_extra else {}
        return {aliases.get(name, name): value for name, value in self}

    def get_parameter_names(self) -> set[str]:
        """Return every accepted parameter name, aliases included."""
        return {
            *get_constructor_parameters(import_dotted_name(self.estimator)),
            *self.get_aliases(),
        }

    def check(self) -> None:
        """Raise `InputError` for an unknown, duplicated, unsupported or invalid parameter."""
        if not self.model_extra:
            return
        validate_parameter_names(self.model_extra, self.get_parameter_names(), self.name)
        aliases = self.get_aliases()
        names_by_canonical_name: dict[str, str] = {}
        for name, value in self.model_extra.items():
            canonical_name = aliases.get(name, name)
            if (first_name := names_by_canonical_name.setdefault(canonical_name, name)) != name:
                message = f"{first_name!r} and {name!r} are one parameter of {self.name}; keep one."
                raise InputError(message, key=(name,))
            if value and canonical_name in self.unsupported_parameters:
                reason = self.unsupported_parameters[canonical_name]
                message = f"{self.name} cannot take {name!r}: {reason}"
                raise InputError(message, key=(name,))
        validate_parameter_values(lambda: self.build(0), self.model_extra)

    def build(self, seed: int) -> Any:
        """Return an unfitted instance of `estimator`."""
        return construct_instance(import_dotted_name(self.estimator), self.get_settings(), seed)

    def build_for_classes(self, seed: int, classes: Sequence[str], ordered: bool) -> Any:
        """Return an unfitted estimator with the class labels in its parameters encoded."""
        return encode_class_parameters(
            super().build_for_classes(seed, classes, ordered), classes, ordered
        )

    def find_column_parameter(self) -> str:
        """Return a parameter of the estimator that refers to input columns, or ""."""
        return find_column_parameter(self.build(0)) if self.model_extra else ""


def find_column_parameter(estimator: Any) -> str:
    """Return the first parameter of `estimator` that refers to input columns, or "".

    One-hot encoding shifts the columns, so a user's index would refer to a different feature.
    """
    for path, value in estimator.get_params().items() if hasattr(estimator, "get_params") else ():
        name = path.rpartition("__")[2]
        is_automatic = value is None or (isinstance(value, str) and value in ("auto", "from_dtype"))
        is_remapped = path in MONOTONE_PARAMETERS and not isinstance(value, str)
        if name in _COLUMN_PARAMETERS and not is_automatic and not is_remapped:
            return name
    return ""


@lru_cache(maxsize=64)
def get_constructor_parameters(cls: type) -> frozenset[str]:
    """Return the named parameters of `cls`, and of its bases if it forwards `**kwargs`."""
    names: set[str] = set()
    for base in cls.__mro__[:-1]:
        if "__init__" in vars(base):
            parameters = list(get_signature_parameters(vars(base)["__init__"]).values())[1:]
            names |= {
                parameter.name
                for parameter in parameters
                if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            }
            if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
                break
    return frozenset(names)


def construct_instance(cls: type, params: Mapping[str, Any], seed: int) -> Any:
    """Instantiate `cls` with `params`, building nested components with the same `seed`."""
    seed_params = (
        {"random_state": seed} if "random_state" in get_constructor_parameters(cls) else {}
    )
    constructor_params = build_params(params, seed)
    nested_params = {name: constructor_params.pop(name) for name in params if "__" in name}
    instance = cls(**{**seed_params, **constructor_params})
    return instance.set_params(**nested_params) if nested_params else instance


def build_params(params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Return `params` with each nested component replaced by its estimator."""
    built_values = {name: _build_value(value, seed) for name, value in params.items()}
    for name in _NAMED_LIST_PARAMETERS:
        if isinstance(params.get(name), list):
            built_values[name] = _assign_step_names(params[name], built_values[name])
    return built_values


def _build_value(value: Any, seed: int) -> Any:
    if isinstance(value, Component) and hasattr(value, "build"):
        return value.build(seed)
    if type(value) is dict:
        return {key: _build_value(item, seed) for key, item in value.items()}
    if type(value) in (list, tuple):
        items = [_build_value(item, seed) for item in value]
        # YAML has no tuples, and scikit-learn wants one for `[name, estimator]`.
        is_named_estimator = (
            len(value) > 1 and isinstance(value[0], str) and isinstance(value[1], Component)
        )
        return tuple(items) if is_named_estimator else type(value)(items)
    return value


def _assign_step_names(entries: list[Any], estimators: list[Any]) -> list[Any]:
    """Pair each unnamed estimator with a name derived from its class, as `make_pipeline` does."""
    names = [type(estimator).__name__.lower() for estimator in estimators]
    return [
        (f"{name}-{names[: index + 1].count(name)}" if names.count(name) > 1 else name, estimator)
        if isinstance(entry, Component)
        else estimator
        for index, (name, entry, estimator) in enumerate(
            zip(names, entries, estimators, strict=True)
        )
    ]


def validate_parameter_names(
    params: Mapping[str, Any], known_names: set[str], component_name: str
) -> None:
    """Raise `InputError` for the first key of `params` that is not in `known_names`."""
    for name in params:
        # The estimator itself validates nested parameters, such as `estimator__C`.
        if name not in known_names and "__" not in name:
            accepted_names = ", ".join(sorted(known_names)) or "none"
            hint = format_suggestion(name, known_names) or f" It takes: {accepted_names}."
            raise InputError(f"{component_name} has no parameter {name!r}.{hint}", key=(name,))


def validate_parameter_values(build_estimator: Any, params: Mapping[str, Any]) -> None:
    """Apply scikit-learn's parameter constraints once, before any fit would fail on them."""
    try:
        estimator = build_estimator()
        if hasattr(estimator, "_parameter_constraints"):
            # Constraints that name features can be validated only once the data is loaded.
            estimator.set_params(**{name: None for name in MONOTONE_PARAMETERS if name in params})
            estimator._validate_params()
    except (TypeError, ValueError, AttributeError) as error:
        invalid_names = tuple(name for name in params if repr(name) in str(error))
        raise InputError(str(error), key=invalid_names[:1]) from error

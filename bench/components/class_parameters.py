"""Conversion of class labels in estimator parameters to the class codes used for fitting."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench.components.base import NotApplicableError
from bench.errors import TaskError
from bench.text import format_list

_CLASS_MAPPING_PARAMETERS = ("class_weight", "class_weights")
_CLASS_SEQUENCE_PARAMETERS = (*_CLASS_MAPPING_PARAMETERS, "priors", "class_prior")
_BINARY_ONLY_PARAMETERS = ("scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction")


def encode_class_parameters(estimator: Any, classes: Sequence[str], ordered: bool) -> Any:
    """Replace class labels with codes in the parameters of `estimator`, nested ones included.

    Raises:
        NotApplicableError: A parameter requires binary or ordered classes.
    """
    if not hasattr(estimator, "get_params"):
        return estimator
    accepts_codes = ordered or len(classes) == 2
    updates: dict[str, Any] = {}
    for path, value in estimator.get_params().items():
        name = path.rpartition("__")[2]
        if name in _BINARY_ONLY_PARAMETERS and value not in (None, 1) and len(classes) > 2:
            raise NotApplicableError(f"{name} needs two classes")
        if (
            name in _CLASS_SEQUENCE_PARAMETERS
            and isinstance(value, list | tuple)
            and not accepts_codes
        ):
            raise NotApplicableError(f"{name} is a list, and these classes have no `order`")
        if name in _CLASS_MAPPING_PARAMETERS and isinstance(value, Mapping):
            codes = resolve_class_codes(name, list(value), classes, accepts_codes)
            weights = dict(zip(codes, value.values(), strict=True))
            updates[path] = {code: weights.get(code, 1) for code in range(len(classes))}
        if name == "pos_label" and value is not None:
            updates[path] = resolve_class_codes(name, [value], classes, accepts_codes)[0]
    return estimator.set_params(**updates) if updates else estimator


def resolve_class_codes(
    parameter: str, values: Sequence[Any], classes: Sequence[str], accepts_codes: bool = False
) -> list[int]:
    """Return the class code of each of `values`.

    Labels take precedence over codes, as they would if the library received the original target
    column. Integers are interpreted as codes only if `accepts_codes` is true.
    """
    codes_by_label = {label.casefold(): code for code, label in enumerate(classes)}
    if all(str(value).casefold() in codes_by_label for value in values):
        return [codes_by_label[str(value).casefold()] for value in values]
    if accepts_codes and all(type(value) is int and 0 <= value < len(classes) for value in values):
        return list(values)
    unknown_value = next(value for value in values if str(value).casefold() not in codes_by_label)
    raise TaskError(f"{parameter} names {unknown_value!r}; the classes are {format_list(classes)}")

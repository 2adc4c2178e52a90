"""An adapter for metric functions, such as those of scikit-learn."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bench.components.imports import get_signature_parameters
from bench.components.metric import Metric
from bench.errors import InputError

if TYPE_CHECKING:
    import numpy as np

# Substrings of the second parameter's name, as in scikit-learn. The first match applies.
_INPUT_KINDS_BY_KEYWORD = {
    "prob": "probabilities",
    "risk": "probabilities",
    "score": "scores",
    "pred": "labels",
}
# The logit of the true class in weak and in strong simulated predictions.
_TRIAL_SEPARATIONS = (0.3, 4.0)
_TRIAL_ROW_COUNT = 120


class FunctionMetric(Metric):
    """A metric that calls `function(y, predicted)`."""

    function: Callable[..., Any]
    input_kind: str
    is_maximized: bool

    @property
    def needs(self) -> str:  # type: ignore[override]
        """The kind of predictions that `function` accepts."""
        return self.input_kind

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        """Whether better predictions give a higher value."""
        return self.is_maximized

    def get_display_name(self) -> str:
        """Return the name of `function`."""
        return getattr(self.function, "__name__", type(self.function).__name__)

    def score(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """Return `function(y, predicted)`."""
        return self.function(y, predicted)


def build_function_metric(function: Callable[..., Any], name: str) -> Metric:
    """Wrap `function` as a metric.

    The name of its second parameter determines the input kind. Trial calls determine whether higher
    is better.
    """
    try:
        parameter_name = [*get_signature_parameters(function), "", ""][1].lower()
    except TypeError, ValueError:
        parameter_name = ""
    input_kind = next(
        (kind for keyword, kind in _INPUT_KINDS_BY_KEYWORD.items() if keyword in parameter_name),
        None,
    )
    if input_kind is None:
        raise InputError(
            f"{name} has an unknown input kind. Name its second argument `y_pred` for labels, "
            "`y_score` for scores or `y_proba` for probabilities. Or subclass bench.Metric."
        )
    return FunctionMetric(
        function=function,
        input_kind=input_kind,
        is_maximized=_detect_higher_is_better(function, input_kind, name),
    )


def _detect_higher_is_better(function: Callable[..., Any], input_kind: str, name: str) -> bool:
    """Compare the function's values on weak and on strong simulated predictions."""
    import numpy as np

    error_message = ""
    for class_count in (2, 3):
        y = np.arange(_TRIAL_ROW_COUNT) % class_count
        noise = np.random.default_rng(0).normal(size=(len(y), class_count))
        values = []
        try:
            for separation in _TRIAL_SEPARATIONS:
                probabilities = np.exp(noise + separation * np.eye(class_count)[y])
                probabilities /= probabilities.sum(axis=1, keepdims=True)
                trial_metric = FunctionMetric(
                    function=function, input_kind=input_kind, is_maximized=True
                )
                with warnings.catch_warnings(action="ignore"):
                    values.append(
                        trial_metric.compute_value(
                            y, probabilities.argmax(axis=1), probabilities, True
                        )
                    )
        except Exception as error:
            error_message = (
                error_message or f"fails on simulated predictions: {type(error).__name__}: {error}"
            )
            continue
        poor_value, good_value = values
        if good_value > poor_value or good_value < poor_value:
            return good_value > poor_value
        error_message = error_message or (
            "scores weak and strong predictions equally, so its direction is unknown. "
            "Subclass bench.Metric, and set `higher_is_better`."
        )
    raise InputError(f"{name} {error_message}")

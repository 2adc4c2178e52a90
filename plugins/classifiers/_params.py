"""Parameter validation for the built-in classifiers."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

import bench

INTERNAL_SPLIT_REASON = (
    "it holds out part of the training rows after augmentation, so near-copies of a patient would "
    "sit on both sides."
)
EARLY_STOPPING_REASON = (
    f"{INTERNAL_SPLIT_REASON} Put the number of rounds under `tune:`, which holds out real rows."
)


def validate_by_trial_fit(
    classifier: bench.LibraryClassifier,
    rounds_parameter: str,
    skipped_parameters: Collection[str] = (),
) -> None:
    """Fit one round on random data, for libraries that validate parameters only in `fit`.

    Lists and `skipped_parameters` depend on the real dataset or the worker, and are not checked.

    Raises:
        bench.InputError: The library rejects the parameters.
    """
    aliases = classifier.get_aliases() if classifier.model_extra else {}
    scalar_params = {
        name: min(value, 1)
        if aliases.get(name, name) == rounds_parameter and type(value) is int
        else value
        for name, value in classifier
        if isinstance(value, int | float | str)
        and aliases.get(name, name) not in skipped_parameters
    }

    def find_error(params: dict[str, Any]) -> str | None:
        trial_classifier = type(classifier)(**{rounds_parameter: 1, **params})
        # Some values are valid only for binary targets, and some only for multiclass targets.
        binary_error = _capture_fit_error(trial_classifier, class_count=2)
        return binary_error and _capture_fit_error(trial_classifier, class_count=3) and binary_error

    if scalar_params and (message := find_error(scalar_params)):
        for name in scalar_params:
            if not find_error(
                {
                    other_name: scalar_params[other_name]
                    for other_name in scalar_params
                    if other_name != name
                }
            ):
                value = dict(classifier)[name]
                raise bench.InputError(
                    f"{classifier.name} cannot use {name}={value!r}: {message}", key=(name,)
                )
        raise bench.InputError(f"{classifier.name} cannot use these parameters: {message}")


def _capture_fit_error(classifier: bench.Classifier, class_count: int) -> str | None:
    X = np.random.default_rng(0).normal(size=(120, 20))
    try:
        with warnings.catch_warnings(action="ignore"):
            classifier.build(0).fit(X, np.arange(len(X)) % class_count).predict_proba(X)
    except Exception as error:
        return " ".join(str(error).partition("Stack trace")[0].split()) or type(error).__name__
    return None

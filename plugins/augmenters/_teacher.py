"""The teacher of `distil`: its probabilities, and their calibration on held-out rows."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import bench

type Features = np.ndarray | pd.DataFrame

# On a larger table the true labels outweigh the teacher, which is therefore fitted on a sample.
MAX_TEACHER_ROW_COUNT = 5_000
# The sample has at least this many rows of each class that has them.
MIN_TEACHER_CLASS_ROW_COUNT = 500
# One of this many folds is held out.
CALIBRATION_FOLD_COUNT = 3
# Of the normal prior on the log slope, which keeps the slope of a small sample near 1.
PRIOR_STANDARD_DEVIATION = 0.5
MAX_LOG_SLOPE = 2.5
# Added before taking the logarithm, since a forest's probability can be 0.
PROBABILITY_OFFSET = 1e-4


def predict_soft_labels(
    build_teacher: Callable[[], Any],
    X: Features,
    y: np.ndarray,
    split: tuple[np.ndarray, np.ndarray] | None,
    seed: int,
) -> np.ndarray:
    """Return a teacher's probabilities for `X`, whose first `len(y)` rows are real.

    Args:
        build_teacher: Returns an unfitted estimator.
        X: The real rows, followed by the synthetic ones.
        y: The class codes of the real rows.
        split: Training and held-out indices for calibration, or None to skip calibration.
        seed: Selects the teacher's rows in a large table.
    """
    rng = np.random.default_rng(seed)

    def predict_rows(train_indices: np.ndarray, new_X: Features) -> np.ndarray:
        sample_indices = train_indices[_sample_teacher_rows(y[train_indices], rng)]
        probabilities = _predict_with_teacher(
            build_teacher(), X.take(sample_indices, axis=0), y[sample_indices], new_X
        )
        # Undo the oversampling of rare classes.
        probabilities *= np.bincount(y[train_indices]) / np.bincount(y[sample_indices])
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    if split is None:
        return predict_rows(np.arange(len(y)), X)
    train_indices, held_out_indices = split
    if len(train_indices) >= MAX_TEACHER_ROW_COUNT:
        # The held-out rows would not enlarge the teacher's sample, so one fit serves both purposes.
        probabilities = predict_rows(train_indices, X)
        held_out_probabilities = probabilities[held_out_indices]
    else:
        probabilities = predict_rows(np.arange(len(y)), X)
        held_out_probabilities = predict_rows(train_indices, X.take(held_out_indices, axis=0))
    slope = _fit_slope(y[held_out_indices], held_out_probabilities)
    bench.record(calibration_slope=round(slope, 1))
    return _calibrate_probabilities(probabilities, slope, y)


def _sample_teacher_rows(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the sorted indices of a stratified sample of about `MAX_TEACHER_ROW_COUNT` rows."""
    if len(y) <= MAX_TEACHER_ROW_COUNT:
        return np.arange(len(y))
    class_sizes = np.bincount(y)
    min_size = min(MIN_TEACHER_CLASS_ROW_COUNT, math.ceil(MAX_TEACHER_ROW_COUNT / len(class_sizes)))
    sample_sizes = np.maximum(class_sizes * MAX_TEACHER_ROW_COUNT // len(y), min_size)
    permutation = rng.permutation(len(y))
    class_samples = [
        permutation[y[permutation] == code][:size] for code, size in enumerate(sample_sizes)
    ]
    return np.sort(np.concatenate(class_samples))


def _predict_with_teacher(teacher: Any, X: Features, y: np.ndarray, new_X: Features) -> np.ndarray:
    """Fit `teacher` on `X` and `y`, and return its validated probabilities for `new_X`."""
    teacher.fit(X, y)
    probabilities = np.array(teacher.predict_proba(new_X), dtype=float)
    if (
        probabilities.shape != (len(new_X), y.max() + 1)
        or not (probabilities >= 0).all()
        or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)
    ):
        raise bench.TaskError(
            "the teacher must give each row one probability for each class: expected shape "
            f"({len(new_X)}, {y.max() + 1}) with non-negative rows that sum to 1, "
            f"got shape {probabilities.shape}"
        )
    return probabilities


def split_held_out_rows(
    y: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return training and held-out indices that each have every class, or None if impossible.

    No group is divided.
    """
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    group_count = len(np.unique(groups))
    if min(group_count, int(np.bincount(y).min())) < CALIBRATION_FOLD_COUNT:
        return None
    splitter = (StratifiedKFold if group_count == len(y) else StratifiedGroupKFold)(
        CALIBRATION_FOLD_COUNT, shuffle=True, random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):  # StratifiedKFold warns that it ignores groups.
        for split in splitter.split(y, y, groups):
            if all(len(np.unique(y[indices])) == y.max() + 1 for indices in split):
                return split
    return None


def _fit_slope(y: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the calibration slope of the held-out `probabilities` of class codes `y`.

    The slope is at least 1. A lower one is mostly noise in a small sample, where it would erase the
    ranking that the student must learn.
    """
    from scipy.optimize import minimize_scalar

    def compute_loss(log_slope: float) -> float:
        calibrated = _calibrate_probabilities(probabilities, np.exp(log_slope), y)
        log_likelihood = np.log(calibrated[np.arange(len(y)), y]).sum()
        return float(log_slope**2 / (2 * PRIOR_STANDARD_DEVIATION**2) - log_likelihood)

    result = minimize_scalar(compute_loss, bounds=(0, MAX_LOG_SLOPE), options={"xatol": 0.01})
    return float(np.exp(result.x))


def _calibrate_probabilities(probabilities: np.ndarray, slope: float, y: np.ndarray) -> np.ndarray:
    """Multiply the log probabilities by `slope`, and add an intercept for each class.

    The intercepts give the first `len(y)` rows the class frequencies of `y`.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    class_fractions = np.bincount(y) / len(y)
    logits = slope * np.log((probabilities + PROBABILITY_OFFSET) / class_fractions)

    def compute_loss(intercepts: np.ndarray) -> tuple[float, np.ndarray]:
        shifted_logits = logits[: len(y)] + intercepts
        log_totals = np.logaddexp.reduce(shifted_logits, axis=1, keepdims=True)
        gradient = np.exp(shifted_logits - log_totals).mean(axis=0) - class_fractions
        return log_totals.mean() - intercepts @ class_fractions, gradient

    intercepts = minimize(compute_loss, np.log(class_fractions), jac=True, method="L-BFGS-B").x
    return np.asarray(softmax(logits + intercepts, axis=1))

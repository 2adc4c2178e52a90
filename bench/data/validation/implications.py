"""Detection of conditions on one column, such as "is missing", that occur in one class only.

A nested outcome, a test that only cases received and a weight that all cases share have this form.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.data.validation.ranks import (
    MIN_HIGH_CARDINALITY_VALUES,
    RankedColumns,
    as_numbers,
    sample_columns,
)
from bench.data.validation.significance import compute_surprisal

# Coverage is the fraction of a class that satisfies a condition. The likelihood ratio divides it by
# that fraction in the other classes. Symptoms have high ratios too, so values need a higher one.
_MIN_VALUE_COVERAGE = 0.1
_MIN_VALUE_LIKELIHOOD_RATIO = 50
_MIN_VALUE_PURITY = 0.98
_MIN_MISSINGNESS_COVERAGE = 0.25
_MIN_MISSINGNESS_LIKELIHOOD_RATIO = 15
# The lowest grade of a strong risk factor may well have no event, and so imply the largest class.
_MIN_RULE_OUT_COVERAGE = 0.5
_MAX_EXPLANATORY_COLUMNS = 100
_FOLD_COUNT = 3


@dataclass(frozen=True)
class Implication:
    """A condition on a column that implies a class."""

    row_mask: np.ndarray
    """The rows that satisfy the condition."""
    class_index: int
    purity: float
    """The fraction of those rows that are in the class."""
    is_missingness: bool

    def compute_surprisal(self, class_probabilities: np.ndarray) -> float:
        """Return the surprisal of `purity`, given probabilities of shape (rows, classes)."""
        expected_purity = class_probabilities[self.row_mask, self.class_index].mean()
        return float(compute_surprisal(self.purity, expected_purity, int(self.row_mask.sum())))


def find_implication(column: pd.Series, y: np.ndarray, min_surprisal: float) -> Implication | None:
    """Return the most significant implication of `column`, preferring one of its missingness."""
    class_counts = np.bincount(y)
    conditions = _list_conditions(column, max(2, _MIN_VALUE_COVERAGE * class_counts.min()))
    if not conditions:
        return None

    row_masks, is_missingness = map(np.array, zip(*conditions, strict=True))
    counts = row_masks.astype(np.float32) @ np.eye(len(class_counts), dtype=np.float32)[y]
    row_counts = np.maximum(counts.sum(axis=1, keepdims=True, dtype=float), 1)
    is_missingness = is_missingness[:, None]
    coverage = counts / class_counts
    exception_counts = row_counts - counts
    # The ratio is a lower bound: it allows for one standard error of the exception count.
    max_exception_counts = exception_counts + np.sqrt(exception_counts) + 1
    likelihood_ratios = coverage * (len(y) - class_counts) / max_exception_counts
    min_value_coverage = np.full(len(class_counts), _MIN_VALUE_COVERAGE)
    if column.nunique() > 2:
        min_value_coverage[class_counts.argmax()] = _MIN_RULE_OUT_COVERAGE
    min_ratios = np.where(
        is_missingness, _MIN_MISSINGNESS_LIKELIHOOD_RATIO, _MIN_VALUE_LIKELIHOOD_RATIO
    )
    surprisals = compute_surprisal(counts / row_counts, class_counts / len(y), row_counts)
    is_implication = (
        (coverage >= np.where(is_missingness, _MIN_MISSINGNESS_COVERAGE, min_value_coverage))
        & ((exception_counts == 0) | (likelihood_ratios >= min_ratios))
        & (is_missingness | (counts >= _MIN_VALUE_PURITY * row_counts))
        & (surprisals > min_surprisal)
    )
    if not is_implication.any():
        return None
    index, class_index = max(
        np.argwhere(is_implication),
        key=lambda cell: (is_missingness[cell[0], 0], surprisals[*cell]),
    )
    return Implication(
        row_masks[index],
        int(class_index),
        float(counts[index, class_index] / row_counts[index, 0]),
        bool(is_missingness[index, 0]),
    )


def _list_conditions(column: pd.Series, min_row_count: float) -> list[tuple[np.ndarray, bool]]:
    """Return the row mask of each condition, and whether the condition is on missingness.

    The conditions are: missing, observed, equal to one value, and other than the most frequent one.
    """
    values = as_numbers(column)
    is_observed = ~np.isnan(values)
    conditions = [] if is_observed.all() else [(~is_observed, True), (is_observed, True)]
    distinct_values, counts = np.unique(values[is_observed], return_counts=True)
    is_candidate = counts >= min_row_count
    if column.dtype == float and len(counts) >= MIN_HIGH_CARDINALITY_VALUES:
        # A measurement may be diagnostic. Only a point mass at its bound, such as 0, is a state.
        is_candidate &= counts == counts.max()
        is_candidate[1:-1] = False
    if is_candidate.any():
        conditions += [(values == value, False) for value in distinct_values[is_candidate]]
        conditions.append((is_observed & (values != distinct_values[counts.argmax()]), False))
    return conditions


def predict_class_probabilities(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Return out-of-fold class probabilities of a logistic regression on the ranks of `X`."""
    if not X.shape[1]:
        return np.tile(np.bincount(y) / len(y), (len(y), 1))
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.preprocessing import scale

    ranks = RankedColumns.from_frame(sample_columns(X, _MAX_EXPLANATORY_COLUMNS))
    features = scale(np.nan_to_num(ranks.midranks.T.astype(float), nan=0.5))
    model = LogisticRegression(solver="newton-cg")
    return np.asarray(cross_val_predict(model, features, y, cv=_FOLD_COUNT, method="predict_proba"))

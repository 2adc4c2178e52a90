"""Detection of target leakage: features that may be known only after the outcome."""

import re
from collections.abc import Collection
from math import lgamma

import numpy as np
import pandas as pd

from bench.data.diagnostics import DataDiagnostics
from bench.data.parsing.names import split_words
from bench.data.schema import ColumnSchema, Schema
from bench.data.validation.implications import find_implication, predict_class_probabilities
from bench.data.validation.significance import MIN_SURPRISAL

MIN_LEAKAGE_BALANCED_ACCURACY = 0.95
_MAX_SAMPLE_ROWS_PER_CLASS = 2_000
_MIN_ROWS_PER_CLASS = 5
_MIN_DOMINANT_CLASS_FRACTION = 0.9
_MIN_CONCLUSIVE_MISSINGNESS_PURITY = 0.95
# Body weight rarely reaches this AUC, whereas the weights of a case-control sample do.
_MIN_SAMPLING_WEIGHT_AUC = 0.85
_MIN_ROWS_FOR_VALUE_BINS = 100
_MIN_ROWS_PER_VALUE_BIN = 50
_ROWS_PER_TRIMMED_VALUE = 50
_TIME_UNIT_PATTERN = (
    "(?:in)?(?:time|days?|d|weeks?|months?|mos?|m|years?|yrs?|hours?|date|duration|length)"
)
# Matched against the letters of a column name only.
_FOLLOW_UP_NAME_PATTERN = re.compile(
    rf"(?:time|days|weeks|months|years)(?:to|until)(?!birth|tal|peak)|followup|survival"
    rf"|(?:date|cause|time|year|age|place)(?:of|at)death|death(?:date|cause|time)|lengthof\w*stay"
    rf"|^(?:time|tte|dod|[fs]u?time|{_TIME_UNIT_PATTERN}?(?:fu|fup|os|pfs|dfs|rfs|dss|efs|surv|event|censor\w*){_TIME_UNIT_PATTERN}"
    rf"|{_TIME_UNIT_PATTERN}(?:fu|fup|os|pfs|dfs|rfs)|(?:icu|hosp(?:ital)?|total)?los(?:icu|hosp(?:ital)?)?{_TIME_UNIT_PATTERN}?"
    rf"|(?:icu|hospital)stay{_TIME_UNIT_PATTERN}?|(?:time|days)in(?:hospital|icu)|last(?:contact|seen){_TIME_UNIT_PATTERN}?)$"
)
_WEIGHT_PATTERN = "(?:weights?|wgh?t|wts?|w)"
_SAMPLING_WEIGHT_NAME_PATTERN = re.compile(
    r"(?:sampling|survey|svy|design|selection|probability|inverseprobability|ip[tc]?|p|fnl|raked)"
    rf"{_WEIGHT_PATTERN}|sample{_WEIGHT_PATTERN}|wt(?:mec|int|saf)\w*"
)
_FORM_STATES = {"0", "1", "2", "incomplete", "unverified", "complete"}


def check_target_leakage(
    X: pd.DataFrame,
    y: np.ndarray,
    schema: Schema,
    reported_columns: Collection[str],
    diagnostics: DataDiagnostics,
    subject_codes: np.ndarray | None = None,
) -> None:
    """Record an error for each feature that may leak the target, except `reported_columns`."""
    columns = [
        column
        for column in schema.get_columns_by_role("feature")
        if not column.allowed and column.name not in reported_columns
    ]
    min_surprisal = MIN_SURPRISAL + np.log(max(len(columns), 1))
    scorer = _LeakageScorer(y, min_surprisal)
    remaining_names = []
    for column in columns:
        name = column.name
        letters = "".join(split_words(name))
        if (score := scorer.score_column(X[name].array)) >= MIN_LEAKAGE_BALANCED_ACCURACY:
            reason = f"predicts the outcome on its own (balanced accuracy {score:.2f})"
        elif _is_form_status(column):
            reason = "is the completion status of a form, which often depends on the outcome"
        elif _FOLLOW_UP_NAME_PATTERN.search(letters):
            reason = "is named as a follow-up time or length of stay, which depends on the outcome"
        elif _SAMPLING_WEIGHT_NAME_PATTERN.fullmatch(letters) and _is_nonnegative(X[name]):
            reason = "is named as a sampling weight, which often depends on the outcome"
        else:
            remaining_names.append(name)
            continue
        _report_leakage(name, reason, True, diagnostics)
    _check_implications(
        X[remaining_names],
        y,
        _select_independent_rows(scorer.sample_indices, y, subject_codes),
        min_surprisal,
        diagnostics,
    )


def _select_independent_rows(
    row_indices: np.ndarray, y: np.ndarray, subject_codes: np.ndarray | None
) -> np.ndarray:
    """Keep one of `row_indices` for each subject, in the classes that then have enough rows."""
    if subject_codes is not None:
        row_indices = np.random.default_rng(0).permutation(row_indices)
        row_indices = row_indices[np.unique(subject_codes[row_indices], return_index=True)[1]]
    labels = y[row_indices]
    has_enough_rows = np.bincount(labels)[labels] >= _MIN_ROWS_PER_CLASS
    return np.asarray(row_indices[has_enough_rows])


def _check_implications(
    X: pd.DataFrame,
    y: np.ndarray,
    sample_indices: np.ndarray,
    min_surprisal: float,
    diagnostics: DataDiagnostics,
) -> None:
    """Record an error for each column that implies a class, unless other features do so too."""
    sample = X.iloc[sample_indices]
    classes, labels = np.unique(y[sample_indices], return_inverse=True)
    if len(classes) < 2:
        return
    implications = {}
    for name in X:
        implication = find_implication(sample[name], labels, min_surprisal)
        # The sample has other class proportions, so all rows must confirm the purity.
        if implication and find_implication(X[name], y, min_surprisal):
            implications[name] = implication
        elif _is_possible_sampling_weight(name, sample[name], labels):
            reason = "separates the classes as a sampling weight does"
            _report_leakage(name, reason, False, diagnostics)
    probabilities = None
    for name, implication in implications.items():
        if implication.is_missingness:
            is_conclusive = implication.purity >= _MIN_CONCLUSIVE_MISSINGNESS_PURITY
            reason = "is missing, or observed, almost only in one class"
            _report_leakage(name, reason, is_conclusive, diagnostics)
            continue
        # With healthy controls, every sign of a disease implies it. Those rows are then also
        # predictable from the other features.
        if probabilities is None:
            probabilities = predict_class_probabilities(
                sample.drop(columns=[*implications]), labels
            )
        if implication.compute_surprisal(probabilities) > min_surprisal:
            reason = "has values that imply the outcome, which the other features do not explain"
            _report_leakage(name, reason, False, diagnostics)
        else:
            diagnostics.add_note("Some values occur in one class only in {}.", name)


def _report_leakage(
    name: str, reason: str, is_conclusive: bool, diagnostics: DataDiagnostics
) -> None:
    message = (
        f"{name!r} {reason}: possible target leakage. List it under `drop`, or under `allow` if it "
        "is known at the time of prediction."
    )
    comment = (
        f"Possible target leakage: {name} {reason}. If it is known at the time of prediction, it "
        "belongs under `allow`."
    )
    if is_conclusive:
        diagnostics.add_error(message, "drop", comment, drop=[name])
    else:
        diagnostics.add_question(message, comment, {"drop": [name]}, {"allow": [name]})


def _is_nonnegative(column: pd.Series) -> bool:
    return bool(column.dtype == float and column.min() >= 0)


def _is_possible_sampling_weight(name: str, column: pd.Series, y: np.ndarray) -> bool:
    """Return whether a column is named as a weight, and separates one class from the others."""
    if not any(re.fullmatch(_WEIGHT_PATTERN, word) for word in split_words(name)):
        return False
    if not _is_nonnegative(column):
        return False
    ranks = column.rank(pct=True)
    # The AUC is 0.5 plus the difference between the mean ranks of a class and of the other rows.
    return any(
        0.5 + abs(ranks[y == label].mean() - ranks[y != label].mean()) >= _MIN_SAMPLING_WEIGHT_AUC
        for label in range(y.max() + 1)
    )


def _is_form_status(column: ColumnSchema) -> bool:
    states = {level.casefold() for level in column.known_levels} - {"(blank)"}
    return split_words(column.name)[-1:] == ["complete"] and bool(states) and states <= _FORM_STATES


class _LeakageScorer:
    """A scorer of how well a single column predicts the label, on a sample of each class."""

    def __init__(self, y: np.ndarray, min_surprisal: float) -> None:
        rng = np.random.default_rng(0)
        class_counts = np.bincount(y)
        scored_classes = np.flatnonzero(class_counts >= _MIN_ROWS_PER_CLASS)
        indices_by_class = [
            rng.permutation(np.flatnonzero(y == class_index))[:_MAX_SAMPLE_ROWS_PER_CLASS]
            for class_index in scored_classes
        ]
        self.sample_indices = np.concatenate([np.zeros(0, int), *indices_by_class])
        self._sample_labels = np.repeat(
            np.arange(len(indices_by_class)), [len(row_indices) for row_indices in indices_by_class]
        )
        self._class_offsets = np.searchsorted(
            self._sample_labels, np.arange(len(indices_by_class) + 1)
        )
        # With few rows, some column separates the classes by chance.
        log_permutation_count = lgamma(len(self.sample_indices) + 1) - sum(
            lgamma(len(row_indices) + 1) for row_indices in indices_by_class
        )
        self._has_enough_rows = len(indices_by_class) > 1 and log_permutation_count > min_surprisal
        # A rare class such as "invalid" must not mask leakage between the two largest classes.
        largest_classes = np.sort(np.argsort(-class_counts[scored_classes], kind="stable")[:2])
        self._dominant_classes = (
            largest_classes
            if len(scored_classes) > 2
            and class_counts[scored_classes][largest_classes].sum()
            >= _MIN_DOMINANT_CLASS_FRACTION * len(y)
            else None
        )

    def score_column(self, column: pd.api.extensions.ExtensionArray) -> float:
        """Return the leave-one-out balanced accuracy of predicting the label from `column`."""
        if not self._has_enough_rows:
            return 0
        bins = self._assign_bins(column)
        class_count = len(self._class_offsets) - 1
        flat_counts = np.bincount(
            bins * class_count + self._sample_labels, minlength=(bins.max() + 1) * class_count
        )
        contingency_table = flat_counts.reshape(-1, class_count)
        score = _compute_balanced_accuracy(contingency_table)
        return (
            score
            if self._dominant_classes is None
            else max(
                score, _compute_balanced_accuracy(contingency_table[:, self._dominant_classes])
            )
        )

    def _assign_bins(self, column: pd.api.extensions.ExtensionArray) -> np.ndarray:
        """Bin the sampled rows at each class's extremes, with a separate bin for missing values."""
        if isinstance(column, pd.Categorical):
            return np.asarray(pd.factorize(column.codes[self.sample_indices])[0])
        values = np.asarray(column)[self.sample_indices]
        if len(values) >= _MIN_ROWS_FOR_VALUE_BINS:
            codes, distinct_values = pd.factorize(values, use_na_sentinel=False)
            if len(distinct_values) <= len(values) / _MIN_ROWS_PER_VALUE_BIN:
                return np.asarray(codes)
        is_observed = ~np.isnan(values)
        lower_edges = [np.inf]
        upper_edges = []
        for start, end in zip(self._class_offsets, self._class_offsets[1:], strict=False):
            class_values = values[start:end]
            class_values = np.sort(class_values[~np.isnan(class_values)])
            if len(class_values):
                trim_count = len(class_values) // _ROWS_PER_TRIMMED_VALUE
                lower_edges += [class_values[0], class_values[trim_count]]
                upper_edges += [class_values[-1], class_values[-1 - trim_count]]
        edges = np.sort(np.concatenate([lower_edges, np.nextafter(upper_edges, np.inf)]))
        return np.where(is_observed, np.searchsorted(edges, values, "right") + 1, 0)


def _compute_balanced_accuracy(contingency_table: np.ndarray) -> float:
    """Return the leave-one-out balanced accuracy of a (bin_count, class_count) table.

    Leaving each row out prevents unique values from scoring.
    """
    class_counts = contingency_table.sum(axis=0)
    fractions = contingency_table / class_counts
    sorted_fractions = np.sort(fractions, axis=1)
    max_other_fractions = np.where(
        fractions == sorted_fractions[:, -1:], sorted_fractions[:, -2:-1], sorted_fractions[:, -1:]
    )
    return float(
        (fractions * ((contingency_table - 1) / (class_counts - 1) > max_other_fractions)).sum()
        / len(class_counts)
    )

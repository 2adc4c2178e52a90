"""A scikit-learn classifier that wraps a fitted combination and accepts raw columns."""

import os
import pickle
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from bench.data.new_rows.row_status import (
    NewRows,
    RowStatus,
    load_prediction_table,
    validate_new_rows,
)
from bench.data.parsing.table import DeriveFunction
from bench.data.raw_table import RawTable
from bench.data.schema import Schema
from bench.data.tabular_data import TabularData
from bench.errors import InputError
from bench.pipeline.equation import Equation
from bench.pipeline.fitted import FittedPipeline, ModelOutput
from bench.tracking import LocalModule, install_modules

type RowSource = pd.DataFrame | str | os.PathLike[str]


class Predictor(ClassifierMixin, BaseEstimator):
    """The fitted model that `bench.fit` returns.

    Its methods accept a DataFrame or a file with the columns of the suite's dataset that the model
    uses. All but `predict_table` raise `InputError` if a row is rejected.
    """

    pipeline_: FittedPipeline
    classes_: np.ndarray
    """Sorted, as scikit-learn expects. Labels are integers if all of them parse as integers."""
    feature_names_in_: np.ndarray
    """The features that the model uses."""
    description_: str
    equation_: Equation | None
    """The equation, with its `terms` and `threshold`, or None if the log odds are not linear."""
    choices_: pd.DataFrame
    """The choices made on inner folds, as in `choices.csv`."""
    warnings_: list[str]
    """The warnings of the fit."""
    _schema: Schema
    _extrapolate: bool
    _derive: DeriveFunction | None
    _local_code: list[LocalModule]
    _labels: tuple[str, ...]
    _class_order: np.ndarray
    _has_probabilities: bool
    _has_scores: bool

    @classmethod
    def from_pipeline(
        cls,
        pipeline: FittedPipeline,
        table: TabularData,
        *,
        schema: Schema,
        extrapolate: bool,
        derive: DeriveFunction | None,
        local_code: Sequence[LocalModule],
        description: str,
        equation: Equation | None,
        choices: list[tuple[str, str, str]],
        warnings: list[str],
    ) -> Self:
        """Build a predictor from a `pipeline` that was fitted on `table`."""
        self = cls()
        self.pipeline_ = pipeline
        self.description_ = description
        self.equation_ = equation
        self.choices_ = pd.DataFrame(choices, columns=["step", "setting", "choice"])
        self.warnings_ = warnings
        selected_features = pipeline.classifier.features or table.X.columns
        self.feature_names_in_ = table.X.columns[table.X.columns.isin(selected_features)].to_numpy(
            object
        )
        self._schema = schema
        self._extrapolate = extrapolate
        self._derive = derive
        self._local_code = list(local_code)
        self._labels = table.classes
        typed_labels = _parse_labels(table.classes)
        self._class_order = np.argsort(typed_labels)
        self.classes_ = typed_labels[self._class_order]
        first_row_output = pipeline.predict(table.X.iloc[:1])
        self._has_probabilities = first_row_output.has_probabilities
        self._has_scores = not np.isnan(first_row_output.scores).all()
        return self

    def fit(self, X: Any = None, y: Any = None) -> NoReturn:
        """Raise `TypeError`, because the model cannot be refitted."""
        # Returning self would let cross-validation score rows that were used for training.
        raise TypeError("this model is fitted already. To fit on other rows, call bench.fit.")

    def predict(self, X: RowSource) -> np.ndarray:
        """Return the predicted label of each row."""
        return self.classes_[np.argsort(self._class_order)[self._predict_all_rows(X).labels]]

    @available_if(lambda self: self._has_probabilities)
    def predict_proba(self, X: RowSource) -> np.ndarray:
        """Return class probabilities, with columns in the order of `classes_`."""
        return self._predict_all_rows(X).scores[:, self._class_order]

    @available_if(lambda self: self._has_scores and not self._has_probabilities)
    def decision_function(self, X: RowSource) -> np.ndarray:
        """Return decision values: one column for each class, or a vector for two classes."""
        scores = self._predict_all_rows(X).scores[:, self._class_order]
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_table(self, X: RowSource, id_column: str | None = None) -> pd.DataFrame:
        """Return the table that `bench predict` writes, with one row for each row of `X`.

        A model without probabilities has `score_<class>` columns instead of `p_<class>`.

        Args:
            X: The rows to predict.
            id_column: A column of `X` to copy into the table.
        """
        return self.build_prediction_table(load_rows(X, self._schema), id_column)

    def build_prediction_table(self, raw_table: RawTable, id_column: str | None) -> pd.DataFrame:
        """Return the result of `predict_table` for the output of `load_rows`."""
        rows = self._validate_rows(raw_table)
        is_accepted = rows.statuses < RowStatus.REJECTED
        labels = np.full(len(is_accepted), None, dtype=object)
        scores = np.full((len(is_accepted), len(self._labels)), np.nan)
        if is_accepted.any():
            model_output = self.pipeline_.predict(rows.features[is_accepted])
            labels[is_accepted] = np.array(self._labels, object)[model_output.labels]
            scores[is_accepted] = model_output.scores
        prefix = "p" if self._has_probabilities else "score"
        score_columns = {
            f"{prefix}_{label}": scores[:, index] for index, label in enumerate(self._labels)
        }
        status_names = np.array([status.name.lower() for status in RowStatus], object)
        table = pd.DataFrame(
            {
                "row": rows.row_indices,
                # Inference would give a batch of rejected rows another type.
                "y_pred": pd.Series(labels, dtype=object),
                **(score_columns if self._has_scores else {}),
                "status": status_names[rows.statuses],
                "message": rows.messages,
            }
        )
        if id_column is not None:
            identifiers = rows.get_identifiers(id_column)
            name = identifiers.name
            table.insert(1, f"input_{name}" if name in table else name, identifiers)
        return table

    def _validate_rows(self, raw_table: RawTable) -> NewRows:
        return validate_new_rows(
            raw_table, self._schema, self._derive, list(self.feature_names_in_), self._extrapolate
        )

    def _predict_all_rows(self, X: RowSource) -> ModelOutput:
        rows = self._validate_rows(load_rows(X, self._schema))
        if len(rejected_indices := np.flatnonzero(rows.statuses == RowStatus.REJECTED)):
            first_index = rejected_indices[0]
            raise InputError(
                f"{rows.raw_table.format_location(rows.row_indices[first_index])} is rejected: "
                f"{rows.messages[first_index]}. `predict_table` gives the status of each row "
                f"({len(rejected_indices):,} of {len(rows.statuses):,} rejected)."
            )
        return self.pipeline_.predict(rows.features)

    def __reduce__(self) -> tuple[Any, ...]:
        # joblib uses plain pickle, which supports neither closures nor classes of plugin files.
        return _restore_predictor, (self._local_code, cloudpickle.dumps(vars(self)))

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"<{getattr(self, 'description_', 'an unfitted copy of a fitted model')}>"


def load_rows(X: RowSource, schema: Schema) -> RawTable:
    """Read the rows to predict under the column names of `schema`, or raise `InputError`."""
    if not isinstance(X, pd.DataFrame | str | os.PathLike):
        raise InputError(
            f"X must be a DataFrame with the table's columns or a path, not {type(X).__name__}."
        )
    return load_prediction_table(X if isinstance(X, pd.DataFrame) else Path(X).expanduser(), schema)


def _restore_predictor(modules: list[LocalModule], state: bytes) -> Predictor:
    install_modules(modules)
    predictor = Predictor()
    predictor.__dict__.update(pickle.loads(state))
    return predictor


def _parse_labels(labels: tuple[str, ...]) -> np.ndarray:
    """Parse `labels` as pandas would, so that they compare equal to the user's column."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in labels):
        return np.array(labels).astype(np.int64)
    if sorted(map(str.lower, labels)) == ["false", "true"]:
        return np.array([label.lower() == "true" for label in labels])
    return np.array(labels, dtype=object)

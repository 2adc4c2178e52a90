"""Conversion between scikit-learn's input types and the `X, y` that an augmenter receives."""

from typing import Any

import numpy as np
import pandas as pd
from imblearn.utils import check_target_type
from pandas.api import types
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from bench.data.options import as_text
from bench.errors import InputError


class FeatureConverter:
    """A converter of an array, list, sparse matrix or DataFrame to floats and text categories."""

    def __init__(self, X: Any) -> None:
        self._X = X
        if isinstance(X, pd.DataFrame):
            self._source = X
        else:
            # Without `object`, NumPy converts the numbers in a list of mixed types to text.
            values = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
            array = check_array(values, accept_sparse=True, dtype=None, ensure_all_finite=False)
            self._array_dtype = array.dtype
            self._source = pd.DataFrame(array.toarray() if issparse(array) else array).add_prefix(
                "x"
            )
        self._levels: dict[str, Any] = {}
        """The original values of each categorical column, in the order of their codes."""
        names = _to_unique_texts(self._source.columns)
        self.frame = pd.DataFrame(
            {
                name: self._convert_column(name, column.infer_objects())
                for name, (_, column) in zip(names, self._source.items(), strict=True)
            }
        )
        if self.frame.empty:
            raise InputError(f"X has shape {self._source.shape}; it needs rows and columns.")

    def restore_features(self, frame: pd.DataFrame) -> Any:
        """Return `frame` with the container type, column names and dtypes of the input."""
        columns = [
            self._restore_column(frame[name], column)
            for name, (_, column) in zip(self.frame, self._source.items(), strict=True)
        ]
        result = pd.concat(columns, axis=1).set_axis(self._source.columns, axis=1)
        if isinstance(self._X, pd.DataFrame):
            return result
        array = result.to_numpy(self._array_dtype, copy=True)
        if issparse(self._X):
            return type(self._X)(array)
        return array.tolist() if isinstance(self._X, list) else array

    def _convert_column(self, name: str, column: pd.Series) -> Any:
        if types.is_any_real_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
            if np.isinf(values).any():
                raise InputError(f"column {name!r} of X contains infinity.")
            return values
        if column.dtype.kind in "mMc":
            raise InputError(
                f"column {name!r} of X has dtype {column.dtype}; convert it to floats."
            )
        codes, levels = pd.factorize(column, sort=True)
        self._levels[name] = levels.array
        return pd.Categorical.from_codes(codes, _to_unique_texts(levels))

    def _restore_column(self, column: pd.Series, original: pd.Series) -> pd.Series:
        dtype = original.infer_objects().dtype
        if column.name in self._levels:
            values = self._levels[column.name].take(column.cat.codes.to_numpy(), allow_fill=True)
        elif types.is_integer_dtype(dtype):
            # A plain cast truncates, which biases the column, and wraps around outside the range.
            limits = np.iinfo(dtype.type)
            values = column.to_numpy().round().clip(limits.min, limits.max)
        else:
            values = column.to_numpy()
        return pd.Series(values).astype(dtype).astype(original.dtype)


class LabelConverter:
    """A converter of class labels of any type, or their one-vs-all matrix, to text."""

    def __init__(self, y: Any) -> None:
        check_classification_targets(y)
        self._y = y
        labels, self._is_one_vs_all = check_target_type(y, indicate_one_vs_all=True)
        self._labels, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise InputError(f"y has {len(counts)} class; a sampler needs at least 2.")
        self._texts = pd.Index(_to_unique_texts(self._labels.tolist()), dtype=object)
        self.series = pd.Series(self._texts[codes], dtype=object)
        self.classes = tuple(self._texts[np.argsort(-counts, kind="stable")])
        """The labels by descending frequency, as in a run."""

    def get_original_label(self, text: str) -> Any:
        """Return the input's label for one of `classes`."""
        return self._labels.tolist()[self._texts.get_loc(text)]

    def restore_labels(self, series: pd.Series) -> Any:
        """Return `series` with the labels, container type and dtype of the input."""
        y = self._y
        labels = self._labels[self._texts.get_indexer(series)]
        if self._is_one_vs_all:
            labels = np.eye(np.shape(y)[1], dtype=np.asarray(y).dtype)[labels]
        if isinstance(y, pd.DataFrame):
            return pd.DataFrame(labels, columns=y.columns).astype(y.dtypes)
        if isinstance(y, pd.Series):
            return pd.Series(labels, name=y.name).astype(y.dtype)
        return labels.tolist() if isinstance(y, list) else labels


def _to_unique_texts(values: Any) -> list[str]:
    """Return `values` as text, with their indices appended if the texts are not distinct."""
    texts = [str(as_text(value)) for value in values]
    if len(set(texts)) == len(texts):
        return texts
    return [f"{text} ({index})" for index, text in enumerate(texts)]

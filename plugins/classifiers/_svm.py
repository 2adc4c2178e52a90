"""A support vector machine that skips the zeros of one-hot columns."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import svm

MAX_SPARSE_DENSITY = 0.125
"""Above this fraction of nonzero cells, libsvm's dense kernel is as fast as its sparse one."""


class SVC(svm.SVC):
    """Fits an RBF kernel on a sparse copy of a mostly zero array; the model is the same."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on `X`, as a sparse array if its density is at most `MAX_SPARSE_DENSITY`."""
        is_convertible = self.kernel == "rbf" and isinstance(X, np.ndarray)
        if is_convertible and np.count_nonzero(X) <= MAX_SPARSE_DENSITY * X.size:
            X = sparse.csr_array(X)
        return super().fit(X, y, sample_weight)

"""A nearest-neighbors classifier that can be refitted with another `n_neighbors`."""

from typing import Any, Self

from sklearn import neighbors


class KNeighborsClassifier(neighbors.KNeighborsClassifier):
    """Exposes the arguments of `fit` as `training_data_`; scikit-learn keeps them private."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit, and keep a reference to `X` and `y`."""
        self.training_data_ = (X, y)
        return super().fit(X, y)

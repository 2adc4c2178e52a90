"""CPU time of the built-in tree ensembles and of scikit-learn's, to fit and predict."""

import time

import numpy as np
import sklearn
from sklearn import ensemble
from sklearn.datasets import make_classification

from bench_plugins.classifiers import _sklearn_compat

CLASS_NAMES = (
    "RandomForestClassifier",
    "ExtraTreesClassifier",
    "AdaBoostClassifier",
    "GradientBoostingClassifier",
)
TRAINING_ROW_COUNT = 300
REPEAT_COUNT = 5


def measure_fit(estimator_class: type, X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the minimum CPU seconds of a fit and a prediction, and the probabilities."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start_seconds = time.process_time()
        estimator = estimator_class(random_state=0)
        estimator.fit(X[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT])
        probabilities = estimator.predict_proba(X[TRAINING_ROW_COUNT:])
        durations.append(time.process_time() - start_seconds)
    return min(durations), probabilities


if __name__ == "__main__":
    X, y = make_classification(400, 12, flip_y=0.1, random_state=0)
    print(f"scikit-learn {sklearn.__version__}")
    for class_name in CLASS_NAMES:
        fast_seconds, actual = measure_fit(getattr(_sklearn_compat, class_name), X, y)
        reference_seconds, expected = measure_fit(getattr(ensemble, class_name), X, y)
        np.testing.assert_array_equal(actual, expected)
        print(
            f"{class_name}: {fast_seconds * 1000:.0f} ms vs. {reference_seconds * 1000:.0f} ms, "
            f"{reference_seconds / fast_seconds:.1f}x as fast"
        )

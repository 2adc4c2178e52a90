"""`tuned_threshold` with 100 classes, against the fits that it needs. Target: at most 5x."""

import time

import numpy as np
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

from bench_plugins.augmenters.threshold import TunedThreshold
from bench_plugins.classifiers.classic import Logistic
from bench_plugins.classifiers.trees import DecisionTree

CLASS_COUNT = 100
COLUMN_COUNT = 20
INNER_FOLD_COUNT = 3


def main() -> None:
    print("rows    classifier     metric             fits (CPU s)  tuning (CPU s)  ratio")
    for row_count in (2000, 10_000):
        rng = np.random.default_rng(0)
        imbalanced_labels = rng.choice(
            CLASS_COUNT, row_count - 5 * CLASS_COUNT, p=rng.dirichlet(np.full(CLASS_COUNT, 2))
        )
        y = np.r_[np.arange(5 * CLASS_COUNT) % CLASS_COUNT, imbalanced_labels]
        X = rng.normal(0.6 * rng.normal(size=(CLASS_COUNT, COLUMN_COUNT))[y])
        for classifier in (Logistic(), DecisionTree()):
            start_time = time.thread_time()
            estimator = classifier.build(0)
            scores = cross_val_predict(estimator, X, y, cv=INNER_FOLD_COUNT, method="predict_proba")
            estimator.fit(X, y)
            fit_seconds = time.thread_time() - start_time
            for metric in ("balanced_accuracy", "mcc"):
                start_time = time.thread_time()
                TunedThreshold(metric=metric).fit(y, scores, True, None)
                tuning_seconds = time.thread_time() - start_time
                row_label = f"{row_count:<8}{classifier.name:<15}{metric:<19}"
                ratio = tuning_seconds / fit_seconds
                print(f"{row_label}{fit_seconds:<14.2f}{tuning_seconds:<16.2f}{ratio:.1f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

"""The two measures that fit a model: detection, and training on synthetic rows."""

from typing import TYPE_CHECKING

import numpy as np

from bench.components.install_hints import import_or_warn
from bench.metrics.ranking import compute_roc_auc

if TYPE_CHECKING:
    from lightgbm import Booster  # Also puts the library's version in the cache key.

DETECTION_FOLD_COUNT = 3
EXTREME_COMPONENT_COUNT = 4
MAX_PCA_COLUMNS = 300
MIN_COMPONENT_VARIANCE = 1e-6

_COMMON_PARAMS = {
    "num_leaves": 8,
    "max_bin": 63,
    "min_data_in_bin": 1,
    "lambda_l2": 1.0,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}
_DETECTOR_PARAMS = {"objective": "binary", "learning_rate": 0.3, "min_data_in_leaf": 8}
_DETECTOR_ROUNDS = 20
# Random thresholds and column subsets reduce the variance of a small ensemble.
_UTILITY_PARAMS = {
    "learning_rate": 0.2,
    "min_data_in_leaf": 2,
    "extra_trees": True,
    "feature_fraction_bynode": 0.7,
}
_UTILITY_ROUNDS = 30
_MISSING_LIBRARY_CONSEQUENCE = "detection and training on synthetic rows were not measured"


def compute_detection_auc(
    real: np.ndarray,
    synthetic: np.ndarray,
    held_out: np.ndarray,
    source_indices: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Return the AUC of classifying unseen synthetic rows against held-out real rows.

    The detector trains on the real training rows but is never scored on them: synthetic rows depend
    on those, which takes plain cross-validation far below 0.5 for a generator that copies.
    `source_indices` holds the training row that each synthetic row nearly duplicates, or -1. A
    near-duplicate is assigned to the same fold as its source row.
    """
    if not (lightgbm := import_or_warn("lightgbm", _MISSING_LIBRARY_CONSEQUENCE)):
        return np.nan
    features = np.vstack([real, synthetic, held_out])
    features = np.hstack([features, _project_extreme_components(features)]).astype(np.float32)
    training_features, held_out_features = np.split(features, [len(real) + len(synthetic)])
    is_synthetic = np.arange(len(training_features)) >= len(real)
    real_folds, synthetic_folds = (
        rng.permutation(len(rows)) % DETECTION_FOLD_COUNT for rows in (real, synthetic)
    )
    folds = np.concatenate(
        [
            np.where(np.isin(np.arange(len(real)), source_indices), real_folds, -1),
            np.where(source_indices >= 0, real_folds[source_indices], synthetic_folds),
        ]
    )
    params = {**_COMMON_PARAMS, **_DETECTOR_PARAMS}
    binned_dataset = lightgbm.Dataset(training_features, is_synthetic, params=params).construct()
    auc_values = []
    fold_sizes = []
    for fold in range(DETECTION_FOLD_COUNT):
        scored_features = training_features[is_synthetic & (folds == fold)]
        if len(scored_features) and len(np.unique(is_synthetic[folds != fold])) == 2:
            training_set = binned_dataset.subset(np.flatnonzero(folds != fold).tolist())
            model = lightgbm.train(
                params, training_set, _DETECTOR_ROUNDS, keep_training_booster=True
            )
            scores = _predict_scores(model, np.vstack([scored_features, held_out_features]))
            auc_values.append(
                compute_roc_auc(np.arange(len(scores)) < len(scored_features), scores)
            )
            fold_sizes.append(len(scored_features))
    return float(np.average(auc_values, weights=fold_sizes)) if auc_values else np.nan


def compute_utility_scores(
    train_features: np.ndarray,
    train_labels: np.ndarray,
    test_features: np.ndarray,
    y_true: np.ndarray,
    seed: int,
) -> tuple[float, float]:
    """Fit a model, and return its accuracy and mean one-vs-rest AUC on the test rows."""
    if not (lightgbm := import_or_warn("lightgbm", _MISSING_LIBRARY_CONSEQUENCE)):
        return np.nan, np.nan
    class_count = int(train_labels.max()) + 1
    task_params = {"objective": "multiclass", "num_class": class_count} if class_count > 2 else {}
    params = {
        **_COMMON_PARAMS,
        **_UTILITY_PARAMS,
        "objective": "binary",
        "seed": seed,
        **task_params,
    }
    training_set = lightgbm.Dataset(train_features, train_labels, params=params)
    model = lightgbm.train(params, training_set, _UTILITY_ROUNDS, keep_training_booster=True)
    probabilities = _predict_scores(model, test_features)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    scored_classes = [
        code for code in range(class_count) if 0 < np.sum(y_true == code) < len(y_true)
    ]
    auc_values = [
        compute_roc_auc(y_true == code, probabilities[:, code]) for code in scored_classes
    ]
    accuracy = float(np.mean(probabilities.argmax(axis=1) == y_true))
    return accuracy, float(np.mean(auc_values)) if auc_values else np.nan


def _project_extreme_components(features: np.ndarray) -> np.ndarray:
    """Project onto the highest- and lowest-variance principal components of the pooled ranks.

    Trees split on one column at a time, so a small ensemble misses a wrong correlation between
    columns with correct marginals. These components expose it, and do not use the row labels.
    """
    from scipy.stats import rankdata  # Slow to import, and the main process does not need it.

    varying_features = features[:, np.ptp(features, axis=0) > 0][:, :MAX_PCA_COLUMNS]
    ranks = rankdata(varying_features, axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    variances, eigenvectors = np.linalg.eigh(ranks.T @ ranks / len(ranks))
    eigenvectors = eigenvectors[:, variances > MIN_COMPONENT_VARIANCE]
    extreme_components = np.hstack(
        [
            eigenvectors[:, :EXTREME_COMPONENT_COUNT],
            eigenvectors[:, EXTREME_COMPONENT_COUNT:][:, -EXTREME_COMPONENT_COUNT:],
        ]
    )
    return np.abs(ranks @ extreme_components)


def _predict_scores(model: Booster, features: np.ndarray) -> np.ndarray:
    return np.asarray(model.predict(features, num_threads=1))

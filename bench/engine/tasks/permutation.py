"""Predictions for permutation importance, computed while the classifier is in memory."""

import numpy as np
import pandas as pd

from bench.engine.tasks.base import TaskInputs
from bench.engine.tasks.fitting import SplitPredictions
from bench.engine.tasks.fold import FoldSpec
from bench.pipeline.fitted import FittedClassifier
from bench.seeds import SeedPurpose

MAX_PERMUTED_FEATURES = 200
# A classifier with a longer typical duration gets importances only if it is listed first.
MAX_PERMUTED_SECONDS = 2.0
MAX_PREDICTED_ROWS = 20_000
# A small test set is permuted repeatedly, up to this many rows for each feature.
TARGET_ROWS_PER_FEATURE = 200
MAX_REPEATS = 5
MAX_BATCH_CELLS = 5_000_000


def predict_permuted_rows(
    classifier: FittedClassifier, fold: FoldSpec, inputs: TaskInputs
) -> tuple[SplitPredictions, ...]:
    """Predict a sample of test rows unchanged, then with one feature permuted at a time.

    Returns:
        The unpermuted predictions, then one item for each repeat and feature.
    """
    fold_data = fold.load_data(inputs)
    features = fold_data.imputer.columns
    rng = np.random.default_rng(fold.seed_generators(SeedPurpose.PERMUTE_FEATURES))
    row_indices = np.sort(
        rng.permutation(len(fold_data.test_y))[: MAX_PREDICTED_ROWS // len(features)]
    )
    block_count = 1 + len(features) * min(
        max(TARGET_ROWS_PER_FEATURE // len(row_indices), 1), MAX_REPEATS
    )
    columns = {}
    for feature_index, feature in enumerate(features):
        block_indices = np.tile(row_indices, (block_count, 1))
        feature_blocks = slice(1 + feature_index, None, len(features))
        block_indices[feature_blocks] = rng.permuted(block_indices[feature_blocks], axis=1)
        for name in fold_data.imputer.include_indicators([feature]):
            columns[name] = fold_data.test_X[name].array.take(block_indices.ravel())
    X = pd.DataFrame(columns)
    batch_size = max(MAX_BATCH_CELLS // classifier.encoder.width, 1)
    outputs = [
        classifier.predict(classifier.encoder.transform(X.iloc[start : start + batch_size]))
        for start in range(0, len(X), batch_size)
    ]
    y_pred = np.split(np.concatenate([output.labels for output in outputs]), block_count)
    scores = np.split(np.concatenate([output.scores for output in outputs]), block_count)
    y_true = pd.Index(fold_data.classes, dtype=object).get_indexer(fold_data.test_y)[row_indices]
    return tuple(
        SplitPredictions(y_true, *block, outputs[0].has_probabilities)
        for block in zip(y_pred, scores, strict=True)
    )

"""Fitting of one classifier on one training set, shared by all folds and `bench.fit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bench.components.base import NotApplicableError
from bench.components.classifier import Classifier
from bench.components.constraints import constraints_in_place
from bench.engine.tasks.augment import TrainingSet
from bench.engine.tasks.base import CacheKey, SerializedComponent, TaskInputs
from bench.engine.tasks.fold import FoldSpec, load_table
from bench.engine.tasks.weights import prepare_weighted_fit
from bench.errors import TaskError
from bench.pipeline.encoding import EncodedFeatures, Encoding, Scaling
from bench.pipeline.fitted import (
    FittedClassifier,
    FittedPipeline,
    ModelOutput,
    Postprocessor,
    append_columns,
)
from bench.pipeline.imputation import Imputer
from bench.pipeline.transforms import AnyEncoder, ColumnTransform, build_encoder
from bench.seeds import SeedPurpose

# Predicting every training row would make `train_accuracy` cost more than the fit, for KNN.
MAX_SCORED_TRAIN_ROWS = 1000


@dataclass(frozen=True)
class SplitPredictions:
    """True class codes, predicted class codes and scores for a set of real rows."""

    y_true: np.ndarray
    y_pred: np.ndarray
    scores: np.ndarray
    """Shape (row_count, class_count): probabilities, decision values, or NaN without either."""
    is_probability: bool

    def slice_rows(self, row_slice: slice) -> Self:
        """Return the predictions of the rows in `row_slice`."""
        arrays = (self.y_true[row_slice], self.y_pred[row_slice], self.scores[row_slice])
        return type(self)(*arrays, self.is_probability)

    def apply_postprocessor(self, postprocessor: Postprocessor) -> Self:
        """Return the predictions after recalibration and thresholding."""
        model_output = ModelOutput(self.y_pred, self.scores, self.is_probability)
        return type(self)(self.y_true, *postprocessor(model_output))


@dataclass(frozen=True)
class FoldResult:
    """The predictions of one combination in one outer fold."""

    test: SplitPredictions
    train: SplitPredictions
    held_out: tuple[SplitPredictions, ...] = ()
    """The same procedure's predictions on each inner fold."""
    permuted: tuple[SplitPredictions, ...] = ()
    """Predictions for a test sample, then for each repeat and each permuted feature."""
    pipeline: FittedPipeline | None = None


@dataclass(frozen=True)
class EncodedFoldData:
    """The encoded training set of a fold and the encoded rows to predict."""

    imputer: Imputer
    encoder: AnyEncoder
    classes: tuple[str, ...]
    ordered: bool
    has_missing: bool
    """Whether the table has missing values that would reach the classifier."""
    X: EncodedFeatures
    y: np.ndarray
    weights: np.ndarray | None
    markers: dict[str, np.ndarray]
    """By column name: 1 for the training rows of one source cohort, and 0 for the others."""
    scored_X: EncodedFeatures
    """The test rows, then real training rows in an outer fold, so one call predicts both."""
    scored_y: np.ndarray
    test_row_count: int

    @property
    def nbytes(self) -> int:
        """The approximate memory size of the feature matrices."""
        return 8 * (self.X.size + self.scored_X.size)

    def predict_with(self, classifier: FittedClassifier) -> SplitPredictions:
        """Return the predictions of `classifier` for `scored_X`."""
        return SplitPredictions(self.scored_y, *classifier.predict(self.scored_X))


@dataclass(frozen=True, slots=True)
class TrainingSpec:
    """A method's training set in one fold, with a classifier's scaling and encoding."""

    fold: FoldSpec
    training_set_key: CacheKey | None
    """None for the real training rows."""
    scale: Scaling
    encode: Encoding
    transforms: tuple[ColumnTransform, ...] = ()

    def load_encoded_data(self, inputs: TaskInputs) -> EncodedFoldData:
        """Return the encoded data, memoized per worker."""
        return inputs.get_or_build("matrices", self, lambda: self._encode_data(inputs))

    def fit_classifier(
        self, classifier: SerializedComponent, features: tuple[str, ...] | None, inputs: TaskInputs
    ) -> FittedClassifier:
        """Fit `classifier` on `features`, or on all features if that is None."""
        data = self.load_encoded_data(inputs)
        # The seed is independent of the augmenter, so methods differ only in their training rows.
        seed = self.fold.seed_generators(SeedPurpose.CLASSIFY, classifier.name)
        return _fit_estimator(
            classifier.load_component(),
            data,
            seed,
            features and data.imputer.include_indicators(features),
        )

    def allows_quick_risks(self, classifier: Classifier, data: EncodedFoldData) -> bool:
        """Return whether `classifier.quick_risks` can stand in for a fit on `data`."""
        is_plain_matrix = self.encode != "none" and data.weights is None and not data.has_missing
        has_all_classes = bool(np.bincount(data.y, minlength=len(data.classes)).all())
        is_supported = is_plain_matrix and has_all_classes and not data.markers
        return is_supported and classifier.predicts_most_probable

    def predict_feature_subsets(
        self,
        serialized_classifier: SerializedComponent,
        feature_subsets: Sequence[tuple[str, ...]],
        inputs: TaskInputs,
    ) -> list[SplitPredictions]:
        """Return the held-out predictions of one fit for each feature subset."""
        from sklearn import config_context

        data = self.load_encoded_data(inputs)
        classifier = serialized_classifier.load_component()
        predictions = []
        can_use_fast_path = self.allows_quick_risks(classifier, data)
        for features in feature_subsets:
            columns = data.imputer.include_indicators(features)
            probabilities = None
            if can_use_fast_path:
                X, held_out_X = (
                    data.encoder.copy_features(matrix, columns)
                    for matrix in (data.X, data.scored_X)
                )
                probabilities = classifier.quick_risks(X, data.y, held_out_X)
            if probabilities is not None:
                predictions.append(
                    SplitPredictions(
                        data.scored_y, probabilities.argmax(axis=1), probabilities, True
                    )
                )
                continue
            # The parameters are identical in every fit, so they are validated only in the first.
            with config_context(skip_parameter_validation=bool(predictions)):
                predictions.append(
                    data.predict_with(self.fit_classifier(serialized_classifier, features, inputs))
                )
        return predictions

    def _encode_data(self, inputs: TaskInputs) -> EncodedFoldData:
        training_set: TrainingSet | None = (
            inputs.load_value(self.training_set_key) if self.training_set_key else None
        )
        fold_data = self.fold.load_data(inputs)
        table = load_table(self.fold.table_key, inputs)
        real_rows = (fold_data.train_X, fold_data.train_y)
        X, y = training_set.build_full_set(fold_data) if training_set else real_rows
        marker_names = training_set.marker_names if training_set else ()
        encoder: Any = build_encoder(fold_data.train_X, self.transforms, self.scale, self.encode)
        encode_labels = pd.Index(fold_data.classes, dtype=object).get_indexer
        scored_X = [encoder.transform(fold_data.test_X)]
        scored_y = [encode_labels(fold_data.test_y)]
        if not self.fold.is_inner:
            train_row_count = len(fold_data.train_y)
            scored_indices = np.arange(train_row_count)
            if train_row_count > MAX_SCORED_TRAIN_ROWS:
                scored_indices = np.random.default_rng(self.fold.seed).choice(
                    train_row_count, MAX_SCORED_TRAIN_ROWS, False
                )
            scored_X.append(encoder.transform(fold_data.train_X.iloc[scored_indices]))
            scored_y.append(encode_labels(fold_data.train_y.iloc[scored_indices]))
        return EncodedFoldData(
            imputer=fold_data.imputer,
            encoder=encoder,
            classes=fold_data.classes,
            ordered=table.ordered,
            has_missing=self.fold.impute == "none",
            X=encoder.transform(X),
            y=encode_labels(y),
            weights=training_set.weights if training_set else None,
            markers={name: (X[name] == "yes").to_numpy(float) for name in marker_names},
            scored_X=encoder.concatenate_rows(scored_X),
            scored_y=np.concatenate(scored_y),
            test_row_count=len(fold_data.test_y),
        )


def _fit_estimator(
    classifier: Classifier, data: EncodedFoldData, seed: int, features: tuple[str, ...] | None
) -> FittedClassifier:
    """Build the estimator of `classifier` and fit it on the classes present in `data`."""
    present_classes, y = np.unique(data.y, return_inverse=True)
    if len(present_classes) < 2:
        raise TaskError("the training set has fewer than two classes left")
    estimator = classifier.build_for_classes(
        seed, [data.classes[code] for code in present_classes], data.ordered
    )
    if data.has_missing and not classifier.accepts_missing(estimator):
        raise NotApplicableError("the classifier takes no missing values")
    _resolve_constraints(estimator, data, features)
    fit_arguments = {} if data.weights is None else prepare_weighted_fit(estimator, y, data.weights)
    X = append_columns(data.encoder.copy_features(data.X, features), data.markers)
    estimator.fit(X, y, **fit_arguments)
    predicts_most_probable = classifier.predicts_most_probable
    return FittedClassifier(
        data.encoder,
        features,
        estimator,
        present_classes,
        len(data.classes),
        predicts_most_probable,
        tuple(data.markers),
    )


def _resolve_constraints(
    estimator: Any, data: EncodedFoldData, features: tuple[str, ...] | None
) -> None:
    """Map the estimator's per-feature constraints to the encoded columns."""
    widths = data.encoder.widths
    indicator_names = set(data.imputer.indicators.values())
    selected_widths = {name: widths[name] for name in features} if features else widths
    selected_widths = selected_widths | dict.fromkeys(data.markers, 1)
    feature_names = [name for name in widths if name not in indicator_names]
    constraints_in_place(estimator, feature_names, selected_widths, list(data.encoder.levels))

"""Extraction of a linear equation, in the original units, from a fitted pipeline.

The equation is estimated from the pipeline's predictions and then verified against them. It
therefore includes recalibration and any scaling inside the estimator, and is never returned for a
model that it does not reproduce.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from bench.data.tabular_data import TabularData
from bench.pipeline.encoding import Encoder, FrameEncoder
from bench.pipeline.fitted import FittedPipeline, ModelOutput
from bench.pipeline.imputation import EMPTY_COLUMN_LEVEL
from bench.pipeline.transforms import ColumnTransform, TermEncoder

Link = Literal["against_first", "cumulative"]
type PublicLevels = Mapping[str, Sequence[str]]

MAX_PROBABILITY_ERROR = 1e-4
"""The maximum difference between a probability from the equation and the model's."""
MAX_VERIFIED_ROWS = 1000
MAX_BATCH_CELLS = 2_000_000
FINITE_DIFFERENCE_STEP = 0.01
MAX_THRESHOLD_LOG_ODDS = 20.0
BISECTION_STEP_COUNT = 50
MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Equation:
    """The coefficients of a model whose log odds are linear in the features."""

    link: Link
    """The log odds are of a class against the first, or of a class and all higher classes."""
    target: str
    classes: tuple[str, ...]
    terms: pd.DataFrame
    """`class, feature, level, coefficient, if_missing`. The intercept has no feature.

    A numeric coefficient has no level. For a missing value, the term with level `(missing)` is
    added to the term for `if_missing`, which is empty if the imputed value is not fixed. A level
    that is private in the schema has no term, since its text may identify a subject.
    """
    transforms: dict[str, ColumnTransform]
    """The definition of the terms with the levels `(log)` and `(spline N)`, by feature."""
    dates: tuple[str, ...]
    threshold: float | None
    """For a binary target, the probability above which the second class is predicted."""


@dataclass(frozen=True)
class EncodedEquation:
    """A linear equation in the columns of the encoded feature matrix."""

    link: Link
    intercepts: np.ndarray
    """Shape (classes - 1,)."""
    slopes: np.ndarray
    """Shape (encoded columns, classes - 1)."""


def extract_equation(
    pipeline: FittedPipeline, data: TabularData, train_indices: np.ndarray
) -> Equation | None:
    """Return the equation of `pipeline`, or None if its log odds are not linear.

    It is also None if a feature has only private levels: no row could be scored without them.

    Args:
        pipeline: The fitted pipeline.
        data: The dataset that it was fitted on.
        train_indices: The indices of the training rows in `data`.
    """
    public_levels = data.list_public_levels()
    if not has_printable_terms(pipeline, public_levels):
        return None
    X_subset = pipeline.imputer.transform(data.X.iloc[select_verified_rows(train_indices)])
    X_encoded = pipeline.classifier.encoder.transform(X_subset)
    if (equation := estimate_equation(pipeline, X_encoded)) is None:
        return None
    terms = build_terms(pipeline, public_levels, data.classes[1:], equation)
    features = set(terms["feature"])
    transforms = get_transforms(pipeline)
    return Equation(
        equation.link,
        data.target,
        data.classes,
        terms,
        {name: transform for name, transform in transforms.items() if name in features},
        tuple(name for name in data.date_columns if name in features),
        _find_threshold(pipeline, X_encoded, equation) if len(data.classes) == 2 else None,
    )


def select_verified_rows(rows: np.ndarray) -> np.ndarray:
    """Return at most `MAX_VERIFIED_ROWS` evenly spaced items of `rows`."""
    return rows[:: -(-len(rows) // MAX_VERIFIED_ROWS)]


def get_matrix_encoder(pipeline: FittedPipeline) -> Encoder | FrameEncoder:
    """Return the encoder that builds the estimator's input, after any non-linear terms."""
    encoder = pipeline.classifier.encoder
    return encoder.term_encoder if isinstance(encoder, TermEncoder) else encoder


def get_transforms(pipeline: FittedPipeline) -> dict[str, ColumnTransform]:
    """Return the fitted transform of each feature that has one."""
    encoder = pipeline.classifier.encoder
    return encoder.transforms if isinstance(encoder, TermEncoder) else {}


def has_printable_terms(pipeline: FittedPipeline, public_levels: PublicLevels) -> bool:
    """Return whether `pipeline` encodes a matrix whose features all have a level to name."""
    encoder = get_matrix_encoder(pipeline)
    # A real level with this name would be indistinguishable from the missingness term.
    if not isinstance(encoder, Encoder) or MISSING_LEVEL in pipeline.imputer.training_levels:
        return False
    features = pipeline.classifier.features or pipeline.imputer.columns
    return all(
        _list_levels(encoder, name, public_levels)
        for name in features
        if name in encoder.levels and name in pipeline.imputer.fill_values
    )


def _list_levels(encoder: Encoder, name: str, public_levels: PublicLevels) -> list[str]:
    """Return the training levels that the equation may name, with the reference level first."""
    training_levels = encoder.levels[name].dtype.categories
    # A missingness indicator is not a column of the dataset.
    return [level for level in public_levels.get(name, training_levels) if level in training_levels]


def estimate_equation(pipeline: FittedPipeline, X_encoded: np.ndarray) -> EncodedEquation | None:
    """Return the equation that reproduces the probabilities for `X_encoded`, if there is one."""
    if np.isnan(X_encoded).any():
        return None
    for link in ("against_first", "cumulative"):
        try:
            coefficients = _estimate_coefficients(pipeline.predict_encoded, X_encoded, link)
        except Exception:  # A categorical or count model may reject interpolated points.
            return None
        if coefficients:
            return EncodedEquation(link, *coefficients)
    return None


def _estimate_coefficients(
    predict: Callable[[np.ndarray], ModelOutput], X_encoded: np.ndarray, link: Link
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return intercepts and slopes that reproduce the probabilities for `X_encoded`, or None."""
    output = predict(X_encoded)
    if not output.has_probabilities:
        return None

    def predict_log_odds(matrix: np.ndarray) -> np.ndarray:
        return _to_log_odds(predict(matrix).scores, link)

    def matches_model(log_odds: np.ndarray) -> bool:
        is_finite = np.isfinite(log_odds).all()
        return bool(
            is_finite
            and np.abs(_to_probabilities(log_odds, link) - output.scores).max()
            <= MAX_PROBABILITY_ERROR
        )

    # A small step toward each row detects nonlinearity before the costlier per-column steps.
    center = X_encoded.mean(axis=0, keepdims=True)
    if not np.isfinite(center_log_odds := predict_log_odds(center)).all():
        return None
    if not matches_model(
        center_log_odds
        + (
            predict_log_odds(center + FINITE_DIFFERENCE_STEP * (X_encoded - center))
            - center_log_odds
        )
        / FINITE_DIFFERENCE_STEP
    ):
        return None
    steps = compute_steps(X_encoded)
    perturbed_log_odds = np.concatenate(
        [predict_log_odds(batch) for batch in _iter_perturbed_batches(center, steps)]
    )
    slopes = (perturbed_log_odds - center_log_odds) / steps[:, None]
    intercepts = (center_log_odds - center @ slopes)[0]
    return (intercepts, slopes) if matches_model(intercepts + X_encoded @ slopes) else None


def compute_steps(X_encoded: np.ndarray) -> np.ndarray:
    """Return the step of the finite difference in each column."""
    scales = np.where(np.ptp(X_encoded, axis=0) > 0, X_encoded.std(axis=0), 1.0)
    return FINITE_DIFFERENCE_STEP * scales


def _iter_perturbed_batches(center: np.ndarray, steps: np.ndarray) -> Iterator[np.ndarray]:
    """Yield copies of `center` with one column perturbed per row, in batches of bounded size."""
    for column_indices in np.array_split(
        np.arange(len(steps)), 1 + len(steps) ** 2 // MAX_BATCH_CELLS
    ):
        batch = np.repeat(center, len(column_indices), axis=0)
        batch[np.arange(len(column_indices)), column_indices] += steps[column_indices]
        yield batch


def _to_log_odds(probabilities: np.ndarray, link: Link) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        if link == "against_first":
            return np.log(probabilities[:, 1:]) - np.log(probabilities[:, :1])
        return -logit(probabilities.cumsum(axis=1)[:, :-1])


def _to_probabilities(log_odds: np.ndarray, link: Link) -> np.ndarray:
    if link == "against_first":
        return softmax(np.pad(log_odds, ((0, 0), (1, 0))), axis=1)
    return -np.diff(expit(log_odds), axis=1, prepend=1, append=0)


def _find_threshold(
    pipeline: FittedPipeline, X_encoded: np.ndarray, equation: EncodedEquation
) -> float | None:
    """Find the probability at which the predicted label changes, by bisection on the log odds."""
    predict = pipeline.predict_encoded
    slopes = equation.slopes
    if not slopes.any():
        return None
    direction = slopes.T / (slopes**2).sum()
    center = X_encoded.mean(axis=0, keepdims=True)
    zero_log_odds_point = center - (equation.intercepts + center @ slopes) * direction
    low = -MAX_THRESHOLD_LOG_ODDS
    high = MAX_THRESHOLD_LOG_ODDS
    for _ in range(BISECTION_STEP_COUNT):
        middle = (low + high) / 2
        low, high = (
            (low, middle)
            if predict(zero_log_odds_point + middle * direction).labels[0]
            else (middle, high)
        )
    threshold = float(expit(middle))
    output = predict(X_encoded)
    is_unambiguous = np.abs(output.scores[:, 1] - threshold) > MAX_PROBABILITY_ERROR
    reproduces_labels = np.array_equal(
        (output.scores[:, 1] > threshold)[is_unambiguous], output.labels[is_unambiguous] == 1
    )
    return threshold if reproduces_labels else None


def build_terms(
    pipeline: FittedPipeline,
    public_levels: PublicLevels,
    labels: Sequence[str],
    equation: EncodedEquation,
) -> pd.DataFrame:
    """Return `Equation.terms` for the classes `labels`."""
    coefficients = convert_coefficients(pipeline, public_levels, equation)
    fill_values = get_fill_values(pipeline, public_levels)
    return pd.DataFrame(
        [
            (label, name, level, values[index], fill_values.get(name))
            for index, label in enumerate(labels)
            for (name, level), values in coefficients.items()
        ],
        columns=["class", "feature", "level", "coefficient", "if_missing"],
        dtype=object,
    ).astype({"coefficient": float})


def get_fill_values(pipeline: FittedPipeline, public_levels: PublicLevels) -> dict[str, Any]:
    """Return each feature's imputed value, or None if it varies or is a private level."""
    imputer = pipeline.imputer
    fill_values = {name: imputer.get_fixed_fill_value(name) for name in imputer.columns}
    return {
        name: value if value in public_levels.get(name, [value]) else None
        for name, value in fill_values.items()
    }


def convert_coefficients(
    pipeline: FittedPipeline, public_levels: PublicLevels, equation: EncodedEquation
) -> dict[tuple[str, str], np.ndarray]:
    """Return the coefficients in the original units, by feature and level. The map is linear."""
    imputer = pipeline.imputer
    encoder = get_matrix_encoder(pipeline)
    assert isinstance(encoder, Encoder)
    scaler = encoder.scaler
    centers = np.zeros(encoder.width)
    scales = np.ones(encoder.width)
    centers[encoder.positions(scaler.names)] = scaler.centers[:, 0]
    scales[encoder.positions(scaler.names)] = scaler.scales[:, 0]
    slopes = equation.slopes / scales[:, None]
    intercepts = equation.intercepts - centers @ slopes
    transforms = get_transforms(pipeline)

    def compute_level_effects(name: str, levels: list[str]) -> dict[str, np.ndarray]:
        """Return effects relative to the first level, and add its effect to the intercepts."""
        encoding = encoder.levels[name]
        codes = {level: code for code, level in enumerate(encoding.dtype.categories.tolist())}
        offsets = encoding.column_offsets[[codes.get(level, -1) for level in levels]]
        effects = slopes[encoder.blocks[name]][offsets]
        intercepts[:] += effects[0]
        return dict(zip(levels, effects - effects[0], strict=True))

    coefficients = {("", ""): intercepts}
    features = set(pipeline.classifier.features or imputer.columns)
    for name in filter(features.__contains__, imputer.columns):
        if name not in imputer.fill_values:  # A column that was empty in training is a constant.
            if name in encoder.levels:
                compute_level_effects(name, [EMPTY_COLUMN_LEVEL])
            continue
        if name in encoder.levels:
            effects = compute_level_effects(name, _list_levels(encoder, name, public_levels))
        else:
            # A feature's terms are adjacent columns.
            term_names = transforms[name].term_names if name in transforms else [""]
            effects = dict(zip(term_names, slopes[encoder.blocks[name].start :], strict=False))
        if name in imputer.indicators:
            indicator_effects = compute_level_effects(imputer.indicators[name], ["no", "yes"])
            effects[MISSING_LEVEL] = indicator_effects["yes"]
        coefficients |= {(name, level): values for level, values in effects.items()}
    return coefficients

"""The sample size that a prediction model needs, by the criteria of Riley et al. (2019)."""

import math

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from bench.results.manifest import Manifest
from bench.results.schema import TABLE_SCHEMAS

# Riley et al. recommend this value where no earlier model informs the anticipated performance.
DEFAULT_NAGELKERKE_R_SQUARED = 0.15
MIN_SHRINKAGE = 0.9
MAX_NAGELKERKE_OPTIMISM = 0.05
MAX_PREVALENCE_ERROR = 0.05
Z_95 = 1.96
QUADRATURE_POINT_COUNT = 80


def count_parameters(X: pd.DataFrame, has_missing_indicators: bool = False) -> int:
    """Count the coefficients of a linear model of `X`, without the intercept.

    A numeric feature has one, a categorical feature has one for each level after the first, and
    with `has_missing_indicators`, each feature with missing values has one more.
    """
    categorical_features = X.select_dtypes("category")
    dummy_count = sum(max(column.nunique() - 1, 0) for _, column in categorical_features.items())
    indicator_count = int(X.isna().any().sum()) if has_missing_indicators else 0
    return X.shape[1] - categorical_features.shape[1] + dummy_count + indicator_count


def compute_required_rows(
    parameter_count: int, prevalence: float, anticipated_auc: float | None = None
) -> int:
    """Return the smallest row count that limits overfitting and estimates the prevalence.

    Args:
        parameter_count: The number of candidate coefficients.
        prevalence: The fraction of rows with the event, strictly between 0 and 1.
        anticipated_auc: The expected AUC. None assumes `DEFAULT_NAGELKERKE_R_SQUARED`.
    """
    null_loss = -prevalence * math.log(prevalence) - (1 - prevalence) * math.log1p(-prevalence)
    max_r_squared = -math.expm1(-2 * null_loss)
    r_squared = DEFAULT_NAGELKERKE_R_SQUARED * max_r_squared
    if anticipated_auc is not None:
        model_loss = _compute_expected_log_loss(anticipated_auc, prevalence)
        r_squared = -math.expm1(-2 * (null_loss - model_loss))
    optimism_shrinkage = r_squared / (r_squared + MAX_NAGELKERKE_OPTIMISM * max_r_squared)
    row_counts = [
        parameter_count / ((shrinkage - 1) * math.log1p(-r_squared / shrinkage))
        for shrinkage in (MIN_SHRINKAGE, optimism_shrinkage)
    ]
    row_counts.append((Z_95 / MAX_PREVALENCE_ERROR) ** 2 * prevalence * (1 - prevalence))
    return math.ceil(max(row_counts))


def _compute_expected_log_loss(auc: float, prevalence: float) -> float:
    """Return the loss of a calibrated model whose score is normal with unit variance by class."""
    class_distance = math.sqrt(2) * ndtri(auc)
    points, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_POINT_COUNT)
    margins = class_distance * (points + class_distance / 2)
    losses = -prevalence * np.log(expit(margins + logit(prevalence)))
    losses -= (1 - prevalence) * np.log(expit(margins - logit(prevalence)))
    return float(weights @ losses / weights.sum())


def compute_sample_size_table(manifest: Manifest) -> pd.DataFrame:
    """Return the table `sample_size`. Of three or more classes, the rarest is the event."""
    return TABLE_SCHEMAS["sample_size"].build_table(
        {
            "dataset": dataset.label,
            "parameters": dataset.parameters,
            "rows": dataset.development_row_count,
            "events": dataset.event_count,
            "rows_required": compute_required_rows(
                dataset.parameters,
                dataset.event_count / dataset.development_row_count,
                dataset.anticipated_auc,
            ),
            "anticipated_auc": dataset.anticipated_auc,
        }
        for dataset in manifest.datasets
        if dataset.parameters
    )

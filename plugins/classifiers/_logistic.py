"""The penalty of scikit-learn's logistic regression: `C` up to 1.9, and `alpha` from 1.10."""

from typing import Any

from sklearn.linear_model import LogisticRegression

_ACCEPTS_ALPHA = "alpha" in LogisticRegression().get_params()


def build_logistic_regression(inverse_penalty: float, **params: Any) -> LogisticRegression:
    """Return an unfitted estimator with C = `inverse_penalty`, which is infinite for no penalty."""
    penalty = {"alpha": 1 / inverse_penalty} if _ACCEPTS_ALPHA else {"C": inverse_penalty}
    return LogisticRegression(**penalty, **params)

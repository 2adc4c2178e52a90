"""The proportional odds model."""

from typing import Any, override

from pydantic import NonNegativeFloat, PositiveInt

import bench


class OrdinalLogistic(bench.Classifier):
    """Ordinal (cumulative logit) logistic regression, in the dataset's class order."""

    name = "ordinal_logistic"
    short_name = "Ordinal regression"
    title = "ordinal logistic regression"
    citation = (
        "McCullagh P (1980). Regression models for ordinal data. "
        "Journal of the Royal Statistical Society B 42, 109-142."
    )
    requires = ("sklearn", "scipy")
    typical_seconds = 0.01
    is_linear = True
    needs_order = True
    takes_categories = False
    predicts_most_probable = True

    alpha: NonNegativeFloat = 0.0
    """A ridge penalty on the coefficients; 1 is as strong as `logistic`'s default."""
    max_iter: PositiveInt = 100

    @override
    def describe(self, shape: bench.TableShape) -> str:
        return f"{'ridge-penalised' if self.alpha else 'unpenalised'} {self.title}"

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._cumulative_logit import CumulativeLogit

        return CumulativeLogit(self.alpha, self.max_iter)

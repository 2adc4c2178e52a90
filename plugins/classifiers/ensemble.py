"""A default classifier for small datasets, and the default teacher of `distil`."""

from typing import Any, override

from pydantic import Field

import bench


class Ensemble(bench.Classifier):
    """Two ridge regressions, two forests and boosted trees, averaged. It needs no tuning."""

    name = "ensemble"
    short_name = "Ensemble"
    title = (
        "an ensemble that averages the probabilities of two ridge-penalised logistic "
        "regressions, a random forest, extremely randomised trees and gradient boosting"
    )
    requires = ("sklearn",)
    typical_seconds = 0.3
    predicts_most_probable = True
    takes_categories = False

    trees: int = Field(60, ge=1, description="The trees in each forest, and the boosting rounds.")

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._averaging import AveragingClassifier

        return AveragingClassifier(self.trees, random_state=seed)

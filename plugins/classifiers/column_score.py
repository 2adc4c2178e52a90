"""An existing clinical score, as a comparator."""

from typing import Any, override

from pydantic import Field

import bench


class ColumnScore(bench.Classifier):
    """An existing score, used as it is. It gives probabilities only after `recalibrate`."""

    name = "column_score"
    short_name = "Existing score"
    title = "an existing score"
    typical_seconds = 0.001
    takes_missing = False

    column: str = Field(description="The numeric column that holds the score.")
    higher_is_positive: bool = Field(
        default=True, description="False if low scores indicate the positive class."
    )
    cutoff: float | None = Field(
        default=None,
        description="The score from which the positive class is predicted. Default: the score "
        "that predicts as many positive training rows as there are.",
    )

    @override
    def get_fixed_features(self) -> list[str]:
        return [self.column]

    @override
    def build(self, seed: int) -> Any:
        from bench_plugins.classifiers._column_score import ColumnScoreClassifier

        return ColumnScoreClassifier(1 if self.higher_is_positive else -1, self.cutoff)

    @override
    def build_for_classes(self, seed: int, classes: Any, ordered: bool) -> Any:
        if len(classes) > 2:
            raise bench.NotApplicableError("an existing score applies only to two classes")
        return self.build(seed)

    @override
    def describe(self, shape: bench.TableShape) -> str:
        return f"the existing score {self.column}, without refitting"

    @override
    def departures(self) -> list[str]:
        if self.cutoff is not None:
            return []
        return [
            f"The cut-off of {self.column} was chosen so that the predicted and observed "
            "prevalence were as close as possible in the training data."
        ]

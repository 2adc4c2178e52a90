"""Transfer: real rows of a related cohort, weighted by how well they predict the local rows."""

from typing import override

import numpy as np
from pydantic import Field

import bench

CANDIDATE_WEIGHTS = (0.0, 0.03, 0.1, 0.3, 1.0)


class Transfer(bench.SourceAugmenter):
    """Add real rows of a related cohort, with the weight that the training rows support."""

    name = "transfer"
    short_name = "Transfer"
    title = "transfer from a source cohort"
    citation = (
        "Ibrahim JG, Chen MH (2000). Power prior distributions for regression models. "
        "Statistical Science 15(1), 46-60."
    )
    requires = ("sklearn",)
    typical_seconds = 0.2
    takes_missing = True
    uses_randomness = True

    max_rows: int = Field(
        2000, ge=1, description="A larger source is sampled at random to this many rows."
    )
    weight: float | None = Field(
        None,
        gt=0,
        le=1,
        description="A fixed weight for each source row, which turns off the safety checks. "
        "Default: chosen from the training rows, from 0 to 1.",
    )

    @override
    def describe(self, shape: bench.TableShape) -> str:
        description = f"transfer of up to {self.max_rows:,} rows from a source cohort"
        if self.weight:
            return f"{description}, at a fixed weight"
        return (
            f"{description}, at a weight from 0 to 1 that was chosen by cross-validation of ridge "
            "logistic regression within the training data"
        )

    @override
    def departures(self) -> list[str]:
        if self.weight:
            return []
        return [
            "Transfer applied the power prior as a weight on each source row. The candidate "
            f"weights were {', '.join(f'{weight:g}' for weight in CANDIDATE_WEIGHTS)}, and their "
            "median was taken with probabilities proportional to their cross-validated "
            "likelihoods. The weight was 0 if the source's labels were unrelated to its "
            "predictors (permutation test, p > 0.01) or its model contradicted the training data."
        ]

    @override
    def compute_weights(
        self, local: bench.LabeledRows, source: bench.LabeledRows, seed: int
    ) -> np.ndarray:
        weights = np.zeros(len(source.y))
        indices = np.random.default_rng(seed).permutation(len(weights))[: self.max_rows]
        sample = bench.LabeledRows(
            source.X.iloc[indices], source.y.iloc[indices], source.groups[indices]
        )
        source_weight = self.weight or _select_weight(local, sample, seed)
        bench.record(source_weight=source_weight)
        weights[indices] = source_weight
        return weights


def _select_weight(local: bench.LabeledRows, source: bench.LabeledRows, seed: int) -> float:
    from bench_plugins.augmenters._source_relevance import PooledRows

    rows = PooledRows(local, source, seed)
    # Random or slightly misleading rows shrink an overfitted model, which the likelihood rewards.
    if not rows.has_source_signal():
        bench.record(source_rejected="its labels are unrelated to its features")
        return 0.0
    if not rows.has_same_direction():
        bench.record(source_rejected="its model contradicts the training rows")
        return 0.0
    log_likelihoods = np.array(list(map(rows.compute_log_likelihood, CANDIDATE_WEIGHTS)))
    # With few local rows the maximum is mostly noise, so take the posterior median.
    cumulative_likelihoods = np.exp(log_likelihoods - log_likelihoods.max()).cumsum()
    return CANDIDATE_WEIGHTS[
        np.searchsorted(cumulative_likelihoods, cumulative_likelihoods[-1] / 2)
    ]

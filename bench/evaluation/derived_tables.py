"""The result tables that are functions of the other tables, for new and migrated results alike."""

from dataclasses import replace

import pandas as pd

from bench.evaluation.class_means import compute_class_means_table
from bench.evaluation.diagnostics import compute_diagnostics_table
from bench.evaluation.heterogeneity import compute_heterogeneity_table
from bench.evaluation.means import compute_means_table
from bench.evaluation.sample_size import compute_sample_size_table
from bench.evaluation.score_tensor import ScoreTensor
from bench.results.model import Results


def add_derived_tables(results: Results, reported_values: pd.Series | None = None) -> Results:
    """Return a copy of `results` with the derived tables. See `ScoreTensor` for the values."""
    tensor = ScoreTensor(results.scores, results.manifest, reported_values)
    results = replace(results, sample_size=compute_sample_size_table(results.manifest))
    return replace(
        results,
        means=compute_means_table(tensor),
        class_means=compute_class_means_table(results.per_class, results.manifest),
        heterogeneity=compute_heterogeneity_table(results.estimates, results.manifest),
        diagnostics=compute_diagnostics_table(results, tensor),
    )

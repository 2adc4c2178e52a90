"""The table of random-effects summaries over sites, from the sites' rows of `estimates`."""

import numpy as np
import pandas as pd

from bench.metrics.registry import get_metrics
from bench.results.manifest import Manifest
from bench.results.schema import COMBINATION_COLUMNS, TABLE_SCHEMAS
from bench.stats.meta_analysis import summarize_site_scores


def compute_heterogeneity_table(estimates: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Summarize each combination and metric that has an interval in at least two sites."""
    metrics = get_metrics(manifest)
    tables = []
    for dataset in manifest.datasets:
        site_rows = estimates[
            (estimates["dataset"] == dataset.label) & estimates["subgroup"].isin(dataset.sites)
        ]
        for name, rows in site_rows.groupby("metric", sort=False):
            combinations = rows.groupby(COMBINATION_COLUMNS, dropna=False, sort=False)
            site_indices = pd.Index(dataset.sites).get_indexer(rows["subgroup"])
            site_values = np.full((3, combinations.ngroups, len(dataset.sites)), np.nan)
            site_values[:, combinations.ngroup(), site_indices] = rows[
                ["value", "ci_low", "ci_high"]
            ].T
            limits = metrics[str(name)].get_limits(len(dataset.classes))
            scores, ci_low, ci_high = site_values
            summary = summarize_site_scores(scores, ci_low, ci_high, limits)
            keys = combinations.head(1)[[*COMBINATION_COLUMNS, "metric"]]
            tables.append(keys.assign(**summary._asdict())[summary.n > 1])
    return TABLE_SCHEMAS["heterogeneity"].concat_tables(tables)

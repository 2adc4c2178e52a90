"""The table of per-class rates, aggregated over splits in the same way as the metrics."""

import pandas as pd

from bench.metrics.label_counts import PER_CLASS_RATES
from bench.results.manifest import Manifest
from bench.results.schema import COMBINATION_COLUMNS, FOLD_COLUMNS, TABLE_SCHEMAS

_CLASS_COLUMNS = [*COMBINATION_COLUMNS, "class"]


def compute_class_means_table(per_class: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Summarize the `per_class` table. `n` and `sd` describe the per-split rates."""
    by_class = per_class.groupby(_CLASS_COLUMNS, dropna=False, sort=False)
    split_rates = by_class[list(PER_CLASS_RATES)]
    is_pooled = manifest.design.aggregate == "pooled"
    columns = {
        "value": _compute_pooled_rates(per_class, manifest) if is_pooled else split_rates.mean(),
        "sd": split_rates.std(),
        "n": split_rates.count(),
    }
    supports = by_class["support"].sum().to_numpy(float) / by_class["seed"].nunique().to_numpy()
    keys = by_class.size().index.to_frame(index=False).assign(support=supports)
    rate_tables = [
        keys.assign(
            metric=rate, **{name: table[rate].to_numpy() for name, table in columns.items()}
        )
        for rate in PER_CLASS_RATES
    ]
    return TABLE_SCHEMAS["class_means"].build_table(
        pd.concat(rate_tables).sort_index(kind="stable")
    )


def _compute_pooled_rates(per_class: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Compute each rate from the summed counts of each seed, or seed and site, and average it."""
    table = per_class.astype({"support": float})
    site_datasets = [dataset.label for dataset in manifest.datasets if dataset.sites]
    table["site"] = table["fold"].where(table["dataset"].isin(site_datasets))
    split_sizes = table.groupby(FOLD_COLUMNS, dropna=False)["support"].transform("sum")
    table["negatives"] = split_sizes - table["support"]
    table["true_positives"] = (table["recall"] * table["support"]).round()
    table["true_negatives"] = (table["specificity"] * table["negatives"]).round()
    counts = table.groupby([*_CLASS_COLUMNS, "seed", "site"], dropna=False, sort=False)[
        ["support", "negatives", "true_positives", "true_negatives"]
    ].sum()
    true_positives = counts["true_positives"].where(counts["support"] > 0)
    predicted_counts = true_positives + counts["negatives"] - counts["true_negatives"]
    seed_rates = pd.DataFrame(
        {
            "precision": true_positives / predicted_counts,
            "recall": true_positives / counts["support"],
            "specificity": counts["true_negatives"] / counts["negatives"],
            "f1": 2 * true_positives / (counts["support"] + predicted_counts),
        }
    )
    return seed_rates.reset_index().groupby(_CLASS_COLUMNS, dropna=False, sort=False).mean()

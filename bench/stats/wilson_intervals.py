"""Wilson intervals for proportions on a seed's single test set, assuming independent rows."""

import pandas as pd

from bench.results.manifest import Manifest
from bench.results.schema import COMBINATION_COLUMNS
from bench.stats.significance import compute_wilson_interval

_SPLIT_COLUMNS = [*COMBINATION_COLUMNS, "seed"]


def compute_wilson_table(per_class: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Compute the `intervals` table from the `per_class` table, by combination and seed.

    It covers accuracy and, for binary targets, recall, specificity and precision.
    """
    single_split_datasets = [
        dataset.label for dataset in manifest.datasets if dataset.design.splits_per_seed == 1
    ]
    per_class = per_class[per_class["dataset"].isin(single_split_datasets)]
    if per_class.empty:
        return pd.DataFrame()
    rates = per_class.reset_index(drop=True).astype({"support": float})
    rates["true_positives"] = (rates["recall"] * rates["support"]).fillna(0).round()
    by_split = rates.groupby(_SPLIT_COLUMNS, dropna=False, sort=False)
    rates[["rows", "correct"]] = by_split[["support", "true_positives"]].transform("sum")
    rates["split"] = by_split.ngroup()

    split_totals = rates.drop_duplicates("split")
    positive_classes = {
        dataset.label: dataset.positive
        for dataset in manifest.datasets
        if len(dataset.classes) == 2
    }
    positive_rates = rates[rates["class"] == rates["dataset"].map(positive_classes)]
    negative_counts = positive_rates["rows"] - positive_rates["support"]
    false_positives = negative_counts - (
        positive_rates["correct"] - positive_rates["true_positives"]
    )
    predicted_counts = positive_rates["true_positives"] + false_positives
    metric_tables = [
        split_totals.assign(
            metric="accuracy",
            value=split_totals["correct"] / split_totals["rows"],
            n=split_totals["rows"],
        ),
        positive_rates.assign(
            metric="recall", value=positive_rates["recall"], n=positive_rates["support"]
        ),
        positive_rates.assign(
            metric="specificity", value=positive_rates["specificity"], n=negative_counts
        ),
        positive_rates.assign(
            metric="precision", value=positive_rates["precision"], n=predicted_counts
        ),
    ]
    table = pd.concat(
        [metric_table for metric_table in metric_tables if len(metric_table)]
    ).sort_values("split", kind="stable")
    if manifest.design.aggregate == "pooled":
        table["value"] = table["value"].where(table["n"] > 0)
    ci_low, ci_high = compute_wilson_interval(table["value"].to_numpy(), table["n"].to_numpy())
    return table.assign(ci_low=ci_low, ci_high=ci_high)

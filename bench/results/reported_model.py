"""Selection of the model that the report recommends and shows in detail."""

import pandas as pd

from bench.results.keys import CombinationKey
from bench.results.manifest import Manifest

INTERCEPT_NAME = "(intercept)"
"""The `feature` of the intercept in the table `coefficients`."""


def select_reported_model(
    manifest: Manifest, best: pd.DataFrame, dataset: str, train_rows: int | None
) -> CombinationKey:
    """Select `report.model`, else the best unaugmented classifier or a significantly better one.

    Args:
        manifest: The manifest of the run.
        best: The table `best`. Its row for the first of the suite's metrics decides.
        dataset: The dataset label.
        train_rows: The training size; None means all rows.

    Returns:
        The combination. Without a row in `best`, it is the first classifier with the baseline.
    """
    protocol = manifest.design
    if protocol.reported_model:
        return CombinationKey(dataset, train_rows, *protocol.reported_model)
    size_mask = best["train_rows"].to_numpy(int, na_value=0) == (train_rows or 0)
    rows = best[size_mask & (best["dataset"] == dataset) & (best["without_classifier"] != "")]
    rows_by_metric = {row["metric"]: row for row in rows.to_dict("records")}
    row = next((rows_by_metric[name] for name in protocol.metrics if name in rows_by_metric), None)
    if row is None:
        first_classifier = manifest.classifiers[0].classifier
        labels = protocol.baseline_augmenter, protocol.baseline_amount, first_classifier
    elif row["verdict"] == "helps":
        labels = row["with_augmenter"], row["with_amount"], row["with_classifier"]
    else:
        labels = manifest.arms[0].augmenter, "", row["without_classifier"]
    return CombinationKey(dataset, train_rows, *labels)

"""Migration of results from format 2 to format 3."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.evaluation.derived_tables import add_derived_tables
from bench.metrics.registry import get_metrics
from bench.results.manifest import Manifest
from bench.results.model import Results
from bench.results.schema import FOLD_COLUMNS, TABLE_SCHEMAS
from bench.stats.meta_analysis import compute_prediction_interval
from bench.stats.significance import (
    SCORE_TOLERANCE,
    compute_holm_p_values,
    compute_min_wilcoxon_p_values,
)


def migrate_manifest(stored_manifest: dict[str, Any]) -> dict[str, Any]:
    """Name each step of a chain, and record that equivalence rested on two one-sided tests."""
    protocol = stored_manifest["design"]
    return stored_manifest | {
        "arms": list(map(_split_chain_name, stored_manifest["arms"])),
        "design": protocol | {"equivalence_level": 1 - 2 * protocol["alpha"]},
        "classifiers": [
            record | {"recalibrate": protocol.get("recalibrate", False)}
            for record in stored_manifest["classifiers"]
        ],
        "datasets": list(map(_count_positive_training_rows, stored_manifest["datasets"])),
    }


def _count_positive_training_rows(dataset: dict[str, Any]) -> dict[str, Any]:
    """Convert `training_events`, in which format 2 counted the smaller class."""
    positive_count = dataset["classes"].get(dataset["positive"], 0)
    if not dataset.get("training_events") or positive_count <= min(dataset["classes"].values()):
        return dataset
    return dataset | {"training_events": round(dataset["trained_on"]) - dataset["training_events"]}


def _split_chain_name(method: dict[str, Any]) -> dict[str, Any]:
    if not method.get("steps"):
        return method
    named_steps = zip(method["steps"], method["short_name"].split(" + "), strict=False)
    return method | {"steps": [step | {"short_name": name} for step, name in named_steps]}


def migrate_results(results: Results) -> Results:
    """Compute what follows from the stored tables. Other additions of format 3 load as empty."""
    results = replace(
        results,
        pooled=_add_pooled_columns(results),
        rank_tests=_add_min_p_values(results.rank_tests),
        **{
            name: _add_test_statistics(getattr(results, name), results.manifest)
            for name in ("verdicts", "comparisons", "classifier_comparisons")
        },
    )
    confusion = TABLE_SCHEMAS["confusion"].concat_tables(
        [results.confusion, *_recover_event_counts(results)]
    )
    # The recovered counts serve the diagnostics only: they are not complete confusion matrices.
    derived = add_derived_tables(replace(results, confusion=confusion))
    return replace(derived, confusion=results.confusion)


def _add_test_statistics(table: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Add `df` and Nadeau and Bengio's `t` to the tests over splits, which have a plain test."""
    ratios = {dataset.label: dataset.test_to_train for dataset in manifest.datasets}
    variance_factors = 1 + table["n"].astype(float) * table["dataset"].map(ratios).astype(float)
    df = (table["n"] - 1).where(table["p_plain"].notna())
    return table.assign(
        df=df.astype(float),
        df_plain=df,
        t_nadeau_bengio=table["t_plain"] / np.sqrt(variance_factors),
    )


def _add_pooled_columns(results: Results) -> pd.DataFrame:
    metrics = get_metrics(results.manifest)
    class_count = max(len(dataset.classes) for dataset in results.manifest.datasets)
    key_columns = ["train_rows", "augmenter", "amount", "metric"]
    verdicts = results.verdicts[results.verdicts["verdict"] != ""]
    tables = []
    for name, rows in results.pooled.groupby("metric", sort=False):
        metric = metrics[str(name)]
        gains = verdicts["diff"] * (1 if metric.higher_is_better else -1)
        loss_counts = (
            verdicts.assign(lost=gains <= -SCORE_TOLERANCE)
            .groupby(key_columns, dropna=False, as_index=False)["lost"]
            .sum()
        )
        lost = rows[key_columns].merge(loss_counts, "left")["lost"].to_numpy()
        interval = compute_prediction_interval(rows, metric.get_limits(class_count))
        tables.append(rows.assign(lost=lost, **interval))
    return TABLE_SCHEMAS["pooled"].build_table(pd.concat(tables).sort_index() if tables else ())


def _add_min_p_values(rank_tests: pd.DataFrame) -> pd.DataFrame:
    table = rank_tests.assign(p_min=compute_min_wilcoxon_p_values(rank_tests["n"].to_numpy(float)))
    families = table.groupby(["train_rows", "metric"], dropna=False)["p_min"]
    return table.assign(
        p_holm_min=families.transform(lambda p_values: compute_holm_p_values(p_values.to_numpy()))
    )


def _recover_event_counts(results: Results) -> list[pd.DataFrame]:
    """Return event-versus-rest counts per split, for the datasets without confusion matrices.

    These are the datasets of a format 1 directory that was shared without its predictions.
    """
    table = results.per_class[~results.per_class["dataset"].isin(results.confusion["dataset"])]
    split_sizes = table.groupby(FOLD_COLUMNS, dropna=False)["support"].transform("sum")
    event_classes = {dataset.label: dataset.event_class for dataset in results.manifest.datasets}
    rows = table.assign(others=split_sizes - table["support"])
    rows = rows[rows["class"] == rows["dataset"].map(event_classes)]
    true_positives = (rows["support"] * rows["recall"]).fillna(0).round()
    true_negatives = (rows["others"] * rows["specificity"]).fillna(0).round()
    cells = [
        (rows["class"], rows["class"], true_positives),
        (rows["class"], "", rows["support"] - true_positives),
        ("", rows["class"], rows["others"] - true_negatives),
        ("", "", true_negatives),
    ]
    return [
        TABLE_SCHEMAS["confusion"].build_table(rows.assign(true=true, predicted=predicted, n=count))
        for true, predicted, count in cells
    ]

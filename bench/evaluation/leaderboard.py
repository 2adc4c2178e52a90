"""The leaderboard: a run's methods, ranked together with those of a reference run.

Each method enters as its difference from the baseline of its own run, so a small drift of the
baseline between machines cancels.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from bench.evaluation.across_datasets import compare_across_datasets
from bench.results.manifest import Manifest
from bench.results.model import Results
from bench.results.schema import FOLD_COLUMNS, TABLE_SCHEMAS
from bench.results.table_builder import ResultTableBuilder
from bench.stats.significance import INTERVAL_QUANTILE

_METHOD_COLUMNS = ["augmenter", "amount"]
_ROW_COLUMNS = ["train_rows", *_METHOD_COLUMNS, "metric"]
_AUGMENTATION_STEPS = ("generate", "augment")
_UNSCORED_STEPS = ("importance", "final fit")


def add_leaderboard(results: Results, stored_results: Results) -> Results:
    """Return `results` with its leaderboard tables.

    Args:
        results: A run whose `manifest.reference` lists the methods to take from `stored_results`.
        stored_results: The reference run, already verified.
    """
    reference = results.manifest.reference
    assert reference
    stored_keys = [method.key for method in reference.arms]
    stored_labels = {method.augmenter for method in reference.arms}
    manifest = results.manifest.with_reference_methods()
    withheld = [
        item for item in stored_results.manifest.withheld if item.augmenter in stored_labels
    ]
    manifest = manifest.model_copy(update={"withheld": [*manifest.withheld, *withheld]})

    def merge_rows(run_table: pd.DataFrame, stored_table: pd.DataFrame) -> pd.DataFrame:
        run_rows = run_table[~_match_methods(run_table, stored_keys)]
        stored_rows = stored_table[_match_methods(stored_table, stored_keys)]
        table = pd.concat([rows for rows in (run_rows, stored_rows) if len(rows)] or [run_rows])
        return table[table["dataset"].isin([dataset.label for dataset in manifest.datasets])]

    verdicts, comparisons = (
        _add_standard_errors(table[table["metric"].isin(reference.metrics)])
        for table in (
            merge_rows(results.verdicts, stored_results.verdicts),
            merge_rows(results.comparisons, stored_results.comparisons),
        )
    )
    failures = merge_rows(_select_failed_fits(results), _select_failed_fits(stored_results))
    seconds = merge_rows(_compute_split_seconds(results), _compute_split_seconds(stored_results))
    mean_seconds = seconds.groupby(_ROW_COLUMNS[:-1], dropna=False, as_index=False)[
        "seconds"
    ].mean()

    scopes = [("", verdicts, comparisons, failures)] + [
        (label, rows, rows, failures[failures["classifier"] == label])
        for label, rows in comparisons.groupby("classifier", sort=False)
    ]
    standings = []
    tests = []
    for classifier, scope_verdicts, scope_comparisons, scope_failures in scopes:
        builder = ResultTableBuilder()
        for name, columns in compare_across_datasets(
            scope_verdicts, scope_comparisons, manifest, min_dataset_count=1
        ):
            builder.add_rows(name, columns)
        table = _build_standings(builder, scope_verdicts, scope_failures, manifest)
        table["is_reference"] = _match_methods(table, stored_keys).astype(int)
        standings.append(table.merge(mean_seconds, "left").assign(classifier=classifier))
        tests.append(builder.build_table("rank_tests").assign(classifier=classifier))
    return replace(
        results,
        leaderboard=TABLE_SCHEMAS["leaderboard"].concat_tables(standings[:1]),
        leaderboard_by_classifier=TABLE_SCHEMAS["leaderboard_by_classifier"].concat_tables(
            standings[1:]
        ),
        leaderboard_tests=TABLE_SCHEMAS["leaderboard_tests"].concat_tables(tests),
    )


def _match_methods(table: pd.DataFrame, method_keys: list[tuple[str, str]]) -> np.ndarray:
    """Return a mask of the rows of `table` whose method is one of `method_keys`."""
    keys = zip(table["augmenter"], table["amount"], strict=True)
    return np.array([key in method_keys for key in keys], bool)


def _add_standard_errors(tests: pd.DataFrame) -> pd.DataFrame:
    """Add the `error` column, which is not stored, from `t` or, where that is 0, the interval."""
    quantiles = special.stdtrit(tests["df"].fillna(np.inf), INTERVAL_QUANTILE)
    interval_errors = (tests["ci_high"] - tests["ci_low"]) / (2 * quantiles)
    return tests.assign(error=(tests["diff"] / tests["t"]).where(tests["t"] != 0, interval_errors))


def _select_failed_fits(results: Results) -> pd.DataFrame:
    """Return one row for each combination and split that lost a score to a failure."""
    failures = results.failures
    row_mask = (failures["classifier"] != "") & ~failures["step"].isin(_UNSCORED_STEPS)
    return failures.loc[row_mask, FOLD_COLUMNS].drop_duplicates()


def _compute_split_seconds(results: Results) -> pd.DataFrame:
    """Return the mean seconds per split that each method took to augment each dataset."""
    manifest = results.manifest
    costs = results.costs[results.costs["step"].isin(_AUGMENTATION_STEPS)]
    methods = pd.DataFrame([method.key for method in manifest.arms], None, _METHOD_COLUMNS, object)
    # A generator's fit has no amount, since all its amounts share it.
    costs = costs.merge(methods, on="augmenter", suffixes=("_of_task", ""))
    costs = costs[(costs["amount_of_task"] == costs["amount"]) | (costs["amount_of_task"] == "")]
    split_counts = {dataset.label: dataset.design.split_count for dataset in manifest.datasets}
    costs = costs.assign(
        seconds=costs["seconds"] / costs["dataset"].map(split_counts).astype(float)
    )
    groups = costs.groupby(["dataset", *_ROW_COLUMNS[:-1]], dropna=False, as_index=False)
    return groups["seconds"].sum()


def _build_standings(
    builder: ResultTableBuilder, verdicts: pd.DataFrame, failures: pd.DataFrame, manifest: Manifest
) -> pd.DataFrame:
    """Join the pooled differences and ranks in `builder`, with a row for every method."""
    ranks = builder.build_table("ranks").rename(columns={"n": "n_ranked"})
    pooled = builder.build_table("pooled")
    pooled["win_rate"] = pooled["gained"] / pooled["n"].where(pooled["n"] > 0)
    if len(manifest.datasets) == 1:
        # One dataset has no variance between datasets, so its own interval applies.
        intervals = verdicts[[*_ROW_COLUMNS, "ci_low", "ci_high"]]
        pooled = pooled.drop(columns=["ci_low", "ci_high"]).merge(intervals, "left")
    failure_counts = failures.groupby(_ROW_COLUMNS[:-1], dropna=False, as_index=False).agg(
        failures=("dataset", "size")
    )
    table = TABLE_SCHEMAS["ranks"].build_table(_iter_row_keys(manifest))[_ROW_COLUMNS]
    table["block"] = table.groupby(["train_rows", "metric"], dropna=False, sort=False).ngroup()
    for columns in (pooled, ranks, failure_counts):
        table = table.merge(columns, "left", [name for name in _ROW_COLUMNS if name in columns])
    is_baseline = _match_methods(table, [manifest.design.baseline_key])
    table["diff"] = table["diff"].mask(is_baseline & table["mean_rank"].notna(), 0.0)
    table["n"] = table["n"].mask(is_baseline, table.groupby("block")["n"].transform("max"))
    table = table.fillna({"n": 0, "n_ranked": 0, "failures": 0})
    return table.sort_values(["block", "mean_rank"])


def _iter_row_keys(manifest: Manifest) -> Iterator[dict[str, object]]:
    assert manifest.reference
    for size in manifest.training_sizes:
        for metric in manifest.reference.metrics:
            for method in manifest.arms:
                yield dict(zip(_ROW_COLUMNS, (size, *method.key, metric), strict=True))

"""The statistics tables of a run, built after every dataset has been evaluated."""

import pandas as pd

from bench.evaluation.across_datasets import compare_across_datasets
from bench.results.manifest import Manifest
from bench.results.schema import TABLE_SCHEMAS
from bench.results.table_builder import ResultTableBuilder
from bench.stats.wilson_intervals import compute_wilson_table


def build_statistics_tables(
    table_builder: ResultTableBuilder, manifest: Manifest
) -> dict[str, pd.DataFrame]:
    """Add the cross-dataset comparisons to `table_builder`, and return every table by name."""
    for name, columns in compare_across_datasets(
        table_builder.build_table("verdicts", "error"),
        table_builder.build_table("comparisons"),
        manifest,
    ):
        table_builder.add_rows(name, columns)
    tables = {name: table_builder.build_table(name) for name in TABLE_SCHEMAS}
    intervals = compute_wilson_table(tables["per_class"], manifest)
    return tables | {"intervals": TABLE_SCHEMAS["intervals"].build_table(intervals)}

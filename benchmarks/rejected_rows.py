"""Measure how often validation rejects real held-out rows, and how often it detects faulty ones.

Usage: python benchmarks/rejected_rows.py SUITE.yaml

Each of the suite's CSV files is split into folds, with its groups whole. A schema is inferred from
the training rows alone, and the text of the held-out rows is validated against it.
"""

import logging
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from bench.data.diagnostics import DataDiagnostics
from bench.data.formats import load_raw_table
from bench.data.inference import infer_schema
from bench.data.inference.column_summary import add_column_summaries
from bench.data.new_rows.row_status import RowStatus, load_prediction_table, validate_new_rows
from bench.data.options import TableOptions
from bench.data.parsing.table import apply_schema
from bench.data.schema import Schema
from bench.data.validation.distribution_shift import HeldOutRows, check_test_set
from bench.data.validation.new_values import classify_values
from bench.suite.document import read_document

FOLD_COUNT = 5
UNIT_FACTORS = (2.2, 10, 1 / 18, 88.4)


def infer_training_schema(frame: pd.DataFrame, options: TableOptions) -> Schema:
    """Return the schema of `frame`, without running the checks of a training file."""
    schema, raw_table = infer_schema(
        load_raw_table(frame, options), options, None, DataDiagnostics()
    )
    return add_column_summaries(apply_schema(schema, raw_table)).schema


def count_fold_results(schema: Schema, test_frame: pd.DataFrame) -> Counter[str]:
    """Count the held-out rows by result, and the rescaled values that would be rejected."""
    raw_table = load_prediction_table(test_frame, schema)
    rows = validate_new_rows(raw_table, schema, extrapolate=True)
    columns = schema.get_columns_by_role("feature")
    masks = [classify_values(rows.features[column.name].values, column) for column in columns]
    is_far = np.any([mask.is_far for mask in masks], axis=0)
    diagnostics = DataDiagnostics()
    test_set = HeldOutRows("fold", lambda name: rows.features[name].values, str, True)
    check_test_set(test_set, columns, diagnostics)
    counts = Counter(
        rows=len(is_far),
        rejected=int((is_far | (rows.statuses == RowStatus.REJECTED)).sum()),
        far=int(is_far.sum()),
        unknown_level=int(np.any([mask.is_unknown for mask in masks], axis=0).sum()),
        stopped_folds=int(bool(diagnostics.errors)),
    )
    for column in columns:
        if column.kind == "numeric":
            values = rows.features[column.name].dropna().to_numpy()
            values = values[values != 0]
            counts["values"] += len(values)
            for factor in UNIT_FACTORS:
                counts[f"x{factor:.3g}"] += classify_values(factor * values, column).is_far.sum()
    return counts


def measure_dataset(path: Path, options: TableOptions) -> Counter[str]:
    """Return the sum of `count_fold_results` over the folds of one file."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    groups = frame[options.group_keys[0].column] if options.group_keys else frame.index
    splits = GroupKFold(FOLD_COUNT, shuffle=True, random_state=0).split(frame, groups=groups)
    counts: Counter[str] = Counter()
    for train_indices, test_indices in splits:
        schema = infer_training_schema(frame.iloc[train_indices], options)
        counts.update(count_fold_results(schema, frame.iloc[test_indices]))
    return counts


def main(suite_path: Path) -> None:
    """Print the counts of each dataset of a suite, and their totals."""
    logging.disable(logging.WARNING)
    counts_by_file = {}
    for entry in read_document(suite_path).content["datasets"]:
        options = dict(entry)
        path = suite_path.parent / options.pop("path")
        counts_by_file[path.name] = measure_dataset(path, TableOptions.model_validate(options))
    table = pd.DataFrame(counts_by_file).T.fillna(0).astype(int)
    table.loc["total"] = table.sum()
    table.insert(2, "percent", 100 * table["rejected"] / table["rows"])
    factor_columns = [f"x{factor:.3g}" for factor in UNIT_FACTORS]
    table[factor_columns] = 100 * table[factor_columns].div(table.pop("values"), axis=0)
    print(table.round(2).to_string())
    print(f"Median over datasets: {table['percent'].drop('total').median():.2f}% of rows rejected.")
    print("Each xN column: % of nonzero numbers that are rejected when multiplied by N.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))

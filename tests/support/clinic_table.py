"""Small clinical test datasets, with functions that load and compare them."""

import numpy as np
import pandas as pd
import pytest

from bench.cli.init import build_starter_suite
from bench.data.diagnostics import DataValidationError
from bench.data.loading import read_table
from bench.data.new_rows.row_status import load_prediction_table, validate_new_rows
from bench.data.options import TableOptions
from bench.suite.document import read_document


def make_mixed_type_frame(row_count=60, seed=0):
    """Return numeric, date and categorical columns with three missing values."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 90, row_count).astype(float),
            "creatinine": rng.lognormal(0, 0.4, row_count).round(2),
            "gravity": rng.choice([1.005, 1.01, 1.015, 1.02], row_count),
            "seen": pd.Timestamp("2021-01-01")
            + pd.to_timedelta(rng.integers(0, 700, row_count), "D"),
            "site": rng.choice(["Zürich", "North, upper", "None"], row_count),
            "grade": rng.integers(1, 4, row_count),
            "outcome": rng.permutation(np.resize(["yes", "no", "no"], row_count)),
        }
    )
    frame.loc[[3, 9], "creatinine"] = np.nan
    frame.loc[5, "site"] = None
    return frame


def load_table(source, **options):
    """Load `source` with the given table options; the default target is `outcome`."""
    return read_table(source, TableOptions(**{"target": "outcome", **options}))


def read_new_rows(source, table, **options):
    """Parse and validate the rows of `source` against the dataset `table`."""
    return validate_new_rows(load_prediction_table(source, table.schema), table.schema, **options)


def load_single_column(values, name="x", **options):
    """Load a dataset whose only feature contains `values`."""
    outcome = np.random.default_rng(0).permutation(np.resize(["yes", "no"], len(values)))
    return load_table(pd.DataFrame({name: values, "outcome": outcome}), **options)


def assert_table_matches_frame(table, frame, expected_row_indices=None):
    """Assert that `table` contains exactly the values of `frame`, ignoring letter case."""
    assert [name.lower() for name in table.X.columns] == list(frame.columns.drop("outcome"))
    assert [table.classes[code].lower() for code in table.y] == list(frame["outcome"])
    assert list(table.source_row_indices) == list(expected_row_indices or range(len(frame)))
    for name, column in table.X.items():
        expected = frame[name.lower()]
        if expected.dtype.kind == "M":
            assert name in table.date_columns
            expected = (expected - pd.Timestamp(0)) / np.timedelta64(1, "D")
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(column.to_numpy(), expected.to_numpy(), rtol=1e-12)
        else:
            expected_levels = [None if pd.isna(cell) else str(cell).lower() for cell in expected]
            assert [None if pd.isna(cell) else cell.lower() for cell in column] == expected_levels
            assert list(column.cat.categories.str.lower()) == sorted(set(expected_levels) - {None})


def make_noise_frame(row_count=200, seed=0):
    """Return a dataset whose features are independent of the target."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 90, row_count),
            "bmi": rng.normal(27, 4, row_count).round(1),
            "outcome": rng.permutation(np.resize(["yes", "no", "no"], row_count)),
        }
    )


def collect_data_errors(source, **options):
    """Assert that loading `source` fails, and return the message of each data error."""
    with pytest.raises(DataValidationError) as exception_info:
        load_table(source, **options)
    return [data_error.message for data_error in exception_info.value.errors]


def init_and_load(source, directory, **options):
    """Return the suite that `bench init` writes and the dataset that this suite loads."""
    if isinstance(source, pd.DataFrame):
        source.to_csv(source := directory / "t.csv", index=False)
    suite_path = directory / "suites" / "s.yaml"
    suite_path.parent.mkdir(exist_ok=True)
    table_options = TableOptions(**{"target": "outcome", **options})
    text, _ = build_starter_suite(source, suite_path, table_options)
    suite_path.write_text(text, encoding="utf-8")
    content = read_document(suite_path).content
    dataset_options = dict(content["datasets"][0])
    return content, load_table(suite_path.parent / dataset_options.pop("path"), **dataset_options)

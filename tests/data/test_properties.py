"""Invariants of loading, tested on seeded random tables with irregular formatting."""

import re

import numpy as np
import pandas as pd
import pytest

from bench.data.new_rows.row_status import RowStatus
from support.clinic_table import load_table, read_new_rows

ROW_COUNT = 150
COLUMN_GENERATORS = {
    "whole": lambda rng: rng.integers(20, 90, ROW_COUNT),
    "decimal comma": lambda rng: [
        f"{v:.1f}".replace(".", ",") for v in rng.normal(9, 2, ROW_COUNT)
    ],
    "thousands": lambda rng: [f"{v:,.1f}" for v in rng.uniform(200, 9000, ROW_COUNT)],
    "limits": lambda rng: [f"{v:.2f}" if v > 0.1 else "<0.1" for v in rng.random(ROW_COUNT)],
    "percent": lambda rng: [f"{v}%" for v in rng.integers(20, 80, ROW_COUNT)],
    "day first": lambda rng: [f"{d}/{d % 12 + 1}/2021" for d in rng.integers(1, 29, ROW_COUNT)],
    "short year": lambda rng: [f"20/05/{y % 100:02}" for y in rng.integers(1935, 2005, ROW_COUNT)],
    "tick": lambda rng: rng.choice(["x", ""], ROW_COUNT),
    "answer": lambda rng: rng.choice(["yes", "Y", "no", "N", "NA"], ROW_COUNT),
    "sex": lambda rng: rng.choice(["Male", "male", "F", "Female "], ROW_COUNT),
    "genotype": lambda rng: rng.choice(["AA", "Aa", "aa"], ROW_COUNT),
    "dx": lambda rng: rng.choice(["250.1", "250.10", "007.1", "V45"], ROW_COUNT),
    "grade": lambda rng: rng.integers(1, 5, ROW_COUNT),
    "constant": lambda rng: ["adult"] * ROW_COUNT,
    "nearly constant": lambda rng: np.where(np.arange(ROW_COUNT) < 2, "2.5", ""),
    "MRN": lambda rng: rng.permutation(10**6)[:ROW_COUNT],
}
TABLE_OPTIONS = {"keep": {"weight": {"min": 55}}, "drop_classes": ["refused"], "max_missing": 0.6}


def make_irregular_frame(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(list(COLUMN_GENERATORS), rng.integers(3, 9), replace=False)
    frame = pd.DataFrame({name: COLUMN_GENERATORS[name](rng) for name in names}).astype(str)
    frame["weight"] = (rng.permutation(ROW_COUNT) * 0.37 + 50).round(2).astype(str)
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.03]), "")
    frame["outcome"] = rng.choice(["1", "0", "", "refused"], ROW_COUNT, p=[0.3, 0.55, 0.1, 0.05])
    frame.iloc[rng.integers(ROW_COUNT, size=2)] = ""
    frame.iloc[rng.integers(20, ROW_COUNT)] = frame.columns
    return frame


def write_csv(frame, directory):
    frame.to_csv(directory / "t.csv", index=False)
    return directory / "t.csv"


def to_cell_lists(X):
    return X.astype(object).where(X.notna(), None).to_numpy().tolist()


@pytest.fixture(params=range(15))
def frame(request):
    return make_irregular_frame(request.param)


def test_load_every_row_keeps_index_or_has_exclusion_reason(frame, tmp_path):
    table = load_table(path := write_csv(frame, tmp_path), **TABLE_OPTIONS)
    excluded_count = sum(int(re.match(r"\d+", reason)[0]) for reason in table.exclusions)
    assert len(table.y) + excluded_count == ROW_COUNT
    source_rows = pd.read_csv(path, dtype=str).iloc[table.source_row_indices]
    assert list(source_rows["weight"].astype(float)) == list(table.X["weight"])
    assert list(source_rows["outcome"].astype(int)) == list(table.y)


def test_load_shuffled_rows_give_same_schema_and_values(frame, tmp_path):
    table = load_table(write_csv(frame, tmp_path), **TABLE_OPTIONS)
    order = np.random.default_rng(0).permutation(ROW_COUNT)
    shuffled_table = load_table(write_csv(frame.iloc[order], tmp_path), **TABLE_OPTIONS)
    assert shuffled_table.schema == table.schema
    inverse_order = np.argsort(order[shuffled_table.source_row_indices])
    pd.testing.assert_frame_equal(
        shuffled_table.X.iloc[inverse_order].reset_index(drop=True), table.X
    )


@pytest.mark.parametrize("subset_size", [1, 7, 60])
def test_schema_parses_row_subset_identically(frame, subset_size, tmp_path):
    table = load_table(write_csv(frame, tmp_path), **TABLE_OPTIONS)
    subset_indices = np.random.default_rng(subset_size).choice(
        len(table.y), subset_size, replace=False
    )
    rows = read_new_rows(
        write_csv(frame.iloc[table.source_row_indices[subset_indices]], tmp_path), table
    )
    X = rows.features
    assert rows.statuses.max() <= RowStatus.IMPUTED
    assert (list(X), to_cell_lists(X)) == (
        list(table.X),
        to_cell_lists(table.X.iloc[subset_indices]),
    )


def test_load_reports_every_unused_or_constant_column(frame, tmp_path):
    table = load_table(write_csv(frame, tmp_path), **TABLE_OPTIONS)
    assert {*table.X, *sum(table.unused_columns.values(), ()), "outcome"} == set(frame)
    constant_column_notes = "".join(
        note for note in table.notes if note.startswith("Every value is the same")
    )
    assert all(
        repr(name) in constant_column_notes for name in table.X.columns[table.X.nunique() < 2]
    )
    assert all(table.X[name].nunique() > 1 for name in {"tick", "genotype"} & set(frame))

"""Table schemas, checked against `Results`, the manual and the files of earlier releases."""

import dataclasses
from pathlib import Path

import pandas as pd
import pytest
from pydantic import ValidationError

import bench
from bench.results.model import Results
from bench.results.schema import TABLE_SCHEMAS, Column, ColumnType
from bench.results.serialization import read_results

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(scope="module")
def format2_results():
    return bench.load(FIXTURES / "results-2")


def test_table_schemas_match_results_fields_and_manual():
    fields = {field.name for field in dataclasses.fields(Results) if field.type == "pd.DataFrame"}
    assert fields == TABLE_SCHEMAS.keys()
    manual = (ROOT / "docs/reference/results.md").read_text("utf-8")
    assert [name for name in TABLE_SCHEMAS if f"`{name}.csv`" not in manual] == []


@pytest.mark.parametrize("version", [1, 2])
def test_get_stored_columns_released_format_matches_file_headers(version):
    expected = {
        path.stem: list(pd.read_csv(path, nrows=0))
        for path in (FIXTURES / f"results-{version}").glob("*.csv")
    }
    actual = {
        name: [column.name for column in columns]
        for name, schema in TABLE_SCHEMAS.items()
        if (columns := schema.get_stored_columns(version))
    }
    assert actual == expected


def test_read_results_newer_table_and_columns_load_empty(format2_results, monkeypatch):
    costs = TABLE_SCHEMAS["costs"]
    new_columns = [Column("note", ColumnType.TEXT, 3), Column("count", ColumnType.INTEGER, 3)]
    for schema in (
        dataclasses.replace(costs, columns=costs.columns + new_columns),
        dataclasses.replace(TABLE_SCHEMAS["ranks"], since=3),
    ):
        monkeypatch.setitem(TABLE_SCHEMAS, schema.name, schema)
    results = read_results(format2_results.folder, format2_results.manifest)
    pd.testing.assert_frame_equal(results.costs[costs.column_names], format2_results.costs)
    assert set(results.costs["note"]) == {""} and results.costs["count"].isna().all()
    pd.testing.assert_frame_equal(results.ranks, format2_results.ranks[:0])


def test_manifest_assignment_raises(format2_results):
    with pytest.raises(ValidationError, match="frozen"):
        format2_results.manifest.withheld = []
    with pytest.raises(ValidationError, match="frozen"):
        format2_results.manifest.datasets[0].notes = []

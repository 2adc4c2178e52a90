"""`TableGenerator` plugins return labeled rows; the base class meets counts and restores dtypes."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.components.contract import ContractError
from bench.testing import check_augmenter, example_table

TEXT_GENERATOR_SOURCE = """
import bench

class AsText(bench.TableGenerator):
    name = "as_text"

    def fit_table(self, table, target, seed):
        def sample(n, rng):
            rows = table.sample(n // 2, replace=True, random_state=rng)
            rows["marker"] += rng.normal(0, 0.1, len(rows))
            return rows.astype(str).iloc[:, ::-1]

        return sample
"""


class CopyingTableGenerator(bench.TableGenerator):
    transform: object = None

    def fit_table(self, table, target, seed):
        def sample(n, rng):
            rows = table.sample(n, replace=True, random_state=rng)
            return self.transform(rows) if self.transform else rows

        return sample


def sample_rows(generator, label="ill", row_count=30, dataset=None):
    X, y = dataset or example_table()
    return generator.fit(X, y, 0)(label, row_count, np.random.default_rng(0))


def test_table_generator_partial_reordered_text_batches_meet_amounts(project, cli):
    project.write_file("mine.py", TEXT_GENERATOR_SOURCE)
    entry = {"use": "as_text", "balance": [1.0], "rows": [600]}
    status, stdout, stderr = cli(
        "run", project.write_suite(plugins=["mine.py"], augmenters=[entry]), "--jobs", 0
    )
    assert status == 0, stdout + stderr
    results = bench.load(project.output_directory)
    counts = results.augmentation.query("augmenter == 'as_text'")
    assert counts.groupby(["amount", "class"])["produced"].agg(set).to_dict() == {
        ("balance=1.0", "ill"): {20},
        ("balance=1.0", "well"): {0},
        ("rows=600", "ill"): {200},
        ("rows=600", "well"): {400},
    }
    assert "as_text" in set(results.quality["augmenter"])


def test_table_generator_passes_conformance_checks():
    check_augmenter(CopyingTableGenerator())


@pytest.mark.parametrize("seed", range(5))
def test_table_generator_returns_requested_count_of_requested_class(seed):
    rng = np.random.default_rng(seed)
    X, y = example_table({"a": int(rng.integers(100, 2000)), "b": 20, "c": 2})
    X["marker"] = np.arange(len(X), dtype=float)
    for label in "abc":
        rows = sample_rows(
            CopyingTableGenerator(), label, row_count := int(rng.integers(1, 200)), (X, y)
        )
        assert len(rows) == row_count and set(y[rows["marker"].astype(int)]) == {label}
        assert rows.dtypes.equals(X.dtypes)


def test_table_generator_restores_levels_returned_as_numbers():
    numeric_level_generator = CopyingTableGenerator(
        transform=lambda rows: rows.astype({"grade": float})
    )
    pd.testing.assert_frame_equal(
        sample_rows(numeric_level_generator), sample_rows(CopyingTableGenerator())
    )


def test_table_generator_accepts_feature_named_label():
    X, y = example_table()
    assert (
        sample_rows(CopyingTableGenerator(), dataset=(X.rename(columns={"age": "label"}), y))[
            "label"
        ].dtype
        == float
    )


@pytest.mark.parametrize(
    ("transform", "expected_error", "expected_message"),
    [
        (
            lambda rows: rows[rows["label"] == "well"],
            bench.TaskError,
            "never generates rows of class",
        ),
        (lambda rows: rows.drop(columns="label"), ContractError, "missing: \\['label'\\]"),
        (lambda rows: rows.assign(label=None), ContractError, "without a label"),
        (lambda rows: rows.assign(grade=0.5), ContractError, "treat that column as a category"),
        (lambda rows: rows.assign(age="old"), ContractError, "not numbers"),
        (lambda rows: rows[:0], ContractError, "no rows"),
    ],
)
def test_table_generator_invalid_rows_raise_with_reason(
    transform, expected_error, expected_message
):
    with pytest.raises(expected_error, match=expected_message):
        sample_rows(CopyingTableGenerator(transform=transform))

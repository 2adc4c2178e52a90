import pytest

from bench.suite.document import SuiteDocument
from bench.suite.resolve import resolve_experiment


def load_dataset(**entry):
    suite = {"datasets": [entry], "augmenters": [], "classifiers": ["knn"]}
    return resolve_experiment(SuiteDocument(suite)).datasets[0]


@pytest.mark.parametrize(
    ("missing", "expected_missing_count"),
    [({"age": [30]}, 68), ({"PROTIME": [100]}, 79), ({"protime": [100]}, 79), ([], 67)],
)
def test_missing_override_extends_dataset_codes(missing, expected_missing_count):
    assert (
        load_dataset(use="hepatitis", missing=missing).data.X["protime"].isna().sum()
        == expected_missing_count
    )


def test_drop_override_keeps_leaking_column_excluded():
    columns = load_dataset(use="covid_testing", drop=["gender"]).data.X.columns
    assert "age" in columns and {"gender", "ct_result"}.isdisjoint(columns)


def test_label_override_keeps_simulated_suffix():
    dataset = load_dataset(use="simulated_stages", label="Stages", params={"rows": 5000})
    assert dataset.label == "Stages (simulated)"

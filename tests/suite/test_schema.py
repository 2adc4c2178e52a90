import json
from importlib.resources import files

import jsonschema
import pytest
from ruamel.yaml import YAML

SHIPPED_SUITES = [file for file in files("bench_suites").iterdir() if file.name.endswith(".yaml")]


@pytest.fixture
def validator(cli):
    schema = json.loads(cli("schema")[1])
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_schema_accepts_every_shipped_suite(validator):
    assert SHIPPED_SUITES
    for file in SHIPPED_SUITES:
        validator.validate(YAML(typ="safe", pure=True).load(file.read_bytes()))


@pytest.mark.parametrize(
    ("overrides", "is_valid"),
    [
        ({"augmenters": [{"use": "smote", "rows": 5}], "preprocess": {"select": "forward"}}, True),
        ({"datasets": [{"path": "a.csv", "target": "y", "positive": 1, "group": "none"}]}, True),
        ({"cv": {"fold": 3}}, False),
        ({"thresholds": [5]}, False),
        ({"augmenters": [{"use": "smote", "balance": [2]}]}, False),
    ],
)
def test_schema_accepts_short_forms_and_rejects_invalid_values(validator, overrides, is_valid):
    suite = {"datasets": ["haberman"], "augmenters": ["smote"], "classifiers": ["knn"]}
    assert validator.is_valid(suite | overrides) == is_valid

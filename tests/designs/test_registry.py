from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from bench.data.options import Validation
from bench.designs.registry import AnyDesign, build_design
from bench.suite.models import CrossValidation

FIXED_TEST_SET = {"train": 3, "tested": 1}


@pytest.mark.parametrize(
    ("test_options", "cv_options", "expected"),
    [
        (None, {"folds": 2}, {"kind": "k_fold", "folds": 2}),
        (None, {"holdout": 0.25}, {"kind": "holdout", "share": 0.25}),
        ({"path": "b.csv"}, {}, {"kind": "other_file", "file": "b.csv", **FIXED_TEST_SET}),
        (
            {"by": "year", "from": "2020"},
            {"holdout": 0.25},
            {"kind": "later_period", "column": "year", "start": "2020", **FIXED_TEST_SET},
        ),
        (
            {"by": "site", "levels": "b"},
            {},
            {"kind": "named_sites", "column": "site", "levels": ["b"], **FIXED_TEST_SET},
        ),
        ({"by": "site"}, {}, {"kind": "each_site", "column": "site", "sites": ["a", "b"]}),
    ],
)
def test_build_design_each_setting_round_trips_as_its_design(test_options, cv_options, expected):
    data = SimpleNamespace(
        y=np.array([0, 1, 0, 1]),
        validation=test_options and Validation(**test_options),
        test_mask=np.array([False, False, False, True]) if "tested" in expected else None,
        sites=pd.Categorical(list("aabb")) if "sites" in expected else None,
    )
    design = build_design(data, CrossValidation(seeds=[7], **cv_options))
    assert design.model_dump() == {"seeds": [7], **expected}
    assert TypeAdapter(AnyDesign).validate_json(design.model_dump_json()) == design

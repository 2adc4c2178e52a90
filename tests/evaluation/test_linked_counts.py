"""No count from 1 to 4 follows by subtraction across tables."""

import numpy as np
import pandas as pd
import pytest

from bench.data.loading import read_table
from bench.data.options import TableOptions
from bench.profiling.linked_counts import find_disclosive_subgroups
from support.projects import make_clinic_frame

DATASET = {"target": "outcome", "positive": "ill"}


def make_frame():
    """Return rows in which `job` has one rare level, and exactly two patients are aged 60."""
    frame = make_clinic_frame(240).drop(columns="smoker")
    rng = np.random.default_rng(1)
    frame["sex"] = rng.choice(["F", "M"], 240)
    frame["job"] = rng.choice(["clerk", "driver", "nurse"], 240)
    frame.loc[7, "job"] = "diver"
    frame["age"] = rng.choice(np.r_[40:60, 61:81], 240)
    frame.loc[8:9, "age"] = 60
    return frame


def test_run_withholds_subgroup_counts_that_differ_from_baseline_table_by_one_patient(project):
    project.write_dataset(make_frame())
    dataset_entry = DATASET | {"path": "clinic.csv", "subgroups": ["sex", "job"]}
    estimates = project.run_suite(datasets=[dataset_entry]).estimates.query("metric == 'roc_auc'")
    assert set(estimates.dropna(subset="rows")["subgroup"]) == {"", "sex=F", "sex=M"}
    assert estimates.set_index("subgroup")["value"][["job=clerk", "job=nurse"]].notna().all()


@pytest.mark.parametrize(
    ("subgroups", "expected"),
    [
        (["sex", {"age": [60]}], set()),
        ([{"age": [55]}, {"age": [70]}], set()),
        ([{"age": [60]}, {"age": [61]}], {"age<61", "age>=61"}),
    ],
)
def test_find_disclosive_subgroups_withholds_only_cuts_with_small_difference(subgroups, expected):
    data = read_table(make_frame(), TableOptions(**DATASET, subgroups=subgroups))
    assert find_disclosive_subgroups(data, np.arange(240)) == expected


def test_find_disclosive_subgroups_few_untested_rows_withholds_feature_subgroups():
    frame = make_frame()
    data = read_table(frame, TableOptions(**DATASET, subgroups=["sex"]))
    is_ill_woman = (frame["sex"] == "F") & (frame["outcome"] == "ill")
    untested_indices = [*np.flatnonzero(is_ill_woman)[:2], *np.flatnonzero(~is_ill_woman)[:80]]
    test_indices = pd.RangeIndex(240).difference(untested_indices).to_numpy()
    assert find_disclosive_subgroups(data, test_indices) == {"sex=F", "sex=M"}

"""Third-party samplers, referenced by dotted class name."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler, combine, over_sampling, under_sampling
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC
from imblearn.over_sampling.base import BaseOverSampler
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import RandomUnderSampler

import bench
from bench.components.adapters.estimator import NestedObjectAdapter
from bench.components.adapters.imblearn_compat import (
    OVER_SAMPLING,
    UNDER_SAMPLING,
    get_sampling_type,
)
from bench.components.adapters.sampler import SamplerAdapter
from bench.testing import check_augmenter, example_table

SMOTENC_CLASS_PATH = "imblearn.over_sampling.SMOTENC"
# smote_variants requires TensorFlow, so this stub is tested too; the real one only if installed.
SMOTE_VARIANTS_STUB_SOURCE = """
import numpy as np

class SMOTE:
    '''Generates `proportion` of the difference between two class sizes, rounded down.'''

    def __init__(self, proportion=1.0, random_state=None):
        self.proportion, self.random_state = proportion, random_state

    def fit_resample(self, X, y):
        labels, sizes = np.unique(y, return_counts=True)
        rng, rare = np.random.default_rng(self.random_state), labels[sizes.argmin()]
        n = int(self.proportion * np.ptp(sizes))
        ends = X[y == rare][rng.integers(sizes.min(), size=(2, n))]
        new = ends[0] + rng.random((n, 1)) * (ends[1] - ends[0])
        return np.vstack([X, new]), np.append(y, np.full(n, rare))
"""


@pytest.fixture(params=["sampler_stub", "smote_variants"])
def sampler_class_path(request, project):
    project.write_file("sampler_stub.py", SMOTE_VARIANTS_STUB_SOURCE)
    if request.param == "smote_variants":
        pytest.importorskip("smote_variants")
    return f"{request.param}.SMOTE"


def get_produced_counts(results, label):
    rows = results.augmentation.query("augmenter == @label")
    return rows.groupby(["amount", "class"])["produced"].agg(set).to_dict()


def test_smotenc_infers_categorical_features_and_matches_library():
    X, y = example_table()
    rows, labels = SamplerAdapter(source=SMOTENC, params={}).resample(X, y, 7)

    numeric_features = X.select_dtypes("number")
    mean = numeric_features.mean()
    std = numeric_features.std(ddof=0).replace(0, 1)
    expected_rows, expected_labels = SMOTENC(["sex", "grade"], random_state=7).fit_resample(
        X.assign(**(numeric_features - mean) / std), y
    )
    expected_rows[numeric_features.columns] = expected_rows[numeric_features.columns] * std + mean
    pd.testing.assert_frame_equal(rows, expected_rows)
    assert list(labels) == list(expected_labels)
    assert not rows["age"][len(X) :].isin(X["age"]).all()


def test_smoten_generates_only_existing_levels():
    X, y = example_table()
    rows, labels = SamplerAdapter(source=SMOTEN, params={}).resample(X[["sex", "grade"]], y, 0)
    assert Counter(labels) == {"well": 80, "ill": 80} and rows.notna().all(axis=None)


def test_smotenc_indices_refer_to_dataset_columns_and_reject_numeric(project, cli):
    def make_entry(label, categorical_features):
        return {
            "use": SMOTENC_CLASS_PATH,
            "label": label,
            "params": {"categorical_features": categorical_features},
        }

    valid_entries = [
        SMOTENC_CLASS_PATH,
        make_entry("by_name", ["smoker"]),
        make_entry("by_position", [2]),
    ]
    suite = project.write_suite(augmenters=[*valid_entries, make_entry("wrong", [1, 2])])
    status, stdout, _ = cli("run", suite, "--jobs", 0)
    assert status == 1 and "numeric feature 'pressure'" in " ".join(stdout.split())
    results = bench.load(project.output_directory)
    assert set(results.failures["augmenter"]) == {"wrong"}
    scores = results.scores.pivot_table("value", ["fold", "metric"], "augmenter")
    assert "wrong" not in scores
    assert scores["SMOTENC"].equals(scores["by_name"])
    assert scores["SMOTENC"].equals(scores["by_position"])
    assert "SMOTENC" in set(results.quality["augmenter"])


def test_smote_variants_sampler_accepts_balance_and_gets_quality_scores(
    project, cli, sampler_class_path
):
    suite = project.write_suite(augmenters=[{"use": sampler_class_path, "balance": [0.75, 1.0]}])
    status, stdout, stderr = cli("run", suite, "--jobs", 0)
    assert status == 0, stdout + stderr
    results = bench.load(project.output_directory)
    assert get_produced_counts(results, "SMOTE") == {
        ("balance=0.75", "ill"): {10},
        ("balance=0.75", "well"): {0},
        ("balance=1.0", "ill"): {20},
        ("balance=1.0", "well"): {0},
    }
    quality = results.quality.query("augmenter == 'SMOTE'")
    assert quality["metric"].nunique() > 3 and quality["value"].notna().all()


def test_smote_variants_sampler_balances_three_classes(project, sampler_class_path):
    X, y = example_table({"a": 90, "b": 30, "c": 24})
    project.write_dataset(X.drop(columns="dose").assign(outcome=y))
    datasets = [{"path": "clinic.csv", "target": "outcome"}]
    results = project.run_suite(
        datasets=datasets, augmenters=[{"use": sampler_class_path, "balance": [1.0]}]
    )
    assert [*get_produced_counts(results, "SMOTE").values()] == [{0}, {40}, {44}]


def test_sampler_adapter_and_derived_generator_pass_conformance_checks():
    sampler = SamplerAdapter(source=SMOTE, params={"k_neighbors": 3})
    check_augmenter(sampler)
    check_augmenter(sampler.as_generator())


@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_encoder_round_trips_rows(scale):
    X, _ = example_table()
    encoder = bench.Encoder(X, scale)
    matrix = encoder.transform(X)
    assert matrix.shape == (len(X), encoder.width) == (120, 8)
    assert np.array_equal(matrix[:, encoder.positions(["grade"])], pd.get_dummies(X["grade"]))
    pd.testing.assert_frame_equal(encoder.decode(matrix), X)


def test_get_sampling_type_identifies_imblearn_samplers():
    actual = [get_sampling_type(cls) for cls in (SMOTE, SMOTEENN, RandomUnderSampler, Pipeline)]
    assert actual == [OVER_SAMPLING, OVER_SAMPLING, UNDER_SAMPLING, ""]


def test_get_sampling_type_renamed_attribute_raises(monkeypatch):
    monkeypatch.delattr(BaseOverSampler, "_sampling_type")
    with pytest.raises(RuntimeError, match="sampling type of SMOTE"):
        get_sampling_type(SMOTE)


@pytest.mark.parametrize("name", ["SMOTETomek", "SMOTEENN"])
def test_balance_reaches_nested_oversampler(name):
    X = pd.DataFrame({"marker": np.r_[np.arange(100.0), 1000 + np.arange(10.0)]})
    y = pd.Series(["well"] * 100 + ["ill"] * 10)

    def build_adapter(balance, smote_params, **params):
        smote = NestedObjectAdapter(source=over_sampling.SMOTE, params=smote_params)
        adapter = SamplerAdapter(
            source=getattr(combine, name), params={"smote": smote, **params}, balance=balance
        )
        adapter.check()
        return adapter

    # The classes are far apart, so the cleaning step removes no row.
    assert (build_adapter(0.3, {}).resample(X, y, 0)[1] == "ill").sum() == 30
    by_label = build_adapter(None, {"sampling_strategy": {"ill": 25}})
    assert (by_label.resample(X, y, 0)[1] == "ill").sum() == 25
    assert by_label.compute_requested_changes({"well": 100, "ill": 10}) is None
    with pytest.raises(bench.InputError, match="not both"):
        build_adapter(0.3, {"sampling_strategy": 0.5})
    with pytest.raises(bench.InputError, match="ignores `sampling_strategy`"):
        build_adapter(None, {}, sampling_strategy=0.5)


@pytest.mark.parametrize(
    "name",
    [
        "TomekLinks",
        "EditedNearestNeighbours",
        "RepeatedEditedNearestNeighbours",
        "AllKNN",
        "NearMiss",
        "NeighbourhoodCleaningRule",
    ],
)
def test_imblearn_sampler_without_random_state_is_deterministic(name):
    adapter = SamplerAdapter(source=getattr(under_sampling, name), params={})
    assert adapter.uses_randomness is False
    first, second = (adapter.resample(*example_table(), seed)[0] for seed in (0, 1))
    assert first.equals(second)


@pytest.mark.parametrize(
    ("source", "params"),
    [
        (RandomUnderSampler, {}),
        (FunctionSampler, {"func": lambda X, y: (X, y)}),
        (Pipeline([("under", RandomUnderSampler())]), {}),
        (type("Mine", (under_sampling.TomekLinks,), {"__module__": "mine"}), {}),
    ],
)
def test_sampler_that_may_draw_random_numbers_is_not_deterministic(source, params):
    assert SamplerAdapter(source=source, params=params).uses_randomness is None

import inspect
import subprocess
import sys

import cloudpickle
import numpy as np
import pandas as pd
import pydantic
import pytest

import bench
from bench.components.context import open_task_context
from bench.components.contract import draw_rows, fit_generator
from bench_plugins.augmenters.sdv_models import SdvCopulaGan, SdvCtgan, SdvGaussianCopula, SdvTvae
from support.generator_tables import (
    EDGE_CASES,
    make_correlated_features,
    make_edge_case_dataset,
    make_labels,
)

SMALL_PARAMS = {"epochs": 2, "batch_size": 20, "embedding_dim": 8}
SMALL_GAN_PARAMS = {**SMALL_PARAMS, "generator_dim": [16], "discriminator_dim": [16]}
GENERATORS = [
    SdvCtgan(**SMALL_GAN_PARAMS),
    SdvCopulaGan(**SMALL_GAN_PARAMS),
    SdvTvae(**SMALL_PARAMS),
    SdvGaussianCopula(),
]
parametrize_generators = pytest.mark.parametrize(
    "model", GENERATORS, ids=lambda generator: generator.name
)


@pytest.fixture
def sdv():
    return pytest.importorskip("sdv")


def sample_rows(sampler, label="ill", row_count=30, seed=0):
    return sampler(label, row_count, np.random.default_rng(seed))


def test_sdv_check_validates_parameters_without_importing_sdv():
    script = (
        "import sys; from bench_plugins.augmenters.sdv_models import SdvCtgan\n"
        "SdvCtgan(epochs=5).check(); assert not {'sdv', 'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(pydantic.ValidationError, match="epoch"):
        SdvCtgan(epoch=5)
    with pytest.raises(bench.InputError, match="multiple of pac"):
        SdvCtgan(batch_size=64).check()


@parametrize_generators
def test_sdv_defaults_match_library_except_documented(sdv, model):
    library_parameters = inspect.signature(getattr(sdv.single_table, model.synthesizer)).parameters
    actual_defaults = type(model)().model_dump(
        exclude={"epochs", "per_class", "default_distribution"}
    )
    assert actual_defaults
    assert actual_defaults == {name: library_parameters[name].default for name in actual_defaults}


@pytest.mark.parametrize(
    ("generator", "row_count", "epochs", "updates"),
    [
        (SdvCtgan(), 320, 2000, 2000),
        (SdvCtgan(), 1700, 667, 2001),
        (SdvTvae(), 1700, 500, 2000),
        (SdvCtgan(epochs=15000), 320, 15000, 15000),
    ],
)
def test_sdv_epochs_default_to_2000_updates_and_get_recorded(generator, row_count, epochs, updates):
    with open_task_context() as context:
        assert generator.build_arguments(row_count, None)["epochs"] == epochs
    assert context.recorded_settings == {"epochs": epochs, "updates": updates}


@pytest.mark.parametrize("edge_case", EDGE_CASES)
@parametrize_generators
def test_sdv_edge_case_dataset_gives_requested_counts_within_range(sdv, model, edge_case):
    X, y = make_edge_case_dataset(edge_case, noise_column_count=12)
    requested_counts = dict.fromkeys(y.unique(), 7)
    rows, sampled_labels = draw_rows(fit_generator(model, X, y, 0), requested_counts, X, 0)
    assert sampled_labels.value_counts().to_dict() == requested_counts
    for name in X.select_dtypes("number"):
        assert rows[name].between(X[name].min(), X[name].max()).all()


@parametrize_generators
def test_sdv_sampler_is_seeded_and_has_no_side_effects(sdv, model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = make_edge_case_dataset("all numeric")
    global_rng_state = np.random.get_state()[1].copy()
    sampler, same_seed_sampler, other_seed_sampler = (
        fit_generator(model, X, y, seed) for seed in (1, 1, 2)
    )
    rows = sample_rows(sampler)
    assert not rows.equals(sample_rows(sampler, seed=1))
    assert rows.equals(sample_rows(sampler))
    assert rows.equals(sample_rows(same_seed_sampler))
    assert rows.equals(sample_rows(cloudpickle.loads(cloudpickle.dumps(sampler))))
    # The copula fit is deterministic: only the sampling `rng` changes its rows.
    assert isinstance(model, SdvGaussianCopula) or not rows.equals(sample_rows(other_seed_sampler))
    assert sample_rows(sampler, row_count=0).shape == (0, X.shape[1])
    assert (np.random.get_state()[1] == global_rng_state).all()
    assert not list(tmp_path.iterdir())
    assert capsys.readouterr() == ("", "")


def test_sdv_sampler_in_subprocess_draws_same_rows(sdv, tmp_path):
    X, y = make_edge_case_dataset("constant columns")
    samplers = [fit_generator(generator, X, y, 0) for generator in GENERATORS]
    script = (
        "import pickle, sys, numpy as np\n"
        "rows = [s('ill', 30, np.random.default_rng(0)) for s in pickle.load(sys.stdin.buffer)]\n"
        "pickle.dump(rows, sys.stdout.buffer)"
    )
    completed_process = subprocess.run(
        [sys.executable, "-c", script],
        input=cloudpickle.dumps(samplers),
        stdout=subprocess.PIPE,
        check=True,
    )
    for sampler, rows in zip(samplers, cloudpickle.loads(completed_process.stdout), strict=True):
        pd.testing.assert_frame_equal(rows, sample_rows(sampler))


def test_sdv_renamed_columns_give_same_rows(sdv):
    y = make_labels(ill=20, well=45)
    X = make_correlated_features(y)
    names = ["platelets", "baseline1", "label", "mental_state", "email"]
    original_rows = sample_rows(fit_generator(GENERATORS[0], X, y, 0))
    renamed_rows = sample_rows(fit_generator(GENERATORS[0], X.set_axis(names, axis=1), y, 0))
    pd.testing.assert_frame_equal(renamed_rows, original_rows.set_axis(names, axis=1))


def test_gaussian_copula_preserves_means_dependence_and_zero_inflation(sdv):
    y = make_labels(well=500, ill=150)
    rng = np.random.default_rng(0)
    X = make_correlated_features(y).assign(
        sugar=np.where(rng.random(len(y)) < 0.55, 0, rng.gamma(2, 3, len(y)))
    )
    real_rows = X[y == "ill"]
    rows = sample_rows(fit_generator(SdvGaussianCopula(), X, y, 0), row_count=3000)
    assert rows["marker"].mean() == pytest.approx(real_rows["marker"].mean(), abs=0.1)
    assert (rows["sugar"] == 0).mean() == pytest.approx((real_rows["sugar"] == 0).mean(), abs=0.03)
    assert rows["weight"].corr(rows["dose"]) > 0.9


def test_sdv_fit_500_rows_uses_one_process_and_one_thread(sdv, monkeypatch):
    import joblib
    import torch

    parallelism_settings = set()
    original_call = joblib.Parallel.__call__

    def record_parallelism(self, jobs):
        parallelism_settings.add((self._effective_n_jobs(), torch.get_num_threads()))
        return original_call(self, jobs)

    monkeypatch.setattr(joblib.Parallel, "__call__", record_parallelism)
    y = make_labels(ill=100, well=400)
    fit_generator(SdvCtgan(epochs=1), make_correlated_features(y)[["weight"]], y, 0)
    assert parallelism_settings == {(1, 1)}


def test_sdv_divergence_raises(sdv):
    X, y = make_edge_case_dataset("all categorical")
    with pytest.raises(bench.TaskError, match="diverged"):
        fit_generator(SdvTvae(**SMALL_PARAMS, loss_factor=1e300), X, y, 0)

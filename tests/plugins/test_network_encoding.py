"""Tests of the input encoding of the GANs and the diffusion model."""

import numpy as np
import pandas as pd
import pytest

from bench_plugins.augmenters._gan.modes import ModeCodec
from bench_plugins.augmenters._networks.columns import QuantileCodec
from bench_plugins.augmenters._networks.encoding import SlotEncoding
from support.generator_tables import EDGE_CASES, make_edge_case_dataset, make_labels, make_rng


@pytest.mark.parametrize("codec", [QuantileCodec, ModeCodec])
@pytest.mark.parametrize("edge_case", EDGE_CASES)
def test_encoding_edge_case_dataset_round_trips(codec, edge_case):
    X, y = make_edge_case_dataset(edge_case, noise_column_count=12)
    encoding = SlotEncoding(X, y, make_rng(), codec)
    matrix = encoding.to_dense(encoding.encode(X, y, make_rng()), np.arange(len(X)))
    pd.testing.assert_frame_equal(encoding.decode(matrix, 0, make_rng()), X, atol=1e-4)
    assert encoding.select_options(matrix, 0).tolist() == y.map(encoding.class_codes).tolist()


def test_encoding_too_many_columns_raises():
    with pytest.raises(ValueError, match="at most 1,000 columns and this table has 1,001"):
        SlotEncoding(pd.DataFrame(np.zeros((4, 1_001))), make_labels(ill=2, well=2), make_rng())


def test_mode_encoding_separates_modes_at_any_scale():
    values = np.concatenate([make_rng().normal(0, 1, 300), make_rng(1).normal(40, 1, 100)])
    for scale in (1e-9, 1e9):
        _, mode_indices = ModeCodec(values * scale, make_rng()).encode(values * scale, make_rng())
        assert set(mode_indices[:300]).isdisjoint(mode_indices[300:])


def test_quantile_encoding_preserves_zero_fraction():
    values = np.concatenate([np.zeros(5_500), 1 + make_rng().exponential(size=4_500)])
    decoded = QuantileCodec(values, make_rng()).decode(make_rng().normal(size=50_000), None)
    assert np.mean(decoded == 0) == pytest.approx(0.55, abs=0.01)


def test_encoding_high_cardinality_bounds_width_and_keeps_levels_in_class():
    y = make_labels(ill=2_000, well=2_000)
    X = pd.DataFrame({"code": pd.Categorical([f"{label} {i}" for i, label in enumerate(y)])})
    encoding = SlotEncoding(X, y, make_rng())
    assert encoding.width <= 112
    matrix = encoding.to_dense(encoding.encode(X, y, make_rng()), np.flatnonzero(y == "well"))
    codes = encoding.decode(matrix, encoding.class_codes["well"], make_rng()).code
    assert codes.str.startswith("well").all()
    assert codes.nunique() > 1_000


def test_encoding_many_categorical_columns_bounds_width():
    X = pd.DataFrame(make_rng().integers(90, size=(300, 200))).astype("category")
    assert SlotEncoding(X, make_labels(ill=60, well=240), make_rng()).width <= 2_016

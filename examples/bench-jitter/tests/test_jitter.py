import numpy as np
from bench_jitter import Jitter

from bench.testing import check_augmenter, example_table


def test_jitter_conforms():
    check_augmenter(Jitter())


def test_jitter_larger_scale_increases_standard_deviation():
    def compute_age_standard_deviation(scale):
        sample = Jitter(scale=scale).fit(*example_table(), seed=0)
        return sample("ill", 500, np.random.default_rng(0))["age"].std()

    assert compute_age_standard_deviation(2.0) > 1.5 * compute_age_standard_deviation(0.1)

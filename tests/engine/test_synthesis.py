"""`bench sample` on a table with structurally missing values."""

import numpy as np
import pandas as pd
import pytest

import bench


def make_frame_with_structural_gaps():
    rng = np.random.default_rng(0)
    is_male = rng.random(300) < 0.5
    return pd.DataFrame(
        {
            "sex": np.where(is_male, "M", "F"),
            "age": rng.integers(40, 80, 300),
            "menopause": np.where(is_male, None, rng.choice(["pre", "post"], 300)),
            "testosterone": np.where(is_male, rng.normal(20, 4, 300).round(3), np.nan),
            "outcome": rng.choice(["ill", "well"], 300),
        }
    )


@pytest.mark.parametrize(
    ("augmenter", "impute", "min_agreement"),
    [
        ("cart", "median", 1),
        ("cart", "none", 1),
        ("random_over", "median", 1),
        ("smote", "median", 0.95),
    ],
)
def test_sample_keeps_missing_pattern_and_writes_no_imputed_value(
    project, augmenter, impute, min_agreement
):
    project.write_dataset(frame := make_frame_with_structural_gaps())
    suite = project.write_suite(
        augmenters=[augmenter], classifiers=["lightgbm"], preprocess={"impute": impute}
    )
    rows = bench.sample(suite, augmenter, 600)
    assert list(rows.columns) == list(frame.columns)
    is_male = rows["sex"] == "M"
    assert (rows["menopause"].isna() == is_male).mean() >= min_agreement
    assert (rows["testosterone"].notna() == is_male).mean() >= min_agreement
    # Median imputation would put half of the values at one point.
    assert rows["testosterone"].value_counts(normalize=True).max() < 0.06
    assert rows["age"].notna().all()


def test_sample_slow_generator_attack_in_worker_equals_attack_in_process(project):
    project.write_file(
        "copies.py",
        """
        import os
        from pathlib import Path

        from bench_plugins.augmenters.controls import RandomOver


        class SlowCopies(RandomOver):
            name = "slow_copies"
            typical_seconds = 100

            def fit(self, X, y, seed):
                Path(f"{os.getpid()}.pid").touch()
                return super().fit(X, y, seed)
        """,
    )
    suite = project.write_suite(plugins=["copies.py"], augmenters=["random_over", "slow_copies"])
    expected = bench.sample(suite, "random_over", 50)
    actual = bench.sample(suite, "slow_copies", 50)
    assert len(list(project.directory.glob("*.pid"))) == 2
    assert actual.attrs["membership_auc"] == expected.attrs["membership_auc"] > 0.6
    pd.testing.assert_frame_equal(actual, expected)

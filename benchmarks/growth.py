"""CPU seconds of each generator and of the quality measures, at 10x the rows and 10x the columns.

Linear growth is 10x and quadratic 100x. Name parts to time only those: `growth.py cart assess`.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bench
from bench.components.contract import draw_rows, fit_generator
from bench.quality.assessment import assess_quality, compute_reference_values, compute_sample_counts
from bench_plugins.augmenters import diffusion, gans, sdv_models, smote, trees

BASE_ROW_COUNT = 1000
BASE_COLUMN_COUNT = 12
NETWORK_UPDATES = 20

JobFactory = Callable[[pd.DataFrame, pd.Series], Callable[[], object]]


def make_dataset(
    row_count: int, column_count: int, seed: int = 0
) -> tuple[pd.DataFrame, pd.Series]:
    """Return columns of three latent factors, every third categorical, with 20% prevalence."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(3, row_count))
    X = {}
    for index in range(column_count):
        values = factors[index // 3 % 3] + rng.normal(size=row_count)
        categorical = pd.Categorical.from_codes(np.digitize(values, [-1, 0, 1]), list("abcd"))
        X[f"x{index}"] = categorical if index % 3 == 2 else values.round(2)
    is_positive = factors[0] + rng.normal(size=row_count) > 1.2
    return pd.DataFrame(X), pd.Series(np.where(is_positive, "ill", "well"), dtype=object)


def make_generation_job(
    generator: bench.Generator, X: pd.DataFrame, y: pd.Series
) -> Callable[[], object]:
    """Return a job that fits `generator` and samples `len(X)` rows."""
    return lambda: draw_rows(
        fit_generator(generator, X, y, 0), y.value_counts().to_dict(), X, 0, False
    )


def make_assessment_job(X: pd.DataFrame, y: pd.Series) -> Callable[[], object]:
    synthetic_data = make_dataset(
        sum(compute_sample_counts(y.value_counts().to_dict()).values()), X.shape[1], seed=2
    )
    return partial(
        assess_quality, X, y, *make_dataset(len(X) // 4, X.shape[1], seed=1), *synthetic_data, 0
    )


def make_reference_job(X: pd.DataFrame, y: pd.Series) -> Callable[[], object]:
    return partial(
        compute_reference_values, X, y, *make_dataset(len(X) // 4, X.shape[1], seed=1), 0
    )


def measure_cpu_seconds(
    make_job: JobFactory, row_count: int, column_count: int, warm_up: bool = False
) -> float:
    job = make_job(*make_dataset(row_count, column_count))
    with threadpool_limits(1):
        if warm_up:
            job()
        start_time = time.process_time()
        job()
        return time.process_time() - start_time


def main(selected_names: list[str]) -> None:
    classical_generators = [
        trees.Marginals(),
        trees.Cart(),
        trees.Arf(),
        smote.Smote(),
        smote.Adasyn(),
    ]
    classical_generators += [sdv_models.SdvGaussianCopula()] if find_spec("sdv") else []
    network_classes = gans.Ctgan, gans.CtganFast, gans.Tgan, diffusion.Diffusion
    networks = [network_class(updates=NETWORK_UPDATES) for network_class in network_classes]
    job_factories: dict[str, JobFactory] = {
        generator.name: partial(make_generation_job, generator)
        for generator in (*classical_generators, *networks)
    }
    job_factories |= {"assess": make_assessment_job, "references": make_reference_job}
    compiled_names = {generator.name for generator in networks}
    print(
        f"{'':20}{f'{BASE_ROW_COUNT} x {BASE_COLUMN_COUNT}':>10}{'10x rows':>18}{'10x columns':>18}"
    )
    for name in selected_names or job_factories:
        # The warm-up excludes imports and compilation, which each new shape repeats.
        base_seconds = measure_cpu_seconds(
            job_factories[name], BASE_ROW_COUNT, BASE_COLUMN_COUNT, warm_up=True
        )
        scaled_seconds = [
            measure_cpu_seconds(
                job_factories[name], row_count, column_count, warm_up=name in compiled_names
            )
            for row_count, column_count in [
                (10 * BASE_ROW_COUNT, BASE_COLUMN_COUNT),
                (BASE_ROW_COUNT, 10 * BASE_COLUMN_COUNT),
            ]
        ]
        cells = "".join(
            f"{f'{cpu_seconds:.3f} ({cpu_seconds / base_seconds:.1f}x)':>18}"
            for cpu_seconds in scaled_seconds
        )
        print(f"{name:20}{base_seconds:10.3f}{cells}", flush=True)
    if not selected_names or "assess" in selected_names:
        for row_count, column_count in [(320, 24), (100_000, 24), (1_000_000, 24), (2000, 1000)]:
            print(
                f"assess, {row_count:,} x {column_count:,}: "
                f"{measure_cpu_seconds(make_assessment_job, row_count, column_count):.3f}"
            )


if __name__ == "__main__":
    main(sys.argv[1:])

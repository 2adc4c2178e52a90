"""Time the neural generators on JAX's default device, and check that a seed repeats.

    python benchmarks/devices.py [WORKER_COUNT ...]

Each worker process fits each generator twice with one seed; the first fit also compiles. Set
JAX_PLATFORMS=cpu to measure the CPU of a machine that has a GPU.
"""

import hashlib
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from bench.engine.caching.devices import detect_jax_device
from bench.process_settings import WORKER_ENVIRONMENT
from bench_plugins.augmenters.diffusion import Diffusion
from bench_plugins.augmenters.gans import Ctgan, CtganFast, Tgan

GENERATORS = [Ctgan(), CtganFast(), Tgan(), Diffusion()]
ROW_COUNT = 400


def make_dataset() -> tuple[pd.DataFrame, pd.Series]:
    """Return 12 numeric and 12 categorical features of one latent factor, and the labels."""
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(ROW_COUNT, 1))
    values = factor + rng.normal(size=(ROW_COUNT, 24))
    numbers = pd.DataFrame(values[:, :12].round(2)).add_prefix("number")
    levels = pd.DataFrame(np.digitize(values[:, 12:], [-1, 1])).add_prefix("level")
    y = pd.Series(np.where(factor[:, 0] > 0.5, "ill", "well"), dtype=object)
    return numbers.join(levels.astype("category")), y


def measure_fits(generator: Ctgan | CtganFast | Tgan | Diffusion) -> list[dict[str, object]]:
    X, y = make_dataset()
    records = []
    for _ in range(2):
        start_time = time.perf_counter()
        sampler = generator.fit(X, y, 0)
        seconds = time.perf_counter() - start_time
        rows = sampler("well", 2_000, np.random.default_rng(0))
        errors = rows.astype(float).corr() - X[y == "well"].astype(float).corr()
        digest = hashlib.sha256(rows.to_csv().encode()).hexdigest()[:8]
        records.append({"seconds": seconds, "digest": digest, "error": errors.abs().mean(None)})
    return records


def main(worker_counts: list[int]) -> None:
    os.environ.update(WORKER_ENVIRONMENT)
    print(f"device: {detect_jax_device()}")
    for worker_count in worker_counts:
        with ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn")) as pool:
            for generator in GENERATORS:
                results = pool.map(measure_fits, [generator] * worker_count)
                first, second = map(pd.DataFrame, zip(*results, strict=True))
                digests = sorted({*first.digest, *second.digest})
                print(
                    f"{generator.name:11}{worker_count:3} workers: "
                    f"first fit {first.seconds.mean():5.1f} s, "
                    f"second {second.seconds.mean():5.1f} s, "
                    f"correlation error {second.error.mean():.3f}, "
                    f"distinct samples {len(digests)} ({digests[0]})",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or [1, os.cpu_count() or 1])

"""Fit ForestDiffusion at its defaults, on one core. It runs in that package's own environment.

    python forest_diffusion_fit.py TRAIN.npz OUT.npz ROWS SEED

The input holds `X` (levels as codes), `y`, and each column's `level_counts` (0 if numeric) and
`is_integer`. The output holds `rows`, with the label last, and the fit's CPU `seconds`.
"""

import sys
import time

import numpy as np
from ForestDiffusion import ForestDiffusionModel

if __name__ == "__main__":
    input_path, output_path, row_count, seed = sys.argv[1:]
    train = np.load(input_path)
    level_counts = train["level_counts"]
    start_time = time.process_time()
    model = ForestDiffusionModel(
        train["X"],
        label_y=train["y"],
        bin_indexes=np.flatnonzero((level_counts == 1) | (level_counts == 2)).tolist(),
        cat_indexes=np.flatnonzero(level_counts > 2).tolist(),
        int_indexes=np.flatnonzero((level_counts == 0) & train["is_integer"]).tolist(),
        n_jobs=1,
        seed=int(seed),
    )
    seconds = time.process_time() - start_time
    np.savez(output_path, rows=model.generate(batch_size=int(row_count)), seconds=seconds)

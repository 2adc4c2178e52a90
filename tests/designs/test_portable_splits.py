import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
from bench.designs.splits import make_k_fold_splits

rng = np.random.default_rng(0)
y = (rng.random(900) < 0.3).astype(int)
groups = rng.integers(0, 700, len(y))
print([make_k_fold_splits(y, "ab", groups, 3, seed)[0][1].tolist() for seed in range(4)])
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Nehalem is an x86 kernel")
def test_make_k_fold_splits_grouped_rows_do_not_depend_on_blas_kernel():
    default_splits, splits_without_fma = (
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | variables)
        for variables in ({}, {"OPENBLAS_CORETYPE": "Nehalem"})
    )
    assert default_splits == splits_without_fma

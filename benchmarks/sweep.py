"""Time a study-1 sweep (five amounts, eleven classifiers) against `reference_script.py`."""

import tempfile
from pathlib import Path

import numpy as np
from reference_script import AMOUNTS
from ruamel.yaml import YAML
from timing import measure_command, run_suite

from bench.data.loading import read_table
from bench.data.options import TableOptions
from bench_plugins.datasets.clinical import UciCkd

BENCHMARK_DIRECTORY = Path(__file__).parent.absolute()
# One fold per core, so that the reference uses both. More folds would amortize our compilation.
FOLD_COUNT = 2
EPOCHS = 2000


def main(work_directory: Path) -> None:
    table = read_table(UciCkd().load(), TableOptions(**UciCkd.options))
    table.X.assign(**{"class": np.array(table.classes)[table.y]}).to_parquet(
        work_directory / "ckd.parquet"
    )
    suite = YAML(typ="safe").load(BENCHMARK_DIRECTORY.parent / "suites" / "ckd.yaml")
    suite |= {"preprocess": {"scale": "minmax"}, "cv": {"folds": FOLD_COUNT, "seeds": [0]}}
    suite["augmenters"] = [{"use": "ctgan", "params": {"epochs": EPOCHS}, "rows": AMOUNTS}]
    bench_seconds = run_suite(work_directory, "suite", suite).cpu_seconds
    script_path = BENCHMARK_DIRECTORY / "reference_script.py"
    reference_seconds = measure_command(
        script_path, "ckd.parquet", FOLD_COUNT, EPOCHS, cwd=work_directory
    ).cpu_seconds
    print(f"script, SDV at {EPOCHS} epochs: {reference_seconds:.0f} s of CPU time")
    print(
        f"bench with ctgan: {bench_seconds:.0f} s, {reference_seconds / bench_seconds:.1f}x as fast"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

"""Time `bench sample` with `ctgan`, from process start and uncached, against SDV's fit alone.

    python benchmarks/sample_ctgan.py [EPOCHS]

Both get the 400 rows of `uci_ckd` with missing values imputed, so they encode the same columns.
SDV uses two threads. It needs the `sdv` extra.
"""

import json
import sys
import tempfile
from pathlib import Path

from other_generators import fit_sdv_ctgan
from timing import measure_command

from bench.data.loading import read_table
from bench.data.options import TableOptions
from bench.pipeline.imputation import Imputer
from bench_plugins.datasets.clinical import UciCkd

DEFAULT_EPOCHS = 2_000
SDV_THREAD_COUNT = 2


def main(work_directory: Path, epochs: int) -> None:
    table = read_table(UciCkd().load(), TableOptions(**UciCkd.options))
    X = Imputer().fit_transform(table.X)
    frame = X.assign(outcome=[table.classes[code] for code in table.y])
    frame.to_csv(work_directory / "table.csv", index=False)
    dataset = {
        "path": "table.csv",
        "target": "outcome",
        "positive": table.positive,
        "categorical": list(X.select_dtypes("category")),
        "allow": list(X),
    }
    suite = {
        "datasets": [dataset],
        "augmenters": [{"use": "ctgan", "params": {"epochs": epochs}}],
        "classifiers": ["logistic"],
    }
    (work_directory / "suite.yaml").write_text(json.dumps(suite))
    arguments = ["sample", "suite.yaml", "--augmenter", "ctgan", "--rows", 1_000, "-o", "rows.csv"]
    usage = measure_command("-m", "bench", *arguments, cwd=work_directory)
    print(f"bench sample: {usage.wall_seconds:.1f} s, {usage.cpu_seconds:.1f} CPU s", flush=True)
    _, wall_seconds, cpu_seconds = fit_sdv_ctgan(frame, epochs, 0, SDV_THREAD_COUNT)
    print(f"SDV's fit: {wall_seconds:.1f} s, {cpu_seconds:.1f} CPU s")
    print(
        f"{epochs:,} epochs: {wall_seconds / usage.wall_seconds:.2f}x as fast in wall time, "
        f"{cpu_seconds / usage.cpu_seconds:.2f}x in CPU time"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory), int(sys.argv[1]) if sys.argv[1:] else DEFAULT_EPOCHS)

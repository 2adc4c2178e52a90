"""Study 4's four models on all 134,895 simulated rows, 10 folds, without resampling."""

import tempfile
from pathlib import Path

from ruamel.yaml import YAML
from timing import run_suite


def main(work_directory: Path) -> None:
    suite = YAML(typ="safe").load(Path(__file__).parent.parent / "suites" / "ckd-stages.yaml")
    usage = run_suite(work_directory, "stages", suite | {"augmenters": []}, sample_memory=True)
    print(
        f"{usage.wall_seconds:.0f} s; main {usage.main_mb:.0f} MB, "
        f"a worker {usage.worker_mb:.0f} MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

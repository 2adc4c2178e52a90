"""Measure the CPU time of commands that fit nothing, as the median of five runs."""

import tempfile
from pathlib import Path
from statistics import median

from timing import measure_command

INVALID_SUITES = {
    "name.yaml": "datasets: [haberman]\naugmenters: [smotte]\nclassifiers: [logistic]",
    "parameter.yaml": "datasets: haberman\naugmenters: []\nclassifiers: {use: knn, params: {k: 3}}",
}


def main(work_directory: Path) -> None:
    for name, text in INVALID_SUITES.items():
        (work_directory / name).write_text(text)
    for arguments, expected_status in [
        (["--help"], 0),
        (["list"], 0),
        *((["run", name], 2) for name in INVALID_SUITES),
    ]:
        usages = [
            measure_command(
                "-m", "bench", *arguments, cwd=work_directory, expected_status=expected_status
            )
            for _ in range(5)
        ]
        print(f"bench {' '.join(arguments)}: {median(usage.cpu_seconds for usage in usages):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))

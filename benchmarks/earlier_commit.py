"""Compare the CPU time of an uncached `suites/ckd.yaml` with that of an earlier commit.

Both run the earlier commit's suite, so methods and budgets are equal. They run concurrently, so
that background load affects them equally.
"""

import argparse
import json
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML
from timing import measure_command

RELEASE_COMMIT = "0b5e7de"
PACKAGES = {"bench": "bench", "plugins": "bench_plugins", "suites": "bench_suites"}


def measure_cpu_seconds(work_directory: Path) -> float:
    # Packages in the working directory take precedence over the installed ones.
    return measure_command(
        "-m", "bench", "run", "ckd.yaml", "--jobs", 2, cwd=work_directory
    ).cpu_seconds


def main(commit: str, is_short: bool, earlier_directory: Path, current_directory: Path) -> None:
    for source, package in PACKAGES.items():
        archive_command = [
            "git",
            "archive",
            "--format=tar",
            f"--prefix={package}/",
            f"{commit}:{source}",
        ]
        archive_process = subprocess.run(
            archive_command, cwd=Path(__file__).parent.parent, capture_output=True, check=True
        )
        subprocess.run(
            ["tar", "-x"], input=archive_process.stdout, cwd=earlier_directory, check=True
        )
    suite = YAML(typ="safe").load(earlier_directory / "bench_suites/ckd.yaml")
    if is_short:
        suite["cv"]["seeds"] = suite["cv"]["seeds"][:1]
    for directory in (earlier_directory, current_directory):
        (directory / "ckd.yaml").write_text(json.dumps(suite))
    with ProcessPoolExecutor(2) as pool:
        earlier_seconds, current_seconds = pool.map(
            measure_cpu_seconds, [earlier_directory, current_directory]
        )
    for name, directory, seconds in [
        (commit, earlier_directory, earlier_seconds),
        ("now", current_directory, current_seconds),
    ]:
        scores = pd.read_csv(directory / "results/ckd/scores.csv")
        combination_count = len(scores.drop_duplicates(["augmenter", "amount", "classifier"]))
        print(f"{name}: {seconds:.0f} s of CPU time, {combination_count} combinations")
    print(f"{current_seconds / earlier_seconds:.2f}x the time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit", nargs="?", default=RELEASE_COMMIT)
    parser.add_argument("--short", action="store_true", help="run only the suite's first seed")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as earlier_temp_directory,
        tempfile.TemporaryDirectory() as current_temp_directory,
    ):
        main(
            arguments.commit,
            arguments.short,
            Path(earlier_temp_directory),
            Path(current_temp_directory),
        )

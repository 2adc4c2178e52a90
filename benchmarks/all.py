"""Run all benchmarks, or the named ones, in sequence. The machine should be otherwise idle."""

import subprocess
import sys
from pathlib import Path

BENCHMARK_NAMES = [
    *(
        "startup",
        "small_suite",
        "main_job",
        "overhead",
        "many_tasks",
        "many_rows",
        "reading",
        "scoring",
    ),
    *("tuning", "selection", "many_columns", "many_combinations", "earlier_commit", "features"),
    *("growth", "report", "ordinal", "threshold", "stages", "generators", "sweep"),
    *(
        "tree_ensembles",
        "false_alarms",
        "null_simulation",
        "null_designs",
        "null_power",
        "null_comparisons",
        "coefficients",
        "sample_ctgan",
        "devices",
    ),
]
BENCHMARK_ARGUMENTS = {"generators": ["ctgan", "fast", "unseen", "tgan", "ablations", "diffusion"]}

if __name__ == "__main__":
    if unknown_names := set(sys.argv[1:]) - set(BENCHMARK_NAMES):
        sys.exit(
            f"Unknown benchmark {unknown_names.pop()!r}; "
            f"expected one of: {', '.join(BENCHMARK_NAMES)}."
        )
    for name in sys.argv[1:] or BENCHMARK_NAMES:
        print(f"\n== {name}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script, *BENCHMARK_ARGUMENTS.get(name, [])], check=True)

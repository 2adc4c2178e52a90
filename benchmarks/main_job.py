"""Time `bench run suites/ckd.yaml` with an empty cache and with a full one."""

import tempfile
from pathlib import Path

from timing import measure_command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        cold_seconds, warm_seconds = (
            measure_command("-m", "bench", "run", "ckd", cwd=Path(temp_directory)).wall_seconds
            for _ in range(2)
        )
    print(
        f"cold: {cold_seconds:.0f} s; all cached: {warm_seconds:.1f} s, "
        f"{warm_seconds / cold_seconds:.1%} of that"
    )

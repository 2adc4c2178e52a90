"""The rows of participant_flow.csv: from each file through its exclusions to the analysis."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.data.tabular_data import TabularData

FILE_NAMES = ("primary", "external")


def iter_flow_rows(data: TabularData) -> Iterator[dict[str, Any]]:
    """Yield each file's rows read, excluded and analyzed."""
    analyzed_counts = [len(data.y)]
    if len(data.excluded_counts) > 1 and data.test_mask is not None:
        analyzed_counts = np.bincount(data.test_mask).tolist()
    for file, counts_by_reason, analyzed_count in zip(
        FILE_NAMES, data.excluded_counts, analyzed_counts, strict=False
    ):
        read_count = analyzed_count + sum(counts_by_reason.values())
        yield {"file": file, "stage": "read", "rows": read_count}
        for reason, row_count in counts_by_reason.items():
            yield {"file": file, "stage": "excluded", "description": reason, "rows": row_count}
        yield {"file": file, "stage": "analyzed", "rows": analyzed_count}

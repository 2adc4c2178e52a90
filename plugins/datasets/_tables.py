"""The base class of datasets whose files are bundled with the package."""

from pathlib import Path
from typing import ClassVar

import bench

DATA_DIRECTORY = Path(__file__).with_name("tables")


class BundledDataset(bench.Dataset):
    """A dataset that is loaded from `file_name` in `DATA_DIRECTORY`."""

    file_name: ClassVar[str]

    def load(self) -> Path:
        return DATA_DIRECTORY / self.file_name

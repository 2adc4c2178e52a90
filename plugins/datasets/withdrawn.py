"""Datasets that may no longer be distributed. Using one raises an error with alternatives."""

from typing import NoReturn, override

import bench


class Diabetes(bench.Dataset):
    """Withdrawn by its source."""

    name = "pima"
    withdrawal_reason = (
        "is no longer shipped: its source, the US National Institute of Diabetes and Digestive "
        "and Kidney Diseases, has had the table withdrawn. For a small two-class table, use "
        "`heart_cleveland` or `mammographic_mass`."
    )

    @override
    def load(self) -> NoReturn:
        raise bench.InputError(f"dataset {self.name!r} {self.withdrawal_reason}")

"""Internal-external validation: `test: {by: site}`."""

from typing import Literal, Self

import numpy as np

from bench.data.tabular_data import TabularData
from bench.designs.base import Design, ResamplingSettings, split_by_mask
from bench.designs.splits import TrainTestIndices
from bench.designs.uncertainty import TestName

MIN_SAMPLED_SITE_COUNT = 5
"""Fewer sites give no useful estimate of the variance between sites."""


class LeaveOneSiteOut(Design):
    """A design that tests on each site in turn, and trains on the other sites."""

    kind: Literal["each_site"] = "each_site"
    column: str
    sites: list[str]

    sampling_unit = "site"

    @classmethod
    def from_settings(cls, data: TabularData, cv: ResamplingSettings) -> Self | None:
        """Return the design if `test.by` divides `data` into sites."""
        if data.sites is None:
            return None
        assert data.validation and data.validation.by
        sites = [str(site) for site in data.sites.remove_unused_categories().categories]
        return cls(seeds=cv.seeds, column=data.validation.by, sites=sites)

    def make_splits(self, data: TabularData, seed: int) -> list[TrainTestIndices]:
        """Return one split for each site, for any `seed`."""
        row_sites = np.asarray(data.sites, object)
        return [
            split_by_mask(data, row_sites == site, name)
            for site, name in zip(self.sites, self.fold_names, strict=True)
        ]

    def select_test(self, preferred_test: TestName) -> TestName:
        """Return the t-test over sites or, with few of them, the test on their rows."""
        return "sites" if len(self.sites) >= MIN_SAMPLED_SITE_COUNT else "fixed_sites"

    @property
    def splits_per_seed(self) -> int:
        """The number of sites."""
        return len(self.sites)

    @property
    def fold_names(self) -> list[str]:
        """The name of each site, as `column=site`."""
        return [f"{self.column}={site}" for site in self.sites]

    @property
    def splits_phrase(self) -> str:
        """The phrase for the number of sites and seeds."""
        seeds_clause = f" and {len(self.seeds)} seeds" if self.seeds[1:] else ""
        return f"{len(self.sites)} sites{seeds_clause}"

    def describe_validation(self, noun: str) -> str:
        """Describe internal-external validation for the methods section."""
        return (
            "Performance was estimated by internal-external cross-validation: each of the "
            f"{len(self.sites)} sites (defined by {self.column}) served in turn as the test set "
            f"for models developed on the others. {self._describe_refits()}Sites were weighted "
            "equally, and a site that lacked a class was omitted from the metrics that require it."
        )

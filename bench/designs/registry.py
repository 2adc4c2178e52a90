"""The registry of validation designs, and the selection of a dataset's design."""

from typing import Annotated, get_args

from pydantic import Field

from bench.data.tabular_data import TabularData
from bench.designs.base import ResamplingSettings
from bench.designs.external import ExternalValidation
from bench.designs.held_out_sites import HeldOutSites
from bench.designs.holdout import Holdout
from bench.designs.k_fold import KFold
from bench.designs.leave_one_site_out import LeaveOneSiteOut
from bench.designs.temporal import TemporalValidation

# In order of precedence: a dataset's `test` key overrides the suite's `cv`.
_RegisteredDesign = (
    LeaveOneSiteOut | ExternalValidation | TemporalValidation | HeldOutSites | Holdout | KFold
)

AnyDesign = Annotated[_RegisteredDesign, Field(discriminator="kind")]


def build_design(data: TabularData, cv: ResamplingSettings) -> AnyDesign:
    """Return the first registered design that the `test` key of `data` or `cv` selects."""
    designs = (cls.from_settings(data, cv) for cls in get_args(_RegisteredDesign))
    return next(design for design in designs if design is not None)

"""Descriptions of the hypothesis tests that a design can select. `bench.stats` computes them."""

from dataclasses import dataclass
from typing import Literal

TestName = Literal[
    "row_influence", "nadeau_bengio", "paired_t", "test_rows", "sites", "fixed_sites", "none"
]
FIXED_ROW_TESTS = ("test_rows", "fixed_sites")
"""The tests in which only further seeds can show the variance between a method's fits."""

_NADEAU_REFERENCE = (
    "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52, "
    "239-281."
)
_DELONG_REFERENCE = (
    "DeLong ER, DeLong DM, Clarke-Pearson DL (1988). Comparing the areas under two or more "
    "correlated receiver operating characteristic curves: a nonparametric approach. Biometrics 44, "
    "837-845."
)
_RESAMPLED_INTERVALS_SENTENCE = (
    "The 95% CI of each model's performance was based on the jackknife variance over the test "
    "observations, with an allowance for variation of the training data that is specific to "
    "augbench and was checked by simulation."
)
_FIXED_TEST_INTERVALS_SENTENCE = (
    "The 95% CI of each model's performance was based on the jackknife variance over the test "
    "observations."
)


@dataclass(frozen=True)
class TestDescription:
    """The report text for one hypothesis test."""

    title: str
    """For captions, after "the"."""
    sentence: str
    """For the methods paragraph."""
    intervals_sentence: str = ""
    """How the confidence intervals of a single combination were computed."""
    caveat: str = ""
    """A limitation, which the methods section states."""
    references: tuple[str, ...] = ()
    reports_plain_p: bool = False
    """Whether the p-value of the uncorrected paired t-test is reported too."""
    reports_nadeau_bengio_p: bool = False
    """Whether the p-value of Nadeau and Bengio's test is reported too."""
    uses_seed_covariance: bool = False
    """Whether the variance uses rows tested under several seeds, so one seed widens intervals."""


TEST_DESCRIPTIONS: dict[TestName, TestDescription] = {
    "row_influence": TestDescription(
        "row-influence paired t-test",
        "Differences were tested with a two-sided paired t-test over the splits. Because the "
        "splits overlap, its standard error combined the variance between splits with the "
        "jackknife variance over the test observations. This row-influence correction is "
        "specific to augbench: it was calibrated by simulation and is unpublished. It is an "
        "alternative to the correction of Nadeau and Bengio.",
        _RESAMPLED_INTERVALS_SENTENCE,
        references=(_NADEAU_REFERENCE,),
        reports_plain_p=True,
        reports_nadeau_bengio_p=True,
        uses_seed_covariance=True,
    ),
    "nadeau_bengio": TestDescription(
        "corrected paired t-test (Nadeau and Bengio)",
        "Differences were tested with a two-sided paired t-test over the splits, with the "
        "correction of Nadeau and Bengio for overlapping training sets.",
        _RESAMPLED_INTERVALS_SENTENCE,
        references=(_NADEAU_REFERENCE,),
        reports_plain_p=True,
    ),
    "paired_t": TestDescription(
        "uncorrected paired t-test",
        "Differences were tested with a two-sided paired t-test over the splits, without the "
        "correction of Nadeau and Bengio for overlapping training sets.",
        _RESAMPLED_INTERVALS_SENTENCE,
        "The uncorrected paired t-test treats overlapping splits as independent, so its type I "
        "error rate exceeds the nominal level.",
        (_NADEAU_REFERENCE,),
        reports_nadeau_bengio_p=True,
    ),
    "test_rows": TestDescription(
        "paired jackknife t-test",
        "Differences were tested with a two-sided paired t-test. Its standard error combined the "
        "jackknife variance over the test observations (or their groups) with any variance "
        "between seeds; for the ROC AUC, the jackknife variance approximates that of DeLong et "
        "al.",
        _FIXED_TEST_INTERVALS_SENTENCE,
        "Tests and intervals are conditional on the training set: they do not reflect the "
        "variation between models developed on different samples.",
        (_DELONG_REFERENCE,),
    ),
    "sites": TestDescription(
        "paired t-test over sites",
        "Differences were tested with a two-sided paired t-test over the sites. Its standard "
        "error was bounded below by the jackknife standard error over the test observations, "
        "which for the ROC AUC approximates DeLong's estimator.",
        "The 95% CI of each model's performance was based on the variance between sites and, "
        "within one site, on the jackknife variance.",
        "An overall interval refers to the mean of a population of such sites, not to a single "
        "new site.",
        (_DELONG_REFERENCE,),
    ),
    "fixed_sites": TestDescription(
        "paired jackknife t-test",
        "There were too few sites to treat them as a random sample, so differences in the mean "
        "over these sites were tested with a two-sided paired t-test. Its standard error "
        "combined the jackknife variance over the test observations with any variance between "
        "seeds; for the ROC AUC, the jackknife variance approximates DeLong's estimator.",
        _FIXED_TEST_INTERVALS_SENTENCE,
        "These tests and confidence intervals apply to these sites only, and do not reflect "
        "heterogeneity between sites.",
        (_DELONG_REFERENCE,),
    ),
    # Only in format 1 results, for a single split.
    "none": TestDescription("", ""),
}

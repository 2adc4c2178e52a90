"""The reported model's coefficients, and its comparison with the comparators."""

import math
from typing import Any

from bench.pipeline.equation import MISSING_LEVEL
from bench.pipeline.transforms import LOG_TERM
from bench.report.document import ReportTable
from bench.report.formatting import (
    MISSING_TEXT,
    build_estimate_cell,
    choose_decimals,
    format_number,
    format_p_value,
    format_ratio,
)
from bench.report.narrative.rendering import render_text
from bench.report.rows import Row
from bench.report.view import DatasetView
from bench.results.reported_model import INTERCEPT_NAME

COEFFICIENT_DIGITS = 4
ERROR_DIGITS = 2
ODDS_RATIO_DECIMALS = (2, 4)
# Beyond this, an odds ratio reflects separation or a very small unit, and is not written out.
MAX_ODDS_RATIO = 1e4


def build_coefficient_table(view: DatasetView) -> ReportTable | None:
    """Build the table of the intercept, coefficients and odds ratios, in the original units."""
    terms = view.select_rows("coefficients")
    if not terms:
        return None
    (model,) = view.select_rows("models")
    has_classes = len({term["class"] for term in terms}) > 1
    reference_levels = {term.feature: term.level for term in reversed(terms)}
    records = []
    for term in terms:
        name = term.feature
        is_reference = term.level == reference_levels[name] and term.level not in ("", LOG_TERM)
        # A spline's terms cannot change one at a time.
        has_odds_ratio = name != INTERCEPT_NAME and not term.knots
        record: dict[str, Any] = {"Class": term["class"]} if has_classes else {}
        record["Predictor"] = "Intercept" if name == INTERCEPT_NAME else view.format_column(name)
        record["Term"] = _format_term(term)
        record["Coefficient"] = _format_significant(term.coefficient, COEFFICIENT_DIGITS)
        if model.interval:
            record["SE"] = "" if is_reference else _format_significant(term.se, ERROR_DIGITS)
        record["Odds ratio (95% CI)" if model.interval else "Odds ratio"] = (
            "1 (reference)" if is_reference else _format_odds_ratio(term) if has_odds_ratio else ""
        )
        records.append(record)
    return ReportTable.from_records(
        view.get_file_stem("coefficients"),
        f"Coefficients of {view.format_combination(*view.reported_model)} on {view.display_name}",
        render_text("clinical", "describe_coefficient_table", view, model, terms),
        records,
        stub_count=2 + has_classes,
    )


def _format_term(term: Row) -> str:
    if term.level == MISSING_LEVEL:
        return "missing"
    if math.isfinite(term.zero_value) and term.level == LOG_TERM:
        return "natural log"
    if term.knots:
        return term.level.strip("()") or "linear"
    return term.level or ("" if term.feature == INTERCEPT_NAME else "per unit")


def _format_significant(value: float, digits: int) -> str:
    if not value or not math.isfinite(value):
        return format_number(value, 0)
    return format_number(value, max(digits - 1 - math.floor(math.log10(abs(value))), 0))


def _format_odds_ratio(term: Row) -> str:
    """Format the odds ratio with enough decimals to show two digits of its interval's width."""
    scale = min(term.ci_high - term.ci_low, term.odds_ratio)
    if math.isnan(scale):
        scale = min(abs(term.coefficient), term.odds_ratio)
    decimals = 1 - math.floor(math.log10(scale)) if 0 < scale < 1 else 0
    decimals = min(max(decimals, ODDS_RATIO_DECIMALS[0]), ODDS_RATIO_DECIMALS[1])
    odds_ratio, low, high = (
        format_ratio(value, decimals, MAX_ODDS_RATIO)
        for value in (term.odds_ratio, term.ci_low, term.ci_high)
    )
    return odds_ratio if low == MISSING_TEXT else f"{odds_ratio} ({low} to {high})"


def build_comparator_table(view: DatasetView) -> ReportTable | None:
    """Build the table of paired differences from each comparator in AUC and net benefit."""
    records = []
    for row in view.select_rows("comparators"):
        decimals = choose_decimals(row.diff, row.ci_low, row.ci_high)
        difference = build_estimate_cell(row.diff, row.ci_low, row.ci_high, decimals)
        measure = "AUC" if row.metric == "roc_auc" else f"Net benefit at {row.threshold:g}"
        records.append(
            {
                "Comparator": view.names.get_classifier(row.comparator).title,
                "Measure": measure,
                "Model": format_number(row.value, decimals),
                "Reference": format_number(row.comparator_value, decimals),
                "Difference (95% CI)": str(difference),
                "p": format_p_value(row.p, view.protocol.alpha),
            }
        )
    return ReportTable.from_records(
        view.get_file_stem("comparators"),
        f"Paired comparison of {view.format_combination(*view.reported_model)} with each "
        f"comparator on {view.display_name}",
        f"{view.design.format_caption('Averaged')} Reference: the comparator's value. "
        "P-values are not adjusted for multiple comparisons.",
        records,
        stub_count=2,
    )

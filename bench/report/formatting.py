"""Formatting of numbers, intervals and sentences for the report."""

import json
import math
from collections.abc import Mapping

from bench.report.document import TableCell

MISSING_TEXT = "–"
MAX_PARAMS_LENGTH = 600
# Differences below this magnitude get a fourth decimal.
MIN_THREE_DECIMAL_MAGNITUDE = 0.01
MIN_DISPLAYED_P_VALUE = 0.001


def truncate_text(text: str, max_length: int, suffix_length: int = 0) -> str:
    """Truncate `text` to `max_length` characters, keeping `suffix_length` after the ellipsis."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length - suffix_length - 3]}...{text[len(text) - suffix_length :]}"


def format_number(value: float, decimals: int = 3) -> str:
    """Format `value` with thousands separators, or return a dash if it is not finite."""
    return f"{value:z,.{decimals}f}".replace("-", "−") if math.isfinite(value) else MISSING_TEXT


def format_signed(value: float, decimals: int = 3) -> str:
    """Format `value` with an explicit sign, unless it rounds to zero."""
    return ("+" if round(value, decimals) > 0 else "") + format_number(value, decimals)


def format_interval(low: float, high: float, decimals: int = 3) -> str:
    """Format an interval as "low to high", or return a dash if `low` is NaN.

    A bound that rounds to zero keeps its sign, which shows whether the interval includes zero.
    """
    text = f"{low + 0:.{decimals}f} to {high + 0:.{decimals}f}".replace("-", "−")
    return MISSING_TEXT if math.isnan(low) else text


def format_ratio(value: float, decimals: int, max_ratio: float) -> str:
    """Format a positive ratio, or only the limit that it passes, as in ">100" or "<0.01"."""
    if value > max_ratio:
        return f">{max_ratio:,.0f}"
    text = format_number(value, decimals)
    return f"<{10**-decimals:.{decimals}f}" if value > 0 and not text.strip("0.") else text


def choose_decimals(*bounds: float) -> int:
    """Return 3 decimals, or 4 if every finite bound is close to zero."""
    largest = max((abs(bound) for bound in bounds if math.isfinite(bound)), default=0)
    return 4 if 0 < largest < MIN_THREE_DECIMAL_MAGNITUDE else 3


def format_p_value(p: float, alpha: float = 0.05) -> str:
    """Format `p` with enough decimals to show whether it is below `alpha`."""
    if p < MIN_DISPLAYED_P_VALUE:
        return "<0.001"
    return format_number(
        p, next((decimals for decimals in (3, 4) if (round(p, decimals) < alpha) == (p < alpha)), 5)
    )


def format_p_clause(p: float, alpha: float) -> str:
    """Format `p` for a sentence, as "p = 0.012" or "p < 0.001"."""
    return "p < 0.001" if p < MIN_DISPLAYED_P_VALUE else f"p = {format_p_value(p, alpha)}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with one decimal."""
    if not math.isfinite(fraction):
        return MISSING_TEXT
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"


def format_params(params: Mapping[str, object]) -> str:
    """Format parameters as `name=value` pairs, or return "defaults" if there are none."""
    pairs = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in params.items())
    return truncate_text(", ".join(pairs), MAX_PARAMS_LENGTH) or "defaults"


def format_integer_percent(fraction: float) -> str:
    """Format `fraction` as an integer percentage, too coarse to disclose a small count."""
    return "under 1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"


def format_estimate(value: float, low: float, high: float, decimals: int = 3) -> str:
    """Format an estimate and its 95% confidence interval for a sentence."""
    bounds = "" if math.isnan(low) else f" (95% CI {format_interval(low, high, decimals)})"
    return format_number(value, decimals) + bounds


def build_estimate_cell(value: float, low: float, high: float, decimals: int = 3) -> TableCell:
    """Build a table cell with the estimate above its confidence interval."""
    bounds = "" if math.isnan(low + value) else f"({format_interval(low, high, decimals)})"
    return TableCell(format_number(value, decimals), subtext=bounds)


def format_mean_sd(mean: float, sd: float, decimals: int = 3) -> str:
    """Format "mean ± SD", omitting an undefined standard deviation."""
    suffix = "" if math.isnan(mean + sd) else f" ± {format_number(sd, decimals)}"
    return format_number(mean, decimals) + suffix


def join_sentences(*sentences: str) -> str:
    """Join the non-empty sentences with spaces."""
    return " ".join(filter(None, sentences))


def format_truncation_note(max_count: int, total_count: int, noun: str) -> str:
    """Return a truncation note if `total_count` exceeds `max_count`, else ""."""
    return f"Only the first {max_count} {noun} are shown." if total_count > max_count else ""

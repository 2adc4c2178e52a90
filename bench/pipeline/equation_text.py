"""Plain-text rendering of a model equation, for manual calculation."""

import textwrap

import pandas as pd

from bench.pipeline.equation import MISSING_LEVEL, Equation
from bench.text import format_list, sanitize_line

LINE_WIDTH = 96


def format_equation(equation: Equation, description: str) -> str:
    """Return the terms, probability formulas and imputed values of `equation` as text.

    Args:
        equation: The equation to format.
        description: The model's name, to follow "The equation of".
    """
    paragraphs = [_wrap_text(f"The equation of {description}.")]
    for label, terms in equation.terms.groupby("class", sort=False):
        name = "sum" if len(equation.classes) == 2 else f"sum({label})"
        term_lines = [_format_term(term, equation) for term in terms.itertuples()]
        paragraphs.append("\n".join([f"{sanitize_line(name)} =", *term_lines]))
    transforms = equation.transforms.values()
    if definitions := [line for transform in transforms for line in transform.format_definitions()]:
        if any(transform.knots for transform in transforms):
            definitions.append("p(value) = max(value, 0)^3")
        paragraphs.append("\n".join(map(sanitize_line, definitions)))
    paragraphs += [
        "\n".join(map(sanitize_line, _format_probability_formulas(equation))),
        *map(_wrap_text, _format_notes(equation)),
    ]
    feature_terms = equation.terms[equation.terms["feature"] != ""].drop_duplicates("feature")
    imputed_terms = feature_terms.dropna(subset="if_missing")
    if len(imputed_terms):
        fill_values = imputed_terms[["feature", "if_missing"]].to_numpy()
        lines = (sanitize_line(f"  {name}: {_format_value(value)}") for name, value in fill_values)
        paragraphs.append("\n".join(["Where a value is missing, use:", *lines]))
    if required_features := [*feature_terms["feature"][feature_terms["if_missing"].isna()]]:
        names = format_list(required_features, max_count=None)
        paragraphs.append(_wrap_text(f"It cannot be applied by hand without a value of {names}."))
    return "\n\n".join(paragraphs) + "\n"


def _format_term(term: pd.Series, equation: Equation) -> str:
    coefficient_text = f"  {'-' if term.coefficient < 0 else '+'} {abs(term.coefficient):.10g}"
    if not term.feature:
        return coefficient_text
    if term.feature in equation.transforms and term.level != MISSING_LEVEL:
        term_text = equation.transforms[term.feature].format_term(term.level)
        return sanitize_line(f"{coefficient_text} x {term_text}")
    if not term.level:
        return sanitize_line(f"{coefficient_text} x {term.feature}")
    level_text = "missing" if term.level == MISSING_LEVEL else term.level
    return sanitize_line(f"{coefficient_text} if {term.feature} is {level_text}")


def _format_probability_formulas(equation: Equation) -> list[str]:
    (reference_class, *other_classes) = equation.classes
    prefix = f"risk that {equation.target} is"
    if len(other_classes) == 1:
        return [f"{prefix} {other_classes[0]} = 1 / (1 + exp(-sum))"]
    if equation.link == "cumulative":
        return [
            f"{prefix} {label} or a higher class = 1 / (1 + exp(-sum({label})))"
            for label in other_classes
        ]
    return [
        "total = 1 + " + " + ".join(f"exp(sum({label}))" for label in other_classes),
        f"{prefix} {reference_class} = 1 / total",
        *(f"{prefix} {label} = exp(sum({label})) / total" for label in other_classes),
    ]


def _format_notes(equation: Equation) -> list[str]:
    notes = ["Numbers are in the table's own units."]
    untransformed_terms = equation.terms[~equation.terms["feature"].isin(equation.transforms)]
    if not untransformed_terms["level"].isin(["", MISSING_LEVEL]).all():
        notes.append("It does not apply to a patient with a level that is not listed.")
    if (equation.terms["level"] == MISSING_LEVEL).any():
        notes.append("For a missing value, add its own term and that of the value used for it.")
    if equation.dates:
        date_names = format_list(equation.dates, max_count=None)
        notes.append(f"Give {date_names} in days since 1 January 1970.")
    if equation.threshold is not None:
        positive_class = equation.classes[1]
        threshold_text = f"{equation.threshold:.6g}"
        notes.append(
            f"The model predicts {positive_class} when the risk is above {threshold_text}."
        )
    return [" ".join(notes)]


def _format_value(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _wrap_text(text: str) -> str:
    return textwrap.fill(
        sanitize_line(text), LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )

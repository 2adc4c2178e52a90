"""Missing-value markers and synonyms of binary answers, in lowercase unless stated otherwise."""

ALWAYS_MISSING = (
    *("", "?", "NaN", "nan", "NaT", "<NA>", "\\N"),
    # Spreadsheet errors, also as German, French and Spanish versions print them.
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#NOM?", "#N/D", "#¡DIV/0!"),
)
"""Matched case-sensitively, since Nan is also a name."""

# In a text column these may be levels: NA is a region, null a genotype, and a dash means no.
ALPHABETIC_MISSING_MARKERS = ("na", "n/a", "n.a.", "null")
MISSING_MARKERS = (*ALPHABETIC_MISSING_MARKERS, "-", "--", "—", "–", ".")
UNKNOWN_VALUE_WORDS = (
    *("nan", "missing", "unknown", "unk", "not known", "not done", "not available"),
    *("not recorded", "not measured", "not applicable"),
)
MISSING_MEASUREMENT_WORDS = (
    *MISSING_MARKERS,
    *UNKNOWN_VALUE_WORDS,
    "inf",
    "-inf",
    "infinity",
    "-infinity",
)
"""Values that are missing in a numeric or date column."""
MISSING_OUTCOME_WORDS = (
    *UNKNOWN_VALUE_WORDS,
    *("u", "dk", "nk", "don't know", "refused", "pending", "tbd", "lost", "lost to follow-up"),
    *("lost to follow up", "ltfu", "withdrawn", "censored", "invalid", "inconclusive"),
)

YES_NO_SYNONYMS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "x", "✓", "✔", "checked"), "yes"),
    **dict.fromkeys(("no", "n", "false", "f", "0", "unchecked"), "no"),
}
POSITIVE_NEGATIVE_SYNONYMS = {
    **dict.fromkeys(("positive", "pos", "+ve", "+"), "positive"),
    **dict.fromkeys(("negative", "neg", "-ve", "-"), "negative"),
}
SEX_SYNONYMS = {
    **dict.fromkeys(("female", "f", "woman"), "female"),
    **dict.fromkeys(("male", "m", "man"), "male"),
}
SYNONYM_TABLES = (YES_NO_SYNONYMS, POSITIVE_NEGATIVE_SYNONYMS, SEX_SYNONYMS)
BINARY_LABEL_PAIRS = (
    *(("1", "0"), ("yes", "no"), ("y", "n"), ("true", "false"), ("positive", "negative")),
)

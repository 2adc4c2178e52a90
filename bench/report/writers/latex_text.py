"""Conversion of any text to ASCII LaTeX that pdflatex compiles under any preamble."""

import functools
import re
import unicodedata

from anyascii import anyascii

from bench.text import sanitize_line

# The parts of a word too long for a line. An ideograph is transliterated as a whole syllable.
_SEGMENT_PATTERN = re.compile(r"[^\s_\u2600-\U0010ffff-]{1,5}[_-]?|\S")
_HYPHEN_PATTERN = re.compile(r"(?<=[-_])(?=[^\W\d_])")
# In a formula, ± is wider than this, but the spaces around it are narrower.
_CHARACTER_WIDTHS = {
    character: width
    for width, characters in {
        0.56: "il.,:;'![]|",
        0.67: " fj-",
        0.79: "rstI()",
        0.89: "cez†",
        1.0: "0123456789ago/*–",
        1.12: "bdhknpquvxyJS±",
        1.45: "wBCEFLPTZ",
        1.6: "−",
        1.7: "m%",
        2.06: "MW—",
    }.items()
    for character in characters
}

_REPLACEMENTS = {
    **{symbol: "\\" + symbol for symbol in "#$%&_{}"},
    # Braces prevent ligatures, and stop these from being parsed as options of a line break.
    **{symbol: "{" + symbol + "}" for symbol in "[]*`"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", '"': "{''}", "–": "{--}", "—": "{---}"},
    **{"−": "$-$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$"},
    **{"×": r"$\times$", "→": r"$\rightarrow$", "°": r"$^\circ$", "²": "$^2$", "³": "$^3$"},
    **{"µ": r"$\mu$", "†": r"\dag{}", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}"},
    **{"æ": r"\ae{}", "Æ": r"\AE{}", "ł": r"\l{}", "Ł": r"\L{}", "λ": r"$\lambda$"},
    "“": "{``}",
    "Λ": r"$\Lambda$",
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$"
        for letter in "αβγδεζηθικμνξπρστυφχψω"
    },
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΦΨΩ"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escape_latex(text: str) -> str:
    """Convert `text` to one line of ASCII LaTeX."""
    segments = re.split("(?<=-)(?=-)", unicodedata.normalize("NFC", sanitize_line(text)))
    # Two hyphens would be set as a dash.
    return "{}".join("".join(map(_escape_character, segment)) for segment in segments)


def escape_with_breaks(text: str, width: float) -> str:
    """Escape `text` and allow line breaks inside words longer than `width`."""
    words = unicodedata.normalize("NFC", sanitize_line(text)).split()
    segments = (split_word(word, width) for word in words)
    return " ".join(r"\hspace{0pt}".join(map(escape_latex, parts)) for parts in segments)


def split_word(word: str, width: float) -> list[str]:
    """Split a word wider than `width` after its hyphens, and elsewhere only if it must."""
    parts = _HYPHEN_PATTERN.split(word) if estimate_width(word) > width else [word]
    return [
        segment
        for part in parts
        for segment in (_SEGMENT_PATTERN.findall(part) if estimate_width(part) > width else [part])
    ]


@functools.lru_cache(maxsize=4096)
def estimate_width(text: str) -> float:
    """Return the width of `text` in Computer Modern, in digit widths. Times is narrower."""
    return sum(
        _CHARACTER_WIDTHS.get(character)
        or sum(_CHARACTER_WIDTHS.get(part, 1.6) for part in anyascii(character) or "[U+0000]")
        for character in text
    )


def wrap_text(text: str, width: float) -> list[str]:
    """Break `text` into lines within `width`, at spaces or else inside words."""
    if estimate_width(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        parts = split_word(word, width)
        for separator, part in zip([" ", *[""] * len(parts)], parts, strict=False):
            if lines[-1] and estimate_width(lines[-1] + separator + part) > width:
                lines.append(part)
            else:
                lines[-1] = (lines[-1] + separator + part).lstrip()
    return lines


@functools.cache
def _escape_character(character: str) -> str:
    if character in _REPLACEMENTS or character.isascii():
        return _REPLACEMENTS.get(character, character)
    base, *combining_marks = list(unicodedata.normalize("NFD", character))
    if (
        base.isascii()
        and base.isalpha()
        and len(combining_marks) == 1
        and combining_marks[0] in _ACCENTS
    ):
        return f"\\{_ACCENTS[combining_marks[0]]}{{{base}}}"
    # pdflatex has no fonts for other scripts and fails on their characters.
    transliterated = (
        _escape_character(base)
        if combining_marks and base in _REPLACEMENTS and base.isalpha()
        else ""
    )
    return transliterated or "".join(
        map(_escape_character, anyascii(character) or f"[U+{ord(character):04X}]")
    )

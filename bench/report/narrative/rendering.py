"""Rendering of the sentence templates, templates/*.jinja, to paragraphs of plain text.

In a template, a blank line ends a paragraph, "## " starts a heading and "$ " a shell command.
These are converted to control characters before compilation. Values are stripped of control
characters, so a user's label can never change the structure.
"""

import functools
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import jinja2
from jinja2.ext import Extension

from bench.report import formatting
from bench.report.display_names import format_subgroup
from bench.report.document import Heading, ShellCommand
from bench.report.templating import create_environment
from bench.text import MAX_LISTED_NAMES, format_count, format_list, sanitize_line

_PARAGRAPH_BREAK = "\x01"
_TYPE_BY_MARKER: dict[str, type[str]] = {"\x02": Heading, "\x03": ShellCommand}
_LINE_BREAK_PATTERN = re.compile(r" *[\n\x01][\n\x01 ]*")
_FORMAT_FUNCTIONS: tuple[Callable[..., str], ...] = (
    format_count,
    format_subgroup,
    formatting.format_estimate,
    formatting.format_integer_percent,
    formatting.format_interval,
    formatting.format_number,
    formatting.format_p_clause,
    formatting.format_params,
    formatting.format_percent,
    formatting.format_signed,
)


class _StructureExtension(Extension):
    """The conversion of blank lines, headings and commands to markers."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        """Return `source` without indentation, and with markers."""
        source = re.sub(r"(?m)^ +", "", source)
        source = re.sub(r"(?m)^## (.*)", "\x01\x02\\1\x01", source)
        source = re.sub(r"(?m)^\$ (.*)", "\x01\x03\\1\x01", source)
        return re.sub(r"(?m)^$", _PARAGRAPH_BREAK, source)


def _to_line(value: object) -> str:
    return sanitize_line(" ".join(filter(None, _LINE_BREAK_PATTERN.split(str(value)))))


def _format_names(names: Iterable[object], max_count: int | None = MAX_LISTED_NAMES) -> str:
    return format_list(map(_to_line, names), max_count)


def _format_clauses(clauses: Iterable[object]) -> str:
    return "; ".join(filter(None, map(_to_line, clauses)))


@functools.cache
def _create_environment() -> jinja2.Environment:
    environment = create_environment(__file__, extensions=[_StructureExtension], finalize=_to_line)
    environment.filters |= {function.__name__: function for function in _FORMAT_FUNCTIONS}
    environment.filters |= {
        "format_list": _format_names,
        "format_clauses": _format_clauses,
        "map_macro": lambda items, macro, *arguments: [macro(*arguments, item) for item in items],
    }
    environment.globals["choose_decimals"] = formatting.choose_decimals
    environment.tests["finite"] = math.isfinite
    environment.tests["among"] = lambda name, lowercase_names: name.lower() in lowercase_names
    return environment


def render_paragraphs(template_name: str, macro_name: str, *arguments: Any) -> list[str]:
    """Call a macro of a template, and return its paragraphs. A heading needs a paragraph."""
    module = _create_environment().get_template(f"{template_name}.jinja").module
    paragraphs: list[str] = []
    for source in reversed(getattr(module, macro_name)(*arguments).split(_PARAGRAPH_BREAK)):
        paragraph = _TYPE_BY_MARKER.get(source[:1], str)(_to_line(source).strip())
        is_section_empty = not paragraphs or isinstance(paragraphs[-1], Heading)
        if paragraph and not (isinstance(paragraph, Heading) and is_section_empty):
            paragraphs.append(paragraph)
    return paragraphs[::-1]


def render_text(template_name: str, macro_name: str, *arguments: Any) -> str:
    """Call a macro of a template, and return its output as one paragraph."""
    return " ".join(render_paragraphs(template_name, macro_name, *arguments))

"""A manuscript draft: methods, results, and the tables, figures and works that they cite."""

import re

from bench.report.contents import ReportContents
from bench.report.document import FigureSpec, ReportTable
from bench.report.narrative.methods import MethodsFacts, build_departures_table
from bench.report.narrative.rendering import render_paragraphs
from bench.report.narrative.summary import ReportSummary
from bench.report.scope import Scope
from bench.report.view import DatasetView
from bench.text import format_list

# "(95% CI 0.1 to 0.2) (Table 2)" reads better as "(95% CI 0.1 to 0.2; Table 2)".
_ADJACENT_CITATION = re.compile(r"\) \((?=(Table|Figure)s? \d)")


class Citations:
    """The tables, figures and works of a manuscript, numbered in order of first citation."""

    def __init__(self, contents: ReportContents) -> None:
        self.tables = {table.name: table for table in contents.tables}
        self.figures = {figure.name: figure for figure in contents.figures}
        self._cited_names: set[str] = set()
        self.block_numbers: dict[str, dict[str, int]] = {"Table": {}, "Figure": {}}
        self.work_numbers: dict[str, int] = {}
        self.supplement = list(filter(None, [build_departures_table(contents.run)]))

    def find_block(
        self, noun: str, scope: Scope | None, name: str
    ) -> ReportTable | FigureSpec | None:
        """Return the "Table" or "Figure" `name` of `scope`, or else that of all training sizes."""
        stem = scope.get_file_stem(name) if scope else name
        blocks = self.tables if noun == "Table" else self.figures
        return blocks.get(stem) or blocks.get(stem.removesuffix(f"_{scope and scope.train_size}"))

    def list_figure_names(self, view: DatasetView, prefix: str) -> list[str]:
        """List the names of the dataset's figures that start with `prefix`."""
        names = (stem.removeprefix(f"{view.dataset.file}-") for stem in self.figures)
        return [name for name in names if name.startswith(prefix) and "-" not in name]

    def refer(
        self, scope: Scope | None, *names: str, nouns: tuple[str, ...] = ("Table", "Figure")
    ) -> str:
        """Include the named blocks that exist, and return "Table 2 and Figures 1 and 2", or ""."""
        phrases = []
        for noun in nouns:
            numbers_by_stem = self.block_numbers[noun]
            blocks = {name: b for name in names if (b := self.find_block(noun, scope, name))}
            self._cited_names.update(blocks)
            if numbers := [_assign_number(numbers_by_stem, b.name) for b in blocks.values()]:
                phrases.append(f"{noun}{'s' if numbers[1:] else ''} {format_list(numbers, None)}")
        return " and ".join(phrases)

    def cite(
        self, scope: Scope | None, *names: str, nouns: tuple[str, ...] = ("Table", "Figure")
    ) -> str:
        """Return the result of `refer` in parentheses, after a space."""
        return f" ({phrase})" if (phrase := self.refer(scope, *names, nouns=nouns)) else ""

    def is_cited(self, name: str) -> bool:
        """Return whether a table or figure `name` of any scope has been included."""
        return name in self._cited_names

    def cite_works(self, *citations: str) -> str:
        """Return " [1, 2]" for `citations`, which have one work per line, or "" for none."""
        works = filter(None, map(str.strip, "\n".join(citations).splitlines()))
        numbers = sorted({_assign_number(self.work_numbers, work) for work in works})
        return f" {numbers}" if numbers else ""

    def add_to_sentence(self, text: str, *citations: str) -> str:
        """Cite works before the final period of `text`, unless it is empty."""
        return text and f"{text.removesuffix('.')}{self.cite_works(*citations)}."


class Manuscript:
    """The paragraphs and headings of each part, with the cited `tables` and `figures` in order."""

    def __init__(self, contents: ReportContents) -> None:
        run = contents.run
        self.title = run.title
        self.created = run.manifest.created
        self.summary = ReportSummary(run)
        citations = Citations(contents)
        leaderboards = self.summary.leaderboards
        # The results come first, because the methods describe only what they report.
        results = render_paragraphs("results", "describe_results", self.summary, citations)
        results += render_paragraphs("leaderboard", "describe_results", leaderboards, citations)
        self.results = [type(text)(_ADJACENT_CITATION.sub("; ", text)) for text in results]
        self.methods = render_paragraphs(
            "methods", "describe_methods", MethodsFacts(run), citations
        )
        self.methods += render_paragraphs(
            "leaderboard", "describe_methods", leaderboards, citations
        )
        self.references = [f"[{number}] {work}" for work, number in citations.work_numbers.items()]
        self.tables = [citations.tables[name] for name in citations.block_numbers["Table"]]
        self.figures = [citations.figures[name] for name in citations.block_numbers["Figure"]]
        self.supplement = citations.supplement


def _assign_number(numbers: dict[str, int], key: str) -> int:
    return numbers.setdefault(key, len(numbers) + 1)

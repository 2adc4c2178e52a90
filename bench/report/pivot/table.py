"""Pivot tables of scores: their headings, cell text, caption and note."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from bench.components.amounts import Amount
from bench.errors import InputError
from bench.metrics.registry import get_canonical_name
from bench.report.display_names import format_amount
from bench.report.document import GroupedHeading, ReportTable, TableCell
from bench.report.formatting import (
    MISSING_TEXT,
    build_estimate_cell,
    format_mean_sd,
    format_signed,
    join_sentences,
)
from bench.report.pivot.cells import STATISTICS, CellKey, PivotCell, PivotCells
from bench.report.view import RunView
from bench.report.writers import latex, markdown
from bench.results.model import Results
from bench.results.sanitization import escape_cell
from bench.suite.errors import merge_errors, validate_model
from bench.suite.report import ALL_ROWS, SUPPORT
from bench.suite.report_models import TableSpec
from bench.text import format_list

NOT_APPLICABLE = "n/a"
PARTIAL_MARKER = "†"
TIE_TOLERANCE = 1e-7
_TITLES = {"train_rows": "Training size"}
_PLURALS = {"train_rows": "training sizes", "class": "classes"}
_CELL_DESCRIPTIONS = {"mean_sd": "± SD", "mean_ci": "(95% CI)", "mean": ""}


class PivotTable:
    """A table of scores, which `Results.make_table` returns."""

    def __init__(self, run: RunView, spec: TableSpec, subject: str = "") -> None:
        """Select the cells of `spec`. `subject` replaces the first words of a default caption."""
        self._run = run
        self._spec = spec
        self._subject = subject
        self._get_digits = functools.cache(self._choose_digits)
        self._cells = PivotCells(run, spec, self._get_digits)
        labels = self._cells.levels["dataset"]
        self._views = [view for view in run.main_views if view.dataset.label in labels]
        self._row_keys = self._list_keys(slice(len(spec.rows)))
        self._column_keys = self._list_keys(slice(len(spec.rows), None))

    def to_latex(self) -> str:
        """Return the table as LaTeX source that needs only the booktabs package."""
        return latex.render_table(self.to_report_table(), latex.LatexPage.from_run(self._run))

    def to_markdown(self) -> str:
        """Return the caption and the table as Markdown."""
        return markdown.render_table(self.to_report_table())

    def to_csv(self) -> str:
        """Return `to_frame()` as CSV, with labels that no spreadsheet evaluates as formulas."""
        frame = self.to_frame().rename(index=escape_cell, columns=escape_cell)
        return frame.to_csv(lineterminator="\n")

    def to_frame(self, statistic: str | None = None) -> pd.DataFrame:
        """Return unrounded numbers, indexed by the suite's labels, without summary rows.

        Args:
            statistic: "value", "sd", "diff", "ci_low" or "ci_high". The default is "diff" for
                `cell="change"`, and otherwise "value".
        """
        if statistic not in (None, *STATISTICS):
            raise InputError(f"statistic must be one of {STATISTICS}, not {statistic!r}.")
        statistic = statistic or self._cells.statistic
        values = {key: getattr(cell, statistic) for key, cell in self._cells.by_key.items()}
        index, columns = (
            pd.DataFrame(keys, columns=names).set_index(names).index
            for keys, names in [
                (self._row_keys, self._spec.rows),
                (self._column_keys, self._spec.columns),
            ]
        )
        rows = [[values.get(row + key) for key in self._column_keys] for row in self._row_keys]
        return pd.DataFrame(rows, index, columns, float)

    def __repr__(self) -> str:
        return self.to_markdown()

    def __len__(self) -> int:
        return len(self._row_keys)

    def to_report_table(self) -> ReportTable:
        """Return the table in the report's document model."""
        spec = self._spec
        cells = {
            key: self._format_cell(cell, spec.cell) for key, cell in self._cells.by_key.items()
        }
        rows: list[list[str | TableCell]] = [
            [
                *map(self._format_level, spec.rows, row_key, strict=True),
                *(cells.get(row_key + key, TableCell(NOT_APPLICABLE)) for key in self._column_keys),
            ]
            for row_key in self._row_keys
        ]
        footer = list(self._build_footer())
        titles = [_TITLES.get(name, name.capitalize()) for name in self._cells.shown]
        *group_titles, leaf_title = titles[len(spec.rows) :]
        return ReportTable(
            spec.name,
            self._format_caption(),
            self._format_note([*rows, *footer], has_footer=bool(footer)),
            [*titles[: len(spec.rows)], *map(self._format_heading, self._column_keys)],
            [*rows, *footer],
            stub_count=len(spec.rows),
            footer_count=len(footer),
            column_titles=list(filter(None, [", ".join(group_titles), leaf_title])),
        )

    def _choose_digits(self, metric: str) -> int:
        if metric == SUPPORT:
            return 0
        digits = max(view.get_decimals(metric) for view in self._run.main_views)
        return digits - 2 * self._spec.percent if self._spec.digits is None else self._spec.digits

    def _list_keys(self, dimensions: slice) -> list[CellKey]:
        """Return the levels of the shown `dimensions` that have a cell, in display order."""
        levels = [self._cells.levels[name] for name in self._cells.shown[dimensions]]
        keys = {key[dimensions] for key in self._cells.by_key}
        return sorted(keys, key=lambda key: list(map(list.index, levels, key, strict=True)))

    def _format_level(self, dimension: str, level: str, is_inline: bool = False) -> str:
        names = self._run.names
        match dimension:
            case "method":
                methods = {key: method for method, key in self._cells.method_keys.items()}
                return names.format_method(*methods[level])[is_inline]
            case "augmenter":
                return names.get_augmenter(level)[is_inline]
            case "amount":
                return format_amount(Amount.from_text(level)) if level else MISSING_TEXT
            case "classifier":
                return names.get_classifier(level)[is_inline]
            case "metric":
                return "Support" if level == SUPPORT else names.format_metric(level)[is_inline]
            case "train_rows":
                return "All" if level == ALL_ROWS else f"{int(level):,}"
        return level

    def _format_heading(self, key: tuple[str, ...]) -> GroupedHeading:
        labels = map(self._format_level, self._spec.columns, key, strict=True)
        *groups, leaf = ("None" if label == "No augmentation" else label for label in labels)
        return GroupedHeading(", ".join(groups), leaf)

    def _format_cell(self, cell: PivotCell, cell_type: str) -> TableCell:
        sd = cell.sd if cell_type == "mean_sd" else math.nan
        text = format_mean_sd(cell.value, sd, cell.digits)
        if cell_type == "change":
            text = format_signed(cell.diff, cell.digits)
        is_significant = cell.p_holm < self._run.manifest.design.alpha
        interval = build_estimate_cell(cell.value, cell.ci_low, cell.ci_high, cell.digits).subtext
        return TableCell(
            text + PARTIAL_MARKER * (cell.is_partial and text != MISSING_TEXT),
            is_bold=cell.is_best,
            has_asterisk=is_significant,
            css_class=cell.verdict if is_significant else "",
            subtext=interval if cell_type == "mean_ci" else "",
        )

    def _build_footer(self) -> Iterator[list[str | TableCell]]:
        """Yield the means and the wins, ties and losses of a table of datasets by methods."""
        spec = self._spec
        if spec.rows != ["dataset"] or "method" not in spec.columns or len(self) < 2:
            return
        mean_spec = spec.model_copy(update={"rows": []})
        means = PivotCells(self._run, mean_spec, self._get_digits).by_key
        cell_type = "change" if spec.cell == "change" else "mean"
        yield ["Mean", *(self._format_cell(means[key], cell_type) for key in self._column_keys)]
        counts = {key: [0, 0, 0] for key in self._column_keys}
        for key, cell in self._cells.by_key.items():
            gain = cell.sign * cell.diff
            is_baseline = key[self._cells.shown.index("method")] == self._cells.baseline
            if not (is_baseline or cell.has_leak or math.isnan(gain)):
                counts[key[1:]][(gain < TIE_TOLERANCE) + (gain <= -TIE_TOLERANCE)] += 1
        if any(map(any, counts.values())):
            yield ["Win/tie/loss", *("{}/{}/{}".format(*row) * any(row) for row in counts.values())]

    def _format_caption(self) -> str:
        cells = self._cells
        averaged = format_list(
            "the amounts"
            if name == "method" and "augmenter" in cells.shown
            else f"{len(cells.levels[name])} {_PLURALS.get(name, f'{name}s')}"
            for name in cells.averaged
        )
        if self._spec.caption:
            suffix = f". Scores are averaged over {averaged}" if averaged else ""
            return self._spec.caption.removesuffix(".") + suffix
        fixed = {
            name: levels[0]
            for name, levels in cells.levels.items()
            if name not in cells.shown and len(levels) == 1
        }
        is_change = self._spec.cell == "change"
        subject = "performance" if is_change else "Performance"
        if "metric" in fixed:
            subject = self._format_level("metric", fixed["metric"], is_inline=is_change)
        if fixed.get("train_rows") == ALL_ROWS:
            del fixed["train_rows"]
        clauses = {
            "class": " for class {}",
            "classifier": " of {}",
            "method": " with {}",
            "dataset": " on {}",
            "train_rows": f" with {{}} training {self._run.noun}s",
        }
        variables = format_list(
            _TITLES.get(name, name).lower() for name in cells.shown if name != "metric"
        )
        scope = "".join(
            clause.format(self._format_level(name, fixed[name], is_inline=True))
            for name, clause in clauses.items()
            if name in fixed
        ).replace(" with no augmentation", " without augmentation")
        return (
            f"{'Change in ' * is_change}{self._subject or subject}{' (%)' * self._spec.percent}"
            f"{scope}{', by' if scope else ' by'} {variables}"
            f"{averaged and f', averaged over {averaged}'}"
        )

    def _format_note(self, rows: list[list[str | TableCell]], has_footer: bool) -> str:
        cells = [cell for row in rows for cell in row if isinstance(cell, TableCell)]
        texts = {cell.text for cell in cells}
        baseline = self._run.main_views[0].baseline_name
        return join_sentences(
            self._describe_cells(baseline),
            "Bold: best." if any(cell.is_bold for cell in cells) else "",
            self._describe_test(baseline, has_footer),
            f"{PARTIAL_MARKER} Fewer results."
            if any(text.endswith(PARTIAL_MARKER) for text in texts)
            else "",
            f"{MISSING_TEXT} Failed or undefined." if MISSING_TEXT in texts else "",
            f"{NOT_APPLICABLE}: not applicable." if NOT_APPLICABLE in texts else "",
        )

    def _list_metric_names(self, predicate: Callable[[str], bool]) -> str | None:
        """List the table's metrics that satisfy `predicate`, or return None if all do."""
        metrics = [name for name in self._cells.levels["metric"] if name != SUPPORT]
        names = [self._run.names.format_metric(name).inline for name in metrics if predicate(name)]
        return None if len(names) == len(metrics) else format_list(names)

    def _describe_cells(self, baseline: str) -> str:
        cell_type = self._spec.cell
        statistic = _CELL_DESCRIPTIONS.get(cell_type, f"difference from {baseline}")
        if self._cells.sd_dimensions:
            plurals = (_PLURALS.get(name, f"{name}s") for name in self._cells.sd_dimensions)
            return f"Mean {statistic}".rstrip() + f" across {format_list(plurals)}."
        if cell_type == "mean_ci":
            return f"Estimate {statistic}."
        averaged_names = self._list_metric_names(
            lambda name: not any(view.is_pooled_metric(name) for view in self._views)
        )
        estimate = "Pooled estimate" + (f" ({averaged_names}: mean)" if averaged_names else "")
        if averaged_names is None or cell_type == "change":
            estimate = "Mean"
        statistic = f"{estimate} {statistic}".rstrip()
        sentences = {view.design.format_caption(statistic) for view in self._views}
        return sentences.pop() if len(sentences) == 1 else f"{statistic} over splits."

    def _describe_test(self, baseline: str, has_footer: bool) -> str:
        protocol = self._run.manifest.design
        if all(math.isnan(cell.p_holm) for cell in self._cells.by_key.values()):
            return ""
        if self._cells.compares_classifiers:
            baseline = self._run.names.get_classifier(str(protocol.baseline_classifier)).inline
        tests = format_list(view.test.title for view in self._views)
        if self._cells.sd_dimensions:
            tests = "t-test across datasets"
        elif has_footer:
            tests += "; mean: t-test across datasets"
        listed_metrics = set(map(get_canonical_name, protocol.metrics))
        if names := self._list_metric_names(lambda x: get_canonical_name(x) in listed_metrics):
            tests += f"; {min(names, 'prespecified metrics', key=len)} only"
        return f"* Holm p < {protocol.alpha:g} vs {baseline} ({tests})."


_get_run_view = functools.lru_cache(maxsize=1)(RunView)


def build_pivot_table(results: Results, **options: Any) -> PivotTable:
    """Build the table that `options`, the keys of a declared table, describe.

    Raises:
        InputError: An option is invalid, or the selection has no scores.
    """
    with merge_errors(lambda error_path: ".".join(map(str, error_path)) or "table"):
        spec = validate_model(TableSpec, {"name": "scores"} | options)
        table = PivotTable(_get_run_view(results), spec)
    if not table:
        raise InputError(f"the run has no scores where {spec.where}.")
    return table

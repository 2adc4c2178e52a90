"""The results of a run, in memory."""

# Without this, `inspect.signature` fails on the names that are imported only for type checking.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bench.results.manifest import Manifest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bench.report.pivot.table import PivotTable


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The results of a run: one DataFrame for each CSV file, under the same name."""

    folder: Path
    """The results directory."""
    manifest: Manifest
    """The contents of `manifest.json`, as immutable attributes."""
    scores: pd.DataFrame
    means: pd.DataFrame
    class_means: pd.DataFrame
    diagnostics: pd.DataFrame
    per_class: pd.DataFrame
    comparisons: pd.DataFrame
    verdicts: pd.DataFrame
    classifier_comparisons: pd.DataFrame
    augmenter_effects: pd.DataFrame
    proposed_comparisons: pd.DataFrame
    heterogeneity: pd.DataFrame
    estimates: pd.DataFrame
    subgroup_effects: pd.DataFrame
    best: pd.DataFrame
    thresholds: pd.DataFrame
    confusion: pd.DataFrame
    importance: pd.DataFrame
    pooled: pd.DataFrame
    intervals: pd.DataFrame
    ranks: pd.DataFrame
    ranks_by_classifier: pd.DataFrame
    rank_tests: pd.DataFrame
    leaderboard: pd.DataFrame
    leaderboard_by_classifier: pd.DataFrame
    leaderboard_tests: pd.DataFrame
    augmentation: pd.DataFrame
    models: pd.DataFrame
    coefficients: pd.DataFrame
    comparators: pd.DataFrame
    sample_size: pd.DataFrame
    participant_flow: pd.DataFrame
    quality: pd.DataFrame
    choices: pd.DataFrame
    selection: pd.DataFrame
    costs: pd.DataFrame
    warnings: pd.DataFrame
    failures: pd.DataFrame
    predictions: Mapping[str, pd.DataFrame]
    """By dataset label, loaded lazily. Patient data, so a shared directory has none."""
    profiles: Mapping[str, dict[str, Any]]
    """By dataset label: aggregate statistics, with no row-level data."""
    overlays: Mapping[str, Mapping[str, dict[str, Any]]]
    """By dataset label, then generator label: real against synthetic rows, binned."""
    curves: Mapping[str, list[dict[str, Any]]]
    """By dataset label: the curves of the combinations that the report draws."""

    def make_table(
        self,
        rows: str | Sequence[str],
        columns: str | Sequence[str],
        where: Mapping[str, Any] | None = None,
        cell: str = "mean_sd",
        **options: Any,
    ) -> PivotTable:
        """Build a table of scores, with `to_latex()`, `to_markdown()` and `to_frame()`.

        The arguments are the keys of an entry of `report.tables`; `options` are `name`, `digits`,
        `percent` and `caption`.

        Raises:
            InputError: An argument is invalid, or the selection has no scores.
        """
        from bench.report.pivot.table import build_pivot_table

        return build_pivot_table(
            self, rows=rows, columns=columns, where=where, cell=cell, **options
        )

    def make_figure(self, name: str) -> Figure:
        """Draw a figure of the full report, as "haberman-roc" or, if that is unique, "roc".

        Raises:
            InputError: `name` matches no figure, or several.
        """
        from bench.report.build import draw_named_figure

        return draw_named_figure(self, name)

    def to_shareable(self) -> Results:
        """Return a copy without predictions or third-party messages, which may quote a patient."""
        return replace(
            self,
            predictions={},
            warnings=_redact_third_party_messages(self.warnings),
            failures=_redact_third_party_messages(self.failures),
        )

    def __repr__(self) -> str:
        return f"<Results of {self.manifest.name!r} in {self.folder}: {self.manifest.tasks}>"


def _redact_third_party_messages(table: pd.DataFrame) -> pd.DataFrame:
    messages = [
        (f"{source} (its message is in {path})" if path else source) if source else message
        for message, source, path in table[["message", "source", "traceback"]].to_numpy()
    ]
    return table.assign(message=pd.Series(messages, table.index, object))

"""The schema of every result table.

A new table needs its `TableSchema` here, a field of `Results`, the code that adds its rows, and a
row in docs/reference/results.md. Give a new table or column `since=<format version>`: it then loads
as empty from an older results directory.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pandas as pd


class ColumnType(StrEnum):
    """The type of a column, as the name of its pandas dtype."""

    TEXT = "object"
    """A missing value is the empty string."""
    INTEGER = "Int64"
    FLOAT = "float64"


@dataclass(frozen=True)
class Column:
    """A column of a result table."""

    name: str
    type: ColumnType
    since: int = 1
    """The first format version that stores the column."""


@dataclass(frozen=True)
class TableSchema:
    """The name and columns of a result table, which is stored as `<name>.csv`."""

    name: str
    columns: list[Column]
    since: int = 1
    """The first format version that stores the table."""

    @property
    def column_names(self) -> list[str]:
        """The column names, in file order."""
        return [column.name for column in self.columns]

    def get_stored_columns(self, format_version: int) -> list[Column]:
        """Return the columns that `format_version` stores: none if it lacks the table."""
        return [
            column for column in self.columns if max(self.since, column.since) <= format_version
        ]

    def build_table(self, rows: pd.DataFrame | Iterable[Any] = ()) -> pd.DataFrame:
        """Convert a DataFrame or dicts to this table, leaving absent columns empty."""
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
        frame = frame.reset_index(drop=True).reindex(columns=self.column_names)
        frame = frame.astype({column.name: column.type.value for column in self.columns})
        for column in self.columns:
            if column.type is ColumnType.TEXT:
                frame[column.name] = frame[column.name].where(frame[column.name].notna(), "")
        return frame

    def concat_tables(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Concatenate `tables`, each of which has this schema."""
        nonempty_tables = [table for table in tables if len(table)]
        return self.build_table(
            pd.concat(nonempty_tables, ignore_index=True) if nonempty_tables else ()
        )


def _texts(*names: str, since: int = 1) -> list[Column]:
    return [Column(name, ColumnType.TEXT, since) for name in names]


def _integers(*names: str, since: int = 1) -> list[Column]:
    return [Column(name, ColumnType.INTEGER, since) for name in names]


def _floats(*names: str, since: int = 1) -> list[Column]:
    return [Column(name, ColumnType.FLOAT, since) for name in names]


_DATASET_KEY = _texts("dataset") + _integers("train_rows")
_METHOD_KEY = _DATASET_KEY + _texts("augmenter", "amount")
_COMBINATION_KEY = _METHOD_KEY + _texts("classifier")
_FOLD_KEY = _COMBINATION_KEY + _integers("seed", "fold")
_ACROSS_DATASETS_KEY = _integers("train_rows") + _texts("augmenter", "amount", "metric")
_DIFFERENCE = _floats("diff", "ci_low", "ci_high")
_COMPARISON = (
    _COMBINATION_KEY
    + _texts("metric", "baseline_augmenter", "baseline_amount", "baseline_classifier")
    + _integers("n")
    + _DIFFERENCE
    + _floats("t")
    + _floats("df", since=3)
    + _floats("p", "p_holm")
    + _floats("t_nadeau_bengio", since=3)
    + _floats("p_nadeau_bengio", since=2)
    + _floats("t_plain")
    + _integers("df_plain", since=3)
    + _floats("p_plain")
    + _texts("verdict")
    + _integers("rows_needed", "seeds_needed", since=2)
)
_RANK_TEST = (
    _texts("baseline_augmenter", "baseline_amount")
    + _integers("n")
    + _floats("diff", "p", "p_holm")
    + _floats("p_holm_proposed", "p_min", "p_holm_min", since=3)
)
_STANDING = (
    _DIFFERENCE
    + _floats("mean_rank", "win_rate", "seconds")
    + _integers("is_reference", "n", "n_ranked", "failures")
    + _floats("p_friedman")
)

METHOD_COLUMNS = [column.name for column in _METHOD_KEY]
COMBINATION_COLUMNS = [column.name for column in _COMBINATION_KEY]
FOLD_COLUMNS = [column.name for column in _FOLD_KEY]
THRESHOLD_MEASURES = ("sensitivity", "specificity", "ppv", "npv", "net_benefit")

_SCHEMAS = (
    TableSchema("scores", _FOLD_KEY + _texts("metric") + _floats("value")),
    TableSchema(
        "means",
        _COMBINATION_KEY
        + _texts("metric")
        + _integers("n")
        + _floats("value", "sd", "baseline", "diff")
        + _integers("n_classifiers", "applicable"),
        since=3,
    ),
    TableSchema(
        "class_means",
        _COMBINATION_KEY
        + _texts("class", "metric")
        + _integers("n")
        + _floats("value", "sd", "support"),
        since=3,
    ),
    TableSchema(
        "diagnostics",
        _texts("kind")
        + _COMBINATION_KEY
        + _texts("subgroup", "class", "metric")
        + _floats("value", "reference"),
        since=3,
    ),
    TableSchema(
        "per_class",
        _FOLD_KEY
        + _texts("class")
        + _integers("support")
        + _floats("precision", "recall", "specificity", "f1"),
    ),
    TableSchema("comparisons", _COMPARISON),
    TableSchema("verdicts", _COMPARISON),
    TableSchema("classifier_comparisons", _COMPARISON),
    TableSchema("augmenter_effects", _COMPARISON, since=3),
    TableSchema("proposed_comparisons", _COMPARISON, since=3),
    TableSchema(
        "heterogeneity",
        _COMBINATION_KEY
        + _texts("metric")
        + _integers("n")
        + _floats("value", "ci_low", "ci_high", "tau", "i_squared")
        + _floats("prediction_low", "prediction_high"),
        since=3,
    ),
    TableSchema(
        "estimates",
        _COMBINATION_KEY
        + _texts("subgroup", "metric")
        + _floats("value", "ci_low", "ci_high")
        + _integers("rows", "events"),
        since=2,
    ),
    TableSchema(
        "subgroup_effects",
        _COMBINATION_KEY
        + _texts("subgroup", "metric")
        + _integers("rows", "events")
        + _DIFFERENCE
        + _floats("p", "p_holm")
        + _texts("verdict")
        + _floats("p_interaction", "p_interaction_holm", since=3),
        since=2,
    ),
    TableSchema(
        "best",
        _DATASET_KEY
        + _texts("metric")
        + _floats("without", "with")
        + _floats("without_ci_low", "without_ci_high", "with_ci_low", "with_ci_high", since=3)
        + _DIFFERENCE
        + _texts("verdict")
        + _floats("apparent_without", "apparent_with")
        + _texts("without_classifier", "with_augmenter", "with_amount", "with_classifier")
        + _integers("n_without", "n_with", "rows_needed"),
        since=2,
    ),
    TableSchema(
        "thresholds",
        _COMBINATION_KEY
        + _floats("threshold", *THRESHOLD_MEASURES)
        + _floats(
            *(f"{name}_ci_{bound}" for name in THRESHOLD_MEASURES for bound in ("low", "high")),
            since=3,
        ),
        since=2,
    ),
    TableSchema(
        "confusion", _COMBINATION_KEY + _texts("true", "predicted") + _integers("n"), since=2
    ),
    TableSchema(
        "importance",
        _COMBINATION_KEY + _texts("feature", "metric") + _floats("value", "sd") + _integers("n"),
        since=2,
    ),
    TableSchema(
        "pooled",
        _ACROSS_DATASETS_KEY
        + _integers("n")
        + _DIFFERENCE
        + _floats("prediction_low", "prediction_high", since=3)
        + _integers("wins", "ties", "losses", "gained")
        + _integers("lost", since=3)
        + _floats("p", "p_holm")
        + _texts("verdict"),
        since=2,
    ),
    TableSchema(
        "intervals",
        _COMBINATION_KEY
        + _integers("seed")
        + _texts("metric")
        + _floats("value")
        + _integers("n")
        + _floats("ci_low", "ci_high"),
    ),
    TableSchema(
        "ranks",
        _ACROSS_DATASETS_KEY
        + _integers("n")
        + _floats("mean_rank", "p_friedman")
        + _floats("critical_difference", since=2),
    ),
    TableSchema(
        "ranks_by_classifier",
        _ACROSS_DATASETS_KEY
        + _texts("classifier")
        + _integers("n")
        + _floats("mean_rank", "p_friedman", "critical_difference"),
        since=3,
    ),
    TableSchema("rank_tests", _ACROSS_DATASETS_KEY + _RANK_TEST),
    TableSchema("leaderboard", _ACROSS_DATASETS_KEY + _STANDING, since=3),
    TableSchema(
        "leaderboard_by_classifier",
        _ACROSS_DATASETS_KEY + _texts("classifier") + _STANDING,
        since=3,
    ),
    TableSchema(
        "leaderboard_tests", _ACROSS_DATASETS_KEY + _texts("classifier") + _RANK_TEST, since=3
    ),
    TableSchema(
        "augmentation", _FOLD_KEY + _texts("class") + _integers("real", "requested", "produced")
    ),
    TableSchema(
        "models",
        _COMBINATION_KEY
        + _integers("rows")
        + _texts("link", "interval")
        + _integers("resamples", "refits"),
        since=3,
    ),
    TableSchema(
        "coefficients",
        _COMBINATION_KEY
        + _texts("class", "feature", "level")
        + _floats("coefficient", "odds_ratio", "ci_low", "ci_high", "se")
        + _texts("if_missing", "knots")
        + _floats("zero_value"),
        since=3,
    ),
    TableSchema(
        "comparators",
        _COMBINATION_KEY
        + _texts("comparator", "metric")
        + _floats("threshold", "value", "comparator_value")
        + _DIFFERENCE
        + _floats("p"),
        since=3,
    ),
    TableSchema(
        "sample_size",
        _texts("dataset")
        + _integers("parameters", "rows", "events", "rows_required")
        + _floats("anticipated_auc"),
        since=3,
    ),
    TableSchema(
        "participant_flow",
        _texts("dataset", "file", "stage", "description") + _integers("rows"),
        since=3,
    ),
    TableSchema("quality", _FOLD_KEY + _texts("metric") + _floats("value", "floor", "ceiling")),
    TableSchema("choices", _FOLD_KEY + _texts("step", "setting", "choice")),
    TableSchema(
        "selection", _FOLD_KEY + _integers("n_features") + _texts("metric") + _floats("value")
    ),
    TableSchema("costs", _COMBINATION_KEY + _texts("step") + _integers("n") + _floats("seconds")),
    TableSchema(
        "warnings",
        _COMBINATION_KEY
        + _integers("n")
        + _texts("message")
        + _texts("source", "traceback", since=2),
    ),
    TableSchema(
        "failures",
        _FOLD_KEY
        + _texts("status", "message", "step")
        + _texts("blocked_by", "source", since=2)
        + _texts("traceback"),
    ),
)
TABLE_SCHEMAS = {schema.name: schema for schema in _SCHEMAS}

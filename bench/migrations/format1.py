"""Migration of results from format 1 to format 2. Their verdicts are not recomputed."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from bench.evaluation.curves import compute_curves, needs_curves
from bench.profiling.binning import MIN_CELL_COUNT
from bench.profiling.profile import build_table_lines
from bench.results.keys import CombinationKey
from bench.results.manifest import DatasetRecord
from bench.results.model import Results
from bench.results.reported_model import select_reported_model
from bench.results.schema import COMBINATION_COLUMNS, TABLE_SCHEMAS

_UNSCALED_MARGINS = {"brier": 0.01, "log_loss": 0.02}
_BLOCKED_MESSAGE_PATTERN = re.compile(
    r"Not run: its (?P<blocked_by>.+?) step failed\. (?P<message>.*)", re.DOTALL
)


def migrate_manifest(stored_manifest: dict[str, Any]) -> dict[str, Any]:
    """Convert a format 1 manifest, which has one design, and Nadeau and Bengio's test or none."""
    settings = stored_manifest["design"]
    cv = stored_manifest["suite"].get("cv", {})
    design = {"kind": "k_fold", "folds": settings["folds"], "seeds": settings["seeds"]}
    if settings.get("holdout") is not None:
        design = {"kind": "holdout", "share": settings["holdout"], "seeds": settings["seeds"]}
    split_count = settings["folds"] * len(settings["seeds"])
    training_sizes = [size if isinstance(size, int) else None for size in cv.get("train_rows", [])]
    margins = {
        name: margin for name, margin in _UNSCALED_MARGINS.items() if name in settings["metrics"]
    }
    return stored_manifest | {
        "design": settings | {"margin": margins | settings.get("margin", {})},
        "arms": _mark_labels(stored_manifest["arms"], "augmenter"),
        "classifiers": _mark_labels(stored_manifest["classifiers"], "classifier"),
        "datasets": [
            dataset
            | {
                "design": design,
                "test": "nadeau_bengio" if split_count > 1 else "none",
                "trained_on": sum(dataset["classes"].values()) / (1 + dataset["test_to_train"]),
                "train_rows": training_sizes or [None],
            }
            for dataset in stored_manifest["datasets"]
        ],
    }


def _mark_labels(records: list[dict[str, Any]], label_key: str) -> list[dict[str, Any]]:
    """Set `labelled`, which format 1 did not store, where a label differs from the name."""
    return [record | {"labelled": record[label_key] != record["name"]} for record in records]


def migrate_results(results: Results) -> Results:
    """Derive the columns and summaries that format 2 added, where the stored data allow it."""
    results = replace(
        results,
        verdicts=_copy_p_values(results.verdicts),
        comparisons=_copy_p_values(results.comparisons),
        classifier_comparisons=_copy_p_values(results.classifier_comparisons),
        failures=_migrate_failures(results.failures),
        warnings=_migrate_warnings(results.warnings),
    )
    return _add_prediction_summaries(_migrate_profiles(results))


def _copy_p_values(comparisons: pd.DataFrame) -> pd.DataFrame:
    return comparisons.assign(p_nadeau_bengio=comparisons["p"])


def _migrate_failures(failures: pd.DataFrame) -> pd.DataFrame:
    rows = failures.to_dict("records")
    for row in rows:
        if blocked_match := _BLOCKED_MESSAGE_PATTERN.fullmatch(row["message"]):
            row.update(blocked_match.groupdict())
        # The source of a message was not recorded, so every error is treated as third-party.
        if row["status"] == "error":
            row["source"] = _parse_exception_name(row["message"], "Error")
    return TABLE_SCHEMAS["failures"].build_table(rows)


def _migrate_warnings(warnings: pd.DataFrame) -> pd.DataFrame:
    sources = [_parse_exception_name(message, "UserWarning") for message in warnings["message"]]
    return TABLE_SCHEMAS["warnings"].build_table(
        warnings.assign(source=sources, traceback="warnings.csv")
    )


def _parse_exception_name(message: str, default: str) -> str:
    name_match = re.match(r"(\w*(Error|Exception|Warning)): ", message)
    return name_match[1] if name_match else default


def _migrate_profiles(results: Results) -> Results:
    """Record each dataset's missing fraction, then apply disclosure control to its summaries."""
    datasets = [
        _add_missing_fraction(dataset, results.profiles.get(dataset.label))
        for dataset in results.manifest.datasets
    ]
    profiles = {
        label: suppress_profile_counts(profile) for label, profile in results.profiles.items()
    }
    overlays = {
        label: {
            augmenter: suppress_overlay_levels(overlay, profiles.get(label))
            for augmenter, overlay in dataset_overlays.items()
        }
        for label, dataset_overlays in results.overlays.items()
    }
    manifest = results.manifest.model_copy(update={"datasets": datasets})
    return replace(results, manifest=manifest, profiles=profiles, overlays=overlays)


def _add_missing_fraction(dataset: DatasetRecord, profile: dict[str, Any] | None) -> DatasetRecord:
    if not profile:
        return dataset
    missing_count = sum(filter(None, profile["missing"].values()))
    cell_count = profile["rows"] * profile["width"]
    return dataset.model_copy(update={"missing_share": missing_count / cell_count})


def suppress_profile_counts(stored_profile: dict[str, Any]) -> dict[str, Any]:
    """Convert a stored profile, which has every count, to the output of `build_profile`."""
    class_sizes = np.array(stored_profile["sizes"][1:])
    columns = []
    for column in stored_profile["columns"]:
        missing_counts = np.array(column["missing"][1:])
        levels = column.get("levels")
        if levels is None or not all(column["by_class"]):
            levels = None
            row_counts = np.array([class_sizes - missing_counts, missing_counts])
        else:
            row_counts = np.vstack([np.transpose(column["by_class"][1:]), missing_counts])
            # If most rows have a rare level, the levels could be subject identifiers.
            if row_counts[len(levels) : -1].sum() > row_counts[: len(levels)].sum():
                levels = []
                row_counts = np.array([class_sizes - missing_counts, missing_counts])
        columns.append(
            column
            | {"levels": levels or [], "lines": build_table_lines(levels, row_counts, row_counts)}
        )
    suppressed_counts = {
        name: count if MIN_CELL_COUNT <= count <= stored_profile["rows"] - MIN_CELL_COUNT else None
        for name, count in stored_profile["missing"].items()
    }
    return stored_profile | {"columns": columns, "missing": suppressed_counts}


def suppress_overlay_levels(
    overlay: dict[str, Any], profile: dict[str, Any] | None
) -> dict[str, Any]:
    """Return `overlay` with only the levels that the migrated `profile` names."""
    profile_columns = profile["columns"] if profile else []
    public_levels = {column["name"]: column["levels"] for column in profile_columns}
    columns = []
    for column in overlay["columns"]:
        level_mask = [
            level in public_levels.get(column["name"], ()) for level in column.get("levels", [])
        ]
        if not level_mask:
            columns.append(column)
        elif any(level_mask):
            keys = ("levels", "real", "synthetic")
            columns.append(column | {key: list(compress(column[key], level_mask)) for key in keys})
    return overlay | {"columns": columns}


def _add_prediction_summaries(results: Results) -> Results:
    """Derive curves, confusion matrices and mean risks from the stored predictions."""
    manifest = results.manifest
    curves_by_dataset = defaultdict(list)
    confusion_tables = []
    mean_risk_tables = []
    for dataset in (record for record in manifest.datasets if record.label in results.predictions):
        predictions = results.predictions[dataset.label]
        model = select_reported_model(manifest, results.best, dataset.label, dataset.largest_size)
        for cells, combination_predictions in _group_rows(predictions, COMBINATION_COLUMNS):
            key = CombinationKey.from_cells(cells)
            if needs_curves(manifest, key, model):
                curves_by_dataset[dataset.label].append(
                    key.to_curve_fields()
                    | compute_curves(combination_predictions, dataset, manifest, model)
                )
        counts = (
            _group_rows(predictions, [*COMBINATION_COLUMNS, "y_true", "y_pred"])
            .size()
            .reset_index(name="n")
        )
        counts = counts.rename(columns={"y_true": "true", "y_pred": "predicted"})
        confusion_tables.append(TABLE_SCHEMAS["confusion"].build_table(counts))
        means = _group_rows(
            predictions[predictions["is_probability"]], [*COMBINATION_COLUMNS, "seed"]
        )[f"p_{dataset.event_class}"].mean()
        mean_risk_tables.append(
            TABLE_SCHEMAS["scores"].build_table(
                means.reset_index(name="value").assign(metric="mean_risk")
            )
        )
    return replace(
        results,
        scores=TABLE_SCHEMAS["scores"].concat_tables([results.scores, *mean_risk_tables]),
        confusion=TABLE_SCHEMAS["confusion"].concat_tables(confusion_tables),
        curves=dict(curves_by_dataset),
    )


def _group_rows(frame: pd.DataFrame, key_columns: list[str]) -> pd.api.typing.DataFrameGroupBy:
    return frame.groupby(key_columns, dropna=False, observed=True, sort=False)

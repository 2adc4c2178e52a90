"""Checks that a run and a stored reference run are comparable."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.metrics.registry import compute_equivalence_margin, get_metrics
from bench.results.component_records import ClassifierRecord, ComponentRecord, MethodRecord
from bench.results.manifest import DatasetRecord, Manifest
from bench.results.model import Results
from bench.results.schema import COMBINATION_COLUMNS, FOLD_COLUMNS
from bench.text import format_list

MAX_DRIFT_MARGIN_FRACTION = 0.25
"""The tolerated mean absolute change of a combination's baseline scores over its splits, as a
fraction of the metric's equivalence margin. Rounding on another machine can change a tree's split
or a borderline prediction, so equality is too strict."""
MAX_ROUNDING_DRIFT = 1e-6
"""The tolerance without `split_hashes`, where only equal scores show that the splits are equal."""

_PROTOCOL_KEYS = {
    "seeds": "cv.seeds",
    "aggregate": "cv.aggregate",
    "impute": "preprocess.impute",
    "indicators": "preprocess.indicators",
    "baseline_key": "compare.baseline",
}
_CLASSIFIER_FIELDS = ("scale", "encode", "select", "recalibrate", "log", "spline", "spline_knots")


class BaselineCheck(NamedTuple):
    """The result of comparing a run's baseline scores with the stored ones."""

    max_drift: float
    """The largest absolute change of a score that both runs have."""
    mismatch: str
    """Why the scores do not match, or ""."""


def list_shared_metrics(manifest: Manifest, stored: Manifest) -> list[str]:
    """Return the tested metrics that both runs list, in the order of `manifest`."""
    metrics = get_metrics(manifest)
    return [
        name
        for name in manifest.design.metrics
        if name in stored.design.metrics and metrics[name].is_tested
    ]


def iter_protocol_mismatches(manifest: Manifest, stored: Manifest) -> Iterator[str]:
    """Describe each difference between a planned run and the reference that prevents a comparison.

    The run may have fewer datasets, training sizes and metrics, since each is compared on its own.
    """
    protocol = manifest.design
    for field, key in _PROTOCOL_KEYS.items():
        yield from _compare(f"`{key}`", getattr(protocol, field), getattr(stored.design, field))
    if protocol.inner_folds and stored.design.inner_folds:
        yield from _compare("`cv.inner_folds`", protocol.inner_folds, stored.design.inner_folds)
        yield from _compare("the primary metric", protocol.metrics[0], stored.design.metrics[0])
    if not list_shared_metrics(manifest, stored):
        stored_metrics = format_list(stored.design.metrics)
        yield f"`metrics` has no tested metric of the reference: {stored_metrics}"

    stored_datasets = {dataset.label: dataset for dataset in stored.datasets}
    for dataset in manifest.datasets:
        if dataset.label in stored_datasets:
            yield from _iter_dataset_mismatches(dataset, stored_datasets[dataset.label])
        else:
            yield f"the reference has no dataset {dataset.label!r}"

    # A method's difference is a mean over the classifiers, so a subset is not comparable.
    classifiers, stored_classifiers = map(_get_classifier_settings, (manifest, stored))
    yield from _compare("`classifiers`", sorted(classifiers), sorted(stored_classifiers))
    for label in filter(stored_classifiers.__contains__, classifiers):
        yield from _compare_settings(
            f"classifier {label!r}", classifiers[label], stored_classifiers[label]
        )


def iter_method_mismatches(method: MethodRecord, stored: MethodRecord) -> Iterator[str]:
    """Describe the differences between two methods with one label, apart from their amounts."""
    yield from _compare_settings(
        f"method {method.augmenter!r}", _get_method_settings(method), _get_method_settings(stored)
    )


def _compare(subject: str, actual: Any, expected: Any) -> Iterator[str]:
    if actual != expected:
        yield f"{subject} is {actual!r}, but {expected!r} in the reference"


def _compare_settings(
    subject: str, actual: Mapping[str, Any], expected: Mapping[str, Any]
) -> Iterator[str]:
    for name in {**actual, **expected}:
        yield from _compare(f"`{name}` of {subject}", actual.get(name), expected.get(name))


def _get_component_settings(record: ComponentRecord) -> dict[str, Any]:
    params = {f"params.{name}": value for name, value in record.fixed_params.items()}
    return {"use": record.name, "tune": record.tune} | params


def _get_method_settings(record: MethodRecord) -> dict[str, Any]:
    # The amount of a chain is that of its first step.
    amounts = [step.amount for step in record.steps[1:]]
    steps = [_get_component_settings(step) for step in record.steps]
    if steps:
        steps[0].pop("params.balance", None)
    return _get_component_settings(record) | {"chain": [*steps, *amounts]}


def _get_classifier_settings(manifest: Manifest) -> dict[str, dict[str, Any]]:
    def get_settings(record: ClassifierRecord) -> dict[str, Any]:
        preprocessing = record.model_dump(include={*_CLASSIFIER_FIELDS})
        return _get_component_settings(record) | preprocessing

    return {
        record.classifier: get_settings(record)
        for record in manifest.classifiers
        if record.classifier not in manifest.comparators
    }


def _iter_dataset_mismatches(dataset: DatasetRecord, stored: DatasetRecord) -> Iterator[str]:
    subject = f"dataset {dataset.label!r}"
    if dataset.hash != stored.hash:
        yield f"{subject} has other rows, columns or values than in the reference"
        return
    design, stored_design = (
        record.design.model_dump(exclude={"seeds"}) for record in (dataset, stored)
    )
    design_mismatches = [*_compare_settings(f"the validation of {subject}", design, stored_design)]
    yield from design_mismatches
    yield from _compare(f"the test of {subject}", dataset.test, stored.test)
    stored_hashes = dict(zip(stored.train_rows, stored.split_hashes, strict=False))
    for size, split_hash in zip(dataset.train_rows, dataset.split_hashes, strict=True):
        if size not in stored.train_rows:
            yield f"the reference did not train on {size or 'all'} rows of {subject}"
        elif stored_hashes.get(size, split_hash) != split_hash and not design_mismatches:
            yield f"{subject} has other splits than in the reference"
            return


def check_baseline_scores(results: Results, stored_results: Results) -> BaselineCheck:
    """Compare the per-split baseline scores of a run whose protocol matches the reference's."""
    manifest = results.manifest
    stored = stored_results.manifest
    metrics = list_shared_metrics(manifest, stored)
    datasets = {dataset.label: dataset for dataset in stored.datasets}
    planned_sizes = pd.DataFrame(
        [(dataset.label, size) for dataset in manifest.datasets for size in dataset.train_rows],
        columns=["dataset", "train_rows"],
    ).astype({"dataset": object, "train_rows": "Int64"})

    def select_baseline_scores(scores: pd.DataFrame) -> pd.DataFrame:
        augmenter, amount = manifest.design.baseline_key
        row_mask = (scores["augmenter"] == augmenter) & (scores["amount"] == amount)
        row_mask &= scores["metric"].isin(metrics) & scores["value"].notna()
        row_mask &= ~scores["classifier"].isin([*manifest.comparators, *stored.comparators])
        return scores[row_mask].merge(planned_sizes)

    pairs = select_baseline_scores(results.scores).merge(
        select_baseline_scores(stored_results.scores),
        "outer",
        [*FOLD_COLUMNS, "metric"],
        suffixes=("", "_stored"),
    )
    if pairs.empty:
        return BaselineCheck(0.0, "neither run has any baseline score")
    pairs["drift"] = (pairs["value"] - pairs["value_stored"]).abs()
    pairs.loc[pairs["value"] == pairs["value_stored"], "drift"] = 0  # Infinite scores can be equal.
    max_drift = float(np.nanmax([0, *pairs["drift"].replace(np.inf, np.nan)]))
    for row in pairs[pairs["drift"].isna()].itertuples():
        source = "this run" if np.isnan(row.value) else "the reference"
        return BaselineCheck(max_drift, f"{source} lacks a baseline score in {_locate(row)}")

    groups = pairs.groupby([*COMBINATION_COLUMNS, "metric"], dropna=False, as_index=False)
    drifts = groups["drift"].mean()
    drifts["tolerance"] = [
        MAX_DRIFT_MARGIN_FRACTION * compute_equivalence_margin(metric, datasets[label], stored)
        if datasets[label].split_hashes
        else MAX_ROUNDING_DRIFT
        for label, metric in zip(drifts["dataset"], drifts["metric"], strict=True)
    ]
    exceeded = drifts[drifts["drift"] > drifts["tolerance"]].sort_values("drift", ascending=False)
    for row in exceeded.itertuples():
        return BaselineCheck(
            max_drift,
            f"the baseline scores differ beyond the tolerance in {len(exceeded):,} of "
            f"{len(drifts):,} comparisons, most in {_locate(row)}: by {row.drift:.2g} per split, "
            f"where {row.tolerance:.2g} is tolerated{_describe_version_changes(manifest, stored)}",
        )
    return BaselineCheck(max_drift, "")


def _locate(row: Any) -> str:
    size = "all" if pd.isna(row.train_rows) else row.train_rows
    return f"{row.metric} of {row.classifier} on {size} training rows of {row.dataset}"


def _describe_version_changes(manifest: Manifest, stored: Manifest) -> str:
    changes = [
        f"{name} {version} (here {manifest.versions[name]})"
        for name, version in stored.versions.items()
        if manifest.versions.get(name, version) != version
    ]
    return f". The reference used {format_list(changes, None)}" if changes else ""

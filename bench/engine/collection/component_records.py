"""Manifest records of augmenters and classifiers."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from bench.components.adapters.estimator import get_source_class, get_source_name
from bench.components.augmenter import Chooser, DecisionRule, Generator
from bench.components.base import Component, TableShape
from bench.engine.caching.fingerprint import Fingerprinter, compute_digest
from bench.results import component_records
from bench.suite.experiment import AugmentationStep, ClassifierSpec, Experiment, MethodSpec


def format_setting(value: Any) -> str:
    """Format a parameter value in suite syntax."""
    return (
        value
        if isinstance(value, str)
        else json.dumps(to_shareable_json(value), ensure_ascii=False)
    )


def build_method_record(
    method: MethodSpec, experiment: Experiment, fingerprinter: Fingerprinter
) -> component_records.MethodRecord:
    """Build the manifest record of `method`."""
    kinds = {Generator: "generator", DecisionRule: "rule", Chooser: "chooser"}
    kind = next((kinds[base] for base in kinds if isinstance(method.augmenter, base)), "resampler")
    candidates_by_step = zip(*(candidate.steps for candidate in method.candidates), strict=True)
    steps = [
        _build_step_record(step_candidates, short_name, experiment)
        for step_candidates, short_name in zip(
            candidates_by_step, method.step_short_names, strict=True
        )
    ]
    combined_record = steps[0] if len(steps) == 1 else _build_chain_record(steps)
    method_fields: dict[str, Any] = {
        "labelled": method.has_custom_label,
        "tune": to_shareable_json(method.tuning_grid),
    }
    return component_records.MethodRecord(
        **dict(combined_record) | method_fields,
        augmenter=method.label,
        kind="none" if method is experiment.methods[0] else kind,  # type: ignore[arg-type]
        copies_rows=method.augmenter.copies_rows,
        # Tuning draws inner folds. An augmenter that declares nothing may be random.
        is_random=bool(method.tuning_grid)
        or any(step.augmenter.uses_randomness is not False for step in method.steps),
        outside_rows=method.has_external_rows,
        sources=_build_source_records(method, experiment),
        sweep=dict(setting.split("=", 1) for setting in method.swept_settings),
        steps=steps if len(steps) > 1 else [],
        fingerprint=_hash_third_party_steps(method, fingerprinter),
    )


def _hash_third_party_steps(method: MethodSpec, fingerprinter: Fingerprinter) -> str:
    """Return a digest of the steps that are, or contain, third-party code or files, or ""."""

    def is_builtin(value: Any) -> bool:
        if isinstance(value, Component):
            is_builtin_class = type(value).__module__.startswith("bench_plugins.")
            return is_builtin_class and is_builtin(dict(value))
        if isinstance(value, dict | list | tuple):
            return all(map(is_builtin, value.values() if isinstance(value, dict) else value))
        return value is None or isinstance(value, str | int | float)

    fingerprints = [
        fingerprinter.hash_component(step.augmenter)
        for candidate in method.candidates
        for step in candidate.steps
        if step.augmenter.outside_rows or not is_builtin(step.augmenter)
    ]
    return compute_digest(*fingerprints) if fingerprints else ""


def _build_source_records(
    method: MethodSpec, experiment: Experiment
) -> list[component_records.SourceRecord]:
    augmenters = {augmenter.source_key: augmenter for _, augmenter in method.source_steps}
    return [
        component_records.SourceRecord(
            dataset=dataset.label,
            file=augmenter.path.name if augmenter.path else "",
            by=augmenter.by or "",
            rows=len((source := dataset.sources[key]).y),
            exclusions=list(source.exclusions),
            absent_features=source.X.columns[source.X.isna().all()].tolist(),
        )
        for dataset in experiment.datasets
        for key, augmenter in augmenters.items()
    ]


def build_classifier_record(
    classifier: ClassifierSpec, experiment: Experiment
) -> component_records.ClassifierRecord:
    """Build the manifest record of `classifier`."""
    record_fields = _build_component_fields(
        [candidate.classifier for candidate in classifier.candidates], experiment
    )
    record_fields["params"] = {
        key: item
        for key, item in record_fields["params"].items()
        if key not in classifier.tuning_grid
    }
    record_fields["changed"] = [
        name for name in record_fields["changed"] if name not in classifier.tuning_grid
    ]
    return component_records.ClassifierRecord(
        **record_fields,
        classifier=classifier.label,
        labelled=classifier.label != record_fields["name"],
        tune=to_shareable_json(classifier.tuning_grid),
        scale=classifier.scaling,
        encode=classifier.encoding,
        recalibrate=classifier.recalibrate,
        log=[transform.name for transform in classifier.transforms if transform.is_log],
        spline=[transform.name for transform in classifier.transforms if transform.knot_count],
        spline_knots=max((transform.knot_count for transform in classifier.transforms), default=0),
        features={
            dataset.label: dataset.select_classifier(classifier).data.X.columns.tolist()
            for dataset in experiment.datasets
            if classifier.is_comparator
        },
        is_comparator=classifier.is_comparator,
        select=component_records.SelectionRecord(**classifier.feature_selection.model_dump())
        if classifier.feature_selection
        else None,
    )


def _build_step_record(
    step_candidates: tuple[AugmentationStep, ...], short_name: str, experiment: Experiment
) -> component_records.StepRecord:
    amounts = {step.amount for step in step_candidates}
    amount = str(amounts.pop() or "") if len(amounts) == 1 else ""
    record_fields = _build_component_fields(
        [step.augmenter for step in step_candidates], experiment
    )
    record_fields["short_name"] = short_name
    return component_records.StepRecord(**record_fields, amount=amount)


def _build_chain_record(steps: list[component_records.StepRecord]) -> component_records.StepRecord:
    def merge_unique(lists: Iterable[list[str]]) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(lists)))

    return component_records.StepRecord(
        name=" + ".join(step.name for step in steps),
        short_name=" + ".join(step.short_name for step in steps),
        title=", then ".join(step.title for step in steps),
        descriptions={
            dataset: ", then ".join(step.descriptions[dataset] for step in steps)
            for dataset in steps[0].descriptions
        },
        departures=merge_unique(step.departures for step in steps),
        citation="\n".join(merge_unique(step.citation.splitlines() for step in steps)),
        libraries=merge_unique(step.libraries for step in steps),
        amount=steps[0].amount,
    )


def _build_component_fields(
    candidates: Sequence[Component], experiment: Experiment
) -> dict[str, Any]:
    """Return the record fields that are common to all `candidates`."""
    first = candidates[0]
    settings = [to_shareable_json(candidate.get_settings()) for candidate in candidates]
    fixed_settings = {
        key: item
        for key, item in settings[0].items()
        if all(candidate_settings.get(key) == item for candidate_settings in settings)
    }
    shapes = {
        dataset.label: TableShape.from_features(dataset.data.X, len(dataset.data.classes))
        for dataset in experiment.datasets
    }
    departures = [candidate.departures() for candidate in candidates]
    return {
        "name": get_source_name(first),
        "title": first.title or get_source_name(first),
        "short_name": first.get_display_name(),
        "descriptions": {
            label: _describe_candidates(candidates, shape) for label, shape in shapes.items()
        },
        "departures": [
            line
            for line in departures[0]
            if all(line in candidate_departures for candidate_departures in departures)
        ],
        "citation": "\n".join(first.get_references()),
        "libraries": first.get_libraries(),
        "params": fixed_settings,
        "changed": sorted(first.get_explicit_setting_names() & fixed_settings.keys()),
    }


def _describe_candidates(candidates: Sequence[Component], shape: TableShape) -> str:
    phrases = list(dict.fromkeys(candidate.describe(shape) for candidate in candidates))
    if len(phrases) > 1:
        # The trailing parentheses contain parameter values, which the grid record already states.
        phrases = list(dict.fromkeys(re.sub(r" \([^()]*\)$", "", phrase) for phrase in phrases))
    return " or ".join(phrases)


def to_shareable_json(value: Any) -> Any:
    """Convert `value` to JSON types, without data rows or absolute paths."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Component):
        return {"use": get_source_name(value), "params": to_shareable_json(value.get_settings())}
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        return {key: to_shareable_json(item) for key, item in value if not fields[key].exclude}
    if isinstance(value, dict):
        return {str(key): to_shareable_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_shareable_json(item) for item in value]
    if isinstance(value, Path):
        return value.name if value.is_absolute() else value.as_posix()
    if isinstance(value, re.Pattern):
        return value.pattern
    if hasattr(value, "get_params") and not isinstance(value, type):
        return " ".join(repr(value).split())
    return getattr(value, "__name__", get_source_class(value).__name__)

"""The facts of the methods section. methods.jinja has its sentences."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from bench.report.display_names import format_amount, strip_article
from bench.report.document import ReportTable
from bench.report.narrative.failures import describe_skipped_combinations
from bench.report.view import DatasetView, RunView
from bench.results.component_records import ComponentRecord, MethodRecord

DISTRIBUTION_NAMES = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}
CORE_SOFTWARE = ("augbench", "python", "scikit-learn")


class ComponentFacts(NamedTuple):
    """An augmenter, a step of a chain or a classifier, as it was fitted."""

    record: ComponentRecord
    descriptions: dict[str, list[str]]
    """The labels of the datasets that each description applies to."""
    display_name: str
    """Empty if the description makes it evident."""
    changed_params: dict[str, Any]
    amounts: list[str]
    steps: list[ComponentFacts]


class MethodsFacts:
    """What a run did, grouped as the methods section describes it."""

    def __init__(self, run: RunView) -> None:
        self.run = run
        manifest = run.manifest
        methods_by_augmenter: dict[str, list[MethodRecord]] = defaultdict(list)
        for method in manifest.arms:
            if method.kind != "none":
                methods_by_augmenter[method.augmenter].append(method)
        self.augmenters = [
            _build_component_facts(methods, run.names.get_augmenter(label).title)
            for label, methods in methods_by_augmenter.items()
        ]
        amounts = (
            step.parsed_amount for method in manifest.arms for step in [method, *method.steps]
        )
        self.amount_units = sorted({amount.unit for amount in amounts if amount})
        self.classifiers = [
            _build_component_facts([record], run.names.get_classifier(record.classifier).title)
            for record in manifest.classifiers
        ]
        self.skipped_combinations = describe_skipped_combinations(run.results, run.names)
        self.metrics = [
            name
            for name in manifest.design.metrics
            if any(view.has_scores(name) for view in run.main_views)
        ]
        self.pooled_metrics = [
            name
            for name in self.metrics
            if any(view.is_pooled_metric(name) for view in run.main_views)
        ]
        """The metrics that were computed on the pooled predictions of each seed."""

    @staticmethod
    def group_by_text[T](items: Iterable[T], describe: Callable[[T], str]) -> dict[str, list[T]]:
        """Group `items` by their description, so that each sentence appears once."""
        groups = defaultdict(list)
        for item in items:
            groups[str(describe(item)).strip()].append(item)
        return groups

    def group_margins(self) -> dict[tuple[float, float], list[str]]:
        """Group the tested metrics' names by their smallest and largest equivalence margin."""
        groups = defaultdict(list)
        for name in self.metrics:
            if self.run.names.metrics[name].is_tested:
                margins = [view.get_margin(name) for view in self.run.main_views]
                groups[min(margins), max(margins)].append(self.run.names.format_metric(name).inline)
        return groups

    @staticmethod
    def list_threshold_exceptions(view: DatasetView) -> list[str]:
        """List the methods and classifiers that have a decision rule of their own."""
        methods = view.manifest.arms
        rules = [
            method
            for method in methods
            if method.kind == "rule" or any("threshold" in step.name for step in method.steps)
        ]
        rules += [method for method in methods if rules and method.kind == "chooser"]
        has_labels = view.get_split_counts("accuracy").any(axis=0)
        has_probabilities = view.get_split_counts("brier").any(axis=0)
        return [view.names.get_augmenter(method.augmenter).inline for method in rules] + [
            view.classifier_names[index].inline
            for index, record in enumerate(view.manifest.classifiers)
            if "threshold" in record.name.lower() or has_labels[index] > has_probabilities[index]
        ]

    def list_software(self) -> list[str]:
        """List the name and version of each library that did the work."""
        manifest = self.run.manifest
        libraries = [
            DISTRIBUTION_NAMES.get(module, module)
            for record in [*manifest.arms, *manifest.classifiers]
            for module in [*record.libraries, record.name]
        ]
        versions = {
            _normalize_name(name): f"{'Python' if name == 'python' else name} {version}"
            for name, version in manifest.versions.items()
        }
        names = map(_normalize_name, [*CORE_SOFTWARE, *libraries])
        return [versions[name] for name in names if name in versions]


def build_departures_table(run: RunView) -> ReportTable | None:
    """Build the supplementary table of the defaults that depart from the cited methods."""
    names = run.names
    records = [
        *((names.get_augmenter(record.augmenter), record) for record in run.manifest.arms),
        *((names.get_classifier(record.classifier), record) for record in run.manifest.classifiers),
    ]
    names_by_departure: dict[str, dict[str, None]] = defaultdict(dict)
    for name, record in records:
        for departure in record.departures:
            names_by_departure[departure][name.title] = None
    rows = [[", ".join(titles), departure] for departure, titles in names_by_departure.items()]
    title = "Differences between the implementations and the cited methods"
    table = ReportTable("departures", title, "", ["Method", "Difference"], rows, has_prose=True)
    return table if rows else None


def _build_component_facts(variants: Sequence[ComponentRecord], name: str = "") -> ComponentFacts:
    """Merge the records of one component, which differ only in their amount."""
    record = variants[0]
    descriptions = defaultdict(list)
    for dataset, description in record.descriptions.items():
        descriptions[description].append(dataset)
    amounts = (getattr(variant, "parsed_amount", None) for variant in variants)
    step_variants = zip(*(getattr(variant, "steps", []) for variant in variants), strict=True)
    steps = list(map(_build_component_facts, step_variants))
    title = record.title or record.name
    name_pattern = rf"\b{re.escape(strip_article(name).casefold())}\b"
    text = [*descriptions, title][0].casefold()
    is_evident = not record.labelled if steps else re.search(name_pattern, text)
    return ComponentFacts(
        record,
        descriptions or {title: []},
        "" if is_evident else name,
        {key: value for key, value in record.fixed_params.items() if key in record.changed},
        [format_amount(amount) for amount in amounts if amount],
        steps,
    )


def _normalize_name(distribution: str) -> str:
    """Normalize a distribution name, treating a CPU-only build such as xgboost-cpu as the same."""
    return re.sub("[-_.]+", "-", distribution).lower().removesuffix("-cpu")

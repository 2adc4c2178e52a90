"""Display names for the keys used in suites and result files."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bench.components.amounts import Amount
from bench.metrics.registry import get_metrics
from bench.results.component_records import ComponentRecord
from bench.results.manifest import Manifest
from bench.text import format_method_name

MAX_TITLE_LENGTH = 30
CHAIN_SEPARATOR = " then "
DEFAULT_AMOUNT = Amount("balance", 1.0)
_SURNAMES = ("Brier", "Cohen", "Youden")


class DisplayName(NamedTuple):
    """A display name, capitalized for a title and for use inside a sentence."""

    title: str
    """For a table or a figure: "Random forest"."""
    inline: str
    """Inside a sentence: "random forest"."""


class DisplayNames:
    """The display names of a run's components. User-defined labels are never changed."""

    def __init__(self, manifest: Manifest) -> None:
        self.metrics = get_metrics(manifest)
        self._augmenters = _build_unique_names(
            {method.augmenter: method for method in manifest.arms}
        )
        self._chains = {
            method.augmenter for method in manifest.arms if method.steps and not method.labelled
        }
        self._classifiers = _build_unique_names(
            {record.classifier: record for record in manifest.classifiers}
        )
        self.amount_counts = Counter(method.augmenter for method in manifest.arms)
        self._named_amounts = {
            (method.augmenter, method.amount)
            for method in manifest.arms
            if self.amount_counts[method.augmenter] > 1
            or not (method.labelled or method.parsed_amount == DEFAULT_AMOUNT)
            if method.amount
        }
        self._method_keys = {
            format_method_name(method.augmenter, method.amount): (method.augmenter, method.amount)
            for method in manifest.arms
        }

    def get_augmenter(self, label: str) -> DisplayName:
        """Return the display name of the augmenter `label`."""
        return self._augmenters.get(label, DisplayName(label, label))

    def get_classifier(self, label: str) -> DisplayName:
        """Return the display name of the classifier `label`."""
        return self._classifiers.get(label, DisplayName(label, label))

    def format_method(self, augmenter: str, amount: str) -> DisplayName:
        """Return the display name of a method, such as "SMOTE" or "CTGAN (+800)"."""
        name = self.get_augmenter(augmenter)
        if (augmenter, amount) not in self._named_amounts:
            return name
        # The amount of a chain belongs to its first step.
        separator = CHAIN_SEPARATOR if augmenter in self._chains else "\n"
        suffix = f" ({format_amount(Amount.from_text(amount))})"
        parts = (text.partition(separator) for text in name)
        return DisplayName(*(first + suffix + "".join(rest) for first, *rest in parts))

    def format_choice(self, choice: str) -> str:
        """Format a value of choices.csv, replacing a method key with its inline name."""
        return (
            self.format_method(*self._method_keys[choice]).inline
            if choice in self._method_keys
            else choice
        )

    def format_metric(self, name: str) -> DisplayName:
        """Return the display name of the metric `name`."""
        title = self.metrics[name].get_display_name()
        is_common_noun = re.match(r"[A-Z][a-z]+\b", title) and not title.startswith(_SURNAMES)
        inline = title[0].lower() + title[1:] if is_common_noun else title
        return DisplayName(title, re.sub(r"^(.+) \((macro|micro|weighted)\)$", r"\2 \1", inline))

    def resolve_labels(self, sources: Mapping[str, str]) -> dict[str, str]:
        """Return `sources` with each component's label also under its display name."""
        titles = {
            names[label].title: source
            for label, source in sources.items()
            for names in (self._augmenters, self._classifiers)
            if label in names
        }
        return titles | dict(sources)

    def has_label_metric(self, metrics: Iterable[str]) -> bool:
        """Return whether any of `metrics` depends on the decision threshold."""
        return any(self.metrics[name].needs == "labels" for name in metrics)


def format_subgroup(key: str) -> str:
    """Format a subgroup key, such as "age>=65" as "age ≥ 65"."""
    operators = {">=": " ≥ ", "<=": " ≤ ", "<": " < ", "=": " = "}
    # A level may itself contain operators. A range has two, as in "50<=age<65".
    operator_count = 2 if re.match(r"[-\d.]+<=", key) else 1
    return re.sub(">=|<=|<|=", lambda match: operators[match[0]], key, count=operator_count)


def format_class_heading(target: str, label: str) -> str:
    """Return a class's heading, with the target name if `label` is a number or a boolean."""
    is_generic = re.fullmatch(r"[-\d.]+|yes|no|y|n|true|false", label, re.IGNORECASE)
    return f"{target} = {label}" if is_generic else label


def strip_article(title: str) -> str:
    """Remove a leading "a", "an" or "the" from `title`."""
    return re.sub("^(an?|the) ", "", title)


def _build_unique_names(records: dict[str, ComponentRecord]) -> dict[str, DisplayName]:
    """Build display names, falling back to the labels where two would be equal."""
    names = {label: _build_display_name(label, record) for label, record in records.items()}
    title_counts = Counter(name.title.casefold() for name in names.values())
    return {
        label: name if title_counts[name.title.casefold()] == 1 else DisplayName(label, label)
        for label, name in names.items()
    }


def _build_display_name(label: str, record: ComponentRecord) -> DisplayName:
    is_default = label in (record.name, record.name.rpartition(".")[2])
    if not is_default and record.labelled:
        return DisplayName(label, label)
    if steps := getattr(record, "steps", None):
        first_name, *other_names = (_build_display_name(step.name, step) for step in steps)
        suffix = "".join(CHAIN_SEPARATOR + name.inline for name in other_names)
        return DisplayName(first_name.title + suffix, first_name.inline + suffix)
    title = strip_article(record.title)
    if not record.short_name or record.short_name == record.name:
        if title == record.name or len(title) > MAX_TITLE_LENGTH:
            return DisplayName(label, label)
        return DisplayName(title[0].upper() + title[1:], title)
    short_title = record.short_name
    first_word = re.split(r"[\s,]", short_title)[0]
    is_proper_noun = first_word in title or first_word[1:] != first_word[1:].lower()
    return DisplayName(
        short_title, short_title if is_proper_noun else short_title[0].lower() + short_title[1:]
    )


def format_amount(amount: Amount) -> str:
    """Format a class ratio as "1:2", and added rows as "+800" or "+50%"."""
    if amount.unit == "balance":
        return f"1:{1 / amount.value:.4g}"
    if amount.unit == "rows":
        return f"+{int(amount.value):,}"
    return f"{'minority ' if amount.unit == 'oversample' else ''}+{100 * amount.value:,.10g}%"

"""What the `report` key selects. Validation, planning and the report all depend on it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from bench.errors import InputError, format_suggestion
from bench.metrics.registry import METRICS, get_canonical_name
from bench.suite.errors import ErrorCollector
from bench.suite.experiment import Experiment
from bench.suite.report_models import TableSpec
from bench.text import format_list, format_method_name

CLASS_METRICS = ["precision", "recall", "specificity", "f1"]
SUPPORT = "support"
ALL_ROWS = "all"
RESERVED_NAMES = ("main", "methods")
"""The stems of the other files in `tables/`."""
MAX_DETAILED_DATASETS = {"standard": 3, "full": 6}
"""By `report.detail`: with more datasets, none gets its own curves and other details."""
MAX_OVERLAY_COUNT = 4


def list_overlay_labels(experiment: Experiment) -> list[str]:
    """Return the labels of the generators whose distribution overlays the report draws."""
    detail = experiment.suite.report.detail
    if detail != "full" or len(experiment.datasets) > MAX_DETAILED_DATASETS[detail]:
        return []
    labels = dict.fromkeys(
        method.label
        for method in experiment.fixed_methods
        if method.generator and not method.generator.copies_rows
    )
    return list(labels)[:MAX_OVERLAY_COUNT]


def build_method_keys(methods: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Map each (augmenter, amount) to its level, which has the amount only if there are several."""
    amount_counts = Counter(augmenter for augmenter, _ in methods)
    return {
        (augmenter, amount): f"{augmenter} {amount}".rstrip()
        if amount_counts[augmenter] > 1
        else augmenter
        for augmenter, amount in methods
    }


def select_levels(
    spec: TableSpec,
    levels: Mapping[str, Iterable[str]],
    methods: Sequence[tuple[str, str]],
    listed_metrics: Sequence[str],
) -> dict[str, list[str]]:
    """Return the levels of each dimension that `spec` shows or averages, in display order.

    Args:
        spec: The table specification.
        levels: The run's levels of `dataset`, `train_rows`, `classifier` and `class`.
        methods: The augmenter and amount of each method.
        listed_metrics: The suite's `metrics`.

    Returns:
        The levels by dimension. `class` is present only if `spec` uses it.

    Raises:
        InputError: `spec.where` names a level that the run lacks.
    """
    shown = [*spec.rows, *spec.columns]
    method_keys = build_method_keys(methods)
    run_levels = {
        **levels,
        "method": method_keys.values(),
        "augmenter": (augmenter for augmenter, _ in methods),
        "amount": (amount for _, amount in methods),
        "metric": listed_metrics,
    }
    selected = {name: list(dict.fromkeys(values)) for name, values in run_levels.items()}
    aliases = {name: {level: [level] for level in values} for name, values in selected.items()}
    for (augmenter, amount), key in method_keys.items():
        for spelling in (amount, amount.removesuffix(".0")):
            aliases["amount"][spelling] = [amount]
            aliases["method"][f"{augmenter} {spelling}".rstrip()] = [key]
            aliases["method"][format_method_name(augmenter, spelling)] = [key]
    for label in selected["augmenter"]:
        aliases["method"][label] = [key for pair, key in method_keys.items() if pair[0] == label]
    if "class" in {*shown, *spec.where}:
        selected["metric"] = CLASS_METRICS if "metric" in shown else ["f1"]
        names = [SUPPORT, *(name for name in METRICS if get_canonical_name(name) in CLASS_METRICS)]
    else:
        del selected["class"]
        # An average of different metrics has no meaning, so the default is the primary metric.
        selected["metric"] = selected["metric"][: None if "metric" in shown else 1]
        names = [*METRICS, *listed_metrics]
    aliases["metric"] = {name: [name] for name in names}

    for dimension, requested_levels in spec.where.items():
        choices = aliases[dimension]
        for level in requested_levels:
            if level not in choices:
                hint = format_suggestion(level, choices) or (
                    f" Expected one of {format_list(filter(None, selected[dimension]))}."
                )
                raise InputError(
                    f"the run has no {dimension} {level!r}.{hint}", ("where", dimension)
                )
        matches = (match for level in requested_levels for match in choices[level])
        selected[dimension] = list(dict.fromkeys(matches))
    return selected


def select_table_levels(spec: TableSpec, experiment: Experiment) -> dict[str, list[str]]:
    """Return `select_levels` of `spec` for the run that `experiment` will produce."""
    suite = experiment.suite
    levels = {
        "dataset": [dataset.label for dataset in experiment.datasets],
        "train_rows": [str(size) for size in suite.cv.train_rows] or [ALL_ROWS],
        "classifier": [classifier.label for classifier in experiment.classifiers],
        "class": [label for dataset in experiment.datasets for label in dataset.data.classes],
    }
    methods = [(method.label, method.amount_text) for method in experiment.methods]
    return select_levels(spec, levels, methods, suite.metrics)


def validate_tables(experiment: Experiment) -> None:
    """Check the names and `where` levels of `report.tables` before any task runs."""
    used_names = set(RESERVED_NAMES)
    collector = ErrorCollector()
    for index, spec in enumerate(experiment.suite.report.tables):
        with collector.collect_errors("report", "tables", index):
            if spec.name.casefold() in used_names:
                raise InputError(f"the file tables/{spec.name}.tex is already in use.", ("name",))
            used_names.add(spec.name.casefold())
            select_table_levels(spec, experiment)
    collector.raise_errors()

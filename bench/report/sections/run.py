"""The failures, warnings, runtime and settings of a run."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from bench.report.display_names import DisplayNames
from bench.report.document import Block, ReportTable
from bench.report.formatting import format_number, format_params
from bench.report.narrative import failures
from bench.report.view import RunView
from bench.results.component_records import ComponentRecord, MethodRecord
from bench.results.manifest import Manifest
from bench.results.model import Results
from bench.text import format_list

# The steps that produce a method's predictions. The others only describe the data or the models.
RUNTIME_STEPS = {
    "Augmentation": ["generate", "augment"],
    "Classifier": ["classify", "tune", "select", "adjust", "auto"],
}


def build_failure_blocks(results: Results, names: DisplayNames) -> Iterator[Block]:
    """Yield the failed tasks, skipped combinations and warnings."""
    yield failures.format_failure_notice(results) or "No task failed."
    if failure_groups := failures.group_failures(results):
        yield ReportTable(
            "failures",
            "Failed tasks",
            "Identical messages are grouped. Blocked tasks depended on a failed task. "
            "failures.csv lists each task and its traceback.",
            ["Dataset / method / classifier", "Status", "Tasks", "Blocked", "Message"],
            [
                [
                    group.location,
                    group.status,
                    f"{group.task_count:,}",
                    f"{group.blocked_count:,}",
                    group.message,
                ]
                for group in failure_groups
            ],
            has_prose=True,
        )
    for combination in failures.describe_skipped_combinations(results, names):
        yield f"Not applicable: {combination}."
    if warning_groups := failures.group_warnings(results):
        yield ReportTable(
            "warnings",
            "Warnings raised while fitting",
            "Identical messages are grouped.",
            ["Dataset / method / classifier", "Tasks", "Message"],
            [[group.location, f"{group.task_count:,}", group.message] for group in warning_groups],
            has_prose=True,
        )


def _compute_mean_seconds(run: RunView, method: MethodRecord, steps: list[str]) -> float:
    """Return the runtime of `steps` per split, averaged over datasets, sizes and classifiers."""
    split_counts = {dataset.label: dataset.design.split_count for dataset in run.manifest.datasets}
    totals: dict[tuple[str, ...], float] = defaultdict(float)
    # The amounts of an augmenter share one fit of its generator, which each of them needs.
    cells = {"step": steps, "amount": [method.amount, ""], "augmenter": method.augmenter}
    for row in run.rows.select("costs", **cells):
        if row.classifier not in run.manifest.comparators:
            key = row.dataset, row.train_rows, row.classifier
            totals[key] += row.seconds / split_counts[row.dataset]
    return fmean(totals.values() or [0])


def build_runtime_table(run: RunView) -> ReportTable | None:
    """Build the table of each method's mean runtime per split."""
    runtimes = {
        run.names.format_method(method.augmenter, method.amount).title: {
            heading: _compute_mean_seconds(run, method, steps)
            for heading, steps in RUNTIME_STEPS.items()
        }
        for method in run.manifest.arms
    }
    totals = {name: sum(seconds.values()) for name, seconds in runtimes.items()}
    return ReportTable.from_records(
        "runtime",
        "Mean runtime per split (s), in descending order",
        "Augmentation includes imputation. Classifier is the mean time to tune, fit and apply one "
        "classifier. Inner folds are included.",
        (
            {
                "Method": name,
                **{heading: format_number(seconds) for heading, seconds in runtimes[name].items()},
                "Total": format_number(total),
            }
            for name, total in sorted(totals.items(), key=lambda item: -item[1])
            if total
        ),
    )


def build_settings_tables(manifest: Manifest, names: DisplayNames) -> Iterator[Block]:
    """Yield tables of component parameters, and of data hashes, seeds and versions."""
    augmenters = {method.augmenter: method for method in manifest.arms}
    components: list[tuple[str, str, ComponentRecord]] = [
        *((names.get_augmenter(key).title, key, method) for key, method in augmenters.items()),
        *(
            (names.get_classifier(classifier.classifier).title, classifier.classifier, classifier)
            for classifier in manifest.classifiers
        ),
    ]
    rows = []
    for name, key, record in components:
        tuning_suffix = f"; tuned over {format_params(record.tune)}" if record.tune else ""
        plugin_suffix = "" if key == record.name else f" ({record.name})"
        rows.append([name, key + plugin_suffix, format_params(record.fixed_params) + tuning_suffix])
    yield ReportTable(
        "settings",
        "Settings of the methods and classifiers",
        "Unlisted parameters have the library's default values.",
        ["Name", "Label in the CSV files", "Settings"],
        rows,
        stub_count=2,
        has_prose=True,
        is_collapsed=True,
    )
    yield ReportTable(
        "provenance",
        "Data, seeds and versions",
        "",
        ["Item", "Value"],
        [
            *([f"Hash of {dataset.label}", dataset.hash] for dataset in manifest.datasets),
            ["Seeds", format_list(manifest.design.seeds, None)],
            *map(list, manifest.versions.items()),
        ],
        has_prose=True,
        is_collapsed=True,
    )

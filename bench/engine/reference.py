"""Planning and completion of a run that is ranked against stored results."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

from bench.components.augmenter import Chooser
from bench.engine.caching.fingerprint import Fingerprinter
from bench.engine.collection.component_records import build_method_record
from bench.engine.collection.manifest import build_manifest
from bench.engine.execution.runner import RunLog
from bench.engine.planning.plan import Plan, build_plan
from bench.errors import InputError
from bench.evaluation import reference_checks
from bench.evaluation.leaderboard import add_leaderboard
from bench.migrations.loading import load_results
from bench.results.component_records import MethodRecord
from bench.results.manifest import ReferenceRecord
from bench.results.model import Results
from bench.suite.experiment import Experiment, MethodSpec
from bench.suite.inputs import find_reference_directory
from bench.suite.report import validate_tables
from bench.text import format_count, format_list

MIN_FORMAT_VERSION = 2
"""The manifest of format 1 lacks parts of the protocol, which its migration fills in."""
MAX_LISTED_MISMATCHES = 5
_ERROR_PATH = ("reference",)

_log = logging.getLogger("bench")


@dataclass(frozen=True)
class Reference:
    """Stored results whose protocol matches a planned run."""

    results: Results
    methods: list[MethodRecord]
    """The methods whose stored results enter the leaderboard."""

    def add_leaderboard(self, results: Results) -> Results:
        """Return `results` with its leaderboard, or with the reason why the baselines differ."""
        stored = self.results.manifest
        baseline_check = reference_checks.check_baseline_scores(results, self.results)
        record = ReferenceRecord(
            name=stored.name,
            created=stored.created,
            dataset_count=len(stored.datasets),
            metrics=reference_checks.list_shared_metrics(results.manifest, stored),
            arms=self.methods,
            **baseline_check._asdict(),
        )
        results = replace(
            results, manifest=results.manifest.model_copy(update={"reference": record})
        )
        return results if record.mismatch else add_leaderboard(results, self.results)


def plan_run(experiment: Experiment) -> tuple[Plan, Reference | None]:
    """Plan `experiment` without the methods that its reference has, if it names one.

    Raises:
        InputError: The reference is unreadable or does not match, or `build_plan` raises.
    """
    if (directory := find_reference_directory(experiment)) is None:
        return build_plan(experiment), None
    try:
        stored_results = load_results(directory)
    except InputError as error:
        hint = "" if directory.exists() else " `reference` takes a results directory, or `atlas`."
        raise InputError(f"{error}{hint}", _ERROR_PATH) from None
    stored = stored_results.manifest
    if stored.format_version < MIN_FORMAT_VERSION:
        raise InputError(
            f"{directory} has results format {stored.format_version}, whose datasets "
            "and splits cannot be verified. Run its suite again, and use the new results.",
            _ERROR_PATH,
        )
    stored_methods = _select_stored_methods(experiment, stored.arms)
    stored_keys = {method.key for method in stored_methods}
    fitted_experiment = replace(experiment, methods=_select_fitted_methods(experiment, stored_keys))
    validate_tables(fitted_experiment)
    plan = build_plan(fitted_experiment)
    manifest = build_manifest(plan, RunLog(), [], [], 0)
    advice = "Use the reference's settings, or remove `reference`."
    if stored.format_version == MIN_FORMAT_VERSION:
        advice += " It is from an earlier release, so you may have to run its suite again."
    _raise_mismatches(reference_checks.iter_protocol_mismatches(manifest, stored), advice)

    new_methods = [str(method) for method in experiment.methods if method.key not in stored_keys]
    _log.info(
        "%s has results for %s. New: %s.",
        *(stored.name, format_count(len(stored_methods), "method")),
        format_list(new_methods) or "no method",
    )
    if unranked := [name for name in manifest.design.metrics if name not in stored.design.metrics]:
        _log.warning("Not ranked, since the reference does not list it: %s.", format_list(unranked))
    return plan, Reference(stored_results, stored_methods)


def _select_stored_methods(
    experiment: Experiment, stored_methods: list[MethodRecord]
) -> list[MethodRecord]:
    """Return the reference's methods, except those whose code or files have changed since."""
    fingerprinter = Fingerprinter()
    records = [build_method_record(item, experiment, fingerprinter) for item in experiment.methods]
    _raise_mismatches(
        (
            mismatch
            for record in records
            for stored in stored_methods
            if record.augmenter == stored.augmenter
            for mismatch in reference_checks.iter_method_mismatches(record, stored)
        ),
        "Give the new method its own `label`.",
    )
    fingerprints = {record.key: record.fingerprint for record in records}
    changed_methods = [
        stored
        for stored in stored_methods
        if fingerprints.get(stored.key, stored.fingerprint) != stored.fingerprint
    ]
    if labels := dict.fromkeys(method.augmenter for method in changed_methods):
        _log.warning(
            "Fitted again, since its code, files or libraries may differ from the reference's: %s.",
            format_list(labels),
        )
    return [method for method in stored_methods if method not in changed_methods]


def _select_fitted_methods(
    experiment: Experiment, stored_keys: set[tuple[str, str]]
) -> list[MethodSpec]:
    """Return the new methods, and the stored ones whose predictions the run needs."""
    required = [method for method in experiment.methods if method.key not in stored_keys]
    required += [experiment.methods[0], experiment.baseline]
    required += [experiment.proposed] if experiment.proposed else []
    required += [experiment.reported_model[0]] if experiment.reported_model else []
    if any(isinstance(method.augmenter, Chooser) for method in required):
        required += experiment.fixed_methods
    required_keys = {method.key for method in required}
    return [method for method in experiment.methods if method.key in required_keys]


def _raise_mismatches(mismatches: Iterable[str], advice: str) -> None:
    if not (lines := list(dict.fromkeys(mismatches))):
        return
    if omitted_count := len(lines[MAX_LISTED_MISMATCHES:]):
        lines[MAX_LISTED_MISMATCHES:] = [f"and {omitted_count} more"]
    raise InputError(
        f"the suite cannot be compared with its reference: {'; '.join(lines)}. {advice}",
        _ERROR_PATH,
    )
